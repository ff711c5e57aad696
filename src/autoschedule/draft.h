// A schedule being written. Each directive is applied at once, so later choices see its effect.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "autoschedule/autoschedule.h"
#include "autoschedule/menu.h"
#include "schedule/schedule.h"

namespace bromide::autoschedule {

using Names = std::vector<std::string>;

class Draft {
 public:
  Draft(const ir::Pipeline& pipeline, const ir::Schedule& pinned, const Options& options);

  const Options options;
  std::vector<KernelForecast> forecasts;
  Choices choices;
  /// Funcs that compute coordinates, whose regions follow only once they are inlined.
  std::set<std::string> coordinates;

  const ir::Pipeline& pipeline() const { return scheduled_.pipeline; }
  /// The same as bounds inference is to see it: with its promises and `coordinates` written out.
  ir::Pipeline analysed() const;
  const ir::Func& func(const std::string& name) const { return *pipeline().find_func(name); }
  const schedule::FuncSchedule& schedule_of(const std::string& name) const {
    return scheduled_.funcs.at(name);
  }
  const ir::Schedule& directives() const { return directives_; }

  /// Whether the Func's place and loops are settled, by the user or by an earlier choice.
  bool is_settled(const std::string& name) const { return settled_.contains(name); }
  /// `repeats` says how often its loops compute each of its points.
  void settle(const std::string& name, double repeats = 1) { settled_[name] = repeats; }
  double repeats(const std::string& name) const { return is_settled(name) ? settled_.at(name) : 1; }
  /// Those that are not settled, producers first.
  Names open_funcs() const;
  /// The variables of a stage's domain, in the order of its loops: innermost first.
  Names steps_of(const std::string& name, int stage) const;
  /// Whether regrouping this Func's float arithmetic is allowed.
  bool may_reorder_floats(const std::string& name) const;

  /// Writes directives for one stage of one Func.
  class Writer {
   public:
    Writer(Draft& draft, std::string func, int stage)
        : draft_(draft), func_(std::move(func)), stage_(stage) {}

    /// The arguments are the names, then the numbers, then the word, if any.
    Writer& call(const std::string& method, const Names& names = {},
                 const std::vector<int64_t>& numbers = {}, const std::string& word = "");
    /// Does nothing for an empty list.
    Writer& call_on_all(const std::string& method, const Names& names);
    /// Calls a directive that makes a Func, and returns its name.
    std::string make(const std::string& method, const std::string& suffix,
                     std::vector<ir::DirectiveArg> args = {});
    /// Splits `var`, whose name the outer part keeps, and returns the inner part's.
    std::string split(const std::string& var, const std::string& suffix, int64_t factor);
    /// Does nothing if the loops are in this order already.
    Writer& reorder(const Names& innermost_first);
    std::string unused_var(const std::string& wanted) const;

   private:
    const std::vector<schedule::Loop>& loops() const;

    Draft& draft_;
    std::string func_;
    int stage_;
  };
  Writer at(const std::string& name, int stage = 0) { return {*this, name, stage}; }

 private:
  void add(ir::Directive directive);

  schedule::Scheduled scheduled_;
  ir::Schedule directives_;
  std::map<std::string, double> settled_;
};

/// Whether a directive states a fact about the pipeline, and so settles nothing.
bool is_fact(const ir::Directive& directive);

inline Names operator+(Names a, const Names& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

}  // namespace bromide::autoschedule
