// A worker's process, and the pipes to it.
#pragma once

#include <sys/types.h>

#include "support/descriptor.h"
#include "tune/wire/messages.h"

namespace bromide::tune {

class Connection {
 public:
  struct Answer {
    enum class Kind : uint8_t { Reply, Refusal, Lost, TimedOut };
    Kind kind = Kind::Reply;
    std::string text;  // the reply, or what went wrong
  };

  /// Throws RuntimeError if the command cannot start.
  explicit Connection(const std::vector<std::string>& command);
  ~Connection() { end(); }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// The worker has `seconds` from when it has the request, and everything must be over by
  /// `deadline`. After an answer that is Lost or TimedOut the process is gone.
  Answer exchange(wire::Kind kind, std::string_view request, double seconds, double deadline);

 private:
  /// False if the worker's output has ended.
  bool pump(std::string_view& unsent, double until);
  std::optional<Answer> parse();
  /// How it ended, with the last of what it printed.
  std::string end();

  pid_t id_ = 0;
  Descriptor input_, output_, errors_;
  std::string received_, printed_;
  bool has_spoken_ = false;
};

}  // namespace bromide::tune
