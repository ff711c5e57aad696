// OpenCL's memory, queues and events.
#include <algorithm>

#include "runtime/devices/drivers.h"
#include "runtime/devices/opencl/opencl_kernels.h"

namespace bromide::rt {
namespace opencl {
namespace {

struct ClMemory final : Memory {
  ~ClMemory() override {
    if (host == nullptr) return;
    library.clEnqueueUnmapMemObject(mapper.get(), buffer.get(), host, 0, nullptr, nullptr);
    library.clFinish(mapper.get());
  }
  Owned<cl_mem> buffer;
  Owned<cl_command_queue> mapper;  // pinned memory is a buffer that stays mapped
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
    if (copy.rows == 1) return check(copy_run(copy.to, copy.from, copy.row_bytes), "copy");
    // Some drivers want the last row's whole pitch to lie within the buffer.
    const auto overhangs = [&](Address address, size_t pitch) {
      return !address.on_host() &&
             static_cast<size_t>(address.offset) + copy.rows * pitch > address.memory->bytes;
    };
    Copy rows = copy;
    if (overhangs(copy.to, copy.to_pitch) || overhangs(copy.from, copy.from_pitch)) {
      --rows.rows;
      check(copy_run(copy.to + static_cast<int64_t>(rows.rows * copy.to_pitch),
                     copy.from + static_cast<int64_t>(rows.rows * copy.from_pitch), copy.row_bytes),
            "copy");
    }
    check(copy_rows(rows), "copy rows");
  }

  void launch(const Launch& launch) override { enqueue_launch(queue_.get(), launch); }

  std::shared_ptr<Marker> mark(bool /*timed*/) override {
    auto marker = std::make_shared<ClMarker>();
    cl_event event = nullptr;
    check(library.clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event), "record an event");
    marker->event.reset(event);
    flush();  // Otherwise polling it, or another queue's wait, could last for ever.
    return marker;
  }

  void wait_for(Marker& marker) override {
    const cl_event event = static_cast<ClMarker&>(marker).event.get();
    check(library.clEnqueueBarrierWithWaitList(queue_.get(), 1, &event, nullptr),
          "order two queues");
  }

  void flush() override { check(library.clFlush(queue_.get()), "start its work"); }
  void finish() override { check(library.clFinish(queue_.get()), "finish its work"); }

  void* map(const Memory& memory) override { return map_buffer(queue_.get(), memory); }
  void unmap(const Memory& memory, void* pointer) override {
    check(library.clEnqueueUnmapMemObject(queue_.get(), buffer_of(memory), pointer, 0, nullptr,
                                          nullptr),
          "unmap memory");
  }

 private:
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
  explicit ClDevice(DeviceInfo info) : info_(std::move(info)), id_(device_at(info_.index)) {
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
    cl_int error = CL_SUCCESS;
    memory->buffer.reset(
        library.clCreateBuffer(context_.get(), flags, std::max<size_t>(bytes, 1), nullptr, &error));
    check(error == CL_OUT_OF_RESOURCES ? CL_MEM_OBJECT_ALLOCATION_FAILURE : error,
          "allocate memory");
    memory->kind = kind;
    memory->bytes = bytes;
    memory->handle = reinterpret_cast<uintptr_t>(memory->buffer.get());
    if (kind == MemoryKind::Pinned) {
      memory->mapper = create_queue(context_.get(), id_, false);
      memory->host = map_buffer(memory->mapper.get(), *memory);
    }
    return memory;
  }

  std::unique_ptr<Queue> make_queue(bool timed) override {
    return std::make_unique<ClQueue>(create_queue(context_.get(), id_, timed));
  }

  bool accepts(const Code& code) const override {
    return code.kind == Code::Kind::Source ||
           (code.kind == Code::Kind::Binary && code.built_for == info_.identity);
  }

  std::unique_ptr<Module> load(const Code& code, bool strict_float) override {
    return build_module(context_.get(), info_, code, strict_float);
  }

 private:
  DeviceInfo info_;
  cl_device_id id_;
  Owned<cl_context> context_;
};

}  // namespace
}  // namespace opencl

std::unique_ptr<Device> open_opencl_device(const DeviceInfo& info) {
  return std::make_unique<opencl::ClDevice>(info);
}

}  // namespace bromide::rt
