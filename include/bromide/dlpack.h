// Exchanging buffers with other libraries, without copying. DLPack lists dimensions outermost
// first, so they are reversed: a tensor of shape (h, w) is a buffer of [w, h].
#pragma once

#include <bromide/device.h>
#include <bromide/raw_buffer.h>

#include <memory>

struct DLManagedTensor;

namespace bromide {

/// Lends a tensor in host or CUDA memory. Its deleter is called once the buffer's last copy and the
/// work that uses it are gone. If this throws RuntimeError, the tensor is still the caller's.
///
/// Bromide works on a stream of its own, so work that writes a CUDA tensor must have finished.
RawBuffer from_dlpack(DLManagedTensor* tensor);

/// A tensor that is current and keeps the memory alive until its deleter is called.
///
/// On the host it shares the buffer's elements for good, so the buffer counts as lent from then on.
/// On CUDA it is the device's copy, and shares them until the host next touches the buffer.
DLManagedTensor* to_dlpack(const RawBuffer& buffer, Backend where = Backend::Cpu);

}  // namespace bromide
