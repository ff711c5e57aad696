// Hand schedules of the kinds that experts write.
#include "Halide.h"
// Halide.h comes first, so that it can be precompiled.
#include "programs.h"

namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;
using namespace programs;

const Var x("x"), y("y"), c("c"), t("t"), u("u"), v("v");
const Var xo("xo"), yo("yo"), xi("xi"), yi("yi"), xii("xii"), yii("yii");
const RVar ro("ro"), ri("ri"), rii("rii");
constexpr int kWidth = 70, kHeight = 45;

// Three stencils in a row, made afresh for each schedule.
struct Chain {
  Chain() {
    image.set(noise(UInt(8), {kWidth, kHeight, 3}));
    edge = BoundaryConditions::repeat_edge(image);
    a(x, y, c) = i32(edge(x - 1, y, c)) + 2 * i32(edge(x, y + 1, c)) + edge(x + 1, y - 1, 2 - c);
    b(x, y, c) = a(x, y - 1, c) * 3 - a(x, y + 2, c);
    other(x, y, c) = a(x, y, c) ^ (x + y);
    out(x, y, c) = b(x - 2, y, c) + b(x + 1, y + 1, c) * gain + other(x, y, c);
    out.bound(c, 0, 3);
  }
  void run(const std::string& name, const Target& target) {
    keep(name, out.realize({kWidth, kHeight, 3}, target));
  }

  ImageParam image{UInt(8), 3, "image"};
  Param<int> gain{"gain", 5};
  Func edge, a{"a"}, b{"b"}, other{"other"}, out{"out"};
};

PROGRAM(sliding_windows, Once) {
  Chain p;
  p.out.reorder(x, c, y)
      .split(y, yo, yi, 16)
      .parallel(yo)
      .vectorize(x, 8)
      .prefetch(p.image, yi, yi, 2);
  p.b.store_at(p.out, yo).compute_at(p.out, yi).fold_storage(y, 2).vectorize(x, 8,
                                                                             TailStrategy::RoundUp);
  p.a.store_at(p.out, yo).compute_at(p.out, yi).reorder_storage(c, x, y).align_storage(c, 4);
  p.run("strips", target);

  Chain q;
  q.a.store_root().compute_at(q.out, x).store_in(MemoryType::Heap);
  q.b.store_at(q.out, y).compute_at(q.out, x).fold_storage(x, 4).store_in(MemoryType::Stack);
  q.other.compute_inline();
  q.out.serial(y).never_partition(x, y);
  q.run("in both directions", target);
}

PROGRAM(tiles, Once) {
  Chain p;
  p.out.tile({x, y}, {xo, yo}, {xi, yi}, {32, 8}).fuse(xo, yo, t).parallel(t).rename(c, u);
  p.out.tile(xi, yi, xii, yii, 8, 2).vectorize(xii).unroll(yii).never_partition_all();
  p.a.compute_at(p.out, t).hoist_storage(p.out, t).align_bounds(x, 8).vectorize(x, 8);
  p.b.compute_at(p.out, xi).bound_extent(y, 3).unroll(y).vectorize(x, 4);
  p.other.compute_at(p.out, xi).vectorize(x).compute_with(p.b, c, LoopAlignStrategy::AlignStart);
  p.run("nested", target);

  Chain q;
  q.out.split(y, yo, yi, q.gain + 1, TailStrategy::GuardWithIf);
  q.b.compute_at(q.out, yo);
  q.a.clone_in(q.other).compute_root();
  q.a.compute_at(LoopLevel::root());
  q.out.specialize(q.gain == 1).vectorize(x, 16);
  q.out.specialize(q.out.output_buffer().width() > 64)
      .unroll(x, 2)
      .specialize(q.gain > 4)
      .unroll(yi, 2);
  q.run("specialised", target);

  Chain s;
  s.out.split(y, yo, yi, 9);
  s.b.compute_at(s.out, yo).hoist_storage_root().ring_buffer(2).async();
  s.run("on another thread", target);
}

PROGRAM(wrappers, Once) {
  Chain p;
  LoopLevel late = LoopLevel::inlined();
  p.out.tile(x, y, xi, yi, 8, 8);
  p.image.in().compute_root().vectorize(_0, 8, TailStrategy::GuardWithIf).unroll(_2, 3);
  p.b.compute_at(late);
  p.a.compute_at(p.out, Var::outermost());
  p.a.in(p.b).compute_at(p.b, y).vectorize(x, 4);
  p.b.in().compute_at(p.out, x).reorder_storage(y, x, c);
  p.b.in().in().compute_at(p.out, yi);
  late.set({p.out, y});
  p.run("in", target);
}

PROGRAM(shared_memory, OnGpu) {
  Chain p;
  p.out.gpu_tile(x, y, xo, yo, xi, yi, 16, 8).reorder(c, xi, yi, xo, yo).unroll(c);
  p.a.compute_at(p.out, xo).store_in(MemoryType::GPUShared).reorder(c, x, y).gpu_threads(x, y);
  p.b.compute_at(p.out, xo).tile(x, y, xii, yii, 2, 2).unroll(xii).unroll(yii).gpu_threads(x, y);
  p.edge.in()
      .compute_at(p.out, xo)
      .fuse(_0, _1, t)
      .split(t, u, t, 16)
      .gpu_threads(t)
      .reorder(u, _2, t);
  p.run("three stages", target);

  Chain q;
  q.out.tile(x, y, xi, yi, 32, 16).tile(xi, yi, xii, yii, 4, 4).vectorize(xii).unroll(yii);
  q.out.gpu_blocks(x, y, c).gpu_threads(xi, yi);
  q.a.in().compute_at(q.out, x).tile(x, y, xii, yii, 4, 4).gpu_threads(x, y).align_storage(x, 8);
  q.a.compute_at(q.a.in(), x).store_in(MemoryType::Register).vectorize(x).unroll(y);
  q.b.compute_at(q.out, xi).unroll(x).unroll(y);
  q.run("register tiles", target);

  Chain s;
  s.out.tile(x, y, xi, yi, 32, 15).reorder(xi, yi, c, x, y).gpu_blocks(x, y).gpu_threads(xi);
  s.a.store_at(s.out, c).compute_at(s.out, yi).gpu_threads(x);
  s.b.compute_at(s.out, yi).store_in(MemoryType::Heap).gpu_threads(x);
  s.run("marching down a block", target);
}

PROGRAM(kernels_and_host_loops, OnGpu) {
  Chain p;
  p.a.compute_root().parallel(y);
  p.out.split(y, yo, y, 16)
      .gpu_tile(x, y, xi, yi, 8, 8, TailStrategy::Auto, DeviceAPI::Default_GPU);
  p.b.compute_at(p.out, yo).gpu_tile(x, xi, 16);
  p.other.compute_at(p.out, c).vectorize(x, 4);
  p.out.specialize(p.gain == 0).unroll(c);
  p.run("mixed", target);

  Chain q;
  q.a.compute_root().gpu_single_thread();
  q.b.compute_root().fuse(x, y, t).fuse(t, c, t).gpu_tile(t, xi, 64);
  q.out.split(y, yo, yi, 9).reorder(yi, x, yo).gpu_tile(x, yo, xi, yii, 16, 1);
  q.b.in().store_at(q.out, xi).compute_at(q.out, yi).fold_storage(y, 2);
  q.run("sliding within a thread", target);

  ImageParam texture(Float(32), 2);
  texture.set(noise(Float(32), {kWidth, kHeight}));
  Func doubled = lambda(x, y, texture(x, y) * 2), halved = lambda(x, y, doubled(x, y) / 4);
  doubled.compute_root().gpu_tile(x, y, xi, yi, 8, 8).store_in(MemoryType::GPUTexture);
  keep("texture", halved.gpu_tile(x, y, xi, yi, 8, 8).realize({kWidth, kHeight}, target));
}

PROGRAM(matrix_product, OnCpuAndGpu) {
  ImageParam a(Int(32), 2, "a"), b(Int(32), 2, "b");
  a.set(noise(Int(32), {40, 32}));
  b.set(noise(Int(32), {64, 40}, 256, 2));
  Func product("product"), out("out");
  RDom r(0, 40);
  product(x, y) += a(r, y) * b(x, r);
  out(x, y) = product(x, y);
  out.bound(x, 0, 64).bound(y, 0, 32).tile(x, y, xi, yi, 32, 16).tile(xi, yi, xii, yii, 4, 2);
  out.vectorize(xii).unroll(yii);
  if (target.has_gpu_feature()) {
    out.gpu_blocks(x, y).gpu_threads(xi, yi);
    product.compute_at(out, x).tile(x, y, xii, yii, 4, 2).unroll(xii).unroll(yii).gpu_threads(x, y);
    product.update().tile(x, y, xii, yii, 4, 2).split(r, ro, ri, 8).reorder(xii, yii, ri, x, y, ro);
    product.update().unroll(xii).unroll(yii).gpu_threads(x, y);
    for (ImageParam side : {a, b}) {
      side.in()
          .compute_at(product, ro)
          .tile(_0, _1, u, v, 8, 8)
          .reorder(_0, _1, u, v)
          .gpu_threads(u, v);
      side.in().in().compute_at(product, ri).vectorize(_0).unroll(_1);
    }
  } else {
    out.parallel(y);
    product.compute_at(out, xi).vectorize(x).unroll(y);
    product.update().reorder(x, y, r).vectorize(x).unroll(y).unroll(r, 3);
    b.in().compute_at(out, x).split(_0, u, v, 4).vectorize(v).reorder(v, _1, u);
  }
  keep("out", out.realize({64, 32}, target));
}

PROGRAM(factored_reductions, OnCpuAndGpu) {
  const bool gpu = target.has_gpu_feature();
  const Buffer<int> data = noise(Int(32), {kWidth, kHeight}, 1000);
  RDom r(data), inside(data);
  inside.where(inside.x < inside.y * 2);
  Func total("total"), best("best"), counts("counts"), dots("dots"), extremes("extremes");

  total() += data(inside.x, inside.y);
  Func rows = total.update().rfactor(inside.y, y).compute_root();
  Func lanes = rows.update().split(inside.x, ro, ri, 8).rfactor(ri, u);

  const Expr unique = (data(r.x, r.y) * kHeight + r.y) * kWidth + r.x;
  best() = {Int(32).max(), 0};
  best() = {min(best()[0], unique), select(best()[0] < unique, best()[1], r.x)};
  Func best_in_row = best.update().rfactor(r.y, y).compute_root();

  counts(x) = 0;
  counts(clamp(data(r.x, r.y) / 64, 0, 15)) += 1;
  Func strips = counts.update().split(r.y, ro, ri, 8).rfactor({{ro, v}}).compute_root();

  extremes() = {Int(32).max(), Int(32).min()};
  extremes() = {min(extremes()[0], data(r.x, r.y)), max(extremes()[1], data(r.x, r.y))};
  Func columns = extremes.update().rfactor(r.x, u).compute_root();

  RDom k(0, 64);
  dots(y) += i32(i16(data(k, y))) * i16(data(k + 1, y));
  if (gpu) {
    rows.gpu_blocks(y).update().gpu_blocks(y);
    lanes.compute_at(rows, y).gpu_threads(u).update().reorder(ro, u).gpu_threads(u);
    total.gpu_single_thread().update().gpu_single_thread();
    best_in_row.gpu_tile(y, yi, 16).update().gpu_tile(y, yi, 16, TailStrategy::GuardWithIf);
    strips.gpu_blocks(v).gpu_threads(x).update().atomic().gpu_blocks(v).gpu_threads(r.x);
    counts.gpu_tile(x, xi, 16).update().atomic().reorder(x, ro).gpu_blocks(ro).gpu_threads(x);
    columns.update().gpu_tile(u, xi, 32, TailStrategy::GuardWithIf);
    dots.update().atomic().gpu_tile(k, ro, ri, 16).gpu_blocks(y);
  } else {
    rows.update().parallel(y);
    lanes.compute_at(rows, y).vectorize(u).update().vectorize(u);
    best_in_row.update().parallel(y);
    strips.vectorize(x, 4).update().parallel(v);
    counts.update().vectorize(x, 4);
    columns.update().vectorize(u, 8, TailStrategy::GuardWithIf);
    dots.update().atomic().vectorize(k, 8).parallel(y);
  }
  keep("total", total.realize({}, target));
  keep("argmin", best.realize({}, target));
  keep("histogram", counts.realize({16}, target));
  keep("extremes", extremes.realize({}, target));
  keep("dot products", dots.realize({kHeight}, target));
}

PROGRAM(scans, OnCpuAndGpu) {
  const Buffer<int> data = noise(Int(32), {64, 48});
  ImageParam image(Int(32), 2, "image");
  image.set(data);
  Func table("table"), out("out"), tree("tree"), top("top");
  RDom down(1, image.height() - 1), across(1, image.width() - 1);
  table(x, y) = undef<int>();
  table(x, 0) = image(x, 0);
  table(x, down) = table(x, down - 1) + image(x, down);
  table(across, y) += table(across - 1, y);
  out(x, y) = table(y, x);

  // Each step halves the live part of a row.
  RDom step(0, 32, 0, 6);
  step.where(step.x < (32 >> step.y));
  tree(x, y) = image(x, y);
  tree(step.x, y) += tree(clamp(step.x + (32 >> step.y), 0, 63), y);
  top(y) = tree(0, y);

  table.compute_root();
  if (target.has_gpu_feature()) {
    table.update(0).gpu_tile(x, xi, 32);
    table.update(1).split(down, ro, ri, 8).unroll(ri).gpu_tile(x, xi, 32);
    image.in(table).compute_root().gpu_tile(_0, _1, xi, yi, 8, 8);
    table.update(2).gpu_tile(y, yi, 16);
    out.gpu_tile(x, y, xi, yi, 16, 16);
    table.in().compute_at(out, x).align_storage(x, 17).gpu_threads(x, y);
    top.gpu_blocks(y);
    tree.compute_at(top, y).gpu_threads(x).update().allow_race_conditions().gpu_threads(step.x);
  } else {
    table.update(0).unscheduled();
    table.update(1).split(x, xo, xi, 16).reorder(xi, down, xo).vectorize(xi).parallel(xo);
    table.update(2).parallel(y);
    out.tile(x, y, xi, yi, 8, 8).vectorize(xi).unroll(yi);
    table.in().compute_at(out, x).reorder_storage(y, x).vectorize(x).unroll(y);
  }
  keep("summed areas", out.realize({48, 64}, target));
  keep("tree", top.realize({48}, target));
}

// A mosaic's planes, which are computed together in pairs of rows and then interleaved.
PROGRAM(interleaving, OnCpuAndGpu) {
  ImageParam raw(UInt(16), 2, "raw");
  raw.set(noise(UInt(16), {96, 64}, 1024));
  Func planes("planes"), green("green"), red("red"), curve("curve"), mixed("mixed"), out("out");
  planes(x, y, c) =
      mux(c, {raw(2 * x + 8, 2 * y + 8), raw(2 * x + 9, 2 * y + 8), raw(2 * x + 8, 2 * y + 9)});
  green(x, y) = (planes(x, y - 1, 0) + planes(x, y + 1, 0) + 1) / 2;
  red(x, y) = absd(planes(x - 1, y, 1), planes(x + 1, y, 2));
  mixed(x, y, c) = select(x % 2 == y % 2, green(x / 2, y / 2), red(x / 2, y / 2) + u16(c));
  curve(x) = u8_sat(x * x / 4000);
  out(x, y, c) = curve(clamp(i32(mixed(x, y, c)), 0, 1023));
  out.bound(c, 0, 3).bound(x, 0, out.output_buffer().width() / 2 * 2);
  out.bound(y, 0, out.output_buffer().height() / 2 * 2).reorder(c, x, y).unroll(c);
  curve.compute_root();
  if (target.has_gpu_feature()) {
    curve.gpu_tile(x, xi, 32);
    out.tile(x, y, xi, yi, 2, 2, TailStrategy::RoundUp).unroll(xi).unroll(yi);
    out.gpu_tile(x, y, xii, yii, 14, 6);
    mixed.compute_at(out, xii).unroll(x).unroll(y).unroll(c);
    for (Func plane : {green, red}) plane.compute_at(out, x).gpu_threads(x, y);
    planes.compute_at(out, x).reorder(c, x, y).unroll(c).gpu_threads(x, y);
  } else {
    out.split(y, y, yii, 2, TailStrategy::RoundUp).split(y, yo, yi, 8).parallel(yo);
    out.split(x, x, xi, 16, TailStrategy::RoundUp).reorder(xi, c, yii, x, yi).vectorize(xi);
    mixed.compute_at(out, x).vectorize(x).unroll(y).unroll(c);
    for (Func plane : {green, red, planes}) {
      plane.store_at(out, yo).compute_at(out, yi).fold_storage(y, 4);
      plane.vectorize(x, 8, TailStrategy::RoundUp);
    }
    planes.reorder(c, x, y).unroll(c);
    red.compute_with(green, x,
                     {{x, LoopAlignStrategy::AlignStart}, {y, LoopAlignStrategy::AlignStart}});
  }
  keep("out", out.realize({64, 48, 3}, target));
}

// Windows whose positions and sizes come from floats.
PROGRAM(resampling, OnCpuAndGpu) {
  ImageParam image(Float(32), 2, "image");
  image.set(noise(Float(32), {kWidth, kHeight}));
  Param<float> scale("scale", 0.625f);
  Func edge = BoundaryConditions::mirror_interior(image), weight("weight"), down("down"),
       out("out");
  const Expr radius = 1 / scale, centre = (x + 0.5f) / scale - 0.5f;
  const auto first = [&](const Expr& i) {
    return i32(strict_float(ceil((i + 0.5f) / scale - 0.5f - radius)));
  };
  RDom r(0, i32(ceil(2 * radius)));
  weight(x, t) = max(0.0f, 1 - abs(first(x) + t - centre) * scale) * scale;
  down(x, y) = sum(weight(y, r) * edge(x, first(y) + r), "down_sum");
  out(x, y) = sum(weight(x, r) * down(first(x) + r, y));
  if (target.has_gpu_feature()) {
    weight.compute_root().gpu_tile(x, xi, 8);
    out.gpu_tile(x, y, xi, yi, 16, 4);
    down.compute_at(out, x).split(x, xo, x, 16).reorder(xo, x, y).gpu_threads(x, y);
  } else {
    weight.compute_root().vectorize(x, 8);
    out.tile(x, y, xi, yi, 16, 8).parallel(y).vectorize(xi, 8);
    down.compute_at(out, x).hoist_storage(out, y).vectorize(x, 8);
  }
  keep("out", out.realize({40, 27}, target));
}

// Outputs of different sizes and types, one of which reads the other.
PROGRAM(several_outputs, OnCpuAndGpu) {
  const Buffer<int> data = noise(Int(32), {32, 32});
  Func pair("pair"), full("full"), half("half");
  RDom r(0, 2, 0, 2);
  pair(x, y) = {data(x, y) + x, u8(data(y, x))};
  full(x, y) = {pair(x, y)[1], f32(pair(x, y)[0]) / 4};
  half(x, y) = maximum(full(2 * x + r.x, 2 * y + r.y)[0]);
  if (target.has_gpu_feature()) {
    for (Func output : {full, half}) output.gpu_tile(x, y, xi, yi, 8, 8);
    pair.compute_at(full, x).gpu_threads(x, y);
  } else {
    pair.compute_at(full, y).vectorize(x, 8);
  }
  Realization results({Buffer<uint8_t>(32, 32), Buffer<float>(32, 32), Buffer<uint8_t>(16, 16)});
  Pipeline({full, half}).realize(results, target);
  keep("outputs", results);
}

}  // namespace
