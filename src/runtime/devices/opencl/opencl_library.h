// OpenCL 1.2, loaded at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>

#include "runtime/device.h"

namespace bromide::rt::opencl {

// clang-format off
#define BROMIDE_OPENCL_FUNCTIONS(X) \
  X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) \
  X(clCreateContext) X(clReleaseContext) X(clCreateCommandQueue) X(clReleaseCommandQueue) \
  X(clRetainContext) X(clGetContextInfo) X(clRetainCommandQueue) X(clGetCommandQueueInfo) \
  X(clGetMemObjectInfo) X(clCreateImage) X(clEnqueueCopyBufferToImage) \
  X(clFlush) X(clFinish) X(clCreateBuffer) X(clReleaseMemObject) \
  X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) \
  X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clEnqueueCopyBuffer) \
  X(clEnqueueReadBufferRect) X(clEnqueueWriteBufferRect) X(clEnqueueCopyBufferRect) \
  X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clBuildProgram) \
  X(clGetProgramInfo) X(clGetProgramBuildInfo) X(clReleaseProgram) \
  X(clCreateKernel) X(clReleaseKernel) X(clGetKernelWorkGroupInfo) X(clSetKernelArg) \
  X(clEnqueueNDRangeKernel) X(clEnqueueMarkerWithWaitList) X(clEnqueueBarrierWithWaitList) \
  X(clWaitForEvents) X(clGetEventInfo) X(clGetEventProfilingInfo) X(clReleaseEvent)
// clang-format on

struct Library {
#define BROMIDE_DECLARE(name) decltype(&::name) name = nullptr;
  BROMIDE_OPENCL_FUNCTIONS(BROMIDE_DECLARE)
#undef BROMIDE_DECLARE
};

/// Filled in by `find_opencl_devices`.
extern Library library;

/// The device that was found with this index, or null.
cl_device_id device_at(int index);

/// Throws OutOfMemory or RuntimeError: "OpenCL could not <action>: <reason>".
[[noreturn]] void fail(cl_int error, const char* action);

inline void check(cl_int error, const char* action) {
  if (error != CL_SUCCESS) fail(error, action);
}

/// Zero if the device does not know the query.
template <typename T>
T device_value(cl_device_id device, cl_device_info query) {
  T value{};
  library.clGetDeviceInfo(device, query, sizeof(T), &value, nullptr);
  return value;
}

struct Release {
  void operator()(cl_context handle) const { library.clReleaseContext(handle); }
  void operator()(cl_command_queue handle) const { library.clReleaseCommandQueue(handle); }
  void operator()(cl_mem handle) const { library.clReleaseMemObject(handle); }
  void operator()(cl_program handle) const { library.clReleaseProgram(handle); }
  void operator()(cl_kernel handle) const { library.clReleaseKernel(handle); }
  void operator()(cl_event handle) const { library.clReleaseEvent(handle); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

inline cl_mem buffer_of(const Memory& memory) {
  return reinterpret_cast<cl_mem>(static_cast<uintptr_t>(memory.handle));
}

}  // namespace bromide::rt::opencl
