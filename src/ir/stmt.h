// Statements: the loop nests that lowering builds, and the bodies of kernels.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/expr.h"
#include "support/function_ref.h"

namespace bromide::ir {

enum class LoopKind : uint8_t { Serial, Parallel, Unrolled, Vector, GpuBlock, GpuThread };

enum class Memory : uint8_t {
  Auto,
  Global,   // outside a kernel, a temporary of the plan; inside, a slice of scratch memory
  Shared,   // one copy for a GPU block or a CPU worker
  Private,  // one copy for a thread: registers or stack
};

/// Why an If is there.
enum class Guard : uint8_t {
  Logic,           // the result depends on it
  Specialization,  // chooses between schedules
  Tail,            // keeps a split pure variable within its loop
  Region,          // keeps a tile within the region that the pipeline needs of the Func
};

enum class StmtKind : uint8_t {
  Block,     // `body` in order
  For,       // `name` counts from 0 to before exprs[0] around body[0]
  If,        // exprs[0] ? body[0] : body[1], which may be missing
  Let,       // `name` = exprs[0] in body[0]
  Provide,   // name(exprs[0..rank)) = {exprs[rank..]}, before storage is flattened
  Realize,   // storage for the Func `name` around body[0]; exprs holds each min and extent
  Store,     // name[exprs[0]] = exprs[1]
  Allocate,  // exprs[0] elements of `type`, called `name`, around body[0]
  Barrier,   // the block's threads meet, and see each other's stores
  Launch,    // body[0] is a kernel; exprs holds the extents of its grid
  Perform,   // the Instruction exprs[0], which writes the array `name` if that is given
};

struct StmtNode;
using Stmt = std::shared_ptr<const StmtNode>;

struct StmtNode {
  StmtKind kind = StmtKind::Block;
  std::string name;
  std::vector<Expr> exprs;
  std::vector<Stmt> body;

  /// Provide and Store: everything is evaluated, but stored only if this holds. May be undefined.
  Expr predicate;
  std::string label;  // the Func concerned
  std::string var;    // For: the loop's name in the schedule
  int stage = 0;      // For: the definition of `label` that it belongs to

  /// For; on a Launch, GpuBlock or (for the CPU) Parallel.
  LoopKind loop = LoopKind::Serial;
  bool lanes = false;  // a For over GPU threads that are neighbours in a warp
  /// A For or Launch over GPU blocks: the threads of a block, or 0 while that is open.
  int block_size = 0;
  bool carries = false;          // For: it runs along a parallel scan
  Guard guard = Guard::Logic;    // If
  int rank = 0;                  // Provide
  bool atomic = false;           // Provide and Store: the update is indivisible
  Memory memory = Memory::Auto;  // Realize and Allocate
  Type type;                     // Allocate

  bool is_loop(LoopKind wanted) const { return kind == StmtKind::For && loop == wanted; }
  bool is_empty() const { return kind == StmtKind::Block && body.empty(); }
};

Stmt make_stmt(StmtNode node);
/// Flattens nested blocks; a block of one is that statement.
Stmt make_block(const std::vector<Stmt>& statements);
Stmt make_for(std::string name, Expr extent, LoopKind kind, Stmt body);
/// A constant condition gives its branch.
Stmt make_if(Expr condition, Stmt body, Stmt otherwise = nullptr, Guard guard = Guard::Logic);
Stmt make_let(std::string name, Expr value, Stmt body);
Stmt with_body(const Stmt& s, std::vector<Stmt> body);

/// The same statement with each child replaced.
Stmt map_children(const Stmt& s, FunctionRef<Stmt(const Stmt&)> replace);
/// The same statement with each of its own expressions replaced.
Stmt map_own_exprs(const Stmt& s, FunctionRef<Expr(const Expr&)> replace);
/// Likewise for every statement at or below `s`.
Stmt map_exprs(const Stmt& s, FunctionRef<Expr(const Expr&)> replace);
/// Rebuilds bottom-up.
Stmt rewrite_stmts(const Stmt& s, FunctionRef<Stmt(const Stmt&)> rule);
/// Applies `rule` to every expression node, as ir::rewrite does.
Stmt rewrite_exprs(const Stmt& s, FunctionRef<Expr(const Expr&)> rule);

/// Parents first.
void for_each_stmt(const Stmt& s, FunctionRef<void(const Stmt&)> visit);
bool any_stmt(const Stmt& s, FunctionRef<bool(const Stmt&)> matches);
bool has_loop(const Stmt& s, LoopKind kind);

std::vector<Expr> own_exprs(const Stmt& s);
std::vector<Expr> all_exprs(const Stmt& s);

}  // namespace bromide::ir
