// One directive being applied: its target and its arguments. Shared by the files of this folder.
#pragma once

#include <string_view>

#include "schedule/schedule.h"

namespace bromide::schedule {

class Invocation {
 public:
  Invocation(Scheduled& scheduled, const ir::Directive& directive)
      : scheduled(scheduled), directive(directive) {}

  Scheduled& scheduled;
  const ir::Directive& directive;

  ir::Func& func() const;
  FuncSchedule& func_schedule() const;
  /// Follows the directive's stage and specializations.
  StageSchedule& stage() const;

  // Each takes the next arguments, and refuses the directive if they are not there.
  std::string name();
  /// All the names that come next, whether bare or in one list.
  std::vector<std::string> names();
  ir::Expr value();
  int64_t positive_constant();
  /// All the values that come next, whether bare or in one list.
  std::vector<ir::Expr> values();
  /// The position of the next name among the Func's dimensions.
  int dimension();
  int dimension_of(const std::string& var) const;
  Tail optional_tail();
  /// The part after "Type::", or an empty string if no such word comes next.
  std::string optional_word(std::string_view type);
  const ir::DirectiveArg* peek() const;
  const ir::DirectiveArg& take();
  bool next_is(ir::DirectiveArg::Kind kind) const;
  void skip_rest() { next_ = directive.args.size(); }
  /// The name that the directive gives to the Func that it makes.
  const std::string& result() const;

  [[noreturn]] static void refuse(const std::string& reason);
  [[noreturn]] void refuse_arguments() const;

  std::string_view usage;

 private:
  size_t next_ = 0;
};

struct Method {
  std::string_view name;
  std::string_view usage;
  void (*apply)(Invocation&);
};

// The directives, by subject.
std::vector<Method> loop_methods();
std::vector<Method> placement_methods();
std::vector<Method> rewrite_methods();
std::vector<Method> device_methods();
/// All of them, by name.
const std::map<std::string_view, Method>& methods();

/// Once all directives are applied: gives the Funcs of `compute_on` the loops of their device.
void place_on_devices(Scheduled& scheduled);

StageSchedule default_schedule(const ir::Func& func, int stage);
FuncSchedule default_schedule(const ir::Func& func);

}  // namespace bromide::schedule
