// Filters with small, fixed windows.
#include "Halide.h"

namespace {

using namespace Halide;

const Var x("x"), y("y"), c("c"), xi("xi"), yi("yi"), tx("tx"), ty("ty");

// A 3x3 box filter in two passes. The window starts at the pixel, so the input needs a margin.
class Blur : public Generator<Blur> {
 public:
  Input<Buffer<uint16_t, 2>> image{"image"};
  Output<Buffer<uint16_t, 2>> out{"out"};

  void generate() {
    Func across("across");
    across(x, y) = (image(x, y) + image(x + 1, y) + image(x + 2, y)) / 3;
    out(x, y) = (across(x, y) + across(x, y + 1) + across(x, y + 2)) / 3;

    image.set_estimates({{0, 2568}, {0, 1922}});
    out.set_estimates({{0, 2560}, {0, 1920}});
    if (using_autoscheduler()) return;

    if (get_target().has_gpu_feature()) {
      // Each thread keeps a column of the first pass in registers.
      out.tile(x, y, xi, yi, 2, 8).unroll(xi).unroll(yi).gpu_tile(x, y, tx, ty, 32, 4);
      across.compute_at(out, tx).unroll(x).unroll(y);
    } else {
      const int lanes = natural_vector_size<uint16_t>();
      out.split(y, y, yi, 32).parallel(y).vectorize(x, lanes);
      across.store_at(out, y).compute_at(out, yi).fold_storage(y, 4).vectorize(x, lanes);
    }
  }
};

// Sharpens by the difference between the luma and its Gaussian blur.
class Unsharp : public Generator<Unsharp> {
 public:
  Input<Buffer<float, 3>> image{"image"};
  Output<Buffer<float, 3>> out{"out"};

  void generate() {
    const float sigma = 1.5f;
    Func edge = BoundaryConditions::repeat_edge(image), tap("tap");
    luma(x, y) = 0.299f * edge(x, y, 0) + 0.587f * edge(x, y, 1) + 0.114f * edge(x, y, 2);
    tap(x) = exp(-x * x / (2 * sigma * sigma)) / (sigma * std::sqrt(2 * 3.14159265f));

    Expr column = tap(0) * luma(x, y);
    for (int i = 1; i <= 3; ++i) column += tap(i) * (luma(x, y - i) + luma(x, y + i));
    down(x, y) = column;
    Expr smooth = tap(0) * down(x, y);
    for (int i = 1; i <= 3; ++i) smooth += tap(i) * (down(x - i, y) + down(x + i, y));

    gain(x, y) = (2 * luma(x, y) - smooth) / luma(x, y);
    out(x, y, c) = gain(x, y) * image(x, y, c);

    out.bound(c, 0, 3);
    image.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    out.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
  }

  void schedule() {
    if (using_autoscheduler()) return;
    if (get_target().has_gpu_feature()) {
      // Both passes go through shared memory.
      out.tile(x, y, xi, yi, 58, 16).split(yi, ty, yi, 4).reorder(c, yi, xi, ty, x, y);
      out.unroll(c).unroll(yi).gpu_blocks(x, y).gpu_threads(xi, ty);
      luma.compute_at(out, x).split(y, y, yi, 6).unroll(yi).gpu_threads(x, y);
      down.compute_at(out, x).split(y, y, yi, 4).unroll(yi).gpu_threads(x, y);
      gain.compute_at(out, yi);
    } else {
      const int lanes = natural_vector_size<float>();
      out.split(y, y, yi, 32).reorder(x, c, yi, y).parallel(y).vectorize(x, lanes);
      luma.store_at(out, y).compute_at(out, yi).fold_storage(y, 8).vectorize(x, lanes);
      down.compute_at(out, yi).vectorize(x, lanes);
      gain.compute_at(out, yi).vectorize(x, lanes);
    }
  }

 private:
  Func luma{"luma"}, down{"down"}, gain{"gain"};
};

// The Harris corner response. Output (0, 0) is input (3, 3).
class Harris : public Generator<Harris> {
 public:
  Input<Buffer<float, 3>> image{"image"};
  Output<Buffer<float, 2>> out{"out"};

  void generate() {
    luma(x, y) = 0.299f * image(x, y, 0) + 0.587f * image(x, y, 1) + 0.114f * image(x, y, 2);
    const float weights[] = {1.0f / 12, 2.0f / 12, 1.0f / 12};
    Expr along = 0.0f, across = 0.0f;
    for (int i = -1; i <= 1; ++i) {
      along += weights[i + 1] * (luma(x + 1, y + i) - luma(x - 1, y + i));
      across += weights[i + 1] * (luma(x + i, y + 1) - luma(x + i, y - 1));
    }
    u(x, y) = along;
    v(x, y) = across;

    const Expr uu = window_sum(u, u), vv = window_sum(v, v), uv = window_sum(u, v);
    Func response("response");
    response(x, y) = uu * vv - uv * uv - 0.04f * (uu + vv) * (uu + vv);
    out(x, y) = response(x + 3, y + 3);

    image.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    out.set_estimates({{0, 1530}, {0, 2554}});
  }

  void schedule() {
    if (using_autoscheduler()) return;
    if (get_target().has_gpu_feature()) {
      // Luma in shared memory, and the gradients in each thread's registers.
      out.gpu_tile(x, y, tx, ty, 60, 16).split(ty, ty, yi, 4).reorder(yi, tx, ty);
      out.gpu_threads(ty).unroll(yi);
      luma.compute_at(out, x).split(y, y, yi, 5).unroll(yi).gpu_threads(x, y);
      for (Func gradient : {u, v}) gradient.compute_at(out, tx).unroll(x).unroll(y);
    } else {
      const int lanes = natural_vector_size<float>();
      out.split(y, y, yi, 32).parallel(y).vectorize(x, lanes);
      for (Func stage : {luma, u, v})
        stage.store_at(out, y).compute_at(out, yi).vectorize(x, lanes);
      u.compute_with(v, x);
    }
  }

 private:
  static Expr window_sum(const Func& a, const Func& b) {
    Expr total = 0.0f;
    for (int j = -1; j <= 1; ++j) {
      for (int i = -1; i <= 1; ++i) total += a(x + i, y + j) * b(x + i, y + j);
    }
    return total;
  }

  Func luma{"luma"}, u{"u"}, v{"v"};
};

// Thirty-two 5x5 stencils in a row. Sums wrap.
class StencilChain : public Generator<StencilChain> {
 public:
  GeneratorParam<int> length{"length", 32, 1, 100};
  Input<Buffer<uint16_t, 2>> image{"image"};
  Output<Buffer<uint16_t, 2>> out{"out"};

  void generate() {
    stages.push_back(BoundaryConditions::repeat_edge(image));
    for (int n = 1; n <= length; ++n) {
      Expr total = cast<uint16_t>(0);
      for (int i = -2; i <= 2; ++i) {
        for (int j = -2; j <= 2; ++j) total += (i + 3) * (j + 3) * stages.back()(x + i, y + j);
      }
      Func stage("s" + std::to_string(n));
      stage(x, y) = total;
      stages.push_back(stage);
    }
    out = stages.back();

    image.set_estimates({{0, 1536}, {0, 2560}});
    out.set_estimates({{0, 1536}, {0, 2560}});
  }

  void schedule() {
    if (using_autoscheduler()) return;
    if (get_target().has_gpu_feature()) {
      // A kernel for each stage, whose threads load their windows into registers once.
      for (size_t n = 1; n < stages.size(); ++n) {
        Func stage = stages[n], source = stages[n - 1];
        stage.compute_root().tile(x, y, xi, yi, 2, 4).unroll(xi).unroll(yi);
        stage.gpu_tile(x, y, tx, ty, 32, 4);
        source.in(stage).compute_at(stage, tx).unroll(source.args()[0]).unroll(source.args()[1]);
      }
      return;
    }
    // Groups of eight stages slide down strips together.
    const int lanes = natural_vector_size<uint16_t>();
    Func last = stages.back();
    for (size_t n = stages.size() - 1, done = 0; n > 0; --n, ++done) {
      if (done % 8 == 0) {
        last = stages[n];
        last.compute_root().split(y, y, yi, 64).parallel(y);
      } else {
        stages[n].store_at(last, y).compute_at(last, yi);
      }
      stages[n].vectorize(x, lanes);
    }
  }

 private:
  std::vector<Func> stages;
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Blur, blur)
HALIDE_REGISTER_GENERATOR(Unsharp, unsharp)
HALIDE_REGISTER_GENERATOR(Harris, harris)
HALIDE_REGISTER_GENERATOR(StencilChain, stencil_chain)
