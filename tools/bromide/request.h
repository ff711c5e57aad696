// What the user typed.
#pragma once

#include <bromide/error.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace bromide::cli {

/// A mistake in the command line itself. It ends the program with status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct Request {
  void (*command)(const Request&) = nullptr;
  std::string pipeline;
  std::vector<std::string> inputs, params, outputs;  // "NAME=..." or just the value
  std::vector<std::string> more_inputs;              // that follow an `-i`, as from a wildcard
  std::vector<std::string> targets;
  std::string size, schedule, precision, report, precompiled, device_memory, trace, format;
  std::vector<std::string> dims, estimates;  // "NAME=N"
  std::vector<std::string> dumps;
  std::string autoscheduler;
  std::vector<std::string> autoscheduler_options;  // "NAME=VALUE"
  std::string html;
  std::vector<std::string> gradients_of;
  std::string output;  // of `schedule`, `backward`, `compile` and `inputs`
  std::string emit = "bundle", function;
  double seconds = 0.5;
  bool check = false, profile = false;

  std::string database, strategy = "default";
  std::vector<std::string> remotes;
  double tuning_seconds = 30, trial_seconds = 0;
  int trials = INT32_MAX;
  uint64_t seed = 0;
  bool winners_only = false;
};

/// Nothing if it has printed help or the version. Throws UsageError.
std::optional<Request> parse_command_line(int argc, char** argv);

void list_devices(const Request& request);
void run_pipeline(const Request& request);
void bench_pipeline(const Request& request);
void write_inputs(const Request& request);
void check_files(const Request& request);
void print_schedule(const Request& request);
void print_backward(const Request& request);
void compile_pipeline(const Request& request);
void inspect_bundle(const Request& request);
void tune_pipeline(const Request& request);
void list_records(const Request& request);
void export_records(const Request& request);
void import_records(const Request& request);
void train_on_records(const Request& request);
void print_cache_info(const Request& request);
void empty_cache(const Request& request);

}  // namespace bromide::cli
