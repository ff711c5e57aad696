#include "tune/session/recipe.h"

#include <algorithm>

namespace bromide::tune {

using autoschedule::Question;

std::vector<Setting> Recipe::settings() const {
  std::vector<Setting> all;
  for (const autoschedule::Decision& decision : decisions) {
    Setting setting = Setting::of(decision);
    if (std::find(all.begin(), all.end(), setting) == all.end()) all.push_back(std::move(setting));
  }
  return all;
}

const Answer* Recipe::answer(const Question& question) const {
  const std::string key = Setting::of(question).key();
  if (const auto found = answers.find(key); found != answers.end()) return &found->second;
  if (const Answer* given = source != nullptr ? source->answer(question) : nullptr) return given;
  const auto found = best_known.find(key);
  return found != best_known.end() ? &found->second : nullptr;
}

bool Recipe::wants_alternatives(const Question& question) const {
  if (purpose != Purpose::Listing) return false;
  return to_list.empty() ? question.scope == autoschedule::Scope::Pipeline
                         : to_list.contains(Setting::of(question).key());
}

bool Recipe::corrects(const Question& question) const {
  return source != nullptr && source->corrects(question);
}

double Recipe::corrected(const Question& question,
                         const autoschedule::Alternative& alternative) const {
  return source->corrected(question, alternative);
}

}  // namespace bromide::tune
