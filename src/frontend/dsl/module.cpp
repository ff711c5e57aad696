// Compiling ahead of time, and writing a pipeline out.
#include <algorithm>
#include <cstdio>

#include "compile/library.h"
#include "frontend/dsl/freeze.h"
#include "frontend/dsl/halide_entry.h"
#include "frontend/dsl/loop_outline.h"
#include "frontend/dsl/schedule_source.h"
#include "frontend/text/print.h"
#include "runtime/bundle_file.h"
#include "support/files.h"

namespace bromide {

using detail::Runnable;
using dsl::FixedBuffers;
using dsl::Frozen;
using File = OutputFileType;

namespace {

std::string as_page(const std::string& source) {
  std::string page = "<!doctype html>\n<meta charset=\"utf-8\">\n<title>Kernels</title>\n<pre>\n";
  for (const char c : source) page += c == '<' ? "&lt;" : c == '&' ? "&amp;" : std::string(1, c);
  return page + "</pre>\n";
}

std::string function_for(const std::string& prefix, const std::string& function) {
  return function.empty() ? compile::c_identifier(file_name_of(prefix)) : function;
}

// Each product is made when it is first asked for.
class Products {
 public:
  Products(const Frozen& frozen, const std::vector<Target>& targets, const std::string& function)
      : frozen_(frozen),
        targets_(targets),
        function_(function),
        options_{.scheduling = frozen.scheduling, .autoscheduler = frozen.autoscheduler} {}

  std::string operator()(File kind) {
    switch (kind) {
      // Linkers take an archive wherever they take an object file.
      case File::static_library:
      case File::object: return library(".a");
      case File::c_header: return library(".h");
      case File::bundle: return rt::encode_bundle(bundle());
      case File::pipe: return text::print(frozen_.pipeline, frozen_.schedule);
      case File::schedule: return text::print_schedule(schedule(), frozen_.pipeline);
      case File::schedule_header:
        return dsl::schedule_header(schedule(), frozen_.pipeline, function_);
      case File::stmt: return sources();
      case File::stmt_html: break;
    }
    return as_page(sources());
  }

 private:
  ir::Schedule schedule() const {
    return compile::choose_schedule(frozen_.pipeline, frozen_.schedule, targets_[0], options_);
  }

  const rt::Bundle& bundle() {
    if (!bundle_) {
      bundle_ = compile::compile_bundle(frozen_.pipeline, frozen_.schedule, targets_, options_,
                                        nullptr, compile::Layouts::Declared);
    }
    return *bundle_;
  }

  std::string library(std::string_view extension) {
    if (library_.empty())
      library_ = compile::emit_library(bundle(), dsl::halide_entry(bundle(), frozen_, function_));
    return library_[library_[0].name.ends_with(extension) ? 0 : 1].bytes;
  }

  std::string sources() const {
    return join(compile::emit_sources(frozen_.pipeline, frozen_.schedule, targets_, options_,
                                      nullptr, compile::Layouts::Declared),
                "\n", [](const compile::OutputFile& file) {
                  return concat("// ", file.name, "\n", file.bytes);
                });
  }

  const Frozen& frozen_;
  const std::vector<Target>& targets_;
  const std::string& function_;
  compile::Options options_;
  std::optional<rt::Bundle> bundle_;
  std::vector<compile::OutputFile> library_;
};

}  // namespace

void Module::compile(const std::map<File, std::string>& files) const {
  Products product(*frozen_, targets_, name_);
  FileTransaction transaction;
  for (const auto& [kind, path] : files) transaction.write(path, product(kind));
  transaction.commit();
}

Module Runnable::compile_to_module(const std::vector<Argument>& arguments,
                                   const std::string& function,
                                   const std::vector<Target>& targets) const {
  if (targets.empty()) rules::fail("compiling needs at least one target.");
  Frozen frozen = dsl::freeze(*pipeline_state(), FixedBuffers::AsConstants, arguments);
  const std::string name = function_for(frozen.pipeline.outputs[0].func, function);
  frozen.pipeline.name = name;
  return Access::module(name, targets, std::make_shared<const Frozen>(std::move(frozen)));
}

Module Runnable::compile_to_module(const std::vector<Argument>& arguments,
                                   const std::string& function, const Target& target) const {
  return compile_to_module(
      arguments, function,
      std::vector{target == Target() ? get_target_from_environment() : target});
}

void Runnable::compile_to_static_library(const std::string& prefix,
                                         const std::vector<Argument>& arguments,
                                         const std::string& function, const Target& target) const {
  compile_to_module(arguments, function_for(prefix, function), target)
      .compile({{File::static_library, prefix + ".a"}, {File::c_header, prefix + ".h"}});
}

void Runnable::compile_to_multitarget_static_library(const std::string& prefix,
                                                     const std::vector<Argument>& arguments,
                                                     const std::vector<Target>& targets) const {
  compile_to_module(arguments, function_for(prefix, ""), targets)
      .compile({{File::static_library, prefix + ".a"}, {File::c_header, prefix + ".h"}});
}

void Runnable::compile_to_file(const std::string& prefix, const std::vector<Argument>& arguments,
                               const std::string& function, const Target& target) const {
  compile_to_module(arguments, function_for(prefix, function), target)
      .compile({{File::object, prefix + ".o"}, {File::c_header, prefix + ".h"}});
}

void Runnable::compile_to_object(const std::string& path, const std::vector<Argument>& arguments,
                                 const std::string& function, const Target& target) const {
  compile_to_module(arguments, function, target).compile({{File::object, path}});
}

void Runnable::compile_to_header(const std::string& path, const std::vector<Argument>& arguments,
                                 const std::string& function, const Target& target) const {
  compile_to_module(arguments, function, target).compile({{File::c_header, path}});
}

void Runnable::compile_to_bundle(const std::string& path, const std::vector<Argument>& arguments,
                                 const Target& target) const {
  compile_to_module(arguments, "", target).compile({{File::bundle, path}});
}

void Runnable::compile_to_lowered_stmt(const std::string& path,
                                       const std::vector<Argument>& arguments,
                                       StmtOutputFormat format, const Target& target) const {
  compile_to_module(arguments.empty() ? infer_arguments() : arguments, "", target)
      .compile({{format == HTML ? File::stmt_html : File::stmt, path}});
}

void Runnable::print_loop_nest() const {
  const Frozen frozen = dsl::freeze(*pipeline_state(), FixedBuffers::AsInputs);
  compile::Options options{.scheduling = frozen.scheduling == compile::Scheduling::Fill
                                             ? frozen.scheduling
                                             : compile::Scheduling::Written,
                           .autoscheduler = frozen.autoscheduler};
  const bool on_gpu = std::ranges::any_of(frozen.schedule, [](const ir::Directive& directive) {
    return directive.method.starts_with("gpu");
  });
  std::string loops;
  options.dump = [&](std::string_view pass, const std::string& text) {
    if (pass == "build_loops" && loops.empty()) loops = text;
  };
  compile::emit_sources(frozen.pipeline, frozen.schedule,
                        {on_gpu ? Target("host-cuda-cuda_capability_90") : get_host_target()},
                        options);
  std::fputs(dsl::loop_outline(loops).c_str(), stderr);
}

std::string Runnable::to_text() const {
  const Frozen frozen = dsl::freeze(*pipeline_state(), FixedBuffers::AsConstants);
  return text::print(frozen.pipeline, frozen.schedule);
}

void Runnable::save(const std::string& path) const {
  const Frozen frozen = dsl::freeze(*pipeline_state(), FixedBuffers::AsConstants);
  text::save(path, frozen.pipeline, frozen.schedule);
}

}  // namespace bromide
