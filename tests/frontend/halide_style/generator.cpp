// A generator that uses many of the spellings that Halide's users write.
#include "Halide.h"
#include "halide_trace_config.h"

namespace {

using namespace Halide;
using namespace Halide::ConciseCasts;

Var x, y, c("c"), xi("xi"), yi("yi");

class Average : public Halide::Generator<Average> {
 public:
  GeneratorParam<LoopLevel> level{"level", LoopLevel::inlined()};
  GeneratorParam<Type> wide{"wide", UInt(16)};
  Input<Func> source{"source"};
  Input<int32_t> radius{"radius"};
  Output<Func> result{"result"};

  void generate() {
    Halide::RDom r(-radius, 2 * radius + 1, "window");
    total(x, _) += cast(wide, source(x + r, _));
    result(x, _) = cast(source.type(), total(x, _) / (2 * radius + 1));
  }
  void schedule() { total.compute_at(level); }

 private:
  Func total{"total"};
};

enum class Rounding { Down, Nearest };

class Brighten : public Halide::Generator<Brighten> {
 public:
  GeneratorParam<int> taps{"taps", 3, 1, 9};
  GeneratorParam<float> limit{"limit", 255.0f};
  GeneratorParam<bool> fancy{"fancy", true};
  GeneratorParam<Rounding> rounding{
      "rounding", Rounding::Nearest, {{"down", Rounding::Down}, {"nearest", Rounding::Nearest}}};

  Input<float> gain{"gain", 1.0f, 0.0f, 8.0f};
  Input<Buffer<void, 3>> input{"input"};
  Input<bool> invert{"invert"};
  Output<Buffer<uint8_t, 3>> output{"output"};
  Output<Buffer<int32_t>> total{"total", 0};

  void generate() {
    Func clamped = BoundaryConditions::repeat_edge(input, {{0, input.width()}, {Expr(), Expr()}});
    auto average = create<Average>();
    average->apply(clamped, taps / 2);

    Buffer<float> bias(3);
    for (int i = 0; i < taps; i++) bias(i) = static_cast<float>(i);
    Expr value = min(average->result(x, y, c) * gain + bias(c), limit);
    if (rounding == Rounding::Nearest && fancy) value += 0.5f;
    Func shaded("shaded");
    shaded(x, y, c) = select(invert, limit - value, clamp(value, 0.0f, limit));
    Func result;
    result(x, y, c) = u8_sat(mux(c, {shaded(x, y, 0), shaded(x, y, 1), shaded(x, y, 2)}));
    output = result;

    RDom all(input);
    total() = sum(i32(input(all.x, all.y, all[2])));

    input.set_estimates({{0, 640}, {0, 480}, {0, 3}});
    input.dim(2).set_bounds(0, 3).dim(0).set_stride(Expr());
    gain.set_estimate(2);
    output.set_estimates({{0, 640}, {0, 480}, {0, 3}});
    output.dim(2).set_bounds(0, input.channels());
    output.bound(c, 0, 3);

    Trace::FuncConfig config;
    config.pos = {10, 20};
    config.labels = {{"output", {0, -4}}};
    output.add_trace_tag(config.to_trace_tag());

    if (using_autoscheduler()) return;
    if (get_target().has_gpu_feature()) {
      output.reorder(c, x, y).unroll(c).gpu_tile(x, y, xi, yi, 16, taps + 1);
      average->level.set({output, xi});
    } else {
      const int width = natural_vector_size<float>();
      output.reorder(c, x, y).unroll(c).split(y, y, yi, taps).parallel(y).vectorize(x, width);
      output.specialize(invert).never_partition(x, y);
      input.in().compute_at(output, y).prefetch(input, _1, _1, 2);
      input.in().compute_root().vectorize(_0, width, TailStrategy::GuardWithIf);
      average->level.set(LoopLevel(output, yi));
    }
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Brighten, brighten)
HALIDE_REGISTER_GENERATOR(Average, average, AverageStub);
