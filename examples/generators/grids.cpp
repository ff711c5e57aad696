// Filters that work on coarser grids and pyramids, and interpolate back.
#include "Halide.h"

namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

const Var x("x"), y("y"), z("z"), c("c"), xi("xi"), yi("yi"), tx("tx"), ty("ty"), tz("tz");

// A position on one axis of a grid.
struct Between {
  Expr index, fraction;
};

Between in_cells(const Expr& position, const Expr& cell) {
  return {position / cell, f32(position % cell) / cell};
}

Between at_depth(const Expr& depth) { return {i32(depth), depth - i32(depth)}; }

// Blends along the axis `first`, then the other of x and y, then z.
Expr trilinear(const Func& grid, const std::array<Between, 3>& at, size_t first = 0) {
  const size_t second = 1 - first;
  const auto corner = [&](int a, int b, int k) -> Expr {
    return grid(at[0].index + (first == 0 ? a : b), at[1].index + (first == 0 ? b : a),
                at[2].index + k, c);
  };
  const auto plane = [&](int k) {
    return lerp(lerp(corner(0, 0, k), corner(1, 0, k), at[first].fraction),
                lerp(corner(0, 1, k), corner(1, 1, k), at[first].fraction), at[second].fraction);
  };
  return lerp(plane(0), plane(1), at[2].fraction);
}

Func filtered(const Func& grid, size_t axis, const std::vector<float>& taps) {
  Expr total = 0.0f;
  int offset = -static_cast<int>(taps.size() / 2);
  for (const float tap : taps) {
    std::vector<Expr> at{x, y, z, c};
    at[axis] += offset++;
    total += tap * grid(at);
  }
  Func result(std::string("blur_") + "xyz"[axis]);
  result(x, y, z, c) = total;
  return result;
}

// Row c of a 3x4 matrix, applied to a colour.
Expr transformed(const Func& matrix, const Func& colour) {
  return matrix(x, y, 4 * c) * colour(x, y, 0) + matrix(x, y, 4 * c + 1) * colour(x, y, 1) +
         matrix(x, y, 4 * c + 2) * colour(x, y, 2) + matrix(x, y, 4 * c + 3);
}

// An edge-preserving blur, through a coarse grid over position and brightness.
class BilateralGrid : public Generator<BilateralGrid> {
 public:
  Input<Buffer<float, 2>> image{"image"};
  Input<float> bin_width{"bin_width", 0.1f};
  Output<Buffer<float, 2>> out{"out"};

  void generate() {
    // Component 0 of a bin sums its samples, and component 1 counts them.
    Func edge = BoundaryConditions::repeat_edge(image), grid("grid"), sliced("sliced");
    RDom r(0, 8, 0, 8, "r");
    const Expr sample = clamp(edge(8 * x - 4 + r.x, 8 * y - 4 + r.y), 0.0f, 1.0f);
    grid(x, y, z, c) = 0.0f;
    grid(x, y, i32(sample / bin_width + 0.5f), c) += mux(c, {sample, 1.0f});

    const std::vector<float> taps{1, 4, 6, 4, 1};
    Func blur_z = filtered(grid, 2, taps), blur_x = filtered(blur_z, 0, taps);
    Func blur_y = filtered(blur_x, 1, taps);
    const Between depth = at_depth(clamp(image(x, y), 0.0f, 1.0f) / bin_width);
    sliced(x, y, c) = trilinear(blur_y, {in_cells(x, 8), in_cells(y, 8), depth});
    out(x, y) = sliced(x, y, 0) / sliced(x, y, 1);

    image.set_estimates({{0, 1536}, {0, 2560}});
    bin_width.set_estimate(0.1f);
    out.set_estimates({{0, 1536}, {0, 2560}});
    if (using_autoscheduler()) return;

    for (Func stage : {blur_z, blur_x, blur_y}) stage.compute_root().reorder(c, x, y, z).unroll(c);
    grid.reorder(c, z, x, y).unroll(c).update().reorder(c, r.x, r.y, x, y).unroll(c);
    blur_z.reorder(c, z, x, y);
    if (get_target().has_gpu_feature()) {
      // Each thread has the bins of one cell in shared memory.
      blur_z.gpu_tile(x, y, tx, ty, 8, 8);
      grid.compute_at(blur_z, x).gpu_threads(x, y).update().gpu_threads(x, y);
      for (Func stage : {blur_x, blur_y}) {
        stage.gpu_tile(x, y, z, tx, ty, tz, 32, 8, 1, TailStrategy::GuardWithIf);
      }
      out.gpu_tile(x, y, tx, ty, 32, 8);
      sliced.compute_at(out, tx).unroll(c);
    } else {
      const int lanes = natural_vector_size<float>();
      blur_z.parallel(y).vectorize(x, lanes);
      grid.compute_at(blur_z, y);
      for (Func stage : {blur_x, blur_y}) stage.parallel(z).vectorize(x, lanes);
      out.parallel(y, 8).vectorize(x, lanes);
    }
  }
};

// Bilateral guided upsampling: fits local affine colour transforms from a small source image to a
// small target, and applies them to the large source.
class Bgu : public Generator<Bgu> {
 public:
  Input<Buffer<float, 3>> source{"source"};
  Input<Buffer<float, 3>> wanted{"wanted"};
  Input<Buffer<float, 3>> image{"image"};
  Input<float> bin_width{"bin_width", 0.125f};
  Input<int> cell{"cell", 16};
  Output<Buffer<float, 3>> out{"out"};

  void generate() {
    Func moments("moments"), fit("fit"), matrix("matrix");
    Func small = BoundaryConditions::repeat_edge(source);
    Func goal = BoundaryConditions::repeat_edge(wanted);
    RDom r(0, cell, 0, cell, "r");
    const Expr sx = cell * x - cell / 2 + r.x, sy = cell * y - cell / 2 + r.y;
    const Expr p[] = {small(sx, sy, 0), small(sx, sy, 1), small(sx, sy, 2), 1.0f};
    std::vector<Expr> products;
    for (int i = 0; i < 4; ++i) {
      for (int j = i; j < 4; ++j) products.push_back(p[i] * p[j]);
    }
    for (int j = 0; j < 3; ++j) {
      for (const Expr& factor : p) products.push_back(factor * goal(sx, sy, j));
    }
    moments(x, y, z, c) = 0.0f;
    moments(x, y, i32(round(grey(small, sx, sy) / bin_width)), c) += mux(c, products);

    const std::vector<float> taps{1.0f / 64, 1.0f / 27, 1.0f / 8, 1,
                                  1.0f / 8,  1.0f / 27, 1.0f / 64};
    Func blur_z = filtered(moments, 2, taps), blur_y = filtered(blur_z, 1, taps);
    Func blur_x = filtered(blur_y, 0, taps);
    fit(x, y, z, c) = mux(c, solve(blur_x));

    const Expr span = cell * max((image.width() + source.width() - 1) / source.width(),
                                 (image.height() + source.height() - 1) / source.height());
    const Between depth = at_depth(grey(image, x, y) * floor(1 / bin_width));
    matrix(x, y, c) = trilinear(fit, {in_cells(x, span), in_cells(y, span), depth}, 1);
    out(x, y, c) = clamp(transformed(matrix, image), 0.0f, 1.0f);

    out.bound(c, 0, 3);
    source.set_estimates({{0, 192}, {0, 320}, {0, 3}});
    wanted.set_estimates({{0, 192}, {0, 320}, {0, 3}});
    image.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    bin_width.set_estimate(0.125f);
    cell.set_estimate(16);
    out.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    if (using_autoscheduler()) return;

    out.reorder(c, x, y).unroll(c);
    fit.compute_root().reorder_storage(c, z, x, y).reorder(c, x, y, z).unroll(c);
    moments.compute_root().update().reorder(c, r.x, r.y, x, y).unroll(c);
    if (get_target().has_gpu_feature()) {
      // A block for each cell, whose threads add their pixels atomically.
      const RVar rx("rx"), ry("ry");
      moments.update().atomic().tile(r.x, r.y, rx, ry, 8, 8).reorder(c, r.x, r.y, rx, ry);
      moments.update().gpu_blocks(x, y).gpu_threads(rx, ry);
      for (Func stage : {moments, blur_z, blur_y, blur_x}) {
        stage.compute_root().fuse(z, c, z).gpu_tile(x, y, tx, ty, 8, 8, TailStrategy::GuardWithIf);
        stage.gpu_blocks(z);
      }
      fit.gpu_tile(x, y, tx, ty, 8, 8, TailStrategy::GuardWithIf).gpu_blocks(z);
      out.gpu_tile(x, y, tx, ty, 32, 8);
      matrix.compute_at(out, tx).unroll(c);
    } else {
      const int lanes = natural_vector_size<float>();
      moments.update().parallel(y);
      for (Func stage : {blur_z, blur_y, blur_x}) stage.compute_root().parallel(c).vectorize(x, 4);
      fit.parallel(z);
      out.parallel(y, 8).split(x, x, xi, lanes).vectorize(xi);
      matrix.compute_at(out, x).reorder(c, x).vectorize(c, 4);
    }
  }

 private:
  static Expr grey(const Func& colour, const Expr& i, const Expr& j) {
    return clamp((colour(i, j, 0) + 2 * colour(i, j, 1) + colour(i, j, 2)) / 4, 0.0f, 1.0f);
  }

  // The entries of M in A M = D, pulled slightly towards a plain gain.
  static std::vector<Expr> solve(const Func& moments) {
    Expr a[4][4], d[3][4];
    int next = 0;
    for (int i = 0; i < 4; ++i) {
      for (int j = i; j < 4; ++j) a[j][i] = moments(x, y, z, next++);
    }
    for (auto& column : d) {
      for (Expr& entry : column) entry = moments(x, y, z, next++);
    }
    const Expr ridge = 1e-6f * (a[3][3] + 1);
    const Expr gain =
        (d[0][3] + 2 * d[1][3] + d[2][3] + ridge) / (a[3][0] + 2 * a[3][1] + a[3][2] + ridge);
    for (int i = 0; i < 4; ++i) a[i][i] += ridge;
    for (int i = 0; i < 3; ++i) d[i][i] += ridge * gain;

    // In place: L below the diagonal, and the pivots on it.
    for (int i = 0; i < 4; ++i) {
      for (int j = 0; j <= i; ++j) {
        for (int k = 0; k < j; ++k) a[i][j] -= a[i][k] * a[j][k] * a[k][k];
        if (j < i) a[i][j] /= a[j][j];
      }
    }
    std::vector<Expr> entries;
    for (auto& m : d) {
      for (int i = 0; i < 4; ++i) {
        for (int k = 0; k < i; ++k) m[i] -= a[i][k] * m[k];
      }
      for (int i = 3; i >= 0; --i) {
        m[i] /= a[i][i];
        for (int k = i + 1; k < 4; ++k) m[i] -= a[k][i] * m[k];
      }
      entries.insert(entries.end(), m, m + 4);
    }
    return entries;
  }
};

// Applies a bilateral grid of affine colour transforms to a photograph.
class Slice : public Generator<Slice> {
 public:
  Input<Buffer<float, 4>> grid{"grid"};
  Input<Buffer<uint8_t, 3>> image{"image"};
  Output<Buffer<uint8_t, 3>> out{"out"};

  void generate() {
    Func edge = BoundaryConditions::repeat_edge(grid), matrix("matrix"), colour("colour");
    matrix(x, y, c) =
        trilinear(edge, {in_cells(x, 32), in_cells(y, 32), in_cells(i32(image(x, y, 0)), 32)});
    colour(x, y, c) = f32(image(x, y, c)) / 255;
    out(x, y, c) = u8(255 * clamp(transformed(matrix, colour), 0.0f, 1.0f));

    out.bound(c, 0, 3);
    grid.set_estimates({{0, 127}, {0, 96}, {0, 9}, {0, 12}});
    image.set_estimates({{0, 4032}, {0, 3024}, {0, 3}});
    out.set_estimates({{0, 4032}, {0, 3024}, {0, 3}});
    if (using_autoscheduler()) return;

    // A tile is one cell, so it needs only the four columns of the grid at its corners.
    out.dim(0).set_min(0).dim(1).set_min(0);
    out.tile(x, y, xi, yi, 32, 32, TailStrategy::GuardWithIf).reorder(c, xi, yi, x, y).unroll(c);
    edge.compute_at(out, x).reorder_storage(_3, _2, _0, _1).reorder(_3, _2, _0, _1);
    if (get_target().has_gpu_feature()) {
      out.split(yi, yi, ty, 8).reorder(c, yi, xi, ty).gpu_blocks(x, y).gpu_threads(xi, ty);
      edge.fuse(_3, _2, tx).reorder(_0, _1, tx).split(tx, ty, tx, 32).gpu_threads(tx, ty);
      matrix.compute_at(out, yi).unroll(c);
    } else {
      out.parallel(y);
      matrix.compute_at(out, xi).reorder(c, x, y).vectorize(c, 4).unroll(c);
    }
  }
};

// Local Laplacian filtering: boosts detail without halos, through pyramids of eight levels.
class LocalLaplacian : public Generator<LocalLaplacian> {
 public:
  Input<Buffer<uint16_t, 3>> image{"image"};
  Input<int> levels{"levels", 8};
  Input<float> alpha{"alpha", 1.0f / 7};
  Input<float> beta{"beta", 1.0f};
  Output<Buffer<uint16_t, 3>> out{"out"};

  void generate() {
    Func edge = BoundaryConditions::repeat_edge(image), colour("colour");
    colour(x, y, c) = f32(edge(x, y, c)) / 65535;
    luma[0](x, y) = 0.299f * colour(x, y, 0) + 0.587f * colour(x, y, 1) + 0.114f * colour(x, y, 2);
    const Expr t = f32(x) / 256;
    remap(x) = alpha * t * exp(-t * t / 2);

    // A Gaussian pyramid of the image remapped around each intensity level z.
    const Expr position = clamp(i32(256 * (levels - 1) * luma[0](x, y)), 0, 256 * (levels - 1));
    const Expr level = f32(z) / (levels - 1);
    gauss[0](x, y, z) = level + beta * (luma[0](x, y) - level) + remap(position - 256 * z);
    for (int j = 1; j < kDepth; ++j) {
      gauss[j](x, y, z) = down(gauss[j - 1])(x, y, z);
      luma[j](x, y) = down(luma[j - 1])(x, y);
    }

    // Each pixel takes the detail of the two intensity levels around its own.
    for (int j = kDepth - 1; j >= 0; --j) {
      const bool top = j == kDepth - 1;
      Func detail("detail");
      detail(x, y, z) = top ? gauss[j](x, y, z) : gauss[j](x, y, z) - up(gauss[j + 1])(x, y, z);
      const Expr depth = (levels - 1) * luma[j](x, y), k = clamp(i32(depth), 0, levels - 2);
      const Expr chosen = lerp(detail(x, y, k), detail(x, y, k + 1), depth - k);
      result[j](x, y) = top ? chosen : chosen + up(result[j + 1])(x, y);
    }
    const Expr recoloured = result[0](x, y) * (colour(x, y, c) + 0.01f) / (luma[0](x, y) + 0.01f);
    out(x, y, c) = u16(65535 * clamp(recoloured, 0.0f, 1.0f));

    out.bound(c, 0, 3);
    image.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
    levels.set_estimate(8);
    alpha.set_estimate(1.0f / 7);
    beta.set_estimate(1.0f);
    out.set_estimates({{0, 1536}, {0, 2560}, {0, 3}});
  }

  void schedule() {
    if (using_autoscheduler()) return;
    const bool gpu = get_target().has_gpu_feature();
    const int lanes = natural_vector_size<float>();
    const auto spread = [&](Func stage, int j) {
      stage.compute_root();
      if (gpu) {
        stage.gpu_tile(x, y, tx, ty, j < 4 ? 32 : 8, j < 4 ? 8 : 4, TailStrategy::GuardWithIf);
      } else if (j < 4) {
        stage.parallel(y, 8).vectorize(x, lanes);
      }
      stage.never_partition_all();
    };
    remap.compute_root();
    if (gpu) remap.gpu_tile(x, tx, 64);
    spread(luma[0], 0);
    for (int j = 1; j < kDepth; ++j) {
      gauss[j].reorder(z, x, y);
      for (const Func& stage : {luma[j], gauss[j], result[j]}) spread(stage, j);
    }
    out.reorder(c, x, y).unroll(c);
    spread(out, 0);
    result[0].compute_at(out, gpu ? tx : x);
    if (!gpu) result[0].vectorize(x);
  }

 private:
  static constexpr int kDepth = 8;

  static Func down(const Func& f) {
    Func across("down_x"), both("down");
    across(x, y, _) =
        (f(2 * x - 1, y, _) + 3 * f(2 * x, y, _) + 3 * f(2 * x + 1, y, _) + f(2 * x + 2, y, _)) / 8;
    both(x, y, _) = (across(x, 2 * y - 1, _) + 3 * across(x, 2 * y, _) +
                     3 * across(x, 2 * y + 1, _) + across(x, 2 * y + 2, _)) /
                    8;
    return both;
  }

  static Func up(const Func& f) {
    Func across("up_x"), both("up");
    across(x, y, _) = 0.75f * f(x / 2, y, _) + 0.25f * f(x / 2 - 1 + 2 * (x % 2), y, _);
    both(x, y, _) = 0.75f * across(x, y / 2, _) + 0.25f * across(x, y / 2 - 1 + 2 * (y % 2), _);
    return both;
  }

  Func remap{"remap"}, luma[kDepth], gauss[kDepth], result[kDepth];
};

}  // namespace

HALIDE_REGISTER_GENERATOR(BilateralGrid, bilateral_grid)
HALIDE_REGISTER_GENERATOR(Bgu, bgu)
HALIDE_REGISTER_GENERATOR(Slice, slice)
HALIDE_REGISTER_GENERATOR(LocalLaplacian, local_laplacian)
