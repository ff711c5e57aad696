// Whole pipelines: reading, realizing, scheduling, writing and differentiating them.
#include <bromide/derivative.h>
#include <bromide/network.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include "arrays.h"
#include "compile/ahead.h"
#include "compile/library.h"
#include "frontend/dsl/thaw.h"
#include "frontend/text/print.h"
#include "page/schedule_page.h"
#include "runtime/bundle_file.h"
#include "source.h"
#include "support/files.h"

namespace bromide::python {
namespace {

using dsl::Access;
using Arrays = std::vector<Array>;
using Exprs = std::vector<Expr>;
using Ints = std::vector<int>;
using Options = std::map<std::string, std::string>;
using Parameters = std::vector<Parameter>;

std::vector<Argument> as_arguments(const Parameters& all) { return {all.begin(), all.end()}; }

Pipeline load(const Path& path, bool half, const std::map<std::string, int64_t>& sizes) {
  text::Document document;
  {
    const nb::gil_scoped_release released;
    document = text::load(path.text, {half, sizes});
  }
  if (document.pipeline.name.empty()) {
    const std::string file = file_name_of(path.text);
    document.pipeline.name = file.substr(0, file.rfind('.'));
  }
  return dsl::thaw(std::move(document)).pipeline;
}

void run(const dsl::Compiled& compiled, const Arrays& outputs) {
  std::vector<CallArgument> arguments = dsl::current_values(compiled.frozen);
  // Another thread may give the inputs new buffers meanwhile.
  std::vector<RawBuffer> inputs(arguments.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const RawBuffer* buffer = arguments[i].buffer()) arguments[i] = inputs[i] = *buffer;
  }
  for (const Array& output : outputs) arguments.emplace_back(output.buffer);
  const nb::gil_scoped_release released;
  compiled.jit->call(arguments);
}

Arrays realize(const Pipeline& pipeline, const Ints& sizes, const Target& target) {
  const auto compiled = dsl::compiled_for(*Access::state(pipeline), target, false);
  const Realization buffers = dsl::allocate_outputs(*compiled, sizes);
  Arrays outputs;
  for (size_t i = 0; i < buffers.size(); ++i) outputs.push_back({buffers[i]});
  run(*compiled, outputs);
  return outputs;
}

void compile_jit(const Pipeline& pipeline, const Target& target) {
  const auto compiled = dsl::compiled_for(*Access::state(pipeline), target, true);
  {
    const nb::gil_scoped_release released;
    compiled->jit->compile();
  }
  pipeline.compile_jit(target);
}

void write_module(const Pipeline& pipeline, const Parameters& arguments,
                  const std::string& function, const std::vector<Target>& targets,
                  const std::map<OutputFileType, Path>& paths) {
  const Module module = pipeline.compile_to_module(as_arguments(arguments), function, targets);
  std::map<OutputFileType, std::string> files;
  for (const auto& [kind, path] : paths) files[kind] = path.text;
  const nb::gil_scoped_release released;
  module.compile(files);
}

void bind_pipeline(nb::module_& module) {
  nb::enum_<OutputFileType>(module, "OutputFileType")
      .value("static_library", OutputFileType::static_library)
      .value("object", OutputFileType::object)
      .value("c_header", OutputFileType::c_header)
      .value("bundle", OutputFileType::bundle)
      .value("pipe", OutputFileType::pipe)
      .value("schedule", OutputFileType::schedule)
      .value("stmt", OutputFileType::stmt)
      .value("stmt_html", OutputFileType::stmt_html);
  nb::class_<Pipeline>(module, "Pipeline")
      .def(nb::init<const std::vector<Func>&>())
      .def_static("load", &load)
      .def_static("parse", &Pipeline::parse)
      .def("outputs", &Pipeline::outputs)
      .def("func", nb::overload_cast<size_t>(&Pipeline::get_func, nb::const_))
      .def("func", nb::overload_cast<const std::string&>(&Pipeline::get_func, nb::const_))
      .def("parameter", &Pipeline::parameter)
      .def("arguments",
           [](const Pipeline& self) {
             Parameters all;
             for (const Argument& argument : self.infer_arguments())
               all.push_back(argument.parameter);
             return all;
           })
      .def("add_requirement", [](Pipeline& self, const Expr& condition,
                                 const Exprs& items) { self.add_requirement(condition, items); })
      .def("realize", &realize)
      .def("realize_into",
           [](const Pipeline& self, const Arrays& outputs, const Target& target) {
             run(*dsl::compiled_for(*Access::state(self), target, true), outputs);
           })
      .def("compile_jit", &compile_jit)
      .def("infer_input_bounds",
           [](const Pipeline& self, const Ints& sizes) { self.infer_input_bounds(sizes); })
      .def("apply_autoscheduler",
           [](const Pipeline& self, const Target& target, const std::string& name,
              const Options& options) -> std::string {
             return self.apply_autoscheduler(target, {name, options});
           })
      .def("write_module", &write_module)
      .def("print_loop_nest", [](const Pipeline& self) { self.print_loop_nest(); })
      .def("text", [](const Pipeline& self) { return self.to_text(); })
      .def("save", [](const Pipeline& self, const Path& path) { self.save(path.text); });
  module.def("c_identifier", &compile::c_identifier);
  module.def("load_plugin", [](const Path& library) { load_plugin(library.text); });
}

Source freeze(const Pipeline& pipeline, const std::optional<Parameters>& arguments, bool embeds) {
  const auto fixed = embeds ? dsl::FixedBuffers::AsConstants : dsl::FixedBuffers::AsInputs;
  const dsl::PipelineState& state = *Access::state(pipeline);
  Source source{arguments ? dsl::freeze(state, fixed, as_arguments(*arguments))
                          : dsl::freeze(state, fixed)};
  source.options.scheduling = source.frozen.scheduling;
  source.options.autoscheduler = source.frozen.autoscheduler;
  source.options.program.notify = note_warning;
  source.options.message = [](compile::Severity severity, const std::string& text) {
    if (severity == compile::Severity::Warning) note_warning(text);
  };
  return source;
}

void set_schedule(Source& source, ir::Schedule schedule) {
  source.frozen.schedule = std::move(schedule);
  source.options.scheduling = compile::Scheduling::Default;
}

std::pair<std::string, std::string> explain(const Source& source, const Target& target) {
  const ir::Pipeline& pipeline = source.frozen.pipeline;
  compile::Report report;
  const compile::Explanation explanation =
      compile::explain_schedule(pipeline, source.frozen.schedule, target, source.options, report);
  return {text::print_schedule(explanation.schedule, pipeline),
          page::schedule_page(pipeline, explanation)};
}

void write_bundle(const Source& source, const Path& path, const std::vector<Target>& targets) {
  const rt::Bundle bundle = compile::compile_bundle(source.frozen.pipeline, source.frozen.schedule,
                                                    targets, source.options);
  write_file_atomically(path.text, rt::encode_bundle(bundle));
}

void bind_source(nb::module_& module) {
  nb::enum_<compile::Scheduling>(module, "Scheduling")
      .value("fill", compile::Scheduling::Fill)
      .value("auto", compile::Scheduling::Auto)
      .value("written", compile::Scheduling::Written);
  nb::enum_<ir::Precision>(module, "Precision")
      .value("strict", ir::Precision::Strict)
      .value("default", ir::Precision::Default)
      .value("tf32", ir::Precision::Tf32)
      .value("f16", ir::Precision::F16);
  nb::class_<Source>(module, "Source")
      .def_static("freeze", &freeze)
      .def("set_scheduling",
           [](Source& self, compile::Scheduling how) { self.options.scheduling = how; })
      .def("set_precision", [](Source& self, ir::Precision how) { self.options.precision = how; })
      .def("set_database",
           [](Source& self, const Path& path) { self.options.database = path.text; })
      .def("parse_schedule",
           [](Source& self, const std::string& text) {
             set_schedule(self, text::parse_schedule(text, self.frozen.pipeline));
           })
      .def("load_schedule",
           [](Source& self, const Path& path) {
             set_schedule(self, text::load_schedule(path.text, self.frozen.pipeline));
           })
      .def("explain", &explain, WithoutGil())
      .def("write_bundle", &write_bundle, WithoutGil());
  module.def("write_file", [](const Path& path, const std::string& text) {
    write_file_atomically(path.text, text);
  });
  module.def("issue_warnings", &issue_warnings);
}

void bind_gradients(nb::module_& module) {
  nb::class_<Derivative>(module, "Derivative")
      .def("of", [](const Derivative& self, const Func& f, int update) { return self(f, update); })
      .def("of", [](const Derivative& self, const Parameter& scalar) { return self(scalar); });
  module.def("propagate_adjoints", [](const Func& output) { return propagate_adjoints(output); });
  module.def("propagate_adjoints", [](const Func& output, const Array& adjoint) {
    return propagate_adjoints(output, adjoint.buffer);
  });
  module.def("propagate_adjoints", [](const Func& output, const Func& adjoint,
                                      const std::vector<std::pair<Expr, Expr>>& bounds) {
    Region region;
    for (const auto& [min, extent] : bounds) region.emplace_back(min, extent);
    return propagate_adjoints(output, adjoint, region);
  });
  module.def("backward_pipeline", [](const Pipeline& forward, const std::vector<std::string>& of) {
    BackwardPipeline backward = backward_pipeline(forward, of);
    return std::tuple(backward.pipeline, backward.adjoints, backward.of);
  });
}

void bind_networks(nb::module_& module) {
  using Sized = std::vector<std::pair<Func, Exprs>>;
  nb::class_<Network>(module, "Network")
      .def_static(
          "load",
          [](const Path& path, bool half, const std::map<std::string, int>& sizes) {
            return Network::load(path.text, {half, sizes});
          },
          WithoutGil())
      .def("input_names", &Network::input_names)
      .def("output_names", &Network::output_names)
      .def("pipeline", &Network::pipeline)
      .def("apply", [](const Network& self, const Sized& given) {
        std::vector<SizedFunc> inputs;
        for (const auto& [func, sizes] : given) inputs.push_back({func, sizes});
        Sized outputs;
        for (const auto& [func, sizes] : self.apply(inputs)) outputs.emplace_back(func, sizes);
        return outputs;
      });
}

}  // namespace

void bind_pipelines(nb::module_& module) {
  bind_pipeline(module);
  bind_source(module);
  bind_gradients(module);
  bind_networks(module);
}

}  // namespace bromide::python
