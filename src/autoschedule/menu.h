// Putting a decision, so that records can answer it and the tuner can search it. There are three
// ways:
//
//   if (draft.choices.agree(about(func, "factor_stencil"), true)) ...
//
//   const Values set = draft.choices.turn(question, {{"lines", 8, {4, 8, 16}}, {"run", 4, {1,
//   4}}});
//
//   const std::optional<Tiles> tiles = draft.choices.pick<Tiles>(question, [&](Menu<Tiles>& menu) {
//     for (const Tiles& tiles : candidates)
//       if (menu.wants(values_of(tiles))) menu.add(values_of(tiles), predict(tiles), tiles);
//   });
#pragma once

#include <algorithm>
#include <optional>
#include <set>

#include "autoschedule/choices.h"
#include "support/function_ref.h"

namespace bromide::autoschedule {

/// The part of a Menu that does not depend on what it offers.
class Ballot {
 public:
  using Measure = FunctionRef<std::vector<double>(size_t slot)>;

  Ballot(const Advisor* advisor, const Question& question);

  /// Whether alternatives that the model would never take should be offered too.
  bool is_thorough() const { return is_listing_ || (is_answered() && entries_.empty()); }
  /// Whether the Advisor wants to see every alternative.
  bool is_listing() const { return is_listing_; }
  /// False for an alternative that need not be worked out, since another has been asked for.
  bool wants(const Values& values) const;
  /// Whether an alternative with this value of one knob may be wanted.
  bool wants(size_t knob, int64_t value) const;
  /// What has been asked for, if every knob has. It serves spaces that are too large to go through.
  std::optional<Values> asked() const;

 protected:
  /// Where the alternative's item is to be kept, if it is: an old slot, or the next new one.
  std::optional<size_t> enter(Values values, double microseconds, bool is_extra);

 private:
  friend class Choices;
  struct Entry {
    Values values;
    double microseconds = 0;
    bool is_extra = false;
  };

  bool is_answered() const { return !asked_.empty(); }
  bool matches(const Values& values) const;
  /// Whether to go through the alternatives again, since what was asked for is not one of them.
  bool drops_answer();
  std::optional<size_t> close(Measure measure, std::vector<Decision>& log) const;
  std::vector<size_t> ranked(Measure measure) const;

  const Advisor* advisor_;
  const Question& question_;
  bool is_listing_, is_corrected_;
  std::vector<std::optional<int64_t>> asked_;
  std::vector<Entry> entries_;
  std::set<Values> seen_;
};

template <typename Item>
class Menu : public Ballot {
 public:
  using Ballot::Ballot;

  /// The least time wins, and the first among equals. Values that were added before are ignored.
  void add(Values values, double microseconds, Item item) {
    keep(enter(std::move(values), microseconds, false), std::move(item));
  }
  /// Only a measurement can make this one win. Offer these last, and only if `is_thorough`.
  void add_extra(Values values, double microseconds, Item item) {
    keep(enter(std::move(values), microseconds, true), std::move(item));
  }

 private:
  friend class Choices;

  void keep(std::optional<size_t> slot, Item item) {
    if (slot && *slot < items_.size()) {
      items_[*slot] = std::move(item);
    } else if (slot) {
      items_.push_back(std::move(item));
    }
  }

  std::vector<Item> items_;
};

struct Knob {
  std::string name;
  int64_t usual = 0;
  std::vector<int64_t> values;  // need not have the usual one
};

/// Puts questions to the Advisor, and keeps what was decided.
class Choices {
 public:
  explicit Choices(const Advisor* advisor) : advisor_(advisor) {}

  std::vector<Decision> made;

  /// Whether to do something. It supplies the question's knobs.
  bool agree(Question question, bool usually);
  /// Settings that no model ranks. Every combination must be legal. It supplies the knobs.
  Values turn(Question question, const std::vector<Knob>& knobs);

  /// Gives nothing if `offer` adds nothing. It may call `offer` twice. `measure` describes an item
  /// to the learned correction, always by the same list of numbers for one kind of question.
  template <typename Item>
  std::optional<Item> pick(const Question& question, FunctionRef<void(Menu<Item>&)> offer,
                           FunctionRef<std::vector<double>(const Item&)> measure) {
    Menu<Item> menu(advisor_, question);
    offer(menu);
    if (menu.drops_answer()) offer(menu);
    const auto slot = menu.close([&](size_t at) { return measure(menu.items_[at]); }, made);
    return slot ? std::optional<Item>(std::move(menu.items_[*slot])) : std::nullopt;
  }
  template <typename Item>
  std::optional<Item> pick(const Question& question, FunctionRef<void(Menu<Item>&)> offer) {
    return pick<Item>(question, offer, [](const Item&) { return std::vector<double>(); });
  }

 private:
  const Advisor* advisor_;
};

/// `value` times two to the power of `steps`, and at least 1: for knobs that adjust a rule's
/// result.
inline int64_t doubled(int64_t value, int64_t steps) {
  return steps >= 0 ? value << steps : std::max<int64_t>(value >> -steps, 1);
}

}  // namespace bromide::autoschedule
