#include <png.h>

#include <cstdio>
#include <cstring>
#include <new>

#include "io/images/formats.h"
#include "support/function_ref.h"
#include "support/text.h"

namespace bromide::io {
namespace {

constexpr png_uint_32 kLongestSide = 0x7FFFFFFF;

class Png {
 public:
  explicit Png(bool writes) : writes_(writes) {
    png = (writes ? png_create_write_struct : png_create_read_struct)(
        PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, png_const_charp) {});
    if (png != nullptr) info = png_create_info_struct(png);
    if (png != nullptr) png_set_user_limits(png, kLongestSide, kLongestSide);
  }
  ~Png() {
    if (writes_) {
      png_destroy_write_struct(&png, &info);
    } else {
      png_destroy_read_struct(&png, &info, nullptr);
    }
  }
  Png(const Png&) = delete;
  Png& operator=(const Png&) = delete;

  /// libpng leaves `calls` by longjmp on an error, so it must hold nothing with a destructor.
  bool attempt(FunctionRef<void()> calls) {
    if (info == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png)) != 0) return false;
    calls();
    return true;
  }

  png_structp png = nullptr;
  png_infop info = nullptr;
  char message[128] = "";

 private:
  static void fail(png_structp png, png_const_charp text) {
    auto* self = static_cast<Png*>(png_get_error_ptr(png));
    std::snprintf(self->message, sizeof self->message, "%s", text);
    png_longjmp(png, 1);
  }

  bool writes_;
};

// Walks the chunks, to learn before decoding that the file is whole and how much it can hold.
uint64_t compressed_size(const Source& source) {
  constexpr uint64_t kSignature = 8, kFraming = 12;
  uint64_t total = 0;
  for (std::string_view rest = source.bytes.substr(kSignature); rest.size() >= kFraming;) {
    const uint64_t length = png_get_uint_32(reinterpret_cast<png_const_bytep>(rest.data()));
    if (length > rest.size() - kFraming) break;
    if (rest.substr(4, 4) == "IEND") return total;
    if (rest.substr(4, 4) == "IDAT") total += length;
    rest.remove_prefix(length + kFraming);
  }
  source.refuse("the PNG is cut short");
}

void read_bytes(png_structp png, png_bytep out, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, "cut short");
  std::memcpy(out, rest.data(), count);
  rest.remove_prefix(count);
}

void append_bytes(png_structp png, png_bytep bytes, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(bytes), count);
}

}  // namespace

RawBuffer decode_png(const Source& source) {
  const uint64_t compressed = compressed_size(source);
  std::string_view rest = source.bytes;
  Png reader(false);
  png_structp png = reader.png;
  png_infop info = reader.info;
  const auto run = [&](FunctionRef<void()> calls) {
    if (!reader.attempt(calls)) source.refuse(concat("the PNG is damaged (", reader.message, ")"));
  };
  run([&] {
    png_set_read_fn(png, &rest, read_bytes);
    // Text and colour profiles are not used, and can be compression bombs of their own.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png, info);
  });
  const auto width = static_cast<int>(png_get_image_width(png, info));
  const auto height = static_cast<int>(png_get_image_height(png, info));
  if (png_get_rowbytes(png, info) > compressed * kMostDeflateRatio / height) {
    source.refuse(
        concat("it claims ", width, 'x', height, " pixels, which it is too short to hold"));
  }
  const Type type = UInt(png_get_bit_depth(png, info) == 16 ? 16 : 8);
  source.checked_size(type, {width, height, 4});
  int passes = 0;
  run([&] {
    png_set_expand(png);
    png_set_swap(png);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  RawBuffer pixels(type, {width, height, png_get_channels(png, info)}, kInterleaved);
  auto* data = static_cast<png_bytep>(pixels.mutable_host());
  run([&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < height; ++y)
        png_read_row(png, data + y * png_get_rowbytes(png, info), nullptr);
    }
    png_read_end(png, nullptr);
  });
  return pixels;
}

std::string encode_png(const RawBuffer& pixels, const std::string& path) {
  constexpr int kColorTypes[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                 PNG_COLOR_TYPE_RGB_ALPHA};
  const std::vector<int> size = extents_of(pixels);
  const auto* data = static_cast<png_const_bytep>(pixels.host());
  std::string bytes;
  Png writer(true);
  png_structp png = writer.png;
  png_infop info = writer.info;
  const bool written = writer.attempt([&] {
    png_set_write_fn(png, &bytes, append_bytes, [](png_structp) {});
    png_set_IHDR(png, info, size[0], size[1], pixels.type().bits(), kColorTypes[size[2] - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    // Photographs shrink little at higher levels, which take several times as long.
    png_set_compression_level(png, 3);
    png_write_info(png, info);
    png_set_swap(png);
    for (int y = 0; y < size[1]; ++y) png_write_row(png, data + y * png_get_rowbytes(png, info));
    png_write_end(png, nullptr);
  });
  if (!written) refuse_to_write(path, writer.message);
  return bytes;
}

}  // namespace bromide::io
