// The search among outlines: the answers that settle which kernels a pipeline has.
#pragma once

#include "tune/search/landscape.h"
#include "tune/session/recipe.h"

namespace bromide::tune {

struct Outline {
  struct Kernel {
    Site* site = nullptr;
    double points = 0;  // of all its instances
  };
  /// Another answer to one question, which differs in a few knobs.
  struct Move {
    std::string key, name;
    Answer changes;
    double predicted_loss_us = 0;
  };

  std::map<std::string, Answer> answers;
  std::vector<Kernel> kernels;
  std::vector<Move> moves;            // untried
  std::vector<std::string> unlisted;  // the keys of its kernels, until their listing is under way
  bool lists_moves = false, has_combined_moves = false;
  int number = 0, trials = 0;

  // From its fastest trial.
  double measured_us = 0;  // 0 if it has none
  double other_us = 0;     // of the kernels that have no decision
  double overlap = 1;      // the time in all, over the sum of the kernels'

  /// With the best known answer for each kernel. With `hope`, a kernel that has had few trials is
  /// expected to gain up to that share.
  double expected_us(double hope = 0) const;
};

class Outlines {
 public:
  /// Returns the outline of these decisions, and whether it is new.
  std::pair<Outline*, bool> find_or_add(const std::vector<autoschedule::Decision>& decisions);
  /// For one that an earlier run has measured.
  void rule_out(const std::vector<Setting>& settings);
  bool is_ruled_out(const Outline& outline) const;
  void add_moves(Outline& outline, const std::vector<autoschedule::Decision>& listed);
  /// Remembers where a recipe's moves led, so that they are known when another outline offers them.
  void note_arrival(const Recipe& recipe, bool is_new);

  /// How many new outlines there have been since the one that is best now.
  int tried_since(const Outline& best) const {
    return static_cast<int>(outlines_.size()) - 1 - best.number;
  }

  /// Those that have been measured, by rising `expected_us`.
  std::vector<Outline*> ranked(double hope = 0);
  /// The most promising move, or now and then a fresh start from a disturbed model.
  std::optional<Recipe> propose(Dice& dice);

 private:
  std::optional<double> measured_loss(const Outline::Move& move) const;
  std::optional<Recipe> best_move(double best_us);
  std::optional<Recipe> restart(const Outline& best, Dice& dice) const;

  std::map<std::map<std::string, Answer>, Outline> outlines_;
  std::vector<std::map<std::string, Answer>> ruled_out_;
  /// By a move's name: where it started and, if it has been scheduled, where it led.
  std::map<std::string, std::pair<const Outline*, const Outline*>> journeys_;
  int vain_restarts_ = 0;
};

}  // namespace bromide::tune
