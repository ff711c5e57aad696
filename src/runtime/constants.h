#pragma once

#include <mutex>
#include <vector>

#include "runtime/bundle.h"
#include "runtime/context.h"

namespace bromide::rt {

/// A bundle's constants. Each is checked once, and uploaded at its first use on the device.
class Constants {
 public:
  explicit Constants(const Bundle& bundle) : bundle_(bundle), entries_(bundle.constants.size()) {}

  /// These throw FileError for a damaged constant.
  const char* on_host(int index);
  /// A program has one device.
  Address on_device(int index, Context& device);
  void check_all();
  int count() const { return static_cast<int>(entries_.size()); }
  /// What it would take on the device, or 0 if it is there.
  int64_t bytes_to_upload(int index) const;

 private:
  struct Entry {
    const char* host = nullptr;
    MemoryPool::Block device;
    std::atomic<bool> uploaded{false};
  };

  const Bundle& bundle_;
  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace bromide::rt
