#include <algorithm>

#include "analysis/calls.h"
#include "ir/build.h"
#include "lower/accesses.h"
#include "lower/clamp_vectors.h"
#include "lower/passes.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Memory;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

constexpr int kVectorBytes = 16, kVectorsInLine = 8;

class Flattener {
 public:
  explicit Flattener(Program& program)
      : program_(program),
        simplify_(program.simplify),
        positions_(argument_positions(program.pipeline)) {
    for (auto& [name, storage] : program.storage) {
      if (storage.kind == Storage::Kind::Internal) pad_rows(storage);
      for (size_t element = 0; element < storage.types.size(); ++element)
        add_buffer(name, storage, element);
    }
  }

  Stmt visit(const Stmt& s) {
    if (s->kind == StmtKind::Launch) {
      place_ = s->loop == ir::LoopKind::GpuBlock ? rt::Place::Device : rt::Place::Host;
      memo_.clear();
    }
    if (s->kind == StmtKind::Provide) return store(s);
    const Stmt result =
        ir::map_children(ir::map_own_exprs(s, [&](const Expr& e) { return flattened(e); }),
                         [&](const Stmt& child) { return visit(child); });
    return s->kind == StmtKind::Realize ? allocate(s->name, result->body[0]) : result;
  }

 private:
  // Rows that start on a vector's boundary can be read and written by vectors.
  void pad_rows(Storage& storage) {
    if (!program_.options.device.is_gpu() || !has_padded_rows(storage)) return;
    int narrowest = kVectorBytes;
    for (const Type type : storage.types) narrowest = std::min(narrowest, type.bytes());
    const int lanes = kVectorBytes / narrowest;
    Expr vectors = (storage.extents[0] + (lanes - 1)) / lanes;
    // Long rows start on a cache line, so that a warp's stores fill whole lines.
    if (!ir::as_int(storage.extents[0])) {
      vectors = ir::select(ir::lt(vectors, ir::make_i32(8 * kVectorsInLine)), vectors,
                           ir::round_up(vectors, kVectorsInLine));
    }
    storage.extents[0] = simplify_(vectors * lanes);
  }

  std::string argument_name(const Storage& storage, size_t element) const {
    if (storage.kind == Storage::Kind::Input) return storage.label;
    return ir::output_buffer_name(*program_.pipeline.find_func(storage.label),
                                  static_cast<int>(element));
  }

  BufferAssumption assumption(const std::string& argument) const {
    const auto found = program_.options.buffers.find(argument);
    return found != program_.options.buffers.end() ? found->second : BufferAssumption{};
  }

  void add_buffer(const std::string& name, const Storage& storage, size_t element) {
    FlatBuffer buffer{
        .label = storage.label, .type = storage.types[element], .memory = storage.memory};
    if (storage.kind == Storage::Kind::Constant) {
      const ir::Pipeline& pipeline = program_.pipeline;
      buffer.ref = {rt::BufferRef::Kind::Constant,
                    static_cast<int>(pipeline.find_constant(name) - pipeline.constants.data())};
      // Nothing pads a constant, so a vector could reach past its end.
      if (pipeline.find_constant(name)->bytes->size() % kVectorBytes != 0)
        buffer.alignment = buffer.type.bytes();
    } else if (storage.kind == Storage::Kind::Internal) {
      buffer.ref.kind = rt::BufferRef::Kind::Temporary;
    } else {
      const std::string argument = argument_name(storage, element);
      buffer.ref.index = positions_.at(storage.label) + static_cast<int>(element);
      buffer.alignment = std::max(assumption(argument).layout.alignment, buffer.type.bytes());
      const ir::Func* func = program_.pipeline.find_func(name);
      buffer.keeps_contents = func != nullptr && func->stages[0].values[element].op() == Op::Undef;
    }
    const std::string flat = element == 0 ? name : program_.fresh(storage.label);
    names_[name].push_back(flat);
    program_.buffers.emplace(flat, std::move(buffer));
  }

  Type index_type(const Storage& storage) const {
    const bool is_dense =
        storage.kind == Storage::Kind::Internal || storage.kind == Storage::Kind::Constant;
    if (is_dense && constant_bytes(storage).value_or(INT64_MAX) <= kLargestNarrowBuffer)
      return Int(32);
    return program_.options.wide_indices && storage.memory == Memory::Global ? Int(64) : Int(32);
  }

  std::vector<Expr> argument_strides(const Storage& storage, size_t element) {
    const std::string argument = argument_name(storage, element);
    const BufferAssumption assumed = assumption(argument);
    const Type type = index_type(storage);
    const int multiple =
        place_ == rt::Place::Device ? assumed.layout.alignment / storage.types[element].bytes() : 1;
    std::vector<Expr> strides;
    for (size_t d = 0; d < storage.extents.size(); ++d) {
      strides.push_back(kernel_stride(argument, static_cast<int>(d), place_, type));
      simplify_.assume(strides.back(), {}, {std::max(multiple, 1), 0});
    }
    if (assumed.layout.packed >= 1 && !strides.empty())
      strides[assumed.layout.order[0]] = ir::make_int(type, 1);
    if (assumed.layout.packed >= 2)
      strides[assumed.layout.order[1]] = ir::make_int(type, assumed.interleaved_channels);
    if (type == Int(32)) assume_narrow(argument, storage);
    return strides;
  }

  void assume_narrow(const std::string& argument, const Storage& storage) {
    Expr span = ir::make_int(Int(64), 0);
    for (size_t d = 0; d < storage.extents.size(); ++d) {
      const Expr stride = kernel_stride(argument, static_cast<int>(d), place_, Int(64));
      span = span +
             max(stride, -stride) * ir::cast(Int(64), max(storage.extents[d] - 1, ir::make_i32(0)));
    }
    Check& check = program_.check(ir::le(span, ir::make_int(Int(64), kLargestNarrowBuffer)));
    check.is_assumption = true;
    check << concat("'", argument, "' is too large for 32-bit indices");
  }

  const std::vector<Expr>& strides_of(const std::string& name, size_t element) {
    const auto [entry, is_new] = strides_.try_emplace({names_.at(name)[element], place_});
    if (!is_new) return entry->second;
    const Storage& storage = program_.storage.at(name);
    if (storage.kind == Storage::Kind::Input || storage.kind == Storage::Kind::Output) {
      return entry->second = argument_strides(storage, element);
    }
    Expr stride = ir::make_int(index_type(storage), 1);
    for (const Expr& extent : storage.extents) {
      entry->second.push_back(stride);
      stride = simplify_(stride * ir::cast(stride.type(), extent));
      // As one symbol, the host multiplies it out and kernels see a plain stride.
      if (ir::as_int(stride) || !ir::is_uniform(stride)) continue;
      stride = program_.host_value(storage.label + ".stride", stride, 0);
      program_.strides.insert(stride);
    }
    return entry->second;
  }

  Expr address(const std::string& name, size_t element, const Coordinates& at) {
    const Type type = index_type(program_.storage.at(name));
    const std::vector<Expr>& strides = strides_of(name, element);
    Expr sum = ir::make_int(type, 0);
    for (size_t d = 0; d < at.size(); ++d) {
      const Expr position = simplify_(at[d]);
      const analysis::Linear& form = simplify_.linear(position);
      sum = sum + (form.fits(Int(32)) ? form.to_expr(type) : ir::cast(type, position)) * strides[d];
    }
    return simplify_(sum);
  }

  Expr flattened(const Expr& root) {
    const auto rule = [&](const Expr& e) {
      if (e.op() != Op::Call) return e;
      const auto element = static_cast<size_t>(e->index);
      return ir::make(
          {Op::Load, e.type(), {address(e->name, element, e->args)}, names_.at(e->name)[element]});
    };
    return simplify_(ir::rewrite(root, rule, memo_));
  }

  Stmt allocate(const std::string& name, Stmt body) {
    const Storage& storage = program_.storage.at(name);
    const Type type = storage.memory == Memory::Private ? Int(32) : Int(64);
    Expr count = ir::make_int(type, 1);
    for (const Expr& extent : storage.extents)
      count = count * ir::cast(type, max(extent, ir::make_i32(0)));
    if (storage.needed) count = ir::select(storage.needed, count, ir::make_int(type, 0));
    for (size_t element = 0; element < storage.types.size(); ++element) {
      body = make_allocate(names_.at(name)[element], simplify_(count), body);
    }
    return body;
  }

  Stmt make_allocate(const std::string& flat, const Expr& count, const Stmt& body) const {
    const FlatBuffer& buffer = program_.buffers.at(flat);
    return ir::make_stmt({.kind = StmtKind::Allocate,
                          .name = flat,
                          .exprs = {count},
                          .body = {body},
                          .label = buffer.label,
                          .memory = buffer.memory,
                          .type = buffer.type});
  }

  Stmt store(const Stmt& provide) {
    std::vector<Stmt> before;
    std::vector<std::string> temporaries;
    // The elements of a tuple change at once, so what reads them is evaluated before any store.
    const auto evaluated = [&](const Expr& e) {
      const Expr value = flattened(e);
      if (provide->exprs.size() == static_cast<size_t>(provide->rank) + 1 || provide->atomic ||
          !analysis::calls(e, provide->name)) {
        return value;
      }
      const std::string& name = temporaries.emplace_back(program_.fresh("next"));
      program_.buffers[name] = {
          .label = provide->label, .type = e.type(), .memory = Memory::Private};
      before.push_back(ir::make_stmt({.kind = StmtKind::Store,
                                      .name = name,
                                      .exprs = {ir::make_i32(0), value},
                                      .label = provide->label}));
      return ir::make({Op::Load, e.type(), {ir::make_i32(0)}, name});
    };
    Coordinates target = target_of(provide);
    for (Expr& position : target) position = evaluated(position);
    std::vector<Stmt> stores;
    for (size_t element = 0; element + target.size() < provide->exprs.size(); ++element) {
      const Expr& value = provide->exprs[target.size() + element];
      if (value.op() == Op::Undef) continue;
      stores.push_back(
          ir::make_stmt({.kind = StmtKind::Store,
                         .name = names_.at(provide->name)[element],
                         .exprs = {address(provide->name, element, target), evaluated(value)},
                         .predicate = provide->predicate,
                         .label = provide->label,
                         .stage = provide->stage,
                         .atomic = provide->atomic &&
                                   program_.storage.at(provide->name).memory != Memory::Private}));
    }
    before.insert(before.end(), stores.begin(), stores.end());
    Stmt result = ir::make_block(before);
    for (const std::string& name : temporaries)
      result = make_allocate(name, ir::make_i32(1), result);
    return result;
  }

  Program& program_;
  analysis::Simplifier& simplify_;
  std::map<std::string, int> positions_;
  std::map<std::string, std::vector<std::string>> names_;  // of each Storage's elements
  std::map<std::pair<std::string, rt::Place>, std::vector<Expr>> strides_;
  rt::Place place_ = rt::Place::Host;
  ir::ExprMap<Expr> memo_;
};

}  // namespace

void flatten_storage(Program& program) {
  program.body = program.simplified(Flattener(program).visit(program.body));
}

}  // namespace bromide::lower
