// Calls in the caller's CUDA stream, and in a graph that captures it.
#include <bromide/runtime.h>
#include <dlfcn.h>

#include "compile/jit.h"
#include "frontend/text/parse.h"
#include "runtime/context.h"
#include "runtime/devices/cuda/cuda_driver.h"
#include "standin/targets.h"
#include "support/process.h"

namespace bromide {
namespace {

namespace cuda = rt::cuda;

// Two kernels, an intermediate and a constant.
constexpr const char* kPipeline = R"(
input image: i32[w, h]
param k: i32
const ramp: i32[300] = {RAMP}
output out[w, h]
first(x, y) = image(x, y) + ramp(clamp(image(x, y), 0, 299))
out(x, y) = first(x, y) + k
first.compute_root().gpu_tile(x, y, xi, yi, 8, 4)
out.gpu_tile(x, y, xi, yi, 8, 4)
)";
constexpr int kWidth = 12, kHeight = 5, kBytes = 4096;

std::unique_ptr<compile::Jit> make_jit() {
  std::string source = kPipeline, ramp = "0";
  for (int i = 1; i < 300; ++i) ramp += ", " + std::to_string(i);
  const text::Document document = text::parse(source.replace(source.find("RAMP"), 4, ramp));
  return std::make_unique<compile::Jit>(document.pipeline, document.schedule, Target("cuda"));
}

template <typename... Args>
void call_driver(const char* name, int version, Args... args) {
  const std::string named = environment("BROMIDE_CUDA_DRIVER");
  void* library = dlopen(named.empty() ? "libcuda.so.1" : named.c_str(), RTLD_NOW);
  using Find = int (*)(const char*, int (**)(Args...), int, uint64_t, int*);
  int (*function)(Args...) = nullptr;
  reinterpret_cast<Find>(dlsym(library, "cuGetProcAddress_v2"))(name, &function, version, 0,
                                                                nullptr);
  ASSERT_EQ(function(args...), 0) << name;
}

/// A stream with an input and an output of its own.
class Lane {
 public:
  explicit Lane(int seed) {
    cuda::check(cuda::driver.cuStreamCreate(stream_.out(), cuda::kStreamNonBlocking), "start");
    queue_ = device_.borrow_queue(stream());
    fill(seed);
  }
  ~Lane() { queue_->finish(); }

  cuda::Stream stream() const { return stream_.get(); }
  RawBuffer view(int first, int64_t x_stride = 1, int64_t y_stride = kWidth) const {
    return RawBuffer::from_cuda(Int(32), memory_->handle + sizeof(int) * first,
                                {{0, kWidth, x_stride}, {0, kHeight, y_stride}});
  }
  void fill(int seed) {
    queue_->finish();
    for (int i = 0; i < 256; ++i) host_[i] = (i + seed) % 100;
    queue_->copy({{memory_.get(), 0}, rt::Address::of_host(host_.data()), kBytes / 4});
  }
  void run(const compile::Jit& jit, int k, const RawBuffer& in) {
    jit.enqueue(std::vector<CallArgument>{in, k, view(512)}, stream());
  }
  void expect(int k, int first = 0, int x_stride = 1, int y_stride = kWidth) {
    queue_->copy({rt::Address::of_host(&host_[512]), {memory_.get(), 2048}, kBytes / 4});
    queue_->finish();
    for (int i = 0; i < kWidth * kHeight; ++i) {
      ASSERT_EQ(host_[512 + i],
                2 * host_[first + i % kWidth * x_stride + i / kWidth * y_stride] + k);
    }
  }

 private:
  rt::Device& device_ = rt::Context::of(Backend::Cuda).device();
  cuda::Context context_ = static_cast<cuda::Context>(device_.native_context());
  cuda::ContextScope scope_{context_};
  std::vector<int> host_ = std::vector<int>(kBytes / sizeof(int));
  std::unique_ptr<rt::Memory> memory_ = device_.allocate(kBytes, rt::MemoryKind::Device);
  cuda::Owned<cuda::Stream, &cuda::Driver::cuStreamDestroy> stream_{context_};
  std::unique_ptr<rt::Queue> queue_;
};

using Enqueue = OnEachTarget;
INSTANTIATE_TEST_SUITE_P(, Enqueue, ::testing::Values("standin", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(Enqueue, StreamsKeepTheirIntermediatesApart) {
  const auto jit = make_jit();
  Lane one(1), two(40);
  for (int k = 0; k < 3; ++k) {
    one.run(*jit, k, one.view(0));
    two.run(*jit, -k, two.view(0));
    two.expect(-k);
    one.expect(k);
  }
}

TEST_P(Enqueue, AnyStridesAreUsedInPlaceWithoutWaiting) {
  const auto jit = make_jit();
  Lane lane(3);
  const int layouts[][3] = {{0, 1, 16}, {1, 1, 16}, {0, 5, 1}, {200, -2, -30}, {7, 0, 1}};
  for (const auto& [first, x_stride, y_stride] : layouts) {
    lane.run(*jit, 1, lane.view(first, x_stride, y_stride));
    const auto activity = [this] {
      int calls = 0;
      for (const char* name : {"cuMemcpyDtoDAsync", "cuMemcpy2DAsync", "cuMemcpyDtoHAsync",
                               "cuStreamSynchronize", "cuEventSynchronize", "cuMemAlloc"})
        calls += is_standin() ? standin::call_count(name) : 0;
      return calls;
    };
    const int before = activity();
    lane.run(*jit, 2, lane.view(first, x_stride, y_stride));
    EXPECT_EQ(activity(), before) << first << " " << x_stride;
    lane.expect(2, first, x_stride, y_stride);
  }
}

TEST_P(Enqueue, ACapturedFirstCallOutlivesItsProgram) {
  auto jit = make_jit();
  Lane lane(5);
  release_unused_memory(Backend::Cuda);
  const rt::MemoryPool& pool = rt::Context::of(Backend::Cuda).pool();
  const int64_t available = pool.available();

  cuda::GraphHandle graph = nullptr;
  call_driver("cuStreamBeginCapture", 10010, lane.stream(), 0);
  lane.run(*jit, 6, lane.view(0));
  const int64_t available_with_graph = pool.available();
  lane.run(*jit, 7, lane.view(0));
  EXPECT_EQ(pool.available(), available_with_graph);
  try {
    lane.run(*jit, 8, lane.view(512));
    ADD_FAILURE() << "a call in place was captured";
  } catch (const RuntimeError& error) {
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "an input overlaps an output", error.what());
  }
  call_driver("cuStreamEndCapture", 10000, lane.stream(), &graph);
  cuda::GraphExec executable = nullptr;
  ASSERT_EQ(cuda::driver.cuGraphInstantiateWithFlags(&executable, graph, 0), 0);
  cuda::driver.cuGraphDestroy(graph);
  jit.reset();
  release_unused_memory(Backend::Cuda);

  for (const int seed : {9, 21}) {
    lane.fill(seed);
    ASSERT_EQ(cuda::driver.cuGraphLaunch(executable, lane.stream()), 0);
    lane.expect(7);
  }
  cuda::driver.cuGraphExecDestroy(executable);
  // The real driver lets go on a thread of its own.
  for (int tries = 0; tries < 200 && pool.available() != available; ++tries) {
    usleep(5000);
    release_unused_memory(Backend::Cuda);
  }
  EXPECT_EQ(pool.available(), available);
}

TEST_P(Enqueue, HostMemoryTakesTheGeneralWay) {
  const auto jit = make_jit();
  Lane lane(0);
  lane.run(*jit, 4, Buffer<int>(kWidth, kHeight).fill([](int x, int y) { return y * kWidth + x; }));
  lane.expect(4);
}

}  // namespace
}  // namespace bromide
