// Statements: the loop nests that lowering builds, and the bodies of kernels.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/expr.h"

namespace bromide::ir {

enum class LoopKind : uint8_t { Serial, Parallel, Unrolled, Vector, GpuBlock, GpuThread };

enum class Memory : uint8_t {
  Auto,
  Global,   // outside a kernel, a temporary of the plan; inside, a slice of scratch memory
  Shared,   // one copy for a GPU block or a CPU worker
  Private,  // one copy for a thread: registers or stack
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
};

struct StmtNode;
using Stmt = std::shared_ptr<const StmtNode>;

struct StmtNode {
  StmtKind kind = StmtKind::Block;
  std::string name;
  std::vector<Expr> exprs;
  std::vector<Stmt> body;

  LoopKind loop = LoopKind::Serial;  // For
  int block_size = 0;                // For over GPU blocks: the threads asked for, or 0
  int rank = 0;                      // Provide
  bool atomic = false;               // Provide and Store: the update is indivisible
  Memory memory = Memory::Auto;      // Realize and Allocate
  Type type;                         // Allocate
  std::string label;                 // For, Store and Allocate: the Func concerned, for messages
};

}  // namespace bromide::ir
