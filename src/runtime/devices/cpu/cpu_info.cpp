// What this host's processor is and can run.
#include <unistd.h>

#include <algorithm>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "runtime/devices/cpu/thread_pool.h"
#include "runtime/devices/drivers.h"
#include "runtime/jit.h"

namespace bromide::rt {
namespace {

#if defined(__x86_64__)

/// Each includes those before it.
std::vector<std::string> instruction_sets() {
  std::vector<std::string> sets = {"x86-64"};
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("sse4.2") || !__builtin_cpu_supports("popcnt")) return sets;
  sets.emplace_back("x86-64-v2");
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2")) {
    return sets;
  }
  sets.emplace_back("x86-64-v3");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    sets.emplace_back("x86-64-v4");
  }
  return sets;
}

std::string processor_name() {
  unsigned words[13] = {};
  for (size_t part = 0; part < 3; ++part) {
    unsigned* w = words + 4 * part;
    if (__get_cpuid(0x80000002 + part, w, w + 1, w + 2, w + 3) == 0) return "x86-64 CPU";
  }
  std::string name = reinterpret_cast<const char*>(words);
  name.erase(name.find_last_not_of(' ') + 1);
  name.erase(0, name.find_first_not_of(' '));
  return name;
}

#else

std::vector<std::string> instruction_sets() {
#if defined(__aarch64__)
  return {"armv8-a"};
#elif defined(__arm__)
  return {"armv7-a"};
#else
  return {"unknown"};
#endif
}

std::string processor_name() { return instruction_sets().back() + " CPU"; }

#endif

}  // namespace

bool cpu_runs(const std::string& instruction_set) {
  const std::vector<std::string> sets = instruction_sets();
  return std::find(sets.begin(), sets.end(), instruction_set) != sets.end();
}

std::vector<DeviceInfo> find_cpu_devices() {
  DeviceInfo info;
  info.name = processor_name();
  info.identity = instruction_sets().back();
  info.multiprocessors = cpu_thread_count();
#ifdef _SC_LEVEL2_CACHE_SIZE
  info.cache_bytes = std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 0L);
#endif
  info.memory_bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  info.max_allocation_bytes = std::min<int64_t>(info.memory_bytes, PTRDIFF_MAX);
  info.shares_host_memory = true;
  return {info};
}

}  // namespace bromide::rt
