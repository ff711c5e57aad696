// `in` and `clone_in`: give some consumers a Func of their own to read, which can be scheduled
// apart.
//
//   g(x) = f(x) + f(x + 1)    =>    w(x) = f(x)
//                                   g(x) = w(x) + w(x + 1)
#pragma once

#include <string>
#include <vector>

#include "ir/pipeline.h"

namespace bromide::rewrite {

enum class Wrapper { Forward, Clone };

/// A consumer that reads `wrapped` only through other Funcs stands for those. `wrapped` is a Func,
/// or with Wrapper::Forward also an input or constant.
void wrap(ir::Pipeline& pipeline, const std::string& wrapped,
          const std::vector<std::string>& consumers, Wrapper kind, const std::string& name);

/// `separate`: moves the first `stages` definitions of `func` into a new Func, which `func` then
/// copies. An output can so be accumulated in registers and written once.
void separate(ir::Pipeline& pipeline, const std::string& func, const std::string& name,
              size_t stages);

}  // namespace bromide::rewrite
