#include "frontend/text/tokens.h"

#include <algorithm>
#include <charconv>

#include "frontend/text/parse.h"

namespace bromide::text {
namespace {

using Kind = Token::Kind;

constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_ascii_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}
bool is_ascii_word_part(char c) { return is_ascii_letter(c) || is_digit(c) || c == '$'; }

// Letters of any script, but not the signs and typographic marks that word processors put in.
bool starts_with_letter(std::string_view text) {
  if (text.empty()) return false;
  const auto byte = static_cast<unsigned char>(text[0]);
  if (byte < 0x80) return is_ascii_letter(text[0]);
  return byte != 0xC2 && byte != 0xE2 && byte != 0xEF && !text.starts_with("\xC3\x97");
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  std::string out;
  const auto unit_at = [&](size_t i) -> uint32_t {
    const auto first = static_cast<unsigned char>(bytes[i]);
    const auto second = static_cast<unsigned char>(bytes[i + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    uint32_t code = unit_at(i);
    if (code >> 10 == 0x36 && i + 3 < bytes.size()) {
      i += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit_at(i) & 0x3FF));
    }
    const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    constexpr uint32_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
    out += static_cast<char>(kLeads[extra] | code >> (6 * extra));
    for (int k = extra - 1; k >= 0; --k) out += static_cast<char>(0x80 | (code >> (6 * k) & 0x3F));
  }
  return out;
}

// UTF-8 without a byte-order mark, with every line ended by a line feed.
std::string normalised(std::string_view text) {
  std::string decoded;
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    decoded = from_utf16(text, text[0] == '\xFE');
    text = decoded;
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::string out;
  out.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r') {
      out += text[i];
    } else if (i + 1 == text.size() || text[i + 1] != '\n') {
      out += '\n';
    }
  }
  return out;
}

std::string describe(const Token& token) {
  if (token.kind == Kind::End) return "the end of the line";
  return token.kind == Kind::Text ? "text in quotes" : rules::quote(token.text.substr(0, 60));
}

}  // namespace

bool is_plain_word(std::string_view name) {
  return !name.empty() && is_ascii_letter(name[0]) && std::ranges::all_of(name, is_ascii_word_part);
}

std::string with_quotes(std::string_view content, char mark) {
  std::string out(1, mark);
  for (const char c : content) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte == 0x7F) {
      out += concat("\\x", kHexDigits[byte >> 4], kHexDigits[byte & 15]);
      continue;
    }
    if (c == mark || c == '\\') out += '\\';
    out += c;
  }
  return out + mark;
}

Tokens::Tokens(std::string_view text, const std::string& path) {
  if (text.size() > kMaxTextBytes) {
    rules::fail(path, ": the text is longer than ", kMaxTextBytes >> 20,
                " MiB. Keep large constants in .npy files.");
  }
  file_ = std::make_shared<const ir::SourceFile>(ir::SourceFile{path, normalised(text)});
  text_ = file_->text;
}

bool Tokens::next_statement() {
  while (peek().kind == Kind::End) {
    if (take().offset >= text_.size()) return false;
  }
  blame(peek().offset);
  return true;
}

void Tokens::end_statement() {
  if (peek().kind != Kind::End) fail_expected("the end of the statement");
}

const Token& Tokens::peek(size_t ahead) {
  while (ahead_.size() <= ahead) {
    if (!ahead_.empty() && ahead_.back().kind == Kind::End) return ahead_.back();
    ahead_.push_back(scan());
  }
  return ahead_[ahead];
}

Token Tokens::take() {
  peek();
  Token token = std::move(ahead_.front());
  ahead_.pop_front();
  blame(token.offset);
  return token;
}

bool Tokens::accept(std::string_view spelling) {
  if (!peek().is(spelling)) return false;
  take();
  return true;
}

void Tokens::expect(std::string_view spelling) {
  if (!accept(spelling)) fail_expected(rules::quote(spelling));
}

Token Tokens::expect_name(std::string_view what) {
  if (!peek().is_name()) fail_expected(what);
  return take();
}

int Tokens::expect_count(std::string_view what, int highest) {
  if (peek().kind != Kind::Integer) fail_expected(what);
  const std::string digits = take().text;
  int count = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (error != std::errc() || end != digits.data() + digits.size() || count > highest) {
    rules::fail("expected ", what, " from 0 to ", highest, ", but found ", digits, ".");
  }
  return count;
}

bool Tokens::more(std::string_view closer) {
  if (accept(",")) return !accept(closer);
  if (!accept(closer)) fail_expected(concat("',' or '", closer, "'"));
  return false;
}

void Tokens::fail_expected(std::string_view what) {
  const Token& found = peek();
  std::string cure;
  if (found.is("?")) cure = " Write c ? a : b as select(c, a, b).";
  if (!open_brackets_.empty()) {
    const size_t open = open_brackets_.back();
    if (open < found.offset && text_.find('\n', open) < found.offset) {
      cure = concat(" The '", text_[open], "' on line ",
                    std::count(text_.begin(), text_.begin() + open, '\n') + 1, " is still open.");
    }
  }
  fail_at(found.offset, "expected ", what, ", but found ", describe(found), ".", cure);
}

char Tokens::current(size_t ahead) const {
  return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
}

void Tokens::skip_blanks() {
  while (true) {
    const char c = current();
    if (c == ' ' || c == '\t' || c == '\f' || (c == '\n' && !open_brackets_.empty())) {
      ++position_;
    } else if (text_.substr(position_).starts_with(kNoBreakSpace)) {
      position_ += kNoBreakSpace.size();
    } else if (c == '#' || (c == '/' && current(1) == '/')) {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else {
      return;
    }
  }
}

Token Tokens::scan() {
  const size_t previous_end = position_;
  skip_blanks();
  Token token{.offset = position_};
  const char c = current();
  const bool touches_name = after_name_ && previous_end == position_;
  if (position_ == text_.size()) {
    if (!open_brackets_.empty()) {
      fail_at(open_brackets_.back(), "this '", text_[open_brackets_.back()], "' is never closed.");
    }
  } else if (c == '\n' || c == ';') {
    ++position_;
  } else if (starts_with_letter(text_.substr(position_))) {
    while (is_ascii_word_part(current()) || starts_with_letter(text_.substr(position_)))
      ++position_;
    token.kind = Kind::Word;
    token.text = text_.substr(token.offset, position_ - token.offset);
  } else if (is_digit(c) || (c == '.' && is_digit(current(1)) && !touches_name)) {
    scan_number(token);
  } else if (c == '`' || c == '"') {
    scan_quoted(token);
  } else {
    scan_symbol(token);
  }
  after_name_ = token.is_name();
  after_dot_ = token.is(".");
  return token;
}

void Tokens::scan_number(Token& token) {
  const auto skip_digits = [&] {
    while (is_digit(current())) ++position_;
  };
  token.kind = Kind::Integer;
  if (current() == '0' && (current(1) | 0x20) == 'x') {
    position_ += 2;
    while (current() > ' ' && kHexDigits.find(static_cast<char>(current() | 0x20)) < 16)
      ++position_;
  } else {
    skip_digits();
    if (current() == '.' && !after_dot_) {
      token.kind = Kind::Real;
      ++position_;
      skip_digits();
    }
    const bool has_sign = current(1) == '+' || current(1) == '-';
    if ((current() | 0x20) == 'e' && is_digit(current(has_sign ? 2 : 1))) {
      token.kind = Kind::Real;
      position_ += 2;
      skip_digits();
    }
  }
  token.text = text_.substr(token.offset, position_ - token.offset);
  if (token.kind == Kind::Real && (current() | 0x20) == 'f') ++position_;
  if (is_ascii_word_part(current())) {
    fail_at(position_, "a number cannot be followed by a letter. Give it a type with a cast, as ",
            "in u8(3), and write products with '*'.");
  }
}

void Tokens::scan_quoted(Token& token) {
  const char mark = text_[position_++];
  token.kind = mark == '`' ? Kind::QuotedName : Kind::Text;
  while (current() != mark) {
    if (position_ == text_.size() || current() == '\n') {
      fail_at(token.offset, "this quote is not closed on its line.");
    }
    if (current() != '\\') {
      token.text += text_[position_++];
      continue;
    }
    const char escape = current(1);
    const size_t high = kHexDigits.find(static_cast<char>(current(2) | 0x20));
    const size_t low = kHexDigits.find(static_cast<char>(current(3) | 0x20));
    if (escape == 'x' && high < 16 && low < 16) {
      token.text += static_cast<char>(high * 16 + low);
      position_ += 4;
    } else if (escape == 'n' || escape == 't' || escape == '\\' || escape == mark) {
      token.text += escape == 'n' ? '\n' : escape == 't' ? '\t' : escape;
      position_ += 2;
    } else {
      fail_at(position_, R"(unknown escape. Write \\, \n, \t, \xHH, or \ before the quote.)");
    }
  }
  ++position_;
  if (token.kind == Kind::QuotedName && token.text.empty()) {
    fail_at(token.offset, "a name cannot be empty.");
  }
}

void Tokens::scan_symbol(Token& token) {
  constexpr std::string_view kPairs[] = {"==", "!=", "<=", ">=", "&&", "||", "<<",
                                         ">>", "+=", "-=", "*=", "/=", "::"};
  constexpr std::string_view kSingles = "()[]{}+-*/%<>=!~&|^,.:?";
  const char c = current();
  const bool is_pair = std::ranges::count(kPairs, text_.substr(position_, 2)) != 0;
  if (!is_pair && kSingles.find(c) == std::string_view::npos) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= 0x80) fail_at(position_, "this character is not ASCII. Retype it as a plain one.");
    if (byte < ' ') fail_at(position_, "this is a control character. Is the file a text file?");
    fail_at(position_, "'", c, "' has no meaning here.");
  }
  token.kind = Kind::Symbol;
  token.text = text_.substr(position_, is_pair ? 2 : 1);
  if (c == '(' || c == '[' || c == '{') {
    if (open_brackets_.size() == kMaxNesting) {
      fail_at(position_, "brackets are nested more than ", kMaxNesting,
              " deep. Name the inner parts with 'let'.");
    }
    open_brackets_.push_back(position_);
  } else if ((c == ')' || c == ']' || c == '}') && !open_brackets_.empty()) {
    open_brackets_.pop_back();
  }
  position_ += token.text.size();
}

}  // namespace bromide::text
