/* The C types that functions compiled from generators take. */
#ifndef BROMIDE_COMPAT_HALIDE_RUNTIME_H
#define BROMIDE_COMPAT_HALIDE_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#include <bromide/type.h>
#endif

typedef enum halide_type_code_t {
  halide_type_int = 0,
  halide_type_uint = 1,
  halide_type_float = 2,
  halide_type_handle = 3,
  halide_type_bfloat = 4
} halide_type_code_t;

typedef struct halide_type_t {
  uint8_t code, bits;
  uint16_t lanes;
#ifdef __cplusplus
  constexpr halide_type_t(halide_type_code_t kind = halide_type_int, int width = 0, int count = 1)
      : code(static_cast<uint8_t>(kind)),
        bits(static_cast<uint8_t>(width)),
        lanes(static_cast<uint16_t>(count)) {}
  constexpr halide_type_t(bromide::Type type)
      : halide_type_t(static_cast<halide_type_code_t>(type.code()), type.bits(), type.lanes()) {}
  constexpr operator bromide::Type() const {
    return {static_cast<bromide::Type::Code>(code), bits, lanes};
  }
  constexpr int bytes() const { return (bits + 7) / 8; }
  /* Templates, so that a comparison with a bromide::Type takes that type's operators. */
  template <typename Other, std::enable_if_t<std::is_same_v<Other, halide_type_t>, int> = 0>
  constexpr bool operator==(const Other& other) const {
    return bromide::Type(*this) == other.operator bromide::Type();
  }
  template <typename Other, std::enable_if_t<std::is_same_v<Other, halide_type_t>, int> = 0>
  constexpr bool operator!=(const Other& other) const {
    return !(*this == other);
  }
#endif
} halide_type_t;

typedef struct halide_dimension_t {
  int32_t min, extent, stride;
  uint32_t flags;
#ifdef __cplusplus
  constexpr halide_dimension_t(int32_t first = 0, int32_t count = 0, int32_t step = 0,
                               uint32_t marks = 0)
      : min(first), extent(count), stride(step), flags(marks) {}
#endif
} halide_dimension_t;

struct halide_device_interface_t;

/* One that is filled in by hand lends its host memory to each call, so `device`,
 * `device_interface` and `flags` are not looked at. Its `padding` must be null. */
typedef struct halide_buffer_t {
  uint64_t device;
  const struct halide_device_interface_t* device_interface;
  uint8_t* host;
  uint64_t flags;
  halide_type_t type;
  int32_t dimensions;
  halide_dimension_t* dim;
  /* Halide::Runtime::Buffer keeps its bromide_buffer here, so that data can stay on a device. */
  void* padding;
#ifdef __cplusplus
  size_t number_of_elements() const {
    size_t count = 1;
    for (int d = 0; d < dimensions; ++d) count *= static_cast<size_t>(dim[d].extent);
    return count;
  }
  bool is_bounds_query() const { return host == nullptr && padding == nullptr; }
#endif
} halide_buffer_t;

/* What FUNCTION_metadata() gives: the arguments of FUNCTION and of FUNCTION_argv(). */
typedef struct halide_scalar_value_t {
  union {
    bool b;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
    void* handle;
  } u;
} halide_scalar_value_t;

enum halide_argument_kind_t {
  halide_argument_kind_input_scalar = 0,
  halide_argument_kind_input_buffer = 1,
  halide_argument_kind_output_buffer = 2
};

typedef struct halide_filter_argument_t {
  const char* name;
  int32_t kind, dimensions;
  halide_type_t type;
  /* Each may be null. */
  const halide_scalar_value_t *scalar_def, *scalar_min, *scalar_max, *scalar_estimate;
  const int64_t* const* buffer_estimates; /* a min and an extent for each dimension */
} halide_filter_argument_t;

typedef struct halide_filter_metadata_t {
  int32_t version, num_arguments;
  const halide_filter_argument_t* arguments;
  const char *target, *name;
} halide_filter_metadata_t;

enum halide_error_code_t { halide_error_code_success = 0, halide_error_code_generic_error = -1 };

#ifdef __cplusplus
template <typename T>
constexpr halide_type_t halide_type_of() {
  return bromide::type_of<T>();
}

/* Bromide reuses device memory by itself. */
inline int halide_reuse_device_allocations(void*, bool) { return 0; }
#endif

#endif
