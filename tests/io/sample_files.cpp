#include "io/sample_files.h"

#include <zlib.h>

#include <cstdio>
#include <cstdlib>

// It needs <cstdio> first.
#include <jpeglib.h>

#include "support/text.h"

namespace bromide::testing {
namespace {

std::string little(uint64_t value, int size) {
  std::string out;
  for (int i = 0; i < size; ++i) out += static_cast<char>(value >> 8 * i);
  return out;
}

std::string big(uint64_t value, int size) {
  const std::string reversed = little(value, size);
  return {reversed.rbegin(), reversed.rend()};
}

const Bytef* data_of(const std::string& text) {
  return reinterpret_cast<const Bytef*>(text.data());
}
uint64_t checksum(const std::string& data) { return crc32(0, data_of(data), data.size()); }

std::string zlib_stream(const std::string& data) {
  uLongf size = compressBound(data.size());
  std::string out(size, '\0');
  compress(reinterpret_cast<Bytef*>(out.data()), &size, data_of(data), data.size());
  return out.substr(0, size);
}

std::string png_chunk(const std::string& kind, const std::string& data) {
  return big(data.size(), 4) + kind + data + big(checksum(kind + data), 4);
}

std::string exif(const JpegOptions& options) {
  const auto number = options.big_endian_exif ? big : little;
  return concat("Exif", bytes({0, 0}), options.big_endian_exif ? "MM" : "II", number(42, 2),
                number(8, 4), number(1, 2), number(0x112, 2), number(3, 2), number(1, 4),
                number(options.orientation, 2), std::string(6, 0));
}

}  // namespace

std::string bytes(std::initializer_list<int> values) { return {values.begin(), values.end()}; }

std::string npy_file(const std::string& dtype, const std::string& shape, const std::string& data,
                     bool fortran_order, int version) {
  const std::string header =
      concat("{'shape': ", shape, ", \"descr\": '", dtype,
             "', 'fortran_order': ", fortran_order ? "True" : "False", "} \n");
  return concat("\x93NUMPY", bytes({version, 0}), little(header.size(), version == 1 ? 2 : 4),
                header, data);
}

std::string zip_file(const std::string& member, const std::string& data,
                     const ZipOptions& options) {
  const std::string stream = zlib_stream(data);
  const std::string packed = options.deflated ? stream.substr(2, stream.size() - 6) : data;
  const uint64_t size = options.claimed_size != 0 ? options.claimed_size : data.size();
  const std::string extra =
      options.zip64 ? concat(little(1, 2), little(16, 2), little(size, 8), little(packed.size(), 8))
                    : "";
  const std::string common = concat(
      little(45, 2), little(0, 2), little(options.deflated ? 8 : 0, 2), little(0x210000, 4),
      little(checksum(data), 4), little(options.zip64 ? ~0U : packed.size(), 4),
      little(options.zip64 ? ~0U : size, 4), little(member.size(), 2), little(extra.size(), 2));
  const std::string local = concat("PK\3\4", common, member, extra, packed);
  const std::string central =
      concat("PK\1\2", little(45, 2), common, std::string(14, '\0'), member, extra);
  return concat(local, central, "PK\5\6", little(0, 4), little(1, 2), little(1, 2),
                little(central.size(), 4), little(local.size(), 4), little(0, 2));
}

std::string png_file(uint32_t width, uint32_t height, const std::string& rows,
                     const PngOptions& options) {
  std::string file =
      "\x89PNG\r\n\x1A\n" +
      png_chunk("IHDR", big(width, 4) + big(height, 4) +
                            bytes({options.bits, options.color_type, 0, 0, options.interlaced}));
  file += png_chunk("gAMA", big(100000, 4));
  if (!options.palette.empty()) file += png_chunk("PLTE", options.palette);
  if (!options.transparency.empty()) file += png_chunk("tRNS", options.transparency);
  return file + png_chunk("IDAT", zlib_stream(rows)) + png_chunk("IEND", "");
}

std::string jpeg_file(const JpegOptions& options) {
  jpeg_error_mgr errors;
  jpeg_compress_struct jpeg;
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* data = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &data, &size);
  jpeg.image_width = 32;
  jpeg.image_height = 16;
  jpeg.input_components = options.channels;
  jpeg.in_color_space = options.channels == 1   ? JCS_GRAYSCALE
                        : options.channels == 3 ? JCS_RGB
                                                : JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  if (options.progressive) jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  const std::string segment = exif(options);
  if (options.orientation != 0)
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, data_of(segment), segment.size());
  for (int y = 0; y < 16; ++y) {
    std::vector<unsigned char> row(y < 8 ? 8 * options.channels : 0, 255);
    row.resize(32 * options.channels);
    unsigned char* start = row.data();
    jpeg_write_scanlines(&jpeg, &start, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(reinterpret_cast<char*>(data), size);
  std::free(data);
  return file;
}

std::vector<SampleFile> sample_files() {
  const std::string six = bytes({1, 2, 3, 4, 5, 6});
  const std::string array = npy_file("|u1", "(2, 3)", six);
  return {
      {"plain.npy", array, "u8[3, 2] 1 2 3 4 5 6"},
      {"fortran.npy", npy_file("|u1", "(2, 3)", six, true, 2), "u8[3, 2] 1 3 5 2 4 6"},
      {"big-endian.NPY", npy_file(">i2", "(3L,)", six, false, 3), "i16[3] 258 772 1286"},
      {"scalar.npy", npy_file("<u2", "()", bytes({1, 2})), "u16[] 513"},
      {"empty.npy", npy_file("<f4", "(0, 3)", ""), "f32[3, 0]"},
      {"bool.npy", npy_file("|b1", "(2,)", bytes({0, 9})), "bool[2] 0 1"},
      {"stored.npz", zip_file("a.npy", array), "u8[3, 2] 1 2 3 4 5 6"},
      {"deflated.npz", zip_file("a.npy", array, {.deflated = true}), "u8[3, 2] 1 2 3 4 5 6"},
      {"zip64.npz", zip_file("a.npy", array, {.zip64 = true}), "u8[3, 2] 1 2 3 4 5 6"},
      {"1-bit.png", png_file(3, 1, bytes({0, 0xA0}), {.bits = 1}), "u8[3, 1] 255 0 255"},
      {"4-bit.png", png_file(2, 1, bytes({0, 0x1F}), {.bits = 4}), "u8[2, 1] 17 255"},
      {"16-bit.PNG", png_file(1, 1, bytes({0, 0x40, 1}), {.bits = 16}), "u16[1, 1] 16385"},
      {"rgb.png", png_file(2, 1, bytes({0}) + six, {.color_type = 2}), "u8[2, 1, 3] 1 4 2 5 3 6"},
      {"grey-alpha.png", png_file(1, 1, bytes({0, 7, 8}), {.color_type = 4}), "u8[1, 1, 2] 7 8"},
      {"palette.png", png_file(2, 1, bytes({0, 0x40}), {2, 3, false, six, bytes({9})}),
       "u8[2, 1, 4] 4 1 5 2 6 3 255 9"},
      {"interlaced.png", png_file(2, 2, bytes({0, 1, 0, 2, 0, 3, 4}), {.interlaced = true}),
       "u8[2, 2] 1 2 3 4"},
      {"binary.ppm", "P6\n# note\n2 1\n255\n" + six, "u8[2, 1, 3] 1 4 2 5 3 6"},
      {"16-bit.pgm", "P5 1 1 65535\n" + bytes({1, 2}), "u16[1, 1] 258"},
      {"text.pgm", "P2\r\n2 1\r\n15\r\n1 5", "u8[2, 1] 17 85"},
      {"baseline.jpg", jpeg_file()},
      {"grey.JPEG", jpeg_file({.channels = 1})},
      {"cmyk.jpg", jpeg_file({.channels = 4})},
      {"progressive.jpg", jpeg_file({.progressive = true, .orientation = 1})},
  };
}

}  // namespace bromide::testing
