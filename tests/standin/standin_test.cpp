// The stand-in must run right kernels rightly and catch wrong ones, or no test on it means much.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <numeric>

#include "standin/setup.h"
#include "support/process.h"
#include "toolchain/toolchain.h"

namespace {

const std::string kSource = R"(
struct __align__(16) int4_ { int v[4]; };
extern __shared__ __align__(16) unsigned char shared_memory[];
extern "C" __global__ void __launch_bounds__(64) reverse(int* p, int barrier) {
  int* tile = (int*)shared_memory;
  tile[threadIdx.x] = p[blockIdx.x * 64 + threadIdx.x];
  if (barrier) __syncthreads();
  p[blockIdx.x * 64 + threadIdx.x] = tile[63 - threadIdx.x];
}
extern "C" __global__ void __launch_bounds__(64) total(int* p, int at) {
  int v = p[blockIdx.x * 64 + threadIdx.x];
  for (int by = 16; by > 0; by /= 2) v += __shfl_down_sync(0xffffffffu, v, by);
  if (threadIdx.x % 32 == 0) atomicAdd(p + at, v);
}
extern "C" __global__ void __launch_bounds__(64) load(int* p, int at) {
  const int4_ v = *(const int4_*)(p + at);
  p[0] = (int)fminf(v.v[1], 1e6f);
}
extern "C" __global__ void __launch_bounds__(64) fetch(int* p, int pending) {
  int* tile = (int*)shared_memory;
  start_copy<4>(tile + threadIdx.x, p + blockIdx.x * 64 + threadIdx.x, threadIdx.x == 1 ? 0 : 4);
  commit_copies();
  if (pending == 0) await_copies<0>(); else await_copies<1>();
  __syncthreads();
  const int fetched = tile[63 - threadIdx.x];
  __syncthreads();
  await_copies<0>();
  p[blockIdx.x * 64 + threadIdx.x] = fetched;
}
extern "C" __global__ void __launch_bounds__(64) diverge(int*, int) {
  if (threadIdx.x < 5) { __syncthreads(); } else { __syncthreads(); }
}
)";

template <typename... Args>
int call(const char* name, Args... args) {
  static void* const library =
      dlopen(bromide::environment("BROMIDE_CUDA_DRIVER").c_str(), RTLD_NOW);
  using Lookup = int (*)(const char*, void**, int, uint64_t, int*);
  void* function = nullptr;
  reinterpret_cast<Lookup>(dlsym(library, "cuGetProcAddress_v2"))(name, &function, 11040, 0,
                                                                  nullptr);
  return reinterpret_cast<int (*)(Args...)>(function)(args...);
}

class Standin : public testing::Test {
 protected:
  static constexpr size_t kBytes = 132 * sizeof(int);

  static void SetUpTestSuite() {
    standin::enable();
    const std::string command = bromide::environment("BROMIDE_CUDA_COMPILER");
    code = bromide::toolchain::external_compiler(command, ".cu")->compile({kSource, "sm_90"});
    void* context = nullptr;
    call("cuInit", 0);
    call("cuDevicePrimaryCtxRetain", &context, 0);
    call("cuCtxPushCurrent", context);
    ASSERT_EQ(call("cuModuleLoadData", &module, code.binary.data()), 0);
  }

  void SetUp() override {
    std::iota(host.begin(), host.begin() + 128, 0);
    call("cuStreamCreate", &stream, 1);
    call("cuMemAlloc", &memory, kBytes);
    call("cuMemcpyHtoDAsync", memory, host.data(), kBytes, stream);
  }

  int launch(const char* name, int argument, unsigned threads = 64, unsigned shared = 256) {
    void* function = nullptr;
    call("cuModuleGetFunction", &function, module, name);
    void* parameters[] = {&memory, &argument};
    return call("cuLaunchKernel", function, 2, 1, 1, threads, 1, 1, shared, stream, parameters,
                nullptr);
  }

  int download(void* on) {
    call("cuMemcpyDtoHAsync", host.data(), memory, kBytes, on);
    return call("cuStreamSynchronize", on);
  }

  /// Such errors last, so each needs a process of its own.
  void expect_fault(const char* name, int argument, unsigned shared, int status,
                    const char* words) {
    EXPECT_EXIT((launch(name, argument, 64, shared), _exit(download(stream) == status ? 0 : 1)),
                testing::ExitedWithCode(0), words);
  }

  static inline bromide::toolchain::Output code;
  static inline void* module = nullptr;
  std::vector<int> host = std::vector<int>(132);
  void* stream = nullptr;
  void* memory = nullptr;
};

TEST_F(Standin, RunsBarriersShufflesAndAtomics) {
  ASSERT_EQ(launch("reverse", 1), 0);
  ASSERT_EQ(launch("total", 128), 0);
  ASSERT_EQ(download(stream), 0);
  EXPECT_EQ(host[0], 63);
  EXPECT_EQ(host[127], 64);
  EXPECT_EQ(host[128], 127 * 128 / 2);
}

TEST_F(Standin, AMissingDependencyReadsPoison) {
  void* other = nullptr;
  void* event = nullptr;
  call("cuStreamCreate", &other, 1);
  call("cuEventCreate", &event, 0);
  call("cuEventRecord", event, stream);
  ASSERT_EQ(download(other), 0);
  EXPECT_EQ(host[5], -1);
  call("cuStreamWaitEvent", other, event, 0);
  ASSERT_EQ(download(other), 0);
  EXPECT_EQ(host[5], 5);
}

TEST_F(Standin, ACopyLandsOnlyWhenItIsWaitedFor) {
  ASSERT_EQ(launch("fetch", 0), 0);
  ASSERT_EQ(download(stream), 0);
  EXPECT_EQ(host[0], 63);
  EXPECT_EQ(host[62], 0);
  ASSERT_EQ(launch("fetch", 1), 0);
  ASSERT_EQ(download(stream), 0);
  EXPECT_EQ(host[0], -1);
}

TEST_F(Standin, CatchesFaultyKernels) {
  expect_fault("reverse", 0, 256, 719, "no barrier between");
  expect_fault("reverse", 1, 252, 700, "beyond the launch's shared memory");
  expect_fault("load", 1, 0, 716, "misaligned");
  expect_fault("load", 132, 0, 700, "a read outside any allocation");
  expect_fault("total", -1, 0, 700, "outside any allocation");
  expect_fault("diverge", 0, 0, 719, "different barriers");
}

TEST_F(Standin, EnforcesLimitsAndInjectsFaults) {
  EXPECT_EQ(launch("load", 0, 65), 1);
  EXPECT_EQ(launch("load", 0, 64, 49 * 1024), 1);
  EXPECT_EQ(call("cuMemcpyDtoHAsync", host.data(), memory, kBytes + 1, stream), 1);
  const auto with = [](const char* name, const char* value, auto action) {
    setenv(name, value, 1);
    const int status = action();
    unsetenv(name);
    return status;
  };
  void* handle = nullptr;
  const auto load_cubin = [&] { return call("cuModuleLoadData", &handle, code.binary.data()); };
  const auto load_ptx = [&] { return call("cuModuleLoadData", &handle, code.ptx.c_str()); };
  EXPECT_EQ(with("STANDIN_CUDA_MEMORY", "600", [&] { return call("cuMemAlloc", &handle, kBytes); }),
            2);
  EXPECT_EQ(with("STANDIN_CUDA_FAIL", "cuLaunchKernel:701", [&] { return launch("load", 0); }),
            701);
  EXPECT_EQ(with("STANDIN_CUDA_CAPABILITY", "100", load_cubin), 209);
  EXPECT_EQ(with("STANDIN_CUDA_CAPABILITY", "100", load_ptx), 0);
  EXPECT_EQ(with("STANDIN_CUDA_VERSION", "12040", load_ptx), 222);
}

}  // namespace
