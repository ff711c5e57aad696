// Copies and kernels that overlap. They are sorted into lanes, each of which runs in order, and a
// step waits for given steps of the other lanes. As a step follows only steps that were added
// before it, a flow cannot deadlock.
#pragma once

#include <bromide/copy_device.h>

#include <array>
#include <vector>

#include "runtime/bound_call.h"
#include "runtime/job.h"
#include "runtime/parallel_copy.h"
#include "runtime/transfer.h"

namespace bromide::rt {

enum Lane : uint8_t {
  // The queues of the flow's device, which can wait for each other.
  kUploadLane,
  kDeviceLane,
  kDownloadLane,
  // From and to devices that only copy.
  kFetchLane,
  kSendLane,
  // The host's.
  kUnstageLane,
  kHostLane,  // and after it, the lanes of asynchronous stages
  kLanes = kHostLane + 6,
};

/// For each lane, a number of its steps.
struct Clock {
  std::array<int32_t, kLanes> steps{};

  Clock& operator|=(const Clock& other) {
    for (size_t lane = 0; lane < kLanes; ++lane)
      steps[lane] = std::max(steps[lane], other.steps[lane]);
    return *this;
  }
  friend Clock operator|(Clock a, const Clock& b) { return a |= b; }
};

enum class CopyWay : uint8_t {
  Queued,    // pinned memory, or within the device
  Staged,    // through the staging rings, by several threads
  Plain,     // ordinary memory, for which the driver may keep the calling thread
  Repacked,  // by the host alone, or with a wait for the device
};
CopyWay way_of_copy(Context& context, const Placement& to, const Placement& from, Shape shape,
                    int element_bytes);

/// Each `add_` returns the end of what it added. Whatever the steps refer to must stay until the
/// flow has ended. It can be cleared and used again, and then allocates nothing.
class Flow {
 public:
  explicit Flow(Context& context) : context_(context) {}
  void clear();

  /// The end of what the device's main queue has been given before the flow.
  Clock add_fence();
  Clock add_copy(CopyWay way, const Placement& to, const Placement& from, Shape shape,
                 int element_bytes, const Clock& after);
  /// Between the host and the device.
  Clock add_bytes(Address to, Address from, int64_t bytes, const Clock& after);
  /// Between the host and a device that only copies.
  Clock add_copy(CopyDevice& device, const Placement& to, const Placement& from, Shape shape,
                 int element_bytes, const Clock& after);
  /// Without a replayer, the launches are made one by one.
  Clock add_launches(Binding& binding, const Command& command, Replayer* replayer,
                     const Clock& after);
  Clock add_host_launch(const Launch& launch, int lane, const Clock& after);
  Clock add_publication(const Memory& wrapped);

  /// Does what can be done now. It throws a failure only once nothing is running any more.
  Progress advance(Turn& turn);
  /// On this thread, to the end.
  void run();

 private:
  struct Step {
    enum class Kind : uint8_t {
      // These only go into a queue.
      Fence,
      Copy,
      Launches,
      Publish,
      DownloadChunk,
      Remote,
      // These are posted to the CPU's threads.
      UploadChunk,
      Unstage,
      // These keep a thread.
      PlainCopy,
      Repack,
      HostLaunch,
    };
    Kind kind = Kind::Fence;
    Clock after;
    bool awaited = false;
    int marker = -1;
    int detail = 0;  // the position of its Piece or Repack
    Copy copy;
    Staging::Chunk* chunk = nullptr;
    CopyDevice* remote = nullptr;
    const Launch* launch = nullptr;
    Binding* binding = nullptr;
    const Command* command = nullptr;
    Replayer* replayer = nullptr;
  };
  /// The host's side of a staged copy. The chunk is laid out as the device's memory is.
  struct Piece {
    ParallelCopy copy;
    char* host;
    int download = 0;  // the step that fills the chunk
  };
  struct Repack {
    Placement to, from;
    Shape shape;
    int element_bytes;
  };
  struct Track {
    std::vector<Step> steps;
    int posted = 0, issued = 0, done = 0;  // those from `issued` to `posted` are being staged
    bool running = false;
    std::array<int32_t, kFetchLane> waited{};  // what its queue has been told to wait for
  };

  Clock add(int lane, Step step);
  void add_pieces(CopyLoops to_device, Address device, char* host, bool upload, const Clock& after);

  Queue& queue_of(int lane) { return context_.queue(static_cast<QueueRole>(lane)); }
  bool is_done(int lane, int steps);
  bool is_ready(int lane, const Step& step);
  void wait_in_queue(int lane, const Step& step);
  void note_issued(int lane, Step& step);
  bool issue_next(int lane);
  bool post_next(int lane);
  bool collect_next(int lane);
  bool help_staging();
  bool work_on_next(int lane, Turn& turn);
  void work(int lane, Step& step);
  Progress make_progress(Turn& turn);
  Progress wind_up(Turn& turn);

  Context& context_;
  std::array<Track, kLanes> tracks_;
  std::vector<Piece> pieces_;
  std::vector<Repack> repacks_;
  std::vector<std::shared_ptr<Marker>> markers_;  // kept for the next use
  std::vector<Event> remote_events_;
  size_t markers_used_ = 0;
  uint64_t ticket_ = 0;
  int next_lane_ = 0;
  bool polls_ = false;
  std::shared_ptr<Failure> failure_;
};

}  // namespace bromide::rt
