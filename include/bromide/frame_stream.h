// Many calls of one program, whose copies and stages overlap.
#pragma once

#include <bromide/program.h>

#include <memory>

namespace bromide {

/// A frame is one call. Frames are numbered from 0 as they are pushed, and taken in that order.
/// Any number of threads may push and take.
///
///   for (int i = 0; i < frames; ++i) {
///     if (stream.full()) show(out[stream.take().value() % 3]);
///     stream.push(capture(in[i % 3]), out[i % 3]);
///   }
class FrameStream {
 public:
  /// At most `depth` frames are between `push` and `take`. It waits for the program's device.
  explicit FrameStream(const Program& program, int depth = 3);
  FrameStream(FrameStream&&) noexcept;
  FrameStream& operator=(FrameStream&&) noexcept;
  /// Waits for the frames in flight, and drops their failures.
  ~FrameStream();

  /// Waits while the stream is full, so a thread that also takes must test `full` first. The
  /// frame's lent memory must stay, and be left alone, until it is taken. Unsuitable arguments, and
  /// a closed stream, are refused at once. Returns the frame's number.
  uint64_t push_call(CallArguments arguments);
  template <typename... Args>
  uint64_t push(const Args&... arguments) {
    const std::array<CallArgument, sizeof...(Args)> list{CallArgument(arguments)...};
    return push_call({list.data(), list.size()});
  }
  /// Nothing if the stream is full.
  std::optional<uint64_t> try_push_call(CallArguments arguments);

  /// Waits until the oldest frame's outputs are in the host's memory, and returns its number; or
  /// nothing, once the stream is closed and empty. If the frame failed, this sets `*failed` to its
  /// number and throws its error. The stream then goes on with the next.
  std::optional<uint64_t> take(uint64_t* failed = nullptr);
  /// Whether `take` would return at once.
  bool ready() const;

  /// Says that no more frames come.
  void close();
  int in_flight() const;
  bool full() const;

 private:
  class State;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace bromide
