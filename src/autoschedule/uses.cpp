#include "autoschedule/uses.h"

#include <algorithm>

namespace bromide::autoschedule {
namespace {

bool reads(const Stage& stage, int producer) {
  return std::any_of(stage.reads.begin(), stage.reads.end(),
                     [&](const Read& read) { return read.producer == producer; });
}

bool is_in_root_phase(const Graph& graph, const Places& places, int node) {
  return places[node] == Place::Root ||
         (places[node] == Place::Thread &&
          places[*uses_of(graph, places, node).phases.begin()] == Place::Root);
}

}  // namespace

Uses uses_of(const Graph& graph, const Places& places, int node) {
  Uses uses;
  std::set<std::pair<int, bool>> pending{{node, true}};  // with whether no stored Func lies between
  while (!pending.empty()) {
    const auto [id, is_direct] = pending.extract(pending.begin()).value();
    for (const int consumer : graph[id].consumers) {
      const Place place = places[consumer];
      if (is_direct && is_stored(place)) uses.phases.insert(consumer);
      uses.in_loop = uses.in_loop || (is_direct && graph[consumer].kind != Node::Kind::Pure);
      if (place == Place::Root) {
        uses.kernels.insert(consumer);
      } else {
        pending.emplace(consumer, is_direct && !is_stored(place));
      }
    }
  }
  return uses;
}

int stepper_of(const Graph& graph, const Places& places, int node) {
  int stepper = -1;
  std::set<int> pending{node};
  while (!pending.empty()) {
    const int id = pending.extract(pending.begin()).value();
    for (const int consumer : graph[id].consumers) {
      const Node& user = graph[consumer];
      if (user.kind == Node::Kind::Accumulated && is_in_root_phase(graph, places, consumer)) {
        if ((stepper >= 0 && stepper != consumer) || user.stages.size() != 2 || user.whole != 0 ||
            user.stages[1].domain.empty() || reads(user.stages[0], id)) {
          return -1;
        }
        stepper = consumer;
      } else if (places[consumer] == Place::Root || places[consumer] == Place::Block) {
        return -1;
      } else {
        pending.insert(consumer);
      }
    }
  }
  return stepper;
}

std::vector<Place> possible_places(const Graph& graph, const Places& places, int id) {
  const Node& node = graph[id];
  if (node.is_at_root || (node.kind != Node::Kind::Pure && node.kind != Node::Kind::Accumulated))
    return {Place::Root};
  const Uses uses = uses_of(graph, places, id);
  std::vector<Place> options;
  const bool is_regular = node.tiles == Node::Tiles::Regular;
  if (node.kind == Node::Kind::Accumulated && uses.phases.size() == 1 && !uses.in_loop &&
      is_regular)
    options.push_back(Place::Thread);
  options.push_back(Place::Inline);
  if (uses.kernels.size() == 1 && graph[*uses.kernels.begin()].kind <= Node::Kind::Accumulated) {
    if (node.tiles != Node::Tiles::Irregular) options.push_back(Place::Block);
    if (is_regular && stepper_of(graph, places, id) >= 0) options.push_back(Place::Step);
  }
  options.push_back(Place::Root);
  return options;
}

}  // namespace bromide::autoschedule
