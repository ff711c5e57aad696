// Calls of hand-written plans, on every device.
#include <sys/mman.h>

#include <random>
#include <thread>

#include "runtime/fixtures.h"
#include "runtime/jit.h"
#include "standin/targets.h"

namespace bromide::fixtures {
namespace {

using rt::BufferRef;
using Calls = OnEachTarget;
BROMIDE_ON_EACH_TARGET(Calls);

constexpr BufferRef kIn = PlanBuilder::kIn, kOut = PlanBuilder::kOut;

Buffer<int> lend(Buffer<int>& buffer) { return Buffer<int>(buffer.data(), buffer.shape()); }

TEST_P(Calls, AnySizeWorks) {
  const Program program = diamond(backend()).program();
  for (const int width : {0, 1, 3, 16, 37}) {
    for (const int height : {0, 1, 5}) {
      Buffer<int> out(width, height);
      program.run(ramp(width, height), 5, out);
      EXPECT_TRUE(holds_ramp(out, 4, 15)) << width << " x " << height;
    }
  }
  EXPECT_EQ(program.statistics().launches, 3);

  PlanBuilder scalars(backend(), 0);
  scalars.combine(kIn, kIn, kOut);
  auto in = Buffer<int>::make_scalar().fill(20), out = Buffer<int>::make_scalar();
  scalars.program().run(in, CallArgument(), out);
  EXPECT_EQ(out(), 41);
}

TEST_P(Calls, AnyStridesWorkAndSurroundingsStayUntouched) {
  const std::vector<std::vector<Dimension>> shapes = {
      {{2, 19, 1}, {-3, 4, 23}}, {{0, 19, -1}, {0, 4, 20}}, {{0, 19, 1}, {0, 4, -32}},
      {{0, 19, 3}, {0, 4, 61}},  {{0, 19, 5}, {0, 4, 1}},   {{0, 19, 1}, {0, 4, 19}}};
  const Program program = doubler(backend()).program();
  for (const auto& in_shape : shapes) {
    for (const auto& out_shape : shapes) {
      std::vector<int> in_memory(600), out_memory(600, -1);
      Buffer<int> in(&in_memory[301], in_shape), out(&out_memory[299], out_shape);
      in.fill([&](int x, int y) { return x - in.left() + 100 * (y - in.top()); });
      program.run(in, 1, out);
      EXPECT_EQ(std::count(out_memory.begin(), out_memory.end(), -1), 600 - 19 * 4);
      EXPECT_TRUE(holds_ramp(out, 2, 1));
    }
  }

  alignas(4) char bytes[5] = {0, 7};
  const Buffer<int> misaligned(Int(32), bytes + 1, std::vector<Dimension>{{0, 9, 0}, {0, 2, 0}});
  Buffer<int> out(9, 2);
  program.run(misaligned, 1, out);
  EXPECT_TRUE(holds_ramp(out, 0, 15));
}

TEST_P(Calls, RowsMayLieGigabytesApart) {
  constexpr int64_t kStride = (int64_t{1} << 30) + 4;
  constexpr size_t kBytes = 2 * kStride * 4 + 4096;
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const std::vector<Dimension> shape = {{0, 40, 1}, {0, 3, kStride}};
  Buffer<int> in(static_cast<int*>(memory), shape), out(static_cast<int*>(memory) + 64, shape);
  in.copy_from(ramp(40, 3));
  doubler(backend()).program().run(in, 1, out);
  EXPECT_TRUE(holds_ramp(out, 2, 1));
  munmap(memory, kBytes);
}

TEST_P(Calls, BuffersMayExceedFourGigabytes) {
  const DeviceInfo& device = device_info(backend());
  if (is_standin() || device.kind != DeviceInfo::Kind::Gpu ||
      device.max_allocation_bytes < int64_t{8} << 30) {
    GTEST_SKIP() << "it needs a GPU with much memory";
  }
  Buffer<int> in(32771, 40000), out(32771, 40000);
  in(32770, 39999) = 20;
  doubler(backend()).program().run(in, 1, out);
  EXPECT_EQ(out(32770, 39999), 41);
  EXPECT_EQ(out(0, 32768), 1);
}

TEST_P(Calls, ResultsStayOnTheDeviceUntilTheHostLooks) {
  const Program program = doubler(backend()).program();
  Buffer<int> a = ramp(21, 3), b(21, 3), c(21, 3);
  program.run(a, 1, b);
  program.run(b, 0, c);
  EXPECT_EQ(b.device_dirty(), backend() != Backend::Cpu);
  EXPECT_TRUE(holds_ramp(c, 4, 2));
  EXPECT_FALSE(c.device_dirty());

  a(0, 0) = 50;
  program.run(a, 1, b);
  EXPECT_EQ(b(0, 0), 101);

  int* kept = a.data();
  program.run(a, 1, b);
  *kept = 60;
  a.set_host_dirty();
  program.run(a, 1, b);
  EXPECT_EQ(b(0, 0), 121);
}

TEST_P(Calls, RandomUseNeverSeesStaleData) {
  PlanBuilder accumulate(backend());
  accumulate.combine(kIn, kOut, kOut);
  PlanBuilder mixed(backend());
  mixed.combine(kIn, kOut, kOut, true);
  mixed.combine(kIn, kOut, kOut);
  const Program programs[] = {doubler(backend()).program(), accumulate.program(), mixed.program(),
                              doubler(Backend::Cpu).program()};
  Buffer<int> buffers[] = {ramp(8, 8), ramp(8, 8)};
  int model[2][8][8];
  for (auto& plane : model) Buffer<int>(plane).copy_from(buffers[0]);

  std::mt19937 random(2);
  const auto pick = [&](int count) { return static_cast<int>(random() % count); };
  for (int round = 0; round < 400; ++round) {
    const int from = pick(2), to = pick(2), which = pick(4), size = pick(2) == 0 ? 8 : 4;
    const auto corner = [&] { return size == 8 ? 0 : 2 * pick(3); };
    const int fx = corner(), fy = corner(), tx = corner(), ty = corner();
    Buffer<int> out = buffers[to].cropped({{tx, size}, {ty, size}});
    programs[which].run(buffers[from].cropped({{fx, size}, {fy, size}}), 1, out);

    const Buffer<int> before = Buffer<int>(model[from]).copy();
    for (int y = 0; y < size; ++y) {
      for (int x = 0; x < size; ++x) {
        const int in = before(fx + x, fy + y);
        int& value = model[to][ty + y][tx + x];
        value = which == 1 ? value + in + 1 : which == 2 ? value + 2 * in + 2 : 2 * in + 1;
      }
    }
    if (pick(4) == 0) buffers[from](1, 1) = model[from][1][1] = round;
    if (pick(8) == 0) buffers[from].copy_to_device(backend());
    if (round % 8 != 7) continue;
    for (int i = 0; i < 2; ++i) {
      ASSERT_TRUE(std::equal(model[i][0], model[i][0] + 64, buffers[i].as_const().data())) << round;
      buffers[i].copy_from(ramp(8, 8));
      Buffer<int>(model[i]).copy_from(buffers[i]);
    }
  }
}

TEST_P(Calls, HostAndDeviceKernelsMixInAnyOrder) {
  for (int places = 0; places < 16; ++places) {
    PlanBuilder builder(backend());
    const BufferRef first = builder.temporary(), second = builder.temporary();
    builder.combine(kIn, builder.kRamp, first, places & 1);
    builder.combine(first, kIn, kOut, places & 2);
    builder.combine(kOut, first, second, places & 4);
    builder.combine(second, kOut, kOut, places & 8);
    const Program program = builder.program();
    Buffer<int> in = ramp(21, 3), out(21, 3), columns({21, 3}, {1, 0});
    for (const Buffer<int>& target : {out, lend(out), columns, lend(columns)}) {
      program.run(places % 3 == 0 ? lend(in) : in, 0, target);
      target.for_each_element(
          [&](int x, int y) { ASSERT_EQ(target(x, y), 5 * (x + 100 * y) + 3 * x) << places; });
      Buffer<int>(target).fill(-1);
    }
  }
}

TEST_P(Calls, TemporariesShareMemoryAndLimitsAreRecoverable) {
  PlanBuilder builder(backend());
  BufferRef last = kIn;
  for (int i = 0; i < 12; ++i) {
    const BufferRef next = builder.temporary();
    builder.combine(last, kIn, next);
    last = next;
  }
  builder.combine(last, kIn, kOut);
  const Program program = builder.program();
  Buffer<int> in = ramp(64, 16), out(64, 16);
  set_device_memory_limit(backend(), 4096);
  EXPECT_THROW(program.run(in, 0, out), OutOfMemory);
  set_device_memory_limit(backend(), 4 * 4096);
  for (int call = 0; call < 3; ++call) program.run(in, 0, out);
  set_device_memory_limit(backend(), 0);
  EXPECT_TRUE(holds_ramp(out, 14, 0));
}

TEST_P(Calls, RepeatedCallsFollowNewPointersAndScalars) {
  const Program program = diamond(backend()).program();
  const int built = is_standin() ? standin::call_count("cuGraphInstantiateWithFlags") : 0;
  const int replayed = is_standin() ? standin::call_count("cuGraphLaunch") : 0;
  const Buffer<int> in = ramp(16, 2);
  std::vector<Buffer<int>> outs;
  for (int k = 0; k < 6; ++k) program.run(in, k / 2, outs.emplace_back(16, 2));
  for (int k = 0; k < 6; ++k) EXPECT_TRUE(holds_ramp(outs[k], 4, 3 * (k / 2)));
  if (!is_standin()) return;
  EXPECT_EQ(standin::call_count("cuGraphInstantiateWithFlags") - built, 1);
  EXPECT_EQ(standin::call_count("cuGraphLaunch") - replayed, 5);
}

TEST_P(Calls, LoopsRunAsOftenAsAScalarSays) {
  PlanBuilder builder(backend());
  const size_t first = builder.plan.steps.size();
  builder.combine(kIn, kOut, kOut);
  builder.loop(first, builder.k);
  const Program program = builder.program();
  for (const int k : {3, 3, 0, 5, 2}) {
    Buffer<int> out(5, 2);
    program.run(ramp(5, 2), k, out);
    EXPECT_TRUE(holds_ramp(out, k, k * k));
  }
}

TEST_P(Calls, TheFirstPlanThatSuitsIsTaken) {
  PlanBuilder narrow = doubler(backend());
  narrow.add(rt::Step::Kind::Assume,
             narrow.compute(rt::Opcode::Less, narrow.width, narrow.literal(8)),
             {"the width is ", ""}, {narrow.width});
  rt::Bundle bundle = narrow.bundle();
  Buffer<int> wide(9, 2), small(7, 2);
  const Program only_narrow = rt::make_program(std::make_shared<rt::Bundle>(bundle));
  EXPECT_THROW(only_narrow.run(ramp(9, 2), 1, wide), rt::NoSuitablePlan);
  EXPECT_TRUE(wide.all_equal(0));

  bundle.targets[0].plans.push_back(diamond(backend()).plan);
  const Program both = rt::make_program(std::make_shared<rt::Bundle>(bundle));
  both.run(ramp(9, 2), 1, wide);
  both.run(ramp(7, 2), 1, small);
  EXPECT_TRUE(holds_ramp(wide, 4, 3) && holds_ramp(small, 2, 1));
}

TEST_P(Calls, EventsCompleteLentOutputs) {
  const Program program = diamond(backend()).program();
  std::vector<Buffer<int>> frames, results;
  std::vector<Event> events;
  for (int k = 0; k < 4; ++k) {
    events.push_back(
        program.run_async(lend(frames.emplace_back(ramp(32, 2))), k, results.emplace_back(32, 2)));
  }
  std::vector<int> memory(64);
  const Buffer<int> lent(memory.data(), 32, 2);
  const Event last = program.run_async(results[1], 0, lent);
  last.wait();
  EXPECT_TRUE(last.done() && events[0].done());
  EXPECT_EQ(memory[33], 4 * (4 * 101 + 3));
  for (int k = 0; k < 4; ++k) EXPECT_TRUE(holds_ramp(results[k], 4, 3 * k));
}

TEST_P(Calls, ThreadsShareAProgramFromItsFirstCall) {
  const Program program = diamond(backend()).program();
  const Buffer<int> in = ramp(24, 6), shared(24, 24);
  std::vector<std::thread> threads;
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([&, t] {
      const Buffer<int> mine = shared.cropped(1, 6 * t, 6);
      for (int k = 0; k < 20; ++k) {
        program.run(in, k + t, mine);
        EXPECT_TRUE(holds_ramp(mine, 4, 3 * (k + t)));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_P(Calls, BenchmarksTimeEachKernelAndLeaveTheResult) {
  PlanBuilder mixed = diamond(backend());
  mixed.combine(kIn, kIn, kOut, true);
  Buffer<int> in = ramp(16, 4), out(16, 4);
  const std::vector<CallArgument> arguments = {in, 1, out};
  const BenchmarkResult plain = diamond(backend()).program().benchmark(arguments, 0.01);
  EXPECT_TRUE(holds_ramp(out, 4, 3));
  ASSERT_EQ(plain.kernels.size(), 1U);
  EXPECT_EQ(plain.kernels[0].launches, 3);
  EXPECT_TRUE(plain.kernels[0].us > 0 && plain.best_us_per_run > 0);
  EXPECT_EQ(mixed.program().benchmark(arguments, 0.01).kernels.at(1).label, "on the host");
  EXPECT_TRUE(holds_ramp(out, 2, 1));

  ProgramOptions options;
  options.profile = true;
  const Program profiled = mixed.program(options);
  profiled.call(arguments);
  EXPECT_NE(profiled.profile().find("kernel on the device (3 times)"), std::string::npos);
}

TEST(Arguments, MistakesAreNamed) {
  const Program program = doubler(Backend::Cpu).program();
  const Buffer<int> in(4, 2), out(4, 2);
  int cell = 0;
  const std::pair<std::function<void()>, const char*> cases[] = {
      {[&] { program.run(in, out); }, "takes 3 arguments (in, k, out), but was given 2"},
      {[&] { program.run(Buffer<float>(4, 2), 1, out); },
       "the input 'in' needs a buffer of i32 with 2 dimensions, but was given f32[4, 2]"},
      {[&] { program.run(in, 1, Buffer<int>(4)); }, "'out' needs a buffer of i32 with 2"},
      {[&] { program.run(in, 1, Buffer<int>()); }, "an undefined buffer"},
      {[&] { program.run(in, in, out); }, "'k' needs a number"},
      {[&] { program.run(in, 1.5, out); }, "'k' is of type i32, which cannot hold 1.5"},
      {[&] { program.run(in, int64_t{1} << 31, out); }, "cannot hold 2147483648"},
      {[&] { program.run(Buffer<int>(3, 2), 1, out); }, "'in' needs a width of 4, but has 3"},
      {[&] { program.run(in, 1, Buffer<int>(&cell, std::vector<Dimension>(2, {0, 2, 0}))); },
       "stride of 0"},
      {[] { Program().run(); }, "the program is undefined"},
  };
  for (const auto& [action, expected] : cases) {
    const std::string message = error_of(action);
    EXPECT_NE(message.find(expected), std::string::npos) << message;
  }
}

}  // namespace
}  // namespace bromide::fixtures
