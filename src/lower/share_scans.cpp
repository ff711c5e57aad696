#include <algorithm>

#include "analysis/recurrence.h"
#include "ir/build.h"
#include "lower/accesses.h"
#include "lower/constant_size.h"
#include "lower/passes.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::LoopKind;
using ir::Stmt;
using ir::StmtKind;
using Exprs = std::vector<Expr>;

constexpr int kSummariesAtOnce = 16;
constexpr int64_t kStepsAtOnce = 4;  // more cost registers and gain nothing

bool is_in_turn(const Stmt& s) {
  return s->is_loop(LoopKind::Serial) || s->is_loop(LoopKind::Unrolled);
}

// The steps beyond the end of a line can run without effect, which keeps them free of branches.
// Other guards may keep a step off the next chunk, which another thread is writing.
Stmt as_tail(const Stmt& s, std::span<const Stmt> nest) {
  if (s->kind != StmtKind::If || s->guard != ir::Guard::Logic) return s;
  for (const Stmt& loop : nest) {
    if (loop->carries && !ir::uses_var(s->exprs[0], loop->name)) return s;
  }
  ir::StmtNode tail = *s;
  tail.guard = ir::Guard::Tail;
  return ir::make_stmt(std::move(tail));
}

Stmt nested(std::span<const Stmt> wrappers, Stmt body) {
  for (auto wrapper = wrappers.rbegin(); wrapper != wrappers.rend(); ++wrapper)
    body = ir::with_body(*wrapper, {body});
  return body;
}

class ScanSharer {
 public:
  ScanSharer(Program& program, const Stmt& nest) : program_(program) {
    for (provide_ = nest; provide_->body.size() == 1 && provide_->kind != StmtKind::Realize;
         provide_ = provide_->body[0]) {
      chain_.push_back(provide_);
    }
  }

  // Null if the nest is not just loops and guards around the update, with the steps innermost.
  Stmt run() {
    if (provide_->kind != StmtKind::Provide || !find_parts()) return nullptr;
    const auto found = analysis::match_recurrence(provide_->name, target_of(provide_),
                                                  provide_->exprs.back(), program_.simplify);
    if (!found) return nullptr;
    scan_ = *found;
    order_ = scan_.earlier.size();
    has_gain_ = scan_.homogeneous && (order_ > 1 || scan_.homogeneous != scan_.earlier[0]);
    summaries_ = add_storage("summary", extents_, has_gain_ ? order_ + order_ * order_ : order_);
    carries_ = add_storage("carry", extents_, order_);
    return realize(summaries_, realize(carries_, ir::make_block({summarise(), carry(), rescan()})));
  }

 private:
  bool find_parts() {
    const auto last_chunk = std::find_if(
        chain_.rbegin(), chain_.rend(), [](const Stmt& s) { return s->carries && !is_in_turn(s); });
    const auto first_step =
        std::find_if(last_chunk.base(), chain_.end(), [](const Stmt& s) { return s->carries; });
    for (auto s = first_step; s != chain_.end(); ++s) *s = as_tail(*s, chain_);
    outer_ = {chain_.begin(), first_step};
    steps_ = {first_step, chain_.end()};
    for (const Stmt& s : outer_) {
      if (s->kind != StmtKind::For) continue;
      const auto limit = constant_size(program_, s->exprs[0]);
      if (!limit && !ir::is_uniform(s->exprs[0])) return false;
      extents_.insert(extents_.begin(), limit ? ir::make_i32(*limit) : s->exprs[0]);
      place_.insert(place_.begin(), ir::make_var(s->name));
    }
    return std::all_of(steps_.begin(), steps_.end(),
                       [](const Stmt& s) { return s->kind != StmtKind::For || s->carries; });
  }

  std::string add_storage(const std::string& role, const Exprs& extents, size_t elements) {
    const std::string label = provide_->label + '.' + role;
    const std::string name = program_.fresh(label);
    program_.storage[name] = {.label = label,
                              .types = std::vector(elements, scan_.identity.type()),
                              .extents = extents,
                              .memory = ir::Memory::Auto,
                              .outlives_kernels = false};
    return name;
  }

  Stmt realize(const std::string& name, const Stmt& body) const {
    return ir::make_stmt(
        {.kind = StmtKind::Realize, .name = name, .body = {body}, .label = provide_->label});
  }

  Exprs read(const std::string& name, const Exprs& at) const {
    Exprs elements;
    for (const Type type : program_.storage.at(name).types)
      elements.push_back(ir::make_call(type, name, at, static_cast<int>(elements.size())));
    return elements;
  }

  Stmt write(const std::string& name, Exprs at, const Exprs& values) const {
    const int rank = static_cast<int>(at.size());
    at.insert(at.end(), values.begin(), values.end());
    return ir::make_stmt({.kind = StmtKind::Provide,
                          .name = name,
                          .exprs = at,
                          .label = provide_->label,
                          .stage = provide_->stage,
                          .rank = rank});
  }

  // `state` holds the last elements, newest first: of the line itself, and then of its response to
  // each element before the chunk.
  Exprs stepped(const Exprs& state) const {
    Exprs next;
    for (size_t first = 0; first < state.size(); first += order_) {
      ir::ExprMap<Expr> known;
      for (size_t i = 0; i < order_; ++i) known[scan_.earlier[i]] = state[first + i];
      next.push_back(ir::rewrite(
          first == 0 ? provide_->exprs.back() : scan_.homogeneous, [](const Expr& e) { return e; },
          known));
      for (size_t i = 0; i + 1 < order_; ++i) next.push_back(state[first + i]);
    }
    return next;
  }

  Stmt summarise() {
    Exprs start(order_, scan_.identity);
    for (size_t i = 0; has_gain_ && i < order_ * order_; ++i)
      start.push_back(ir::make_int(scan_.identity.type(), i % (order_ + 1) == 0 ? 1 : 0));
    const std::string state = add_storage("state", {}, start.size());
    std::vector<Stmt> steps(steps_.begin(), steps_.end());
    const Expr is_needed = without_last_chunk(steps);
    const Stmt walk = nested(steps, write(state, {}, stepped(read(state, {}))));
    const Stmt keep = write(summaries_, place_, read(state, {}));
    const Stmt body = realize(state, ir::make_block({write(state, {}, start), walk, keep}));
    return nested(outer_, ir::make_if(is_needed, body));
  }

  // Nothing follows the last chunk, and the others need not look for the line's end. Returns the
  // condition that there is a next chunk.
  Expr without_last_chunk(std::vector<Stmt>& steps) const {
    const auto carries = [](const Stmt& s) { return s->carries; };
    const auto end = std::find_if(steps.begin(), steps.end(), [](const Stmt& s) {
      return s->kind == StmtKind::If && s->guard == ir::Guard::Tail;
    });
    if (std::count_if(outer_.begin(), outer_.end(), carries) != 1 || end == steps.end())
      return ir::make_bool(true);
    const std::string& chunk = (*std::find_if(outer_.begin(), outer_.end(), carries))->name;
    if (!ir::uses_var((*end)->exprs[0], chunk)) return ir::make_bool(true);
    ir::Bindings next{{chunk, ir::make_var(chunk) + 1}};
    for (const Stmt& s : steps) {
      if (s->carries) next[s->name] = ir::make_i32(0);
    }
    const Expr has_next = ir::substitute((*end)->exprs[0], std::move(next));
    steps.erase(end);
    return has_next;
  }

  Exprs past_chunk(const Exprs& before, const Exprs& summary) const {
    if (!has_gain_) return {ir::binary(scan_.op, before[0], summary[0])};
    Exprs after(summary.begin(), summary.begin() + static_cast<std::ptrdiff_t>(order_));
    for (size_t i = 0; i < order_ * order_; ++i)
      after[i % order_] = after[i % order_] + summary[order_ + i] * before[i / order_];
    return after;
  }

  // One thread for each line goes through its chunks in turn.
  Stmt carry() {
    const Expr one = ir::make_i32(1);
    ir::Bindings zeros;
    std::vector<Stmt> lines;
    std::vector<Stmt> chunks;
    for (const Stmt& s : chain_) {
      if (s->carries) zeros[s->name] = ir::make_i32(0);
    }
    ir::Substitution at_start(zeros);
    for (const Stmt& s : outer_) {
      if (s->carries) {
        lines.push_back(ir::make_for(program_.counter("chunk", one)->name, one, s->loop, s));
        chunks.push_back(with_loop_kind(s, LoopKind::Serial));
      } else {
        (s->kind == StmtKind::If && at_start(s->exprs[0]) != s->exprs[0] ? chunks : lines)
            .push_back(s);
      }
    }
    const std::string state = add_storage("state", {}, order_);
    Stmt first = write(state, {}, scan_.earlier);
    for (auto s = chain_.rbegin(); s != chain_.rend(); ++s) {
      if ((*s)->kind == StmtKind::If) first = ir::with_body(*s, {first});
      if ((*s)->carries) first = ir::make_if(ir::lt(ir::make_i32(0), (*s)->exprs[0]), first);
    }
    first = ir::map_exprs(first, [&](const Expr& e) { return at_start(e); });
    return nested(lines, realize(state, ir::make_block({first, pass_on(chunks, state)})));
  }

  // The summaries are loaded in batches, so that their loads do not wait for each other.
  Stmt pass_on(std::span<const Stmt> chunks, const std::string& state) {
    const auto loop = std::find_if(chunks.rbegin(), chunks.rend(),
                                   [](const Stmt& s) { return s->kind == StmtKind::For; })
                          .base() -
                      1;
    const Expr& count = (*loop)->exprs[0];
    const Expr size = ir::make_i32(
        std::clamp<int64_t>(ir::as_int(count).value_or(kSummariesAtOnce), 1, kSummariesAtOnce));
    const Expr batches = program_.simplify(ir::ceil_div(count, size));
    const Expr batch = program_.counter("batch", batches);
    const std::string held =
        add_storage("batch", {size}, program_.storage.at(summaries_).types.size());
    const auto over_batch = [&](FunctionRef<Stmt(const Expr&)> body, bool is_clamped) {
      const Expr member = program_.counter("chunk", size);
      const Expr chunk = batch * size + member;
      ir::Substitution at({{(*loop)->name, is_clamped ? min(chunk, count - 1) : chunk}});
      const Stmt moved = ir::map_exprs(body(member), [&](const Expr& e) { return at(e); });
      return ir::make_for(member->name, size, LoopKind::Unrolled,
                          is_clamped ? moved : ir::make_if(ir::lt(chunk, count), moved));
    };
    const Stmt load = over_batch(
        [&](const Expr& member) { return write(held, {member}, read(summaries_, place_)); }, true);
    const Stmt join = over_batch(
        [&](const Expr& member) {
          const Exprs before = read(state, {});
          return nested(
              {loop + 1, chunks.end()},
              ir::make_block({write(carries_, place_, before),
                              write(state, {}, past_chunk(before, read(held, {member})))}));
        },
        false);
    return nested({chunks.begin(), loop},
                  ir::make_for(batch->name, batches, LoopKind::Serial,
                               realize(held, ir::make_block({load, join}))));
  }

  Stmt rescan() {
    const std::string state = add_storage("state", {}, order_);
    const Stmt start = write(state, {}, read(carries_, place_));
    return nested(outer_, realize(state, ir::make_block({start, walk_and_store(state)})));
  }

  // Near a line's end the addresses are clamped, and the device's compiler no longer knows that a
  // load is independent of the last store. So unrolled steps keep their stores back for a while.
  Stmt walk_and_store(const std::string& state) {
    const Stmt advance = write(state, {}, stepped(read(state, {})));
    const Expr newest = read(state, {})[0];
    const auto store = [&](const Expr& value) {
      return write(provide_->name, target_of(provide_), {value});
    };
    const auto inside = std::find_if(steps_.rbegin(), steps_.rend(), [](const Stmt& s) {
                          return s->kind == StmtKind::For;
                        }).base();
    const Stmt loop = inside == steps_.begin() ? nullptr : inside[-1];
    const auto count = loop ? ir::as_int(loop->exprs[0]) : std::nullopt;
    if (!count || !loop->is_loop(LoopKind::Unrolled) || !program_.options.device.is_gpu())
      return nested(steps_, ir::make_block({advance, store(newest)}));

    std::vector<Stmt> batches;
    for (int64_t first = 0; first < *count; first += kStepsAtOnce) {
      const Expr size = ir::make_i32(std::min(kStepsAtOnce, *count - first));
      const std::string held = add_storage("held", {size}, 1);
      const auto over_batch = [&](FunctionRef<Stmt(const Expr&)> body) {
        const Expr member = program_.counter("step", size);
        ir::Substitution at({{loop->name, member + first}});
        const Stmt step = nested({inside, steps_.end()}, body(member));
        return ir::make_for(member->name, size, LoopKind::Unrolled,
                            ir::map_exprs(step, [&](const Expr& e) { return at(e); }));
      };
      const Stmt walk = over_batch([&](const Expr& member) {
        return ir::make_block({advance, write(held, {member}, {newest})});
      });
      const Stmt keep =
          over_batch([&](const Expr& member) { return store(read(held, {member})[0]); });
      batches.push_back(realize(held, ir::make_block({walk, keep})));
    }
    return nested({steps_.begin(), inside - 1}, ir::make_block(batches));
  }

  Program& program_;
  std::vector<Stmt> chain_;
  std::span<const Stmt> outer_, steps_;
  Stmt provide_;
  analysis::Recurrence scan_;
  size_t order_ = 1;
  bool has_gain_ = false;
  Exprs extents_, place_;
  std::string summaries_, carries_;
};

bool is_concurrent_chunk(const Stmt& s) { return s->carries && !is_in_turn(s); }

Stmt visit(Program& program, const Stmt& s) {
  const bool starts_scan =
      s->kind == StmtKind::For && ir::any_stmt(s, [&](const Stmt& inner) {
        return is_concurrent_chunk(inner) && inner->label == s->label && inner->stage == s->stage;
      });
  if (const Stmt shared = starts_scan ? ScanSharer(program, s).run() : nullptr)
    return program.simplified(shared);
  const Stmt result = ir::map_children(s, [&](const Stmt& child) { return visit(program, child); });
  if (!is_concurrent_chunk(s)) return result;
  // The chunks then take turns, on the device that was asked for.
  const Expr one = ir::make_i32(1);
  return ir::make_for(program.counter("chunk", one)->name, one, s->loop,
                      with_loop_kind(result, LoopKind::Serial));
}

}  // namespace

void share_scans(Program& program) {
  if (ir::any_stmt(program.body, &is_concurrent_chunk)) program.body = visit(program, program.body);
}

}  // namespace bromide::lower
