#include "runtime/c_support.h"

#include <bromide/error.h>
#include <bromide/memory.h>

#include <cstdlib>
#include <cstring>
#include <new>

#include "runtime/strided.h"
#include "support/text.h"

namespace bromide::rt::c {
namespace {

/// A plain array, so that reporting a failure cannot fail.
thread_local char last_error[2048];

bromide_status report(bromide_status status, const std::exception& error) {
  std::strncpy(last_error, error.what(), sizeof last_error - 1);
  return status;
}

}  // namespace

bromide_status guarded(FunctionRef<void()> action) {
  try {
    action();
    return BROMIDE_OK;
  } catch (const OutOfMemory& error) {
    return report(BROMIDE_OUT_OF_MEMORY, error);
  } catch (const std::bad_alloc& error) {
    return report(BROMIDE_OUT_OF_MEMORY, error);
  } catch (const RuntimeError& error) {
    return report(BROMIDE_RUNTIME_ERROR, error);
  } catch (const FileError& error) {
    return report(BROMIDE_FILE_ERROR, error);
  } catch (const CompileError& error) {
    return report(BROMIDE_COMPILE_ERROR, error);
  } catch (const std::exception& error) {
    return report(BROMIDE_INTERNAL_ERROR, error);
  }
}

void require(const void* pointer, const char* name) {
  if (pointer == nullptr) throw RuntimeError(concat("the pointer '", name, "' must not be null"));
}

const Program& program_of(const bromide_program* handle) { return at(handle, "program").program; }

Type to_type(bromide_type type) { return {static_cast<Type::Code>(type.code), type.bits}; }

bromide_type from_type(Type type) { return {type.code(), static_cast<uint8_t>(type.bits())}; }

Backend to_backend(bromide_backend backend) {
  if (backend == BROMIDE_CUDA) return Backend::Cuda;
  return backend == BROMIDE_OPENCL ? Backend::OpenCL : Backend::Cpu;
}

void check_rank(int32_t rank, const void* list, const char* name) {
  if (rank < 0 || rank > rt::kMaxRank) {
    throw RuntimeError(concat("a buffer has 0 to ", rt::kMaxRank, " dimensions, not ", rank));
  }
  if (rank > 0) require(list, name);
}

std::vector<Dimension> shape_of(const bromide_view& view) {
  check_rank(view.rank, view.dimensions, "dimensions");
  std::vector<Dimension> shape(static_cast<size_t>(view.rank));
  for (size_t d = 0; d < shape.size(); ++d) {
    shape[d] = {view.dimensions[d].min, view.dimensions[d].extent, view.dimensions[d].stride};
  }
  return shape;
}

RawBuffer lend(const bromide_view& view) {
  std::vector<Dimension> shape = shape_of(view);
  if (view.memory == BROMIDE_OPENCL)
    return from_opencl(to_type(view.type), view.data, 0, std::move(shape));
  if (view.memory != BROMIDE_CUDA) return {to_type(view.type), view.data, std::move(shape)};
  return RawBuffer::from_cuda(to_type(view.type), reinterpret_cast<uintptr_t>(view.data),
                              std::move(shape));
}

std::vector<CallArgument> to_arguments(const bromide_argument* arguments, size_t count,
                                       std::vector<RawBuffer>& lent) {
  std::vector<CallArgument> result;
  convert_arguments(arguments, count, lent, result);
  return result;
}

void convert_arguments(const bromide_argument* arguments, size_t count,
                       std::vector<RawBuffer>& lent, std::vector<CallArgument>& result) {
  if (count > 0) require(arguments, "arguments");
  result.assign(count, {});
  lent.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    const auto& as = arguments[i].as;
    switch (arguments[i].kind) {
      case BROMIDE_ARGUMENT_DEFAULT: break;
      case BROMIDE_ARGUMENT_VIEW: result[i] = lent.emplace_back(lend(at(as.view, "view"))); break;
      case BROMIDE_ARGUMENT_BUFFER: result[i] = at(as.buffer, "buffer").buffer; break;
      case BROMIDE_ARGUMENT_INT: result[i] = as.integer; break;
      case BROMIDE_ARGUMENT_UINT: result[i] = as.unsigned_integer; break;
      case BROMIDE_ARGUMENT_REAL: result[i] = as.real; break;
      default: throw RuntimeError(concat("argument ", i, " is of no known kind"));
    }
  }
}

bromide_buffer* new_buffer(const RawBuffer& buffer) {
  std::vector<bromide_dimension> dimensions;
  for (const Dimension& d : buffer.shape()) dimensions.push_back({d.min, d.extent, d.stride});
  return new bromide_buffer{buffer, std::move(dimensions)};
}

char* allocated_copy(const std::string& bytes) {
  void* copy = std::malloc(bytes.size() + 1);
  if (copy == nullptr) throw std::bad_alloc();
  return static_cast<char*>(std::memcpy(copy, bytes.c_str(), bytes.size() + 1));
}

}  // namespace bromide::rt::c

const char* bromide_last_error(void) { return bromide::rt::c::last_error; }
