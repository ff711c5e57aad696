#include "io/images/image.h"

#include <algorithm>

#include "io/images/formats.h"
#include "support/files.h"
#include "support/text.h"

namespace bromide::io {
namespace {

struct Format {
  std::string_view extension;
  std::string (*encode)(const RawBuffer&, const std::string&);
  int most_bits;
  std::string_view channels;  // the counts that it can hold, as digits
};

constexpr Format kFormats[] = {{".png", encode_png, 16, "1234"}, {".jpg", encode_jpeg, 8, "13"},
                               {".jpeg", encode_jpeg, 8, "13"},  {".pgm", encode_netpbm, 16, "1"},
                               {".ppm", encode_netpbm, 16, "3"}, {".pnm", encode_netpbm, 16, "13"}};

const Format* format_of(std::string_view path) {
  const std::string extension = extension_of(path);
  for (const Format& format : kFormats) {
    if (format.extension == extension) return &format;
  }
  return nullptr;
}

RawBuffer decode_pixels(const Source& source) {
  if (source.bytes.starts_with("\x89PNG\r\n\x1A\n")) return decode_png(source);
  if (source.bytes.starts_with("\xFF\xD8\xFF")) return decode_jpeg(source);
  for (const std::string_view magic : {"P2", "P3", "P5", "P6"}) {
    if (source.bytes.starts_with(magic)) return decode_netpbm(source);
  }
  source.refuse(source.bytes.empty() ? "it is empty" : "it is not a PNG, JPEG, PGM or PPM image");
}

}  // namespace

bool is_image_path(std::string_view path) { return format_of(path) != nullptr; }

RawBuffer decode_image(const Source& source) {
  const RawBuffer pixels = decode_pixels(source);
  return dense(pixels.shape()[2].extent == 1 ? pixels.sliced(2, 0) : pixels);
}

void check_encodable(const RawBuffer& image, const std::string& path) {
  const Format* format = format_of(path);
  if (format == nullptr)
    refuse_to_write(path, "an image's name must end in .png, .jpg, .pgm or .ppm");
  if (!image.defined()) refuse_to_write(path, "the buffer is undefined");
  const std::vector<int> size = extents_of(image);
  if (size.size() < 2 || size.size() > 3 || image.number_of_elements() == 0) {
    refuse_to_write(path, concat(describe(image), " is not an image, which is [w, h] or ",
                                 "[w, h, channels] and not empty. Write an .npy file instead"));
  }
  const int channels = size.size() == 3 ? size[2] : 1;
  if (channels > 4 ||
      format->channels.find(static_cast<char>('0' + channels)) == std::string::npos) {
    refuse_to_write(path,
                    concat("the channels of ", describe(image), " do not fit a ", format->extension,
                           " file. Write ", channels > 4 ? "an .npy" : "a .png", " file instead"));
  }
  const Type type = image.type();
  if (!type.is_float() && !(type.is_uint() && type.bits() <= 16)) {
    refuse_to_write(path, concat("an image cannot hold ", type, ". Cast the result to u8, u16 or ",
                                 "a float in 0..1, or write an .npy file"));
  }
}

std::string encode_image(const RawBuffer& image, const std::string& path, int float_bits) {
  check_encodable(image, path);
  const Format& format = *format_of(path);
  const int bits = image.type().is_float() ? float_bits : image.type().bits();
  const RawBuffer samples = convert_image(image, UInt(std::clamp(bits, 8, format.most_bits)));
  std::vector<Dimension> shape = samples.shape();
  shape.resize(3, {0, 1, 0});
  const RawBuffer view(samples.type(), const_cast<void*>(samples.host()), shape);
  return format.encode(dense(view, kInterleaved), path);
}

}  // namespace bromide::io

namespace bromide {

Buffer<> load_image(const std::string& path) {
  const MappedFile file(path);
  return io::decode_image({path, file.bytes()});
}

Buffer<> load_image(const std::string& path, Type type) {
  return convert_image(load_image(path), type);
}

void save_image(const RawBuffer& image, const std::string& path) {
  write_file_atomically(path, io::encode_image(image, path));
}

}  // namespace bromide
