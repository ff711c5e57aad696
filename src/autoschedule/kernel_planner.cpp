#include "autoschedule/kernel_planner.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "autoschedule/kernel_knobs.h"
#include "autoschedule/lane_planner.h"
#include "autoschedule/tile_boxes.h"
#include "autoschedule/uses.h"
#include "support/hash.h"

namespace bromide::autoschedule {
namespace {

constexpr int kPhasePoints[] = {0, 1, 4, 8, 16, 32};  // see tile_values
constexpr double kSectorBytes = 32;
constexpr size_t kSmallGraph = 12;  // whose search has time for more tiles
constexpr double kCopiesOfSettledCode = 32;
// A stored Func beyond this may not fit the device at all.
constexpr double kComfortableBytes = 1.5e9;

double bytes_of(const Node& node, const std::vector<double>& extents, double granule) {
  double bytes = node.point_bytes();
  for (const int d : node.storage_order)
    bytes = d == node.storage_order[0] ? std::ceil(bytes * extents[d] / granule) * granule
                                       : bytes * extents[d];
  return bytes;
}

uint64_t hash_places(const Places& places, const std::vector<int>& nodes) {
  uint64_t key = 0;
  for (const int id : nodes) key = hash_combine(key, 8 * id + static_cast<int>(places[id]));
  return key;
}

// Zero for equal sizes.
double unlikeness(const std::vector<int>& a, const std::vector<int>& b) {
  double total = 0;
  for (size_t d = 0; d < std::min(a.size(), b.size()); ++d)
    total += std::fabs(std::log2(static_cast<double>(a[d]) / b[d]));
  return total;
}

}  // namespace

// One kernel's search for its best plan.
class KernelPlanner::Kernel {
 public:
  Kernel(KernelPlanner& planner, const Places& places, const std::vector<int>& members)
      : planner_(planner),
        graph_(planner.graph_),
        model_(planner.model_),
        places_(places),
        members_(members),
        root_(graph_[members[0]]),
        key_(hash_places(places, members)),
        boxes_(graph_, places, members),
        root_choices_(planner.choices(places, members[0])) {
    for (size_t i = members.size(); i-- > 1;) {
      const int id = members[i];
      if (!is_phase(places[id])) continue;
      phases_.push_back(
          {i, &planner.choices(places, id), hash_places(places, planner.reach(places, id, false))});
      if (places[id] == Place::Step) steppers_.insert(stepper_of(graph_, places, id));
      needs_rows_ = needs_rows_ || graph_[id].tiles == Node::Tiles::WholeRows;
      has_reductions_ = has_reductions_ || graph_[id].kind == Node::Kind::Accumulated;
    }
  }

  void try_all() {
    for (const Choice& choice : root_choices_) try_shapes(choice);
    try_lanes(false);
  }

  void offer(Menu<KernelPlan>& menu, bool as_extras) {
    menu_ = &menu;
    offers_extras_ = as_extras;
    try_all();
    menu_ = nullptr;
  }

  // With no plan, it takes the least bad.
  KernelPlan settle_on(std::optional<KernelPlan> plan) {
    if (plan) {
      best_ = std::move(*plan);
    } else {
      try_all();
    }
    if (root_.kind <= Node::Kind::Accumulated)
      best_.measures = model_.measures(places_, best_.phases, best_.blocks);
    return finished();
  }

  // The best shape for a likely tile, the best tile for that shape, and its best shape.
  KernelPlan descend(const RegisterTile& hint) {
    const auto distance = [&](const Choice& choice) {
      return (choice.work.is_feasible && !choice.tile.is_tall_pair() ? 0 : 100) +
             (hint.extents.empty() ? std::fabs(std::log2(choice.tile.points() / 8))
                                   : unlikeness(choice.tile.extents, hint.extents));
    };
    try_shapes(*std::min_element(
        root_choices_.begin(), root_choices_.end(),
        [&](const Choice& a, const Choice& b) { return distance(a) < distance(b); }));
    const Choice* first = best_choice_;
    const BlockShape liked = best_.blocks.shape;
    for (const Choice& choice : root_choices_) {
      if (&choice == first || choice.tile.is_tall_pair()) continue;
      const std::vector<BlockShape> shapes = shapes_for(choice);
      const auto gap = [&](const BlockShape& shape) {
        return unlikeness(shape.threads, liked.threads) + unlikeness({shape.size}, {liked.size});
      };
      consider(choice, *std::min_element(shapes.begin(), shapes.end(),
                                         [&](const BlockShape& a, const BlockShape& b) {
                                           return gap(a) < gap(b);
                                         }));
    }
    if (best_choice_ != first) try_shapes(*best_choice_);
    try_lanes(true);
    return finished();
  }

 private:
  struct Inner {
    size_t member = 0;
    const Choices* choices = nullptr;
    uint64_t key = 0;
  };

  std::vector<BlockShape> shapes_for(const Choice& choice) const {
    std::vector<BlockShape> shapes;
    if ((needs_rows_ || has_reductions_) && root_.rank() > 0 &&
        choice.tile.lane_dim == root_.storage_order[0])
      shapes = model_.row_shapes(root_, choice.tile);
    if (needs_rows_ && !shapes.empty()) return shapes;
    for (BlockShape& shape : model_.block_shapes(root_, choice.tile, !phases_.empty()))
      shapes.push_back(std::move(shape));
    return shapes;
  }

  void try_shapes(const Choice& choice) {
    for (const BlockShape& shape : shapes_for(choice)) consider(choice, shape);
  }

  // The totals stay in registers only if each thread has its own part of the block's.
  bool can_step(const Choice& choice, const BlockShape& shape) const {
    const auto totals = choice.work.accumulators.find(*steppers_.begin());
    if (steppers_.size() > 1 || totals == choice.work.accumulators.end() || shape.has_whole_rows)
      return false;
    for (int d = 0; d < root_.rank(); ++d) {
      const int own = d == choice.tile.lane_dim  ? totals->second.lane_dim
                      : d == choice.tile.row_dim ? totals->second.row_dim
                                                 : -1;
      if (shape.threads[d] > 1 &&
          (own < 0 || totals->second.extents[own] != choice.tile.extents[d]))
        return false;
    }
    return shape.size > 1;
  }

  void consider(const Choice& choice, const BlockShape& shape) {
    const bool is_sound = choice.work.is_feasible && (shape.has_whole_rows || !needs_rows_) &&
                          (steppers_.empty() || can_step(choice, shape));
    if (!is_sound && (best_choice_ != nullptr || menu_ != nullptr)) return;
    if (menu_ == nullptr) return keep_if_best(choice, evaluate(choice, shape), is_sound);
    const auto is_wanted = [&](int points) {
      return menu_->wants(tile_values(choice.tile, shape, points));
    };
    if (std::none_of(std::begin(kPhasePoints), std::end(kPhasePoints), is_wanted)) return;
    std::set<std::vector<RegisterTile>> seen;
    for (const int points : kPhasePoints) {
      if (points > 0 && (!offers_extras_ || phases_.empty())) break;
      KernelPlan plan = evaluate(choice, shape, points);
      std::vector<RegisterTile> tiles;
      for (const Phase& phase : plan.phases) tiles.push_back(phase.tile);
      if (seen.insert(tiles).second) keep_if_best(choice, std::move(plan), true, points);
    }
  }

  void keep_if_best(const Choice& choice, KernelPlan candidate, bool is_sound,
                    int phase_points = 0) {
    const BlockShape& shape = candidate.blocks.shape;
    uint64_t identity = hash_combine(key_, &choice - root_choices_.data());
    for (const int64_t threads : shape.threads)
      identity = hash_combine(identity, threads * shape.size);
    candidate.microseconds *=
        disturbance(planner_.variation_, identity) * disturbance(planner_.variation_, key_);
    if (menu_ != nullptr) {
      const double time = candidate.microseconds < kRejected ? candidate.microseconds : INFINITY;
      Values values = tile_values(choice.tile, shape, phase_points);
      return offers_extras_ ? menu_->add_extra(std::move(values), time, std::move(candidate))
                            : menu_->add(std::move(values), time, std::move(candidate));
    }
    // If nothing is sensible, the least code is the safest.
    if (!is_sound || !(candidate.microseconds < kRejected))
      candidate.microseconds = kRejected * (std::ssize(members_) + choice.tile.points() / 1000);
    if (best_choice_ != nullptr && best_.microseconds <= candidate.microseconds) return;
    best_ = std::move(candidate);
    best_choice_ = &choice;
  }

  Phase best_phase(const Inner& inner, Phase phase, const Blocks& blocks, int points) {
    uint64_t key = hash_combine(hash_combine(inner.key, blocks.shape.size), points);
    for (const double extent : phase.extents)
      key = hash_combine(key, std::bit_cast<uint64_t>(extent));
    const Choice*& best = planner_.best_for_phase_[key];
    const auto take = [&](const Choice& choice) {
      phase.tile = choice.tile;
      phase.work = &choice.work;
    };
    double least = INFINITY;
    for (size_t i = 0, count = best == nullptr ? inner.choices->size() : 0; i < count; ++i) {
      const Choice& choice = (*inner.choices)[i];
      if (!choice.work.is_feasible && best != nullptr) continue;
      take(choice);
      const double misses = points == 0 ? 0 : std::fabs(std::log2(choice.tile.points() / points));
      const double cost = model_.phase_cost(places_, phase, blocks) * (1 + 10 * misses) *
                          disturbance(planner_.variation_, inner.key + i);
      if (cost >= least && best != nullptr) continue;
      best = &choice;
      least = cost;
    }
    take(*best);
    return phase;
  }

  Blocks count_blocks(const RegisterTile& tile, const BlockShape& shape,
                      const std::vector<double>& extents) const {
    Blocks blocks{.shape = shape, .bytes_in_all = root_.bytes()};
    double uncut = 1;
    double inside = 1;
    for (int d = 0; d < root_.rank(); ++d) {
      const double along = static_cast<double>(root_.shape[d].extent) / extents[d];
      blocks.count *= std::ceil(along);
      uncut *= std::floor(along) / std::ceil(along);
      if (d == tile.lane_dim || d == tile.row_dim)
        inside *= std::max(0.0, 1 - 2 / std::ceil(along));
    }
    blocks.at_border = 1 - uncut;
    blocks.near_border = 1 - inside;
    return blocks;
  }

  // Scattered reads touch less than the box around them.
  void count_traffic(const KernelPlan& plan, const std::vector<std::vector<double>>& needed,
                     Blocks& blocks) const {
    for (size_t i = 1; i < members_.size(); ++i) {
      if (places_[members_[i]] != Place::Root) continue;
      double touched = 0;
      for (const Phase& phase : plan.phases) {
        for (const Loads& loads : phase.work->loads) {
          if (loads.producer != members_[i]) continue;
          double tiles = phase.repeats / phase.tile.points();
          for (const double extent : phase.extents) tiles *= extent;
          touched += std::max(tiles, 1.0) * loads.elements * (loads.is_gather ? 12 : kSectorBytes);
        }
      }
      const Node& node = graph_[members_[i]];
      const double bytes = std::min(bytes_of(node, needed[i], kSectorBytes), touched);
      blocks.bytes_read += bytes;
      blocks.bytes_in_all += std::min(node.bytes(), bytes * blocks.count);
    }
  }

  KernelPlan evaluate(const Choice& choice, const BlockShape& shape, int phase_points = 0) {
    std::vector<double> extents;
    for (int d = 0; d < root_.rank(); ++d)
      extents.push_back(shape.threads[d] * choice.tile.extents[d]);
    Blocks blocks = count_blocks(choice.tile, shape, extents);
    KernelPlan plan{.stepper = steppers_.empty() ? -1 : *steppers_.begin()};
    const std::vector<std::vector<double>> needed = boxes_.extents(extents);
    std::vector<std::vector<double>> in_step;
    if (plan.stepper >= 0) {
      const TileBoxes::Step step = boxes_.step_of(plan.stepper, choice.tile);
      blocks.steps = step.count;
      in_step = boxes_.extents(extents, step);
    }
    plan.phases.reserve(phases_.size() + 1);
    for (const Inner& inner : phases_) {
      const int id = members_[inner.member];
      const bool is_stepped = places_[id] == Place::Step;
      Phase phase{.node = id,
                  .extents = (is_stepped ? in_step : needed)[inner.member],
                  .repeats = is_stepped ? blocks.steps : 1};
      blocks.bytes_stored += bytes_of(graph_[id], phase.extents, 16);
      plan.phases.push_back(best_phase(inner, std::move(phase), blocks, phase_points));
    }
    return with_time(std::move(plan), {members_[0], choice.tile, &choice.work, extents}, needed,
                     blocks);
  }

  void try_lanes(bool is_quick) {
    const LanePlanner lanes(graph_, places_, members_, boxes_, model_.lanes());
    if (needs_rows_ || !lanes.is_possible()) return;
    for (const Choice& choice : root_choices_) {
      if (!choice.work.is_feasible || choice.tile.lane_dim < 0) continue;
      if (is_quick && choice.tile.is_tall_pair() && graph_.size() > kSmallGraph) continue;
      for (const int steps : lanes.step_counts(choice.tile, is_quick)) {
        // Unmeasured, the wider search is only for a shorter tile of the same kind.
        if (steps > 1 && planner_.is_wide_ && !offers_extras_) break;
        std::optional<LanePlan> plan =
            lanes.plan(choice.tile, steps, [&](size_t member, const RegisterTile& tile) {
              return &work_in_lanes(inner_of(member), tile);
            });
        if (!plan || (!steppers_.empty() && !can_step(choice, plan->shape))) break;
        keep_if_best(choice, evaluate(choice, std::move(*plan)), true);
      }
    }
  }

  const Inner& inner_of(size_t member) const {
    return *std::find_if(phases_.begin(), phases_.end(),
                         [&](const Inner& inner) { return inner.member == member; });
  }

  KernelPlan evaluate(const Choice& choice, LanePlan lanes) {
    Blocks blocks = count_blocks(choice.tile, lanes.shape, lanes.extents);
    KernelPlan plan{.stepper = steppers_.empty() ? -1 : *steppers_.begin()};
    for (size_t i = 0; i < phases_.size(); ++i) {
      Phase& phase = lanes.phases[i];
      if (!phase.is_in_lanes)
        blocks.bytes_stored += bytes_of(graph_[phase.node], phase.extents, 16);
      plan.phases.push_back(phase.is_in_lanes ? phase : best_phase(phases_[i], phase, blocks, 0));
    }
    lanes.phases.back().work = &choice.work;
    return with_time(std::move(plan), lanes.phases.back(), lanes.needed, blocks);
  }

  const ThreadWork& work_in_lanes(const Inner& inner, const RegisterTile& tile) {
    uint64_t key = inner.key;
    for (const int extent : tile.extents) key = hash_combine(key, extent);
    const auto [entry, is_new] = planner_.work_in_lanes_.try_emplace(key);
    if (is_new) entry->second = count_work(graph_, places_, members_[inner.member], tile);
    return entry->second;
  }

  KernelPlan with_time(KernelPlan plan, Phase root, const std::vector<std::vector<double>>& needed,
                       Blocks blocks) const {
    plan.phases.push_back(std::move(root));
    count_traffic(plan, needed, blocks);
    const Prediction prediction = model_.kernel_time(places_, plan.phases, blocks);
    plan.microseconds = prediction.microseconds;
    plan.limit = prediction.limit;
    plan.wants_wider_search = prediction.wants_wider_search;
    plan.blocks = std::move(blocks);
    return plan;
  }

  double update_time() const {
    double time = 0;
    for (int k = 1; k < std::ssize(root_.stages) && root_.kind > Node::Kind::Accumulated; ++k) {
      double iterations = volume(root_.stages[k].domain);
      for (int d = 0; d < root_.rank(); ++d)
        iterations *=
            (root_.stages[k].pure >> d & 1) != 0 ? static_cast<double>(root_.shape[d].extent) : 1;
      const ThreadWork work = count_update_work(graph_, places_, members_[0], k);
      time += std::min(model_.update_time(places_, work, iterations), kRejected);
    }
    return time;
  }

  KernelPlan finished() {
    // Settled loops are likely to be unrolled, with all that is inlined into them.
    if (root_.kind == Node::Kind::Settled)
      best_.microseconds *=
          std::max(1.0, kCopiesOfSettledCode * best_.phases.back().work->code_size / kLargestTile);
    best_.microseconds *= std::max(1.0, root_.is_output ? 0 : root_.bytes() / kComfortableBytes);
    best_.microseconds = best_.microseconds * root_.repeats + update_time();
    return std::move(best_);
  }

  KernelPlanner& planner_;
  const Graph& graph_;
  const CostModel& model_;
  const Places& places_;
  const std::vector<int>& members_;
  const Node& root_;
  uint64_t key_;
  TileBoxes boxes_;
  const Choices& root_choices_;
  std::vector<Inner> phases_;
  std::set<int> steppers_;
  bool needs_rows_ = false, has_reductions_ = false;
  KernelPlan best_;
  const Choice* best_choice_ = nullptr;
  Menu<KernelPlan>* menu_ = nullptr;  // takes the plans instead of `best_`
  bool offers_extras_ = false;
};

std::vector<int> KernelPlanner::reach(const Places& places, int node, bool through_phases) const {
  std::set<int, std::greater<>> pending{node};
  std::vector<int> found;
  while (!pending.empty()) {
    const int id = pending.extract(pending.begin()).value();
    found.push_back(id);
    if (id != node && (places[id] == Place::Root || (is_phase(places[id]) && !through_phases)))
      continue;
    pending.insert(graph_[id].producers.begin(), graph_[id].producers.end());
  }
  return found;
}

const KernelPlanner::Choices& KernelPlanner::choices(const Places& places, int node) {
  uint64_t key = 0;
  bool has_reduction = graph_[node].kind == Node::Kind::Accumulated;
  bool has_steps = false;
  const std::vector<int> reached = reach(places, node, false);
  for (const int id : reached) {
    has_steps = has_steps || (places[node] == Place::Root && places[id] == Place::Step);
    key = hash_combine(key, 8 * id + (is_stored(places[id]) ? 0 : static_cast<int>(places[id])));
    has_reduction = has_reduction || places[id] == Place::Thread;
  }
  const auto [entry, is_new] = choices_.try_emplace(hash_combine(key, has_steps ? 1 : 0));
  if (!is_new) return entry->second;
  funcs_counted_ += static_cast<int>(reached.size());
  const bool is_settled = graph_[node].kind == Node::Kind::Settled;
  std::vector<RegisterTile> too_large;
  std::set<RegisterTile> seen;
  for (RegisterTile tile : is_settled ? std::vector{base_tiles(graph_[node], 2).back()}
                                      : model_.register_tiles(graph_[node], has_reduction)) {
    if (has_steps) tile.reduction_unroll = tile.reduction_unroll == 16 ? 1 : tile.reduction_unroll;
    const auto contains = [&](const RegisterTile& small) {
      return small.reduction_unroll <= tile.reduction_unroll &&
             std::equal(small.extents.begin(), small.extents.end(), tile.extents.begin(),
                        std::less_equal<>());
    };
    if (!seen.insert(tile).second || std::any_of(too_large.begin(), too_large.end(), contains))
      continue;
    ThreadWork work = count_work(graph_, places, node, tile);
    // The next size up would have about twice as much.
    if (!work.is_feasible || work.code_size > kLargestTile / 2) too_large.push_back(tile);
    entry->second.push_back({tile, std::move(work)});
  }
  return entry->second;
}

KernelPlanner& KernelPlanner::wide() {
  if (!wide_) {
    wide_model_ = model_.widened();
    wide_ = std::make_unique<KernelPlanner>(graph_, *wide_model_, variation_);
    wide_->is_wide_ = true;
  }
  return *wide_;
}

KernelPlan KernelPlanner::plan(const Places& places, int root, autoschedule::Choices& decisions) {
  if (sketch(places, root).wants_wider_search) return wide().plan(places, root, decisions);
  const std::vector<int> all = members(places, root);
  Kernel kernel(*this, places, all);
  const auto offer = [&](Menu<KernelPlan>& menu) {
    kernel.offer(menu, false);
    if (menu.is_thorough()) kernel.offer(menu, true);
    if (menu.is_thorough()) Kernel(wide(), places, all).offer(menu, true);
  };
  return kernel.settle_on(decisions.pick<KernelPlan>(
      tile_question(graph_, places, all), offer,
      [&](const KernelPlan& plan) { return model_.measures(places, plan.phases, plan.blocks); }));
}

const KernelPlan& KernelPlanner::sketch(const Places& places, int root) {
  const std::vector<int> all = members(places, root);
  const auto [entry, is_new] = sketches_.try_emplace(hash_places(places, all));
  if (is_new) {
    entry->second = Kernel(*this, places, all).descend(hints_[root]);
    if (entry->second.microseconds < kRejected) hints_[root] = entry->second.phases.back().tile;
  }
  return entry->second;
}

}  // namespace bromide::autoschedule
