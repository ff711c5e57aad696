// Finds the best tiles for one kernel, given where every Func is placed.
#pragma once

#include <unordered_map>

#include "autoschedule/cost_model.h"

namespace bromide::autoschedule {

struct KernelPlan {
  double microseconds = 0;
  const char* limit = "";
  std::vector<Phase> phases;  // producers first
  std::vector<int> threads;
};

class KernelPlanner {
 public:
  KernelPlanner(const Graph& graph, const CostModel& model, uint64_t variation)
      : graph_(graph), model_(model), variation_(variation) {}

  /// Always gives a plan. Its time is enormous if the model rejects every choice.
  const KernelPlan& plan(const Places& places, int root);

 private:
  struct Choice {
    RegisterTile tile;
    ThreadWork work;
  };
  /// The nodes that `node` computes itself and the stored ones that they read, consumers first.
  std::vector<int> reach(const Places& places, int node, bool through_blocks) const;
  const std::vector<Choice>& choices(const Places& places, int node);
  std::map<int, std::vector<Span>> tile_boxes(const Places& places, const std::vector<int>& members,
                                              const std::vector<double>& root_extents) const;
  KernelPlan evaluate(const Places& places, const std::vector<int>& members, const Choice& choice,
                      const std::vector<int>& threads);
  double update_time(const Places& places, int root) const;

  const Graph& graph_;
  const CostModel& model_;
  uint64_t variation_;
  std::unordered_map<uint64_t, KernelPlan> plans_;
  std::unordered_map<uint64_t, std::vector<Choice>> choices_;
  std::map<int, const std::vector<Choice>*> current_choices_;
};

}  // namespace bromide::autoschedule
