// The conformance suite: what every device must do.
#include "runtime/device.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "runtime/context.h"
#include "runtime/fixtures.h"
#include "runtime/transfer.h"
#include "standin/targets.h"

namespace bromide::rt {
namespace {

using fixtures::error_of;

class Conformance : public OnEachTarget {
 protected:
  Device& device() { return Context::of(backend()).device(); }
  std::unique_ptr<Module> load() {
    return device().load(fixtures::unit_for(backend()).codes[0], false);
  }
  static KernelInfo reverse_info() {
    return {"reverse", "reverse", Place::Device, fixtures::kThreads, true};
  }
};
BROMIDE_ON_EACH_TARGET(Conformance);

std::vector<int> counting(size_t count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST_P(Conformance, DescribesItself) {
  const DeviceInfo& info = device().info();
  EXPECT_EQ(info.backend, backend());
  EXPECT_FALSE(info.name.empty() || info.identity.empty());
  EXPECT_GE(info.multiprocessors, 1);
  EXPECT_GE(info.memory_bytes, info.max_allocation_bytes);
  EXPECT_GE(info.max_allocation_bytes, 1 << 20);
}

TEST_P(Conformance, CopiesRowsInEveryDirection) {
  const auto queue = device().make_queue(false);
  const auto a = device().allocate(64, MemoryKind::Device);
  const auto b = device().allocate(44, MemoryKind::Device);
  const std::vector<int> source = counting(12);
  std::vector<int> result(10, -1);
  queue->copy({{a.get(), 4}, Address::of_host(&source[1]), 8, 3, 20, 16});
  queue->copy({{b.get(), 4}, {a.get(), 4}, 8, 3, 16, 20});
  queue->copy({Address::of_host(&result[1]), {b.get(), 4}, 8, 3, 12, 16});
  queue->finish();
  EXPECT_EQ(result, (std::vector<int>{-1, 1, 2, -1, 5, 6, -1, 9, 10, -1}));
}

TEST_P(Conformance, MarkersOrderTwoQueuesAndTellTheTime) {
  const auto first = device().make_queue(true), second = device().make_queue(false);
  const auto memory = device().allocate(4096, MemoryKind::Device);
  const auto pinned = device().allocate(4096, MemoryKind::Pinned);
  const std::vector<int> source = counting(1024);
  const auto start = first->mark(true);
  first->copy({{memory.get(), 0}, Address::of_host(source.data()), 4096});
  const auto end = first->mark(true);
  second->wait_for(*end);
  second->copy({Address::of_host(pinned->host), {memory.get(), 0}, 4096});
  const auto done = second->mark();
  done->wait();
  EXPECT_TRUE(done->reached() && end->reached());
  EXPECT_TRUE(std::equal(source.begin(), source.end(), static_cast<int*>(pinned->host)));
  EXPECT_GE(end->seconds_since(*start), 0);
}

TEST_P(Conformance, KernelsUseSharedAndMappedMemory) {
  // On CUDA, the wider row needs more shared memory than a kernel gets without asking.
  const int width = backend() == Backend::OpenCL ? 1000 : 14000, rows = 3;
  const auto module = load();
  const auto kernel = module->kernel(reverse_info());
  const auto queue = device().make_queue(false);
  const auto memory = device().allocate(sizeof(int) * width * rows, MemoryKind::Mapped);
  auto* data = static_cast<int*>(queue->map(*memory));
  std::iota(data, data + width * rows, 0);
  queue->unmap(*memory, data);

  const LaunchArg args[] = {{0, 0, {memory.get(), 0}}, {4, static_cast<uint64_t>(width)}};
  queue->launch({kernel.get(), {rows, 1, 1}, int64_t{4} * width, args});
  data = static_cast<int*>(queue->map(*memory));
  EXPECT_EQ(data[0], width - 1);
  EXPECT_EQ(data[width * rows - 1], width * (rows - 1));
  queue->unmap(*memory, data);
  queue->finish();
}

TEST_P(Conformance, RefusesKernelsThatItCannotRun) {
  const auto module = load();
  KernelInfo info = reverse_info();
  info.symbol = "absent";
  EXPECT_NE(error_of([&] { module->kernel(info); }).find("'absent'"), std::string::npos);
  if (backend() == Backend::Cpu) return;
  info = reverse_info();
  info.threads = 1 << 20;
  EXPECT_NE(error_of([&] { module->kernel(info); }).find("smaller blocks"), std::string::npos);
  const auto kernel = module->kernel(reverse_info());
  const Launch greedy{kernel.get(), {1, 1, 1}, int64_t{1} << 30};
  EXPECT_NE(error_of([&] { device().make_queue(false)->launch(greedy); }).find("smaller tiles"),
            std::string::npos);
}

TEST_P(Conformance, SurvivesAnImpossibleAllocation) {
  EXPECT_THROW(device().allocate(SIZE_MAX / 2, MemoryKind::Device), OutOfMemory);
  EXPECT_EQ(device().allocate(256, MemoryKind::Device)->bytes, 256U);
}

TEST_P(Conformance, TransfersAnyStrides) {
  std::mt19937 random(1);
  const auto pick = [&](int count) { return static_cast<int>(random() % count); };
  Context& context = Context::of(backend());
  for (int round = 0; round < 200; ++round) {
    std::vector<Dimension> shape(pick(4));
    for (Dimension& dimension : shape) dimension.extent = pick(3) == 0 ? 20 : pick(5);
    const auto random_strides = [&] {
      std::vector<size_t> order(shape.size());
      std::iota(order.begin(), order.end(), 0);
      if (pick(3) == 0) std::shuffle(order.begin(), order.end(), random);
      Strides strides{};
      int64_t span = pick(6) == 0 ? 2 : 1;
      for (const size_t d : order) {
        strides[d] = pick(8) == 0 ? -span : span;
        span = span * std::max(shape[d].extent, 1) + pick(2);
      }
      return strides;
    };
    const Strides from = random_strides(), middle = random_strides(), to = random_strides();
    const ByteRange a = byte_range(shape, from, 4), b = byte_range(shape, middle, 4),
                    c = byte_range(shape, to, 4);
    const std::vector<int> source = counting(a.size() / 4);
    std::vector<int> result(c.size() / 4, -1), expected = result;
    const MemoryPool::Block block = context.pool().take(b.size());
    const Placement start{Address::of_host(source.data()) + -a.begin, from};
    const Placement on_device{{block.get(), -b.begin}, middle};
    transfer(context, on_device, start, shape, 4);
    transfer(context, {Address::of_host(result.data()) + -c.begin, to}, on_device, shape, 4);
    context.finish();

    int64_t count = 1;
    for (const Dimension& dimension : shape) count *= dimension.extent;
    for (int64_t element = 0; element < count; ++element) {
      int64_t rest = element, read = -a.begin / 4, write = -c.begin / 4;
      for (size_t d = 0; d < shape.size(); rest /= shape[d++].extent) {
        read += rest % shape[d].extent * from[d];
        write += rest % shape[d].extent * to[d];
      }
      expected[write] = source[read];
    }
    ASSERT_EQ(result, expected) << "round " << round;
  }
}

}  // namespace
}  // namespace bromide::rt
