// The steps from a pipeline to a bundle's target. Compiling just in time and ahead of time differ
// only in which variants they ask for.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "autoschedule/autoschedule.h"
#include "compile/machine.h"
#include "compile/options.h"
#include "emit/emit.h"
#include "ir/estimates.h"
#include "lower/lower.h"

namespace bromide::compile {

class Twins;

/// Changes whenever the compiler's code does.
const char* build_id();

/// What one plan may assume of its calls.
struct Variant {
  std::string name;
  std::map<std::string, lower::BufferAssumption> buffers;
  bool wide_indices = false;
  bool strips = false;
  bool compact = false;
};

/// Dense first dimensions, zero mins and, on a GPU, aligned rows.
Variant planar_variant(const rt::Bundle& interface, Backend backend);

/// Distinct kernels that can share a unit.
struct KernelGroup {
  /// A device builds only one of the two forms of a kernel with textures, so they share no unit.
  enum class Form : uint8_t { Only, WithTextures, WithoutTextures };

  ir::Dialect dialect = ir::Dialect::Cpu;
  bool strict_float = false;
  Form form = Form::Only;
  std::vector<emit::KernelSource> kernels;

  std::string source() const;
};

struct EmittedVariant {
  /// Each kernel has its symbol, and for its unit the position of its group.
  rt::Plan plan;
  std::vector<KernelGroup> groups;
};

enum class Batching : uint8_t {
  ForCompiling,  // a unit for each core
  ForTuning,     // a unit for each kernel
  ForLoading     // few units, and the same ones whichever machine compiles
};

/// A unit that has its source, and waits for binaries.
struct UnitOrder {
  rt::Unit* unit = nullptr;
  const Machine* machine = nullptr;
  int kernels = 0;
};

/// Adds its lifetime to a total.
class Stopwatch {
 public:
  explicit Stopwatch(double& total_ms) : total_ms_(total_ms) {}
  ~Stopwatch() {
    const auto spent = std::chrono::steady_clock::now() - start_;
    total_ms_ += std::chrono::duration<double, std::milli>(spent).count();
  }

 private:
  double& total_ms_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

void tell(const Options& options, Severity severity, const std::string& text);

/// It keeps references to its arguments, and is for one thread at a time.
class Driver {
 public:
  Driver(const ir::Pipeline& pipeline, const ir::Schedule& written, const Options& options,
         Report& report);

  /// Whether any of the schedule is left to the autoscheduler.
  bool schedules() const { return automatic_; }

  rt::Bundle interface() const;
  ir::Schedule schedule(const Machine& machine, const ir::Estimates& estimates) const;
  /// The schedule together with what the autoscheduler predicts of it.
  autoschedule::Result choose(const Machine& machine, const ir::Estimates& estimates) const;
  /// The written directives that say something of the pipeline, not of how to run it.
  ir::Schedule facts() const;
  /// The directives that the autoscheduler must keep, and its options before any advice.
  ir::Schedule pinned() const;
  autoschedule::Options scheduling_options(const Machine& machine,
                                           const ir::Estimates& estimates) const;
  /// Changes whenever the tuning records that `choose` follows do.
  std::string records_stamp() const;
  /// Variants that are given the same `shared_twins` have the kernels in common that they can.
  EmittedVariant emit(const Machine& machine, const ir::Schedule& schedule, const Variant& variant,
                      Twins* shared_twins = nullptr) const;
  void warn_if_device_is_idle(const Machine& machine, const rt::Plan& plan) const;

 private:
  ir::Precision precision(const Machine& machine) const;
  std::optional<autoschedule::Result> choose_by_records(const Machine& machine,
                                                        autoschedule::Options scheduling) const;

  const ir::Pipeline& pipeline_;
  const ir::Schedule& written_;
  const Options& options_;
  Report& report_;
  bool automatic_;
};

/// Those that compiling ahead of time for these targets means; see ahead.h.
std::vector<Machine> machines_for(const std::vector<Target>& targets);

/// Appends the plan, and units that hold only source for the kernels that no earlier plan has.
void add_variant(rt::BundleTarget& target, EmittedVariant variant, Batching batching);

/// The target's units, which must stay where they are until they are built.
std::vector<UnitOrder> orders_for(rt::BundleTarget& target, const Machine& machine);

/// Whether the code may be taken to a later GPU, which can cost a second build.
enum class Reach : uint8_t { LaterGpus, ThisDevice };

/// Gives each unit its binaries, from the cache or by compiling on all cores.
void build_binaries(const std::vector<UnitOrder>& orders, const Options& options, Report& report,
                    Reach reach = Reach::LaterGpus);

/// Throws InternalError unless a file of the bundle would pass the runtime's verifier.
void require_loadable(const rt::Bundle& bundle);

/// Names the compilers chosen in place of the usual ones, without loading any.
std::string toolchain_overrides(const Options& options);

/// Loads NVRTC if it will be needed. Failures surface when it is used.
void preload_cuda_compiler(const Options& options) noexcept;

}  // namespace bromide::compile
