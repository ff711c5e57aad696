// Gets one result from a bundle, at its estimated sizes, and prints where the time went.
//
// Usage: startup_bundle BUNDLE cuda|opencl|cpu [cpu-first | awake [PRECOMPILED]]
//
// With `awake`, the device is started before the clock. PRECOMPILED is read if it exists, and
// written otherwise.
#include <bromide/runtime.h>

#include <cstdio>
#include <cstring>

#include "runtime/context.h"
#include "support/files.h"
#include "support/text.h"

using namespace bromide;

namespace {

double now_ms() { return static_cast<double>(rt::now_ns()) / 1e6; }

void measure(const std::string& path, Backend backend, const std::string& mode,
             const std::string& precompiled) {
  if (mode == "awake") rt::Context::of(backend);
  const double start = now_ms();
  ProgramOptions options;
  options.backend = backend;
  options.cpu_first = mode == "cpu-first";
  const Program program = Program::load(path, options);
  const bool offered = file_exists(precompiled) && program.set_precompiled(read_file(precompiled));

  std::vector<RawBuffer> buffers(program.parameters().size());
  std::vector<CallArgument> arguments(buffers.size());
  std::vector<size_t> uploads;
  size_t download = 0;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const ProgramParameter& parameter = program.parameters()[i];
    if (parameter.kind == ProgramParameter::Kind::Scalar) continue;
    arguments[i] = buffers[i] = RawBuffer(parameter.type, parameter.estimated_extents);
    if (parameter.kind == ProgramParameter::Kind::Output) {
      download += buffers[i].size_in_bytes();
    } else {
      std::memset(buffers[i].mutable_host(), 0x3C,
                  uploads.emplace_back(buffers[i].size_in_bytes()));
    }
  }
  program.call(arguments);
  for (const RawBuffer& buffer : buffers) buffer.copy_to_host();
  const double end = now_ms();

  const ProgramStatistics s = program.statistics();
  std::printf(
      "{\"result_at_ms\": %.3f, \"total_ms\": %.3f, \"driver_ms\": %.3f, \"load_ms\": %.3f, "
      "\"allocate_ms\": %.3f, \"copy_ms\": %.3f, \"launches\": %d, \"compiled\": %d, "
      "\"on_cpu\": %d, \"bytes\": [%zu, %s]}\n",
      end, end - start, s.driver_ms + s.context_ms, s.read_ms + s.load_ms + s.compile_ms,
      s.allocate_ms, s.copy_ms, s.launches, s.compiled, s.device == device_info(Backend::Cpu).name,
      download, join(uploads, ", ").c_str());
  if (!precompiled.empty() && !offered) write_file_atomically(precompiled, program.precompiled());
}

}  // namespace

int main(int argc, char** argv) {
  const auto argument = [&](int index) { return std::string(index < argc ? argv[index] : ""); };
  try {
    for (const Backend backend : {Backend::Cpu, Backend::Cuda, Backend::OpenCL}) {
      if (argument(2) != backend_name(backend)) continue;
      measure(argument(1), backend, argument(3), argument(4));
      return 0;
    }
    std::fputs("usage: startup_bundle BUNDLE DEVICE [cpu-first | awake [PRECOMPILED]]\n", stderr);
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "startup_bundle: %s\n", error.what());
    return 1;
  }
}
