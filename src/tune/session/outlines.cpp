#include "tune/session/outlines.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "autoschedule/ordering.h"
#include "support/text.h"

namespace bromide::tune {
namespace {

using autoschedule::Decision;
using autoschedule::Scope;

constexpr double kShareOfRestarts = 0.25;
constexpr int kMostVainRestarts = 12;
// The model is often wrong about a move, which is why it is tried.
constexpr double kTrustInPredictedLoss = 0.4;
constexpr double kSlowestWorthTrying = 1.25;

}  // namespace

double Outline::expected_us(double hope) const {
  double total = other_us;
  for (const auto& [site, points] : kernels) {
    const bool is_exhausted = site->alternatives() != nullptr && !site->has_untried();
    total += points * site->best_us_per_point() *
             (1 - (is_exhausted ? 0 : hope) / std::sqrt(1 + site->tried() / 3.0));
  }
  return overlap * total;
}

std::pair<Outline*, bool> Outlines::find_or_add(const std::vector<Decision>& decisions) {
  std::map<std::string, Answer> answers;
  for (const Decision& decision : decisions) {
    if (decision.question.scope == Scope::Pipeline)
      answers.emplace(Setting::of(decision.question).key(), decision.answer());
  }
  const auto [entry, is_new] = outlines_.try_emplace(answers);
  Outline& outline = entry->second;
  if (!is_new) return {&outline, false};
  outline.answers = std::move(answers);
  outline.number = static_cast<int>(outlines_.size()) - 1;
  for (const Decision& decision : decisions) {
    if (decision.question.scope != Scope::Pipeline)
      outline.unlisted.push_back(Setting::of(decision.question).key());
  }
  return {&outline, true};
}

void Outlines::rule_out(const std::vector<Setting>& settings) {
  std::map<std::string, Answer>& answers = ruled_out_.emplace_back();
  for (const Setting& setting : settings) answers.emplace(setting.key(), setting.answer);
}

bool Outlines::is_ruled_out(const Outline& outline) const {
  return std::ranges::any_of(
      ruled_out_, [&](const auto& all) { return std::ranges::includes(all, outline.answers); });
}

void Outlines::add_moves(Outline& outline, const std::vector<Decision>& listed) {
  std::set<std::string> names;
  for (const Decision& decision : listed) {
    if (decision.question.scope != Scope::Pipeline) continue;
    for (const autoschedule::Alternative& other : decision.alternatives) {
      Outline::Move move{.key = Setting::of(decision.question).key(),
                         .predicted_loss_us = other.microseconds - decision.chosen.microseconds};
      move.name = move.key;
      for (size_t i = 0; i < other.values.size(); ++i) {
        if (other.values[i] == decision.chosen.values[i]) continue;
        move.changes[decision.question.knobs[i]] = other.values[i];
        move.name += concat(' ', i, '=', other.values[i]);
      }
      // Where no model ranks them, one knob is turned at a time.
      if (move.changes.empty() || (other.microseconds == 0 && move.changes.size() > 1)) continue;
      if (names.insert(move.name).second) outline.moves.push_back(std::move(move));
    }
  }
}

void Outlines::note_arrival(const Recipe& recipe, bool is_new) {
  if (recipe.moves.size() == 1) journeys_[recipe.moves[0]] = {recipe.parent, recipe.outline};
  if (recipe.variation != 0) vain_restarts_ = is_new ? 0 : vain_restarts_ + 1;
}

std::vector<Outline*> Outlines::ranked(double hope) {
  std::vector<std::pair<double, Outline*>> timed;
  for (auto& [answers, outline] : outlines_) {
    if (outline.measured_us > 0) timed.emplace_back(outline.expected_us(hope), &outline);
  }
  autoschedule::order_by(timed, [](const auto& entry) { return entry.first; });
  std::vector<Outline*> all;
  for (const auto& [time, outline] : timed) all.push_back(outline);
  return all;
}

// Infinite while the move is on trial elsewhere, and if it failed.
std::optional<double> Outlines::measured_loss(const Outline::Move& move) const {
  const auto found = journeys_.find(move.name);
  if (found == journeys_.end()) return std::nullopt;
  const auto [from, to] = found->second;
  return to != nullptr && to->measured_us > 0 ? to->expected_us() - from->expected_us() : INFINITY;
}

std::optional<Recipe> Outlines::best_move(double best_us) {
  Outline* from = nullptr;
  size_t chosen = 0;
  double least = kSlowestWorthTrying * best_us;
  for (auto& [answers, outline] : outlines_) {
    const double base = outline.moves.empty() ? 0 : outline.expected_us();
    for (size_t i = 0; i < outline.moves.size(); ++i) {
      // What did no good in one outline comes after what has been tried in none.
      const std::optional<double> loss = measured_loss(outline.moves[i]);
      const double score =
          base + (loss ? *loss + (*loss >= 0 ? 0.03 * best_us : 0)
                       : kTrustInPredictedLoss * outline.moves[i].predicted_loss_us);
      if (score >= least) continue;
      least = score;
      from = &outline;
      chosen = i;
    }
  }
  if (from == nullptr) return std::nullopt;

  Recipe recipe;
  recipe.purpose = Recipe::Purpose::Outline;
  recipe.answers = from->answers;
  recipe.parent = from;
  std::set<std::pair<std::string, std::string>> turned;
  const auto apply = [&](const Outline::Move& move) {
    if (std::ranges::any_of(move.changes, [&](const auto& change) {
          return turned.contains({move.key, change.first});
        }))
      return;
    for (const auto& [knob, value] : move.changes) {
      recipe.answers[move.key][knob] = value;
      turned.emplace(move.key, knob);
    }
    recipe.moves.push_back(move.name);
  };
  apply(from->moves[chosen]);
  // A long pipeline has gains in many places, and no time to collect them one by one.
  const auto is_gain = [&](const Outline::Move& move) {
    return measured_loss(move).value_or(0) < -0.002 * best_us;
  };
  if (is_gain(from->moves[chosen]) && !std::exchange(from->has_combined_moves, true)) {
    for (const Outline::Move& move : from->moves) {
      if (is_gain(move)) apply(move);
    }
  }
  if (recipe.moves.size() > 1) return recipe;
  journeys_.try_emplace(recipe.moves[0], from, nullptr);
  from->moves.erase(from->moves.begin() + static_cast<std::ptrdiff_t>(chosen));
  return recipe;
}

std::optional<Recipe> Outlines::restart(const Outline& best, Dice& dice) const {
  Recipe recipe;
  recipe.purpose = Recipe::Purpose::Outline;
  recipe.variation = 1 + dice.below(1 << 30);
  recipe.answers = best.answers;
  const size_t freed = std::erase_if(recipe.answers, [](const auto& entry) {
    return entry.first.starts_with("fusion ") && !entry.second.empty();
  });
  return freed > 0 && vain_restarts_ < kMostVainRestarts ? std::optional(recipe) : std::nullopt;
}

std::optional<Recipe> Outlines::propose(Dice& dice) {
  const std::vector<Outline*> all = ranked();
  if (all.empty()) return std::nullopt;
  std::optional<Recipe> recipe =
      dice.fraction() < kShareOfRestarts ? restart(*all[0], dice) : std::nullopt;
  if (!recipe) recipe = best_move(all[0]->expected_us());
  return recipe ? recipe : restart(*all[0], dice);
}

}  // namespace bromide::tune
