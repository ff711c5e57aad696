// The algorithm: what to compute. Front ends check the language's rules and build this value;
// later stages copy it to change it. Inputs, constants, parameters, sizes, domains and Funcs share
// one namespace. Names are arbitrary text.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/expr.h"
#include "ir/location.h"

namespace bromide::ir {

inline constexpr int kMaxRank = 16;
inline constexpr int kMaxFuncs = 20000;

/// Promises about one dimension of a buffer; an undefined Expr promises nothing. An input extent
/// that is a bare Size defines that size at its first occurrence. Every other promise is checked
/// at each call. They may use constants, Params, Sizes and other buffers' shapes.
struct BufferDim {
  Expr min, extent, stride;
  Expr estimated_min, estimated_extent;
  bool operator==(const BufferDim&) const = default;
};

struct Input {
  std::string name;
  Type type;
  std::vector<BufferDim> dims;
  int alignment = 0;  // promised for the host address, in bytes
  bool operator==(const Input&) const = default;
};

/// Dense, first dimension fastest, little-endian.
struct Constant {
  std::string name;
  Type type;
  std::vector<int> mins, extents;
  std::shared_ptr<const std::string> bytes;
  bool operator==(const Constant& other) const;
};

struct Param {
  std::string name;
  Type type;
  Expr default_value, estimate;  // constants, or undefined
  Expr lowest, highest;          // checked at each call, or undefined
  bool operator==(const Param&) const = default;
};

struct SizeEstimate {
  std::string name;
  int64_t value = 0;
  bool operator==(const SizeEstimate&) const = default;
};

struct DomainVar {
  std::string name;  // of the Var that stands for it; see `domain_var_name`
  Expr min, extent;  // i32, without Vars or Calls
  bool operator==(const DomainVar&) const = default;
};

/// A reduction domain, first variable fastest. An extent of zero or less makes it empty.
struct Domain {
  std::string name;
  std::vector<DomainVar> vars;
  Expr predicate;  // may use pure Vars and Calls; undefined means true
  bool operator==(const Domain&) const = default;
};

/// "r.x", "r.y", "r.z", "r.w", then "r.4" and so on.
std::string domain_var_name(const std::string& domain, int dimension);

/// func(args...) = {values...}, over `domain`.
///
/// In a pure definition `args` are the Func's Vars. In an update, a dimension is pure where its arg
/// is the Func's own Var for that dimension; no other pure Var occurs in the update.
struct Definition {
  std::vector<Expr> args;
  std::vector<Expr> values;
  Domain domain;  // no variables for a definition without one
  Location location;
  bool operator==(const Definition&) const = default;
};

/// Facts about one dimension of a Func, from `bound`, `bound_extent` and `set_estimate`.
struct FuncDim {
  std::string var;
  Expr bound_min, bound_extent;
  Expr estimated_min, estimated_extent;
  bool operator==(const FuncDim&) const = default;
};

struct Func {
  std::string name;
  std::vector<FuncDim> dims;
  std::vector<Definition> stages;  // the pure definition, then the updates

  int rank() const { return static_cast<int>(dims.size()); }
  int tuple_size() const { return static_cast<int>(stages[0].values.size()); }
  Type type(int element = 0) const { return stages[0].values[element].type(); }
  bool has_updates() const { return stages.size() > 1; }
  bool is_pure_dim(int stage, int dimension) const;
  bool operator==(const Func&) const = default;
};

/// The buffers of a tuple-valued output share their mins and extents.
struct Output {
  std::string func;
  std::vector<BufferDim> dims;
  int alignment = 0;
  bool operator==(const Output&) const = default;
};

/// A call for which `condition` fails is refused. It and the items of the message use no Var and no
/// Call. The first item is Text, and others may be.
struct Requirement {
  Expr condition;
  std::vector<Expr> items;
  bool operator==(const Requirement&) const = default;
};

/// A call passes the inputs, then the parameters, then a buffer for each element of each output.
struct Pipeline {
  std::string name;
  std::vector<Input> inputs;
  std::vector<Constant> constants;
  std::vector<Param> params;
  std::vector<SizeEstimate> size_estimates;
  std::vector<Func> funcs;  // producers before consumers
  std::vector<Output> outputs;
  std::vector<Requirement> requirements;

  // Linear searches that give null for an unknown name.
  const Input* find_input(std::string_view wanted) const;
  const Constant* find_constant(std::string_view wanted) const;
  const Param* find_param(std::string_view wanted) const;
  const Func* find_func(std::string_view wanted) const;
  const Output* find_output(std::string_view wanted) const;
  bool operator==(const Pipeline&) const = default;
};

/// The argument name of one element of an output: "f", or "f.0" and "f.1" for a tuple.
std::string output_buffer_name(const Func& func, int element);

/// The args, the values and the predicate, if any.
std::vector<Expr> expressions_of(const Definition& definition);

}  // namespace bromide::ir
