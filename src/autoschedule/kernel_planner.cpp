#include "autoschedule/kernel_planner.h"

#include <algorithm>
#include <cmath>

#include "support/hash.h"

namespace bromide::autoschedule {
namespace {

constexpr double kRejected = 1e12;
constexpr double kSectorBytes = 32;
// A stored Func beyond this may not fit the device at all.
constexpr double kComfortableBytes = 1.5e9;

Span span_of(const Side& side) {
  return {static_cast<double>(side.min), static_cast<double>(side.min + side.extent - 1)};
}

std::vector<double> extents_within(const Node& node, const std::vector<Span>& box) {
  std::vector<double> extents;
  for (int d = 0; d < node.rank(); ++d)
    extents.push_back(std::min(box[d].extent(), static_cast<double>(node.shape[d].extent)));
  return extents;
}

double bytes_of(const Node& node, const std::vector<double>& extents, double granule) {
  double bytes = node.point_bytes();
  for (const int d : node.storage_order)
    bytes = d == node.storage_order[0] ? std::ceil(bytes * extents[d] / granule) * granule
                                       : bytes * extents[d];
  return bytes;
}

}  // namespace

std::vector<int> KernelPlanner::reach(const Places& places, int node, bool through_blocks) const {
  std::set<int, std::greater<>> pending{node};
  std::vector<int> found;
  while (!pending.empty()) {
    const int id = pending.extract(pending.begin()).value();
    found.push_back(id);
    if (id != node &&
        (places[id] == Place::Root || (places[id] == Place::Block && !through_blocks)))
      continue;
    for (const Stage& stage : graph_[id].stages) {
      for (const Read& read : stage.reads) pending.insert(read.producer);
    }
  }
  return found;
}

const std::vector<KernelPlanner::Choice>& KernelPlanner::choices(const Places& places, int node) {
  uint64_t key = 0;
  bool has_reduction = graph_[node].kind == Node::Kind::Accumulated;
  for (const int id : reach(places, node, false)) {
    key = hash_combine(hash_combine(key, id),
                       is_stored(places[id]) ? 0 : static_cast<uint64_t>(places[id]));
    has_reduction = has_reduction || places[id] == Place::Thread;
  }
  const auto [entry, is_new] = choices_.try_emplace(key);
  if (!is_new) return entry->second;
  const bool is_settled = graph_[node].kind == Node::Kind::Settled;
  std::vector<RegisterTile> too_large;
  for (const RegisterTile& tile : is_settled ? std::vector{base_tiles(graph_[node], 2).back()}
                                             : model_.register_tiles(graph_[node], has_reduction)) {
    const auto contains = [&](const RegisterTile& small) {
      return small.reduction_unroll <= tile.reduction_unroll &&
             std::equal(small.extents.begin(), small.extents.end(), tile.extents.begin(),
                        std::less_equal<>());
    };
    if (std::any_of(too_large.begin(), too_large.end(), contains)) continue;
    ThreadWork work = count_work(graph_, places, node, tile);
    if (!work.is_feasible) too_large.push_back(tile);
    entry->second.push_back({tile, std::move(work)});
  }
  return entry->second;
}

std::map<int, std::vector<Span>> KernelPlanner::tile_boxes(
    const Places& places, const std::vector<int>& members,
    const std::vector<double>& root_extents) const {
  std::map<int, std::vector<Span>> boxes;
  const Node& root = graph_[members[0]];
  std::vector<Span>& first = boxes[members[0]];
  for (int d = 0; d < root.rank(); ++d) {
    // The second tile shows a misalignment that the first, at zero, would hide.
    const double start =
        static_cast<double>(root.shape[d].min) +
        (root_extents[d] < static_cast<double>(root.shape[d].extent) ? root_extents[d] : 0);
    first.push_back({start, start + root_extents[d] - 1});
  }
  for (const int id : members) {
    const Node& node = graph_[id];
    if ((id != members[0] && places[id] == Place::Root) || !boxes.contains(id)) continue;
    for (int d = 0; d < node.rank() && node.kind == Node::Kind::Accumulated; ++d) {
      if ((node.whole >> d & 1) != 0) boxes[id][d] = span_of(node.shape[d]);
    }
    for (const Stage& stage : node.stages) {
      if (node.kind > Node::Kind::Accumulated && &stage != node.stages.data()) break;
      std::vector<Span> box = boxes.at(id);
      for (const Side& side : stage.domain) box.push_back(span_of(side));
      for (const Read& read : stage.reads) {
        const auto [entry, is_new] = boxes.try_emplace(read.producer, read.at.size());
        for (size_t d = 0; d < read.at.size(); ++d) {
          const Span span = read.at[d].over(box);
          Span& hull = entry->second[d];
          hull = is_new ? span : Span{std::min(hull.lo, span.lo), std::max(hull.hi, span.hi)};
        }
      }
    }
  }
  return boxes;
}

KernelPlan KernelPlanner::evaluate(const Places& places, const std::vector<int>& members,
                                   const Choice& choice, const std::vector<int>& threads) {
  const Node& root = graph_[members[0]];
  Blocks blocks{.threads = threads, .bytes_in_all = root.bytes()};
  std::vector<double> extents;
  double uncut = 1;
  double inside = 1;
  for (int d = 0; d < root.rank(); ++d) {
    extents.push_back(threads[d] * choice.tile.extents[d]);
    const double along = static_cast<double>(root.shape[d].extent) / extents[d];
    blocks.count *= std::ceil(along);
    uncut *= std::floor(along) / std::ceil(along);
    if (d == choice.tile.lane_dim || d == choice.tile.row_dim)
      inside *= std::max(0.0, 1 - 2 / std::ceil(along));
  }
  blocks.at_border = 1 - uncut;
  blocks.near_border = 1 - inside;

  KernelPlan plan{.threads = threads};
  std::map<int, double> read_bytes;
  for (const auto& [id, box] : tile_boxes(places, members, extents)) {
    const Node& node = graph_[id];
    if (id == members[0]) continue;
    const std::vector<double> needed = extents_within(node, box);
    if (places[id] == Place::Root) read_bytes[id] = bytes_of(node, needed, kSectorBytes);
    if (places[id] != Place::Block) continue;
    blocks.bytes_stored += bytes_of(node, needed, 16);
    Phase best;
    double best_cost = INFINITY;
    for (const Choice& candidate : *current_choices_.at(id)) {
      const Phase phase{id, candidate.tile, &candidate.work, needed};
      const double cost = model_.phase_cost(places, phase, blocks);
      if (cost < best_cost || best.work == nullptr) {
        best = phase;
        best_cost = cost;
      }
    }
    plan.phases.push_back(std::move(best));
  }
  plan.phases.push_back({members[0], choice.tile, &choice.work, extents});

  // Scattered reads touch less than the box around them.
  std::map<int, double> touched;
  for (const Phase& phase : plan.phases) {
    double tiles = 1 / phase.tile.points();
    for (const double extent : phase.extents) tiles *= extent;
    for (const Loads& loads : phase.work->loads)
      touched[loads.producer] +=
          std::max(tiles, 1.0) * loads.elements * (loads.is_gather ? 12 : kSectorBytes);
  }
  for (const auto& [id, bytes] : read_bytes) {
    blocks.bytes_read += std::min(bytes, touched[id]);
    blocks.bytes_in_all +=
        std::min(graph_[id].bytes(), std::min(bytes, touched[id]) * blocks.count);
  }
  const Prediction prediction = model_.kernel_time(places, plan.phases, blocks);
  plan.microseconds = prediction.microseconds;
  plan.limit = prediction.limit;
  return plan;
}

double KernelPlanner::update_time(const Places& places, int root) const {
  const Node& node = graph_[root];
  double time = 0;
  for (int k = 1; k < std::ssize(node.stages) && node.kind > Node::Kind::Accumulated; ++k) {
    double iterations = volume(node.stages[k].domain);
    for (int d = 0; d < node.rank(); ++d)
      iterations *=
          (node.stages[k].pure >> d & 1) != 0 ? static_cast<double>(node.shape[d].extent) : 1;
    time +=
        std::min(model_.update_time(places, count_update_work(graph_, places, root, k), iterations),
                 kRejected);
  }
  return time;
}

const KernelPlan& KernelPlanner::plan(const Places& places, int root) {
  const std::vector<int> members = reach(places, root, true);
  uint64_t key = 0;
  for (const int id : members)
    key = hash_combine(hash_combine(key, id), static_cast<uint64_t>(places[id]));
  const auto [entry, is_new] = plans_.try_emplace(key);
  KernelPlan& best = entry->second;
  if (!is_new) return best;

  current_choices_.clear();
  for (const int id : members) {
    if (places[id] == Place::Block) current_choices_[id] = &choices(places, id);
  }
  const bool has_phases = !current_choices_.empty();
  uint64_t tried = key;
  for (const Choice& choice : choices(places, root)) {
    if (!choice.work.is_feasible && !best.phases.empty()) continue;
    for (const std::vector<int>& threads :
         model_.block_shapes(graph_[root], choice.tile, has_phases)) {
      KernelPlan candidate = evaluate(places, members, choice, threads);
      candidate.microseconds *= disturbance(variation_, ++tried) * disturbance(variation_, key);
      // If nothing is sensible, the least code is the safest.
      if (!(candidate.microseconds < kRejected))
        candidate.microseconds = kRejected * (std::ssize(members) + choice.tile.points() / 1000);
      if (best.phases.empty() || candidate.microseconds < best.microseconds)
        best = std::move(candidate);
    }
  }
  best.microseconds *=
      std::max(1.0, graph_[root].is_output ? 0 : graph_[root].bytes() / kComfortableBytes);
  best.microseconds = best.microseconds * graph_[root].repeats + update_time(places, root);
  return best;
}

}  // namespace bromide::autoschedule
