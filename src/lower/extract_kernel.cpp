#include "lower/extract_kernel.h"

#include <algorithm>
#include <set>

#include <bromide/error.h>

#include "analysis/fold.h"
#include "ir/build.h"
#include "lower/hidden_literals.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

// OpenCL promises only 1024 bytes of parameters.
constexpr size_t kMostHoistedValues = 48;
constexpr size_t kMostLabels = 6;
constexpr size_t kMostTextures = 32;  // the bits of rt::KernelInfo::textures

bool is_costly(const Expr& e) {
  const Op op = e.op();
  return (op >= Op::Div && op <= Op::Max) || op == Op::Select || op == Op::And || op == Op::Or ||
         (op >= Op::Sqrt && op <= Op::Pow);
}

class Extractor {
 public:
  Extractor(Program& program, const Stmt& launch) : program_(program), launch_(launch) {}

  ExtractedKernel run() {
    ir::Kernel& kernel = result_.kernel;
    kernel.dialect = launch_->loop == ir::LoopKind::GpuBlock ? program_.options.device.dialect
                                                             : ir::Dialect::Cpu;
    kernel.threads = launch_->block_size;
    kernel.strict_float = program_.options.precision == ir::Precision::Strict;
    survey();
    if (kernel.dialect == ir::Dialect::OpenCL) mark_textures();
    const Stmt body =
        ir::rewrite_stmts(launch_->body[0], [&](const Stmt& s) { return with_plain_atomic(s); });
    if (kernel.dialect != ir::Dialect::Cpu)
      hidden_.emplace(body, [&](const std::string& array) { return read_.contains(array); });
    kernel.body = ir::map_exprs(body, [&](const Expr& e) { return translate(e); });
    if (hidden_)
      kernel.body =
          ir::rewrite_stmts(kernel.body, [&](const Stmt& s) { return with_opaque_extent(s); });
    kernel.shared = program_.shared_layouts.at(launch_->name).arrays;
    for (ir::SharedArray& array : kernel.shared) array.offset_bytes = translate(array.offset_bytes);
    return std::move(result_);
  }

 private:
  void survey() {
    std::vector<std::string> labels;
    ir::for_each_stmt(launch_, [&](const Stmt& s) {
      if (s->kind == StmtKind::For || s->kind == StmtKind::Let) own_variables_.insert(s->name);
      if (s->kind != StmtKind::Store && (s->kind != StmtKind::Perform || s->name.empty())) return;
      note_address(s->exprs[0]);
      if (ir::KernelParam* param = buffer_param(s->name)) param->is_written = true;
      if (!s->label.empty() && std::find(labels.begin(), labels.end(), s->label) == labels.end())
        labels.push_back(s->label);
    });
    bool uses_f64 = false;
    ir::for_each_node(ir::all_exprs(launch_->body[0]), [&](const Expr& e) {
      if (ir::KernelParam* param = e.op() == Op::Load ? buffer_param(e->name) : nullptr)
        param->is_read = true;
      if (e.op() == Op::Load) note_address(e[0]);
      if (e.op() == Op::Load) read_.insert(e->name);
      result_.kernel.strict_float = result_.kernel.strict_float || e.op() == Op::StrictFloat;
      uses_f64 = uses_f64 || e.type().element_of() == Float(64);
    });
    if (labels.size() > kMostLabels) {
      labels.erase(labels.begin() + 2, labels.end() - 2);
      labels.insert(labels.begin() + 2, "...");
    }
    result_.kernel.label = join(labels, ", ");
    if (uses_f64 && launch_->loop == ir::LoopKind::GpuBlock && !program_.options.device.has_f64) {
      throw CompileError(
          concat("'", result_.kernel.label,
                 "' uses f64, which this device lacks. Use f32, or the cpu target."));
    }
  }

  void mark_textures() {
    std::vector<ir::KernelParam>& buffers = result_.kernel.params;
    for (size_t i = 0; i < std::min(buffers.size(), kMostTextures); ++i) {
      buffers[i].is_texture =
          !buffers[i].is_written &&
          program_.scheduled.textures.contains(program_.buffers.at(buffers[i].name).label);
    }
  }

  void note_address(const Expr& e) {
    if (e.op() < Op::Add || e.op() > Op::Mul || !e->reads_memory || !address_sums_.insert(e).second)
      return;
    for (const Expr& arg : e->args) note_address(arg);
  }

  ir::KernelParam* buffer_param(const std::string& name) {
    const FlatBuffer& buffer = program_.buffers.at(name);
    if (buffer.memory != ir::Memory::Global) return nullptr;
    std::vector<ir::KernelParam>& params = result_.kernel.params;
    const auto [position, is_new] = buffer_positions_.emplace(name, params.size());
    if (is_new) {
      params.push_back({.name = name, .type = buffer.type, .is_buffer = true});
      result_.scalars.emplace_back();
    }
    return &params[position->second];
  }

  // The simplifier may have buried the old value in a longer sum.
  Stmt with_plain_atomic(const Stmt& s) {
    if (!s->atomic) return s;
    const Type type = s->exprs[1].type();
    const Expr old = program_.simplify(ir::make({Op::Load, type, {s->exprs[0]}, s->name}));
    const analysis::Linear& form = program_.simplify.linear(s->exprs[1]);
    ir::StmtNode node = *s;
    node.exprs[0] = old[0];
    if (ir::is_index_type(type) && form.scale_of(old) == 1 && form.fits(type)) {
      node.exprs[1] = old + form.plus(analysis::Linear::of_atom(old), -1).to_expr(type);
    }
    return ir::make_stmt(std::move(node));
  }

  Stmt with_opaque_extent(const Stmt& s) {
    if (s->kind != StmtKind::For || !HiddenLiterals::hides_extent(s->exprs[0])) return s;
    ir::StmtNode loop = *s;
    const Type type = s->exprs[0].type();
    loop.exprs[0] = ir::make(Op::BitXor, type, {s->exprs[0], passed(ir::make_int(type, 0))});
    return ir::make_stmt(std::move(loop));
  }

  bool host_knows(const Expr& e) {
    if (const auto known = on_host_.find(e); known != on_host_.end()) return known->second;
    bool knows = analysis::host_can_compute(e.op()) &&
                 !(e.op() == Op::Var && own_variables_.contains(e->name));
    for (const Expr& arg : e->args) knows = knows && host_knows(arg);
    return on_host_[e] = knows;
  }

  Expr translate(const Expr& e) {
    if (const auto known = translated_.find(e); known != translated_.end()) return known->second;
    const bool is_symbol = e.op() >= Op::Var && e.op() <= Op::BufferStride;
    Expr result;
    if (host_knows(e) && (is_symbol || (is_costly(e) && hoisted_++ < kMostHoistedValues))) {
      const std::string name =
          e.op() < Op::BufferMin ? (is_symbol ? e->name : "value")
          : is_symbol ? concat(e->name, '.', ir::op_name(e.op()), e->index % ir::kMaxRank)
                      : "value";
      result = add_scalar(name, e);
    } else if (e.op() == Op::SaturatingCast) {
      const Expr expanded = analysis::expand_saturating_cast(e);
      if (hidden_) hidden_->inherit(expanded, e);
      result = translate(expanded);
    } else if (e.op() == Op::Neg && hidden_ && hidden_->hides_negation(e)) {
      result = ir::make(Op::Sub, e.type(), {passed(ir::make_int(e.type(), 0)), translate(e[0])});
    } else {
      ir::NodeFields fields{e.op(), e.type(), {}, e->name, e->index};
      for (const Expr& arg : e->args)
        fields.args.push_back(hidden_ && hidden_->hides(e, arg) ? passed(arg) : translate(arg));
      if (is_plain_division(e)) fields.index = ir::kRelaxedDivision;
      if (address_sums_.contains(e)) fields.index = ir::kNoOverflow;
      result = ir::make(std::move(fields));
    }
    return translated_[e] = result;
  }

  Expr passed(const Expr& literal) {
    Expr& var = literals_[literal];
    if (!var) var = add_scalar("literal", literal);
    return var;
  }

  Expr add_scalar(const std::string& name, const Expr& value) {
    const Expr var = ir::make_var(program_.fresh(name), value.type());
    result_.kernel.params.push_back({.name = var->name, .type = value.type()});
    result_.scalars.push_back(value);
    return var;
  }

  bool is_plain_division(const Expr& e) {
    if ((e.op() != Op::Div && e.op() != Op::Mod) || e.type().is_float()) return false;
    return program_.simplify.range(e[0]).lo >= 0 && program_.simplify.range(e[1]).lo > 0;
  }

  Program& program_;
  const Stmt& launch_;
  ExtractedKernel result_;
  std::set<std::string> own_variables_;
  std::map<std::string, size_t> buffer_positions_;
  ir::ExprSet address_sums_;
  ir::ExprMap<bool> on_host_;
  ir::ExprMap<Expr> translated_, literals_;
  std::optional<HiddenLiterals> hidden_;
  std::set<std::string> read_;
  size_t hoisted_ = 0;
};

}  // namespace

ExtractedKernel extract_kernel(Program& program, const Stmt& launch) {
  return Extractor(program, launch).run();
}

}  // namespace bromide::lower
