// Resize and Upsample, one axis after another. Positions are exact fractions of integers, so that
// no rounding picks the wrong pixel and each tile's footprint is known.
#include <algorithm>
#include <cmath>

#include "frontend/onnx/operation.h"
#include "frontend/onnx/sizes.h"

namespace bromide::network {
namespace {

// The simplest fraction that rounds to the scale, or a close one.
std::pair<Expr, Expr> as_fraction(double scale) {
  if (!(scale >= 1.0 / kLargestStep && scale <= kLargestStep))
    fail("the scale ", scale, " is not supported.");
  int64_t over[] = {0, 1}, under[] = {1, 0};
  for (double rest = scale; rest <= kLargestStep; rest = 1 / (rest - std::floor(rest))) {
    const auto whole = static_cast<int64_t>(rest);
    const int64_t p = whole * over[1] + over[0], q = whole * under[1] + under[0];
    if (std::max(p, q) > kLargestStep) break;
    over[0] = std::exchange(over[1], p);
    under[0] = std::exchange(under[1], q);
    if (std::abs(static_cast<double>(p) / static_cast<double>(q) - scale) <= scale * 1e-7) break;
  }
  return {ir::make_i32(over[1]), ir::make_i32(under[1])};
}

struct Axis {
  int axis = 0;
  Expr from, to;     // extents
  Expr over, under;  // the scale
  double start = 0, end = 1;
};

// Where a result lies in the input: at whole + rest / parts, with the rest below the parts.
struct Position {
  Expr whole, rest, parts;
};

class Resizer {
 public:
  Resizer(Operation& op, bool is_legacy)
      : op_(op),
        builder_(op.builder),
        is_legacy_(is_legacy),
        mode_(op.choice("mode", {"nearest", "linear", "cubic"})) {
    if (is_legacy) return;
    mapping_ = op.choice("coordinate_transformation_mode",
                         {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric",
                          "align_corners", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
    rounding_ =
        op.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    policy_ = op.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    sharpness_ = op.real("cubic_coeff_a", -0.75);
    beyond_ = op.real("extrapolation_value", 0);
    excludes_outside_ = op.flag("exclude_outside");
    antialiases_ = op.flag("antialias");
  }

  void run() {
    const Tensor& x = op_.input(0);
    if (x.type.is_bool() && mode_ != "nearest") fail("it cannot interpolate bool.");
    Tensor image = builder_.stored_compactly(x);
    std::vector<Expr> is_inside;
    for (const Axis& axis : axes()) {
      if (axis.from == axis.to && axis.over == axis.under && axis.start == 0 && axis.end == 1)
        continue;
      const Position at = position(axis);
      if (is_cropping()) {
        is_inside.push_back(ir::le(ir::make_i32(0), at.whole));
        is_inside.push_back(ir::le(real(at.whole) + real(at.rest), real(axis.from - 1)));
      }
      image = mode_ == "nearest" ? nearest(image, axis, at) : interpolated(image, axis, at);
    }
    Expr value = image.value;
    if (!x.type.is_float() && value.type().is_float()) value = apply(Op::Round, value);
    if (!is_inside.empty()) value = ir::select(ir::all_of(is_inside), value, like(value, beyond_));
    op_.give(builder_.formula(x.type, image.shape, image.order, value));
  }

 private:
  bool is_cropping() const { return mapping_ == "tf_crop_and_resize"; }
  Expr real(const Expr& e) const {
    return convert(op_.input(0).type == Float(64) ? Float(64) : Float(32), builder_.simplify(e));
  }

  std::vector<double> scales() {
    if (const Attribute* given = op_.attribute("scales")) return given->reals;
    const int input = is_legacy_ ? 1 : 2;
    const bool is_given = op_.has(input) && element_count(op_.input(input).shape) != 0;
    return is_given ? op_.constant_reals(input) : std::vector<double>{};
  }

  std::vector<Axis> axes() {
    const Tensor& x = op_.input(0);
    const std::optional<Integers> named = op_.integers("axes");
    const std::vector<int> chosen = named ? checked_axes(*named, x.rank()) : axes_from(0, x.rank());
    const std::vector<double> factors = scales();
    const Shape sizes = factors.empty() && op_.has(3) ? op_.sizes(3) : Shape{};
    const std::vector<double> region =
        is_cropping() ? op_.constant_reals(1) : std::vector<double>{};
    if (factors.size() + sizes.size() != chosen.size() ||
        (is_cropping() && region.size() != 2 * chosen.size())) {
      fail("it needs a scale or a size for each of ", chosen.size(), " axes.");
    }
    std::vector<Axis> all;
    for (size_t i = 0; i < chosen.size(); ++i) {
      Axis axis{chosen[i], x.shape[chosen[i]]};
      if (is_cropping())
        std::tie(axis.start, axis.end) = std::pair(region[i], region[chosen.size() + i]);
      if (sizes.empty()) {
        std::tie(axis.over, axis.under) = as_fraction(factors[i]);
        axis.to = scaled_extent(axis, factors[i]);
      } else {
        Product over = Product::of({sizes[i]}), under = Product::of({axis.from});
        Product::cancel(over, under);
        std::tie(axis.to, axis.over, axis.under) =
            std::tuple(sizes[i], over.to_expr(), under.to_expr());
      }
      all.push_back(axis);
    }
    if (!sizes.empty() && policy_ != "stretch") keep_aspect_ratio(all);
    // Shrinking first leaves less for the other axes to do.
    std::stable_partition(all.begin(), all.end(), [&](const Axis& axis) {
      return ir::is_const(builder_.simplify(ir::lt(axis.over, axis.under)), 1);
    });
    return all;
  }

  // Other runtimes size the result in f32, where 0.7 is a little less than seven tenths.
  Expr scaled_extent(const Axis& axis, double scale) const {
    const auto under = static_cast<uint64_t>(axis.under->index);
    if ((under & (under - 1)) == 0) return builder_.simplify(axis.from * axis.over / axis.under);
    const Expr extent = convert(Float(32), axis.from);
    return builder_.simplify(convert(Int(32), extent * like(extent, scale)));
  }

  void keep_aspect_ratio(std::vector<Axis>& all) const {
    Expr over = all[0].over, under = all[0].under;
    for (const Axis& axis : all) {
      const Expr own = axis.over * under, best = over * axis.under;
      const Expr wins = policy_ == "not_larger" ? ir::lt(own, best) : ir::lt(best, own);
      over = builder_.simplify(ir::select(wins, axis.over, over));
      under = builder_.simplify(ir::select(wins, axis.under, under));
    }
    for (Axis& axis : all) {
      axis.to = builder_.simplify((axis.from * over * 2 + under) / (under * 2));
      axis.over = over;
      axis.under = under;
    }
  }

  Position position(const Axis& axis) const {
    const Expr x = axis_var(axis.axis), one = ir::make_i32(1);
    const Expr &p = axis.over, &q = axis.under;
    if (is_cropping()) {
      const Expr last = real(axis.from - 1);
      const Expr along =
          ir::select(ir::lt(one, axis.to), real(x) / real(axis.to - 1), like(last, 0.5));
      const Expr at = (like(last, axis.start) + along * like(last, axis.end - axis.start)) * last;
      const Expr whole = apply(Op::Floor, at);
      const Expr index = ir::clamp(convert(Int(32), whole), ir::make_i32(-1), axis.from);
      return {index, at - whole, like(last, 1)};
    }
    Expr over = (x * 2 + 1) * q - p, under = p * 2;
    if (mapping_ == "asymmetric") std::tie(over, under) = std::pair(x * q, p);
    if (mapping_ == "tf_half_pixel_for_nn") over = (x * 2 + 1) * q;
    if (mapping_ == "half_pixel_symmetric") over = over + axis.from * p - axis.to * q;
    if (mapping_ == "pytorch_half_pixel")
      over = ir::select(ir::lt(one, axis.to), over, ir::make_i32(0));
    if (mapping_ == "align_corners") {
      // The standard's tests of opset 13 align the result's end before rounding its size.
      const bool is_rounded = op_.opset > 13;
      const Expr last = is_rounded ? axis.to - 1 : axis.from * p - q;
      Product run = Product::of({builder_.simplify(axis.from - 1), is_rounded ? one : q});
      Product steps = Product::of({builder_.simplify(ir::max(last, one))});
      Product::cancel(run, steps);
      std::tie(over, under) = std::pair(x * run.to_expr(), steps.to_expr());
    }
    if (ir::as_int(axis.to) && ir::as_int(p) && ir::as_int(q) &&
        2.0 * static_cast<double>(axis.to->index + 1) * static_cast<double>(q->index) >
            kMaxElements) {
      fail("the sizes ", describe({axis.from, axis.to}), " are too large.");
    }
    return {builder_.simplify(over / under), builder_.simplify(over % under),
            builder_.simplify(under)};
  }

  static Expr read(const Tensor& image, const Axis& axis, const Expr& at) {
    Index index = axis_vars(image.rank());
    index[axis.axis] = clamp_index(at, axis.from);
    return image.at(index);
  }

  Tensor with_extent(const Tensor& image, const Axis& axis, const Expr& value) const {
    Shape shape = image.shape;
    shape[axis.axis] = axis.to;
    return builder_.formula(value.type(), shape, image.order, value);
  }

  Tensor nearest(const Tensor& image, const Axis& axis, const Position& at) const {
    const Expr twice = at.rest * 2;
    const Expr goes_up = rounding_ == "floor"               ? ir::make_bool(false)
                         : rounding_ == "ceil"              ? ir::lt(like(twice, 0), twice)
                         : rounding_ == "round_prefer_ceil" ? ir::le(at.parts, twice)
                                                            : ir::lt(at.parts, twice);
    const Expr chosen = ir::select(goes_up, at.whole + 1, at.whole);
    return with_extent(image, axis, read(image, axis, builder_.simplify(chosen)));
  }

  // Of a pixel at that distance.
  Expr weight(const Expr& distance) const {
    const Expr t = apply(Op::Abs, distance), zero = like(t, 0), one = like(t, 1);
    if (mode_ == "linear") return ir::max(one - t, zero);
    const Expr near = (t * like(t, sharpness_ + 2) - like(t, sharpness_ + 3)) * t * t + one;
    const Expr far = (((t - 5) * t + 8) * t - 4) * like(t, sharpness_);
    return ir::select(ir::le(t, one), near, ir::select(ir::lt(t, like(t, 2)), far, zero));
  }

  Tensor interpolated(const Tensor& input, const Axis& axis, const Position& at) const {
    const Tensor image = builder_.stored(input);
    const Expr fraction = real(at.rest) / real(at.parts);
    const auto pixel = [&](const Expr& offset) {
      return convert(fraction.type(), read(image, axis, at.whole + offset));
    };
    const int64_t radius = mode_ == "linear" ? 1 : 2;
    const bool widens =
        antialiases_ && !ir::is_const(builder_.simplify(ir::le(axis.under, axis.over)), 1);
    if (radius == 1 && !widens) {
      const Expr first = pixel(ir::make_i32(0));
      return with_extent(
          image, axis, first * (like(fraction, 1) - fraction) + pixel(ir::make_i32(1)) * fraction);
    }
    const auto weight_at = [&](const Expr& offset) {
      Expr distance = real(offset) - fraction;
      if (widens) distance = distance * real(axis.over) / real(ir::max(axis.over, axis.under));
      const Expr source = at.whole + offset;
      const Expr is_inside = ir::eq(source, clamp_index(source, axis.from));
      return excludes_outside_ ? ir::select(is_inside, weight(distance), like(distance, 0))
                               : weight(distance);
    };
    if (!widens) {
      Expr sum = like(fraction, 0), total = sum;
      for (int64_t offset = 1 - radius; offset <= radius; ++offset) {
        sum = sum + pixel(ir::make_i32(offset)) * weight_at(ir::make_i32(offset));
        total = total + weight_at(ir::make_i32(offset));
      }
      return with_extent(image, axis, excludes_outside_ ? sum / total : sum);
    }
    const Expr reach = builder_.simplify(
        ir::max(ir::ceil_div(axis.under * radius, axis.over), ir::make_i32(radius)));
    Reduction taps{
        "sum", Op::Add, with_extent(image, axis, fraction).shape, image.order, {reach * 2}};
    const auto offset = [&](const Index& r) { return r[0] + 1 - reach; };
    const Tensor sum = builder_.reduce(
        taps, [&](const Index& r) { return pixel(offset(r)) * weight_at(offset(r)); });
    taps.suffix = "weights";
    taps.shape.assign(image.rank(), ir::make_i32(1));
    taps.shape[axis.axis] = axis.to;
    const Tensor total =
        builder_.reduce(taps, [&](const Index& r) { return weight_at(offset(r)); });
    return with_extent(image, axis,
                       sum.value / total.broadcast_at(axis_vars(image.rank()), sum.shape));
  }

  Operation& op_;
  Builder& builder_;
  bool is_legacy_;
  std::string mode_, mapping_ = "asymmetric", rounding_ = "floor", policy_ = "stretch";
  double sharpness_ = -0.75, beyond_ = 0;
  bool excludes_outside_ = false, antialiases_ = false;
};

}  // namespace

void add_resize(OperatorTable& table) {
  table["Resize"] = [](Operation& op) { Resizer(op, op.opset < 11).run(); };
  table["Upsample"] = [](Operation& op) { Resizer(op, true).run(); };
}

}  // namespace bromide::network
