// OpenCL's programs and kernels.
#pragma once

#include "runtime/devices/opencl/opencl_library.h"

namespace bromide::rt::opencl {

std::unique_ptr<Module> build_module(cl_context context, const DeviceInfo& device, const Code& code,
                                     bool strict_float);

void enqueue_launch(cl_command_queue queue, const Launch& launch);

}  // namespace bromide::rt::opencl
