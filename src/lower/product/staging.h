// One operand's way from global memory into a ring of tiles in shared memory.
#pragma once

#include "lower/product/tensor.h"

namespace bromide::lower::product {

enum class Cores : uint8_t { Plain, Warp, Group };

/// The elements in a row of a swizzled panel, as groups of warps read them.
inline constexpr int kPanelRow = 64;

class Staging {
 public:
  /// Chooses the layout, and widens the granules of the frame's lines to suit it.
  Staging(Frame& frame, int side, Cores cores, bool may_use_boxes);

  Type type() const { return operand_.value.type(); }
  /// Whether neighbours in shared memory are neighbouring terms, rather than rows or columns.
  bool is_stored_along_terms() const { return is_stored_along_terms_; }
  bool is_asynchronous() const { return is_asynchronous_; }
  /// Set if the copy engine fetches it, in which case it does not count as asynchronous.
  const std::optional<Tensor>& tensor() const { return tensor_; }
  int64_t slot_bytes() const;
  void allocate(int64_t offset_bytes);
  /// For a tensor: 8 bytes for each slot. A barrier must follow.
  ir::Stmt allocate_signals(int64_t offset_bytes, int slots);
  /// For a tensor: waits for the slot to be filled, after `round` earlier times.
  ir::Stmt await_boxes(const ir::Expr& slot, const ir::Expr& round) const;

  /// `lanes` neighbours in a slot of the ring. A group undoes the swizzle by itself.
  ir::Expr element(const ir::Expr& slot, const ir::Expr& along_side, const ir::Expr& term,
                   int lanes = 1) const;

  /// A step's copy has two halves, with time for other work between them.
  struct Copy {
    ir::Stmt start, finish;
  };
  Copy copy(const ir::Expr& step, const ir::Expr& slot);

 private:
  struct Layout {
    int pitch = 0;     // from row to row, in elements
    int swizzled = 1;  // the neighbouring vectors that trade places
  };

  int run_along(const Line& line) const;
  Layout choose_layout() const;
  ir::Expr offset(const ir::Expr& slot, const ir::Expr& along_side, const ir::Expr& term,
                  bool is_written) const;
  ir::Stmt start_boxes(const ir::Expr& step, const ir::Expr& slot) const;
  Copy copy_run(const ir::Expr& step, const ir::Expr& slot, const ir::Expr& index);

  Frame& frame_;
  int side_;
  const Operand& operand_;
  Cores cores_;
  Layout layout_;
  std::optional<Tensor> tensor_;
  std::string ring_, signals_;
  int width_ = 1;  // of the runs that threads copy
  bool is_read_along_terms_ = false, is_stored_along_terms_ = false;
  bool is_asynchronous_ = false;
};

}  // namespace bromide::lower::product
