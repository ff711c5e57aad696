// A whole run: a thread for each worker, and the caller's for showing progress.
#include <bromide/error.h>

#include <algorithm>
#include <future>
#include <thread>

#include "support/text.h"
#include "tune/session/subject.h"
#include "tune/session/timetable.h"

namespace bromide::tune {
namespace {

constexpr int kMostFailuresInARow = 3;
constexpr auto kProgressEvery = std::chrono::milliseconds(100);

struct Hand {
  std::unique_ptr<Worker> worker;
  std::string device;
  std::string problem;  // why it was given up
};

DeviceInfo device_of(const Hand& hand) {
  return wire::decode<wire::Description>(hand.device).device;
}

std::vector<Hand> start_workers(const Target& target, const Options& options) {
  if (target.has_feature(Target::Reference))
    throw CompileError(
        "the target 'reference' has no schedule to tune. Choose cpu, cuda or opencl.");
  std::vector<Hand> hands;
  for (const std::string& command : options.remotes) {
    if (command.empty()) throw Error("the command of a remote worker is empty.");
    hands.push_back({std::make_unique<Worker>(command)});
  }
  if (hands.empty()) hands.push_back({std::make_unique<Worker>()});
  // One that is silent must leave the others time to work.
  const double patience = hands.size() == 1 ? Timetable::with_overtime(options.seconds)
                                            : std::max(options.seconds / 3, 2.0);
  std::vector<std::jthread> threads;
  for (Hand& hand : hands) {
    threads.emplace_back([&hand, &target, patience] {
      try {
        hand.device = hand.worker->describe(target, patience);
      } catch (const std::exception& error) {
        hand.problem = error.what();
      }
    });
  }
  threads.clear();
  return hands;
}

const Hand& first_of_equals(const std::vector<Hand>& hands) {
  const auto first = std::ranges::find(hands, "", &Hand::problem);
  if (first == hands.end()) throw RuntimeError(hands[0].problem);
  for (const Hand& hand : hands) {
    if (!hand.problem.empty()) continue;
    const DeviceInfo one = device_of(*first), other = device_of(hand);
    if (one.name == other.name && one.backend == other.backend &&
        one.multiprocessors == other.multiprocessors)
      continue;
    throw RuntimeError(concat("workers that share a run need equal devices, but one has ", one.name,
                              " (", one.multiprocessors, " cores) and another ", other.name, " (",
                              other.multiprocessors, "). Tune for each in turn."));
  }
  return *first;
}

void work(Session& session, Hand& hand) {
  for (int failures = 0; failures < kMostFailuresInARow;) {
    const std::optional<Trial> trial = session.ask();
    if (!trial) return;
    const double start = now_seconds();
    try {
      session.tell(trial->id, hand.worker->measure(session.setup(), *trial));
      failures = 0;
      hand.problem.clear();
    } catch (const RuntimeError& error) {
      session.give_back(trial->id);
      // Running out of time is not the worker's fault.
      if (now_seconds() - start > trial->seconds_left - 0.1) continue;
      hand.problem = error.what();
      ++failures;
    }
  }
}

}  // namespace

Result run(const Task& task, const Options& options) {
  Timetable::require_valid(options);
  const double start = now_seconds();
  std::vector<Hand> hands = start_workers(task.subject()->target(options.target), options);
  const Hand& first = first_of_equals(hands);
  Session session(task, first.device, options,
                  options.remotes.empty() && device_of(first).kind == DeviceInfo::Kind::Cpu,
                  now_seconds() - start);
  std::vector<std::future<void>> threads;
  for (Hand& hand : hands) {
    if (hand.problem.empty())
      threads.push_back(std::async(std::launch::async, work, std::ref(session), std::ref(hand)));
  }
  try {
    for (std::future<void>& thread : threads) {
      while (thread.wait_for(kProgressEvery) != std::future_status::ready) {
        if (options.progress && !options.progress(session.status())) session.stop_searching();
      }
    }
  } catch (...) {
    session.stop_searching();
    throw;
  }
  for (std::future<void>& thread : threads) thread.get();
  if (session.status().untuned_us == 0 && !first.problem.empty()) throw RuntimeError(first.problem);
  Result result = session.finish();
  for (const Hand& hand : hands) {
    if (!hand.problem.empty()) result.problems.push_back(hand.problem);
  }
  return result;
}

}  // namespace bromide::tune
