#include "runtime/devices/opencl/opencl_kernels.h"

#include <bromide/error.h>
#include <bromide/phones.h>

#include <algorithm>
#include <charconv>
#include <mutex>

#include "runtime/devices/opencl/opencl_textures.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::rt::opencl {
namespace {

struct ClKernel final : Kernel {
  Owned<cl_kernel> handle;
  const DeviceInfo* device = nullptr;
  KernelInfo info;
  std::mutex mutex;  // arguments belong to the kernel until it is queued
};

// Khronos's sub-groups are not part of OpenCL C 1.2. NVIDIA's shuffles do without them.
const char* language_version(const DeviceInfo& device) {
  if (device.shuffle_lanes == 0 || device.vendor.starts_with("NVIDIA")) return "CL1.2";
  return device.identity.find("; OpenCL 3") != std::string::npos   ? "CL3.0"
         : device.identity.find("; OpenCL 2") != std::string::npos ? "CL2.0"
                                                                   : "CL1.2";
}

constexpr int64_t kLimitNotSet = -1;
std::atomic<int64_t> launch_limit{kLimitNotSet};

/// In threads; 0 for none.
int64_t current_launch_limit() {
  if (const int64_t limit = launch_limit; limit != kLimitNotSet) return limit;
  static const int64_t from_environment = [] {
    const std::string text = environment("BROMIDE_LAUNCH_LIMIT");
    const char* end = text.data() + text.size();
    int64_t threads = 0;
    if (std::from_chars(text.data(), end, threads).ptr == end && threads >= 0) return threads;
    throw RuntimeError(
        concat("BROMIDE_LAUNCH_LIMIT is a number of threads, such as 65536, not '", text, "'"));
  }();
  return from_environment;
}

class ClModule final : public Module {
 public:
  ClModule(cl_context context, const DeviceInfo& device, const Code& code, bool strict_float)
      : device_(device), id_(device_at(device.index)) {
    const std::string_view bytes = intact_bytes(code);
    const char* data = bytes.data();
    const size_t size = bytes.size();
    cl_int error = CL_SUCCESS;
    if (code.kind == Code::Kind::Source) {
      program_.reset(library.clCreateProgramWithSource(context, 1, &data, &size, &error));
    } else {
      const auto* binary = reinterpret_cast<const unsigned char*>(data);
      program_.reset(
          library.clCreateProgramWithBinary(context, 1, &id_, &size, &binary, nullptr, &error));
    }
    check(error, "create a program");
    error = library.clBuildProgram(program_.get(), 1, &id_, options(strict_float).c_str(), nullptr,
                                   nullptr);
    if (error == CL_BUILD_PROGRAM_FAILURE || error == CL_OUT_OF_RESOURCES) {
      throw CompileError(concat(device.name, " could not build its kernels:\n", build_log()));
    }
    check(error, "build a program");
  }

  std::unique_ptr<Kernel> kernel(const KernelInfo& info) override {
    auto kernel = std::make_unique<ClKernel>();
    cl_int error = CL_SUCCESS;
    kernel->handle.reset(library.clCreateKernel(program_.get(), info.symbol.c_str(), &error));
    if (error != CL_SUCCESS) fail(error, concat("load the kernel '", info.symbol, "'").c_str());
    size_t limit = 0;
    check(library.clGetKernelWorkGroupInfo(kernel->handle.get(), id_, CL_KERNEL_WORK_GROUP_SIZE,
                                           sizeof limit, &limit, nullptr),
          "query a kernel");
    // NVIDIA answers 256 for every kernel, and runs larger groups all the same.
    if (device_.vendor.starts_with("NVIDIA"))
      limit = static_cast<size_t>(device_.max_block_threads);
    if (static_cast<size_t>(info.threads) > limit) {
      throw RuntimeError(concat("the kernel '", info.label, "' has work-groups of ", info.threads,
                                " threads, but as built for ", device_.name, " it can run ", limit,
                                "; schedule it with smaller blocks"));
    }
    kernel->device = &device_;
    kernel->info = info;
    return kernel;
  }

  std::string binary() override {
    size_t size = 0;
    check(library.clGetProgramInfo(program_.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size,
                                   nullptr),
          "size a program's binary");
    std::string bytes(size, '\0');
    char* data = bytes.data();
    if (size == 0) return bytes;
    check(
        library.clGetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, sizeof data, &data, nullptr),
        "hand out a program's binary");
    return bytes;
  }

 private:
  std::string options(bool strict_float) const {
    const auto floats = device_value<cl_device_fp_config>(id_, CL_DEVICE_SINGLE_FP_CONFIG);
    const bool exact = strict_float && (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    return concat("-w -cl-std=", language_version(device_),
                  exact ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
  }

  std::string build_log() const {
    size_t size = 0;
    library.clGetProgramBuildInfo(program_.get(), id_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
    std::string log(size + 1, '\0');
    library.clGetProgramBuildInfo(program_.get(), id_, CL_PROGRAM_BUILD_LOG, size, log.data(),
                                  nullptr);
    log.resize(std::min<size_t>(log.find('\0'), 4000));
    return log;
  }

  const DeviceInfo& device_;
  cl_device_id id_;
  Owned<cl_program> program_;
};

const OwnMemory* own_memory(const LaunchArg& arg) {
  return dynamic_cast<const OwnMemory*>(arg.buffer.memory);
}

/// An image must not show memory that the kernel also has as a buffer, and so may write.
bool has_images(const KernelInfo& info, std::span<const LaunchArg> args) {
  for (size_t i = 0; i < args.size(); ++i) {
    if (!info.is_texture(i)) continue;
    const OwnMemory* memory = own_memory(args[i]);
    if (memory == nullptr || memory->image() == nullptr) return false;
    for (size_t other = 0; other < args.size(); ++other) {
      if (!info.is_texture(other) && args[other].buffer.memory == memory) return false;
    }
  }
  return true;
}

ClKernel& form_for(const Launch& launch) {
  auto& kernel = static_cast<ClKernel&>(*launch.kernel);
  if (kernel.info.textures == 0 || has_images(kernel.info, launch.args)) return kernel;
  return static_cast<ClKernel&>(kernel.without_textures());
}

/// Between the parts of a launch the GPU can draw the screen.
void enqueue_parts(cl_command_queue queue, const ClKernel& kernel, const Launch& launch) {
  size_t local[3] = {static_cast<size_t>(kernel.info.threads), 1, 1};
  if (launch.written_block != nullptr) std::copy_n(launch.written_block, 3, local);
  const int64_t limit = kernel.info.runs_in_parts ? current_launch_limit() : 0;
  int64_t room = limit > 0 ? std::max<int64_t>(limit / kernel.info.threads, 1) : INT64_MAX;
  int64_t part[3], first[3] = {};
  for (int axis = 0; axis < 3; ++axis) {
    part[axis] = std::clamp<int64_t>(launch.grid[axis], 1, room);
    room /= part[axis];
  }
  for (int axis = 0; axis < 3;) {
    size_t offset[3], global[3];
    for (int d = 0; d < 3; ++d) {
      offset[d] = static_cast<size_t>(first[d]);
      global[d] = static_cast<size_t>(std::min(part[d], launch.grid[d] - first[d])) * local[d];
    }
    const cl_int error =
        library.clEnqueueNDRangeKernel(queue, kernel.handle.get(), 3, limit > 0 ? offset : nullptr,
                                       global, local, 0, nullptr, nullptr);
    if (error != CL_SUCCESS) fail(error, concat("launch '", kernel.info.label, "'").c_str());
    if (limit > 0) check(library.clFlush(queue), "start its work");
    for (axis = 0; axis < 3; ++axis) {
      first[axis] += part[axis];
      if (first[axis] < launch.grid[axis]) break;
      first[axis] = 0;
    }
  }
}

}  // namespace

void require_unmapped(const Memory* memory) {
  if (memory == nullptr || memory->kind != MemoryKind::Mapped ||
      static_cast<const OwnMemory*>(memory)->maps == 0) {
    return;
  }
  throw RuntimeError(
      "a buffer is still mapped to the host; first destroy what map_to_host() gave for it");
}

std::unique_ptr<Module> build_module(cl_context context, const DeviceInfo& device, const Code& code,
                                     bool strict_float) {
  // Oclgrind damages its programs if it builds two at once.
  static std::mutex one_at_a_time;
  std::unique_lock lock(one_at_a_time, std::defer_lock);
  if (device.name.starts_with("Oclgrind")) lock.lock();
  return std::make_unique<ClModule>(context, device, code, strict_float);
}

void enqueue_launch(cl_command_queue queue, const Launch& launch) {
  ClKernel& kernel = form_for(launch);
  if (launch.shared_bytes > kernel.device->max_shared_bytes) {
    throw RuntimeError(concat("the kernel '", kernel.info.label, "' needs ", launch.shared_bytes,
                              " bytes of local memory, but ", kernel.device->name, " allows ",
                              kernel.device->max_shared_bytes, "; schedule it with smaller tiles"));
  }
  const std::lock_guard lock(kernel.mutex);
  cl_uint position = 0;
  const auto set = [&](size_t size, const void* value) {
    check(library.clSetKernelArg(kernel.handle.get(), position++, size, value),
          "pass an argument to a kernel");
  };
  for (const LaunchArg& arg : launch.args) {
    if (arg.scalar_bytes != 0) {
      set(arg.scalar_bytes, &arg.bits);
    } else {
      require_unmapped(arg.buffer.memory);
      const bool is_texture =
          kernel.info.is_texture(static_cast<size_t>(&arg - launch.args.data()));
      if (is_texture) own_memory(arg)->refresh_image(queue);
      const cl_mem buffer = is_texture ? own_memory(arg)->image() : buffer_of(*arg.buffer.memory);
      set(sizeof(cl_mem), &buffer);
      if (launch.written_block == nullptr) set(sizeof(cl_long), &arg.buffer.offset);
    }
  }
  if (kernel.info.uses_shared) {
    set(static_cast<size_t>(std::max<int64_t>(launch.shared_bytes, 16)), nullptr);
  }
  enqueue_parts(queue, kernel, launch);
}

}  // namespace bromide::rt::opencl

void bromide::set_launch_limit(int64_t threads) {
  if (threads < 0) throw RuntimeError("a launch limit is a number of threads, or 0 for none");
  rt::opencl::launch_limit = threads;
}
