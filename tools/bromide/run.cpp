// The commands `run` and `bench`.
#include <algorithm>
#include <chrono>

#include "batch.h"
#include "check.h"
#include "io/arrays/source.h"
#include "report.h"
#include "runner.h"
#include "settings.h"
#include "support/text.h"

namespace bromide::cli {
namespace {

using Kind = ProgramParameter::Kind;

std::string start_up_text(const compile::Report& report) {
  return concat("First result after ", fixed(report.first_result_ms, 1), " ms: schedule ",
                fixed(report.schedule_ms, 1), ", lower ", fixed(report.lower_ms, 1), ", compile ",
                fixed(report.compile_ms, 1), " (", report.compiled, " built), device ",
                fixed(report.device_init_ms, 1), ", load ", fixed(report.load_ms, 1), '\n');
}

std::string measurement_text(const Measurement& measurement) {
  const BenchmarkResult& times = measurement.times;
  std::string text =
      concat(pad_left("us", 12), "  launches     blocks  threads     shared  kernel\n");
  for (const KernelTime& kernel : times.kernels) {
    text += concat(pad_left(fixed(kernel.us, 1), 12), pad_left(concat(kernel.launches), 10),
                   pad_left(concat(kernel.blocks), 11), pad_left(concat(kernel.threads), 9),
                   pad_left(bytes_text(static_cast<double>(kernel.shared_bytes)), 11), "  ",
                   kernel.label, '\n');
  }
  text += concat(pad_left(fixed(times.us_per_run, 1), 12), "  in all (median; best ",
                 fixed(times.best_us_per_run, 1), "; ", times.runs, " runs)\n");
  const double limit = measurement.copy_bytes_per_second;
  if (limit <= 0 || times.us_per_run <= 0) return text;
  return concat(text, pad_left(fixed(measurement.argument_bytes / limit * 1e6, 1), 12),
                "  just to move the ", bytes_text(measurement.argument_bytes),
                " of inputs and outputs, at this device's ", fixed(limit / 1e9, 1), " GB/s\n");
}

class Execution {
 public:
  explicit Execution(const Request& request)
      : request_(request),
        size_(size_of(request)),
        runner_(request, progress_),
        call_(runner_.parameters(), runner_.pipeline()),
        output_files_(call_, request) {
    progress_.show("Reading the inputs");
    bind_inputs(call_, request);
  }

  void run() {
    refuse_unused_size();
    first_call();
    finish(nullptr);
    if (request_.outputs.empty() && request_.report.empty() && !request_.check &&
        !request_.profile) {
      progress_.say("bromide: note: the results were not kept. Add -o FILE.");
    }
  }

  void bench() {
    size_ = use_estimates(call_, request_, size_);
    first_call();
    runner_.end_trace();
    progress_.show("Measuring");
    const Measurement measurement = measure();
    const compile::Report report = runner_.report();
    progress_.show("");
    if (!request_.profile) print(concat(heading(report), start_up_text(report)));
    print(measurement_text(measurement));
    finish(&measurement);
  }

 private:
  void refuse_unused_size() const {
    if (size_.empty() || call_.pipeline == nullptr) return;
    for (const ir::Output& output : call_.pipeline->outputs) {
      if (output.dims.size() < call_.pipeline->find_func(output.func)->dims.size()) return;
      for (const ir::BufferDim& dim : output.dims) {
        if (!dim.extent) return;
      }
    }
    throw UsageError("--size has nothing to set: the pipeline declares the sizes of its outputs.");
  }

  void first_call() {
    call_.require_arguments();
    const std::vector<RawBuffer> buffers = runner_.allocate_outputs(call_.list(), size_);
    const std::vector<Argument*> outputs = call_.all(Kind::Output);
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i]->buffer = buffers[i];
    output_files_.check_formats();
    runner_.first_call(call_.list());
    if (request_.profile) {
      const compile::Report report = runner_.report();
      progress_.show("");
      print(concat(heading(report), start_up_text(report),
                   runner_.program().defined() ? runner_.program().profile() : ""));
    }
    // Before any timing, as further runs change outputs that a pipeline updates in place.
    if (request_.check) check();
  }

  std::string heading(const compile::Report& report) const {
    const auto buffers = [this](Kind kind) {
      std::vector<std::string> texts;
      for (const Argument& argument : call_.arguments) {
        if (argument.is(kind)) texts.push_back(io::describe(argument.buffer));
      }
      return join(texts, ", ");
    };
    return concat(file_name_of(request_.pipeline), ": ", buffers(Kind::Input), " -> ",
                  buffers(Kind::Output), "\nDevice: ", report.device, " (", report.target, ")\n");
  }

  void check() {
    const size_t elements = check_results(call_, request_, progress_);
    progress_.show("");
    print(concat("Check passed: ", elements, " elements agree with the reference.\n"));
  }

  Measurement measure() const {
    Measurement measurement;
    for (const Argument& argument : call_.arguments) {
      if (!argument.buffer.defined()) continue;
      measurement.argument_bytes += static_cast<double>(argument.buffer.number_of_elements()) *
                                    argument.buffer.type().bytes();
    }
    if (const Program& program = runner_.program(); program.defined()) {
      measurement.times = program.benchmark(call_.list(), request_.seconds);
      measurement.copy_bytes_per_second = measure_copy_bandwidth(program.device().backend);
      return measurement;
    }
    const auto start = std::chrono::steady_clock::now();
    runner_.call(call_.list());
    const std::chrono::duration<double, std::micro> spent =
        std::chrono::steady_clock::now() - start;
    measurement.times = {spent.count(), spent.count(), 1};
    return measurement;
  }

  void finish(const Measurement* measurement) {
    progress_.show("Writing the outputs");
    FileTransaction files;
    output_files_.write(files);
    runner_.write_records(files, measurement);
    flush_output();
    files.commit();
  }

  const Request& request_;
  std::vector<int> size_;
  Progress progress_;
  Runner runner_;
  Call call_;
  OutputFiles output_files_;
};

}  // namespace

void run_pipeline(const Request& request) {
  if (is_batch(request)) return run_batch(request);
  if (!request.more_inputs.empty()) {
    throw UsageError(concat("'", request.more_inputs[0],
                            "' belongs to no option. To run many files, give one -o FOLDER/."));
  }
  if (!request.format.empty())
    throw UsageError("--format is for an output folder; a file's name says its format.");
  Execution(request).run();
}

void bench_pipeline(const Request& request) {
  if (!(request.seconds > 0 && request.seconds <= 3600))
    throw UsageError("--seconds must be above 0 and at most 3600.");
  Execution(request).bench();
}

}  // namespace bromide::cli
