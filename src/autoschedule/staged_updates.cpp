#include "autoschedule/staged_updates.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/reduction.h"
#include "autoschedule/families/bins_time.h"
#include "autoschedule/families/fronts.h"
#include "autoschedule/families/scan.h"
#include "autoschedule/index.h"
#include "autoschedule/ordering.h"
#include "autoschedule/sizes.h"
#include "autoschedule/structure.h"
#include "ir/build.h"

namespace bromide::autoschedule {
namespace {

using Arg = ir::DirectiveArg;

constexpr double kMostPrivateBins = 64;
constexpr double kMostSharedBinBytes = 16 << 10;
constexpr double kFewestScatteredTerms = 512;
constexpr int kLongestScanUnroll = 64, kMostCorners = 4;
constexpr double kShortestChunkedScan = 512;

struct Axis {
  std::string var;
  int64_t extent = 1;
};

// An update's loops by role, innermost first.
struct Axes {
  std::vector<Axis> pure, domain;
  Names corners;    // inside the domain's other loops
  Names scattered;  // the Func's other dimensions
  double bins = 1;  // the elements that one pure point's updates reach
  bool has_fixed_bins = true;
};

Names vars_of(const std::vector<Axis>& axes) {
  Names names;
  for (const Axis& axis : axes) names.push_back(axis.var);
  return names;
}

double points_of(const std::vector<Axis>& axes) {
  double points = 1;
  for (const Axis& axis : axes) points *= static_cast<double>(axis.extent);
  return points;
}

class UpdateScheduler {
 public:
  UpdateScheduler(Draft& draft, analysis::Estimator& estimate, const std::string& name, Shape shape)
      : draft_(draft),
        estimate_(estimate),
        device_(draft.options.device),
        func_(draft.func(name)),
        shape_(std::move(shape)) {}

  bool fits_in_registers() const {
    double bins = func_.tuple_size();
    for (int d = 0; d < func_.rank(); ++d) {
      bool is_pure = true;
      for (int k = 1; k < std::ssize(func_.stages); ++k)
        is_pure = is_pure && func_.is_pure_dim(k, d);
      if (!is_pure)
        bins *= shape_[d].is_fixed ? static_cast<double>(shape_[d].extent) : kMostPrivateBins + 1;
    }
    for (int k = 0; k < std::ssize(func_.stages); ++k) {
      const ir::Definition& stage = func_.stages[k];
      const auto is_undefined = [](const ir::Expr& value) { return value.op() == ir::Op::Undef; };
      if (std::any_of(stage.values.begin(), stage.values.end(), is_undefined) ||
          func_.rank() + stage.domain.vars.size() > kMostVars)
        return false;
      if (k > 0 && is_large_scatter(k, axes_of(k))) return false;
    }
    return bins <= std::max<double>(kMostPrivateBins, func_.tuple_size());
  }

  // Returns whether the pure definition is scheduled too.
  bool schedule() {
    if (device_.is_gpu()) turn_knobs();
    for (int k = 1; k < std::ssize(func_.stages); ++k) {
      Axes axes = axes_of(k);
      const bool has_small_bins =
          axes.has_fixed_bins && axes.bins * 4 * func_.tuple_size() <= kMostSharedBinBytes;
      if (device_.is_gpu() && has_small_bins && is_large_scatter(k, axes)) {
        draft_.forecasts.push_back(
            forecast_bins(draft_, func_, k, points_of(axes.domain) * points_of(axes.pure)));
      }
      const bool is_large = is_large_scatter(k, axes);
      if (!is_large && schedule_fronts(draft_, func_, k, shape_,
                                       estimate_domain(func_.stages[k].domain, estimate_)))
        continue;
      if (is_large || !device_.is_gpu()) set_corners_apart(k, axes);
      if (!is_large) {
        device_.is_gpu() ? in_turn_on_gpu(k, axes) : in_turn_on_cpu(k, axes);
      } else if (!device_.is_gpu()) {
        has_small_bins ? in_chunks_on_cpu(k, axes) : in_turn_on_cpu(k, axes);
      } else if (!has_small_bins) {
        with_global_atomics(k, axes);
      } else if (func_.stages.size() == 2 && points_of(axes.pure) >= 2 * device_.multiprocessors &&
                 func_.stages[0].values[0].op() != ir::Op::Undef) {
        block_for_each_point(axes);
        return true;
      } else {
        in_chunks_on_gpu(k, axes);
      }
    }
    return false;
  }

 private:
  void turn_knobs() {
    bool scatters = false;
    Shape sizes = shape_;
    for (int k = 1; k < std::ssize(func_.stages); ++k) {
      scatters = scatters || is_large_scatter(k, axes_of(k));
      for (const Axis& axis : axes_of(k).domain) sizes.push_back({0, axis.extent});
    }
    const Values set = draft_.choices.turn(about(func_, "updates", Scope::Updates, sizes),
                                           {{"threads", 0, {-2, -1, 1, 2}},
                                            {"run", 0, {-2, -1, 1}},
                                            {"chunks", 0, scatters ? Values{-1, 1, 2} : Values{}}});
    more_threads_ = set[0];
    longer_runs_ = set[1];
    more_chunks_ = set[2];
  }

  int block_threads(int usual) const {
    return static_cast<int>(std::min<int64_t>(std::max<int64_t>(doubled(usual, more_threads_), 32),
                                              device_.max_block_threads));
  }

  Axes axes_of(int k) const {
    Axes axes;
    for (int d = 0; d < func_.rank(); ++d) {
      if (func_.is_pure_dim(k, d)) {
        axes.pure.push_back({func_.dims[d].var, shape_[d].extent});
      } else {
        axes.scattered.push_back(func_.dims[d].var);
        axes.bins *= static_cast<double>(shape_[d].extent);
        axes.has_fixed_bins = axes.has_fixed_bins && shape_[d].is_fixed;
      }
    }
    const Shape domain = estimate_domain(func_.stages[k].domain, estimate_);
    for (size_t i = 0; i < domain.size(); ++i)
      axes.domain.push_back({func_.stages[k].domain.vars[i].name, domain[i].extent});
    return axes;
  }

  // A short first variable, over the corners that a sample is splatted to, is unrolled innermost.
  void set_corners_apart(int k, Axes& axes) const {
    const ir::Definition& update = func_.stages[k];
    const auto reads = [](const ir::Expr& at) { return at->reads_memory; };
    if (axes.domain.size() < 2 || std::none_of(update.args.begin(), update.args.end(), reads) ||
        ir::as_int(update.domain.vars[0].extent).value_or(INT32_MAX) > kMostCorners)
      return;
    axes.corners = {axes.domain[0].var};
    axes.domain.erase(axes.domain.begin());
  }

  // Many terms, in any order, for too few points to keep the device busy.
  bool is_large_scatter(int k, const Axes& axes) const {
    const double busy = device_.is_gpu() ? 256.0 * device_.multiprocessors : device_.cpu_cores;
    if (axes.scattered.empty() || points_of(axes.domain) < kFewestScatteredTerms ||
        points_of(axes.pure) >= busy || func_.rank() == ir::kMaxRank) {
      return false;
    }
    if (analysis::is_independent(func_, k, axes.domain.back().var)) {
      // A GPU needs more threads than an image has rows.
      const auto [parallel, serial] = parallel_and_serial(k, axes);
      if (!device_.is_gpu() || points_of(parallel) >= busy ||
          points_of(serial) < kFewestScatteredTerms)
        return false;
    }
    const auto reduction = analysis::as_reduction(func_, k);
    return reduction && reduction->commutative &&
           (!reduction->rounds() || draft_.may_reorder_floats(func_.name));
  }

  // Moves the domain's independent variables over to the pure ones, in the order of memory.
  std::pair<std::vector<Axis>, std::vector<Axis>> parallel_and_serial(int k,
                                                                      const Axes& axes) const {
    std::vector<Axis> parallel = axes.pure;
    std::vector<Axis> serial;
    for (const Axis& axis : axes.domain)
      (analysis::is_independent(func_, k, axis.var) ? parallel : serial).push_back(axis);
    const auto dimension = [&](const Axis& axis) {
      const std::vector<int>& order = draft_.schedule_of(func_.name).storage_order;
      return std::find_if(order.begin(), order.end(),
                          [&](int d) { return ir::uses_var(func_.stages[k].args[d], axis.var); }) -
             order.begin();
    };
    order_by(parallel, dimension);
    return {parallel, serial};
  }

  void in_turn_on_gpu(int k, const Axes& axes) {
    auto [parallel, serial] = parallel_and_serial(k, axes);
    Draft::Writer writer = draft_.at(func_.name, k);
    // Too few lines to keep the device busy are cut into chunks, which count as lines.
    const double chunks = std::min(512.0 * device_.multiprocessors / points_of(parallel),
                                   std::sqrt(points_of(serial)));
    if (chunks >= 8 && points_of(serial) >= kShortestChunkedScan &&
        as_parallel_scan(draft_, func_, k)) {
      const auto length = static_cast<int64_t>(points_of(serial) / chunks / 16 + 1) * 16;
      parallel.insert(parallel.begin() + (parallel.empty() ? 0 : 1),
                      {serial[0].var, serial[0].extent / length + 1});
      serial = {{writer.call("parallel_scan").split(serial[0].var, "chunk", length), 16}};
    }
    Names unrolled;
    if (!serial.empty()) {
      // Unrolled steps have their loads in flight together, unless data decides where they go.
      int64_t nodes = 0;
      bool is_scatter = false;
      ir::for_each_node(func_.stages[k].values, [&](const ir::Expr&) { ++nodes; });
      for (const ir::Expr& arg : func_.stages[k].args) is_scatter = is_scatter || arg->reads_memory;
      const int longest =
          device_.thread_registers > 0 ? device_.thread_registers / 4 : kLongestScanUnroll;
      const int64_t steps = std::min<int64_t>(
          {doubled(is_scatter ? 4 : longest, longer_runs_), serial[0].extent, 2048 / nodes});
      if (steps > 1) unrolled.push_back(writer.split(serial[0].var, "step", steps));
    }
    if (parallel.empty()) {
      writer.call_on_all("unroll", unrolled).call("gpu_single_thread");
      return;
    }
    // Few lines spread best over the multiprocessors in small blocks.
    int64_t left = block_threads(points_of(parallel) < 256.0 * device_.multiprocessors ? 32 : 128);
    Names threads;
    for (const Axis& axis : parallel) {
      const int64_t count =
          std::min<int64_t>(left, std::bit_ceil(static_cast<uint64_t>(axis.extent)));
      if (count > 1 || threads.empty()) threads.push_back(writer.split(axis.var, "thread", count));
      left /= count;
    }
    writer.reorder(unrolled + vars_of(serial) + threads + vars_of(parallel))
        .call_on_all("unroll", unrolled);
    writer.call_on_all("gpu_threads", threads).call_on_all("gpu_blocks", vars_of(parallel));
  }

  void in_turn_on_cpu(int k, const Axes& axes) {
    const auto [parallel, serial] = parallel_and_serial(k, axes);
    Draft::Writer writer = draft_.at(func_.name, k);
    writer.call_on_all("unroll", axes.corners);
    if (parallel.empty()) return;
    const int lanes = device_.cpu_vector_bytes / func_.type().bytes();
    Names vector;
    Names strip;
    if (ir::uses_var(func_.stages[k].args[0], parallel[0].var) && parallel[0].extent >= lanes) {
      // Whole cache lines of several vectors hide the wait for the step before.
      vector.push_back(writer.split(parallel[0].var, "lane", lanes));
      strip.push_back(writer.split(parallel[0].var, "strip", serial.empty() ? 256 : 16));
    }
    writer.reorder(vector + axes.corners + strip + vars_of(serial) + vars_of(parallel))
        .call_on_all("vectorize", vector);
    if (points_of(parallel) * points_of(serial) >= 16384)
      writer.call_on_all("parallel", vars_of(parallel));
  }

  // Each thread takes a few neighbouring terms at a time, and the block's threads a stretch of one
  // or more rows.
  void spread_terms(Draft::Writer writer, const Names& domain, const Axes& axes, int64_t threads,
                    const Names& outer) const {
    const int64_t first_extent = axes.domain[0].extent;
    const int64_t run =
        first_extent < 256 ? 1 : doubled(first_extent >= 1024 ? 8 : 4, longer_runs_);
    const auto needed =
        static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(first_extent / run)));
    const int64_t along = domain.size() > 1 ? std::min(needed, threads) : threads;
    writer.call("atomic").call_on_all("unroll", axes.corners);
    const Names neighbours = run > 1 ? Names{writer.split(domain[0], "step", run)} : Names{};
    Names spread{writer.split(domain[0], "thread", along)};
    if (along < threads) spread.push_back(writer.split(domain[1], "thread", threads / along));
    writer.reorder(neighbours + domain + spread + outer)
        .call_on_all("unroll", neighbours)
        .call_on_all("gpu_threads", spread);
  }

  void block_for_each_point(const Axes& axes) {
    Draft::Writer writer = draft_.at(func_.name);
    const std::string bins = writer.make("separate", "bins");
    if (draft_.pipeline().find_output(func_.name) == nullptr) writer.call("compute_root");
    writer.reorder(axes.scattered + vars_of(axes.pure))
        .call_on_all("gpu_threads", axes.scattered)
        .call_on_all("gpu_blocks", vars_of(axes.pure));
    const int threads = block_threads(points_of(axes.domain) >= 2048 ? 256 : 128);
    writer.call("gpu_block_size", {}, {threads});
    draft_.at(bins)
        .call("compute_at", {func_.name, axes.pure[0].var})
        .call_on_all("gpu_threads", axes.scattered);
    spread_terms(draft_.at(bins, 1), vars_of(axes.domain), axes, threads, vars_of(axes.pure));
    draft_.settle(func_.name);
    draft_.settle(bins);
  }

  // Returns the partial Func, its Var for the chunk, and the loop within a chunk.
  std::tuple<std::string, std::string, std::string> factor_chunks(int k, const Axes& axes,
                                                                  double chunks, int64_t granule) {
    Draft::Writer merge = draft_.at(func_.name, k);
    const Axis& outer = axes.domain.back();
    const int64_t length =
        (static_cast<int64_t>(static_cast<double>(outer.extent) / std::max(chunks, 1.0)) / granule +
         1) *
        granule;
    const std::string step = merge.split(outer.var, "chunk", length);
    const std::string chunk = merge.unused_var("chunk");
    const std::string part =
        merge.make("rfactor", "part", {Arg::name(outer.var), Arg::name(chunk)});
    draft_.settle(part);
    return {part, chunk, step};
  }

  // Blocks queue for the same bins when they merge, so a few large ones are best.
  void in_chunks_on_gpu(int k, const Axes& axes) {
    const int threads = block_threads(points_of(axes.domain) >= 1e6 ? 1024 : 256);
    const double chunks = std::min(static_cast<double>(doubled(1024, more_chunks_)) / threads *
                                       device_.multiprocessors / points_of(axes.pure),
                                   points_of(axes.domain) / (4 * axes.bins));
    const auto [part, chunk, step] =
        factor_chunks(k, axes, chunks, axes.domain.size() == 1 ? 1024 : 1);
    const Names blocks = Names{axes.domain.back().var} + vars_of(axes.pure);
    Draft::Writer merge = draft_.at(func_.name, k);
    merge.call("atomic")
        .reorder(axes.scattered + blocks)
        .call_on_all("gpu_threads", axes.scattered)
        .call_on_all("gpu_blocks", blocks);
    merge.call("gpu_block_size", {}, {threads});
    draft_.at(part)
        .call("compute_at", {func_.name, blocks[0]}, {k})
        .call_on_all("gpu_threads", axes.scattered);
    Names domain = vars_of(axes.domain);
    domain.back() = step;
    spread_terms(draft_.at(part, 1), domain, axes, threads, Names{chunk} + vars_of(axes.pure));
  }

  void in_chunks_on_cpu(int k, const Axes& axes) {
    const double chunks = std::min(4.0 * device_.cpu_cores,
                                   points_of(axes.domain) / std::max(16 * axes.bins, 16384.0));
    if (chunks < 2) return in_turn_on_cpu(k, axes);
    const auto [part, chunk, step] = factor_chunks(k, axes, chunks, 1);
    draft_.at(part).call("compute_root");
    draft_.at(part, 1).call("parallel", {chunk}).call_on_all("unroll", axes.corners);
    draft_.at(func_.name, k).reorder(axes.scattered + Names{axes.domain.back().var});
  }

  void with_global_atomics(int k, const Axes& axes) {
    Draft::Writer writer = draft_.at(func_.name, k);
    const std::string thread =
        writer.call("atomic").split(axes.domain[0].var, "thread", block_threads(128));
    writer.call_on_all("unroll", axes.corners)
        .call("gpu_threads", {thread})
        .call_on_all("gpu_blocks", vars_of(axes.domain) + vars_of(axes.pure));
  }

  Draft& draft_;
  analysis::Estimator& estimate_;
  const ir::DeviceProfile& device_;
  const ir::Func func_;
  Shape shape_;
  int64_t more_threads_ = 0, longer_runs_ = 0, more_chunks_ = 0;  // as powers of two
};

}  // namespace

std::set<std::string> schedule_staged_updates(Draft& draft, analysis::Estimator& estimate) {
  Names updated;
  for (const ir::Func& func : draft.pipeline().funcs) {
    if (func.has_updates() && !draft.is_settled(func.name)) updated.push_back(func.name);
  }
  std::set<std::string> staged;
  if (updated.empty()) return staged;
  const auto shapes = estimate_shapes(draft.analysed(), estimate);
  for (const std::string& name : updated) {
    if (!shapes.contains(name)) continue;
    UpdateScheduler scheduler(draft, estimate, name, shapes.at(name));
    if (!scheduler.fits_in_registers() && !scheduler.schedule()) staged.insert(name);
  }
  return staged;
}

}  // namespace bromide::autoschedule
