// The commands about this machine: `devices` and `cache`.
#include <bromide/cache.h>
#include <bromide/device.h>

#include "console.h"
#include "request.h"
#include "support/text.h"

namespace bromide::cli {
namespace {

template <typename Count>
std::string size_text(Count bytes) {
  return bytes_text(static_cast<double>(bytes));
}

std::string device_text(const DeviceInfo& device, bool is_selected) {
  const bool is_host = device.backend == Backend::Cpu;
  std::string text = concat("  ", device.index, ": ", device.name,
                            is_selected && !is_host ? " (selected)" : "", '\n');
  const auto add = [&text](const char* what, const std::string& value) {
    if (!value.empty()) text += concat("     ", what, ": ", value, '\n');
  };
  if (device.backend != Backend::OpenCL) add("architecture", device.identity);
  add("driver", device.driver_version);
  add(device.kind == DeviceInfo::Kind::Gpu ? "multiprocessors" : "cores",
      concat(device.multiprocessors));
  add("memory", size_text(device.memory_bytes) +
                    (device.shares_host_memory && !is_host ? ", shared with the host" : ""));
  if (device.cache_bytes > 0) add("cache", size_text(device.cache_bytes));
  if (is_host) return text;
  add("largest allocation", size_text(device.max_allocation_bytes));
  add("block", concat("up to ", device.max_block_threads, " threads in warps of ", device.warp_size,
                      ", ", size_text(device.max_shared_bytes), " of shared memory"));
  if (device.clock_megahertz > 0) add("clock", concat(device.clock_megahertz, " MHz"));
  if (device.memory_bytes_per_microsecond > 0)
    add("memory bandwidth", concat(device.memory_bytes_per_microsecond / 1000, " GB/s"));
  add("float arithmetic",
      concat(device.has_f16 ? "f16, " : "", "f32", device.has_f64 ? ", f64" : ""));
  return text;
}

}  // namespace

void list_devices(const Request&) {
  for (const Backend backend : {Backend::Cuda, Backend::OpenCL, Backend::Cpu}) {
    const BackendStatus& status = backend_status(backend);
    print(concat(backend_name(backend),
                 status.available() ? "" : ": unavailable: ", status.unavailable, '\n'));
    for (const DeviceInfo& device : status.devices)
      print(device_text(device, device.index == status.selected));
  }
  print(concat("\n--target auto uses ", backend_name(best_backend()), ".\n"));
}

void print_cache_info(const Request&) {
  const CacheInfo info = cache_info();
  print(concat("folder: ", info.folder, '\n'));
  if (!info.problem.empty()) print(concat("not in use: ", info.problem, '\n'));
  print(concat("bundles: ", info.bundles, "\nkernel binaries: ", info.kernel_binaries,
               "\nsize: ", size_text(info.bytes), " of at most ", size_text(info.max_bytes), '\n'));
}

void empty_cache(const Request&) { print(concat("Freed ", size_text(clear_cache()), ".\n")); }

}  // namespace bromide::cli
