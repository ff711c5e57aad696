// Files as other programs write them, made without Bromide's own writers.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

namespace bromide::testing {

std::string bytes(std::initializer_list<int> values);

std::string npy_file(const std::string& dtype, const std::string& shape, const std::string& data,
                     bool fortran_order = false, int version = 1);

struct ZipOptions {
  bool deflated = false, zip64 = false;
  uint64_t claimed_size = 0;  // in place of the true one
};
std::string zip_file(const std::string& member, const std::string& data,
                     const ZipOptions& options = {});

struct PngOptions {
  int bits = 8, color_type = 0;
  bool interlaced = false;
  std::string palette, transparency;
};
/// `rows` holds the filter bytes too.
std::string png_file(uint32_t width, uint32_t height, const std::string& rows,
                     const PngOptions& options = {});

struct JpegOptions {
  int channels = 3;  // 4 is CMYK
  bool progressive = false;
  int orientation = 0;
  bool big_endian_exif = false;
};
/// 32x16 and black, but for a white corner of 8x8 at the top left.
std::string jpeg_file(const JpegOptions& options = {});

struct SampleFile {
  std::string name, bytes;
  /// The type, sizes and elements, planar; empty for a lossy file.
  std::string contents;
};
std::vector<SampleFile> sample_files();

}  // namespace bromide::testing
