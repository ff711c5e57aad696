#include "frontend/dsl/loop_outline.h"

#include <string_view>
#include <vector>

#include "support/text.h"

namespace bromide::dsl {
namespace {

// Empty for a line that is left out.
std::string outline_of(std::string_view line) {
  const std::string_view word = line.substr(0, line.find_first_of(" ("));
  if (line.substr(word.size()).starts_with("(")) return concat(word, "(...) = ...");
  if (word == "realize") return concat("store", line.substr(7, line.find('(') - 7), ':');
  const size_t limit = line.find(" < ");
  const size_t number = line.rfind('#', limit);
  const bool is_loop = word != "if" && line.ends_with(':') && number != std::string_view::npos;
  if (!is_loop || line.substr(0, number).ends_with("Var::outermost")) return "";
  const std::string_view extent = line.substr(limit + 3, line.size() - limit - 4);
  const bool is_constant = extent.find_first_not_of("0123456789") == std::string_view::npos;
  return concat(line.substr(0, number), is_constant ? concat(" < ", extent) : "", ':');
}

}  // namespace

std::string loop_outline(const std::string& dump) {
  std::string outline;
  std::vector<size_t> open;  // the indentations of the headings that were kept
  for (size_t start = 0; start < dump.size();) {
    const size_t end = std::min(dump.find('\n', start), dump.size());
    const size_t text = std::min(dump.find_first_not_of(' ', start), end);
    while (!open.empty() && open.back() >= text - start) open.pop_back();
    const std::string line = outline_of(std::string_view(dump).substr(text, end - text));
    if (!line.empty()) outline += concat(std::string(2 * open.size(), ' '), line, '\n');
    if (line.ends_with(':')) open.push_back(text - start);
    start = end + 1;
  }
  return outline;
}

}  // namespace bromide::dsl
