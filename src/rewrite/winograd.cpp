#include "rewrite/winograd.h"

#include <bromide/error.h>

#include <algorithm>

#include "analysis/sum_of_products.h"
#include "ir/build.h"
#include "rewrite/edit.h"
#include "support/text.h"

namespace bromide::rewrite {
namespace {

using ir::Expr;
using ir::make_i32;
using ir::make_var;
using Matrix = std::vector<std::vector<double>>;
using Names = std::vector<std::string>;

constexpr int kTaps = 3;

struct Convolution {
  Expr weights, image;
  std::array<int, 2> dimensions{};
  std::array<ir::DomainVar, 2> taps;
  std::vector<ir::DomainVar> channels;
};

std::optional<Convolution> as_convolution(const ir::Func& func) {
  if (func.stages.size() != 2 || func.tuple_size() != 1 || func.type() != Float(32) ||
      func.stages[0].values[0].op() == ir::Op::Undef)
    return std::nullopt;
  const ir::Definition& update = func.stages[1];
  if (update.args != func.stages[0].args || update.domain.predicate ||
      func.rank() + update.domain.vars.size() > ir::kMaxRank)
    return std::nullopt;
  analysis::Simplifier simplify;
  const Names vars = var_names(func);
  const auto factors =
      analysis::added_factors(update.values[0], call(func, update.args)[0], vars, simplify);
  for (int side = 0; factors && side < 2; ++side) {
    Convolution found{(*factors)[1 - side], (*factors)[side]};
    const auto moved = [&](const std::string& var) {
      return simplify(ir::substitute(found.image, {{var, make_var(var) + 1}}));
    };
    size_t axes = 0;
    for (const ir::DomainVar& var : update.domain.vars) {
      const auto slides = std::find_if(vars.begin(), vars.end(), [&](const std::string& along) {
        return ir::is_const(var.extent, kTaps) && ir::uses_var(found.image, along) &&
               !ir::uses_var(found.weights, along) && moved(along) == moved(var.name);
      });
      const auto dimension = static_cast<int>(slides - vars.begin());
      if (slides == vars.end() || axes == 2 || (axes == 1 && dimension == found.dimensions[0])) {
        found.channels.push_back(var);
        continue;
      }
      found.dimensions[axes] = dimension;
      found.taps[axes++] = var;
    }
    if (axes == 2 && !found.channels.empty()) return found;
  }
  return std::nullopt;
}

// Toom and Cook's: evaluate both polynomials at a few points and at infinity, and interpolate.
struct Transforms {
  Matrix weights, image, result;

  explicit Transforms(int tile) : result(tile) {
    // A point and its negated reciprocal keep the rounding errors lower than 2 and -2 do.
    std::vector<double> points{0, 1, -1, 0.5, -2};
    points.resize(tile + 1);
    for (size_t i = 0; i <= points.size(); ++i) {
      const bool is_infinite = i == points.size();
      std::vector<double>& others = image.emplace_back(tile + 2);  // the product of x - point
      others[0] = 1;
      double scale = 1;
      for (size_t k = 0; k < points.size(); ++k) {
        if (k == i) continue;
        for (size_t power = others.size(); power-- > 0;)
          others[power] = (power > 0 ? others[power - 1] : 0) - points[k] * others[power];
        if (!is_infinite) scale /= points[i] - points[k];
      }
      const double point = is_infinite ? 0 : points[i];
      weights.push_back(is_infinite ? std::vector<double>{0, 0, 1}
                                    : std::vector{scale, scale * point, scale * point * point});
      double power = 1;
      for (int row = 0; row < tile; ++row, power *= point)
        result[row].push_back(is_infinite ? static_cast<double>(row == tile - 1) : power);
    }
  }
};

// Element `row` of `matrix` times `values`. Unrolling along the rows folds the choice away.
Expr times(const Matrix& matrix, const Expr& row, const std::vector<Expr>& values) {
  Expr chosen;
  for (int64_t i = std::ssize(matrix); i-- > 0;) {
    Expr sum;
    for (size_t k = 0; k < values.size(); ++k) {
      const double weight = matrix[i][k];
      if (weight == 0) continue;
      const Expr term = weight == 1 ? values[k] : values[k] * ir::make_float(Float(32), weight);
      sum = sum ? sum + term : term;
    }
    chosen = chosen ? ir::select(ir::eq(row, make_i32(i)), sum, chosen) : sum;
  }
  return chosen;
}

Expr along_both(const Matrix& matrix, const Expr& i, const Expr& j,
                FunctionRef<Expr(int, int)> element) {
  const auto size = static_cast<int>(matrix[0].size());
  std::vector<Expr> rows;
  for (int y = 0; y < size; ++y) {
    std::vector<Expr> row;
    for (int x = 0; x < size; ++x) row.push_back(element(x, y));
    rows.push_back(times(matrix, i, row));
  }
  return times(matrix, j, rows);
}

class Rewriter {
 public:
  Rewriter(ir::Pipeline& pipeline, const ir::Func& func, Convolution found, int tile)
      : pipeline_(pipeline),
        func_(func),
        found_(std::move(found)),
        tile_(tile),
        transforms_(tile),
        vars_(var_names(func)),
        taken_(vars_) {
    for (const int axis : {0, 1}) {
      const ir::FuncDim& dim = func.dims[found_.dimensions[axis]];
      analysis::Simplifier simplify;
      const auto min = dim.bound_min ? ir::as_int(simplify(dim.bound_min)) : std::nullopt;
      const auto extent = min ? ir::as_int(simplify(dim.bound_extent)) : std::nullopt;
      if (!min || !extent) {
        throw CompileError(concat("'", func.name, "' needs constant bounds along '", dim.var,
                                  "'. Give them first, with bound()."));
      }
      mins_[axis] = *min;
      extents_[axis] = *extent;
      places_.push_back(new_var(axis == 0 ? "i" : "j"));
    }
    for (const ir::DomainVar& var : found_.channels) {
      channels_.push_back(new_var("channel"));
      renamed_[var.name] = make_var(channels_.back());
    }
  }

  std::array<std::string, 2> run(const std::string& name) {
    const Expr weight = add("_step1", joined(used_by(found_.weights), channels_), weights());
    const Expr part = add("_step2", joined(channels_, used_by(found_.image)), tiles());
    ir::Func sums = make_func(name, joined(vars_, places_), {ir::make_float(Float(32), 0)});
    const std::vector<Expr> point = sums.stages[0].args;
    sums.stages.push_back({point,
                           {call(sums, point)[0] + weight * part},
                           {func_.stages[1].domain.name, found_.channels},
                           func_.stages[1].location});
    const Expr value = func_.stages[0].values[0] + results(sums);
    insert_before(pipeline_, func_.name, std::move(sums));
    ir::Func& func = func_named(pipeline_, func_.name);
    func.stages.resize(1);
    func.stages[0].values = {value};
    return {weight->name, part->name};
  }

 private:
  static Names joined(Names a, const Names& b) {
    a.insert(a.end(), b.begin(), b.end());
    return a;
  }

  std::string new_var(std::string name) {
    while (is_name_taken(pipeline_, name) ||
           std::find(taken_.begin(), taken_.end(), name) != taken_.end())
      name += '_';
    return taken_.emplace_back(name);
  }

  Names used_by(const Expr& factor) const {
    Names used = vars_;
    std::erase_if(used, [&](const std::string& var) { return !ir::uses_var(factor, var); });
    return used;
  }

  // Returns its Call within the sums.
  Expr add(const char* suffix, const Names& vars, const Expr& value) {
    ir::Func made = make_func(unused_name(pipeline_, func_.name + suffix), joined(vars, places_),
                              {ir::substitute(value, renamed_)});
    ir::Bindings to_domain;
    for (const auto& [name, var] : renamed_) to_domain[var->name] = make_var(name);
    const Expr read = ir::substitute(call(made, made.stages[0].args)[0], to_domain);
    insert_before(pipeline_, func_.name, std::move(made));
    return read;
  }

  Expr weights() const {
    const auto& [across, down] = found_.taps;
    return along_both(
        transforms_.weights, make_var(places_[0]), make_var(places_[1]), [&](int x, int y) {
          return ir::substitute(found_.weights,
                                {{across.name, across.min + x}, {down.name, down.min + y}});
        });
  }

  // What a last tile would need beyond the image affects only results that nobody reads.
  Expr tiles() const {
    return along_both(transforms_.image, make_var(places_[0]), make_var(places_[1]),
                      [&](int x, int y) {
                        ir::Bindings at;
                        for (const int axis : {0, 1}) {
                          const std::string& var = vars_[found_.dimensions[axis]];
                          Expr offset = make_var(var) * tile_ + (axis == 0 ? x : y);
                          if (extents_[axis] % tile_ != 0)
                            offset = min(offset, make_i32(extents_[axis] + 1));
                          at[var] = offset + mins_[axis];
                          at[found_.taps[axis].name] = found_.taps[axis].min;
                        }
                        return ir::substitute(found_.image, at);
                      });
  }

  Expr results(const ir::Func& sums) const {
    std::vector<Expr> point = sums.stages[0].args;
    Expr within[2];
    for (const int axis : {0, 1}) {
      Expr& position = point[found_.dimensions[axis]];
      within[axis] = (position - mins_[axis]) % tile_;
      position = (position - mins_[axis]) / tile_;
    }
    return along_both(transforms_.result, within[0], within[1], [&](int x, int y) {
      point[vars_.size()] = make_i32(x);
      point.back() = make_i32(y);
      return call(sums, point)[0];
    });
  }

  ir::Pipeline& pipeline_;
  const ir::Func func_;
  Convolution found_;
  int tile_;
  Transforms transforms_;
  Names vars_, taken_, places_, channels_;
  ir::Bindings renamed_;
  int64_t mins_[2] = {}, extents_[2] = {};
};

}  // namespace

std::optional<std::array<int, 2>> window_dimensions(const ir::Func& func) {
  const auto found = as_convolution(func);
  return found ? std::optional(found->dimensions) : std::nullopt;
}

std::array<std::string, 2> winograd(ir::Pipeline& pipeline, const std::string& func, int tile,
                                    const std::string& name) {
  if (tile != 2 && tile != 4) throw CompileError("a tile has 2 or 4 results along each side.");
  const ir::Func& original = func_named(pipeline, func);
  const auto found = as_convolution(original);
  if (!found) {
    throw CompileError(
        concat("'", func,
               "' is not one f32 sum over channels and a 3 x 3 window, with a stride "
               "of 1. Leave winograd() out."));
  }
  return Rewriter(pipeline, original, *found, tile).run(name);
}

}  // namespace bromide::rewrite
