#include "autoschedule/draft.h"

#include <algorithm>

#include "analysis/calls.h"
#include "analysis/inliner.h"
#include "autoschedule/ordering.h"
#include "autoschedule/sizes.h"
#include "ir/visit.h"
#include "rewrite/edit.h"
#include "support/text.h"

namespace bromide::autoschedule {

using Arg = ir::DirectiveArg;
using schedule::Level;

namespace {

// A small OpenCL GPU, such as a phone's, allows its largest blocks only to the simplest kernels.
Options with_safe_blocks(Options options) {
  ir::DeviceProfile& device = options.device;
  if (device.dialect == ir::Dialect::OpenCL && device.multiprocessors < 24)
    device.max_block_threads = std::min(device.max_block_threads, 256);
  return options;
}

}  // namespace

bool is_fact(const ir::Directive& directive) {
  const std::string& method = directive.method;
  return method == "bound" || method == "bound_extent" || method == "set_estimate" ||
         method == "strips" || schedule::asks_for_texture(directive);
}

Draft::Draft(const ir::Pipeline& original, const ir::Schedule& pinned, const Options& options)
    : options(with_safe_blocks(options)),
      choices(options.advisor),
      scheduled_(schedule::apply(original, pinned)),
      directives_(pinned) {
  for (const ir::Directive& directive : pinned) {
    if (!is_fact(directive) && directive.method != "in" && directive.method != "clone_in")
      settle(directive.func);
  }
  // A Func placed in a loop needs that loop, and needs its readers to stay inside it.
  std::map<std::string, std::set<std::string>> hosts;
  for (const ir::Func& func : pipeline().funcs) {
    std::set<std::string>& own = hosts[func.name];
    for (const std::string& callee : analysis::callees(func))
      own.insert(hosts[callee].begin(), hosts[callee].end());
    if (!own.empty()) settle(func.name);
    own.erase(func.name);
    for (const Level& level : {schedule_of(func.name).compute, schedule_of(func.name).store}) {
      if (level.kind == Level::Kind::Loop) own.insert(level.func);
    }
  }
}

ir::Pipeline Draft::analysed() const {
  ir::Pipeline result = with_promises_applied(pipeline());
  if (coordinates.empty()) return result;
  analysis::Simplifier simplify;
  analysis::Inliner inliner(simplify);
  for (ir::Func& func : result.funcs) {
    for (ir::Definition& stage : func.stages)
      analysis::map_definition(stage, [&](const ir::Expr& e) { return inliner(e); });
    if (coordinates.contains(func.name)) inliner.add(func);
  }
  return result;
}

Names Draft::open_funcs() const {
  Names names;
  for (const ir::Func& func : pipeline().funcs) {
    if (!is_settled(func.name)) names.push_back(func.name);
  }
  return names;
}

Names Draft::steps_of(const std::string& name, int stage) const {
  Names steps;
  for (const ir::DomainVar& var : func(name).stages[stage].domain.vars) steps.push_back(var.name);
  const std::vector<schedule::Loop>& loops = schedule_of(name).stages[stage].loops;
  if (is_settled(name) || !schedule_of(name).stages[stage].splits.empty()) return steps;
  order_by(steps, [&](const std::string& step) {
    const auto is_it = [&](const schedule::Loop& loop) { return loop.name == step; };
    return std::find_if(loops.begin(), loops.end(), is_it) - loops.begin();
  });
  return steps;
}

bool Draft::may_reorder_floats(const std::string& name) const {
  if (options.precision == ir::Precision::Strict) return false;
  for (const ir::Definition& stage : func(name).stages) {
    for (const ir::Expr& value : stage.values) {
      if (ir::any_node(value, [](const ir::Expr& e) { return e.op() == ir::Op::StrictFloat; }))
        return false;
    }
  }
  return true;
}

void Draft::add(ir::Directive directive) {
  schedule::apply(scheduled_, directive);
  directives_.push_back(std::move(directive));
}

Draft::Writer& Draft::Writer::call(const std::string& method, const Names& names,
                                   const std::vector<int64_t>& numbers, const std::string& word) {
  ir::Directive directive{.func = func_, .stage = stage_, .method = method};
  for (const std::string& name : names)
    directive.args.push_back(name == schedule::kOutermost ? Arg::word(name) : Arg::name(name));
  for (const int64_t number : numbers) directive.args.push_back(Arg::of(ir::make_i32(number)));
  if (!word.empty()) directive.args.push_back(Arg::word(word));
  draft_.add(std::move(directive));
  return *this;
}

Draft::Writer& Draft::Writer::call_on_all(const std::string& method, const Names& names) {
  // Halide's GPU directives take up to three loops, and the others one.
  const size_t most = method.starts_with("gpu_") ? 3 : 1;
  for (size_t first = 0; first < names.size(); first += most) {
    const auto begin = names.begin() + static_cast<std::ptrdiff_t>(first);
    call(method,
         {begin, begin + static_cast<std::ptrdiff_t>(std::min(most, names.size() - first))});
  }
  return *this;
}

std::string Draft::Writer::make(const std::string& method, const std::string& suffix,
                                std::vector<Arg> args) {
  const std::string name = rewrite::unused_name(draft_.pipeline(), concat(func_, '_', suffix));
  draft_.add(
      {.func = func_, .stage = stage_, .method = method, .args = std::move(args), .result = name});
  return name;
}

const std::vector<schedule::Loop>& Draft::Writer::loops() const {
  return draft_.schedule_of(func_).stages[stage_].loops;
}

std::string Draft::Writer::unused_var(const std::string& wanted) const {
  std::string base = wanted;
  std::erase(base, '.');
  for (int n = 1;; ++n) {
    const std::string name = n == 1 ? base : concat(base, n);
    bool taken = rewrite::is_name_taken(draft_.pipeline(), name);
    for (const schedule::Loop& loop : loops()) taken = taken || loop.name == name;
    for (const ir::FuncDim& dim : draft_.func(func_).dims) taken = taken || dim.var == name;
    if (!taken) return name;
  }
}

std::string Draft::Writer::split(const std::string& var, const std::string& suffix,
                                 int64_t factor) {
  const std::string inner =
      unused_var(concat(var == schedule::kOutermost ? "only" : var, '_', suffix));
  call("split", {var, var, inner}, {factor});
  return inner;
}

Draft::Writer& Draft::Writer::reorder(const Names& innermost_first) {
  Names current;
  for (const schedule::Loop& loop : loops()) {
    if (std::find(innermost_first.begin(), innermost_first.end(), loop.name) !=
        innermost_first.end())
      current.push_back(loop.name);
  }
  return current == innermost_first ? *this : call("reorder", innermost_first);
}

}  // namespace bromide::autoschedule
