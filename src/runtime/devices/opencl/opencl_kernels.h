// OpenCL's programs and kernels.
#pragma once

#include "runtime/devices/opencl/opencl_library.h"

namespace bromide::rt::opencl {

std::unique_ptr<Module> build_module(cl_context context, const DeviceInfo& device, const Code& code,
                                     bool strict_float);

/// Throws RuntimeError if the host has the memory mapped. It may be null.
void require_unmapped(const Memory* memory);

void enqueue_launch(cl_command_queue queue, const Launch& launch);

}  // namespace bromide::rt::opencl
