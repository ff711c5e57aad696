#include <bromide/error.h>
#include <bromide/tune.h>
#include <dlfcn.h>

#include "support/files.h"
#include "support/hash.h"
#include "support/process.h"
#include "support/text.h"
#include "tune/session/clock.h"
#include "tune/session/connection.h"

namespace bromide::tune {
namespace {

using Kind = Connection::Answer::Kind;

std::vector<std::string> local_command() {
  if (const std::string named = environment("BROMIDE_WORKER"); !named.empty())
    return split_command(named);
  std::vector<std::string> folders{folder_of(real_path("/proc/self/exe"))};
  Dl_info library{};
  if (::dladdr(reinterpret_cast<void*>(&local_command), &library) != 0 &&
      library.dli_fname != nullptr) {
    for (const char* bin : {"bin", "../bin", "../../bin"})
      folders.push_back(join_path(folder_of(real_path(library.dli_fname)), bin));
  }
  for (const std::string& folder : folders) {
    if (const std::string path = join_path(folder, "bromide-run"); file_exists(path))
      return {path, "--serve"};
  }
  return {"bromide-run", "--serve"};
}

// The ends of a setup hold its reference and some of its data. Hashing it all would slow each
// trial.
uint64_t fingerprint(std::string_view setup) {
  constexpr size_t kSampled = 1 << 20;
  return hash_combine(hash_combine(setup.size(), hash_bytes(setup.substr(0, kSampled))),
                      hash_bytes(setup.substr(setup.size() - std::min(setup.size(), kSampled))));
}

}  // namespace

class Worker::State {
 public:
  explicit State(const std::string& command)
      : command_(command.empty() ? local_command() : split_command(command)) {}

  std::string describe(const Target& target, double deadline) {
    const bool is_open = target.has_feature(Target::AutoDevice) && !target.has_gpu_feature();
    std::string reply = insist(
        wire::Kind::Describe,
        wire::encode(
            wire::Describe{.backend = is_open ? -1 : static_cast<int64_t>(backend_of(target))}),
        deadline);
    try {
      wire::decode<wire::Description>(reply);
    } catch (const RuntimeError& error) {
      fail(error.what());
    }
    return reply;
  }

  wire::Report measure(std::string_view setup, const Trial& trial) {
    const double deadline = now_seconds() + trial.seconds_left;
    if (const uint64_t wanted = fingerprint(setup); setup_ != wanted) {
      const double start = now_seconds();
      // The first exchange checks the version, and is cheap to lose.
      if (!connection_) describe(get_host_target(), deadline);
      insist(wire::Kind::Setup, setup, deadline);
      setup_ = wanted;
      setup_seconds_ = now_seconds() - start;
    }
    const bool is_curtailed = deadline - now_seconds() < trial.seconds;
    const Connection::Answer answer =
        connection_->exchange(wire::Kind::Measure, trial.request, trial.seconds, deadline);
    if (answer.kind == Kind::TimedOut && is_curtailed) fail("the time for tuning ran out");
    wire::Report report{
        {{answer.kind == Kind::TimedOut ? wire::Verdict::Hung : wire::Verdict::Crashed,
          "the worker was lost: " + answer.text}},
        1};
    try {
      if (answer.kind == Kind::Reply) report = wire::decode<wire::Report>(answer.text);
    } catch (const RuntimeError& error) {
      report.outcomes[0].message = concat("the worker talks nonsense: ", error.what());
    }
    if (report.is_leaving != 0) drop();
    report.setup_seconds = setup_seconds_;
    return report;
  }

 private:
  void drop() {
    connection_.reset();
    setup_.reset();
  }

  [[noreturn]] void fail(const std::string& reason) {
    drop();
    throw RuntimeError(concat("the worker `", join(command_, " "), "` failed: ", reason,
                              reason.ends_with('.') ? "" : "."));
  }

  std::string insist(wire::Kind kind, std::string_view request, double deadline) {
    try {
      if (!connection_) connection_.emplace(command_);
    } catch (const RuntimeError& error) {
      fail(error.what());
    }
    Connection::Answer answer =
        connection_->exchange(kind, request, deadline - now_seconds(), deadline);
    if (answer.kind != Kind::Reply) fail(answer.text);
    return std::move(answer.text);
  }

  std::vector<std::string> command_;
  std::optional<Connection> connection_;
  std::optional<uint64_t> setup_;
  double setup_seconds_ = 0;
};

Worker::Worker(const std::string& command) : state_(std::make_unique<State>(command)) {}
Worker::~Worker() = default;

std::string Worker::describe(const Target& target, double seconds) {
  return state_->describe(target != Target() ? target : get_default_target(),
                          now_seconds() + seconds);
}

std::string Worker::measure(std::string_view setup, const Trial& trial) {
  return wire::encode(state_->measure(setup, trial));
}

}  // namespace bromide::tune
