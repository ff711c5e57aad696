#include "page/schedule_page.h"

#include <algorithm>

#include "frontend/text/expression_printer.h"
#include "frontend/text/print.h"
#include "support/decimals.h"
#include "support/text.h"

namespace bromide::page {
namespace {

using compile::Explanation;
using compile::GroupView;
using Place = compile::StageView::Place;

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1f2328; --dim: #59636e; --line: #d1d9e0; --page: #fff;
  --well: #f6f8fa; --root: #0b5cad; --block: #bfe3ff; --thread: #ffe2a8;
  --code: 12px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace }
@media (prefers-color-scheme: dark) { :root { --ink: #e6edf3; --dim: #9198a1; --line: #3d444d;
  --page: #151b23; --well: #0d1117; --root: #3b82d6; --block: #17425f; --thread: #5e4613 } }
* { box-sizing: border-box }
body { margin: 0; color: var(--ink); background: var(--page); font: 14px/1.45 system-ui, sans-serif }
header { padding: 14px 24px; border-bottom: 1px solid var(--line) }
h1 { margin: 0; font-size: 20px; overflow-wrap: anywhere }
h2 { margin: 0 0 6px; font-size: 16px; overflow-wrap: anywhere }
h3, summary { margin: 14px 0 6px; font-size: 13px; font-weight: 600 }
p { margin: 2px 0; color: var(--dim) }
a { color: var(--root); text-decoration: none }
figure { margin: 0; padding: 14px 24px 24px; overflow: auto; background: var(--well) }
figcaption { position: sticky; left: 0; display: flex; flex-wrap: wrap; gap: 4px 16px;
  margin-bottom: 18px; color: var(--dim); font-size: 12px }
figcaption i { display: inline-block; width: 18px; height: 12px; margin-right: 6px;
  vertical-align: -1px; border: 1px solid var(--dim); border-radius: 4px; background: var(--fill) }
svg { display: block; margin: auto; font: var(--code) }
rect { fill: var(--fill, var(--page)); stroke: var(--dim); stroke-width: 0.7 }
.root { --fill: var(--root) } .block { --fill: var(--block) } .thread { --fill: var(--thread) }
.inline { --fill: var(--page) } .elsewhere { --fill: var(--well); stroke-dasharray: 3 3; border-style: dashed }
.card { stroke: var(--edge, var(--line)); stroke-width: 2 }
a:hover .card { stroke: var(--dim) }
.input { stroke: var(--ink); stroke-width: 1.2 }
.name { fill: var(--ink); text-anchor: middle } .dim { fill: var(--dim) } .on-root { fill: #fff }
.read { fill: none; stroke: var(--dim) }
.buffer { fill: none; stroke: var(--root); stroke-width: 1.5; marker-end: url(#tip) }
marker { fill: var(--root) }
aside { display: flex; flex-direction: column; min-width: 0; min-height: 0 }
nav { flex: none; padding: 0 24px 10px; border-bottom: 1px solid var(--line); overflow: auto }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th { position: sticky; top: 0; padding-top: 12px; background: var(--page); color: var(--dim);
  font-size: 12px; font-weight: 500 }
th, td { padding-right: 14px; text-align: left; white-space: nowrap; line-height: 26px }
td a { display: block; max-width: 16em; overflow: hidden; text-overflow: ellipsis;
  font-weight: var(--row, 400) }
.number { text-align: right }
.share { width: 30% } .share div { height: 8px; border-radius: 4px; background: var(--root) }
article { display: none; padding: 16px 24px 24px; overflow: auto; outline: none }
article:target, aside:not(:has(:target)) .first { display: block }
summary { cursor: pointer; overflow-wrap: anywhere }
pre { margin: 0; padding: 10px 12px; border-radius: 6px; background: var(--well); font: var(--code);
  line-height: 1.5; overflow: auto }
pre.directives { white-space: pre-wrap; overflow-wrap: anywhere }
pre div { padding-left: 2em; text-indent: -2em }
@media screen and (min-width: 900px) {
  body { display: grid; height: 100vh; grid-template: auto minmax(0, 1fr) / minmax(0, 1fr) minmax(0, 1fr) }
  header { grid-column: span 2 } aside { border-left: 1px solid var(--line) } nav { max-height: 40% }
}
</style>
)";

double microseconds_of(const GroupView& group) {
  return group.forecast ? group.forecast->microseconds : 0;
}

std::string counted(size_t count, const char* thing) {
  return concat(count, ' ', thing, count == 1 ? "" : "s");
}

std::string header(const ir::Pipeline& pipeline, const Explanation& explanation) {
  size_t kernels = 0;
  size_t unknown = 0;
  double total = 0;
  for (const GroupView& group : explanation.groups) {
    kernels += group.kernels.size();
    unknown += group.forecast ? 0 : group.kernels.size();
    total += microseconds_of(group);
  }
  std::string html = concat("<header><h1>", escaped(pipeline.name), "</h1><p>",
                            counted(kernels, "kernel"), " for ", escaped(explanation.target));
  if (unknown < kernels) {
    html += concat(" · ", time_text(total), " predicted at the estimated sizes",
                   unknown > 0 ? concat(", not counting ", counted(unknown, "kernel")) : "");
  }
  html += " · <a href=\"#schedule\">whole schedule</a></p>\n";
  if (explanation.condition) {
    text::ExpressionPrinter spell(pipeline, {});
    const std::string lets = spell.lets_for({&explanation.condition, 1});
    html += concat("<p>Shown for ", escaped(lets + spell(explanation.condition)),
                   ". Other values have kernels of their own.</p>\n");
  }
  for (const std::string& note : explanation.notes) html += concat("<p>", escaped(note), "</p>\n");
  return html + "</header>\n";
}

std::string legend(bool is_gpu) {
  const std::pair<Place, const char*> meanings[] = {
      {Place::Root, "stored whole"},
      {Place::Block, is_gpu ? "for each block" : "for each tile"},
      {Place::Thread, is_gpu ? "for each thread" : "for each vector"},
      {Place::Inline, "inlined"},
      {Place::Elsewhere, "read from memory"}};
  return concat("<figcaption>",
                join(meanings, "",
                     [](const auto& meaning) {
                       return concat("<span><i class=\"", class_of(meaning.first), "\"></i>",
                                     meaning.second, "</span>");
                     }),
                "</figcaption>\n");
}

std::string table(const std::vector<GroupView>& groups, double longest) {
  std::string html =
      "<nav><table><tr><th class=\"number\">#<th>Stores<th class=\"number\">Kernels"
      "<th class=\"number\">Predicted<th class=\"share\"><th>Limited by\n";
  for (size_t i = 0; i < groups.size(); ++i) {
    const GroupView& group = groups[i];
    html += concat("<tr><td class=\"number\">", i + 1, "<td><a href=\"#group", i, "\">",
                   escaped(group.stages.back().name), "</a><td class=\"number\">",
                   group.kernels.size(), "<td class=\"number\">");
    html += group.forecast
                ? concat(time_text(group.forecast->microseconds),
                         "<td class=\"share\"><div style=\"width:",
                         fixed(std::max(1.0, 100 * group.forecast->microseconds / longest), 0),
                         "%\"></div><td>", escaped(group.forecast->limit), '\n')
                : "–<td><td>–\n";
  }
  return html + "</table></nav>\n";
}

// An element for each line, so that a long one wraps with an indent.
std::string directives(const ir::Schedule& schedule, const ir::Pipeline& pipeline) {
  const std::string text = text::print_schedule(schedule, pipeline);
  std::string html = "<pre class=\"directives\">";
  // The first line names the format's version.
  for (size_t start = text.find('\n') + 1, end = 0;
       (end = text.find('\n', start)) != std::string::npos; start = end + 1)
    html += concat("<div>", escaped(text.substr(start, end - start)), "</div>");
  return html + "</pre>\n";
}

// Marks the card and the row of the group whose details are shown.
std::string highlights(size_t groups, size_t first) {
  std::string shown = concat("body:not(:has(:target)) [href=\"#group", first, "\"]");
  for (size_t i = 0; i < groups; ++i)
    shown += concat(",\nbody:has(#group", i, ":target) [href=\"#group", i, "\"]");
  return concat("<style>\n", shown, " { --edge: var(--root); --row: 700 }\n</style>\n");
}

std::string details(const ir::Pipeline& pipeline, const GroupView& group, size_t position,
                    bool is_first) {
  const compile::StageView& root = group.stages.back();
  std::string html =
      concat("<article id=\"group", position, is_first ? "\" class=\"first" : "", "\"><h2>#",
             position + 1, " · ", escaped(root.name), "</h2><p>", escaped(root.shape), " · ");
  html += group.forecast ? concat(time_text(group.forecast->microseconds),
                                  " predicted, limited by ", escaped(group.forecast->limit))
                         : "no prediction, as the cost model did not choose its loops";
  html += "</p>\n";
  if (!group.directives.empty())
    html += "<h3>Directives</h3>" + directives(group.directives, pipeline);
  for (const compile::KernelView& kernel : group.kernels) {
    html +=
        concat(group.kernels.size() == 1 ? "<details open>" : "<details>", "<summary>Source of ",
               escaped(kernel.label), " · ",
               kernel.on_device ? counted(kernel.threads, "thread") + " in a block" : "on the CPU",
               "</summary><pre>", escaped(kernel.source), "</pre></details>\n");
  }
  return html + "</article>\n";
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    const bool is_special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    out += is_special ? concat("&#", static_cast<int>(letter), ';') : std::string(1, letter);
  }
  return out;
}

std::string time_text(double microseconds) {
  if (microseconds >= 10000) return fixed(microseconds / 1000, 1) + " ms";
  return fixed(microseconds, microseconds < 100 ? 1 : 0) + " µs";
}

const char* class_of(Place place) {
  constexpr const char* kClasses[] = {"elsewhere", "inline", "thread", "block", "root"};
  return kClasses[static_cast<int>(place)];
}

std::string schedule_page(const ir::Pipeline& pipeline, const Explanation& explanation) {
  const std::vector<GroupView>& groups = explanation.groups;
  const auto slowest =
      static_cast<size_t>(std::ranges::max_element(groups, {}, microseconds_of) - groups.begin());
  std::string html =
      concat(kHead, highlights(groups.size(), slowest), "<title>", escaped(pipeline.name),
             ": schedule</title>\n", header(pipeline, explanation), "<figure>",
             legend(explanation.is_gpu), stage_graph(groups), "</figure>\n<aside>",
             table(groups, groups.empty() ? 0 : microseconds_of(groups[slowest])));
  for (size_t i = 0; i < groups.size(); ++i) html += details(pipeline, groups[i], i, i == slowest);
  return concat(html, "<article id=\"schedule\"><h2>The whole schedule</h2>",
                directives(explanation.schedule, pipeline), "</article></aside>\n</html>\n");
}

}  // namespace bromide::page
