// The page that `bromide schedule --html` writes. It holds no script and loads nothing.
#pragma once

#include "compile/explain.h"

namespace bromide::page {

std::string schedule_page(const ir::Pipeline& pipeline, const compile::Explanation& explanation);

/// The stage graph as an SVG element. Each group links to the page's element "group<position>".
std::string stage_graph(const std::vector<compile::GroupView>& groups);

/// For HTML and SVG, in text or in a quoted attribute.
std::string escaped(std::string_view text);
std::string time_text(double microseconds);
/// The style sheet's class for a stage.
const char* class_of(compile::StageView::Place place);

}  // namespace bromide::page
