#include "support/process.h"

#include <bromide/error.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "support/cancellation.h"
#include "support/descriptor.h"
#include "support/files.h"
#include "support/text.h"

namespace bromide {
namespace {

struct Channel {
  Descriptor parent, child;
};

/// Input goes through a socket, which can be written without risking SIGPIPE.
Channel open_channel(bool to_child) {
  int ends[2];
  if ((to_child ? ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                : ::pipe2(ends, O_CLOEXEC)) != 0) {
    throw Error(concat("cannot start a process: ", std::strerror(errno)));
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::vector<char*> environment_with(const std::vector<std::string>& changes) {
  const auto name_of = [](std::string_view entry) { return entry.substr(0, entry.find('=')); };
  std::vector<char*> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.push_back(*entry);
  for (const std::string& change : changes) {
    std::erase_if(entries, [&](const char* entry) { return name_of(entry) == name_of(change); });
    if (name_of(change) != change) entries.push_back(const_cast<char*>(change.c_str()));
  }
  entries.push_back(nullptr);
  return entries;
}

pid_t spawn(const std::vector<std::string>& command, const ProcessOptions& options,
            const Channel (&channels)[3]) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  const std::vector<char*> variables = environment_with(options.environment);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 3; ++i) {
    posix_spawn_file_actions_adddup2(&actions, channels[i].child.get(), i);
  }
  pid_t id = 0;
  const int error =
      posix_spawnp(&id, arguments[0], &actions, nullptr, arguments.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error(concat("cannot run '", command[0], "': ", std::strerror(error)));
  return id;
}

void feed(Descriptor& to, std::string_view& input) {
  const ssize_t count = ::send(to.get(), input.data(), input.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (count > 0) input.remove_prefix(static_cast<size_t>(count));
  if (input.empty() || (count < 0 && errno != EINTR && errno != EAGAIN)) to.close();
}

void drain(Descriptor& from, std::string& text) {
  char chunk[16384];
  const ssize_t count = ::read(from.get(), chunk, sizeof chunk);
  if (count > 0) text.append(chunk, static_cast<size_t>(count));
  if (count == 0 || (count < 0 && errno != EINTR)) from.close();
}

/// The milliseconds left, as `poll` takes them.
class Deadline {
 public:
  explicit Deadline(double seconds) : seconds_(seconds) {}
  int left() const {
    if (is_cancelled()) return 0;
    // A wait that may be cancelled is cut into short ones.
    const double longest = is_cancellable() ? kCancellationMs : 1e9;
    if (seconds_ <= 0) return is_cancellable() ? kCancellationMs : -1;
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
    return static_cast<int>(std::clamp((seconds_ - spent.count()) * 1000, 0.0, longest));
  }

 private:
  double seconds_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

void wait_for(pid_t id, const Deadline& deadline, ProcessResult& result) {
  int status = 0;
  for (;;) {
    if (deadline.left() == 0 && !result.timed_out) {
      result.timed_out = true;
      ::kill(id, SIGKILL);
    }
    const pid_t ended = ::waitpid(id, &status, deadline.left() > 0 ? WNOHANG : 0);
    // An application that ignores SIGCHLD leaves no status to collect, which reads as success.
    if (ended > 0 || (ended < 0 && errno != EINTR)) break;
    ::poll(nullptr, 0, 1);
  }
  if (WIFSIGNALED(status)) result.signal = WTERMSIG(status);
  if (WIFEXITED(status) && !result.timed_out) result.exit_code = WEXITSTATUS(status);
}

}  // namespace

std::string ProcessResult::describe_end() const {
  if (timed_out) return "timed out";
  if (signal != 0) return concat("was ended by signal ", signal, " (", ::strsignal(signal), ")");
  return concat("exited with status ", exit_code);
}

ProcessResult run_process(const std::vector<std::string>& command, const ProcessOptions& options) {
  if (command.empty()) throw Error("cannot run an empty command");
  Channel channels[3] = {open_channel(true), open_channel(false), open_channel(false)};
  const pid_t id = spawn(command, options, channels);
  for (Channel& channel : channels) channel.child.close();

  ProcessResult result;
  std::string_view input = options.input;
  const Deadline deadline(options.timeout_seconds);
  while ((channels[1].parent || channels[2].parent) && deadline.left() != 0) {
    pollfd waits[3] = {{channels[0].parent.get(), POLLOUT, 0},
                       {channels[1].parent.get(), POLLIN, 0},
                       {channels[2].parent.get(), POLLIN, 0}};
    if (::poll(waits, 3, deadline.left()) <= 0) continue;
    if (waits[0].revents != 0) feed(channels[0].parent, input);
    if (waits[1].revents != 0) drain(channels[1].parent, result.output);
    if (waits[2].revents != 0) drain(channels[2].parent, result.errors);
  }
  channels[0].parent.close();
  wait_for(id, deadline, result);
  return result;
}

std::vector<std::string> split_command(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (quote == 0 && (letter == ' ' || letter == '\t' || letter == '\n')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
    } else if (quote != 0 && letter == quote) {
      quote = 0;
    } else if (letter == '\\' && quote != '\'' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0) throw Error(concat("the command `", text, "` lacks a closing ", quote));
  return words;
}

std::string find_program(const std::string& name) {
  const auto runs = [](const std::string& path) {
    const auto status = file_status(path);
    return status && !status->is_folder && ::access(path.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos) return runs(name) ? name : "";
  std::string folders = environment("PATH");
  if (folders.empty()) folders = "/usr/bin:/bin";
  for (size_t start = 0; start < folders.size();) {
    const size_t end = std::min(folders.find(':', start), folders.size());
    std::string path = join_path(folders.substr(start, end - start), name);
    if (runs(path)) return path;
    start = end + 1;
  }
  return "";
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int usable_cores() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::max(1L, ::sysconf(_SC_NPROCESSORS_ONLN)));
}

}  // namespace bromide
