#include "autoschedule/write_kernels.h"

#include <algorithm>
#include <bit>

#include "analysis/reduction.h"
#include "autoschedule/ordering.h"

namespace bromide::autoschedule {
namespace {

// NVRTC's time can double with each unrolled step of an update such as f = (f >> 1) + c.
constexpr int kLongestChain = 8;

// A stage's loops by role, each list innermost first.
struct Roles {
  Names vector, unrolled, threads, marched, blocks;
};

class KernelWriter {
 public:
  KernelWriter(Draft& draft, const Graph& graph, const Places& places)
      : draft_(draft), graph_(graph), places_(places), on_gpu_(draft.options.device.is_gpu()) {}

  void write(const KernelPlan& plan) {
    const Phase& last = plan.phases.back();
    in_lanes_ = plan.blocks.shape.is_in_lanes;
    const Node& root = graph_[last.node];
    draft_.forecasts.push_back({root.name, plan.microseconds, plan.limit, plan.measures});
    if (!root.is_at_root) draft_.at(root.name).call("compute_root");
    if (!root.is_output) align(last);
    const Roles roles = write_phase(last, &plan);
    const Names block{root.name, roles.marched.empty() ? roles.blocks[0] : roles.marched[0]};
    if (plan.phases.size() > 1 && on_gpu_)
      draft_.at(root.name).call("gpu_block_size", {}, {plan.blocks.shape.size});
    for (auto phase = plan.phases.rbegin() + 1; phase != plan.phases.rend(); ++phase) {
      const Node& node = graph_[phase->node];
      in_lanes_ = phase->is_in_lanes;
      draft_.at(node.name).call("compute_at", places_[phase->node] == Place::Step ? step_ : block);
      if (in_lanes_) draft_.at(node.name).call("store_in", {}, {}, "MemoryType::Register");
      if (phase->window > 0) draft_.at(node.name).call("march");
      write_phase(*phase, nullptr);
      const int inner = node.rank() > 1 ? node.storage_order[0] : -1;
      const int step =
          (on_gpu_ ? 16 : draft_.options.device.cpu_vector_bytes) / node.element_bytes[0];
      align(*phase);
      if (inner >= 0 && phase->extents[inner] >= 4 * step && !in_lanes_)
        draft_.at(node.name).call("align_storage", {node.vars[inner]}, {step});
    }
  }

 private:
  // A tile that starts on a vector's boundary loads its inputs by whole vectors, and one that
  // starts on an even point knows each point's parity.
  void align(const Phase& phase) {
    const Node& node = graph_[phase.node];
    const int d = phase.tile.lane_dim;
    if (d < 0 || d != node.storage_order[0] || phase.tile.extents[d] == 1 || node.is_of_records ||
        node.kind == Node::Kind::Staged || (on_gpu_ && !reads_global(*phase.work, places_)) ||
        (places_[phase.node] == Place::Root && node.shape[d].min % phase.tile.extents[d] == 0)) {
      return;
    }
    draft_.at(node.name).call("align_bounds", {node.vars[d]},
                              {std::min(phase.tile.extents[d], 16 / node.element_bytes[0])});
  }

  // The lanes are neighbours in memory and the rows come next.
  static std::vector<int> loop_order(const Node& node, const RegisterTile& tile) {
    std::vector<int> order = node.storage_order;
    order_by(order, [&](int d) {
      return d == tile.lane_dim ? 0 : d == tile.row_dim && !node.is_of_records ? 1 : 2;
    });
    return order;
  }

  int cpu_lanes(const Phase& phase) const {
    if (on_gpu_ || phase.tile.lane_dim < 0) return 1;
    const bool accumulates = !phase.work->accumulators.empty();
    const int natural = draft_.options.device.cpu_vector_bytes /
                        std::max(phase.work->narrowest_bytes, accumulates ? 4 : 1);
    const auto extent = std::min<double>(
        phase.extents[phase.tile.lane_dim] / phase.tile.extents[phase.tile.lane_dim],
        static_cast<double>(graph_[phase.node].shape[phase.tile.lane_dim].extent));
    const bool is_whole = graph_[phase.node].shape[phase.tile.lane_dim].is_fixed && extent >= 1;
    return std::min(
        natural,
        static_cast<int>(is_whole ? static_cast<unsigned>(extent)
                                  : std::bit_floor(static_cast<unsigned>(std::max(extent, 1.0)))));
  }

  // Without a shape, all that is left of each dimension goes to the threads.
  Roles split_loops(Draft::Writer writer, const Node& node, const RegisterTile& tile, int lanes,
                    const BlockShape* shape) const {
    Roles roles;
    Names rows;
    for (const int d : loop_order(node, tile)) {
      const bool is_lane = d == tile.lane_dim;
      const int registers = is_lane && !on_gpu_ ? lanes : tile.extents[d];
      if (is_lane && !on_gpu_ && tile.extents[d] > 1)
        roles.unrolled.push_back(writer.split(node.vars[d], "reg", tile.extents[d]));
      if (registers > 1) {
        (is_lane             ? roles.vector
         : d == tile.row_dim ? rows
                             : roles.unrolled)
            .push_back(writer.split(node.vars[d], is_lane ? "lane" : "reg", registers));
      }
      const bool is_whole =
          shape == nullptr ? is_lane || !in_lanes_ : is_lane && shape->has_whole_rows;
      const int count =
          is_whole || shape == nullptr ? 0 : shape->threads[d] / (is_lane && !on_gpu_ ? lanes : 1);
      if (count > 1 && in_lanes_ && !is_lane) {
        roles.marched.push_back(writer.split(node.vars[d], "step", count));
      } else if (count > 1) {
        roles.threads.push_back(writer.split(node.vars[d], on_gpu_ ? "thread" : "tile", count));
      }
      (is_whole ? roles.threads : roles.blocks).push_back(node.vars[d]);
    }
    roles.unrolled = roles.unrolled + rows;
    if (roles.threads.empty()) roles.threads = {writer.split(schedule::kOutermost, "thread", 1)};
    if (shape != nullptr && roles.blocks.empty())
      roles.blocks = {writer.split(schedule::kOutermost, "block", 1)};
    return roles;
  }

  void arrange(Draft::Writer writer, const Roles& roles, const Names& steps = {}) const {
    // On the CPU the unrolled rows share values only inside the vector loop.
    writer.reorder((on_gpu_ ? roles.vector + roles.unrolled : roles.unrolled + roles.vector) +
                   roles.threads + roles.marched + steps + roles.blocks);
    writer.call_on_all("vectorize", roles.vector).call_on_all("unroll", roles.unrolled);
    if (on_gpu_) writer.call_on_all(in_lanes_ ? "gpu_lanes" : "gpu_threads", roles.threads);
  }

  // `plan` is given for the root, whose remaining loops are the blocks.
  Roles write_phase(const Phase& phase, const KernelPlan* plan) {
    const Node& node = graph_[phase.node];
    Draft::Writer writer = draft_.at(node.name);
    const std::string accumulator =
        node.kind == Node::Kind::Accumulated ? writer.make("separate", "total") : "";
    if (node.storage_order != draft_.schedule_of(node.name).storage_order) {
      Names order;
      for (const int d : node.storage_order) order.push_back(node.vars[d]);
      writer.call("reorder_storage", order);
    }
    const Roles roles = split_loops(writer, node, phase.tile, cpu_lanes(phase),
                                    plan == nullptr ? nullptr : &plan->blocks.shape);
    arrange(writer, roles);
    if (phase.work->shares_terms && phase.work->accumulators.empty()) writer.call("share_terms");
    if (plan != nullptr) writer.call_on_all(on_gpu_ ? "gpu_blocks" : "parallel", roles.blocks);

    // A CPU's vector loop takes its producers inside, where lowering gives each lane its own.
    const std::string& level = on_gpu_ || roles.vector.empty() ? roles.threads[0] : roles.vector[0];
    for (const auto& [id, tile] : phase.work->accumulators) {
      if (id != phase.node && places_[id] != Place::Thread) continue;
      const std::string& name = id == phase.node ? accumulator : graph_[id].name;
      const bool has_steps = plan != nullptr && id == plan->stepper;
      draft_.at(name).call("compute_at", {node.name, has_steps ? roles.blocks[0] : level});
      if (phase.work->shares_terms) draft_.at(name).call("share_terms");
      has_steps ? write_stepper(*plan, name, tile)
                : write_accumulator(graph_[id], name, tile.extents, phase.tile.reduction_unroll);
    }
    if (!accumulator.empty() && !phase.work->accumulators.contains(phase.node))
      draft_.at(accumulator).call("compute_at", {node.name, level});
    return roles;
  }

  // The whole block takes each step together, with its threads arranged as the root's are.
  void write_stepper(const KernelPlan& plan, const std::string& name, const RegisterTile& tile) {
    const Node& node = graph_[plan.stepper];
    const Phase& root = plan.phases.back();
    BlockShape shape{std::vector<int>(node.shape.size(), 1)};
    if (tile.lane_dim >= 0)
      shape.threads[tile.lane_dim] = plan.blocks.shape.threads[root.tile.lane_dim];
    if (tile.row_dim >= 0)
      shape.threads[tile.row_dim] = plan.blocks.shape.threads[root.tile.row_dim];
    Names steps;
    for (const int stage : {0, 1}) {
      steps = draft_.steps_of(name, stage);
      Draft::Writer writer = draft_.at(name, stage);
      Roles roles = split_loops(writer, node, tile, cpu_lanes(root), &shape);
      const int64_t terms = stage == 0 ? 1
                                       : std::min<int64_t>(root.tile.reduction_unroll,
                                                           node.stages[1].domain[0].extent);
      // In lanes the terms take turns, so that only one's phases take registers.
      Names& unrolled = in_lanes_ ? roles.marched : roles.unrolled;
      if (terms > 1) unrolled.push_back(writer.split(steps[0], "step", terms));
      arrange(writer, roles, steps);
      writer.call_on_all("unroll", roles.marched);
      steps = roles.marched + steps;
    }
    if (on_gpu_) draft_.at(name).call("store_in", {}, {}, "MemoryType::Register");
    step_ = {name, steps[0]};
  }

  // The tile is unrolled inside the reduction's loops, so that it stays in registers.
  void write_accumulator(const Node& node, const std::string& name, const std::vector<int>& extents,
                         int unroll) {
    for (int k = 0; k < std::ssize(node.stages); ++k) {
      const Stage& stage = node.stages[k];
      Draft::Writer writer = draft_.at(name, k);
      Names unrolled;
      Names steps = draft_.steps_of(name, k);
      Names outer;
      for (int d = 0; d < node.rank(); ++d) {
        if ((stage.pure >> d & 1) == 0) continue;
        if (extents[d] > 1) unrolled.push_back(writer.split(node.vars[d], "reg", extents[d]));
        outer.push_back(node.vars[d]);
      }
      const bool is_chain = k > 0 && !analysis::as_reduction(draft_.func(name), k);
      const std::vector<int> terms =
          unrolled_terms(node, stage, is_chain ? std::min(unroll, kLongestChain) : unroll);
      for (size_t i = 0; i < terms.size() && (terms[i] > 1 || stage.domain[i].extent == 1); ++i) {
        const bool is_whole = stage.domain[i].is_fixed && terms[i] == stage.domain[i].extent;
        unrolled.push_back(is_whole ? steps[0] : writer.split(steps[0], "step", terms[i]));
        if (!is_whole) break;
        steps.erase(steps.begin());
      }
      writer.reorder(unrolled + steps + outer).call_on_all("unroll", unrolled);
    }
  }

  Draft& draft_;
  const Graph& graph_;
  const Places& places_;
  bool on_gpu_;
  bool in_lanes_ = false;
  Names step_;  // the level of the current kernel's Step phases
};

}  // namespace

void write_kernels(Draft& draft, const Graph& graph, const Places& places, KernelPlanner& planner) {
  KernelWriter writer(draft, graph, places);
  for (int id = 0; id < std::ssize(graph); ++id) {
    const Node::Kind kind = graph[id].kind;
    if (places[id] == Place::Root && kind != Node::Kind::Buffer && kind != Node::Kind::Settled)
      writer.write(planner.plan(places, id, draft.choices));
  }
}

}  // namespace bromide::autoschedule
