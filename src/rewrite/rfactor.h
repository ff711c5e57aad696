// `rfactor`: splits an associative reduction into independent partial ones and a merge.
//
//   f(x) += g(x, r.x, r.y)    =>    part(x, u) = 0
//                                   part(x, u) += g(x, r.x, u)
//                                   f(x) += part(x, r.y)
//
// Conditions: the update is associative, and commutative unless the variables kept are outermost.
#pragma once

#include <string>
#include <vector>

#include "ir/pipeline.h"

namespace bromide::rewrite {

struct KeptVar {
  std::string domain_var;  // stays in the merge
  std::string pure_var;    // replaces it in the partial reductions
};

void rfactor(ir::Pipeline& pipeline, const std::string& func, int stage,
             const std::vector<KeptVar>& kept, const std::string& name);

}  // namespace bromide::rewrite
