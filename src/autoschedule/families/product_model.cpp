#include "autoschedule/families/product_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "autoschedule/gpu_facts.h"

namespace bromide::autoschedule {
namespace {

using schedule::kGroupWarps;
using schedule::ProductTiles;

constexpr int kMostThreads = 256;
constexpr double kLongestStep = 2100;  // multiplications of one thread, on plain cores

// Fitted together to 660 timings of products and of ResNet-50's layers on an H200, so none means
// much alone. They are in cycles unless they say otherwise.
constexpr double kLaunch = 0.85, kTensorMaps = 1.53;                 // microseconds
constexpr double kFetchedBytes = 55, kBulkBytes = 95, kTall = 0.29;  // bytes in a cycle
constexpr double kLatency = 567, kRound = 840, kCrowding = 0.21;
// For each cycle of arithmetic at the peak rate.
constexpr double kPlainRate = 0.83, kWarpRate = 1.6, kGroupRate = 0.9, kBulkRate = 0.45;
constexpr double kAlongTerms = 0.064, kManySums = 0.043, kLongCode = 0.048, kHeld = 0.1,
                 kSolo = 0.05;
// For a warp in one step.
constexpr double kCopy = 20, kPadding = 3.7, kStepOverhead = 44, kPlainLoad = 2.4,
                 kMatrixLoad = 3.3;
constexpr double kBarrier = 50, kGroupBarrier = 82, kThroughRegisters = 610;
constexpr double kCopyAlone = 0.95, kPlainAlone = 1.2, kMatrixAlone = 5.6;
// Before the first step and after the last.
constexpr double kFirstFetch = 0.37, kFirstStep = 0.37, kFirstSlot = 0.043;
constexpr double kStoredByte = 0.031, kStagedSum = 0.15;

double longest(std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += time * time * time * time;
  return std::sqrt(std::sqrt(sum));
}

double ceil_div(double a, double b) { return std::ceil(a / b); }

class Planner {
 public:
  Planner(const ProductShape& shape, const ir::DeviceProfile& device,
          FunctionRef<void(const ProductPlan&)> visit)
      : shape_(shape), device_(device), visit_(visit) {}

  void run() {
    const bool has_groups = device_.compute_capability == 90 && shape_.element_bytes == 2;
    tiles_.core_warps = shape_.suits_tensor_cores ? 1 : 0;
    try_sides();
    tiles_.core_warps = kGroupWarps;
    if (shape_.suits_tensor_cores && has_groups) try_sides();
  }

 private:
  // A phone's has few registers, and allows large blocks only to kernels that use still fewer.
  bool is_small_gpu() const {
    return device_.dialect == ir::Dialect::OpenCL && device_.multiprocessors < 24;
  }
  bool is_plain() const { return tiles_.core_warps == 0; }
  bool by_groups() const { return tiles_.core_warps == kGroupWarps; }

  void try_sides() {
    const auto is_useful = [](int side, int64_t extent) { return side <= 16 || side < 2 * extent; };
    for (const int width : {16, 32, 64, 128, 256}) {
      for (const int height : {16, 32, 64, 128, 256}) {
        tiles_.width = width;
        tiles_.height = height;
        if (is_useful(width, shape_.columns.side) && is_useful(height, shape_.rows.side))
          try_warps();
      }
    }
  }

  void try_warps() {
    const int narrowest = by_groups() ? 64 : 16;
    for (tiles_.across = 1; tiles_.across * narrowest <= tiles_.width; tiles_.across *= 2) {
      for (tiles_.down = by_groups() ? kGroupWarps : 1; tiles_.down * 16 <= tiles_.height;
           tiles_.down *= 2) {
        const int columns = tiles_.width / tiles_.across;
        const int rows = tiles_.height / tiles_.down;
        if (tiles_.accumulators() > (is_small_gpu() ? 32 : 128) ||
            (!by_groups() && std::max(columns, rows) > 2 * std::min(columns, rows)))
          continue;
        for (tiles_.deep = 1; tiles_.deep <= 8; tiles_.deep *= 2) {
          const int threads = tiles_.threads();
          if (threads >= 64 && threads <= std::min(kMostThreads / (is_small_gpu() ? 2 : 1),
                                                   device_.max_block_threads))
            try_steps();
        }
      }
    }
  }

  void try_steps() {
    const int shortest = by_groups() ? 64 : is_plain() ? 4 : 32 / std::min(shape_.element_bytes, 2);
    const bool has_copies = device_.compute_capability >= 80;
    const bool may_transpose =
        is_plain() && (shape_.rows.runs_along_terms || shape_.columns.runs_along_terms);
    for (int each = shortest; each <= (by_groups() ? 128 : 64); each *= 2) {
      tiles_.depth = each * tiles_.deep;
      if ((tiles_.depth >= 2 * shape_.terms && tiles_.depth > std::max(shortest, 8)) ||
          (is_plain() && each * tiles_.accumulators() > kLongestStep))
        break;
      if (tiles_.depth < 8) continue;
      for (const int stages : {2, 3, 4, 6}) {
        if (stages > 2 && (!has_copies || tiles_.stages >= steps())) break;
        tiles_.stages = stages;
        for (const bool is_special : {false, true}) {
          tiles_.transposes = is_special && may_transpose;
          tiles_.has_bulk_copies = is_special && by_groups() && shape_.has_plain_matrices;
          if (!is_special || tiles_.transposes || tiles_.has_bulk_copies) consider();
        }
      }
    }
  }

  double steps() const { return ceil_div(static_cast<double>(shape_.terms), tiles_.depth); }

  // With the most padding, since only lowering knows the layouts of arguments.
  int64_t most_ring_bytes() const {
    const int padding = shape_.element_bytes == 2 ? 0 : is_plain() ? 4 : 8;
    return int64_t{tiles_.width + tiles_.height + 2 * padding} * tiles_.depth *
           shape_.element_bytes * tiles_.stages;
  }

  // What one thread does in one step.
  struct Work {
    double copies = 0;    // instructions that move operands into shared memory
    double held = 0;      // registers that they wait in
    double loads = 0;     // from shared memory
    double operands = 0;  // registers of fragments
    bool is_asynchronous = true;
    bool reads_along_terms = false;
  };

  void add_operand(const ProductShape::Operand& operand, int side, int in_warp, int lanes,
                   Work& work) const {
    const bool may_copy = operand.is_bare && device_.compute_capability >= 80;
    const bool turns =
        is_plain() && operand.runs_along_terms && (tiles_.transposes || operand.run == 1);
    const int run = turns && may_copy && tiles_.stages > 2 ? 1 : operand.run;
    const double runs =
        tiles_.has_bulk_copies ? 0 : ceil_div(side * tiles_.depth, run * tiles_.threads());
    const bool is_copied = may_copy && run * shape_.element_bytes >= 4 && (!turns || run == 1);
    work.copies += runs * (is_copied ? 1 : turns ? (1 + run) / 2.0 : 1.5);
    work.held += runs * (is_copied ? 0.5 : 1 + std::max(run * shape_.element_bytes / 4, 1));
    work.is_asynchronous = work.is_asynchronous && is_copied;
    const double terms = static_cast<double>(tiles_.depth) / tiles_.deep;
    if (is_plain()) {
      const double own = static_cast<double>(in_warp) / lanes;
      const bool by_terms = operand.runs_along_terms && !turns;
      work.reads_along_terms = work.reads_along_terms || by_terms;
      work.loads += terms * (by_terms ? own / 4 : ceil_div(own, 4));
      work.operands += own * (by_terms ? 7 : 2);
    } else if (!by_groups()) {
      work.loads += in_warp / 16.0 * terms * shape_.element_bytes / 32;
      work.operands += in_warp / 2.0;
    }
  }

  void consider() {
    const int64_t ring = most_ring_bytes();
    const int64_t most =
        device_.max_shared_bytes - (tiles_.has_bulk_copies ? 16 * tiles_.stages : 0);
    if (std::max(ring, tiles_.result_bytes(tiles_.slices(ring, most))) > most) return;
    const int lanes = tiles_.lanes_across();
    Work work;
    add_operand(shape_.rows, tiles_.height, tiles_.height / tiles_.down, 32 / lanes, work);
    add_operand(shape_.columns, tiles_.width, tiles_.width / tiles_.across, lanes, work);
    const double registers = 22 + tiles_.accumulators() + work.operands + work.held;
    if (registers > std::min(255.0, kRegisters / tiles_.threads())) return;
    const double row_tiles = ceil_div(static_cast<double>(shape_.rows.side), tiles_.height);
    const double column_tiles = ceil_div(static_cast<double>(shape_.columns.side), tiles_.width);
    const bool has_waves = row_tiles * column_tiles > 2 * device_.multiprocessors;
    tiles_.band = has_waves && column_tiles > 8 && row_tiles > 1 ? 8 : 1;
    predict(work, registers, row_tiles * column_tiles * static_cast<double>(shape_.batch));
    visit_(plan_);
  }

  // The cycles that a multiprocessor is busy with one step of one block, by what may limit them.
  struct Step {
    double arithmetic = 0, issuing = 0, reading = 0, fetching = 0;
    double alone = 0;  // the step's length for a block that has the multiprocessor to itself
  };

  Step step_cycles(const Work& work, double together) const {
    const double warps = tiles_.threads() / kWarp;
    const double peak = static_cast<double>(tiles_.width) * tiles_.height * tiles_.depth /
                        (is_plain() ? 128 : 4096 / shape_.element_bytes);
    const double bytes = (tiles_.width + tiles_.height) * tiles_.depth * shape_.element_bytes;
    const double copying = work.copies * (kCopy + (shape_.has_padding ? kPadding : 0));
    const double own = peak * 4 / warps;
    Step step{.issuing = warps / 4 * (work.loads + copying + kStepOverhead),
              .reading = bytes / 128,
              .fetching = bytes * (1 + kTall * tiles_.height / (tiles_.width + tiles_.height)) /
                          (tiles_.has_bulk_copies ? kBulkBytes : kFetchedBytes),
              .alone = kCopyAlone * copying + (work.is_asynchronous ? 0 : kThroughRegisters)};
    if (is_plain()) {
      const double stalls = (work.reads_along_terms ? kAlongTerms : 0) +
                            (tiles_.accumulators() > 64 ? kManySums : 0) +
                            (own > kLongestStep / 2 ? kLongCode : 0) +
                            (work.is_asynchronous ? 0 : kHeld) + kSolo / together;
      step.arithmetic = peak * (kPlainRate + stalls) + std::exchange(step.issuing, 0);
      step.reading += warps * work.loads * kPlainLoad;
      step.alone += kBarrier + kPlainAlone * (own + work.loads);
    } else if (by_groups()) {
      step.arithmetic = peak * (tiles_.has_bulk_copies ? kBulkRate : kGroupRate);
      step.reading += peak * (0.5 + 32.0 * tiles_.across / tiles_.width);
      step.alone += kGroupBarrier + own + (tiles_.stages == 2 && steps() > 2 ? step.fetching : 0);
    } else {
      step.arithmetic = peak * kWarpRate;
      step.reading += warps * work.loads * kMatrixLoad;
      step.alone += kBarrier + kMatrixAlone * work.loads + own * kWarpRate;
    }
    return step;
  }

  void predict(const Work& work, double registers, double blocks) {
    const double slots = std::min<double>(tiles_.stages, steps());
    const double shared =
        std::max(static_cast<double>(most_ring_bytes()) * slots / tiles_.stages,
                 static_cast<double>(
                     std::min({tiles_.result_bytes(1), device_.max_shared_bytes, int64_t{72000}})));
    const double even = ceil_div(blocks, device_.multiprocessors);
    const double together =
        std::min(even, resident_blocks(device_, tiles_.threads(), registers, shared));
    const double rounds = ceil_div(even, together);
    // The last round's blocks crowd on the multiprocessors that come free first.
    const double turns = even + kCrowding * (rounds * together - even);
    const Step step = step_cycles(work, together);
    const double ahead = work.is_asynchronous ? std::max(slots - (by_groups() ? 2 : 1), 1.0) : 1;
    const double waiting = steps() > slots ? kLatency / ahead : 0;
    const double area = static_cast<double>(tiles_.width) * tiles_.height;
    const double code = is_plain() ? 1.0 * tiles_.accumulators() * tiles_.depth / tiles_.deep : 0;
    const double cycles =
        steps() * longest({turns * step.arithmetic, turns * step.issuing, turns * step.reading,
                           turns * step.fetching, rounds * step.alone, rounds * waiting}) +
        rounds * kRound + kFirstFetch * code +
        (kFirstStep + kFirstSlot * slots) * together * step.fetching +
        turns * area * (kStoredByte * shape_.result_bytes + kStagedSum * tiles_.deep);
    plan_.tiles = tiles_;
    plan_.time = {kLaunch + (tiles_.has_bulk_copies ? kTensorMaps : 0) +
                      cycles / cycles_per_microsecond(device_),
                  limit_among({{turns * std::max(step.arithmetic, step.issuing), "arithmetic"},
                               {turns * step.reading, "loads"},
                               {turns * step.fetching, "memory"},
                               {rounds * std::max(step.alone, waiting), "latency"}})};
    plan_.measures = {turns,
                      together,
                      steps(),
                      ahead,
                      area,
                      registers,
                      code,
                      step.arithmetic,
                      step.issuing,
                      step.reading,
                      step.fetching,
                      step.alone,
                      1.0 * tiles_.threads()};
  }

  const ProductShape& shape_;
  const ir::DeviceProfile& device_;
  FunctionRef<void(const ProductPlan&)> visit_;
  ProductTiles tiles_;
  ProductPlan plan_;
};

}  // namespace

void for_each_product_plan(const ProductShape& shape, const ir::DeviceProfile& device,
                           FunctionRef<void(const ProductPlan&)> visit) {
  Planner(shape, device, visit).run();
}

double least_microseconds(const ProductShape& shape, const ir::DeviceProfile& device) {
  double least = 1e30;
  for_each_product_plan(shape, device, [&](const ProductPlan& plan) {
    least = std::min(least, plan.time.microseconds);
  });
  return least;
}

}  // namespace bromide::autoschedule
