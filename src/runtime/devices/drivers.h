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

/// `info` is one of those found.
std::unique_ptr<Device> open_cpu_device(const DeviceInfo& info);
std::unique_ptr<Device> open_cuda_device(const DeviceInfo& info);
std::unique_ptr<Device> open_opencl_device(const DeviceInfo& info);

}  // namespace bromide::rt
