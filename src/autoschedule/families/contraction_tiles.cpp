#include "autoschedule/families/contraction_tiles.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "autoschedule/gpu_facts.h"
#include "support/hash.h"

namespace bromide::autoschedule {
namespace {

using Axis = ContractionTiles::Axis;

constexpr double kMostAccumulators = 100, kMostAhead = 48;
constexpr double kLongestStep = 2100;  // instructions
constexpr int kWidestWindow = 7;

class TileSearch {
 public:
  TileSearch(const Contraction& contraction, const ir::DeviceProfile& device, uint64_t variation)
      : problem_(contraction), device_(device), variation_(variation) {
    tiles_.axes.resize(problem_.variables.size());
    tiles_.deep_var = problem_.rank;
    for (int var = problem_.rank; problem_.may_reorder && var < variable_count(); ++var) {
      if (extent(var) > extent(tiles_.deep_var)) tiles_.deep_var = var;
    }
  }

  std::optional<ContractionTiles> run(bool may_cut) {
    for (const int parts : {1, 2, 4, 8, 16, 32, 64}) {
      tiles_.parts = parts;
      if (parts > 1 && (!may_cut || !problem_.may_reorder || is_busy_ ||
                        extent(tiles_.deep_var) < int64_t{16} * parts))
        break;
      try_steps();
    }
    return best_;
  }

 private:
  int variable_count() const { return static_cast<int>(problem_.variables.size()); }
  int64_t extent(int var) const {
    const int64_t parts = var == tiles_.deep_var ? tiles_.parts : 1;
    return (problem_.variables[var].extent + parts - 1) / parts;
  }
  double pieces(int var) const {
    return std::ceil(static_cast<double>(extent(var)) / tiles_.axes[var].extent());
  }

  // A step takes a stretch of the deep variable, and none, one or all of a window's axes.
  void try_steps() {
    std::vector<int> window;
    for (int var = problem_.rank; problem_.may_reorder && var < variable_count(); ++var) {
      const Side& side = problem_.variables[var];
      if (var != tiles_.deep_var && side.is_fixed && side.extent <= kWidestWindow)
        window.push_back(var);
    }
    for (size_t inside = 0; inside <= window.size(); ++inside) {
      for (size_t i = 0; i < window.size(); ++i) {
        tiles_.axes[window[i]] = {.registers = i < inside ? static_cast<int>(extent(window[i])) : 1,
                                  .is_unrolled = i == 0};
      }
      for (const int64_t depth : {4, 8, 16, 32}) {
        if (depth > 4 && depth >= 2 * extent(tiles_.deep_var)) break;
        tiles_.axes[tiles_.deep_var].registers =
            static_cast<int>(std::min(depth, extent(tiles_.deep_var)));
        try_side(0);
      }
    }
  }

  std::set<int> thread_counts(int var, int registers) const {
    const auto needed = static_cast<int>(std::min<int64_t>(
        (extent(var) + registers - 1) / registers, device_.max_block_threads + 1));
    std::set<int> counts{std::min(needed, 32)};
    for (int count = 1; count <= std::min(needed, 32); ++count) {
      if ((count & (count - 1)) == 0 || (problem_.variables[var].is_fixed && needed % count == 0))
        counts.insert(count);
    }
    return counts;
  }

  // Neighbours along a window share their operands; otherwise runs are as long as a vector load.
  int run_along(int side, int var, int registers) const {
    const Contraction::Operand& operand = problem_.operands[side];
    for (const std::vector<int64_t>& slopes : operand.slopes) {
      for (int tap = problem_.rank; slopes[var] != 0 && tap < variable_count(); ++tap) {
        if (slopes[tap] != 0 && tiles_.axes[tap].registers > 1) return registers;
      }
    }
    const int vector = std::min(registers & -registers, 16 / operand.element_bytes);
    return operand.slopes[0][var] == 1 ? vector : 1;
  }

  void try_side(int side) {
    if (side == 2) return consider();
    const std::vector<int>& dims = problem_.sides[side];
    for (const int registers : {8, 4, 2, 1, 10, 7, 6, 5, 12}) {
      const bool divides = problem_.variables[dims[0]].is_fixed && extent(dims[0]) % registers == 0;
      if (registers > extent(dims[0]) || ((registers & (registers - 1)) != 0 && !divides)) continue;
      for (const int threads : thread_counts(dims[0], registers)) {
        tiles_.axes[dims[0]] = {run_along(side, dims[0], registers), registers, threads};
        for (const int rows : dims.size() > 1 ? thread_counts(dims[1], 1) : std::set{1}) {
          if (dims.size() > 1) tiles_.axes[dims[1]].threads = rows;
          if (threads * rows <= 64) try_side(side + 1);
        }
      }
    }
  }

  struct Traffic {
    double staged_elements = 0, staging_accesses = 0, staged_bytes = 0, fetched_bytes = 0;
    double loads = 0, wavefronts = 0, live_values = 0;  // of one thread's unrolled terms
  };

  void add_traffic(int side, Traffic& traffic) const {
    const Contraction::Operand& operand = problem_.operands[side];
    const std::vector<int64_t> staged = staged_extents(operand, tiles_);
    const double vector = 16.0 / operand.element_bytes;
    double rows = 1;
    for (size_t d = 1; d < staged.size(); ++d) rows *= static_cast<double>(staged[d]);
    const auto row = static_cast<double>(staged[0]);
    traffic.staged_elements += rows * row;
    traffic.staging_accesses += rows * (std::fmod(row, vector) == 0 ? row / vector : row);
    traffic.staged_bytes += rows * (row + vector) * operand.element_bytes;
    traffic.fetched_bytes += rows * std::ceil(row * operand.element_bytes / 32) * 32;

    double elements = 1;
    double width = 1;
    for (size_t d = 0; d < staged.size(); ++d) {
      double span = 1;
      double count = 1;
      int64_t alignment = 16 / operand.element_bytes;
      for (int var = 0; var < variable_count(); ++var) {
        const Axis& axis = tiles_.axes[var];
        const int64_t slope = std::abs(operand.slopes[d][var]);
        if (slope == 0 || !axis.is_unrolled) continue;
        span += static_cast<double>(slope * (axis.registers - 1));
        count *= axis.registers;
        if (axis.threads > 1) alignment = std::gcd(alignment, slope * axis.run);
      }
      elements *= std::min(span, count);
      if (d == 0) width = std::min(static_cast<double>(alignment), std::min(span, count));
    }
    traffic.loads += elements / width;
    // A wide load takes half the time if neighbouring threads have equal addresses.
    const double served = side == 1 || tiles_.is_in_squares ? 8 : 4;
    traffic.wavefronts += elements / width * std::max(1.0, width * operand.element_bytes / served);
    const int dim = problem_.sides[side][0];
    traffic.live_values += tiles_.axes[dim].registers * (operand.slopes[0][dim] != 0 ? 2 : width);
  }

  bool is_even_side(int side) const {
    const std::vector<int>& dims = problem_.sides[side];
    return std::any_of(dims.begin(), dims.end(),
                       [&](int d) { return tiles_.axes[d].threads % 2 == 0; });
  }

  void consider() {
    const int count = tiles_.thread_count();
    if (count > std::min(device_.max_block_threads, 256) || count < 32) return;
    const double threads = count;
    double blocks = tiles_.parts;
    double accumulators = 1;
    double steps = 1;
    double unrolled = 1;
    double repeats = 1;
    uint64_t identity = tiles_.parts;
    for (int var = 0; var < variable_count(); ++var) {
      const Axis& axis = tiles_.axes[var];
      (var < problem_.rank ? blocks : steps) *= pieces(var);
      (var < problem_.rank ? accumulators
       : axis.is_unrolled  ? unrolled
                           : repeats) *= axis.registers;
      identity = hash_combine(identity, axis.registers * 1024 + axis.threads);
    }
    const double arithmetic = accumulators * unrolled * problem_.operations;
    if (accumulators * problem_.result_bytes > 4 * kMostAccumulators ||
        (arithmetic > kLongestStep && accumulators > 1))
      return;
    tiles_.is_in_squares = is_even_side(0) && is_even_side(1);
    Traffic traffic;
    for (const int side : {0, 1}) add_traffic(side, traffic);
    const double waiting = traffic.staged_elements / threads;
    tiles_.fetches_ahead = steps > 1 && waiting <= kMostAhead;
    const double registers = 28 + accumulators * std::max(problem_.result_bytes / 4, 1) +
                             traffic.live_values + (tiles_.fetches_ahead ? 1.25 * waiting : 0);
    if (registers > kMostThreadRegisters ||
        traffic.staged_bytes > 0.9 * block_shared_bytes(device_))
      return;

    const double warps = std::ceil(threads / kWarp);
    const double turns = std::ceil(blocks / device_.multiprocessors);
    const double together =
        std::min(turns, resident_blocks(device_, threads, registers, traffic.staged_bytes));
    const double staging = 5 * std::ceil(traffic.staging_accesses / threads) + 25;
    const double issue =
        warps * (repeats * (arithmetic + traffic.loads) + staging) / 3.7 + kBarrierLatency / 2;
    const double wavefronts = warps * repeats * traffic.wavefronts + traffic.staged_bytes / 64;
    const double moving = traffic.fetched_bytes / kCacheBytesPerCycle;
    // Few warps leave some of a multiprocessor's four schedulers idle, or waiting.
    const double spread = std::ceil(together * warps / 4) * 4 / (together * warps);
    const double busy =
        slowest_of({issue, wavefronts, moving}) * (spread + 1.3 / (together * warps));
    const double wait = (tiles_.fetches_ahead ? 0 : busy) + kLoadLatency + kBarrierLatency;
    const double rounds = std::ceil(turns / together);
    const Axis& lanes = tiles_.axes[problem_.sides[0][0]];
    const double row_bytes = lanes.extent() * problem_.result_bytes;
    const double result_bytes =
        threads * accumulators * problem_.result_bytes * std::max(1.0, 64 / row_bytes);
    double cycles = steps * slowest_of({turns * busy / 1.05, rounds * wait}) +
                    rounds * kLoadLatency + turns * result_bytes / kCacheBytesPerCycle;
    if (tiles_.parts > 1) {
      cycles += kLaunchMicroseconds * kCyclesPerMicrosecond + kLoadLatency +
                turns * result_bytes / kCacheBytesPerCycle;
    }
    tiles_.time = {
        kLaunchMicroseconds + cycles / kCyclesPerMicrosecond * disturbance(variation_, identity),
        limit_among({{turns * issue, "arithmetic"},
                     {turns * wavefronts, "loads"},
                     {turns * moving, "memory"},
                     {rounds * wait, "latency"}})};
    if (best_ && best_->time.microseconds <= tiles_.time.microseconds) return;
    best_ = tiles_;
    is_busy_ = blocks >= 8.0 * device_.multiprocessors;
  }

  const Contraction& problem_;
  const ir::DeviceProfile& device_;
  uint64_t variation_;
  ContractionTiles tiles_;
  std::optional<ContractionTiles> best_;
  bool is_busy_ = false;
};

}  // namespace

bool Contraction::Operand::uses(int var) const {
  return std::any_of(slopes.begin(), slopes.end(),
                     [&](const std::vector<int64_t>& row) { return row[var] != 0; });
}

int ContractionTiles::thread_count() const {
  int count = 1;
  for (const Axis& axis : axes) count *= axis.threads;
  return count;
}

std::vector<int64_t> staged_extents(const Contraction::Operand& operand,
                                    const ContractionTiles& tiles) {
  std::vector<int64_t> extents;
  for (const std::vector<int64_t>& slopes : operand.slopes) {
    extents.push_back(1);
    for (size_t var = 0; var < slopes.size(); ++var)
      extents.back() += std::abs(slopes[var]) * (tiles.axes[var].extent() - 1);
  }
  return extents;
}

std::optional<ContractionTiles> choose_tiles(const Contraction& contraction,
                                             const ir::DeviceProfile& device, uint64_t variation,
                                             bool may_cut) {
  return TileSearch(contraction, device, variation).run(may_cut);
}

}  // namespace bromide::autoschedule
