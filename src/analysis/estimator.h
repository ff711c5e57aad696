// Typical values for everything that is known only at run time.
#pragma once

#include <string>
#include <vector>

#include "analysis/simplify.h"
#include "ir/estimates.h"
#include "ir/pipeline.h"

namespace bromide::analysis {

/// Prefers what the pipeline fixes, then its estimates, then the caller's, then defaults.
class Estimator {
 public:
  Estimator(const ir::Pipeline& pipeline, const ir::Estimates& given);

  /// `e` with its Sizes, Params and buffer shapes replaced by constants, and simplified.
  ir::Expr operator()(const ir::Expr& e);

  /// Of an input, a constant or an output.
  int64_t min(const std::string& buffer, int dimension);
  int64_t extent(const std::string& buffer, int dimension);

  /// "image.extent(0) = 1920", for each default that has been used.
  const std::vector<std::string>& assumed() const { return assumed_; }

 private:
  ir::Expr value_of(const ir::Expr& symbol);
  ir::Expr param_value(const ir::Expr& symbol);
  ir::Expr size_value(const std::string& name);
  ir::Expr shape_value(const ir::Expr& symbol);
  ir::Expr default_extent(const ir::Expr& symbol, size_t rank);

  const ir::Pipeline& pipeline_;
  const ir::Estimates& given_;
  Simplifier simplify_;
  ir::ExprMap<ir::Expr> values_;
  ir::ExprSet pending_;
  std::vector<std::string> assumed_;
};

/// The input extent that defines a Size, as a BufferExtent node.
ir::Expr defining_extent(const ir::Pipeline& pipeline, const std::string& size);

}  // namespace bromide::analysis
