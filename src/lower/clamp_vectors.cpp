#include "lower/clamp_vectors.h"

#include <numeric>

#include "ir/build.h"
#include "lower/accesses.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;

constexpr int kVectorBytes = 16;

// The dimension along memory, and the elements that its rows are padded to.
VectorClamp vector_of(Program& program, const Storage& storage, Type type) {
  const int widest = kVectorBytes / type.bytes();
  if (storage.kind == Storage::Kind::Input) {
    const auto assumed = program.options.buffers.find(storage.label);
    if (assumed == program.options.buffers.end() || assumed->second.layout.packed != 1) return {};
    const rt::Layout& layout = assumed->second.layout;
    return {static_cast<size_t>(layout.order[0]),
            std::gcd(widest, std::max(layout.alignment / type.bytes(), 1))};
  }
  if (storage.kind != Storage::Kind::Internal || storage.memory == ir::Memory::Private) return {};
  if (has_padded_rows(storage)) return {0, widest};
  const analysis::Congruence row = program.simplify.congruence(storage.extents[0]);
  return {0, std::gcd(std::gcd(row.modulus, row.remainder), widest)};
}

}  // namespace

bool has_padded_rows(const Storage& storage) {
  return storage.memory == ir::Memory::Global && storage.extents.size() >= 2 &&
         ir::as_int(storage.extents[0]).value_or(INT32_MAX) >= 2 * kVectorBytes;
}

std::optional<VectorClamp> find_vector_clamp(Program& program, const Expr& call,
                                             const ir::Bindings& first_iteration) {
  const Storage& storage = program.storage.at(call->name);
  if (call->args.empty()) return std::nullopt;
  VectorClamp clamp = vector_of(program, storage, call.type());
  if (clamp.width < 2 || call[clamp.dimension]->reads_memory) return std::nullopt;
  const Expr last = program.simplify(storage.extents[clamp.dimension] - 1);
  clamp.position = call[clamp.dimension];
  while ((clamp.position.op() == Op::Min && clamp.position[1] == last) ||
         (clamp.position.op() == Op::Max && ir::is_const(clamp.position[1], 0))) {
    clamp.position = Expr(clamp.position[0]);
    clamp.repeats_edge = true;
  }
  const Expr start = program.simplify(ir::substitute(clamp.position, first_iteration));
  clamp.width = std::gcd(clamp.width, program.simplify.congruence(start).modulus);
  // Two loads and a choice are no gain over two loads.
  if (start == clamp.position || ir::as_int(start) || clamp.width < (clamp.repeats_edge ? 4 : 2))
    return std::nullopt;
  const analysis::Linear& offset =
      program.simplify.linear(program.simplify(clamp.position - start));
  for (const analysis::Linear::Term& term : offset.terms) {
    if (!ir::as_int(program.simplify(ir::substitute(term.atom, first_iteration))))
      return std::nullopt;
  }
  return offset.common_scale() < clamp.width ? std::optional(clamp) : std::nullopt;
}

Expr with_vector_clamp(Program& program, const Expr& call, const VectorClamp& clamp) {
  const Expr& extent = program.storage.at(call->name).extents[clamp.dimension];
  const Expr& position = clamp.position;
  const auto at = [&](const Expr& coordinate) {
    Coordinates moved = call->args;
    moved[clamp.dimension] = program.simplify(coordinate);
    return ir::with_args(call, std::move(moved));
  };
  if (clamp_into(program, position, extent) == position) return at(position);
  const Expr vector = position / clamp.width;
  const Expr vectors = program.simplify((extent + (clamp.width - 1)) / clamp.width);
  const Expr element =
      at(clamp_into(program, vector, vectors) * clamp.width + position % clamp.width);
  if (!clamp.repeats_edge) return element;
  // Where any element of a vector is outside, its last one is clamped to the same edge.
  const Expr edge = at(clamp_into(program, vector * clamp.width + (clamp.width - 1), extent));
  const Expr is_inside = ir::lt(ir::cast(UInt(32), position), ir::cast(UInt(32), extent));
  return ir::select(is_inside, element, edge);
}

}  // namespace bromide::lower
