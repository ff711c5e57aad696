#include "tune/session/connection.h"

#include <bromide/error.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>

#include "support/hash.h"
#include "support/process.h"
#include "support/text.h"
#include "tune/session/clock.h"

namespace bromide::tune {
namespace {

using wire::Header;

// A login may print a greeting before the worker starts.
constexpr size_t kLongestGreeting = 64 << 10, kLongestReply = 64 << 20, kKeptOfPrinted = 600;
// The worker ends itself at its limit. This is for one that cannot, and for slow links.
constexpr double kGraceSeconds = 0.5;
constexpr double kSecondsToLeave = 0.2;

// What a worker says goes to a terminal.
std::string printable(std::string text) {
  std::replace(text.begin(), text.end(), '\n', ' ');
  std::erase_if(text, [](char letter) { return letter < ' ' || letter > '~'; });
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

void read_some(Descriptor& from, std::string& text) {
  char chunk[65536];
  const ssize_t count = ::read(from.get(), chunk, sizeof chunk);
  if (count > 0) text.append(chunk, static_cast<size_t>(count));
  if (count == 0 || (count < 0 && errno != EINTR)) from.close();
}

}  // namespace

Connection::Connection(const std::vector<std::string>& command) {
  if (command.empty()) throw RuntimeError("its command is empty");
  Descriptor theirs[3];
  Descriptor* const ours[] = {&input_, &output_, &errors_};
  for (int i = 0; i < 3; ++i) {
    // A socket can be written without risking SIGPIPE.
    int ends[2];
    if ((i == 0 ? ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                : ::pipe2(ends, O_CLOEXEC)) != 0)
      throw RuntimeError(concat("cannot start it: ", std::strerror(errno)));
    *ours[i] = Descriptor(ends[0]);
    theirs[i] = Descriptor(ends[1]);
  }
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 3; ++i) posix_spawn_file_actions_adddup2(&actions, theirs[i].get(), i);
  // Ctrl-C reaches the whole group, but the worker is still needed for the final comparison. A
  // group of its own would keep ssh from asking for a password.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGINT);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const int error =
      posix_spawnp(&id_, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw RuntimeError(concat("cannot run '", command[0], "': ", std::strerror(error)));
}

bool Connection::pump(std::string_view& unsent, double until) {
  pollfd waits[] = {{unsent.empty() ? -1 : input_.get(), POLLOUT, 0},
                    {output_.get(), POLLIN, 0},
                    {errors_.get(), POLLIN, 0}};
  if (::poll(waits, 3, static_cast<int>(1000 * std::clamp(until - now_seconds(), 0.001, 1.0))) <= 0)
    return true;
  if (waits[0].revents != 0) {
    const ssize_t count =
        ::send(input_.get(), unsent.data(), unsent.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count > 0) unsent.remove_prefix(static_cast<size_t>(count));
    if (count < 0 && errno != EINTR && errno != EAGAIN) unsent = {};
  }
  if (waits[2].revents != 0) read_some(errors_, printed_);
  printed_.erase(0, printed_.size() - std::min(printed_.size(), kKeptOfPrinted));
  if (waits[1].revents != 0) read_some(output_, received_);
  return static_cast<bool>(output_);
}

std::optional<Connection::Answer> Connection::parse() {
  const auto nonsense = [&] {
    const std::string sample = printable(received_.substr(0, 40));
    end();
    return Answer{Answer::Kind::Lost,
                  concat("it talks nonsense ('", sample,
                         "'). It must be `bromide-run --serve`, on a "
                         "connection that passes bytes unchanged, so with no terminal")};
  };
  const size_t start = has_spoken_ ? 0 : received_.find(Header::kMagic);
  if (start == std::string::npos)
    return received_.size() > kLongestGreeting ? std::optional(nonsense()) : std::nullopt;
  const std::string_view bytes = std::string_view(received_).substr(start);
  if (!Header::kMagic.starts_with(bytes.substr(0, Header::kMagic.size()))) return nonsense();
  if (bytes.size() < Header::kBytes) return std::nullopt;
  const std::optional<Header> header = Header::read(bytes);
  if (!header || header->kind < wire::Kind::Reply || header->length > kLongestReply)
    return nonsense();
  const std::string_view body = bytes.substr(Header::kBytes);
  if (body.size() < header->length) return std::nullopt;
  if (hash_bytes(body) != header->checksum) return nonsense();
  Answer answer{Answer::Kind::Reply, std::string(body)};
  if (header->kind == wire::Kind::Refusal)
    answer = {Answer::Kind::Refusal, printable(answer.text.substr(0, 2000))};
  received_.clear();
  has_spoken_ = true;
  return answer;
}

Connection::Answer Connection::exchange(wire::Kind kind, std::string_view request, double seconds,
                                        double deadline) {
  seconds = std::max(std::min(seconds, deadline - now_seconds()), 0.001);
  const std::string header = Header::before(request, kind, seconds);
  std::string_view unsent = header;
  double due = deadline;
  for (bool is_open = true; is_open && now_seconds() < std::min(due + kGraceSeconds, deadline);) {
    if (unsent.empty()) unsent = std::exchange(request, {});
    if (unsent.empty()) due = std::min(due, now_seconds() + seconds);
    is_open = pump(unsent, std::min(due + kGraceSeconds, deadline));
    if (std::optional<Answer> answer = parse()) return std::move(*answer);
  }
  const bool is_late = now_seconds() > due - 0.02;
  const std::string said = printable(received_.substr(0, 200)), ending = end();
  const std::string rest = said.empty() ? "" : concat("; it said '", said, "'");
  if (is_late)
    return {Answer::Kind::TimedOut,
            concat("it gave no answer in ", std::round(10 * seconds) / 10, " s", rest)};
  return {Answer::Kind::Lost, concat("it ", ending, rest)};
}

std::string Connection::end() {
  if (id_ == 0) return "";
  ::shutdown(input_.get(), SHUT_RDWR);
  int status = 0;
  const double until = now_seconds() + kSecondsToLeave;
  std::string_view nothing;
  output_.close();
  bool is_killed = false;
  while (!is_killed && ::waitpid(id_, &status, WNOHANG) == 0) {
    pump(nothing, 0);
    is_killed = now_seconds() > until;
  }
  if (is_killed) ::kill(id_, SIGKILL);
  while (is_killed && ::waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
  pump(nothing, 0);
  id_ = 0;
  const ProcessResult result{.exit_code = WEXITSTATUS(status),
                             .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0};
  return concat(is_killed ? "closed the connection" : result.describe_end(),
                printed_.empty() ? "" : ": ", printable(printed_));
}

}  // namespace bromide::tune
