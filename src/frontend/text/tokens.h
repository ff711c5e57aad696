// Splits text into tokens as the parser asks for them, and remembers whom to blame for an error.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/rules/messages.h"
#include "ir/location.h"

namespace bromide::text {

struct Token {
  enum class Kind : uint8_t {
    End,         // of a statement or of the file
    Word,        // blur
    QuotedName,  // `any text`, which is never a keyword or a built-in function
    Integer,
    Real,
    Text,  // "any text"
    Symbol
  };
  Kind kind = Kind::End;
  std::string text;
  size_t offset = 0;

  bool is_name() const { return kind == Kind::Word || kind == Kind::QuotedName; }
  /// Whether this is the given symbol or unquoted word.
  bool is(std::string_view spelling) const {
    return (kind == Kind::Symbol || kind == Kind::Word) && text == spelling;
  }
};

/// Whether the name can be written without quotes.
bool is_plain_word(std::string_view name);
/// `content` between two `mark`s, with escapes.
std::string with_quotes(std::string_view content, char mark);

class Tokens {
 public:
  Tokens(std::string_view text, const std::string& path);

  /// Skips empty lines. False at the end of the file.
  bool next_statement();
  void end_statement();

  /// Never looks beyond the statement's End.
  const Token& peek(size_t ahead = 0);
  /// The token taken is to blame from here on.
  Token take();
  bool accept(std::string_view spelling);
  void expect(std::string_view spelling);
  Token expect_name(std::string_view what);
  /// A whole number from 0 to `highest`.
  int expect_count(std::string_view what, int highest);
  /// For `do { item } while (more(")"))`: takes a comma, the closer, or both.
  bool more(std::string_view closer);
  [[noreturn]] void fail_expected(std::string_view what);

  void blame(size_t offset) { blamed_ = offset; }
  ir::Location blamed() const { return at(blamed_); }
  ir::Location at(size_t offset) const { return {file_, offset}; }

 private:
  char current(size_t ahead = 0) const;
  void skip_blanks();
  Token scan();
  void scan_number(Token& token);
  void scan_quoted(Token& token);
  void scan_symbol(Token& token);
  template <typename... Pieces>
  [[noreturn]] void fail_at(size_t offset, const Pieces&... pieces) {
    blame(offset);
    rules::fail(pieces...);
  }

  std::shared_ptr<const ir::SourceFile> file_;
  std::string_view text_;
  size_t position_ = 0;
  size_t blamed_ = 0;
  std::deque<Token> ahead_;
  std::vector<size_t> open_brackets_;
  bool after_name_ = false;
  bool after_dot_ = false;
};

}  // namespace bromide::text
