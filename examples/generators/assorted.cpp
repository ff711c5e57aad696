// Pipelines from cameras, stereo vision and neural networks. They have estimates and no schedule.
#include "Halide.h"

namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

const Var x("x"), y("y"), c("c"), d("d"), n("n");

// Turns an RGGB mosaic into a picture: interpolation along edges, a colour matrix and a tone curve.
class Demosaic : public Generator<Demosaic> {
 public:
  Input<Buffer<uint16_t, 2>> mosaic{"mosaic"};
  Input<float> gamma{"gamma", 2.2f};
  Output<Buffer<uint8_t, 3>> out{"out"};

  void generate() {
    Func edge = BoundaryConditions::mirror_interior(mosaic);
    Func raw("raw"), green("green"), chroma("chroma"), red("red"), blue("blue"), curve("curve");
    raw(x, y) = i32(edge(x, y)) / 16;

    const Expr bend_x = 2 * raw(x, y) - raw(x - 2, y) - raw(x + 2, y);
    const Expr bend_y = 2 * raw(x, y) - raw(x, y - 2) - raw(x, y + 2);
    const Expr change_x = abs(raw(x - 1, y) - raw(x + 1, y)) + abs(bend_x);
    const Expr change_y = abs(raw(x, y - 1) - raw(x, y + 1)) + abs(bend_y);
    const Expr along_x = (2 * (raw(x - 1, y) + raw(x + 1, y)) + bend_x) / 4;
    const Expr along_y = (2 * (raw(x, y - 1) + raw(x, y + 1)) + bend_y) / 4;
    green(x, y) = select((x + y) % 2 == 1, raw(x, y), change_x < change_y, along_x, along_y);

    chroma(x, y) = raw(x, y) - green(x, y);
    const Expr here = chroma(x, y);
    const Expr sides = (chroma(x - 1, y) + chroma(x + 1, y)) / 2;
    const Expr ends = (chroma(x, y - 1) + chroma(x, y + 1)) / 2;
    const Expr corners = (chroma(x - 1, y - 1) + chroma(x + 1, y - 1) + chroma(x - 1, y + 1) +
                          chroma(x + 1, y + 1)) /
                         4;
    const Expr site = x % 2 + 2 * (y % 2);
    red(x, y) = green(x, y) + mux(site, {here, sides, ends, corners});
    blue(x, y) = green(x, y) + mux(site, {corners, ends, sides, here});

    const Expr r = red(x, y), g = green(x, y), b = blue(x, y);
    const Expr corrected = mux(c, {420 * r - 130 * g - 34 * b, -60 * r + 370 * g - 54 * b,
                                   8 * r - 140 * g + 388 * b}) /
                           256;
    const Expr lit = pow(x / 4095.0f, 1 / gamma);
    curve(x) = u8_sat(255 * lerp(lit, lit * lit * (3 - 2 * lit), 0.5f) + 0.5f);
    out(x, y, c) = curve(clamp(corrected, 0, 4095));

    out.bound(c, 0, 3);
    mosaic.set_estimates({{0, 4032}, {0, 3024}});
    gamma.set_estimate(2.2f);
    out.set_estimates({{0, 4032}, {0, 3024}, {0, 3}});
  }
};

// Shrinks a picture to two fifths with a three-lobed Lanczos filter, down and then across.
class Lanczos : public Generator<Lanczos> {
 public:
  Input<Buffer<uint8_t, 3>> image{"image"};
  Output<Buffer<uint8_t, 3>> out{"out"};

  void generate() {
    const float ratio = 2.5f, pi = 3.14159265f;
    Func edge = BoundaryConditions::repeat_edge(image);
    Func lobe("lobe"), total("total"), tap("tap"), down("down"), across("across");
    RDom k(0, 16, "k");

    const auto centre = [&](const Expr& at) { return (at + 0.5f) * ratio - 0.5f; };
    const auto first = [&](const Expr& at) { return i32(ceil(centre(at) - 3 * ratio)); };
    const Expr t = pi * (first(x) + n - centre(x)) / ratio;
    lobe(x, n) =
        select(abs(t) < 1e-4f, 1.0f, abs(t) < 3 * pi, 3 * sin(t) * sin(t / 3) / (t * t), 0);
    total(x) = sum(lobe(x, k));
    tap(x, n) = lobe(x, n) / total(x);

    down(x, y, c) = sum(tap(y, k) * edge(x, first(y) + k, c));
    across(x, y, c) = sum(tap(x, k) * down(first(x) + k, y, c));
    out(x, y, c) = u8_sat(across(x, y, c) + 0.5f);

    out.bound(c, 0, 3);
    image.set_estimates({{0, 4032}, {0, 3024}, {0, 3}});
    out.set_estimates({{0, 1612}, {0, 1209}, {0, 3}});
  }
};

// Joins two pictures under a mask, band by band, through Laplacian pyramids of five levels.
class PyramidBlend : public Generator<PyramidBlend> {
 public:
  Input<Buffer<float, 3>> left{"left"};
  Input<Buffer<float, 3>> right{"right"};
  Input<Buffer<float, 2>> mask{"mask"};
  Output<Buffer<float, 3>> out{"out"};

  void generate() {
    std::vector<Func> a{BoundaryConditions::repeat_edge(left)};
    std::vector<Func> b{BoundaryConditions::repeat_edge(right)};
    std::vector<Func> m{BoundaryConditions::repeat_edge(mask)};
    for (int j = 1; j < kLevels; ++j) {
      a.push_back(shrink(a.back(), "a" + std::to_string(j)));
      b.push_back(shrink(b.back(), "b" + std::to_string(j)));
      m.push_back(shrink(m.back(), "m" + std::to_string(j)));
    }

    Func joined;
    for (int j = kLevels - 1; j >= 0; --j) {
      const std::string level = std::to_string(j);
      Func finer("joined" + level);
      if (joined.defined()) {
        const Expr band_a = a[j](x, y, c) - grow(a[j + 1], "a_up" + level)(x, y, c);
        const Expr band_b = b[j](x, y, c) - grow(b[j + 1], "b_up" + level)(x, y, c);
        finer(x, y, c) = lerp(band_a, band_b, m[j](x, y)) + grow(joined, "up" + level)(x, y, c);
      } else {
        finer(x, y, c) = lerp(a[j](x, y, c), b[j](x, y, c), m[j](x, y));
      }
      joined = finer;
    }
    out(x, y, c) = clamp(joined(x, y, c), 0, 1);

    out.bound(c, 0, 3);
    left.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    right.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    mask.set_estimates({{0, 1536}, {0, 2560}});
    out.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
  }

 private:
  static constexpr int kLevels = 5;

  static Func shrink(const Func& f, const std::string& name) {
    Func g(name + "_y"), h(name);
    g(x, y, _) = (f(x, 2 * y - 2, _) + 4 * f(x, 2 * y - 1, _) + 6 * f(x, 2 * y, _) +
                  4 * f(x, 2 * y + 1, _) + f(x, 2 * y + 2, _)) /
                 16;
    h(x, y, _) = (g(2 * x - 2, y, _) + 4 * g(2 * x - 1, y, _) + 6 * g(2 * x, y, _) +
                  4 * g(2 * x + 1, y, _) + g(2 * x + 2, y, _)) /
                 16;
    return h;
  }

  static Func grow(const Func& f, const std::string& name) {
    Func g(name + "_x"), h(name);
    g(x, y, c) = (f(x / 2, y, c) + f((x + 1) / 2, y, c)) / 2;
    h(x, y, c) = (g(x, y / 2, c) + g(x, (y + 1) / 2, c)) / 2;
    return h;
  }
};

// Block matching: the shift, out of 64, with the least absolute difference over a 9x9 window.
class Stereo : public Generator<Stereo> {
 public:
  Input<Buffer<uint8_t, 2>> left{"left"};
  Input<Buffer<uint8_t, 2>> right{"right"};
  Output<Buffer<uint8_t, 2>> out{"out"};

  void generate() {
    Func left_edge = BoundaryConditions::repeat_edge(left);
    Func right_edge = BoundaryConditions::repeat_edge(right);
    Func difference("difference"), down("down"), cost("cost");
    RDom k(-4, 9, "k"), shift(0, 64, "shift");
    difference(x, y, d) = u16(absd(left_edge(x, y), right_edge(x - d, y)));
    down(x, y, d) = sum(difference(x, y + k, d));
    cost(x, y, d) = sum(down(x + k, y, d));
    out(x, y) = u8(argmin(cost(x, y, shift))[0]);

    left.set_estimates({{0, 1920}, {0, 1080}});
    right.set_estimates({{0, 1920}, {0, 1080}});
    out.set_estimates({{0, 1920}, {0, 1080}});
  }
};

// The softmax of each row.
class Softmax : public Generator<Softmax> {
 public:
  Input<Buffer<float, 2>> scores{"scores"};
  Output<Buffer<float, 2>> out{"out"};

  void generate() {
    Func peak("peak"), raised("raised"), total("total");
    RDom r(0, scores.width(), "r");
    peak(y) = maximum(scores(r, y));
    raised(x, y) = exp(scores(x, y) - peak(y));
    total(y) = sum(raised(r, y));
    out(x, y) = raised(x, y) / total(y);

    scores.set_estimates({{0, 2048}, {0, 8192}});
    out.set_estimates({{0, 2048}, {0, 8192}});
  }
};

// A depthwise 3x3 convolution and a pointwise one, each with ReLU6. The channel is fastest.
class SeparableConv : public Generator<SeparableConv> {
 public:
  Input<Buffer<float, 4>> features{"features"};
  Input<Buffer<float, 3>> filters{"filters"};
  Input<Buffer<float, 2>> weights{"weights"};
  Input<Buffer<float, 1>> bias{"bias"};
  Output<Buffer<float, 4>> out{"out"};

  void generate() {
    Func padded = BoundaryConditions::constant_exterior(features, 0.0f);
    Func spatial("spatial"), mixed("mixed");
    RDom r(0, 3, 0, 3, "r"), k(0, 32, "k");
    spatial(c, x, y, n) =
        clamp(sum(filters(c, r.x, r.y) * padded(c, x + r.x - 1, y + r.y - 1, n)), 0, 6);
    mixed(c, x, y, n) = bias(c);
    mixed(c, x, y, n) += weights(c, k) * spatial(k, x, y, n);
    out(c, x, y, n) = clamp(mixed(c, x, y, n), 0, 6);

    out.bound(c, 0, 64);
    features.dim(0).set_bounds(0, 32);
    features.set_estimates({{0, 32}, {0, 112}, {0, 112}, {0, 16}});
    filters.set_estimates({{0, 32}, {0, 3}, {0, 3}});
    weights.set_estimates({{0, 64}, {0, 32}});
    bias.set_estimates({{0, 64}});
    out.set_estimates({{0, 64}, {0, 112}, {0, 112}, {0, 16}});
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Demosaic, demosaic)
HALIDE_REGISTER_GENERATOR(Lanczos, lanczos)
HALIDE_REGISTER_GENERATOR(PyramidBlend, pyramid_blend)
HALIDE_REGISTER_GENERATOR(Stereo, stereo)
HALIDE_REGISTER_GENERATOR(Softmax, softmax)
HALIDE_REGISTER_GENERATOR(SeparableConv, separable_conv)
