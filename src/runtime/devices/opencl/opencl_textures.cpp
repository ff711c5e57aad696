#include "runtime/devices/opencl/opencl_textures.h"

#include <bromide/error.h>

#include <algorithm>

#include "support/process.h"
#include "support/text.h"

namespace bromide::rt::opencl {
namespace {

constexpr size_t kRowTexels = 1024, kRowBytes = 16 * kRowTexels;
/// Kernels count an image's bytes in 32 bits.
constexpr size_t kMostRows = size_t{1} << 16;

size_t rows_for(size_t bytes) { return (std::max<size_t>(bytes, 1) - 1) / kRowBytes + 1; }

/// Only a device that makes images from buffers has an alignment for their rows.
bool has_views(cl_device_id device) {
  constexpr cl_device_info kImagePitchAlignment = 0x104A;
  const auto texels = device_value<cl_uint>(device, kImagePitchAlignment);
  return texels > 0 && kRowTexels % texels == 0;
}

}  // namespace

TextureSupport::TextureSupport(cl_device_id device) {
  const std::string asked = environment("BROMIDE_OPENCL_TEXTURES");
  if (!asked.empty() && asked != "off" && asked != "always")
    throw RuntimeError(concat("BROMIDE_OPENCL_TEXTURES is off or always, not '", asked, "'"));
  if (asked == "off" || (asked.empty() && !has_views(device)) ||
      device_value<cl_bool>(device, CL_DEVICE_IMAGE_SUPPORT) == 0 ||
      device_value<size_t>(device, CL_DEVICE_IMAGE2D_MAX_WIDTH) < kRowTexels) {
    return;
  }
  is_asked_for = !asked.empty();
  way = has_views(device) ? Way::View : Way::Copy;
  const auto allocation = device_value<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  most_bytes = kRowBytes * std::min({device_value<size_t>(device, CL_DEVICE_IMAGE2D_MAX_HEIGHT),
                                     static_cast<size_t>(allocation / kRowBytes), kMostRows});
}

size_t TextureSupport::padded(size_t bytes) const {
  return way != Way::None && bytes <= most_bytes ? rows_for(bytes) * kRowBytes
                                                 : std::max<size_t>(bytes, 1);
}

cl_mem OwnMemory::image() const {
  if (textures == nullptr || textures->way == TextureSupport::Way::None ||
      bytes > textures->most_bytes) {
    return nullptr;
  }
  std::call_once(tried_, [this] {
    cl_context context = nullptr;
    library.clGetMemObjectInfo(buffer.get(), CL_MEM_CONTEXT, sizeof(cl_context), &context, nullptr);
    const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT32};
    cl_image_desc shape{};
    shape.image_type = CL_MEM_OBJECT_IMAGE2D;
    shape.image_width = kRowTexels;
    shape.image_height = rows_for(bytes);
    if (textures->way == TextureSupport::Way::View) {
      shape.image_row_pitch = kRowBytes;
      shape.buffer = buffer.get();
    }
    cl_int error = CL_SUCCESS;
    image_.reset(
        library.clCreateImage(context, CL_MEM_READ_ONLY, &format, &shape, nullptr, &error));
  });
  return image_.get();
}

void OwnMemory::refresh_image(cl_command_queue queue) const {
  if (textures->way != TextureSupport::Way::Copy) return;
  const size_t corner[3] = {}, region[3] = {kRowTexels, rows_for(bytes), 1};
  check(library.clEnqueueCopyBufferToImage(queue, buffer.get(), image_.get(), 0, corner, region, 0,
                                           nullptr, nullptr),
        "fill an image");
}

}  // namespace bromide::rt::opencl
