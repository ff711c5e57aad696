// What the files of the C interface share.
#pragma once

#include <bromide/c_api.h>
#include <bromide/program.h>

#include <vector>

#include "support/function_ref.h"

struct bromide_buffer {
  bromide::RawBuffer buffer;
  std::vector<bromide_dimension> dimensions;
};

struct bromide_program {
  bromide::Program program;
};

struct bromide_event {
  std::vector<bromide::RawBuffer> lent;
  bromide::Event event;
};

namespace bromide::rt::c {

/// Turns an exception into a status and this thread's last error.
bromide_status guarded(FunctionRef<void()> action);

void require(const void* pointer, const char* name);
void check_rank(int32_t rank, const void* list, const char* name);

template <typename T>
T& at(T* pointer, const char* name) {
  require(pointer, name);
  return *pointer;
}

const Program& program_of(const bromide_program* handle);
Type to_type(bromide_type type);
bromide_type from_type(Type type);
Backend to_backend(bromide_backend backend);
std::vector<Dimension> shape_of(const bromide_view& view);
RawBuffer lend(const bromide_view& view);

/// The results refer to `lent`.
std::vector<CallArgument> to_arguments(const bromide_argument* arguments, size_t count,
                                       std::vector<RawBuffer>& lent);
void convert_arguments(const bromide_argument* arguments, size_t count,
                       std::vector<RawBuffer>& lent, std::vector<CallArgument>& result);

bromide_buffer* new_buffer(const RawBuffer& buffer);
/// For the caller to free().
char* allocated_copy(const std::string& bytes);

}  // namespace bromide::rt::c
