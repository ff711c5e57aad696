#include "tune/wire/bench.h"

#include <bromide/error.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "support/text.h"

namespace bromide::tune::wire {
namespace {

using Role = Argument::Role;

// Anything quicker than this is cheap to time properly, however it compares.
constexpr double kLeastCutoffMicroseconds = 2000;
constexpr double kLeastMicroseconds = 1e-3;

RawBuffer buffer_of(const Argument& argument, const std::string& bytes) {
  if (argument.mins.size() != argument.extents.size()) throw RuntimeError("a buffer is malformed");
  RawBuffer buffer(argument.type,
                   std::vector<int>(argument.extents.begin(), argument.extents.end()),
                   std::vector<int>(argument.order.begin(), argument.order.end()));
  for (int d = 0; d < buffer.dimensions(); ++d)
    buffer = buffer.translated(d, static_cast<int>(argument.mins[d]));
  if (bytes.empty()) return buffer;
  if (bytes.size() != buffer.size_in_bytes()) throw RuntimeError("a buffer is malformed");
  std::memcpy(buffer.mutable_host(), bytes.data(), bytes.size());
  return buffer;
}

CallArgument scalar_of(const Argument& argument) {
  switch (argument.role) {
    case Role::Signed: return argument.bits;
    case Role::Unsigned: return static_cast<uint64_t>(argument.bits);
    case Role::Real: return std::bit_cast<double>(argument.bits);
    default: return {};
  }
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return std::max(values[(values.size() - 1) / 2], kLeastMicroseconds);
}

Outcome outcome_of(Verdict verdict, const std::vector<BenchmarkResult>& rounds) {
  const auto typical = [&](auto time_of) {
    std::vector<double> times;
    for (const BenchmarkResult& round : rounds) times.push_back(time_of(round));
    return median(std::move(times));
  };
  Outcome outcome{verdict, "", typical([](const auto& round) { return round.us_per_run; })};
  for (size_t k = 0; k < rounds[0].kernels.size(); ++k) {
    outcome.kernels.push_back({rounds[0].kernels[k].label,
                               typical([&](const auto& round) { return round.kernels.at(k).us; })});
  }
  return outcome;
}

}  // namespace

Bench::Bench(const Setup& setup) : backend_(static_cast<Backend>(setup.backend)) {
  if (setup.backend < 0 || setup.backend > static_cast<int64_t>(Backend::OpenCL))
    throw RuntimeError("there is no such back end");
  for (const Argument& argument : setup.arguments) {
    signature_.push_back({.role = argument.role, .name = argument.name, .type = argument.type});
    Slot& slot = slots_.emplace_back(Slot{scalar_of(argument)});
    if (argument.role < Role::Input) continue;
    slot.buffer = buffer_of(argument, argument.data);
    if (argument.role == Role::Input) slot.decoy = buffer_of(argument, "");
    if (argument.role == Role::Output) slot.before = buffer_of(argument, argument.data);
  }
  reference_ = load(setup.reference);
  take_expectations(setup);
  if (const std::optional<std::string> difference = check(*reference_))
    throw RuntimeError("the first configuration is wrong, or differs from run to run: " +
                       *difference);
  wipe_intermediates(*reference_);
}

void Bench::take_expectations(const Setup& setup) {
  run_from_start(*reference_);
  std::vector<RawBuffer> blanks(slots_.size());
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Argument& argument = setup.arguments[i];
    Slot& slot = slots_[i];
    if (argument.role != Role::Output) continue;
    slot.expectation.emplace(argument.expected.empty()
                                 ? slot.buffer.copy(slot.buffer.storage_order())
                                 : buffer_of(argument, argument.expected),
                             argument.tolerance, argument.steps);
    if (argument.data.empty()) blanks[i] = std::exchange(slot.before, slot.expectation->poison());
  }
  // An output that the reference does not wholly overwrite cannot start out poisoned.
  run_from_start(*reference_);
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (blanks[i].defined() && setup.arguments[i].expected.empty() &&
        slots_[i].expectation->difference(slots_[i].buffer))
      slots_[i].before = blanks[i];
  }
}

std::unique_ptr<Runner> Bench::load(const Candidate& candidate) {
  return candidate.symbol.empty() ? bundle_runner(candidate, backend_, constants_)
                                  : kernel_runner(candidate, backend_, signature_);
}

std::vector<CallArgument> Bench::arguments(bool with_decoys) const {
  std::vector<CallArgument> list;
  for (const Slot& slot : slots_) {
    const RawBuffer& buffer = with_decoys && slot.decoy.defined() ? slot.decoy : slot.buffer;
    list.push_back(buffer.defined() ? CallArgument(buffer) : slot.scalar);
  }
  return list;
}

void Bench::run_from_start(Runner& program) {
  for (Slot& slot : slots_) {
    if (!slot.before.defined()) continue;
    slot.buffer.copy_from(slot.before);
    // A call would not upload an output that it means to overwrite.
    if (backend_ != Backend::Cpu) slot.buffer.copy_to_device(backend_);
  }
  program.call(arguments());
}

std::optional<std::string> Bench::check(Runner& program) {
  run_from_start(program);
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (!slots_[i].expectation) continue;
    if (const auto difference = slots_[i].expectation->difference(slots_[i].buffer))
      return concat("in '", signature_[i].name, "' ", *difference);
  }
  return std::nullopt;
}

// The next candidate gets the same memory, and must not pass on right values that it finds there.
void Bench::wipe_intermediates(Runner& program) const {
  if (program.has_intermediates()) program.call(arguments(true));
}

bool Bench::is_sound() {
  try {
    const bool is_right = !check(*reference_);
    wipe_intermediates(*reference_);
    return is_right;
  } catch (const Error&) {
    return false;
  }
}

Outcome Bench::first_look(Runner& program, double cutoff_us) {
  if (const std::optional<std::string> difference = check(program))
    return {Verdict::Wrong, *difference};
  // The first run may include the driver's compiling, so only a second can condemn it.
  BenchmarkResult rough;
  for (int run = 0; run < 2; ++run) {
    if (run > 0) program.call(arguments());
    rough = {.kernels = program.latest_times()};
    for (const KernelTime& kernel : rough.kernels) rough.us_per_run += kernel.us;
    if (cutoff_us == 0 || rough.us_per_run < cutoff_us + kLeastCutoffMicroseconds)
      return {Verdict::Timed};
  }
  return outcome_of(Verdict::Slow, {rough});
}

Report Bench::measure(const Measure& request) {
  Report report;
  std::vector<std::unique_ptr<Runner>> programs;
  const auto guarded = [&](Outcome& outcome, auto step) {
    try {
      step();
    } catch (const Error& error) {
      outcome = {Verdict::Failed, error.what()};
    }
    if (outcome.has_times() || is_sound()) return;
    if (outcome.verdict == Verdict::Failed) outcome.verdict = Verdict::Crashed;
    report.is_leaving = 1;
  };
  for (const Candidate& candidate : request.candidates) {
    Outcome& outcome = report.outcomes.emplace_back();
    std::unique_ptr<Runner>& program = programs.emplace_back();
    guarded(outcome, [&] {
      program = load(candidate);
      outcome = first_look(*program, request.cutoff_us);
      if (request.candidates.size() > 1 || outcome.verdict == Verdict::Slow)
        wipe_intermediates(*program);
    });
    if (report.is_leaving != 0) return {{outcome}, 1};
  }
  std::vector<std::vector<BenchmarkResult>> rounds(programs.size());
  for (int64_t round = 1; round <= std::max<int64_t>(request.rounds, 1); ++round) {
    for (size_t i = 0; i < programs.size(); ++i) {
      Outcome& outcome = report.outcomes[i];
      if (outcome.verdict != Verdict::Timed) continue;
      guarded(outcome, [&] {
        rounds[i].push_back(programs[i]->benchmark(arguments(), request.seconds));
        outcome = outcome_of(Verdict::Timed, rounds[i]);
        if (round >= request.rounds) wipe_intermediates(*programs[i]);
      });
      if (report.is_leaving != 0) return {{outcome}, 1};
    }
  }
  return report;
}

}  // namespace bromide::tune::wire
