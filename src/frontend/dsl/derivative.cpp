// Gradients for the Funcs of a program: the work is done on their definitions, in src/gradients.
#include <bromide/derivative.h>

#include "frontend/dsl/freeze.h"
#include "frontend/dsl/thaw.h"
#include "gradients/backward.h"
#include "gradients/propagate.h"
#include "support/large_stack.h"

namespace bromide::dsl {

struct Adjoints {
  /// Calls at their own Vars, by the key of what each is for.
  gradients::Adjoints calls;
};

namespace {

using ir::Op;
using rules::fail;
using rules::quote;

class Differentiator {
 public:
  explicit Differentiator(const FuncPtr& output) : output_(output) {
    for (const FuncPtr& func : funcs_in_order({output})) {
      varying_.insert(func->key);
      if (func->input != nullptr) continue;
      funcs_[func->key] = func;
      pipeline_.funcs.push_back(func->func);
      for (const ir::Definition& stage : func->func.stages) {
        ir::for_each_node(stage.values, [&](const ir::Expr& e) {
          if (e.op() == Op::Param || e.op() == Op::Call) varying_.insert(e->name);
        });
      }
    }
  }

  Adjoints run(const Func& adjoint, const Region& region) {
    analysis::Box box;
    for (const Range& range : region) {
      const ir::Expr min = unwrap(cast<int>(range.min));
      box.push_back({min, min + unwrap(cast<int>(range.extent)) - 1});
    }
    const std::vector<ir::Expr>& point = output_->func.stages[0].args;
    const std::vector<ir::Expr> values = call(output_, point);
    const std::vector<ir::Expr> weights = call(Access::func(adjoint), point);
    std::vector<gradients::Seed> seeds;
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i].type().is_float()) seeds.push_back({values[i], weights[i], box});
    }
    const size_t first_new = pipeline_.funcs.size();
    gradients::Workspace work(pipeline_);
    Adjoints result{gradients::propagate(work, seeds, varying_)};
    for (size_t i = first_new; i < pipeline_.funcs.size(); ++i) add(pipeline_.funcs[i]);
    for (auto& [key, sum] : result.calls.of) sum = with_owners(sum, "");
    output_->used = true;
    return result;
  }

 private:
  ir::Expr with_owners(const ir::Expr& root, const std::string& defined) {
    return ir::rewrite(root, [&](const ir::Expr& e) {
      if (e.op() != Op::Call || e->owner) return e;
      const FuncPtr& callee = funcs_.at(e->name);
      return ir::make({Op::Call, e.type(), e->args, callee->key, e->index,
                       e->name == defined ? nullptr : callee});
    });
  }

  void add(ir::Func func) {
    const FuncPtr state = funcs_[func.name] = Access::func(Func(func.name));
    transform(func, [&](const ir::Expr& e) { return with_owners(e, func.name); });
    func.name = state->key;
    install(*state, std::move(func));
    state->used = true;
  }

  const FuncPtr& output_;
  ir::Pipeline pipeline_;
  std::map<std::string, FuncPtr> funcs_;
  std::set<std::string> varying_;
};

Func gradient(const Adjoints* adjoints, const Entity& of, int stage, const std::vector<Type>& types,
              const std::vector<Var>& args) {
  if (adjoints == nullptr) fail("an empty Derivative is used. Get one from propagate_adjoints.");
  if (adjoints->calls.bypassed.contains(of.key)) {
    fail(quote(of.name), " is read at coordinates without known limits, so it has no gradient of ",
         "its own. Wrap those in clamp(), or take the gradient of what it reads.");
  }
  const std::vector<ir::Expr> point = unwrap(std::vector<Expr>(args.begin(), args.end()));
  std::vector<Expr> values;
  for (int element = 0; element < std::ssize(types); ++element) {
    const auto found = adjoints->calls.of.find({of.key, stage, element});
    const bool is_zero = found == adjoints->calls.of.end();
    values.push_back(
        cast(types[element], is_zero ? Expr(0) : wrap(ir::with_args(found->second, point))));
  }
  // A copy can be realized over any region, whatever a scatter in the sum writes.
  Func func("d_" + (is_made_up(of.name) ? "f" : of.name));
  func(args) = Tuple(values);
  return func;
}

}  // namespace
}  // namespace bromide::dsl

namespace bromide {

using dsl::Access;

Func Derivative::operator()(const Func& func, int update) const {
  if (update != -1) func.update(update);
  return dsl::gradient(state_.get(), *Access::func(func), update + 1, func.types(), func.args());
}

Func Derivative::operator()(const Parameter& scalar) const {
  if (scalar.is_buffer()) rules::fail(rules::quote(scalar.name()), " is not a scalar.");
  return dsl::gradient(state_.get(), *Access::state(scalar), 0, {scalar.type()}, {});
}

Derivative propagate_adjoints(const Func& output, const Func& adjoint, const Region& region) {
  if (output.dimensions() != std::ssize(region) || output.outputs() != adjoint.outputs()) {
    rules::fail("propagate_adjoints needs an adjoint and a region with the ",
                rules::count_of(output.dimensions(), "dimension"), " and ",
                rules::count_of(output.outputs(), "value"), " of ", rules::quote(output.name()),
                ".");
  }
  const dsl::FuncPtr state = Access::func(Pipeline(output).outputs()[0]);
  const auto adjoints = std::make_shared<dsl::Adjoints>();
  on_large_stack([&] { *adjoints = dsl::Differentiator(state).run(adjoint, region); });
  return Access::make<Derivative>(adjoints);
}

Derivative propagate_adjoints(const Func& output, const RawBuffer& adjoint) {
  Region region;
  for (const Dimension& dimension : adjoint.shape())
    region.emplace_back(dimension.min, dimension.extent);
  return propagate_adjoints(output, Func(adjoint), region);
}

Derivative propagate_adjoints(const Func& output) {
  Func one("adjoint");
  one(output.args()) = Tuple(std::vector<Expr>(output.outputs(), 1.0f));
  return propagate_adjoints(output, one, Region(output.dimensions(), {0, 1}));
}

BackwardPipeline backward_pipeline(const Pipeline& forward, const std::vector<std::string>& of) {
  forward.outputs();  // Refuses an undefined one.
  const dsl::Frozen frozen = dsl::freeze(*Access::state(forward), dsl::FixedBuffers::AsConstants);
  gradients::Backward backward = gradients::backward(frozen.pipeline, of);
  return {dsl::thaw({std::move(backward.pipeline)}).pipeline, std::move(backward.adjoints),
          std::move(backward.of)};
}

}  // namespace bromide
