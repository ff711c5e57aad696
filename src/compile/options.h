// What every way of compiling takes, and what it tells afterwards.
#pragma once

#include <bromide/program.h>

#include <functional>
#include <string>
#include <string_view>

#include "ir/device_profile.h"
#include "plugins/choice.h"

namespace bromide::compile {

enum class Scheduling : uint8_t {
  Default,  // automatic if the schedule has no directives, else as written
  Fill,     // Funcs with directives stay as written; the rest is chosen
  Auto,     // all directives are discarded
  Written,  // as written even if there are no directives, with Halide's defaults
};

enum class Severity : uint8_t { Note, Warning };

struct Options {
  Scheduling scheduling = Scheduling::Default;
  plugins::Choice autoscheduler;
  /// A target with `strict_float` makes it Strict.
  ir::Precision precision = ir::Precision::Default;
  /// See lower::Options. False when the caller gives only sizes, as in `realize({w, h})`.
  bool check_output_tails = true;
  bool use_cache = true;
  /// False leaves the CPU kernels of a bundle as C source, for the build of an application.
  bool builds_cpu_code = true;
  /// The file of tuning records, or "off". By default, see `tune::database_path`.
  std::string database;

  /// Commands that stand in for NVRTC and for the C compiler (docs/deployment.md). If empty,
  /// BROMIDE_CUDA_COMPILER and BROMIDE_CPU_COMPILER apply.
  std::string cuda_compiler, cpu_compiler;

  /// For the programs that a Jit loads; it chooses `backend` itself.
  ProgramOptions program;

  // Each callback is called by one thread at a time.

  /// By default warnings go to standard error, and notes too if BROMIDE_DEBUG is set.
  std::function<void(Severity, const std::string&)> message;
  /// `stage` is "schedule", "lower" or "compile"; the last counts kernels.
  std::function<void(std::string_view stage, int done, int total)> progress;
  /// Receives the text after each of `dump_names`. Whole bundles then bypass the cache.
  std::function<void(std::string_view pass, const std::string& text)> dump;
};

/// The passes of lowering, in order, and then "source".
std::vector<std::string_view> dump_names();

/// Totals over everything that was compiled and loaded. Work in the background overlaps the rest.
struct Report {
  std::string target, device;
  int kernels = 0;   // launches in the latest run; ahead of time, the distinct kernels
  int compiled = 0;  // kernels built from source or PTX by this process
  int64_t device_bytes = 0;

  double schedule_ms = 0, lower_ms = 0, compile_ms = 0, device_init_ms = 0, load_ms = 0;
  /// From the making of the Jit to the return of its first blocking call.
  double first_result_ms = 0;
};

/// Adds the runtime's share. On an empty Report it gives that of a loaded bundle.
void add_statistics(Report& report, const ProgramStatistics& statistics);

}  // namespace bromide::compile
