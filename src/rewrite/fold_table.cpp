#include "rewrite/fold_table.h"

#include <bromide/error.h>

#include <algorithm>

#include "analysis/calls.h"
#include "analysis/fold.h"
#include "analysis/inliner.h"
#include "analysis/value_bounds.h"
#include "ir/build.h"
#include "rewrite/edit.h"
#include "support/text.h"

namespace bromide::rewrite {
namespace {

using ir::Expr;
using ir::Op;

bool is_open(const Expr& e) {
  return (e.op() >= Op::Param && e.op() <= Op::BufferStride) || e.op() == Op::Undef ||
         e.op() == Op::Print || e.op() == Op::Random;
}

// The Func and all that it reads, or nothing if any of them is not constant.
std::set<std::string> constant_sources(const ir::Pipeline& pipeline, const ir::Func& func) {
  std::set<std::string> sources{func.name};
  for (auto source = pipeline.funcs.rbegin(); source != pipeline.funcs.rend(); ++source) {
    if (!sources.contains(source->name)) continue;
    const std::vector<Expr>& values = source->stages[0].values;
    const auto depends_on_call = [](const Expr& value) { return ir::any_node(value, &is_open); };
    if (source->has_updates() || std::any_of(values.begin(), values.end(), depends_on_call))
      return {};
    sources.merge(analysis::callees(*source));
  }
  const auto is_input = [&](const std::string& name) {
    return pipeline.find_input(name) != nullptr;
  };
  return std::any_of(sources.begin(), sources.end(), is_input) ? std::set<std::string>{} : sources;
}

Expr element_at(const ir::Constant& constant, const Expr& call) {
  int64_t position = 0;
  for (size_t d = call->args.size(); d-- > 0;) {
    const int64_t offset = ir::as_int(call[d]).value_or(INT32_MIN) - constant.mins[d];
    if (offset < 0 || offset >= constant.extents[d]) return call;
    position = position * constant.extents[d] + offset;
  }
  return analysis::element_of(constant, position);
}

// Stays open where the value reads beyond a constant buffer.
Expr evaluated(const ir::Pipeline& pipeline, const Expr& value, const ir::Bindings& point) {
  return ir::rewrite(value, [&](const Expr& e) {
    if (e.op() == Op::Var) return point.at(e->name);
    if (e.op() == Op::Call) return element_at(*pipeline.find_constant(e->name), e);
    if (e.op() == Op::Likely || e.op() == Op::StrictFloat || e.op() == Op::PromiseClamped)
      return e[0];
    if (e.op() == Op::Select && ir::as_int(e[0])) return e[ir::is_const(e[0], 0) ? 2 : 1];
    return analysis::fold(e);
  });
}

void append(std::string& bytes, const Expr& value) {
  const Type type = value.type();
  const Expr bits = type.is_float()
                        ? analysis::fold(ir::make(Op::Reinterpret, UInt(type.bits()), {value}))
                        : value;
  const auto word = static_cast<uint64_t>(*ir::as_int(bits));
  for (int byte = 0; byte < type.bytes(); ++byte) bytes += static_cast<char>(word >> 8 * byte);
}

ir::Constant empty_table(const ir::Func& func) {
  ir::Constant table;
  int64_t points = 1;
  for (const ir::FuncDim& dim : func.dims) {
    analysis::Simplifier simplify;
    const auto min = ir::as_int(dim.bound_min ? simplify(dim.bound_min) : Expr());
    const auto extent = ir::as_int(dim.bound_extent ? simplify(dim.bound_extent) : Expr());
    if (!min || !extent || *extent < 1 || (points *= *extent) > kLargestTable ||
        *min + *extent > INT32_MAX) {
      throw CompileError(concat("'", func.name, "' needs a constant region of 1 to ", kLargestTable,
                                " points. Give it one with bound()."));
    }
    table.mins.push_back(static_cast<int>(*min));
    table.extents.push_back(static_cast<int>(*extent));
  }
  return table;
}

}  // namespace

bool is_constant_func(const ir::Pipeline& pipeline, const ir::Func& func) {
  return !constant_sources(pipeline, func).empty();
}

void fold_table(ir::Pipeline& pipeline, const std::string& name) {
  ir::Func& func = func_named(pipeline, name);
  const std::set<std::string> sources = constant_sources(pipeline, func);
  if (sources.empty()) {
    throw CompileError(concat("'", name,
                              "' depends on an input, a parameter, a size or an update, so it "
                              "is no constant table. inline_updates() can remove short updates."));
  }
  const ir::Constant region = empty_table(func);
  analysis::Simplifier simplify;
  analysis::Inliner inliner(simplify);
  for (const ir::Func& source : pipeline.funcs) {
    if (sources.contains(source.name) && source.name != name) inliner.add(source);
  }
  int64_t points = 1;
  for (const int extent : region.extents) points *= extent;
  ir::Definition& definition = func.stages[0];
  for (Expr& value : definition.values) {
    const Expr whole = inliner(value);
    ir::Constant table = region;
    table.name = unused_name(pipeline, name + "_table");
    table.type = value.type();
    std::string bytes;
    for (int64_t i = 0; i < points; ++i) {
      ir::Bindings point;
      for (int64_t d = 0, rest = i; d < func.rank(); rest /= table.extents[d++])
        point[func.dims[d].var] = ir::make_i32(table.mins[d] + rest % table.extents[d]);
      const Expr element = evaluated(pipeline, whole, point);
      if (element.op() != Op::Const) {
        throw CompileError(
            concat("'", name, "' reads beyond a constant buffer. Give it a smaller bound()."));
      }
      append(bytes, element);
    }
    table.bytes = std::make_shared<const std::string>(std::move(bytes));
    value = ir::make_call(table.type, table.name, definition.args);
    pipeline.constants.push_back(std::move(table));
  }
}

}  // namespace bromide::rewrite
