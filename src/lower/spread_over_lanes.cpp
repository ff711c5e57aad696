// A Func stays in shared memory where this pass gives up, so giving up costs only time.
#include <algorithm>
#include <set>

#include "analysis/calls.h"
#include "ir/build.h"
#include "lower/accesses.h"
#include "lower/passes.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::LoopKind;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

constexpr int64_t kWarpSize = 32;
constexpr int64_t kMostUnaskedBytes = 512;  // of a lane's share, without store_in
constexpr int64_t kMostLoneBytes = 16;      // of what only a first lane writes
constexpr int64_t kMostBytes = 16 << 10;
constexpr int64_t kMostRounds = 16;     // of a loop with more iterations than a warp has lanes
constexpr int64_t kMostCandidates = 8;  // registers that one read may have to fetch

int64_t extent_of(const Stmt& loop) { return ir::as_int(loop->exprs[0]).value_or(INT32_MAX); }

Stmt map_phases(const Stmt& s, FunctionRef<Stmt(LoopNest)> replace) {
  if (s->is_loop(LoopKind::GpuThread)) return replace(peel_loops(s, LoopKind::GpuThread));
  return ir::map_children(s, [&](const Stmt& child) { return map_phases(child, replace); });
}

// Gives the innermost loop exactly `width` lanes, which idle or take several rounds.
LoopNest with_width(Program& program, LoopNest nest, int64_t width) {
  ir::StmtNode loop = *nest.loops.back();
  const int64_t extent = extent_of(nest.loops.back());
  if (extent == width) return nest;
  const Expr rounds = ir::make_i32((extent + width - 1) / width);
  const Expr round = program.counter("round", rounds);
  const Expr lane = program.counter("lane", ir::make_i32(width));
  const Expr position = program.simplify(round * width + lane);
  ir::Substitution moved({{loop.name, position}});
  Stmt body = ir::make_if(program.simplify(ir::lt(position, loop.exprs[0])),
                          ir::map_exprs(nest.body, [&](const Expr& e) { return moved(e); }),
                          nullptr, extent < width ? ir::Guard::Tail : ir::Guard::Logic);
  if (extent > width) body = ir::make_for(round->name, rounds, LoopKind::Unrolled, body);
  loop.name = lane->name;
  loop.exprs = {ir::make_i32(width)};
  nest.loops.back() = ir::make_stmt(std::move(loop));
  nest.body = body;
  return nest;
}

// The part of a coordinate that says which thread holds the element.
struct Digit {
  size_t dimension = 0;
  int64_t scale = 1, count = 1;
  Expr value;               // in terms of the first writer's loops
  int64_t lane_weight = 0;  // 0 for a digit of a loop outside the lanes
};

class Spreader {
 public:
  Spreader(Program& program, const Stmt& realize, int64_t width)
      : program_(program),
        simplify_(program.simplify),
        realize_(realize),
        name_(realize->name),
        storage_(program.storage.at(name_)),
        width_(width) {}

  /// The Realize with a lane's share as its Storage, or null.
  Stmt run() {
    const bool is_asked = storage_.memory == ir::Memory::Private;
    if ((!is_asked && storage_.memory != ir::Memory::Auto) || !find_digits()) return nullptr;
    Storage share = storage_;
    for (const Digit& digit : digits_) {
      Expr& extent = share.extents[digit.dimension];
      extent =
          simplify_(ir::ceil_div(extent, ir::make_i32(digit.scale * digit.count)) * digit.scale);
    }
    const int64_t most = is_asked                         ? kMostBytes
                         : extent_of(writer_.back()) == 1 ? kMostLoneBytes
                                                          : kMostUnaskedBytes;
    if (constant_bytes(share).value_or(INT64_MAX) > most ||
        threads() > program_.options.device.max_block_threads) {
      return nullptr;
    }
    const Stmt result = map_phases(realize_, [&](LoopNest nest) { return phase(std::move(nest)); });
    if (!is_possible_ || is_read_by_control(realize_)) return nullptr;
    share.memory = ir::Memory::Private;
    share.is_in_lanes = true;
    program_.storage.at(name_) = share;
    return result;
  }

  int64_t threads() const {
    int64_t count = width_;
    for (size_t i = 0; i + 1 < writer_.size(); ++i)
      count = std::min<int64_t>(count * extent_of(writer_[i]), INT32_MAX);
    return count;
  }

 private:
  bool is_write(const Stmt& s) const { return s->kind == StmtKind::Provide && s->name == name_; }
  bool reads_itself(const Stmt& s) const {
    return std::any_of(s->exprs.begin(), s->exprs.end(),
                       [&](const Expr& e) { return analysis::calls(e, name_); });
  }
  bool reads(const Stmt& s) const {
    return ir::any_stmt(s, [&](const Stmt& inner) { return reads_itself(inner); });
  }
  bool is_read_by_control(const Stmt& root) const {
    return ir::any_stmt(
        root, [&](const Stmt& s) { return s->kind != StmtKind::Provide && reads_itself(s); });
  }

  bool find_digits() {
    Coordinates target;
    map_phases(realize_, [&](const LoopNest& nest) {
      ir::for_each_stmt(nest.body, [&](const Stmt& s) {
        if (!is_write(s) || !writer_.empty()) return;
        writer_ = nest.loops;
        target = target_of(s);
      });
      return nest.body;
    });
    if (writer_.empty() || !writer_.back()->lanes || extent_of(writer_.back()) > width_)
      return false;
    for (const Stmt& loop : writer_) {
      if (extent_of(loop) > program_.options.device.max_block_threads || !add_digits(loop, target))
        return false;
    }
    // Taking out the highest digit first leaves the lower ones in their places.
    std::stable_sort(digits_.begin(), digits_.end(),
                     [](const Digit& a, const Digit& b) { return a.scale > b.scale; });
    for (auto high = digits_.begin(); high != digits_.end(); ++high) {
      for (auto low = high + 1; low != digits_.end(); ++low) {
        if (high->dimension == low->dimension && high->scale % (low->scale * low->count) != 0)
          return false;
      }
    }
    return true;
  }

  // The digits must spell out the loop's variable: a fused loop has several.
  bool add_digits(const Stmt& loop, const Coordinates& target) {
    const auto at = [&](const Expr& e, int64_t thread) {
      return ir::as_int(simplify_(ir::substitute(e, {{loop->name, ir::make_i32(thread)}})));
    };
    const int64_t extent = extent_of(loop);
    Expr spelled = ir::make_i32(0);
    for (size_t d = 0; d < target.size(); ++d) {
      for (const auto& [atom, scale] : simplify_.linear(simplify_(target[d])).terms) {
        if (!ir::uses_var(atom, loop->name) || !at(atom, 0)) continue;
        const analysis::Range values = simplify_.range(atom);
        int64_t weight = 1;
        while (weight < extent && at(atom, weight) != 1) ++weight;
        if (scale <= 0 || !values.within(0, extent - 1) || weight == extent) return false;
        digits_.push_back({d, scale, values.hi + 1, atom, loop == writer_.back() ? weight : 0});
        spelled = spelled + atom * weight;
      }
    }
    for (int64_t thread = 0; thread < extent; ++thread) {
      if (at(spelled, thread) != thread) return false;
    }
    return true;
  }

  Stmt phase(LoopNest nest) {
    const bool writes = ir::any_stmt(nest.body, [&](const Stmt& s) { return is_write(s); });
    if (!writes && !reads(nest.body)) return nest.rebuilt();
    require(nest.loops.size() == writer_.size() && extent_of(nest.loops.back()) <= width_);
    ir::Bindings names;
    for (size_t i = 0; is_possible_ && i < writer_.size(); ++i) {
      require(i + 1 == writer_.size() || nest.loops[i]->exprs[0] == writer_[i]->exprs[0]);
      names[writer_[i]->name] = ir::make_var(nest.loops[i]->name);
    }
    if (!is_possible_) return nest.rebuilt();

    ir::Substitution renamed(names);
    lane_ = nest.loops.back()->name;
    own_digits_.clear();
    for (const Digit& digit : digits_) own_digits_.push_back(simplify_(renamed(digit.value)));
    nest.body = with_accesses_spread(nest.body, writes, true);
    ir::StmtNode lanes = *nest.loops.back();
    lanes.lanes = true;
    nest.loops.back() = ir::make_stmt(std::move(lanes));
    return nest.rebuilt();
  }

  // Lanes cannot be brought together under a condition on data, or in a loop that they leave at
  // different times. A phase that writes may only see its own elements.
  Stmt with_accesses_spread(const Stmt& s, bool writes, bool can_converge) {
    if (s->kind != StmtKind::Provide) {
      for (const Expr& e : s->exprs) {
        can_converge = can_converge && !e->reads_memory &&
                       (s->kind != StmtKind::For || !ir::uses_var(e, lane_));
      }
      return ir::map_children(
          s, [&](const Stmt& child) { return with_accesses_spread(child, writes, can_converge); });
    }
    ir::ExprMap<Expr> memo;
    const auto spread_call = [&](const Expr& e) {
      if (e.op() != Op::Call || e->name != name_) return e;
      const Place place = place_of(e->args);
      const Expr own = ir::with_args(e, place.in_share);
      if (place.is_own) return own;
      require(!writes && can_converge && is_cheap_to_fetch(place));
      return ir::make(
          {.op = Op::Shuffle, .type = e.type(), .args = {own, place.lane}, .index = width_});
    };
    const Stmt result =
        ir::map_own_exprs(s, [&](const Expr& e) { return ir::rewrite(e, spread_call, memo); });
    if (!is_write(s)) return result;
    const Place place = place_of(target_of(result));
    require(place.is_own && !s->atomic);
    return with_target(result, place.in_share);
  }

  struct Place {
    Coordinates in_share;
    Expr lane = ir::make_i32(0);
    bool is_own = true;
  };

  Place place_of(const Coordinates& at) {
    Place place{at};
    for (size_t i = 0; i < digits_.size(); ++i) {
      const Digit& digit = digits_[i];
      const int64_t period = digit.scale * digit.count;
      const bool is_highest = ir::as_int(storage_.extents[digit.dimension]) <= period;
      Expr& position = place.in_share[digit.dimension];
      const Expr steps = position / digit.scale;
      const Expr value = simplify_(is_highest ? steps : steps % digit.count);
      const Expr below = position % digit.scale;
      position = simplify_(is_highest ? below : position / period * digit.scale + below);
      require(value == own_digits_[i] || digit.lane_weight > 0);
      place.is_own = place.is_own && value == own_digits_[i];
      place.lane = simplify_(place.lane + value * digit.lane_weight);
    }
    // Lanes beyond the writer's have the same digits as others, and none of their elements.
    place.is_own =
        place.is_own && simplify_.range(ir::make_var(lane_)).hi < extent_of(writer_.back());
    return place;
  }

  bool is_cheap_to_fetch(const Place& place) {
    int64_t candidates = 1;
    for (const Expr& position : place.in_share) {
      if (position->reads_memory) return false;
      for (const analysis::Linear::Term& term : simplify_.linear(position).terms) {
        if (!ir::uses_var(term.atom, lane_)) continue;
        const analysis::Range values = simplify_.range(term.atom);
        if (!values.within(-kMostBytes, kMostBytes)) return false;
        candidates *= values.hi - values.lo + 1;
        if (candidates > kMostCandidates) return false;
      }
    }
    return !place.lane->reads_memory;
  }

  void require(bool condition) { is_possible_ = is_possible_ && condition; }

  Program& program_;
  analysis::Simplifier& simplify_;
  const Stmt& realize_;
  std::string name_;
  Storage storage_;
  int64_t width_;
  std::vector<Stmt> writer_;  // the thread loops of the first phase that writes
  std::vector<Digit> digits_;
  bool is_possible_ = true;

  // Of the phase at hand.
  std::string lane_;
  std::vector<Expr> own_digits_;
};

class KernelSpreader {
 public:
  KernelSpreader(Program& program, const Stmt& launch) : program_(program), launch_(launch) {}

  Stmt run() {
    Stmt body = map_phases(launch_->body[0], [&](const LoopNest& nest) {
      if (!has_lanes(nest)) return nest.rebuilt();
      if (nest.loops.size() > 1) groups_.insert(nest.loops.end()[-2]->name);
      const int64_t extent = extent_of(nest.loops.back());
      while (width_ < std::min(extent, kWarpSize)) width_ *= 2;
      return (extent > kWarpSize ? with_width(program_, nest, kWarpSize) : nest).rebuilt();
    });
    if (width_ > 1)
      body =
          visit(map_phases(body, [&](LoopNest nest) { return on_first_lanes(std::move(nest)); }));
    if (threads_ == 0) return launch_;
    ir::StmtNode launch = *launch_;
    launch.block_size = std::max(launch.block_size, static_cast<int>(threads_));
    launch.body = {map_phases(body, [&](const LoopNest& nest) {
      return (has_lanes(nest) ? with_width(program_, nest, width_) : nest).rebuilt();
    })};
    return ir::make_stmt(std::move(launch));
  }

 private:
  static bool has_lanes(const LoopNest& nest) {
    return nest.loops.back()->lanes && extent_of(nest.loops.back()) <= kMostRounds * kWarpSize;
  }

  // What each group of lanes does just once, its first lane does.
  Stmt on_first_lanes(LoopNest nest) {
    if (!groups_.contains(nest.loops.back()->name)) return nest.rebuilt();
    const Expr one = ir::make_i32(1);
    nest.loops.push_back(ir::make_stmt({.kind = StmtKind::For,
                                        .name = program_.counter("lane", one)->name,
                                        .exprs = {one},
                                        .body = {nest.body},
                                        .loop = LoopKind::GpuThread,
                                        .lanes = true}));
    return nest.rebuilt();
  }

  Stmt visit(Stmt s) {
    if (s->is_loop(LoopKind::GpuThread)) return s;
    if (s->kind == StmtKind::Realize) {
      Spreader spreader(program_, s, width_);
      if (const Stmt spread = spreader.run()) {
        threads_ = std::max(threads_, spreader.threads());
        s = spread;
      }
    }
    return ir::map_children(s, [&](const Stmt& child) { return visit(child); });
  }

  Program& program_;
  const Stmt& launch_;
  std::set<std::string> groups_;  // the loops just outside lanes
  int64_t width_ = 1;
  int64_t threads_ = 0;  // that the Funcs kept in lanes need
};

}  // namespace

void spread_over_lanes(Program& program) {
  if (program.options.device.shuffle_lanes() != kWarpSize) return;
  program.body = ir::rewrite_stmts(program.body, [&](const Stmt& s) {
    const bool is_gpu_kernel = s->kind == StmtKind::Launch && s->loop == LoopKind::GpuBlock;
    return is_gpu_kernel ? KernelSpreader(program, s).run() : s;
  });
}

}  // namespace bromide::lower
