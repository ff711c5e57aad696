#include "autoschedule/structure.h"

#include "ir/visit.h"
#include "support/hash.h"

namespace bromide::autoschedule {
namespace {

using ir::Expr;
using ir::Op;

// Offsets, taps and strides are below this. Larger constants are mostly sizes.
constexpr int64_t kLargestSignificant = 32;

class Hasher {
 public:
  uint64_t of(const ir::Func& func, size_t stages) {
    uint64_t hash = hash_combine(func.rank(), number(func.name));
    vars_.clear();
    hashes_.clear();
    for (const ir::FuncDim& dim : func.dims) vars_.emplace(dim.var, vars_.size());
    for (size_t k = 0; k < std::min(stages, func.stages.size()); ++k) {
      const ir::Definition& stage = func.stages[k];
      for (const ir::DomainVar& var : stage.domain.vars) {
        vars_.emplace(var.name, vars_.size());
        hash = hash_combine(hash, of(var.extent));
      }
      for (const Expr& e : ir::expressions_of(stage)) hash = hash_combine(hash, of(e));
    }
    return hash;
  }

  uint64_t number(const std::string& name) {
    return names_.emplace(name, names_.size()).first->second;
  }

 private:
  uint64_t of(const Expr& e) {
    if (const auto known = hashes_.find(e); known != hashes_.end()) return known->second;
    uint64_t hash = hash_combine(static_cast<uint64_t>(e.op()),
                                 256 * static_cast<uint64_t>(e.type().code()) + e.type().bits());
    if (const auto value = ir::as_int(e)) {
      const bool counts = *value >= -kLargestSignificant && *value <= kLargestSignificant;
      hash = hash_combine(hash, counts ? *value : kLargestSignificant + 1);
    } else if (e.op() == Op::Var) {
      hash = hash_combine(hash, vars_.emplace(e->name, vars_.size()).first->second);
    } else if (e.op() == Op::Call) {
      hash = hash_combine(hash_combine(hash, number(e->name)), e->index);
    }
    for (const Expr& arg : e->args) hash = hash_combine(hash, of(arg));
    return hashes_[e] = hash;
  }

  std::map<std::string, uint64_t> names_, vars_;
  ir::ExprMap<uint64_t> hashes_;
};

}  // namespace

uint64_t structure_of(const ir::Func& func, size_t stages) { return Hasher().of(func, stages); }

uint64_t structure_of(const ir::Pipeline& pipeline) {
  Hasher hasher;
  uint64_t hash = 0;
  for (const ir::Func& func : pipeline.funcs) hash = hash_combine(hash, hasher.of(func, SIZE_MAX));
  for (const ir::Output& output : pipeline.outputs)
    hash = hash_combine(hash, hasher.number(output.func));
  return hash;
}

std::vector<int64_t> extents_of(const Shape& shape) {
  std::vector<int64_t> extents;
  for (const Side& side : shape) extents.push_back(side.extent);
  return extents;
}

Question about(const ir::Func& func, std::string kind, Scope scope, const Shape& shape) {
  return {std::move(kind), scope, func.name, structure_of(func), extents_of(shape)};
}

}  // namespace bromide::autoschedule
