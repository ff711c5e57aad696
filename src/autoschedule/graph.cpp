#include "autoschedule/graph.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "analysis/calls.h"
#include "analysis/value_bounds.h"
#include "autoschedule/obvious_inlining.h"
#include "autoschedule/operation_cost.h"
#include "autoschedule/ordering.h"
#include "autoschedule/structure.h"
#include "autoschedule/windows.h"
#include "ir/build.h"
#include "rewrite/edit.h"

namespace bromide::autoschedule {
namespace {

using ir::Expr;
using ir::Op;

constexpr int64_t kLongestRecord = 32;

class GraphBuilder {
 public:
  GraphBuilder(const Draft& draft, analysis::Estimator& estimate)
      : draft_(draft),
        estimate_(estimate),
        pipeline_(with_obvious_inlining(draft)),
        shapes_(estimate_shapes(pipeline_, estimate)),
        values_(pipeline_, simplify_) {}

  Graph build(const std::set<std::string>& staged) {
    for (const ir::Input& input : pipeline_.inputs) add_node(input.name, {input.type.bytes()});
    for (const ir::Constant& constant : pipeline_.constants)
      add_node(constant.name, {constant.type.bytes()});
    for (const ir::Func& func : pipeline_.funcs) {
      if (!shapes_.contains(func.name)) continue;
      add_func(func);
      graph_.back().kind = draft_.is_settled(func.name) ? Node::Kind::Settled
                           : staged.contains(func.name) ? Node::Kind::Staged
                           : func.has_updates()         ? Node::Kind::Accumulated
                                                        : Node::Kind::Pure;
      const Node::Kind kind = graph_.back().kind;
      graph_.back().structure = structure_of(func, kind == Node::Kind::Settled  ? 0
                                                   : kind == Node::Kind::Staged ? 1
                                                                                : SIZE_MAX);
    }
    for (int id = static_cast<int>(graph_.size()) - 1; id >= 0; --id) {
      const Node& node = graph_[id];
      if (node.kind != Node::Kind::Pure || node.is_output) continue;
      choose_records(id);
      if (!node.is_of_records) inherit_records(id);
      if (!node.is_of_records && !draft_.options.device.is_gpu()) copy_records(id);
    }
    return std::move(graph_);
  }

 private:
  void add_node(const std::string& name, std::vector<int> element_bytes) {
    if (!shapes_.contains(name)) return;
    ids_[name] = static_cast<int>(graph_.size());
    Node node{.name = name, .shape = shapes_.at(name), .element_bytes = std::move(element_bytes)};
    node.storage_order.resize(node.shape.size());
    std::iota(node.storage_order.begin(), node.storage_order.end(), 0);
    const bool is_argument =
        pipeline_.find_input(name) != nullptr || pipeline_.find_output(name) != nullptr;
    if (is_argument && node.rank() > 1 && estimate_.extent(name, 0) <= kMostChannels)
      node.channels = static_cast<int>(estimate_.extent(name, 0));
    graph_.push_back(std::move(node));
  }

  void add_func(const ir::Func& func) {
    std::vector<int> element_bytes;
    for (int i = 0; i < func.tuple_size(); ++i) element_bytes.push_back(func.type(i).bytes());
    add_node(func.name, element_bytes);
    Node& node = graph_.back();
    node.vars = rewrite::var_names(func);
    node.is_output = pipeline_.find_output(func.name) != nullptr;
    node.is_at_root = draft_.schedule_of(func.name).compute.kind == schedule::Level::Kind::Root;
    node.repeats = draft_.repeats(func.name);
    node.storage_order = draft_.schedule_of(func.name).storage_order;
    for (int k = 0; k < std::ssize(func.stages); ++k) add_stage(node, func, k);
  }

  void add_stage(Node& node, const ir::Func& func, int k) {
    ir::Definition definition = func.stages[k];
    const Names steps = draft_.steps_of(func.name, k);
    order_by(definition.domain.vars, [&](const ir::DomainVar& var) {
      return std::find(steps.begin(), steps.end(), var.name) - steps.begin();
    });
    Stage stage{.domain = estimate_domain(definition.domain, estimate_)};
    stage.domain.resize(std::min<size_t>(stage.domain.size(), kMostVars - node.shape.size()));
    Index::VarNumbers numbers;
    analysis::IntervalAnalysis typical(simplify_, [&](const Expr& call) {
      const analysis::Interval bounds = values_.of(call);
      return analysis::Interval{estimate_(bounds.lo), estimate_(bounds.hi)};
    });
    analysis::IntervalAnalysis tile = values_.analysis();
    const auto add_var = [&](const std::string& name, const Side& side) {
      numbers.emplace(name, static_cast<int>(numbers.size()));
      typical.vary(name, {ir::make_i32(side.min), ir::make_i32(side.min + side.extent - 1)});
    };
    for (int d = 0; d < node.rank(); ++d) {
      add_var(node.vars[d], node.shape[d]);
      const Expr corner = ir::make_symbol(Op::Param, Int(32), node.vars[d] + "#corner");
      tile.vary(node.vars[d], {corner, corner + 7});
      (func.is_pure_dim(k, d) ? stage.pure : node.whole) |= VarSet{1} << d;
    }
    for (size_t i = 0; i < stage.domain.size(); ++i)
      add_var(definition.domain.vars[i].name, stage.domain[i]);
    analysis::vary_domain(tile, definition.domain);

    for (const Expr& call : analysis::calls_in(ir::expressions_of(definition))) {
      if (call->name == func.name || !ids_.contains(call->name)) continue;
      Read read{ids_.at(call->name), static_cast<int>(call->index), {}};
      Node& producer = graph_[read.producer];
      for (size_t d = 0; d < call->args.size(); ++d) {
        const Side& side = producer.shape[d];
        read.at.emplace_back(estimate_(call[d]), numbers, typical, span_of(side));
        if (side.is_fixed || producer.tiles == Node::Tiles::Irregular ||
            producer.kind == Node::Kind::Buffer) {
          continue;
        }
        const analysis::Interval reach = tile.of(call[d]);
        if (reach.bounded() && simplify_.upper_limit(reach.hi - reach.lo)) continue;
        const bool is_row = static_cast<int>(d) == producer.storage_order[0] &&
                            !stage.domain.empty() && !read.at[d].is_gather;
        producer.tiles = is_row ? Node::Tiles::WholeRows : Node::Tiles::Irregular;
      }
      if (producer.kind != Node::Kind::Buffer) node.broadcast |= broadcast_of(node, read);
      node.shift = std::max(node.shift, shift_of(node, read));
      node.outside = std::max(node.outside, share_outside(node, stage, read));
      if (producer.consumers.empty() || producer.consumers.back() != ids_.at(func.name)) {
        producer.consumers.push_back(ids_.at(func.name));
        node.producers.push_back(read.producer);
      }
      stage.reads.push_back(std::move(read));
    }
    count_arithmetic(node, definition, numbers, stage);
    node.stages.push_back(std::move(stage));
  }

  // Only an image counts: a table or a total is too small to be worth sharing.
  static VarSet broadcast_of(const Node& node, const Read& read) {
    VarSet used = 0;
    for (const Index& index : read.at) used |= index.vars;
    const VarSet unused = ((VarSet{1} << node.rank()) - 1) & ~used;
    return (used & 1) != 0 && std::has_single_bit(unused) ? unused : 0;
  }

  int shift_of(const Node& node, const Read& read) const {
    const Node& producer = graph_[read.producer];
    for (int d = 2; d < node.rank() && producer.rank() > 0; ++d) {
      const Index& along = read.at[producer.storage_order[0]];
      if ((along.slope(d) != 0 && along.slope(0) != 0) ||
          (producer.shift >= 0 && read.at[producer.shift].slope(d) != 0))
        return d;
    }
    return -1;
  }

  double share_outside(const Node& node, const Stage& stage, const Read& read) const {
    std::vector<Span> box;
    for (const Shape* shape : {&node.shape, &stage.domain}) {
      for (const Side& side : *shape) box.push_back(span_of(side));
    }
    double inside = 1;
    for (size_t d = 0; d < read.at.size(); ++d) {
      const auto extent = static_cast<double>(graph_[read.producer].shape[d].extent);
      if (read.at[d].is_clamped) inside *= std::min(1.0, extent / read.at[d].over(box).extent());
    }
    return 1 - inside;
  }

  // Sums and clamps in a coordinate become address offsets, or vanish in the interior.
  static void find_costly(const Expr& e, bool in_coordinate, ir::ExprSet seen[2],
                          ir::ExprSet& costly) {
    if (!seen[in_coordinate ? 1 : 0].insert(e).second) return;
    const bool is_free = in_coordinate && !e->reads_memory && e.op() != Op::Div &&
                         e.op() != Op::Mod && !e.type().is_float();
    const bool is_hinted =
        e.op() == Op::Select && (e[1].op() == Op::Likely || e[2].op() == Op::Likely);
    if (!is_free && !is_hinted) costly.insert(e);
    for (const Expr& arg : e->args) {
      if (!is_hinted || arg.op() == Op::Likely)
        find_costly(arg, e.op() == Op::Call || in_coordinate, seen, costly);
    }
  }

  void count_arithmetic(Node& node, const ir::Definition& definition,
                        const Index::VarNumbers& numbers, Stage& stage) {
    ir::ExprSet seen[2];
    ir::ExprSet costly;
    const std::vector<Expr> roots = ir::expressions_of(definition);
    for (const Expr& root : roots) find_costly(root, false, seen, costly);
    ir::ExprMap<VarSet> memo;
    for (auto& [window, operations] : find_windows(
             definition.values, node.vars, draft_.may_reorder_floats(node.name), simplify_)) {
      window.vars = vars_of(operations.back(), numbers, memo);
      window.cost = operation_cost(operations.back(), draft_.options.device.is_gpu());
      for (const Expr& operation : operations) costly.erase(operation);
      stage.windows.push_back(std::move(window));
    }
    const ir::ExprMap<double> shares = shares_at_known_parity(roots);
    std::map<std::pair<VarSet, std::optional<VarSet>>, std::pair<double, double>> totals;
    ir::for_each_node(roots, [&](const Expr& e) {
      if (is_parity(e)) stage.alternating |= vars_of(e, numbers, memo);
      if (!costly.contains(e) || ir::is_uniform(e)) return;
      const Expr& decisive = e.op() == Op::Select ? e[0] : e;
      std::optional<VarSet> folds_with;
      if (!decisive->reads_memory) folds_with = vars_of(decisive, numbers, memo);
      if (e.op() == Op::Select && folds_with) node.switched |= *folds_with;
      auto& [always, at_known_parity] = totals[{vars_of(e, numbers, memo), folds_with}];
      const double cost = operation_cost(e, draft_.options.device.is_gpu());
      always += cost;
      at_known_parity += cost * shares.at(e);
    });
    for (const auto& [key, cost] : totals)
      stage.arithmetic.push_back({key.first, key.second, cost.first, cost.second});
  }

  // When data chooses one coordinate and constants enumerate another, the enumerated elements form
  // a record, which one vector load fetches if it is contiguous.
  void choose_records(int id) {
    Node& node = graph_[id];
    VarSet gathered = 0;
    VarSet enumerated = ~VarSet{0};
    for (const int consumer : node.consumers) {
      for (const Stage& stage : graph_[consumer].stages) {
        VarSet small = 0;
        for (int d = 0; d < graph_[consumer].rank(); ++d)
          small |= is_record_side(graph_[consumer].shape[d]) ? VarSet{1} << d : 0;
        for (const Read& read : stage.reads) {
          for (int d = 0; read.producer == id && d < node.rank(); ++d) {
            if (read.at[d].is_gather) gathered |= VarSet{1} << d;
            if (read.at[d].is_gather || (read.at[d].vars & ~small) != 0 ||
                !is_record_side(node.shape[d]))
              enumerated &= ~(VarSet{1} << d);
          }
        }
      }
    }
    const auto rank_of = [&](int d) {
      return (enumerated >> d & 1) != 0 ? 0 : (gathered >> d & 1) != 0 ? 1 : 2;
    };
    if (gathered == 0 || (enumerated & ((VarSet{1} << node.rank()) - 1)) == 0) return;
    std::vector<int> order = node.storage_order;
    order_by(order, rank_of);
    node.is_of_records = draft_.options.device.is_gpu() || is_long_record(node.shape[order[0]]);
    if (node.is_of_records) node.storage_order = order;
  }

  // A Func that feeds records field by field is best laid out like them.
  void inherit_records(int id) {
    Node& node = graph_[id];
    const Node& consumer = graph_[node.consumers[0]];
    if (node.consumers.size() != 1 || !consumer.is_of_records) return;
    const std::vector<Read>& reads = consumer.stages[0].reads;
    const Read& read = *std::find_if(reads.begin(), reads.end(),
                                     [&](const Read& any) { return any.producer == id; });
    const auto position = [&](int d) {
      const auto& order = consumer.storage_order;
      return std::find_if(order.begin(), order.end(),
                          [&](int var) { return read.at[d].vars == VarSet{1} << var; }) -
             order.begin();
    };
    std::vector<int> order = node.storage_order;
    order_by(order, position);
    node.is_of_records = !order.empty() && position(order[0]) == 0;
    if (node.is_of_records) node.storage_order = order;
  }

  // A CPU gathers slowly, so it does better to fetch a whole record with one vector.
  void copy_records(int id) {
    Node& node = graph_[id];
    for (const Read& read : node.stages[0].reads) {
      const bool gathers = std::any_of(read.at.begin(), read.at.end(),
                                       [](const Index& index) { return index.is_gather; });
      for (int d = 0; gathers && d < node.rank() && !node.is_of_records; ++d) {
        const auto is_field = [&](const Index& index) {
          return index.vars == VarSet{1} << d && index.slope(d) == 1;
        };
        node.is_of_records =
            is_long_record(node.shape[d]) && std::any_of(read.at.begin(), read.at.end(), is_field);
        if (node.is_of_records) order_by(node.storage_order, [&](int other) { return other != d; });
      }
    }
  }

  static bool is_long_record(const Side& side) { return is_record_side(side) && side.extent >= 8; }

  static bool is_record_side(const Side& side) {
    return side.is_fixed && side.extent > 1 && side.extent <= kLongestRecord;
  }

  const Draft& draft_;
  analysis::Estimator& estimate_;
  ir::Pipeline pipeline_;
  std::map<std::string, Shape> shapes_;
  analysis::Simplifier simplify_;
  analysis::ValueBounds values_;
  std::map<std::string, int> ids_;
  Graph graph_;
};

}  // namespace

int Node::point_bytes() const {
  return std::accumulate(element_bytes.begin(), element_bytes.end(), 0);
}

Graph build_graph(const Draft& draft, const std::set<std::string>& staged,
                  analysis::Estimator& estimate) {
  return GraphBuilder(draft, estimate).build(staged);
}

}  // namespace bromide::autoschedule
