// From units' sources to their binaries.
#include <bromide/error.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <set>
#include <thread>

#include "compile/driver.h"
#include "compile/inspect.h"
#include "runtime/cache.h"
#include "runtime/jit.h"
#include "support/function_ref.h"
#include "support/process.h"
#include "support/text.h"
#include "toolchain/toolchain.h"

namespace bromide::compile {
namespace {

std::string external_command(const Options& options, Backend backend) {
  const bool cuda = backend == Backend::Cuda;
  const std::string& chosen = cuda ? options.cuda_compiler : options.cpu_compiler;
  return chosen.empty() ? environment(cuda ? "BROMIDE_CUDA_COMPILER" : "BROMIDE_CPU_COMPILER")
                        : chosen;
}

/// A compiler, and the architectures to ask it for.
struct Recipe {
  toolchain::CompilerHandle compiler;
  std::string identity;
  std::vector<std::string> architectures;
};

/// A GPU that the compiler does not know runs the code of an earlier one: its cubin within one
/// generation, and else its PTX.
std::string cuda_architecture(int capability, const std::vector<int>& known) {
  if (known.empty()) return concat("sm_", capability);
  const int nearest = *(std::upper_bound(known.begin(), known.end(), capability) - 1);
  return concat(nearest / 10 == capability / 10 ? "sm_" : "compute_", nearest);
}

std::vector<std::string> cuda_architectures(const Machine& machine, const std::vector<int>& known,
                                            const Options& options) {
  std::set<int> wanted(machine.capabilities.begin(), machine.capabilities.end());
  if (!known.empty() && *wanted.begin() < known.front()) {
    const std::string problem = concat("this NVRTC builds for CUDA capability ", known.front(),
                                       " and later, not for ", *wanted.begin());
    if (*wanted.begin() != machine.target.get_cuda_capability_lower_bound() &&
        *wanted.rbegin() < known.front()) {
      throw CompileError(problem + ". Name an older NVRTC in BROMIDE_NVRTC, or use OpenCL.");
    }
    tell(options, Severity::Warning, problem + ", so the code will need a later GPU.");
    wanted.insert(kCommonCapabilities.begin(), kCommonCapabilities.end());
    wanted.insert(known.front());
    wanted.erase(wanted.begin(), wanted.find(known.front()));
  }
  std::vector<std::string> architectures;
  for (const int capability : wanted) architectures.push_back(cuda_architecture(capability, known));
  return architectures;
}

Recipe recipe_for(const Machine& machine, Backend backend, const Options& options) {
  if (backend == Backend::OpenCL) return {};  // The driver compiles it.
  if (backend == Backend::Cpu && !options.builds_cpu_code) return {};
  const std::string command = external_command(options, backend);
  Recipe recipe;
  if (backend == Backend::Cuda) {
    recipe.compiler =
        command.empty() ? toolchain::nvrtc() : toolchain::external_compiler(command, ".cu");
    recipe.architectures = cuda_architectures(machine, recipe.compiler->capabilities(), options);
  } else {
    try {
      recipe.compiler = command.empty() ? toolchain::c_compiler(machine.target)
                                        : toolchain::external_compiler(command, ".c");
    } catch (const CompileError& error) {
      if (machine.target.os != Target::Android || !command.empty()) throw;
      tell(options, Severity::Warning,
           concat(error.what(),
                  " Until then the CPU kernels are included as C source only. --emit app needs no "
                  "compiler."));
      return {};
    }
    recipe.architectures = {toolchain::instruction_set(machine.target)};
  }
  recipe.identity = recipe.compiler->identity();
  return recipe;
}

/// Instructions that only capability 90 has need a build that no other GPU can use, not even as
/// PTX.
std::vector<std::string> architectures_for(const std::string& source, const Recipe& recipe,
                                           Reach reach) {
  std::vector<std::string> architectures = recipe.architectures;
  const auto plain = std::find(architectures.begin(), architectures.end(), "sm_90");
  if (plain == architectures.end() || recipe.identity.starts_with("nvrtc 11") ||
      source.find("__CUDA_ARCH_FEAT_SM90_ALL") == std::string::npos) {
    return architectures;
  }
  *plain = "sm_90a";
  if (plain == architectures.begin() && reach == Reach::LaterGpus)
    architectures.insert(plain, "compute_90");
  return architectures;
}

struct Task {
  toolchain::CompilerHandle compiler;
  std::string source, architecture;
  bool strict_float = false;
  int kernels = 0;
  rt::CacheKey key;
  toolchain::Output output;

  /// An entry is the binary, the PTX, and the binary's length.
  bool fetch() {
    const std::optional<std::string> entry = rt::cache_get(key);
    uint64_t length = 0;
    if (!entry || entry->size() < sizeof length) return false;
    const size_t end = entry->size() - sizeof length;
    std::memcpy(&length, entry->data() + end, sizeof length);
    if (length > end) return false;
    output = {entry->substr(0, length), entry->substr(length, end - length)};
    return true;
  }

  void store() const {
    const uint64_t length = output.binary.size();
    const std::string_view ending(reinterpret_cast<const char*>(&length), sizeof length);
    rt::cache_put(key, concat(output.binary, output.ptx, ending));
  }
};

/// After a failure it starts nothing more, and throws that failure.
void for_each_in_parallel(size_t count, FunctionRef<void(size_t)> work) {
  std::atomic<size_t> next = 0;
  std::exception_ptr failure;
  std::atomic<bool> failed = false;
  const auto run = [&] {
    try {
      for (size_t i = next++; i < count && !failed; i = next++) work(i);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  std::vector<std::thread> helpers;
  try {
    while (helpers.size() + 1 < std::min<size_t>(count, usable_cores())) helpers.emplace_back(run);
  } catch (const std::system_error&) {
    // The threads that did start will do.
  }
  run();
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

std::string source_of(const rt::Unit& unit) {
  for (const rt::Code& code : unit.codes) {
    if (code.kind != rt::Code::Kind::Source) continue;
    if (const auto text = code.bytes.intact()) return std::string(*text);
  }
  throw CompileError("the bundle has no intact source for these kernels.");
}

class Builder {
 public:
  explicit Builder(const Options& options) : options_(options) {}

  /// One task for each architecture. Equal units share theirs.
  std::vector<const Task*> order(const UnitOrder& order, Reach reach) {
    const auto [known, is_new] = recipes_.try_emplace({order.machine, order.unit->backend});
    Recipe& recipe = known->second;
    if (is_new) recipe = recipe_for(*order.machine, order.unit->backend, options_);
    std::vector<const Task*> wanted;
    const std::string source = source_of(*order.unit);
    for (const std::string& architecture : architectures_for(source, recipe, reach)) {
      const bool strict = order.unit->strict_float;
      const rt::CacheKey key(rt::CacheKey::Level::Kernels,
                             {recipe.identity, architecture, strict ? "strict" : "fast", source});
      const Task task{recipe.compiler, source, architecture, strict, order.kernels, key};
      wanted.push_back(&tasks_.try_emplace(key.name(), task).first->second);
    }
    return wanted;
  }

  /// Returns how many kernels were compiled.
  int run() {
    std::vector<Task*> missing;
    int total = 0;
    for (auto& [name, task] : tasks_) {
      if (options_.use_cache && task.fetch()) continue;
      missing.push_back(&task);
      total += task.kernels;
    }
    std::sort(missing.begin(), missing.end(),
              [](const Task* a, const Task* b) { return a->source.size() > b->source.size(); });
    std::mutex progress_mutex;
    int done = 0;
    if (options_.progress && total > 0) options_.progress("compile", 0, total);
    for_each_in_parallel(missing.size(), [&](size_t i) {
      Task& task = *missing[i];
      task.output = task.compiler->compile({task.source, task.architecture, task.strict_float});
      if (options_.use_cache) task.store();
      const std::lock_guard lock(progress_mutex);
      if (!task.output.warning.empty()) tell(options_, Severity::Warning, task.output.warning);
      done += task.kernels;
      if (options_.progress) options_.progress("compile", done, total);
    });
    return total;
  }

 private:
  const Options& options_;
  std::map<std::pair<const Machine*, Backend>, Recipe> recipes_;
  std::map<std::string, Task> tasks_;
};

/// The latest architecture's binary comes first. The earliest one's PTX serves all the rest.
void add_codes(rt::Unit& unit, const std::vector<const Task*>& tasks) {
  bool has_ptx = unit.backend != Backend::Cuda;
  for (const Task* task : tasks) {
    if (!has_ptx && !task->output.ptx.empty()) {
      const std::string name = "compute" + task->architecture.substr(task->architecture.find('_'));
      unit.codes.insert(unit.codes.end() - 1, {rt::Code::Kind::Ptx, name, task->output.ptx});
      has_ptx = true;
    }
    if (!task->output.binary.empty()) {
      unit.codes.insert(unit.codes.begin(),
                        {rt::Code::Kind::Binary, task->architecture, task->output.binary});
    }
  }
}

rt::Code compile_for_runtime(const rt::Unit& unit, const DeviceInfo& device) {
  rt::Unit fresh{unit.backend, unit.strict_float, {{.bytes = source_of(unit)}}};
  const Machine machine{.target = get_host_target(), .capabilities = {device.compute_capability}};
  Report unused;
  build_binaries({{&fresh, &machine}}, {}, unused, Reach::ThisDevice);
  return fresh.codes.front();
}

}  // namespace

void build_binaries(const std::vector<UnitOrder>& orders, const Options& options, Report& report,
                    Reach reach) {
  const Stopwatch stopwatch(report.compile_ms);
  Builder builder(options);
  std::vector<std::vector<const Task*>> tasks;
  for (const UnitOrder& order : orders) tasks.push_back(builder.order(order, reach));
  report.compiled += builder.run();
  for (size_t i = 0; i < orders.size(); ++i) add_codes(*orders[i].unit, tasks[i]);
}

std::string toolchain_overrides(const Options& options) {
  const std::string commands[] = {external_command(options, Backend::Cuda),
                                  external_command(options, Backend::Cpu),
                                  environment("BROMIDE_CC")};
  return concat(environment("BROMIDE_NVRTC"), "\n", environment("BROMIDE_NVRTC_SECONDS"), "\n",
                join(commands, "\n", [](const std::string& text) {
                  return toolchain::command_identity(split_command(text));
                }));
}

void preload_cuda_compiler(const Options& options) noexcept {
  try {
    if (external_command(options, Backend::Cuda).empty()) toolchain::nvrtc();
  } catch (...) {
    // The next attempt explains it, if there is one.
  }
}

void enable_source_fallback() { rt::set_unit_compiler(compile_for_runtime); }

}  // namespace bromide::compile
