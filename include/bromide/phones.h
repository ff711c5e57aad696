// What a phone's GPU needs besides the usual calls. It works on any OpenCL device.
#pragma once

#include <bromide/raw_buffer.h>

#include <cstdint>
#include <vector>

namespace bromide {

/// A zeroed, dense buffer in OpenCL memory that the host can map. Calls use it where it is, and on
/// a phone mapping copies nothing either. Rows of a multiple of 16 bytes suit the fastest kernels.
RawBuffer make_mapped(Type type, const std::vector<int>& extents,
                      const std::vector<int>& order = {});

/// Waits for the work on a buffer of `make_mapped`, and gives its elements as host memory, whose
/// address may differ each time. Calls refuse the buffer until the result and its views are gone.
RawBuffer map_to_host(const RawBuffer& buffer);

/// Issues each OpenCL launch in parts of at most this many threads, or of one work group, so that
/// the GPU can draw the screen in between. 0 lifts the limit. The default is BROMIDE_LAUNCH_LIMIT.
void set_launch_limit(int64_t threads);

}  // namespace bromide
