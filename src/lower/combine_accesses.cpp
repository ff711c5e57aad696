#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "analysis/fold.h"
#include "ir/build.h"
#include "lower/passes.h"

namespace bromide::lower {
namespace {

using analysis::euclid_div;
using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

// An address as `base + offset`, where base is a multiple of `width` elements.
struct Place {
  std::string buffer;
  Expr base;
  int64_t offset = 0;
  int64_t width = 1;

  /// Equal within one aligned group.
  std::tuple<std::string, const ir::Node*, int64_t> group() const {
    return {buffer, base.get(), euclid_div(offset, width)};
  }
};

class Combiner {
 public:
  Combiner(Program& program, const Stmt& phase) : program_(program) {
    ir::for_each_stmt(phase, [&](const Stmt& s) {
      if (s->kind == StmtKind::Store) written_.insert(s->name);
    });
    ir::for_each_node(ir::all_exprs(phase), [&](const Expr& e) {
      if (e.op() == Op::Load) read_.insert(e->name);
    });
  }

  Stmt visit(const Stmt& s) {
    if (s->kind != StmtKind::Block && s->kind != StmtKind::Store) {
      return ir::map_children(s, [&](const Stmt& child) { return visit(child); });
    }
    std::vector<Stmt> statements = s->kind == StmtKind::Block ? s->body : std::vector{s};
    for (Stmt& statement : statements) {
      if (statement->kind != StmtKind::Store) statement = visit(statement);
    }
    combine_loads(statements);
    return ir::make_block(combine_stores(statements));
  }

 private:
  Place place_of(const std::string& name, const Expr& index) {
    const FlatBuffer& buffer = program_.buffers.at(name);
    const analysis::Linear& form = program_.simplify.linear(index);
    if (buffer.memory == ir::Memory::Private || !form.fits(index.type())) return {name, index};
    const Expr varying = form.variable_part(index.type());
    const analysis::Congruence known = program_.simplify.congruence(varying);
    const int64_t width =
        std::gcd(known.modulus, std::min(buffer.alignment, 16) / buffer.type.bytes());
    const int64_t past = analysis::euclid_mod(known.remainder, width);
    return {name, program_.simplify(varying - past), form.constant + past, width};
  }

  Expr address(const Place& place, int64_t offset) {
    return program_.simplify(place.base + offset);
  }

  // The loads that share an aligned group become lanes of the narrowest vector that covers them.
  void combine_loads(std::vector<Stmt>& statements) {
    std::vector<Expr> roots;
    for (const Stmt& s : statements) {
      if (s->kind == StmtKind::Store) roots.insert(roots.end(), s->exprs.begin(), s->exprs.end());
    }
    ir::ExprMap<Place> places;
    std::map<decltype(Place().group()), std::pair<int64_t, int64_t>> used;
    ir::for_each_node(roots, [&](const Expr& e) {
      if (e.op() != Op::Load || written_.contains(e->name)) return;
      const Place& place = places[e] = place_of(e->name, e[0]);
      auto& [first, last] =
          used.try_emplace(place.group(), place.offset, place.offset).first->second;
      first = std::min(first, place.offset);
      last = std::max(last, place.offset);
    });
    ir::ExprMap<Expr> replaced;
    const auto with_new_operands = [&](const Expr& e) {
      return ir::rewrite(e, [](const Expr& node) { return node; }, replaced);
    };
    ir::for_each_node(roots, [&](const Expr& e) {
      const auto place = places.find(e);
      if (place == places.end()) return;
      const auto [first, last] = used.at(place->second.group());
      if (first == last) return;
      int64_t lanes = 2;
      while (euclid_div(first, lanes) != euclid_div(last, lanes)) lanes *= 2;
      const int64_t start = euclid_div(first, lanes) * lanes;
      const Expr vector = ir::make({Op::Load,
                                    e.type().with_lanes(static_cast<int>(lanes)),
                                    {with_new_operands(address(place->second, start))},
                                    e->name});
      replaced[e] = ir::make({.op = Op::Lane,
                              .type = e.type(),
                              .args = {vector},
                              .index = place->second.offset - start});
    });
    for (Stmt& s : statements) {
      if (s->kind == StmtKind::Store) s = ir::map_own_exprs(s, with_new_operands);
    }
  }

  // Nothing in the phase sees stores to a buffer that it never reads, so they can wait for each
  // other. Their values can wait only until the next store that the phase does see.
  std::vector<Stmt> combine_stores(const std::vector<Stmt>& statements) {
    std::vector<Stmt> result;
    std::vector<Stmt> run;
    for (const Stmt& s : statements) {
      if (s->kind == StmtKind::Store && s->stage == 0 && !read_.contains(s->name)) {
        run.push_back(s);
        continue;
      }
      merge_run(with_whole_vectors_apart(std::exchange(run, {})), result);
      result.push_back(s);
    }
    merge_run(with_whole_vectors_apart(run), result);
    return result;
  }

  // At a border each element has a condition of its own, yet most threads meet all of a vector's.
  //   a[0] = u if p; a[1] = v if q    =>    a[0 x2] = {u, v} if p && q; a[0] = u if p && !(p && q)
  //   ...
  std::vector<Stmt> with_whole_vectors_apart(const std::vector<Stmt>& run) {
    std::map<decltype(Place().group()), std::vector<Stmt>> groups;
    std::vector<Place> places;
    for (const Stmt& s : run)
      groups[places.emplace_back(place_of(s->name, s->exprs[0])).group()].push_back(s);
    std::vector<Stmt> result;
    for (size_t i = 0; i < run.size(); ++i) {
      const std::vector<Stmt>& group = groups.at(places[i].group());
      ir::ExprSet addresses;
      std::vector<Expr> conditions;
      for (const Stmt& s : group) {
        addresses.insert(s->exprs[0]);
        for (const Expr& part : s->predicate ? ir::conjuncts(s->predicate) : std::vector<Expr>{}) {
          if (std::find(conditions.begin(), conditions.end(), part) == conditions.end())
            conditions.push_back(part);
        }
      }
      const bool splits = places[i].width >= 4 && std::ssize(group) == places[i].width &&
                          addresses.size() == group.size() && group.front()->predicate &&
                          group.back()->predicate &&
                          group.front()->predicate != group.back()->predicate &&
                          program_.buffers.at(run[i]->name).memory == ir::Memory::Global;
      if (!splits) result.push_back(run[i]);
      if (!splits || run[i] != group.back()) continue;
      const Expr whole = ir::all_of(strongest(conditions));
      for (const bool is_whole : {true, false}) {
        for (const Stmt& s : group) {
          ir::StmtNode store = *s;
          store.predicate = is_whole       ? whole
                            : s->predicate ? ir::both(ir::negation(whole), s->predicate)
                                           : ir::negation(whole);
          result.push_back(ir::make_stmt(std::move(store)));
        }
      }
    }
    return result;
  }

  std::vector<Expr> strongest(std::vector<Expr> conditions) {
    const auto implies = [&](const Expr& a, const Expr& b) {
      return a != b && a.op() == b.op() && (a.op() == Op::Lt || a.op() == Op::Le) &&
             a[0].type() == Int(32) && b[0].type() == Int(32) &&
             program_.simplify.proves(ir::lt(b[0] - b[1], a[0] - a[1]));
    };
    const std::vector<Expr> all = conditions;
    std::erase_if(conditions, [&](const Expr& weaker) {
      return std::any_of(all.begin(), all.end(), [&](const Expr& e) { return implies(e, weaker); });
    });
    return conditions;
  }

  void merge_run(const std::vector<Stmt>& run, std::vector<Stmt>& result) {
    std::vector<Place> places;
    // Stores merge only if they happen under the same condition.
    const auto key = [&](size_t i) {
      return std::pair(places[i].group(), run[i]->predicate.get());
    };
    std::map<decltype(key(0)), std::map<int64_t, size_t>> groups;
    for (size_t i = 0; i < run.size(); ++i) {
      places.push_back(place_of(run[i]->name, run[i]->exprs[0]));
      groups[key(i)][places[i].offset] = i;
    }
    for (size_t i = 0; i < run.size(); ++i) {
      const std::map<int64_t, size_t>& group = groups.at(key(i));
      int64_t lanes = places[i].width;
      const auto members = [&] {
        const int64_t start = euclid_div(places[i].offset, lanes) * lanes;
        return std::pair(group.lower_bound(start), group.lower_bound(start + lanes));
      };
      while (std::distance(members().first, members().second) != lanes) lanes /= 2;
      std::vector<Expr> values;
      size_t last = 0;
      for (auto [member, end] = members(); member != end; ++member) {
        values.push_back(run[member->second]->exprs[1]);
        last = std::max(last, member->second);
      }
      if (i != last) continue;
      ir::StmtNode store = *run[i];
      if (lanes > 1) {
        const Type type = values[0].type().with_lanes(static_cast<int>(lanes));
        store.exprs = {address(places[i], members().first->first),
                       ir::make(Op::Pack, type, values)};
      }
      result.push_back(ir::make_stmt(std::move(store)));
    }
  }

  Program& program_;
  std::set<std::string> read_, written_;
};

Stmt in_phases(Program& program, const Stmt& s) {
  if (s->is_loop(ir::LoopKind::GpuThread)) return Combiner(program, s).visit(s);
  return ir::map_children(s, [&](const Stmt& child) { return in_phases(program, child); });
}

}  // namespace

void combine_accesses(Program& program) { program.body = in_phases(program, program.body); }

}  // namespace bromide::lower
