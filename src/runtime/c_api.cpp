#include <bromide/buffer.h>
#include <bromide/c_api.h>
#include <bromide/dlpack.h>
#include <bromide/error.h>
#include <bromide/program.h>

#include "runtime/c_support.h"
#include "support/text.h"

using namespace bromide;
using namespace bromide::rt::c;

namespace {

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

}  // namespace

std::shared_ptr<bromide_buffer> bromide::share_with_c(const RawBuffer& buffer) {
  return std::shared_ptr<bromide_buffer>(new_buffer(buffer));
}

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
  return bromide_run_async_with(program, nullptr, arguments, count, event);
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
