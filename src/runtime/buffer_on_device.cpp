// What a buffer does with devices, and the buffers whose memory is a device's concern.
#include <bromide/error.h>
#include <bromide/memory.h>
#include <bromide/phones.h>

#include <cstring>

#include "runtime/background.h"
#include "runtime/claims.h"
#include "runtime/jit.h"
#include "runtime/layout.h"
#include "runtime/storage.h"
#include "support/text.h"

namespace bromide {

using rt::Mirror;
using rt::Storage;

void RawBuffer::acquire(rt::HostAccess access) const {
  if (defined()) storage_->acquire_host(access);
}

int RawBuffer::copy_to_host() const {
  host();
  return 0;
}

int RawBuffer::copy_to_device(Backend backend) const {
  if (backend == Backend::Cpu) return copy_to_host();
  rt::Context& context = rt::Context::of(backend);
  if (storage().kind() != Storage::Kind::Owned) return 0;
  rt::drain_before_exit();
  rt::wait_for_claims(*storage_, false);
  const rt::Layout layout = rt::natural_layout(*this, backend);
  storage_->mirror(*this, context,
                   rt::strides_for_copy(layout, layout.alignment, shape_, type_.bytes()), true);
  if (storage_->in_flight(context)) context.finish();
  return 0;
}

int RawBuffer::device_sync() const {
  if (defined()) storage_->wait_for_devices();
  return 0;
}

int RawBuffer::device_free() const {
  if (defined()) storage_->drop_mirrors();
  return 0;
}

void RawBuffer::set_host_dirty(bool dirty) const {
  if (dirty && defined()) storage_->declare_host_newest(*this);
}

bool RawBuffer::host_dirty() const {
  return defined() && storage_->is_on_host() && !storage_->has_mirror_in(Mirror::State::Current);
}

bool RawBuffer::device_dirty() const {
  return defined() && (!storage_->is_on_host() || storage_->has_mirror_in(Mirror::State::Newest));
}

bool RawBuffer::has_device_allocation() const {
  return defined() && (!storage_->is_on_host() || storage_->has_mirror_in(Mirror::State::Stale));
}

RawBuffer make_pinned(Backend backend, Type type, const std::vector<int>& extents,
                      const std::vector<int>& order) {
  std::vector<Dimension> shape = RawBuffer::dense_shape(extents, order);
  const auto bytes =
      static_cast<int64_t>(Storage::make_view(nullptr, type, shape, 0).size_in_bytes());
  const std::shared_ptr<rt::Memory> memory = rt::Context::of(backend).pinned_pool().take(bytes);
  std::memset(memory->host, 0, static_cast<size_t>(bytes));
  return {type, memory->host, std::move(shape), memory};
}

RawBuffer make_mapped(Type type, const std::vector<int>& extents, const std::vector<int>& order) {
  std::vector<Dimension> shape = RawBuffer::dense_shape(extents, order);
  const size_t bytes = Storage::make_view(nullptr, type, shape, 0).size_in_bytes();
  const std::shared_ptr<rt::Memory> memory =
      rt::Context::of(Backend::OpenCL)
          .device()
          .allocate(static_cast<size_t>(rt::MemoryPool::rounded(static_cast<int64_t>(bytes))),
                    rt::MemoryKind::Mapped);
  const RawBuffer buffer = Storage::make_view(std::make_shared<Storage>(Backend::OpenCL, memory),
                                              type, std::move(shape), 0);
  std::memset(map_to_host(buffer).mutable_host(), 0, bytes);
  return buffer;
}

RawBuffer map_to_host(const RawBuffer& buffer) {
  const rt::Address home = buffer.defined() ? Storage::home(buffer).address : rt::Address();
  if (home.on_host() || home.memory->kind != rt::MemoryKind::Mapped)
    throw RuntimeError("map_to_host() takes only a buffer of make_mapped(), or a view of one");
  buffer.device_sync();
  rt::Context& context = rt::Context::of(Backend::OpenCL);
  const auto unmap = [buffer, &context, memory = home.memory](void* pointer) {
    try {
      context.queue().unmap(*memory, pointer);
    } catch (const Error&) {
      // The device's next use reports what is wrong with it.
    }
    // Other queues may use the memory next.
    context.finish_quietly();
  };
  const std::shared_ptr<void> mapping(context.queue().map(*home.memory), unmap);
  return {buffer.type(), static_cast<char*>(mapping.get()) + home.offset, buffer.shape(), mapping};
}

RawBuffer from_opencl(Type type, void* memory, int64_t offset_bytes, std::vector<Dimension> shape,
                      std::shared_ptr<void> keep_alive) {
  if (memory == nullptr) throw RuntimeError("a buffer cannot be made from a null cl_mem");
  const auto handle = reinterpret_cast<uintptr_t>(memory);
  const auto bytes =
      static_cast<int64_t>(rt::Context::of(Backend::OpenCL).device().size_of_native(handle));
  const RawBuffer buffer =
      Storage::make_view(std::make_shared<Storage>(Backend::OpenCL, handle, std::move(keep_alive),
                                                   static_cast<size_t>(bytes)),
                         type, std::move(shape), offset_bytes);
  const rt::ByteRange range =
      rt::byte_range(buffer.shape(), rt::strides_of(buffer.shape()), type.bytes());
  if (offset_bytes < -range.begin || offset_bytes > bytes - range.end) {
    throw RuntimeError(concat("a buffer of ", range.size(), " bytes at the offset ", offset_bytes,
                              " does not lie within its cl_mem of ", bytes, " bytes"));
  }
  return buffer;
}

RawBuffer from_copy_device(std::shared_ptr<CopyDevice> device, Type type, uint64_t address,
                           std::vector<Dimension> shape) {
  if (!device) throw RuntimeError("a buffer cannot be made from a null device");
  return Storage::make_view(std::make_shared<Storage>(std::move(device), address), type,
                            std::move(shape), 0);
}

}  // namespace bromide
