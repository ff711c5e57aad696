// PNG, JPEG, PGM and PPM files. An image is [w, h, channels], or [w, h] when grey. Failures throw
// FileError, and a failed write leaves an existing file as it was.
#pragma once

#include <bromide/buffer.h>

#include <string>

namespace bromide {

/// Planar u8, or u16 if the file has more than 8 bits. A JPEG's EXIF orientation is applied.
Buffer<> load_image(const std::string& path);
/// Converted as by `convert_image`.
Buffer<> load_image(const std::string& path, Type type);

/// The extension chooses the format. Takes u8, u16, bool, or floats in 0..1, which get 8 bits.
void save_image(const RawBuffer& image, const std::string& path);

/// Scales between the full ranges of bool, u8, u16 and floats (0..1), rounding to nearest. Other
/// integer types take the samples of an integer image as they are, if they are wide enough.
Buffer<> convert_image(const RawBuffer& image, Type type);

}  // namespace bromide
