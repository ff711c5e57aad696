// Converting an image's samples and channels.
#include <algorithm>
#include <cstring>

#include "io/images/image.h"
#include "support/text.h"

namespace bromide {
namespace {

// The value of white, or 0 for a type that has no usual one.
double white_of(Type type) {
  if (type.is_float()) return 1;
  return type.is_uint() && type.bits() <= 16 ? (1 << type.bits()) - 1 : 0;
}

template <typename Visit>
void with_sample_type(Type type, Visit visit) {
  if (type.is_bfloat()) return visit(bfloat16_t());
  switch (type.bytes()) {
    case 1: return visit(uint8_t());
    case 2: return type.is_float() ? visit(float16_t()) : visit(uint16_t());
    case 4: return type.is_float() ? visit(float()) : visit(uint32_t());
    default: return type.is_float() ? visit(double()) : visit(uint64_t());
  }
}

void read_samples(Type type, const char* bytes, double* out, size_t count) {
  with_sample_type(type, [&]<typename T>(T sample) {
    for (size_t i = 0; i < count; ++i) {
      std::memcpy(&sample, bytes + i * sizeof(T), sizeof(T));
      out[i] = static_cast<double>(sample);
    }
  });
}

void write_samples(Type type, const double* values, char* bytes, size_t count) {
  with_sample_type(type, [&]<typename T>(T) {
    for (size_t i = 0; i < count; ++i) reinterpret_cast<T*>(bytes)[i] = static_cast<T>(values[i]);
  });
}

bool is_opaque(const RawBuffer& alpha) {
  const RawBuffer plane = io::dense(alpha);
  return io::bytes_of(plane).find_first_not_of('\xFF') == std::string_view::npos;
}

}  // namespace

Buffer<> convert_image(const RawBuffer& image, Type type) {
  const Type from = image.type();
  if (from == type) return image;
  const double old_white = white_of(from), new_white = white_of(type);
  const bool keeps_values =
      new_white == 0 && type.is_int_or_uint() && from.is_uint() && type.bits() > from.bits();
  if (old_white == 0 || (new_white == 0 && !keeps_values)) {
    throw RuntimeError(concat("an image of ", from, " cannot be converted to ", type,
                              ". Use u8, u16 or a float type."));
  }
  const RawBuffer source = io::dense(image);
  RawBuffer result(type, io::extents_of(image));
  const auto* in = static_cast<const char*>(source.host());
  auto* out = static_cast<char*>(result.mutable_host());
  constexpr size_t kChunk = 1024;
  double values[kChunk];
  for (size_t done = 0, total = image.number_of_elements(); done < total; done += kChunk) {
    const size_t count = std::min(kChunk, total - done);
    read_samples(from, in + done * from.bytes(), values, count);
    for (size_t i = 0; i < count && !keeps_values; ++i) {
      const double level = values[i] / old_white;
      // NaN fails the comparison, and so becomes black.
      values[i] = type.is_float() ? level : level > 0 ? std::min(level, 1.0) * new_white + 0.5 : 0;
    }
    write_samples(type, values, out + done * type.bytes(), count);
  }
  for (int d = 0; d < image.dimensions(); ++d) result = result.translated(d, image.shape()[d].min);
  return result;
}

RawBuffer io::fit_image(const RawBuffer& image, const std::string& path, const ImageInput& input) {
  const auto refuse = [&](const std::string& reason) {
    throw FileError(concat("'", path, "' is ", describe(image), ", but input '", input.name, "' ",
                           reason, "."));
  };
  if (input.rank != 2 && input.rank != 3) {
    refuse(concat("has ", input.rank, " dimensions. Give it an .npy file instead"));
  }
  std::vector<int> size = extents_of(image);
  const int given = size.size() == 3 ? size[2] : 1;
  const int wanted = input.rank == 2 ? 1 : input.channels.value_or(given);
  if (wanted == given && input.rank == image.dimensions()) return convert_image(image, input.type);

  const auto channel = [&](int c) { return image.dimensions() == 3 ? image.sliced(2, c) : image; };
  const int given_colors = given < 3 ? 1 : 3, wanted_colors = wanted < 3 ? 1 : 3;
  if (wanted < 1 || wanted > 4)
    refuse(concat("has ", wanted, " channels. Give it an .npy file instead"));
  if (given_colors > wanted_colors) {
    refuse(concat("is grey. Convert the image to grey, or declare the input as ", input.type,
                  "[w, h, ", given, "]"));
  }
  if (given > given_colors && wanted == wanted_colors && !is_opaque(channel(given - 1))) {
    refuse(concat("has no channel for its transparency. Remove the image's alpha channel, or ",
                  "declare the input as ", input.type, "[w, h, ", wanted + 1, "]"));
  }
  RawBuffer fitted(image.type(), {size[0], size[1], wanted});
  std::memset(fitted.mutable_host(), 0xFF, bytes_of(fitted).size());
  for (int c = 0; c < wanted_colors; ++c) fitted.sliced(2, c).copy_from(channel(c % given_colors));
  if (given > given_colors && wanted > wanted_colors) {
    fitted.sliced(2, wanted - 1).copy_from(channel(given - 1));
  }
  return convert_image(input.rank == 2 ? fitted.sliced(2, 0) : fitted, input.type);
}

}  // namespace bromide
