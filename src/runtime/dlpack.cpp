#include <bromide/dlpack.h>
#include <bromide/error.h>
#include <dlpack/dlpack.h>

#include "runtime/claims.h"
#include "runtime/jit.h"
#include "runtime/layout.h"
#include "runtime/storage.h"
#include "support/text.h"

namespace bromide {
namespace {

constexpr uint8_t kBoolCode = 6;  // newer than the oldest header that we build with

Type type_of_tensor(DLDataType type) {
  if (type.lanes == 1 && type.code == kBoolCode && type.bits == 8) return Bool();
  const bool sized = type.bits == 16 || type.bits == 32 || type.bits == 64;
  const bool known = type.code <= kDLUInt    ? sized || type.bits == 8
                     : type.code == kDLFloat ? sized
                                             : type.code == kDLBfloat && type.bits == 16;
  if (type.lanes == 1 && known) return {static_cast<Type::Code>(type.code), type.bits};
  throw RuntimeError(concat("Bromide has no type for DLPack's code ", type.code, " with ",
                            type.bits, " bits and ", type.lanes, " lanes"));
}

// CuPy divides a negative stride in bytes as if it had no sign, which loses the upper bits.
int64_t signed_stride(int64_t stride, Type type) {
  const auto bytes = static_cast<int64_t>(static_cast<uint64_t>(stride) * type.bytes());
  const bool has_lost_sign =
      bytes < 0 && static_cast<uint64_t>(bytes) / type.bytes() == static_cast<uint64_t>(stride);
  return has_lost_sign ? bytes / type.bytes() : stride;
}

std::vector<Dimension> shape_of_tensor(const DLTensor& tensor, Type type) {
  if (tensor.ndim < 0 || tensor.ndim > rt::kMaxRank || (tensor.ndim > 0 && !tensor.shape)) {
    throw RuntimeError(concat("a tensor of ", tensor.ndim, " dimensions cannot be used"));
  }
  std::vector<Dimension> shape(tensor.ndim);
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    if (tensor.shape[axis] < 0 || tensor.shape[axis] > INT32_MAX) {
      throw RuntimeError(concat("a tensor's extent of ", tensor.shape[axis], " cannot be used"));
    }
    shape[tensor.ndim - 1 - axis] = {
        0, static_cast<int>(tensor.shape[axis]),
        tensor.strides != nullptr ? signed_stride(tensor.strides[axis], type) : 0};
  }
  if (tensor.strides != nullptr) return shape;
  std::vector<int> extents;
  for (const Dimension& dimension : shape) extents.push_back(dimension.extent);
  return RawBuffer::dense_shape(extents);
}

struct Export {
  DLManagedTensor tensor{};
  RawBuffer buffer;
  std::shared_ptr<rt::Mirror> mirror;
  int64_t extents[rt::kMaxRank] = {}, strides[rt::kMaxRank] = {};
};

/// Makes the elements current in `where`, and says where they are.
rt::Placement share(Export& exported, Backend where) {
  using rt::Storage;
  const RawBuffer& buffer = exported.buffer;
  if (where == Backend::OpenCL) throw RuntimeError("tensors are in host or CUDA memory only");
  if (where == Backend::Cpu) {
    Storage::of(buffer).expose_host();
    return Storage::home(buffer);
  }
  rt::Context& context = rt::Context::of(where);
  rt::wait_for_claims(Storage::of(buffer), true);
  if (Storage::of(buffer).kind() != Storage::Kind::Owned &&
      Storage::of(buffer).backend() != where) {
    exported.buffer = buffer.copy();
  }
  Storage& storage = Storage::of(buffer);
  if (storage.kind() == Storage::Kind::Owned) {
    const rt::Layout layout = rt::natural_layout(buffer, where);
    exported.mirror = storage.mirror(
        buffer, context,
        rt::strides_for_copy(layout, layout.alignment, buffer.shape(), buffer.type().bytes()),
        true);
    storage.commit(exported.mirror);
  }
  context.finish();
  return exported.mirror ? exported.mirror->placement() : Storage::home(buffer);
}

}  // namespace

RawBuffer from_dlpack(DLManagedTensor* managed) {
  if (managed == nullptr) throw RuntimeError("the tensor is null");
  const DLTensor& tensor = managed->dl_tensor;
  const Type type = type_of_tensor(tensor.dtype);
  const uintptr_t address =
      reinterpret_cast<uintptr_t>(tensor.data) + static_cast<uintptr_t>(tensor.byte_offset);
  const int place = tensor.device.device_type;
  const bool on_cuda = place == kDLCUDA || place == kDLCUDAManaged;
  if (!on_cuda && place != kDLCPU && place != kDLCUDAHost) {
    throw RuntimeError(concat("a tensor must be in host or CUDA memory, not on DLPack's device ",
                              place, "; copy it to the host"));
  }
  if (place == kDLCUDA && tensor.device.device_id != device_info(Backend::Cuda).index) {
    throw RuntimeError(concat("the tensor is on CUDA device ", tensor.device.device_id,
                              ", but Bromide uses ", device_info(Backend::Cuda).index,
                              "; set BROMIDE_CUDA_DEVICE"));
  }

  // It takes the tensor only when nothing more can fail.
  struct Owner {
    DLManagedTensor* tensor = nullptr;
    ~Owner() {
      if (tensor != nullptr && tensor->deleter != nullptr) tensor->deleter(tensor);
    }
  };
  const auto owner = std::make_shared<Owner>();
  std::vector<Dimension> shape = shape_of_tensor(tensor, type);
  RawBuffer buffer =
      on_cuda ? RawBuffer::from_cuda(type, address, std::move(shape), owner)
              : RawBuffer(type, reinterpret_cast<void*>(address), std::move(shape), owner);
  owner->tensor = managed;
  return buffer;
}

DLManagedTensor* to_dlpack(const RawBuffer& buffer, Backend where) {
  auto exported = std::make_unique<Export>();
  exported->buffer = buffer;
  const rt::Placement placement = share(*exported, where);
  const int rank = buffer.dimensions();
  for (int d = 0; d < rank; ++d) {
    exported->extents[rank - 1 - d] = buffer.shape(d).extent;
    exported->strides[rank - 1 - d] = placement.strides[d];
  }
  const Type type = buffer.type();
  DLTensor& tensor = exported->tensor.dl_tensor;
  tensor.data = placement.address.pointer();
  tensor.device =
      where == Backend::Cpu ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, device_info(where).index};
  tensor.ndim = rank;
  tensor.dtype = {type.is_bool() ? kBoolCode : static_cast<uint8_t>(type.code()),
                  static_cast<uint8_t>(8 * type.bytes()), 1};
  tensor.shape = exported->extents;
  tensor.strides = exported->strides;
  exported->tensor.manager_ctx = exported.get();
  exported->tensor.deleter = [](DLManagedTensor* self) {
    delete static_cast<Export*>(self->manager_ctx);
  };
  return &exported.release()->tensor;
}

}  // namespace bromide
