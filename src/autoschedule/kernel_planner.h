// Finds the best tiles for one kernel, given where every Func is placed.
#pragma once

#include <unordered_map>

#include "autoschedule/cost_model.h"

namespace bromide::autoschedule {

/// The time of a plan that the model finds senseless is at least this.
inline constexpr double kRejected = 1e12;

struct KernelPlan {
  double microseconds = 0;
  const char* limit = "";
  std::vector<Phase> phases;  // producers first
  Blocks blocks;
  std::vector<double> measures;
  int stepper = -1;  // the accumulator that has the Step phases in its loop
  bool wants_wider_search = false;
};

class KernelPlanner {
 public:
  KernelPlanner(const Graph& graph, const CostModel& model, uint64_t variation)
      : graph_(graph), model_(model), variation_(variation), hints_(graph.size()) {}

  /// Tries every register tile with every shape of block. It always gives a plan, whose time is
  /// enormous if the model rejects every choice.
  KernelPlan plan(const Places& places, int root, autoschedule::Choices& decisions);
  /// A good plan, from far fewer tries. It is remembered.
  const KernelPlan& sketch(const Places& places, int root);

  /// What the node would compute or read as a kernel's root, consumers first.
  std::vector<int> members(const Places& places, int node) const {
    return reach(places, node, true);
  }
  uint64_t variation() const { return variation_; }
  /// How many kernels have been sketched.
  int effort() const { return static_cast<int>(sketches_.size()); }
  /// How many Funcs have had their work counted, again for each phase that they were inlined into.
  int funcs_counted() const { return funcs_counted_; }

 private:
  KernelPlanner& wide();
  struct Choice {
    RegisterTile tile;
    ThreadWork work;
  };
  using Choices = std::vector<Choice>;
  class Kernel;

  /// The nodes that `node` computes itself and the stored ones that they read, consumers first.
  std::vector<int> reach(const Places& places, int node, bool through_phases) const;
  const Choices& choices(const Places& places, int node);

  const Graph& graph_;
  const CostModel& model_;
  uint64_t variation_;
  std::unordered_map<uint64_t, KernelPlan> sketches_;
  std::unordered_map<uint64_t, Choices> choices_;
  std::unordered_map<uint64_t, const Choice*> best_for_phase_;
  std::unordered_map<uint64_t, ThreadWork> work_in_lanes_;
  std::vector<RegisterTile> hints_;  // each root's tile in its latest sketch
  int funcs_counted_ = 0;
  bool is_wide_ = false;
  // For the plans that only a measurement can choose, and for shortening a kernel.
  std::unique_ptr<CostModel> wide_model_;
  std::unique_ptr<KernelPlanner> wide_;
};

}  // namespace bromide::autoschedule
