#include "frontend/dsl/freeze.h"

#include <algorithm>
#include <map>
#include <set>

#include "frontend/rules/facts.h"
#include "io/arrays/source.h"
#include "ir/visit.h"

namespace bromide::dsl {
namespace {

using ir::DirectiveArg;
using ir::Op;
using rules::fail;
using rules::quote;

std::string_view stem_of(const std::string& name) {
  return std::string_view(name).substr(0, is_made_up(name) ? 1 : name.size());
}

bool is_tagged(const std::string& name) { return name.find(rules::kTagMark) != std::string::npos; }

std::vector<FuncPtr> callees_of(const FuncState& func) {
  std::vector<ir::Expr> roots;
  for (const ir::Definition& stage : func.func.stages) {
    for (ir::Expr& e : ir::expressions_of(stage)) roots.push_back(std::move(e));
  }
  std::vector<FuncPtr> callees;
  std::set<const void*> seen;
  ir::for_each_node(roots, [&](const ir::Expr& node) {
    if (node.op() != Op::Call || !node->owner || !seen.insert(node->owner.get()).second) return;
    const FuncPtr callee = owner_of<FuncState>(node, Entity::Kind::Func);
    callees.push_back(callee ? callee
                             : reader_of(owner_of<ParameterState>(node, Entity::Kind::Parameter)));
  });
  std::ranges::sort(callees, {}, [](const FuncPtr& callee) {
    return std::pair(stem_of(callee->name), callee->id);
  });
  return callees;
}

// False if the directive asks only for the default.
bool resolve_level(ir::Directive& directive, const LevelState& level) {
  if (level.kind == LevelState::Kind::Undefined) {
    fail(quote(directive.func), " is given an undefined LoopLevel in ", directive.method,
         ". Set the level before the pipeline is compiled.");
  }
  if (level.kind == LevelState::Kind::Loop) {
    directive.args = {level.func, level.loop};
    if (level.stage >= 0) directive.args.push_back(DirectiveArg::of(ir::make_i32(level.stage)));
    return true;
  }
  const bool root = level.kind == LevelState::Kind::Root;
  if (directive.method == "compute_at") {
    directive.method = root ? "compute_root" : "compute_inline";
    return true;
  }
  if (!root || directive.method == "compute_with") return false;
  directive.method = directive.method == "store_at" ? "store_root" : "hoist_storage_root";
  return true;
}

// Asking for a wrapper again records nothing, but each part after a `when` must make its own.
ir::Schedule with_wrappers_in_each_part(const ir::Schedule& schedule) {
  ir::Schedule result;
  std::map<std::string, const ir::Directive*> made_in_parts, missing;
  bool is_divided = false;
  for (const ir::Directive& directive : schedule) {
    if (directive.method == "when" || directive.method == "otherwise") {
      is_divided = true;
      missing = made_in_parts;
    }
    if (const auto making = missing.extract(directive.func)) result.push_back(*making.mapped());
    if (is_divided && !directive.result.empty()) made_in_parts[directive.result] = &directive;
    result.push_back(directive);
  }
  return result;
}

class Freezer {
 public:
  Freezer(const PipelineState& source, FixedBuffers fixed, std::vector<ParameterPtr> declared)
      : source_(source), fixed_(fixed), declared_(std::move(declared)) {}

  Frozen run() {
    for (const ParameterPtr& parameter : declared_) {
      if (!add(parameter)) fail(quote(parameter->name), " is listed twice among the arguments.");
    }
    gather();
    order_by_age();
    name_everything();
    add_arguments();
    add_funcs();
    add_schedule();
    for (const ir::Expr& requirement : source_.requirements) renamed(requirement);
    result_.pipeline.name = source_.name;
    result_.names = std::move(names_);
    return std::move(result_);
  }

 private:
  bool add(const ParameterPtr& parameter) {
    if (!known_.insert(parameter.get()).second) return false;
    parameters_.push_back(parameter);
    return true;
  }

  // A Buffer's age says when any pipeline first read it, so those stay in the order of their use.
  void order_by_age() {
    const auto age = [](const ParameterPtr& parameter) {
      return parameter->is_fixed ? UINT64_MAX : parameter->id;
    };
    std::ranges::stable_sort(parameters_.begin() + std::ssize(declared_), parameters_.end(), {},
                             age);
  }

  void gather() {
    ir::ExprMap<ir::Expr> seen;
    const auto note = [&](const ir::Expr& node) {
      if (const auto parameter = owner_of<ParameterState>(node, Entity::Kind::Parameter))
        add(parameter);
      return node;
    };
    const auto look = [&](const ir::Expr& e) { return ir::rewrite(e, note, seen); };
    for (const FuncPtr& func : funcs_in_order(source_.outputs)) {
      if (func->input == nullptr) {
        funcs_.push_back(func);
        result_.pipeline.funcs.push_back(func->func);
        transform(result_.pipeline.funcs.back(), look);
      }
      gather_directives(*func);
    }
    if (funcs_.size() > ir::kMaxFuncs)
      fail("the pipeline has ", funcs_.size(), " Funcs; the limit is ", ir::kMaxFuncs, ".");
    std::ranges::sort(directives_, {}, &RecordedDirective::order);
    for (RecordedDirective& entry : directives_) transform(entry.directive, look);
    for (const ir::Expr& requirement : source_.requirements) look(requirement);
    for (const FuncPtr& func : source_.outputs) {
      std::vector<ir::BufferDim> dims =
          func->output ? func->output->dims : std::vector<ir::BufferDim>();
      transform(dims, look);
    }
    for (size_t i = 0; i < parameters_.size(); ++i) {
      std::vector<ir::BufferDim> dims = parameters_[i]->dims;
      transform(dims, look);
    }
  }

  void gather_directives(const FuncState& func) {
    directives_.insert(directives_.end(), func.directives.begin(), func.directives.end());
    if (func.making.method == "step") names_[func.key] = func.name;
    for (const std::unique_ptr<FuncState>& made : func.made) gather_directives(*made);
  }

  // The first to ask for a name gets it; the next get "name$1", "name$2" and so on.
  void claim(const std::string& key) {
    if (names_.contains(key)) return;
    const std::string plain = rules::untagged(key);
    const std::string stem(is_tagged(key) ? stem_of(plain) : plain);
    std::string name = stem.empty() ? "f" : stem;
    while (!taken_.insert(name).second) name = concat(stem, '$', ++repeats_[stem]);
    names_[key] = name;
  }

  void note_written(const std::vector<DirectiveArg>& args) {
    for (const DirectiveArg& arg : args) {
      written_.insert(arg.text);
      note_written(arg.items);
    }
  }

  void name_everything() {
    for (const FuncPtr& func : funcs_) {
      for (const Var& var : func->args) written_.insert(var.name());
    }
    for (const ParameterPtr& parameter : parameters_) claim(parameter->key);
    for (size_t i = 0; i < source_.output_names.size(); ++i) {
      if (taken_.insert(source_.output_names[i]).second)
        names_[source_.outputs[i]->key] = source_.output_names[i];
    }
    for (const FuncPtr& func : source_.outputs) claim(func->key);
    std::vector<FuncPtr> by_age = funcs_;
    std::ranges::sort(by_age, {}, [](const FuncPtr& func) { return func->id; });
    for (const FuncPtr& func : by_age) claim(func->key);
    for (ir::Func& func : result_.pipeline.funcs) {
      for (ir::Definition& stage : func.stages) {
        if (stage.domain.vars.empty()) continue;
        claim(stage.domain.name);
        stage.domain.name = names_.at(stage.domain.name);
        int dimension = 0;
        for (ir::DomainVar& var : stage.domain.vars) {
          const std::string name = ir::domain_var_name(stage.domain.name, dimension++);
          std::string as_in_halide = rules::untagged(var.name);
          as_in_halide[as_in_halide.rfind('.')] = '$';
          vars_.emplace(as_in_halide, name);
          vars_[std::exchange(var.name, name)] = name;
        }
      }
    }
    // A wrapper for consumers that the pipeline lacks is left out, with its own directives.
    const auto is_absent = [&](const DirectiveArg& arg) {
      return is_tagged(arg.text) && !names_.contains(arg.text);
    };
    for (RecordedDirective& entry : directives_) {
      ir::Directive& directive = entry.directive;
      if (directive.result.empty() || !names_.contains(directive.func)) continue;
      const bool wraps = directive.method == "in" || directive.method == "clone_in";
      if (wraps && std::erase_if(directive.args, is_absent) > 0 && directive.args.empty()) continue;
      claim(directive.result);
    }
  }

  const std::string& var_name(const std::string& name) {
    const auto [entry, is_new] = vars_.try_emplace(name);
    if (!is_new) return entry->second;
    entry->second = rules::untagged(name);
    while (is_made_up(entry->second) || (is_made_up(name) && written_.contains(entry->second))) {
      entry->second = concat("v$", made_up_vars_++);
    }
    return entry->second;
  }

  ir::Expr renamed(const ir::Expr& e) {
    const auto rule = [&](const ir::Expr& node) {
      if (node.op() == Op::Print && node->index == kRequires) {
        result_.pipeline.requirements.push_back(
            {node[1], {node->args.begin() + 2, node->args.end()}});
        return node[0];
      }
      if (node->name.empty() || node.op() == Op::Text) return node;
      if (node.op() == Op::Var) return ir::make_var(var_name(node->name));
      if (!is_present(node)) {
        fail(quote(node->name),
             " is used for its shape or its limits, but is no argument of the pipeline.");
      }
      return ir::make({node->op, node->type, node->args, names_.at(node->name), node->index});
    };
    return ir::rewrite(e, rule, renamed_);
  }

  bool is_present(const ir::Expr& node) const {
    if (node->name.empty() || node.op() == Op::Call) return true;
    const auto is_it = [&](const auto& entity) { return entity->key == node->name; };
    return node->owner || std::ranges::any_of(parameters_, is_it) ||
           std::ranges::any_of(source_.outputs, is_it);
  }

  // A promise about a buffer that this pipeline does not have cannot be checked.
  ir::Expr promise(const ir::Expr& e) {
    return ir::any_node(e, [&](const ir::Expr& node) { return !is_present(node); }) ? ir::Expr()
                                                                                    : renamed(e);
  }

  std::vector<ir::BufferDim> promises(std::vector<ir::BufferDim> dims) {
    transform(dims, [&](const ir::Expr& e) { return promise(e); });
    return dims;
  }

  void add_constant(const ParameterState& parameter) {
    ir::Constant constant{names_.at(parameter.key), parameter.type};
    if (parameter.constant) {
      for (const ir::BufferDim& dim : parameter.dims) {
        constant.mins.push_back(static_cast<int>(dim.min->index));
        constant.extents.push_back(static_cast<int>(dim.extent->index));
      }
      constant.bytes = parameter.constant;
    } else {
      for (const Dimension& dim : parameter.buffer.shape()) {
        constant.mins.push_back(dim.min);
        constant.extents.push_back(dim.extent);
      }
      constant.bytes =
          std::make_shared<const std::string>(io::bytes_of(io::dense(parameter.buffer)));
    }
    result_.pipeline.constants.push_back(std::move(constant));
  }

  void add_arguments() {
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const ParameterPtr& buffer = parameters_[i];
      if (!buffer->is_buffer) continue;
      if (buffer->constant ||
          (buffer->is_fixed && fixed_ == FixedBuffers::AsConstants && i >= declared_.size())) {
        add_constant(*buffer);
        continue;
      }
      result_.arguments.push_back(buffer);
      result_.pipeline.inputs.push_back(
          {names_.at(buffer->key), buffer->type, promises(buffer->dims), buffer->alignment});
    }
    for (const ParameterPtr& scalar : parameters_) {
      if (scalar->is_buffer) continue;
      const ir::Param& own = scalar->scalar;
      result_.arguments.push_back(scalar);
      result_.pipeline.params.push_back({names_.at(scalar->key), scalar->type, own.default_value,
                                         own.estimate, promise(own.lowest), promise(own.highest)});
    }
    for (const ParameterPtr& parameter : declared_) {
      result_.signature.push_back(std::ranges::find(result_.arguments, parameter) -
                                  result_.arguments.begin());
    }
  }

  void add_funcs() {
    for (ir::Func& func : result_.pipeline.funcs) {
      func.name = names_.at(func.name);
      for (ir::FuncDim& dim : func.dims) dim.var = var_name(dim.var);
      transform(func, [&](const ir::Expr& e) { return renamed(e); });
    }
    for (const FuncPtr& func : source_.outputs) {
      ir::Output output{names_.at(func->key)};
      if (result_.pipeline.find_output(output.func) != nullptr)
        fail(quote(func->name), " is listed twice among the outputs.");
      if (func->output)
        output = {output.func, promises(func->output->dims), func->output->alignment};
      if (output.dims.size() > static_cast<size_t>(func->rank))
        fail(quote(func->name), " has no dimension ", output.dims.size() - 1, ".");
      output.dims.resize(func->rank);
      result_.pipeline.outputs.push_back(std::move(output));
      if (!func->scheduled_for) continue;
      result_.scheduling = compile::Scheduling::Fill;
      result_.autoscheduler = {func->autoscheduler.name, func->autoscheduler.extra};
    }
  }

  void rename(std::vector<DirectiveArg>& args) {
    for (DirectiveArg& arg : args) {
      rename(arg.items);
      if (arg.kind != DirectiveArg::Kind::Name) continue;
      const auto found = is_tagged(arg.text) ? names_.find(arg.text) : names_.end();
      arg.text = found != names_.end() ? found->second : var_name(arg.text);
    }
  }

  void add_schedule() {
    // Only now, so that a directive can name a Func's unnamed Var as printed schedules do.
    for (const RecordedDirective& entry : directives_) note_written(entry.directive.args);
    std::map<std::string, ir::Func*> funcs;
    for (ir::Func& func : result_.pipeline.funcs) funcs[func.name] = &func;
    for (RecordedDirective& entry : directives_) {
      ir::Directive& directive = entry.directive;
      if (!names_.contains(directive.func) ||
          (!directive.result.empty() && !names_.contains(directive.result)))
        continue;
      if (entry.level && !resolve_level(directive, *entry.level)) continue;
      directive.func = names_.at(directive.func);
      if (!directive.result.empty()) directive.result = names_.at(directive.result);
      rename(directive.args);
      transform(directive, [&](const ir::Expr& e) { return renamed(e); });
      const auto func = funcs.find(directive.func);
      if (func != funcs.end() && rules::apply_fact(*func->second, directive)) continue;
      if (directive.method == "bound" && !directive.args[1].value) {
        directive.method = "bound_extent";
        directive.args.erase(directive.args.begin() + 1);
      }
      result_.schedule.push_back(std::move(directive));
    }
    result_.schedule = with_wrappers_in_each_part(result_.schedule);
  }

  const PipelineState& source_;
  FixedBuffers fixed_;
  std::vector<ParameterPtr> declared_;

  std::vector<ParameterPtr> parameters_;
  std::set<const ParameterState*> known_;
  std::vector<FuncPtr> funcs_;
  std::vector<RecordedDirective> directives_;

  std::map<std::string, std::string> names_, vars_;
  std::set<std::string> taken_;
  std::set<std::string> written_;  // Vars as their authors named them
  std::map<std::string, int> repeats_;
  int made_up_vars_ = 0;
  ir::ExprMap<ir::Expr> renamed_;
  Frozen result_;
};

}  // namespace

std::vector<FuncPtr> funcs_in_order(const std::vector<FuncPtr>& outputs) {
  struct Visit {
    FuncPtr func;
    std::vector<FuncPtr> callees;
    size_t next = 0;
  };
  std::vector<FuncPtr> order;
  std::set<const FuncState*> seen;
  std::vector<Visit> stack{{nullptr, outputs}};
  while (!stack.empty()) {
    Visit& top = stack.back();
    if (top.next == top.callees.size()) {
      if (top.func) order.push_back(top.func);
      stack.pop_back();
      continue;
    }
    const FuncPtr callee = top.callees[top.next++];
    if (!callee->defined()) fail("the output ", quote(callee->name), " is not defined.");
    if (seen.insert(callee.get()).second) stack.push_back({callee, callees_of(*callee)});
  }
  return order;
}

Frozen freeze(const PipelineState& pipeline, FixedBuffers fixed) {
  return Freezer(pipeline, fixed, pipeline.declared).run();
}

Frozen freeze(const PipelineState& pipeline, FixedBuffers fixed,
              const std::vector<Argument>& signature) {
  std::vector<ParameterPtr> declared;
  for (const Argument& argument : signature) {
    if (!argument.parameter.defined() || Access::state(argument.parameter)->producer != nullptr) {
      fail(
          "the arguments must be ImageParams, Params or Buffers. The outputs follow by "
          "themselves.");
    }
    declared.push_back(Access::state(argument.parameter));
  }
  Frozen frozen = Freezer(pipeline, fixed, declared).run();
  for (const ParameterPtr& used : frozen.arguments) {
    if (used->is_fixed || std::ranges::count(declared, used) != 0) continue;
    fail("the pipeline uses ", quote(used->name),
         ", which is not among the arguments. Add it to the list.");
  }
  return frozen;
}

}  // namespace bromide::dsl
