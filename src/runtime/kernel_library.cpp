#include "runtime/kernel_library.h"

#include <bromide/cache.h>
#include <bromide/error.h>

#include <algorithm>

#include "runtime/background.h"
#include "runtime/cache.h"
#include "runtime/jit.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

std::atomic<UnitCompiler> unit_compiler{nullptr};

Fitness::Level level_of(const Code& code) {
  return code.kind == Code::Kind::Binary ? Fitness::Binary
         : code.kind == Code::Kind::Ptx  ? Fitness::Ptx
                                         : Fitness::Source;
}

bool is_binary(const Code& code) { return code.kind == Code::Kind::Binary; }

bool has_binary(const Unit& unit) {
  return std::any_of(unit.codes.begin(), unit.codes.end(), is_binary);
}

std::string describe(const Code& code) {
  if (code.kind == Code::Kind::Source) return "source";
  return concat(code.kind == Code::Kind::Ptx ? "PTX for " : "binary for ", code.built_for);
}

/// The codes that the device can take, best first.
std::vector<const Code*> usable_codes(const Unit& unit, const Device& device) {
  const auto better = [](const Code* a, const Code* b) {
    return a->kind != b->kind ? level_of(*a) > level_of(*b) : a->built_for > b->built_for;
  };
  std::vector<const Code*> codes;
  for (const Code& code : unit.codes) {
    if (!device.accepts(code) && (code.kind != Code::Kind::Source || unit_compiler == nullptr)) {
      continue;
    }
    auto at = codes.end();
    while (at != codes.begin() && better(&code, at[-1])) --at;
    codes.insert(at, &code);
  }
  return codes;
}

std::string explain_mismatch(const Unit& unit, const DeviceInfo& device) {
  return concat(device.name, " is ", device.identity, ", but the bundle has ",
                unit.codes.empty() ? "nothing" : join(unit.codes, ", ", describe));
}

std::optional<CacheKey> cache_key(const Unit& unit, const DeviceInfo& device) {
  for (const Code& code : unit.codes) {
    if (code.kind != Code::Kind::Source) continue;
    const std::optional<std::string_view> source = code.bytes.intact();
    if (!source) continue;
    return CacheKey(CacheKey::Level::Kernels,
                    {"opencl 1", device.identity, unit.strict_float ? "strict" : "", *source});
  }
  return std::nullopt;
}

}  // namespace

void set_unit_compiler(UnitCompiler compiler) { unit_compiler = compiler; }

Fitness fitness_of(const BundleTarget& target) {
  Context::of(target.backend);
  Fitness fitness;
  for (const Unit& unit : target.units) {
    Context& context = Context::of(unit.backend);
    const std::vector<const Code*> codes = usable_codes(unit, context.device());
    if (codes.empty()) return {Fitness::Unusable, "", explain_mismatch(unit, context.info())};
    fitness.level = std::min(fitness.level, level_of(*codes[0]));
    if (unit.backend == target.backend) fitness.built_for = codes[0]->built_for;
  }
  return fitness;
}

KernelLibrary::KernelLibrary(const BundleTarget& target, Notify notify)
    : target_(target), notify_(std::move(notify)), units_(target.units.size()) {
  for (const Plan& plan : target.plans) kernels_.emplace_back(plan.kernels.size());
}

void KernelLibrary::resolve(const Plan& plan, std::span<const int> kernels,
                            std::span<Launch> launches) {
  const std::lock_guard lock(mutex_);
  std::vector<int> missing;
  for (const int kernel : kernels) {
    const int unit = plan.kernels[kernel].unit;
    if (!units_[unit].module && std::find(missing.begin(), missing.end(), unit) == missing.end()) {
      missing.push_back(unit);
    }
  }
  load(missing);

  std::vector<std::unique_ptr<Kernel>>& known = kernels_[&plan - target_.plans.data()];
  const TimeTotal::Scope timing(load_time);
  for (size_t i = 0; i < kernels.size(); ++i) {
    std::unique_ptr<Kernel>& kernel = known[kernels[i]];
    if (!kernel) {
      const KernelInfo& info = plan.kernels[kernels[i]];
      const Backend backend = info.place == Place::Host ? Backend::Cpu : target_.backend;
      if (target_.units[info.unit].backend != backend) {
        throw RuntimeError(concat("the kernel '", info.label, "' lies in another device's unit"));
      }
      kernel = units_[info.unit].module->kernel(info);
      kernel->name = info.label;
    }
    launches[i].kernel = kernel.get();
  }
}

void KernelLibrary::load_all() {
  const std::lock_guard lock(mutex_);
  std::vector<int> missing;
  for (size_t unit = 0; unit < units_.size(); ++unit) {
    if (!units_[unit].module) missing.push_back(static_cast<int>(unit));
  }
  load(missing);
}

void KernelLibrary::load(const std::vector<int>& units) {
  if (units.empty()) return;
  const int compiled_before = compiled_;
  const int64_t start = now_ns();
  // The dynamic loader and CUDA take one binary at a time, so threads would only add their cost.
  std::vector<int> slow;
  for (const int index : units) {
    const Unit& unit = target_.units[index];
    if (unit.backend != Backend::OpenCL && has_binary(unit)) {
      load_unit(index);
    } else {
      slow.push_back(index);
    }
  }
  run_in_parallel(slow.size(), [&](size_t i) { load_unit(slow[i]); });
  (compiled_ > compiled_before ? compile_time : load_time).add(now_ns() - start);
}

bool KernelLibrary::load_stored_binary(int index) {
  const Unit& unit = target_.units[index];
  Device& device = Context::of(unit.backend).device();
  const auto try_binary = [&](std::optional<std::string> bytes, const char* origin) {
    if (!bytes || bytes->empty()) return false;
    try {
      units_[index].module = device.load(
          {Code::Kind::Binary, device.info().identity, std::move(*bytes)}, unit.strict_float);
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      tell(concat("a ", origin, " program cannot be used (", error.what(), "); building it again"));
    }
    return units_[index].module != nullptr;
  };
  if (try_binary(std::move(units_[index].offered), "pre-compiled")) return true;
  const std::optional<CacheKey> key = cache_key(unit, device.info());
  return key && try_binary(cache_get(*key), "cached");
}

void KernelLibrary::load_unit(int index) {
  const Unit& unit = target_.units[index];
  LoadedUnit& loaded = units_[index];
  Device& device = Context::of(unit.backend).device();
  if (unit.backend == Backend::OpenCL && load_stored_binary(index)) return;

  const std::vector<const Code*> codes = usable_codes(unit, device);
  std::string setback;
  if (codes.empty() || (!is_binary(*codes[0]) && has_binary(unit))) {
    setback = explain_mismatch(unit, device.info());
  }
  for (const Code* code : codes) {
    try {
      if (device.accepts(*code)) {
        loaded.module = device.load(*code, unit.strict_float);
      } else {
        intact_bytes(*code);
        loaded.module = device.load(unit_compiler.load()(unit, device.info()), unit.strict_float);
      }
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      if (setback.empty() && codes.size() == 1 && code->kind == Code::Kind::Source) throw;
      setback += concat(setback.empty() ? "" : "; ", "the ", describe(*code), " cannot be used (",
                        error.what(), ")");
      continue;
    }
    if (!setback.empty()) tell(concat(setback, "; using the ", describe(*code), " instead"));
    if (is_binary(*code)) return;
    compiled_ += kernels_in(index);
    if (unit.backend == Backend::OpenCL && cache_settings().enabled)
      unsaved_ = loaded.unsaved = true;
    return;
  }
  throw RuntimeError(concat("no code of the bundle loads: ", setback, "; compile it again"));
}

int KernelLibrary::kernels_in(int unit) const {
  std::vector<std::string_view> symbols;
  for (const Plan& plan : target_.plans) {
    for (const KernelInfo& kernel : plan.kernels) {
      if (kernel.unit == unit &&
          std::find(symbols.begin(), symbols.end(), kernel.symbol) == symbols.end()) {
        symbols.push_back(kernel.symbol);
      }
    }
  }
  return static_cast<int>(symbols.size());
}

void KernelLibrary::tell(const std::string& message) {
  const std::lock_guard lock(told_mutex_);
  if (std::find(told_.begin(), told_.end(), message) != told_.end()) return;
  told_.push_back(message);
  notify_(message);
}

void KernelLibrary::save_binaries() {
  const std::lock_guard lock(mutex_);
  if (!unsaved_.exchange(false)) return;
  const TimeTotal::Scope timing(compile_time);
  const DeviceInfo& device = Context::of(target_.backend).info();
  run_in_parallel(units_.size(), [&](size_t i) {
    if (!std::exchange(units_[i].unsaved, false)) return;
    try {
      const std::string binary = units_[i].module->binary();
      const std::optional<CacheKey> key = cache_key(target_.units[i], device);
      if (key && !binary.empty()) cache_put(*key, binary);
    } catch (const Error&) {
      // Trouble with the cache is only ever a miss.
    }
  });
}

std::vector<std::string> KernelLibrary::binaries() {
  load_all();
  const std::lock_guard lock(mutex_);
  std::vector<std::string> all(units_.size());
  run_in_parallel(all.size(), [&](size_t i) { all[i] = units_[i].module->binary(); });
  return all;
}

void KernelLibrary::offer_binaries(std::vector<std::string> binaries) {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < units_.size(); ++i) {
    if (!units_[i].module) units_[i].offered = std::move(binaries[i]);
  }
}

}  // namespace bromide::rt
