// IR as text for people: messages and dumps. The `.pipe` printer is in frontend/text.
#pragma once

#include <string>

#include "ir/expr.h"
#include "ir/stmt.h"

namespace bromide::ir {

/// Large shared subexpressions are named, so the text grows with the graph and not with the tree.
std::string to_string(const Expr& e);
std::string to_string(const Stmt& s);

}  // namespace bromide::ir
