#include "autoschedule/cost_model.h"

#include <algorithm>
#include <cmath>

#include "support/hash.h"

namespace bromide::autoschedule {
namespace {

constexpr int64_t kLongestChannelAxis = 4;
constexpr int64_t kLongestUnrolledAxis = 32;
constexpr double kMostUnrolledPoints = 64;
constexpr double kDisturbance = 0.5;

}  // namespace

BlockShape shape_of(const std::vector<int>& threads) {
  BlockShape shape{threads};
  for (const int side : threads) shape.size *= side;
  return shape;
}

BlockShape whole_rows(const Node& root, const RegisterTile& tile, int rows, int size) {
  BlockShape shape{std::vector<int>(root.shape.size(), 1), size, true};
  const int lanes = tile.extents[tile.lane_dim];
  shape.threads[tile.lane_dim] =
      static_cast<int>((root.shape[tile.lane_dim].extent + lanes - 1) / lanes);
  if (tile.row_dim >= 0) shape.threads[tile.row_dim] = rows;
  return shape;
}

std::vector<RegisterTile> base_tiles(const Node& node, int shortest_lane_extent,
                                     bool has_reduction) {
  RegisterTile loops{std::vector<int>(node.shape.size(), 1)};
  RegisterTile unrolled = loops;
  for (const int d : node.storage_order) {
    const Side& side = node.shape[d];
    const auto extent = static_cast<int>(std::min<int64_t>(side.extent, 1 << 20));
    const bool is_record = node.is_of_records && d == node.storage_order[0];
    const bool is_short = extent <= kLongestChannelAxis ||
                          (side.is_fixed && extent <= kLongestUnrolledAxis &&
                           (is_record || ((node.switched | node.broadcast) >> d & 1) != 0));
    if ((node.whole >> d & 1) != 0 && node.kind == Node::Kind::Accumulated) {
      loops.extents[d] = unrolled.extents[d] = extent;
    } else if (is_short && unrolled.points() * extent <= kMostUnrolledPoints) {
      unrolled.extents[d] = extent;
    }
  }
  std::vector<RegisterTile> tiles{unrolled};
  if (loops != unrolled) tiles.push_back(loops);
  RegisterTile longer = unrolled;
  for (const int d : node.storage_order) {
    const Side& side = node.shape[d];
    if (longer.extents[d] == 1 && side.is_fixed && side.extent <= kLongestUnrolledAxis &&
        longer.points() * static_cast<double>(side.extent) <= kMostUnrolledPoints) {
      longer.extents[d] = static_cast<int>(side.extent);
    }
  }
  if (has_reduction && longer != unrolled) tiles.push_back(longer);
  // Points along a shift share their loads, and make their alignment a constant.
  if (node.shift >= 0 && unrolled.extents[node.shift] == 1) {
    tiles.push_back(unrolled);
    const int64_t extent = node.shape[node.shift].extent;
    tiles.back().extents[node.shift] = static_cast<int>(extent <= 8 ? extent : 4);
  }
  for (RegisterTile& tile : tiles) {
    for (const int64_t shortest : {shortest_lane_extent, 2}) {
      for (const int d : node.storage_order) {
        if (tile.extents[d] > 1 || d == tile.lane_dim ||
            node.shape[d].extent < (tile.lane_dim < 0 ? shortest : kLongestChannelAxis + 1))
          continue;
        if (tile.lane_dim < 0 || tile.row_dim < 0)
          (tile.lane_dim < 0 ? tile.lane_dim : tile.row_dim) = d;
      }
    }
    // Records lie side by side whatever the other dimensions, and the outermost has the most reuse.
    const int outermost = node.storage_order.empty() ? -1 : node.storage_order.back();
    if (node.is_of_records && tile.row_dim >= 0 && tile.extents[outermost] == 1)
      tile.row_dim = outermost;
  }
  return tiles;
}

double distance(const Node& node, const std::vector<double>& step, double longest_row) {
  double elements = 0;
  double stride = 1;
  for (const int d : node.storage_order) {
    elements += step[d] * stride;
    stride *= std::min(static_cast<double>(node.shape[d].extent), longest_row);
  }
  return elements;
}

double slowest_of(std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += time * time * time;
  return std::cbrt(sum);
}

double disturbance(uint64_t variation, uint64_t choice) {
  if (variation == 0) return 1;
  return 1 + kDisturbance * static_cast<double>(hash_combine(variation, choice) % 1024) / 1024;
}

const char* limit_among(std::initializer_list<Prediction> times) {
  const auto is_faster = [](Prediction a, Prediction b) { return a.microseconds < b.microseconds; };
  return std::max(times, is_faster).limit;
}

}  // namespace bromide::autoschedule
