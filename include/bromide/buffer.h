// Typed arrays, with the interface of Halide's Buffer.
#pragma once

#include <bromide/buffer_visit.h>
#include <bromide/error.h>
#include <bromide/float16.h>
#include <bromide/raw_buffer.h>
#include <bromide/type.h>

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

struct bromide_buffer;

namespace bromide {

/// The C interface's handle for a buffer. It shares the elements, and must not be freed from C.
std::shared_ptr<bromide_buffer> share_with_c(const RawBuffer& buffer);

inline constexpr int AnyDims = -1;

namespace detail {
/// compat/HalideBuffer.h defines it.
template <typename Buffer>
struct HalideView;
}  // namespace detail

/// What `Buffer::dim` returns. It is also the range of its coordinates.
class BufferDimension {
 public:
  struct Iterator {
    int position;
    int operator*() const { return position; }
    bool operator!=(Iterator other) const { return position != other.position; }
    void operator++() { ++position; }
  };

  explicit BufferDimension(Dimension dimension) : dimension_(dimension) {}
  int min() const { return dimension_.min; }
  int max() const { return dimension_.min + (dimension_.extent - 1); }
  int extent() const { return dimension_.extent; }
  /// As in Halide, an int. `RawBuffer::shape` has strides beyond its range.
  int stride() const { return static_cast<int>(dimension_.stride); }
  Iterator begin() const { return {min()}; }
  Iterator end() const { return {min() + extent()}; }

 private:
  Dimension dimension_;
};

/// An array of `T` with `Dims` dimensions; `void` and `AnyDims` leave them to run time. Copies
/// share their elements, and each has its own shape. Coordinates are not checked.
///
/// Non-const access tells the storage that the host may have written, so the next call on a device
/// uploads the data again. Read through a const Buffer to avoid that.
template <typename T = void, int Dims = AnyDims>
class Buffer : public RawBuffer {
  using Element = std::conditional_t<std::is_void_v<T>, unsigned char, T>;
  template <typename Other, int OtherDims>
  static constexpr bool kConvertsFrom =
      (std::is_const_v<T> || !std::is_const_v<Other>) &&
      (std::is_void_v<T> || std::is_void_v<Other> || std::is_same_v<const T, const Other>) &&
      (Dims == AnyDims || OtherDims == AnyDims || Dims == OtherDims);

 public:
  using ElemType = T;
  using Plain = std::remove_const_t<T>;
  static constexpr bool has_static_halide_type = !std::is_void_v<T>;
  static constexpr bool has_static_dimensions = Dims != AnyDims;
  static constexpr Type static_halide_type() { return type_of<T>(); }
  static constexpr int static_dimensions() { return Dims; }

  Buffer() = default;

  /// Throws RuntimeError if the type or the rank differs.
  Buffer(RawBuffer buffer, const std::string& name = "") : RawBuffer(std::move(buffer)) {
    if (!defined()) return;
    if constexpr (has_static_halide_type) {
      const Type wanted = type_of<T>();
      require(&wanted, Dims);
    } else {
      require(nullptr, Dims);
    }
    if (!name.empty()) set_name(name);
  }
  template <typename Other, int OtherDims>
  Buffer(const Buffer<Other, OtherDims>& other) : Buffer(static_cast<const RawBuffer&>(other)) {
    static_assert(kConvertsFrom<Other, OtherDims>, "these buffers differ in type or rank");
  }

  /// New, zeroed buffers. The extents may be followed by a name.
  template <typename First, typename... Rest, detail::IfIndices<First> = 0>
  explicit Buffer(First first, const Rest&... rest) : Buffer(type_of<T>(), first, rest...) {}
  template <typename First, typename... Rest, detail::IfIndices<First> = 0>
  explicit Buffer(Type type, First first, const Rest&... rest)
      : Buffer(type, Sizes(first, rest...)) {}
  explicit Buffer(const std::vector<int>& extents, const std::string& name = "")
      : Buffer(type_of<T>(), extents, name) {}
  explicit Buffer(std::initializer_list<int> extents) : Buffer(std::vector<int>(extents)) {}
  explicit Buffer(const std::vector<int>& extents, const std::vector<int>& order,
                  const std::string& name = "")
      : Buffer(type_of<T>(), extents, order, name) {}
  explicit Buffer(Type type, const std::vector<int>& extents, const std::string& name = "")
      : Buffer(RawBuffer(type, extents), name) {}
  explicit Buffer(Type type, const std::vector<int>& extents, const std::vector<int>& order,
                  const std::string& name = "")
      : Buffer(RawBuffer(type, extents, order), name) {}
  // Without these, a braced order could also be read as a name.
  explicit Buffer(const std::vector<int>& extents, std::initializer_list<int> order)
      : Buffer(type_of<T>(), extents, order) {}
  explicit Buffer(Type type, const std::vector<int>& extents, std::initializer_list<int> order)
      : Buffer(RawBuffer(type, extents, order)) {}

  /// Buffers over the caller's memory, which must outlive them.
  template <typename Array, size_t N>
  explicit Buffer(Array (&values)[N], const std::string& name = "")
      : Buffer(type_of<std::remove_all_extents_t<Array>>(), values,
               detail::array_extents<Array[N]>(), name) {}
  template <typename First, typename... Rest, detail::IfIndices<First> = 0>
  explicit Buffer(T* data, First first, const Rest&... rest)
      : Buffer(type_of<T>(), data, first, rest...) {}
  template <typename First, typename... Rest, detail::IfIndices<First> = 0>
  explicit Buffer(Type type, const void* data, First first, const Rest&... rest)
      : Buffer(type, data, Sizes(first, rest...)) {}
  explicit Buffer(T* data, const std::vector<int>& extents, const std::string& name = "")
      : Buffer(type_of<T>(), data, extents, name) {}
  explicit Buffer(Type type, const void* data, const std::vector<int>& extents,
                  const std::string& name = "")
      : Buffer(type, data, dense_shape(extents), name) {}
  /// `Shape` is `Dimension`, or anything else with a min, an extent and a stride.
  template <typename Shape, typename = decltype(Shape::stride)>
  explicit Buffer(T* data, const std::vector<Shape>& shape, const std::string& name = "")
      : Buffer(type_of<T>(), data, shape, name) {}
  template <typename Shape, typename = decltype(Shape::stride)>
  explicit Buffer(Type type, const void* data, const std::vector<Shape>& shape,
                  const std::string& name = "")
      : Buffer(type, data, static_cast<int>(shape.size()), shape.data(), name) {}
  template <typename Shape, typename = decltype(Shape::stride)>
  explicit Buffer(T* data, int rank, Shape* shape, const std::string& name = "")
      : Buffer(type_of<T>(), data, rank, shape, name) {}
  template <typename Shape, typename = decltype(Shape::stride)>
  explicit Buffer(Type type, const void* data, int rank, Shape* shape, const std::string& name = "")
      : Buffer(RawBuffer(type, const_cast<void*>(data), to_shape(rank, shape)), name) {}

  static Buffer make_scalar(const std::string& name = "") {
    return make_scalar(type_of<T>(), name);
  }
  static Buffer make_scalar(Type type, const std::string& name = "") {
    return Buffer(type, std::vector<int>(), name);
  }
  static Buffer make_scalar(Element* data, const std::string& name = "") {
    return Buffer(data, std::vector<int>(), name);
  }
  static Buffer make_interleaved(int width, int height, int channels,
                                 const std::string& name = "") {
    return make_interleaved(type_of<T>(), width, height, channels, name);
  }
  static Buffer make_interleaved(Type type, int width, int height, int channels,
                                 const std::string& name = "") {
    return Buffer(RawBuffer(type, {width, height, channels}, {2, 0, 1}), name);
  }
  static Buffer make_interleaved(T* data, int width, int height, int channels,
                                 const std::string& name = "") {
    return make_interleaved(type_of<T>(), data, width, height, channels, name);
  }
  static Buffer make_interleaved(Type type, const void* data, int width, int height, int channels,
                                 const std::string& name = "") {
    return Buffer(type, data, dense_shape({width, height, channels}, {2, 0, 1}), name);
  }
  /// Zeroed, with the region and the storage order of `model`.
  static Buffer make_with_shape_of(const RawBuffer& model, const std::string& name = "") {
    Type type = model.type();
    if constexpr (has_static_halide_type) type = type_of<T>();
    std::vector<int> extents, mins;
    for (const Dimension& dimension : model.shape()) {
      extents.push_back(dimension.extent);
      mins.push_back(dimension.min);
    }
    Buffer result(type, extents, model.storage_order(), name);
    result.set_min(mins);
    return result;
  }

  template <typename Other, int OtherDims = Dims>
  Buffer<Other, OtherDims> as() const {
    return Buffer<Other, OtherDims>(static_cast<const RawBuffer&>(*this));
  }
  Buffer<const T, Dims> as_const() const { return *this; }
  static bool can_convert_from(const RawBuffer& other) {
    if (!other.defined()) return true;
    if constexpr (has_static_halide_type) {
      if (other.type() != type_of<T>()) return false;
    }
    return Dims == AnyDims || other.dimensions() == Dims;
  }
  void reset() { *this = Buffer(); }

  /// With Halide's headers: this view as a Halide::Runtime::Buffer, and as a halide_buffer_t. Both
  /// are valid until this Buffer changes its shape or is destroyed.
  template <typename Self = Buffer>
  auto* get() const {
    return detail::HalideView<Self>::of(*this, halide_view_);
  }
  template <typename Self = Buffer>
  auto* raw_buffer() const {
    return get<Self>()->raw_buffer();
  }

  BufferDimension dim(int dimension) const { return BufferDimension(shape(dimension)); }
  int min(int dimension) const { return dim(dimension).min(); }
  int extent(int dimension) const { return dim(dimension).extent(); }
  int stride(int dimension) const { return dim(dimension).stride(); }
  int width() const { return dimensions() > 0 ? extent(0) : 1; }
  int height() const { return dimensions() > 1 ? extent(1) : 1; }
  int channels() const { return dimensions() > 2 ? extent(2) : 1; }
  int left() const { return dim(0).min(); }
  int right() const { return dim(0).max(); }
  int top() const { return dim(1).min(); }
  int bottom() const { return dim(1).max(); }

  bool contains(const std::vector<int>& position) const {
    for (int d = 0; d < static_cast<int>(position.size()); ++d) {
      const int coordinate = position[static_cast<size_t>(d)];
      if (coordinate < dim(d).min() || coordinate > dim(d).max()) return false;
    }
    return true;
  }
  template <typename... Ints, detail::IfIndices<Ints...> = 0>
  bool contains(Ints... position) const {
    return contains(std::vector<int>{static_cast<int>(position)...});
  }

  /// The element at the mins.
  T* data() {
    if constexpr (std::is_const_v<T>) {
      return static_cast<T*>(host());
    } else {
      return static_cast<T*>(mutable_host());
    }
  }
  const T* data() const { return static_cast<const T*>(host()); }
  /// The lowest address of an element, and one past the highest.
  Element* begin() { return static_cast<Element*>(data()) + lowest(); }
  const Element* begin() const { return static_cast<const Element*>(data()) + lowest(); }
  Element* end() { return begin() + size_in_bytes() / sizeof(Element); }
  const Element* end() const { return begin() + size_in_bytes() / sizeof(Element); }

  /// Coordinates that are left out are the mins.
  template <typename... Ints, detail::IfIndices<Ints...> = 0>
  Element& operator()(Ints... position) {
    return data()[offset(position...)];
  }
  template <typename... Ints, detail::IfIndices<Ints...> = 0>
  const Element& operator()(Ints... position) const {
    return data()[offset(position...)];
  }
  Element& operator()(const int* position) { return data()[offset_of(position, shape().size())]; }
  const Element& operator()(const int* position) const {
    return data()[offset_of(position, shape().size())];
  }
  /// With Vars or Exprs, a load in a definition. The language's headers supply `call_buffer`.
  template <typename... Args,
            std::enable_if_t<(std::is_class_v<std::decay_t<Args>> || ...), int> = 0>
  auto operator()(const Args&... coordinates) const {
    return call_buffer(static_cast<const RawBuffer&>(*this), coordinates...);
  }

  // Each of these has a form that returns a view and a form that changes this buffer's shape.
  Buffer cropped(int dimension, int min, int extent) const {
    return RawBuffer::cropped(dimension, min, extent);
  }
  Buffer cropped(const std::vector<std::pair<int, int>>& region) const {
    Buffer result = *this;
    int dimension = 0;
    for (const auto& [min, extent] : region) result.crop(dimension++, min, extent);
    return result;
  }
  Buffer translated(int dimension, int offset) const {
    return RawBuffer::translated(dimension, offset);
  }
  Buffer translated(const std::vector<int>& offsets) const {
    Buffer result = *this;
    int dimension = 0;
    for (const int offset : offsets) result.translate(dimension++, offset);
    return result;
  }
  Buffer transposed(const std::vector<int>& order) const { return permuted(order); }
  Buffer transposed(int a, int b) const {
    shape(a), shape(b);  // Both must exist.
    std::vector<int> order;
    for (int d = 0; d < dimensions(); ++d) order.push_back(d == a ? b : d == b ? a : d);
    return permuted(order);
  }
  auto sliced(int dimension, int position) const {
    return Buffer < T,
           Dims == AnyDims ? AnyDims : Dims - 1 > (RawBuffer::sliced(dimension, position));
  }
  auto sliced(int dimension) const { return sliced(dimension, min(dimension)); }
  auto embedded(int dimension, int position = 0) const {
    return Buffer < T,
           Dims == AnyDims ? AnyDims : Dims + 1 > (RawBuffer::embedded(dimension, position));
  }
  void crop(int dimension, int min, int extent) { *this = cropped(dimension, min, extent); }
  void crop(const std::vector<std::pair<int, int>>& region) { *this = cropped(region); }
  void translate(int dimension, int offset) { *this = translated(dimension, offset); }
  void translate(const std::vector<int>& offsets) { *this = translated(offsets); }
  void transpose(int a, int b) { *this = transposed(a, b); }
  void transpose(const std::vector<int>& order) { *this = transposed(order); }
  void slice(int dimension, int position) { *this = sliced(dimension, position); }
  void slice(int dimension) { *this = sliced(dimension); }
  void embed(int dimension, int position = 0) { *this = embedded(dimension, position); }
  void add_dimension() { embed(dimensions()); }
  void set_min(const std::vector<int>& mins) {
    int dimension = 0;
    for (const int wanted : mins) {
      translate(dimension, -min(dimension));
      translate(dimension++, wanted);
    }
  }
  template <typename... Ints, detail::IfIndices<Ints...> = 0>
  void set_min(Ints... mins) {
    set_min(std::vector<int>{static_cast<int>(mins)...});
  }

  /// Dense copies with the same region. The first keeps the storage order.
  Buffer<Plain, Dims> copy() const { return RawBuffer::copy(storage_order()); }
  Buffer<Plain, Dims> copy(const std::vector<int>& order) const { return RawBuffer::copy(order); }
  Buffer<Plain, Dims> copy_to_planar() const { return RawBuffer::copy(); }
  Buffer<Plain, Dims> copy_to_interleaved() const { return RawBuffer::copy({2, 0, 1}); }

  using RawBuffer::copy_to_device;
  /// For a Target or a DeviceAPI. The compiler's headers supply `backend_of`.
  template <typename Where, typename... Ignored>
  auto copy_to_device(const Where& where, const Ignored&...) const
      -> decltype(backend_of(where), 0) {
    return RawBuffer::copy_to_device(backend_of(where));
  }
  int copy_to_device() const { return RawBuffer::copy_to_device(best_backend()); }

  /// Sets every element to a value, or to a function of its coordinates.
  template <typename Value>
  Buffer& fill(Value&& value) {
    static_assert(has_static_halide_type && !std::is_const_v<T>, "fill needs a writable type");
    if constexpr (std::is_constructible_v<Element, Value> && !kVisits<Value>) {
      const Element element = static_cast<Element>(value);
      fill_bytes(&element);
    } else {
      if (detail::count_coordinates<Value&>() > dimensions()) {
        refuse_coordinates(static_cast<size_t>(detail::count_coordinates<Value&>()));
      }
      for_each_element([&](const int* position) {
        (*this)(position) = static_cast<Element>(apply(value, position));
      });
    }
    return *this;
  }

  /// Calls `function` with the coordinates of each element: as ints, or as one `const int*`.
  template <typename F>
  const Buffer& for_each_element(F&& function) const {
    int rank = dimensions();
    if constexpr (!std::is_invocable_v<F&, const int*>) rank = detail::count_coordinates<F&>();
    if (rank > dimensions()) refuse_coordinates(static_cast<size_t>(rank));
    for (detail::RowWalk walk(*this, rank); !walk.done(); walk.next()) {
      int& inner = walk.position()[walk.inner()];
      const int first = inner;
      for (int i = 0; i < walk.row_length(); ++i) {
        inner = first + i;
        apply(function, walk.position());
      }
      inner = first;
    }
    return *this;
  }
  template <typename F>
  Buffer& for_each_element(F&& function) {
    std::as_const(*this).for_each_element(function);
    return *this;
  }

  /// Calls `function` with each element, and with the same element of each of `others`.
  template <typename F, typename... Others>
  const Buffer& for_each_value(F&& function, Others&&... others) const {
    detail::visit_values(function, *this, others...);
    return *this;
  }
  template <typename F, typename... Others>
  Buffer& for_each_value(F&& function, Others&&... others) {
    detail::visit_values(function, *this, others...);
    return *this;
  }

  bool all_equal(const Element& value) const {
    bool equal = true;
    for_each_value([&](const Element& element) { equal = equal && element == value; });
    return equal;
  }

 private:
  struct Sizes {
    template <typename... Args>
    explicit Sizes(const Args&... args) {
      (add(args), ...);
    }
    void add(const std::string& text) { name = text; }
    void add(long long extent) {
      if (extent != static_cast<int>(extent)) {
        throw RuntimeError("a buffer's extent of " + std::to_string(extent) + " exceeds 32 bits");
      }
      extents.push_back(static_cast<int>(extent));
    }
    std::vector<int> extents;
    std::string name;
  };
  Buffer(Type type, const Sizes& sizes) : Buffer(type, sizes.extents, sizes.name) {}
  Buffer(Type type, const void* data, const Sizes& sizes)
      : Buffer(type, data, sizes.extents, sizes.name) {}

  template <typename Shape>
  static std::vector<Dimension> to_shape(int rank, const Shape* shape) {
    std::vector<Dimension> result;
    for (int d = 0; d < rank; ++d)
      result.push_back({shape[d].min, shape[d].extent, shape[d].stride});
    return result;
  }

  template <typename F>
  static constexpr bool kVisits =
      std::is_invocable_v<F&, const int*> || detail::count_coordinates<F&>() >= 0;

  template <typename F>
  static decltype(auto) apply(F& function, const int* position) {
    if constexpr (std::is_invocable_v<F&, const int*>) {
      return function(position);
    } else {
      constexpr int rank = detail::count_coordinates<F&>();
      static_assert(rank >= 0, "the function must take ints or a const int*");
      return detail::call_at(function, position, std::make_index_sequence<size_t{rank}>());
    }
  }

  template <typename... Ints>
  ptrdiff_t offset(Ints... coordinates) const {
    static_assert(has_static_halide_type, "use as<T>() to reach the elements of a Buffer<void>");
    if (sizeof...(Ints) > shape().size()) refuse_coordinates(sizeof...(Ints));
    [[maybe_unused]] const Dimension* next = shape().data();
    ptrdiff_t sum = 0;
    ((sum += (static_cast<ptrdiff_t>(coordinates) - next->min) * next->stride, ++next), ...);
    return sum;
  }
  ptrdiff_t offset_of(const int* position, size_t count) const {
    ptrdiff_t sum = 0;
    for (size_t d = 0; d < count; ++d) {
      sum += (ptrdiff_t{position[d]} - shape()[d].min) * shape()[d].stride;
    }
    return sum;
  }
  /// From the element at the mins to the lowest address, in units of `Element`.
  ptrdiff_t lowest() const {
    ptrdiff_t sum = 0;
    for (const Dimension& dimension : shape()) {
      if (dimension.extent == 0) return 0;
      if (dimension.stride < 0) sum += (dimension.extent - 1) * dimension.stride;
    }
    return has_static_halide_type ? sum : sum * type().bytes();
  }

  mutable std::shared_ptr<void> halide_view_;
};

}  // namespace bromide
