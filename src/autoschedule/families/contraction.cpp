#include "autoschedule/families/contraction.h"

#include <algorithm>
#include <cmath>

#include "analysis/calls.h"
#include "analysis/inliner.h"
#include "analysis/reduction.h"
#include "autoschedule/families/contraction_tiles.h"
#include "autoschedule/families/host.h"
#include "autoschedule/operation_cost.h"
#include "ir/build.h"
#include "rewrite/edit.h"

namespace bromide::autoschedule {
namespace {

using Arg = ir::DirectiveArg;
using ir::Expr;

// With less reuse or fewer terms than these, staging costs more than it saves.
constexpr double kShortestSide = 16, kFewestTerms = 24;
constexpr int kMostWrappedTerms = 4;

class ContractionScheduler {
 public:
  ContractionScheduler(Draft& draft, analysis::Estimator& estimate, const std::string& name)
      : draft_(draft), estimate_(estimate), func_(draft.func(name)) {}

  bool has_two_operands() {
    if (func_.stages.size() != 2 || func_.rank() < 2 || func_.rank() == ir::kMaxRank ||
        func_.tuple_size() != 1 || func_.stages[0].values[0].op() == ir::Op::Undef) {
      return false;
    }
    const ir::Definition& update = func_.stages[1];
    vars_ = rewrite::var_names(func_);
    const Expr& where = update.domain.predicate;
    if (update.args != func_.stages[0].args || update.domain.vars.empty() ||
        (where && where->reads_memory)) {
      return false;
    }
    for (const ir::DomainVar& var : update.domain.vars) vars_.push_back(var.name);
    term_ = with_products_inlined(update.values[0]);
    for (const Expr& call : analysis::calls_in({&term_, 1})) {
      if (call->name != func_.name && count_used(call, func_.rank(), std::ssize(vars_)) > 0 &&
          count_used(call, 0, func_.rank()) > 0) {
        operands_.push_back(call);
      }
    }
    if (operands_.size() != 2) return false;
    // What is staged inside the loop serves no other read.
    for (const std::string& name : products_ + Names{operands_[0]->name, operands_[1]->name}) {
      if (analysis::calls(func_.stages[0].values[0], name) ||
          analysis::calls_to({&term_, 1}, name).size() > 1)
        return false;
    }
    return true;
  }

  // Returns the Func that takes over the terms, if the reduction was cut into parts instead.
  std::optional<std::string> schedule(const Shape& shape, bool may_cut) {
    host_ = find_host(draft_, func_.name);
    if (!describe(shape)) return std::nullopt;
    const auto tiles =
        choose_tiles(problem_, draft_.options.device, draft_.options.variation, may_cut);
    if (!tiles) return std::nullopt;
    tiles_ = *tiles;
    if (tiles_.parts > 1) return cut_into_parts();
    write();
    return std::nullopt;
  }

 private:
  int count_used(const Expr& call, int64_t first, int64_t last) const {
    return static_cast<int>(
        std::count_if(vars_.begin() + first, vars_.begin() + last,
                      [&](const std::string& var) { return ir::uses_var(call, var); }));
  }

  // The product may be a Func of its own, which is read once for each term.
  Expr with_products_inlined(Expr term) {
    for (int round = 0; round < kMostWrappedTerms; ++round) {
      analysis::Inliner inliner(simplify_);
      const size_t before = products_.size();
      for (const Expr& call : analysis::calls_in({&term, 1})) {
        const ir::Func* product = draft_.pipeline().find_func(call->name);
        if (product == nullptr || product->has_updates() || draft_.is_settled(product->name) ||
            count_used(call, 0, std::ssize(vars_)) < std::ssize(vars_) ||
            draft_.pipeline().find_output(product->name) != nullptr ||
            readers_of(draft_.pipeline(), product->name).size() != 1) {
          continue;
        }
        products_.push_back(product->name);
        inliner.add(*product);
      }
      term = inliner(term);
      if (products_.size() == before) break;
    }
    return term;
  }

  std::vector<int> storage_order(const Expr& call) const {
    if (draft_.pipeline().find_func(call->name) != nullptr)
      return draft_.schedule_of(call->name).storage_order;
    std::vector<int> order(call->args.size());
    for (size_t d = 0; d < order.size(); ++d) order[d] = static_cast<int>(d);
    return order;
  }

  bool describe_operand(const Expr& call, Contraction::Operand& operand) {
    operand.element_bytes = call.type().bytes();
    for (const int d : storage_order(call)) {
      std::vector<int64_t>& slopes = operand.slopes.emplace_back(vars_.size());
      const Expr at = ir::rewrite(
          call[d], [](const Expr& e) { return e.op() == ir::Op::PromiseClamped ? e[0] : e; });
      for (const auto& [atom, scale] : simplify_.linear(simplify_(at)).terms) {
        if (ir::is_uniform(atom)) continue;
        if (atom.op() != ir::Op::Var) return false;
        slopes[std::find(vars_.begin(), vars_.end(), atom->name) - vars_.begin()] = scale;
      }
    }
    return true;
  }

  // The Func's dimensions, in the order of the host's memory.
  std::vector<int> result_order() const {
    const Names own = rewrite::var_names(draft_.func(host_.name));
    std::vector<int> order;
    for (const int d : draft_.schedule_of(host_.name).storage_order) {
      order.push_back(static_cast<int>(std::find(host_.vars.begin(), host_.vars.end(), own[d]) -
                                       host_.vars.begin()));
    }
    return order;
  }

  bool describe(const Shape& shape) {
    const Shape domain = estimate_domain(func_.stages[1].domain, estimate_);
    std::vector<int> order = result_order();
    std::erase_if(order, [&](int d) { return shape[d].extent == 1; });
    if (order.empty() || volume(domain) < kFewestTerms) return false;
    if (!ir::uses_var(operands_[0], vars_[order[0]])) std::swap(operands_[0], operands_[1]);
    problem_ = {.variables = shape, .rank = func_.rank(), .result_bytes = func_.type().bytes()};
    problem_.variables.insert(problem_.variables.end(), domain.begin(), domain.end());
    for (const int side : {0, 1}) {
      if (!describe_operand(operands_[side], problem_.operands[side])) return false;
    }
    for (const int side : {0, 1}) {
      double points = 1;
      for (const int d : order) {
        if (!problem_.operands[side].uses(d) || problem_.operands[1 - side].uses(d)) continue;
        problem_.sides[side].push_back(d);
        points *= static_cast<double>(shape[d].extent);
      }
      if (points < kShortestSide) return false;
    }
    double operations = 0;
    ir::for_each_node(term_, [&](const Expr& e) {
      const bool joins =
          analysis::calls(e, operands_[0]->name) && analysis::calls(e, operands_[1]->name);
      if (joins) operations += operation_cost(e, true);
    });
    problem_.operations = std::max(std::round(operations), 1.0);
    const auto reduction = analysis::as_reduction(func_, 1);
    problem_.may_reorder = reduction && reduction->commutative &&
                           (!reduction->rounds() || draft_.may_reorder_floats(func_.name));
    return problem_.sides[0][0] == order[0];
  }

  std::string cut_into_parts() {
    Draft::Writer writer = draft_.at(func_.name, 1);
    const std::string& var = vars_[tiles_.deep_var];
    const int64_t depth = tiles_.axes[tiles_.deep_var].registers;
    const int64_t steps = (problem_.variables[tiles_.deep_var].extent + depth - 1) / depth;
    writer.split(var, "share", (steps + tiles_.parts - 1) / tiles_.parts * depth);
    return writer.make("rfactor", "part", {Arg::name(var), Arg::name(writer.unused_var("part"))});
  }

  struct Loops {
    Names unrolled, threads, outer;
  };

  // The host and the accumulator must tile alike, for each thread to keep its own elements.
  Loops tile(Draft::Writer writer, const Names& vars) const {
    std::vector<int> order = problem_.sides[0];
    for (const int d : problem_.sides[1]) order.push_back(d);
    for (int d = 0; d < func_.rank(); ++d) {
      if (std::find(order.begin(), order.end(), d) == order.end()) order.push_back(d);
    }
    Loops loops;
    Names square;
    bool is_paired[2] = {!tiles_.is_in_squares, !tiles_.is_in_squares};
    for (const int d : order) {
      const auto [run, registers, threads, is_unrolled] = tiles_.axes[d];
      if (run > 1) loops.unrolled.push_back(writer.split(vars[d], "run", run));
      const bool pairs =
          threads % 2 == 0 && !std::exchange(is_paired[problem_.operands[1].uses(d) ? 1 : 0], true);
      if (pairs) square.push_back(writer.split(vars[d], "pair", 2));
      if (const int rest = pairs ? threads / 2 : threads; rest > 1)
        loops.threads.push_back(writer.split(vars[d], "thread", rest));
      if (registers > run) loops.unrolled.push_back(writer.split(vars[d], "reg", registers / run));
      loops.outer.push_back(vars[d]);
    }
    loops.threads = square + loops.threads;
    return loops;
  }

  static void arrange(Draft::Writer writer, const Loops& loops, const Names& within = {},
                      const Names& steps = {}) {
    writer.reorder(loops.unrolled + within + loops.threads + steps + loops.outer)
        .call_on_all("unroll", loops.unrolled)
        .call_on_all("gpu_threads", loops.threads);
  }

  void write() {
    for (const std::string& product : products_) draft_.settle(product);
    const std::string total = occupy(draft_, func_.name, host_, "total");
    draft_.forecasts.push_back({host_.name, tiles_.time.microseconds, tiles_.time.limit});
    const Loops outer = tile(draft_.at(host_.name), host_.vars);
    arrange(draft_.at(host_.name), outer);
    draft_.at(host_.name)
        .call_on_all("gpu_blocks", outer.outer)
        .call("gpu_block_size", {}, {tiles_.thread_count()});
    draft_.at(total)
        .call("compute_at", {host_.name, outer.outer[0]})
        .call("store_in", {}, {}, "MemoryType::Register");
    arrange(draft_.at(total), tile(draft_.at(total), vars_));
    const std::string step = write_update(draft_.at(total, 1));
    for (const int side : {0, 1}) stage_operand(side, total, step);
  }

  // Returns the one loop over the steps.
  std::string write_update(Draft::Writer writer) const {
    Loops loops = tile(writer, vars_);
    Names within;
    Names steps;
    for (int var = func_.rank(); var < std::ssize(vars_); ++var) {
      const ContractionTiles::Axis& axis = tiles_.axes[var];
      const bool is_deep = var == tiles_.deep_var;
      if (!is_deep && axis.registers > 1) {
        (axis.is_unrolled ? loops.unrolled : within).push_back(vars_[var]);
        continue;
      }
      if (is_deep) within.insert(within.begin(), writer.split(vars_[var], "term", axis.registers));
      steps.push_back(vars_[var]);
    }
    loops.unrolled.push_back(within[0]);
    within.erase(within.begin());
    arrange(writer, loops, within, steps);
    for (size_t i = 1; i < steps.size(); ++i) writer.call("fuse", {steps[0], steps[i], steps[0]});
    return steps[0];
  }

  void stage_operand(int side, const std::string& total, const std::string& step) {
    const Expr& call = operands_[side];
    std::vector<Arg> readers;
    for (const std::string& name : products_ + Names{total}) {
      if (analysis::callees(draft_.func(name)).contains(call->name))
        readers.push_back(Arg::name(name));
    }
    const std::string staged = draft_.at(call->name).make("in", "staged", readers);
    Names vars;
    for (const int d : storage_order(call)) vars.push_back(draft_.func(staged).dims[d].var);
    Draft::Writer writer = draft_.at(staged);
    writer.call("compute_at", {total, step});
    if (vars != rewrite::var_names(draft_.func(staged))) writer.call("reorder_storage", vars);
    const int64_t row = staged_extents(problem_.operands[side], tiles_)[0];
    const int64_t vector = 16 / call.type().bytes();
    const Names lane = row % vector == 0 ? Names{writer.split(vars[0], "lane", vector)} : Names{};
    writer.reorder(lane + vars).call_on_all("vectorize", lane).call_on_all("gpu_threads", vars);
    // Rows that are an odd number of vectors apart start in different banks.
    const bool is_across_rows = problem_.operands[side].slopes[0][problem_.sides[side][0]] == 0;
    const int64_t vectors = (row + vector - 1) / vector;
    writer.call("align_storage", {vars[0]}, {(is_across_rows ? vectors | 1 : vectors) * vector});
    if (tiles_.fetches_ahead) writer.call("fetch_ahead");
    double blocks = 1;
    for (int var = 0; var < std::ssize(vars_); ++var) {
      if (problem_.operands[side].uses(var) || var >= func_.rank()) continue;
      blocks *= std::ceil(static_cast<double>(problem_.variables[var].extent) /
                          tiles_.axes[var].extent());
    }
    draft_.settle(staged, blocks);
  }

  Draft& draft_;
  analysis::Estimator& estimate_;
  const ir::Func func_;
  analysis::Simplifier simplify_;
  Names vars_, products_;
  Expr term_;
  std::vector<Expr> operands_;
  Host host_;
  Contraction problem_;
  ContractionTiles tiles_;
};

}  // namespace

void schedule_contractions(Draft& draft, analysis::Estimator& estimate) {
  if (!draft.options.device.is_gpu() || draft.options.device.max_shared_bytes == 0) return;
  std::map<std::string, Shape> shapes;
  const auto schedule = [&](const std::string& name, bool may_cut) {
    ContractionScheduler scheduler(draft, estimate, name);
    if (draft.is_settled(name) || !scheduler.has_two_operands())
      return std::optional<std::string>();
    if (shapes.empty() || !may_cut) shapes = estimate_shapes(draft.analysed(), estimate);
    return shapes.contains(name) ? scheduler.schedule(shapes.at(name), may_cut) : std::nullopt;
  };
  for (const std::string& name : draft.open_funcs()) {
    if (const auto part = schedule(name, true)) schedule(*part, false);
  }
}

}  // namespace bromide::autoschedule
