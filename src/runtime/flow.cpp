#include "runtime/flow.h"

#include <bromide/error.h>

#include "runtime/dispatcher.h"
#include "runtime/trace.h"

namespace bromide::rt {
namespace {

/// A blocking call spins as a driver's own wait would.
constexpr int64_t kOwnerSpinNs = 2'000'000;

/// Jobs take turns at kernels that use all cores. Run at once they would all end late, and leave
/// the device idle until then.
std::atomic<bool> cores_taken{false};

bool is_device_lane(int lane) { return lane < kFetchLane; }

Event start_remote(CopyDevice& device, const Copy& copy) {
  const bool reads = copy.to.on_host();
  const Address &host = reads ? copy.to : copy.from, &remote = reads ? copy.from : copy.to;
  const CopyDevice::Rows rows{host.pointer(),
                              remote.memory->handle + static_cast<uint64_t>(remote.offset),
                              copy.row_bytes,
                              copy.rows,
                              reads ? copy.to_pitch : copy.from_pitch,
                              reads ? copy.from_pitch : copy.to_pitch};
  return reads ? device.read(rows) : device.write(rows);
}

}  // namespace

bool Flow::is_done(int lane, int steps) {
  Track& track = tracks_[lane];
  if (track.done >= steps) return true;
  if (track.issued < steps) return false;
  if (is_device_lane(lane)) {
    if (markers_[track.steps[steps - 1].marker]->reached()) track.done = steps;
  } else {
    while (track.done < steps && remote_events_[track.steps[track.done].marker].done())
      ++track.done;
  }
  polls_ = polls_ || track.done < steps;
  return track.done >= steps;
}

bool Flow::is_ready(int lane, const Step& step) {
  // The driver would keep the thread of a plain copy for as long as its queue waits.
  const bool waits_in_queue = is_device_lane(lane) && step.kind != Step::Kind::PlainCopy;
  for (int other = 0; other < kLanes; ++other) {
    if (tracks_[other].issued < step.after.steps[other]) return false;
  }
  for (int other = 0; other < kUnstageLane; ++other) {
    if (other == lane || (waits_in_queue && is_device_lane(other))) continue;
    if (!is_done(other, step.after.steps[other])) return false;
  }
  return true;
}

void Flow::wait_in_queue(int lane, const Step& step) {
  for (int other = 0; other < kFetchLane; ++other) {
    const int steps = step.after.steps[other];
    if (other == lane || steps <= std::max(tracks_[lane].waited[other], tracks_[other].done))
      continue;
    queue_of(lane).wait_for(*markers_[tracks_[other].steps[steps - 1].marker]);
    tracks_[lane].waited[other] = steps;
  }
}

void Flow::note_issued(int lane, Step& step) {
  Track& track = tracks_[lane];
  const bool is_last = &step == &track.steps.back();
  if (is_device_lane(lane) && (step.awaited || is_last)) {
    if (markers_used_ == markers_.size()) markers_.emplace_back();
    if (lane == kDeviceLane && is_last) ticket_ = context_.ticket();
    step.marker = static_cast<int>(markers_used_++);
    queue_of(lane).mark_again(markers_[step.marker]);
  }
  ++track.issued;
  if (lane >= kUnstageLane) track.done = track.issued;
}

bool Flow::issue_next(int lane) {
  Track& track = tracks_[lane];
  if (track.issued == std::ssize(track.steps)) return false;
  Step& step = track.steps[track.issued];
  if (step.kind >= Step::Kind::UploadChunk || !is_ready(lane, step)) return false;
  if (step.kind == Step::Kind::DownloadChunk) {
    step.chunk = context_.staging().take(false);
    polls_ = polls_ || step.chunk == nullptr;
    if (step.chunk == nullptr) return false;
    step.copy.to = Address::of_host(step.chunk->host());
  }
  if (is_device_lane(lane)) wait_in_queue(lane, step);
  switch (step.kind) {
    case Step::Kind::Copy:
    case Step::Kind::DownloadChunk: queue_of(lane).copy(step.copy); break;
    case Step::Kind::Publish: queue_of(lane).publish(*step.copy.to.memory); break;
    case Step::Kind::Launches:
      issue_launches(context_.device(), queue_of(lane), *step.binding, *step.command,
                     step.replayer);
      break;
    case Step::Kind::Remote:
      step.marker = static_cast<int>(remote_events_.size());
      remote_events_.emplace_back() = start_remote(*step.remote, step.copy);
      break;
    default: break;
  }
  note_issued(lane, step);
  return true;
}

/// Staging runs ahead of its lane, so that the threads copy while this one talks to the driver.
bool Flow::post_next(int lane) {
  Track& track = tracks_[lane];
  track.posted = std::max(track.posted, track.issued);
  if (track.posted == std::ssize(track.steps)) return false;
  Step& step = track.steps[track.posted];
  const bool uploads = step.kind == Step::Kind::UploadChunk;
  if ((!uploads && step.kind != Step::Kind::Unstage) || !is_ready(lane, step)) return false;
  Piece& piece = pieces_[step.detail];
  step.chunk = uploads ? context_.staging().take(true)
                       : std::exchange(tracks_[kDownloadLane].steps[piece.download].chunk, nullptr);
  polls_ = true;
  if (step.chunk == nullptr) return false;
  uploads ? piece.copy.start(step.chunk->host(), piece.host, "stage")
          : piece.copy.start(piece.host, step.chunk->host(), "unstage");
  ++track.posted;
  return true;
}

bool Flow::collect_next(int lane) {
  Track& track = tracks_[lane];
  if (track.posted <= track.issued) return false;
  Step& step = track.steps[track.issued];
  polls_ = true;
  if (!pieces_[step.detail].copy.have_ended()) return false;
  if (step.kind == Step::Kind::UploadChunk) {
    wait_in_queue(lane, step);
    step.copy.from = Address::of_host(step.chunk->host());
    queue_of(lane).copy(step.copy);
    queue_of(lane).mark_again(step.chunk->upload);
    step.chunk->uploading = true;
  }
  std::exchange(step.chunk, nullptr)->give_back();
  note_issued(lane, step);
  return true;
}

/// Copies one small part.
bool Flow::help_staging() {
  for (const int lane : {kUploadLane, kUnstageLane}) {
    const Track& track = tracks_[lane];
    for (int i = track.issued; i < track.posted; ++i) {
      if (pieces_[track.steps[i].detail].copy.run_one()) return true;
    }
  }
  return false;
}

void Flow::work(int lane, Step& step) {
  switch (step.kind) {
    case Step::Kind::PlainCopy: queue_of(lane).copy(step.copy); break;
    case Step::Kind::Repack: {
      const TraceSpan span("repack");
      const auto& [to, from, shape, element_bytes] = repacks_[step.detail];
      transfer_plainly(context_, to, from, shape, element_bytes);
      break;
    }
    default: Context::of(Backend::Cpu).queue().launch(*step.launch);
  }
}

bool Flow::work_on_next(int lane, Turn& turn) {
  Track& track = tracks_[lane];
  if (track.running || track.issued == std::ssize(track.steps)) return false;
  Step& step = track.steps[track.issued];
  if (step.kind < Step::Kind::PlainCopy || !is_ready(lane, step)) return false;
  const bool takes_cores = turn.role == Turn::Role::Worker && lane == kHostLane &&
                           step.kind == Step::Kind::HostLaunch && step.launch->grid[0] > 1;
  if (takes_cores && cores_taken.exchange(true)) return false;

  struct Running {
    bool& flag;
    bool takes_cores;
    ~Running() {
      flag = false;
      if (!takes_cores) return;
      cores_taken = false;
      wake_dispatcher();
    }
  } const running{track.running = true, takes_cores};
  turn.work([&] { work(lane, step); });
  note_issued(lane, step);
  return true;
}

/// Queues get all that they can take before a thread is given to anything.
Progress Flow::make_progress(Turn& turn) {
  bool moved = false;
  for (bool again = true; again && !failure_; moved = moved || again) {
    again = polls_ = false;
    for (const int lane : {kUploadLane, kUnstageLane}) {
      while (post_next(lane)) again = true;
      again = collect_next(lane) || again;
    }
    for (int lane = 0; lane < kUnstageLane; ++lane) again = issue_next(lane) || again;
    for (int tried = 0; tried < kLanes && !again && turn.role != Turn::Role::Submitter; ++tried) {
      next_lane_ = (next_lane_ + 1) % kLanes;
      again = work_on_next(next_lane_, turn);
    }
  }
  if (turn.role != Turn::Role::Submitter && help_staging()) return Progress::Moved;
  const auto is_issued = [](const Track& track) { return track.issued == std::ssize(track.steps); };
  bool done = !failure_ && std::all_of(tracks_.begin(), tracks_.end(), is_issued);
  for (int lane = kSendLane; lane >= 0 && done; --lane) {
    const Track& track = tracks_[lane];
    if (turn.role == Turn::Role::Owner && is_device_lane(lane) && track.done < track.issued) {
      markers_[track.steps.back().marker]->wait();
    }
    done = is_done(lane, track.issued);
  }
  if (!done) return moved ? Progress::Moved : polls_ ? Progress::Polling : Progress::Blocked;
  if (!tracks_[kDeviceLane].steps.empty()) context_.note_finished(ticket_);
  return Progress::Done;
}

Progress Flow::wind_up(Turn& turn) {
  const auto runs = [](const Track& track) { return track.running; };
  if (turn.role == Turn::Role::Submitter || std::any_of(tracks_.begin(), tracks_.end(), runs)) {
    return Progress::Blocked;
  }
  const Waiting waiting;
  // A device that keeps failing runs nothing more, which serves as well as its having finished.
  const auto insist = [](FunctionRef<void()> wait) {
    for (int tries = 0; tries < 4; ++tries) {
      try {
        return wait();
      } catch (const Error&) {
      }
    }
  };
  for (const Event& event : remote_events_) insist([&] { event.wait(); });
  for (Piece& piece : pieces_) {
    while (!piece.copy.have_ended()) piece.copy.run_one();
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    if (is_device_lane(lane) && !tracks_[lane].steps.empty())
      insist([&] { queue_of(lane).finish(); });
    for (Step& step : tracks_[lane].steps) {
      if (step.chunk != nullptr) std::exchange(step.chunk, nullptr)->give_back();
    }
  }
  failure_->raise();
}

Progress Flow::advance(Turn& turn) {
  try {
    const Progress progress = make_progress(turn);
    if (!failure_) return progress;
  } catch (...) {
    if (!failure_) failure_ = Failure::current();
  }
  return wind_up(turn);
}

void Flow::run() {
  const Waiting waiting;
  Turn turn(Turn::Role::Owner);
  Backoff backoff(context_.info().kind == DeviceInfo::Kind::Gpu ? kOwnerSpinNs : 0);
  for (Progress progress; (progress = advance(turn)) != Progress::Done;) {
    if (progress == Progress::Moved) backoff.reset();
    backoff.pause();
  }
}

}  // namespace bromide::rt
