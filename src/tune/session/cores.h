// Shares this machine's cores among the threads that schedule and compile.
#pragma once

#include <condition_variable>
#include <mutex>
#include <set>

namespace bromide::tune {

class Cores {
 public:
  explicit Cores(int count) : count_(count) {}
  int count() const { return count_; }

  /// One core. The lowest number goes first, so that old candidates are finished before new ones
  /// start.
  class Turn {
   public:
    Turn(Cores& cores, int64_t number) : cores_(cores) {
      std::unique_lock lock(cores.mutex_);
      const auto place = cores.waiting_.insert(number);
      cores.changed_.wait(lock, [&] {
        return !cores.is_paused_ && cores.busy_ < cores.count_ && place == cores.waiting_.begin();
      });
      cores.waiting_.erase(place);
      ++cores.busy_;
      cores.changed_.notify_all();
    }
    ~Turn() {
      const std::lock_guard lock(cores_.mutex_);
      --cores_.busy_;
      cores_.changed_.notify_all();
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

   private:
    Cores& cores_;
  };

  /// While paused, no turn begins.
  void set_paused(bool is_paused) {
    const std::lock_guard lock(mutex_);
    is_paused_ = is_paused;
    changed_.notify_all();
  }

  bool are_idle() {
    const std::lock_guard lock(mutex_);
    return busy_ == 0;
  }

 private:
  const int count_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::multiset<int64_t> waiting_;
  int busy_ = 0;
  bool is_paused_ = false;
};

}  // namespace bromide::tune
