// A Func read as a batch of matrix products.
#pragma once

#include <array>

#include "analysis/estimator.h"
#include "autoschedule/families/host.h"
#include "autoschedule/families/product_model.h"
#include "autoschedule/sizes.h"

namespace bromide::autoschedule {

/// Fusing an operand's producer is preferred if that saves this share of the product's time.
inline constexpr double kLeastSaving = 0.3;

class ProductForm {
 public:
  ProductForm(const Draft& draft, const std::string& name)
      : func(draft.func(name)), draft_(draft) {}

  /// Sets `vars`, `inlined` and `factors`.
  bool is_sum_of_products();
  /// Sets the rest. Returns whether each factor is reused enough to be worth staging.
  bool describe(const Shape& shape, analysis::Estimator& estimate);
  /// The Func's dimensions, in the order of the host's memory.
  std::vector<int> result_order() const;
  bool has_window() const;
  /// What storing and loading an operand moves, if another family could compute it in place.
  double fusable_bytes() const;
  /// The Funcs and buffers that the kernel reads.
  std::set<std::string> sources() const;

  const ir::Func func;
  Names vars;
  Names inlined;  // the producers that are part of the factors
  /// That of the columns, which include the host's innermost dimension, and that of the rows.
  std::array<ir::Expr, 2> factors;
  std::vector<int> sides[2];  // the dimensions that only that factor uses, innermost first
  Shape domain;
  std::map<int, int64_t> groups;  // the sizes of a grouped convolution's groups, by dimension
  Host host;
  ProductShape numbers;

 private:
  bool is_worth_inlining(const ir::Func& producer, const ir::Expr& call) const;
  ir::Expr with_producers_inlined(ir::Expr value);
  int64_t group_size(const ir::Expr& factor, const std::string& var, const Side& side) const;
  void describe_types();
  analysis::Linear innermost_coordinate(const ir::Expr& call);
  ProductShape::Operand describe_operand(const ir::Expr& factor, int64_t points,
                                         const std::string& var, const Side& side);

  const Draft& draft_;
  analysis::Simplifier simplify_;
};

/// False if, left where it is, this or a producer could bring loops, printing, strict arithmetic or
/// scattered reads into a product's kernel.
bool suits_inlining(const Draft& draft, const std::string& name);

}  // namespace bromide::autoschedule
