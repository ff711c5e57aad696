#include <bromide/buffer.h>
#include <bromide/c_api.h>
#include <bromide/dlpack.h>
#include <bromide/error.h>
#include <bromide/program.h>

#include <cstdlib>
#include <cstring>
#include <new>

#include "runtime/strided.h"
#include "support/function_ref.h"
#include "support/text.h"

using namespace bromide;

struct bromide_buffer {
  RawBuffer buffer;
  std::vector<bromide_dimension> dimensions;
};

struct bromide_program {
  Program program;
};

struct bromide_event {
  std::vector<RawBuffer> lent;
  Event event;
};

namespace {

/// A plain array, so that reporting a failure cannot fail.
thread_local char last_error[2048];

bromide_status report(bromide_status status, const std::exception& error) {
  std::strncpy(last_error, error.what(), sizeof last_error - 1);
  return status;
}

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

template <typename T>
T& at(T* pointer, const char* name) {
  require(pointer, name);
  return *pointer;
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

RawBuffer lend(const bromide_view& view) {
  check_rank(view.rank, view.dimensions, "dimensions");
  std::vector<Dimension> shape(static_cast<size_t>(view.rank));
  for (size_t d = 0; d < shape.size(); ++d) {
    shape[d] = {view.dimensions[d].min, view.dimensions[d].extent, view.dimensions[d].stride};
  }
  if (view.memory == BROMIDE_OPENCL) throw RuntimeError("a view is of host or CUDA memory");
  if (view.memory != BROMIDE_CUDA) return {to_type(view.type), view.data, std::move(shape)};
  return RawBuffer::from_cuda(to_type(view.type), reinterpret_cast<uintptr_t>(view.data),
                              std::move(shape));
}

/// The result refers to `lent`.
std::vector<CallArgument> to_arguments(const bromide_argument* arguments, size_t count,
                                       std::vector<RawBuffer>& lent) {
  if (count > 0) require(arguments, "arguments");
  std::vector<CallArgument> result(count);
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
  return result;
}

ProgramOptions to_options(const bromide_options* given) {
  ProgramOptions options;
  if (given == nullptr) return options;
  if (given->backend != BROMIDE_AUTO) options.backend = to_backend(given->backend);
  options.cpu_first = given->cpu_first != 0;
  options.profile = given->profile != 0;
  if (given->notify != nullptr) {
    options.notify = [notify = given->notify, context = given->notify_context](
                         const std::string& message) { notify(message.c_str(), context); };
  }
  return options;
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

}  // namespace

std::shared_ptr<bromide_buffer> bromide::share_with_c(const RawBuffer& buffer) {
  return std::shared_ptr<bromide_buffer>(new_buffer(buffer));
}

const char* bromide_last_error(void) { return last_error; }

bromide_status bromide_buffer_create(bromide_type type, int32_t rank, const int32_t* extents,
                                     bromide_buffer** buffer) {
  return guarded([&] {
    require(buffer, "buffer");
    check_rank(rank, extents, "extents");
    *buffer = new_buffer(RawBuffer(to_type(type), std::vector<int>(extents, extents + rank)));
  });
}

bromide_status bromide_buffer_view(bromide_buffer* buffer, int for_writing, bromide_view* view) {
  return guarded([&] {
    RawBuffer& raw = at(buffer, "buffer").buffer;
    void* data = for_writing != 0 ? raw.mutable_host() : const_cast<void*>(raw.host());
    at(view, "view") = {data, from_type(raw.type()), raw.dimensions(), buffer->dimensions.data(),
                        BROMIDE_CPU};
  });
}

bromide_status bromide_buffer_from_dlpack(DLManagedTensor* tensor, bromide_buffer** buffer) {
  return guarded([&] {
    require(buffer, "buffer");
    *buffer = new_buffer(from_dlpack(tensor));
  });
}

bromide_status bromide_buffer_to_dlpack(bromide_buffer* buffer, bromide_backend where,
                                        DLManagedTensor** tensor) {
  return guarded([&] {
    require(tensor, "tensor");
    *tensor = to_dlpack(at(buffer, "buffer").buffer, to_backend(where));
  });
}

void bromide_buffer_free(bromide_buffer* buffer) { delete buffer; }

bromide_status bromide_load(const char* path, const bromide_options* options,
                            bromide_program** program) {
  return guarded([&] {
    require(path, "path");
    require(program, "program");
    *program = new bromide_program{Program::load(path, to_options(options))};
  });
}

bromide_status bromide_load_bytes(const void* bytes, size_t size, const bromide_options* options,
                                  bromide_program** program) {
  return guarded([&] {
    require(bytes, "bytes");
    require(program, "program");
    std::shared_ptr<const void> owner;
    if (options != nullptr && options->bytes_are_static != 0)
      owner.reset(bytes, [](const void*) {});
    *program = new bromide_program{
        Program::load_bytes({static_cast<const char*>(bytes), size}, to_options(options), owner)};
  });
}

void bromide_program_free(bromide_program* program) { delete program; }

size_t bromide_parameter_count(const bromide_program* program) {
  return program != nullptr ? program->program.parameters().size() : 0;
}

bromide_status bromide_parameter_at(const bromide_program* program, size_t index,
                                    bromide_parameter* parameter) {
  return guarded([&] {
    const std::vector<ProgramParameter>& all = program_of(program).parameters();
    if (index >= all.size()) {
      throw RuntimeError(concat("there are ", all.size(), " parameters, and none at ", index));
    }
    at(parameter, "parameter") = {all[index].name.c_str(),
                                  static_cast<bromide_parameter_kind>(all[index].kind),
                                  from_type(all[index].type), all[index].rank};
  });
}

bromide_argument bromide_pass_view(const bromide_view* view) {
  return {BROMIDE_ARGUMENT_VIEW, {.view = view}};
}

bromide_argument bromide_pass_buffer(bromide_buffer* buffer) {
  return {BROMIDE_ARGUMENT_BUFFER, {.buffer = buffer}};
}

bromide_argument bromide_pass_int(int64_t value) {
  return {BROMIDE_ARGUMENT_INT, {.integer = value}};
}

bromide_argument bromide_pass_uint(uint64_t value) {
  return {BROMIDE_ARGUMENT_UINT, {.unsigned_integer = value}};
}

bromide_argument bromide_pass_real(double value) {
  return {BROMIDE_ARGUMENT_REAL, {.real = value}};
}

bromide_status bromide_run(bromide_program* program, const bromide_argument* arguments,
                           size_t count) {
  return guarded([&] {
    std::vector<RawBuffer> lent;
    program_of(program).call(to_arguments(arguments, count, lent));
  });
}

bromide_status bromide_run_async(bromide_program* program, const bromide_argument* arguments,
                                 size_t count, bromide_event** event) {
  return guarded([&] {
    require(event, "event");
    auto result = std::make_unique<bromide_event>();
    result->event = program_of(program).call_async(to_arguments(arguments, count, result->lent));
    *event = result.release();
  });
}

bromide_status bromide_allocate_outputs(bromide_program* program, const bromide_argument* arguments,
                                        size_t count, bromide_buffer** outputs) {
  return guarded([&] {
    require(outputs, "outputs");
    std::vector<RawBuffer> lent;
    for (const RawBuffer& output :
         program_of(program).allocate_outputs(to_arguments(arguments, count, lent))) {
      *outputs++ = new_buffer(output);
    }
  });
}

bromide_status bromide_event_wait(bromide_event* event) {
  return guarded([&] { at(event, "event").event.wait(); });
}

bromide_status bromide_event_done(bromide_event* event, int* done) {
  return guarded([&] { at(done, "done") = at(event, "event").event.done(); });
}

void bromide_event_free(bromide_event* event) { delete event; }

bromide_status bromide_prepare(bromide_program* program, const int32_t* extents, size_t count) {
  return guarded([&] {
    if (count > 0) require(extents, "extents");
    std::vector<std::vector<int>> sizes;
    size_t used = 0;
    for (const ProgramParameter& parameter : program_of(program).parameters()) {
      if (parameter.kind == ProgramParameter::Kind::Scalar) continue;
      if (used == count || count - used < static_cast<size_t>(parameter.rank)) break;
      sizes.emplace_back(extents + used, extents + used + parameter.rank);
      used += static_cast<size_t>(parameter.rank);
    }
    if (used != count) {
      throw RuntimeError(concat(count, " extents do not add up to the ranks of the first buffers"));
    }
    program->program.prepare(sizes);
  });
}

bromide_status bromide_ready(bromide_program* program, int* ready) {
  return guarded([&] { at(ready, "ready") = program_of(program).ready(); });
}

bromide_status bromide_supports_precompiled(bromide_program* program, int* supported) {
  return guarded([&] { at(supported, "supported") = program_of(program).supports_precompiled(); });
}

bromide_status bromide_get_precompiled(bromide_program* program, void** bytes, size_t* size) {
  return guarded([&] {
    require(bytes, "bytes");
    const std::string precompiled = program_of(program).precompiled();
    at(size, "size") = precompiled.size();
    *bytes = allocated_copy(precompiled);
  });
}

bromide_status bromide_set_precompiled(bromide_program* program, const void* bytes, size_t size) {
  return guarded([&] {
    require(bytes, "bytes");
    std::string reason;
    if (!program_of(program).set_precompiled({static_cast<const char*>(bytes), size}, &reason)) {
      throw FileError(reason);
    }
  });
}

bromide_status bromide_profile(bromide_program* program, char** text) {
  return guarded([&] {
    require(text, "text");
    *text = allocated_copy(program_of(program).profile());
  });
}
