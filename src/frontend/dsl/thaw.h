// The reverse of freezing: mutable Funcs for a pipeline that was read from a file.
#pragma once

#include <map>

#include "frontend/dsl/state.h"
#include "frontend/text/parse.h"

namespace bromide::dsl {

/// What the Funcs and Sizes that a pipeline uses but does not define stand for.
struct Surroundings {
  std::map<std::string, FuncPtr> funcs;
  std::map<std::string, ir::Expr> sizes;
};

struct Thawed {
  Pipeline pipeline;
  std::vector<std::vector<Expr>> extents;  // of each output, where it promises them
};

Thawed thaw(text::Document document, const Surroundings& surroundings = {});

}  // namespace bromide::dsl
