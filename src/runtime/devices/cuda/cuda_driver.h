// The part of CUDA's driver interface that Bromide uses, declared here so that building needs no
// toolkit. Each function has the signature of the version given beside it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace bromide::rt::cuda {

using Result = int;
using DevicePointer = uint64_t;
using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using ModuleHandle = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using GraphHandle = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using GraphExec = struct OpaqueGraphExec*;
using UserObject = struct OpaqueUserObject*;

inline constexpr Result kSuccess = 0, kInvalidValue = 1, kOutOfMemory = 2, kStubLibrary = 34,
                        kNoDevice = 100, kNotReady = 600;
inline constexpr unsigned kStreamNonBlocking = 1, kEventDisableTiming = 2;
inline constexpr unsigned kHostAllocPortable = 1, kHostAllocDeviceMap = 2;
inline constexpr unsigned kUserObjectNoDestructorSync = 1;

enum class DeviceAttribute : int {
  MaxThreadsPerBlock = 1,
  MaxSharedPerBlock = 8,
  WarpSize = 10,
  MaxPitch = 11,
  ClockKilohertz = 13,
  Multiprocessors = 16,
  Integrated = 18,
  MemoryClockKilohertz = 36,
  MemoryBusBits = 37,
  L2CacheSize = 38,
  MaxThreadsPerMultiprocessor = 39,
  CapabilityMajor = 75,
  CapabilityMinor = 76,
  MaxSharedPerMultiprocessor = 81,
  MaxSharedPerBlockOptIn = 97,
};
enum class FunctionAttribute : int { MaxThreadsPerBlock = 0, MaxDynamicShared = 8 };
enum class PointerAttribute : int { MemoryType = 2 };
enum class CaptureStatus : int { None = 0, Active = 1, Invalidated = 2 };
enum class CaptureMode : int { Global = 0, Relaxed = 2 };
enum class MemoryType : int { Host = 1, Device = 2 };

/// CUDA_MEMCPY2D_v2
struct Copy2D {
  struct End {
    size_t x_bytes = 0, y = 0;
    MemoryType type = MemoryType::Host;
    const void* host = nullptr;
    DevicePointer device = 0;
    void* array = nullptr;
    size_t pitch = 0;
  };
  End from, to;
  size_t row_bytes = 0, rows = 0;
};

/// CUDA_KERNEL_NODE_PARAMS_v1
struct KernelNodeParams {
  Function function = nullptr;
  unsigned grid[3] = {1, 1, 1};
  unsigned block[3] = {1, 1, 1};
  unsigned shared_bytes = 0;
  void** params = nullptr;
  void** extra = nullptr;
};

/// CUgraphEdgeData. As it stands, it lets a kernel start once the one before says so or ends.
struct ChainedEdge {
  uint8_t from_port = 1, to_port = 0, type = 1, reserved[5] = {};
};

// clang-format off
#define BROMIDE_CUDA_FUNCTIONS(X) \
  X(cuInit, 2000, unsigned) \
  X(cuDriverGetVersion, 2020, int*) \
  X(cuGetErrorString, 6000, Result, const char**) \
  X(cuDeviceGetCount, 2000, int*) \
  X(cuDeviceGet, 2000, int*, int) \
  X(cuDeviceGetName, 2000, char*, int, int) \
  X(cuDeviceGetAttribute, 2000, int*, DeviceAttribute, int) \
  X(cuDeviceTotalMem, 3020, size_t*, int) \
  X(cuDevicePrimaryCtxRetain, 7000, Context*, int) \
  X(cuCtxGetCurrent, 4000, Context*) \
  X(cuCtxPushCurrent, 4000, Context) \
  X(cuCtxPopCurrent, 4000, Context*) \
  X(cuCtxGetDevice, 2000, int*) \
  X(cuMemAlloc, 3020, DevicePointer*, size_t) \
  X(cuMemFree, 3020, DevicePointer) \
  X(cuMemHostAlloc, 2020, void**, size_t, unsigned) \
  X(cuMemHostGetDevicePointer, 3020, DevicePointer*, void*, unsigned) \
  X(cuPointerGetAttributes, 7000, unsigned, PointerAttribute*, void**, DevicePointer) \
  X(cuMemFreeHost, 2000, void*) \
  X(cuMemcpyHtoDAsync, 3020, DevicePointer, const void*, size_t, Stream) \
  X(cuMemcpyDtoHAsync, 3020, void*, DevicePointer, size_t, Stream) \
  X(cuMemcpyDtoDAsync, 3020, DevicePointer, DevicePointer, size_t, Stream) \
  X(cuMemcpy2DAsync, 3020, const Copy2D*, Stream) \
  X(cuStreamCreate, 2000, Stream*, unsigned) \
  X(cuStreamDestroy, 4000, Stream) \
  X(cuStreamSynchronize, 2000, Stream) \
  X(cuStreamWaitEvent, 3020, Stream, EventHandle, unsigned) \
  X(cuStreamGetCaptureInfo, 11030, Stream, CaptureStatus*, uint64_t*, GraphHandle*, \
    const GraphNode**, size_t*) \
  X(cuThreadExchangeStreamCaptureMode, 10010, CaptureMode*) \
  X(cuUserObjectCreate, 11030, UserObject*, void*, void (*)(void*), unsigned, unsigned) \
  X(cuUserObjectRelease, 11030, UserObject, unsigned) \
  X(cuGraphRetainUserObject, 11030, GraphHandle, UserObject, unsigned, unsigned) \
  X(cuEventCreate, 2000, EventHandle*, unsigned) \
  X(cuEventDestroy, 4000, EventHandle) \
  X(cuEventRecord, 2000, EventHandle, Stream) \
  X(cuEventSynchronize, 2000, EventHandle) \
  X(cuEventQuery, 2000, EventHandle) \
  X(cuEventElapsedTime, 2000, float*, EventHandle, EventHandle) \
  X(cuModuleLoadData, 2000, ModuleHandle*, const void*) \
  X(cuModuleUnload, 2000, ModuleHandle) \
  X(cuModuleGetFunction, 2000, Function*, ModuleHandle, const char*) \
  X(cuFuncGetAttribute, 2020, int*, FunctionAttribute, Function) \
  X(cuFuncSetAttribute, 9000, Function, FunctionAttribute, int) \
  X(cuLaunchKernel, 4000, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void**, void**) \
  X(cuGraphCreate, 10000, GraphHandle*, unsigned) \
  X(cuGraphDestroy, 10000, GraphHandle) \
  X(cuGraphAddKernelNode, 10000, GraphNode*, GraphHandle, const GraphNode*, size_t, \
    const KernelNodeParams*) \
  X(cuGraphExecKernelNodeSetParams, 10010, GraphExec, GraphNode, const KernelNodeParams*) \
  X(cuGraphInstantiateWithFlags, 11040, GraphExec*, GraphHandle, unsigned long long) \
  X(cuGraphExecDestroy, 10000, GraphExec) \
  X(cuGraphLaunch, 10000, GraphExec, Stream)
// clang-format on

struct Driver {
#define BROMIDE_DECLARE(name, version, ...) Result (*name)(__VA_ARGS__) = nullptr;
  BROMIDE_CUDA_FUNCTIONS(BROMIDE_DECLARE)
#undef BROMIDE_DECLARE
  /// Null before CUDA 12.3.
  Result (*cuGraphAddDependencies)(GraphHandle, const GraphNode* from, const GraphNode* to,
                                   const ChainedEdge*, size_t) = nullptr;
};

/// Filled in by `find_cuda_devices`.
extern Driver driver;

/// Throws OutOfMemory or RuntimeError: "CUDA could not <action>: <reason>".
[[noreturn]] void fail(Result result, const char* action);

inline void check(Result result, const char* action) {
  if (result != kSuccess) fail(result, action);
}

int device_attribute(DeviceAttribute attribute, int device);

/// Makes a context current, and puts back whatever another library had there. It reports nothing:
/// if it fails, so does the call that it guards.
class ContextScope {
 public:
  explicit ContextScope(Context context) {
    Context current = nullptr;
    driver.cuCtxGetCurrent(&current);
    pushed_ = current != context && driver.cuCtxPushCurrent(context) == kSuccess;
  }
  ContextScope(const ContextScope&) = delete;
  ~ContextScope() {
    Context popped = nullptr;
    if (pushed_) driver.cuCtxPopCurrent(&popped);
  }

 private:
  bool pushed_;
};

/// Owns a handle. Errors in destroying it are ignored, as the driver may have shut down already.
template <typename Handle, Result (*Driver::*Destroy)(Handle)>
class Owned {
 public:
  explicit Owned(Context context) : context_(context) {}
  Owned(const Owned&) = delete;
  ~Owned() {
    if (!handle_) return;
    const ContextScope scope(context_);
    (driver.*Destroy)(handle_);
  }

  Context context() const { return context_; }
  Handle get() const { return handle_; }
  Handle* out() { return &handle_; }

 private:
  Context context_;
  Handle handle_{};
};

}  // namespace bromide::rt::cuda
