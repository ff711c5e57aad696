// Checks and times candidates on scratch buffers.
#pragma once

#include "tune/wire/expectation.h"
#include "tune/wire/runners.h"

namespace bromide::tune::wire {

class Bench {
 public:
  /// Runs the reference. Throws Error if that fails, or cannot repeat its own result.
  explicit Bench(const Setup& setup);

  Report measure(const Measure& request);

 private:
  struct Slot {
    CallArgument scalar;
    RawBuffer buffer;
    RawBuffer decoy;   // inputs: other data, to run on after a check
    RawBuffer before;  // outputs: what they hold when a checked run starts
    std::optional<Expectation> expectation;
  };

  std::unique_ptr<Runner> load(const Candidate& candidate);
  void take_expectations(const Setup& setup);
  std::vector<CallArgument> arguments(bool with_decoys = false) const;
  void run_from_start(Runner& program);
  std::optional<std::string> check(Runner& program);
  void wipe_intermediates(Runner& program) const;
  bool is_sound();
  Outcome first_look(Runner& program, double cutoff_us);

  Backend backend_;
  std::vector<Slot> slots_;
  std::vector<Argument> signature_;  // without data
  std::optional<std::vector<rt::ConstantData>> constants_;
  std::unique_ptr<Runner> reference_;
};

}  // namespace bromide::tune::wire
