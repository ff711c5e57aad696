// The module bromide._core. It holds what needs C++; the package's Python classes wrap it.
//
// Funcs and parameters are touched only under the GIL. What takes long works on a frozen copy.
#pragma once

#include <bromide/type.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace bromide::python {

void bind_expressions(nb::module_& module);
void bind_buffers(nb::module_& module);
void bind_funcs(nb::module_& module);
void bind_pipelines(nb::module_& module);
void bind_programs(nb::module_& module);
void bind_tuning(nb::module_& module);

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// As `Type::name` spells it.
std::optional<Type> type_named(std::string_view name);

/// From any thread. The message becomes a Python warning at the next `issue_warnings`.
void note_warning(const std::string& message);
void issue_warnings();

/// A file's name, as the system's bytes.
struct Path {
  std::string text;
};

}  // namespace bromide::python

template <>
struct nb::detail::type_caster<bromide::Type> {
  NB_TYPE_CASTER(bromide::Type, const_name("str"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    std::string name;
    const auto type = try_cast(source, name) ? bromide::python::type_named(name) : std::nullopt;
    if (type) value = *type;
    return type.has_value();
  }
  static handle from_cpp(bromide::Type type, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_FromString(type.name().c_str());
  }
};

template <>
struct nb::detail::type_caster<bromide::python::Path> {
  NB_TYPE_CASTER(bromide::python::Path, const_name("str | os.PathLike[str]"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    PyObject* encoded = nullptr;
    if (PyUnicode_FSConverter(source.ptr(), static_cast<void*>(&encoded)) == 0) {
      PyErr_Clear();
      return false;
    }
    value.text = steal<bytes>(encoded).c_str();
    return true;
  }
};
