// The instructions of GPUs that no operator of the language stands for. Those with a result are
// expressions, and the others are Perform statements.
#pragma once

#include <string>
#include <vector>

#include "ir/stmt.h"

namespace bromide::ir {

/// Operands in angle brackets are constants. A place is a `Place` of a Load.
enum class Instruction : uint8_t {
  Place,  // (load): where it would read
  Dot,    // (a, b): OpenCL's sum of the products of two vectors' lanes

  // CUDA, from capability 80.
  StartCopy,     // <bytes> (to, from, bytes to read): global to shared memory, the rest as zeros
  CommitCopies,  // closes a batch of this thread's copies
  AwaitCopies,   // <batches>: waits until no more than that many are under way
  /// <transposes> (row): each lane names 16 bytes of shared memory, which form four 8 x 8 matrices
  /// of 16-bit elements, and gets its word of each.
  LoadMatrices,
  /// (a, b0, b1, c): a warp's 16 x 8 results c + a * b, for 32 bytes' worth of terms.
  MultiplyInWarp,

  // From capability 90. A group is four warps, and reads shared memory while its threads go on.
  PublishShared,  // lets groups see this thread's stores and copies, after the next barrier
  BeginProducts,
  /// <columns, a runs across, b runs across> (sums, a, b, elements in a panel): adds 16 terms to
  /// 64 rows of results. Operands lie in swizzled panels with rows of 128 bytes.
  MultiplyInGroup,
  CommitProducts,
  AwaitProducts,  // <batches>
  ReleaseSums,    // <count> (sums): what reads them comes after this

  // Bulk copies of 16-bit tensors into such panels, which a word of shared memory, a signal,
  // counts.
  /// (map, scratch, corner, rows of a box, three extents, two strides), by one warp.
  DescribeTensor,
  PrepareSignals,  // (signals, count, map); a barrier must follow
  /// <panels, rows> (to, signal, map, corner, three coordinates); zeros stand beyond the extents.
  StartBoxes,
  AwaitBoxes,  // (signal, the parity of the number of earlier waits for it)
};

inline const char* name_of(Instruction which) {
  static constexpr const char* kNames[] = {"place",
                                           "dot",
                                           "start_copy",
                                           "commit_copies",
                                           "await_copies",
                                           "load_matrices",
                                           "multiply_in_warp",
                                           "publish_shared",
                                           "begin_products",
                                           "multiply_in_group",
                                           "commit_products",
                                           "await_products",
                                           "release_sums",
                                           "describe_tensor",
                                           "prepare_signals",
                                           "start_boxes",
                                           "await_boxes"};
  static_assert(std::size(kNames) == static_cast<size_t>(Instruction::AwaitBoxes) + 1);
  return kNames[static_cast<size_t>(which)];
}

/// `operands` names the type that a matrix instruction multiplies: "f16", "bf16" or "tf32".
inline Expr make_instruction(Instruction which, Type type, std::vector<Expr> args,
                             std::string operands = "") {
  return make(
      {Op::Instruction, type, std::move(args), std::move(operands), static_cast<int64_t>(which)});
}

inline Expr place_of(const Expr& load) {
  return make_instruction(Instruction::Place, Handle(), {load});
}

inline Stmt perform(Instruction which, std::vector<Expr> args = {}, std::string written = "",
                    std::string operands = "") {
  return make_stmt(
      {.kind = StmtKind::Perform,
       .name = std::move(written),
       .exprs = {make_instruction(which, Bool(), std::move(args), std::move(operands))}});
}

inline Instruction instruction_of(const Expr& e) { return static_cast<Instruction>(e->index); }

}  // namespace bromide::ir
