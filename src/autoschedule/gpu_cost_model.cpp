#include <algorithm>
#include <cmath>

#include "autoschedule/cost_model.h"
#include "autoschedule/gpu_facts.h"

namespace bromide::autoschedule {
namespace {

constexpr double kWarpInstructionsPerCycle = 3.3;
constexpr double kCacheBytes = 300e3;
constexpr double kIterationLatency = 250;
constexpr double kBlockStartCycles = 60;
constexpr double kThreadOverhead = 22;  // instructions that find a thread's place and addresses
constexpr double kInstructionCacheSize = 1500;

// What one warp costs its multiprocessor.
struct WarpCost {
  double instructions = 0;
  double wavefronts = 0;  // cycles of the L1 cache and shared memory
  double latency = 0;
};

class GpuCostModel final : public CostModel {
 public:
  GpuCostModel(const Graph& graph, const ir::DeviceProfile& device)
      : graph_(graph), device_(device) {}

  std::vector<RegisterTile> register_tiles(const Node& node, bool has_reduction) const override {
    std::vector<RegisterTile> tiles;
    const int narrowest = *std::min_element(node.element_bytes.begin(), node.element_bytes.end());
    for (RegisterTile tile : base_tiles(node, 5, has_reduction)) {
      for (const int lanes : {1, 2, 4, 8, 16}) {
        for (const int rows : {1, 2, 4, 5, 8, 10}) {
          if (rows % 5 == 0 && (!has_reduction || !divides(node, tile.row_dim, rows))) continue;
          if (!fits(node, tile.lane_dim, lanes) || !fits(node, tile.row_dim, rows)) continue;
          if (lanes * narrowest > (has_reduction ? 32 : 16) ||
              (lanes == 2 && rows > 2 && !has_reduction))
            continue;
          if (tile.lane_dim >= 0) tile.extents[tile.lane_dim] = lanes;
          if (tile.row_dim >= 0) tile.extents[tile.row_dim] = rows;
          for (const int unroll : has_reduction ? std::vector{4, 8} : std::vector{1}) {
            tile.reduction_unroll = unroll;
            if (tile.points() <= 96 || lanes * rows == 1) tiles.push_back(tile);
          }
        }
      }
    }
    return tiles;
  }

  std::vector<BlockShape> block_shapes(const Node& root, const RegisterTile& tile,
                                       bool has_phases) const override {
    std::vector<int> order{tile.lane_dim};
    if (!root.is_of_records) order.push_back(tile.row_dim);
    for (const int d : root.storage_order) {
      if (std::find(order.begin(), order.end(), d) == order.end()) order.push_back(d);
    }
    std::vector<BlockShape> shapes;
    for (const int total : has_phases ? std::vector{128, 256, 64} : std::vector{128, 64, 32}) {
      for (const int width : {32, 16, 8, 128}) {
        std::vector<int> shape(root.shape.size(), 1);
        int left = std::min(total, device_.max_block_threads);
        for (const int d : order) {
          if (d < 0) continue;
          const int64_t needed = (root.shape[d].extent + tile.extents[d] - 1) / tile.extents[d];
          const bool is_only = d == tile.lane_dim && tile.row_dim < 0;
          shape[d] = static_cast<int>(std::min<int64_t>(
              needed, d == tile.lane_dim && !is_only ? std::min(width, left) : left));
          // A little fewer threads are better than a partial block.
          for (int count = shape[d];
               root.shape[d].is_fixed && d != tile.lane_dim && 2 * count > shape[d]; --count) {
            if (needed % count != 0) continue;
            shape[d] = count;
            break;
          }
          left /= shape[d];
        }
        if (std::find(shapes.begin(), shapes.end(), shape_of(shape)) == shapes.end())
          shapes.push_back(shape_of(shape));
      }
    }
    return shapes;
  }

  std::vector<BlockShape> row_shapes(const Node& root, const RegisterTile& tile) const override {
    std::vector<BlockShape> shapes;
    for (const int rows : {1, 2, 4, 8, 16}) {
      if (rows > 1 && (tile.row_dim < 0 || rows > root.shape[tile.row_dim].extent)) break;
      for (const int size : {64, 128, 256, 512}) {
        if (size <= device_.max_block_threads) shapes.push_back(whole_rows(root, tile, rows, size));
      }
    }
    return shapes;
  }

  double phase_cost(const Places& places, const Phase& phase, const Blocks& blocks) const override {
    if (!is_sensible(*phase.work) || registers(*phase.work) > 128) return INFINITY;
    const WarpCost warp = warp_cost(places, phase, blocks, false);
    const double warps = std::ceil(threads_of(phase) / kWarp);
    const double rounds = std::ceil(threads_of(phase) / blocks.shape.size);
    return warps * slowest_of({warp.instructions / kWarpInstructionsPerCycle, warp.wavefronts}) +
           rounds * warp.latency / 12;
  }

  Prediction kernel_time(const Places& places, const std::vector<Phase>& phases,
                         const Blocks& blocks) const override {
    const double threads = blocks.shape.size;
    WarpCost block{.latency = blocks.steps * kBarrierLatency};
    double most_registers = 0;
    double code_size = 0;
    for (const Phase& phase : phases) {
      if (!is_sensible(*phase.work)) return {INFINITY};
      const WarpCost warp = warp_cost(places, phase, blocks, &phase == &phases.back());
      const double warps = std::ceil(threads_of(phase) / kWarp);
      block.instructions += phase.repeats * warps * warp.instructions;
      block.wavefronts += phase.repeats * warps * warp.wavefronts;
      block.latency += phase.repeats * (std::ceil(threads_of(phase) / threads) * warp.latency +
                                        (phases.size() > 1 ? kBarrierLatency : 0));
      most_registers = std::max(most_registers, registers(*phase.work));
      code_size += phase.work->code_size;
    }
    // What would not fit a block's shared memory with room to spare goes to slower memory.
    if (blocks.bytes_stored > 0.85 * block_shared_bytes(device_) ||
        most_registers * threads > kRegisters)
      return {INFINITY};
    const double resident = resident_blocks(device_, threads, most_registers, blocks.bytes_stored);
    const Node& root = graph_[phases.back().node];
    const double units = device_.multiprocessors;
    const double turns = std::ceil(blocks.count / units);
    const double issue = (block.instructions / kWarpInstructionsPerCycle) *
                         (1 + 0.08 * code_size / kInstructionCacheSize);
    const double traffic =
        (blocks.bytes_read * blocks.count + root.bytes()) / units / kCacheBytesPerCycle;
    const double spills = std::clamp(blocks.bytes_in_all / (kCacheBytes * units) - 0.5, 0.0, 1.0);
    const double moving =
        std::max(traffic, spills * blocks.bytes_in_all / units / kMemoryBytesPerCycle);
    const double working =
        slowest_of({turns * issue, turns * block.wavefronts, turns * kBlockStartCycles});
    const double waves = std::max(1.0, turns / resident);
    // Blocks that start together load together and then compute together; later waves mix.
    const double unhidden = std::min(moving, working) * (phases.size() > 1 ? 0.8 : 0.4) / waves;
    const double cycles = slowest_of({working, moving, (waves + 0.3) * block.latency}) + unhidden;
    return {kLaunchMicroseconds + cycles / kCyclesPerMicrosecond,
            limit_among({{turns * issue, "arithmetic"},
                         {turns * block.wavefronts, "loads"},
                         {moving, "memory"},
                         {(waves + 0.3) * block.latency, "latency"},
                         {kLaunchMicroseconds * kCyclesPerMicrosecond, "launch"}})};
  }

  double update_time(const Places& places, const ThreadWork& iteration,
                     double iterations) const override {
    if (!is_sensible(iteration)) return INFINITY;
    double instructions = iteration.arithmetic + 6;
    double wavefronts = 2;
    double bytes = 0;
    for (const Loads& loads : iteration.loads) {
      instructions += loads.elements;
      wavefronts += loads.elements *
                    wavefronts_of(places, loads, graph_[loads.producer].element_bytes[0], kWarp);
      bytes += graph_[loads.producer].bytes();
    }
    const double units = device_.multiprocessors;
    const double warps = std::max(1.0, iterations / kWarp / units);
    const double cycles = slowest_of({warps * instructions / kWarpInstructionsPerCycle,
                                      warps * wavefronts, bytes / units / kMemoryBytesPerCycle});
    // Loads in a serial loop are waited for, and inlined reductions are serial loops.
    return kLaunchMicroseconds +
           (cycles + iteration.iterations * kIterationLatency * std::min(iterations, 256.0)) /
               kCyclesPerMicrosecond;
  }

 private:
  static bool divides(const Node& node, int dimension, int extent) {
    return dimension >= 0 && node.shape[dimension].is_fixed &&
           node.shape[dimension].extent % extent == 0;
  }

  static bool fits(const Node& node, int dimension, int extent) {
    return dimension < 0 ? extent == 1 : extent == 1 || 2 * extent <= node.shape[dimension].extent;
  }

  static double registers(const ThreadWork& work) {
    double in_flight = 0;
    for (const Loads& loads : work.loads)
      in_flight += loads.elements / std::max(work.iterations, 1.0);
    return 24 + work.live_values + std::min(0.4 * in_flight, 48.0);
  }

  static bool is_sensible(const ThreadWork& work) {
    return work.is_feasible && work.code_size <= kLargestTile &&
           registers(work) <= kMostThreadRegisters;
  }

  static double threads_of(const Phase& phase) {
    double threads = 1;
    for (size_t d = 0; d < phase.extents.size(); ++d)
      threads *= std::ceil(phase.extents[d] / phase.tile.extents[d]);
    return threads;
  }

  // Of one load instruction, for a warp whose rows are `lanes` threads long.
  double wavefronts_of(const Places& places, const Loads& loads, double bytes, double lanes) const {
    const Node& producer = graph_[loads.producer];
    const bool is_shared = is_phase(places[loads.producer]);
    const double longest_row = is_shared ? 68 : INFINITY;
    const double lane_bytes =
        distance(producer, loads.lane_step, longest_row) * producer.element_bytes[0];
    const double row_bytes =
        distance(producer, loads.row_step, longest_row) * producer.element_bytes[0];
    double lane_change = 0;
    for (const double step : loads.lane_step) lane_change = std::max(lane_change, step);
    const double addresses = std::clamp(lanes * lane_change, 1.0, lanes);
    const double rows =
        row_bytes == 0 || (producer.is_of_records && lane_bytes <= 64) ? 1 : kWarp / lanes;
    const double row_lines =
        std::min(lanes * lane_bytes / 128, is_shared ? std::min(addresses, 8.0) : addresses);
    // The short rows of a warp seldom fall into different banks.
    const double lines = is_shared ? rows * row_lines * (1 + 0.25 * (rows - 1))
                                   : 0.7 * rows * std::max(row_lines, 1.0);
    // Equal addresses are read once, but each thread's bytes must still reach its registers.
    const double carried =
        (is_shared && !loads.is_gather ? std::max(addresses * rows, kWarp / 2) : kWarp) * bytes /
        128;
    return std::max({1.0, carried,
                     lines * (!loads.is_gather ? 1
                              : is_shared      ? 1.5
                                               : 3)}) +
           (loads.is_gather && !is_shared ? 2 : 0);
  }

  WarpCost warp_cost(const Places& places, const Phase& phase, const Blocks& blocks,
                     bool is_root) const {
    const ThreadWork& work = *phase.work;
    const Node& node = graph_[phase.node];
    const RegisterTile& tile = phase.tile;
    const int lane_dim = tile.lane_dim;
    const double lanes =
        lane_dim < 0 ? 1
                     : std::min(kWarp, std::ceil(phase.extents[lane_dim] / tile.extents[lane_dim]));
    // The border's version loads element by element, from clamped addresses.
    const double border =
        std::min(1.0, blocks.at_border + (work.is_clamped ? blocks.near_border + work.outside : 0));
    const bool has_whole_rows =
        divides(node, lane_dim, lane_dim < 0 ? 1 : static_cast<int>(phase.extents[lane_dim])) &&
        !work.is_clamped;
    WarpCost cost{work.arithmetic + kThreadOverhead};
    bool reads_global = false;
    for (const Loads& loads : work.loads) {
      const int bytes = graph_[loads.producer].element_bytes[0];
      const bool is_shared = is_phase(places[loads.producer]);
      const double scalar = is_shared || has_whole_rows ? 0 : border;
      const double unpacking =
          bytes < 4 && loads.vectors < loads.elements ? 0.8 * loads.elements : 0;
      cost.instructions += (1 - scalar) * (loads.vectors * (is_shared ? 1 : 1.6) + unpacking) +
                           scalar * 3.5 * loads.elements;
      cost.wavefronts +=
          (1 - scalar) * loads.vectors *
              wavefronts_of(places, loads, bytes * loads.elements / loads.vectors, lanes) +
          scalar * loads.elements * wavefronts_of(places, loads, bytes, lanes);
      reads_global = reads_global || !is_shared;
    }
    Loads stores{.producer = phase.node,
                 .lane_step = std::vector<double>(node.shape.size()),
                 .row_step = stores.lane_step};
    if (lane_dim >= 0) stores.lane_step[lane_dim] = tile.extents[lane_dim];
    if (tile.row_dim >= 0) stores.row_step[tile.row_dim] = 1;
    for (const int bytes : node.element_bytes) {
      const int run = node.rank() == 0 ? 1 : tile.extents[node.storage_order[0]];
      const double width = std::min(run & -run, 16 / bytes);
      const double count = tile.points() / width * (1 + (is_root ? border * (width - 1) : 0));
      cost.instructions += 1.5 * count + (bytes < 4 && width > 1 ? 0.8 * tile.points() : 0);
      cost.wavefronts +=
          count * wavefronts_of(places, stores, bytes * width, lanes) * (is_root ? 1.5 : 1);
    }
    cost.latency =
        2.2 * cost.instructions +
        (reads_global ? kLoadLatency + work.iterations * kIterationLatency : work.iterations * 40);
    return cost;
  }

  const Graph& graph_;
  ir::DeviceProfile device_;
};

}  // namespace

std::unique_ptr<CostModel> gpu_cost_model(const Graph& graph, const ir::DeviceProfile& device) {
  return std::make_unique<GpuCostModel>(graph, device);
}

}  // namespace bromide::autoschedule
