// Arithmetic, comparisons, activations and conversions.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "analysis/fold.h"
#include "frontend/onnx/operation.h"

namespace bromide::network {

using ir::lt;
using ir::max;
using ir::select;
using Values = std::vector<Expr>;

Shape broadcast_shapes(Builder& builder, const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 1; i <= shorter.size(); ++i) {
    Expr& extent = shape[shape.size() - i];
    const Expr& other = shorter[shorter.size() - i];
    if (ir::is_const(extent, 1)) {
      extent = other;
    } else if (!ir::is_const(other, 1) && other != extent) {
      extent = builder.require_equal(extent, other,
                                     concat("the sizes of ", describe(a), " and ", describe(b)));
    }
  }
  return shape;
}

Tensor pointwise(Builder& builder, Type type, std::vector<Tensor> operands,
                 FunctionRef<Expr(const Values&)> combine) {
  Shape shape;
  // The result is laid out like its largest operand, and one product's kernel can compute it.
  const Tensor* leader = nullptr;
  std::tuple<bool, int64_t, int> best;
  for (const Tensor& operand : operands) {
    shape = broadcast_shapes(builder, shape, operand.shape);
    const auto ones = std::count(operand.shape.begin(), operand.shape.end(), ir::make_i32(1));
    const std::tuple claim(!operand.data, operand.rank() - ones, builder.pending_depth(operand));
    if (leader != nullptr && claim <= best) continue;
    best = claim;
    leader = &operand;
  }
  const int rank = static_cast<int>(shape.size());
  Order order = leader->order;
  for (int& axis : order) axis += rank - leader->rank();
  Values values;
  for (Tensor& operand : operands) {
    const Shape tail(shape.end() - operand.rank(), shape.end());
    const bool is_repeated =
        operand.shape != tail || element_count({shape.begin(), shape.end() - operand.rank()}) != 1;
    if (&operand != leader && builder.pending_depth(operand) > 0) {
      operand = builder.stored_compactly(operand);
    } else if (is_repeated && operand.value->reads_memory) {
      operand = builder.stored(operand);
    }
    values.push_back(operand.broadcast_at(axis_vars(rank), shape));
  }
  return builder.formula(type, shape, order, combine(values));
}

namespace {

enum class Takes : uint8_t { Floats, Numbers, Integers, Bools, Anything };

void check_type(Type type, Takes takes) {
  const bool fits = takes == Takes::Anything || (takes == Takes::Bools) == type.is_bool();
  if (!fits || (takes == Takes::Floats && !type.is_float()) ||
      (takes == Takes::Integers && type.is_float())) {
    fail("it does not take ", type, ".");
  }
}

void add_unary(OperatorTable& table, const char* name, Takes takes,
               const std::function<Expr(Operation&, const Expr&)>& function) {
  table[name] = [=](Operation& op) {
    const Tensor& x = op.input(0);
    check_type(x.type, takes);
    const Expr value = function(op, x.value);
    op.give(op.builder.formula(value.type().is_bool() ? Bool() : x.type, x.shape, x.order, value));
  };
}

// Before opset 7, `axis` said where the second operand's axes start.
Tensor second_operand(Operation& op, const Tensor& b) {
  if (op.opset >= 7 || !op.flag("broadcast") || op.attribute("axis") == nullptr) return b;
  Shape shape = b.shape;
  shape.resize(std::max(op.input(0).rank() - op.axis({}, op.input(0).rank()), b.rank()),
               ir::make_i32(1));
  return reshaped(op.builder, b, shape);
}

void add_binary(OperatorTable& table, const char* name, Takes takes,
                const std::function<Expr(Operation&, const Expr&, const Expr&)>& function) {
  table[name] = [=](Operation& op) {
    const Tensor& a = op.input(0);
    check_type(a.type, takes);
    const bool compares = function(op, a.value, a.value).type().is_bool();
    op.give(pointwise(op.builder, compares ? Bool() : a.type,
                      {a, second_operand(op, op.matching_input(1))},
                      [&](const Values& v) { return function(op, v[0], v[1]); }));
  };
}

void add_variadic(OperatorTable& table, const char* name, Op combine, bool averages = false) {
  table[name] = [=](Operation& op) {
    check_type(op.input(0).type, averages ? Takes::Floats : Takes::Numbers);
    std::vector<Tensor> operands;
    for (int i = 0; i < op.input_count(); ++i) operands.push_back(op.matching_input(i));
    op.give(pointwise(op.builder, operands[0].type, operands, [&](const Values& v) {
      Expr total = v[0];
      for (size_t i = 1; i < v.size(); ++i) total = ir::binary(combine, total, v[i]);
      return averages ? total / std::ssize(v) : total;
    }));
  };
}

Expr is_negative(const Expr& x) { return lt(x, like(x, 0)); }

Expr absolute(const Expr& x) {
  return x.type().is_float() ? apply(Op::Abs, x) : x.type().is_int() ? max(x, -x) : x;
}

Expr sign(const Expr& x) {
  return select(lt(like(x, 0), x), like(x, 1), select(is_negative(x), like(x, -1), x));
}

Expr sigmoid(const Expr& x) { return like(x, 1) / (apply(Op::Exp, -x) + 1); }

Expr softplus(const Expr& x) {
  return max(x, like(x, 0)) + apply(Op::Log, apply(Op::Exp, -absolute(x)) + 1);
}

Expr hard_sigmoid(const Expr& x, double slope, double offset) {
  return ir::clamp(x * like(x, slope) + like(x, offset), like(x, 0), like(x, 1));
}

Expr gelu(Operation& op, const Expr& x) {
  const Expr half = x * like(x, 0.5);
  if (op.choice("approximate", {"none", "tanh"}) == "none")
    return half * (apply(Op::Erf, x * like(x, std::sqrt(0.5))) + 1);
  const Expr inner = (x + x * x * x * like(x, 0.044715)) * like(x, std::sqrt(2 / std::numbers::pi));
  return half * (apply(Op::Tanh, inner) + 1);
}

Expr elu(const Expr& x, double alpha, const Expr& exponent) {
  return select(is_negative(x), (apply(Op::Exp, exponent) - 1) * like(x, alpha), x);
}

// ONNX rounds integer quotients towards zero, and the language rounds to leave no negative rest.
Expr divide(Operation&, const Expr& a, const Expr& b) {
  if (!a.type().is_int()) return a / b;
  const Expr is_off = ir::both(is_negative(a), ir::binary(Op::Ne, a % b, like(a, 0)));
  return select(is_off, a / b + sign(b), a / b);
}

Expr remainder(Operation& op, const Expr& a, const Expr& b) {
  const bool truncates = op.flag("fmod");
  if (a.type().is_float()) {
    const Expr is_tiny = ir::both(apply(Op::IsInf, b), lt(absolute(a), absolute(b)));
    if (truncates) return select(is_tiny, a, a - apply(Op::Trunc, a / b) * b);
    return select(is_tiny, select(is_negative(a * b), b, a), a % b);
  }
  if (truncates) return a - divide(op, a, b) * b;
  if (!a.type().is_int()) return a % b;
  return select(ir::both(is_negative(b), lt(like(a, 0), a % b)), a % b + b, a % b);
}

Expr power(const Expr& base, const Expr& exponent) {
  const std::optional<double> known = ir::as_float(convert(Float(64), exponent));
  if (known == 1) return base;
  if (known == 2) return base * base;
  if (known == 3) return base * base * base;
  if (!base.type().is_float()) {
    const Expr exact = power(convert(Float(64), base), exponent);
    return convert(base.type(), exponent.type().is_float() ? exact : apply(Op::Round, exact));
  }
  if (known == 0.5) return apply(Op::Sqrt, base);
  const Expr y = convert(base.type(), exponent);
  const Expr result = ir::binary(Op::Pow, base, y);
  if (known >= 0) return result;
  return select(ir::both(ir::eq(base, like(y, 0)), is_negative(y)), like(y, INFINITY), result);
}

void clip(Operation& op) {
  const Tensor& x = op.input(0);
  check_type(x.type, Takes::Numbers);
  Expr value = x.value;
  for (const auto& [input, name, limit] : {std::tuple(1, "min", Op::Max), {2, "max", Op::Min}}) {
    if (op.has(input)) {
      value = ir::binary(limit, value, convert(value.type(), op.scalar(input)));
    } else if (op.attribute(name) != nullptr) {
      value = ir::binary(limit, value, like(value, op.real(name, 0)));
    }
  }
  op.give(op.builder.formula(x.type, x.shape, x.order, value));
}

void cast(Operation& op, Type type) {
  // These concern only the 8-bit floats.
  op.attribute("saturate");
  op.attribute("round_mode");
  const Tensor& x = op.input(0);
  op.give(x.type == type ? x : op.builder.formula(type, x.shape, x.order, convert(type, x.value)));
}

void dropout(Operation& op) {
  for (const char* name : {"ratio", "seed", "is_test"}) op.attribute(name);
  const auto is_zero = [&](int input) { return op.constant_reals(input) == std::vector{0.0}; };
  if (op.has(2) && !is_zero(2) && !(op.has(1) && is_zero(1)))
    fail("it is in training mode. Export the model for inference.");
  const Tensor& x = op.input(0);
  op.give(x);
  op.give(op.builder.formula(op.opset < 10 ? x.type : Bool(), x.shape, x.order, ir::make_i32(1)));
}

void prelu(Operation& op) {
  const Tensor& x = op.input(0);
  check_type(x.type, Takes::Numbers);
  Tensor slope = op.matching_input(1);
  // Before opset 7, a list of slopes ran along the channels.
  if (op.opset < 7 && slope.rank() == 1 && x.rank() > 2) {
    Shape shape(x.rank() - 1, ir::make_i32(1));
    shape[0] = slope.shape[0];
    slope = reshaped(op.builder, slope, shape);
  }
  op.give(pointwise(op.builder, x.type, {x, slope},
                    [](const Values& v) { return select(is_negative(v[0]), v[0] * v[1], v[0]); }));
}

// The input, its scales and its zero points, ready to broadcast.
std::vector<Tensor> quantization_operands(Operation& op, Type integer) {
  const Tensor& x = op.input(0);
  const int64_t axis = op.integer("axis", 1), block = op.integer("block_size", 0);
  std::vector<Tensor> operands{x, op.float_input(1)};
  operands.push_back(op.has(2) ? op.input(2)
                               : op.builder.formula(integer, {}, {}, ir::make_i32(0)));
  check_type(operands[2].type, Takes::Integers);
  for (Tensor* part : {&operands[1], &operands[2]}) {
    if (element_count(part->shape) == 1) {
      *part = reshaped(op.builder, *part, {});
    } else if (block > 0) {
      Index index = axis_vars(x.rank());
      Expr& along = index[checked_axis(axis, x.rank())];
      along = along / block;
      *part = op.builder.formula(part->type, x.shape, x.order, part->at(index));
    } else {
      Shape shape(x.rank() - checked_axis(axis, x.rank()), ir::make_i32(1));
      shape[0] = x.shape[checked_axis(axis, x.rank())];
      *part = reshaped(op.builder, *part, shape);
    }
  }
  return operands;
}

void quantize(Operation& op) {
  op.attribute("saturate");
  const int64_t code = op.integer("output_dtype", 0);
  const Type type = op.has(2) ? op.input(2).type : code == 0 ? UInt(8) : type_from_code(code);
  op.give(pointwise(op.builder, type, quantization_operands(op, type), [&](const Values& v) {
    const Expr steps = convert(v[1].type(), v[0]) / v[1];
    return convert(type, apply(Op::Round, steps) + convert(v[1].type(), v[2]));
  }));
}

void dequantize(Operation& op) {
  check_type(op.input(0).type, Takes::Integers);
  const int64_t code = op.integer("output_dtype", 0);
  op.give(pointwise(op.builder, code == 0 ? op.input(1).type : type_from_code(code),
                    quantization_operands(op, op.input(0).type), [](const Values& v) {
                      return (convert(v[1].type(), v[0]) - convert(v[1].type(), v[2])) * v[1];
                    }));
}

void add_activations(OperatorTable& table) {
  const auto add = [&](const char* name, Expr (*function)(Operation&, const Expr&)) {
    add_unary(table, name, Takes::Floats, function);
  };
  add_unary(table, "Relu", Takes::Numbers,
            [](Operation&, const Expr& x) { return max(x, like(x, 0)); });
  add("LeakyRelu", [](Operation& op, const Expr& x) {
    return select(is_negative(x), x * like(x, op.real("alpha", 0.01)), x);
  });
  add("ThresholdedRelu", [](Operation& op, const Expr& x) {
    return select(lt(like(x, op.real("alpha", 1)), x), x, like(x, 0));
  });
  add("Elu", [](Operation& op, const Expr& x) { return elu(x, op.real("alpha", 1), x); });
  add("Celu", [](Operation& op, const Expr& x) {
    return elu(x, op.real("alpha", 1), x / like(x, op.real("alpha", 1)));
  });
  add("Selu", [](Operation& op, const Expr& x) {
    return elu(x, op.real("alpha", 1.67326319217681884765625), x) *
           like(x, op.real("gamma", 1.05070102214813232421875));
  });
  add("Sigmoid", [](Operation&, const Expr& x) { return sigmoid(x); });
  add("Swish",
      [](Operation& op, const Expr& x) { return x * sigmoid(x * like(x, op.real("alpha", 1))); });
  add("HardSigmoid", [](Operation& op, const Expr& x) {
    return hard_sigmoid(x, op.real("alpha", 0.2), op.real("beta", 0.5));
  });
  add("HardSwish", [](Operation&, const Expr& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); });
  add("Softplus", [](Operation&, const Expr& x) { return softplus(x); });
  add("Softsign", [](Operation&, const Expr& x) { return x / (absolute(x) + 1); });
  add("Mish", [](Operation&, const Expr& x) { return x * apply(Op::Tanh, softplus(x)); });
  add("Gelu", gelu);
  add("Shrink", [](Operation& op, const Expr& x) {
    return select(lt(like(x, op.real("lambd", 0.5)), absolute(x)),
                  x - sign(x) * like(x, op.real("bias", 0)), like(x, 0));
  });
  table["PRelu"] = prelu;
  table["Clip"] = clip;
}

void add_functions(OperatorTable& table) {
  constexpr std::pair<const char*, Op> kOnFloats[] = {
      {"Acos", Op::Acos},   {"Acosh", Op::Acosh}, {"Asin", Op::Asin},   {"Asinh", Op::Asinh},
      {"Atan", Op::Atan},   {"Atanh", Op::Atanh}, {"Ceil", Op::Ceil},   {"Cos", Op::Cos},
      {"Cosh", Op::Cosh},   {"Erf", Op::Erf},     {"Exp", Op::Exp},     {"Floor", Op::Floor},
      {"IsNaN", Op::IsNan}, {"Log", Op::Log},     {"Round", Op::Round}, {"Sin", Op::Sin},
      {"Sinh", Op::Sinh},   {"Sqrt", Op::Sqrt},   {"Tan", Op::Tan},     {"Tanh", Op::Tanh}};
  const auto add_op = [&](const char* name, Takes takes, Op function) {
    add_unary(table, name, takes, [=](Operation&, const Expr& x) { return apply(function, x); });
  };
  for (const auto& [name, function] : kOnFloats) add_op(name, Takes::Floats, function);
  add_op("Neg", Takes::Numbers, Op::Neg);
  add_op("Not", Takes::Bools, Op::Not);
  add_op("BitwiseNot", Takes::Integers, Op::BitNot);
  add_unary(table, "Abs", Takes::Numbers, [](Operation&, const Expr& x) { return absolute(x); });
  add_unary(table, "Sign", Takes::Numbers, [](Operation&, const Expr& x) { return sign(x); });
  add_unary(table, "Reciprocal", Takes::Floats,
            [](Operation&, const Expr& x) { return like(x, 1) / x; });
  add_unary(table, "IsInf", Takes::Floats, [](Operation& op, const Expr& x) {
    const Expr counts = select(is_negative(x), ir::make_bool(op.flag("detect_negative", true)),
                               ir::make_bool(op.flag("detect_positive", true)));
    return ir::both(apply(Op::IsInf, x), counts);
  });
}

void add_arithmetic(OperatorTable& table) {
  const auto add = [&](const char* name, Takes takes, Op function, bool swaps = false) {
    add_binary(table, name, takes, [=](Operation&, const Expr& a, const Expr& b) {
      return swaps ? ir::binary(function, b, a) : ir::binary(function, a, b);
    });
  };
  add("Add", Takes::Numbers, Op::Add);
  add("Sub", Takes::Numbers, Op::Sub);
  add("Mul", Takes::Numbers, Op::Mul);
  add("Equal", Takes::Anything, Op::Eq);
  add("Less", Takes::Numbers, Op::Lt);
  add("LessOrEqual", Takes::Numbers, Op::Le);
  add("Greater", Takes::Numbers, Op::Lt, true);
  add("GreaterOrEqual", Takes::Numbers, Op::Le, true);
  add("And", Takes::Bools, Op::And);
  add("Or", Takes::Bools, Op::Or);
  add("Xor", Takes::Bools, Op::Ne);
  add("BitwiseAnd", Takes::Integers, Op::BitAnd);
  add("BitwiseOr", Takes::Integers, Op::BitOr);
  add("BitwiseXor", Takes::Integers, Op::BitXor);
  add_binary(table, "BitShift", Takes::Integers, [](Operation& op, const Expr& a, const Expr& b) {
    const Op shift = op.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? Op::Shl : Op::Shr;
    // A negative count shifts every bit out, as a large one does.
    return ir::make(shift, a.type(), {a, convert(UInt(b.type().bits()), b)});
  });
  add_binary(table, "Div", Takes::Numbers, divide);
  add_binary(table, "Mod", Takes::Numbers, remainder);
  add_variadic(table, "Max", Op::Max);
  add_variadic(table, "Min", Op::Min);
  add_variadic(table, "Sum", Op::Add);
  add_variadic(table, "Mean", Op::Add, true);
  table["Pow"] = [](Operation& op) {
    check_type(op.input(0).type, Takes::Numbers);
    op.give(pointwise(op.builder, op.input(0).type, {op.input(0), second_operand(op, op.input(1))},
                      [](const Values& v) { return power(v[0], v[1]); }));
  };
  table["Where"] = [](Operation& op) {
    check_type(op.input(0).type, Takes::Bools);
    if (op.input(1).type != op.input(2).type) fail("its two choices differ in type.");
    op.give(pointwise(op.builder, op.input(1).type, {op.input(0), op.input(1), op.input(2)},
                      [](const Values& v) { return select(v[0], v[1], v[2]); }));
  };
}

}  // namespace

void add_pointwise(OperatorTable& table) {
  add_activations(table);
  add_functions(table);
  add_arithmetic(table);
  table["Identity"] = [](Operation& op) { op.give(op.input(0)); };
  table["Dropout"] = dropout;
  table["Cast"] = [](Operation& op) { cast(op, type_from_code(op.integer("to"))); };
  table["CastLike"] = [](Operation& op) { cast(op, op.input(1).type); };
  table["QuantizeLinear"] = quantize;
  table["DequantizeLinear"] = dequantize;
}

}  // namespace bromide::network
