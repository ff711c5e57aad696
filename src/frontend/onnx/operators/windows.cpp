#include "frontend/onnx/operators/windows.h"

namespace bromide::network {

std::vector<Window> read_windows(Operation& op, const Integers& taps) {
  const int count = static_cast<int>(taps.size());
  const Integers strides = op.steps("strides", count, 1);
  const Integers dilations = op.steps("dilations", count, 1);
  const Integers pads = op.steps("pads", 2 * count, 0);
  std::vector<Window> windows;
  for (int i = 0; i < count; ++i) {
    if (taps[i] < 1 || taps[i] > kLargestStep) fail("a window of ", taps[i], " is not supported.");
    windows.push_back(
        {taps[i], strides[i], dilations[i], ir::make_i32(pads[i]), ir::make_i32(pads[count + i])});
  }
  return windows;
}

std::vector<Window> slide_windows(Operation& op, const Tensor& image, const Integers& taps,
                                  bool rounds_up) {
  Builder& builder = op.builder;
  const std::string padding =
      op.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  std::vector<Window> windows = read_windows(op, taps);
  for (size_t i = 0; i < windows.size(); ++i) {
    Window& window = windows[i];
    const Expr& extent = image.shape[2 + i];
    if (padding.starts_with("SAME")) {
      window.steps = builder.simplify((extent + (window.stride - 1)) / window.stride);
      const Expr total =
          ir::max((window.steps - 1) * window.stride + window.span() - extent, ir::make_i32(0));
      window.before = builder.simplify((total + (padding == "SAME_LOWER" ? 1 : 0)) / 2);
      window.after = builder.simplify(total - window.before);
      continue;
    }
    if (padding == "VALID") window.before = window.after = ir::make_i32(0);
    const Expr room = extent + window.before + window.after - window.span();
    window.steps = room / window.stride + 1;
    if (rounds_up) {
      // A last window must still start before the padding at the end.
      window.steps = ir::min((room + (window.stride - 1)) / window.stride + 1,
                             (extent + window.before - 1) / window.stride + 1);
    }
    window.steps = builder.simplify(window.steps);
    builder.require(ir::lt(ir::make_i32(0), window.steps), "its input is smaller than its window",
                    {extent, ir::make_i32(window.span())});
  }
  return windows;
}

std::vector<int> overrun_axes(Builder& builder, const Tensor& image,
                              const std::vector<Window>& windows) {
  std::vector<int> axes;
  for (int i = 0; i < std::ssize(windows); ++i) {
    const Window& window = windows[i];
    const Expr last = window.position(window.steps - 1, ir::make_i32(window.taps - 1));
    if (!ir::is_const(window.before, 0) ||
        !ir::is_const(builder.simplify(ir::lt(last, image.shape[2 + i])), 1)) {
      axes.push_back(2 + i);
    }
  }
  return axes;
}

}  // namespace bromide::network
