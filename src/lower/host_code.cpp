#include "lower/host_code.h"

#include <bromide/error.h>

#include <cmath>

#include "analysis/estimator.h"
#include "analysis/fold.h"
#include "ir/build.h"
#include "lower/program.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;
using rt::Opcode;

std::optional<Opcode> opcode_of(Op op) {
  switch (op) {
    case Op::Cast: return Opcode::Convert;
    case Op::Reinterpret: return Opcode::Reinterpret;
    case Op::Add: return Opcode::Add;
    case Op::Sub: return Opcode::Sub;
    case Op::Mul: return Opcode::Mul;
    case Op::Div: return Opcode::Div;
    case Op::Mod: return Opcode::Mod;
    case Op::Min: return Opcode::Minimum;
    case Op::Max: return Opcode::Maximum;
    case Op::Eq: return Opcode::Equal;
    case Op::Lt: return Opcode::Less;
    case Op::Le: return Opcode::LessOrEqual;
    case Op::Select: return Opcode::Select;
    case Op::And:
    case Op::BitAnd: return Opcode::BitAnd;
    case Op::Or:
    case Op::BitOr: return Opcode::BitOr;
    case Op::BitXor: return Opcode::BitXor;
    case Op::Shl: return Opcode::ShiftLeft;
    case Op::Shr: return Opcode::ShiftRight;
    case Op::Floor: return Opcode::Floor;
    case Op::Ceil: return Opcode::Ceil;
    case Op::Round: return Opcode::Round;
    case Op::Trunc: return Opcode::Trunc;
    case Op::Sqrt: return Opcode::Sqrt;
    case Op::FastExp:
    case Op::Exp: return Opcode::Exp;
    case Op::FastLog:
    case Op::Log: return Opcode::Log;
    case Op::FastPow:
    case Op::Pow: return Opcode::Pow;
    default: return std::nullopt;
  }
}

// The same value from operations that have an opcode.
Expr expanded(const Expr& e) {
  const Type type = e.type();
  const auto constant = [&](int64_t value) { return ir::make_int(type, value); };
  switch (e.op()) {
    case Op::Likely:
    case Op::StrictFloat:
    case Op::PromiseClamped: return e[0];
    case Op::Neg: return e[0] * constant(-1);
    case Op::Ne: return ir::negation(ir::eq(e[0], e[1]));
    case Op::Not:
    case Op::BitNot: return ir::binary(Op::BitXor, e[0], constant(-1));
    case Op::Abs: return ir::make(Op::Absd, type, {e[0], ir::make_int(e[0].type(), 0)});
    case Op::Absd:
      return ir::select(ir::lt(e[0], e[1]), ir::cast(type, e[1]) - ir::cast(type, e[0]),
                        ir::cast(type, e[0]) - ir::cast(type, e[1]));
    case Op::Lerp: return e[0] * (constant(1) - e[2]) + e[1] * e[2];
    case Op::FastInverse: return constant(1) / e[0];
    case Op::FastInverseSqrt: return constant(1) / ir::make(Op::Sqrt, type, {e[0]});
    case Op::IsNan: return ir::negation(ir::eq(e[0], e[0]));
    case Op::IsInf:
      return ir::eq(ir::make(Op::Abs, e[0].type(), {e[0]}), analysis::highest_of(e[0].type()));
    case Op::SaturatingCast: return analysis::expand_saturating_cast(e);
    default:
      throw CompileError(concat("'", ir::op_name(e.op()),
                                "' cannot be used in a size, a bound or a specialization. "
                                "Work the value out beforehand and pass it as a parameter."));
  }
}

}  // namespace

HostCode::HostCode(const ir::Pipeline& pipeline, const std::map<std::string, Expr>& host_values)
    : pipeline_(pipeline), host_values_(host_values), positions_(argument_positions(pipeline)) {}

rt::Slot HostCode::slot_of(const Expr& e) {
  if (const auto known = known_.find(e); known != known_.end()) return known->second;
  const rt::Slot slot = compute(e);
  known_.emplace(e, slot);
  order_.push_back(e);
  return slot;
}

void HostCode::define(const Expr& symbol, rt::Instruction instruction) {
  instruction.type = instruction.operand_type = symbol.type();
  known_[symbol] = add(instruction);
}

rt::Slot HostCode::bind_variable(const std::string& name) {
  order_.push_back(ir::make_var(name));
  return known_[order_.back()] = slots_++;
}

void HostCode::forget_since(size_t mark) {
  for (; order_.size() > mark; order_.pop_back()) known_.erase(order_.back());
}

rt::Slot HostCode::add(rt::Instruction instruction) {
  instruction.result = slots_++;
  code_.push_back(instruction);
  return instruction.result;
}

rt::Slot HostCode::read_argument(const Expr& e) {
  if (e.op() == Op::Size) return slot_of(analysis::defining_extent(pipeline_, e->name));
  if (const auto named = host_values_.find(e->name); named != host_values_.end())
    return slot_of(named->second);
  const auto dimension = static_cast<rt::Slot>(e->index % ir::kMaxRank);
  if (const ir::Constant* constant = pipeline_.find_constant(e->name)) {
    return slot_of(
        ir::make_i32((e.op() == Op::BufferMin ? constant->mins : constant->extents)[dimension]));
  }
  Opcode opcode = e.op() == Op::Param       ? Opcode::Scalar
                  : e.op() == Op::BufferMin ? Opcode::Min
                                            : Opcode::Extent;
  if (e.op() == Op::BufferStride) {
    const auto place = place_of_stride(e);
    opcode = !place                     ? Opcode::Stride
             : place == rt::Place::Host ? Opcode::HostStride
                                        : Opcode::DeviceStride;
  }
  return add({.opcode = opcode,
              .type = e.type(),
              .operand_type = e.type(),
              .a = e.op() == Op::Param ? rt::kNoSlot : dimension,
              .literal = positions_.at(e->name)});
}

rt::Slot HostCode::compute(const Expr& e) {
  if (e.op() == Op::Const)
    return add({.type = e.type(), .operand_type = e.type(), .literal = e->index});
  if (e.op() >= Op::Param && e.op() <= Op::BufferStride) return read_argument(e);
  const auto opcode = opcode_of(e.op());
  if (!opcode) return slot_of(expanded(e));
  rt::Slot operands[3] = {rt::kNoSlot, rt::kNoSlot, rt::kNoSlot};
  for (size_t i = 0; i < e->args.size(); ++i) operands[i] = slot_of(e[i]);
  if ((e.op() == Op::Shl || e.op() == Op::Shr) && e[1].type().is_uint()) {
    operands[1] = slot_of(min(e[1], ir::make_int(e[1].type(), 64)));
  }
  return add({.opcode = *opcode,
              .type = e.type(),
              .operand_type = e[e.op() == Op::Select ? 1 : 0].type(),
              .a = operands[0],
              .b = operands[1],
              .c = operands[2]});
}

}  // namespace bromide::lower
