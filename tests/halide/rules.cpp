// The rules of arithmetic and of definitions.
#include "Halide.h"
// Halide.h comes first, so that it can be precompiled.
#include "programs.h"

namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;
using namespace programs;

const Var x("x"), y("y"), c("c"), xo("xo"), xi("xi");

// Expressions that are computed by one pipeline, each kept under its own text.
class Batch {
 public:
  void add(const std::string& name, const Expr& value, double tolerance = 0) {
    names_.emplace_back(name, tolerance);
    values_.push_back(value);
  }
  void run(const std::vector<Var>& vars, const std::vector<int>& extents, const Target& target) {
    Func all;
    all(vars) = Tuple(values_);
    if (target.has_gpu_feature()) all.gpu_tile(x, xi, 4, TailStrategy::GuardWithIf);
    const Realization results = all.realize(extents, target);
    for (size_t i = 0; i < names_.size(); ++i) keep(names_[i].first, results[i], names_[i].second);
  }

 private:
  std::vector<std::pair<std::string, double>> names_;
  std::vector<Expr> values_;
};
#define ADD(...) batch.add(prefix + #__VA_ARGS__, __VA_ARGS__)
#define ADD_ROUGH(...) batch.add(prefix + #__VA_ARGS__, __VA_ARGS__, 2e-4)

// `n` and `f` give an int and a float, which the compiler may or may not know.
template <typename Whole, typename Real>
void add_examples(Batch& batch, bool on_gpu, Whole n, Real f) {
  const std::string prefix;
  const Expr yes = n(1) > 0;
  // clang-format off
  ADD(u8(n(200)) + u8(100)); ADD(u8(n(200)) + i8(0)); ADD(u16(n(200)) + i8(-1));
  ADD(u32(n(7)) * i16(-3)); ADD(i64(n(7)) + f(0.5f)); ADD(f(0.25f) + Expr(0.5));
  ADD(u8(n(200)) < i8(1)); ADD(min(u8(n(200)), i16(-4))); ADD(max(u8(n(200)), f(3.5f)));
  ADD(u8(n(200)) + 100); ADD(u8(n(200)) + Expr(100)); ADD(3 - u16(n(4))); ADD(u8(n(2)) * 1.5f);
  ADD(n(-7) / 2); ADD(n(-7) / n(-2)); ADD(7 / n(-2)); ADD(n(-7) % 2); ADD(n(-7) % n(-2));
  ADD(n(5) / n(0)); ADD(n(5) % n(0)); ADD(u8(n(5)) / u8(n(0))); ADD(f(7.0f) % -2.0f);
  ADD(i8(n(-128)) / i8(n(-1))); ADD(i16(n(32767)) + 1); ADD(u32(n(0)) - 1); ADD(-u8(n(1)));
  ADD(u8(n(255)) << 1); ADD(u8(n(255)) << Expr(1)); ADD(n(-7) >> 1); ADD(8 << n(-1));
  ADD(n(8) >> n(-1)); ADD(i8(n(-64)) >> u16(n(2))); ADD(u16(n(0xF0F)) & u8(n(0x3C)));
  ADD(n(12) | 3); ADD(n(12) ^ n(5)); ADD(~u8(n(5))); ADD(!yes || (yes && n(2) != 3));
  ADD(cast<uint8_t>(n(300))); ADD(cast<int>(f(-2.7f))); ADD(cast<bool>(n(1))); ADD(f32(yes));
  ADD(cast(UInt(64), n(-1))); ADD(f64(n(3)) / 7); ADD(f32(u64(n(-1))));
  ADD(saturating_cast<uint8_t>(n(300))); ADD(u8_sat(n(-5))); ADD(u8_sat(f(3.9f)));
  ADD(i8_sat(u8(n(200)))); ADD(u16_sat(f(1e9f))); ADD(i16_sat(n(-40000))); ADD(u32_sat(n(-1)));
  ADD(i32_sat(f(3e9f))); ADD(i32_sat(u32(n(-1)))); ADD(u64_sat(n(-1))); ADD(i64_sat(u64(n(-1))));
  ADD(saturating_cast(Int(8), f(-300.5f)));
  ADD(reinterpret<uint32_t>(f(1.0f))); ADD(reinterpret(Float(32), n(0x40490FDB)));
  ADD(abs(i8(n(-128)))); ADD(abs(f(-2.5f))); ADD(absd(i8(n(-100)), i8(100))); ADD(abs(n(-3)));
  ADD(absd(f(1.0f), f(3.5f))); ADD(absd(u8(n(3)), u16(n(300)))); ADD(round(f(2.5f)));
  ADD(round(f(-3.5f))); ADD(round(n(3))); ADD(floor(f(-0.5f))); ADD(ceil(f(1.25f)));
  ADD(trunc(f(-1.75f))); ADD(floor(u8(n(3)))); ADD(sqrt(n(16))); ADD(sqrt(f64(n(2))));
  ADD(pow(u8(n(20)), 2)); ADD(pow(f(2.0f), -2)); ADD(pow(n(3), 0)); ADD(pow(f(0.0f), f(0.0f)));
  ADD(pow(f(0.0f), f(2.5f))); ADD(pow(f(-2.0f), f(3.0f))); ADD(pow(n(2), f(0.5f)));
  ADD(is_nan(strict_float(sqrt(f(-2.0f))))); ADD(strict_float(f(1e8f) + 1.0f - f(1e8f)));
  ADD(lerp(u8(n(0)), u8(255), 0.5f)); ADD(lerp(u8(n(0)), u8(255), u8(n(128))));
  ADD(lerp(i8(n(-100)), i8(100), u8(n(64)))); ADD(lerp(u16(n(9)), 60000, u8(n(200))));
  ADD(lerp(u8(n(9)), u8(200), u16(n(40000)))); ADD(lerp(f(1.0f), f(3.0f), u8(n(51))));
  ADD(lerp(f(1.0f), f(3.0f), f(0.25f))); ADD(lerp(0, f(8.0f), f(0.25f)));
  ADD(lerp(n(-50), n(1000), u16(n(1234)))); ADD(lerp(u32(n(5)), u32(n(-1)), u32(n(77777))));
  ADD(select(yes, 300, u8(1))); ADD(select(!yes, 300, u8(1))); ADD(select(yes, 1, f(2.5f)));
  ADD(select(!yes, 1, n(2) == 2, 2, 3)); ADD(mux(n(-1), {4, 5})); ADD(mux(u8(n(1)), {4, 5, 6}));
  ADD(clamp(n(5), 7, 3)); ADD(clamp(u8(n(9)), 10, 255)); ADD(clamp(f(1.5f), 0, 1));
  ADD(clamp(i16(n(-9)), u8(n(1)), u8(n(4)))); ADD(min(n(4), n(2), 3)); ADD(max(1, n(2), f(2.5f)));
  ADD(likely(n(3))); ADD(unsafe_promise_clamped(n(3), 0, 5));
  ADD(div_round_to_zero(n(-7), n(2))); ADD(mod_round_to_zero(n(-7), n(2))); ADD(fract(f(-1.25f)));
  ADD(widening_mul(i8(n(-9)), u8(200))); ADD(widening_sub(u8(n(1)), u8(9))); ADD(halving_sub(i8(n(-9)), i8(120)));
  ADD(saturating_add(u8(n(200)), u8(99))); ADD(rounding_halving_add(u8(n(255)), u8(254)));
  ADD(rounding_shift_right(i16(n(-24)), 4)); ADD(widening_shift_left(u8(n(200)), 3));
  ADD(rounding_mul_shift_right(i16(n(-32768)), i16(-32768), 15)); ADD(mul_shift_right(u8(n(200)), u8(9), 4));
  ADD(widen_right_mul(u16(n(300)), u8(200))); ADD(select(true, n(1), 2));
  ADD(UInt(8).max() - u8(n(1))); ADD(Int(16).min() + i16(n(1))); ADD(n(1) + yes);
  if (!on_gpu) {  // Halide's OpenCL lacks these.
    ADD(popcount(n(-1))); ADD(count_leading_zeros(u16(n(1)))); ADD(count_trailing_zeros(u8(n(8))));
    ADD(print_when(!yes, n(4), "never")); ADD(require(yes, n(4), "never"));
    ADD(f32(f16(f(0.1f)))); ADD(f32(cast<bfloat16_t>(f(1.01f))));
  }
  // clang-format on
  Expr whole = n(3), byte = u8(n(250));
  whole *= Expr(1.5f);
  byte += 10;
  byte -= n(1);
  byte /= 2;
  ADD(whole);
  ADD(byte);
}

PROGRAM(examples, OnCpuAndGpu) {
  Param<int> zero("zero", 0);
  Param<float> one("one", 1.0f);
  Batch batch;
  add_examples(
      batch, target.has_gpu_feature(), [&](int n) { return zero + n; },
      [&](float f) { return one * f; });
  batch.run({x}, {1}, target.with_feature(Target::CLDoubles));
}

PROGRAM(constant_examples, Once) {
  Batch batch;
  add_examples(batch, false, [](int n) { return Expr(n); }, [](float f) { return Expr(f); });
  batch.run({x}, {1}, target);
}

PROGRAM(integer_operations, OnCpuAndGpu) {
  Buffer<int> corners(16);
  int next = 0;
  for (const int value : {0, 1, -1, 2, -2, 3, 7, -7, 100, 127, -128, 255, 256, 32767, -32768, 9999})
    corners(next++) = value;
  corners.set_host_dirty();
  Batch batch;
  const std::pair<std::string, Type> types[] = {
      {"u8 ", UInt(8)}, {"i8 ", Int(8)}, {"i16 ", Int(16)}, {"u32 ", UInt(32)}, {"i64 ", Int(64)}};
  for (const auto& [prefix, type] : types) {
    const Expr a = cast(type, corners(x)), b = cast(type, corners(y)), count = cast(type, y % 8);
    // clang-format off
    // Halide's OpenCL divides unsigned numbers by 1 in place of 0.
    batch.add(prefix + "a / b", a / (target.has_gpu_feature() && type.is_uint() ? max(b, 1) : b));
    ADD(a * b - a); ADD(a % b); ADD(a / 7 + a % 5); ADD(a >> count); ADD(absd(a, b));
    ADD((a & b) ^ (a << count)); ADD(u8_sat(a) + u8(i8_sat(b)));
    // clang-format on
    if (!target.has_gpu_feature()) ADD(popcount(a | 1));
    if (type.bits() <= 16) ADD(lerp(a, b, u8(x * y)) ^ lerp(a, b, u16(x * y * 291)));
  }
  batch.run({x, y}, {16, 16}, target);
}

PROGRAM(float_functions, OnCpuAndGpu) {
  const Buffer<float> data = noise(Float(32), {64});
  const Expr a = data(x) * 4 + 0.1f, b = data(63 - x) * 2 - 1;
  const std::string prefix;
  Batch batch;
  // clang-format off
  ADD(exp(a)); ADD(log(a)); ADD(pow(a, b)); ADD(sin(a)); ADD(cos(a)); ADD(tan(b)); ADD(sqrt(a));
  ADD(atan2(b, a)); ADD(asin(b)); ADD(tanh(b)); ADD(erf(b)); ADD(hypot(a, b)); ADD(a / 3.0f);
  ADD(a % 0.75f); ADD_ROUGH(fast_exp(b)); ADD_ROUGH(fast_log(a)); ADD_ROUGH(fast_pow(a, b));
  // clang-format on
  batch.add("fast_inverse", fast_inverse(a), 1e-3);
  batch.run({x}, {64}, target);
}

PROGRAM(refused_expressions, Once) {
  KEEP_REFUSAL(u8(1) + 300);
  KEEP_REFUSAL(u8(1) + (-1));
  keep_refusal("u8(x) < 256", [] { static_cast<void>(u8(x) < 256); });
  KEEP_REFUSAL(u8(1) & i8(1));
  KEEP_REFUSAL(clamp(u8(9), 0, 300));
  KEEP_REFUSAL(clamp(x, 0.5f, 2.0f));
  KEEP_REFUSAL(clamp(x, 0.0f, 2.0f));
  KEEP_REFUSAL(clamp(f32(x), 0, y));
  KEEP_REFUSAL(clamp(u8(x), 0, y));
  KEEP_REFUSAL(select(x > 0, u8(1), u16(1)));
  KEEP_REFUSAL(select(x > 0, x, 1.0f));
  KEEP_REFUSAL(select(x, 1, 2));
  KEEP_REFUSAL(mux(x, {u8(1), u16(1)}));
  KEEP_REFUSAL(mux(x, {f32(x), 1}));
  KEEP_REFUSAL(lerp(u8(1), u16(1), 0.5f));
  KEEP_REFUSAL(lerp(1.0f, 2.0f, x));
  KEEP_REFUSAL(reinterpret<uint8_t>(x));
  KEEP_REFUSAL(popcount(f32(x)));
  KEEP_REFUSAL(x && y);
  KEEP_REFUSAL(Expr() + 1);
  KEEP_REFUSAL(evaluate<int>(Expr(0x7FFFFFFF) + 1));
  KEEP_REFUSAL(evaluate<float>(Expr(1)));
}

PROGRAM(refused_definitions, Once) {
  const auto started = [] { return lambda(x, y, x + y); };
  RDom r(0, 4), s(0, 4);
  Func used = started(), realized = started();
  const Func user = lambda(x, used(x, x));
  realized.realize({1, 1});
  KEEP_REFUSAL(Func()(x, x) = 1);
  KEEP_REFUSAL(Func()(x + 1) = 1);
  KEEP_REFUSAL(Func()(x) = y);
  KEEP_REFUSAL(Func()(x) = r);
  KEEP_REFUSAL(Func()(x) = Func()(x));
  KEEP_REFUSAL(Func f = started(); f(x, r) = f(x, r - 1));
  KEEP_REFUSAL(Func f = started(); f(x, y) = f(x - 1, y));
  KEEP_REFUSAL(Func f = started(); f(x, y) = f(y, x));
  KEEP_REFUSAL(Func f = started(); f(x, x + 1) = 3);
  KEEP_REFUSAL(Func f = started(); f(y, 0) = 3);
  KEEP_REFUSAL(Func f = started(); f(x, 0) = y);
  KEEP_REFUSAL(Func f = started(); f(x) = 1);
  KEEP_REFUSAL(Func f = started(); f(x, y) = 1.0f);
  KEEP_REFUSAL(Func f = started(); f(x, y) += 1.0f);
  KEEP_REFUSAL(Func f = started(); f(x, y) += u8(1));
  KEEP_REFUSAL(Func f = started(); f(x, y) = Tuple(1, 2));
  KEEP_REFUSAL(Func f = started(); f(r, s) = 1);
  KEEP_REFUSAL(Func()(x) = started()(f32(x), 0));
  KEEP_REFUSAL(Func()(x) = started()(u16(x), i8(x)));
  KEEP_REFUSAL(Func()(x) = started()(u32(x), 0));
  KEEP_REFUSAL(used(x, y) += 1);
  KEEP_REFUSAL(realized(x, y) += 1);
  KEEP_REFUSAL(RDom(0, x));
  KEEP_REFUSAL(RDom(0, user(0)));
  KEEP_REFUSAL(RDom(u8(0), u16(3)));
  KEEP_REFUSAL(RDom late(0, 4); started()(late, 0) = 1; late.where(late > 1));
  KEEP_REFUSAL(sum(x));
}

PROGRAM(updates, Once) {
  Func copy, ordered, visits, swapped, started, skipped, holes, gathered;
  copy(_) = lambda(x, y, c, x + 10 * y + 100 * c)(_);
  keep("placeholder", copy.realize({2, 2, 2}));
  KEEP_NUMBER(copy.args()[2].name() == Var(_2).name());

  RDom r(1, 4), square(0, 2, 0, 2), empty(3, 0), odd(0, 5);
  ordered(x, y) = x + y;
  ordered(x, r) = ordered(x, r - 1) * 2;
  ordered(0, y) += ordered(1, y);
  ordered(x, empty) = -1;
  keep("in order", ordered.realize({3, 5}));

  visits() = 0;
  visits() = visits() * 10 + 1 + square.x + 2 * square.y;
  keep("first dimension fastest", visits.realize());

  swapped(x) = {1, 2};
  swapped(x) = {swapped(x)[1], swapped(x)[0]};
  swapped(1)[1] += 5;
  keep("tuples", swapped.realize({2}));

  Func plus, minus, times, over;
  plus(x) += u8(r);
  minus(x) -= r * x;
  times(x) *= r;
  over(x) /= f32(r);
  odd.where(odd % 2 == 0);
  odd.where(odd >= 0);
  skipped(x) += odd;
  started(x) = {plus(x), minus(x), times(x), over(x), skipped(x)};
  keep("implicit starts and where", started.realize({2}));

  Buffer<int> kept(6);
  kept.fill(7);
  holes(x) = undef<int>();
  holes(r) = select(r % 2 == 0, r, undef<int>());
  holes.realize(kept);
  keep("undef", kept);

  Buffer<uint8_t> shifted = noise(UInt(8), {3, 2});
  shifted.set_min(-1, 4);
  RDom all(shifted), deep(0, 2, 0, 2, 0, 2, 1, 2);
  gathered() = {sum(i32(shifted(all.x, all.y)) * all.x), sum(deep.x + deep.y * deep.z * deep.w)};
  keep("a buffer's domain", gathered.realize());
}

PROGRAM(partly_undefined, Once) {
  Buffer<int> first(6), second(6);
  first.fill(7);
  second.fill(8);
  Func some, pair, sum_in_place;
  some(x) = select(x % 2 == 0, x, undef<int>());
  some.realize(first);
  keep("select", first);
  pair(x) = {undef<int>(), x * 2};
  pair.realize(Realization({first, second}));
  keep("tuple", Realization({first, second}));
  sum_in_place(x) = undef<int>();
  sum_in_place(x) += select(x < 2, undef<int>(), x > 4, undef<int>(), 100);
  sum_in_place.realize(first);
  keep("inside a sum", first);
}

PROGRAM(inline_reductions, Once) {
  RDom r(0, 3), none(5, 0), far(4, 2), square(0, 3, 0, 2), s(0, 2);
  const Expr value = mux(r, {3, 1, 1});
  const std::string prefix;
  Batch batch;
  // clang-format off
  ADD(sum(u8(200 - 100 * s))); ADD(product(r + 2)); ADD(minimum(value)); ADD(maximum(value - x));
  ADD(sum(none)); ADD(product(f32(none))); ADD(minimum(u8(none))); ADD(maximum(i16(none)));
  ADD(minimum(f32(none))); ADD(maximum(f32(none))); ADD(argmin(value)[0]); ADD(argmin(value)[1]);
  ADD(argmax(-value)[0]); ADD(argmax(u8(far) * 0)[0]); ADD(argmin(abs(square.x - square.y - 1))[1]);
  ADD(sum(r, r * sum(s, s + r + x), "outer")); ADD(argmax(r, f32(r * x))[1]);
  // clang-format on
  batch.run({x}, {2}, target);
}

PROGRAM(boundaries, OnCpuAndGpu) {
  using namespace BoundaryConditions;
  Buffer<uint8_t> data = noise(UInt(8), {3, 4, 2});
  data.set_min(1, -1, 0);
  ImageParam image(UInt(8), 3);
  image.set(data);
  const Func ramp = lambda(x, y, c, x + 10 * y + 100 * c);
  const std::vector<Expr> at{x - 7, y - 5, c - 1};
  const std::string prefix;
  Batch batch;
  // clang-format off
  ADD(repeat_edge(data)(at)); ADD(repeat_image(data)(at)); ADD(mirror_image(image)(at));
  ADD(mirror_interior(image)(at)); ADD(constant_exterior(data, 9)(at));
  ADD(repeat_edge(ramp, {{0, 3}})(at)); ADD(mirror_image(ramp, {{Expr(), Expr()}, {-1, 3}})(at));
  ADD(constant_exterior(ramp, -1, {{0, image.width()}, {2, 2}})(at));
  ADD(mirror_interior(ramp, {{0, 1}, {1, 2}})(at)); ADD(repeat_image(ramp, {{2, 1}, {0, 5}})(at));
  // clang-format on
  batch.run({x, y, c}, {16, 12, 4}, target);
}

PROGRAM(random_numbers, Once) {
  const Expr e = random_float(), seeded = random_float(3);
  Func draws, summary;
  const Expr& again = e;
  draws(x) = {e, e - again, seeded, random_int(), random_uint()};
  RDom r(0, 4096);
  summary() = {minimum(draws(r)[0]) >= 0 && maximum(draws(r)[0]) < 1,
               maximum(abs(draws(r)[1])),
               round(sum(draws(r)[2]) / 4096 * 10),
               sum(i32(draws(r)[0] == draws(r)[2])) < 4,
               minimum(draws(r)[3]) < 0,
               maximum(draws(r)[4]) > Expr(0xF0000000u)};
  keep("summary", summary.realize());
  const Buffer<float> serial = draws.realize({64})[0];
  draws.vectorize(x, 8).parallel(x);
  Pipeline pipeline(draws);
  pipeline.invalidate_cache();
  const Buffer<float> parallel = pipeline.realize({64})[0];
  KEEP_NUMBER(std::equal(serial.begin(), serial.end(), parallel.begin()));
}

PROGRAM(tails, Once) {
  const std::pair<std::string, TailStrategy> tails[] = {
      {"Auto", TailStrategy::Auto},
      {"RoundUp", TailStrategy::RoundUp},
      {"GuardWithIf", TailStrategy::GuardWithIf},
      {"Predicate", TailStrategy::Predicate},
      {"PredicateLoads", TailStrategy::PredicateLoads},
      {"PredicateStores", TailStrategy::PredicateStores},
      {"ShiftInwards", TailStrategy::ShiftInwards}};
  const Buffer<int> data = noise(Int(32), {12});
  const std::string prefix;
  Batch batch;
  for (const auto& [name, tail] : tails) {
    Func f;
    f(x) = data(x) * 3;
    f.compute_root().split(x, xo, xi, 4, tail).vectorize(xi);
    batch.add(name, f(x));
  }
  batch.run({x}, {10}, target);

  const auto output = [&](TailStrategy tail) { return lambda(x, x).split(x, xo, xi, 4, tail); };
  const auto counts = [&] {
    Func f;
    RDom r(0, 10, "r");
    f(x) = 0;
    f(x) += r;
    f(data(r) % 4) += 1;
    return f;
  };
  Buffer<int> three(3), ten(10);
  const RVar r("r$x"), ro("ro"), ri("ri");
  KEEP_REFUSAL(output(TailStrategy::ShiftInwards).realize(three));
  KEEP_REFUSAL(output(TailStrategy::RoundUp).realize(ten));
  keep("cropped", output(TailStrategy::RoundUp).realize({10}));
  KEEP_REFUSAL(Func f = counts(); f.update().split(x, xo, xi, 4, TailStrategy::ShiftInwards);
               f.realize({8}));
  KEEP_REFUSAL(Func f = counts(); f.update().split(r, ro, ri, 4, TailStrategy::RoundUp);
               f.realize({8}));
  KEEP_REFUSAL(Func f = counts(); f.update(1).parallel(r); f.realize({8}));
  KEEP_REFUSAL(Func f = counts(); f.update(1).allow_race_conditions().parallel(r); f.realize({8}));
  Func guarded = counts();
  guarded.update().split(x, xo, xi, 4).split(xi, xi, c, 3).split(r, ro, ri, 4);
  guarded.update(1).atomic().parallel(r);
  keep("updates", guarded.realize({8}));
}

PROGRAM(regions, Once) {
  ImageParam in(Int(32), 1, "in");
  Func next;
  next(x) = in(x + 1);
  Buffer<int> data = noise(Int(32), {10});
  in.set(data);
  KEEP_REFUSAL(next.realize({10}));
  data.set_min(1);
  in.set(data);
  keep("just enough", next.realize({10}));
  in.reset();
  next.infer_input_bounds({10});
  KEEP_NUMBER(in.get().dim(0).min() * 100 + in.get().dim(0).max());

  Func ramp = lambda(x, y, c, x + 10 * y + 100 * c);
  const Buffer<int> dense = ramp.realize({4, 3, 2});
  KEEP_NUMBER(dense.dim(0).stride() + 10 * dense.dim(1).stride() + 100 * dense.dim(2).stride());
  Buffer<int> moved(2, 2, 1);
  moved.set_min(5, -3, 1);
  ramp.realize(moved);
  keep("mins", moved);

  Func packed = lambda(x, y, c, x + 10 * y + 100 * c);
  packed.output_buffer().dim(0).set_stride(3).dim(2).set_stride(1).set_bounds(0, 3);
  Buffer<int> interleaved = Buffer<int>::make_interleaved(4, 2, 3);
  packed.realize(interleaved);
  keep("interleaved", interleaved);
  Buffer<int> planar(4, 2, 3);
  Buffer<float> real(4, 2, 3);
  KEEP_REFUSAL(packed.realize(planar));
  KEEP_REFUSAL(ramp.realize(real));
  KEEP_REFUSAL(ramp.realize({4, 2}));
}

}  // namespace
