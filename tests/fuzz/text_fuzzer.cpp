// Any text is refused with a CompileError, or parses to something that survives printing. What
// follows a line "---" is a schedule for the pipeline before it.
#include <bromide/error.h>

#include <cstdio>
#include <cstdlib>

#include "frontend/text/parse.h"
#include "frontend/text/print.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bromide;
  constexpr std::string_view kDivider = "\n---\n";
  const std::string_view all(reinterpret_cast<const char*>(data), size);
  const size_t divider = all.find(kDivider);
  text::Document document;
  try {
    document = text::parse(all.substr(0, divider));
  } catch (const CompileError&) {
    return 0;
  }
  const auto require = [](bool holds, const std::string& printed) {
    if (holds) return;
    std::fprintf(stderr, "This parses to something else than was printed:\n%s\n", printed.c_str());
    std::abort();
  };
  const std::string printed = text::print(document.pipeline, document.schedule);
  const text::Document again = text::parse(printed);
  require(again.pipeline == document.pipeline && again.schedule == document.schedule, printed);

  if (divider == std::string_view::npos) return 0;
  ir::Schedule schedule;
  try {
    schedule = text::parse_schedule(all.substr(divider + kDivider.size()), document.pipeline);
  } catch (const CompileError&) {
    return 0;
  }
  const std::string directives = text::print_schedule(schedule, document.pipeline);
  require(text::parse_schedule(directives, document.pipeline) == schedule, directives);
  return 0;
}
