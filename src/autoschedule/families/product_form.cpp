#include "autoschedule/families/product_form.h"

#include <algorithm>
#include <numeric>

#include "analysis/calls.h"
#include "analysis/inliner.h"
#include "analysis/sum_of_products.h"
#include "ir/build.h"
#include "rewrite/edit.h"

namespace bromide::autoschedule {
namespace {

using ir::Expr;
using ir::Op;

// With less reuse or fewer terms than these, staging costs more than it saves.
constexpr int64_t kShortestSide = 8, kFewestResults = 256, kFewestTerms = 16;
constexpr int64_t kWidestWindow = 7, kWidestFusingTile = 128;
constexpr int kMostInlinedLayers = 6, kMostLightOperations = 4;

// Its neighbours come from scattered places, so only a stored copy can be read by vectors.
bool gathers_rows(const ir::Func& func) {
  bool gathers = false;
  for (const Expr& call : analysis::calls_in(func.stages[0].values)) {
    ir::for_each_node(call->args, [&](const Expr& e) {
      gathers = gathers || ((e.op() == Op::Div || e.op() == Op::Mod) && func.rank() > 0 &&
                            ir::uses_var(e, func.dims[0].var));
    });
  }
  return gathers;
}

// One read and a little arithmetic, such as padding, a conversion or a clamp.
bool is_light(const ir::Func& func) {
  int reads = 0;
  int operations = 0;
  ir::for_each_node(func.stages[0].values, [&](const Expr& e) {
    if (e.op() == Op::Call) {
      ++reads;
    } else if (e->reads_memory && e.op() != Op::Likely) {
      operations += e.op() >= Op::Sqrt || e.op() == Op::Div ? kMostLightOperations + 1 : 1;
    }
  });
  return reads <= 1 && operations <= kMostLightOperations && !gathers_rows(func);
}

bool is_bare(const Expr& e, bool may_widen) {
  const auto is_zero = [](const Expr& x) { return ir::is_const(x, 0) || ir::as_float(x) == 0.0; };
  if (e.op() == Op::Likely || (e.op() == Op::Cast && may_widen && e[0].type().bits() == 16))
    return is_bare(e[0], may_widen);
  if (e.op() == Op::Select && !e[0]->reads_memory && (is_zero(e[1]) || is_zero(e[2])))
    return is_bare(e[is_zero(e[1]) ? 2 : 1], may_widen);
  return e.op() == Op::Call;
}

}  // namespace

bool ProductForm::is_sum_of_products() {
  if (func.stages.size() != 2 || func.rank() < 2 || func.rank() == ir::kMaxRank ||
      func.tuple_size() != 1 || func.stages[0].values[0].op() == Op::Undef) {
    return false;
  }
  const ir::Definition& update = func.stages[1];
  const Expr& where = update.domain.predicate;
  if (update.args != func.stages[0].args || update.domain.vars.empty() ||
      (where && where->reads_memory) ||
      (func.type().is_float() && !draft_.may_reorder_floats(func.name)) ||
      analysis::calls_to(update.values, func.name).size() != 1) {
    return false;
  }
  vars = rewrite::var_names(func);
  const auto found = analysis::added_factors(with_producers_inlined(update.values[0]),
                                             rewrite::call(func, update.args)[0], vars, simplify_);
  if (found) factors = *found;
  return found.has_value();
}

bool ProductForm::is_worth_inlining(const ir::Func& producer, const Expr& call) const {
  if (producer.has_updates() || draft_.is_settled(producer.name) ||
      draft_.pipeline().find_output(producer.name) != nullptr) {
    return false;
  }
  for (const std::string& callee : analysis::callees(producer)) {
    const ir::Func* source = draft_.pipeline().find_func(callee);
    if (source != nullptr && source->has_updates() && !draft_.is_settled(callee)) return false;
  }
  // The product may be a Func of its own, which is read once for each term.
  const auto is_used = [&](const std::string& var) { return ir::uses_var(call, var); };
  return (draft_.options.device.is_gpu() && is_light(producer)) ||
         (std::all_of(vars.begin(), vars.end(), is_used) &&
          readers_of(draft_.pipeline(), producer.name).size() == 1);
}

Expr ProductForm::with_producers_inlined(Expr value) {
  for (int layer = 0; layer < kMostInlinedLayers; ++layer) {
    analysis::Inliner inliner(simplify_);
    const size_t before = inlined.size();
    for (const Expr& call : analysis::calls_in({&value, 1})) {
      const ir::Func* producer = draft_.pipeline().find_func(call->name);
      if (producer == nullptr || !is_worth_inlining(*producer, call)) continue;
      inlined.push_back(producer->name);
      inliner.add(*producer);
    }
    value = inliner(value);
    if (inlined.size() == before) break;
  }
  return value;
}

std::vector<int> ProductForm::result_order() const {
  const Names own = rewrite::var_names(draft_.func(host.name));
  std::vector<int> order;
  for (const int d : draft_.schedule_of(host.name).storage_order) {
    order.push_back(static_cast<int>(std::find(host.vars.begin(), host.vars.end(), own[d]) -
                                     host.vars.begin()));
  }
  return order;
}

// The size of the groups, if all that a factor takes from the variable is its group's number.
int64_t ProductForm::group_size(const Expr& factor, const std::string& var,
                                const Side& side) const {
  int64_t size = 0;
  const Expr without = ir::rewrite(factor, [&](const Expr& e) {
    const int64_t divisor = e.op() == Op::Div ? ir::as_int(e[1]).value_or(0) : 0;
    if (divisor < 2 || e[0] != ir::make_var(var) || (size != 0 && size != divisor)) return e;
    size = divisor;
    return ir::make_i32(0);
  });
  const bool divides = size > 0 && side.is_fixed && side.min == 0 && side.extent % size == 0;
  return divides && !ir::uses_var(without, var) ? size : 0;
}

bool ProductForm::describe(const Shape& shape, analysis::Estimator& estimate) {
  host = find_host(draft_, func.name);
  domain = estimate_domain(func.stages[1].domain, estimate);
  int64_t points[2] = {1, 1};
  for (const int d : result_order()) {
    int64_t extent = shape[d].extent;
    bool used[] = {ir::uses_var(factors[0], vars[d]), ir::uses_var(factors[1], vars[d])};
    for (int i = 0; i < 2 && used[0] && used[1]; ++i) {
      const int64_t size = group_size(factors[i], vars[d], shape[d]);
      if (size == 0) continue;
      groups[d] = size;
      numbers.batch *= extent / size;
      extent = size;
      used[i] = false;
    }
    if (used[0] == used[1]) {
      numbers.batch *= extent;
      continue;
    }
    const Expr& where = func.stages[1].domain.predicate;
    if (where && ir::uses_var(where, vars[d])) return false;
    if (extent == 1) continue;
    if (sides[0].empty() && used[1]) std::swap(factors[0], factors[1]);
    const int side = sides[0].empty() || used[0] ? 0 : 1;
    sides[side].push_back(d);
    points[side] *= extent;
  }
  numbers.terms = static_cast<int64_t>(volume(domain));
  if (std::min(points[0], points[1]) < kShortestSide || points[0] * points[1] < kFewestResults ||
      numbers.terms < kFewestTerms) {
    return false;
  }
  for (const std::string& name : sources()) {
    if (draft_.is_settled(name) && !suits_inlining(draft_, name)) return false;
  }
  describe_types();
  ir::for_each_node(factors, [&](const Expr& e) {
    numbers.has_padding = numbers.has_padding || e.op() == Op::Select;
  });
  numbers.columns = describe_operand(factors[0], points[0], vars[sides[0][0]], shape[sides[0][0]]);
  numbers.rows = describe_operand(factors[1], points[1], vars[sides[1][0]], shape[sides[1][0]]);
  const auto is_long = [](const Side& side) { return side.extent > 1 || !side.is_fixed; };
  const auto is_matrix = [](const ProductShape::Operand& operand) {
    return operand.is_bare && operand.run == 8;
  };
  numbers.has_plain_matrices = is_matrix(numbers.rows) && is_matrix(numbers.columns) &&
                               sides[0].size() == 1 && sides[1].size() == 1 &&
                               std::count_if(domain.begin(), domain.end(), is_long) == 1 &&
                               !numbers.has_padding && !func.stages[1].domain.predicate;
  return true;
}

void ProductForm::describe_types() {
  numbers.result_bytes = draft_.func(host.name).type().bytes();
  const ir::DeviceProfile& device = draft_.options.device;
  if (device.dialect != ir::Dialect::Cuda || device.compute_capability < 80 ||
      !func.type().is_float())
    return;
  for (const Type narrow : {Float(16), BFloat(16)}) {
    if (analysis::as_narrow_float(factors[0], narrow) &&
        analysis::as_narrow_float(factors[1], narrow))
      numbers.element_bytes = 2;
  }
  numbers.suits_tensor_cores =
      numbers.element_bytes == 2 || draft_.options.precision >= ir::Precision::Tf32;
}

// Clamps count as absent, as they are wherever padding is not in effect.
analysis::Linear ProductForm::innermost_coordinate(const Expr& call) {
  const bool is_func = draft_.pipeline().find_func(call->name) != nullptr;
  const Expr at = ir::rewrite(call[is_func ? draft_.schedule_of(call->name).storage_order[0] : 0],
                              [](const Expr& e) {
                                if (e.op() == Op::PromiseClamped) return e[0];
                                const bool clamps = e.op() == Op::Min || e.op() == Op::Max;
                                return clamps ? e[ir::is_uniform(e[0]) ? 1 : 0] : e;
                              });
  return simplify_.linear(simplify_(at));
}

ProductShape::Operand ProductForm::describe_operand(const Expr& factor, int64_t points,
                                                    const std::string& var, const Side& side) {
  ProductShape::Operand operand{.side = points,
                                .is_bare = is_bare(factor, numbers.element_bytes == 2)};
  for (const Expr& call : analysis::calls_in({&factor, 1})) {
    if (call->args.empty()) continue;
    const analysis::Linear at = innermost_coordinate(call);
    const auto consider = [&](const std::string& name, const Side& along, bool is_term) {
      if (at.scale_of(ir::make_var(name)) != 1) return;
      const analysis::Linear rest = at.plus(analysis::Linear::of_atom(ir::make_var(name)), -1);
      int64_t run = std::gcd(std::gcd(rest.common_scale(), rest.constant + along.min),
                             16 / std::max(call.type().bytes(), numbers.element_bytes));
      while (along.extent % run != 0 && along.extent < 3 * run) run /= 2;
      if (run < operand.run) return;
      operand.run = static_cast<int>(run);
      operand.runs_along_terms = is_term;
    };
    for (size_t i = 0; i < domain.size(); ++i)
      consider(func.stages[1].domain.vars[i].name, domain[i], true);
    consider(var, side, false);
  }
  return operand;
}

bool ProductForm::has_window() const {
  const auto slides = [&](const std::string& step) {
    for (const Expr& call : analysis::calls_in(factors)) {
      for (const Expr& at : call->args) {
        const auto is_used = [&](const std::string& var) { return ir::uses_var(at, var); };
        if (is_used(step) && std::any_of(vars.begin(), vars.end(), is_used)) return true;
      }
    }
    return false;
  };
  for (size_t i = 0; domain.size() > 1 && i < domain.size(); ++i) {
    if (domain[i].is_fixed && domain[i].extent > 1 && domain[i].extent <= kWidestWindow &&
        slides(func.stages[1].domain.vars[i].name))
      return true;
  }
  return false;
}

double ProductForm::fusable_bytes() const {
  if (numbers.suits_tensor_cores || has_window() || !groups.empty()) return 0;
  const int64_t points[] = {numbers.columns.side, numbers.rows.side};
  double bytes = 0;
  for (const int side : {0, 1}) {
    for (const Expr& call : analysis::calls_in({&factors[side], 1})) {
      if (points[1 - side] > kWidestFusingTile || draft_.is_settled(call->name) ||
          draft_.pipeline().find_func(call->name) == nullptr ||
          readers_of(draft_.pipeline(), call->name).size() > 1)
        continue;
      const auto elements = static_cast<double>(numbers.batch * points[side] * numbers.terms);
      bytes = std::max(bytes, 2 * elements * call.type().bytes());
    }
  }
  return bytes;
}

std::set<std::string> ProductForm::sources() const {
  const Names members = inlined + host.inlined + Names{host.name};
  std::set<std::string> read = analysis::callees(func);
  for (const std::string& name : members) read.merge(analysis::callees(draft_.func(name)));
  for (const std::string& name : members + Names{func.name}) read.erase(name);
  return read;
}

bool suits_inlining(const Draft& draft, const std::string& name) {
  std::set<std::string> seen;
  for (Names open{name}; !open.empty();) {
    const ir::Func* func = draft.pipeline().find_func(open.back());
    open.pop_back();
    if (func == nullptr || !seen.insert(func->name).second ||
        draft.schedule_of(func->name).compute.kind != schedule::Level::Kind::Inline)
      continue;
    bool suits = !func->has_updates() && !gathers_rows(*func);
    ir::for_each_node(func->stages[0].values, [&](const Expr& e) {
      suits = suits && e.op() != Op::Print && e.op() != Op::StrictFloat;
      if (e.op() == Op::Call) open.push_back(e->name);
    });
    if (!suits) return false;
  }
  return true;
}

}  // namespace bromide::autoschedule
