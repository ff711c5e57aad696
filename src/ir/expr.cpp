#include "ir/expr.h"

#include <bromide/error.h>
#include <bromide/float16.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <thread>

#include "support/cancellation.h"
#include "support/check.h"
#include "support/hash.h"
#include "support/text.h"

namespace bromide::ir {

namespace {

// It is held for far less time than a thread takes to sleep and wake.
class SpinLock {
 public:
  void lock() {
    for (int tries = 0; is_held_.load(std::memory_order_relaxed) ||
                        is_held_.exchange(true, std::memory_order_acquire);
         ++tries) {
      if (tries > 4096) std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_{false};
};

}  // namespace

// A chained hash set of the live nodes. A node whose count has reached zero stays in it until its
// last holder unlinks it, so lookups take a reference only if the count is still positive.
class alignas(64) NodeTable {
 public:
  // With one table, threads that compile side by side would be slower than one after another.
  static NodeTable& for_hash(uint64_t hash) {
    // Never destroyed: static Exprs may outlive any destructor order.
    static auto* tables = new NodeTable[256];
    return tables[hash >> 56];
  }

  Expr intern(NodeFields&& fields, uint64_t hash) {
    Expr result;
    const std::lock_guard lock(mutex_);
    Node*& head = buckets_[bucket_of(hash, fields)];
    for (Node* node = head; node != nullptr; node = node->next_in_bucket_) {
      if (node->hash == hash && same(*node, fields) && try_share(*node)) {
        result.node_ = node;
        return result;
      }
    }
    Node* node = create(std::move(fields), hash);
    node->next_in_bucket_ = head;
    head = node;
    if (++size_ > buckets_.size()) grow();
    result.node_ = node;
    return result;
  }

  static void release(const Node* node) {
    if (node->references_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    Node* dead = const_cast<Node*>(node);
    for_hash(dead->hash).unlink(dead);
    // Deleting a node releases its operands; queueing them avoids recursion as deep as the graph.
    thread_local Node* pending = nullptr;
    thread_local bool draining = false;
    dead->next_in_bucket_ = std::exchange(pending, dead);
    if (std::exchange(draining, true)) return;
    while (pending != nullptr) delete std::exchange(pending, pending->next_in_bucket_);
    draining = false;
  }

 private:
  // Owners count here, or every front-end node that differs only by owner would share a bucket.
  size_t bucket_of(uint64_t hash, const NodeFields& fields) const {
    uint64_t key = hash ^ (reinterpret_cast<uintptr_t>(fields.owner.get()) >> 4);
    for (const Expr& arg : fields.args)
      key = key * 31 + (reinterpret_cast<uintptr_t>(arg.get()) >> 4);
    return key & (buckets_.size() - 1);
  }

  static bool same(const NodeFields& a, const NodeFields& b) {
    return a.op == b.op && a.type == b.type && a.index == b.index && a.args == b.args &&
           a.name == b.name && a.owner == b.owner;
  }

  static bool try_share(const Node& node) {
    int count = node.references_.load(std::memory_order_relaxed);
    while (count > 0 && !node.references_.compare_exchange_weak(count, count + 1)) {
    }
    return count > 0;
  }

  static Node* create(NodeFields&& fields, uint64_t hash) {
    auto* node = new Node;
    static_cast<NodeFields&>(*node) = std::move(fields);
    node->hash = hash;
    if (node->op == Op::Var) node->variables = name_bit(node->name);
    node->reads_memory = node->op == Op::Call || node->op == Op::Load;
    for (const Expr& arg : node->args) {
      node->variables |= arg->variables;
      node->reads_memory |= arg->reads_memory;
      node->depth = std::max(node->depth, arg->depth + 1);
    }
    return node;
  }

  void unlink(Node* node) {
    const std::lock_guard lock(mutex_);
    Node** link = &buckets_[bucket_of(node->hash, *node)];
    while (*link != node) link = &(*link)->next_in_bucket_;
    *link = node->next_in_bucket_;
    --size_;
  }

  void grow() {
    const std::vector<Node*> old = std::exchange(buckets_, std::vector<Node*>(buckets_.size() * 4));
    for (Node* node : old) {
      while (node != nullptr) {
        Node*& head = buckets_[bucket_of(node->hash, *node)];
        Node* next = std::exchange(node->next_in_bucket_, head);
        head = std::exchange(node, next);
      }
    }
  }

  SpinLock mutex_;
  std::vector<Node*> buckets_ = std::vector<Node*>(16);
  size_t size_ = 0;
};

void release(const Node* node) noexcept { NodeTable::release(node); }

uint64_t name_bit(std::string_view name) { return uint64_t{1} << (hash_bytes(name) & 63); }

Expr make(NodeFields fields) {
  const Type type = fields.type;
  uint64_t hash = static_cast<uint64_t>(fields.op) | uint64_t{type.code()} << 8 |
                  static_cast<uint64_t>(type.bits()) << 16 |
                  static_cast<uint64_t>(type.lanes()) << 24;
  hash = hash_combine(hash, static_cast<uint64_t>(fields.index));
  if (!fields.name.empty()) hash = hash_combine(hash, hash_bytes(fields.name));
  for (const Expr& arg : fields.args) {
    internal_check(static_cast<bool>(arg), "an operand is undefined");
    if (arg->depth >= kMaxExprDepth) {
      throw CompileError(
          concat("an expression is nested more than ", kMaxExprDepth,
                 " operations deep. Use a reduction domain for long sums, or compute "
                 "parts of it in Funcs of their own."));
    }
    hash = hash_combine(hash, arg->hash);
  }
  // Every long step of the compiler comes through here.
  if (is_cancelled()) throw CompileError("compiling was cancelled.");
  return NodeTable::for_hash(hash).intern(std::move(fields), hash);
}

Expr make(Op op, Type type, std::vector<Expr> args) {
  return make({.op = op, .type = type, .args = std::move(args)});
}

Expr with_args(const Expr& e, std::vector<Expr> args) {
  if (args == e->args) return e;
  return make({e->op, e->type, std::move(args), e->name, e->index, e->owner});
}

Expr make_symbol(Op op, Type type, std::string name, int64_t index) {
  return make({.op = op, .type = type, .name = std::move(name), .index = index});
}

Expr make_var(std::string name, Type type) { return make_symbol(Op::Var, type, std::move(name)); }

Expr make_call(Type type, std::string name, std::vector<Expr> args, int element) {
  return make({Op::Call, type, std::move(args), std::move(name), element});
}

Expr make_int(Type type, int64_t value) {
  if (type.is_float()) return make_float(type, static_cast<double>(value));
  const int spare = 64 - type.bits();
  const uint64_t high = static_cast<uint64_t>(value) << spare;
  const int64_t wrapped =
      type.is_int() ? static_cast<int64_t>(high) >> spare : static_cast<int64_t>(high >> spare);
  return make({.op = Op::Const, .type = type, .index = wrapped});
}

Expr make_float(Type type, double value) {
  internal_check(type.is_float(), "make_float needs a float type");
  if (type.is_bfloat()) {
    value = static_cast<float>(bfloat16_t(value));
  } else if (type.bits() == 16) {
    value = static_cast<float>(float16_t(value));
  } else if (type.bits() == 32) {
    value = static_cast<float>(value);
  }
  // One NaN, so that expressions holding it compare equal after printing.
  if (std::isnan(value)) value = std::numeric_limits<double>::quiet_NaN();
  return make({.op = Op::Const, .type = type, .index = std::bit_cast<int64_t>(value)});
}

Expr make_bool(bool value) { return make_int(Bool(), value ? 1 : 0); }

std::optional<int64_t> as_int(const Expr& e) {
  if (!e || e.op() != Op::Const || e.type().is_float()) return std::nullopt;
  return e->index;
}

std::optional<double> as_float(const Expr& e) {
  if (!e || e.op() != Op::Const || !e.type().is_float()) return std::nullopt;
  return std::bit_cast<double>(e->index);
}

}  // namespace bromide::ir
