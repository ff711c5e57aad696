#include "autoschedule/fusion.h"

#include "autoschedule/ordering.h"
#include "autoschedule/structure.h"
#include "autoschedule/uses.h"
#include "support/hash.h"
#include "support/text.h"

namespace bromide::autoschedule {
namespace {

constexpr size_t kBeamWidth = 4;
// With more Funcs than this the beam narrows, which keeps the time about linear in their number.
constexpr size_t kLargeGraph = 48;
constexpr size_t kMostPhases = 10;
constexpr int kShortestChain = 3;
constexpr int kMostRevisions = 3, kPlansForEachFunc = 24;
// Deep inlining makes each plan dearer. Beyond this the beam narrows and revisions stop.
constexpr int kCountsForEachFunc = 80;

struct State {
  Places places;
  double microseconds = 0;
};

class Search {
 public:
  Search(const Graph& graph, KernelPlanner& planner, bool may_stage)
      : graph_(graph), planner_(planner), may_stage_(may_stage) {}

  // Consumers are placed first, as if all that they read were at the root. Revisions then correct
  // the choices that this misled.
  Places run() {
    std::vector<State> beam{{Places(graph_.size(), Place::Root)}};
    const size_t width = graph_.size() > 4 * kLargeGraph ? 1
                         : graph_.size() > kLargeGraph   ? 2
                                                         : kBeamWidth;
    for (int id = size() - 1; id >= 0; --id) {
      std::vector<State> next;
      for (const State& state : beam) {
        for (const Place place : options(state.places, id)) next.push_back(moved(state, id, place));
      }
      order_by(next, [](const State& state) { return state.microseconds; });
      next.resize(std::min(next.size(), is_over_budget(size() - id) ? 1 : width));
      beam = std::move(next);
    }
    for (int round = 0; round < kMostRevisions && revise(beam[0]); ++round) {
    }
    for (const Places& places : cut_evenly(beam[0].places)) {
      const double time = total_time(places);
      if (time < total_time(beam[0].places)) beam[0] = {places, time};
    }
    return beam[0].places;
  }

  // A long chain of stencils pays for a march only with several stages in it, which no single move
  // leads to. So each chain is also tried in equal parts.
  std::vector<Places> cut_evenly(const Places& base) const {
    std::vector<int> depths(graph_.size());  // below the end of the node's chain
    for (int id = size() - 1; id >= 0; --id) {
      const Node& node = graph_[id];
      const bool is_link = node.kind == Node::Kind::Pure && !node.is_output &&
                           node.tiles == Node::Tiles::Regular && node.consumers.size() == 1 &&
                           graph_[node.consumers[0]].kind == Node::Kind::Pure &&
                           graph_[node.consumers[0]].producers.size() == 1;
      depths[id] = is_link ? depths[node.consumers[0]] + 1 : 0;
    }
    const int longest = depths.empty() ? 0 : *std::max_element(depths.begin(), depths.end());
    std::vector<Places> found;
    for (const int length : {4, 6, 8, 10}) {
      if (longest < kShortestChain || length > longest + 2) break;
      Places& places = found.emplace_back(base);
      for (int id = size() - 1; id >= 0; --id) {
        // A boundary condition at the start stays where it is.
        if (depths[id] > 0 && graph_[id].stages[0].reads.size() > 1)
          places[id] = depths[id] % length == 0 ? Place::Root : Place::Block;
        const std::vector<Place> possible = allowed_places(places, id);
        if (std::find(possible.begin(), possible.end(), places[id]) == possible.end())
          places[id] = Place::Root;
      }
    }
    return found;
  }

  // Nothing unless each place is possible and each kernel has a sensible plan.
  std::optional<Places> checked(const std::vector<int>& nodes, const Values& values) {
    Places places(graph_.size(), Place::Root);
    for (size_t i = nodes.size(); i-- > 0;) {
      const std::vector<Place> possible = allowed_places(places, nodes[i]);
      const auto found = std::find_if(possible.begin(), possible.end(), [&](Place place) {
        return static_cast<int64_t>(place) == values[i];
      });
      if (found == possible.end()) return std::nullopt;
      places[nodes[i]] = *found;
    }
    return total_time(places) < kRejected ? std::optional(places) : std::nullopt;
  }

  double total_time(const Places& places) {
    std::set<int> kernels;
    for (int id = 0; id < size(); ++id) {
      if (graph_[id].kind != Node::Kind::Buffer) kernels.insert(id);
    }
    return time_of(places, kernels);
  }

  std::vector<State> neighbours(const State& state) {
    std::vector<State> found;
    for (const Places& places : cut_evenly(state.places))
      found.push_back({places, total_time(places)});
    for (int id = size() - 1; id >= 0; --id) {
      for (const Place place : options(state.places, id)) {
        if (place == state.places[id]) continue;
        found.push_back(moved(state, id, place));
        if (place == Place::Root) found.push_back(with_producers_revised(found.back(), id));
      }
    }
    return found;
  }

 private:
  int size() const { return static_cast<int>(graph_.size()); }

  std::vector<Place> allowed_places(const Places& places, int id) const {
    std::vector<Place> possible = possible_places(graph_, places, id);
    if (!may_stage_) std::erase_if(possible, is_phase);
    return possible;
  }

  // A variation may prefer small kernels throughout, which no move of one Func leads to.
  size_t most_phases() const {
    const uint64_t variation = planner_.variation();
    return variation % 2 == 0 ? kMostPhases : 1 + variation / 2 % 6;
  }

  bool is_over_budget(int funcs) const {
    return planner_.funcs_counted() > kCountsForEachFunc * funcs;
  }

  std::vector<Place> options(const Places& places, int id) {
    std::vector<Place> possible = allowed_places(places, id);
    if (std::any_of(possible.begin(), possible.end(), is_phase) &&
        planner_.sketch(places, *uses_of(graph_, places, id).kernels.begin()).phases.size() >=
            most_phases()) {
      std::erase_if(possible, is_phase);
    }
    return possible;
  }

  void add_kernels(const Places& places, int id, std::set<int>& kernels) const {
    kernels.merge(uses_of(graph_, places, id).kernels);
    kernels.insert(id);
  }

  double time_of(const Places& places, const std::set<int>& kernels) {
    double time = 0;
    for (const int root : kernels)
      time += places[root] == Place::Root ? planner_.sketch(places, root).microseconds : 0;
    return time;
  }

  // A producer that can no longer stay where it was takes the nearest place that it can.
  State moved(const State& state, int id, Place place) {
    if (state.places[id] == place) return state;
    State next = state;
    next.places[id] = place;
    std::set<int> kernels;
    add_kernels(state.places, id, kernels);
    for (const int member : planner_.members(state.places, id)) {
      const Place old = state.places[member];
      if (member == id || old == Place::Root || old == Place::Inline) continue;
      const std::vector<Place> possible = allowed_places(next.places, member);
      if (std::find(possible.begin(), possible.end(), old) != possible.end()) continue;
      next.places[member] = Place::Root;
      add_kernels(state.places, member, kernels);
    }
    next.microseconds += time_of(next.places, kernels) - time_of(state.places, kernels);
    return next;
  }

  // A Func that moves to the root may leave one of the roots behind it with little to do.
  State with_producers_revised(State state, int id) {
    for (const int member : planner_.members(state.places, id)) {
      if (member == id || state.places[member] != Place::Root ||
          uses_of(graph_, state.places, member).kernels.size() > 2) {
        continue;
      }
      improve(state, member, false);
    }
    return state;
  }

  bool improve(State& state, int id, bool looks_behind) {
    const State before = state;
    for (const Place place : options(before.places, id)) {
      if (place == before.places[id]) continue;
      State next = moved(before, id, place);
      if (looks_behind && place == Place::Root) next = with_producers_revised(std::move(next), id);
      if (next.microseconds < state.microseconds - 0.05) state = std::move(next);
    }
    return state.places != before.places;
  }

  bool revise(State& state) {
    bool changed = false;
    for (int id = size() - 1; id >= 0; --id) {
      if (planner_.effort() >= kPlansForEachFunc * size() || is_over_budget(size())) break;
      changed = improve(state, id, uses_of(graph_, state.places, id).phases.size() > 1) || changed;
    }
    return changed;
  }

  const Graph& graph_;
  KernelPlanner& planner_;
  bool may_stage_;
};

// It has a knob for each of `movable`.
Question fusion_question(const Graph& graph, std::vector<int>& movable) {
  Question question{.kind = "fusion"};
  for (int id = 0; id < std::ssize(graph); ++id) {
    const Node& node = graph[id];
    question.structure = hash_combine(question.structure, node.structure);
    for (const int producer : node.producers)
      question.structure = hash_combine(question.structure, producer);
    if (node.is_output) question.sizes = extents_of(node.shape);
    if (node.is_at_root || (node.kind != Node::Kind::Pure && node.kind != Node::Kind::Accumulated))
      continue;
    question.knobs.push_back(concat("place", movable.size()));
    movable.push_back(id);
  }
  return question;
}

}  // namespace

Places search_fusion(const Graph& graph, KernelPlanner& planner, Choices& choices, bool may_stage) {
  std::vector<int> movable;
  const Question question = fusion_question(graph, movable);
  const auto values_of = [&](const Places& places) {
    Values values;
    for (const int id : movable) values.push_back(static_cast<int64_t>(places[id]));
    return values;
  };
  Search search(graph, planner, may_stage);
  std::optional<Places> places;
  return *choices.pick<Places>(question, [&](Menu<Places>& menu) {
    if (const std::optional<Values> asked = menu.asked()) places = search.checked(movable, *asked);
    if (!places) places = search.run();
    const State state{*places, menu.is_listing() ? search.total_time(*places) : 0};
    menu.add(values_of(state.places), state.microseconds, state.places);
    if (!menu.is_listing()) return;
    for (const State& next : search.neighbours(state))
      menu.add_extra(values_of(next.places), next.microseconds, next.places);
  });
}

}  // namespace bromide::autoschedule
