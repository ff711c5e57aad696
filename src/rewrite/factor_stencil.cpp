#include "rewrite/factor_stencil.h"

#include <bromide/error.h>

#include <cmath>
#include <numeric>
#include <set>

#include "analysis/simplify.h"
#include "ir/build.h"
#include "rewrite/edit.h"
#include "support/text.h"

namespace bromide::rewrite {
namespace {

using ir::Expr;
using ir::Op;

constexpr size_t kMostTaps = 1024;
constexpr double kLargestIntegerWeight = 1 << 20;

using Weights = std::map<int64_t, double>;  // by offset

struct Stencil {
  Expr sum;
  Expr tap;  // one term: a Call, perhaps under casts
  size_t along = 0, across = 0;
  Weights first, second;
};

Expr call_under_casts(Expr e) {
  while (e.op() == Op::Cast) e = Expr(e[0]);
  return e.op() == Op::Call ? e : Expr();
}

std::optional<double> number(const Expr& e) {
  if (const auto integer = ir::as_int(e)) return static_cast<double>(*integer);
  return ir::as_float(e);
}

class Finder {
 public:
  explicit Finder(const ir::Func& func) : func_(func) {}

  // The outermost sum comes last, and holds the most taps.
  std::optional<Stencil> find() {
    if (func_.has_updates() || func_.tuple_size() != 1) return std::nullopt;
    value = simplify_(func_.stages[0].values[0]);
    ir::ExprSet inside_sums;
    std::vector<Expr> sums;
    bool is_strict = false;
    ir::for_each_node(value, [&](const Expr& e) {
      is_strict = is_strict || e.op() == Op::StrictFloat;
      if ((e.op() != Op::Add && e.op() != Op::Sub) || !e->reads_memory) return;
      inside_sums.insert(e->args.begin(), e->args.end());
      sums.push_back(e);
    });
    for (auto sum = sums.rbegin(); sum != sums.rend() && !is_strict; ++sum) {
      if (inside_sums.contains(*sum)) continue;
      if (auto stencil = as_stencil(*sum)) return stencil;
    }
    return std::nullopt;
  }

  Expr value;

 private:
  bool collect(const Expr& e, double weight) {
    if (terms_.size() > kMostTaps) return false;
    if (e.op() == Op::Add || e.op() == Op::Sub) {
      return collect(e[0], weight) && collect(e[1], e.op() == Op::Add ? weight : -weight);
    }
    for (size_t side = 0; e.op() == Op::Mul && side < 2; ++side) {
      if (const auto factor = number(e[side])) return collect(e[1 - side], weight * *factor);
    }
    if (number(e) == 0.0) return true;
    terms_.emplace_back(e, weight);
    return call_under_casts(e) &&
           (e.type().is_float() || std::fabs(weight) <= kLargestIntegerWeight);
  }

  std::optional<Stencil> as_stencil(const Expr& sum) {
    terms_.clear();
    if (sum.type().is_bool() || (sum.type().is_float() && sum.type().bits() < 32) ||
        !collect(sum, 1) || terms_.empty()) {
      return std::nullopt;
    }
    const Expr tap = terms_[0].first;
    const Expr origin = call_under_casts(tap);
    std::set<size_t> moving;
    std::vector<std::vector<int64_t>> offsets;
    for (const auto& [term, weight] : terms_) {
      const Expr call = call_under_casts(term);
      if (call->name != origin->name || with_call(term, origin) != tap) return std::nullopt;
      std::vector<int64_t>& offset = offsets.emplace_back();
      for (size_t d = 0; d < call->args.size(); ++d) {
        const auto distance = ir::as_int(simplify_(call[d] - origin[d]));
        if (!distance || call->index != origin->index) return std::nullopt;
        offset.push_back(*distance);
        if (*distance != 0) moving.insert(d);
      }
    }
    if (moving.size() != 2 || !own_var(origin, *moving.rbegin())) return std::nullopt;
    Stencil stencil{sum, tap, *moving.begin(), *moving.rbegin()};
    std::map<int64_t, Weights> rows;
    for (size_t i = 0; i < terms_.size(); ++i) {
      rows[offsets[i][stencil.across]][offsets[i][stencil.along]] += terms_[i].second;
    }
    const bool saves = factor(rows, sum.type().is_float(), stencil) &&
                       stencil.first.size() + stencil.second.size() + 2 <= terms_.size();
    return saves ? std::optional(stencil) : std::nullopt;
  }

  static Expr with_call(const Expr& term, const Expr& call) {
    return term.op() == Op::Cast ? ir::cast(term.type(), with_call(term[0], call)) : call;
  }

  // The first pass keeps the Func's Vars, so one of them must stand for this coordinate alone.
  std::optional<std::string> own_var(const Expr& call, size_t dimension) const {
    for (const ir::FuncDim& dim : func_.dims) {
      bool alone = true;
      for (size_t d = 0; d < call->args.size(); ++d)
        alone = alone && ir::uses_var(call[d], dim.var) == (d == dimension);
      if (alone) return dim.var;
    }
    return std::nullopt;
  }

  static bool factor(const std::map<int64_t, Weights>& rows, bool is_float, Stencil& stencil) {
    stencil.first = rows.begin()->second;
    double unit = stencil.first.begin()->second;
    if (!is_float) {
      int64_t common = 0;
      for (const auto& [offset, weight] : stencil.first)
        common = std::gcd(common, static_cast<int64_t>(weight));
      unit = static_cast<double>(common);
    }
    if (unit == 0 || stencil.first.begin()->second == 0) return false;
    for (auto& [offset, weight] : stencil.first) weight /= unit;
    for (const auto& [across, row] : rows) {
      const double scale = stencil.second[across] =
          row.begin()->second / stencil.first.begin()->second;
      if (row.size() != stencil.first.size() || (!is_float && scale != std::floor(scale)))
        return false;
      for (const auto& [along, weight] : row) {
        const auto expected = stencil.first.find(along);
        const double slack = is_float ? 4e-7 * std::fabs(weight) : 0;
        if (expected == stencil.first.end() ||
            !(std::fabs(expected->second * scale - weight) <= slack))
          return false;
      }
    }
    return true;
  }

 public:
  ir::Func first_pass(const Stencil& stencil, const std::string& name) {
    const Expr origin = call_under_casts(stencil.tap);
    const std::string var = *own_var(origin, stencil.across);
    const Expr value_of_row = weighted(stencil.first, [&](int64_t offset) {
      std::vector<Expr> at = origin->args;
      at[stencil.along] = simplify_(at[stencil.along] + offset);
      at[stencil.across] = ir::make_var(var);
      return with_call(stencil.tap, ir::with_args(origin, at));
    });
    std::vector<std::string> vars = var_names(func_);
    std::erase_if(vars, [&](const std::string& used) { return !ir::uses_var(value_of_row, used); });
    return make_func(name, vars, {value_of_row});
  }

  Expr second_pass(const Stencil& stencil, const ir::Func& rows) {
    const Expr origin = call_under_casts(stencil.tap);
    const Expr row = call(rows, rows.stages[0].args)[0];
    return weighted(stencil.second, [&](int64_t offset) {
      return simplify_(ir::substitute(
          row, {{*own_var(origin, stencil.across), origin[stencil.across] + offset}}));
    });
  }

 private:
  static Expr weighted(const Weights& weights, FunctionRef<Expr(int64_t)> term_at) {
    Expr sum;
    for (const auto& [offset, weight] : weights) {
      Expr term = term_at(offset);
      const Type type = term.type();
      if (weight != 1)
        term = term * (type.is_float() ? ir::make_float(type, weight)
                                       : ir::make_int(type, static_cast<int64_t>(weight)));
      sum = sum ? sum + term : term;
    }
    return sum;
  }

  const ir::Func& func_;
  analysis::Simplifier simplify_;
  std::vector<std::pair<Expr, double>> terms_;
};

}  // namespace

std::optional<Type> separable_stencil_type(const ir::Func& func) {
  const auto stencil = Finder(func).find();
  return stencil ? std::optional(stencil->sum.type()) : std::nullopt;
}

void factor_stencil(ir::Pipeline& pipeline, const std::string& func_name, const std::string& name) {
  ir::Func& func = func_named(pipeline, func_name);
  Finder finder(func);
  const auto stencil = finder.find();
  if (!stencil) {
    throw CompileError(
        concat("'", func_name, "' has no sum whose constant weights separate along two axes."));
  }
  ir::Func rows = finder.first_pass(*stencil, name);
  ir::ExprMap<Expr> replaced{{stencil->sum, finder.second_pass(*stencil, rows)}};
  func.stages[0].values[0] = ir::rewrite(finder.value, [](const Expr& e) { return e; }, replaced);
  insert_before(pipeline, func_name, std::move(rows));
}

}  // namespace bromide::rewrite
