// Any bytes are refused with a FileError, or give an image that survives being written as a PNG.
#include <zlib.h>

#include <cstdlib>

#include "io/images/image.h"

namespace {

// Otherwise nearly every changed PNG would stop at a checksum.
void repair_png_checksums(std::string& file) {
  if (!file.starts_with("\x89PNG")) return;
  auto* bytes = reinterpret_cast<unsigned char*>(file.data());
  for (size_t at = 8; at + 12 <= file.size();) {
    size_t length = 0;
    for (int i = 0; i < 4; ++i) length = length << 8 | bytes[at + i];
    if (length > file.size() - at - 12) return;
    const uLong checksum = crc32_z(0, bytes + at + 4, length + 4);
    at += length + 12;
    for (int i = 0; i < 4; ++i) bytes[at - 1 - i] = static_cast<unsigned char>(checksum >> 8 * i);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bromide;
  std::string file(reinterpret_cast<const char*>(data), size);
  repair_png_checksums(file);
  RawBuffer image;
  try {
    image = io::decode_image({"fuzzed", file, 1 << 20});
  } catch (const FileError&) {
    return 0;
  }
  const std::string written = io::encode_image(image, "written.png");
  const RawBuffer again = io::decode_image({"written.png", written});
  if (io::describe(again) != io::describe(image) || io::bytes_of(again) != io::bytes_of(image))
    std::abort();
  return 0;
}
