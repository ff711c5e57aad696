#include "autoschedule/kernel_knobs.h"

#include "autoschedule/structure.h"
#include "support/hash.h"
#include "support/text.h"

namespace bromide::autoschedule {

uint64_t structure_of(const Graph& graph, const Places& places, const std::vector<int>& members) {
  std::map<int, uint64_t> numbers{{members[0], 0}};
  std::vector<int> queue{members[0]};
  uint64_t hash = 0;
  for (size_t i = 0; i < queue.size(); ++i) {
    const Node& node = graph[queue[i]];
    hash = hash_combine(hash, static_cast<uint64_t>(places[queue[i]]));
    for (const int bytes : node.element_bytes) hash = hash_combine(hash, bytes);
    for (const int d : node.storage_order) hash = hash_combine(hash, d);
    if (i > 0 && places[queue[i]] == Place::Root) continue;
    hash = hash_combine(hash, node.structure);
    for (const int producer : node.producers) {
      const auto [entry, is_new] = numbers.emplace(producer, numbers.size());
      if (is_new) queue.push_back(producer);
      hash = hash_combine(hash, entry->second);
    }
  }
  return hash;
}

Question tile_question(const Graph& graph, const Places& places, const std::vector<int>& members) {
  const Node& root = graph[members[0]];
  Question question{"tile",
                    Scope::Kernel,
                    root.name,
                    structure_of(graph, places, members),
                    extents_of(root.shape),
                    {"unroll", "row_threads", "in_lanes", "phase_points"}};
  for (int d = 0; d < root.rank(); ++d) {
    question.knobs.push_back(concat("points", d));
    question.knobs.push_back(concat("threads", d));
  }
  return question;
}

Values tile_values(const RegisterTile& tile, const BlockShape& shape, int phase_points) {
  Values values{tile.reduction_unroll, shape.has_whole_rows ? shape.size : 0,
                shape.is_in_lanes ? 1 : 0, phase_points};
  for (int d = 0; d < std::ssize(tile.extents); ++d) {
    // These counts follow from the sizes and the halos.
    const bool is_implied = d == tile.lane_dim && (shape.has_whole_rows || shape.is_in_lanes);
    values.push_back(tile.extents[d]);
    values.push_back(is_implied ? 0 : shape.threads[d]);
  }
  return values;
}

}  // namespace bromide::autoschedule
