// The example generators under their hand schedules, at small sizes.
#include "Halide.h"
// Halide.h comes first, so that it can be precompiled.
#include <fstream>

#include "programs.h"

namespace {

using namespace Halide;
using namespace programs;

const std::vector<int> kGrey{136, 72}, kColour{136, 72, 3};

struct Workload {
  std::string name;
  Buffer<> out;
  double tolerance;
  GeneratorParamsMap settings = {};
  // What makes the `.pipe` file say the same as the settings.
  std::map<std::string, std::string> edits = {};
};

#ifdef PIPE_FOLDER
template <typename T>
void bind(Parameter parameter, const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    parameter.set_scalar(value);
  } else {
    parameter.set_buffer(value);
  }
}

// The result of the workload's `.pipe` file, in place of the generator's.
template <typename... Args>
void run_pipe(const Workload& workload, const std::vector<std::string>& names,
              const Args&... args) {
  std::ifstream file(PIPE_FOLDER "/" + workload.name + ".pipe");
  std::string text(std::istreambuf_iterator<char>(file), {});
  for (const auto& [old, fresh] : workload.edits) text.replace(text.find(old), old.size(), fresh);
  const Pipeline pipeline = Pipeline::parse(text);
  auto name = names.begin();
  (bind(pipeline.parameter(*name++), args), ...);
  pipeline.realize(workload.out, Target("reference"));
}
#endif

template <typename... Args>
void run(const Target& target, const Workload& workload,
         [[maybe_unused]] const std::vector<std::string>& names, const Args&... args) {
#ifdef PIPE_FOLDER
  if (std::getenv("PROGRAMS_USE_PIPE_FILES") != nullptr) {
    run_pipe(workload, names, args...);
    return keep("out", workload.out, workload.tolerance);
  }
#endif
  create_callable_from_generator(target, workload.name, workload.settings)(args..., workload.out);
  keep("out", workload.out, workload.tolerance);
}

Buffer<> floats(const std::vector<int>& extents, unsigned seed = 1) {
  return noise(Float(32), extents, 1, seed);
}

PROGRAM(blur, OnCpuAndGpu) {
  run(target, {"blur", Buffer<uint16_t>(kGrey), 0}, {"image"}, noise(UInt(16), {144, 74}, 4096));
}

PROGRAM(unsharp, OnCpuAndGpu) {
  run(target, {"unsharp", floats(kColour), 0}, {"image"}, floats(kColour));
}

PROGRAM(harris, OnCpuAndGpu) {
  run(target, {"harris", floats({130, 66}), 0}, {"image"}, floats(kColour));
}

PROGRAM(stencil_chain, OnCpuAndGpu) {
  const Workload shortened{"stencil_chain",
                           Buffer<uint16_t>(kGrey),
                           0,
                           {{"length", "9"}},
                           {{"output out", "output s9"}}};
  run(target, shortened, {"image"}, noise(UInt(16), kGrey, 65536));
}

// Integers that come from floats may differ by one.
PROGRAM(hist, OnCpuAndGpu) {
  run(target, {"hist", Buffer<uint8_t>(kColour), 0.012}, {"image"}, noise(UInt(8), kColour));
}

PROGRAM(max_filter, OnCpuAndGpu) {
  run(target, {"max_filter", floats({70, 40, 3}), 0}, {"image"}, floats({70, 40, 3}));
}

PROGRAM(nl_means, OnCpuAndGpu) {
  run(target, {"nl_means", floats({40, 20, 3}), 1e-4}, {"image", "patch", "search", "sigma"},
      floats({40, 20, 3}), 5, 3, 0.5f);
}

PROGRAM(iir_blur, OnCpuAndGpu) {
  run(target, {"iir_blur", floats(kColour), 0}, {"image", "alpha"}, floats(kColour), 0.3f);
}

PROGRAM(conv_layer, OnCpuAndGpu) {
  const Workload small{"conv_layer",
                       floats({128, 5, 4, 2}),
                       0,
                       {{"width", "5"}, {"height", "4"}, {"batch", "2"}},
                       {{"102, 82, 5", "7, 6, 2"}, {"100, 80, 5", "5, 4, 2"}}};
  run(target, small, {"features", "weights", "bias"}, floats({128, 7, 6, 2}),
      floats({128, 3, 3, 128}, 2), floats({128}, 3));
}

PROGRAM(bilateral_grid, OnCpuAndGpu) {
  run(target, {"bilateral_grid", floats(kGrey), 0}, {"image", "bin_width"}, floats(kGrey), 0.1f);
}

PROGRAM(bgu, OnCpuAndGpu) {
  run(target, {"bgu", floats(kColour), 2e-3}, {"source", "target", "image", "bin_width", "cell"},
      floats({68, 36, 3}, 2), floats({68, 36, 3}, 3), floats(kColour), 0.25f, 16);
}

PROGRAM(slice, OnCpuAndGpu) {
  Buffer<float> grid = floats({5, 3, 9, 12});
  grid.for_each_value([](float& value) { value *= 0.6f; });
  run(target, {"slice", Buffer<uint8_t>(kColour), 0.004}, {"grid", "image"}, grid,
      noise(UInt(8), kColour));
}

PROGRAM(local_laplacian, OnCpuAndGpu) {
  run(target, {"local_laplacian", Buffer<uint16_t>(kColour), 2e-4},
      {"image", "levels", "alpha", "beta"}, noise(UInt(16), kColour, 65536), 4, 0.3f, 0.9f);
}

}  // namespace
