#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "standin.h"

namespace standin {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kMaxPitch = 0x7FFFFFFF;

std::map<uintptr_t, Region>& regions() {
  static auto* const all = new std::map<uintptr_t, Region>;
  return *all;
}

int64_t device_bytes_in_use = 0;

void check(const CopyEnd& end, size_t row_bytes, size_t rows) {
  require(rows == 1 || (end.pitch >= row_bytes && end.pitch <= kMaxPitch), kInvalidValue,
          "a copy's pitch is less than its row, or too large");
  const Region region = region_at(end.address);
  require(end.address != 0, kInvalidValue, "a copy names a null address");
  require(end.on_device || !region.on_device, kInvalidValue,
          "device memory is given as the host's");
  if (!end.on_device && region.bytes == 0) return;
  require(region.holds(end.address, (rows - 1) * end.pitch + row_bytes), kInvalidValue,
          "a copy goes outside its allocation");
}

void copy_rows(const CopyEnd& to, const CopyEnd& from, size_t row_bytes, size_t rows) {
  for (size_t row = 0; row < rows; ++row) {
    std::memcpy(reinterpret_cast<void*>(to.address + row * to.pitch),
                reinterpret_cast<const void*>(from.address + row * from.pitch), row_bytes);
  }
}

}  // namespace

int64_t total_memory() { return setting("MEMORY", int64_t{8} << 30); }

void* allocate(size_t bytes, bool on_device) {
  require(bytes > 0, kInvalidValue, "an allocation of no bytes");
  const auto available =
      static_cast<uint64_t>(std::max<int64_t>(total_memory() - device_bytes_in_use, 0));
  require(!on_device || bytes <= available, kOutOfMemory, "");
  // The gap keeps an overrun from landing in the next allocation.
  void* memory = std::aligned_alloc(kAlignment, (bytes / kAlignment + 2) * kAlignment);
  require(memory != nullptr, kOutOfMemory, "");
  std::memset(memory, kPoison, bytes);
  const auto start = reinterpret_cast<uintptr_t>(memory);
  regions()[start] = {start, bytes, on_device};
  if (on_device) device_bytes_in_use += static_cast<int64_t>(bytes);
  return memory;
}

void release(uintptr_t start, bool on_device) {
  const Region region = region_at(start);
  require(region.bytes > 0 && region.start == start && region.on_device == on_device, kInvalidValue,
          "freeing what is not an allocation");
  finish_all_streams();
  if (on_device) device_bytes_in_use -= static_cast<int64_t>(region.bytes);
  regions().erase(start);
  std::free(reinterpret_cast<void*>(start));
}

Region region_at(uintptr_t address) {
  auto next = regions().upper_bound(address);
  if (next == regions().begin() || !(--next)->second.holds(address, 1)) return {};
  return next->second;
}

std::function<void()> plan_copy(CopyEnd to, CopyEnd from, size_t row_bytes, size_t rows) {
  if (row_bytes == 0 || rows == 0) return [] {};
  check(to, row_bytes, rows);
  check(from, row_bytes, rows);
  // CUDA stages pageable memory before it returns. Pinned memory is read when the copy runs.
  std::shared_ptr<char[]> staged;
  if (region_at(from.address).bytes == 0) {
    staged.reset(new char[row_bytes * rows]);
    const CopyEnd dense{reinterpret_cast<uintptr_t>(staged.get()), row_bytes};
    copy_rows(dense, from, row_bytes, rows);
    from = dense;
  }
  return [to, from, row_bytes, rows, staged] { copy_rows(to, from, row_bytes, rows); };
}

}  // namespace standin
