#include "lower/program.h"

#include "ir/build.h"
#include "support/text.h"

namespace bromide::lower {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

Check& Check::operator<<(const std::string& words) {
  text.back() += words;
  return *this;
}

Check& Check::operator<<(const Expr& value) {
  details.push_back(value);
  text.emplace_back();
  return *this;
}

Check& Check::operator<<(const analysis::Box& box) {
  *this << "[";
  for (size_t d = 0; d < box.size(); ++d)
    *this << (d > 0 ? ", " : "") << box[d].lo << ".." << box[d].hi;
  return *this << "]";
}

Program::Program(schedule::Scheduled applied, const Options& options)
    : options(options),
      scheduled(std::move(applied)),
      pipeline(scheduled.pipeline),
      values(pipeline, simplify) {}

Check& Program::check(const Expr& condition) {
  return checks.emplace_back(Check{.condition = simplify(condition)});
}

Expr Program::resolve(const Expr& e) {
  return simplify(ir::rewrite(e, [](const Expr& node) { return node; }, shapes));
}

analysis::Box Program::box_of(const std::string& buffer) {
  if (const auto window = windows.find(buffer); window != windows.end()) return window->second;
  const ir::Input* input = pipeline.find_input(buffer);
  const ir::Constant* constant = pipeline.find_constant(buffer);
  const size_t rank = input != nullptr      ? input->dims.size()
                      : constant != nullptr ? constant->extents.size()
                                            : pipeline.find_output(buffer)->dims.size();
  analysis::Box box;
  for (int64_t d = 0; d < static_cast<int64_t>(rank); ++d) {
    const Expr min = resolve(ir::make_symbol(Op::BufferMin, Int(32), buffer, d));
    const Expr extent = resolve(ir::make_symbol(Op::BufferExtent, Int(32), buffer, d));
    box.push_back({min, simplify(min + extent - 1)});
  }
  return box;
}

std::string Program::fresh(const std::string& base) {
  while (true) {
    std::string name = concat(base, '#', names_++);
    if (pipeline.find_input(name) == nullptr && pipeline.find_param(name) == nullptr &&
        pipeline.find_constant(name) == nullptr && !scheduled.funcs.contains(name)) {
      return name;
    }
  }
}

Expr Program::counter(const std::string& base, const Expr& extent) {
  const Expr var = ir::make_var(fresh(base));
  const auto limit = simplify.upper_limit(extent);
  simplify.assume(var, {0, limit ? std::max<int64_t>(*limit - 1, 0) : analysis::Range::kHighest});
  return var;
}

Expr Program::host_value(const std::string& base, const Expr& value, int deepest_inline) {
  if (value->depth <= deepest_inline) return value;
  const Expr symbol = ir::make_symbol(Op::Param, value.type(), fresh(base));
  simplify.assume(symbol, simplify.range(value), simplify.congruence(value));
  host_values[symbol->name] = value;
  return symbol;
}

Stmt Program::simplified(const Stmt& original) {
  const Stmt s = ir::map_own_exprs(original, [&](const Expr& e) { return simplify(e); });
  if (s->kind == StmtKind::If) {
    if (ir::is_const(s->exprs[0], 0))
      return s->body.size() > 1 ? simplified(s->body[1]) : ir::make_block({});
    if (ir::is_const(s->exprs[0], 1)) return simplified(s->body[0]);
  }
  if (s->kind == StmtKind::For) {
    const auto extent = ir::as_int(s->exprs[0]);
    if (extent && *extent <= 0) return ir::make_block({});
    // The GPU's loops also say where their body runs.
    if (extent == 1 && s->loop != ir::LoopKind::GpuBlock && s->loop != ir::LoopKind::GpuThread) {
      ir::Substitution first({{s->name, ir::make_i32(0)}});
      const bool is_known = ir::is_const(simplify(ir::make_var(s->name)), 0);
      return simplified(is_known ? s->body[0] : ir::map_exprs(s->body[0], [&](const Expr& e) {
        return first(e);
      }));
    }
  }
  if (const auto stores = ir::as_int(s->predicate)) {
    ir::StmtNode plain = *s;
    plain.predicate = {};
    return *stores != 0 ? ir::make_stmt(std::move(plain)) : ir::make_block({});
  }
  const Stmt result = ir::map_children(s, [&](const Stmt& child) { return simplified(child); });
  bool does_nothing = !result->body.empty();
  for (const Stmt& child : result->body) does_nothing = does_nothing && child->is_empty();
  return does_nothing ? ir::make_block({}) : result;
}

Expr kernel_stride(const std::string& argument, int dimension, rt::Place place, Type type) {
  const int band = place == rt::Place::Host ? 1 : 2;
  return ir::make_symbol(Op::BufferStride, type, argument, band * ir::kMaxRank + dimension);
}

std::optional<rt::Place> place_of_stride(const Expr& stride) {
  const int64_t band = stride->index / ir::kMaxRank;
  if (band == 0) return std::nullopt;
  return band == 1 ? rt::Place::Host : rt::Place::Device;
}

std::map<std::string, int> argument_positions(const ir::Pipeline& pipeline) {
  std::map<std::string, int> positions;
  int next = 0;
  for (const ir::Input& input : pipeline.inputs) positions[input.name] = next++;
  for (const ir::Param& param : pipeline.params) positions[param.name] = next++;
  for (const ir::Output& output : pipeline.outputs) {
    const ir::Func& func = *pipeline.find_func(output.func);
    positions[func.name] = next;
    for (int i = 0; i < func.tuple_size(); ++i)
      positions.emplace(ir::output_buffer_name(func, i), next++);
  }
  return positions;
}

void vary_loop(analysis::IntervalAnalysis& intervals, const Stmt& loop) {
  intervals.vary(loop->name, {ir::make_i32(0), intervals.of(loop->exprs[0] - 1).hi});
}

Expr clamp_into(Program& program, const Expr& position, const Expr& extent) {
  const Expr zero = ir::make_i32(0);
  const bool inside_top = program.simplify.proves(ir::le(position, max(extent - 1, zero)));
  return program.simplify(max(inside_top ? position : min(position, extent - 1), zero));
}

std::optional<int64_t> constant_bytes(const Storage& storage) {
  int64_t bytes = 0;
  for (const Type type : storage.types) bytes += type.bytes();
  for (const Expr& extent : storage.extents) {
    const auto count = ir::as_int(extent);
    if (!count || __builtin_mul_overflow(bytes, *count, &bytes)) return std::nullopt;
  }
  return bytes;
}

bool mentions(const Program& program, const Expr& e, FunctionRef<bool(const Expr&)> matches) {
  std::set<std::string> seen;
  for (std::vector<Expr> open{e}; !open.empty();) {
    const Expr next = std::move(open.back());
    open.pop_back();
    const bool found = ir::any_node(next, [&](const Expr& node) {
      const auto named =
          node.op() == Op::Param ? program.host_values.find(node->name) : program.host_values.end();
      if (named != program.host_values.end() && seen.insert(node->name).second)
        open.push_back(named->second);
      return matches(node);
    });
    if (found) return true;
  }
  return false;
}

bool host_can_compute_all(const Expr& e) {
  return !ir::any_node(e, [](const Expr& node) { return !analysis::host_can_compute(node.op()); });
}

}  // namespace bromide::lower
