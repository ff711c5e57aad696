#include "autoschedule/families/product.h"

#include <algorithm>
#include <numeric>

#include "autoschedule/families/product_on_cpu.h"
#include "autoschedule/families/winograd.h"
#include "autoschedule/gpu_facts.h"
#include "autoschedule/structure.h"
#include "ir/visit.h"
#include "rewrite/winograd.h"
#include "support/hash.h"

namespace bromide::autoschedule {
namespace {

using Arg = ir::DirectiveArg;
using schedule::ProductTiles;

constexpr int64_t kFewestTermsInPart = 128, kGranule = 32, kFewestRows = 12;
constexpr double kQuickestInParts = 4, kQuickestWinograd = 15;  // microseconds

class ProductScheduler {
 public:
  ProductScheduler(Draft& draft, const ProductForm& form) : draft_(draft), form_(form) {}

  // Returns the Func that takes over the terms, if the sum was rewritten instead.
  std::optional<std::string> schedule(const Shape& shape, bool may_cut) {
    Question question = about(form_.func, "product", Scope::Pipeline, shape);
    for (const Side& side : form_.domain) question.sizes.push_back(side.extent);
    question.structure =
        hash_combine(question.structure, structure_of(draft_.func(form_.host.name)));
    if (const int64_t tile = may_cut ? choose_winograd(question, shape) : 0; tile > 0) {
      for (const std::string& name : form_.inlined) draft_.settle(name);
      return write_winograd(draft_, form_.func.name, form_.host, shape, static_cast<int>(tile));
    }
    // The Contraction family keeps what neighbouring results share in registers.
    if (form_.has_window() && !form_.numbers.suits_tensor_cores && form_.groups.empty()) {
      question.kind = "implicit_product";
      const bool copies_runs = form_.numbers.rows.run > 1 && form_.numbers.columns.run > 1;
      if (!draft_.choices.agree(question, copies_runs)) return std::nullopt;
    }
    if (may_cut && form_.fusable_bytes() > 0) {
      const ir::DeviceProfile& device = draft_.options.device;
      const double rate =
          memory_bytes_per_cycle(device) * device.multiprocessors * cycles_per_microsecond(device);
      const bool fuses = form_.fusable_bytes() / rate > kLeastSaving * time_in_parts(1);
      question.kind = "fuse_operand";
      if (draft_.choices.agree(question, fuses)) return std::nullopt;
    }
    if (const int64_t parts = may_cut ? choose_parts(question) : 1; parts > 1)
      return cut_into_parts(parts);
    if (const auto plan = choose_tiles(question)) write(*plan);
    return std::nullopt;
  }

  /// The Funcs whose values the kernel reads, once it has been written.
  std::set<std::string> sources;

 private:
  // Where a sum can be cut: along a variable, at multiples of the granule.
  struct Cut {
    size_t var = 0;
    int64_t granule = kGranule, granules = 0;
  };

  // A sum over images, as a filter's gradient is, can be cut between any two rows.
  Cut finest_cut() const {
    Cut best;
    int64_t inner = 1, longest = 0;
    for (size_t i = 0; i < form_.domain.size(); inner *= form_.domain[i++].extent) {
      const int64_t extent = form_.domain[i].extent;
      const int64_t granule = inner >= kGranule && extent >= kFewestRows ? 1 : kGranule;
      if (extent * kGranule / granule <= longest) continue;
      longest = extent * kGranule / granule;
      best = {i, granule, (extent + granule - 1) / granule};
    }
    return best;
  }

  // Few results of a long sum leave most of the GPU idle, unless blocks take parts of the sum.
  int64_t choose_parts(Question question) {
    const int64_t tiles = form_.numbers.batch * ((form_.numbers.rows.side + 63) / 64) *
                          ((form_.numbers.columns.side + 63) / 64);
    const int multiprocessors = draft_.options.device.multiprocessors;
    if (form_.func.type().bits() < 32 || tiles >= multiprocessors) return 1;
    question.kind = "product_parts";
    question.knobs = {"parts"};
    const Cut cut = finest_cut();
    const auto chosen = draft_.choices.pick<int64_t>(question, [&](Menu<int64_t>& menu) {
      for (int64_t parts = 1; parts == 1 || (tiles * parts <= 4 * multiprocessors &&
                                             form_.numbers.terms >= parts * kFewestTermsInPart &&
                                             form_.domain[cut.var].extent >= parts * cut.granule);
           parts *= 2) {
        if (parts > 1 && time_in_parts(1) < kQuickestInParts && !menu.is_thorough()) break;
        if (menu.wants({parts})) menu.add({parts}, time_in_parts(parts), parts);
      }
    });
    return chosen.value_or(1);
  }

  // The transforms pass through memory, which only many channels and results make up for.
  int64_t choose_winograd(Question question, const Shape& shape) {
    if (form_.numbers.suits_tensor_cores || !form_.numbers.rows.runs_along_terms ||
        form_.numbers.rows.run == 1 || !form_.groups.empty())
      return 0;
    const auto axes = rewrite::window_dimensions(form_.func);
    const auto is_open = [&](int d) { return !shape[d].is_fixed || d == form_.result_order()[0]; };
    if (!axes || is_open((*axes)[0]) || is_open((*axes)[1]) ||
        !ir::uses_var(form_.factors[1], form_.vars[(*axes)[0]]))
      return 0;
    question.kind = "winograd";
    question.knobs = {"tile"};
    const auto chosen = draft_.choices.pick<int64_t>(question, [&](Menu<int64_t>& menu) {
      menu.add({0}, time_in_parts(1), 0);
      if (time_in_parts(1) < kQuickestWinograd && !menu.is_thorough()) return;
      for (const int tile : {2, 4}) {
        menu.add({tile},
                 winograd_microseconds(form_.numbers,
                                       {shape[(*axes)[0]].extent, shape[(*axes)[1]].extent}, tile,
                                       draft_.options.device),
                 tile);
      }
    });
    return chosen.value_or(0);
  }

  double time_in_parts(int64_t parts) {
    if (parts == 1 && whole_time_) return *whole_time_;
    ProductShape shape = form_.numbers;
    shape.batch *= parts;
    shape.terms = (shape.terms + parts - 1) / parts;
    if (parts > 1) shape.result_bytes = 4;
    const double least = least_microseconds(shape, draft_.options.device);
    if (parts == 1) return whole_time_.emplace(least);
    const auto bytes = static_cast<double>(4 * shape.batch * shape.rows.side * shape.columns.side);
    const double cycles =
        2 * kLoadLatency + bytes / (kCacheBytesPerCycle * draft_.options.device.multiprocessors);
    return least + kLaunchMicroseconds + cycles / cycles_per_microsecond(draft_.options.device);
  }

  std::string cut_into_parts(int64_t parts) {
    const Cut cut = finest_cut();
    Draft::Writer writer = draft_.at(form_.func.name, 1);
    const std::string var = form_.func.stages[1].domain.vars[cut.var].name;
    writer.split(var, "share", (cut.granules + parts - 1) / parts * cut.granule);
    return writer.make("rfactor", "part", {Arg::name(var), Arg::name(writer.unused_var("part"))});
  }

  std::optional<ProductPlan> choose_tiles(Question question) {
    question.kind = "product_tiles";
    question.scope = Scope::Kernel;
    question.func = form_.host.name;
    question.structure = hash_combine(question.structure, form_.numbers.suits_tensor_cores ? 1 : 0);
    question.knobs = {"core_warps", "width",      "height", "warp_width", "warp_height",
                      "deep",       "warp_depth", "stages", "transposes", "bulk_copies"};
    const auto offer = [&](Menu<ProductPlan>& menu) {
      double least = 1e30;
      for_each_product_plan(form_.numbers, draft_.options.device, [&](const ProductPlan& plan) {
        const ProductTiles& tiles = plan.tiles;
        const Values values{tiles.core_warps,
                            tiles.width,
                            tiles.height,
                            tiles.width / tiles.across,
                            tiles.height / tiles.down,
                            tiles.deep,
                            tiles.depth / tiles.deep,
                            tiles.stages,
                            tiles.transposes ? 1 : 0,
                            tiles.has_bulk_copies ? 1 : 0};
        const uint64_t identity =
            std::accumulate(values.begin(), values.end(), uint64_t{0},
                            [](uint64_t hash, int64_t value) { return hash_combine(hash, value); });
        const double time =
            plan.time.microseconds * disturbance(draft_.options.variation, identity);
        least = std::min(least, time);
        if (time <= least || draft_.options.advisor != nullptr) menu.add(values, time, plan);
      });
    };
    return draft_.choices.pick<ProductPlan>(question, offer,
                                            [](const ProductPlan& plan) { return plan.measures; });
  }

  void write(const ProductPlan& plan) {
    const ProductTiles& tiles = plan.tiles;
    sources = form_.sources();
    const std::string total = occupy(draft_, form_.func.name, form_.host, "total");
    // An operand's arithmetic is done once for each tile, not for each result.
    draft_.settle(total, 2.0 / std::min(tiles.width, tiles.height));
    for (const std::string& name : form_.inlined) draft_.settle(name);
    draft_.forecasts.push_back(
        {form_.host.name, plan.time.microseconds, plan.time.limit, plan.measures});
    Draft::Writer writer = draft_.at(form_.host.name);
    Names loops;
    for (const int d : form_.result_order()) loops.push_back(form_.host.vars[d]);
    writer.reorder(loops);
    for (const auto& [d, size] : form_.groups) writer.split(form_.host.vars[d], "member", size);
    writer.call("gpu_product", {}, {tiles.width, tiles.height, tiles.depth})
        .call("product_warps", {}, {tiles.across, tiles.down, tiles.deep})
        .call("product_stages", {}, {tiles.stages});
    if (tiles.core_warps > 0) writer.call("tensor_cores", {}, {tiles.core_warps});
    if (tiles.transposes) writer.call("transpose_operands");
    if (tiles.has_bulk_copies) writer.call("bulk_copies");
    if (tiles.band > 1) writer.call("stagger_blocks", {}, {tiles.band});
  }

  Draft& draft_;
  const ProductForm& form_;
  std::optional<double> whole_time_;
};

}  // namespace

void schedule_products(Draft& draft, analysis::Estimator& estimate) {
  // Without staging, a product is a register tile like any other sum.
  if (draft.options.device.is_gpu() && draft.options.device.max_shared_bytes == 0) return;
  std::map<std::string, Shape> shapes;
  std::set<std::string> sources;
  const auto schedule = [&](const std::string& name, bool may_cut) -> std::optional<std::string> {
    if (draft.is_settled(name) || !draft.func(name).has_updates()) return std::nullopt;
    ProductForm form(draft, name);
    if (!form.is_sum_of_products()) return std::nullopt;
    if (shapes.empty() || !may_cut) shapes = estimate_shapes(draft.analysed(), estimate);
    if (!shapes.contains(name) || !form.describe(shapes.at(name), estimate)) return std::nullopt;
    if (!draft.options.device.is_gpu()) {
      schedule_on_cpu(draft, form, shapes.at(name));
      return std::nullopt;
    }
    ProductScheduler scheduler(draft, form);
    auto part = scheduler.schedule(shapes.at(name), may_cut);
    sources.merge(scheduler.sources);
    return part;
  };
  for (const std::string& name : draft.open_funcs()) {
    if (const auto part = schedule(name, true)) schedule(*part, false);
  }
  for (const std::string& name : sources) {
    if (!draft.is_settled(name) && !suits_inlining(draft, name))
      draft.at(name).call("compute_root");
  }
}

}  // namespace bromide::autoschedule
