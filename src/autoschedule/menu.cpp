#include "autoschedule/menu.h"

#include <cmath>
#include <numeric>

#include "autoschedule/ordering.h"
#include "support/check.h"

namespace bromide::autoschedule {
namespace {

// The correction has learnt from alternatives that the model likes, and knows little of the rest.
constexpr size_t kMostCorrected = 48;
constexpr size_t kMostListed = 3000;
constexpr double kSlowestListed = 5;  // times the model's choice

}  // namespace

Answer Decision::answer() const {
  Answer named;
  for (size_t i = 0; i < question.knobs.size(); ++i) named[question.knobs[i]] = chosen.values[i];
  return named;
}

Ballot::Ballot(const Advisor* advisor, const Question& question)
    : advisor_(advisor),
      question_(question),
      is_listing_(advisor != nullptr && advisor->wants_alternatives(question)),
      is_corrected_(advisor != nullptr && advisor->corrects(question)) {
  const Answer* answer = advisor != nullptr ? advisor->answer(question) : nullptr;
  for (size_t i = 0; answer != nullptr && i < question.knobs.size(); ++i) {
    const auto found = answer->find(question.knobs[i]);
    if (found == answer->end()) continue;
    asked_.resize(question.knobs.size());
    asked_[i] = found->second;
  }
}

bool Ballot::matches(const Values& values) const {
  for (size_t i = 0; i < asked_.size(); ++i) {
    if (asked_[i] && *asked_[i] != values[i]) return false;
  }
  return true;
}

bool Ballot::wants(const Values& values) const { return is_listing_ || matches(values); }

bool Ballot::wants(size_t knob, int64_t value) const {
  return is_listing_ || !is_answered() || asked_[knob].value_or(value) == value;
}

std::optional<Values> Ballot::asked() const {
  Values values;
  for (const std::optional<int64_t>& value : asked_) {
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return is_answered() ? std::optional(values) : std::nullopt;
}

std::optional<size_t> Ballot::enter(Values values, double microseconds, bool is_extra) {
  if (values.size() != question_.knobs.size())
    internal_error("an alternative of '" + question_.kind + "' does not match its knobs");
  if (!wants(values) || !std::isfinite(microseconds) ||
      (is_extra && !is_listing_ && !is_answered()))
    return std::nullopt;
  const bool keeps_all = is_listing_ || is_corrected_ || is_answered();
  if (keeps_all && !seen_.insert(values).second) return std::nullopt;
  if (!keeps_all && !entries_.empty()) {
    if (entries_[0].microseconds <= microseconds) return std::nullopt;
    entries_.clear();
  }
  entries_.push_back({std::move(values), microseconds, is_extra});
  return entries_.size() - 1;
}

bool Ballot::drops_answer() {
  if (!is_answered() || std::any_of(entries_.begin(), entries_.end(),
                                    [&](const Entry& entry) { return matches(entry.values); }))
    return false;
  asked_.clear();
  return !is_listing_;
}

std::vector<size_t> Ballot::ranked(Measure measure) const {
  std::vector<size_t> order(entries_.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return std::pair(entries_[a].microseconds, a) < std::pair(entries_[b].microseconds, b);
  });
  std::vector<std::pair<double, size_t>> best;
  for (const size_t slot : order) {
    const Entry& entry = entries_[slot];
    if (entry.is_extra) continue;
    if (best.size() == (is_corrected_ ? kMostCorrected : 1)) break;
    best.emplace_back(
        is_corrected_
            ? advisor_->corrected(question_, {entry.values, entry.microseconds, measure(slot)})
            : 0,
        slot);
  }
  order_by(best, [](const auto& entry) { return entry.first; });
  if (best.empty()) return order;
  const auto first = std::find(order.begin(), order.end(), best[0].second);
  std::rotate(order.begin(), first, first + 1);
  return order;
}

std::optional<size_t> Ballot::close(Measure measure, std::vector<Decision>& log) const {
  const std::vector<size_t> order = ranked(measure);
  const auto chosen = std::find_if(order.begin(), order.end(), [&](size_t slot) {
    return is_answered() ? matches(entries_[slot].values) : !entries_[slot].is_extra;
  });
  if (chosen == order.end()) return std::nullopt;
  const auto describe = [&](size_t slot) {
    return Alternative{entries_[slot].values, entries_[slot].microseconds, measure(slot)};
  };
  Decision& decision = log.emplace_back(Decision{question_, describe(*chosen)});
  for (size_t i = 0; is_listing_ && i < order.size(); ++i) {
    const bool is_promising =
        i < kMostListed &&
        entries_[order[i]].microseconds <= kSlowestListed * entries_[order[0]].microseconds;
    if (is_promising || order[i] == *chosen) decision.alternatives.push_back(describe(order[i]));
  }
  return *chosen;
}

bool Choices::agree(Question question, bool usually) {
  return turn(std::move(question), {{"on", usually ? 1 : 0, {0, 1}}})[0] != 0;
}

Values Choices::turn(Question question, const std::vector<Knob>& knobs) {
  Values usual;
  for (const Knob& knob : knobs) {
    question.knobs.push_back(knob.name);
    usual.push_back(knob.usual);
  }
  return *pick<Values>(question, [&](Menu<Values>& menu) {
    menu.add(usual, 0, usual);
    if (!menu.is_thorough()) return;
    std::vector<Values> all{usual};
    for (size_t i = 0; i < knobs.size(); ++i) {
      for (size_t k = 0, count = all.size(); k < count; ++k) {
        for (const int64_t value : knobs[i].values) {
          if (value == usual[i]) continue;
          all.push_back(all[k]);
          all.back()[i] = value;
        }
      }
    }
    for (const Values& values : all) menu.add_extra(values, 0, values);
  });
}

}  // namespace bromide::autoschedule
