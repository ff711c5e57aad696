// Whole generators, written and scheduled in the idioms of Halide's experts.
#include "Halide.h"
// Halide.h comes first, so that it can be precompiled.
#include "programs.h"

namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;
using programs::keep;
using programs::noise;

Var x("x"), y("y"), z("z"), c("c"), n("n"), t("t");
Var xo("xo"), yo("yo"), xi("xi"), yi("yi"), zi("zi"), ci("ci"), xii("xii"), yii("yii");

Expr mean(const Expr& a, const Expr& b) {
  const Type wide = a.type().with_bits(2 * a.type().bits());
  return cast(a.type(), (cast(wide, a) + b + 1) / 2);
}

// Four Funcs on the even and odd columns and rows.
Func weave(const Func& top_left, const Func& top_right, const Func& low_left,
           const Func& low_right) {
  Func top, low, both;
  top(x, y) = select(x % 2 == 0, top_left(x / 2, y), top_right(x / 2, y));
  low(x, y) = select(x % 2 == 0, low_left(x / 2, y), low_right(x / 2, y));
  both(x, y) = select(y % 2 == 0, top(x, y / 2), low(x, y / 2));
  return both;
}

class FillColours : public Generator<FillColours> {
 public:
  GeneratorParam<LoopLevel> greens_at{"greens_at", LoopLevel::inlined()};
  GeneratorParam<LoopLevel> greens_kept_at{"greens_kept_at", LoopLevel::inlined()};
  GeneratorParam<LoopLevel> colours_at{"colours_at", LoopLevel::inlined()};
  Input<Func> planes{"planes", Int(16), 3};
  Output<Func> colours{"colours", Int(16), 3};

  void generate() {
    Func site[4];
    for (int i = 0; i < 4; ++i) site[i](x, y) = planes(x, y, i);
    for (const int side : {1, -1}) {
      const Func &row = site[side > 0 ? 0 : 3], &column = site[side > 0 ? 3 : 0];
      Func green("green");
      green(x, y) =
          select(absd(row(x, y), row(x + side, y)) < absd(column(x, y), column(x, y - side)),
                 mean(row(x, y), row(x + side, y)), mean(column(x, y), column(x, y - side)));
      greens.push_back(green);
    }
    const auto guided = [&](int source, const Func& here, int dx, int dy) {
      const Func &own = site[source], &green = greens[source - 1];
      return lambda(x, y,
                    here(x, y) + mean(own(x, y), own(x + dx, y + dy)) -
                        mean(green(x, y), green(x + dx, y + dy)));
    };
    Func red = weave(guided(1, site[0], -1, 0), site[1], guided(1, greens[1], -1, 1),
                     guided(1, site[3], 0, 1));
    Func green = weave(site[0], greens[0], greens[1], site[3]);
    Func blue = weave(guided(2, site[0], 0, -1), guided(2, greens[0], 1, -1), site[2],
                      guided(2, site[3], 1, 0));
    colours(x, y, c) = mux(c, {red(x, y), green(x, y), blue(x, y)});
  }

  void schedule() {
    const int lanes = get_target().natural_vector_size(UInt(16)) > 8 ? 8 : 4;
    colours.compute_at(colours_at).unroll(x, 2).unroll(y).reorder(c, x, y).unroll(c);
    for (Func green : greens) {
      green.compute_at(greens_at);
      if (get_target().has_gpu_feature()) {
        green.gpu_threads(x, y);
      } else {
        green.store_at(greens_kept_at)
            .vectorize(x, lanes, TailStrategy::RoundUp)
            .fold_storage(y, 4);
      }
    }
    if (get_target().has_gpu_feature()) colours.gpu_threads(x);
  }

 private:
  std::vector<Func> greens;
};

class Camera : public Generator<Camera> {
 public:
  GeneratorParam<Type> result_type{"result_type", UInt(8)};
  Input<Buffer<uint16_t, 2>> raw{"raw"};
  Input<Buffer<float, 2>> matrix{"matrix"};
  Input<float> gamma{"gamma"};
  Input<int> black{"black"};
  Output<Buffer<uint8_t, 3>> photo{"photo"};

  void generate() {
    Func shifted, cleaned("cleaned"), planes("planes"), weights("weights"), mixed("mixed");
    Func curve("curve"), toned("toned"), soft("soft"), strength("strength");
    shifted(x, y) = i16(raw(x + 16, y + 12));
    cleaned(x, y) =
        clamp(shifted(x, y), 0,
              max(shifted(x - 2, y), shifted(x + 2, y), shifted(x, y - 2), shifted(x, y + 2)));
    planes(x, y, c) = mux(c, {cleaned(2 * x, 2 * y), cleaned(2 * x + 1, 2 * y),
                              cleaned(2 * x, 2 * y + 1), cleaned(2 * x + 1, 2 * y + 1)});
    auto filled = create<FillColours>();
    filled->apply(planes);

    weights(x, y) = i16(matrix(x, y) * 128.0f);
    Expr total = i32(weights(3, c));
    for (int i = 0; i < 3; ++i) total += weights(i, c) * i32(filled->colours(x, y, i));
    mixed(x, y, c) = i16(total / 256);
    const Expr level = clamp(f32(x - black) / (1023 - black), 0.0f, 1.0f);
    curve(x) = select(x <= black, 0, cast(result_type, min(level * gamma, 1.0f) * 255.3f));
    toned(x, y, c) = curve(clamp(mixed(x, y, c), 0, 1023));
    strength() = u8_sat(gamma * 16);
    soft(x, y, c) = mean(toned(x, y - 1, c), toned(x, y + 1, c));
    const Expr detail = i16(toned(x, y, c)) - i16(mean(soft(x - 1, y, c), soft(x + 1, y, c)));
    photo(x, y, c) = u8_sat(i16(toned(x, y, c)) + detail * strength() / 32);

    const Expr width = photo.width(), height = photo.height();
    photo.bound(c, 0, 3).bound(x, 0, width / 16 * 16).bound(y, 0, height / 2 * 2);
    for (Func table : {weights, curve, strength}) table.compute_root();
    if (get_target().has_gpu_feature()) {
      for (Func table : {weights, strength}) table.gpu_single_thread();
      curve.gpu_tile(x, xi, 32);
      photo.reorder(c, x, y).unroll(x, 2).gpu_tile(x, y, xi, yi, 14, 6);
      toned.compute_at(photo, x).unroll(x, 2).gpu_threads(x, y);
      cleaned.compute_at(photo, x).tile(x, y, xi, yi, 2, 2).unroll(xi).unroll(yi).gpu_threads(x, y);
      planes.compute_at(photo, x).unroll(x, 2).gpu_threads(x, y).reorder(c, x, y).unroll(c);
      filled->colours_at.set({photo, x});
      filled->greens_at.set({photo, x});
      return;
    }
    const Expr strip = max(height / 8 / 2 * 2, 2);
    photo.reorder(c, x, y).split(y, yi, yii, 2, TailStrategy::RoundUp).split(yi, yo, yi, strip / 2);
    photo.vectorize(x, 16, TailStrategy::RoundUp).unroll(c).parallel(yo);
    cleaned.store_at(photo, yo).compute_at(photo, yi).prefetch(raw, y, y, 2).fold_storage(y, 16);
    cleaned.tile(x, y, x, y, xi, yi, 16, 2).vectorize(xi).unroll(yi);
    planes.store_at(photo, yo).compute_at(photo, yi).fold_storage(y, 8).reorder(c, x, y);
    planes.vectorize(x, 8, TailStrategy::RoundUp).unroll(c);
    toned.store_at(photo, yo).compute_at(photo, yi).reorder(c, x, y);
    toned.tile(x, y, x, y, xi, yi, 16, 2, TailStrategy::RoundUp).vectorize(xi).unroll(yi).unroll(c);
    mixed.compute_at(toned, x).reorder(c, x, y).vectorize(x).unroll(c);
    filled->greens_at.set({photo, yi});
    filled->greens_kept_at.set({photo, yo});
    filled->colours_at.set({toned, x});
  }
};

class Rescale : public Generator<Rescale> {
 public:
  GeneratorParam<bool> enlarges{"enlarges", false};
  Input<Buffer<void, 3>> source{"source"};
  Input<float> factor{"factor"};
  Output<Buffer<void, 3>> result{"result"};

  void generate() {
    edge = BoundaryConditions::repeat_edge(source, {{source.dim(0).min(), source.dim(0).extent()},
                                                    {source.dim(1).min(), source.dim(1).extent()}});
    real(x, y, c) = cast<float>(edge(x, y, c));
    const Expr stretch = enlarges ? Expr(1.0f) : 1.0f / factor;
    const Expr centre = (x + 0.5f) / factor - 0.5f;
    const auto first = [&](const Expr& i) {
      return cast<int>(strict_float(ceil((i + 0.5f) / factor - 0.5f - 2 * stretch)));
    };
    RDom r(0, cast<int>(ceil(4 * stretch)));
    const Expr distance = abs(n + first(x) - centre) / stretch;
    bell(x, n) =
        select(distance < 1, 1 - distance * distance / 2, distance < 2, (2 - distance) / 2, 0);
    area(x) = sum(bell(x, r), "area");
    taps(x, n) = bell(x, n) / area(x);
    tall(x, y, c) = sum(taps(y, r) * real(x, r + first(y), c), "tall");
    wide(x, y, c) = sum(taps(x, r) * tall(r + first(x), y, c), "wide");
    result(x, y, c) = source.type().is_float() ? clamp(wide(x, y, c), 0.0f, 1.0f)
                                               : saturating_cast(source.type(), wide(x, y, c));
  }

  void schedule() {
    bell.compute_at(taps, x).vectorize(x);
    area.compute_at(taps, x).vectorize(x);
    taps.compute_root().reorder(n, x).vectorize(x, 8);
    result.tile(x, y, xi, yi, 16, 8).parallel(y).vectorize(xi);
    tall.compute_at(result, y).vectorize(x, 8);
    wide.compute_at(result, xi).unroll(c);
    real.store_at(result, y).compute_at(tall, y).hoist_storage(result, y).vectorize(x, 8);

    result.dim(0).set_stride(Expr());
    source.dim(0).set_stride(Expr());
    result.specialize(result.dim(0).stride() == 1 && source.dim(0).stride() == 1);
    for (const int channels : {3, 4}) {
      Expr is_packed = factor > 0;
      for (const OutputImageParam& side : {OutputImageParam(source), OutputImageParam(result)}) {
        is_packed = is_packed && side.dim(0).stride() == channels && side.dim(2).stride() == 1 &&
                    side.dim(2).min() == 0 && side.dim(2).extent() == channels;
      }
      result.specialize(is_packed).reorder(c, xi, yi, x, y).unroll(c);
    }
  }

 private:
  Func edge, real{"real"}, bell{"bell"}, area{"area"}, taps{"taps"}, tall{"tall"}, wide{"wide"};
};

Func halved(const Func& fine) {
  Func rows, coarse;
  rows(x, y, _) = (fine(2 * x - 1, y, _) + 2.0f * fine(2 * x, y, _) + fine(2 * x + 1, y, _)) / 4;
  coarse(x, y, _) = (rows(x, 2 * y - 1, _) + 2.0f * rows(x, 2 * y, _) + rows(x, 2 * y + 1, _)) / 4;
  return coarse;
}

// Fills transparent pixels from ever coarser levels.
class Inpaint : public Generator<Inpaint> {
 public:
  GeneratorParam<int> depth{"depth", 4};
  Input<Buffer<float, 3>> image{"image"};
  Output<Buffer<float, 3>> out{"out"};

  void generate() {
    image.dim(2).set_bounds(0, 4);
    std::vector<Func> down(depth), rows(depth), up(depth);
    Func edge = BoundaryConditions::repeat_edge(image);
    down[0](x, y, c) = select(c < 3, edge(x, y, c) * edge(x, y, 3), edge(x, y, 3));
    for (int i = 1; i < depth; ++i) {
      const Expr w = image.width() / (1 << (i - 1)), h = image.height() >> (i - 1);
      down[i] = halved(i == 3 ? lambda(x, y, c, down[2](clamp(x, 0, w), clamp(y, 0, h), c))
                              : down[i - 1]);
    }
    up[depth - 1](x, y, c) = down[depth - 1](x, y, c);
    for (int i = depth - 2; i >= 0; --i) {
      rows[i](x, y, c) = (up[i + 1](x / 2, y, c) + up[i + 1]((x + 1) / 2, y, c)) / 2.0f;
      up[i](x, y, c) = down[i](x, y, c) + (1.0f - down[i](x, y, 3)) *
                                              (rows[i](x, y / 2, c) + rows[i](x, (y + 1) / 2, c)) /
                                              2.0f;
    }
    Func even("even");
    even(x, y, c) = up[0](x, y, c) / up[0](x, y, 3);
    even.bound(x, 0, image.width())
        .bound(y, 0, image.height())
        .bound(c, 0, 3)
        .reorder(c, x, y)
        .unroll(c);
    if (get_target().has_gpu_feature()) {
      even.never_partition_all()
          .tile(x, y, xi, yi, 16, 16, TailStrategy::RoundUp)
          .tile(xi, yi, xii, yii, 2, 2);
      even.gpu_blocks(x, y).gpu_threads(xi, yi).unroll(xii).unroll(yii);
      rows[0]
          .compute_at(even, x)
          .reorder(c, x, y)
          .tile(x, y, xi, yi, 2, 1)
          .unroll(xi)
          .unroll(yi)
          .unroll(c)
          .gpu_threads(x, y);
      up[1]
          .compute_at(even, x)
          .reorder(c, x, y)
          .align_bounds(x, 2)
          .align_bounds(y, 2)
          .tile(x, y, xi, yi, 2, 2)
          .unroll(xi)
          .unroll(yi)
          .unroll(c)
          .gpu_threads(x, y);
      for (int i = 1; i < depth; ++i)
        down[i].compute_root().reorder(_0, x, y).unroll(_0).gpu_tile(x, y, xi, yi, 8, 8);
      up[2].compute_root().gpu_tile(x, y, c, xi, yi, ci, 4, 4, 4);
    } else {
      even.split(x, xo, xi, 8).split(y, yo, yi, 16).vectorize(xi).parallel(yo);
      for (int i = 1; i < depth; ++i) down[i].compute_root().parallel(y, 8).vectorize(x, 8);
      for (int i = 1; i < depth - 1; ++i)
        up[i].store_at(even, yo).compute_at(even, yi).fold_storage(y, 8).vectorize(x, 8);
      rows[0]
          .store_at(even, yo)
          .compute_at(even, yi)
          .reorder_storage(x, c, y)
          .align_bounds(x, 2)
          .unroll(x, 2)
          .vectorize(x, 4);
    }
    out = even;
  }
};

// Finds depth from two views, and blurs by it.
class Defocus : public Generator<Defocus> {
 public:
  Input<Buffer<uint8_t, 3>> left{"left"}, right{"right"};
  Input<int> planes{"planes", 8, 1, 64};
  Input<int> focus{"focus", 3, 1, 32};
  Input<int> samples{"samples", 6, 1, 64};
  Output<Buffer<float, 3>> out{"out"};

  void generate() {
    const Expr reach = max(planes - focus, focus);
    Func a = BoundaryConditions::repeat_edge(left), b = BoundaryConditions::mirror_image(right);
    Func cost("cost"), trust("trust"), level[3], merged("merged"), depth("depth"), radius("radius");
    RDom channel(0, 3), plane(0, planes), near(-reach, 2 * reach + 1), s(0, samples);
    cost(x, y, z) = sum(pow(i32(absd(a(x, y, channel), b(x + 2 * z, y, channel))), 2));
    trust(x, y) = (maximum(cost(x, y, plane)) - minimum(cost(x, y, plane))) / 4096 + 1;
    level[0](x, y, z, c) = select(c == 0, cost(x, y, z) / 64 * trust(x, y), trust(x, y));
    Expr w = left.dim(0).extent(), h = left.dim(1).extent();
    for (int i = 1; i < 3; ++i) {
      level[i](x, y, z, c) =
          level[i - 1](2 * x, 2 * y, z, c) + level[i - 1](2 * x + 1, 2 * y + 1, z, c);
      level[i] = BoundaryConditions::repeat_edge(level[i], {{0, w /= 2}, {0, h /= 2}});
    }
    merged(x, y, z, c) =
        level[2](x / 4, y / 4, z, c) + level[1](x / 2 - 1 + 2 * (x % 2), y / 2, z, c);
    depth(x, y) = argmin(merged(x, y, plane, 0) / merged(x, y, plane, 1))[0];
    radius(x, y) = abs(depth(x, y) - focus);
    Func tallest("tallest"), widest("widest"), spot("spot"), weight("weight"), total("total");
    tallest(x, y) = maximum(radius(x, y + near));
    widest(x, y) = i32(maximum(tallest(x + near, y)));
    const auto offset = [&](int prime) {
      return clamp((x * 7 + y * 3 + z * prime) % (2 * widest(x, y) + 1) - widest(x, y), -reach,
                   reach);
    };
    spot(x, y, z) = {offset(5), offset(11)};
    const Expr u = spot(x, y, z)[0], v = spot(x, y, z)[1];
    weight(x, y, z) =
        select(u * u + v * v < pow(radius(x + u, y + v), 2) || depth(x + u, y + v) < depth(x, y),
               1.0f, 0.0f);
    const Func padded =
        lambda(x, y, c, mux(c, {f32(a(x, y, 0)), f32(a(x, y, 1)), f32(a(x, y, 2)), 255.0f}));
    total(x, y, c) = padded(x, y, c);
    total(x, y, c) += weight(x, y, s) * padded(x + spot(x, y, s)[0], y + spot(x, y, s)[1], c);
    out(x, y, c) = total(x, y, c) / total(x, y, 3);

    out.bound(c, 0, 3).reorder(c, x, y).unroll(c);
    level[0].compute_root().reorder(c, z, x, y).bound(c, 0, 2).unroll(c);
    if (get_target().has_gpu_feature()) {
      level[0].gpu_tile(x, y, xi, yi, 8, 8);
      for (Func part : {cost, trust}) part.compute_at(level[0], xi);
      for (Func coarse : {level[1], level[2]})
        coarse.compute_root().gpu_tile(x, y, z, xi, yi, zi, 4, 4, 4);
      for (Func map : {depth, tallest, widest}) map.compute_root().gpu_tile(x, y, xi, yi, 8, 8);
      out.gpu_tile(x, y, xi, yi, 8, 8);
      total.compute_at(out, xi);
      total.update().reorder(c, x, s);
    } else {
      level[0].vectorize(x, 8).parallel(y, 4);
      for (Func part : {cost, trust}) part.compute_at(level[0], x).vectorize(x);
      for (Func coarse : {level[1], level[2]})
        coarse.compute_root().fuse(c, y, t).parallel(t).vectorize(x, 8);
      depth.compute_root().tile(x, y, xi, yi, 8, 2).vectorize(xi).parallel(y, 8);
      tallest.compute_at(out, y).vectorize(x, 8);
      out.parallel(y).vectorize(x, 8);
      widest.compute_at(out, y).vectorize(x, 8);
      total.compute_at(out, x).vectorize(x).update().reorder(c, x, s).vectorize(x).unroll(c);
      for (Func part : {weight, spot}) part.compute_at(total, x).unroll(x);
    }
  }
};

// A filter for each channel, and then a matrix over the channels.
class SeparableLayer : public Generator<SeparableLayer> {
 public:
  Input<Buffer<float, 4>> features{"features"}, filters{"filters"};
  Input<Buffer<float, 2>> mix{"mix"};
  Output<Buffer<float, 4>> out{"out"};

  void generate() {
    const Expr copies = filters.dim(0).extent(), width = features.dim(1).extent(),
               height = features.dim(2).extent();
    Func padded("padded"), spatial("spatial"), mixed("mixed");
    padded(c, x, y, n) =
        select(x >= 0 && x < width && y >= 0 && y < height,
               features(c, clamp(x, 0, features.dim(1).max()), clamp(y, 0, height - 1), n), 0.0f);
    RDom r(0, copies, 0, filters.dim(2).extent(), 0, filters.dim(3).extent());
    RDom k(0, mix.dim(1).extent());
    spatial(c, x, y, n) +=
        filters(r[0], c, r[1], r[2]) *
        padded(c / copies, x + r[1] - filters.dim(2).extent() / 2, y + r[2] - 1, n);
    mixed(c, x, y, n) += mix(c, k) * spatial(k, x, y, n);
    out(c, x, y, n) = max(mixed(c, x, y, n) - 10, 0.f);

    filters.dim(2).set_bounds(0, 3).dim(3).set_bounds(0, 3);
    filters.dim(1).set_stride(copies);
    features.dim(0).set_min(0).dim(1).set_stride(features.dim(0).extent() / 4 * 4);
    out.dim(0).set_bounds(0, mix.dim(0).extent() / 8 * 8);
    const RVar ko("ko"), ki("ki");
    Func(out).tile({c, x, y}, {ci, xi, yi}, {8, 4, 4});
    if (get_target().has_gpu_feature()) {
      Func(out)
          .tile({ci, xi, yi}, {zi, xii, yii}, {1, 2, 2})
          .gpu_threads(ci, xi, yi)
          .fuse(y, n, n)
          .gpu_blocks(c, x, n)
          .unroll(xii)
          .unroll(yii)
          .unroll(zi);
      mixed.compute_at(out, ci).reorder(x, y, c).unroll(x).unroll(y).unroll(c);
      mixed.update()
          .unroll(x)
          .unroll(y)
          .unroll(c)
          .split(k, ko, ki, 4)
          .reorder(ki, x, y, c, ko)
          .unroll(ki);
      Func tile = spatial.in().compute_at(out, c).tile({c, x, y}, {ci, xi, yi}, {8, 4, 4},
                                                       TailStrategy::RoundUp);
      tile.tile(xi, yi, xii, yii, 2, 2).gpu_threads(ci, xi, yi).unroll(xii).unroll(yii);
      spatial.compute_at(tile, ci).unroll(x).unroll(y).unroll(c);
      spatial.update().reorder(c, x, y, r.y, r.z, r.x).unroll(x).unroll(y).unroll(c);
      mix.in().compute_at(mixed, ko).unroll(_0).unroll(_1);
    } else {
      out.vectorize(ci).unroll(xi).unroll(yi).fuse(y, n, n).parallel(n);
      mixed.compute_at(out, c).vectorize(c).unroll(x).unroll(y);
      mixed.update().reorder(c, x, y, k, n).vectorize(c).unroll(x).unroll(y).split(k, ko, ki, 8);
      spatial.store_in(MemoryType::Stack)
          .bound_extent(c, 8)
          .compute_at(mixed, ko)
          .vectorize(c)
          .reorder(x, y, c)
          .unroll(x)
          .unroll(y);
      spatial.update().vectorize(c).reorder(x, y, c, r.x, r.y, r.z, n).unroll(x).unroll(y);
      padded.store_in(MemoryType::Stack)
          .compute_at(mixed, ko)
          .tile(c, x, ci, xi, 4, 2, TailStrategy::GuardWithIf)
          .vectorize(ci)
          .unroll(xi);
    }
    out.specialize(copies == 1);
  }
};

struct Complex {
  Complex(const Expr& real, const Expr& imaginary) : re(real), im(imaginary) {}
  Complex(const Tuple& pair) : Complex(pair[0], pair[1]) {}
  Complex(const FuncRef& call) : Complex(Tuple(call)) {}
  operator Tuple() const { return {re, im}; }
  Complex operator+(const Complex& b) const { return {re + b.re, im + b.im}; }
  Complex operator-(const Complex& b) const { return {re - b.re, im - b.im}; }
  Complex operator*(const Complex& b) const {
    return {re * b.re - im * b.im, re * b.im + im * b.re};
  }
  Expr re, im;
};

// Transforms the columns by butterflies, each of which fills an undefined Func point by point.
class Fourier : public Generator<Fourier> {
 public:
  GeneratorParam<int32_t> length{"length", 8};
  Input<Buffer<float>> signal{"signal", 3};
  Output<Func> spectrum{"spectrum", {Float(32), Float(32)}, 2};

  void generate() {
    Func state("state"), turn("turn");
    state(x, y) = Complex(signal(x, y, 0), signal(x, y, 1));
    const Expr angle = -6.2831853f * n / length;
    turn(n) = Tuple(cos(angle), sin(angle));
    turn.compute_root();
    const bool gpu = get_target().has_gpu_feature();
    for (int span = 1; span < length; span *= 2) {
      Func pair("pair_" + std::to_string(span)), next("next_" + std::to_string(span));
      pair(x, z, n) = Tuple(undef<float>(), undef(Float(32)));
      const Complex low = state(x, n),
                    high = Complex(state(x, n + length / 2)) * turn(n % span * (length / 2 / span));
      pair(x, 0, n) = low + high;
      pair(x, 1, n) = low - high;
      RDom r(0, 2, 0, length / 2);
      next(x, y) = Tuple(undef<float>(), undef<float>());
      next(x, r.y / span * 2 * span + r.y % span + r.x * span) = pair(x, r.x, r.y);
      next.bound(y, 0, length)
          .compute_at(spectrum, xo)
          .update()
          .allow_race_conditions()
          .reorder(x, r.x, r.y)
          .unroll(r.x);
      pair.compute_at(next, r.y).unroll(z);
      for (int i = 0; i < pair.num_update_definitions(); ++i)
        gpu ? pair.update(i).unroll(x) : pair.update(i).vectorize(x);
      gpu ? next.update().gpu_threads(r.y) : next.update().vectorize(x);
      state = next;
    }
    spectrum(x, y) = state(x, y);
    spectrum.bound(y, 0, length).split(x, xo, xi, 4).reorder(xi, y, xo);
    gpu ? spectrum.gpu_blocks(xo).gpu_threads(y) : spectrum.vectorize(xi).parallel(xo);
  }
};

// A matrix product whose operands and sums are spread over a warp.
class WarpProduct : public Generator<WarpProduct> {
 public:
  Input<Buffer<int, 2>> a{"a"}, b{"b"};
  Output<Buffer<int, 2>> out{"out"};

  void generate() {
    Func total("total");
    RDom r(0, 64);
    total(x, y) += a(x, r) * b(r, y);
    out(x, y) = total(x, y);
    for (const OutputImageParam& side : std::vector<OutputImageParam>{a, b, out})
      side.dim(0).set_bounds(0, 64).dim(1).set_bounds(0, 64).set_stride(64);

    const bool has_lanes = get_target().has_feature(Target::CUDA);
    const auto spread = [&](Stage stage, const Var& lane) {
      return has_lanes ? stage.gpu_lanes(lane) : stage.gpu_threads(lane);
    };
    const RVar ro("ro"), ri("ri");
    out.tile(x, y, xi, yi, 64, 4).split(xi, xo, xi, 32).unroll(xo).unroll(yi).gpu_blocks(x, y);
    spread(out, xi);
    total.compute_at(out, x).split(x, xo, xi, 32, TailStrategy::RoundUp).unroll(xo).unroll(y);
    spread(total, xi);
    total.update()
        .split(x, xo, xi, 32, TailStrategy::RoundUp)
        .split(r, ro, ri, 32)
        .reorder(xi, xo, y, ri, ro)
        .unroll(xo)
        .unroll(y)
        .unroll(ri, 4);
    spread(total.update(), xi);
    Func row = b.in().compute_at(total, ro);
    spread(row.unroll(row.args()[1]), row.args()[0]);
    for (Func held : {total, row})
      held.store_in(has_lanes ? MemoryType::Register : MemoryType::GPUShared);
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Camera, camera)
HALIDE_REGISTER_GENERATOR(Rescale, rescale)
HALIDE_REGISTER_GENERATOR(Inpaint, inpaint)
HALIDE_REGISTER_GENERATOR(Defocus, defocus)
HALIDE_REGISTER_GENERATOR(SeparableLayer, separable_layer)
HALIDE_REGISTER_GENERATOR(Fourier, fourier)
HALIDE_REGISTER_GENERATOR(WarpProduct, warp_product)

namespace {

PROGRAM(camera, OnCpuAndGpu) {
  Buffer<uint8_t> photo(64, 36, 3);
  create_callable_from_generator(target, "camera")(noise(UInt(16), {160, 80}, 1024),
                                                   noise(Float(32), {4, 3}), 1.5f, 25, photo);
  keep("photo", photo);
}

PROGRAM(rescale, Once) {
  const Callable shrink = create_callable_from_generator(
      target, "rescale", {{"source.type", "uint8"}, {"result.type", "uint8"}});
  const Buffer<uint8_t> planar = noise(UInt(8), {50, 40, 3});
  Buffer<uint8_t> small(20, 16, 3), packed = Buffer<uint8_t>::make_interleaved(20, 16, 3);
  Buffer<uint8_t> source = Buffer<uint8_t>::make_interleaved(50, 40, 3);
  source.copy_from(planar);
  shrink(planar, 0.4f, small);
  shrink(source, 0.4f, packed);
  keep("shrunk", Realization({small, packed}), 0.005);
}

PROGRAM(inpaint, OnCpuAndGpu) {
  Buffer<float> out(48, 32, 3);
  create_callable_from_generator(target, "inpaint")(noise(Float(32), {48, 32, 4}), out);
  keep("out", out);
}

PROGRAM(defocus, OnCpuAndGpu) {
  Buffer<float> out(32, 24, 3);
  create_callable_from_generator(target, "defocus")(
      noise(UInt(8), {32, 24, 3}), noise(UInt(8), {32, 24, 3}, 256, 2), 8, 3, 6, out);
  keep("out", out);
}

PROGRAM(separable_layer, OnCpuAndGpu) {
  const Callable layer = create_callable_from_generator(target, "separable_layer");
  for (const int copies : {1, 2}) {
    Buffer<float> out(16, 8, 12, 2);
    layer(noise(Float(32), {16, 8, 12, 2}), noise(Float(32), {copies, 16, 3, 3}, 1, 2),
          noise(Float(32), {16, 16}, 1, 3), out);
    keep("out", out);
  }
}

PROGRAM(fourier, OnCpuAndGpu) {
  Buffer<float> re(12, 8), im(12, 8);
  create_callable_from_generator(target, "fourier")(noise(Float(32), {12, 8, 2}), re, im);
  keep("spectrum", Realization({re, im}));
}

PROGRAM(warp_product, OnGpu) {
  Buffer<int> out(64, 64);
  create_callable_from_generator(target, "warp_product")(noise(Int(32), {64, 64}),
                                                         noise(Int(32), {64, 64}, 256, 2), out);
  keep("out", out);
}

}  // namespace
