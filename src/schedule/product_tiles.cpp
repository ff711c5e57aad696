#include "schedule/product_tiles.h"

#include <algorithm>

#include "rewrite/winograd.h"
#include "schedule/invocation.h"
#include "support/text.h"

namespace bromide::schedule {
namespace {

constexpr int kLongestSide = 1024, kMostStages = 16;
constexpr int kMostAccumulators = 224, kLongestStep = 8192;
// More than this would cost a multiprocessor a resident block.
constexpr int64_t kRoomForResults = 72 << 10;

int number(Invocation& call, int lowest, int highest) {
  const int64_t value = call.positive_constant();
  if (value < lowest || value > highest)
    Invocation::refuse(concat("this needs a number from ", lowest, " to ", highest, '.'));
  return static_cast<int>(value);
}

void gpu_product(Invocation& call) {
  if (call.func().has_updates()) {
    Invocation::refuse(
        "this goes on the pure Func that reads the sum. Make one of this Func with separate().");
  }
  ProductTiles tiles;
  for (int* side : {&tiles.width, &tiles.height, &tiles.depth})
    *side = number(call, 1, kLongestSide);
  tiles.across = tiles.width % 64 == 0 ? tiles.width / 64 : 1;
  tiles.down = tiles.height % 32 == 0 ? tiles.height / 32 : 1;
  call.func_schedule().product = std::make_shared<const ProductTiles>(tiles);
  call.func_schedule().compute = {.kind = Level::Kind::Root, .location = call.directive.location};
}

template <void (*change)(Invocation&, ProductTiles&)>
void refine(Invocation& call) {
  std::shared_ptr<const ProductTiles>& product = call.func_schedule().product;
  if (!product) Invocation::refuse("this refines gpu_product(), which must come first.");
  ProductTiles tiles = *product;
  change(call, tiles);
  product = std::make_shared<const ProductTiles>(tiles);
}

void set_warps(Invocation& call, ProductTiles& tiles) {
  for (int* count : {&tiles.across, &tiles.down, &tiles.deep}) *count = number(call, 1, 32);
}

void set_cores(Invocation& call, ProductTiles& tiles) {
  tiles.core_warps = number(call, 1, kGroupWarps);
  if (tiles.core_warps != 1 && tiles.core_warps != kGroupWarps)
    Invocation::refuse("a matrix instruction is shared by 1 warp or by 4.");
}

void set_stages(Invocation& call, ProductTiles& tiles) {
  tiles.stages = number(call, 2, kMostStages);
}
void set_band(Invocation& call, ProductTiles& tiles) { tiles.band = number(call, 1, kLongestSide); }
void set_transposes(Invocation& /*call*/, ProductTiles& tiles) { tiles.transposes = true; }
void set_bulk(Invocation& /*call*/, ProductTiles& tiles) { tiles.has_bulk_copies = true; }

void winograd(Invocation& call) {
  call.func_schedule().stages.resize(1);
  const int tile = number(call, 1, kLongestSide);
  rewrite::winograd(call.scheduled.pipeline, call.directive.func, tile, call.result());
  for (const ir::Func& func : call.scheduled.pipeline.funcs)
    call.scheduled.funcs.try_emplace(func.name, default_schedule(func));
}

}  // namespace

int ProductTiles::lanes_across() const {
  const int columns = width / across;
  const int rows = height / down;
  int best = 0;
  const auto loads = [&](int lanes) { return columns / lanes + rows * lanes / kWarpThreads; };
  for (const int lanes : {8, 4, 16, 2, 32, 1}) {
    if (columns % lanes != 0 || rows % (kWarpThreads / lanes) != 0) continue;
    if (best == 0 || loads(lanes) < loads(best)) best = lanes;
  }
  return best;
}

int64_t ProductTiles::result_bytes(int slices) const {
  return int64_t{4} * deep * (height / slices) * (width + kResultPadding);
}

int ProductTiles::slices(int64_t operand_bytes, int64_t device_bytes) const {
  const int64_t room = std::max(operand_bytes, std::min(device_bytes, kRoomForResults));
  const int most = core_warps == kGroupWarps ? down / kGroupWarps : down;
  int count = 1;
  while (count < most && (most % count != 0 || result_bytes(count) > room)) ++count;
  return count;
}

std::string why_illegal(const ProductTiles& tiles) {
  const bool by_groups = tiles.core_warps == kGroupWarps;
  const bool is_plain = tiles.core_warps == 0;
  struct Rule {
    const char* name;
    int extent, warps, unit;
  };
  for (const Rule& rule : {Rule{"width", tiles.width, tiles.across,
                                by_groups  ? 64
                                : is_plain ? 4
                                           : 16},
                           Rule{"height", tiles.height, tiles.down, is_plain ? 1 : 16},
                           Rule{"depth", tiles.depth, tiles.deep,
                                by_groups  ? 64
                                : is_plain ? 4
                                           : 16}}) {
    if (rule.extent % (rule.warps * rule.unit) == 0) continue;
    return concat("its ", rule.name, ", ", rule.extent, ", must be a multiple of ", rule.unit,
                  " for each of the ", rule.warps,
                  " warps along it. Change gpu_product() or product_warps().");
  }
  if (by_groups && tiles.down % kGroupWarps != 0)
    return "tensor_cores(4) needs a multiple of 4 warps down. Change product_warps().";
  if (tiles.lanes_across() == 0)
    return "a warp's results do not divide among its 32 threads. Use fewer warps.";
  if (tiles.accumulators() > kMostAccumulators) {
    return concat("each thread would hold ", tiles.accumulators(), " results, and at most ",
                  kMostAccumulators, " fit. Use more warps, or a smaller tile.");
  }
  if (is_plain && tiles.accumulators() * (tiles.depth / tiles.deep) > kLongestStep) {
    return concat("a step would take each thread more than ", kLongestStep,
                  " operations. Use a smaller depth.");
  }
  return "";
}

std::vector<Method> product_methods() {
  return {
      {"gpu_product", "width, height, depth", gpu_product},
      {"product_warps", "across, down, deep", refine<set_warps>},
      {"product_stages", "count", refine<set_stages>},
      {"tensor_cores", "warps", refine<set_cores>},
      {"stagger_blocks", "rows", refine<set_band>},
      {"transpose_operands", "", refine<set_transposes>},
      {"bulk_copies", "", refine<set_bulk>},
      {"winograd", "tile", winograd},
  };
}

}  // namespace bromide::schedule
