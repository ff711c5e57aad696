// Expressions: immutable and interned, so equal expressions are one node and `==` is a pointer
// comparison. They form graphs whose expansion into trees can be exponential: walk them with
// ir/visit.h, which visits each node once.
#pragma once

#include <bromide/type.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/op.h"

namespace bromide::ir {

/// Deeper expressions are refused when built, which keeps recursive walks within the stack.
inline constexpr int kMaxExprDepth = 10000;

struct Node;
void release(const Node* node) noexcept;

class Expr {
 public:
  Expr() = default;
  /// Shares `node`, which another Expr must hold.
  explicit Expr(const Node* node);
  Expr(const Expr& other) : Expr(other.node_) {}
  Expr(Expr&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  Expr& operator=(Expr other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~Expr() {
    if (node_ != nullptr) release(node_);
  }

  explicit operator bool() const { return node_ != nullptr; }
  const Node* get() const { return node_; }
  const Node* operator->() const { return node_; }
  bool operator==(const Expr& other) const = default;

  Op op() const;
  Type type() const;
  const Expr& operator[](size_t operand) const;

 private:
  friend class NodeTable;
  const Node* node_ = nullptr;
};

/// What identifies a node.
struct NodeFields {
  Op op = Op::Const;
  Type type;
  std::vector<Expr> args;
  std::string name;
  /// See Op. For Const: the value, sign- or zero-extended, or for any float the bits of a double.
  int64_t index = 0;
  /// Lets a front end keep the Func, parameter or domain behind a node alive. It is compared by
  /// address and left out of `hash`. Nodes in a Pipeline have none.
  std::shared_ptr<const void> owner;
};

struct Node : NodeFields {
  uint64_t hash = 0;  // structural, and the same in every process
  /// A Bloom filter of the Var names below (see `name_bit`), so walks can skip whole subgraphs.
  uint64_t variables = 0;
  int depth = 1;
  bool reads_memory = false;  // a Call or Load is at or below this node

 private:
  friend class Expr;
  friend class NodeTable;
  mutable std::atomic<int> references_{1};
  Node* next_in_bucket_ = nullptr;
};

inline Expr::Expr(const Node* node) : node_(node) {
  if (node_ != nullptr) node_->references_.fetch_add(1, std::memory_order_relaxed);
}
inline Op Expr::op() const { return node_->op; }
inline Type Expr::type() const { return node_->type; }
inline const Expr& Expr::operator[](size_t operand) const { return node_->args[operand]; }

struct ExprHash {
  size_t operator()(const Expr& e) const { return e ? static_cast<size_t>(e->hash) : 0; }
};

uint64_t name_bit(std::string_view name);

// These build exactly the node asked for: no promotion, folding or type check.
Expr make(NodeFields fields);
Expr make(Op op, Type type, std::vector<Expr> args);
Expr with_args(const Expr& e, std::vector<Expr> args);
Expr make_symbol(Op op, Type type, std::string name, int64_t index = 0);
Expr make_var(std::string name, Type type = Int(32));
Expr make_call(Type type, std::string name, std::vector<Expr> args, int element = 0);

/// A constant of any type: integers wrap into it and floats round to it.
Expr make_int(Type type, int64_t value);
Expr make_float(Type type, double value);
Expr make_bool(bool value);
inline Expr make_i32(int64_t value) { return make_int(Int(32), value); }

/// The value of an integer or bool constant; a u64 comes as its bit pattern.
std::optional<int64_t> as_int(const Expr& e);
std::optional<double> as_float(const Expr& e);

}  // namespace bromide::ir
