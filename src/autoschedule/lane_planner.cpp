#include "autoschedule/lane_planner.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "autoschedule/uses.h"

namespace bromide::autoschedule {
namespace {

constexpr double kFewestQuickPoints = 12, kMostPoints = 128;
constexpr int kMostMarchedRows = 4;  // in one step

// The members that are read at clamped coordinates, directly or through what is inlined. At a
// border such a read could be of any register of any lane.
std::set<int> read_clamped(const Graph& graph, const Places& places,
                           const std::vector<int>& members) {
  const auto is_clamped = [](const Index& index) { return index.is_clamped; };
  std::set<int> found;
  for (const int id : members) {
    if (id != members[0] && places[id] == Place::Root) continue;
    const bool passes_on = !is_stored(places[id]) && found.contains(id);
    for (const Stage& stage : graph[id].stages) {
      for (const Read& read : stage.reads) {
        if (passes_on || std::any_of(read.at.begin(), read.at.end(), is_clamped))
          found.insert(read.producer);
      }
    }
  }
  return found;
}

}  // namespace

LanePlanner::LanePlanner(const Graph& graph, const Places& places, const std::vector<int>& members,
                         const TileBoxes& boxes, CostModel::Lanes lanes)
    : graph_(graph), places_(places), members_(members), boxes_(boxes), lanes_(lanes) {
  if (lanes.count == 0) return;
  for (const int id : members) {
    if (places[id] == Place::Step) stepper_ = stepper_of(graph, places, id);
  }
  const Node::Kind kind = graph[members[0]].kind;
  if (kind != Node::Kind::Pure && (kind != Node::Kind::Accumulated || stepper_ != members[0]))
    return;
  const std::set<int> clamped = read_clamped(graph, places, members);
  for (size_t member = 1; member < members.size(); ++member) {
    const Node& node = graph[members[member]];
    if (!is_in_lanes(members[member])) continue;
    // From step to step such reads would find their elements in different registers.
    const bool drifts = stepper_ >= 0 && boxes.is_read_apart(member);
    is_possible_ = node.kind == Node::Kind::Pure && node.rank() > 0 && !node.is_of_records &&
                   !drifts && !clamped.contains(members[member]);
    if (!is_possible_) return;
  }
}

std::vector<int> LanePlanner::step_counts(const RegisterTile& tile, bool is_quick) const {
  std::vector<int> counts;
  if (!is_quick || tile.points() >= kFewestQuickPoints) counts.push_back(1);
  if (stepper_ >= 0 || tile.row_dim < 0) return counts;
  const int rows = tile.extents[tile.row_dim];
  if (rows > kMostMarchedRows || (is_quick && (rows < 2 || tile.extents[tile.lane_dim] < 4)))
    return counts;
  for (const int strip : {8, 12, 16, 20, 24, 32, 40, 48, 64, 96, 128}) {
    if (strip % rows == 0 && 2 * strip <= graph_[members_[0]].shape[tile.row_dim].extent &&
        (!is_quick || strip == 16 || strip == 24 || strip == 48))
      counts.push_back(strip / rows);
  }
  return counts;
}

std::vector<double> LanePlanner::extents_for(const RegisterTile& tile, int lanes, int steps) const {
  std::vector<double> extents(tile.extents.begin(), tile.extents.end());
  extents[tile.lane_dim] *= lanes;
  if (steps > 1) extents[tile.row_dim] *= steps;
  return extents;
}

LanePlanner::Boxes LanePlanner::boxes_for(const RegisterTile& tile, int lanes, int steps) const {
  const std::vector<double> extents = extents_for(tile, lanes, steps);
  return stepper_ < 0 ? boxes_.extents(extents)
                      : boxes_.extents(extents, boxes_.step_of(stepper_, tile));
}

std::optional<Phase> LanePlanner::lay_out(size_t member, const Boxes& half, const Boxes& full,
                                          const Boxes& strip, int steps) const {
  const Node& node = graph_[members_[member]];
  const std::vector<double>& needed = full[member];
  Phase phase{.node = members_[member],
              .tile = {{needed.begin(), needed.end()},
                       node.storage_order[0],
                       node.rank() > 1 ? node.storage_order[1] : -1},
              .extents = needed,
              .repeats = static_cast<double>(steps),
              .is_in_lanes = true};
  RegisterTile& tile = phase.tile;
  const double run = (needed[tile.lane_dim] - half[member][tile.lane_dim]) * 2 / lanes_.count;
  if (run < 1 || run != std::exp2(std::round(std::log2(run)))) return std::nullopt;
  tile.extents[tile.lane_dim] = static_cast<int>(run);
  phase.extents[tile.lane_dim] = run * lanes_.count;
  const double whole_window = tile.points();
  for (int d = 0; d < node.rank(); ++d) {
    if (d != tile.lane_dim && needed[d] != half[member][d]) return std::nullopt;
    if (strip[member][d] == needed[d]) continue;
    const double new_rows = (strip[member][d] - needed[d]) / (steps - 1);
    // A box that holds a fixed row as well may even shrink as the strip grows.
    if (d == tile.lane_dim || phase.window > 0 || new_rows < 1 || new_rows != std::floor(new_rows))
      return std::nullopt;
    if (new_rows >= needed[d]) continue;
    phase.extents[d] = tile.extents[d] = static_cast<int>(new_rows);
    phase.window = whole_window - tile.points();
  }
  return phase;
}

// Every phase needs the same lanes, so the root leaves idle those that the widest halo takes.
std::optional<LanePlan> LanePlanner::plan(const RegisterTile& tile, int steps,
                                          WorkOf work_of) const {
  const Boxes half = boxes_for(tile, lanes_.count / 2, 1);
  const Boxes full = boxes_for(tile, lanes_.count, 1);
  const Boxes strip = steps > 1 ? boxes_for(tile, lanes_.count, steps) : full;
  LanePlan plan;
  std::map<int, double> leads;  // the steps that each Func runs before the root's first
  int idle = 0;
  bool has_halo = false;
  for (size_t member = 1; member < members_.size(); ++member) {
    const int id = members_[member];
    double& lead = leads[id];
    for (const int consumer : graph_[id].consumers)
      lead = std::max(lead, leads.contains(consumer) ? leads.at(consumer) : 0);
    if (!is_phase(places_[id])) continue;
    if (!is_in_lanes(id)) {
      plan.phases.push_back({.node = id});
      continue;
    }
    // A marching consumer needs only its new rows' part of the box.
    std::optional<Phase> phase = lay_out(member, half, full, strip, steps);
    if (!phase) return std::nullopt;
    const double run = phase->tile.extents[phase->tile.lane_dim];
    const double all_rows = phase->window / phase->tile.points();
    phase->window = std::max(all_rows - lead, 0.0) * phase->tile.points();
    if (phase->window + phase->tile.points() > kMostPoints) return std::nullopt;
    lead = std::max(lead, all_rows);
    phase->repeats =
        stepper_ < 0 ? steps + std::ceil(lead - 1e-6) : boxes_.step_of(stepper_, tile).count;
    phase->work = work_of(member, phase->tile);
    const double width = full[member][phase->tile.lane_dim];
    const double slack = lanes_.can_shuffle && reads_global(*phase->work, places_) ? run - 1 : 0;
    has_halo = has_halo || width > run * lanes_.count;
    idle = std::max(idle, static_cast<int>(std::ceil((width + slack) / run)) - lanes_.count);
    plan.phases.push_back(std::move(*phase));
  }
  const bool marches = std::any_of(plan.phases.begin(), plan.phases.end(),
                                   [](const Phase& phase) { return phase.window > 0; });
  // Without a halo across the lanes, only a march gains by them.
  if (3 * idle > lanes_.count || (steps > 1 && !marches) ||
      (!lanes_.can_shuffle && (has_halo || !marches)))
    return std::nullopt;

  const int used = (lanes_.count - idle) / 2 * 2;
  plan.shape = {.threads = std::vector<int>(tile.extents.size(), 1),
                .size = lanes_.count,
                .is_in_lanes = true};
  plan.shape.threads[tile.lane_dim] = used;
  if (steps > 1) plan.shape.threads[tile.row_dim] = steps;
  plan.extents = extents_for(tile, used, steps);
  plan.needed = stepper_ < 0 ? strip : boxes_.extents(plan.extents);
  for (Phase& phase : plan.phases) {
    if (!phase.is_in_lanes)
      phase.extents =
          plan.needed[std::find(members_.begin(), members_.end(), phase.node) - members_.begin()];
  }
  std::reverse(plan.phases.begin(), plan.phases.end());
  plan.phases.push_back({.node = members_[0],
                         .tile = tile,
                         .extents = extents_for(tile, used, 1),
                         .repeats = static_cast<double>(steps)});
  return plan;
}

}  // namespace bromide::autoschedule
