#include "random/trial.h"

#include <bromide/error.h>

#include <cstdio>

#include "compile/jit.h"
#include "frontend/text/parse.h"
#include "random/generators.h"
#include "reference/compare.h"
#include "support/files.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

constexpr int kMostSchedules = 10;
constexpr int kCallsPerSchedule = 2;
// More than any tile, for schedules and bounds that need more of an input than is strictly read.
constexpr int kMargin = 40;

// A schedule, or a call under it, was turned down with a reason.
struct Refusal {
  std::string reason;
};

std::vector<CallArgument> argument_list(const reference::Arguments& arguments) {
  std::vector<CallArgument> list(arguments.inputs.begin(), arguments.inputs.end());
  for (const ir::Expr& value : arguments.params) {
    const Type type = value.type();
    list.push_back(type.is_float() ? CallArgument(*ir::as_float(value))
                   : type.is_int() ? CallArgument(value->index)
                                   : CallArgument(static_cast<uint64_t>(value->index)));
  }
  list.insert(list.end(), arguments.outputs.begin(), arguments.outputs.end());
  return list;
}

bool mentions(const std::exception& error, std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) {
    if (std::string_view(error.what()).find(word) != std::string_view::npos) return true;
  }
  return false;
}

// A drawn bound may be too small for reads that the schedule does away with.
ir::Pipeline without_bounds(ir::Pipeline pipeline) {
  for (ir::Func& func : pipeline.funcs) {
    for (ir::FuncDim& dim : func.dims) dim = {dim.var};
  }
  return pipeline;
}

class Trial {
 public:
  Trial(const TrialSettings& settings, uint64_t seed) : settings_(settings), seed_(seed) {}

  void run(Outcome& outcome) {
    if (!settings_.pipe.empty()) return run_text(read_file(settings_.pipe), false, false);
    const std::string algorithm = random_pipeline(seed_);
    save(algorithm);
    const ir::Pipeline pipeline = text::parse(algorithm).pipeline;
    const bool draws = settings_.is_written || (!settings_.is_automatic && seed_ % 4 != 0);
    for (; draws && outcome.refusals < kMostSchedules; ++outcome.refusals) {
      const RandomSchedule schedule =
          random_schedule(pipeline, seed_, outcome.refusals, settings_.target.has_gpu_feature());
      try {
        run_text(concat(algorithm, '\n', schedule.directives), true, schedule.has_conditions);
        outcome.directives = schedule.methods;
        return;
      } catch (const Refusal& refusal) {
        if (settings_.prints_refusals)
          std::fprintf(stderr, "%s\n",
                       concat("seed ", seed_, " refused: ", refusal.reason).c_str());
      }
    }
    outcome.is_automatic = true;
    run_text(algorithm, false, false);
  }

  std::string arguments_text;
  int compiler_setbacks = 0;

 private:
  void save(const std::string& source) const {
    if (!settings_.pipe.empty()) return;
    const std::string path = saved_case(settings_, seed_);
    write_file_atomically(path,
                          concat("# ", settings_.command, seed_, " --pipe ", path, '\n', source),
                          Durability::Unsynced);
  }

  void run_text(const std::string& source, bool may_be_illegal, bool has_conditions) {
    save(source);
    text::Document document = text::parse(source);
    if (settings_.is_automatic) give_large_estimates(document.pipeline, seed_);
    const ir::Precision precision =
        is_exact(seed_) ? ir::Precision::Strict : ir::Precision::Default;
    const compile::Jit jit(
        document.pipeline, document.schedule, settings_.target,
        {.precision = precision, .use_cache = false, .message = [&](auto, const std::string& text) {
           compiler_setbacks += text.starts_with("NVRTC") ? 1 : 0;
         }});
    for (int round = 0; round < kCallsPerSchedule; ++round) {
      RandomCall call;
      try {
        call = make_call(jit, round);
      } catch (const CompileError& error) {
        if (may_be_illegal && !mentions(error, {"kernel compiler", "NVRTC", "OpenCL"}))
          throw Refusal{error.what()};
        throw;
      } catch (const RuntimeError& error) {
        if (has_conditions && !mentions(error, {"CUDA", "OpenCL"})) throw Refusal{error.what()};
        // The documented limit on launches, which a parallel loop deep in serial ones can reach.
        if (may_be_illegal && mentions(error, {"steps on the host"})) throw Refusal{error.what()};
        throw;
      }
      judge(without_bounds(document.pipeline), call, precision);
    }
  }

  RandomCall make_call(const compile::Jit& jit, int round) {
    for (int margin = 0;; margin = kMargin) {
      RandomCall call = random_call(jit.pipeline(), seed_, round, margin);
      arguments_text = call.describe(jit.pipeline());
      try {
        jit.call(argument_list(call.arguments));
        for (const RawBuffer& output : call.arguments.outputs) output.host();
        return call;
      } catch (const RuntimeError& error) {
        if (margin > 0 || !mentions(error, {"'in1'", "'in2'"})) throw;
      }
    }
  }

  void judge(const ir::Pipeline& pipeline, RandomCall& call, ir::Precision precision) const {
    const std::vector<RawBuffer>& outputs = call.arguments.outputs;
    reference::Arguments expected{call.arguments.inputs, call.arguments.params};
    if (precision == ir::Precision::Strict) {
      for (const RawBuffer& output : outputs) expected.outputs.push_back(output.copy());
      // The copies' elements are all overwritten, as no generated output uses undef.
      reference::evaluate(pipeline, expected);
      for (size_t i = 0; i < outputs.size(); ++i) {
        const auto mismatch =
            reference::compare(concat("output ", i), expected.outputs[i], outputs[i], {0, 0});
        if (mismatch) throw Error(mismatch->message());
      }
    } else if (const auto found = reference::check(pipeline, expected, outputs); !found.empty()) {
      throw Error(found[0].message());
    }
    if (call.wrote_outside()) throw Error("memory around an output was written");
    const std::string log =
        settings_.driver_log.empty() ? "" : try_read_file(settings_.driver_log).value_or("");
    if (!log.empty()) throw Error(concat("the driver reports: ", log.substr(0, 600)));
  }

  const TrialSettings& settings_;
  uint64_t seed_;
};

}  // namespace

std::string saved_case(const TrialSettings& settings, uint64_t seed) {
  return join_path(settings.folder, concat(seed, ".pipe"));
}

Outcome run_trial(const TrialSettings& settings, uint64_t seed) {
  Outcome outcome;
  Trial trial(settings, seed);
  try {
    trial.run(outcome);
    outcome.compiler_setbacks = trial.compiler_setbacks;
    if (settings.pipe.empty()) remove_tree(saved_case(settings, seed));
  } catch (const std::exception& error) {
    outcome.failure = concat(error.what(), "\nwith ", trial.arguments_text);
  }
  return outcome;
}

}  // namespace bromide::testing
