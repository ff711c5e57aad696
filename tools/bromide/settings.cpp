#include "settings.h"

#include <algorithm>
#include <charconv>

#include "io/arrays/source.h"
#include "plugins/registry.h"
#include "support/files.h"
#include "support/text.h"

namespace bromide::cli {
namespace {

bool names_schedule_file(const Request& request) {
  return !request.schedule.empty() && request.schedule != "auto" && request.schedule != "fill";
}

bool has(const std::vector<std::string>& words, std::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

void add_dumps(const Request& request, Progress& progress, compile::Options& options) {
  const std::vector<std::string_view> known = compile::dump_names();
  for (const std::string& pass : request.dumps) {
    if (pass == "all" || std::find(known.begin(), known.end(), pass) != known.end()) continue;
    throw UsageError(
        concat("--dump: there is no pass '", pass, "'. Choose all, ", join(known, ", "), "."));
  }
  if (request.dumps.empty()) return;
  options.dump = [&request, &progress](std::string_view pass, const std::string& text) {
    if (has(request.dumps, "all") || has(request.dumps, pass))
      progress.say(concat("// After ", pass, '\n', text));
  };
}

void choose_autoscheduler(const Request& request, compile::Options& options) {
  options.autoscheduler.name = request.autoscheduler;
  for (const std::string& option : request.autoscheduler_options) {
    const size_t equals = option.find('=');
    if (equals == std::string::npos || equals == 0)
      throw UsageError(concat("--autoscheduler-option takes NAME=VALUE, not '", option, "'."));
    options.autoscheduler.options[option.substr(0, equals)] = option.substr(equals + 1);
  }
  if (plugins::find(request.autoscheduler) == nullptr && !request.autoscheduler_options.empty())
    throw UsageError("Bromide's own autoscheduler takes no options. Add --autoscheduler NAME.");
  // Whoever names an autoscheduler wants it to run, even if there are directives.
  if (!request.autoscheduler.empty() && options.scheduling == compile::Scheduling::Default)
    options.scheduling = compile::Scheduling::Fill;
}

std::map<std::string, int64_t> named_sizes(const char* flag,
                                           const std::vector<std::string>& given) {
  std::map<std::string, int64_t> sizes;
  for (const std::string& text : given) {
    const size_t equals = text.rfind('=');
    const char* end = text.data() + text.size();
    int size = -1;
    if (equals == std::string::npos ||
        std::from_chars(text.data() + equals + 1, end, size).ptr != end || size < 0) {
      throw UsageError(
          concat(flag, " takes a name and a size, such as batch=8, not '", text, "'."));
    }
    sizes[text.substr(0, equals)] = size;
  }
  return sizes;
}

void add_estimates(const Request& request, ir::Pipeline& pipeline) {
  std::vector<std::string> known;
  for (const ir::Input& input : pipeline.inputs) {
    for (const ir::BufferDim& dim : input.dims) {
      if (dim.extent && dim.extent.op() == ir::Op::Size && !has(known, dim.extent->name))
        known.push_back(dim.extent->name);
    }
  }
  for (const auto& size : named_sizes("--estimate", request.estimates)) {
    if (!has(known, size.first)) {
      throw UsageError(concat("--estimate: there is no size '", size.first, "'; the sizes are: ",
                              known.empty() ? "none" : join(known, ", "), "."));
    }
    std::erase_if(pipeline.size_estimates,
                  [&](const ir::SizeEstimate& old) { return old.name == size.first; });
    pipeline.size_estimates.push_back({size.first, size.second});
  }
}

}  // namespace

bool is_bundle(const Request& request) { return io::extension_of(request.pipeline) == ".bundle"; }

text::Document read_algorithm(const Request& request) {
  if (is_bundle(request)) {
    throw UsageError(concat("'", request.pipeline, "' is compiled already. Give the .pipe file."));
  }
  if (!request.dims.empty() && io::extension_of(request.pipeline) != ".onnx")
    throw UsageError("--dim is for .onnx files. Write the sizes in the pipeline instead.");
  const text::NetworkSettings networks{precision_of(request) == ir::Precision::F16,
                                       named_sizes("--dim", request.dims)};
  auto [pipeline, schedule] = text::load(request.pipeline, networks);
  add_estimates(request, pipeline);
  if (pipeline.name.empty()) {
    const std::string file = file_name_of(request.pipeline);
    pipeline.name = file.substr(0, file.rfind('.'));
  }
  if (names_schedule_file(request)) schedule = text::load_schedule(request.schedule, pipeline);
  return {std::move(pipeline), std::move(schedule)};
}

std::vector<Target> targets_of(const Request& request) {
  if (request.targets.empty()) return {get_default_target()};
  std::vector<Target> targets;
  for (const std::string& name : request.targets) {
    try {
      targets.emplace_back(name);
    } catch (const CompileError& error) {
      throw UsageError(concat("--target: ", error.what()));
    }
  }
  return targets;
}

Target only_target(const Request& request) {
  if (request.targets.size() > 1) throw UsageError("only 'compile' takes more than one --target.");
  return targets_of(request)[0];
}

ir::Precision precision_of(const Request& request) {
  if (request.precision.empty() || request.precision == "default") return ir::Precision::Default;
  if (request.precision == "strict") return ir::Precision::Strict;
  if (request.precision == "tf32") return ir::Precision::Tf32;
  if (request.precision == "f16") return ir::Precision::F16;
  throw UsageError(
      concat("--precision is strict, default, tf32 or f16, not '", request.precision, "'."));
}

compile::Options compiler_options(const Request& request, Progress& progress) {
  compile::Options options;
  if (request.schedule == "auto") options.scheduling = compile::Scheduling::Auto;
  if (request.schedule == "fill") options.scheduling = compile::Scheduling::Fill;
  choose_autoscheduler(request, options);
  options.precision = precision_of(request);
  options.database = request.database;
  options.program.profile = request.profile;
  options.program.notify = [&progress](const std::string& text) {
    progress.say("bromide: note: " + text);
  };
  options.message = [&progress](compile::Severity severity, const std::string& text) {
    progress.say(
        concat("bromide: ", severity == compile::Severity::Note ? "note: " : "warning: ", text));
  };
  options.progress = [&progress](std::string_view stage, int done, int total) {
    progress.show(stage == "schedule" ? "Scheduling"
                  : stage == "lower"  ? "Lowering"
                  : done < total      ? concat("Compiling: ", done, " of ", total, " kernels done")
                                      : "Working");
  };
  add_dumps(request, progress, options);
  return options;
}

std::vector<int> size_of(const Request& request) {
  std::vector<int> size;
  const char* end = request.size.data() + request.size.size();
  for (const char* next = request.size.data(); next != end;) {
    const bool is_separated = size.empty() || *next++ == 'x';
    int extent = 0;
    const auto [stop, error] = std::from_chars(next, end, extent);
    if (!is_separated || error != std::errc() || extent < 0) {
      throw UsageError(
          concat("--size takes sizes such as 640x480 or 640x480x3, not '", request.size, "'."));
    }
    size.push_back(extent);
    next = stop;
  }
  return size;
}

}  // namespace bromide::cli
