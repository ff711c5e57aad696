// Operators for the compiler's own use. Operands must already agree in type; nothing is folded.
#pragma once

#include <vector>

#include "ir/expr.h"

namespace bromide::ir {

Expr binary(Op op, const Expr& a, const Expr& b);

inline Expr operator+(const Expr& a, const Expr& b) { return binary(Op::Add, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return binary(Op::Sub, a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return binary(Op::Mul, a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return binary(Op::Div, a, b); }
inline Expr operator%(const Expr& a, const Expr& b) { return binary(Op::Mod, a, b); }
inline Expr operator+(const Expr& a, int64_t b) { return a + make_int(a.type(), b); }
inline Expr operator-(const Expr& a, int64_t b) { return a - make_int(a.type(), b); }
inline Expr operator*(const Expr& a, int64_t b) { return a * make_int(a.type(), b); }
inline Expr operator/(const Expr& a, int64_t b) { return a / make_int(a.type(), b); }
inline Expr operator%(const Expr& a, int64_t b) { return a % make_int(a.type(), b); }
inline Expr operator-(const Expr& a) { return make(Op::Neg, a.type(), {a}); }

inline Expr min(const Expr& a, const Expr& b) { return binary(Op::Min, a, b); }
inline Expr max(const Expr& a, const Expr& b) { return binary(Op::Max, a, b); }
inline Expr clamp(const Expr& a, const Expr& lo, const Expr& hi) { return max(min(a, hi), lo); }
inline Expr eq(const Expr& a, const Expr& b) { return binary(Op::Eq, a, b); }
inline Expr lt(const Expr& a, const Expr& b) { return binary(Op::Lt, a, b); }
inline Expr le(const Expr& a, const Expr& b) { return binary(Op::Le, a, b); }
inline Expr both(const Expr& a, const Expr& b) { return binary(Op::And, a, b); }
inline Expr either(const Expr& a, const Expr& b) { return binary(Op::Or, a, b); }
inline Expr negation(const Expr& a) { return make(Op::Not, Bool(), {a}); }
inline Expr ceil_div(const Expr& a, const Expr& b) { return (a + b - 1) / b; }
inline Expr round_up(const Expr& a, int64_t step) { return (a + (step - 1)) / step * step; }

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);
Expr cast(Type type, const Expr& e);

/// The conjunction, which is true for none.
Expr all_of(const std::vector<Expr>& conditions);
/// The operands of nested Ands, without those that are constantly true.
std::vector<Expr> conjuncts(const Expr& condition);

inline bool is_const(const Expr& e, int64_t value) { return as_int(e) == value; }
/// Whether the host can know the value: it depends on no variable and no memory.
inline bool is_uniform(const Expr& e) { return e->variables == 0 && !e->reads_memory; }
/// The types whose overflow is undefined, and which therefore obey ordinary algebra.
inline bool is_index_type(Type type) { return type == Int(32) || type == Int(64); }

}  // namespace bromide::ir
