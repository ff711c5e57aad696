#include "runtime/host_memory.h"

#include <bromide/error.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>

#include "support/text.h"

namespace bromide::rt {
namespace {

constexpr size_t kAlignment = 256, kPadding = 64;
constexpr size_t kHugePage = size_t{2} << 20;

char* align_up(void* pointer, size_t alignment) {
  return static_cast<char*>(pointer) + (-reinterpret_cast<uintptr_t>(pointer) & (alignment - 1));
}

}  // namespace

HostMemory::HostMemory(size_t bytes) : size_(bytes) {
  if (bytes <= PTRDIFF_MAX - kAlignment - kPadding) {
    block_.reset(std::calloc(bytes + kAlignment + kPadding, 1));
  }
  if (!block_) {
    throw OutOfMemory(concat("the host has no room for ", bytes,
                             " more bytes; free buffers or use smaller ones"));
  }
  data_ = align_up(block_.get(), kAlignment);
#ifdef MADV_HUGEPAGE
  // Faulting a frame in by small pages takes longer than copying it.
  if (bytes >= 2 * kHugePage) {
    char* first = align_up(data_, kHugePage);
    madvise(first, static_cast<size_t>(data_ + bytes - first) / kHugePage * kHugePage,
            MADV_HUGEPAGE);
  }
#endif
}

void HostMemory::reserve(size_t bytes) {
  if (block_ && bytes <= size_) return;
  block_.reset();
  *this = HostMemory(bytes);
}

void HostMemory::Free::operator()(void* block) const { std::free(block); }

}  // namespace bromide::rt
