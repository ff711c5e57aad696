// Building messages without a formatting library, which the runtime may not link.
#pragma once

#include <bromide/type.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace bromide {

/// One argument of `concat`. Converting at the call keeps `concat` itself out of line.
class TextPiece {
 public:
  TextPiece(std::string_view text) : view_(text) {}
  TextPiece(const std::string& text) : view_(text) {}
  TextPiece(const char* text) : view_(text) {}
  TextPiece(char letter) : kind_(Kind::Letter), integer_(letter) {}
  TextPiece(double number) : kind_(Kind::Real), real_(number) {}
  TextPiece(Type type) : kind_(Kind::Type), type_(type) {}
  template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  TextPiece(T number)
      : kind_(std::is_signed_v<T> ? Kind::Signed : Kind::Unsigned),
        integer_(static_cast<int64_t>(number)) {}

  void append_to(std::string& out) const;

 private:
  enum class Kind : uint8_t { Text, Letter, Signed, Unsigned, Real, Type };
  Kind kind_ = Kind::Text;
  Type type_;
  std::string_view view_;
  int64_t integer_ = 0;
  double real_ = 0;
};

std::string concat_pieces(std::initializer_list<TextPiece> pieces);

/// concat("'", name, "' has ", 3, " dimensions")
template <typename... Pieces>
std::string concat(const Pieces&... pieces) {
  return concat_pieces({TextPiece(pieces)...});
}

template <typename Range, typename Format>
std::string join(const Range& items, std::string_view separator, Format format) {
  std::string out;
  bool first = true;
  for (const auto& item : items) {
    if (!first) out += separator;
    TextPiece(format(item)).append_to(out);
    first = false;
  }
  return out;
}

template <typename Range>
std::string join(const Range& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) -> const auto& { return item; });
}

}  // namespace bromide
