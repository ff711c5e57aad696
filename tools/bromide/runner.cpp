#include "runner.h"

#include <bromide/trace.h>

#include "compile/inspect.h"
#include "settings.h"
#include "support/byte_count.h"
#include "support/text.h"

namespace bromide::cli {

Runner::Runner(const Request& request, Progress& progress)
    : request_(request), progress_(progress) {
  const std::optional<uint64_t> limit = parse_bytes(request.device_memory);
  if (!request.device_memory.empty() && limit.value_or(0) == 0) {
    throw UsageError(concat("--device-memory takes a size such as 64M or 2G, not '",
                            request.device_memory, "'."));
  }
  if (!request.trace.empty()) start_trace();
  is_bundle(request) ? load_bundle() : load_algorithm();
  if (!limit) return;
  // With a GPU, the stages on the CPU are not limited.
  set_device_memory_limit(jit_ ? backend_of(jit_->target()) : program_.device().backend,
                          static_cast<int64_t>(*limit));
}

void Runner::load_algorithm() {
  const Target target = only_target(request_);
  compile::Options options = compiler_options(request_, progress_);
  text::Document algorithm = read_algorithm(request_);
  jit_ = std::make_unique<compile::Jit>(std::move(algorithm.pipeline),
                                        std::move(algorithm.schedule), target, std::move(options));
}

void Runner::load_bundle() {
  const Target target = only_target(request_);
  const char* needs_source = request_.check                          ? "--check"
                             : !request_.schedule.empty()            ? "--schedule"
                             : !request_.precision.empty()           ? "--precision"
                             : !request_.autoscheduler.empty()       ? "--autoscheduler"
                             : !request_.dumps.empty()               ? "--dump"
                             : target.has_feature(Target::Reference) ? "the target 'reference'"
                                                                     : nullptr;
  if (needs_source != nullptr) {
    throw UsageError(concat(
        needs_source, " needs the algorithm, which a bundle does not hold. Give the .pipe file."));
  }
  ProgramOptions options = compiler_options(request_, progress_).program;
  if (!target.has_feature(Target::AutoDevice)) options.backend = backend_of(target);
  compile::enable_source_fallback();
  program_ = Program::load(request_.pipeline, options);
}

const std::vector<ProgramParameter>& Runner::parameters() const {
  return jit_ ? jit_->parameters() : program_.parameters();
}

std::vector<RawBuffer> Runner::allocate_outputs(CallArguments arguments,
                                                const std::vector<int>& size) const {
  return jit_ ? jit_->allocate_outputs(arguments, size)
              : program_.allocate_outputs(arguments, size);
}

void Runner::load_precompiled() {
  if (!program_.defined() || !program_.supports_precompiled()) {
    progress_.say(
        "bromide: note: this target has no pre-compiled programs, so --pre-compiled is ignored.");
    return;
  }
  needs_precompiled_ = true;
  if (!file_exists(request_.precompiled)) return;
  std::string reason;
  needs_precompiled_ = !program_.set_precompiled(read_file(request_.precompiled), &reason);
  if (needs_precompiled_)
    progress_.say(concat("bromide: note: rebuilding '", request_.precompiled, "': ", reason));
}

void Runner::first_call(CallArguments arguments) {
  progress_.show("Starting");
  if (jit_) program_ = jit_->program_for(arguments);
  if (!request_.precompiled.empty()) load_precompiled();
  progress_.show("Running");
  call(arguments);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (parameters()[i].kind == ProgramParameter::Kind::Output) arguments[i].buffer()->host();
  }
  const std::chrono::duration<double, std::milli> spent = std::chrono::steady_clock::now() - start_;
  first_result_ms_ = spent.count();
  // The call may have needed a more general variant.
  if (jit_) program_ = jit_->program_for(arguments);
}

void Runner::call(CallArguments arguments) const {
  if (jit_) return jit_->call(arguments);
  program_.call(arguments);
}

compile::Report Runner::report() const {
  compile::Report report;
  if (jit_) {
    report = jit_->report();
  } else {
    compile::add_statistics(report, program_.statistics());
  }
  report.first_result_ms = first_result_ms_;
  return report;
}

void Runner::end_trace() {
  if (!request_.trace.empty()) trace_ = finish_trace();
}

void Runner::write_records(FileTransaction& files, const Measurement* measurement) const {
  if (!request_.report.empty()) files.write(request_.report, report_json(report(), measurement));
  if (needs_precompiled_) files.write(request_.precompiled, program_.precompiled());
  if (!request_.trace.empty())
    files.write(request_.trace, trace_.empty() ? finish_trace() : trace_);
}

}  // namespace bromide::cli
