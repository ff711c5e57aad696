// The calls of bromide.Program.
#include <bromide/tune.h>
#include <nanobind/stl/tuple.h>

#include "invocation.h"
#include "tune/session/subject.h"

namespace bromide::python {
namespace {

using Kind = ProgramParameter::Kind;

/// A call that has been started. Its buffers keep their arrays alive even if this is dropped.
struct Started {
  nb::object program;
  std::unique_ptr<Invocation> invocation;
  Event event;
};

nb::object call(Callee& callee, const nb::args& positional, const nb::kwargs& named) {
  Invocation invocation(callee, positional, named);
  invocation.run();
  issue_warnings();
  return invocation.result();
}

Started* start(nb::handle_t<Callee> program, const nb::tuple& positional, const nb::dict& named) {
  auto invocation = std::make_unique<Invocation>(nb::cast<Callee&>(program), positional, named);
  Event event = invocation->start();
  issue_warnings();
  return new Started{nb::borrow(program), std::move(invocation), std::move(event)};
}

nb::object finish(Started& started) {
  {
    const nb::gil_scoped_release released;
    started.event.wait();
  }
  return started.invocation->result();
}

using Timing = std::pair<double, std::vector<std::pair<std::string, double>>>;

Timing benchmark(Callee& callee, const nb::tuple& positional, const nb::dict& named,
                 double seconds) {
  Invocation invocation(callee, positional, named);
  invocation.make_outputs();
  invocation.wait_for_inputs();
  const nb::gil_scoped_release released;
  const auto& [jit, bundle] = invocation.code();
  const Program program = jit ? jit->program_for(invocation.arguments()) : bundle;
  if (!program.defined()) throw RuntimeError("the target 'reference' is not for timing.");
  const BenchmarkResult result = program.benchmark(invocation.arguments(), seconds);
  Timing timing{result.us_per_run, {}};
  for (const KernelTime& kernel : result.kernels)
    timing.second.emplace_back(kernel.label, kernel.us);
  return timing;
}

/// Each output's extents and strides, in the order of an array's axes.
auto output_layouts(Callee& callee, const nb::tuple& positional, const nb::dict& named) {
  std::vector<std::pair<std::vector<int>, std::vector<int64_t>>> layouts;
  for (const auto& shape : Invocation(callee, positional, named).output_shapes()) {
    auto& [extents, strides] = layouts.emplace_back();
    for (auto dim = shape.rbegin(); dim != shape.rend(); ++dim) {
      extents.push_back(dim->extent);
      strides.push_back(dim->stride);
    }
  }
  return layouts;
}

tune::Task task_of(Callee& callee, const nb::tuple& positional, const nb::dict& named) {
  if (!callee.source) {
    throw CompileError("a bundle cannot be tuned. Tune its pipeline, and compile that again.");
  }
  const Invocation invocation(callee, positional, named);
  invocation.wait_for_inputs();
  std::vector<int> extents = invocation.extents();
  if (const RawBuffer* output = invocation.arguments().back().buffer(); output && extents.empty()) {
    for (const Dimension& dim : output->shape()) extents.push_back(dim.extent);
  }
  const Source& source = *callee.source;
  const nb::gil_scoped_release released;
  return tune::Task(tune::pipeline_subject(source.frozen.pipeline, source.frozen.schedule,
                                           source.options, invocation.arguments(), extents));
}

nb::object number_of(const CallArgument& value, Type type) {
  switch (value.kind()) {
    case CallArgument::Kind::Real: return nb::cast(value.real());
    case CallArgument::Kind::Signed: return nb::cast(value.integer());
    case CallArgument::Kind::Unsigned:
      return type.is_bool() ? nb::cast(value.integer() != 0)
                            : nb::cast(static_cast<uint64_t>(value.integer()));
    default: return nb::none();
  }
}

auto signature(const Callee& callee) {
  std::vector<std::tuple<std::string, std::string, Type, int, nb::object>> all;
  for (const size_t index : callee.order) {
    const Callee::Slot& slot = callee.slots[index];
    const char* kind = slot.kind == Kind::Input    ? "input"
                       : slot.kind == Kind::Output ? "output"
                                                   : "scalar";
    all.emplace_back(slot.name, kind, slot.type, slot.rank,
                     number_of(slot.default_value, slot.type));
  }
  return all;
}

void load(Callee* self, const Path& path, const std::optional<Target>& target, bool cpu_first) {
  ProgramOptions options{.cpu_first = cpu_first, .notify = note_warning};
  if (target && !target->has_feature(Target::AutoDevice)) options.backend = backend_of(*target);
  new (self) Callee(Program::load(path.text, options));
}

DeviceInfo device_of(const Callee& callee) {
  const Callee::Code code = callee.code;
  const nb::gil_scoped_release released;
  return device_info(code.backend());
}

void prepare(const Callee& callee) {
  const Callee::Code code = callee.code;
  const nb::gil_scoped_release released;
  code.jit ? code.jit->compile() : code.bundle.prepare();
}

}  // namespace

void bind_programs(nb::module_& module) {
  nb::class_<Started>(module, "Started")
      .def("done", [](const Started& started) { return started.event.done(); })
      .def("finish", &finish);
  const nb::class_<tune::Task> opaque(module, "Task");
  nb::class_<Callee>(module, "Callee")
      .def(nb::init<Source, const Target&>())
      .def("__init__", &load)
      .def("__call__", &call,
           nb::sig("def __call__(self, *args: typing.Any, **named: typing.Any) -> typing.Any"))
      .def_ro("name", &Callee::name)
      .def("_signature", &signature)
      .def("_device", &device_of)
      .def("_prepare", &prepare)
      .def("_start", &start)
      .def("_benchmark", &benchmark)
      .def("_output_layouts", &output_layouts)
      .def("_task", &task_of)
      .def("_renew", &Callee::renew)
      .def("_settings", [](const Callee& callee) {
        return std::pair(callee.target, callee.source ? callee.source->options.database : "");
      });
}

}  // namespace bromide::python
