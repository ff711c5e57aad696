// The pipeline that a network is becoming. It decides which tensors get a Func, and in what type.
#pragma once

#include <map>
#include <set>

#include "analysis/simplify.h"
#include "frontend/onnx/import.h"
#include "frontend/onnx/packing.h"
#include "support/function_ref.h"

namespace bromide::network {

/// What a value depends on.
enum class Known : uint8_t { Constant, FromSizes, AtRunTime };

struct Reduction {
  std::string suffix;  // of its Func's name
  Op combine = Op::Add;
  Shape shape;
  Order order;
  Shape extents;            // of the domain, fastest first
  bool is_product = false;  // a convolution or a matrix product
};

class Builder {
 public:
  explicit Builder(const Options& options);

  // Names. What is reserved must be so before anything is built.

  /// `wanted` itself, if it is free.
  std::string reserve(const std::string& wanted);
  /// What Funcs and messages are named after from now on.
  void set_context(std::string stem, std::string description);

  // Sizes.

  Expr symbolic_size(const std::string& name);
  Expr simplify(const Expr& e) { return simplify_(e); }
  /// Fails now if the condition is false, and checks it at each call if that cannot be told.
  void require(const Expr& condition, const std::string& message, const Shape& values = {});
  /// Returns the simpler of the two.
  Expr require_equal(const Expr& a, const Expr& b, const std::string& what);

  // Tensors.

  /// An input, or a Func of the surrounding pipeline, which may lack the first axes.
  Tensor source(const std::string& name, Type type, Shape shape, int rank);
  Tensor constant(const Data& data, const std::string& name);
  /// `value` uses `axis_var`s.
  Tensor formula(Type type, Shape shape, Order order, const Expr& value);
  /// `term` takes a point of the domain, and uses `axis_var`s. The result has its type.
  Tensor reduce(const Reduction& reduction, FunctionRef<Expr(const Index&)> term);
  Tensor running_sum(const Tensor& tensor, int axis);

  /// The tensor as a Func, unless reading it is a single load already.
  Tensor stored(const Tensor& tensor);
  /// The same, and in f16 if the network is converted and the values come from its products.
  Tensor stored_compactly(const Tensor& tensor);
  /// Ready for a product: in f16 if the network is converted, and read at linear coordinates.
  /// With an order, its innermost axis is that order's.
  Tensor operand(const Tensor& tensor, const Order& order = {});
  /// The same for weights, which are packed if they are constant. `name` receives their name then.
  Tensor weights(const Tensor& tensor, const Order& order, std::string* name = nullptr);
  void scale_weights(const std::string& name, const std::vector<double>& scales);
  /// Gives `fill` beyond the ends of those axes.
  Tensor padded(const Tensor& tensor, const std::vector<int>& axes, const Expr& fill);
  /// The type in which products read this one.
  Type operand_type(Type type) const;

  /// How many products lie behind the tensor, if it finishes one that could take it in; else 0.
  int pending_depth(const Tensor& tensor) const;

  // folding.cpp

  /// As a constant or a list of sizes if it is one, and else as it is.
  Tensor folded(const Tensor& tensor);
  /// All the values, if they depend on sizes at most, and are few.
  std::optional<std::vector<Expr>> elements(const Tensor& tensor);

  // The result.

  void add_output(const std::string& name, const Tensor& tensor);
  /// Without the inputs, and without what no output uses.
  ir::Pipeline finish();

 private:
  struct Entity {
    Known known = Known::AtRunTime;
    int depth = 0;    // the most products on a way to it
    double work = 0;  // of evaluating it and what it reads
    bool is_product = false;
    std::optional<ir::Func> func;
    std::optional<Packing> packing;
  };

  std::string fresh_name(const std::string& stem);
  Entity summary_of(const std::vector<Expr>& values) const;
  ir::Func func_over(const std::string& name, const Order& order, const Expr& value);
  Expr in_terms_of(const ir::Func& func, const Order& order, const Expr& value) const;
  Expr add(ir::Func func, const Order& order, double work, bool is_product = false);
  Tensor define(const Tensor& tensor, Type storage, const std::string& name);
  Tensor add_constant(const Data& data, const std::string& name, Order order, Type storage);
  /// With all that they read, producers first.
  ir::Pipeline pipeline_for(const std::vector<ir::Output>& outputs) const;
  Expr resolved(const Expr& e);
  Data evaluate(const Tensor& tensor);

  const Options& options_;
  analysis::Simplifier simplify_;
  std::string stem_, description_;
  std::set<std::string> taken_;
  std::map<std::string, int> repeats_;
  std::map<std::string, std::string> var_names_;
  std::map<std::string, Entity> entities_;
  std::map<std::tuple<const void*, std::vector<int64_t>, Order>, Tensor> shared_weights_;
  std::vector<ir::Output> outputs_;
  std::vector<ir::Requirement> requirements_;
  ir::ExprSet required_;
  double folding_left_;
};

}  // namespace bromide::network
