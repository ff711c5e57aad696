// Generators, parameters, targets and the ways to run and compile.
#include "Halide.h"
// Halide.h comes first, so that it can be precompiled.
#include <fstream>

#include "HalideBuffer.h"
#include "halide_benchmark.h"
#include "halide_image_io.h"
#include "halide_trace_config.h"
#include "programs.h"

using programs::keep;
using programs::keep_text;
using programs::noise;
using programs::scratch_path;

// Generators often do without `using namespace Halide`.
namespace {

using Halide::_;
Halide::Var x("x"), y("y"), c("c"), xi("xi"), yi("yi");

enum class Style { Plain, Tiled };
enum Window { Box, Tent };

Halide::Func weighted(Halide::Func source, Halide::Expr weight) {
  Halide::Func result;
  result(x, y, _) = source(x, y, _) * weight;
  return result;
}

void promise_alignment(Halide::OutputImageParam buffer) {
  buffer.set_host_alignment(16).dim(0).set_min(0).dim(1).set_min(0);
}

class Smooth : public Halide::Generator<Smooth> {
 public:
  GeneratorParam<LoopLevel> level{"level", LoopLevel::inlined()};
  GeneratorParam<Type> wide{"wide", Int(32)};
  Input<Func> source{"source", UInt(8), 3};
  Input<int> radius{"radius", 1, 0, 4};
  Output<Func> result{"result", 3};

  void generate() {
    RDom r(-radius, 2 * radius + 1);
    total(x, y, c) += cast(wide, source(x + r, y, c));
    result(x, y, c) = cast(source.type().with_bits(16), total(x, y, c));
  }
  void schedule() { total.compute_at(level); }

 private:
  Func total;
};

class Develop : public Halide::Generator<Develop> {
 public:
  GeneratorParam<Style> schedule{
      "schedule", Style::Tiled, {{"plain", Style::Plain}, {"tiled", Style::Tiled}}};
  GeneratorParam<Window> window{"window", Box, {{"box", Box}, {"tent", Tent}}};
  GeneratorParam<int> levels{"levels", 2, 1, 8};
  GeneratorParam<uint8_t> side{"side", 8};
  GeneratorParam<uint32_t> rounds{"rounds", 2};
  GeneratorParam<float> bias{"bias", 0.5f};
  GeneratorParam<bool> flip{"flip", false};
  Input<Buffer<void, 3>> input{"input"};
  Input<Buffer<float>> gains{"gains", 1};
  Input<float> strength{"strength", 1.0f, 0.0f, 4.0f};
  Input<uint8_t[2]> limits{"limits"};
  Output<Buffer<>> output{"output", 3};
  Output<int> corner{"corner"};

  void generate() {
    Func edge = Halide::BoundaryConditions::repeat_edge(input);
    auto smooth = create<Smooth>();
    smooth->apply(edge, 2);
    std::vector<Func> stages(levels);
    const int divisors[] = {5, 7};
    stages[0](x, y, c) = cast<float>(smooth->result(x, y, c)) / divisors[window] + bias;
    for (int i = 1; i < levels; i++) stages[i] = weighted(stages[i - 1], strength * gains(i));
    Expr value = stages[levels - 1](flip ? input.width() - 1 - x : Expr(x), y, c);
    for (uint32_t i = 0; i < rounds; i++) value = max(value - levels, bias) * (1.0f + bias);
    value += std::sqrt(static_cast<float>(levels * 2)) + std::max<int>(levels, 3) + (1 << levels);
    output(x, y, c) = saturating_cast(output.type(), clamp(value, limits[0], limits[1]));
    corner() = cast<int>(input(input.left(), input.top(), 0)) + input.right() + input.bottom() +
               input.dimensions() + output.channels();

    promise_alignment(input);
    promise_alignment(output);
    output.dim(2).set_bounds(0, 3).set_extent(input.dim(2).extent());
    input.dim(0).set_estimate(0, 640).dim(1).set_estimate(0, 480).dim(2).set_estimate(0, 3);
    strength.set_estimate(1.0f);
    output.set_estimate(x, 0, 640).set_estimate(y, 0, 480).set_estimate(c, 0, 3);
    Halide::Trace::FuncConfig config;
    config.pos.x = 100;
    config.strides = {{1, 0}, {0, 1}};
    config.labels = {{"input"}};
    input.add_trace_tag(config.to_trace_tag());
    Halide::Trace::GlobalConfig global;
    global.auto_layout = true;
    output.add_trace_tag(global.to_trace_tag());
    if (using_autoscheduler()) return;

    switch (schedule) {
      case Style::Plain: break;
      case Style::Tiled:
        if (get_target().has_feature(Target::HVX)) {
          output.hexagon().prefetch(input, y, y, 2);
        } else if (get_target().has_gpu_feature()) {
          output.gpu_tile(x, y, xi, yi, side + 0, 2 * side / 2);
        } else {
          output.tile(x, y, xi, yi, side + 0, levels).vectorize(xi, natural_vector_size(Float(64)));
        }
        smooth->level.set({output, xi});
        get_pipeline().outputs()[0].specialize(strength == 1);
    }
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Develop, develop)

namespace {

using namespace Halide;

bool was_written(const std::string& name) {
  return std::ifstream(scratch_path(name)).peek() != EOF;
}

PROGRAM(generators, OnCpuAndGpu) {
  const GeneratorParamsMap settings{{"input.type", "uint8"}, {"output.type", "uint16"},
                                    {"window", "tent"},      {"flip", "true"},
                                    {"levels", "3"},         {"bias", "0.25"}};
  const Callable develop = create_callable_from_generator(target, "develop", settings);
  Buffer<uint16_t> output(24, 16, 3);
  Buffer<int> corner = Buffer<int>::make_scalar();
  develop(noise(UInt(8), {24, 16, 3}), noise(Float(32), {3}), 1.5f, uint8_t{20}, uint8_t{200},
          output, corner);
  keep("output", output, 0.005);
  keep("corner", corner);
  KEEP_REFUSAL(create_callable_from_generator(target, "develop", {{"levels", "9"}}));
  KEEP_REFUSAL(create_callable_from_generator(target, "develop", {{"unknown", "1"}}));
  KEEP_REFUSAL(create_callable_from_generator(target, "develop"));
}

// Schedules that an autoscheduler wrote find their Funcs by number and their loops by position.
PROGRAM(reflection, Once) {
  ImageParam image(Float(32), 2, "image"), extra(Float(32), 1, "extra");
  Func edge = BoundaryConditions::repeat_edge(image), zed("zed"), alpha("alpha"), last("last");
  RDom r(0, 3, 0, 2, "window");
  zed(x, y) = edge(x, y) * extra(x);
  alpha(x, y) = 0.0f;
  alpha(x, y) += edge(x + r.x, y + r.y);
  last(x, y) = zed(x, y) + sum(alpha(x + r.x, y + r.y));
  Pipeline pipeline(last);
  std::string order;
  for (size_t i = 0; order.find("last") == std::string::npos; ++i) {
    const std::string name = pipeline.get_func(i).name();
    order += name.substr(0, std::min<size_t>(4, name.find_first_of("$_"))) + " ";
  }
  keep_text("get_func", order);

  Stage update = alpha.update(0).split(x, x, xi, 4);
  order.clear();
  for (const auto& loop : update.get_schedule().dims())
    order += loop.var.substr(loop.var.find_last_of(".$") + 1) + " ";
  keep_text("dims", order);
  const RVar first(update.get_schedule().dims()[0].var);
  const Var row(last.get_schedule().dims()[1].var);
  update.unroll(VarOrRVar(first));
  alpha.compute_at(last, row);
  image.set(noise(Float(32), {8, 8}));
  extra.set(noise(Float(32), {8}));
  keep("last", pipeline.realize({8, 8}));

  const FuncRef call = alpha(x, y);
  KEEP_NUMBER(call.size() + 10 * alpha.num_update_definitions() + 100 * alpha.dimensions());
  KEEP_NUMBER(alpha.defined() && !Func().defined() && alpha.types()[0] == alpha.type());
  KEEP_NUMBER(alpha.args()[1].same_as(y) && Var(_3).is_implicit());
  order.clear();
  for (const Argument& argument : last.infer_arguments()) order += argument.name + " ";
  keep_text("arguments", order);
  const Parameter parameter = image.parameter();
  KEEP_NUMBER(parameter.is_buffer() && parameter.dimensions() == 2);
}

PROGRAM(types_and_targets, Once) {
  KEEP_NUMBER(Bool().bits() + Handle().bits() + type_of<float16_t>().bits() + Int(8).bytes());
  KEEP_NUMBER(Bool().is_uint() + 2 * Handle().is_handle() + 4 * Int(8).is_int());
  KEEP_NUMBER(type_of<bfloat16_t>().is_float() + 2 * (type_of<void*>() == Handle()));
  KEEP_NUMBER(Float(32).can_represent(UInt(16)) + 2 * Int(16).can_represent(UInt(16)));
  Target desktop(Target::Linux, Target::X86, 64), phone(Target::Android, Target::ARM, 64);
  const std::vector<Target::Feature> vectors{Target::SSE41, Target::AVX, Target::AVX2};
  KEEP_NUMBER(desktop.natural_vector_size<float>() + phone.natural_vector_size<uint8_t>());
  desktop.set_features(vectors);
  KEEP_NUMBER(desktop.natural_vector_size<uint16_t>());
  KEEP_NUMBER(desktop.with_feature(Target::AVX512_Skylake).natural_vector_size<uint8_t>());
  desktop.set_feature(Target::CUDA);
  desktop.set_features(
      {Target::CUDACapability61, Target::StrictFloat, Target::Debug, Target::Profile});
  keep_text("to_string", desktop.without_feature(Target::AVX).to_string());
  keep_text("parsed", Target("arm-32-android-opencl").to_string());
  KEEP_NUMBER(desktop.features_all_of(vectors) && !phone.features_any_of(vectors));
  KEEP_NUMBER(phone.with_feature(Target::OpenCL).supports_type(Float(64)));
  KEEP_NUMBER(desktop.supports_type(Float(64), DeviceAPI::CUDA) +
              2 * phone.supports_type(Int(64), DeviceAPI::OpenCL));
  KEEP_NUMBER(desktop.supports_device_api(DeviceAPI::Host) && desktop.has_gpu_feature());
  KEEP_NUMBER(phone.with_feature(Target::Metal).has_gpu_feature() && phone.arch == Target::ARM);
  KEEP_NUMBER(phone.features_any_of(
      {Target::D3D12Compute, Target::Vulkan, Target::WebGPU, Target::ARMv7s}));
  KEEP_NUMBER(phone.os == Target::IOS || phone.os == Target::OSX || phone.os == Target::Windows);
  KEEP_NUMBER(get_target_from_environment().arch == get_host_target().arch);
  KEEP_NUMBER(get_jit_target_from_environment().has_gpu_feature());
  KEEP_REFUSAL(Target("host-nonsense"));
}

PROGRAM(buffers, OnCpuAndGpu) {
  Buffer<int, 2> data(6, 4), out(4, 4);
  data.for_each_element([&](int i, int j) { data(i, j) = i + 10 * j; });
  Func doubled = lambda(x, y, data(x, y) * 2);
  if (target.has_gpu_feature()) doubled.gpu_tile(x, y, xi, yi, 2, 2);
  doubled.compile_jit(target);
  data.set_host_dirty();
  KEEP_NUMBER(data.host_dirty() && !data.has_device_allocation());
  if (target.has_gpu_feature()) data.copy_to_device(target);
  doubled.realize(out, target);
  out.device_sync();
  KEEP_NUMBER(out.device_dirty() + 2 * out.has_device_allocation());
  keep("first", out);
  data.for_each_value([](int& value) { value = -value; });
  data.set_host_dirty();
  doubled.realize(out, target);
  keep("after a change", out);

  Runtime::Buffer<int> plain = *data.get();
  KEEP_NUMBER(data.get()->width() + data.raw_buffer()->dim[1].stride +
              plain.raw_buffer()->dimensions);
  plain.crop(0, 2, 3);
  plain.transpose(0, 1);
  keep("views", Buffer<int>(plain.sliced(1, 3).copy()));
  KEEP_NUMBER(plain.number_of_elements() + plain.size_in_bytes() + plain.top() + plain.channels());
}

PROGRAM(running, Once) {
  ImageParam image(UInt(8), 2, "image");
  Param<float> gain("gain");
  gain.set_range(0.0f, 4.0f);
  Func out("out");
  out(x, y) = cast<uint8_t>(min(image(x, y) * gain, 255));
  const Buffer<uint8_t> input = noise(UInt(8), {16, 8});
  Buffer<uint8_t> result(16, 8);
  const Callable callable = out.compile_to_callable({image, gain});
  const auto call = callable.make_std_function<Buffer<uint8_t>, float, Buffer<uint8_t>>();
  KEEP_NUMBER(Tools::benchmark(1, 2, [&] { call(input, 1.5f, result); }) > 0);
  keep("callable", result);
  KEEP_REFUSAL(callable(input, 5.0f, result));
  KEEP_NUMBER(evaluate<int>(print(Expr(6) * 7, "is the answer")));
  KEEP_NUMBER(evaluate_may_gpu<float>(sqrt(Expr(2.25f))));

  Tools::save_image(result, scratch_path("result.pgm"));
  const Buffer<uint8_t> loaded = Tools::load_image(scratch_path("result.pgm"));
  const Buffer<float> scaled = Tools::load_and_convert_image(scratch_path("result.pgm"));
  keep("saved and loaded", Realization({loaded, scaled}));

  out.print_loop_nest();
  out.compile_to_lowered_stmt(scratch_path("out.html"), {image, gain}, HTML);
  out.compile_to_static_library(scratch_path("library"), {image, gain}, "brighten");
  out.compile_to_file(scratch_path("object"), {image, gain}, "brighten");
  const Module module = out.compile_to_module(out.infer_arguments(), "brighten");
  keep_text("module", module.name());
  for (const char* file : {"out.html", "library.a", "library.h", "object.o", "object.h"})
    KEEP_NUMBER(was_written(file));

  Func traced = lambda(x, x + 1);
  keep("traced", traced.trace_loads().trace_stores().realize({1}));
  try {
    Func().realize({1});
  } catch (const CompileError&) {
    keep_text("CompileError", "caught");
  }
}

PROGRAM(autoscheduling, Once) {
  ImageParam image(Int(32), 2, "image");
  image.set(noise(Int(32), {66, 66}));
  image.set_estimates({{0, 66}, {0, 66}});
  Func across("across"), out("out");
  across(x, y) = image(x, y) + image(x + 2, y);
  out(x, y) = across(x, y) - across(x, y + 2);
  out.set_estimates({{0, 64}, {0, 64}});
  load_plugin("autoschedule_mullapudi2016");
  Pipeline pipeline(out);
  const AutoSchedulerResults chosen = pipeline.apply_autoscheduler(
      target, AutoschedulerParams("Mullapudi2016", {{"parallelism", "2"}}));
  KEEP_NUMBER(chosen.schedule_source.empty());
  keep("out", pipeline.realize({64, 64}, target));
}

PROGRAM(requirements, Once) {
  Param<int> radius("radius", 3), count("count", 1);
  Pipeline pipeline(lambda(x, x * require(radius % 2 == 1, radius, "even radius", radius)));
  pipeline.add_requirement(count > 0, "no count");
  keep("met", pipeline.realize({2}));
  count.set(0);
  KEEP_REFUSAL(pipeline.realize({2}));
  count.set(1);
  radius.set(4);
  KEEP_REFUSAL(pipeline.realize({2}));
}

// No scan: for two spellings of one scan, Halide gives two gradients.
PROGRAM(derivatives, Once) {
  const Buffer<float> data = noise(Float(32), {12, 6}), taps = noise(Float(32), {3}, 1, 2);
  Param<float> gain("gain", 0.7f);
  Func edge = BoundaryConditions::repeat_edge(data), smooth, coarse, warped, loss;
  RDom r(-1, 3), all(0, 6, 0, 6);
  smooth(x, y) += taps(r + 1) * edge(x + r, y);
  coarse(x, y) = tanh(smooth(2 * x, y) * gain) + sqrt(smooth(2 * x + 1, y) + 1);
  warped(x, y) = max(coarse(clamp(cast<int>(data(x, y) * 6), 0, 5), y), 1.5f) / (1 + data(x, y));
  loss() += pow(warped(all.x, all.y), 2);
  const Derivative d = propagate_adjoints(loss);
  keep("of a Func", d(coarse).realize({6, 6}));
  keep("of an image", d(data).realize({12, 6}));
  keep("of a filter", d(taps).realize({3}));
  keep("of a parameter", d(gain).realize());
}

}  // namespace
