// Draws each group as a card that holds its stages, and joins the cards by what they store.
#include <algorithm>

#include "page/graph_layout.h"
#include "page/schedule_page.h"
#include "support/decimals.h"
#include "support/text.h"

namespace bromide::page {
namespace {

using compile::GroupView;
using compile::StageView;
using Place = StageView::Place;

constexpr double kLetter = 7.3, kChipHeight = 24, kPadding = 12, kFooter = 28, kMargin = 6;
constexpr size_t kLongestName = 28;

bool starts_letter(char byte) { return (byte & 0xC0) != 0x80; }

double width_of(const std::string& text) {
  return kLetter * static_cast<double>(std::ranges::count_if(text, starts_letter)) + 18;
}

std::string shortened(const std::string& name) {
  if (name.size() <= kLongestName) return name;
  size_t end = kLongestName - 1;
  while (end > 0 && !starts_letter(name[end])) --end;
  return name.substr(0, end) + "…";
}

std::string pair_text(double x, double y) { return concat(fixed(x, 1), ' ', fixed(y, 1)); }

std::string moved(Point to, const std::string& content) {
  return concat("<g transform=\"translate(", pair_text(to.x, to.y), ")\">", content, "</g>\n");
}

std::string rectangle(const char* style, double width, double height, double radius) {
  return concat("<rect class=\"", style, "\" width=\"", fixed(width, 1), "\" height=\"",
                fixed(height, 1), "\" rx=\"", fixed(radius, 0), "\"/>");
}

std::string label(const char* style, Point at, const std::string& text) {
  return concat("<text class=\"", style, "\" x=\"", fixed(at.x, 1), "\" y=\"", fixed(at.y, 1),
                "\">", escaped(text), "</text>");
}

/// It bends between rows, and ends with `drop` straight down.
std::string arrow(const char* style, std::vector<Point> through, Point end, double drop) {
  through.insert(through.end(), {{end.x, end.y - drop}, end});
  std::string path = concat('M', pair_text(through[0].x, through[0].y));
  for (size_t i = 0; i < through.size(); i += 2) {
    if (i > 0) {
      const double middle = (through[i - 1].y + through[i].y) / 2;
      path += concat('C', pair_text(through[i - 1].x, middle), ' ', pair_text(through[i].x, middle),
                     ' ', pair_text(through[i].x, through[i].y));
    }
    path += concat('V', fixed(through[i + 1].y, 1));
  }
  return concat("<path class=\"", style, "\" d=\"", path, "\"/>\n");
}

std::string chip(const StageView& stage, double width) {
  return concat("<title>", escaped(stage.name), ": ", escaped(stage.shape), "</title>",
                rectangle(class_of(stage.place), width, kChipHeight, 6),
                label(stage.place == Place::Root ? "name on-root" : "name", {width / 2, 16},
                      shortened(stage.name)));
}

/// An input, or a group with its stages.
struct Card {
  GraphBox box;
  std::string picture;
  std::vector<Point> ports;  // where the edge from each of `box.from` ends
};

Card input_card(const StageView& stage) {
  const double width = std::max(width_of(shortened(stage.name)), width_of(stage.shape));
  return {{width, 42},
          concat("<title>", escaped(stage.name), "</title>", rectangle("input", width, 42, 8),
                 label("name", {width / 2, 17}, shortened(stage.name)),
                 label("name dim", {width / 2, 33}, stage.shape))};
}

Card group_card(const GroupView& group, size_t position, const std::map<std::string, int>& cards) {
  std::vector<GraphBox> boxes;
  for (const StageView& stage : group.stages)
    boxes.push_back({width_of(shortened(stage.name)), kChipHeight, stage.reads,
                     stage.place == Place::Elsewhere});
  const GraphLayout layout = lay_out(boxes, 10, 18);
  std::string footer = concat('#', position + 1, group.is_output ? " · output" : "");
  if (group.forecast)
    footer += concat(" · ", time_text(group.forecast->microseconds), " · ", group.forecast->limit);
  Card card{{std::max(layout.width + 2 * kPadding, width_of(footer)),
             layout.height + kPadding + kFooter}};
  const Point origin{(card.box.width - layout.width) / 2, kPadding};

  const auto top_of = [&](size_t i) {
    return Point{layout.corners[i].x + boxes[i].width / 2, layout.corners[i].y};
  };
  std::string stages;
  for (const GraphLayout::Edge& edge : layout.edges)
    stages += arrow("read", edge.through, top_of(edge.to), 0);
  for (size_t i = 0; i < boxes.size(); ++i) {
    stages += moved(layout.corners[i], chip(group.stages[i], boxes[i].width));
    if (group.stages[i].place != Place::Elsewhere) continue;
    card.box.from.push_back(cards.at(group.stages[i].name));
    card.ports.push_back({origin.x + top_of(i).x, origin.y});
  }
  card.picture =
      concat("<a href=\"#group", position, "\">",
             rectangle("card", card.box.width, card.box.height, 10), moved(origin, stages),
             label("name dim", {card.box.width / 2, card.box.height - 10}, footer), "</a>");
  return card;
}

}  // namespace

std::string stage_graph(const std::vector<GroupView>& groups) {
  std::vector<Card> cards;
  std::map<std::string, int> positions;
  const auto add = [&](const std::string& name, Card card) {
    positions[name] = static_cast<int>(cards.size());
    cards.push_back(std::move(card));
  };
  for (size_t i = 0; i < groups.size(); ++i) {
    for (const StageView& stage : groups[i].stages) {
      if (stage.place == Place::Elsewhere && !positions.contains(stage.name))
        add(stage.name, input_card(stage));
    }
    add(groups[i].stages.back().name, group_card(groups[i], i, positions));
  }
  std::vector<GraphBox> boxes;
  boxes.reserve(cards.size());
  for (const Card& card : cards) boxes.push_back(card.box);
  const GraphLayout layout = lay_out(boxes, 24, 44);

  std::string content;
  for (size_t i = 0; i < cards.size(); ++i) content += moved(layout.corners[i], cards[i].picture);
  for (const GraphLayout::Edge& edge : layout.edges) {
    const std::vector<int>& from = boxes[edge.to].from;
    const Point port = cards[edge.to].ports[std::ranges::find(from, edge.from) - from.begin()];
    const Point corner = layout.corners[edge.to];
    content += arrow("buffer", edge.through, {corner.x + port.x, corner.y + port.y}, port.y);
  }
  const double width = layout.width + 2 * kMargin;
  // A wide graph shrinks to fit, but not until its names are unreadable.
  return concat("<svg role=\"img\" aria-label=\"The stage graph\" viewBox=\"0 0 ",
                pair_text(width, layout.height + 2 * kMargin),
                "\" style=\"max-width:", fixed(width, 0), "px;min-width:", fixed(0.7 * width, 0),
                "px\">\n",
                "<marker id=\"tip\" viewBox=\"0 0 8 8\" refX=\"7\" refY=\"4\" markerWidth=\"5\" "
                "markerHeight=\"5\" orient=\"90\"><path d=\"M0 0 8 4 0 8z\"/></marker>\n",
                moved({kMargin, kMargin}, content), "</svg>\n");
}

}  // namespace bromide::page
