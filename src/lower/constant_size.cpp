#include "lower/constant_size.h"

namespace bromide::lower {
namespace {

constexpr int64_t kAlwaysCheap = 64;
constexpr int64_t kLargestTileSide = 4096;

}  // namespace

std::optional<int64_t> constant_size(Program& program, const ir::Expr& extent) {
  const std::optional<int64_t> limit = program.simplify.upper_limit(extent);
  if (!limit || *limit <= kAlwaysCheap) return limit;
  const ir::Expr simple = program.simplify(extent);
  if (program.simplify.range(simple).lo >= *limit / 2) return limit;
  const bool follows_parameter = mentions(program, simple, [&](const ir::Expr& e) {
    return e.op() == ir::Op::Param && program.pipeline.find_param(e->name) != nullptr;
  });
  return follows_parameter || *limit > kLargestTileSide ? std::nullopt : limit;
}

}  // namespace bromide::lower
