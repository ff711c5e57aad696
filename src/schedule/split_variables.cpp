#include "schedule/split_variables.h"

#include "ir/build.h"

namespace bromide::schedule {

void derive_extents(const std::vector<Split>& splits, ById& extents,
                    analysis::Simplifier& simplify) {
  const ir::Expr zero = ir::make_i32(0);
  for (const Split& split : splits) {
    if (split.is_fuse) {
      // Two empty loops of negative extent must not make a full one.
      extents[split.whole] =
          simplify(max(extents.at(split.inner), zero) * max(extents.at(split.outer), zero));
    } else {
      extents[split.inner] = split.factor;
      extents[split.outer] = simplify(ir::ceil_div(extents.at(split.whole), split.factor));
    }
  }
}

}  // namespace bromide::schedule
