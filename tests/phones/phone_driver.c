/* A stand-in for a phone's OpenCL driver, over PoCL. It hands out its functions as a Pixel's does,
 * makes images that share a buffer's memory, and can be as fussy as a phone's compiler.
 *
 *   PHONE_GPU             the device's name
 *   PHONE_IMAGE_ROWS      the greatest height of an image; 0 for a device without images
 *   PHONE_KERNEL_THREADS  the largest work group of any kernel, once it is built
 *   PHONE_REFUSES         no program builds whose source holds this text
 *   PHONE_LOG             a file that gets a line for each build, launch, copy and fault */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kPitchAlignmentQuery = 0x104A, kPitchAlignment = 64, kTexelBytes = 16, kMostViews = 1024 };

static void* below;
#define BELOW(name) ((__typeof__(&name))dlsym(below, #name))

static struct View {
  cl_mem image, buffer;
} views[kMostViews];
static pthread_mutex_t views_lock = PTHREAD_MUTEX_INITIALIZER;

/* The arguments that this thread has set since its last launch. */
static _Thread_local struct {
  cl_mem viewed[256], others[256];
  int images, count;
  size_t local_bytes;
} arguments;

static void note(const char* format, ...) {
  FILE* log = getenv("PHONE_LOG") ? fopen(getenv("PHONE_LOG"), "a") : NULL;
  if (!log) return;
  va_list items;
  va_start(items, format);
  vfprintf(log, format, items);
  va_end(items);
  fclose(log);
}

static size_t setting(const char* name, size_t usual) {
  return getenv(name) ? strtoul(getenv(name), NULL, 10) : usual;
}

static cl_int answer(const void* value, size_t bytes, size_t room, void* to, size_t* size) {
  if (to && room < bytes) return CL_INVALID_VALUE;
  if (to) memcpy(to, value, bytes);
  if (size) *size = bytes;
  return CL_SUCCESS;
}
#define ANSWER(type, value) answer(&(type){value}, sizeof(type), room, to, size)

static cl_int device_info(cl_device_id device, cl_uint what, size_t room, void* to, size_t* size) {
  const char* name = getenv("PHONE_GPU") ? getenv("PHONE_GPU") : "QUALCOMM Adreno(TM)";
  const size_t rows = setting("PHONE_IMAGE_ROWS", 16384);
  switch (what) {
    case CL_DEVICE_NAME: return answer(name, strlen(name) + 1, room, to, size);
    case CL_DEVICE_TYPE: return ANSWER(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return ANSWER(size_t, 256);
    case CL_DEVICE_LOCAL_MEM_SIZE: return ANSWER(cl_ulong, 32 << 10);
    case CL_DEVICE_IMAGE_SUPPORT: return ANSWER(cl_bool, rows > 0);
    case CL_DEVICE_IMAGE2D_MAX_HEIGHT: return ANSWER(size_t, rows);
    case kPitchAlignmentQuery: return ANSWER(cl_uint, rows > 0 ? kPitchAlignment : 0);
    default: return BELOW(clGetDeviceInfo)(device, what, room, to, size);
  }
}

static cl_int kernel_info(cl_kernel kernel, cl_device_id device, cl_uint what, size_t room,
                          void* to, size_t* size) {
  if (what == CL_KERNEL_WORK_GROUP_SIZE)
    return ANSWER(size_t, setting("PHONE_KERNEL_THREADS", 256));
  return BELOW(clGetKernelWorkGroupInfo)(kernel, device, what, room, to, size);
}

static cl_program create_program(cl_context context, cl_uint count, const char** texts,
                                 const size_t* lengths, cl_int* error) {
  const char* refused = getenv("PHONE_REFUSES");
  const char* refusal = "#error out of registers\n";
  note("build\n");
  if (refused && memmem(texts[0], lengths[0], refused, strlen(refused)))
    return BELOW(clCreateProgramWithSource)(context, 1, &refusal, NULL, error);
  return BELOW(clCreateProgramWithSource)(context, count, texts, lengths, error);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host,
                            cl_int* error) {
  if (flags & CL_MEM_USE_HOST_PTR) note("fault: a phone would copy this host memory\n");
  return BELOW(clCreateBuffer)(context, flags, bytes, host, error);
}

/* PoCL's buffers lie in the host's memory, and stay where they are. */
static void* address_of(cl_context context, cl_mem buffer, size_t bytes) {
  cl_device_id device;
  BELOW(clGetContextInfo)(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
  cl_command_queue queue = BELOW(clCreateCommandQueue)(context, device, 0, NULL);
  void* address =
      BELOW(clEnqueueMapBuffer)(queue, buffer, CL_TRUE, CL_MAP_READ, 0, bytes, 0, NULL, NULL, NULL);
  BELOW(clEnqueueUnmapMemObject)(queue, buffer, address, 0, NULL, NULL);
  BELOW(clFinish)(queue);
  BELOW(clReleaseCommandQueue)(queue);
  return address;
}

static void forget_view(cl_mem image, void* entry) {
  (void)image;
  pthread_mutex_lock(&views_lock);
  cl_mem buffer = ((struct View*)entry)->buffer;
  *(struct View*)entry = (struct View){0};
  pthread_mutex_unlock(&views_lock);
  BELOW(clReleaseMemObject)(buffer);
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                           const cl_image_desc* shape, void* host, cl_int* error) {
  size_t bytes = 0;
  if (shape->buffer)
    BELOW(clGetMemObjectInfo)(shape->buffer, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
  if (host || !shape->buffer || shape->image_height > setting("PHONE_IMAGE_ROWS", 16384) ||
      shape->image_row_pitch % (kPitchAlignment * kTexelBytes) != 0 ||
      shape->image_row_pitch * shape->image_height > bytes) {
    note("fault: an image that is no valid view of a buffer\n");
    *error = CL_INVALID_IMAGE_DESCRIPTOR;
    return NULL;
  }
  cl_image_desc plain = *shape;
  plain.buffer = NULL;
  cl_mem image = BELOW(clCreateImage)(context, flags | CL_MEM_USE_HOST_PTR, format, &plain,
                                      address_of(context, shape->buffer, bytes), error);
  if (!image) return NULL;
  BELOW(clRetainMemObject)(shape->buffer);
  pthread_mutex_lock(&views_lock);
  struct View* entry = views;
  while (entry->image) {
    if (++entry == views + kMostViews) abort();
  }
  *entry = (struct View){image, shape->buffer};
  pthread_mutex_unlock(&views_lock);
  BELOW(clSetMemObjectDestructorCallback)(image, forget_view, entry);
  return image;
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t bytes, const void* value) {
  cl_mem memory = NULL, viewed = NULL;
  if (!value) arguments.local_bytes = bytes;
  if (value && bytes == sizeof memory) memcpy(&memory, value, bytes);
  pthread_mutex_lock(&views_lock);
  for (int i = 0; memory && i < kMostViews; ++i) {
    if (views[i].image == memory) viewed = views[i].buffer;
  }
  pthread_mutex_unlock(&views_lock);
  if (viewed) {
    arguments.viewed[arguments.images++] = viewed;
  } else if (memory) {
    arguments.others[arguments.count++] = memory;
  }
  return BELOW(clSetKernelArg)(kernel, index, bytes, value);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset,
                     const size_t* global, const size_t* local, cl_uint waits,
                     const cl_event* events, cl_event* event) {
  for (int i = 0; i < arguments.images; ++i) {
    for (int j = 0; j < arguments.count; ++j) {
      if (arguments.viewed[i] == arguments.others[j])
        note("fault: a kernel has both a buffer and its image\n");
    }
  }
  note("launch threads=%zu group=%zu images=%d local=%zu\n", global[0] * global[1] * global[2],
       local[0] * local[1] * local[2], arguments.images, arguments.local_bytes);
  memset(&arguments, 0, sizeof arguments);
  return BELOW(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, waits, events,
                                       event);
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t bytes, const void* host, cl_uint waits, const cl_event* events,
                           cl_event* event) {
  note("copy\n");
  return BELOW(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, bytes, host, waits, events,
                                     event);
}

void enableOpenCL(void) { below = dlopen(OPENCL_LOADER, RTLD_NOW | RTLD_LOCAL); }

void* loadOpenCLPointer(const char* name) {
  static const struct {
    const char* name;
    void* function;
  } own[] = {{"clGetDeviceInfo", device_info},
             {"clGetKernelWorkGroupInfo", kernel_info},
             {"clCreateProgramWithSource", create_program},
             {"clCreateBuffer", create_buffer},
             {"clCreateImage", create_image},
             {"clSetKernelArg", set_argument},
             {"clEnqueueNDRangeKernel", launch},
             {"clEnqueueWriteBuffer", write_buffer}};
  if (!below) return NULL;
  for (size_t i = 0; i < sizeof own / sizeof *own; ++i) {
    if (strcmp(name, own[i].name) == 0) return own[i].function;
  }
  return dlsym(below, name);
}
