// The floor for start-up: starts CUDA's driver, uploads and downloads, and runs no kernel. Like a
// program that uses Bromide, it fills its inputs while the driver starts, and uses huge pages.
//
// Usage: startup_bare DOWNLOAD_BYTES UPLOAD_BYTES...
#include <dlfcn.h>
#include <sys/mman.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

namespace {

double now_ms() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::milli>(now).count();
}

[[noreturn]] void fail(const char* what) {
  std::fprintf(stderr, "startup_bare: %s failed\n", what);
  std::_Exit(1);
}

template <typename... Args>
void call(void* driver, const char* name, Args... args) {
  const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(driver, name));
  if (function == nullptr || function(args...) != 0) fail(name);
}

struct HostBlock {
  explicit HostBlock(const char* size) : bytes(std::strtoull(size, nullptr, 10)) {
    data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) fail("mmap");
    madvise(data, bytes, MADV_HUGEPAGE);
  }
  size_t bytes;
  void* data;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) fail("reading the sizes");
  const HostBlock output(argv[1]);
  const std::vector<HostBlock> inputs(argv + 2, argv + argc);
  std::thread filler([&] {
    for (const HostBlock& input : inputs) std::memset(input.data, 0x3C, input.bytes);
  });

  const double start = now_ms();
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) fail("loading libcuda.so.1");
  int device = 0;
  void* context = nullptr;
  call(driver, "cuInit", 0U);
  call(driver, "cuDeviceGet", &device, 0);
  call(driver, "cuDevicePrimaryCtxRetain", &context, device);
  call(driver, "cuCtxSetCurrent", context);
  const double driver_ms = now_ms() - start;
  filler.join();

  uint64_t address = 0;
  for (const HostBlock& input : inputs) {
    call(driver, "cuMemAlloc_v2", &address, input.bytes);
    call(driver, "cuMemcpyHtoD_v2", address, input.data, input.bytes);
  }
  call(driver, "cuMemAlloc_v2", &address, output.bytes);
  call(driver, "cuMemcpyDtoH_v2", output.data, address, output.bytes);
  std::printf("{\"result_at_ms\": %.3f, \"driver_ms\": %.3f}\n", now_ms(), driver_ms);
}
