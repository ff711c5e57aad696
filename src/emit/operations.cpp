#include "emit/operations.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "emit/instructions.h"
#include "ir/kernel.h"
#include "ir/visit.h"
#include "support/check.h"
#include "support/text.h"

namespace bromide::emit {
namespace {

using ir::Expr;
using ir::Op;

// Arithmetic in this type neither promotes to a signed type nor overflows.
std::string wrapping_type(Type type) { return type.bits() == 64 ? "u64" : "u32"; }

std::string infix(const std::string& a, std::string_view op, const std::string& b) {
  return concat('(', a, ' ', op, ' ', b, ')');
}

// `a` is a word, `b` the lane, and `c` the width of a group. NVIDIA's driver has no sub-groups,
// but takes its own assembly.
constexpr const char* kSubGroupShuffle = R"(
#if defined(cl_nv_pragma_unroll)
  const u32 group = c == 32 ? ~0u : ((1u << c) - 1) << ((u32)get_local_id(0) & (32 - c));
  u32 result;
  asm volatile("shfl.sync.idx.b32 %0, %1, %2, %3, %4;"
               : "=r"(result) : "r"(a), "r"(b), "r"((32 - c) << 8 | 31), "r"(group));
  return result;
#elif defined(cl_intel_subgroups)
  return intel_sub_group_shuffle(a, (get_sub_group_local_id() & -c) + (b & (c - 1)));
#else
  return sub_group_shuffle(a, (get_sub_group_local_id() & -c) + (b & (c - 1)));
#endif)";

// The mask names the thread's own group of lanes.
std::string cuda_shuffle(const Expr& e, const std::string& value, const std::string& lane) {
  const int64_t width = e->index;
  const std::string mask =
      width == 32 ? "~0u" : concat((1U << width) - 1, "u << (threadIdx.x & ", 32 - width, ')');
  const bool widens = !e.type().is_float() && e.type().bits() < 32;
  return concat("((", value_type(e.type()), ")__shfl_sync(", mask, widens ? ", (i32)" : ", ", value,
                ", ", lane, ", ", width, "))");
}

// C promotes narrow operands, so their results are cut back.
std::string narrowed(Type type, const std::string& value) {
  return type.bits() < 32 ? concat("((", value_type(type), ')', value, ')') : value;
}

std::string wrapped(Type type, const std::string& a, std::string_view op, const std::string& b) {
  const std::string wide = wrapping_type(type);
  return concat("((", value_type(type), ")((", wide, ')', a, ' ', op, " (", wide, ')', b, "))");
}

// CUDA's compiler would branch around the division, and each row's loads would then wait in turn.
bool chooses_wrapped_coordinate(const Expr& select) {
  constexpr int kDeepestCoordinate = 24;
  return select.type() == Int(32) && !select->reads_memory && select->depth <= kDeepestCoordinate &&
         ir::any_node(select, [](const Expr& e) { return e.op() == Op::Mod && !ir::as_int(e[1]); });
}

constexpr const char* kChoiceWithoutBranch = R"(i32 r;
#ifdef __CUDA_ARCH__
  asm("{.reg .pred p; setp.ne.u32 p, %1, 0; selp.b32 %0, %2, %3, p;}"
      : "=r"(r) : "r"((u32)a), "r"(b), "r"(c));
#else
  r = a ? b : c;
#endif
  return r;)";

}  // namespace

std::string Operations::helper(const std::string& name, Type result,
                               const std::vector<Type>& params, const std::string& body,
                               std::span<const std::string> args) {
  char letter = 'a';
  const std::string list =
      join(params, ", ", [&](Type type) { return concat(value_type(type), ' ', letter++); });
  const std::string definition =
      concat("HELPER ", value_type(result), ' ', name, '(', list, ") {\n  ",
             expand(body, "", "", "", value_type(result)), "\n}\n");
  if (std::find(helpers_.begin(), helpers_.end(), definition) == helpers_.end())
    helpers_.push_back(definition);
  return concat(name, '(', join(args, ", "), ')');
}

std::string Operations::shuffle(const Expr& e, const std::string& value, const std::string& lane) {
  if (dialect_.id == ir::Dialect::Cuda) return cuda_shuffle(e, value, lane);
  const auto word = [&](const std::string& bits) {
    const std::string args[] = {concat("(u32)", bits), lane, concat(e->index)};
    return helper("shuffle_word", UInt(32), {UInt(32), Int(32), Int(32)}, kSubGroupShuffle, args);
  };
  const Type type = e.type();
  if (!type.is_float() && type.bits() <= 32)
    return concat("((", value_type(type), ')', word(value), ')');
  // A 16-bit float's value is an f32.
  if (type.bits() <= 32) return from_bits(Float(32), word(to_bits(Float(32), value)));
  const std::string bits = to_bits(type, value);
  return from_bits(
      type, concat("((u64)", word(concat('(', bits, " >> 32)")), " << 32 | ", word(bits), ')'));
}

std::string Operations::apply(const Expr& e, std::span<const std::string> args) {
  const std::string none;
  const std::string& a = args.empty() ? none : args[0];
  const std::string& b = args.size() < 2 ? none : args[1];
  switch (e.op()) {
    case Op::Const: return literal(e);
    case Op::Undef: return literal(ir::make_int(e.type(), 0));
    case Op::Thread: return std::string(dialect_.positions[e->index]);
    case Op::Likely:
    case Op::StrictFloat:
    case Op::PromiseClamped: return a;
    case Op::Cast: return cast(e.type(), e[0].type(), a);
    case Op::Reinterpret: return from_bits(e.type(), to_bits(e[0].type(), a));
    case Op::Eq:
    case Op::Ne:
    case Op::Lt:
    case Op::Le: return infix(a, ir::op_name(e.op()), b);
    // Without short circuits there is no branch to keep a loop from vectorizing.
    case Op::And: return infix(a, "&", b);
    case Op::Or: return infix(a, "|", b);
    case Op::Not: return concat("(!", a, ')');
    case Op::Select:
      if (dialect_.id == ir::Dialect::Cuda && chooses_wrapped_coordinate(e))
        return helper("choose_i32", Int(32), {Bool(), Int(32), Int(32)}, kChoiceWithoutBranch,
                      args);
      return concat('(', a, " ? ", b, " : ", args[2], ')');
    case Op::Min:
    case Op::Max: return extreme(e, a, b);
    case Op::Random: return random(e, args);
    case Op::Lane: return lane(e, a);
    case Op::Pack: return pack(e, args);
    case Op::Instruction: return instruction_call(e, args, helpers_);
    case Op::Shuffle: return shuffle(e, a, b);
    default: break;
  }
  if (e[0].type().is_float())
    return e.type().is_float() ? rounded_to(e.type(), real(e, args)) : real(e, args);
  if (!e.type().is_bool()) return integer(e, a, b);
  // Arithmetic on bools wraps modulo 2.
  std::vector<Expr> bytes;
  for (size_t i = 0; i < args.size(); ++i) bytes.push_back(ir::make_var("byte", UInt(8)));
  return concat("((", integer(ir::make(e.op(), UInt(8), bytes), a, b), " & 1) != 0)");
}

std::string Operations::integer(const Expr& e, const std::string& a, const std::string& b) {
  const Type type = e.type();
  const Type operands = e[0].type();
  const std::string_view op = ir::op_name(e.op());
  // Coordinates do not overflow, and compilers address better knowing it. Data may.
  const bool is_plain =
      type.bits() >= 32 && (type.is_uint() || !e->reads_memory || e->index == ir::kNoOverflow);
  switch (e.op()) {
    case Op::Add:
    case Op::Sub:
      if (type.bits() < 32) return narrowed(type, infix(a, op, b));
      [[fallthrough]];
    case Op::Mul: return is_plain ? infix(a, op, b) : wrapped(type, a, op, b);
    case Op::Neg: return wrapped(type, "0", "-", a);
    case Op::Div:
    case Op::Mod: return division(e, a, b);
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return narrowed(type, infix(a, op, b));
    case Op::BitNot: return narrowed(type, concat("(~", a, ')'));
    case Op::Shl:
    case Op::Shr: return shift(e, a, b);
    case Op::Abs:
    case Op::Absd: {
      // A GPU has an instruction for the first form, and a CPU's narrow vectors for the second.
      const std::string body =
          operands.bits() < 32 && dialect_.id != ir::Dialect::Cpu
              ? "const i32 gap = (i32)a - (i32)b;\n  return ($T)(gap < 0 ? -gap : gap);"
              : concat("return a < b ? ", wrapped(type, "b", "-", "a"), " : ",
                       wrapped(type, "a", "-", "b"), ';');
      return helper(concat("absd_", operands), type, {operands, operands}, body,
                    std::array{a, e.op() == Op::Abs ? std::string("0") : b});
    }
    case Op::Popcount:
    case Op::CountLeadingZeros:
    case Op::CountTrailingZeros: return bit_count(e, a);
    default: internal_error(concat("no code for '", op, "' of integers"));
  }
}

std::string Operations::division(const Expr& e, const std::string& a, const std::string& b) {
  const Type type = e.type();
  const bool divides = e.op() == Op::Div;
  const int64_t divisor = ir::as_int(e[1]).value_or(0);
  if (divisor > 0 && std::has_single_bit(static_cast<uint64_t>(divisor))) {
    const int shift = std::countr_zero(static_cast<uint64_t>(divisor));
    return narrowed(type, divides ? infix(a, ">>", concat(shift))
                                  : infix(a, "&", literal(ir::make_int(type, divisor - 1))));
  }
  const std::string_view op = ir::op_name(e.op());
  if (e->index == ir::kRelaxedDivision || (type.is_uint() && divisor != 0)) {
    return type.bits() < 32 ? narrowed(type, infix(a, op, b)) : wrapped(type, a, op, b);
  }
  const std::array args{a, b};
  const std::string name = concat(divides ? "div_" : "mod_", type);
  if (type.is_uint())
    return helper(name, type, {type, type},
                  concat("return b == 0 ? 0 : a ", op, " (b == 0 ? 1 : b);"), args);
  // Flipping the bits of a negative numerator turns truncation into rounding down.
  const std::string wide = wrapping_type(type);
  const std::string body =
      concat("const ", wide, " flip = a < 0 ? ~(", wide, ")0 : 0;\n  const ", wide,
             " size = b < 0 ? 0 - (", wide, ")b : b == 0 ? 1 : (", wide, ")b;\n  const ", wide,
             " down = (((", wide, ")a ^ flip) / size) ^ flip;\n  return b == 0 ? 0 : ($T)",
             divides ? "(b < 0 ? 0 - down : down);" : concat("((", wide, ")a - down * size);"));
  return helper(name, type, {type, type}, body, args);
}

std::string Operations::shift(const Expr& e, const std::string& a, const std::string& b) {
  const Type type = e.type();
  const int width = type.bits();
  const auto left = [&](const std::string& value, const std::string& count) {
    return concat("((", value_type(type), ")((", wrapping_type(type), ')', value, " << ", count,
                  "))");
  };
  if (const int64_t count = ir::as_int(e[1]).value_or(-1); count >= 0 && count < width) {
    return e.op() == Op::Shl ? left(a, concat(count))
                             : narrowed(type, infix(a, ">>", concat(count)));
  }
  const Type counts = e[1].type();
  const std::string all_out = type.is_int() ? "(a < 0 ? -1 : 0)" : "0";
  const std::string mask = concat("(n & ", width - 1, ')');
  const std::string to_left = concat("(n < ", width, " ? ", left("a", mask), " : 0)");
  const std::string to_right = concat("(n < ", width, " ? a >> ", mask, " : ", all_out, ')');
  const std::string wide = wrapping_type(counts);
  const std::string reverses = counts.is_int() ? "b < 0" : "0";
  const std::string body =
      concat("const ", wide, " n = ", reverses, " ? 0 - (", wide, ")b : (", wide,
             ")b;\n  return ($T)(", reverses, " ? ", e.op() == Op::Shl ? to_right : to_left, " : ",
             e.op() == Op::Shl ? to_left : to_right, ");");
  return helper(concat(e.op() == Op::Shl ? "shl_" : "shr_", type, '_', counts), type,
                {type, counts}, body, std::array{a, b});
}

std::string Operations::bit_count(const Expr& e, const std::string& a) {
  const Type type = e[0].type();
  const bool wide = type.bits() == 64;
  const std::string bits =
      concat("const ", wrapping_type(type), " bits = (", UInt(type.bits()), ")a;\n  return ($T)");
  const auto count = [&](Op op, const char* of) {
    return expand(dialect_.bit_count(op, wide), of);
  };
  const std::string value = e.op() == Op::Popcount ? count(Op::Popcount, "bits")
                            : e.op() == Op::CountLeadingZeros
                                ? concat("(bits == 0 ? ", type.bits(), " : ", count(e.op(), "bits"),
                                         " - ", (wide ? 64 : 32) - type.bits(), ')')
                                : concat("(bits == 0 ? ", type.bits(), " : ",
                                         count(Op::Popcount, "(~bits & (bits - 1))"), ')');
  return helper(concat(ir::op_name(e.op()), '_', type), e.type(), {type}, concat(bits, value, ';'),
                std::array{a});
}

std::string Operations::extreme(const Expr& e, const std::string& a, const std::string& b) {
  const Type type = e.type().is_float() && e.type().bits() == 16 ? Float(32) : e.type();
  const bool is_min = e.op() == Op::Min;
  if (type.is_float() && dialect_.id != ir::Dialect::Cpu) {
    return concat(dialect_.math_function(is_min ? "fmin" : "fmax", type.bits() == 64), '(', a, ", ",
                  b, ')');
  }
  // C's fmin is a library call on x86. A comparison drops a NaN on its left by itself.
  const auto is_number = [](const Expr& operand) {
    return operand.op() == Op::Const && ir::as_float(operand) == ir::as_float(operand);
  };
  const bool swaps = type.is_float() && is_number(e[0]);
  const bool plain = !type.is_float() || swaps || is_number(e[1]);
  const std::string wins = is_min ? "a < b" : "a > b";
  return helper(concat(is_min ? "min_" : "max_", plain ? "" : "number_", type), type, {type, type},
                concat("return ", plain ? wins : concat('(', wins, ") | (b != b)"), " ? a : b;"),
                swaps ? std::array{b, a} : std::array{a, b});
}

std::string Operations::real(const Expr& e, std::span<const std::string> args) {
  const bool wide = e[0].type().bits() == 64;
  const Type held = wide ? Float(64) : Float(32);
  const std::string& a = args[0];
  const std::string& b = args[args.size() > 1 ? 1 : 0];
  const std::string one = wide ? "1.0" : "1.0f";
  const auto call = [&](std::string_view name, const std::string& list) {
    return concat(dialect_.math_function(name, wide), '(', list, ')');
  };
  const bool approximates = !wide && (e.op() != Op::Div || e->index == ir::kRelaxedDivision);
  if (const std::string_view fast = dialect_.fast_math(e.op()); approximates && !fast.empty())
    return expand(fast, a, b);
  // One correction makes a product with the reciprocal round as the quotient does, without the
  // branches of a GPU's full division.
  const double divisor = e.op() == Op::Div ? std::fabs(ir::as_float(e[1]).value_or(0)) : 0;
  if (!wide && !strict_ && dialect_.id == ir::Dialect::Cuda && divisor > 1e-20 && divisor < 1e20) {
    return helper(
        "div_by_constant", held, {held, held},
        "const f32 q = a * (1.0f / b);\n  const f32 better = fmaf(fmaf(-b, q, a), 1.0f / b, q);\n"
        "  return better == better ? better : q;",
        args);
  }
  switch (e.op()) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Div: return infix(a, ir::op_name(e.op()), b);
    case Op::Neg: return concat("(-", a, ')');
    case Op::Mod:
      return helper(concat("mod_", held), held, {held, held},
                    concat("return a - b * ", call("floor", "a / b"), ';'), args);
    case Op::Abs: return call("fabs", a);
    case Op::Absd: return call("fabs", infix(a, "-", b));
    case Op::Lerp:
      return concat('(', a, " * (", one, " - ", args[2], ") + ", b, " * ", args[2], ')');
    case Op::Round: return call("rint", a);
    case Op::FastExp: return call("exp", a);
    case Op::FastLog: return call("log", a);
    case Op::FastPow:
    case Op::Pow:
      return helper(concat("pow_", held), held, {held, held},
                    concat("const $T power = ", call("pow", "a, b"),
                           ";\n  return (a == 0) & (b != 0) ? 0 : power;"),
                    args);
    case Op::FastInverse: return infix(one, "/", a);
    case Op::FastInverseSqrt: return infix(one, "/", call("sqrt", a));
    case Op::IsNan: return infix(a, "!=", a);
    case Op::IsInf:
      return infix(call("fabs", a), "==", literal(ir::make_float(held, __builtin_inf())));
    default: return call(ir::op_name(e.op()), join(args, ", "));
  }
}

std::string Operations::random(const Expr& e, std::span<const std::string> args) {
  std::string state = literal(ir::make_int(UInt(32), e->index));
  for (const std::string& arg : args) {
    state = helper("random_step", UInt(32), {UInt(32), Int(32)},
                   "u32 h = (a + 0x9E3779B9u) ^ (u32)b;\n  h = (h ^ (h >> 16)) * 0x7FEB352Du;\n"
                   "  h = (h ^ (h >> 15)) * 0x846CA68Bu;\n  return h ^ (h >> 16);",
                   std::array{state, arg});
  }
  return state;
}

}  // namespace bromide::emit
