#include "console.h"

#include <bromide/error.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>
#include <utility>

namespace bromide::cli {

void print(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw FileError("cannot write to standard output.");
  }
}

std::string bytes_text(double bytes) {
  constexpr const char* kUnits[] = {" B", " KiB", " MiB", " GiB", " TiB"};
  int unit = 0;
  for (; bytes >= 1024 && unit < 4; ++unit) bytes /= 1024;
  return fixed(bytes, bytes == static_cast<double>(static_cast<int64_t>(bytes)) ? 0 : 1) +
         kUnits[unit];
}

std::string pad_left(const std::string& text, size_t width) {
  return text.size() < width ? std::string(width - text.size(), ' ') + text : text;
}

struct Progress::State {
  void erase() {
    if (std::exchange(is_drawn, false)) std::fputs("\r\033[K", stderr);
  }

  void draw_until_done() {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    std::unique_lock lock(mutex);
    while (!wake.wait_for(lock, std::chrono::milliseconds(400), [this] { return is_done; })) {
      if (activity.empty()) continue;
      const std::chrono::duration<double> spent = Clock::now() - start;
      std::fprintf(stderr, "\r\033[K%.64s (%.0f s)", activity.c_str(), spent.count());
      is_drawn = true;
    }
  }

  std::mutex mutex;
  std::condition_variable wake;
  std::string activity;
  bool is_drawn = false, is_done = false;
  std::thread drawer;
};

Progress::Progress() : state_(std::make_unique<State>()) {
  if (isatty(STDERR_FILENO) != 0)
    state_->drawer = std::thread(&State::draw_until_done, state_.get());
}

Progress::~Progress() {
  {
    const std::lock_guard lock(state_->mutex);
    state_->is_done = true;
    state_->erase();
  }
  state_->wake.notify_all();
  if (state_->drawer.joinable()) state_->drawer.join();
}

void Progress::show(const std::string& activity) {
  const std::lock_guard lock(state_->mutex);
  state_->activity = activity;
  if (activity.empty()) state_->erase();
}

void Progress::say(const std::string& line) {
  const std::lock_guard lock(state_->mutex);
  state_->erase();
  std::fprintf(stderr, "%s\n", line.c_str());
}

}  // namespace bromide::cli
