#include "lower/product/frame.h"

#include <bromide/error.h>

#include <algorithm>

#include "ir/build.h"
#include "support/text.h"

namespace bromide::lower::product {
namespace {

using analysis::Linear;
using ir::Expr;
using ir::make_i32;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

Expr at_least(const Expr& e, int64_t lowest) { return max(e, ir::make_int(e.type(), lowest)); }

Expr volume(const Axis& loops, int granule, Type type) {
  Expr points = ir::make_int(type, 1);
  for (size_t i = 0; i < loops.size(); ++i) {
    const Expr extent = ir::cast(type, at_least(loops[i].extent, 0));
    points = points * (i == 0 && loops.size() > 1 ? ir::round_up(extent, granule) : extent);
  }
  return points;
}

schedule::ProductTiles checked_tiles(const Program& program, const std::string& label) {
  const schedule::ProductTiles& tiles = *program.scheduled.funcs.at(label).product;
  std::string reason = why_illegal(tiles);
  const int limit = program.options.device.max_block_threads;
  if (reason.empty() && tiles.threads() > limit) {
    reason = concat("its blocks have ", tiles.threads(), " threads, and the device allows ", limit,
                    ". Use fewer warps in product_warps().");
  }
  if (!reason.empty()) throw CompileError(concat("in the product '", label, "', ", reason));
  return tiles;
}

}  // namespace

Point& Point::operator+=(const Point& other) {
  at.insert(other.at.begin(), other.at.end());
  conditions.insert(conditions.end(), other.conditions.begin(), other.conditions.end());
  return *this;
}

Expr Line::tile_count() const {
  return ir::ceil_div(volume(loops, granule, Int(32)), make_i32(tile));
}

Point Line::point(analysis::Simplifier& simplify, const Expr& which, const Expr& offset) const {
  Point point;
  Expr rest = simplify(which * tile + offset);
  if (loops.empty()) point.conditions.push_back(ir::lt(rest, make_i32(1)));
  for (size_t i = 0; i < loops.size(); ++i) {
    const auto& [var, extent] = loops[i];
    const bool is_last = i + 1 == loops.size();
    point.conditions.push_back(ir::lt(i == 0 || is_last ? var : make_i32(0), extent));
    Expr& position = point.at[var->name];
    if (is_last) {
      position = rest;
    } else if (i == 0 && granule == tile) {
      // Only the tile's number is divided, which is the same in all threads.
      const Expr tiles = at_least(ir::ceil_div(extent, make_i32(tile)), 1);
      position = simplify(which % tiles * tile + offset);
      rest = simplify(which / tiles);
    } else {
      const int step = i == 0 ? granule : 1;
      const Expr runs = at_least(ir::ceil_div(extent, make_i32(step)), 1);
      position = simplify(rest / step % runs * step + rest % step);
      rest = simplify(rest / step / runs);
    }
  }
  return point;
}

Frame::Frame(Program& program, const Stmt& launch)
    : program(program),
      simplify(program.simplify),
      label(launch->label),
      tiles(checked_tiles(program, label)),
      nest(read_nest(program, launch)),
      sides{{nest.operands[kRows].side, tiles.height}, {nest.operands[kColumns].side, tiles.width}},
      terms{nest.terms, tiles.depth},
      thread(program.counter("thread", make_i32(tiles.threads()))) {
  lets_.emplace_back(thread, ir::make_symbol(Op::Thread, Int(32), ""));
  lane = simplify(thread % schedule::kWarpThreads);
  const Expr warp = thread / schedule::kWarpThreads;
  warp_down = simplify(warp % tiles.down);
  warp_across = simplify(warp / tiles.down % tiles.across);
  warp_deep = simplify(warp / (tiles.down * tiles.across));
}

// Blocks that run together cover a band of rows, and so read less than whole rows of blocks would.
Expr Frame::place_block() {
  for (const Line* line : {&sides[kRows], &sides[kColumns], &terms}) {
    program.check(ir::le(volume(line->loops, line->granule, Int(64)),
                         ir::make_int(Int(64), kLargestNarrowBuffer)))
        << concat("the product '", label, "' has more than ", kLargestNarrowBuffer,
                  " rows, columns or terms. Compute it in parts.");
  }
  const Expr rows = simplify(sides[kRows].tile_count());
  const Expr columns = simplify(sides[kColumns].tile_count());
  const Expr blocks = simplify(rows * columns * volume(nest.batch, 1, Int(32)));
  const Expr block = program.counter("block", blocks);
  lets_.emplace_back(block, ir::make_symbol(Op::Thread, Int(32), "", 1));
  const Expr in_product = at_least(rows * columns, 1);
  const Expr within = nest.batch.empty() ? block : simplify(block % in_product);
  const Expr in_band = at_least(columns, 1) * tiles.band;
  const Expr top = simplify(within / in_band * tiles.band);
  const bool is_even = simplify.proves(ir::eq(rows % tiles.band, make_i32(0)));
  const Expr height =
      is_even ? make_i32(tiles.band) : at_least(min(rows - top, make_i32(tiles.band)), 1);
  const auto within_count = [&](const char* name, const Expr& value, const Expr& count) {
    const Expr var = program.counter(name, count);
    lets_.emplace_back(var, simplify(value));
    return simplify(var);
  };
  side_tiles[kRows] = within_count("row_tile", top + within % in_band % height, rows);
  side_tiles[kColumns] = within_count("column_tile", within % in_band / height, columns);
  if (!nest.batch.empty()) {
    batch = Line{nest.batch}.point(simplify, simplify(block / in_product), make_i32(0));
    batch.conditions.clear();
  }
  return blocks;
}

bool Frame::has_capability(int capability) const {
  const ir::DeviceProfile& device = program.options.device;
  return device.dialect == ir::Dialect::Cuda && device.compute_capability >= capability;
}

Expr Frame::fixed(const std::string& name, const Expr& value) {
  if (value->args.empty() || ir::is_uniform(value)) return value;
  Expr& var = names_[value];
  if (var) return var;
  var = ir::make_var(program.fresh(name), value.type());
  if (ir::is_index_type(value.type()))
    simplify.assume(var, simplify.range(value), simplify.congruence(value));
  lets_.emplace_back(var, value);
  return var;
}

Expr Frame::varying(const std::string& name, const Expr& extent) {
  const Expr var = program.counter(name, extent);
  counters_.push_back(var->name);
  return var;
}

bool Frame::varies(const Expr& e) const {
  return e->reads_memory || std::any_of(counters_.begin(), counters_.end(),
                                        [&](const auto& name) { return ir::uses_var(e, name); });
}

Expr Frame::hoisted(const Expr& e) {
  if (e->args.empty() || ir::is_uniform(e)) return e;
  if (const auto known = hoisted_.find(e); known != hoisted_.end()) return known->second;
  const bool is_sum = ir::is_index_type(e.type()) && e.op() >= Op::Add && e.op() <= Op::Mul;
  Expr result = is_sum && !e->reads_memory ? hoisted_sum(e) : Expr();
  if (!result && !varies(e) && (e.type().is_bool() || ir::is_index_type(e.type())))
    result = fixed(e.type().is_bool() ? "inside" : "at", e);
  if (!result) {
    std::vector<Expr> args;
    for (const Expr& arg : e->args) args.push_back(hoisted(arg));
    result = ir::with_args(e, std::move(args));
  }
  return hoisted_[e] = result;
}

// (row + term) * stride = row * stride + term * stride
Linear Frame::distributed(const Expr& e) {
  const Linear whole = simplify.linear(e);
  Linear sum{.constant = whole.constant};
  for (const auto& [atom, scale] : whole.terms) {
    if (atom.op() != Op::Mul || !varies(atom) || !ir::is_uniform(atom[1])) {
      sum = sum.plus(Linear::of_atom(atom), scale);
      continue;
    }
    const Linear factor = simplify.linear(atom[0]);
    Linear parts[2] = {{.constant = factor.constant}, {}};
    for (const Linear::Term& term : factor.terms) parts[varies(term.atom)].terms.push_back(term);
    for (const Linear& part : parts)
      sum = sum.plus(simplify.linear(simplify(part.to_expr(e.type()) * atom[1])), scale);
  }
  return sum;
}

// Sums that differ in a constant or in a multiple of a stride share one variable.
Expr Frame::hoisted_sum(const Expr& e) {
  const Type type = e.type();
  const Linear sum = distributed(e);
  if (!sum.fits(type)) return {};
  Linear own;
  Linear uniform;
  Expr moving;
  const auto add = [](const Expr& a, const Expr& b) { return a ? a + b : b; };
  for (const Linear::Term& term : sum.terms) {
    if (!varies(term.atom)) {
      (ir::is_uniform(term.atom) ? uniform : own).terms.push_back(term);
      continue;
    }
    std::vector<Expr> args;
    for (const Expr& arg : term.atom->args) args.push_back(hoisted(arg));
    const Expr atom = args.empty() ? term.atom : ir::with_args(term.atom, std::move(args));
    moving = add(moving, term.scale == 1 ? atom : atom * term.scale);
  }
  if (!own.terms.empty()) moving = add(moving, fixed("at", own.to_expr(type)));
  if (!uniform.terms.empty()) moving = add(moving, uniform.to_expr(type));
  return sum.constant != 0 || !moving ? add(moving, ir::make_int(type, sum.constant)) : moving;
}

Expr Frame::variable(const std::string& name, Type type, int count) {
  const std::string unique = program.fresh(name);
  program.buffers[unique] = {.label = name, .type = type, .memory = ir::Memory::Private};
  variables_.push_back({.kind = StmtKind::Allocate,
                        .name = unique,
                        .exprs = {make_i32(count)},
                        .memory = ir::Memory::Private,
                        .type = type});
  return load(type, unique, make_i32(0));
}

std::string Frame::shared_array(const std::string& name, Type type, int64_t offset_bytes) {
  const std::string unique = program.fresh(name);
  program.buffers[unique] = {.label = name, .type = type, .memory = ir::Memory::Shared};
  shared.push_back({unique, type, ir::make_int(Int(64), offset_bytes)});
  return unique;
}

Stmt Frame::declared(Stmt body) const {
  for (auto variable = variables_.rbegin(); variable != variables_.rend(); ++variable) {
    ir::StmtNode node = *variable;
    node.body = {body};
    body = ir::make_stmt(std::move(node));
  }
  for (auto let = lets_.rbegin(); let != lets_.rend(); ++let)
    body = ir::make_let(let->first->name, let->second, body);
  return body;
}

Expr load(Type type, const std::string& array, const Expr& index) {
  return ir::make({Op::Load, type, {index}, array});
}

Stmt assign(const Expr& target, const Expr& value) {
  return ir::make_stmt(
      {.kind = StmtKind::Store, .name = target->name, .exprs = {target[0], value}});
}

Stmt barrier() { return ir::make_stmt({.kind = StmtKind::Barrier}); }

Expr lane_of(const Expr& vector, int lane) {
  if (vector.type().is_scalar()) return vector;
  return ir::make(
      {.op = Op::Lane, .type = vector.type().element_of(), .args = {vector}, .index = lane});
}

Expr packed(const std::vector<Expr>& lanes) {
  if (lanes.size() == 1) return lanes[0];
  return ir::make(Op::Pack, lanes[0].type().with_lanes(static_cast<int>(lanes.size())), lanes);
}

Expr zero_of(Type type) {
  const Type element = type.element_of();
  return packed(std::vector(
      type.lanes(), element.is_float() ? ir::make_float(element, 0) : ir::make_int(element, 0)));
}

}  // namespace bromide::lower::product
