// CUDA's memory, streams and events.
#include <bromide/error.h>

#include "runtime/devices/argument_pointers.h"
#include "runtime/devices/cuda/cuda_kernels.h"
#include "runtime/devices/drivers.h"

namespace bromide::rt {
namespace cuda {
namespace {

struct CudaMemory final : Memory {
  explicit CudaMemory(Context context) : on_device(context), on_host(context) {}
  Owned<DevicePointer, &Driver::cuMemFree> on_device;
  Owned<void*, &Driver::cuMemFreeHost> on_host;
};

struct CudaMarker final : Marker {
  explicit CudaMarker(Context context) : event(context) {}

  void wait() override {
    const ContextScope scope(event.context());
    check(driver.cuEventSynchronize(event.get()), "finish its work");
  }
  bool reached() override {
    const ContextScope scope(event.context());
    const Result result = driver.cuEventQuery(event.get());
    if (result != kNotReady) check(result, "finish its work");
    return result == kSuccess;
  }
  double seconds_since(Marker& earlier) override {
    const ContextScope scope(event.context());
    float ms = 0;
    check(
        driver.cuEventElapsedTime(&ms, static_cast<CudaMarker&>(earlier).event.get(), event.get()),
        "time its work");
    return ms / 1e3;
  }

  Owned<EventHandle, &Driver::cuEventDestroy> event;
};

Copy2D::End copy_end(Address address, size_t pitch) {
  Copy2D::End end;
  end.pitch = pitch;
  if (address.on_host()) {
    end.host = address.pointer();
  } else {
    end.type = MemoryType::Device;
    end.device = address.memory->handle + static_cast<uint64_t>(address.offset);
  }
  return end;
}

class CudaQueue final : public Queue {
 public:
  CudaQueue(Context context, size_t max_pitch)
      : context_(context), max_pitch_(max_pitch), own_stream_(context) {
    const ContextScope scope(context_);
    check(driver.cuStreamCreate(own_stream_.out(), kStreamNonBlocking), "create a stream");
    stream_ = own_stream_.get();
  }
  CudaQueue(Context context, size_t max_pitch, Stream borrowed)
      : context_(context), max_pitch_(max_pitch), own_stream_(context), stream_(borrowed) {
    const ContextScope scope(context_);
    CaptureStatus status = CaptureStatus::None;
    uint64_t id = 0;
    check(driver.cuStreamGetCaptureInfo(stream_, &status, &id, &captured_graph_, nullptr, nullptr),
          "use the caller's stream");
    if (status == CaptureStatus::None) return;
    if (status == CaptureStatus::Invalidated)
      throw RuntimeError("an earlier error has spoilt the capture of the stream; end it");
    // This lets a first call load its kernels and allocate, which is no part of the graph.
    check(driver.cuThreadExchangeStreamCaptureMode(&callers_mode_), "join a capture");
    capture_ = id;
  }
  ~CudaQueue() override {
    if (!capture_) return;
    const ContextScope scope(context_);
    driver.cuThreadExchangeStreamCaptureMode(&callers_mode_);
  }

  std::optional<uint64_t> capture() const override { return capture_; }

  void tie_to_graph(void* held, void (*let_go)(void*)) override {
    const ContextScope scope(context_);
    UserObject object = nullptr;
    Result result =
        driver.cuUserObjectCreate(&object, held, let_go, 1, kUserObjectNoDestructorSync);
    if (result == kSuccess) {
      result = driver.cuGraphRetainUserObject(captured_graph_, object, 1, 0);
      driver.cuUserObjectRelease(object, 1);
    } else {
      let_go(held);
    }
    check(result, "tie memory to a graph");
  }

  void copy(const Copy& copy) override {
    if (copy.row_bytes == 0 || copy.rows == 0) return;
    const ContextScope scope(context_);
    if (copy.rows > 1 && copy.to_pitch <= max_pitch_ && copy.from_pitch <= max_pitch_) {
      const Copy2D rows{copy_end(copy.from, copy.from_pitch), copy_end(copy.to, copy.to_pitch),
                        copy.row_bytes, copy.rows};
      const Result result = driver.cuMemcpy2DAsync(&rows, stream_);
      // Within the device, the driver may refuse pitches that it did not choose.
      if (result != kInvalidValue) return check(result, "copy rows");
    }
    for (size_t row = 0; row < copy.rows; ++row) {
      copy_run(copy_end(copy.to + static_cast<int64_t>(row * copy.to_pitch), 0),
               copy_end(copy.from + static_cast<int64_t>(row * copy.from_pitch), 0),
               copy.row_bytes);
    }
  }

  void launch(const Launch& launch) override {
    const ContextScope scope(context_);
    ArgumentPointers args(launch.args);
    const KernelNodeParams p = prepare_launch(launch, args.get());
    check(driver.cuLaunchKernel(p.function, p.grid[0], p.grid[1], p.grid[2], p.block[0], p.block[1],
                                p.block[2], p.shared_bytes, stream_, p.params, nullptr),
          "launch a kernel");
  }

  void replay(Graph& graph) override {
    const ContextScope scope(context_);
    check(driver.cuGraphLaunch(static_cast<CudaGraph&>(graph).executable(), stream_),
          "launch a graph");
  }

  std::shared_ptr<Marker> mark(bool timed) override {
    const ContextScope scope(context_);
    auto marker = std::make_shared<CudaMarker>(context_);
    check(driver.cuEventCreate(marker->event.out(), timed ? 0 : kEventDisableTiming),
          "create an event");
    check(driver.cuEventRecord(marker->event.get(), stream_), "record an event");
    return marker;
  }

  void mark_again(std::shared_ptr<Marker>& marker) override {
    if (!marker) return Queue::mark_again(marker);
    const ContextScope scope(context_);
    check(driver.cuEventRecord(static_cast<CudaMarker&>(*marker).event.get(), stream_),
          "record an event");
  }

  void wait_for(Marker& marker) override {
    const ContextScope scope(context_);
    check(driver.cuStreamWaitEvent(stream_, static_cast<CudaMarker&>(marker).event.get(), 0),
          "order two streams");
  }

  void finish() override {
    const ContextScope scope(context_);
    check(driver.cuStreamSynchronize(stream_), "finish its work");
  }

  void* map(const Memory& memory) override {
    finish();
    return memory.host;
  }

 private:
  void copy_run(const Copy2D::End& to, const Copy2D::End& from, size_t bytes) {
    const Stream stream = stream_;
    if (from.type == MemoryType::Host) {
      check(driver.cuMemcpyHtoDAsync(to.device, from.host, bytes, stream), "copy to the device");
    } else if (to.type == MemoryType::Host) {
      check(driver.cuMemcpyDtoHAsync(const_cast<void*>(to.host), from.device, bytes, stream),
            "copy to the host");
    } else {
      check(driver.cuMemcpyDtoDAsync(to.device, from.device, bytes, stream), "copy on the device");
    }
  }

  Context context_;
  size_t max_pitch_;
  Owned<Stream, &Driver::cuStreamDestroy> own_stream_;
  Stream stream_ = nullptr;
  std::optional<uint64_t> capture_;
  GraphHandle captured_graph_ = nullptr;
  CaptureMode callers_mode_ = CaptureMode::Relaxed;  // once exchanged
};

class CudaDevice final : public Device {
 public:
  /// The primary context is the one that other libraries use too. It is never released.
  CudaDevice(DeviceInfo info, Context context) : info_(std::move(info)), context_(context) {
    int device = 0;
    check(driver.cuDeviceGet(&device, info_.index), "find a device");
    max_pitch_ = static_cast<size_t>(device_attribute(DeviceAttribute::MaxPitch, device));
    if (context_ != nullptr) return;
    check(driver.cuDevicePrimaryCtxRetain(&context_, device), "create a context");
  }

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Memory> allocate(size_t bytes, MemoryKind kind) override {
    const ContextScope scope(context_);
    auto memory = std::make_unique<CudaMemory>(context_);
    memory->kind = kind;
    memory->bytes = bytes;
    bytes = std::max<size_t>(bytes, 1);
    if (kind == MemoryKind::Device) {
      check(driver.cuMemAlloc(memory->on_device.out(), bytes), "allocate memory");
      memory->handle = memory->on_device.get();
    } else {
      check(driver.cuMemHostAlloc(memory->on_host.out(), bytes,
                                  kHostAllocPortable | kHostAllocDeviceMap),
            "pin host memory");
      memory->host = memory->on_host.get();
      check(driver.cuMemHostGetDevicePointer(&memory->handle, memory->host, 0), "map host memory");
    }
    return memory;
  }

  std::unique_ptr<Queue> make_queue(bool /*timed*/) override {
    return std::make_unique<CudaQueue>(context_, max_pitch_);
  }

  bool is_pinned(const void* host, size_t bytes) override {
    const ContextScope scope(context_);
    return bytes > 0 && is_pinned(host) && is_pinned(static_cast<const char*>(host) + bytes - 1);
  }

  bool can_wrap(const void* host, size_t bytes) override {
    return info_.shares_host_memory && is_pinned(host, bytes);
  }

  std::unique_ptr<Memory> wrap(void* host, size_t bytes, bool /*written*/) override {
    const ContextScope scope(context_);
    auto memory = std::make_unique<Memory>();
    memory->bytes = bytes;
    memory->lent = true;
    check(driver.cuMemHostGetDevicePointer(&memory->handle, host, 0), "map host memory");
    return memory;
  }

  void* native_context() override { return context_; }

  std::unique_ptr<Queue> borrow_queue(void* native) override {
    return std::make_unique<CudaQueue>(context_, max_pitch_, static_cast<Stream>(native));
  }

  bool accepts(const Code& code) const override { return runs_on(code, info_.compute_capability); }

  std::unique_ptr<Module> load(const Code& code, bool /*strict_float*/) override {
    return load_module(context_, info_, code);
  }

  bool has_graphs() const override { return true; }

  std::unique_ptr<Graph> record(std::span<const Launch> launches) override {
    return std::make_unique<CudaGraph>(context_, launches);
  }

 private:
  // This query alone does not fail on ordinary memory, and compute-sanitizer reports each failure.
  static bool is_pinned(const void* host) {
    PointerAttribute attribute = PointerAttribute::MemoryType;
    MemoryType type{};
    void* answer = &type;
    const auto address = reinterpret_cast<DevicePointer>(host);
    return driver.cuPointerGetAttributes(1, &attribute, &answer, address) == kSuccess &&
           type == MemoryType::Host;
  }

  DeviceInfo info_;
  Context context_ = nullptr;
  size_t max_pitch_ = 0;
};

}  // namespace
}  // namespace cuda

int cuda_device_of(void* context) {
  const cuda::ContextScope scope(static_cast<cuda::Context>(context));
  int device = 0;
  cuda::check(cuda::driver.cuCtxGetDevice(&device), "use the caller's context");
  return device;
}

std::unique_ptr<Device> open_cuda_device(const DeviceInfo& info, void* context) {
  return std::make_unique<cuda::CudaDevice>(info, static_cast<cuda::Context>(context));
}

}  // namespace bromide::rt
