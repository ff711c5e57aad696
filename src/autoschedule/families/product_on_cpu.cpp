#include "autoschedule/families/product_on_cpu.h"

#include <algorithm>
#include <cmath>

#include "analysis/calls.h"
#include "autoschedule/structure.h"
#include "rewrite/edit.h"

namespace bromide::autoschedule {
namespace {

using ir::Expr;

// A core starts two multiply-adds and two loads in a cycle, and a sum is ready after four.
constexpr double kCyclesPerMicrosecond = 3000, kSumLatency = 4;
constexpr double kCutTileCost = 2.5;  // of a tile that a tail cuts, in whole ones
constexpr double kPackedVectorCycles = 8, kTurnedVectorCycles = 24;
constexpr double kPanelBytesPerCycle = 32, kDistantPanelBytesPerCycle = 8;
constexpr int kMostRows = 8;

struct Blocking {
  int vectors = 1, rows = 1;
  int64_t tiles_in_task = 1;
  double microseconds = 0;
};

int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

class CpuProduct {
 public:
  CpuProduct(Draft& draft, const ProductForm& form, const Shape& shape)
      : draft_(draft),
        form_(form),
        device_(draft.options.device),
        shape_(shape),
        column_(form.sides[0][0]),
        row_(form.sides[1][0]),
        lanes_(device_.cpu_vector_bytes / 4) {}

  void run() {
    if (!has_panels() || prefers_fusing()) return;
    Question question = about(form_.func, "cpu_product", Scope::Kernel, shape_);
    question.func = form_.host.name;
    question.sizes.push_back(form_.numbers.terms);
    question.knobs = {"vectors", "rows", "tasks_for_panel"};
    const auto blocking = draft_.choices.pick<Blocking>(question, [&](Menu<Blocking>& menu) {
      // Each vector of the panel takes a register, and so does the row's element.
      const int registers = device_.cpu_vector_bytes == 64 ? 32 : 16;
      for (int vectors = 1; vectors <= 4 && vectors * lanes_ <= shape_[column_].extent; ++vectors) {
        const int64_t most = std::min<int64_t>((registers - 1) / vectors - 1, shape_[row_].extent);
        for (int rows = 1; rows <= std::min<int64_t>(most, kMostRows); ++rows) {
          for (int64_t tasks = 1; tasks <= std::min<int64_t>(row_tiles(rows), 256); tasks *= 2) {
            Blocking tried{vectors, rows, ceil_div(row_tiles(rows), tasks)};
            tried.microseconds = predict(tried);
            menu.add({vectors, rows, tasks}, tried.microseconds, tried);
          }
        }
      }
    });
    if (blocking) write(*blocking);
  }

 private:
  bool has_panels() {
    const std::vector<Expr> calls = analysis::calls_in({form_.factors.data(), 1});
    if (calls.size() != 1 || !form_.groups.empty() || column_ != form_.result_order()[0] ||
        form_.func.type().bits() != 32 || shape_[column_].extent < lanes_)
      return false;
    weights_ = calls[0];
    // The panel is wanted only by this one read.
    if (analysis::calls(form_.factors[1], weights_->name) ||
        analysis::calls(form_.func.stages[0].values[0], weights_->name))
      return false;
    int uses = 0;
    for (const Expr& at : weights_->args) {
      if (at.op() != ir::Op::Var && !ir::as_int(at)) return false;
      uses += at == ir::make_var(form_.vars[column_]) ? 1 : 0;
    }
    return uses == 1;
  }

  bool prefers_fusing() {
    const ProductShape& numbers = form_.numbers;
    const double moving = form_.fusable_bytes() / kDistantPanelBytesPerCycle;
    const double multiplying = static_cast<double>(numbers.batch * numbers.rows.side) *
                               static_cast<double>(numbers.columns.side * numbers.terms) /
                               (2 * lanes_);
    return moving > 0 &&
           draft_.choices.agree(about(form_.func, "fuse_operand", Scope::Pipeline, shape_),
                                moving > kLeastSaving * multiplying);
  }

  int64_t row_tiles(int rows) const {
    return form_.numbers.rows.side / shape_[row_].extent * ceil_div(shape_[row_].extent, rows);
  }

  // The last tile overlaps the one before, where that is known to exist.
  bool shifts(int d) const { return shape_[d].is_fixed; }

  double tiles_along(int d, int64_t size) const {
    const int64_t extent = shape_[d].extent;
    const double last = extent % size == 0 ? 0 : shifts(d) ? 1 : kCutTileCost;
    return std::floor(static_cast<double>(extent) / static_cast<double>(size)) + last;
  }

  double predict(const Blocking& blocking) const {
    const ProductShape& numbers = form_.numbers;
    const auto terms = static_cast<double>(numbers.terms);
    const double step_bytes = blocking.vectors * device_.cpu_vector_bytes;
    const bool is_near = terms * step_bytes <= 0.6 * static_cast<double>(device_.cpu_cache_bytes);
    const double sums = blocking.vectors * blocking.rows;
    const double step =
        slowest_of({sums / 2, (blocking.vectors + blocking.rows) / 2.0, kSumLatency,
                    step_bytes / (is_near ? kPanelBytesPerCycle : kDistantPanelBytesPerCycle)});
    const int64_t others = numbers.batch * numbers.columns.side / shape_[column_].extent;
    const double panels =
        static_cast<double>(others) * tiles_along(column_, int64_t{blocking.vectors} * lanes_);
    const int64_t lines = numbers.rows.side / shape_[row_].extent;
    const double tiles = static_cast<double>(lines) * tiles_along(row_, blocking.rows);
    const auto shares =
        static_cast<double>(ceil_div(row_tiles(blocking.rows), blocking.tiles_in_task));
    const double packing =
        terms * blocking.vectors *
        (numbers.columns.runs_along_terms ? kTurnedVectorCycles : kPackedVectorCycles);
    const double task = tiles / shares * (terms * step + 4 * sums) + packing;
    const double turns =
        std::ceil(panels * shares / device_.cpu_cores) + (device_.cpu_cores > 1 ? 0.25 : 0);
    return turns * task / kCyclesPerMicrosecond;
  }

  std::string split_host(Draft::Writer& writer, int d, const char* suffix, int64_t size) const {
    const std::string& var = form_.host.vars[d];
    const std::string inner = writer.unused_var(var + suffix);
    const bool overlaps = shifts(d) && shape_[d].extent % size != 0;
    writer.call("split", {var, var, inner}, {size}, overlaps ? "TailStrategy::ShiftInwards" : "");
    return inner;
  }

  void write(const Blocking& blocking) {
    const Host& host = form_.host;
    const std::string total = occupy(draft_, form_.func.name, host, "total");
    draft_.settle(total, 1.0 / blocking.vectors);
    for (const std::string& name : form_.inlined) draft_.settle(name);
    draft_.forecasts.push_back({host.name, blocking.microseconds, "arithmetic"});

    Draft::Writer writer = draft_.at(host.name);
    const std::string vector =
        split_host(writer, column_, "_vector", int64_t{blocking.vectors} * lanes_);
    const std::string lane = writer.split(vector, "lane", lanes_);
    const std::string row = split_host(writer, row_, "_reg", blocking.rows);
    Names down;
    Names outer;
    for (const int d : form_.result_order()) {
      const bool is_row = std::count(form_.sides[1].begin(), form_.sides[1].end(), d) > 0;
      (is_row ? down : outer).push_back(host.vars[d]);
    }
    writer.reorder(Names{lane, vector, row} + down + outer);
    for (size_t i = 1; i < down.size(); ++i) writer.call("fuse", {down[0], down[i], down[0]});
    const std::string tile = writer.split(down[0], "tile", blocking.tiles_in_task);
    writer.call("vectorize", {lane}).call("unroll", {vector});
    writer.call_on_all("parallel", Names{down[0]} + outer);

    draft_.at(total).call("compute_at", {host.name, tile});
    for (const int stage : {0, 1}) write_tile(draft_.at(total, stage), stage);
    write_panel(total, down[0]);
    // Every panel reads the rows again, and a boundary condition would slow many tiles.
    for (const Expr& call : analysis::calls_in({&form_.factors[1], 1})) {
      if (draft_.pipeline().find_func(call->name) != nullptr && !draft_.is_settled(call->name))
        draft_.at(call->name).call("compute_root");
    }
  }

  // A loop of its own for each vector lets the C compiler keep all the sums in registers.
  void write_tile(Draft::Writer writer, int stage) const {
    const Names unrolled{form_.vars[column_], form_.vars[row_]};
    const std::string lane = writer.split(unrolled[0], "lane", lanes_);
    Names order = Names{lane} + unrolled;
    for (const ir::DomainVar& var : form_.func.stages[stage].domain.vars) order.push_back(var.name);
    writer.reorder(order).call("vectorize", {lane}).call_on_all("unroll", unrolled);
  }

  // The panel's elements lie in the order in which the sum reads them.
  void write_panel(const std::string& total, const std::string& task) {
    std::vector<ir::DirectiveArg> readers;
    for (const std::string& name : form_.inlined + Names{total}) {
      if (analysis::callees(draft_.func(name)).contains(weights_->name))
        readers.push_back(ir::DirectiveArg::name(name));
    }
    const std::string panel = draft_.at(weights_->name).make("in", "panel", readers);
    Names reading{form_.vars[column_]};
    for (const ir::DomainVar& var : form_.func.stages[1].domain.vars) reading.push_back(var.name);
    Names order;
    for (const std::string& var : reading) {
      const auto at = std::find(weights_->args.begin(), weights_->args.end(), ir::make_var(var));
      if (at != weights_->args.end())
        order.push_back(draft_.func(panel).dims[at - weights_->args.begin()].var);
    }
    for (const ir::FuncDim& dim : draft_.func(panel).dims) {
      if (std::find(order.begin(), order.end(), dim.var) == order.end()) order.push_back(dim.var);
    }
    Draft::Writer writer = draft_.at(panel);
    writer.call("compute_at", {form_.host.name, task});
    if (order != rewrite::var_names(draft_.func(panel))) writer.call("reorder_storage", order);
    writer.reorder(order).call("vectorize", {writer.split(order[0], "lane", lanes_)});
    draft_.settle(panel);
  }

  Draft& draft_;
  const ProductForm& form_;
  const ir::DeviceProfile& device_;
  const Shape& shape_;
  const int column_, row_;
  const int lanes_;
  Expr weights_;
};

}  // namespace

void schedule_on_cpu(Draft& draft, const ProductForm& form, const Shape& shape) {
  CpuProduct(draft, form, shape).run();
}

}  // namespace bromide::autoschedule
