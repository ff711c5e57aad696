#include "runtime/kernel_library.h"

#include <bromide/cache.h>
#include <bromide/error.h>

#include <algorithm>

#include "runtime/background.h"
#include "runtime/cache.h"
#include "runtime/jit.h"
#include "runtime/mobile_family.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

std::atomic<UnitCompiler> unit_compiler{nullptr};

// A phone's compiler can take as long to give up as to succeed, so pre-compiled programs note that.
constexpr std::string_view kRefused = "BROMIDE REFUSED\n";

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

/// Orders OpenCL targets: one for this family of phone GPU, one for none, one for another.
const char* affinity(const std::string& target, const DeviceInfo& device) {
  for (const char* family : {"adreno", "mali"}) {
    if ((target + "-").find(concat('-', family, '-')) != std::string::npos)
      return mobile_family(device.name) == family ? "2" : "0";
  }
  return "1";
}

bool has_textures() { return Context::of(Backend::OpenCL).device().has_textures(); }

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
  if (target.backend == Backend::OpenCL)
    fitness.built_for += affinity(target.target, Context::of(target.backend).info());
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
  for (const int kernel : kernels) want_unit(plan.kernels[kernel], missing);
  load(missing);
  for (size_t i = 0; i < kernels.size(); ++i) launches[i].kernel = &best_form(plan, kernels[i]);
}

void KernelLibrary::want_unit(const KernelInfo& info, std::vector<int>& missing) const {
  const int unit = info.textures != 0 && has_textures() ? info.texture_unit : info.unit;
  if (!units_[unit].module && units_[unit].failure.empty() &&
      std::find(missing.begin(), missing.end(), unit) == missing.end()) {
    missing.push_back(unit);
  }
}

KernelLibrary::Forms& KernelLibrary::forms_of(const Plan& plan, int kernel) {
  return kernels_[&plan - target_.plans.data()][kernel];
}

Kernel& KernelLibrary::best_form(const Plan& plan, int kernel) {
  Forms& forms = forms_of(plan, kernel);
  const KernelInfo& info = plan.kernels[kernel];
  if (forms.textured) return *forms.textured;
  if (info.textures == 0 || forms.lacks_textures) return plain_form(plan, kernel);
  try {
    if (!has_textures()) throw RuntimeError("the device cannot show buffers as images");
    KernelInfo textured = info;
    textured.symbol = info.texture_symbol;
    textured.unit = info.texture_unit;
    forms.textured = find_kernel(textured, info.label);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    tell(concat("reading buffers in place of textures, since ", error.what()));
    forms.lacks_textures = true;
    return plain_form(plan, kernel);
  }
  forms.textured->without_textures = [this, &plan, kernel]() -> Kernel& {
    const std::lock_guard lock(mutex_);
    if (!forms_of(plan, kernel).plain) {
      tell("reading buffers in place of textures that are lent or beyond the limits of images");
    }
    return plain_form(plan, kernel);
  };
  return *forms.textured;
}

Kernel& KernelLibrary::plain_form(const Plan& plan, int kernel) {
  std::unique_ptr<Kernel>& form = forms_of(plan, kernel).plain;
  if (!form) {
    KernelInfo info = plan.kernels[kernel];
    info.textures = 0;
    form = find_kernel(info, plan.kernels[kernel].label);
  }
  return *form;
}

std::unique_ptr<Kernel> KernelLibrary::find_kernel(const KernelInfo& info, std::string_view name) {
  const Backend backend = info.place == Place::Host ? Backend::Cpu : target_.backend;
  if (target_.units[info.unit].backend != backend) {
    throw RuntimeError(concat("the kernel '", info.label, "' lies in another device's unit"));
  }
  const LoadedUnit& unit = units_[info.unit];
  if (!unit.module && unit.failure.empty()) load({info.unit});
  if (!unit.module) throw CompileError(unit.failure);
  const TimeTotal::Scope timing(load_time);
  std::unique_ptr<Kernel> kernel = unit.module->kernel(info);
  kernel->name = name;
  return kernel;
}

const Plan* KernelLibrary::replacement_for(const Plan& plan, std::span<const int> kernels,
                                           std::span<Launch> launches) {
  const Plan& last = target_.plans.back();
  if (!last.is_conservative) return nullptr;
  if (environment("BROMIDE_CONSERVATIVE") == "1") return &last;
  if (const std::lock_guard lock(mutex_); std::ranges::count(unfit_, &plan) > 0) return &last;
  const int64_t room = Context::of(target_.backend).info().max_shared_bytes;
  try {
    for (size_t i = 0; i < kernels.size(); ++i) {
      if (plan.kernels[kernels[i]].place == Place::Device && launches[i].shared_bytes > room)
        throw RuntimeError("a kernel needs more local memory than the device has");
    }
    resolve(plan, kernels, launches);
    return nullptr;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    tell(concat("using the bundle's conservative variant, since ", error.what()));
  }
  const std::lock_guard lock(mutex_);
  unfit_.push_back(&plan);
  return &last;
}

void KernelLibrary::load_all() {
  const std::lock_guard lock(mutex_);
  std::vector<int> missing;
  for (const Plan& plan : target_.plans) {
    if (plan.is_conservative) continue;
    for (const KernelInfo& kernel : plan.kernels) want_unit(kernel, missing);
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
  run_in_parallel(slow.size(), [&](size_t i) {
    try {
      load_unit(slow[i]);
    } catch (const CompileError& error) {
      // Another form or plan may do without it.
      if (target_.units[slow[i]].backend != Backend::OpenCL) throw;
      units_[slow[i]].failure = error.what();
    }
  });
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
      const bool is_textured = kernel.textures != 0 && kernel.texture_unit == unit;
      const std::string& symbol = is_textured ? kernel.texture_symbol : kernel.symbol;
      if ((is_textured || kernel.unit == unit) &&
          std::find(symbols.begin(), symbols.end(), symbol) == symbols.end()) {
        symbols.push_back(symbol);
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
  run_in_parallel(all.size(), [&](size_t i) {
    const LoadedUnit& unit = units_[i];
    all[i] = unit.module            ? unit.module->binary()
             : unit.failure.empty() ? unit.offered
                                    : concat(kRefused, unit.failure);
  });
  return all;
}

void KernelLibrary::offer_binaries(std::vector<std::string> binaries) {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < units_.size(); ++i) {
    if (units_[i].module) continue;
    if (binaries[i].starts_with(kRefused)) {
      units_[i].failure = binaries[i].substr(kRefused.size());
    } else {
      units_[i].offered = std::move(binaries[i]);
    }
  }
}

}  // namespace bromide::rt
