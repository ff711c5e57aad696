// What the names of a pipeline stand for during one call.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "reference/array.h"
#include "reference/evaluate.h"

namespace bromide::reference {

struct Environment {
  /// Binds the inputs, constants and Params, and checks their types and ranks.
  Environment(const ir::Pipeline& pipeline, const Arguments& arguments, bool widen_floats);

  /// Binds the outputs' shapes, then checks every promise of the pipeline.
  void bind_outputs(const std::vector<RawBuffer>& outputs);

  /// The type in which values of `type` are computed and stored.
  Type working_type(Type type) const { return widen_floats && type.is_float() ? Float(64) : type; }
  Operation operation_of(const ir::Expr& e) const;

  /// The value of a node without operands, other than a Var.
  Lane leaf(const ir::Expr& e) const;
  /// The values of an expression without Calls, as its Vars count up from `first` together.
  std::vector<Lane> sweep(const ir::Expr& e, int64_t first, int count) const;
  /// The value of an expression without Vars or Calls.
  Lane value(const ir::Expr& e) const { return sweep(e, 0, 1)[0]; }

  const ir::Pipeline& pipeline;
  bool widen_floats;
  std::unordered_map<std::string, const ir::Func*> funcs;
  std::unordered_map<std::string, Lane> scalars;                   // Params and Sizes
  std::unordered_map<std::string, std::vector<Dimension>> shapes;  // of arguments and constants
  /// Inputs, constants and the Funcs stored so far, by tuple element.
  std::unordered_map<std::string, std::vector<Array>> arrays;
};

}  // namespace bromide::reference
