#include "tune/session/finals.h"

#include <algorithm>

#include "autoschedule/ordering.h"

namespace bromide::tune {
namespace {

constexpr size_t kFastestKept = 2;
// A smaller gain than this may be noise.
constexpr double kLeastGain = 1.01;

bool are_alike(const Built& a, const Built& b) {
  return a.recipe.settings() == b.recipe.settings();
}

}  // namespace

void Finals::consider(const std::shared_ptr<const Built>& built, const wire::Outcome& outcome) {
  const Recipe::Purpose purpose = built->recipe.purpose;
  has_heard_of_incumbent_ = has_heard_of_incumbent_ || purpose == Recipe::Purpose::Incumbent;
  if (outcome.verdict != wire::Verdict::Timed) return;
  if (purpose == Recipe::Purpose::Untuned) untuned_ = {built, outcome};
  if (purpose == Recipe::Purpose::Incumbent) incumbent_ = {built, outcome};
  fastest_.push_back({built, outcome});
  autoschedule::order_by(fastest_, [](const Entry& entry) { return entry.outcome.us; });
  fastest_.resize(std::min(fastest_.size(), kFastestKept));
}

std::vector<std::shared_ptr<const Built>> Finals::field(size_t most) const {
  std::vector<std::shared_ptr<const Built>> field;
  const auto enter = [&](const std::shared_ptr<const Built>& built) {
    if (built != nullptr &&
        std::ranges::none_of(field, [&](const auto& other) { return are_alike(*other, *built); }))
      field.push_back(built);
  };
  enter(incumbent_.built);
  enter(untuned_.built);
  most += field.size();
  for (size_t i = 0; i < std::max(composites_.size(), fastest_.size()); ++i) {
    if (i < composites_.size() && field.size() < most) enter(composites_[i]);
    if (i < fastest_.size() && field.size() < most) enter(fastest_[i].built);
  }
  return field;
}

Finals::Verdict Finals::judge(const std::vector<Entry>& timed) const {
  const auto retimed = [&](const Entry& earlier) {
    for (const Entry& entry : timed) {
      if (entry.outcome.verdict == wire::Verdict::Timed && are_alike(*entry.built, *earlier.built))
        return entry;
    }
    return earlier;
  };
  Verdict verdict{retimed(untuned_), retimed(incumbent_.built != nullptr ? incumbent_ : untuned_)};
  verdict.winner = verdict.incumbent;
  double to_beat = verdict.incumbent.outcome.us / kLeastGain;
  for (const Entry& entry : timed) {
    if (entry.outcome.verdict != wire::Verdict::Timed || entry.outcome.us >= to_beat) continue;
    to_beat = entry.outcome.us;
    verdict.winner = entry;
  }
  return verdict;
}

}  // namespace bromide::tune
