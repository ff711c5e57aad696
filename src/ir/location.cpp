#include "ir/location.h"

#include <bromide/error.h>

#include <algorithm>

#include "support/text.h"

namespace bromide::ir {
namespace {

constexpr size_t kContextBytes = 100;

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

}  // namespace

std::string located(const Location& location, const std::string& message) {
  if (!location.file) return message;
  const std::string_view text = location.file->text;
  const size_t offset = std::min(location.offset, text.size());
  const size_t line_start = offset == 0 ? 0 : text.rfind('\n', offset - 1) + 1;
  const size_t line_end = std::min(text.find_first_of("\r\n", offset), text.size());
  const auto line = std::count(text.begin(), text.begin() + line_start, '\n') + 1;
  const auto column = std::count_if(text.begin() + line_start, text.begin() + offset,
                                    [](char byte) { return !continues_character(byte); });

  size_t first = offset - std::min(offset - line_start, kContextBytes);
  size_t last = std::min(line_end, offset + kContextBytes);
  while (first < offset && continues_character(text[first])) ++first;
  while (last < line_end && continues_character(text[last])) ++last;
  std::string shown;
  std::string indent;
  for (size_t i = first; i < last; ++i) {
    const bool control = static_cast<unsigned char>(text[i]) < ' ' && text[i] != '\t';
    shown += control ? '?' : text[i];
    if (i < offset && !continues_character(text[i])) indent += text[i] == '\t' ? '\t' : ' ';
  }
  return concat(location.file->path, ":", line, ":", column + 1, ": ", message, "\n  ", shown,
                "\n  ", indent, "^");
}

void fail_at(const Location& location, const std::string& message) {
  throw CompileError(located(location, message));
}

}  // namespace bromide::ir
