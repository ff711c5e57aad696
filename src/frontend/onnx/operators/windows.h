// How a convolution's or a pooling's window slides over the axes after the channels.
#pragma once

#include "frontend/onnx/operation.h"

namespace bromide::network {

struct Window {
  int64_t taps = 1, stride = 1, dilation = 1;
  Expr before, after;  // the padding
  Expr steps;          // the result's extent

  int64_t span() const { return (taps - 1) * dilation + 1; }
  Expr position(const Expr& step, const Expr& tap) const {
    return step * stride + tap * dilation - before;
  }
};

/// Each has its taps, stride, dilation and the pads that are given.
std::vector<Window> read_windows(Operation& op, const Integers& taps);
/// The same, with the steps over `image` [N, C, ...] and any automatic padding.
std::vector<Window> slide_windows(Operation& op, const Tensor& image, const Integers& taps,
                                  bool rounds_up = false);

/// The axes of `image` that the windows may leave.
std::vector<int> overrun_axes(Builder& builder, const Tensor& image,
                              const std::vector<Window>& windows);

}  // namespace bromide::network
