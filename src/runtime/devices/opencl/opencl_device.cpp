// OpenCL's memory, queues and events.
#include <bromide/error.h>

#include <algorithm>
#include <mutex>

#include "runtime/devices/drivers.h"
#include "runtime/devices/opencl/opencl_kernels.h"
#include "runtime/devices/opencl/opencl_textures.h"
#include "runtime/mobile_family.h"

namespace bromide::rt {
namespace opencl {
namespace {

/// OpenCL cannot be asked whether host memory is pinned.
struct PinnedList {
  std::mutex mutex;
  std::vector<const Memory*> blocks;
};

struct ClMemory final : OwnMemory {
  ~ClMemory() override {
    if (host == nullptr) return;
    {
      const std::lock_guard lock(list->mutex);
      std::erase(list->blocks, this);
    }
    library.clEnqueueUnmapMemObject(mapper.get(), buffer.get(), host, 0, nullptr, nullptr);
    library.clFinish(mapper.get());
  }
  Owned<cl_command_queue> mapper;  // pinned memory is a buffer that stays mapped
  PinnedList* list = nullptr;
};

struct ClMarker final : Marker {
  void wait() override {
    const cl_event handle = event.get();
    check(library.clWaitForEvents(1, &handle), "finish its work");
  }
  bool reached() override {
    cl_int status = CL_COMPLETE;
    check(library.clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                                 &status, nullptr),
          "query an event");
    if (status < 0) fail(status, "finish its work");
    return status == CL_COMPLETE;
  }
  double seconds_since(Marker& earlier) override {
    return static_cast<double>(end_ns() - static_cast<ClMarker&>(earlier).end_ns()) / 1e9;
  }
  int64_t end_ns() const {
    cl_ulong ns = 0;
    check(library.clGetEventProfilingInfo(event.get(), CL_PROFILING_COMMAND_END, sizeof ns, &ns,
                                          nullptr),
          "time its work");
    return static_cast<int64_t>(ns);
  }

  Owned<cl_event> event;
};

Owned<cl_command_queue> create_queue(cl_context context, cl_device_id device, bool timed) {
  cl_int error = CL_SUCCESS;
  Owned<cl_command_queue> queue(
      library.clCreateCommandQueue(context, device, timed ? CL_QUEUE_PROFILING_ENABLE : 0, &error));
  check(error, "create a queue");
  return queue;
}

void* map_buffer(cl_command_queue queue, const Memory& memory) {
  cl_int error = CL_SUCCESS;
  void* pointer =
      library.clEnqueueMapBuffer(queue, buffer_of(memory), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                 std::max<size_t>(memory.bytes, 1), 0, nullptr, nullptr, &error);
  check(error, "map memory");
  return pointer;
}

class ClQueue final : public Queue {
 public:
  explicit ClQueue(Owned<cl_command_queue> queue) : queue_(std::move(queue)) {}

  void copy(const Copy& copy) override {
    if (copy.row_bytes == 0 || copy.rows == 0) return;
    require_unmapped(copy.to.memory);
    require_unmapped(copy.from.memory);
    if (copy.rows == 1) return check(copy_run(copy.to, copy.from, copy.row_bytes), "copy");
    // Some drivers want the last row's whole pitch to lie within the buffer.
    const auto overhangs = [&](Address address, size_t pitch) {
      return !address.on_host() &&
             static_cast<size_t>(address.offset) + copy.rows * pitch > address.memory->bytes;
    };
    Copy rows = copy;
    const auto copy_row = [&](size_t row) {
      check(copy_run(copy.to + static_cast<int64_t>(row * copy.to_pitch),
                     copy.from + static_cast<int64_t>(row * copy.from_pitch), copy.row_bytes),
            "copy");
    };
    if (overhangs(copy.to, copy.to_pitch) || overhangs(copy.from, copy.from_pitch))
      copy_row(--rows.rows);
    // NVIDIA's driver refuses a pitch beyond 32 bits.
    if (std::max(rows.to_pitch, rows.from_pitch) <= INT32_MAX)
      return check(copy_rows(rows), "copy rows");
    for (size_t row = 0; row < rows.rows; ++row) copy_row(row);
  }

  void launch(const Launch& launch) override { enqueue_launch(queue_.get(), launch); }

  std::shared_ptr<Marker> mark(bool /*timed*/) override {
    std::shared_ptr<Marker> marker;
    mark_again(marker);
    return marker;
  }

  void mark_again(std::shared_ptr<Marker>& marker) override {
    if (!marker) marker = std::make_shared<ClMarker>();
    cl_event event = nullptr;
    check(library.clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event), "record an event");
    static_cast<ClMarker&>(*marker).event.reset(event);
    flush();  // Otherwise polling it, or another queue's wait, could last for ever.
  }

  void wait_for(Marker& marker) override {
    const cl_event event = static_cast<ClMarker&>(marker).event.get();
    check(library.clEnqueueBarrierWithWaitList(queue_.get(), 1, &event, nullptr),
          "order two queues");
  }

  void flush() override { check(library.clFlush(queue_.get()), "start its work"); }
  void finish() override { check(library.clFinish(queue_.get()), "finish its work"); }

  void* map(const Memory& memory) override {
    void* pointer = map_buffer(queue_.get(), memory);
    if (const auto* own = dynamic_cast<const OwnMemory*>(&memory)) ++own->maps;
    return pointer;
  }
  void unmap(const Memory& memory, void* pointer) override {
    if (const auto* own = dynamic_cast<const OwnMemory*>(&memory)) --own->maps;
    end_map(memory, pointer);
  }

  void publish(const Memory& memory) override {
    cl_int error = CL_SUCCESS;
    void* pointer =
        library.clEnqueueMapBuffer(queue_.get(), buffer_of(memory), CL_FALSE, CL_MAP_READ, 0,
                                   memory.bytes, 0, nullptr, nullptr, &error);
    check(error, "map memory");
    end_map(memory, pointer);
  }

 private:
  void end_map(const Memory& memory, void* pointer) {
    check(library.clEnqueueUnmapMemObject(queue_.get(), buffer_of(memory), pointer, 0, nullptr,
                                          nullptr),
          "unmap memory");
  }

  cl_int copy_run(Address to, Address from, size_t bytes) {
    const auto to_offset = static_cast<size_t>(to.offset);
    const auto from_offset = static_cast<size_t>(from.offset);
    if (from.on_host()) {
      return library.clEnqueueWriteBuffer(queue_.get(), buffer_of(*to.memory), CL_FALSE, to_offset,
                                          bytes, from.pointer(), 0, nullptr, nullptr);
    }
    if (to.on_host()) {
      return library.clEnqueueReadBuffer(queue_.get(), buffer_of(*from.memory), CL_FALSE,
                                         from_offset, bytes, to.pointer(), 0, nullptr, nullptr);
    }
    return library.clEnqueueCopyBuffer(queue_.get(), buffer_of(*from.memory), buffer_of(*to.memory),
                                       from_offset, to_offset, bytes, 0, nullptr, nullptr);
  }

  cl_int copy_rows(const Copy& copy) {
    const auto offset = [](Address at) {
      return at.on_host() ? 0 : static_cast<size_t>(at.offset);
    };
    const size_t to[3] = {offset(copy.to), 0, 0}, from[3] = {offset(copy.from), 0, 0};
    const size_t region[3] = {copy.row_bytes, copy.rows, 1};
    if (copy.from.on_host()) {
      return library.clEnqueueWriteBufferRect(queue_.get(), buffer_of(*copy.to.memory), CL_FALSE,
                                              to, from, region, copy.to_pitch, 0, copy.from_pitch,
                                              0, copy.from.pointer(), 0, nullptr, nullptr);
    }
    if (copy.to.on_host()) {
      return library.clEnqueueReadBufferRect(queue_.get(), buffer_of(*copy.from.memory), CL_FALSE,
                                             from, to, region, copy.from_pitch, 0, copy.to_pitch, 0,
                                             copy.to.pointer(), 0, nullptr, nullptr);
    }
    return library.clEnqueueCopyBufferRect(
        queue_.get(), buffer_of(*copy.from.memory), buffer_of(*copy.to.memory), from, to, region,
        copy.from_pitch, 0, copy.to_pitch, 0, 0, nullptr, nullptr);
  }

  Owned<cl_command_queue> queue_;
};

class ClDevice final : public Device {
 public:
  ClDevice(DeviceInfo info, cl_context context)
      : info_(std::move(info)), id_(device_at(info_.index)), textures_(id_) {
    if (context != nullptr) {
      check(library.clRetainContext(context), "use the caller's context");
      context_.reset(context);
      return;
    }
    const auto platform = device_value<cl_platform_id>(id_, CL_DEVICE_PLATFORM);
    const cl_context_properties properties[] = {
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
    cl_int error = CL_SUCCESS;
    context_.reset(library.clCreateContext(properties, 1, &id_, nullptr, nullptr, &error));
    check(error, "create a context");
  }

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Memory> allocate(size_t bytes, MemoryKind kind) override {
    auto memory = std::make_unique<ClMemory>();
    const cl_mem_flags flags =
        CL_MEM_READ_WRITE | (kind == MemoryKind::Device ? 0 : CL_MEM_ALLOC_HOST_PTR);
    // NVIDIA's driver accepts any size, and fails only at the first use.
    if (bytes > static_cast<size_t>(info_.memory_bytes))
      check(CL_MEM_OBJECT_ALLOCATION_FAILURE, "allocate memory");
    cl_int error = CL_SUCCESS;
    memory->buffer.reset(
        library.clCreateBuffer(context_.get(), flags, textures_.padded(bytes), nullptr, &error));
    check(error == CL_OUT_OF_RESOURCES ? CL_MEM_OBJECT_ALLOCATION_FAILURE : error,
          "allocate memory");
    memory->textures = &textures_;
    memory->kind = kind;
    memory->bytes = bytes;
    memory->handle = reinterpret_cast<uintptr_t>(memory->buffer.get());
    if (kind == MemoryKind::Pinned) {
      memory->mapper = create_queue(context_.get(), id_, false);
      memory->list = &pinned_;
      memory->host = map_buffer(memory->mapper.get(), *memory);
      const std::lock_guard lock(pinned_.mutex);
      pinned_.blocks.push_back(memory.get());
    }
    return memory;
  }

  std::unique_ptr<Queue> make_queue(bool timed) override {
    return std::make_unique<ClQueue>(create_queue(context_.get(), id_, timed));
  }

  bool is_pinned(const void* host, size_t bytes) override {
    const std::lock_guard lock(pinned_.mutex);
    return std::any_of(pinned_.blocks.begin(), pinned_.blocks.end(), [&](const Memory* block) {
      const uintptr_t offset =
          reinterpret_cast<uintptr_t>(host) - reinterpret_cast<uintptr_t>(block->host);
      return offset < block->bytes && bytes <= block->bytes - offset;
    });
  }

  bool can_wrap(const void* /*host*/, size_t bytes) override {
    // A phone's driver would copy such memory, and it can have no image.
    return info_.shares_host_memory && mobile_family(info_.name).empty() &&
           !textures_.is_asked_for && bytes <= static_cast<uint64_t>(info_.max_allocation_bytes);
  }

  std::unique_ptr<Memory> wrap(void* host, size_t bytes, bool written) override {
    auto memory = std::make_unique<ClMemory>();
    const cl_mem_flags flags =
        CL_MEM_USE_HOST_PTR | (written ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY);
    cl_int error = CL_SUCCESS;
    memory->buffer.reset(library.clCreateBuffer(context_.get(), flags, bytes, host, &error));
    check(error, "use the host's memory");
    memory->bytes = bytes;
    memory->lent = true;
    memory->handle = reinterpret_cast<uintptr_t>(memory->buffer.get());
    return memory;
  }

  void* native_context() override { return context_.get(); }

  std::unique_ptr<Queue> borrow_queue(void* native) override {
    const auto queue = static_cast<cl_command_queue>(native);
    cl_context context = nullptr;
    cl_command_queue_properties properties = 0;
    check(library.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context,
                                        nullptr),
          "use the caller's queue");
    library.clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties,
                                  nullptr);
    if (context != context_.get()) {
      throw RuntimeError(
          "the queue belongs to another OpenCL context; give that to use_context() first");
    }
    if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
      throw RuntimeError("the OpenCL queue is out of order; pass one that runs its work in order");
    }
    check(library.clRetainCommandQueue(queue), "use the caller's queue");
    return std::make_unique<ClQueue>(Owned<cl_command_queue>(queue));
  }

  size_t size_of_native(uint64_t handle) override {
    const auto buffer = reinterpret_cast<cl_mem>(static_cast<uintptr_t>(handle));
    cl_context context = nullptr;
    size_t bytes = 0;
    check(library.clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof(cl_context), &context, nullptr),
          "use the caller's memory");
    if (context != context_.get()) {
      throw RuntimeError(
          "the cl_mem belongs to another OpenCL context; give that to use_context() first");
    }
    library.clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof bytes, &bytes, nullptr);
    return bytes;
  }

  bool accepts(const Code& code) const override {
    return code.kind == Code::Kind::Source ||
           (code.kind == Code::Kind::Binary && code.built_for == info_.identity);
  }

  bool has_textures() const override { return textures_.way != TextureSupport::Way::None; }

  std::unique_ptr<Module> load(const Code& code, bool strict_float) override {
    return build_module(context_.get(), info_, code, strict_float);
  }

 private:
  DeviceInfo info_;
  cl_device_id id_;
  TextureSupport textures_;
  Owned<cl_context> context_;
  PinnedList pinned_;
};

}  // namespace
}  // namespace opencl

int opencl_device_of(void* context) {
  using namespace opencl;
  cl_device_id devices[64] = {};
  check(library.clGetContextInfo(static_cast<cl_context>(context), CL_CONTEXT_DEVICES,
                                 sizeof devices, devices, nullptr),
        "use the caller's context");
  for (int index = 0; device_at(index) != nullptr; ++index) {
    if (device_at(index) == devices[0]) return index;
  }
  throw RuntimeError(
      "the first device of the caller's OpenCL context is not one that Bromide can use");
}

std::unique_ptr<Device> open_opencl_device(const DeviceInfo& info, void* context) {
  return std::make_unique<opencl::ClDevice>(info, static_cast<cl_context>(context));
}

}  // namespace bromide::rt
