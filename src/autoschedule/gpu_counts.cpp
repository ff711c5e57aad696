#include "autoschedule/gpu_counts.h"

#include "autoschedule/gpu_facts.h"

namespace bromide::autoschedule {
namespace {

class WarpCounter {
 public:
  WarpCounter(const Graph& graph, const Places& places, const Phase& phase, const Blocks& blocks)
      : graph_(graph), places_(places), phase_(phase), work_(*phase.work) {
    const int lane_dim = phase.tile.lane_dim;
    if (lane_dim >= 0)
      lanes_ = std::min(kWarp, std::ceil(phase.extents[lane_dim] / phase.tile.extents[lane_dim]));
    border_ =
        std::min(1.0, work_.is_clamped ? blocks.near_border + work_.outside : blocks.at_border / 2);
  }

  Counts run(const std::vector<Phase>& phases) {
    // A phase that stays on the chip has neither addresses nor a border to test.
    counts_[kWarps] = phase_.is_in_lanes && !reads_global(work_, places_) ? 0.15 : 1;
    counts_[kArithmetic] =
        work_.arithmetic + (phase_.window > phase_.tile.points() ? phase_.window : 0);
    counts_[kScatters] = work_.scatters;
    for (const Loads& loads : work_.loads) {
      const auto holder = std::find_if(phases.begin(), phases.end(), [&](const Phase& earlier) {
        return earlier.node == loads.producer && earlier.is_in_lanes;
      });
      holder != phases.end() ? add_shuffles(loads, holder->tile) : add_loads(loads);
    }
    if (!phase_.is_in_lanes) add_stores();
    counts_[counts_[kWaitsForLoads] > 0 ? kGlobalIterations : kSharedIterations] = work_.iterations;
    return counts_;
  }

 private:
  // Of one load instruction.
  double wavefronts_of(const Loads& loads, double bytes) const {
    const Node& producer = graph_[loads.producer];
    const bool is_shared = is_phase(places_[loads.producer]);
    const double longest_row = is_shared ? 68 : INFINITY;
    const double lane_bytes =
        distance(producer, loads.lane_step, longest_row) * producer.element_bytes[0];
    const double row_bytes =
        distance(producer, loads.row_step, longest_row) * producer.element_bytes[0];
    double lane_change = 0;
    for (const double step : loads.lane_step) lane_change = std::max(lane_change, step);
    const double addresses = std::clamp(lanes_ * lane_change, 1.0, lanes_);
    const double rows =
        row_bytes == 0 || (producer.is_of_records && lane_bytes <= 64) ? 1 : kWarp / lanes_;
    const double row_lines =
        std::min(lanes_ * lane_bytes / 128, is_shared ? std::min(addresses, 8.0) : addresses);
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

  // The border's version clamps each address, and fetches a repeated edge apart from its vector.
  void add_loads(const Loads& loads) {
    const int bytes = graph_[loads.producer].element_bytes[0];
    const double wavefronts =
        loads.vectors * wavefronts_of(loads, bytes * loads.elements / loads.vectors);
    if (bytes < 4 && loads.vectors < loads.elements) counts_[kRepackedElements] += loads.elements;
    if (is_phase(places_[loads.producer])) {
      counts_[kSharedLoads] += loads.vectors;
      counts_[loads.is_gather ? kSharedGatherWavefronts : kSharedWavefronts] += wavefronts;
      return;
    }
    counts_[kGlobalLoads] += (1 - border_) * loads.vectors;
    counts_[loads.is_gather ? kGatherWavefronts : kGlobalWavefronts] += (1 - border_) * wavefronts;
    const double at_border = std::min(loads.elements, loads.vectors * (work_.is_clamped ? 3 : 2));
    counts_[kBorderElements] += border_ * at_border;
    counts_[kBorderWavefronts] += border_ * at_border * wavefronts_of(loads, bytes);
    counts_[kWorstBorderElements] += border_ > 0 ? at_border : 0;
    counts_[kWaitsForLoads] = 1;
    if (loads.is_gather) ++counts_[kWaitsForGathers];
  }

  // Lanes meet in the steps of a reduction, but not in any other loop.
  void add_shuffles(const Loads& loads, const RegisterTile& held) {
    const double run = held.extents[held.lane_dim];
    const bool meets = work_.iterations == 0 ||
                       (places_[loads.producer] == Place::Step &&
                        places_[phase_.node] == Place::Root && work_.accumulators.size() == 1);
    const bool is_regular = !loads.is_gather && meets && loads.lane_step[held.lane_dim] == run;
    counts_[kShuffles] +=
        is_regular ? loads.elements * std::max(0.0, 1 - run / loads.columns) : 1e9;
  }

  void add_stores() {
    const Node& node = graph_[phase_.node];
    const RegisterTile& tile = phase_.tile;
    const bool is_root = places_[phase_.node] == Place::Root;
    Loads stores{.producer = phase_.node,
                 .lane_step = std::vector<double>(node.shape.size()),
                 .row_step = stores.lane_step};
    if (tile.lane_dim >= 0) stores.lane_step[tile.lane_dim] = tile.extents[tile.lane_dim];
    if (tile.row_dim >= 0) stores.row_step[tile.row_dim] = 1;
    for (const int bytes : node.element_bytes) {
      int run = node.rank() == 0 ? 1 : tile.extents[node.storage_order[0]];
      if (run == node.channels) run *= tile.extents[1];
      const double width = std::min(run & -run, 16 / bytes);
      counts_[kStores] += tile.points() / width;
      counts_[kBorderElements] += is_root ? border_ * tile.points() / 2 : 0;
      counts_[kRepackedElements] += bytes < 4 && width > 1 ? tile.points() : 0;
      // A record that takes several stores reaches the second-level cache in parts of sectors.
      const bool is_piecemeal = is_root && node.is_of_records && run > width;
      counts_[is_root ? kGlobalStoreWavefronts : kSharedStoreWavefronts] +=
          tile.points() / width * (is_piecemeal ? kWarp : wavefronts_of(stores, bytes * width));
    }
  }

  const Graph& graph_;
  const Places& places_;
  const Phase& phase_;
  const ThreadWork& work_;
  double lanes_ = 1;   // in a row of the warp
  double border_ = 0;  // the share of warps that take the border's version
  Counts counts_{};
};

}  // namespace

Counts count_warp(const Graph& graph, const Places& places, const Phase& phase,
                  const Blocks& blocks, const std::vector<Phase>& phases) {
  return WarpCounter(graph, places, phase, blocks).run(phases);
}

double threads_of(const Phase& phase) {
  double threads = 1;
  for (size_t d = 0; d < phase.extents.size(); ++d)
    threads *= std::ceil(phase.extents[d] / phase.tile.extents[d]);
  return threads;
}

}  // namespace bromide::autoschedule
