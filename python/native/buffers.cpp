// What bromide.Buffer is made of, and image files.
#include <bromide/image_io.h>
#include <bromide/memory.h>
#include <bromide/target.h>
#include <nanobind/stl/tuple.h>

#include "arrays.h"
#include "runtime/storage.h"

namespace bromide::python {
namespace {

using Ints = std::vector<int>;

Array borrow(nb::handle source, const std::string& name) {
  const Loan loan(source, name);
  if (loan.cuda_device) {
    // From here on it is used in Bromide's own stream.
    void* stream = loan.library->current_stream(*loan.cuda_device).value_or(nullptr);
    const nb::gil_scoped_release released;
    finish_stream(stream);
  }
  return loan.array;
}

/// It has a shape, for questions about shapes, and one element.
Array outline(Type type, const Ints& extents) {
  static int64_t element = 0;
  std::vector<Dimension> shape;
  for (const int extent : extents) shape.push_back({0, extent, 0});
  return {RawBuffer(type, &element, shape), true};
}

template <typename... Args>
auto viewer(RawBuffer (RawBuffer::*view)(Args...) const) {
  return [view](const Array& array, Args... args) {
    return Array{(array.buffer.*view)(args...), array.is_read_only};
  };
}

}  // namespace

void bind_buffers(nb::module_& module) {
  nb::class_<Array>(module, "Array")
      .def(nb::init<>())
      .def_static("borrow", &borrow)
      .def_static("outline", &outline)
      .def_static("zeros", [](Type type, const Ints& extents,
                              const Ints& order) { return Array{RawBuffer(type, extents, order)}; })
      .def_static(
          "pinned",
          [](const Target& target, Type type, const Ints& extents) {
            return Array{make_pinned(backend_of(target), type, extents)};
          },
          WithoutGil())
      .def_ro("is_read_only", &Array::is_read_only)
      .def("defined", [](const Array& array) { return array.buffer.defined(); })
      .def("type", [](const Array& array) { return array.buffer.type(); })
      .def("name", [](const Array& array) { return array.buffer.name(); })
      .def("set_name", [](Array& array, const std::string& name) { array.buffer.set_name(name); })
      .def("shape",
           [](const Array& array) {
             std::vector<std::tuple<int, int, int64_t>> shape;
             for (const Dimension& dim : array.buffer.shape())
               shape.emplace_back(dim.min, dim.extent, dim.stride);
             return shape;
           })
      .def("cuda_device",
           [](const Array& array) -> std::optional<int> {
             if (rt::Storage::of(array.buffer).is_on_host()) return std::nullopt;
             return device_info(Backend::Cuda).index;
           })
      .def("cropped", viewer(&RawBuffer::cropped))
      .def("translated", viewer(&RawBuffer::translated))
      .def("sliced", viewer(&RawBuffer::sliced))
      .def("embedded", viewer(&RawBuffer::embedded))
      .def("permuted", viewer(&RawBuffer::permuted))
      .def("share", &share, nb::sig("def share(self, on_cuda: bool, /) -> typing.Any"))
      .def(
          "copy", [](const Array& array) { return Array{array.buffer.copy()}; }, WithoutGil())
      .def(
          "copy_from", [](Array& to, const Array& from) { to.buffer.copy_from(from.buffer); },
          WithoutGil())
      .def(
          "copy_to_host", [](const Array& array) { array.buffer.copy_to_host(); }, WithoutGil())
      .def(
          "copy_to_device",
          [](const Array& array, const Target& target) {
            array.buffer.copy_to_device(backend_of(target));
          },
          WithoutGil())
      .def(
          "device_sync", [](const Array& array) { array.buffer.device_sync(); }, WithoutGil())
      .def(
          "device_free", [](const Array& array) { array.buffer.device_free(); }, WithoutGil())
      .def("same_as", [](const Array& a, const Array& b) { return a.buffer.same_as(b.buffer); })
      .def("size_in_bytes", [](const Array& array) { return array.buffer.size_in_bytes(); })
      .def("has_device_allocation",
           [](const Array& array) { return array.buffer.has_device_allocation(); })
      .def("host_dirty", [](const Array& array) { return array.buffer.host_dirty(); })
      .def("device_dirty", [](const Array& array) { return array.buffer.device_dirty(); });
  module.def(
      "load_image", [](const Path& path) { return Array{load_image(path.text)}; }, WithoutGil());
  module.def(
      "convert_image",
      [](const Array& image, Type type) { return Array{convert_image(image.buffer, type)}; },
      WithoutGil());
  module.def(
      "save_image",
      [](const Array& image, const Path& path) { save_image(image.buffer, path.text); },
      WithoutGil());
}

}  // namespace bromide::python
