// The last comparison of a run, which alone decides what is used afterwards.
#pragma once

#include "tune/session/recipe.h"
#include "tune/wire/messages.h"

namespace bromide::tune {

struct Built {
  Recipe recipe;
  wire::Candidate candidate;
};

class Finals {
 public:
  /// Keeps the candidate if it may be needed: as the untuned one, the incumbent or one of the
  /// fastest.
  void consider(const std::shared_ptr<const Built>& built, const wire::Outcome& outcome);
  /// For one that is to take part without having been measured as a whole.
  void add_composite(std::shared_ptr<const Built> built) {
    composites_.push_back(std::move(built));
  }
  void drop_composites() { composites_.clear(); }
  bool has_untuned() const { return untuned_.built != nullptr; }
  /// Whether it has been tried, even in vain.
  bool has_incumbent() const { return has_heard_of_incumbent_; }

  /// Distinct, with the incumbent first and then the likeliest, and at most `most` apart from those
  /// two that are reported.
  std::vector<std::shared_ptr<const Built>> field(size_t most) const;

  struct Entry {
    std::shared_ptr<const Built> built;
    wire::Outcome outcome;
  };
  struct Verdict {
    Entry untuned, incumbent, winner;
  };
  /// From the outcomes of a field. With none, the incumbent stays, at its earlier time.
  Verdict judge(const std::vector<Entry>& timed) const;

 private:
  Entry untuned_, incumbent_;
  bool has_heard_of_incumbent_ = false;
  std::vector<Entry> fastest_;
  std::vector<std::shared_ptr<const Built>> composites_;
};

}  // namespace bromide::tune
