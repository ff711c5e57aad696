#pragma once

#include <cstddef>
#include <memory>

namespace bromide::rt {

/// Zeroed host memory, aligned to 256 and with some readable bytes after its end. Large blocks cost
/// nothing until they are touched.
class HostMemory {
 public:
  HostMemory() = default;
  /// Throws OutOfMemory.
  explicit HostMemory(size_t bytes);

  char* data() const { return block_ ? data_ : nullptr; }
  size_t size() const { return block_ ? size_ : 0; }
  /// Makes room for `bytes`, without keeping the contents.
  void reserve(size_t bytes);

 private:
  struct Free {
    void operator()(void* block) const;
  };
  std::unique_ptr<void, Free> block_;
  char* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace bromide::rt
