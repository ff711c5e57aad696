// The host as a device. Its queues do each piece of work before they return.
#include <bromide/error.h>

#include <cstring>

#include "runtime/devices/argument_pointers.h"
#include "runtime/devices/cpu/linked_kernels.h"
#include "runtime/devices/cpu/shared_object.h"
#include "runtime/devices/cpu/thread_pool.h"
#include "runtime/devices/drivers.h"
#include "runtime/host_memory.h"
#include "runtime/jit.h"
#include "runtime/stopwatch.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

struct CpuMemory final : Memory {
  HostMemory block;
};

struct CpuKernel final : Kernel {
  TaskFunction function = nullptr;
};

struct CpuMarker final : Marker {
  void wait() override {}
  bool reached() override { return true; }
  double seconds_since(Marker& earlier) override {
    return static_cast<double>(ns - static_cast<CpuMarker&>(earlier).ns) / 1e9;
  }
  int64_t ns = now_ns();
};

class CpuModule final : public Module {
 public:
  explicit CpuModule(std::string_view bytes) : object_(bytes) {}

  std::unique_ptr<Kernel> kernel(const KernelInfo& info) override {
    auto kernel = std::make_unique<CpuKernel>();
    kernel->function = reinterpret_cast<TaskFunction>(object_.symbol(info.symbol));
    if (kernel->function == nullptr) {
      throw RuntimeError(concat("the CPU code has no kernel '", info.symbol, "'"));
    }
    return kernel;
  }

 private:
  SharedObject object_;
};

class LinkedModule final : public Module {
 public:
  explicit LinkedModule(const bromide_linked_kernel* kernels) : kernels_(kernels) {}

  std::unique_ptr<Kernel> kernel(const KernelInfo& info) override {
    for (const bromide_linked_kernel* at = kernels_; at != nullptr && at->symbol != nullptr; ++at) {
      if (info.symbol != at->symbol) continue;
      auto kernel = std::make_unique<CpuKernel>();
      kernel->function = at->function;
      return kernel;
    }
    throw RuntimeError(concat("the program has no kernel '", info.symbol, "'"));
  }

 private:
  const bromide_linked_kernel* kernels_;
};

class CpuQueue final : public Queue {
 public:
  void copy(const Copy& copy) override {
    if (copy.row_bytes == 0) return;
    for (size_t row = 0; row < copy.rows; ++row) {
      std::memcpy(copy.to.pointer() + row * copy.to_pitch,
                  copy.from.pointer() + row * copy.from_pitch, copy.row_bytes);
    }
  }
  void launch(const Launch& launch) override {
    ArgumentPointers args(launch.args);
    run_tasks(static_cast<CpuKernel*>(launch.kernel)->function, args.get(), launch.grid[0],
              static_cast<size_t>(launch.shared_bytes));
  }
  std::shared_ptr<Marker> mark(bool /*timed*/) override { return std::make_shared<CpuMarker>(); }
  void mark_again(std::shared_ptr<Marker>& marker) override {
    if (!marker) marker = mark(false);
  }
  void wait_for(Marker& marker) override { marker.wait(); }
  void finish() override {}
  void* map(const Memory& memory) override { return memory.host; }
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(DeviceInfo info) : info_(std::move(info)) {}

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Memory> allocate(size_t bytes, MemoryKind kind) override {
    auto memory = std::make_unique<CpuMemory>();
    memory->block = HostMemory(bytes);
    memory->kind = kind;
    memory->bytes = bytes;
    memory->host = memory->block.data();
    memory->handle = reinterpret_cast<uintptr_t>(memory->host);
    return memory;
  }

  std::unique_ptr<Queue> make_queue(bool /*timed*/) override {
    return std::make_unique<CpuQueue>();
  }

  bool accepts(const Code& code) const override {
    if (code.built_for == kLinkedIntoProgram)
      return linked_kernels(code.bytes.intact().value_or("")) != nullptr;
    return code.kind == Code::Kind::Binary && cpu_runs(code.built_for);
  }

  std::unique_ptr<Module> load(const Code& code, bool /*strict_float*/) override {
    if (code.built_for == kLinkedIntoProgram)
      return std::make_unique<LinkedModule>(linked_kernels(intact_bytes(code)));
    return std::make_unique<CpuModule>(intact_bytes(code));
  }

 private:
  DeviceInfo info_;
};

}  // namespace

std::unique_ptr<Device> open_cpu_device(const DeviceInfo& info, void* /*context*/) {
  return std::make_unique<CpuDevice>(info);
}

}  // namespace bromide::rt
