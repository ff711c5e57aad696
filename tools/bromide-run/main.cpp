// bromide-run: the runtime alone, for deployment and phones.
#include <bromide/runtime.h>

#include <algorithm>
#include <cstdio>

#include "data.h"
#include "flags.h"
#include "runtime/mobile_family.h"
#include "runtime/stopwatch.h"
#include "support/files.h"
#include "support/text.h"
#include "tune/wire/serve.h"

namespace bromide::runner {
namespace {

double ms_since(int64_t start_ns) { return static_cast<double>(rt::now_ns() - start_ns) / 1e6; }

void list_devices() {
  for (const Backend backend : {Backend::Cuda, Backend::OpenCL, Backend::Cpu}) {
    const BackendStatus& status = backend_status(backend);
    if (!status.available()) {
      std::puts(concat(backend_name(backend), ": unavailable: ", status.unavailable).c_str());
      continue;
    }
    const std::string& name = status.devices[status.selected].name;
    std::string target = tune::wire::platform();
    if (backend != Backend::Cpu) target += concat('-', backend_name(backend));
    if (backend == Backend::OpenCL && !rt::mobile_family(name).empty())
      target += concat('-', rt::mobile_family(name));
    std::puts(concat(backend_name(backend), ": ", target, ": ", name).c_str());
  }
}

void dump_meta(const Program& program) {
  std::printf("%s\n", program.name().c_str());
  for (const ProgramParameter& parameter : program.parameters()) {
    const char* const kKinds[] = {"input", "param", "output"};
    std::string line =
        concat(kKinds[static_cast<int>(parameter.kind)], " ", parameter.name, ": ", parameter.type);
    const CallArgument& fallback = parameter.default_value;
    if (parameter.kind != ProgramParameter::Kind::Scalar) {
      line += concat(", rank ", parameter.rank, ", estimated [",
                     join(parameter.estimated_extents, ", "), "]");
    } else if (fallback.kind() == CallArgument::Kind::Real) {
      line += concat(" = ", fallback.real());
    } else if (fallback.kind() == CallArgument::Kind::Signed) {
      line += concat(" = ", fallback.integer());
    } else if (fallback.kind() == CallArgument::Kind::Unsigned) {
      line += concat(" = ", static_cast<uint64_t>(fallback.integer()));
    }
    std::printf("  %s\n", line.c_str());
  }
}

/// Returns whether the file must be written after the run.
bool offer_precompiled(const Program& program, const std::string& path) {
  if (path.empty()) return false;
  if (!program.supports_precompiled()) {
    std::fprintf(stderr, "bromide-run: ignoring --pre-compiled, which only OpenCL needs\n");
    return false;
  }
  if (!file_exists(path)) return true;
  const std::string bytes = read_file(path);
  std::string reason;
  if (program.set_precompiled(bytes, &reason)) return false;
  std::fprintf(stderr, "bromide-run: %s: %s; building them again\n", path.c_str(), reason.c_str());
  return true;
}

void time_runs(const Program& program, CallData& data, const Flags& flags) {
  if (!flags.zero_copy) data.lend_buffers();
  std::vector<double> times;
  for (int run = -flags.dry_runs; run < flags.runs; ++run) {
    const int64_t start = rt::now_ns();
    // A call that leaves its results on the device does not wait for it.
    flags.zero_copy ? program.call_async(data.arguments()).wait() : program.call(data.arguments());
    if (run >= 0) times.push_back(1e3 * ms_since(start));
  }
  std::sort(times.begin(), times.end());
  std::printf("%d runs after %d dry ones, %s\n", flags.runs, flags.dry_runs,
              flags.zero_copy ? "with the data on the device" : "with their copies");
  std::printf("%12.2f us  median (%.2f to %.2f)\n", times[times.size() / 2], times.front(),
              times.back());
  for (const KernelTime& kernel : program.benchmark(data.arguments(), 0.1).kernels) {
    std::printf("%12.2f us  kernel %s\n", kernel.us, kernel.label.c_str());
  }
}

void run(const Flags& flags) {
  const int64_t start = rt::now_ns();
  ProgramOptions options;
  options.backend = flags.backend;
  options.cpu_first = flags.cpu_first;
  if (!flags.trace.empty()) start_trace();
  if (flags.launch_limit > 0) set_launch_limit(flags.launch_limit);
  const Program program = Program::load(flags.model, options);
  if (flags.dump_meta) {
    dump_meta(program);
    if (flags.inputs.empty() && flags.outputs.empty() && flags.precompiled.empty() &&
        !flags.profile) {
      return;
    }
  }

  CallData data(program, flags);  // The device wakes meanwhile.
  const bool stale = offer_precompiled(program, flags.precompiled);
  if (flags.device_memory > 0)
    set_device_memory_limit(program.device().backend, flags.device_memory);
  program.call(data.arguments());
  data.fetch();
  const std::string trace = flags.trace.empty() ? "" : finish_trace();
  if (flags.profile) {
    std::printf("%s%12.3f ms  until the first result\n", program.profile().c_str(),
                ms_since(start));
    time_runs(program, data, flags);
  }
  if (stale) write_file_atomically(flags.precompiled, program.precompiled());
  if (!flags.trace.empty()) write_file_atomically(flags.trace, trace);
  data.save();
}

}  // namespace
}  // namespace bromide::runner

int main(int argc, char** argv) {
  using namespace bromide::runner;
  try {
    const Flags flags = parse_flags(argc, argv);
    if (flags.help) {
      std::fputs(kUsage, stdout);
    } else if (flags.version) {
      std::puts("bromide-run " BROMIDE_VERSION_TEXT);
    } else if (flags.lists_devices) {
      list_devices();
    } else if (flags.serve) {
      bromide::tune::wire::serve();
    } else {
      run(flags);
    }
    return 0;
  } catch (const UsageError& error) {
    std::fprintf(stderr, "bromide-run: %s\nTry bromide-run --help.\n", error.what());
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bromide-run: %s\n", error.what());
    return 1;
  }
}
