#include "support/text.h"

#include <charconv>

namespace bromide {

void TextPiece::append_to(std::string& out) const {
  switch (kind_) {
    case Kind::Text: out += view_; break;
    case Kind::Letter: out += static_cast<char>(integer_); break;
    case Kind::Signed: out += std::to_string(integer_); break;
    case Kind::Unsigned: out += std::to_string(static_cast<uint64_t>(integer_)); break;
    case Kind::Type: out += type_.name(); break;
    case Kind::Real: {
      // Unlike printf, to_chars ignores the locale.
      char digits[32];
      out.append(digits, std::to_chars(digits, digits + sizeof digits, real_).ptr);
      break;
    }
  }
}

std::string concat_pieces(std::initializer_list<TextPiece> pieces) {
  std::string out;
  for (const TextPiece& piece : pieces) piece.append_to(out);
  return out;
}

}  // namespace bromide
