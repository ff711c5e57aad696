#include <csetjmp>
#include <cstdio>
#include <cstdlib>

// These need <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

#include "io/images/formats.h"
#include "support/function_ref.h"
#include "support/text.h"

namespace bromide::io {
namespace {

constexpr int kQuality = 95;
// Each scan of a progressive file is a pass over the whole image. Encoders write about ten.
constexpr int kMostScans = 500;

// libjpeg's own handler would end the process, and would only warn of a cut file.
struct Errors : jpeg_error_mgr {
  Errors() : jpeg_error_mgr() {
    jpeg_std_error(this);
    error_exit = fail;
    emit_message = [](j_common_ptr codec, int level) {
      const int code = codec->err->msg_code;
      const bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                               code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
      if (level < 0 && !is_harmless) fail(codec);
    };
  }

  static void fail(j_common_ptr codec) {
    auto* self = static_cast<Errors*>(codec->err);
    self->format_message(codec, self->message);
    std::longjmp(self->escape, 1);
  }

  /// `calls` is left by longjmp on an error, so it must hold nothing with a destructor.
  bool attempt(FunctionRef<void()> calls) {
    if (setjmp(escape) != 0) return false;
    calls();
    return true;
  }

  std::jmp_buf escape;
  char message[JMSG_LENGTH_MAX] = "";
};

struct Decoder : jpeg_decompress_struct {
  ~Decoder() { jpeg_destroy_decompress(this); }
};

struct Encoder : jpeg_compress_struct {
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  ~Encoder() {
    jpeg_destroy_compress(this);
    std::free(bytes);
  }
};

void limit_scans(j_common_ptr codec) {
  if (reinterpret_cast<j_decompress_ptr>(codec)->input_scan_number <= kMostScans) return;
  codec->err->msg_code = JERR_BAD_SCAN_SCRIPT;
  Errors::fail(codec);
}

// From 1 to 8, or 0 if the segment has none.
int exif_orientation(std::string_view segment) {
  constexpr std::string_view kPrefix("Exif\0\0", 6);
  constexpr uint64_t kOrientationTag = 0x112, kEntrySize = 12;
  if (!segment.starts_with(kPrefix)) return 0;
  const std::string_view tiff = segment.substr(kPrefix.size());
  const auto number = [&](uint64_t at, int size) {
    uint64_t value = 0;
    for (int i = 0; i < size && at + size <= tiff.size(); ++i) {
      value =
          value << 8 | static_cast<unsigned char>(tiff[at + (tiff[0] == 'M' ? i : size - 1 - i)]);
    }
    return value;
  };
  const uint64_t directory = number(4, 4);
  for (uint64_t i = 0; i < number(directory, 2); ++i) {
    const uint64_t entry = directory + 2 + i * kEntrySize;
    if (number(entry, 2) != kOrientationTag) continue;
    return number(entry + 8, 2) <= 8 ? static_cast<int>(number(entry + 8, 2)) : 0;
  }
  return 0;
}

RawBuffer upright(RawBuffer pixels, int orientation) {
  if (orientation <= 1) return pixels;
  std::vector<Dimension> shape = pixels.shape();
  auto* origin = static_cast<unsigned char*>(pixels.mutable_host());
  const auto reverse = [&](Dimension& dim) {
    origin += (dim.extent - 1) * dim.stride;
    dim.stride = -dim.stride;
  };
  if (orientation == 2 || orientation == 3 || orientation >= 7) reverse(shape[0]);
  if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7)
    reverse(shape[1]);
  if (orientation >= 5) std::swap(shape[0], shape[1]);
  return RawBuffer(pixels.type(), origin, shape).copy(kInterleaved);
}

// Files with Adobe's marker store the inks inverted.
RawBuffer inks_to_rgb(RawBuffer pixels, bool inverted) {
  auto* ink = static_cast<unsigned char*>(pixels.mutable_host());
  const int flip = inverted ? 0 : 255;
  for (size_t left = pixels.number_of_elements(); left > 0; left -= 4, ink += 4) {
    for (int c = 0; c < 3; ++c) ink[c] = ((ink[c] ^ flip) * (ink[3] ^ flip) + 127) / 255;
  }
  return pixels.cropped(2, 0, 3).copy(kInterleaved);
}

}  // namespace

RawBuffer decode_jpeg(const Source& source) {
  Errors errors;
  jpeg_progress_mgr progress{limit_scans};
  Decoder jpeg{};
  const auto run = [&](FunctionRef<void()> calls) {
    if (errors.attempt(calls)) return;
    source.refuse(concat("the JPEG is cut short, damaged or unsupported (", errors.message, ")"));
  };
  run([&] {
    jpeg.err = &errors;
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &progress;
    jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(source.bytes.data()),
                 source.bytes.size());
    jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&jpeg, TRUE);
  });
  const auto width = static_cast<int>(jpeg.image_width);
  const auto height = static_cast<int>(jpeg.image_height);
  // Huffman coding spends at least a bit on each block of 64 pixels.
  if (!jpeg.arith_code &&
      uint64_t{jpeg.image_width} * jpeg.image_height / 512 > source.bytes.size()) {
    source.refuse(
        concat("it claims ", width, 'x', height, " pixels, which it is too short to hold"));
  }
  // A progressive file's coefficients are held too, at two bytes each.
  source.checked_size(UInt(16), {width, height, jpeg.num_components});
  int orientation = 0;
  for (auto* marker = jpeg.marker_list; marker != nullptr && orientation == 0;
       marker = marker->next) {
    orientation =
        exif_orientation({reinterpret_cast<const char*>(marker->data), marker->data_length});
  }
  if (jpeg.out_color_space == JCS_UNKNOWN) source.refuse("the JPEG is neither grey, RGB nor CMYK");

  run([&] { jpeg_start_decompress(&jpeg); });
  RawBuffer pixels(UInt(8), {width, height, jpeg.output_components}, kInterleaved);
  auto* row = static_cast<unsigned char*>(pixels.mutable_host());
  run([&] {
    for (int y = 0; y < height; ++y, row += width * jpeg.output_components) {
      jpeg_read_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_decompress(&jpeg);
  });
  if (jpeg.out_color_space == JCS_CMYK) pixels = inks_to_rgb(pixels, jpeg.saw_Adobe_marker != 0);
  return upright(pixels, orientation);
}

std::string encode_jpeg(const RawBuffer& pixels, const std::string& path) {
  const std::vector<int> size = extents_of(pixels);
  auto* row = static_cast<unsigned char*>(const_cast<void*>(pixels.host()));
  Errors errors;
  Encoder jpeg{};
  const bool written = errors.attempt([&] {
    jpeg.err = &errors;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &jpeg.bytes, &jpeg.size);
    jpeg.image_width = size[0];
    jpeg.image_height = size[1];
    jpeg.input_components = size[2];
    jpeg.in_color_space = size[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, kQuality, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    for (int y = 0; y < size[1]; ++y, row += size[0] * size[2])
      jpeg_write_scanlines(&jpeg, &row, 1);
    jpeg_finish_compress(&jpeg);
  });
  if (!written) refuse_to_write(path, errors.message);
  return {reinterpret_cast<const char*>(jpeg.bytes), jpeg.size};
}

}  // namespace bromide::io
