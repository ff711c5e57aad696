#include "lower/product/tensor.h"

#include "ir/build.h"
#include "ir/instruction.h"

namespace bromide::lower::product {
namespace {

using ir::Expr;
using ir::make_i32;
using ir::Op;
using ir::Stmt;

constexpr int kMapWords = 32, kMostBoxRows = 256;

bool is_affine(const Expr& e) {
  if (ir::is_uniform(e) || e.op() == Op::Var) return true;
  if (e.op() == Op::Mul && !ir::is_uniform(e[0]) && !ir::is_uniform(e[1])) return false;
  return e.op() >= Op::Add && e.op() <= Op::Mul && is_affine(e[0]) && is_affine(e[1]);
}

Stmt describe(const Tensor& tensor, const std::string& scratch) {
  const auto first_word = [](const std::string& array) {
    return ir::place_of(load(UInt(32), array, make_i32(0)));
  };
  ir::StmtNode node =
      *ir::perform(ir::Instruction::DescribeTensor,
                   {first_word(tensor.map), first_word(scratch), ir::place_of(tensor.corner),
                    make_i32(tensor.box_rows), tensor.loops[0].extent, tensor.loops[1].extent,
                    tensor.loops[2].extent, tensor.strides[0], tensor.strides[1]},
                   tensor.map);
  node.label = "tensor maps";
  return ir::make_stmt(std::move(node));
}

}  // namespace

std::optional<Tensor> as_tensor(Frame& frame, const Operand& operand, const Line& along,
                                const Line& across) {
  const Expr& address = operand.value[0];
  if (along.loops.size() != 1 || across.loops.size() != 1 || across.tile > kMostBoxRows ||
      !operand.conditions.empty() || address.type() != Int(32) || !is_affine(address)) {
    return std::nullopt;
  }
  Tensor tensor{.loops = {along.loops[0], across.loops[0], {{}, make_i32(1)}},
                .box_rows = across.tile};
  for (const Loop& loop : frame.nest.batch) {
    if (!ir::uses_var(address, loop.var->name)) continue;
    if (tensor.loops[2].var) return std::nullopt;
    tensor.loops[2] = loop;
  }
  const auto after_step = [&](const Expr& var) {
    return frame.simplify(ir::rewrite(
        address, [&](const Expr& e) { return e.op() == Op::Var ? make_i32(e == var) : e; }));
  };
  const Expr start = after_step({});
  tensor.corner = ir::with_args(operand.value, {start});
  for (const int d : {0, 1}) {
    const Expr& var = tensor.loops[tensor.loops[d + 1].var ? d + 1 : 1].var;
    tensor.strides[d] = frame.simplify(after_step(var) - start);
  }
  tensor.map = frame.program.fresh("tensor map");
  frame.program.buffers[tensor.map] = {
      .label = "tensor map", .type = UInt(32), .ref = {rt::BufferRef::Kind::Temporary}};
  return tensor;
}

Stmt with_tensor_maps(Program& program, const std::vector<Tensor>& tensors, const Stmt& launch,
                      const Stmt& otherwise) {
  const std::string scratch = program.fresh("map");
  program.buffers[scratch] = {.label = scratch, .type = UInt(32), .memory = ir::Memory::Shared};
  std::vector<Stmt> body;
  std::vector<Expr> forwards;
  for (const Tensor& tensor : tensors) {
    body.push_back(describe(tensor, scratch));
    for (const Expr& stride : tensor.strides) forwards.push_back(ir::lt(make_i32(0), stride));
  }
  const Stmt writer = ir::make_stmt({.kind = ir::StmtKind::Launch,
                                     .name = program.fresh("kernel"),
                                     .body = {ir::make_block(body)},
                                     .loop = ir::LoopKind::GpuBlock,
                                     .block_size = schedule::kWarpThreads});
  program.shared_layouts[writer->name] = {{{scratch, UInt(32), ir::make_int(Int(64), 0)}},
                                          ir::make_int(Int(64), int64_t{4} * kMapWords)};
  Stmt both = ir::make_block({writer, launch});
  for (const Tensor& tensor : tensors) {
    both = ir::make_stmt({.kind = ir::StmtKind::Allocate,
                          .name = tensor.map,
                          .exprs = {ir::make_int(Int(64), kMapWords)},
                          .body = {both},
                          .label = program.buffers.at(tensor.map).label,
                          .memory = ir::Memory::Global,
                          .type = UInt(32)});
  }
  return ir::make_if(program.simplify(ir::all_of(forwards)), both, otherwise);
}

}  // namespace bromide::lower::product
