#include "runtime/devices/cuda/cuda_driver.h"

#include <bromide/error.h>
#include <dlfcn.h>

#include "runtime/devices/drivers.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::rt {
namespace cuda {
namespace {

static_assert(sizeof(void*) != 8 || (sizeof(Copy2D) == 128 && sizeof(KernelNodeParams) == 56));

/// After these, every call fails until the process ends.
bool is_sticky(Result result) {
  return result == 214 || result == 700 || result == 702 || result == 710 ||
         (result >= 714 && result <= 719);
}

void load_driver() {
  const std::string chosen = environment("BROMIDE_CUDA_DRIVER");
  void* library = dlopen(chosen.empty() ? "libcuda.so.1" : chosen.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    throw RuntimeError(concat("NVIDIA's driver is not installed (", dlerror(), ")"));
  }
  using GetAddress = Result (*)(const char*, void**, int, uint64_t, int*);
  const auto get_address = reinterpret_cast<GetAddress>(dlsym(library, "cuGetProcAddress_v2"));
  if (get_address == nullptr) {
    throw RuntimeError("NVIDIA's driver is older than CUDA 12; update it to version 525 or later");
  }
  const auto find = [&](const char* name, int version) {
    void* address = nullptr;
    int status = 0;
    const Result result = get_address(name, &address, version, 0, &status);
    if (result == kStubLibrary) {
      throw RuntimeError("only the CUDA toolkit's stub was found; install NVIDIA's driver");
    }
    if (result != kSuccess || address == nullptr) {
      throw RuntimeError(concat("NVIDIA's driver lacks ", name, "; update it"));
    }
    return address;
  };
#define BROMIDE_FIND(name, version, ...) \
  driver.name = reinterpret_cast<decltype(driver.name)>(find(#name, version));
  BROMIDE_CUDA_FUNCTIONS(BROMIDE_FIND)
#undef BROMIDE_FIND
  // An older driver would answer with the function's first form, which takes no kinds of edges.
  constexpr int kEdgesSince = 12030;
  int version = 0, status = 0;
  void* address = nullptr;
  if (driver.cuDriverGetVersion(&version) == kSuccess && version >= kEdgesSince &&
      get_address("cuGraphAddDependencies", &address, kEdgesSince, 0, &status) == kSuccess) {
    driver.cuGraphAddDependencies =
        reinterpret_cast<decltype(driver.cuGraphAddDependencies)>(address);
  }
}

DeviceInfo describe(int index, int driver_version) {
  int device = 0;
  check(driver.cuDeviceGet(&device, index), "find a device");
  char name[256] = {};
  check(driver.cuDeviceGetName(name, sizeof name - 1, device), "name a device");
  size_t memory = 0;
  check(driver.cuDeviceTotalMem(&memory, device), "size a device's memory");
  const auto get = [device](DeviceAttribute which) { return device_attribute(which, device); };

  DeviceInfo info;
  info.backend = Backend::Cuda;
  info.kind = DeviceInfo::Kind::Gpu;
  info.index = index;
  info.name = name;
  info.vendor = "NVIDIA";
  info.driver_version = concat(driver_version / 1000, ".", driver_version % 1000 / 10);
  info.compute_capability =
      10 * get(DeviceAttribute::CapabilityMajor) + get(DeviceAttribute::CapabilityMinor);
  info.identity = concat("sm_", info.compute_capability);
  info.multiprocessors = get(DeviceAttribute::Multiprocessors);
  info.max_block_threads = get(DeviceAttribute::MaxThreadsPerBlock);
  info.warp_size = get(DeviceAttribute::WarpSize);
  info.max_shared_bytes = std::max(get(DeviceAttribute::MaxSharedPerBlock),
                                   get(DeviceAttribute::MaxSharedPerBlockOptIn));
  info.cache_bytes = get(DeviceAttribute::L2CacheSize);
  info.memory_bytes = info.max_allocation_bytes = static_cast<int64_t>(memory);
  info.has_f16 = true;
  info.shares_host_memory = get(DeviceAttribute::Integrated) != 0;
  info.shuffle_lanes = info.warp_size;
  info.clock_megahertz = get(DeviceAttribute::ClockKilohertz) / 1000;
  info.multiprocessor_threads = get(DeviceAttribute::MaxThreadsPerMultiprocessor);
  info.multiprocessor_shared_bytes = get(DeviceAttribute::MaxSharedPerMultiprocessor);
  // The bus carries data on both edges of the clock.
  info.memory_bytes_per_microsecond = int64_t{2} * get(DeviceAttribute::MemoryClockKilohertz) *
                                      get(DeviceAttribute::MemoryBusBits) / 8000;
  return info;
}

}  // namespace

Driver driver;

void fail(Result result, const char* action) {
  const char* reason = nullptr;
  if (driver.cuGetErrorString(result, &reason) != kSuccess || reason == nullptr) {
    reason = "unknown error";
  }
  const std::string message = concat("CUDA could not ", action, ": ", reason, " (", result, ")");
  if (result == kOutOfMemory) throw OutOfMemory(message + "; free buffers or use smaller ones");
  if (is_sticky(result))
    throw RuntimeError(message + "; the device is lost until the process ends");
  throw RuntimeError(message);
}

int device_attribute(DeviceAttribute attribute, int device) {
  int value = 0;
  check(driver.cuDeviceGetAttribute(&value, attribute, device), "query a device");
  return value;
}

}  // namespace cuda

std::vector<DeviceInfo> find_cuda_devices() {
  using namespace cuda;
  load_driver();
  const Result started = driver.cuInit(0);
  if (started == kStubLibrary) {
    throw RuntimeError("only the CUDA toolkit's stub was found; install NVIDIA's driver");
  }
  int count = 0, version = 0;
  if (started != kNoDevice) {
    check(started, "start");
    check(driver.cuDeviceGetCount(&count), "count devices");
  }
  if (count == 0) throw RuntimeError("NVIDIA's driver sees no GPU; check CUDA_VISIBLE_DEVICES");
  check(driver.cuDriverGetVersion(&version), "tell its version");
  std::vector<DeviceInfo> devices;
  for (int index = 0; index < count; ++index) devices.push_back(describe(index, version));
  return devices;
}

}  // namespace bromide::rt
