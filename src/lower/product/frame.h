// What the parts of a product's kernel share: its place in the grid, its variables, and the values
// that each thread works out once, before the loop over the steps.
#pragma once

#include "lower/product/nest.h"
#include "schedule/product_tiles.h"

namespace bromide::lower::product {

/// One point of an axis: its loops' values, and the conditions under which it exists.
struct Point {
  ir::Bindings at;
  std::vector<ir::Expr> conditions;  // in terms of the loops' variables

  Point& operator+=(const Point& other);
};

/// An axis laid out in one line and cut into tiles.
struct Line {
  Axis loops;
  int tile = 1;
  int granule = 1;  // the innermost loop is padded to a multiple of this

  ir::Expr tile_count() const;
  Point point(analysis::Simplifier& simplify, const ir::Expr& which, const ir::Expr& offset) const;
};

class Frame {
 public:
  Frame(Program& program, const ir::Stmt& launch);

  Program& program;
  analysis::Simplifier& simplify;
  const std::string label;
  const schedule::ProductTiles tiles;
  Nest nest;
  Line sides[2], terms;
  ir::Expr thread, lane;
  ir::Expr warp_across, warp_down, warp_deep;
  ir::Expr side_tiles[2];  // which tile of each side this block has
  Point batch;

  /// Call once the lines' granules are final. Returns the number of blocks.
  ir::Expr place_block();
  bool has_capability(int capability) const;

  /// A variable that keeps its value for the whole kernel.
  ir::Expr fixed(const std::string& name, const ir::Expr& value);
  /// A counter that changes while the kernel runs.
  ir::Expr varying(const std::string& name, const ir::Expr& extent);
  /// `e`, with the index arithmetic that no counter affects replaced by fixed variables.
  ir::Expr hoisted(const ir::Expr& e);

  /// A new private array; its first element is returned.
  ir::Expr variable(const std::string& name, Type type, int count = 1);
  std::string shared_array(const std::string& name, Type type, int64_t offset_bytes);
  /// `body` inside the declarations.
  ir::Stmt declared(ir::Stmt body) const;

  std::vector<ir::SharedArray> shared;

 private:
  bool varies(const ir::Expr& e) const;
  ir::Expr hoisted_sum(const ir::Expr& e);
  analysis::Linear distributed(const ir::Expr& e);

  std::vector<std::pair<ir::Expr, ir::Expr>> lets_;
  std::vector<ir::StmtNode> variables_;
  std::vector<std::string> counters_;
  ir::ExprMap<ir::Expr> names_, hoisted_;
};

ir::Expr load(Type type, const std::string& array, const ir::Expr& index);
/// Stores to the element that `target`, a Load, reads.
ir::Stmt assign(const ir::Expr& target, const ir::Expr& value);
ir::Stmt barrier();
/// These two leave a scalar as it is.
ir::Expr lane_of(const ir::Expr& vector, int lane);
ir::Expr packed(const std::vector<ir::Expr>& lanes);
ir::Expr zero_of(Type type);

}  // namespace bromide::lower::product
