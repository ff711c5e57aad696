#include "tune/session/kernel_store.h"

#include <bromide/error.h>

#include <algorithm>

#include "compile/driver.h"
#include "runtime/background.h"
#include "support/cancellation.h"
#include "support/hash.h"

namespace bromide::tune {

rt::Code KernelStore::code_of(rt::Unit& unit, int64_t turn,
                              const std::atomic<bool>& is_cancelled) const {
  const Cores::Turn core(cores_, turn);
  const Cancellable scope(is_cancelled);
  const compile::Options options{.use_cache = false,
                                 .message = [](compile::Severity, const std::string&) {}};
  compile::Report report;
  if (!is_cancelled)
    compile::build_binaries({{&unit, &machine_, 1}}, options, report, compile::Reach::ThisDevice);
  if (is_cancelled) throw CompileError("compiling was cancelled.");
  if (unit.codes[0].kind == rt::Code::Kind::Source)
    throw CompileError(
        "there is no C compiler for the worker's processor. Name one in BROMIDE_CPU_COMPILER.");
  return unit.codes[0];
}

void KernelStore::compile(std::vector<rt::Unit>& units, int64_t turn,
                          const std::atomic<bool>& is_cancelled) {
  std::vector<std::pair<rt::Unit*, std::string>> missing;
  for (rt::Unit& unit : units) {
    if (unit.backend == Backend::OpenCL) continue;  // The worker's driver compiles it.
    const std::string key =
        content_digest(*unit.codes[0].bytes.intact()) + (unit.strict_float ? "s" : "");
    const std::lock_guard lock(mutex_);
    if (const auto found = codes_.find(key); found != codes_.end()) {
      unit.codes = {found->second};
    } else {
      missing.emplace_back(&unit, key);
    }
  }
  // The longest take longest, and so go first.
  std::ranges::sort(missing, std::greater(),
                    [](const auto& entry) { return entry.first->codes[0].bytes.size(); });
  rt::run_in_parallel(missing.size(), [&](size_t i) {
    const auto& [unit, key] = missing[i];
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] { return !under_way_.contains(missing[i].second); });
    if (!codes_.contains(key)) {
      under_way_.insert(key);
      lock.unlock();
      std::exception_ptr failure;
      rt::Code code;
      try {
        code = code_of(*unit, turn, is_cancelled);
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      under_way_.erase(key);
      finished_.notify_all();
      if (failure) std::rethrow_exception(failure);
      codes_[key] = std::move(code);
    }
    unit->codes = {codes_[key]};
  });
}

}  // namespace bromide::tune
