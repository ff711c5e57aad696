// What the tuner and a worker say to each other. Each request gets one reply, or a Refusal. The
// bytes are the same on every host.
#pragma once

#include <bromide/device.h>
#include <bromide/type.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bromide::tune::wire {

/// Both ends must have the same.
inline constexpr int64_t kProtocolVersion = 1;

struct Describe {
  int64_t version = kProtocolVersion;
  int64_t backend = -1;  // the best, or a Backend
};

struct Description {
  std::string platform;  // as a target starts: "arm-64-android"
  DeviceInfo cpu, device;
};

/// A bundle, whose constants are those of the Setup's reference, or else a hand-written kernel.
struct Candidate {
  std::string bytes;
  std::string symbol;  // of the hand-written kernel, as are the rest
  int64_t code_kind = 0;
  std::array<int64_t, 3> grid{}, block{};
  int64_t shared_bytes = 0;
};

struct Argument {
  enum class Role : uint8_t { Default, Signed, Unsigned, Real, Input, Output };
  Role role = Role::Default;
  std::string name;
  int64_t bits = 0;  // of a scalar
  Type type;
  std::vector<int64_t> mins, extents, order;
  /// Dense in `order`. An output has this only if its earlier contents matter.
  std::string data;
  /// Outputs: if empty, the reference's result is taken as right.
  std::string expected;
  double tolerance = 0;  // a share of a float's value, or of the buffer's typical one
  int64_t steps = 0;     // for integers
};

/// Its reply is an empty Report.
struct Setup {
  int64_t backend = 0;
  Candidate reference;
  std::vector<Argument> arguments;
};

/// Checks each candidate, and then times them in turn for some rounds.
struct Measure {
  std::vector<Candidate> candidates;
  int64_t rounds = 1;
  double seconds = 0;    // for one candidate in one round
  double cutoff_us = 0;  // a slower candidate is timed only roughly; 0 for no cutoff
};

enum class Verdict : uint8_t {
  Timed,
  Slow,     // right, but cut off: its times include the cost of launching and waiting
  Wrong,    // its result differs
  Failed,   // it did not build, load or start
  Crashed,  // it took the worker or the device with it, or the connection was lost
  Hung
};

struct KernelTiming {
  std::string label;
  double us = 0;
};

struct Outcome {
  Verdict verdict = Verdict::Failed;
  std::string message;
  double us = 0;
  std::vector<KernelTiming> kernels;

  bool has_times() const { return verdict <= Verdict::Slow; }
};

struct Report {
  /// One for each candidate, or a single failure that stands for all.
  std::vector<Outcome> outcomes;
  int64_t is_leaving = 0;    // the worker is damaged, and exits
  double setup_seconds = 0;  // that the worker's Setup took
};

/// For Describe, Description, Setup, Measure and Report.
template <typename Message>
std::string encode(const Message& message);
/// Throws RuntimeError for bytes that are no such message.
template <typename Message>
Message decode(std::string_view bytes);

enum class Kind : uint8_t { Describe, Setup, Measure, Reply, Refusal };

/// What goes before each message.
struct Header {
  static constexpr size_t kBytes = 40;
  /// A terminal would change its line ends.
  static constexpr std::string_view kMagic{
      "\x89"
      "BrT\r\n\x1a\n",
      8};

  Kind kind = Kind::Reply;
  uint64_t limit_ms = 0;  // a worker ends itself if it takes longer, as nobody else may be able to
  uint64_t length = 0, checksum = 0;

  static std::string before(std::string_view message, Kind kind, double limit_seconds = 0);
  static std::optional<Header> read(std::string_view bytes);
};

}  // namespace bromide::tune::wire
