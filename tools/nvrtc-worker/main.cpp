// Runs NVRTC for the compiler library, which carries this program inside it. Its standard input is
// a socket. Each request ends with its limit in milliseconds of processor time, and gets an empty
// message at once and then its reply.
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <thread>

#include "toolchain/nvrtc_service.h"

namespace {

constexpr int kSocket = STDIN_FILENO;
constexpr int64_t kIdleMilliseconds = 10'000;
// A busy machine must not change the code, so the clock only ends what is stuck without working.
constexpr int64_t kClockFactor = 20;

/// Its signal ends the process. Zero stops it.
void set_timer(decltype(ITIMER_REAL) timer, int64_t milliseconds) {
  const itimerval once{.it_value = {static_cast<time_t>(milliseconds / 1000),
                                    static_cast<suseconds_t>(milliseconds % 1000 * 1000)}};
  ::setitimer(timer, &once, nullptr);
}

void leave_the_application_behind() {
  ::prctl(PR_SET_NAME, "bromide-nvrtc");
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  // Whether an interrupt ends the work is for the application to decide.
  std::signal(SIGINT, SIG_IGN);
  // An inherited pipe would stay open for as long as this runs.
  if (::syscall(SYS_close_range, 3, ~0U, 0) != 0) {
    for (int descriptor = 3; descriptor < 1024; ++descriptor) ::close(descriptor);
  }
}

void end_with_the_application() {
  pollfd hangup{kSocket, POLLRDHUP, 0};
  while (::poll(&hangup, 1, -1) <= 0) {
  }
  ::_exit(0);
}

}  // namespace

int main() try {
  using namespace bromide::toolchain;
  leave_the_application_behind();
  std::thread(end_with_the_application).detach();
  while (std::optional<Message> request = receive_message(kSocket)) {
    const int64_t limit = std::stoll(request->back());
    request->pop_back();
    set_timer(ITIMER_REAL, limit * kClockFactor + kIdleMilliseconds);
    send_message(kSocket, {});
    set_timer(ITIMER_PROF, limit);
    const Message reply = serve_nvrtc(*request);
    set_timer(ITIMER_PROF, 0);
    send_message(kSocket, reply);
    // A failure may have harmed NVRTC's state.
    if (reply[0] != kDone) break;
    set_timer(ITIMER_REAL, kIdleMilliseconds);
  }
  ::_exit(0);
} catch (...) {
  ::_exit(1);
}
