// The values that a Func or constant can hold anywhere, which bound the reads that it indexes.
#pragma once

#include <map>

#include "analysis/interval.h"
#include "ir/pipeline.h"

namespace bromide::analysis {

class ValueBounds {
 public:
  ValueBounds(const ir::Pipeline& pipeline, Simplifier& simplify)
      : pipeline_(pipeline), simplify_(simplify) {}

  Interval of(const ir::Expr& call);

  /// An analysis that knows these bounds. It must not outlive this object.
  IntervalAnalysis analysis();

 private:
  std::vector<Interval> of_func(const ir::Func& func);
  std::vector<Interval> of_stage(const ir::Func& func, const ir::Definition& stage,
                                 const std::vector<Interval>& before);

  const ir::Pipeline& pipeline_;
  Simplifier& simplify_;
  std::map<std::string, std::vector<Interval>> known_;
};

/// One element of a constant buffer, by its position in memory.
ir::Expr element_of(const ir::Constant& constant, int64_t position);
int64_t element_count(const ir::Constant& constant);

/// Lets the variables of a domain vary over it.
void vary_domain(IntervalAnalysis& intervals, const ir::Domain& domain);

}  // namespace bromide::analysis
