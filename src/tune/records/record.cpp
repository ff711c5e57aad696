#include "tune/records/record.h"

#include <cmath>

#include "support/text.h"

namespace bromide::tune {
namespace {

double doublings(int64_t size) {
  return std::log2(static_cast<double>(std::max<int64_t>(size, 1)));
}

}  // namespace

Setting Setting::of(const autoschedule::Question& question, Answer answer) {
  return {question.kind, question.structure, question.sizes, std::move(answer)};
}

std::string Setting::size_class() const {
  return join(sizes, "x", [](int64_t size) { return std::lround(doublings(size)); });
}

std::string Setting::key() const { return concat(decision, ' ', structure, ' ', size_class()); }

double Setting::volume() const {
  double total = 0;
  for (const int64_t size : sizes) total += doublings(size);
  return std::exp2(total);
}

double Setting::distance(const std::vector<int64_t>& other_sizes) const {
  if (sizes.size() != other_sizes.size()) return INFINITY;
  double total = 0;
  for (size_t i = 0; i < sizes.size(); ++i)
    total += std::fabs(doublings(sizes[i]) - doublings(other_sizes[i]));
  return total;
}

}  // namespace bromide::tune
