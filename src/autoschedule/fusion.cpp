#include "autoschedule/fusion.h"

#include "autoschedule/ordering.h"

namespace bromide::autoschedule {
namespace {

constexpr size_t kBeamWidth = 4;
// With more Funcs than this the beam narrows, which keeps the time about linear in their number.
constexpr size_t kLargeGraph = 48;
constexpr size_t kMostPhases = 10;

struct State {
  Places places;
  double microseconds = 0;
};

// Where a node's values are used.
struct Uses {
  std::set<int> phases;   // the stored Funcs whose threads read it
  std::set<int> kernels;  // their roots
  bool in_loop = false;   // of a reduction
};

class Search {
 public:
  Search(const Graph& graph, KernelPlanner& planner) : graph_(graph), planner_(planner) {}

  Places run() {
    std::vector<State> beam{{Places(graph_.size(), Place::Root)}};
    const size_t width = graph_.size() > 4 * kLargeGraph ? 1
                         : graph_.size() > kLargeGraph   ? 2
                                                         : kBeamWidth;
    for (int id = static_cast<int>(graph_.size()) - 1; id >= 0; --id) {
      const Node& node = graph_[id];
      if (node.is_output || (node.kind != Node::Kind::Pure && node.kind != Node::Kind::Accumulated))
        continue;
      std::vector<State> next;
      for (const State& state : beam) expand(state, id, next);
      order_by(next, [](const State& state) { return state.microseconds; });
      next.resize(std::min(next.size(), width));
      beam = std::move(next);
    }
    return beam[0].places;
  }

 private:
  Uses uses_of(const Places& places, int node) const {
    Uses uses;
    std::set<std::pair<int, bool>> pending{
        {node, true}};  // with whether no stored Func lies between
    while (!pending.empty()) {
      const auto [id, is_direct] = pending.extract(pending.begin()).value();
      for (const int consumer : graph_[id].consumers) {
        const Place place = places[consumer];
        if (is_direct && is_stored(place)) uses.phases.insert(consumer);
        uses.in_loop = uses.in_loop || (is_direct && graph_[consumer].kind != Node::Kind::Pure);
        if (place == Place::Root) {
          uses.kernels.insert(consumer);
        } else {
          pending.emplace(consumer, is_direct && !is_stored(place));
        }
      }
    }
    return uses;
  }

  void expand(const State& state, int id, std::vector<State>& next) {
    const Node& node = graph_[id];
    const Uses uses = uses_of(state.places, id);
    std::vector<Place> options{Place::Inline};
    if (node.kind == Node::Kind::Accumulated && uses.phases.size() == 1 && !uses.in_loop &&
        node.has_regular_tiles) {
      options.insert(options.begin(), Place::Thread);
    }
    if (uses.kernels.size() == 1 && node.has_regular_tiles &&
        graph_[*uses.kernels.begin()].kind <= Node::Kind::Accumulated &&
        planner_.plan(state.places, *uses.kernels.begin()).phases.size() < kMostPhases) {
      options.push_back(Place::Block);
    }
    double before = planner_.plan(state.places, id).microseconds;
    for (const int root : uses.kernels) before += planner_.plan(state.places, root).microseconds;
    for (const Place place : options) {
      State changed{state.places, -before};
      changed.places[id] = place;
      for (const int root : uses.kernels)
        changed.microseconds += planner_.plan(changed.places, root).microseconds;
      changed.microseconds += state.microseconds;
      next.push_back(std::move(changed));
    }
    next.push_back(state);
  }

  const Graph& graph_;
  KernelPlanner& planner_;
};

}  // namespace

Places search_fusion(const Graph& graph, KernelPlanner& planner) {
  return Search(graph, planner).run();
}

}  // namespace bromide::autoschedule
