#include "analysis/calls.h"
#include "analysis/estimator.h"
#include "analysis/fold.h"
#include "ir/build.h"
#include "ir/print.h"
#include "lower/passes.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;

struct Promise {
  Expr symbol, value;
  bool is_assumption = false;
};

Expr shape(Op op, const std::string& buffer, size_t dimension) {
  return ir::make_symbol(op, Int(32), buffer, static_cast<int64_t>(dimension));
}

class Resolver {
 public:
  explicit Resolver(Program& program) : program_(program), pipeline_(program.pipeline) {}

  void run() {
    collect();
    // Constants come first, so that the other promises and the sizes profit from them.
    for (const Promise& promise : promises_) {
      if (ir::as_int(promise.value)) program_.shapes.emplace(promise.symbol, promise.value);
    }
    const ir::ExprMap<Expr> constants = program_.shapes;
    ir::ExprMap<Expr> memo = constants;
    for (const Promise& promise : promises_) {
      const Expr value = with_sizes(promise.value);
      add_check(promise, value);
      program_.shapes.emplace(promise.symbol,
                              ir::rewrite(value, [](const Expr& e) { return e; }, memo));
    }
    for (const auto& [size, extent] : sizes_) {
      const auto known = program_.shapes.find(extent);
      program_.shapes.emplace(size, known != program_.shapes.end() ? Expr(known->second) : extent);
    }
    for (const ir::Param& param : pipeline_.params) check_range(param);
    for (const ir::Requirement& requirement : pipeline_.requirements) add_check(requirement);
    for (ir::Func& func : pipeline_.funcs) resolve(func);
  }

 private:
  void collect() {
    for (const ir::Constant& constant : pipeline_.constants) {
      int64_t stride = 1;
      for (size_t d = 0; d < constant.extents.size(); stride *= constant.extents[d++]) {
        program_.shapes[shape(Op::BufferMin, constant.name, d)] = ir::make_i32(constant.mins[d]);
        program_.shapes[shape(Op::BufferExtent, constant.name, d)] =
            ir::make_i32(constant.extents[d]);
        program_.shapes[shape(Op::BufferStride, constant.name, d)] = ir::make_i32(stride);
      }
    }
    for (const ir::Input& input : pipeline_.inputs) collect(input.name, input.name, input.dims);
    for (const ir::Output& output : pipeline_.outputs) {
      const ir::Func& func = *pipeline_.find_func(output.func);
      std::vector<ir::BufferDim> dims = output.dims;
      for (size_t d = 0; d < dims.size(); ++d) {
        for (const Op op : {Op::BufferMin, Op::BufferExtent}) {
          const bool is_min = op == Op::BufferMin;
          const Expr& bound = is_min ? func.dims[d].bound_min : func.dims[d].bound_extent;
          Expr& promised = is_min ? dims[d].min : dims[d].extent;
          if (bound && promised) promises_.push_back({shape(op, func.name, d), promised});
          if (bound) promised = bound;
          for (int i = 1; i < func.tuple_size(); ++i) {
            promises_.push_back(
                {shape(op, ir::output_buffer_name(func, i), d), shape(op, func.name, d)});
          }
        }
      }
      collect(func.name, ir::output_buffer_name(func, 0), dims);
    }
  }

  void collect(const std::string& name, const std::string& argument,
               const std::vector<ir::BufferDim>& dims) {
    const auto assumed = program_.options.buffers.find(argument);
    const BufferAssumption layout =
        assumed != program_.options.buffers.end() ? assumed->second : BufferAssumption{};
    for (size_t d = 0; d < dims.size(); ++d) {
      const Expr extent = shape(Op::BufferExtent, name, d);
      program_.simplify.assume(extent, {0, analysis::Range::kHighest});
      if (dims[d].min) {
        promises_.push_back({shape(Op::BufferMin, name, d), dims[d].min});
      } else if (layout.zero_mins) {
        promises_.push_back({shape(Op::BufferMin, name, d), ir::make_i32(0), true});
      }
      const Expr& promised = dims[d].extent;
      if (promised && promised.op() == Op::Size &&
          analysis::defining_extent(pipeline_, promised->name) == extent) {
        sizes_[promised] = extent;
      } else if (promised) {
        promises_.push_back({extent, promised});
      }
      if (layout.layout.packed == 2 && layout.layout.order[0] == static_cast<int>(d)) {
        promises_.push_back({extent, ir::make_i32(layout.interleaved_channels), true});
      }
      if (dims[d].stride) promises_.push_back({shape(Op::BufferStride, name, d), dims[d].stride});
    }
  }

  Expr with_sizes(const Expr& e) {
    return ir::rewrite(e, [&](const Expr& node) {
      if (node.op() == Op::Size) return analysis::defining_extent(pipeline_, node->name);
      const bool of_constant = node.op() >= Op::BufferMin && node.op() <= Op::BufferStride &&
                               pipeline_.find_constant(node->name) != nullptr;
      return of_constant ? program_.shapes.at(node) : node;
    });
  }

  void add_check(const Promise& promise, Expr value) {
    const Expr& symbol = promise.symbol;
    const bool is_input = pipeline_.find_input(symbol->name) != nullptr;
    Expr holds = ir::eq(symbol, value);
    if (symbol.op() == Op::BufferExtent && !is_input) {
      // An output of w - 2 columns is empty for an input of one.
      holds = ir::eq(symbol, max(value, ir::make_i32(0)));
    } else if (symbol.op() == Op::BufferStride) {
      const Expr extent = shape(Op::BufferExtent, symbol->name, static_cast<size_t>(symbol->index));
      holds = ir::either(holds, ir::le(extent, ir::make_i32(1)));
    }
    Check& check = program_.check(holds);
    check.is_assumption = promise.is_assumption;
    check << concat(is_input ? "input '" : "output '", symbol->name, "' has the ",
                    ir::op_name(symbol.op()), ' ')
          << symbol << concat(" in dimension ", symbol->index, ", but the pipeline needs ")
          << value;
    if (!ir::as_int(promise.value)) check << concat(" (", ir::to_string(promise.value), ')');
    check << ". Pass a buffer of that shape.";
  }

  void add_check(const ir::Requirement& requirement) {
    Check& check = program_.check(program_.resolve(requirement.condition));
    check << "a requirement of the pipeline fails:";
    for (const Expr& item : requirement.items) {
      if (item.op() != Op::Text) check << " " << program_.resolve(item);
      if (item.op() == Op::Text && !item->name.empty()) check << " " << item->name;
    }
  }

  void check_range(const ir::Param& param) {
    const Expr value = ir::make_symbol(Op::Param, param.type, param.name);
    for (const bool is_lowest : {true, false}) {
      const Expr& declared = is_lowest ? param.lowest : param.highest;
      if (!declared) continue;
      const Expr limit = program_.resolve(ir::cast(param.type, declared));
      // Built unsimplified, since the simplifier is about to take the range for granted.
      Check& check = program_.checks.emplace_back(
          Check{is_lowest ? ir::le(limit, value) : ir::le(value, limit)});
      check << concat("parameter '", param.name, "' is ") << value
            << (is_lowest ? ", but must be at least " : ", but must be at most ") << limit << ".";
    }
    const auto lowest = ir::as_int(param.lowest);
    const auto highest = ir::as_int(param.highest);
    if (lowest && highest && param.type != UInt(64))
      program_.simplify.assume(value, {*lowest, *highest});
  }

  void resolve(schedule::StageSchedule& stage) {
    for (schedule::Split& split : stage.splits) split.factor = program_.resolve(split.factor);
    for (schedule::Specialization& special : stage.specializations) {
      special.condition = program_.resolve(special.condition);
      resolve(special.schedule);
    }
  }

  void resolve(ir::Func& func) {
    for (ir::FuncDim& dim : func.dims) {
      dim.bound_min = program_.resolve(dim.bound_min);
      dim.bound_extent = program_.resolve(dim.bound_extent);
    }
    for (ir::Definition& stage : func.stages) {
      analysis::map_definition(stage, [&](const Expr& e) { return program_.resolve(e); });
      for (ir::DomainVar& var : stage.domain.vars) {
        var.min = program_.resolve(var.min);
        var.extent = program_.resolve(var.extent);
      }
    }
    for (schedule::StageSchedule& stage : program_.scheduled.funcs.at(func.name).stages)
      resolve(stage);
  }

  Program& program_;
  ir::Pipeline& pipeline_;
  std::vector<Promise> promises_;
  ir::ExprMap<Expr> sizes_;
};

}  // namespace

void resolve_shapes(Program& program) { Resolver(program).run(); }

}  // namespace bromide::lower
