#include <bromide/error.h>
#include <bromide/frame_stream.h>

#include <condition_variable>
#include <thread>

#include "runtime/call_job.h"
#include "runtime/dispatcher.h"
#include "runtime/loaded_program.h"
#include "support/text.h"

namespace bromide {

class FrameStream::State {
 public:
  State(Program program, rt::Executor& executor, int depth)
      : program_(std::move(program)), executor_(executor), slots_(static_cast<size_t>(depth)) {}
  ~State() {
    for (; taken_ < pushed_; ++taken_) slot_of(taken_)->wait_until(rt::Job::Stage::Done);
  }

  std::optional<uint64_t> push(CallArguments arguments, bool waits) {
    const rt::Waiting waiting;
    std::unique_lock lock(mutex_);
    const auto can_go_on = [this] { return closed_ || pushed_ - taken_ < slots_.size(); };
    if (!waits && !can_go_on()) return std::nullopt;
    changed_.wait(lock, can_go_on);
    if (closed_) throw RuntimeError("the stream is closed, so it takes no more frames");
    fresh_job(slot_of(pushed_)).start(arguments, {});
    changed_.notify_all();
    return pushed_++;
  }

  std::optional<uint64_t> take(uint64_t* failed) {
    const rt::Waiting waiting;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !taking_ && (closed_ || taken_ < pushed_); });
    if (taken_ == pushed_) return std::nullopt;
    rt::CallJob& job = *slot_of(taken_);
    taking_ = true;
    lock.unlock();
    job.wait_until(rt::Job::Stage::Done);
    lock.lock();
    taking_ = false;
    const uint64_t frame = taken_++;
    changed_.notify_all();
    if (job.failure() && failed != nullptr) *failed = frame;
    job.reached();
    return frame;
  }

  bool ready() {
    const std::lock_guard lock(mutex_);
    return taken_ == pushed_ ? closed_ : slot_of(taken_)->has_reached(rt::Job::Stage::Done);
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  int in_flight() {
    const std::lock_guard lock(mutex_);
    return static_cast<int>(pushed_ - taken_);
  }
  int depth() const { return static_cast<int>(slots_.size()); }

 private:
  std::shared_ptr<rt::CallJob>& slot_of(uint64_t frame) { return slots_[frame % slots_.size()]; }

  /// Those who waited for a job let go of it a moment after it ends.
  rt::CallJob& fresh_job(std::shared_ptr<rt::CallJob>& slot) {
    constexpr int kPatience = 1000;
    for (int round = 0; slot.use_count() > 1 && round < kPatience; ++round)
      std::this_thread::yield();
    if (slot.use_count() != 1) {
      slot = std::make_shared<rt::CallJob>(
          executor_, rt::Manner{.asynchronous = true, .delivers = true, .in_stream = true});
    }
    // Unlike use_count, a change of the count orders this thread after the others' last accesses.
    return *std::shared_ptr<rt::CallJob>(slot);
  }

  Program program_;
  rt::Executor& executor_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::shared_ptr<rt::CallJob>> slots_;
  uint64_t pushed_ = 0, taken_ = 0;
  bool taking_ = false, closed_ = false;
};

FrameStream::FrameStream(const Program& program, int depth) {
  constexpr int kDeepest = 1024;
  if (depth < 1 || depth > kDeepest) {
    throw RuntimeError(concat("a stream holds 1 to ", kDeepest, " frames, not ", depth));
  }
  state_ = std::make_unique<State>(program, program.loaded().executor_in_use(), depth);
}

FrameStream::FrameStream(FrameStream&&) noexcept = default;
FrameStream& FrameStream::operator=(FrameStream&&) noexcept = default;
FrameStream::~FrameStream() = default;

FrameStream::State& FrameStream::state() const {
  if (!state_) throw RuntimeError("the stream has been moved from");
  return *state_;
}

uint64_t FrameStream::push_call(CallArguments arguments) { return *state().push(arguments, true); }

std::optional<uint64_t> FrameStream::try_push_call(CallArguments arguments) {
  return state().push(arguments, false);
}

std::optional<uint64_t> FrameStream::take(uint64_t* failed) { return state().take(failed); }

bool FrameStream::ready() const { return state().ready(); }

void FrameStream::close() { state().close(); }

int FrameStream::in_flight() const { return state().in_flight(); }

bool FrameStream::full() const { return in_flight() == state().depth(); }

}  // namespace bromide
