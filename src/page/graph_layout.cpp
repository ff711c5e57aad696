#include "page/graph_layout.h"

#include <algorithm>
#include <limits>

namespace bromide::page {
namespace {

constexpr int kSweeps = 12;

/// A box, or the place where a box's edges cross a row on their way down.
struct Item {
  double width = 0;
  std::vector<int> above, below;
  double centre = 0;
};

std::vector<int> rows_of(const std::vector<GraphBox>& boxes) {
  std::vector<int> rows(boxes.size());
  for (size_t i = 0; i < boxes.size(); ++i) {
    for (const int from : boxes[i].from) rows[i] = std::max(rows[i], rows[from] + 1);
  }
  // Each box sinks towards its readers, which shortens edges.
  constexpr int kUnread = std::numeric_limits<int>::max();
  std::vector<int> lowest(boxes.size(), kUnread);
  for (size_t i = boxes.size(); i-- > 0;) {
    if (lowest[i] != kUnread && !boxes[i].is_on_top) rows[i] = lowest[i];
    for (const int from : boxes[i].from) lowest[from] = std::min(lowest[from], rows[i] - 1);
  }
  return rows;
}

class Arrangement {
 public:
  Arrangement(const std::vector<GraphBox>& boxes, double gap) : row_of(rows_of(boxes)), gap_(gap) {
    for (size_t i = 0; i < boxes.size(); ++i) lanes.push_back({add(boxes[i].width, row_of[i])});
    for (size_t i = 0; i < boxes.size(); ++i) {
      for (const int from : boxes[i].from) {
        std::vector<int>& lane = lanes[from];
        const int length = row_of[i] - row_of[from];
        while (std::ssize(lane) < length) {
          lane.push_back(add(0, row_of[from] + static_cast<int>(lane.size())));
          connect(lane[lane.size() - 2], lane.back());
        }
        connect(lane[length - 1], static_cast<int>(i));
      }
    }
    for (std::vector<int>& row : rows) settle(row, nullptr);
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (size_t r = rows.size(); r-- > 0;) settle(rows[r], &Item::below);
      for (std::vector<int>& row : rows) settle(row, &Item::above);
    }
  }

  std::vector<int> row_of;
  std::vector<Item> items;              // the boxes first
  std::vector<std::vector<int>> rows;   // left to right
  std::vector<std::vector<int>> lanes;  // for each box: itself, then its crossings

 private:
  int add(double width, int row) {
    if (std::ssize(rows) <= row) rows.resize(row + 1);
    rows[row].push_back(static_cast<int>(items.size()));
    items.push_back({width});
    return rows[row].back();
  }

  void connect(int upper, int lower) {
    items[upper].below.push_back(lower);
    items[lower].above.push_back(upper);
  }

  /// Moves each item to the mean of its neighbours on one side, as nearly as overlaps allow.
  void settle(std::vector<int>& row, std::vector<int> Item::* side) {
    for (const int id : row) {
      if (side == nullptr || (items[id].*side).empty()) continue;
      double sum = 0;
      for (const int other : items[id].*side) sum += items[other].centre;
      items[id].centre = sum / static_cast<double>((items[id].*side).size());
    }
    std::ranges::stable_sort(row, {}, [&](int id) { return items[id].centre; });

    // Less the room taken to their left, centres must not decrease. Runs that do are pooled.
    struct Run {
      double sum, count;
    };
    std::vector<Run> runs;
    std::vector<double> offsets;
    for (size_t i = 0; i < row.size(); ++i) {
      const double widths = i == 0 ? 0 : items[row[i - 1]].width + items[row[i]].width;
      offsets.push_back(i == 0 ? 0 : offsets.back() + widths / 2 + (widths > 0 ? gap_ : gap_ / 2));
      Run run{items[row[i]].centre - offsets[i], 1};
      for (; !runs.empty() && runs.back().sum / runs.back().count > run.sum / run.count;
           runs.pop_back())
        run = {run.sum + runs.back().sum, run.count + runs.back().count};
      runs.push_back(run);
    }
    size_t i = 0;
    for (const Run& run : runs) {
      for (int n = 0; n < run.count; ++n, ++i)
        items[row[i]].centre = run.sum / run.count + offsets[i];
    }
  }

  double gap_;
};

}  // namespace

GraphLayout lay_out(const std::vector<GraphBox>& boxes, double column_gap, double row_gap) {
  if (boxes.empty()) return {};
  const Arrangement arrangement(boxes, column_gap);
  const std::vector<int>& row_of = arrangement.row_of;
  std::vector<double> heights(arrangement.rows.size());
  for (size_t i = 0; i < boxes.size(); ++i)
    heights[row_of[i]] = std::max(heights[row_of[i]], boxes[i].height);
  std::vector<double> tops{0};
  for (const double height : heights) tops.push_back(tops.back() + height + row_gap);
  double left = std::numeric_limits<double>::max();
  double right = -left;
  for (const Item& item : arrangement.items) {
    left = std::min(left, item.centre - item.width / 2);
    right = std::max(right, item.centre + item.width / 2);
  }

  GraphLayout layout{right - left, tops.back() - row_gap};
  for (size_t i = 0; i < boxes.size(); ++i) {
    layout.corners.push_back(
        {arrangement.items[i].centre - boxes[i].width / 2 - left, tops[row_of[i]]});
    for (const int from : boxes[i].from) {
      GraphLayout::Edge edge{from, static_cast<int>(i)};
      for (int row = row_of[from]; row < row_of[i]; ++row) {
        const double x =
            arrangement.items[arrangement.lanes[from][row - row_of[from]]].centre - left;
        edge.through.push_back({x, tops[row] + (row == row_of[from] ? boxes[from].height : 0)});
        edge.through.push_back({x, tops[row] + heights[row]});
      }
      layout.edges.push_back(std::move(edge));
    }
  }
  return layout;
}

}  // namespace bromide::page
