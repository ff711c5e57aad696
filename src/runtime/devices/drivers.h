// How each back end is found and opened.
#pragma once

#include <memory>
#include <vector>

#include "runtime/device.h"

namespace bromide::rt {

/// These load the driver, and throw RuntimeError with the reason if it has no devices. Each is
/// called at most once.
std::vector<DeviceInfo> find_cpu_devices();
std::vector<DeviceInfo> find_cuda_devices();
std::vector<DeviceInfo> find_opencl_devices();

/// The index of the device of a caller's CUcontext or cl_context, once devices have been found.
int cuda_device_of(void* context);
int opencl_device_of(void* context);

/// `info` is one of those found. `context` is the caller's, or null.
std::unique_ptr<Device> open_cpu_device(const DeviceInfo& info, void* context);
std::unique_ptr<Device> open_cuda_device(const DeviceInfo& info, void* context);
std::unique_ptr<Device> open_opencl_device(const DeviceInfo& info, void* context);

}  // namespace bromide::rt
