// Whatever the analyses say of a random expression must hold of its value, as constant folding
// finds it, under every assignment of the symbols.
#include <gtest/gtest.h>

#include <cmath>

#include "analysis/fold.h"
#include "analysis/interval.h"
#include "ir/build.h"
#include "ir/print.h"
#include "random/dice.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::analysis {
namespace {

using ir::Expr;
using ir::Op;
using testing::Dice;
__extension__ using Wide = __int128;

const Type kTypes[] = {Int(32), Int(32),  Int(32), Int(32),  Int(32), Int(32),  UInt(8),
                       Int(8),  UInt(16), Int(16), UInt(32), Int(64), UInt(64), Float(32)};

const Expr x = ir::make_var("x");  // from -8 to 20
const Expr y = ir::make_var("y");  // 1, 5, ..., 61
const Expr z = ir::make_var("z");  // from p to p + n
const Expr t = ir::make_var("t");  // from 0 to 7
const Expr p = ir::make_symbol(Op::Param, Int(32), "p");
const Expr n = ir::make_symbol(Op::Param, Int(32), "n");  // never negative

Expr param_of(Type type) { return ir::make_symbol(Op::Param, type, concat("p_", type)); }
Expr load_of(Type type) { return ir::make_call(type, concat("data_", type), {}); }

Simplifier informed_simplifier() {
  Simplifier simplify;
  simplify.assume(x, {-8, 20});
  simplify.assume(y, {1, 61}, {4, 1});
  simplify.assume(t, {0, 7});
  simplify.assume(n, {.lo = 0});
  return simplify;
}

class Generator {
 public:
  explicit Generator(uint64_t seed) : dice_(seed, 0) {}

  Expr any() { return value(any_type(), dice_.between(2, 5)); }

 private:
  Type any_type() { return kTypes[dice_.index(std::size(kTypes))]; }

  // Repeats are what most rules look for.
  Expr value(Type type, int depth) {
    const Expr earlier = made_.empty() ? Expr() : dice_.pick(made_);
    if (earlier && earlier.type() == type && dice_.chance(20)) return Expr(earlier);
    if (depth <= 0 || dice_.chance(10)) return leaf(type);
    made_.push_back(operation(type, depth - 1));
    return made_.back();
  }

  Expr constant(Type type) {
    const int number =
        dice_.pick({0, 1, 1, 2, 2, 3, 4, 4, 6, 7, 8, 16, 32, 255, 40000, -1, -2, -4, -5});
    return type.is_float() ? ir::make_float(type, number / 2.0) : ir::make_int(type, number);
  }

  Expr leaf(Type type) {
    if (dice_.chance(25)) return constant(type);
    if (dice_.chance(20)) return dice_.chance(50) ? param_of(type) : load_of(type);
    return ir::cast(type, dice_.pick({x, x, y, z, t, p, n}));
  }

  Expr condition(int depth) {
    if (depth > 0 && dice_.chance(30)) {
      const Expr a = condition(depth - 1);
      if (dice_.chance(30)) return ir::negation(a);
      const Op op = dice_.pick({Op::And, Op::Or});
      return ir::binary(op, a, condition(depth - 1));
    }
    const Type type = any_type();
    const Op op = dice_.pick({Op::Lt, Op::Lt, Op::Le, Op::Eq, Op::Ne});
    return ir::make(op, Bool(), {value(type, depth), value(type, depth)});
  }

  Expr operation(Type type, int depth) {
    const auto with = [&](Op op, bool by_constant) {
      return ir::make(op, type,
                      {value(type, depth), by_constant ? constant(type) : value(type, depth)});
    };
    switch (dice_.between(0, 11)) {
      case 0:
      case 1:
      case 2: return with(dice_.pick({Op::Add, Op::Add, Op::Sub}), dice_.chance(30));
      case 3:
      case 4:
      case 5: {
        const Op op = dice_.pick({Op::Mul, Op::Div, type.is_float() ? Op::Mul : Op::Mod});
        return with(op, dice_.chance(80));
      }
      case 6:
      case 7: {
        const Op op = dice_.pick({Op::Min, Op::Max});
        return with(op, dice_.chance(40));
      }
      case 8:
        return ir::make(Op::Select, type,
                        {condition(depth), value(type, depth), value(type, depth)});
      case 9: {
        const Op op = dice_.pick({Op::Cast, Op::Cast, Op::SaturatingCast});
        return ir::make(op, type, {value(any_type(), depth)});
      }
      case 10: {
        if (type.is_float()) break;
        const Op op = dice_.pick({Op::BitAnd, Op::BitAnd, Op::BitOr, Op::BitXor, Op::Shl, Op::Shr});
        return with(op, dice_.chance(75));
      }
      default: break;
    }
    const Expr a = value(type, depth);
    if (type.is_float()) {
      return ir::make(dice_.pick({Op::Neg, Op::Abs, Op::Floor, Op::Round, Op::Sqrt}), type, {a});
    }
    if (dice_.chance(50)) return ir::make(dice_.pick({Op::Neg, Op::BitNot}), type, {a});
    const Type magnitude = UInt(type.bits());
    return ir::cast(type, dice_.chance(50)
                              ? ir::make(Op::Abs, magnitude, {a})
                              : ir::make(Op::Absd, magnitude, {a, value(type, depth)}));
  }

  Dice dice_;
  std::vector<Expr> made_;
};

Wide integer(const Expr& constant) {
  const int64_t bits = *ir::as_int(constant);
  return constant.type() == UInt(64) ? Wide{static_cast<uint64_t>(bits)} : Wide{bits};
}

class Assignment {
 public:
  Assignment(uint64_t seed, int round) {
    Dice dice(seed, 1 + round);
    const auto within = [&](int lo, int hi) { return dice.pick({lo, hi, dice.between(lo, hi)}); };
    const int first = dice.between(-20, 20), length = dice.between(0, 12);
    values_ = {{x, ir::make_i32(within(-8, 20))}, {y, ir::make_i32(4 * within(0, 15) + 1)},
               {t, ir::make_i32(within(0, 7))},   {p, ir::make_i32(first)},
               {n, ir::make_i32(length)},         {z, ir::make_i32(within(first, first + length))}};
    for (const Type type : kTypes) {
      for (const Expr& symbol : {param_of(type), load_of(type)}) {
        const bool is_small = ir::is_index_type(type) || type.is_float() || dice.chance(50);
        const int64_t number = is_small ? dice.between(-9, 40) : static_cast<int64_t>(dice.bits());
        values_[symbol] = type.is_float() ? ir::make_float(type, static_cast<double>(number) / 4)
                                          : ir::make_int(type, number);
      }
    }
  }

  /// Undefined if i32 or i64 overflows on the way, or a float is not finite.
  Expr operator()(const Expr& e) {
    if (const auto known = values_.find(e); known != values_.end()) return known->second;
    std::vector<Expr> args;
    for (const Expr& arg : e->args) {
      if (!args.emplace_back((*this)(arg))) return values_[e] = Expr();
    }
    const Expr node = ir::with_args(e, args);
    const Expr value = fold(node);
    const bool is_defined = value.type().is_float() ? std::isfinite(*ir::as_float(value))
                                                    : exact(node, value) == integer(value);
    return values_[e] = is_defined ? value : Expr();
  }

  std::string describe(const Expr& e) {
    std::string text;
    ir::for_each_node(e, [&](const Expr& node) {
      if (node->args.empty() && node.op() != Op::Const)
        text += concat(", ", ir::to_string(node), " = ", ir::to_string((*this)(node)));
    });
    return text;
  }

 private:
  static Wide exact(const Expr& node, const Expr& folded) {
    switch (ir::is_index_type(node.type()) ? node.op() : Op::Const) {
      case Op::Add: return integer(node[0]) + integer(node[1]);
      case Op::Sub: return integer(node[0]) - integer(node[1]);
      case Op::Mul: return integer(node[0]) * integer(node[1]);
      case Op::Neg: return -integer(node[0]);
      case Op::Shl:
      case Op::Shr: {
        const Wide count = node.op() == Op::Shl ? integer(node[1]) : -integer(node[1]);
        return count > 0 ? integer(node[0]) * (Wide{1} << std::min<Wide>(count, 63))
                         : integer(folded);
      }
      default: return integer(folded);
    }
  }

  ir::ExprMap<Expr> values_;
};

bool at_most(const Expr& a, const Expr& b) {
  if (!a || !b) return true;
  return a.type().is_float() ? ir::as_float(a) <= ir::as_float(b) : integer(a) <= integer(b);
}

// Gives what was claimed of a node if its value refutes that, and else nothing.
using Property = FunctionRef<std::string(const Expr& node, const Expr& value, Assignment& at)>;

// Operands come first, so the failure shown is a smallest one.
void check_seed(uint64_t seed, Property refutation, int& checked) {
  const Expr root = Generator(seed).any();
  std::string failure;
  for (int round = 0; round < 6; ++round) {
    Assignment at(seed, round);
    ir::for_each_node(root, [&](const Expr& node) {
      const Expr value = at(node);
      if (!value || !failure.empty()) return;
      ++checked;
      const std::string claim = refutation(node, value, at);
      if (claim.empty()) return;
      failure = concat("seed ", seed, ": ", ir::to_string(node), " is ", ir::to_string(value),
                       at.describe(node), "; not ", claim);
    });
  }
  if (!failure.empty()) ADD_FAILURE() << failure;
}

void for_each_seed(FunctionRef<void(uint64_t seed, int& checked)> check) {
  const std::string wanted = environment("BROMIDE_TEST_SEEDS");
  const int seeds = wanted.empty() ? 3000 : std::stoi(wanted);
  int checked = 0;
  for (int seed = 0; seed < seeds; ++seed) check(seed, checked);
  EXPECT_GT(checked, 30 * seeds) << "too many values were undefined";
}

TEST(Simplifier, KeepsValues) {
  for_each_seed([](uint64_t seed, int& checked) {
    Simplifier simplify = informed_simplifier();
    const auto refutation = [&](const Expr& node, const Expr& value, Assignment& at) {
      const Expr simple = simplify(node);
      const bool agrees = simple.type() == node.type() && (!at(simple) || at(simple) == value);
      return agrees ? "" : ir::to_string(simple);
    };
    check_seed(seed, refutation, checked);
  });
}

TEST(Simplifier, RangesAndCongruencesHold) {
  for_each_seed([](uint64_t seed, int& checked) {
    Simplifier simplify = informed_simplifier();
    const auto refutation = [&](const Expr& node, const Expr& value, Assignment&) -> std::string {
      if (!node.type().is_int_or_uint() || node.type().is_bool()) return "";
      const Wide number = integer(value);
      const Range range = simplify.range(simplify(node));
      if ((range.has_lo() && number < range.lo) || (range.has_hi() && number > range.hi))
        return concat("from ", range.lo, " to ", range.hi);
      const auto [modulus, remainder] = simplify.congruence(simplify(node));
      const bool holds =
          modulus == 0 ? *ir::as_int(value) == remainder : (number - remainder) % modulus == 0;
      return holds ? "" : concat(remainder, " modulo ", modulus);
    };
    check_seed(seed, refutation, checked);
  });
}

TEST(Intervals, HoldEveryValueAndDependOnNothingThatVaries) {
  for_each_seed([](uint64_t seed, int& checked) {
    Simplifier simplify = informed_simplifier();
    IntervalAnalysis intervals(simplify);
    intervals.vary("x", {ir::make_i32(-8), ir::make_i32(20)});
    intervals.vary("t", {ir::make_i32(0), ir::make_i32(7)});
    intervals.vary("z", {p, p + n});
    const auto refutation = [&](const Expr& node, const Expr& value, Assignment& at) {
      const auto [lo, hi] = intervals.of(node);
      bool holds = (!lo || at_most(at(lo), value)) && (!hi || at_most(value, at(hi)));
      for (const Expr& end : {lo, hi}) {
        for (const char* var : {"x", "t", "z"}) holds = holds && !(end && ir::uses_var(end, var));
        holds = holds && !(end && end->reads_memory);
      }
      const auto text = [](const Expr& end) { return end ? ir::to_string(end) : "anything"; };
      return holds ? "" : concat("from ", text(lo), " to ", text(hi));
    };
    check_seed(seed, refutation, checked);
  });
}

// The properties above would also hold of analyses that know nothing.
TEST(Simplifier, KnowsTheAlgebraOfTiles) {
  const Expr zero = ir::make_i32(0);
  const std::pair<Expr, Expr> equals[] = {
      {(z * 8 + t) / 8, z},
      {(z * 8 + t) % 8, t},
      {z + p - (p + z), zero},
      {y % 4, ir::make_i32(1)},
      {ir::min(z + 3, z + 5), z + 3},
      {ir::clamp(t, zero, ir::make_i32(7)), t},
      {ir::lt(z * 8 + t, z * 8 + 8), ir::make_bool(true)},
      {ir::le(ir::min(z, p), p + n), ir::make_bool(true)},
  };
  for (const auto& [e, expected] : equals)
    EXPECT_EQ(ir::to_string(informed_simplifier()(e)), ir::to_string(expected));
}

TEST(Intervals, HoldEveryValueOfAZigzag) {
  const auto number = ir::make_i32;
  for (int period = -3; period < 7; ++period) {
    for (const int top : {period - 1, period}) {
      const Expr phase = (z - 1) % period, zigzag = ir::min(phase, number(top) - phase);
      for (int first = -9; first < 12; ++first) {
        Simplifier simplify;
        IntervalAnalysis intervals(simplify);
        intervals.vary("z", {number(first), number(first + 2)});
        const auto [lo, hi] = intervals.of(simplify(zigzag));
        EXPECT_TRUE(period <= 0 || simplify.proves(ir::le(number(0), lo))) << ir::to_string(lo);
        for (int at = first; at <= first + 2; ++at) {
          const Expr value = ir::substitute(zigzag, {{"z", number(at)}});
          EXPECT_TRUE(simplify.proves(ir::both(ir::le(lo, value), ir::le(value, hi))))
              << ir::to_string(value);
        }
      }
    }
  }
}

TEST(Intervals, AreTightForCommonCoordinates) {
  const auto number = ir::make_i32;
  const std::pair<Expr, Interval> cases[] = {
      {z * 2 + 1, {p * 2 + 1, (p + n) * 2 + 1}},
      {z / 4, {p / 4, (p + n) / 4}},
      {number(9) - z, {number(9) - p - n, number(9) - p}},
      {ir::cast(Int(32), load_of(UInt(8))) / 32, {number(0), number(7)}},
      {ir::clamp(load_of(Int(32)), number(0), n), {number(0), n}},
  };
  for (const auto& [e, expected] : cases) {
    Simplifier simplify = informed_simplifier();
    IntervalAnalysis intervals(simplify);
    intervals.vary("z", {p, p + n});
    const Interval found = intervals.of(e);
    ASSERT_TRUE(found.bounded()) << ir::to_string(e);
    EXPECT_EQ(ir::to_string(found.lo), ir::to_string(simplify(expected.lo)));
    EXPECT_EQ(ir::to_string(found.hi), ir::to_string(simplify(expected.hi)));
  }
}

}  // namespace
}  // namespace bromide::analysis
