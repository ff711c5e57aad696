/* The runtime for C. It mirrors bromide/program.h, which has the details.
 *
 * A function that can fail returns BROMIDE_OK or another status, and then bromide_last_error has
 * the message. Handles may be shared between threads, and freeing a null one does nothing. */
#ifndef BROMIDE_C_API_H
#define BROMIDE_C_API_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensor;

typedef enum bromide_status {
  BROMIDE_OK = 0,
  BROMIDE_RUNTIME_ERROR = 1, /* unsuitable arguments, or a device that failed */
  BROMIDE_OUT_OF_MEMORY = 2, /* everything stays usable */
  BROMIDE_FILE_ERROR = 3,
  BROMIDE_COMPILE_ERROR = 4,
  BROMIDE_INTERNAL_ERROR = 5
} bromide_status;

/* Of this thread's latest failure; valid until its next. */
const char* bromide_last_error(void);

typedef enum bromide_backend {
  BROMIDE_AUTO = 0,
  BROMIDE_CPU = 1,
  BROMIDE_CUDA = 2,
  BROMIDE_OPENCL = 3
} bromide_backend;

/* ---- Buffers ---- */

typedef enum bromide_type_code {
  BROMIDE_INT = 0,
  BROMIDE_UINT = 1, /* with 1 bit, a bool in a byte */
  BROMIDE_FLOAT = 2,
  BROMIDE_BFLOAT = 4
} bromide_type_code;

typedef struct bromide_type {
  uint8_t code, bits;
} bromide_type;

/* The stride counts elements, and may be zero or negative. */
typedef struct bromide_dimension {
  int32_t min, extent;
  int64_t stride;
} bromide_dimension;

/* Describes the caller's own memory. x is the first dimension. */
typedef struct bromide_view {
  void* data; /* the element at the mins */
  bromide_type type;
  int32_t rank;
  const bromide_dimension* dimensions;
  bromide_backend memory; /* BROMIDE_CUDA for a device address; else the host's */
} bromide_view;

/* An array that can stay on the device between calls. */
typedef struct bromide_buffer bromide_buffer;

/* Zeroed and dense, with the first dimension innermost. */
bromide_status bromide_buffer_create(bromide_type type, int32_t rank, const int32_t* extents,
                                     bromide_buffer** buffer);
/* Makes the host's copy current, and describes it. Ask again after each call that uses the buffer,
 * and with `for_writing` before changing it. */
bromide_status bromide_buffer_view(bromide_buffer* buffer, int for_writing, bromide_view* view);
/* On success the buffer owns the tensor. */
bromide_status bromide_buffer_from_dlpack(struct DLManagedTensor* tensor, bromide_buffer** buffer);
/* `where` is BROMIDE_CPU or BROMIDE_CUDA. */
bromide_status bromide_buffer_to_dlpack(bromide_buffer* buffer, bromide_backend where,
                                        struct DLManagedTensor** tensor);
void bromide_buffer_free(bromide_buffer* buffer);

/* ---- Programs ---- */

typedef struct bromide_program bromide_program;
typedef struct bromide_event bromide_event;

/* All zeros, or a null pointer, gives the defaults. */
typedef struct bromide_options {
  bromide_backend backend;
  int cpu_first;
  int profile;
  /* bromide_load_bytes only: the bytes outlive the program, so they are not copied. */
  int bytes_are_static;
  void (*notify)(const char* message, void* context);
  void* notify_context;
} bromide_options;

/* Both return without waiting for the device. */
bromide_status bromide_load(const char* path, const bromide_options* options,
                            bromide_program** program);
bromide_status bromide_load_bytes(const void* bytes, size_t size, const bromide_options* options,
                                  bromide_program** program);
void bromide_program_free(bromide_program* program);

typedef enum bromide_parameter_kind {
  BROMIDE_INPUT = 0,
  BROMIDE_SCALAR = 1,
  BROMIDE_OUTPUT = 2
} bromide_parameter_kind;

typedef struct bromide_parameter {
  const char* name; /* lives as long as the program */
  bromide_parameter_kind kind;
  bromide_type type;
  int32_t rank;
} bromide_parameter;

size_t bromide_parameter_count(const bromide_program* program);
bromide_status bromide_parameter_at(const bromide_program* program, size_t index,
                                    bromide_parameter* parameter);

typedef enum bromide_argument_kind {
  BROMIDE_ARGUMENT_DEFAULT = 0,
  BROMIDE_ARGUMENT_VIEW = 1,
  BROMIDE_ARGUMENT_BUFFER = 2,
  BROMIDE_ARGUMENT_INT = 3,
  BROMIDE_ARGUMENT_UINT = 4,
  BROMIDE_ARGUMENT_REAL = 5
} bromide_argument_kind;

typedef struct bromide_argument {
  bromide_argument_kind kind;
  union {
    const bromide_view* view;
    bromide_buffer* buffer;
    int64_t integer;
    uint64_t unsigned_integer;
    double real;
  } as;
} bromide_argument;

bromide_argument bromide_pass_view(const bromide_view* view);
bromide_argument bromide_pass_buffer(bromide_buffer* buffer);
bromide_argument bromide_pass_int(int64_t value);
bromide_argument bromide_pass_uint(uint64_t value);
bromide_argument bromide_pass_real(double value);

/* The arguments are in the parameters' order. */
bromide_status bromide_run(bromide_program* program, const bromide_argument* arguments,
                           size_t count);
/* The memory of views must be left alone until the event is done. */
bromide_status bromide_run_async(bromide_program* program, const bromide_argument* arguments,
                                 size_t count, bromide_event** event);
/* Gives `outputs` a new buffer for each output, sized from the inputs and scalars. */
bromide_status bromide_allocate_outputs(bromide_program* program, const bromide_argument* arguments,
                                        size_t count, bromide_buffer** outputs);

bromide_status bromide_event_wait(bromide_event* event);
bromide_status bromide_event_done(bromide_event* event, int* done);
/* Waits if the call still uses the memory of a view. */
void bromide_event_free(bromide_event* event);

/* Finishes every lazy step. `extents` lists those of each buffer parameter in turn; with none, the
 * pipeline's estimates are used. */
bromide_status bromide_prepare(bromide_program* program, const int32_t* extents, size_t count);
bromide_status bromide_ready(bromide_program* program, int* ready);

bromide_status bromide_supports_precompiled(bromide_program* program, int* supported);
/* Release `*bytes` with free(). */
bromide_status bromide_get_precompiled(bromide_program* program, void** bytes, size_t* size);
/* BROMIDE_FILE_ERROR means that they do not serve; the program then builds from source. */
bromide_status bromide_set_precompiled(bromide_program* program, const void* bytes, size_t size);

/* Where the time has gone, as a table. Release `*text` with free(). */
bromide_status bromide_profile(bromide_program* program, char** text);

#ifdef __cplusplus
}
#endif

#endif
