// Maxima, averages and norms over windows, and over whole images.
#include <algorithm>

#include "analysis/fold.h"
#include "frontend/onnx/operators/windows.h"

namespace bromide::network {
namespace {

class Pool {
 public:
  explicit Pool(Operation& op)
      : image(op.builder.stored_compactly(op.input(0))), builder_(op.builder) {
    if (image.rank() < 3 || image.type.is_bool() || op.attribute("kernel_shape") == nullptr)
      fail(
          "it needs a kernel_shape, and numbers with a batch, channels and at least one more "
          "axis.");
    windows = slide_windows(op, image, op.steps("kernel_shape", image.rank() - 2, 1),
                            op.flag("ceil_mode"));
    overrun = overrun_axes(builder_, image, windows);
  }

  /// `term` takes a position in the image, which may lie in the padding.
  Tensor over_windows(Op combine, const char* suffix, FunctionRef<Expr(const Index&)> term) const {
    Reduction reduction{suffix, combine, {image.shape[0], image.shape[1]}, image.order};
    for (const Window& window : windows) {
      reduction.shape.push_back(window.steps);
      reduction.extents.insert(reduction.extents.begin(), ir::make_i32(window.taps));
    }
    return builder_.reduce(reduction, [&](const Index& r) {
      Index index = axis_vars(image.rank());
      for (size_t i = 0; i < windows.size(); ++i)
        index[2 + i] = windows[i].position(index[2 + i], r[windows.size() - 1 - i]);
      return term(index);
    });
  }

  Tensor result(const Tensor& pooled, const Expr& value) const {
    return builder_.formula(image.type, pooled.shape, pooled.order, value);
  }

  const Tensor image;
  std::vector<Window> windows;
  std::vector<int> overrun;

 private:
  Builder& builder_;
};

// The first position of each maximum, counted through the whole tensor.
Tensor positions_of(Operation& op, const Pool& pool, const Tensor& padded, const Tensor& maxima,
                    bool is_column_major) {
  const Shape& shape = pool.image.shape;
  const Tensor first = pool.over_windows(Op::Min, "position", [&](const Index& index) {
    std::vector<Expr> conditions{ir::eq(padded.at(index), maxima.value)};
    for (const int axis : pool.overrun)
      conditions.push_back(ir::eq(index[axis], clamp_index(index[axis], shape[axis])));
    return ir::select(ir::all_of(conditions), flat_index(index, shape), ir::make_i32(INT32_MAX));
  });
  Expr position = first.value;
  if (is_column_major) {
    Index index = unflatten(position, shape);
    Shape turned = shape;
    std::reverse(index.begin() + 2, index.end());
    std::reverse(turned.begin() + 2, turned.end());
    position = flat_index(index, turned);
  }
  return op.builder.formula(Int(64), first.shape, first.order, position);
}

void max_pool(Operation& op) {
  const Pool pool(op);
  const bool is_column_major = op.flag("storage_order");
  const Tensor& image = pool.image;
  // A dense window that reaches into the padding holds the edge too, so it may read that instead.
  const bool can_clamp = std::all_of(pool.windows.begin(), pool.windows.end(), [](const Window& w) {
    return w.dilation == 1 && ir::as_int(w.before).value_or(0) < w.taps &&
           ir::as_int(w.after).value_or(0) < w.taps;
  });
  Tensor padded = image;
  if (can_clamp) {
    Index index = axis_vars(image.rank());
    for (const int axis : pool.overrun) index[axis] = clamp_index(index[axis], image.shape[axis]);
    padded.value = image.at(index);
  } else {
    padded = op.builder.padded(image, pool.overrun, analysis::lowest_of(image.value.type()));
  }
  const Tensor maxima =
      pool.over_windows(Op::Max, "max", [&](const Index& index) { return padded.at(index); });
  op.give(pool.result(maxima, maxima.value));
  if (op.output_count() > 1) op.give(positions_of(op, pool, padded, maxima, is_column_major));
}

// How many of a window's taps lie from `first` to before `end`.
Expr taps_within(const Window& window, const Expr& step, const Expr& first, const Expr& end) {
  const Expr start = window.position(step, ir::make_i32(0));
  const auto taps_before = [&](const Expr& limit) {
    return ir::clamp(ir::ceil_div(limit - start, ir::make_i32(window.dilation)), ir::make_i32(0),
                     ir::make_i32(window.taps));
  };
  return taps_before(end) - taps_before(first);
}

void average_pool(Operation& op) {
  op.float_input(0);
  const Pool pool(op);
  const bool counts_padding = op.flag("count_include_pad"), rounds_up = op.flag("ceil_mode");
  const Tensor padded = op.builder.padded(pool.image, pool.overrun, like(pool.image.value, 0));
  const Tensor sum =
      pool.over_windows(Op::Add, "sum", [&](const Index& index) { return padded.at(index); });
  Expr count = ir::make_i32(1);
  for (int axis = 2; axis < padded.rank(); ++axis) {
    const Window& window = pool.windows[axis - 2];
    const Expr& extent = padded.shape[axis];
    if (std::count(pool.overrun.begin(), pool.overrun.end(), axis) == 0 ||
        (counts_padding && !rounds_up)) {
      count = count * window.taps;
    } else if (counts_padding) {
      count = count * taps_within(window, axis_var(axis), -window.before, extent + window.after);
    } else {
      count = count * taps_within(window, axis_var(axis), ir::make_i32(0), extent);
    }
  }
  op.give(pool.result(sum, sum.value / convert(sum.value.type(), op.builder.simplify(count))));
}

Expr raised(const Expr& x, int64_t power) {
  const Expr size = apply(Op::Abs, x);
  return power == 1   ? size
         : power == 2 ? x * x
                      : ir::binary(Op::Pow, size, like(x, static_cast<double>(power)));
}

Expr root(const Expr& x, int64_t power) {
  if (power < 1) fail("its attribute 'p' must be positive.");
  return ir::binary(Op::Pow, x, like(x, 1 / static_cast<double>(power)));
}

void norm_pool(Operation& op) {
  op.float_input(0);
  const Pool pool(op);
  const int64_t power = op.integer("p", 2);
  const Tensor padded = op.builder.padded(pool.image, pool.overrun, like(pool.image.value, 0));
  const Tensor sum = pool.over_windows(
      Op::Add, "sum", [&](const Index& index) { return raised(padded.at(index), power); });
  op.give(pool.result(sum, root(sum.value, power)));
}

enum class Global : uint8_t { Average, Maximum, Norm };

void global_pool(Operation& op, Global kind) {
  const Tensor image = op.builder.stored_compactly(op.float_input(0, 2));
  const std::vector<int> axes = axes_from(2, image.rank());
  const int64_t power = kind == Global::Norm ? op.integer("p", 2) : 1;
  Tensor result = reduced(op.builder, image, axes, kind == Global::Maximum ? Op::Max : Op::Add,
                          kind == Global::Norm ? raised(image.value, power) : image.value, "all");
  if (kind == Global::Average) result.value = result.value / count_over(image, axes);
  if (kind == Global::Norm) result.value = root(result.value, power);
  op.give(result);
}

}  // namespace

void add_pooling(OperatorTable& table) {
  table["MaxPool"] = max_pool;
  table["AveragePool"] = average_pool;
  table["LpPool"] = norm_pool;
  table["GlobalAveragePool"] = [](Operation& op) { global_pool(op, Global::Average); };
  table["GlobalMaxPool"] = [](Operation& op) { global_pool(op, Global::Maximum); };
  table["GlobalLpPool"] = [](Operation& op) { global_pool(op, Global::Norm); };
}

}  // namespace bromide::network
