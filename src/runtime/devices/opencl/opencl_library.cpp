#include "runtime/devices/opencl/opencl_library.h"

#include <bromide/error.h>
#include <dlfcn.h>

#include <algorithm>

#include "runtime/devices/drivers.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::rt {
namespace opencl {
namespace {

#if defined(__LP64__)
#define BROMIDE_LIB "lib64"
#else
#define BROMIDE_LIB "lib"
#endif

constexpr const char* kLibraryNames[] = {
    "libOpenCL.so.1",
    "libOpenCL.so",
    "libOpenCL-pixel.so",
    "libGLES_mali.so",  // an app may open only the bare names in its manifest
    "libmali.so",
    ("/system/vendor/" BROMIDE_LIB "/libOpenCL.so"),
    ("/system/vendor/" BROMIDE_LIB "/egl/libGLES_mali.so"),
    "libPVROCL.so",
};

#ifdef __ANDROID__
constexpr const char* kCure = "an app must name it in its manifest, with <uses-native-library>";
#else
constexpr const char* kCure = "install a loader (ocl-icd-libopencl1) and your device's driver";
#endif

constexpr cl_uint kMaxDevices = 64;
cl_device_id found_devices[kMaxDevices];

/// Fills in `library`, and says whether everything was there.
bool resolve_functions(void* handle) {
  // Pixel phones hand out their functions only after being asked to enable them.
  const auto enable = reinterpret_cast<void (*)()>(dlsym(handle, "enableOpenCL"));
  const auto lookup = reinterpret_cast<void* (*)(const char*)>(dlsym(handle, "loadOpenCLPointer"));
  if (enable != nullptr) enable();
  bool complete = true;
  const auto find = [&](const char* name) {
    void* address = lookup != nullptr ? lookup(name) : dlsym(handle, name);
    complete = complete && address != nullptr;
    return address;
  };
#define BROMIDE_FIND(name) library.name = reinterpret_cast<decltype(&::name)>(find(#name));
  BROMIDE_OPENCL_FUNCTIONS(BROMIDE_FIND)
#undef BROMIDE_FIND
  return complete;
}

void load_library() {
  const std::string chosen = environment("BROMIDE_OPENCL_LIBRARY");
  if (!chosen.empty()) {
    void* handle = dlopen(chosen.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle != nullptr && resolve_functions(handle)) return;
    throw RuntimeError(concat("BROMIDE_OPENCL_LIBRARY names no library of OpenCL 1.2: ",
                              handle != nullptr ? "it lacks some functions" : dlerror()));
  }
  // One that is linked or preloaded comes first: a second would have its own calls sent to that
  // one.
  if (resolve_functions(RTLD_DEFAULT)) return;
  for (const char* name : kLibraryNames) {
    void* handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (handle != nullptr && resolve_functions(handle)) return;
  }
  throw RuntimeError(concat("no library of OpenCL 1.2 or later was found; ", kCure));
}

template <typename Query, typename Handle>
std::string text_of(Query query, Handle handle, cl_uint name) {
  size_t size = 0;
  if (query(handle, name, 0, nullptr, &size) != CL_SUCCESS) return {};
  std::string text(size + 1, '\0');
  query(handle, name, size, text.data(), nullptr);
  text.resize(text.find('\0'));
  return text;
}

/// OpenCL has no query for it that works without a kernel, so this goes by the vendor.
int warp_size(cl_device_id device, const DeviceInfo& info, const std::string& extensions) {
  constexpr cl_device_info kNvidiaWarpSize = 0x4003, kAmdWavefrontWidth = 0x4043;
  cl_uint size = 0;
  if (extensions.find("cl_nv_device_attribute_query") != std::string::npos) {
    size = device_value<cl_uint>(device, kNvidiaWarpSize);
  } else if (extensions.find("cl_amd_device_attribute_query") != std::string::npos) {
    size = device_value<cl_uint>(device, kAmdWavefrontWidth);
  }
  return size != 0 ? static_cast<int>(size) : std::min(32, info.max_block_threads);
}

/// Sub-groups serve only where their least size is known before a kernel is built.
int shuffle_lanes(cl_device_id device, const DeviceInfo& info, const std::string& extensions) {
  constexpr cl_device_info kIntelSubGroupSizes = 0x4108;
  const auto has = [&](const char* name) {
    return concat(extensions, ' ').find(concat(name, ' ')) != std::string::npos;
  };
  if (has("cl_nv_device_attribute_query")) return info.warp_size;
  if (!has("cl_khr_subgroup_shuffle") && !has("cl_intel_subgroups")) return 0;
  if (has("cl_intel_required_subgroup_size")) {
    size_t bytes = 0;
    library.clGetDeviceInfo(device, kIntelSubGroupSizes, 0, nullptr, &bytes);
    std::vector<size_t> sizes(bytes / sizeof(size_t));
    library.clGetDeviceInfo(device, kIntelSubGroupSizes, bytes, sizes.data(), nullptr);
    return std::count(sizes.begin(), sizes.end(), 32) > 0 ? 32 : 0;
  }
  return has("cl_amd_device_attribute_query") || has("cl_qcom_reqd_sub_group_size") ? 32 : 0;
}

/// OpenCL tells only a work group's limit, and on NVIDIA's GPUs several such groups fit at once.
int64_t multiprocessor_shared_bytes(cl_device_id device, const std::string& extensions) {
  constexpr cl_device_info kNvidiaCapabilityMajor = 0x4000, kNvidiaCapabilityMinor = 0x4001;
  if (extensions.find("cl_nv_device_attribute_query") == std::string::npos) return 0;
  switch (10 * device_value<cl_uint>(device, kNvidiaCapabilityMajor) +
          device_value<cl_uint>(device, kNvidiaCapabilityMinor)) {
    case 80:
    case 87: return 164 << 10;
    case 90:
    case 100: return 228 << 10;
    default: return 0;
  }
}

DeviceInfo describe(cl_platform_id platform, cl_device_id device) {
  const auto text = [&](cl_uint name) { return text_of(library.clGetDeviceInfo, device, name); };
  const auto bytes = [&](cl_uint name) {
    return static_cast<int64_t>(device_value<cl_ulong>(device, name));
  };
  const auto type = device_value<cl_device_type>(device, CL_DEVICE_TYPE);
  const std::string extensions = text(CL_DEVICE_EXTENSIONS);
  size_t item_limits[16] = {};
  library.clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof item_limits, item_limits,
                          nullptr);

  DeviceInfo info;
  info.backend = Backend::OpenCL;
  info.kind = (type & CL_DEVICE_TYPE_CPU) != 0   ? DeviceInfo::Kind::Cpu
              : (type & CL_DEVICE_TYPE_GPU) != 0 ? DeviceInfo::Kind::Gpu
                                                 : DeviceInfo::Kind::Other;
  info.name = text(CL_DEVICE_NAME);
  info.vendor = text(CL_DEVICE_VENDOR);
  info.driver_version = text(CL_DRIVER_VERSION);
  info.identity = concat(info.name, "; ", text(CL_DEVICE_VERSION), "; ", info.driver_version, "; ",
                         text_of(library.clGetPlatformInfo, platform, CL_PLATFORM_VERSION), "; ",
                         8 * sizeof(void*), "-bit");
  info.multiprocessors =
      static_cast<int>(device_value<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS));
  info.max_block_threads = static_cast<int>(
      std::min(device_value<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE), item_limits[0]));
  info.warp_size = warp_size(device, info, extensions);
  info.shuffle_lanes = shuffle_lanes(device, info, extensions);
  info.clock_megahertz =
      static_cast<int>(device_value<cl_uint>(device, CL_DEVICE_MAX_CLOCK_FREQUENCY));
  info.max_shared_bytes = bytes(CL_DEVICE_LOCAL_MEM_SIZE);
  info.multiprocessor_shared_bytes = multiprocessor_shared_bytes(device, extensions);
  info.cache_bytes = bytes(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
  info.memory_bytes = bytes(CL_DEVICE_GLOBAL_MEM_SIZE);
  info.max_allocation_bytes = std::min<int64_t>(bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE), PTRDIFF_MAX);
  info.has_f16 = extensions.find("cl_khr_fp16") != std::string::npos;
  info.has_f64 = extensions.find("cl_khr_fp64") != std::string::npos;
  info.shares_host_memory = device_value<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
  return info;
}

bool is_usable(cl_device_id device) {
  const std::string version = text_of(library.clGetDeviceInfo, device, CL_DEVICE_VERSION);
  return device_value<cl_bool>(device, CL_DEVICE_AVAILABLE) != 0 &&
         !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1");
}

const char* describe_error(cl_int error) {
  switch (error) {
    case CL_DEVICE_NOT_AVAILABLE: return "the device is not available";
    case CL_COMPILER_NOT_AVAILABLE: return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "the device is out of memory";
    case CL_OUT_OF_RESOURCES: return "the device is out of resources, or a kernel failed";
    case CL_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST: return "earlier work failed";
    case CL_INVALID_BINARY: return "the driver refuses the binary";
    case CL_INVALID_KERNEL_NAME: return "the program has no such kernel";
    case CL_INVALID_WORK_GROUP_SIZE: return "the work-group size is too large";
    case CL_INVALID_BUFFER_SIZE: return "the buffer is larger than the device allows";
    default: return "the driver reports an error";
  }
}

}  // namespace

Library library;

cl_device_id device_at(int index) {
  return index < static_cast<int>(kMaxDevices) ? found_devices[index] : nullptr;
}

void fail(cl_int error, const char* action) {
  const std::string message =
      concat("OpenCL could not ", action, ": ", describe_error(error), " (", error, ")");
  if (error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_HOST_MEMORY ||
      error == CL_INVALID_BUFFER_SIZE) {
    throw OutOfMemory(message + "; free buffers or use smaller ones");
  }
  throw RuntimeError(message);
}

}  // namespace opencl

std::vector<DeviceInfo> find_opencl_devices() {
  using namespace opencl;
  load_library();
  cl_platform_id platforms[kMaxDevices];
  cl_uint platform_count = 0;
  if (library.clGetPlatformIDs(kMaxDevices, platforms, &platform_count) != CL_SUCCESS) {
    platform_count = 0;
  }
  std::vector<DeviceInfo> devices;
  for (cl_uint p = 0; p < std::min(platform_count, kMaxDevices); ++p) {
    cl_device_id ids[kMaxDevices];
    cl_uint count = 0;
    if (library.clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, kMaxDevices, ids, &count) !=
        CL_SUCCESS) {
      continue;
    }
    for (cl_uint d = 0; d < std::min(count, kMaxDevices) && devices.size() < kMaxDevices; ++d) {
      if (!is_usable(ids[d])) continue;
      found_devices[devices.size()] = ids[d];
      devices.push_back(describe(platforms[p], ids[d]));
      devices.back().index = static_cast<int>(devices.size()) - 1;
    }
  }
  if (devices.empty()) {
    throw RuntimeError(
        "no device has a driver for OpenCL 1.2 or later; install your GPU's, or pocl-opencl-icd "
        "to run on the CPU");
  }
  return devices;
}

}  // namespace bromide::rt
