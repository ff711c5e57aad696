#include <algorithm>
#include <cmath>

#include "autoschedule/cost_model.h"
#include "autoschedule/gpu_counts.h"
#include "autoschedule/gpu_facts.h"
#include "autoschedule/gpu_timing.h"
#include "autoschedule/mobile.h"

namespace bromide::autoschedule {
namespace {

constexpr double kIterationLatency = 250;
constexpr double kMostPointsOfRows = 2048;
constexpr double kSpillsPerDoubling = 4;     // a guess, and high enough to avoid them
constexpr double kLargestWarpKernel = 3600;  // instructions
// Beyond this, each warp at a border evicts the interior's code from the instruction cache.
constexpr double kLongestCachedCode = 1000;

class GpuCostModel final : public CostModel {
 public:
  GpuCostModel(const Graph& graph, const ir::DeviceProfile& device, bool is_wide = false)
      : graph_(graph), device_(device), is_wide_(is_wide) {}

  std::unique_ptr<CostModel> widened() const override {
    return std::make_unique<GpuCostModel>(graph_, device_, true);
  }

  std::vector<RegisterTile> register_tiles(const Node& node, bool has_reduction) const override {
    std::vector<RegisterTile> tiles;
    const int narrowest = *std::min_element(node.element_bytes.begin(), node.element_bytes.end());
    for (RegisterTile tile : base_tiles(node, 5, has_reduction)) {
      for (const int lanes : {1, 2, 4, 8, 16}) {
        for (const int rows : {1, 2, 3, 4, 5, 6, 8, 10, 12, 16}) {
          const bool is_unusual = rows == 3 || rows >= 12 || (rows == 6 && !has_reduction);
          if (is_unusual && !is_wide_) continue;
          if (rows % 5 == 0 && (!has_reduction || !divides(node, tile.row_dim, rows))) continue;
          if (!fits(node, tile.lane_dim, lanes) || !fits(node, tile.row_dim, rows)) continue;
          if (lanes * narrowest > (has_reduction ? 32 : 16)) continue;
          if (tile.lane_dim >= 0) tile.extents[tile.lane_dim] = lanes;
          if (tile.row_dim >= 0) tile.extents[tile.row_dim] = rows;
          for (const int unroll : has_reduction ? std::vector{4, 8, 16} : std::vector{1}) {
            tile.reduction_unroll = unroll;
            if (tile.points() <= (node.shift >= 0 ? 128 : 96) || lanes * rows == 1)
              tiles.push_back(tile);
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
    for (const int total : is_wide_     ? std::vector{128, 256, 64, 512, 32}
                           : has_phases ? std::vector{128, 256, 64}
                                        : std::vector{128, 64, 32}) {
      for (const int width : {32, 16, 8, 128, 64}) {
        if (width == 64 && !is_wide_) continue;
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
    // A block idles while a few of its threads merge, so many small blocks beat a few large ones.
    std::vector<BlockShape> shapes;
    const double points = static_cast<double>(root.shape[tile.lane_dim].extent) * tile.points() /
                          tile.extents[tile.lane_dim];
    const bool has_one_row = tile.row_dim < 0 || tile.extents[tile.row_dim] == 1;
    for (const int rows : {1, 2, 4, 8, 16}) {
      if (rows > 1 && (tile.row_dim < 0 || rows > root.shape[tile.row_dim].extent)) break;
      if (rows * points > kMostPointsOfRows && (rows > 1 || !has_one_row)) break;
      for (const int size : {32, 64, 128, 256, 512}) {
        if (size == 32 || (size <= device_.max_block_threads && 12 * size <= rows * points))
          shapes.push_back(whole_rows(root, tile, rows, size));
      }
    }
    return shapes;
  }

  Lanes lanes() const override {
    if (device_.max_block_threads < kWarp) return {};
    return {static_cast<int>(kWarp), device_.shuffle_lanes() == kWarp};
  }

  double phase_cost(const Places& places, const Phase& phase, const Blocks& blocks) const override {
    if (!is_sensible(*phase.work) || registers(*phase.work) > 128) return INFINITY;
    // The counts leave out what its readers lose by the weaker alignment.
    if (!is_wide_ && phase.tile.is_tall_pair() && !graph_[phase.node].is_of_records)
      return INFINITY;
    KernelUsage usage;
    add_phase(usage, count_warp(graph_, places, phase, blocks, {}), phase, blocks);
    return phase_cycles(usage);
  }

  Prediction kernel_time(const Places& places, const std::vector<Phase>& phases,
                         const Blocks& blocks) const override {
    if (!std::all_of(phases.begin(), phases.end(), [&](const Phase& phase) {
          return is_stepped_in_lanes(places, phases, phase) ? phase.work->is_feasible
                                                            : is_sensible(*phase.work);
        }))
      return {INFINITY};
    const KernelUsage usage = usage_of(places, phases, blocks);
    // An estimate near the limit is too often beyond it.
    const double most_registers = blocks.shape.is_in_lanes ? 200 : kMostThreadRegisters;
    // What would not fit a block's shared memory with room to spare goes to slower memory.
    const bool fits = blocks.bytes_stored <= 0.93 * block_shared_bytes(device_) &&
                      usage.registers <= std::min(most_registers, kRegisters / blocks.shape.size) &&
                      (!blocks.shape.is_in_lanes || usage.code_size <= kLargestWarpKernel);
    if (!fits) return {INFINITY};
    Prediction time = predict(usage, device_);
    const bool is_long = blocks.shape.is_in_lanes && usage.code_size > kLongestCachedCode &&
                         std::all_of(phases.begin(), phases.end(), runs_once);
    if (is_long && is_wide_) time.microseconds *= 0.5 + 0.5 * usage.code_size / kLongestCachedCode;
    // The usual tiles are too far apart to have a slightly shorter one.
    time.wants_wider_search = is_long && !is_wide_;
    if (device_.thread_registers > 0 && usage.registers > device_.thread_registers)
      time.microseconds *= 1 + (usage.registers - device_.thread_registers) / kSpillsPerDoubling;
    const Node& root = graph_[phases.back().node];
    if (device_.mobile != ir::MobileGpu::None && !root.is_output)
      time.microseconds *= std::max(1.0, root.bytes() / kBytesThatAPhoneSpares);
    return time;
  }

  std::vector<double> measures(const Places& places, const std::vector<Phase>& phases,
                               const Blocks& blocks) const override {
    return measures_of(usage_of(places, phases, blocks), device_);
  }

  double update_time(const Places& places, const ThreadWork& iteration,
                     double iterations) const override {
    if (!is_sensible(iteration)) return INFINITY;
    double instructions = iteration.arithmetic + 6 * (1 + iteration.scatters);
    double wavefronts = 2;
    double bytes = 0;
    for (const Loads& loads : iteration.loads) {
      const Node& producer = graph_[loads.producer];
      const double lines =
          distance(producer, loads.lane_step, INFINITY) * producer.element_bytes[0] / 4;
      instructions += loads.elements;
      wavefronts += loads.elements * (loads.is_gather ? 5 : std::clamp(0.7 * lines, 1.0, 22.0));
      bytes += places[loads.producer] == Place::Root ? producer.bytes() : 0;
    }
    const double units = device_.multiprocessors;
    const double warps = std::max(1.0, iterations / kWarp / units);
    const double cycles = slowest_of({warps * instructions / 3.3, warps * wavefronts,
                                      bytes / units / memory_bytes_per_cycle(device_)});
    // Loads in a serial loop are waited for, and inlined reductions are serial loops.
    return kLaunchMicroseconds +
           (cycles + iteration.iterations * kIterationLatency * std::min(iterations, 256.0)) /
               cycles_per_microsecond(device_);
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

  static bool runs_once(const Phase& phase) {
    return phase.repeats == 1 && phase.work->iterations == 0;
  }

  static bool is_sensible(const ThreadWork& work) {
    return work.is_feasible && work.code_size <= kLargestTile &&
           registers(work) <= kMostThreadRegisters;
  }

  // Its terms then take turns, though the work is counted for all of a step's together.
  static bool is_stepped_in_lanes(const Places& places, const std::vector<Phase>& phases,
                                  const Phase& phase) {
    const auto steps = [&](const Phase& any) {
      return any.is_in_lanes && places[any.node] == Place::Step;
    };
    return &phase == &phases.back() ? std::any_of(phases.begin(), phases.end(), steps)
                                    : steps(phase);
  }

  double values_of(const Phase& phase, double points) const {
    return points * static_cast<double>(graph_[phase.node].element_bytes.size());
  }

  // What a lane keeps of this phase, of those before it that are still to be read, and of all the
  // marching windows.
  double held_in_lanes(const std::vector<Phase>& phases, const Phase& phase) const {
    double held = phase.is_in_lanes ? 0.5 * values_of(phase, phase.tile.points()) : 0;
    for (const Phase& other : phases) {
      const auto is_reader = [&](const Phase& later) {
        return std::any_of(later.work->loads.begin(), later.work->loads.end(),
                           [&](const Loads& loads) { return loads.producer == other.node; });
      };
      held += values_of(other, other.window);
      if (other.is_in_lanes && &other < &phase &&
          std::any_of(&phase, phases.data() + phases.size(), is_reader))
        held += values_of(other, other.tile.points());
    }
    return held;
  }

  // The totals, one term's phases, and the loads that the terms have in common.
  double held_in_steps(const Places& places, const std::vector<Phase>& phases) const {
    const Phase& root = phases.back();
    double held = 0;
    for (const auto& [id, tile] : root.work->accumulators)
      held += tile.points() * static_cast<double>(graph_[id].element_bytes.size());
    for (const Phase& phase : phases) {
      if (places[phase.node] != Place::Step) continue;
      held += values_of(phase, phase.tile.points()) / root.tile.reduction_unroll;
      for (const Loads& loads : phase.work->loads)
        held += places[loads.producer] == Place::Step ? 0 : 0.8 * loads.elements;
    }
    return held;
  }

  static void add_phase(KernelUsage& usage, const Counts& warp, const Phase& phase,
                        const Blocks& blocks) {
    const double threads = threads_of(phase);
    const double warps = phase.repeats * std::ceil(threads / kWarp);
    const double rounds = phase.repeats * std::ceil(threads / blocks.shape.size);
    for (size_t kind = 0; kind < warp.size(); ++kind) {
      usage.in_all[kind] += warps * warp[kind];
      usage.in_turn[kind] += rounds * warp[kind];
    }
  }

  KernelUsage usage_of(const Places& places, const std::vector<Phase>& phases,
                       const Blocks& blocks) const {
    KernelUsage usage{.blocks = blocks.count,
                      .threads = static_cast<double>(blocks.shape.size),
                      .shared_bytes = blocks.bytes_stored,
                      .bytes_read = blocks.bytes_read * blocks.count,
                      .bytes_written = graph_[phases.back().node].bytes(),
                      .distinct_bytes = blocks.bytes_in_all};
    const bool has_barriers = phases.size() > 1 && !blocks.shape.is_in_lanes;
    for (const Phase& phase : phases) {
      Counts warp = count_warp(graph_, places, phase, blocks, phases);
      if (has_barriers) warp[kBarriers] = &phase == &phases.back() ? blocks.steps : 1;
      add_phase(usage, warp, phase, blocks);
      const double held = blocks.shape.is_in_lanes ? held_in_lanes(phases, phase) : 0;
      usage.registers =
          std::max(usage.registers, is_stepped_in_lanes(places, phases, phase)
                                        ? 24 + held_in_steps(places, phases)
                                        : std::max(registers(*phase.work), 32 + held));
      usage.code_size += phase.work->code_size;
    }
    return usage;
  }

  const Graph& graph_;
  ir::DeviceProfile device_;
  bool is_wide_;
};

}  // namespace

std::unique_ptr<CostModel> gpu_cost_model(const Graph& graph, const ir::DeviceProfile& device) {
  return std::make_unique<GpuCostModel>(graph, device);
}

}  // namespace bromide::autoschedule
