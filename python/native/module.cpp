// The module's entry point, with its errors, warnings, targets and devices.
#include <bromide/device.h>
#include <bromide/error.h>
#include <bromide/target.h>
#include <bromide/trace.h>

#include <atomic>
#include <cstring>
#include <mutex>

#include "arrays.h"

namespace bromide::python {
namespace {

struct Warnings {
  std::mutex mutex;
  std::vector<std::string> messages;
  std::atomic<bool> any{false};
};

// Bromide's threads may outlive the statics.
Warnings& warnings() {
  static auto* const instance = new Warnings;
  return *instance;
}

nb::object error_class(const char* name) {
  return nb::module_::import_("bromide.errors").attr(name);
}

// A message may quote a file's name, which need not be UTF-8.
nb::object decoded(const char* text) {
  return nb::steal(
      PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "backslashreplace"));
}

template <typename Kind>
bool is(const Error& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const char* name = is<CompileError>(error)    ? "CompileError"
                       : is<OutOfMemory>(error)   ? "OutOfMemory"
                       : is<RuntimeError>(error)  ? "RunError"
                       : is<FileError>(error)     ? "FileError"
                       : is<InternalError>(error) ? "InternalError"
                                                  : "Error";
    PyErr_SetObject(error_class(name).ptr(), decoded(error.what()).ptr());
  }
}

Target::Feature feature_named(const std::string& name) {
  const Target::Feature feature = Target::feature_from_name(name);
  if (feature == Target::FeatureEnd) throw CompileError("'" + name + "' is no target's feature.");
  return feature;
}

void bind_targets(nb::module_& module) {
  nb::class_<Target>(module, "Target")
      .def(nb::init<>())
      .def(nb::init<const std::string&>())
      .def("text", &Target::to_string)
      .def("has_gpu_feature", &Target::has_gpu_feature)
      .def("has_feature",
           [](const Target& target, const std::string& name) {
             return target.has_feature(feature_named(name));
           })
      .def("with_feature",
           [](Target target, const std::string& name, bool value) {
             target.set_feature(feature_named(name), value);
             return target;
           })
      .def("natural_vector_size",
           [](const Target& target, Type type) { return target.natural_vector_size(type); })
      .def("supports_type",
           [](const Target& target, Type type) { return target.supports_type(type); })
      .def("is_available", &host_supports_target_device, WithoutGil());
  module.def("default_target", &get_default_target);
  module.def("halide_target", &get_target_from_environment);
  module.def("halide_jit_target", &get_jit_target_from_environment);
}

void bind_devices(nb::module_& module) {
  nb::class_<DeviceInfo>(module, "Device", "A CPU or GPU that pipelines can run on.")
      .def_prop_ro("backend", [](const DeviceInfo& device) { return backend_name(device.backend); })
      .def_prop_ro("is_gpu",
                   [](const DeviceInfo& device) { return device.kind == DeviceInfo::Kind::Gpu; })
      .def_ro("index", &DeviceInfo::index)
      .def_ro("name", &DeviceInfo::name)
      .def_ro("multiprocessors", &DeviceInfo::multiprocessors)
      .def_ro("memory_bytes", &DeviceInfo::memory_bytes)
      .def("__repr__", [](const DeviceInfo& device) {
        return nb::str("<bromide.Device {} {}: {}>")
            .format(backend_name(device.backend), device.index, device.name);
      });
  module.def(
      "devices",
      [] {
        std::vector<DeviceInfo> all;
        for (const Backend backend : {Backend::Cuda, Backend::OpenCL, Backend::Cpu}) {
          const std::vector<DeviceInfo>& own = backend_status(backend).devices;
          all.insert(all.end(), own.begin(), own.end());
        }
        return all;
      },
      WithoutGil(), "The devices of every back end that works on this machine.");
  module.def(
      "release_unused_memory",
      [] {
        for (const Backend backend : {Backend::Cuda, Backend::OpenCL, Backend::Cpu})
          release_unused_memory(backend);
      },
      WithoutGil(), "Hands back the memory that Bromide keeps for later calls.");
  module.def(
      "set_memory_limit",
      [](const Target& target, int64_t bytes) {
        set_device_memory_limit(backend_of(target), bytes);
      },
      WithoutGil());
  module.def("start_trace", &start_trace, WithoutGil());
  module.def("finish_trace", &finish_trace, WithoutGil());
}

}  // namespace

std::optional<Type> type_named(std::string_view name) {
  for (const Type type : {Float(32), UInt(8), Int(32), Bool(), UInt(16), UInt(32), UInt(64), Int(8),
                          Int(16), Int(64), Float(16), BFloat(16), Float(64)}) {
    if (type.name() == name) return type;
  }
  return std::nullopt;
}

void note_warning(const std::string& message) {
  const std::lock_guard lock(warnings().mutex);
  warnings().messages.push_back(message);
  warnings().any = true;
}

void issue_warnings() {
  if (!warnings().any) return;
  std::vector<std::string> messages;
  {
    const std::lock_guard lock(warnings().mutex);
    messages.swap(warnings().messages);
    warnings().any = false;
  }
  const nb::object warn = nb::module_::import_("warnings").attr("warn");
  for (const std::string& message : messages)
    warn(decoded(message.c_str()), error_class("BromideWarning"));
}

}  // namespace bromide::python

NB_MODULE(_core, module) {
  using namespace bromide::python;
  // The registry of array libraries lasts as long as the process.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(stop_releasing_arrays));
  module.attr("version") = BROMIDE_VERSION_TEXT;
  bind_targets(module);
  bind_devices(module);
  bind_expressions(module);
  bind_buffers(module);
  bind_funcs(module);
  bind_pipelines(module);
  bind_programs(module);
  bind_tuning(module);
}
