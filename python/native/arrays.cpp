#include "arrays.h"

#include <bromide/dlpack.h>
#include <bromide/error.h>
#include <nanobind/ndarray.h>

#include <atomic>
#include <unordered_map>

#include "exchange_api.h"
#include "runtime/layout.h"
#include "runtime/storage.h"
#include "support/text.h"

namespace bromide::python {

/// What keeps an array's memory alive. Letting go of it needs the GIL.
struct Loan::Hold {
  struct Contents {
    ~Contents() {
      if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
    }
    VersionedTensor* managed = nullptr;
    nb::ndarray<nb::ro> imported;
    Contents* next = nullptr;
  };

  ~Hold();

  std::unique_ptr<Contents> contents = std::make_unique<Contents>();
};

namespace {

using Contents = Loan::Hold::Contents;

// Bromide's threads never take the GIL, since its holder may be waiting for them.
std::atomic<Contents*> abandoned{nullptr};
std::atomic<bool> is_shutting_down{false};

int release_abandoned(void* /*unused*/) {
  for (Contents* contents = abandoned.exchange(nullptr); contents != nullptr;)
    delete std::exchange(contents, contents->next);
  return 0;
}

const ExchangeApi* exchange_api_of(nb::handle type) {
  const nb::object capsule = nb::getattr(type, ExchangeApi::kAttribute, nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), ExchangeApi::kCapsule) == 0) return nullptr;
  const auto* api =
      static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), ExchangeApi::kCapsule));
  while (api != nullptr && api->major != ExchangeApi::kMajor) api = api->older;
  return api;
}

[[noreturn]] void refuse(nb::handle source, const std::string& name) {
  nb::module_::import_("bromide._libraries").attr("refuse")(source, name);
  throw InternalError("an array was not refused");
}

DLTensor import_array(nb::handle source, const std::string& name, Contents& contents,
                      bool& is_read_only, const Library& library) {
  const nb::object offered =
      library.capsule.is_none() ? nb::borrow(source) : library.capsule(source);
  nb::ndarray<> writable;
  is_read_only = !nb::try_cast(offered, writable, false);
  if (!is_read_only) {
    contents.imported = nb::ndarray<nb::ro>(writable);
  } else if (!nb::try_cast(offered, contents.imported, false)) {
    refuse(source, name);
  }
  const nb::ndarray<nb::ro>& view = contents.imported;
  if (!view.is_valid()) refuse(source, name);
  return {.data = view.data_handle(),
          .device = {static_cast<DLDeviceType>(view.device_type()), view.device_id()},
          .ndim = static_cast<int>(view.ndim()),
          .dtype = {view.dtype().code, view.dtype().bits, view.dtype().lanes},
          .shape = const_cast<int64_t*>(view.shape_ptr()),
          .strides = const_cast<int64_t*>(view.stride_ptr()),
          .byte_offset = view.byte_offset()};
}

RawBuffer buffer_of(const DLTensor& tensor, std::shared_ptr<void> hold) {
  struct Managed : DLManagedTensor {
    std::shared_ptr<void> hold;
  };
  const auto deleter = [](DLManagedTensor* self) { delete static_cast<Managed*>(self); };
  std::unique_ptr<Managed> managed(new Managed{{tensor, nullptr, deleter}, std::move(hold)});
  RawBuffer buffer = from_dlpack(managed.get());
  std::ignore = managed.release();
  return buffer;
}

template <typename... Traits>
nb::object as_array(const DLTensor& tensor, nb::handle owner) {
  const std::vector<size_t> shape(tensor.shape, tensor.shape + tensor.ndim);
  return nb::ndarray<nb::array_api, Traits...>(
             tensor.data, shape.size(), shape.data(), owner, tensor.strides,
             {tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes}, tensor.device.device_type,
             tensor.device.device_id)
      .cast();
}

}  // namespace

Loan::Hold::~Hold() {
  Contents* const orphan = contents.release();
  if (orphan == nullptr || is_shutting_down) return;
  Contents* earlier = abandoned;
  do {
    orphan->next = earlier;
  } while (!abandoned.compare_exchange_weak(earlier, orphan));
  if (earlier == nullptr) Py_AddPendingCall(release_abandoned, nullptr);
}

void stop_releasing_arrays() { is_shutting_down = true; }

const Library& Library::of(nb::handle array) {
  static auto& known = *new std::unordered_map<PyObject*, Library>;
  const nb::handle type = array.type();
  if (const auto found = known.find(type.ptr()); found != known.end()) return found->second;
  const nb::object hooks = nb::module_::import_("bromide._libraries").attr("library_of")(array);
  Library library{.api = exchange_api_of(type),
                  .is_own = nb::cast<bool>(hooks.attr("is_own")),
                  .is_immutable = nb::cast<bool>(hooks.attr("is_immutable")),
                  .check = hooks.attr("check"),
                  .capsule = hooks.attr("capsule"),
                  .stream = hooks.attr("stream"),
                  .empty = hooks.attr("empty"),
                  .empty_in_order = hooks.attr("empty_in_order"),
                  .adopt = hooks.attr("adopt")};
  // No other type may come to have its address.
  type.inc_ref();
  return known.emplace(type.ptr(), std::move(library)).first->second;
}

std::optional<void*> Library::current_stream(int device) const {
  void* current = nullptr;
  if (api != nullptr) {
    if (api->current_stream(kDLCUDA, device, &current) != 0) nb::raise_python_error();
    return current;
  }
  if (stream.is_none()) return std::nullopt;
  return reinterpret_cast<void*>(nb::cast<uintptr_t>(stream(device)));
}

Loan::Loan(nb::handle source, const std::string& name, bool is_new)
    : library(&Library::of(source)) {
  // Python runs pending calls only while its main thread is busy.
  if (abandoned.load(std::memory_order_relaxed) != nullptr) release_abandoned(nullptr);
  if (library->is_own) {
    array = nb::cast<const Array&>(source.attr("_array"));
    return;
  }
  if (!is_new && !library->check.is_none()) library->check(source, name);
  hold_ = std::make_shared<Hold>();
  Contents& contents = *hold_->contents;
  DLTensor tensor;
  if (library->api != nullptr) {
    if (library->api->lend(source.ptr(), &contents.managed) != 0) nb::raise_python_error();
    tensor = contents.managed->tensor;
    array.is_read_only = (contents.managed->flags & VersionedTensor::kReadOnly) != 0;
  } else {
    tensor = import_array(source, name, contents, array.is_read_only, *library);
  }
  array.is_read_only |= library->is_immutable;
  const DLDeviceType place = tensor.device.device_type;
  if (place == kDLCUDA || place == kDLCUDAManaged) cuda_device = tensor.device.device_id;
  try {
    array.buffer = buffer_of(tensor, hold_);
  } catch (const RuntimeError& error) {
    throw RuntimeError(concat("'", name, "': ", error.what()));
  }
}

Loan::~Loan() {
  array.buffer = {};
  if (hold_.use_count() == 1) hold_->contents.reset();
}

void Loan::require_writable(const std::string& name) const {
  if (!array.is_read_only) return;
  throw RuntimeError(concat("'", name, "' is read-only. Pass an array that may be written."));
}

void finish_stream(void* stream) {
  rt::Context::of(Backend::Cuda).device().borrow_queue(stream)->finish();
}

RawBuffer allocate_for_others(Type type, std::vector<Dimension> shape, bool on_cuda) {
  const auto bytes =
      static_cast<size_t>(rt::byte_range(shape, rt::strides_of(shape), type.bytes()).size());
  if (!on_cuda) {
    const auto memory = std::make_shared<rt::HostMemory>(bytes);
    return {type, memory->data(), std::move(shape), memory};
  }
  // Not the pool's: its new owner may let go of it while a stream that we cannot see still reads
  // it.
  const std::shared_ptr<rt::Memory> memory =
      rt::Context::of(Backend::Cuda)
          .device()
          .allocate(static_cast<size_t>(rt::MemoryPool::rounded(static_cast<int64_t>(bytes))),
                    rt::MemoryKind::Device);
  return RawBuffer::from_cuda(type, memory->handle, std::move(shape), memory);
}

nb::object share(const Array& array, bool on_cuda) {
  DLManagedTensor* managed = nullptr;
  {
    const nb::gil_scoped_release released;
    managed = to_dlpack(array.buffer, on_cuda ? Backend::Cuda : Backend::Cpu);
  }
  const nb::capsule owner(managed, [](void* held) noexcept {
    auto* tensor = static_cast<DLManagedTensor*>(held);
    tensor->deleter(tensor);
  });
  return array.is_read_only ? as_array<nb::ro>(managed->dl_tensor, owner)
                            : as_array<>(managed->dl_tensor, owner);
}

}  // namespace bromide::python
