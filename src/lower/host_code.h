// Expressions as instructions of the plan.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/pipeline.h"
#include "ir/visit.h"
#include "runtime/plan.h"

namespace bromide::lower {

class HostCode {
 public:
  HostCode(const ir::Pipeline& pipeline, const std::map<std::string, ir::Expr>& host_values);

  /// Adds what is not yet computed to the pending code. Throws CompileError for an operation that
  /// only kernels have.
  rt::Slot slot_of(const ir::Expr& e);
  /// Gives an i32 symbol the value of an instruction.
  void define(const ir::Expr& symbol, rt::Instruction instruction);
  rt::Slot bind_variable(const std::string& name);
  std::vector<rt::Instruction> take_code() { return std::exchange(code_, {}); }
  int slots() const { return slots_; }

  /// What is computed in a branch or loop is not there after it.
  size_t mark() const { return order_.size(); }
  void forget_since(size_t mark);

 private:
  rt::Slot compute(const ir::Expr& e);
  rt::Slot read_argument(const ir::Expr& e);
  rt::Slot add(rt::Instruction instruction);

  const ir::Pipeline& pipeline_;
  const std::map<std::string, ir::Expr>& host_values_;
  std::map<std::string, int> positions_;
  ir::ExprMap<rt::Slot> known_;
  std::vector<ir::Expr> order_;
  std::vector<rt::Instruction> code_;
  int slots_ = 0;
};

}  // namespace bromide::lower
