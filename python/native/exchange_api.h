// DLPack 1's tensors, and the table of C functions that an array type may offer for them. Debian
// 12's dlpack.h is older than both.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>

namespace bromide::python {

struct VersionedTensor {
  static constexpr uint64_t kReadOnly = 1;

  uint32_t major, minor;
  void* manager;
  void (*deleter)(VersionedTensor*);
  uint64_t flags;
  DLTensor tensor;
};

/// Its functions give 0, or else set a Python error. They wait for no stream.
struct ExchangeApi {
  static constexpr const char* kAttribute = "__dlpack_c_exchange_api__";
  static constexpr const char* kCapsule = "dlpack_exchange_api";
  static constexpr uint32_t kMajor = 1;

  uint32_t major, minor;
  const ExchangeApi* older;
  void* allocate;
  int (*lend)(void* array, VersionedTensor** tensor);
  void* adopt;
  void* view;
  int (*current_stream)(int32_t device_type, int32_t device, void** stream);
};

}  // namespace bromide::python
