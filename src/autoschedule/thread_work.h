// Counts what one thread does to compute a register tile of a Func. It follows the actual points
// through inlined producers, so whatever unrolling makes common is counted once.
#pragma once

#include <map>

#include "autoschedule/graph.h"

namespace bromide::autoschedule {

enum class Place : uint8_t {
  Root,    // a kernel of its own
  Block,   // a phase of its consumers' kernel: shared memory, or a CPU's tile in cache
  Step,    // likewise, but made anew in each iteration of the reduction that uses it
  Thread,  // accumulated in the registers of its one consumer
  Inline,  // at each use
};
using Places = std::vector<Place>;  // for each node

inline bool is_phase(Place place) { return place == Place::Block || place == Place::Step; }
inline bool is_stored(Place place) { return place == Place::Root || is_phase(place); }

struct RegisterTile {
  std::vector<int> extents;
  /// The dimensions along which neighbouring threads, or a CPU's lanes, and their rows lie.
  int lane_dim = -1, row_dim = -1;
  int reduction_unroll = 1;

  double points() const;
  /// Two points wide and more than two high: seldom the best, so quick searches leave it out.
  bool is_tall_pair() const {
    return reduction_unroll == 1 && lane_dim >= 0 && row_dim >= 0 && extents[lane_dim] == 2 &&
           extents[row_dim] > 2;
  }
  auto operator<=>(const RegisterTile&) const = default;
};

/// A thread's loads from one stored producer.
struct Loads {
  int producer = 0;
  double elements = 0;
  double vectors = 0;  // the instructions left if aligned neighbours are loaded together
  /// How far apart the same load is, in each dimension, in the next thread and the next row.
  std::vector<double> lane_step, row_step;
  bool is_gather = false;
  bool is_even = true;  // whether all lanes are equally far apart
  double columns = 1;   // the distinct positions in the producer's innermost dimension
};

struct ThreadWork {
  bool is_feasible = true;
  double arithmetic = 0;
  double scatters = 0;  // updates of an element that is chosen at run time, and so in memory
  std::vector<Loads> loads;
  double code_size = 0;    // instructions, with loops counted once
  double live_values = 0;  // that wait in registers for a later use
  double iterations = 0;   // of serial loops, each waiting for its loads
  bool shares_terms = false;
  bool is_clamped = false;
  double outside = 0;  // the share of threads beyond an image's edge
  int narrowest_bytes = 8;
  /// The Accumulated nodes in the thread's registers, the Func itself included. A tile has lane and
  /// row dimensions only where it adjoins the next thread's.
  std::map<int, RegisterTile> accumulators;
};

/// How many terms along each of a domain's variables make up about `unroll` in all.
std::vector<int> unrolled_terms(const Node& node, const Stage& stage, int unroll);

bool reads_global(const ThreadWork& work, const Places& places);

/// Covers only the pure definition of a Staged or Settled node.
ThreadWork count_work(const Graph& graph, const Places& places, int node, const RegisterTile& tile);

/// One iteration of an update that has its loops already.
ThreadWork count_update_work(const Graph& graph, const Places& places, int node, int stage);

}  // namespace bromide::autoschedule
