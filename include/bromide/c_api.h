/* The runtime for C. It mirrors the headers of bromide/runtime.h, which have the details.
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
  bromide_backend memory; /* BROMIDE_CUDA: `data` is a device address; BROMIDE_OPENCL: a cl_mem */
} bromide_view;

/* An array that can stay on the device between calls. */
typedef struct bromide_buffer bromide_buffer;

/* Zeroed and dense, with the first dimension innermost. */
bromide_status bromide_buffer_create(bromide_type type, int32_t rank, const int32_t* extents,
                                     bromide_buffer** buffer);
/* The same in pinned memory, which the back end's device copies at the speed of its bus. */
bromide_status bromide_buffer_create_pinned(bromide_backend backend, bromide_type type,
                                            int32_t rank, const int32_t* extents,
                                            bromide_buffer** buffer);
/* Lends the view's memory for many calls. Freeing the buffer waits for those in flight. */
bromide_status bromide_buffer_from_view(const bromide_view* view, bromide_buffer** buffer);
/* The same for a cl_mem in which the element at the mins lies at an offset. */
bromide_status bromide_buffer_from_opencl(const bromide_view* view, int64_t offset_bytes,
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

/* ---- Events ---- */

typedef struct bromide_signal bromide_signal;

/* All zeros, or a null pointer, gives the defaults. */
typedef struct bromide_call_options {
  bromide_event* const* after; /* the call starts when these are done, and fails if one has */
  size_t after_count;
  int use_queue; /* run in the order of `queue`, a CUstream or a cl_command_queue */
  void* queue;
} bromide_call_options;

bromide_status bromide_run_async_with(bromide_program* program, const bromide_call_options* options,
                                      const bromide_argument* arguments, size_t count,
                                      bromide_event** event);
/* As one would a kernel; see Program::enqueue. It may be captured in a CUDA graph. */
bromide_status bromide_enqueue(bromide_program* program, const bromide_argument* arguments,
                               size_t count, void* stream);
/* Between buffers of one type and equal extents, after the `count` events of `after`. */
bromide_status bromide_copy_async(bromide_buffer* to, bromide_buffer* from,
                                  bromide_event* const* after, size_t count, bromide_event** event);
/* Brings a buffer's data to a device, or with BROMIDE_CPU to the host, before it is needed. */
bromide_status bromide_move_async(bromide_buffer* buffer, bromide_backend where,
                                  bromide_event* const* after, size_t count, bromide_event** event);

/* Both return the status of the work, once it has failed. */
bromide_status bromide_event_wait(bromide_event* event);
bromide_status bromide_event_done(bromide_event* event, int* done);
/* It runs on one of Bromide's threads, where bromide_last_error has the message of a failure. */
typedef void (*bromide_callback)(bromide_status status, void* context);
/* `next` may be null; else it gets an event that ends after the callback. */
bromide_status bromide_event_then(bromide_event* event, bromide_callback callback, void* context,
                                  bromide_event** next);
bromide_status bromide_when_all(bromide_event* const* events, size_t count, bromide_event** event);
/* Waits if the call still uses the memory of a view. */
void bromide_event_free(bromide_event* event);

/* An event that the application completes. */
bromide_status bromide_signal_create(bromide_signal** signal, bromide_event** event);
/* Completes the event, or with a message fails it, and frees the signal. */
void bromide_signal_finish(bromide_signal* signal, const char* failure);

/* ---- Frame streams ---- */

typedef struct bromide_stream bromide_stream;

/* At most `depth` frames are between push and take. */
bromide_status bromide_stream_create(bromide_program* program, int depth, bromide_stream** stream);
/* `frame`, unless it is null, gets the frame's number, or -1 if the stream is full and `wait` is 0.
 * Views cost an allocation each, and buffers none. */
bromide_status bromide_stream_push(bromide_stream* stream, const bromide_argument* arguments,
                                   size_t count, int wait, int64_t* frame);
/* Waits for the oldest frame, and returns its status. `frame` gets its number, even if it failed,
 * or -1 once the stream is closed and empty. */
bromide_status bromide_stream_take(bromide_stream* stream, int64_t* frame);
int bromide_stream_ready(bromide_stream* stream);
int bromide_stream_in_flight(bromide_stream* stream);
void bromide_stream_close(bromide_stream* stream);
/* Waits for the frames in flight. */
void bromide_stream_free(bromide_stream* stream);

/* ---- Devices ---- */

/* `context` is a CUcontext or a cl_context. Use it before loading a program. */
bromide_status bromide_use_context(bromide_backend backend, void* context);
bromide_status bromide_native_context(bromide_backend backend, void** context);
bromide_status bromide_set_device_memory_limit(bromide_backend backend, int64_t bytes);
bromide_status bromide_set_pinned_memory_limit(bromide_backend backend, int64_t bytes);

/* For phones, as in bromide/phones.h. Freeing `on_host` ends the mapping. */
bromide_status bromide_buffer_create_mapped(bromide_type type, int rank, const int32_t* extents,
                                            bromide_buffer** buffer);
bromide_status bromide_buffer_map_to_host(bromide_buffer* buffer, bromide_buffer** on_host);
bromide_status bromide_set_launch_limit(int64_t threads);

/* `count` runs of `bytes`. */
typedef struct bromide_rows {
  void* host;
  uint64_t address;
  size_t bytes, count, host_pitch, device_pitch;
} bromide_rows;

/* A device that only copies. `start` must not wait, and finishes `done` when the copy has ended. */
typedef struct bromide_copy_device {
  void (*start)(const bromide_rows* rows, int to_host, bromide_signal* done, void* context);
  void* context;
} bromide_copy_device;

/* Takes the type and the shape from `view`. */
bromide_status bromide_buffer_from_copy_device(const bromide_copy_device* device,
                                               const bromide_view* view, uint64_t address,
                                               bromide_buffer** buffer);

bromide_status bromide_start_trace(void);
/* Release `*json` with free(). */
bromide_status bromide_finish_trace(char** json);

#ifdef __cplusplus
}
#endif

#endif
