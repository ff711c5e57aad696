#include "frontend/rules/messages.h"

#include <algorithm>

namespace bromide::rules {
namespace {

constexpr size_t kLongestCompared = 64;

// Insertions, deletions, replacements and swaps of neighbours cost one each.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  for (size_t j = 0; j <= b.size(); ++j) row[j] = j;
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({replaced, previous[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row[b.size()];
}

}  // namespace

std::string untagged(std::string_view name) {
  std::string plain;
  bool in_tag = false;
  for (const char letter : name) {
    in_tag = letter == kTagMark || (in_tag && letter >= '0' && letter <= '9');
    if (!in_tag) plain += letter;
  }
  return plain;
}

std::string quote(std::string_view name) { return concat("'", untagged(name), "'"); }

std::string count_of(size_t count, std::string_view noun) {
  return concat(count, " ", noun, count == 1 ? "" : "s");
}

std::string suggestion(std::string_view wrong, const std::vector<std::string>& candidates) {
  if (wrong.size() > kLongestCompared) return "";
  size_t limit = (wrong.size() + 1) / 3 + 1;
  const std::string* best = nullptr;
  for (const std::string& candidate : candidates) {
    if (candidate.size() >= wrong.size() + limit || candidate.size() + limit <= wrong.size()) {
      continue;
    }
    const size_t distance = edit_distance(wrong, candidate);
    if (distance > 0 && distance < limit) {
      limit = distance;
      best = &candidate;
    }
  }
  return best != nullptr ? concat(" Did you mean ", quote(*best), "?") : "";
}

}  // namespace bromide::rules
