// A schedule as its author wrote it: a list of calls. Front ends record and print these without
// knowing what they mean; src/schedule resolves the overloads and checks them.
#pragma once

#include <string>
#include <vector>

#include "ir/expr.h"
#include "ir/location.h"

namespace bromide::ir {

struct DirectiveArg {
  enum class Kind : uint8_t {
    Name,   // a Var, a domain's variable ("r.x"), a Func or an input
    Value,  // an expression without Vars or Calls
    Word,   // "TailStrategy::RoundUp", "MemoryType::GPUShared", "Var::outermost"
    List,   // {a, b}
  };
  Kind kind = Kind::Name;
  std::string text;
  Expr value;
  std::vector<DirectiveArg> items;

  static DirectiveArg name(std::string text) { return {Kind::Name, std::move(text), {}, {}}; }
  static DirectiveArg word(std::string text) { return {Kind::Word, std::move(text), {}, {}}; }
  static DirectiveArg of(Expr value) { return {Kind::Value, {}, std::move(value), {}}; }
  static DirectiveArg list(std::vector<DirectiveArg> items) {
    return {Kind::List, {}, {}, std::move(items)};
  }
  bool operator==(const DirectiveArg&) const = default;
};

/// result = func.update(stage - 1).specialize(conditions[0])....method(args)
///
/// A `specialize(c)` is itself a directive, with `c` as its argument, recorded before those that
/// refine it. Recording it again changes nothing. `func` is an input's name only for `in`, whose
/// result then has the Vars `_0`, `_1` and so on.
struct Directive {
  std::string func;
  int stage = 0;
  std::vector<Expr> conditions;
  std::string method;
  std::vector<DirectiveArg> args;
  std::string result;  // the Func made by `in`, `clone_in` or `rfactor`
  Location location;
  bool operator==(const Directive&) const = default;
};

using Schedule = std::vector<Directive>;

}  // namespace bromide::ir
