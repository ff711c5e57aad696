// Compiles the kernels of a run's candidates, each once. They stay out of the user's cache.
#pragma once

#include <atomic>
#include <map>

#include "compile/machine.h"
#include "runtime/bundle.h"
#include "tune/session/cores.h"

namespace bromide::tune {

class KernelStore {
 public:
  KernelStore(const compile::Machine& machine, Cores& cores) : machine_(machine), cores_(cores) {}

  /// Leaves each unit with just the code that the device will load. It takes a turn of the cores
  /// for each kernel, so the caller must hold none. Throws Error, also once `is_cancelled` is set.
  void compile(std::vector<rt::Unit>& units, int64_t turn, const std::atomic<bool>& is_cancelled);

 private:
  rt::Code code_of(rt::Unit& unit, int64_t turn, const std::atomic<bool>& is_cancelled) const;

  const compile::Machine& machine_;
  Cores& cores_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::set<std::string> under_way_;
  std::map<std::string, rt::Code> codes_;
};

}  // namespace bromide::tune
