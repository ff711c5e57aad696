#include "schedule/invocation.h"

#include <bromide/error.h>

#include "analysis/simplify.h"
#include "ir/build.h"
#include "rewrite/edit.h"
#include "support/text.h"

namespace bromide::schedule {

using Kind = ir::DirectiveArg::Kind;

namespace {

bool is_name(const ir::DirectiveArg& arg) {
  return arg.kind == Kind::Name || arg.text == kOutermost;
}

ir::Expr checked_value(const ir::Expr& value) {
  if (!ir::is_uniform(value)) {
    Invocation::refuse(
        "an argument uses a Var or a Func. It may use only constants, parameters and sizes.");
  }
  return analysis::Simplifier()(value);
}

}  // namespace

void Invocation::refuse(const std::string& reason) { throw CompileError(reason); }

void Invocation::refuse_arguments() const {
  refuse(concat("the arguments do not fit. Write ", directive.method, '(', usage, ")."));
}

ir::Func& Invocation::func() const {
  if (scheduled.pipeline.find_func(directive.func) == nullptr) {
    refuse(concat("the pipeline has no Func '", directive.func, "'",
                  rewrite::is_name_taken(scheduled.pipeline, directive.func)
                      ? ". To schedule the reading of a buffer, wrap it with in()."
                      : ". Check the spelling."));
  }
  return rewrite::func_named(scheduled.pipeline, directive.func);
}

FuncSchedule& Invocation::func_schedule() const { return scheduled.funcs.at(func().name); }

StageSchedule& Invocation::stage() const {
  std::vector<StageSchedule>& stages = func_schedule().stages;
  if (directive.stage < 0 || directive.stage >= static_cast<int>(stages.size())) {
    refuse(concat("'", directive.func, "' has ", stages.size() - 1, " updates, counted from 0."));
  }
  StageSchedule* current = &stages[directive.stage];
  for (const ir::Expr& condition : directive.conditions) {
    StageSchedule* found = nullptr;
    for (Specialization& known : current->specializations) {
      if (known.condition == condition) found = &known.schedule;
    }
    if (found == nullptr) {
      if (!condition.type().is_bool()) refuse("specialize needs a condition of type bool.");
      checked_value(condition);
      // It starts from the schedule so far, and later changes to that do not reach it.
      StageSchedule copy = *current;
      copy.specializations.clear();
      current->specializations.push_back({condition, std::move(copy)});
      found = &current->specializations.back().schedule;
    }
    current = found;
  }
  return *current;
}

const ir::DirectiveArg* Invocation::peek() const {
  return next_ < directive.args.size() ? &directive.args[next_] : nullptr;
}

const ir::DirectiveArg& Invocation::take() {
  if (peek() == nullptr) refuse_arguments();
  return directive.args[next_++];
}

bool Invocation::next_is(Kind kind) const { return peek() != nullptr && peek()->kind == kind; }

std::string Invocation::name() {
  const ir::DirectiveArg& arg = take();
  if (!is_name(arg)) refuse_arguments();
  return arg.text;
}

std::vector<std::string> Invocation::names() {
  std::vector<std::string> found;
  if (next_is(Kind::List) && (peek()->items.empty() || is_name(peek()->items[0]))) {
    for (const ir::DirectiveArg& item : take().items) {
      if (!is_name(item)) refuse_arguments();
      found.push_back(item.text);
    }
    return found;
  }
  while (peek() != nullptr && is_name(*peek())) found.push_back(name());
  return found;
}

ir::Expr Invocation::value() {
  if (!next_is(Kind::Value)) refuse_arguments();
  return checked_value(take().value);
}

int64_t Invocation::positive_constant() {
  const int64_t number = ir::as_int(value()).value_or(0);
  if (number <= 0 || number > (1 << 24)) refuse("this needs a constant from 1 to 16777216.");
  return number;
}

std::vector<ir::Expr> Invocation::values() {
  std::vector<ir::Expr> found;
  if (next_is(Kind::List)) {
    for (const ir::DirectiveArg& item : take().items) {
      if (item.kind != Kind::Value) refuse_arguments();
      found.push_back(checked_value(item.value));
    }
  }
  while (next_is(Kind::Value)) found.push_back(value());
  return found;
}

int Invocation::dimension() { return dimension_of(name()); }

int Invocation::dimension_of(const std::string& var) const {
  const ir::Func& target = func();
  for (int d = 0; d < target.rank(); ++d) {
    if (target.dims[d].var == var) return d;
  }
  refuse(concat("'", target.name, "' has no dimension '", var, "'. It has (",
                join(rewrite::var_names(target), ", "), ")."));
}

std::string Invocation::optional_word(std::string_view type) {
  const std::string prefix = concat(type, "::");
  if (!next_is(Kind::Word) || !peek()->text.starts_with(prefix)) return "";
  return take().text.substr(prefix.size());
}

Tail Invocation::optional_tail() {
  const std::string word = optional_word("TailStrategy");
  if (word.empty() || word == "Auto") return Tail::Auto;
  if (word == "RoundUp") return Tail::RoundUp;
  if (word == "ShiftInwards") return Tail::ShiftInwards;
  for (const char* guarded : {"GuardWithIf", "Predicate", "PredicateLoads", "PredicateStores",
                              "RoundUpAndBlend", "ShiftInwardsAndBlend"}) {
    if (word == guarded) return Tail::Guard;
  }
  refuse(concat("there is no TailStrategy::", word,
                ". Use Auto, GuardWithIf, Predicate, RoundUp or ShiftInwards."));
}

const std::string& Invocation::result() const {
  if (directive.result.empty()) {
    refuse(concat("this makes a Func, which needs a name. Write `NAME = ", directive.func, '.',
                  directive.method, "(...)`."));
  }
  return directive.result;
}

}  // namespace bromide::schedule
