#include "toolchain/nvrtc_workers.h"

#include <bromide/error.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "support/cancellation.h"
#include "support/descriptor.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::toolchain {

/// The executable of tools/nvrtc-worker.
std::string_view worker_program();

namespace {

/// Returns 0 if it cannot start.
pid_t spawn(const std::string& path, const Descriptor& socket) {
  // A sanitizer or profiler preloaded into this process has no business in the compiler.
  std::vector<char*> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("LD_PRELOAD=")) variables.push_back(*entry);
  }
  variables.push_back(nullptr);
  char name[] = "bromide-nvrtc";
  char* const arguments[] = {name, nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket.get(), STDIN_FILENO);
  for (const int output : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, output, "/dev/null", O_WRONLY, 0);
  // The worker's timers need their signals, whatever the application does with them.
  sigset_t blocked, all;
  ::pthread_sigmask(SIG_SETMASK, nullptr, &all);
  sigemptyset(&blocked);
  // A thread that is to outlast Ctrl-C needs its compiler to do so too.
  if (sigismember(&all, SIGINT) == 1) sigaddset(&blocked, SIGINT);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t id = 0;
  const int error =
      posix_spawn(&id, path.c_str(), &actions, &attributes, arguments, variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? id : 0;
}

pid_t spawn_from_memory(const Descriptor& socket) {
  const Descriptor file(::memfd_create("bromide-nvrtc", MFD_CLOEXEC));
  if (!file || !file.write_all(worker_program())) return 0;
  return spawn(concat("/proc/self/fd/", file.get()), socket);
}

pid_t spawn_from_file(const Descriptor& socket) {
  try {
    const TemporaryFolder folder;
    const std::string path = folder.file("bromide-nvrtc");
    write_file_atomically(path, worker_program(), Durability::Unsynced);
    return ::chmod(path.c_str(), S_IRWXU) == 0 ? spawn(path, socket) : 0;
  } catch (const FileError&) {
    return 0;
  }
}

class Worker {
 public:
  explicit Worker(pid_t (*start)(const Descriptor&)) {
    int ends[2];
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return;
    socket_ = Descriptor(ends[0]);
    id_ = start(Descriptor(ends[1]));
  }
  ~Worker() { end(); }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// False if it never started, or has left.
  bool accept(const Message& request) {
    return is_ours() && send_message(socket_.get(), request) && receive_message(socket_.get());
  }

  std::optional<Message> reply() {
    for (pollfd wait{socket_.get(), POLLIN, 0};
         is_cancellable() && ::poll(&wait, 1, kCancellationMs) <= 0;) {
      if (!is_cancelled()) continue;
      ::kill(id_, SIGKILL);
      throw CompileError("compiling was cancelled.");
    }
    return receive_message(socket_.get());
  }

  ProcessResult end() {
    ProcessResult result;
    if (!is_ours()) return result;
    // Closing is not enough while a forked copy of this process has the socket too.
    ::shutdown(socket_.get(), SHUT_RDWR);
    int status = 0;
    while (::waitpid(id_, &status, 0) < 0 && errno == EINTR) {
    }
    id_ = 0;
    if (WIFSIGNALED(status)) result.signal = WTERMSIG(status);
    if (WIFEXITED(status)) result.exit_code = WEXITSTATUS(status);
    result.timed_out = result.signal == SIGPROF || result.signal == SIGALRM;
    return result;
  }

 private:
  bool is_ours() const { return id_ != 0 && parent_ == ::getpid(); }

  Descriptor socket_;
  pid_t id_ = 0, parent_ = ::getpid();
};

class IdleWorkers {
 public:
  static IdleWorkers& instance() {
    // Never destroyed, as a thread may still compile at exit. Waiting for the workers then makes
    // their processor time count as this program's.
    static IdleWorkers* const workers = [] {
      std::atexit([] {
        while (instance().take()) {
        }
      });
      return new IdleWorkers;
    }();
    return *workers;
  }

  std::unique_ptr<Worker> take() {
    const std::lock_guard lock(mutex_);
    if (workers_.empty()) return nullptr;
    std::unique_ptr<Worker> latest = std::move(workers_.back());
    workers_.pop_back();
    return latest;
  }

  void add(std::unique_ptr<Worker> worker) {
    const std::lock_guard lock(mutex_);
    workers_.push_back(std::move(worker));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

std::unique_ptr<Worker> worker_for(const Message& request) {
  while (std::unique_ptr<Worker> worker = IdleWorkers::instance().take()) {
    if (worker->accept(request)) return worker;
  }
  for (const auto start : {spawn_from_memory, spawn_from_file}) {
    if (auto worker = std::make_unique<Worker>(start); worker->accept(request)) return worker;
  }
  return nullptr;
}

}  // namespace

Message ask_nvrtc_worker(const Message& request, double seconds) {
  Message limited = request;
  limited.push_back(concat(static_cast<int64_t>(std::ceil(seconds * 1000))));
  std::unique_ptr<Worker> worker = worker_for(limited);
  if (!worker) return serve_nvrtc(request);
  if (std::optional<Message> reply = worker->reply()) {
    if (reply->at(0) == kDone) IdleWorkers::instance().add(std::move(worker));
    return std::move(*reply);
  }
  const ProcessResult end = worker->end();
  return {kLost, end.timed_out ? concat("took more than ", std::ceil(seconds * 10) / 10, " s")
                               : end.describe_end()};
}

}  // namespace bromide::toolchain
