#include "runtime/transfer.h"

#include "runtime/flow.h"

namespace bromide::rt {
namespace {

/// Below these, the bus or the driver's cost for each call loses to repacking.
constexpr int64_t kShortestRow = 64, kSmallestPlane = 16 * 1024, kFewPlanes = 16;

void visit_planes(const CopyLoops& loops, int depth, Address to, Address from,
                  FunctionRef<void(const Copy&)> take) {
  const auto run = static_cast<size_t>(loops.run_bytes);
  if (depth == 0) return take({to, from, run});
  const CopyLoops::Loop& loop = loops.loops[depth - 1];
  if (depth == 1 && std::min(loop.to_step, loop.from_step) >= loops.run_bytes) {
    return take({to, from, run, static_cast<size_t>(loop.count), static_cast<size_t>(loop.to_step),
                 static_cast<size_t>(loop.from_step)});
  }
  for (int64_t i = 0; i < loop.count; ++i) {
    visit_planes(loops, depth - 1, to + i * loop.to_step, from + i * loop.from_step, take);
  }
}

/// The host's image of all the bytes that an array spans on the device.
class HostImage {
 public:
  HostImage(Context& context, const Placement& array, Shape shape, int element_bytes)
      : context_(context), address_(array.address) {
    if (address_.on_host()) return;
    range_ = byte_range(shape, array.strides, element_bytes);
    block_ = Context::of(Backend::Cpu).pool().take(range_.size());
  }

  /// The element at the mins.
  char* host() const {
    return block_ ? static_cast<char*>(block_->host) - range_.begin : address_.pointer();
  }
  void download() { move(Address::of_host(block_->host), address_ + range_.begin); }
  void upload() { move(address_ + range_.begin, Address::of_host(block_->host)); }

 private:
  void move(Address to, Address from) {
    context_.queue().copy({to, from, static_cast<size_t>(range_.size())});
    context_.finish();
  }

  Context& context_;
  Address address_;
  ByteRange range_;
  MemoryPool::Block block_;
};

}  // namespace

bool suits_copy_engine(const CopyLoops& loops, bool within_device) {
  if (loops.depth == 0) return true;
  const CopyLoops::Loop& rows = loops.loops[0];
  if (rows.to_step < loops.run_bytes || rows.from_step < loops.run_bytes) return false;
  if (loops.run_bytes < kShortestRow && !within_device) return false;
  int64_t planes = 1;
  for (int level = 1; level < loops.depth; ++level) planes *= loops.loops[level].count;
  return planes <= kFewPlanes || loops.run_bytes * rows.count >= kSmallestPlane;
}

void for_each_plane(const CopyLoops& loops, Address to, Address from,
                    FunctionRef<void(const Copy&)> take) {
  if (loops.run_bytes > 0) visit_planes(loops, loops.depth, to, from, take);
}

void transfer(Context& context, const Placement& to, const Placement& from, Shape shape,
              int element_bytes, bool target_is_idle) {
  const TimeTotal::Scope timing(context.copy_time);
  int64_t bytes = element_bytes;
  for (const Dimension& dimension : shape) bytes *= dimension.extent;
  if (bytes < Staging::kLeastBytes ||
      way_of_copy(context, to, from, shape, element_bytes) != CopyWay::Staged) {
    return transfer_plainly(context, to, from, shape, element_bytes);
  }
  Flow flow(context);
  flow.add_copy(CopyWay::Staged, to, from, shape, element_bytes,
                target_is_idle ? Clock() : flow.add_fence());
  flow.run();
}

void transfer_plainly(Context& context, const Placement& to, const Placement& from, Shape shape,
                      int element_bytes) {
  const CopyLoops loops(shape, to.strides, from.strides, element_bytes);
  if (loops.run_bytes == 0) return;
  const bool to_device = !to.address.on_host(), from_device = !from.address.on_host();
  if ((to_device || from_device) && suits_copy_engine(loops, to_device && from_device)) {
    return for_each_plane(loops, to.address, from.address,
                          [&](const Copy& copy) { context.queue().copy(copy); });
  }

  HostImage source(context, from, shape, element_bytes), target(context, to, shape, element_bytes);
  if (from_device) source.download();
  if (to_device && to.address.memory->lent) target.download();
  copy_on_host(loops, target.host(), source.host());
  if (to_device) target.upload();
}

}  // namespace bromide::rt
