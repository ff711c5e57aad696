// Image files from and to memory, and fitting images to pipelines.
#pragma once

#include <bromide/image_io.h>

#include <optional>

#include "io/arrays/source.h"

namespace bromide::io {

/// Whether the path's extension is that of an image format.
bool is_image_path(std::string_view path);

/// The contents, not the name, decide the format.
RawBuffer decode_image(const Source& source);

/// In the format of the path's extension. Floats get `float_bits`, 8 or 16, if the format has them.
std::string encode_image(const RawBuffer& image, const std::string& path, int float_bits = 8);

/// Throws the FileError that `encode_image` would, without looking at the pixels.
void check_encodable(const RawBuffer& image, const std::string& path);

struct ImageInput {
  std::string name;
  Type type;
  int rank = 0;
  std::optional<int> channels;  // if the pipeline fixes them
};

/// Converts the samples, and changes the channels where that loses nothing: grey is repeated, and
/// an opaque alpha channel is added or dropped. Otherwise throws FileError.
RawBuffer fit_image(const RawBuffer& image, const std::string& path, const ImageInput& input);

}  // namespace bromide::io
