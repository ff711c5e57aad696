// Predicts the time of one kernel from the work of its threads and the data of its blocks.
#pragma once

#include <memory>

#include "autoschedule/thread_work.h"

namespace bromide::autoschedule {

/// Instructions. Longer code is slow to compile and to fetch.
inline constexpr double kLargestTile = 2500;

/// One stored Func of a kernel, within one block.
struct Phase {
  int node = 0;
  RegisterTile tile;
  const ThreadWork* work = nullptr;
  std::vector<double> extents;
  double repeats = 1;
  bool is_in_lanes = false;
  double window = 0;  // the points that a marching thread keeps from one step to the next
};

struct BlockShape {
  std::vector<int> threads;     // along each of the root's dimensions
  int size = 1;                 // fewer than those take several rounds
  bool has_whole_rows = false;  // however long they are
  /// The block is one warp, whose lanes keep phases in their registers and shuffle the halos. It
  /// marches down the rows, in as many steps as `threads` has along them.
  bool is_in_lanes = false;

  bool operator==(const BlockShape&) const = default;
};

BlockShape shape_of(const std::vector<int>& threads);
BlockShape whole_rows(const Node& root, const RegisterTile& tile, int rows, int size);

/// A kernel's blocks. On the CPU a block is a tile that one core computes, and its threads are the
/// iterations of the loops in it.
struct Blocks {
  BlockShape shape;
  double count = 1;
  double at_border = 0;     // the share of blocks that a tail cuts
  double near_border = 0;   // the share that a boundary condition may reach
  double bytes_read = 0;    // by each block, from other kernels' results
  double bytes_stored = 0;  // by each block, for its own later phases
  double bytes_in_all = 0;  // the distinct bytes that the kernel reads and writes
  double steps = 0;         // of the reduction that has phases in its loop, if any
};

struct Prediction {
  double microseconds = 0;
  const char* limit = "";
  bool wants_wider_search = false;
};

class CostModel {
 public:
  virtual ~CostModel() = default;

  /// The register tiles worth trying for a stored Func.
  virtual std::vector<RegisterTile> register_tiles(const Node& node, bool has_reduction) const = 0;
  /// The shapes of blocks worth trying for a root with this register tile.
  virtual std::vector<BlockShape> block_shapes(const Node& root, const RegisterTile& tile,
                                               bool has_phases) const = 0;
  /// Likewise for blocks that take whole rows, as a reduction along them needs.
  virtual std::vector<BlockShape> row_shapes(const Node& root, const RegisterTile& tile) const = 0;

  /// The same model with more tiles and shapes, which it is trusted on only where a prediction
  /// `wants_wider_search`. Elsewhere they are worth measuring.
  virtual std::unique_ptr<CostModel> widened() const = 0;

  struct Lanes {
    int count = 0;  // of a warp; 0 on the CPU
    bool can_shuffle = false;
  };
  virtual Lanes lanes() const { return {}; }

  /// Ranks the register tiles of one phase. Lower is better, and infinity is out of the question.
  virtual double phase_cost(const Places& places, const Phase& phase,
                            const Blocks& blocks) const = 0;
  /// The last phase is the root's.
  virtual Prediction kernel_time(const Places& places, const std::vector<Phase>& phases,
                                 const Blocks& blocks) const = 0;
  /// The numbers behind `kernel_time`, for fitting its weights.
  virtual std::vector<double> measures(const Places& /*places*/,
                                       const std::vector<Phase>& /*phases*/,
                                       const Blocks& /*blocks*/) const {
    return {};
  }
  /// In microseconds, for an update whose loops are given.
  virtual double update_time(const Places& places, const ThreadWork& iteration,
                             double iterations) const = 0;
};

std::unique_ptr<CostModel> gpu_cost_model(const Graph& graph, const ir::DeviceProfile& device);
std::unique_ptr<CostModel> cpu_cost_model(const Graph& graph, const ir::DeviceProfile& device);

/// Tiles of one point, with the lane and row dimensions chosen. Short dimensions, such as colour
/// channels, are unrolled whole in the first and, if that is optional, left as loops in the second.
/// A reduction, whose work neighbouring points may share, also gets one with longer ones unrolled.
std::vector<RegisterTile> base_tiles(const Node& node, int shortest_lane_extent,
                                     bool has_reduction = false);

/// The distance, in elements, that `step` covers in an array of the node's layout and these
/// extents.
double distance(const Node& node, const std::vector<double>& step, double longest_row);

/// A smooth maximum: resources that are nearly saturated together do not overlap perfectly.
double slowest_of(std::initializer_list<double> times);

/// A factor near 1, which is the same whenever this variation weighs this choice. See Options.
double disturbance(uint64_t variation, uint64_t choice);

/// The name of the greatest time.
const char* limit_among(std::initializer_list<Prediction> times);

}  // namespace bromide::autoschedule
