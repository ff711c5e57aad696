#include "autoschedule/families/scan.h"

#include <bit>

#include "autoschedule/cost_model.h"
#include "autoschedule/families/host.h"
#include "autoschedule/families/sweeps.h"
#include "autoschedule/gpu_facts.h"
#include "autoschedule/sizes.h"
#include "autoschedule/structure.h"
#include "ir/build.h"
#include "rewrite/edit.h"

namespace bromide::autoschedule {
namespace {

constexpr int64_t kShortestLine = 48;
constexpr int64_t kMostUnrolledNodes = 1500;
constexpr int64_t kVectorsInBanks = 8;  // of 16 bytes, in one row of shared memory

bool is_all_sweeps(const Draft& draft, const ir::Func& func) {
  if (!is_swept(draft, func)) return false;
  for (int k = 1; k < std::ssize(func.stages); ++k) {
    if (!func.stages[k].domain.vars.empty() && !as_parallel_scan(draft, func, k)) return false;
  }
  return true;
}

class LineScheduler {
 public:
  LineScheduler(Draft& draft, const std::string& name, Shape shape)
      : draft_(draft),
        device_(draft.options.device),
        func_(draft.func(name)),
        shape_(std::move(shape)),
        along_(*swept_dimension(func_, 1)),
        order_(draft.schedule_of(name).storage_order) {}

  void run() {
    std::erase_if(order_, [&](int d) { return d != along_ && shape_[d].extent == 1; });
    // Too few lines lie side by side in a pixel.
    if (order_.size() > 2 && shape_[order_[0]].extent <= kMostChannels && order_[1] != along_ &&
        order_[0] != along_)
      std::swap(order_[0], order_[1]);
    is_along_memory_ = order_[0] == along_;
    across_ = is_along_memory_ ? (order_.size() > 1 ? order_[1] : -1) : order_[0];
    // Threads that each walk a chunk of a row would read global memory far apart.
    if (is_along_memory_) staged_ = reads_in_step(func_);
    const Host host = find_host(draft_, func_.name);
    if (length() < kShortestLine || !choose_block(host)) return;
    const std::string lines = occupy(draft_, func_.name, host, "lines");
    write_host(host);
    write_lines(lines, host);
    const double bytes = 2 * volume(shape_) * func_.type().bytes();
    const double cycles = 1.5 * bytes / device_.multiprocessors / memory_bytes_per_cycle(device_) +
                          3 * kLoadLatency * static_cast<double>(func_.stages.size());
    draft_.forecasts.push_back(
        {host.name, kLaunchMicroseconds + cycles / cycles_per_microsecond(device_), "memory"});
  }

 private:
  int64_t length() const { return shape_[along_].extent; }

  // Whether neighbouring threads take the same chunk of different lines. Then only one warp has the
  // lines' short last chunks, and only one passes on the carries.
  bool are_lines_neighbours() const {
    return !is_along_memory_ || (lines_ > 1 && lines_ <= kVectorsInBanks);
  }

  bool choose_block(const Host& host) {
    int64_t point_bytes = func_.type().bytes();
    for (const auto& [name, bytes] : staged_) point_bytes += bytes;
    const auto lines_in = [&](double bytes) {
      return static_cast<int64_t>(
          std::bit_floor(static_cast<uint64_t>(bytes) / (length() * point_bytes)));
    };
    // Lines across memory lie side by side, and should fill at least a sector together.
    const int64_t sector = is_along_memory_ ? 1 : 32 / func_.type().bytes();
    const int64_t most = lines_in(0.85 * block_shared_bytes(device_));
    if (2 * most < sector || most == 0) return false;
    Question question = about(func_, "scan", Scope::Kernel, shape_);
    question.func = host.name;
    question.structure += is_along_memory_ ? 1 : 0;
    const Values set = draft_.choices.turn(question, {{"lines", 0, {-2, -1, 1, 2}},
                                                      {"chunks", 0, {-2, -1, 1, 2}},
                                                      {"most_threads", 512, {1024}},
                                                      {"in_flight", 8, {4, 16}}});
    in_flight_ = set[3];
    lines_ = std::clamp(doubled(std::max(lines_in(50 << 10), sector), set[0]), int64_t{1},
                        std::min<int64_t>(most, 32));
    if (across_ < 0) lines_ = 1;
    while (lines_ > 1 && lines_ >= 2 * shape_[across_].extent) lines_ /= 2;
    const auto balanced = static_cast<uint64_t>(1.5 * std::sqrt(static_cast<double>(length())));
    const int64_t chunks = doubled(static_cast<int64_t>(std::bit_floor(balanced)), set[1]);
    threads_ = std::clamp<int64_t>(lines_ * chunks, 32,
                                   std::min<int64_t>(device_.max_block_threads, set[2]));
    // An odd length spreads the chunks over the banks. A line may grow a little and still fit.
    const int64_t used = std::min(chunks, threads_ / lines_);
    chunk_ = (length() + length() / 50 + used - 1) / used | 1;
    return true;
  }

  // Neighbouring threads take neighbouring vectors, and each has several of them in flight.
  void write_copy(Draft::Writer writer, const Names& vars, int innermost, bool is_host) {
    const std::string& along = vars[along_];
    const bool has_lines = across_ >= 0;
    const int64_t vector = 16 / func_.type().bytes();
    const std::string line = !has_lines ? "" : writer.split(vars[across_], "line", lines_);
    Names lanes;
    Names threads;
    Names unrolled;
    if (innermost == along_) {
      lanes.push_back(writer.split(along, "lane", vector));
      const int64_t together = std::min(lines_, in_flight_ / 2);
      threads = {along};
      if (has_lines) unrolled.push_back(writer.split(line, "reg", together));
      if (has_lines) threads.push_back(line);
    } else {
      const int64_t width = innermost == across_ ? std::min(vector, lines_) : 1;
      if (has_lines) lanes.push_back(writer.split(line, "lane", width));
      if (has_lines) threads.push_back(line);
      threads.push_back(writer.split(along, "thread", std::max<int64_t>(32 * width / lines_, 1)));
      // A short last round would wait for memory as long as a full one.
      const int64_t each = (length() + length() / 50) * lines_ / width / threads_ + 1;
      const int64_t rounds = std::max<int64_t>((each + in_flight_ / 2) / in_flight_, 1);
      unrolled.push_back(writer.split(along, "reg", (each + rounds - 1) / rounds));
      threads.push_back(along);
    }
    Names outer = in_memory_order(vars);
    if (is_host && outer.empty()) outer = {writer.split(schedule::kOutermost, "block", 1)};
    writer.reorder(lanes + unrolled + threads + outer)
        .call_on_all("vectorize", lanes)
        .call_on_all("unroll", unrolled)
        .call_on_all("gpu_threads", threads);
    if (is_host) writer.call_on_all("gpu_blocks", outer).call("gpu_block_size", {}, {threads_});
    if (is_host) block_ = outer[0];
  }

  // All but the swept one.
  Names in_memory_order(const Names& vars) const {
    Names names;
    if (across_ >= 0) names.push_back(vars[across_]);
    for (const int d : draft_.schedule_of(func_.name).storage_order) {
      if (d != along_ && d != across_) names.push_back(vars[d]);
    }
    return names;
  }

  void write_host(const Host& host) {
    const std::string& innermost =
        draft_.func(host.name).dims[draft_.schedule_of(host.name).storage_order[0]].var;
    const auto dimension =
        std::find(host.vars.begin(), host.vars.end(), innermost) - host.vars.begin();
    write_copy(draft_.at(host.name), host.vars, static_cast<int>(dimension), true);
  }

  void place_in_block(const std::string& name, const Host& host) {
    const Names vars = rewrite::var_names(draft_.func(name));
    Names storage = in_memory_order(vars);
    storage.insert(storage.begin() + (is_along_memory_ ? 0 : 1), vars[along_]);
    draft_.at(name).call("compute_at", {host.name, block_}).call("reorder_storage", storage);
    const int64_t vector = 16 / draft_.func(name).type().bytes();
    if (is_along_memory_) {
      draft_.at(name).call("align_storage", {storage[0]},
                           are_lines_neighbours() ? std::vector{kVectorsInBanks * vector,
                                                                kVectorsInBanks * vector / lines_}
                                                  : std::vector{vector});
    }
    write_copy(draft_.at(name), vars, order_[0], false);
    draft_.settle(name);
  }

  void write_lines(const std::string& lines, const Host& host) {
    place_in_block(lines, host);
    const Names others = in_memory_order(rewrite::var_names(func_));
    for (int k = 1; k < std::ssize(func_.stages); ++k) {
      Draft::Writer writer = draft_.at(lines, k);
      Names threads = others;
      Names steps;
      if (const auto scan = analysis::as_scan(func_, k)) {
        int64_t nodes = 0;
        ir::for_each_node(func_.stages[k].values, [&](const ir::Expr&) { ++nodes; });
        steps = {writer.call("parallel_scan").split(scan->var, "step", chunk_)};
        if (chunk_ * nodes > kMostUnrolledNodes)
          steps.insert(steps.begin(), writer.split(steps[0], "reg", 8));
        writer.call("unroll", {steps[0]});
        threads.insert(threads.begin() + (are_lines_neighbours() ? 1 : 0), scan->var);
      }
      writer.reorder(steps + threads).call_on_all("gpu_threads", threads);
    }
    for (const auto& [name, bytes] : staged_)
      place_in_block(draft_.at(name).make("in", "staged", {ir::DirectiveArg::name(lines)}), host);
  }

  Draft& draft_;
  const ir::DeviceProfile& device_;
  const ir::Func func_;
  Shape shape_;
  int along_;
  int across_ = -1;  // the dimension in which a block takes several lines
  std::vector<int> order_;
  bool is_along_memory_ = false;
  std::map<std::string, int> staged_;
  int64_t lines_ = 1, threads_ = 32, chunk_ = 1;
  int64_t in_flight_ = 0;  // copies, for each thread
  std::string block_;
};

}  // namespace

std::optional<analysis::Scan> as_parallel_scan(const Draft& draft, const ir::Func& func,
                                               int stage) {
  const auto scan = analysis::as_scan(func, stage);
  return scan && (!scan->rounds() || draft.may_reorder_floats(func.name)) ? scan : std::nullopt;
}

void schedule_scans(Draft& draft, analysis::Estimator& estimate) {
  Names swept;
  for (const std::string& name : draft.open_funcs()) {
    if (draft.options.device.is_gpu() && is_all_sweeps(draft, draft.func(name)))
      swept = swept + separate_axes(draft, name);
  }
  if (swept.empty()) return;
  const auto shapes = estimate_shapes(draft.analysed(), estimate);
  for (const std::string& name : swept) {
    if (shapes.contains(name) && is_all_sweeps(draft, draft.func(name)))
      LineScheduler(draft, name, shapes.at(name)).run();
  }
}

}  // namespace bromide::autoschedule
