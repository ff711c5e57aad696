// Halide::Tools' image files, through Bromide's readers and writers: PNG, JPEG, PGM, PPM and .npy.
// It needs the compiler library. Failures throw bromide::FileError.
#pragma once

#include <bromide/array_io.h>
#include <bromide/image_io.h>

#include <string>

#include "HalideBuffer.h"

namespace Halide::Tools {
namespace Internal {

inline bool is_array_file(const std::string& path) {
  return path.size() >= 4 && path.compare(path.size() - 4, 4, ".npy") == 0;
}

inline bromide::RawBuffer read(const std::string& path) {
  return is_array_file(path) ? bromide::load_array(path) : bromide::load_image(path);
}

}  // namespace Internal

// The very same function, so that programs may use both namespaces at once.
using bromide::load_image;

/// Becomes the buffer that it is assigned to, scaled to the range of that buffer's type.
class load_and_convert_image {
 public:
  explicit load_and_convert_image(const std::string& path) : image_(Internal::read(path)) {}

  template <typename Image, typename = typename Image::ElemType>
  operator Image() const {
    if constexpr (Image::has_static_halide_type) {
      const bromide::Type wanted = Image::static_halide_type();
      if (wanted != image_.type())
        return Image(bromide::RawBuffer(bromide::convert_image(image_, wanted)));
    }
    return Image(image_);
  }

 private:
  bromide::RawBuffer image_;
};

// Templates, so that Bromide's own save_image wins without a clash where both are visible.
template <typename Image>
void convert_and_save_image(const Image& image, const std::string& path) {
  if (Internal::is_array_file(path)) return bromide::save_array(image, path);
  bromide::save_image(image, path);
}
template <typename Image>
void save_image(const Image& image, const std::string& path) {
  convert_and_save_image(image, path);
}

template <typename Image>
bool load(const std::string& path, Image* image) {
  try {
    *image = Image(Internal::read(path));
  } catch (const bromide::Error&) {
    return false;
  }
  return true;
}

template <typename Image>
bool save(const Image& image, const std::string& path) {
  try {
    convert_and_save_image(image, path);
  } catch (const bromide::Error&) {
    return false;
  }
  return true;
}

}  // namespace Halide::Tools
