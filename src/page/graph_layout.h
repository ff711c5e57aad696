// Places the boxes of an acyclic graph in rows, so that every edge runs downwards between boxes.
#pragma once

#include <vector>

namespace bromide::page {

struct Point {
  double x = 0, y = 0;
};

struct GraphBox {
  double width = 0, height = 0;
  std::vector<int> from;   // earlier boxes
  bool is_on_top = false;  // else a box without edges into it sits just above its first reader
};

struct GraphLayout {
  struct Edge {
    int from = 0, to = 0;
    /// Pairs of points, between which the edge runs straight down. It starts at the middle of the
    /// bottom of `from`, and bends from the last point to anywhere on the top of `to`.
    std::vector<Point> through;
  };
  double width = 0, height = 0;
  std::vector<Point> corners;  // the top left of each box
  std::vector<Edge> edges;
};

GraphLayout lay_out(const std::vector<GraphBox>& boxes, double column_gap, double row_gap);

}  // namespace bromide::page
