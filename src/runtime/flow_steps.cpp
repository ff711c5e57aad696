// Building a flow. flow.cpp runs it.
#include "runtime/flow.h"

namespace bromide::rt {
namespace {

/// Of the target, whose steps are positive.
int64_t span_of(const CopyLoops& loops, int depth) {
  int64_t span = loops.run_bytes;
  for (int level = 0; level < depth; ++level) {
    span += (loops.loops[level].count - 1) * loops.loops[level].to_step;
  }
  return span;
}

/// Whether all the bytes that the target spans may be copied along with its elements.
bool can_be_staged(const CopyLoops& to_device, const Memory& memory) {
  for (int level = 0; level < to_device.depth; ++level) {
    if (to_device.loops[level].to_step < span_of(to_device, level)) return false;
  }
  return !memory.lent || span_of(to_device, to_device.depth) == to_device.bytes();
}

}  // namespace

CopyWay way_of_copy(Context& context, const Placement& to, const Placement& from, Shape shape,
                    int element_bytes) {
  const bool upload = from.address.on_host();
  const CopyLoops loops(shape, to.strides, from.strides, element_bytes);
  if (upload == to.address.on_host()) {
    return !upload && suits_copy_engine(loops, true) ? CopyWay::Queued : CopyWay::Repacked;
  }
  const Placement &host = upload ? from : to, &device = upload ? to : from;
  const bool suits = suits_copy_engine(loops, false);
  const ByteRange range = byte_range(shape, host.strides, element_bytes);
  if (suits && context.device().is_pinned(host.address.pointer() + range.begin,
                                          static_cast<size_t>(range.size()))) {
    return CopyWay::Queued;
  }
  const CopyLoops to_device(shape, device.strides, host.strides, element_bytes);
  if (can_be_staged(to_device, *device.address.memory) &&
      context.staging().pays_for(loops.bytes())) {
    return CopyWay::Staged;
  }
  return suits ? CopyWay::Plain : CopyWay::Repacked;
}

void Flow::clear() {
  for (Track& track : tracks_) {
    track.steps.clear();
    track.posted = track.issued = track.done = 0;
    track.waited = {};
  }
  pieces_.clear();
  repacks_.clear();
  remote_events_.clear();
  markers_used_ = 0;
  failure_.reset();
}

Clock Flow::add(int lane, Step step) {
  for (int other = 0; other < kLanes; ++other) {
    const int steps = step.after.steps[other];
    if (steps > 0 && other != lane) tracks_[other].steps[steps - 1].awaited = true;
  }
  tracks_[lane].steps.push_back(step);
  Clock end;
  end.steps[lane] = static_cast<int32_t>(tracks_[lane].steps.size());
  return end;
}

Clock Flow::add_fence() { return add(kDeviceLane, {}); }

Clock Flow::add_copy(CopyWay way, const Placement& to, const Placement& from, Shape shape,
                     int element_bytes, const Clock& after) {
  if (is_empty(shape)) return after;
  const bool upload = from.address.on_host(), download = to.address.on_host();
  if (way == CopyWay::Repacked) {
    repacks_.push_back({to, from, shape, element_bytes});
    return add(kHostLane, {.kind = Step::Kind::Repack,
                           .after = after,
                           .detail = static_cast<int>(repacks_.size()) - 1});
  }
  Clock end;
  if (way == CopyWay::Staged) {
    const Placement &host = upload ? from : to, &device = upload ? to : from;
    add_pieces(CopyLoops(shape, device.strides, host.strides, element_bytes), device.address,
               host.address.pointer(), upload, after);
    const int lane = upload ? kUploadLane : kUnstageLane;
    end.steps[lane] = static_cast<int32_t>(tracks_[lane].steps.size());
    return end;
  }
  const Step::Kind kind = way == CopyWay::Queued ? Step::Kind::Copy : Step::Kind::PlainCopy;
  const int lane = upload ? kUploadLane : download ? kDownloadLane : kDeviceLane;
  for_each_plane(
      CopyLoops(shape, to.strides, from.strides, element_bytes), to.address, from.address,
      [&](const Copy& copy) { end = add(lane, {.kind = kind, .after = after, .copy = copy}); });
  return end;
}

Clock Flow::add_bytes(Address to, Address from, int64_t bytes, const Clock& after) {
  constexpr int64_t kLongestRun = 1 << 30;  // An extent has 32 bits.
  Clock end = after;
  for (int64_t first = 0; first < bytes; first += kLongestRun) {
    const Dimension run[] = {{0, static_cast<int32_t>(std::min(bytes - first, kLongestRun)), 1}};
    const Placement target{to + first, {1}}, source{from + first, {1}};
    end = add_copy(way_of_copy(context_, target, source, run, 1), target, source, run, 1, after);
  }
  return end;
}

/// Cuts the outermost loop, or else the run, into parts that fit a chunk.
void Flow::add_pieces(CopyLoops to_device, Address device, char* host, bool upload,
                      const Clock& after) {
  const int64_t span = span_of(to_device, to_device.depth);
  if (span <= Staging::kChunkBytes) {
    const int piece = static_cast<int>(pieces_.size());
    pieces_.push_back({ParallelCopy(upload ? to_device : to_device.reversed()), host,
                       static_cast<int>(tracks_[kDownloadLane].steps.size())});
    Step step{.kind = Step::Kind::UploadChunk, .after = after, .detail = piece};
    step.copy = {device, device, static_cast<size_t>(span)};
    if (upload) {
      add(kUploadLane, step);
    } else {
      step.kind = Step::Kind::DownloadChunk;
      add(kUnstageLane,
          {.kind = Step::Kind::Unstage, .after = add(kDownloadLane, step), .detail = piece});
    }
    return;
  }
  const int depth = to_device.depth;
  const CopyLoops::Loop loop = depth > 0 ? to_device.loops[depth - 1] : CopyLoops::Loop{span, 1, 1};
  const int64_t inner = depth > 0 ? span_of(to_device, depth - 1) : 1;
  const int64_t each = std::max<int64_t>(Staging::kChunkBytes - inner, 0) / loop.to_step + 1;
  if (each == 1) --to_device.depth;
  for (int64_t first = 0; first < loop.count; first += each) {
    (depth > 0 ? to_device.loops[depth - 1].count : to_device.run_bytes) =
        std::min(each, loop.count - first);
    add_pieces(to_device, device + first * loop.to_step, host + first * loop.from_step, upload,
               after);
  }
}

Clock Flow::add_copy(CopyDevice& device, const Placement& to, const Placement& from, Shape shape,
                     int element_bytes, const Clock& after) {
  Clock end = after;
  for_each_plane(
      CopyLoops(shape, to.strides, from.strides, element_bytes), to.address, from.address,
      [&](const Copy& copy) {
        end = add(to.address.on_host() ? kFetchLane : kSendLane,
                  {.kind = Step::Kind::Remote, .after = after, .copy = copy, .remote = &device});
      });
  return end;
}

Clock Flow::add_launches(Binding& binding, const Command& command, Replayer* replayer,
                         const Clock& after) {
  return add(kDeviceLane, {.kind = Step::Kind::Launches,
                           .after = after,
                           .binding = &binding,
                           .command = &command,
                           .replayer = replayer});
}

Clock Flow::add_host_launch(const Launch& launch, int lane, const Clock& after) {
  const int offset = lane == 0 ? 0 : 1 + (lane - 1) % (kLanes - kHostLane - 1);
  return add(kHostLane + offset,
             {.kind = Step::Kind::HostLaunch, .after = after, .launch = &launch});
}

Clock Flow::add_publication(const Memory& wrapped) {
  return add(kDeviceLane, {.kind = Step::Kind::Publish, .copy = {{&wrapped, 0}}});
}

}  // namespace bromide::rt
