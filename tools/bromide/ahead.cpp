// The commands that run nothing: `schedule`, `compile` and `inspect`.
#include "compile/ahead.h"

#include "compile/inspect.h"
#include "compile/library.h"
#include "frontend/text/print.h"
#include "page/schedule_page.h"
#include "report.h"
#include "runtime/bundle_file.h"
#include "settings.h"
#include "support/files.h"
#include "support/text.h"

namespace bromide::cli {

void print_schedule(const Request& request) {
  Progress progress;
  const Target target = only_target(request);
  const compile::Options options = compiler_options(request, progress);
  const text::Document algorithm = read_algorithm(request);
  compile::Report report;
  FileTransaction files;
  ir::Schedule schedule;
  if (request.html.empty()) {
    schedule =
        compile::choose_schedule(algorithm.pipeline, algorithm.schedule, target, options, &report);
  } else {
    const compile::Explanation explanation =
        compile::explain_schedule(algorithm.pipeline, algorithm.schedule, target, options, report);
    files.write(request.html, page::schedule_page(algorithm.pipeline, explanation));
    schedule = explanation.schedule;
  }
  const std::string text = text::print_schedule(schedule, algorithm.pipeline);
  progress.show("");
  if (request.output.empty()) {
    print(text);
  } else {
    files.write(request.output, text);
  }
  if (!request.report.empty()) files.write(request.report, report_json(report));
  flush_output();
  files.commit();
}

void compile_pipeline(const Request& request) {
  if (request.emit != "bundle" && request.emit != "source" && request.emit != "library" &&
      request.emit != "app") {
    throw UsageError(concat("--emit is bundle, source, library or app, not '", request.emit, "'."));
  }
  if (!request.function.empty() && request.emit != "library" && request.emit != "app") {
    throw UsageError("--function names a library's entry point. Add --emit library or app.");
  }
  if (file_exists(request.output) && real_path(request.output) == real_path(request.pipeline)) {
    throw UsageError(
        concat("-o would replace the pipeline '", request.pipeline, "'. Choose another name."));
  }
  Progress progress;
  const std::vector<Target> targets = targets_of(request);
  compile::Options options = compiler_options(request, progress);
  const bool is_for_android = !targets.empty() && targets[0].os == Target::Android;
  options.builds_cpu_code = request.emit != "app" && !(request.emit == "library" && is_for_android);
  const auto [pipeline, schedule] = read_algorithm(request);
  compile::Report report;
  FileTransaction files;
  std::vector<compile::OutputFile> contents;
  if (request.emit == "source") {
    contents = compile::emit_sources(pipeline, schedule, targets, options, &report);
  } else {
    const rt::Bundle bundle =
        compile::compile_bundle(pipeline, schedule, targets, options, &report);
    if (request.emit == "bundle") files.write(request.output, rt::encode_bundle(bundle));
    if (request.emit == "app") contents = compile::emit_app(bundle, {.function = request.function});
    if (request.emit == "library")
      contents = compile::emit_library(bundle, {.function = request.function});
  }
  if (request.emit != "bundle") make_folders(request.output);
  for (const compile::OutputFile& file : contents)
    files.write(join_path(request.output, file.name), file.bytes);
  if (!request.report.empty()) files.write(request.report, report_json(report));
  files.commit();
}

void inspect_bundle(const Request& request) {
  const compile::Inspection inspection = compile::inspect(rt::read_bundle_file(request.pipeline));
  print(inspection.text);
  if (inspection.damaged == 0) return;
  throw FileError(concat("'", request.pipeline, "' is damaged: ", inspection.damaged,
                         " of its parts fail their checksums. Compile it again."));
}

}  // namespace bromide::cli
