// A "thread" here is one lane of a vector, so a register tile is one lane wide and its rows are
// unrolled. The constants are typical of a server core at 3 GHz.
#include <algorithm>
#include <bit>
#include <cmath>

#include "autoschedule/cost_model.h"

namespace bromide::autoschedule {
namespace {

constexpr double kCyclesPerMicrosecond = 3000;
constexpr double kLaunchMicroseconds = 3;
constexpr double kOperationsPerCycle = 2, kLoadsPerCycle = 1.3;
constexpr double kCacheBytesPerCycle = 28;  // from a core's own cache
constexpr double kCoreBytesPerCycle = 7;    // from beyond it
constexpr double kMemoryBytesPerCycle = 30, kSharedCacheBytes = 16e6;
constexpr double kRowStartCycles = 12, kDistantRowCycles = 40;

class CpuCostModel final : public CostModel {
 public:
  CpuCostModel(const Graph& graph, const ir::DeviceProfile& device, bool is_wide = false)
      : graph_(graph), device_(device), lanes_(device.cpu_vector_bytes / 4.0), is_wide_(is_wide) {}

  std::unique_ptr<CostModel> widened() const override {
    return std::make_unique<CpuCostModel>(graph_, device_, true);
  }

  std::vector<RegisterTile> register_tiles(const Node& node, bool has_reduction) const override {
    std::vector<RegisterTile> tiles;
    for (RegisterTile tile : base_tiles(node, 5, has_reduction)) {
      for (const int rows : {1, 2, 4, 8}) {
        if (rows > 1 && (tile.row_dim < 0 || 2 * rows > node.shape[tile.row_dim].extent ||
                         (rows == 8 && !has_reduction && !is_wide_)))
          continue;
        if (tile.row_dim >= 0) tile.extents[tile.row_dim] = rows;
        if (tile.points() <= 32 || rows == 1) tiles.push_back(tile);
        // A lane that takes an odd and an even point knows which is which.
        if (tile.lane_dim < 0 || node.is_of_records || has_reduction || rows > 2 ||
            node.shape[tile.lane_dim].extent < 4 * static_cast<int64_t>(lanes_)) {
          continue;
        }
        tiles.push_back(tile);
        tiles.back().extents[tile.lane_dim] = 2;
      }
    }
    return tiles;
  }

  std::vector<BlockShape> block_shapes(const Node& root, const RegisterTile& tile,
                                       bool has_phases) const override {
    std::vector<BlockShape> shapes;
    for (const int width : is_wide_     ? std::vector{4096, 2048, 1024, 512, 256, 128, 64}
                           : has_phases ? std::vector{512, 256, 2048, 128, 64}
                                        : std::vector{4096, 256, 64}) {
      for (const int height :
           has_phases || is_wide_ ? std::vector{32, 16, 64, 128, 8, 4} : std::vector{8, 32}) {
        std::vector<int> shape(root.shape.size(), 1);
        if (tile.lane_dim >= 0) {
          const int64_t extent = root.shape[tile.lane_dim].extent;
          const int64_t whole_vectors = root.is_of_records ? extent : (extent + 63) / 64 * 64;
          shape[tile.lane_dim] = static_cast<int>(
              std::min<int64_t>(tile.row_dim < 0 ? width * height : width, whole_vectors) /
              tile.extents[tile.lane_dim]);
        }
        if (tile.row_dim >= 0) {
          const int64_t rows = std::min<int64_t>(height, root.shape[tile.row_dim].extent);
          shape[tile.row_dim] = static_cast<int>((rows + tile.extents[tile.row_dim] - 1) /
                                                 tile.extents[tile.row_dim]);
        }
        if (std::find(shapes.begin(), shapes.end(), shape_of(shape)) == shapes.end())
          shapes.push_back(shape_of(shape));
      }
    }
    return shapes;
  }

  std::vector<BlockShape> row_shapes(const Node& root, const RegisterTile& tile) const override {
    std::vector<BlockShape> shapes{whole_rows(root, tile, 1, 1)};
    if (tile.row_dim >= 0) shapes.push_back(whole_rows(root, tile, 4, 1));
    return shapes;
  }

  double phase_cost(const Places& places, const Phase& phase, const Blocks& blocks) const override {
    const ThreadWork& work = *phase.work;
    if (!work.is_feasible || work.code_size > kLargestTile) return INFINITY;
    const Node& node = graph_[phase.node];
    const int lane_dim = phase.tile.lane_dim;
    double rows = 1;
    for (int d = 0; d < node.rank(); ++d)
      rows *= d == lane_dim ? 1 : std::ceil(phase.extents[d] / phase.tile.extents[d]);
    const double width =
        lane_dim < 0 ? 1 : std::ceil(phase.extents[lane_dim] / phase.tile.extents[lane_dim]);
    const double whole = lane_dim < 0 ? 1 : static_cast<double>(node.shape[lane_dim].extent);
    // What is short of a vector takes a narrower one for each of its binary digits.
    const double vectors =
        std::floor(width / lanes_) + (width < lanes_ ? std::popcount(static_cast<unsigned>(width))
                                      : std::fmod(width, lanes_) > 0 ? 1
                                                                     : 0);
    const bool stores_in_rows = lane_dim < 0 || lane_dim == node.storage_order[0];
    const double stores = phase.tile.points() * static_cast<double>(node.element_bytes.size()) *
                          (!stores_in_rows                                     ? 4
                           : lane_dim >= 0 && phase.tile.extents[lane_dim] > 1 ? 2.5
                                                                               : 1.5);
    const double spilled =
        std::max(0.0, work.live_values - (device_.cpu_vector_bytes == 64 ? 26 : 12)) *
        std::max(work.iterations, 1.0);
    double loads = stores + 2 * spilled + 3 * lanes_ * work.scatters;
    // With phases in its loop, a reduction keeps its totals in the tile's memory.
    const bool is_stepped = places[phase.node] == Place::Root && blocks.steps > 0;
    for (const auto& [id, totals] : work.accumulators) {
      loads += is_stepped ? 2.5 * blocks.steps * totals.points() *
                                static_cast<double>(graph_[id].element_bytes.size())
                          : 0;
    }
    double border_loads = 0;
    double code_size = work.code_size;
    for (const Loads& from : work.loads) {
      loads += from.elements * load_cost(places, from);
      // A load that is not a plain vector becomes code for each lane.
      if (load_cost(places, from) >= lanes_)
        code_size += 2 * lanes_ * from.elements / std::max(work.iterations, 1.0);
      if (places[from.producer] == Place::Root) border_loads += from.elements * lanes_;
    }
    // One accumulator waits for its own last addition.
    const double cycles = slowest_of({work.arithmetic / kOperationsPerCycle, loads / kLoadsPerCycle,
                                      is_stepped ? 0 : 4 * work.iterations}) +
                          1.5;
    const double border_vectors = work.is_clamped ? std::min(vectors, 3 * width / whole) : 0;
    const double code_penalty = 1 + 0.3 * code_size / kLargestTile;
    return rows * (vectors * cycles * code_penalty + border_vectors * border_loads +
                   (width < lanes_ ? 2 : kRowStartCycles));
  }

  Prediction kernel_time(const Places& places, const std::vector<Phase>& phases,
                         const Blocks& blocks) const override {
    double cycles = 0;
    for (const Phase& phase : phases) cycles += phase.repeats * phase_cost(places, phase, blocks);
    const Node& root = graph_[phases.back().node];
    const double overflow = std::clamp(
        2 * blocks.bytes_stored / static_cast<double>(device_.cpu_cache_bytes) - 0.5, 0.0, 1.0);
    cycles += 2 * blocks.bytes_stored *
              ((1 - overflow) / kCacheBytesPerCycle + overflow / kCoreBytesPerCycle) / 2;
    const double bytes = blocks.bytes_read + 2 * root.bytes() / blocks.count;
    const int lane_dim = phases.back().tile.lane_dim;
    const double row_bytes =
        root.element_bytes[0] * (lane_dim < 0 ? 1 : phases.back().extents[lane_dim]);
    cycles = slowest_of({cycles, bytes / kCoreBytesPerCycle}) +
             kDistantRowCycles * bytes / std::max(row_bytes, 64.0);
    const double turns =
        blocks.count / device_.cpu_cores + (blocks.count > 1 ? 0.5 : 1 - 1.0 / device_.cpu_cores);
    const double spills = std::min(1.0, blocks.bytes_in_all / kSharedCacheBytes);
    const double moving = spills * blocks.bytes_in_all / kMemoryBytesPerCycle;
    return {kLaunchMicroseconds + slowest_of({turns * cycles, moving}) / kCyclesPerMicrosecond,
            limit_among({{turns * cycles, "arithmetic"},
                         {moving, "memory"},
                         {kLaunchMicroseconds * kCyclesPerMicrosecond, "launch"}})};
  }

  double update_time(const Places& /*places*/, const ThreadWork& iteration,
                     double iterations) const override {
    if (!iteration.is_feasible || iteration.code_size > kLargestTile) return INFINITY;
    double operations = iteration.arithmetic + 2;
    double bytes = 0;
    for (const Loads& loads : iteration.loads) {
      operations += loads.elements;
      bytes += graph_[loads.producer].bytes();
    }
    // Such loops are often scalar, which makes a producer cheaper in a vector loop of its own.
    const double cycles = slowest_of({iterations * operations / 4, bytes / kCoreBytesPerCycle});
    return kLaunchMicroseconds + cycles / device_.cpu_cores / kCyclesPerMicrosecond;
  }

 private:
  double load_cost(const Places& places, const Loads& loads) const {
    const Node& producer = graph_[loads.producer];
    const double step = loads.is_even ? distance(producer, loads.lane_step, INFINITY) : 0.5;
    const bool is_record = producer.is_of_records && step == 1;
    if (is_record || (!loads.is_gather && (step == 0 || step == 1)))
      return step == 0 ? 0.7 : std::max(0.5, producer.element_bytes[0] / 4.0) * 1.3;
    if (!loads.is_gather && step == std::floor(step) && step <= 4) return 1.2 * step;
    return lanes_ *
           (loads.is_gather || (places[loads.producer] == Place::Root && step > 64) ? 2.5 : 1.2);
  }

  const Graph& graph_;
  ir::DeviceProfile device_;
  double lanes_;
  bool is_wide_;
};

}  // namespace

std::unique_ptr<CostModel> cpu_cost_model(const Graph& graph, const ir::DeviceProfile& device) {
  return std::make_unique<CpuCostModel>(graph, device);
}

}  // namespace bromide::autoschedule
