#include <algorithm>
#include <map>
#include <queue>
#include <set>

#include "ir/build.h"
#include "lower/passes.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

// A term waits in a register for its partner, so only those that are loaded soon after one another
// may pair.
constexpr int kFarthestPartner = 40;
constexpr size_t kFewestTermsToInterleave = 24;
constexpr size_t kMostTerms = 1024;

// The sums, minima or maxima of one kind in a run of stores, as sets of numbered terms.
class Family {
 public:
  struct Term {
    Expr leaf;  // or else a pair
    int first = 0, second = 0;
    int rank = 0;  // when it is at hand
  };
  std::vector<Term> terms;
  std::vector<std::vector<int>> sums;

  // Again and again, the pair that the most sums have becomes one term.
  void pair_up() {
    std::vector<std::set<int>> users(terms.size());
    for (int s = 0; s < std::ssize(sums); ++s) {
      for (auto a = sums[s].begin(); a != sums[s].end(); ++a) {
        users[*a].insert(s);
        for (auto b = sums[s].begin(); b != a; ++b) count(*a, *b, 1);
      }
    }
    for (const auto& [pair, times] : counts_) offer(pair);
    while (!queue_.empty()) {
      const auto [times, order, pair] = queue_.top();
      queue_.pop();
      if (times != counts_[pair]) {
        offer(pair);
        continue;
      }
      const auto [a, b] = pair;
      const int both = static_cast<int>(terms.size());
      terms.push_back({{}, a, b, std::max(terms[a].rank, terms[b].rank)});
      std::set<int>& served = users.emplace_back();
      std::set<int> partners;
      for (const int s : users[a]) {
        if (users[b].contains(s)) served.insert(s);
      }
      for (const int s : served) {
        users[a].erase(s);
        users[b].erase(s);
        std::erase_if(sums[s], [&, a = a, b = b](int term) { return term == a || term == b; });
        for (const int other : sums[s]) {
          count(a, other, -1);
          count(b, other, -1);
          count(both, other, 1);
          partners.insert(other);
        }
        sums[s].push_back(both);
      }
      counts_[pair] = 0;
      for (const int other : partners) offer({other, both});
    }
    for (std::vector<int>& sum : sums) {
      std::stable_sort(sum.begin(), sum.end(),
                       [&](int a, int b) { return terms[a].rank < terms[b].rank; });
    }
  }

 private:
  using Pair = std::pair<int, int>;

  void count(int a, int b, int change) {
    if (std::abs(terms[a].rank - terms[b].rank) <= kFarthestPartner)
      counts_[std::minmax(a, b)] += change;
  }

  // Among equals, the nearest and then the first: windows then split at regular places.
  void offer(const Pair& pair) {
    const auto known = counts_.find(pair);
    if (known == counts_.end() || known->second < 2) return;
    const auto [low, high] = std::minmax(terms[pair.first].rank, terms[pair.second].rank);
    queue_.emplace(known->second, Pair(low - high, -low), pair);
  }

  std::map<Pair, int> counts_;
  std::priority_queue<std::tuple<int, Pair, Pair>> queue_;
};

class Sharer {
 public:
  Sharer(Program& program, std::vector<Stmt> run) : program_(program), run_(std::move(run)) {
    for (const Stmt& s : run_) {
      roots_.push_back(s->exprs[1]);
      ++uses_[s->exprs[1]];
      written_.insert(s->name);
    }
    ir::for_each_node(roots_, [&](const Expr& e) {
      for (const Expr& arg : e->args) {
        ++uses_[arg];
        if (!continues(e, arg)) outside_sums_.insert(arg);
        if (e.op() == Op::Load || e.op() == Op::StrictFloat) keep_all(arg);
      }
    });
    outside_sums_.insert(roots_.begin(), roots_.end());
  }

  Stmt run() {
    find_sums();
    for (auto& [kind, family] : families_) {
      rank_terms(family);
      family.pair_up();
    }
    ir::for_each_node(roots_, [&](const Expr& e) { rebuild(e); });
    std::stable_sort(steps_.begin(), steps_.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });
    std::vector<Stmt> body;
    for (const auto& [rank, step] : steps_) body.push_back(step);
    for (const Stmt& s : run_) {
      ir::StmtNode store = *s;
      store.exprs[1] = rebuilt_.at(s->exprs[1]);
      body.push_back(ir::make_stmt(std::move(store)));
    }
    Stmt result = ir::make_block(body);
    for (const std::string& name : totals_) {
      result = ir::make_stmt({.kind = StmtKind::Allocate,
                              .name = name,
                              .exprs = {ir::make_i32(1)},
                              .body = {result},
                              .memory = ir::Memory::Private,
                              .type = program_.buffers.at(name).type});
    }
    return result;
  }

 private:
  using Kind = std::pair<Op, std::string>;
  static Kind kind_of(const Expr& e) { return {e.op(), e.type().name()}; }
  static bool continues(const Expr& sum, const Expr& operand) { return operand.op() == sum.op(); }

  void keep_all(const Expr& e) {
    if (!kept_.insert(e).second) return;
    for (const Expr& arg : e->args) keep_all(arg);
  }

  bool may_regroup(const Expr& e) const {
    const bool rounds = e.type().is_float() && program_.options.precision == ir::Precision::Strict;
    return e->reads_memory && !kept_.contains(e) &&
           (e.op() == Op::Min || e.op() == Op::Max || (e.op() == Op::Add && !rounds));
  }

  // A part that others use too stays whole, unless it is just a pair, which may be found again.
  bool dissolves(const Expr& e) const {
    return may_regroup(e) && !outside_sums_.contains(e) &&
           (uses_.at(e) == 1 || (!continues(e, e[0]) && !continues(e, e[1])));
  }

  void collect(const Expr& sum, std::vector<Expr>& leaves) const {
    for (const Expr& arg : sum->args) {
      if (continues(sum, arg) && dissolves(arg)) {
        collect(arg, leaves);
      } else {
        leaves.push_back(arg);
      }
    }
  }

  void find_sums() {
    std::map<Kind, ir::ExprMap<int>> numbers;
    ir::for_each_node(roots_, [&](const Expr& e) {
      if (!may_regroup(e) || dissolves(e)) return;
      std::vector<Expr> leaves;
      collect(e, leaves);
      if (leaves.size() < 3 || leaves.size() > kMostTerms) return;
      Family& family = families_[kind_of(e)];
      std::vector<int> sum;
      for (const Expr& leaf : leaves) {
        const auto [number, is_new] = numbers[kind_of(e)].emplace(leaf, family.terms.size());
        const bool is_repeated = std::count(sum.begin(), sum.end(), number->second) > 0;
        if (is_repeated && e.op() != Op::Add) continue;
        sum.push_back(is_repeated ? static_cast<int>(family.terms.size()) : number->second);
        if (is_new || is_repeated) family.terms.push_back({leaf});
      }
      sum_of_[e] = family.sums.size();
      family.sums.push_back(std::move(sum));
    });
  }

  // Row by row through memory. Other terms follow the order in which they were met.
  void rank_terms(Family& family) {
    std::map<std::pair<std::string, const ir::Node*>, size_t> rows;
    std::vector<Expr> bases;
    std::vector<std::tuple<size_t, int64_t, size_t>> order;
    for (size_t i = 0; i < family.terms.size(); ++i) {
      Expr load = family.terms[i].leaf;
      while (load.op() == Op::Cast) load = Expr(load[0]);
      if (load.op() != Op::Load || program_.buffers.at(load->name).memory == ir::Memory::Private) {
        order.emplace_back(i, 0, i);
        continue;
      }
      const analysis::Linear& address = program_.simplify.linear(load[0]);
      const Expr& base = bases.emplace_back(address.variable_part(load[0].type()));
      order.emplace_back(rows.try_emplace({load->name, base.get()}, i).first->second,
                         address.constant, i);
    }
    std::sort(order.begin(), order.end());
    for (size_t rank = 0; rank < order.size(); ++rank)
      family.terms[std::get<2>(order[rank])].rank = static_cast<int>(rank);
  }

  Expr value_of(const Family& family, Op op, int number) {
    const Family::Term& term = family.terms[number];
    if (term.leaf) return rebuilt_.at(term.leaf);
    return ir::binary(op, value_of(family, op, term.first), value_of(family, op, term.second));
  }

  void rebuild(const Expr& e) {
    bool is_late = e.op() == Op::Print || (e.op() == Op::Load && written_.contains(e->name));
    std::vector<Expr> args;
    for (const Expr& arg : e->args) {
      args.push_back(rebuilt_.at(arg));
      is_late = is_late || late_.contains(arg);
    }
    if (is_late) late_.insert(e);
    const auto found = sum_of_.find(e);
    if (found == sum_of_.end()) {
      rebuilt_[e] = ir::with_args(e, std::move(args));
      return;
    }
    const Family& family = families_.at(kind_of(e));
    const std::vector<int>& sum = family.sums[found->second];
    // Long sums grow side by side, so that each loaded value is soon done with.
    const bool interleaves = !is_late && sum.size() >= kFewestTermsToInterleave;
    const std::string name = interleaves ? totals_.emplace_back(program_.fresh("total")) : "";
    if (interleaves) {
      program_.buffers[name] = {
          .label = run_[0]->label, .type = e.type(), .memory = ir::Memory::Private};
      late_.insert(e);
    }
    Expr total;
    for (const int number : sum) {
      const Expr term = value_of(family, e.op(), number);
      total = total ? ir::binary(e.op(), total, term) : term;
      if (!interleaves) continue;
      steps_.emplace_back(
          family.terms[number].rank,
          ir::make_stmt(
              {.kind = StmtKind::Store, .name = name, .exprs = {ir::make_i32(0), total}}));
      total = ir::make({Op::Load, e.type(), {ir::make_i32(0)}, name});
    }
    rebuilt_[e] = total;
  }

  Program& program_;
  std::vector<Stmt> run_;
  std::vector<Expr> roots_;
  std::set<std::string> written_;
  ir::ExprMap<int> uses_;
  ir::ExprSet outside_sums_, kept_;
  ir::ExprSet late_;  // what cannot be evaluated before the stores
  std::map<Kind, Family> families_;
  ir::ExprMap<size_t> sum_of_;
  ir::ExprMap<Expr> rebuilt_;
  std::vector<std::pair<int, Stmt>> steps_;
  std::vector<std::string> totals_;
};

}  // namespace

void share_terms(Program& program) {
  std::set<std::string> asked;
  for (const auto& [name, schedule] : program.scheduled.funcs) {
    if (schedule.shares_terms) asked.insert(name);
  }
  if (asked.empty()) return;
  const auto takes_part = [&](const Stmt& s) {
    return s->kind == StmtKind::Store && !s->atomic && asked.contains(s->label);
  };
  program.body = ir::rewrite_stmts(program.body, [&](const Stmt& s) {
    if (s->kind != StmtKind::Block) return s;
    std::vector<Stmt> body;
    for (auto first = s->body.begin(); first != s->body.end();) {
      const auto end = std::max(first + 1, std::find_if_not(first, s->body.end(), takes_part));
      body.push_back(end - first > 1 ? Sharer(program, {first, end}).run() : *first);
      first = end;
    }
    return ir::make_block(body);
  });
}

}  // namespace bromide::lower
