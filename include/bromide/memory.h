// Memory that copies reach quickly, memory of the caller's device, and copies in the background.
#pragma once

#include <bromide/event.h>
#include <bromide/raw_buffer.h>

#include <vector>

namespace bromide {

/// A zeroed, dense buffer in host memory that the back end's device copies at the speed of its bus.
/// Like lent memory, it is uploaded on every call and written back before the call completes.
/// Pinning is slow, so the memory is pooled. Throws OutOfMemory beyond `set_pinned_memory_limit`.
RawBuffer make_pinned(Backend backend, Type type, const std::vector<int>& extents,
                      const std::vector<int>& order = {});

/// Lends a cl_mem of Bromide's context (see `use_context`). `offset_bytes` is that of the element
/// at the mins. The host reaches it only by `copy` and `copy_from`.
RawBuffer from_opencl(Type type, void* memory, int64_t offset_bytes, std::vector<Dimension> shape,
                      std::shared_ptr<void> keep_alive = nullptr);

// These are ordered among calls as calls are, and start once the events of `after` are done.

/// Between buffers of one type and equal extents, wherever they lie.
Event copy_async(const RawBuffer& to, const RawBuffer& from, const std::vector<Event>& after = {});
/// These move the data of a buffer that owns its memory, before it is needed.
Event copy_to_device_async(const RawBuffer& buffer, Backend backend,
                           const std::vector<Event>& after = {});
Event copy_to_host_async(const RawBuffer& buffer, const std::vector<Event>& after = {});

}  // namespace bromide
