#pragma once

#include <bromide/device.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace bromide::runner {

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Flags {
  std::string model, precompiled, trace;
  int launch_limit = 0;
  int64_t device_memory = 0;
  std::optional<Backend> backend;
  std::vector<std::string> inputs, outputs, parameters;
  std::vector<int> size;
  int dry_runs = 10, runs = 50;
  bool dump_meta = false, profile = false, zero_copy = false, cpu_first = false;
  bool lists_devices = false, serve = false, help = false, version = false;
};

/// Throws UsageError.
Flags parse_flags(int argc, char** argv);

extern const char* const kUsage;

}  // namespace bromide::runner
