#include "plugins/run.h"

#include <bromide/error.h>

#include <algorithm>

#include "frontend/text/parse.h"
#include "frontend/text/print.h"
#include "plugins/func_infos.h"
#include "plugins/registry.h"
#include "support/large_stack.h"
#include "support/text.h"

namespace bromide::plugins {
namespace {

/// Bromide's side of a request.
struct Host {
  const Choice& choice;
  std::string schedule;
  std::vector<std::string> sentences;

  static Host& of(const bromide_schedule_request* request) {
    return *static_cast<Host*>(request->host);
  }

  static const char* option(const bromide_schedule_request* request, const char* name) {
    const auto& options = of(request).choice.options;
    const auto found = options.find(name != nullptr ? name : "");
    return found == options.end() ? nullptr : found->second.c_str();
  }

  static void write(const bromide_schedule_request* request, const char* text) {
    if (text != nullptr) of(request).schedule += text;
  }

  static void say(const bromide_schedule_request* request, const char* text) {
    if (text != nullptr) of(request).sentences.emplace_back(text);
  }
};

const char* name_of(ir::Dialect dialect) {
  return dialect == ir::Dialect::Cpu ? "cpu" : dialect == ir::Dialect::Cuda ? "cuda" : "opencl";
}

const char* name_of(ir::Precision precision) {
  switch (precision) {
    case ir::Precision::Strict: return "strict";
    case ir::Precision::Tf32: return "tf32";
    case ir::Precision::F16: return "f16";
    case ir::Precision::Default: break;
  }
  return "default";
}

void ask(bromide_autoscheduler plugin, Host& host, const std::string& pipeline,
         const FuncInfos& funcs, const std::string& target, const autoschedule::Options& options) {
  const ir::DeviceProfile& device = options.device;
  const bromide_schedule_request request{.version = BROMIDE_AUTOSCHEDULER_VERSION,
                                         .pipeline = pipeline.c_str(),
                                         .func_count = static_cast<int32_t>(funcs.list().size()),
                                         .funcs = funcs.list().data(),
                                         .target = target.c_str(),
                                         .backend = name_of(device.dialect),
                                         .precision = name_of(options.precision),
                                         .multiprocessors = device.multiprocessors,
                                         .warp_size = device.warp_size,
                                         .max_block_threads = device.max_block_threads,
                                         .max_shared_bytes = device.max_shared_bytes,
                                         .cpu_cores = device.cpu_cores,
                                         .cpu_vector_bytes = device.cpu_vector_bytes,
                                         .cpu_cache_bytes = device.cpu_cache_bytes,
                                         .option = &Host::option,
                                         .write = &Host::write,
                                         .say = &Host::say,
                                         .host = &host};
  const int status = plugin(&request);
  if (status == 0) return;
  throw CompileError(concat(
      "the autoscheduler '", host.choice.name, "' failed: ",
      host.sentences.empty() ? concat("it returned ", status, '.') : join(host.sentences, " ")));
}

}  // namespace

autoschedule::Result schedule(const Choice& choice, const ir::Pipeline& pipeline,
                              const ir::Schedule& pinned, const std::string& target,
                              const autoschedule::Options& options) {
  const bromide_autoscheduler plugin = find(choice.name);
  const bool is_complete = std::ranges::count(pinned, "when", &ir::Directive::method) != 0;
  if (plugin == nullptr || is_complete) return autoschedule::schedule(pipeline, pinned, options);

  autoschedule::Result result{.schedule = pinned};
  on_large_stack([&] {
    analysis::Estimator estimate(pipeline, options.estimates);
    const autoschedule::Draft draft(pipeline, pinned, options);
    Host host{choice};
    ask(plugin, host, text::print(pipeline, pinned), FuncInfos(draft, estimate), target, options);
    for (ir::Directive& directive :
         text::parse_schedule(host.schedule, pipeline, concat("<from ", choice.name, '>'))) {
      // Variants and wrappers leave the Func that they are called on as it is.
      constexpr std::string_view kHarmless[] = {"when", "otherwise", "in", "clone_in"};
      if (draft.is_settled(directive.func) &&
          std::ranges::count(kHarmless, directive.method) == 0) {
        ir::fail_at(directive.location,
                    concat("'", directive.func,
                           "' is pinned by the user's directives. An "
                           "autoscheduler must skip the Funcs that have is_pinned set."));
      }
      result.schedule.push_back(std::move(directive));
    }
    result.notes = std::move(host.sentences);
  });
  return result;
}

}  // namespace bromide::plugins
