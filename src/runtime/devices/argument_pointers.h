#pragma once

#include <vector>

#include "runtime/device.h"

namespace bromide::rt {

/// A scalar's bits, or a buffer's address on a device whose handles are addresses.
inline uint64_t flat_value(const LaunchArg& arg) {
  if (arg.scalar_bytes != 0) return arg.bits;
  const uint64_t base = arg.buffer.on_host() ? 0 : arg.buffer.memory->handle;
  return base + static_cast<uint64_t>(arg.buffer.offset);
}

/// An array with a pointer to the value of each argument, as CPU and CUDA kernels take them. Usual
/// counts need no allocation. A narrower value is the start of its word, as hosts are
/// little-endian.
class ArgumentPointers {
 public:
  explicit ArgumentPointers(std::span<const LaunchArg> args) {
    uint64_t* values = near_values_;
    if (args.size() > kNear) {
      far_values_.resize(args.size());
      far_pointers_.resize(args.size());
      values = far_values_.data();
      pointers_ = far_pointers_.data();
    }
    for (size_t i = 0; i < args.size(); ++i) {
      values[i] = flat_value(args[i]);
      pointers_[i] = &values[i];
    }
  }
  ArgumentPointers(const ArgumentPointers&) = delete;

  void** get() { return pointers_; }

 private:
  static constexpr size_t kNear = 128;
  uint64_t near_values_[kNear];
  void* near_pointers_[kNear];
  std::vector<uint64_t> far_values_;
  std::vector<void*> far_pointers_;
  void** pointers_ = near_pointers_;
};

}  // namespace bromide::rt
