// PGM and PPM, in their binary and their text forms.
#include <algorithm>
#include <charconv>

#include "io/images/formats.h"
#include "support/text.h"

namespace bromide::io {
namespace {

class Reader {
 public:
  explicit Reader(const Source& source) : source_(source), rest_(source.bytes.substr(2)) {}

  RawBuffer read() {
    const char form = source_.bytes[1];
    is_text_ = form == '2' || form == '3';
    const int width = number(), height = number();
    brightest_ = number();
    if (width < 1 || height < 1 || brightest_ < 1 || brightest_ > 65535) {
      source_.refuse("its header is damaged");
    }
    const Type type = UInt(brightest_ > 255 ? 16 : 8);
    const std::vector<int> extents = {width, height, form == '3' || form == '6' ? 3 : 1};
    const uint64_t samples = source_.checked_size(type, extents) / type.bytes();
    if (!is_text_ && !rest_.empty()) rest_.remove_prefix(1);
    if (samples * (is_text_ ? 2 : type.bytes()) > rest_.size()) {
      source_.refuse(concat("it is cut short: it claims ", width, 'x', height, " pixels"));
    }
    RawBuffer pixels(type, extents, kInterleaved);
    if (type.bits() == 8) {
      read_samples(static_cast<uint8_t*>(pixels.mutable_host()), samples);
    } else {
      read_samples(static_cast<uint16_t*>(pixels.mutable_host()), samples);
    }
    return pixels;
  }

 private:
  int number() {
    for (;;) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n\v\f"), rest_.size()));
      if (!rest_.starts_with('#')) break;
      rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    }
    if (rest_.empty()) source_.refuse("it is cut short");
    int value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) source_.refuse("it is damaged: a number is expected");
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  template <typename Sample>
  void read_samples(Sample* out, uint64_t count) {
    constexpr uint32_t kFull = static_cast<Sample>(-1);
    const auto brightest = static_cast<uint32_t>(brightest_);
    const auto* byte = reinterpret_cast<const unsigned char*>(rest_.data());
    for (uint64_t i = 0; i < count; ++i) {
      const uint32_t value = is_text_       ? number()
                             : kFull == 255 ? byte[i]
                                            : byte[2 * i] << 8 | byte[2 * i + 1];
      if (value > brightest) source_.refuse("a sample is brighter than its header allows");
      out[i] = static_cast<Sample>(
          brightest == kFull ? value : (value * kFull + brightest / 2) / brightest);
    }
  }

  const Source& source_;
  std::string_view rest_;
  bool is_text_ = false;
  int brightest_ = 0;
};

}  // namespace

RawBuffer decode_netpbm(const Source& source) { return Reader(source).read(); }

std::string encode_netpbm(const RawBuffer& pixels, const std::string&) {
  const std::vector<int> size = extents_of(pixels);
  RawBuffer samples = pixels;
  if (pixels.type().bits() == 16) {
    samples = pixels.copy(kInterleaved);
    swap_bytes(samples);
  }
  return concat(size[2] == 1 ? "P5\n" : "P6\n", size[0], ' ', size[1], '\n',
                (1 << pixels.type().bits()) - 1, '\n', bytes_of(samples));
}

}  // namespace bromide::io
