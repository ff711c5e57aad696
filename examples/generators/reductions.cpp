// Histograms, scans and sums over large windows.
#include "Halide.h"

namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

const Var x("x"), y("y"), c("c"), n("n"), xi("xi"), yi("yi"), ci("ci"), tx("tx"), ty("ty");

// Histogram equalisation of a colour image's luma.
class Hist : public Generator<Hist> {
 public:
  Input<Buffer<uint8_t, 3>> image{"image"};
  Output<Buffer<uint8_t, 3>> out{"out"};

  void generate() {
    Func luma("luma"), bin("bin"), row_count("row_count"), count("count"), cdf("cdf");
    luma(x, y) = 0.299f * image(x, y, 0) + 0.587f * image(x, y, 1) + 0.114f * image(x, y, 2);
    const Expr red_chroma = 0.713f * (image(x, y, 0) - luma(x, y)) + 128;
    const Expr blue_chroma = 0.564f * (image(x, y, 2) - luma(x, y)) + 128;
    bin(x, y) = i32(clamp(luma(x, y), 0, 255));

    RDom column(0, image.width(), "column"), row(0, image.height(), "row"), i(1, 255, "i");
    row_count(x, y) = 0;
    row_count(bin(column, y), y) += 1;
    count(x) = 0;
    count(x) += row_count(x, row);
    cdf(x) = count(0);
    cdf(i) = cdf(i - 1) + count(i);

    const Expr level = clamp(cdf(bin(x, y)) * (255.0f / (image.width() * image.height())), 0, 255);
    const Expr p = red_chroma - 128, q = blue_chroma - 128;
    out(x, y, c) = u8(clamp(
        mux(c, {level + 1.4f * p, level - 0.343f * q - 0.711f * p, level + 1.765f * q}), 0, 255));

    out.bound(c, 0, 3);
    image.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    out.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    if (using_autoscheduler()) return;

    const RVar ro("ro"), ri("ri");
    const Var strip("strip");
    Func partial = count.update().split(row, ro, ri, 32).rfactor(ro, strip);
    out.reorder(c, x, y).unroll(c);
    if (get_target().has_gpu_feature()) {
      // A block counts each row in shared memory; rows are added in strips, and then the strips.
      Func rows = row_count.in().compute_root().gpu_blocks(y).gpu_threads(x);
      row_count.compute_at(rows, y).gpu_threads(x);
      row_count.update().atomic().split(column, ro, ri, 256).reorder(ro, ri).gpu_threads(ri);
      Func strips = partial.in().compute_root().gpu_blocks(strip).gpu_threads(x);
      partial.compute_at(strips, x);
      count.in().compute_root().gpu_tile(x, tx, 32);
      cdf.in().compute_root().gpu_tile(x, tx, 256);
      cdf.compute_at(cdf.in(), x).gpu_threads(x);
      out.gpu_tile(x, y, tx, ty, 128, 4);
    } else {
      const int lanes = natural_vector_size<int>();
      partial.compute_root().vectorize(x, lanes);
      partial.update().reorder(x, ri, strip).vectorize(x, lanes).parallel(strip);
      row_count.compute_at(partial, ri).vectorize(x, lanes);
      count.compute_root().vectorize(x, lanes).update().vectorize(x, lanes);
      cdf.compute_root();
      out.parallel(y, 8).vectorize(x, 2 * lanes);
    }
  }
};

// The maximum over a roughly circular window of radius 26.
class MaxFilter : public Generator<MaxFilter> {
 public:
  Input<Buffer<float, 3>> image{"image"};
  Output<Buffer<float, 3>> out{"out"};

  void generate() {
    Func edge = BoundaryConditions::repeat_edge(image);
    Func table("table"), table_for("table_for"), column("column"), half_height("half_height");

    // The maximum of 2^n rows, starting at y. Below the image every table equals the last row.
    RDom r(-27, image.height() + 27, 1, 5, "r");
    table(x, y, c, n) = edge(x, y, c);
    table(x, r.x, c, r.y) =
        max(table(x, r.x, c, r.y - 1), table(x, r.x + clamp(1 << (r.y - 1), 1, 16), c, r.y - 1));

    // The maximum over the rows from y - n to y + n.
    table_for(n) = i32(floor(log(2 * n + 1) / std::log(2.0f)));
    const Expr level = clamp(table_for(n), 0, 5);
    column(x, y, c, n) =
        max(table(x, y - n, c, level), table(x, y + n + 1 - clamp(1 << level, 1, 32), c, level));

    RDom j(0, 27, "j"), dx(-26, 53, "dx");
    half_height(x) = sum(select(x * x + j * j < 26.25f * 26.25f, 1, 0));
    out(x, y, c) = maximum(column(x + dx, y, c, clamp(half_height(dx), 0, 27)));

    image.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    out.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    if (using_autoscheduler()) return;

    if (get_target().has_gpu_feature()) {
      table_for.compute_root().gpu_single_thread();
      half_height.compute_root().gpu_tile(x, tx, 32);
      table.compute_root().reorder(n, x, y, c).gpu_tile(x, y, tx, ty, 32, 8);
      table.update().gpu_tile(x, tx, 32, TailStrategy::GuardWithIf).gpu_blocks(c);
      out.gpu_tile(x, y, tx, ty, 32, 8).gpu_blocks(c);
    } else {
      const int lanes = natural_vector_size<float>();
      table_for.compute_root();
      half_height.compute_root();
      out.split(x, tx, x, 64).reorder(x, y, c, tx).parallel(tx).vectorize(x, lanes);
      table.compute_at(out, c).vectorize(x, lanes);
      table.update().reorder(x, r.x, r.y).vectorize(x, lanes);
    }
  }
};

// Non-local means: averages the nearby pixels whose surrounding patches look alike.
class NlMeans : public Generator<NlMeans> {
 public:
  Input<Buffer<float, 3>> image{"image"};
  Input<int> patch{"patch", 7};
  Input<int> search{"search", 7};
  Input<float> sigma{"sigma", 0.12f};
  Output<Buffer<float, 3>> out{"out"};

  void generate() {
    const Var dx("dx"), dy("dy");
    Func edge = BoundaryConditions::repeat_edge(image);
    Func distance("distance"), down("down"), weight("weight"), padded("padded"), total("total");
    RDom channel(0, 3, "channel"), p(-(patch / 2), patch, "p");
    distance(x, y, dx, dy) = sum(pow(edge(x, y, channel) - edge(x + dx, y + dy, channel), 2));
    down(x, y, dx, dy) = sum(distance(x, y + p, dx, dy));
    weight(x, y, dx, dy) = fast_exp(-sum(down(x + p, y, dx, dy)) / (sigma * sigma * patch * patch));

    // A fourth channel of ones sums the weights.
    padded(x, y, c) = mux(c, {edge(x, y, 0), edge(x, y, 1), edge(x, y, 2), 1.0f});
    RDom s(-(search / 2), search, -(search / 2), search, "s");
    total(x, y, c) += weight(x, y, s.x, s.y) * padded(x + s.x, y + s.y, c);
    out(x, y, c) = clamp(total(x, y, c) / total(x, y, 3), 0, 1);

    out.bound(c, 0, 3);
    image.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    patch.set_estimate(7);
    search.set_estimate(7);
    sigma.set_estimate(0.12f);
    out.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    if (using_autoscheduler()) return;

    out.reorder(c, x, y).unroll(c);
    total.bound(c, 0, 4).reorder(c, x, y).unroll(c);
    if (get_target().has_gpu_feature()) {
      // A block visits each offset in turn, with the patch sums in shared memory.
      out.gpu_tile(x, y, tx, ty, 16, 16);
      total.compute_at(out, x).gpu_threads(x, y);
      total.update().reorder(c, x, y, s.x, s.y).unroll(c).gpu_threads(x, y);
      distance.compute_at(total, s.x).gpu_threads(x, y);
      down.compute_at(total, s.x).gpu_threads(x, y);
      weight.compute_at(total, x);
    } else {
      const int lanes = natural_vector_size<float>();
      out.tile(x, y, xi, yi, 32, 16).fuse(x, y, n).parallel(n).vectorize(xi, lanes);
      total.compute_at(out, n).vectorize(x, lanes);
      total.update().reorder(c, x, y, s.x, s.y).unroll(c).vectorize(x, lanes);
      edge.compute_at(out, n).vectorize(_0, lanes);
      distance.compute_at(total, s.x).vectorize(x, lanes);
      down.compute_at(total, y).vectorize(x, lanes);
      weight.compute_at(total, x).vectorize(x, lanes);
    }
  }
};

// A recursive blur: down and up each column, then the same on the transposed image.
class IirBlur : public Generator<IirBlur> {
 public:
  Input<Buffer<float, 3>> image{"image"};
  Input<float> alpha{"alpha", 0.5f};
  Output<Buffer<float, 3>> out{"out"};

  void generate() {
    Func source("source");
    source(x, y, c) = image(x, y, c);
    out = smooth_and_transpose(smooth_and_transpose(source, image.height()), image.width());

    image.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    alpha.set_estimate(0.5f);
    out.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
  }

 private:
  Func smooth_and_transpose(const Func& source, const Expr& length) {
    Func line("line"), transposed("transposed");
    RDom r(1, length - 1, "r");
    const Expr back = length - 1 - r;
    line(x, y, c) = source(x, y, c);
    line(x, r, c) = alpha * line(x, r, c) + (1 - alpha) * line(x, r - 1, c);
    line(x, back, c) = alpha * line(x, back, c) + (1 - alpha) * line(x, back + 1, c);
    transposed(x, y, c) = line(y, x, c);
    if (using_autoscheduler()) return transposed;

    transposed.compute_root();
    if (get_target().has_gpu_feature()) {
      // A thread for each column; tiles turn round in shared memory.
      line.compute_root().gpu_tile(x, y, tx, ty, 32, 8).gpu_blocks(c);
      for (int pass = 0; pass < 2; ++pass) {
        line.update(pass).gpu_tile(x, tx, 32, TailStrategy::GuardWithIf).gpu_blocks(c);
        line.update(pass).unroll(r, 4);
      }
      transposed.tile(x, y, tx, ty, 32, 32).split(ty, yi, ty, 8).unroll(yi);
      transposed.reorder(yi, tx, ty).gpu_blocks(x, y, c).gpu_threads(tx, ty);
      Func tile = line.in().compute_at(transposed, x).align_storage(x, 33);
      tile.split(y, yi, y, 8).reorder(yi, x, y).unroll(yi).gpu_threads(x, y);
    } else {
      const int lanes = natural_vector_size<float>();
      transposed.tile(x, y, xi, yi, lanes, 2 * lanes).vectorize(xi).parallel(y).parallel(c);
      line.compute_at(transposed, y).vectorize(x);
      for (int pass = 0; pass < 2; ++pass) line.update(pass).reorder(x, r).vectorize(x);
    }
    return transposed;
  }
};

// A 3x3 convolution layer with bias and ReLU. The channel is the fastest dimension.
class ConvLayer : public Generator<ConvLayer> {
 public:
  GeneratorParam<int> width{"width", 100}, height{"height", 80}, batch{"batch", 5};
  Input<Buffer<float, 4>> features{"features"};
  Input<Buffer<float, 4>> weights{"weights"};
  Input<Buffer<float, 1>> bias{"bias"};
  Output<Buffer<float, 4>> out{"out"};

  void generate() {
    Func conv("conv");
    RDom r(0, kChannels, 0, 3, 0, 3, "r");
    conv(c, x, y, n) = bias(c);
    conv(c, x, y, n) += weights(c, r.y, r.z, r.x) * features(r.x, x + r.y, y + r.z, n);
    out(c, x, y, n) = max(0, conv(c, x, y, n));

    fix_shape(features, {kChannels, width + 2, height + 2, batch});
    fix_shape(weights, {kChannels, 3, 3, kChannels});
    fix_shape(bias, {kChannels});
    fix_shape(out, {kChannels, width, height, batch});
    if (using_autoscheduler()) return;

    const RVar ro("ro"), ri("ri");
    if (get_target().has_gpu_feature()) {
      // A warp makes 5x4 pixels of 64 channels, all in registers, from staged features.
      out.split(c, c, tx, 32).split(c, c, ci, 2).tile(x, y, xi, yi, 5, 4).fuse(y, n, y);
      out.reorder(ci, xi, yi, tx, c, x, y).unroll(ci).unroll(xi).unroll(yi);
      out.gpu_blocks(c, x, y).gpu_threads(tx);
      conv.compute_at(out, c).store_in(MemoryType::Register);
      conv.split(c, ci, tx, 32).reorder(ci, x, y, tx).unroll(ci).unroll(x).unroll(y);
      conv.update().split(c, ci, tx, 32).split(r.x, ro, ri, 32);
      conv.update().reorder(ci, x, y, r.y, r.z, ri, tx, ro).unroll(ci).unroll(x).unroll(y);
      conv.update().unroll(r.y).unroll(r.z);
      Func staged = features.in().compute_at(conv, ro).reorder(_1, _2, _0).unroll(_1).unroll(_2);
      if (get_target().has_feature(Target::CUDA)) {
        Func(out).gpu_lanes(tx);
        conv.gpu_lanes(tx).update().gpu_lanes(tx);
        staged.gpu_lanes(_0);
      } else {
        conv.store_in(MemoryType::Auto).gpu_threads(tx).update().gpu_threads(tx);
        staged.gpu_threads(_0);
      }
    } else {
      const int lanes = natural_vector_size<float>();
      out.tile(c, x, ci, xi, 2 * lanes, 5).vectorize(ci, lanes).unroll(ci).unroll(xi);
      out.parallel(y).parallel(n);
      conv.compute_at(out, c).vectorize(c, lanes).unroll(c).unroll(x);
      conv.update().reorder(c, x, r.x, r.y, r.z).vectorize(c, lanes).unroll(c).unroll(x);
      weights.in().compute_at(conv, r.x).vectorize(_0, lanes).unroll(_0);
    }
  }

 private:
  static constexpr int kChannels = 128;

  template <typename Port>
  static void fix_shape(Port& buffer, const std::vector<int>& extents) {
    int dimension = 0, stride = 1;
    for (const int extent : extents) {
      buffer.dim(dimension++).set_bounds(0, extent).set_stride(stride).set_estimate(0, extent);
      stride *= extent;
    }
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Hist, hist)
HALIDE_REGISTER_GENERATOR(MaxFilter, max_filter)
HALIDE_REGISTER_GENERATOR(NlMeans, nl_means)
HALIDE_REGISTER_GENERATOR(IirBlur, iir_blur)
HALIDE_REGISTER_GENERATOR(ConvLayer, conv_layer)
