// Buffers that kernels read as images. An image shows a whole allocation, in rows of 1024 texels of
// four 32-bit channels. Stored kernels rely on that layout.
#pragma once

#include <mutex>

#include "runtime/devices/opencl/opencl_library.h"

namespace bromide::rt::opencl {

/// What a device can do, and what BROMIDE_OPENCL_TEXTURES asks for.
struct TextureSupport {
  enum class Way : uint8_t {
    None,
    View,  // the image shares the buffer's memory
    Copy,  // the image is filled before each launch, which never pays; for checking kernels
  };

  explicit TextureSupport(cl_device_id device);

  /// How large a buffer must be for its image to show `bytes`.
  size_t padded(size_t bytes) const;

  Way way = Way::None;
  bool is_asked_for = false;
  size_t most_bytes = 0;
};

/// An allocation of our own. Those that callers lend have no images.
class OwnMemory : public Memory {
 public:
  /// Null if the allocation is beyond the device's limits for images, or the driver refuses.
  cl_mem image() const;
  /// Before each launch that reads the image.
  void refresh_image(cl_command_queue queue) const;

  Owned<cl_mem> buffer;  // of the size that `textures` pads it to
  const TextureSupport* textures = nullptr;
  mutable std::atomic<int> maps{0};  // that the host holds

 private:
  mutable std::once_flag tried_;
  mutable Owned<cl_mem> image_;
};

}  // namespace bromide::rt::opencl
