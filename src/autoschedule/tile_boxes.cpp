#include "autoschedule/tile_boxes.h"

#include <algorithm>

namespace bromide::autoschedule {
namespace {

Span hull(const Span& a, const Span& b) { return {std::min(a.lo, b.lo), std::max(a.hi, b.hi)}; }

}  // namespace

TileBoxes::TileBoxes(const Graph& graph, const Places& places, const std::vector<int>& members)
    : graph_(graph), members_(members) {
  for (size_t i = 0; i < members.size(); ++i) {
    const Node& node = graph[members[i]];
    if (i > 0 && places[members[i]] == Place::Root) continue;
    for (const Stage& stage : node.stages) {
      if (node.kind > Node::Kind::Accumulated && &stage != node.stages.data()) break;
      std::vector<Footprint>& windows = readers_.emplace_back(Reader{i, &stage}).windows;
      for (const Read& read : stage.reads) {
        const auto is_alike = [&](const Footprint& window) {
          return window.read->producer == read.producer &&
                 std::equal(read.at.begin(), read.at.end(), window.read->at.begin(),
                            [](const Index& a, const Index& b) { return a.has_terms_of(b); });
        };
        auto window = std::find_if(windows.begin(), windows.end(), is_alike);
        if (window == windows.end()) {
          const auto producer =
              std::lower_bound(members.begin(), members.end(), read.producer, std::greater<>());
          window = windows.insert(window, {static_cast<size_t>(producer - members.begin()), &read,
                                           std::vector<Span>(read.at.size())});
        }
        for (size_t d = 0; d < read.at.size(); ++d) {
          const double offset = read.at[d].constant() - window->read->at[d].constant();
          window->offsets[d] = hull(window->offsets[d], {offset, offset});
        }
      }
    }
  }
}

bool TileBoxes::is_read_apart(size_t member) const {
  return std::any_of(readers_.begin(), readers_.end(), [&](const Reader& reader) {
    return std::count_if(reader.windows.begin(), reader.windows.end(),
                         [&](const Footprint& window) { return window.producer == member; }) > 1;
  });
}

TileBoxes::Step TileBoxes::step_of(int accumulator, const RegisterTile& tile) const {
  const Shape& domain = graph_[accumulator].stages[1].domain;
  const int64_t terms = std::min<int64_t>(tile.reduction_unroll, domain[0].extent);
  const int64_t along_first = (domain[0].extent + terms - 1) / terms;
  return {
      accumulator, terms,
      volume(domain) / static_cast<double>(domain[0].extent) * static_cast<double>(along_first)};
}

std::vector<std::vector<double>> TileBoxes::extents(const std::vector<double>& of_root,
                                                    Step step) const {
  std::vector<std::vector<Span>> boxes(members_.size());
  const Node& root = graph_[members_[0]];
  for (int d = 0; d < root.rank(); ++d) {
    // The second tile shows a misalignment that the first, at zero, would hide.
    const double start = static_cast<double>(root.shape[d].min) +
                         (of_root[d] < static_cast<double>(root.shape[d].extent) ? of_root[d] : 0);
    boxes[0].push_back({start, start + of_root[d] - 1});
  }
  std::vector<Span> box;
  for (const Reader& reader : readers_) {
    const Node& node = graph_[members_[reader.member]];
    std::vector<Span>& own = boxes[reader.member];
    if (own.size() != node.shape.size()) continue;
    for (int d = 0; d < node.rank() && node.kind == Node::Kind::Accumulated; ++d) {
      if ((node.whole >> d & 1) != 0) own[d] = span_of(node.shape[d]);
    }
    box = own;
    for (const Side& side : reader.stage->domain) {
      const Side stepped{side.min, box.size() == own.size() ? step.terms : 1};
      box.push_back(span_of(members_[reader.member] == step.node ? stepped : side));
    }
    for (const Footprint& window : reader.windows) {
      std::vector<Span>& needed = boxes[window.producer];
      const bool is_new = needed.empty();
      needed.resize(window.offsets.size());
      for (size_t d = 0; d < needed.size(); ++d) {
        const Span centre = window.read->at[d].over(box);
        const Span span{centre.lo + window.offsets[d].lo, centre.hi + window.offsets[d].hi};
        needed[d] = is_new ? span : hull(needed[d], span);
      }
    }
  }
  std::vector<std::vector<double>> result(members_.size());
  for (size_t i = 0; i < members_.size(); ++i) {
    const Shape& shape = graph_[members_[i]].shape;
    result[i].assign(shape.size(), 1);
    for (size_t d = 0; d < boxes[i].size(); ++d)
      result[i][d] = std::min(boxes[i][d].extent(), static_cast<double>(shape[d].extent));
  }
  return result;
}

}  // namespace bromide::autoschedule
