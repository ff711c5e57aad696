/* How to write an autoscheduler: a C function that reads a request and writes .sched text.
 *
 * A plug-in is a shared library that exports bromide_autoschedule. It needs this header and links
 * nothing of Bromide. Later releases only add fields at the ends of these structures, and raise
 * `version` when they do, so a plug-in keeps working without being rebuilt. */
#ifndef BROMIDE_AUTOSCHEDULER_H
#define BROMIDE_AUTOSCHEDULER_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BROMIDE_AUTOSCHEDULER_VERSION 1

/* Names are spelled as a .sched file needs them, in backquotes if necessary. */
typedef struct bromide_func_info {
  const char* name;
  int32_t is_output;
  /* The user has scheduled it, or it lies within loops that the user placed a producer in. A
   * directive on it is an error. */
  int32_t is_pinned;
  /* It is read at coordinates without known bounds, so it cannot be stored whole. */
  int32_t is_unbounded;

  int32_t rank;
  const char* const* vars;
  const int64_t* extents; /* estimated */

  /* The pure definition and the updates. In stage k, vars[d] is a loop if bit d of pure_dims[k] is
   * set, and its iterations are then independent. */
  int32_t stage_count;
  const uint32_t* pure_dims;

  /* The positions in `funcs` of the other Funcs that it reads. */
  int32_t producer_count;
  const int32_t* producers;
} bromide_func_info;

/* Everything in it lasts until the autoscheduler returns. */
typedef struct bromide_schedule_request bromide_schedule_request;
struct bromide_schedule_request {
  int32_t version;

  /* As a .pipe file, with the user's directives, which stay in force. */
  const char* pipeline;
  /* The Funcs that the outputs need, producers first. */
  int32_t func_count;
  const bromide_func_info* const* funcs;

  const char* target;    /* a Halide target string */
  const char* backend;   /* "cpu", "cuda" or "opencl" */
  const char* precision; /* "strict", "default", "tf32" or "f16" */
  int64_t multiprocessors, warp_size, max_block_threads, max_shared_bytes;
  int64_t cpu_cores, cpu_vector_bytes, cpu_cache_bytes;

  /* The value that the user gave an option, or null. */
  const char* (*option)(const bromide_schedule_request* request, const char* name);
  /* Appends text to the schedule. */
  void (*write)(const bromide_schedule_request* request, const char* text);
  /* A sentence for the user: a note, or the reason for a failure. */
  void (*say)(const bromide_schedule_request* request, const char* text);
  void* host; /* for those three */
};

/* Returns 0, or anything else after saying why it failed. Several threads may call it at once, each
 * with a request of its own. */
typedef int (*bromide_autoscheduler)(const bromide_schedule_request* request);

__attribute__((visibility("default"))) int bromide_autoschedule(
    const bromide_schedule_request* request);

#ifdef __cplusplus
}
#endif

#endif
