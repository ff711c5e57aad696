// Conv and ConvTranspose, as plain sums of products with the channels innermost.
#include <algorithm>

#include "frontend/onnx/operators/windows.h"

namespace bromide::network {
namespace {

// Fewer channels than this fill no vector, so such images stay planar.
constexpr int64_t kFewestInnerChannels = 8;
constexpr double kMostDeepenedChannels = 64;

Order image_order(int rank, int64_t channels) {
  return channels < kFewestInnerChannels ? plain_order(rank) : channels_first_order(rank);
}

// Of weights [groups, results, channels, taps...]. Plain cores take a row of results at each step
// of the sum, and tensor cores a run of channels for each result.
Order weights_order(int rank, Type storage, bool is_depthwise) {
  if (is_depthwise) return completed_order({1, 0}, rank);
  return completed_order(storage.bits() == 16 ? Order{2} : Order{1, 2}, rank);
}

Integers filter_extents(const Tensor& image, const Tensor& filters) {
  const auto extents = fixed_extents(filters.shape);
  if (!extents || filters.rank() != image.rank() || element_count(filters.shape) == 0) {
    fail("weights of the shape ", describe(filters.shape), " do not suit an input of the shape ",
         describe(image.shape), ".");
  }
  return *extents;
}

Integers taps_of(Operation& op, const Integers& filter) {
  Integers taps(filter.begin() + 2, filter.end());
  if (op.integers("kernel_shape").value_or(taps) != taps)
    fail("its kernel_shape is not that of its weights, [", join(taps, ", "), "].");
  return taps;
}

int64_t group_count(Operation& op, int64_t divided) {
  const int64_t groups = op.integer("group", 1);
  if (groups < 1 || divided % groups != 0)
    fail(divided, " channels cannot form ", groups, " groups.");
  return groups;
}

// `filters` is [results, channels of a group, taps...]. See Builder::weights for `packed_name`.
Tensor convolve(Builder& builder, const Tensor& input, const Tensor& filters, int64_t groups,
                const std::vector<Window>& windows, std::string* packed_name) {
  const int rank = input.rank(), spatial = rank - 2;
  const int64_t results = filters.shape[0]->index, channels = filters.shape[1]->index;
  const int64_t each = results / groups;
  builder.require_equal(input.shape[1], ir::make_i32(channels * groups),
                        "the channels of its input and of its weights");
  const bool is_depthwise = channels == 1 && groups > 1;
  // With an axis for the group, each group is a product of its own.
  const bool has_group_axis = groups > 1 && !is_depthwise;

  const bool is_wide = channels * groups >= kFewestInnerChannels;
  Tensor image = builder.operand(input, is_wide ? channels_first_order(rank) : Order{});
  image = builder.padded(image, overrun_axes(builder, image, windows), like(image.value, 0));
  Shape grouped = filters.shape;
  grouped[0] = ir::make_i32(has_group_axis ? each : results);
  grouped.insert(grouped.begin(), ir::make_i32(has_group_axis ? groups : 1));
  const Tensor weights = builder.weights(
      reshaped(builder, filters, grouped),
      weights_order(rank + 1, builder.operand_type(filters.type), is_depthwise), packed_name);

  Reduction sum{.suffix = "sum",
                .shape = {input.shape[0], grouped[1]},
                .order = image_order(rank, results),
                .extents = {filters.shape[1]},
                .is_product = true};
  for (int i = 0; i < spatial; ++i) {
    sum.shape.push_back(windows[i].steps);
    sum.extents.push_back(ir::make_i32(windows[spatial - 1 - i].taps));
  }
  Shape shape = sum.shape;
  shape[1] = filters.shape[0];
  if (has_group_axis) {
    sum.shape.push_back(grouped[0]);
    sum.order = completed_order({1, rank}, rank + 1);
  }
  const Tensor total = builder.reduce(sum, [&](const Index& r) {
    const Expr group = has_group_axis ? axis_var(rank) : ir::make_i32(0);
    Index in_image{axis_var(0), is_depthwise ? axis_var(1) / each : group * channels + r[0]};
    Index in_weights{group, axis_var(1), r[0]};
    for (int i = 0; i < spatial; ++i) {
      in_image.push_back(windows[i].position(axis_var(2 + i), r[spatial - i]));
      in_weights.push_back(r[spatial - i]);
    }
    return weights.at(in_weights) * image.at(in_image);
  });
  Index index = axis_vars(rank);
  if (has_group_axis) {
    index.push_back(index[1] / each);
    index[1] = index[1] % each;
  }
  return builder.formula(input.type, shape, image_order(rank, results), total.at(index));
}

// Tensor cores read runs of 8 channels, and a photo has 3. So the pixels within a stride become
// channels, and zeros fill the last run. The result is padded already, and its strides are 1.
void deepen(Builder& builder, Tensor& image, Tensor& filters, std::vector<Window>& windows) {
  const int rank = image.rank();
  Shape digits;
  for (const Window& window : windows) digits.push_back(ir::make_i32(window.stride));
  digits.push_back(filters.shape[1]);
  const bool is_dilated = std::any_of(windows.begin(), windows.end(), [](const Window& window) {
    return window.dilation > 1 || window.taps < window.stride;
  });
  if (is_dilated || element_count(digits) > kMostDeepenedChannels) return;
  builder.require_equal(image.shape[1], filters.shape[1],
                        "the channels of its input and of its weights");
  const auto used = static_cast<int64_t>(element_count(digits));
  const Expr channels = builder.simplify(ir::round_up(ir::make_i32(used), kFewestInnerChannels));
  const Index digit = unflatten(ir::min(axis_var(1), ir::make_i32(used - 1)), digits);
  Shape image_shape{image.shape[0], channels}, filter_shape{filters.shape[0], channels};
  Index pixel{axis_var(0), digit.back()}, tap = pixel;
  std::vector<Expr> is_pixel{ir::lt(axis_var(1), ir::make_i32(used))}, is_tap = is_pixel;
  for (int axis = 2; axis < rank; ++axis) {
    Window& window = windows[axis - 2];
    const Expr offset = axis_var(axis) * window.stride + digit[axis - 2];
    pixel.push_back(clamp_index(offset - window.before, image.shape[axis]));
    is_pixel.push_back(ir::le(window.before, offset));
    is_pixel.push_back(ir::lt(offset - window.before, image.shape[axis]));
    tap.push_back(ir::min(offset, ir::make_i32(window.taps - 1)));
    is_tap.push_back(ir::lt(offset, ir::make_i32(window.taps)));
    window = {.taps = (window.taps + window.stride - 1) / window.stride,
              .before = ir::make_i32(0),
              .steps = window.steps};
    image_shape.push_back(window.steps + (window.taps - 1));
    filter_shape.push_back(ir::make_i32(window.taps));
  }
  const Expr zero = like(image.value, 0);
  image = builder.formula(image.type, image_shape, channels_first_order(rank),
                          ir::select(ir::all_of(is_pixel), image.at(pixel), zero));
  image.name += "_deepened";
  filters = builder.folded(builder.formula(filters.type, filter_shape, {},
                                           ir::select(ir::all_of(is_tap), filters.at(tap), zero)));
}

Tensor with_bias(Operation& op, Tensor result) {
  if (!op.has(2)) return result;
  const Tensor& bias = op.matching_input(2);
  result.value = result.value + bias.at({axis_var(1)});
  op.builder.require_equal(bias.shape[0], result.shape[1], "the channels of its bias and weights");
  return result;
}

void conv(Operation& op) {
  Tensor image = op.float_input(0, 3), filters = op.matching_input(1);
  const Integers extents = filter_extents(image, filters);
  const int64_t groups = group_count(op, extents[0]);
  std::vector<Window> windows = slide_windows(op, image, taps_of(op, extents));
  if (op.builder.operand_type(image.type).bits() == 16 && groups == 1 && filters.data &&
      extents[1] < kFewestInnerChannels && extents[0] >= 2 * kFewestInnerChannels) {
    deepen(op.builder, image, filters, windows);
  }
  const bool may_scale = !op.is_shared(1) && (!op.has(2) || op.input(2).data) &&
                         (image.type == Float(32) || image.type == Float(16));
  Foldable foldable;
  const Tensor sum = convolve(op.builder, image, filters, groups, windows,
                              may_scale ? &foldable.weights : nullptr);
  Tensor result = with_bias(op, sum);
  if (!foldable.weights.empty()) {
    foldable.sum = sum.value;
    for (int64_t i = 0; i < extents[0]; ++i)
      foldable.bias.push_back(op.has(2) ? op.input(2).data->real(i) : 0);
    result.foldable = std::move(foldable);
  }
  op.give(std::move(result));
}

// Sets each window's steps to the result's extent, and the padding to what is cut from its start.
void size_transposed(Operation& op, const Tensor& image, std::vector<Window>& windows) {
  const int count = static_cast<int>(windows.size());
  const std::string padding =
      op.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Integers extra = op.steps("output_padding", count, 0);
  const std::optional<Integers> wanted = op.integers("output_shape");
  if (wanted && std::ssize(*wanted) < count) fail("its output_shape is too short.");
  for (int i = 0; i < count; ++i) {
    Window& window = windows[i];
    const Expr& extent = image.shape[2 + i];
    const Expr whole = (extent - 1) * window.stride + window.span() + extra[i];
    if (padding == "VALID") window.before = window.after = ir::make_i32(0);
    window.steps = whole - window.before - window.after;
    if (wanted || padding.starts_with("SAME")) {
      window.steps = wanted ? ir::make_i32(wanted->end()[i - count]) : extent * window.stride;
      const Expr total = ir::max(whole - window.steps, ir::make_i32(0));
      window.before = (total + (padding == "SAME_UPPER" ? 0 : 1)) / 2;
    }
    window.before = op.builder.simplify(window.before);
    window.steps = op.builder.simplify(window.steps);
    op.builder.require(ir::lt(ir::make_i32(0), window.steps), "its result would be empty");
  }
}

// Results whose positions leave the same rest by the stride share their taps. So an ordinary
// convolution computes all those phases as channels, and no product has a factor of zero from
// spreading the input out.
void conv_transpose(Operation& op) {
  Builder& builder = op.builder;
  const Tensor& image = op.float_input(0, 3);
  const Tensor filters = builder.stored(op.matching_input(1));
  const Integers extents = filter_extents(image, filters);
  const int64_t groups = group_count(op, extents[0]);
  const int64_t channels = extents[0] / groups, each = extents[1];
  std::vector<Window> spread = read_windows(op, taps_of(op, extents));
  size_transposed(op, image, spread);

  const int rank = image.rank();
  Shape digits{ir::make_i32(groups)};  // of a channel of the convolution
  Shape filter_shape{{}, ir::make_i32(channels)};
  std::vector<Window> windows;
  for (const Window& window : spread) {
    const int64_t taps = (window.span() + window.stride - 1) / window.stride;
    const Expr first = window.before / window.stride;
    const Expr last = (window.before + window.steps - 1) / window.stride;
    windows.push_back({.taps = taps,
                       .before = builder.simplify(ir::make_i32(taps - 1) - first),
                       .steps = builder.simplify(last - first + 1)});
    digits.push_back(ir::make_i32(window.stride));
    filter_shape.push_back(ir::make_i32(taps));
  }
  digits.push_back(ir::make_i32(each));
  if (element_count(digits) > kMaxElements) fail("its strides are too large.");
  filter_shape[0] = ir::make_i32(static_cast<int64_t>(element_count(digits)));

  const Index digit = unflatten(axis_var(0), digits);
  Index source{digit[0] * channels + axis_var(1), digit.back()};
  std::vector<Expr> is_tap;
  for (int i = 0; i < rank - 2; ++i) {
    const Window& window = spread[i];
    const Expr offset =
        (ir::make_i32(windows[i].taps - 1) - axis_var(2 + i)) * window.stride + digit[1 + i];
    source.push_back(ir::min(offset / window.dilation, ir::make_i32(window.taps - 1)));
    is_tap.push_back(ir::eq(source.back() * window.dilation, offset));
  }
  const Tensor phases = builder.folded(
      builder.formula(filters.type, filter_shape, {},
                      ir::select(ir::all_of(is_tap), filters.at(source), like(filters.value, 0))));
  const Tensor sum =
      builder.stored_compactly(convolve(builder, image, phases, groups, windows, nullptr));

  Shape shape{image.shape[0], ir::make_i32(groups * each)};
  Index index = axis_vars(rank), channel{groups == 1 ? ir::make_i32(0) : index[1] / each};
  for (int i = 0; i < rank - 2; ++i) {
    const Window& window = spread[i];
    const Expr position = index[2 + i] + window.before;
    channel.push_back(position % window.stride);
    index[2 + i] = position / window.stride - window.before / window.stride;
    shape.push_back(window.steps);
  }
  channel.push_back(groups == 1 ? index[1] : index[1] % each);
  index[1] = flat_index(channel, digits);
  op.give(with_bias(
      op, builder.formula(image.type, shape, image_order(rank, groups * each), sum.at(index))));
}

}  // namespace

void add_convolutions(OperatorTable& table) {
  table["Conv"] = conv;
  table["ConvTranspose"] = conv_transpose;
}

}  // namespace bromide::network
