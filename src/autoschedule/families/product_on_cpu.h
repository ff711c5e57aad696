// A sum of products on the CPU. A task packs a panel of the columns' operand, a few vectors wide,
// and runs down it with one tile of results after another in registers.
#pragma once

#include "autoschedule/families/product_form.h"

namespace bromide::autoschedule {

/// Leaves the Func open unless the columns' operand is a plain array, as weights are.
void schedule_on_cpu(Draft& draft, const ProductForm& form, const Shape& shape);

}  // namespace bromide::autoschedule
