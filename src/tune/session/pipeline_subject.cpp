#include <bromide/error.h>

#include <algorithm>
#include <cmath>

#include "compile/call_class.h"
#include "compile/jit.h"
#include "frontend/text/print.h"
#include "plugins/registry.h"
#include "reference/compare.h"
#include "runtime/bundle_file.h"
#include "schedule/variants.h"
#include "support/large_stack.h"
#include "support/text.h"
#include "tune/records/advice.h"
#include "tune/session/subject.h"

namespace bromide::tune {
namespace {

using compile::Machine;
using Kind = rt::ArgumentInfo::Kind;

// The tolerances are those against the reference evaluator. Here both results have errors.
constexpr double kToleranceBetweenSchedules = 4;

compile::Options quiet(const compile::Options& given) {
  if (plugins::find(given.autoscheduler.name) != nullptr)
    throw CompileError("only Bromide's own autoscheduler can be tuned.");
  return {.scheduling = given.scheduling,
          .precision = given.precision,
          .check_output_tails = given.check_output_tails,
          .message = [](compile::Severity, const std::string&) {}};
}

class PipelineSubject final : public Subject {
 public:
  PipelineSubject(ir::Pipeline pipeline, ir::Schedule written, const compile::Options& options,
                  std::vector<CallArgument> arguments, const std::vector<int>& sizes)
      : pipeline_(std::move(pipeline)),
        written_(std::move(written)),
        options_(quiet(options)),
        driver_(pipeline_, written_, options_, unused_report_),
        interface_(driver_.interface()),
        classifier_(pipeline_, interface_, true) {
    if (!driver_.schedules()) {
      throw CompileError(concat("'", name(),
                                "' has a written schedule, so there is nothing to tune. Use "
                                "`--schedule auto` to discard it, or `--schedule fill` or "
                                "auto_schedule() to tune the Funcs that have no directives."));
    }
    arguments.resize(interface_.arguments.size());
    const std::vector<RawBuffer> outputs =
        compile::Jit(pipeline_, written_, get_host_target(), options_)
            .allocate_outputs(arguments, sizes);
    std::copy(outputs.begin(), outputs.end(), arguments.end() - std::ssize(outputs));
    buffers_.reserve(arguments.size());
    for (const CallArgument& argument : arguments) {
      const RawBuffer* buffer = argument.buffer();
      if (buffer != nullptr) buffers_.push_back(buffer->copy(buffer->storage_order()));
      arguments_.push_back(buffer != nullptr ? CallArgument(buffers_.back()) : argument);
    }
    require_estimated_sizes();
  }

  std::string name() const override {
    return pipeline_.name.empty() ? pipeline_.outputs[0].func : pipeline_.name;
  }

  Target target(const Target& wanted) const override {
    return wanted != Target() ? wanted : get_default_target();
  }

  Setting question(const Machine& machine) const override {
    return pipeline_question(pipeline_, driver_.pinned(), scheduling(machine));
  }

  std::vector<wire::Argument> arguments(const Machine& machine) const override {
    std::vector<reference::Tolerance> tolerances;
    on_large_stack([&] {
      tolerances = reference::output_tolerances(pipeline_, scheduling(machine).precision);
    });
    std::vector<wire::Argument> list;
    auto tolerance = tolerances.begin();
    for (const rt::ArgumentInfo& info : interface_.arguments) {
      const CallArgument& given = arguments_[list.size()];
      const bool is_input = info.kind == Kind::Input;
      list.push_back(
          info.kind == Kind::Scalar
              ? argument_of(given)
              : argument_of(*given.buffer(),
                            is_input ? wire::Argument::Role::Input : wire::Argument::Role::Output,
                            is_input));
      list.back().name = info.name;
      if (info.kind != Kind::Output) continue;
      list.back().tolerance = kToleranceBetweenSchedules * tolerance->relative;
      list.back().steps = tolerance++->steps;
    }
    return list;
  }

  autoschedule::Result decide(const Machine& machine, const autoschedule::Advisor& advisor,
                              uint64_t variation) const override {
    autoschedule::Options options = scheduling(machine);
    options.advisor = &advisor;
    options.variation = variation;
    options.usual_only = true;
    return autoschedule::schedule(pipeline_, driver_.pinned(), options);
  }

  wire::Candidate build(const Machine& machine, const autoschedule::Result& decided,
                        Compile compile) const override {
    rt::Bundle bundle = interface_;
    rt::BundleTarget& target = bundle.targets.emplace_back();
    target = {.target = machine.target.to_string(), .backend = machine.backend()};
    on_large_stack([&] {
      const schedule::Variant usual = schedule::split_variants(pipeline_, decided.schedule).front();
      const ir::Pipeline special = schedule::with_parameters(pipeline_, usual.parameters);
      compile::Variant variant = classifier_.classify(arguments_, machine.backend()).variant;
      variant.strips = false;
      compile::Report report;
      compile::add_variant(target,
                           compile::Driver(special, usual.directives, options_, report)
                               .emit(machine, usual.directives, variant),
                           compile::Batching::ForTuning);
    });
    compile(target.units);
    for (rt::ConstantData& constant : bundle.constants) constant.bytes = {};
    return {rt::encode_bundle(bundle)};
  }

  wire::Candidate as_reference(wire::Candidate candidate) const override {
    rt::Bundle bundle = rt::decode_bundle(candidate.bytes, nullptr, "the reference");
    bundle.constants = interface_.constants;
    return {rt::encode_bundle(bundle)};
  }

  void describe(const Machine& machine, const autoschedule::Advisor& advisor,
                Result& result) const override {
    autoschedule::Options options = scheduling(machine);
    options.advisor = &advisor;
    result.schedule = text::print_schedule(
        autoschedule::schedule(pipeline_, driver_.pinned(), options).schedule, pipeline_);
  }

 private:
  autoschedule::Options scheduling(const Machine& machine) const {
    return driver_.scheduling_options(
        machine, classifier_.classify(arguments_, machine.backend()).estimates);
  }

  // A pipeline with estimates has one schedule for every call, so that must be judged at those
  // sizes.
  void require_estimated_sizes() const {
    const Setting estimated = question({.target = get_host_target()});
    auto size = estimated.sizes.begin();
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (interface_.arguments[i].kind != Kind::Input) continue;
      const RawBuffer& input = *arguments_[i].buffer();
      const Setting expected{.sizes = {size, size + input.dimensions()}};
      size += input.dimensions();
      const double ratio = static_cast<double>(input.number_of_elements()) / expected.volume();
      if (ratio >= 0.49 && ratio <= 2.01) continue;
      throw CompileError(concat(
          "'", name(), "' is scheduled for its estimates, by which '", interface_.arguments[i].name,
          "' is ", join(expected.sizes, "x"), ", but here it is ",
          join(input.shape(), "x", [](const Dimension& dim) { return dim.extent; }),
          ". Tune at about the estimated sizes, or change or remove the estimates."));
    }
  }

  const ir::Pipeline pipeline_;
  const ir::Schedule written_;
  const compile::Options options_;
  compile::Report unused_report_;
  const compile::Driver driver_;
  const rt::Bundle interface_;
  const compile::Classifier classifier_;
  std::vector<RawBuffer> buffers_;
  std::vector<CallArgument> arguments_;
};

}  // namespace

std::shared_ptr<const Subject> pipeline_subject(ir::Pipeline pipeline, ir::Schedule written,
                                                const compile::Options& options,
                                                std::vector<CallArgument> arguments,
                                                const std::vector<int>& sizes) {
  return std::make_shared<PipelineSubject>(std::move(pipeline), std::move(written), options,
                                           std::move(arguments), sizes);
}

}  // namespace bromide::tune
