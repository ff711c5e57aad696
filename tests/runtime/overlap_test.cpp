// Events, streams, strips and lanes, with hand-written plans.
#include <malloc.h>

#include <atomic>
#include <cstring>
#include <deque>
#include <random>
#include <thread>

#include "runtime/context.h"
#include "runtime/devices/opencl/opencl_library.h"
#include "runtime/fixtures.h"
#include "standin/targets.h"
#include "support/process.h"

namespace bromide::fixtures {
namespace {

using rt::BufferRef;
using Overlap = OnEachTarget;
BROMIDE_ON_EACH_TARGET(Overlap);

constexpr BufferRef kIn = PlanBuilder::kIn, kOut = PlanBuilder::kOut;

#define EXPECT_FAILS_WITH(statement, part) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, part, error_of([&] { statement; }))

Buffer<int> lend(Buffer<int>& buffer) { return Buffer<int>(buffer.data(), buffer.shape()); }

Buffer<int> pinned(Backend backend, int width, int height) {
  Buffer<int> buffer = make_pinned(backend, Int(32), {width, height});
  buffer.copy_from(ramp(width, height));
  return buffer;
}

/// out = 4 in + 3 k, with one branch on the host.
PlanBuilder two_places(Backend backend, bool cut = false) {
  PlanBuilder builder(backend);
  if (cut) builder.cut_rows();
  const BufferRef left = builder.temporary(), right = builder.temporary();
  builder.combine(kIn, kIn, left, true);
  builder.combine(kIn, kIn, right);
  builder.combine(left, right, kOut);
  return builder;
}

PlanBuilder cut_doubler(Backend backend) {
  PlanBuilder builder(backend);
  builder.cut_rows();
  builder.combine(kIn, kIn, kOut);
  return builder;
}

struct Limit {
  Limit(Backend backend, int64_t bytes) : backend(backend) {
    set_device_memory_limit(backend, bytes);
  }
  ~Limit() { set_device_memory_limit(backend, 0); }
  Backend backend;
};

TEST_P(Overlap, CallsFollowSignalsAndOtherDevices) {
  const Program here = two_places(backend()).program(), host = doubler(Backend::Cpu).program();
  Buffer<int> a = ramp(24, 5), b(24, 5), c(24, 5), unrelated(24, 5);
  const Signal go;
  const Event first = here.run_async_with({{go.event()}}, a, 1, b);
  const Event second = host.run_async(b, 0, c), third = here.run_async(c, 0, a);
  here.run_async(ramp(24, 5), 2, unrelated).wait();
  EXPECT_FALSE(first.done() || second.done() || third.done());

  int seen = 0;
  const Event told = third.then([&](const Event& ended) {
    ended.wait();
    host.run_async(a, 0, unrelated).wait();
    seen = unrelated(1, 0);
  });
  go.complete();
  EXPECT_TRUE(holds_ramp(a, 32, 24));
  when_all({told, first, Event()}).wait();
  EXPECT_EQ(seen, 2 * (32 + 24));
}

TEST_P(Overlap, RandomAsynchronousUseRunsInProgramOrder) {
  const Program programs[] = {doubler(backend()).program(), two_places(backend()).program(),
                              doubler(Backend::Cpu).program()};
  Buffer<int> memory = ramp(16, 8);
  // Two buffers lend the same memory.
  Buffer<int> buffers[] = {ramp(16, 8), ramp(16, 8), pinned(backend(), 16, 8), lend(memory),
                           lend(memory)};
  unsigned model[4][2][2];  // the scale and the offset of each half
  const auto reset = [&] {
    for (auto& halves : model)
      halves[0][0] = halves[1][0] = 1, halves[0][1] = 0, halves[1][1] = 400;
  };
  reset();
  std::mt19937 random(3);
  std::vector<Event> events;
  for (int round = 1; round <= 600; ++round) {
    const int from = random() % 5, to = random() % 5, from_half = random() % 2,
              to_half = random() % 2, which = random() % 6;
    const Buffer<int> in = buffers[from].cropped(1, 4 * from_half, 4),
                      out = buffers[to].cropped(1, 4 * to_half, 4);
    const unsigned *before = model[std::min(from, 3)][from_half], scale = which == 1   ? 4
                                                                          : which == 3 ? 1
                                                                                       : 2;
    unsigned* after = model[std::min(to, 3)][to_half];
    const unsigned offset = scale * before[1] + scale - 1;
    after[0] = scale * before[0];
    after[1] = offset;
    if (which < 3) events.push_back(programs[which].run_async(in, 1, out));
    if (which == 3) events.push_back(copy_async(out, in));
    if (which > 3) programs[0].run(in, 1, out);
    if (random() % 6 == 0) events.push_back(copy_to_host_async(out));
    if (random() % 6 == 0) events.push_back(copy_to_device_async(in, backend()));
    if (round % 8 != 0) continue;
    // The host's access to a buffer waits only for that one, not for others over its memory.
    buffers[4].device_sync();
    for (int i = 0; i < 4; ++i) {
      for (const int half : {0, 1}) {
        ASSERT_TRUE(
            holds_ramp(buffers[i].cropped(1, 4 * half, 4), model[i][half][0], model[i][half][1]))
            << round;
      }
      buffers[i].copy_from(ramp(16, 8));
    }
    reset();
  }
  when_all(events).wait();
}

TEST_P(Overlap, FailuresReachDependantsAndNothingElse) {
  const Program program = doubler(backend()).program();
  Buffer<int> a = ramp(8, 2), b(8, 2), c(8, 2), d(8, 2), e(8, 2);
  std::optional<Signal> camera(std::in_place);
  const Event first = program.run_async_with({{camera->event()}}, a, 1, b);
  const Event reader = program.run_async(b, 1, c),
              follower = program.run_async_with({{first}}, a, 1, d);
  const Event overwriter = program.run_async(a, 1, b);
  bool told = false;
  const Event callback =
      first.then([&](const Event& ended) { told = !error_of([&] { ended.wait(); }).empty(); });
  camera.reset();
  for (const Event& event : {first, reader, follower, callback})
    EXPECT_FAILS_WITH(event.wait(), "Signal was destroyed");
  EXPECT_TRUE(told);
  overwriter.wait();
  EXPECT_TRUE(holds_ramp(b, 2, 1));
  EXPECT_FAILS_WITH(Event().then([](const Event&) { throw std::logic_error("mine"); }).wait(),
                    "mine");

  // A failure that nobody has waited for is not lost.
  const Signal unplugged;
  unplugged.fail("the camera is unplugged");
  program.run_async_with({{unplugged.event()}}, a, 1, c);
  program.run_async(c, 1, e);
  EXPECT_FAILS_WITH(e(0, 0), "unplugged");
  program.run(a, 1, c);
  EXPECT_TRUE(holds_ramp(c, 2, 1));
  EXPECT_FAILS_WITH(program.run_async(a, 1, Buffer<float>(8, 2)), "needs a buffer of i32");
}

TEST_P(Overlap, AnythingMayBeDestroyedInFlight) {
  Buffer<int> result(32, 4);
  std::vector<int> memory(128);
  const Signal go;
  std::thread later;
  {
    const Program program = two_places(backend()).program();
    const Buffer<int> middle(32, 4), lent(memory.data(), 32, 4);
    program.run_async_with({{go.event()}}, pinned(backend(), 32, 4), 0, middle);
    program.run_async(middle, 0, result);
    FrameStream(program).push(ramp(32, 4), 0, Buffer<int>(32, 4));
    program.run_async(middle, 1, lent);
    later = std::thread([&] { go.complete(); });
  }
  EXPECT_EQ(memory[1], 19);
  EXPECT_TRUE(holds_ramp(result, 16, 0));
  later.join();
}

TEST_P(Overlap, ExitLeavesWorkThatCannotStart) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave = [this] {
    const Program program = two_places(backend()).program();
    const Signal never;
    program.run_async_with({{never.event()}}, ramp(8, 8), 1, Buffer<int>(8, 8));
    for (int k = 0; k < 20; ++k) program.run_async(ramp(8, 8), k, Buffer<int>(8, 8));
    std::exit(7);
  };
  EXPECT_EXIT(leave(), ::testing::ExitedWithCode(7), "");
}

TEST_P(Overlap, StreamsAreBoundedOrderedAndDeliver) {
  FrameStream stream(two_places(backend()).program(), 2);
  const Buffer<int> in = ramp(16, 3), outs[] = {Buffer<int>(16, 3), pinned(backend(), 16, 3)};
  EXPECT_EQ(stream.push(in, 0, outs[0]), 0U);
  EXPECT_FAILS_WITH(stream.push(in, outs[1]), "takes 3 arguments");
  EXPECT_EQ(stream.push(in, 1, outs[1]), 1U);
  const Buffer<int> third(16, 3);
  EXPECT_TRUE(stream.full());
  EXPECT_FALSE(stream.try_push_call(std::vector<CallArgument>{in, 2, third}));
  std::thread producer([&] {
    stream.push(in, 2, third);
    stream.close();
  });
  for (int frame = 0; frame < 3; ++frame) {
    EXPECT_EQ(stream.take(), frame);
    EXPECT_FALSE(outs[0].device_dirty());
    EXPECT_TRUE(holds_ramp(frame < 2 ? outs[frame] : third, 4, 3 * frame));
  }
  EXPECT_FALSE(stream.take());
  producer.join();
  EXPECT_FAILS_WITH(stream.push(in, 0, third), "closed");
  EXPECT_FAILS_WITH(FrameStream(doubler(backend()).program(), 0), "1 to 1024");
}

TEST_P(Overlap, StripsKeepWithinTheLimitOrSayWhyNot) {
  Buffer<int> in = ramp(64, 1013), out(64, 1013), columns({64, 1013}, {1, 0});
  const Limit limit(backend(), 25'000);
  const Program program = two_places(backend(), true).program();
  for (const Buffer<int>& target : {out, lend(out), columns}) {
    if (backend() == Backend::Cpu && target.stride(0) != 1) continue;
    program.run(in, 1, target);
    EXPECT_TRUE(holds_ramp(target, 4, 3));
    EXPECT_GT(program.statistics().strips, 10);
    Buffer<int>(target).fill(0);
  }
  // Each of these needs all the memory.
  const Buffer<int> other(64, 1013);
  when_all({program.run_async(in, 2, out), program.run_async(in, 3, other)}).wait();
  EXPECT_TRUE(holds_ramp(out, 4, 6) && holds_ramp(other, 4, 9));

  EXPECT_FAILS_WITH(diamond(backend()).program().run(in, 1, out), "not compiled for strips");
  EXPECT_FAILS_WITH(program.run(ramp(640, 64), 1, Buffer<int>(640, 64)),
                    "even its thinnest strips need");
  EXPECT_THROW(program.run_async(ramp(640, 64), 1, Buffer<int>(640, 64)).wait(), OutOfMemory);
}

TEST_P(Overlap, LargeCallsAreCutStagedOrMapped) {
  if (backend() == Backend::Cpu) GTEST_SKIP() << "the CPU needs no copies";
  constexpr int kWidth = 8192, kHeight = 208;
  const Program program = cut_doubler(backend()).program();
  rt::Context::of(backend()).staging().open();
  Buffer<int> in = ramp(kWidth, kHeight), out(kWidth, kHeight), wide(kWidth + 4, kHeight);
  const auto is_right = [&](const Buffer<int>& result, int k) {
    bool right = true;
    for (int y = 0; y < kHeight; ++y) {
      for (int x = y; x < kWidth; x += 97) right = right && result(x, y) == 2 * (x + 100 * y) + k;
    }
    return right && result(kWidth - 1, kHeight - 1) == 2 * (kWidth - 1 + 100 * (kHeight - 1)) + k;
  };
  start_trace();
  program.run(lend(in), 1, lend(out));
  const std::string trace = finish_trace();
  const bool shares = device_info(backend()).shares_host_memory;
  EXPECT_TRUE(is_right(out, 1));
  EXPECT_EQ(program.statistics().strips, shares ? 1 : 2);
  for (const char* word : {": uploads", ": downloads", "\"stage\"", "\"unstage\""}) {
    // OpenCL cannot time the queues that earlier tests made.
    if (backend() == Backend::OpenCL && word[0] == ':') continue;
    EXPECT_EQ(trace.find(word) == trace.npos, shares) << word;
  }
  program.run(in, 2, wide.cropped(0, 0, kWidth));
  EXPECT_TRUE(is_right(wide, 2) && wide(kWidth, 7) == 0);
}

TEST_P(Overlap, PinnedMemoryIsPooledAndBounded) {
  const void* address = make_pinned(backend(), UInt(8), {30'000}).mutable_host();
  EXPECT_EQ(make_pinned(backend(), UInt(8), {30'000}).host(), address);
  set_pinned_memory_limit(backend(), 1000);
  EXPECT_FAILS_WITH(make_pinned(backend(), UInt(8), {30'000}), "set_pinned_memory_limit");
  set_pinned_memory_limit(backend(), 0);
}

TEST_P(Overlap, CallsRunInTheCallersQueueOnTheCallersMemory) {
  const Program program = diamond(backend()).program();
  Buffer<int> source = pinned(backend(), 16, 4), result = pinned(backend(), 16, 4);
  if (backend() == Backend::Cpu) {
    EXPECT_FAILS_WITH(program.run_async_with({.queue = nullptr}, source, 1, result), "no streams");
    return;
  }
  void* const context = native_context(backend());
  use_context(backend(), context);
  EXPECT_FAILS_WITH(use_context(backend(), &result), "already has a context");
  rt::Device& device = rt::Context::of(backend()).device();
  void* native = nullptr;  // CUDA's default stream
  if (backend() == Backend::OpenCL) {
    native = rt::opencl::library.clCreateCommandQueue(
        static_cast<cl_context>(context), rt::opencl::device_at(device.info().index), 0, nullptr);
  }
  const auto queue = device.borrow_queue(native);
  const auto memory = device.allocate(1024, rt::MemoryKind::Device);
  const auto at = [&](int offset) {
    if (backend() == Backend::Cuda)
      return RawBuffer::from_cuda(Int(32), memory->handle + offset, source.shape());
    return from_opencl(Int(32), reinterpret_cast<void*>(memory->handle), offset, source.shape());
  };
  // Misaligned memory is repacked, and a stage on the host makes the call wait.
  for (const Program& which : {program, program, two_places(backend()).program()}) {
    for (const int offset : {0, 4}) {
      const RawBuffer in = at(offset), out = at(512 + offset);
      queue->copy({{memory.get(), offset}, rt::Address::of_host(source.data()), 256});
      which.run_async_with({.queue = native}, in, offset, out);
      queue->copy({rt::Address::of_host(result.data()), {memory.get(), 512 + offset}, 256});
      queue->finish();
      EXPECT_TRUE(holds_ramp(result, 4, 3 * offset));
    }
  }
  if (backend() != Backend::OpenCL) return;
  EXPECT_FAILS_WITH(at(1000), "does not lie within");
  rt::opencl::library.clReleaseCommandQueue(static_cast<cl_command_queue>(native));
}

/// Its copies are made by a thread of its own, a little later.
class Engine final : public CopyDevice {
 public:
  ~Engine() override {
    stops_ = true;
    thread_.join();
  }
  Event read(const Rows& rows) override { return add(rows, true); }
  Event write(const Rows& rows) override { return add(rows, false); }

  std::vector<int> memory;
  std::atomic<int> copies{0}, failing_copy{-1}, most_at_once{0};

 private:
  struct Order {
    Rows rows;
    bool to_host;
    Signal done;
  };

  Event add(const Rows& rows, bool to_host) {
    const std::lock_guard lock(mutex_);
    orders_.push_back({rows, to_host, {}});
    most_at_once = std::max<int>(most_at_once, orders_.size());
    return orders_.back().done.event();
  }

  void serve() {
    for (; !stops_; std::this_thread::sleep_for(std::chrono::microseconds(300))) {
      const std::lock_guard lock(mutex_);
      if (orders_.empty()) continue;
      const auto& [rows, to_host, done] = orders_.front();
      for (size_t row = 0; row < rows.count; ++row) {
        char* host = static_cast<char*>(rows.host) + row * rows.host_pitch;
        char* own = reinterpret_cast<char*>(memory.data()) + rows.address + row * rows.device_pitch;
        std::memcpy(to_host ? host : own, to_host ? own : host, rows.bytes);
      }
      copies++ == failing_copy ? done.fail("a bus error") : done.complete();
      orders_.pop_front();
    }
  }

  std::mutex mutex_;
  std::deque<Order> orders_;
  std::atomic<bool> stops_{false};
  std::thread thread_{[this] { serve(); }};
};

TEST(CopyDevices, FeedAStageOnTheCpuStripByStrip) {
  constexpr int kWidth = 500, kPitch = 512, kHeight = 400;
  const auto engine = std::make_shared<Engine>();
  engine->memory.resize(2 * kPitch * kHeight);
  const std::vector<Dimension> shape = {{0, kWidth, 1}, {0, kHeight, kPitch}};
  Buffer<int> in = from_copy_device(engine, Int(32), 0, shape);
  const Buffer<int> out = from_copy_device(engine, Int(32), 4 * kPitch * kHeight, shape);
  copy_async(in, ramp(kWidth, kHeight));
  const Program program = cut_doubler(Backend::Cpu).program();
  program.run(in, 1, out);
  EXPECT_GE(program.statistics().strips, 4);
  EXPECT_GT(engine->most_at_once, 1);
  EXPECT_TRUE(holds_ramp(out.copy(), 2, 1));
  EXPECT_FAILS_WITH(in(0, 0), "use copy()");

  engine->failing_copy = engine->copies + 2;
  EXPECT_FAILS_WITH(program.run_async(in, 2, out).wait(), "a bus error");
  const Buffer<int> result(kWidth, kHeight);
  diamond(Backend::Cpu).program().run(in, 1, result);
  EXPECT_TRUE(holds_ramp(result, 4, 3));
}

TEST_P(Overlap, LanesTakeTurnsAtARing) {
  // k times: { t = 2 in + k in a lane of its own; out += t + k }
  PlanBuilder builder(backend());
  builder.plan.kernels[1].lane = 1;
  const size_t first = builder.plan.steps.size();
  const BufferRef produced = builder.temporary();
  builder.plan.steps.back().ring = 3;
  builder.combine(kIn, kIn, produced, true);
  builder.combine(produced, kOut, kOut);
  builder.loop(first, builder.k);
  const Buffer<int> out(24, 6);
  builder.program().run(ramp(24, 6), 40, out);
  EXPECT_TRUE(holds_ramp(out, 80, 40 * 80));
}

/// Delays a function of OpenCL's at random, and fails one call in 200.
template <int Id, typename... Args>
void disturb(cl_int (*&function)(Args...), bool on) {
  static cl_int (*const original)(Args...) = function;
  function = !on ? original : +[](Args... args) -> cl_int {
    thread_local std::minstd_rand random(std::hash<std::thread::id>()(std::this_thread::get_id()));
    if (random() % 50 == 0) std::this_thread::sleep_for(std::chrono::microseconds(random() % 200));
    return random() % 200 == 0 ? CL_OUT_OF_RESOURCES : original(args...);
  };
}

void disturb(Backend backend, bool on) {
  if (backend == Backend::Cuda) setenv("STANDIN_CUDA_JITTER", on ? "400" : "0", 1);
  if (backend != Backend::OpenCL) return;
  rt::opencl::Library& library = rt::opencl::library;
  disturb<0>(library.clEnqueueNDRangeKernel, on);
  disturb<1>(library.clEnqueueWriteBuffer, on);
  disturb<2>(library.clEnqueueReadBuffer, on);
  disturb<3>(library.clEnqueueMarkerWithWaitList, on);
}

// BROMIDE_TEST_FRAMES=100000 makes it the full test.
TEST_P(Overlap, ManyFramesFromFourThreadsSurviveDelaysAndFaults) {
  constexpr int kThreadCount = 4, kDepth = 3;
  const int frames =
      std::max(std::atoi(environment("BROMIDE_TEST_FRAMES").c_str()), 2000) / kThreadCount;
  const Program programs[] = {diamond(backend()).program(), two_places(backend()).program()};
  std::atomic<int> right{0}, failed{0};
  const auto push_and_take = [&](int thread, int count) {
    FrameStream stream(programs[thread % 2], kDepth);
    std::vector<Buffer<int>> ins, outs;
    for (int i = 0; i < kDepth; ++i) {
      ins.push_back(thread < 2 ? pinned(backend(), 8, 2) : ramp(8, 2));
      outs.push_back(thread < 2 ? pinned(backend(), 8, 2) : ramp(8, 2));
    }
    for (int frame = 0; frame < count + kDepth; ++frame) {
      const int slot = frame % kDepth, old = frame - kDepth;
      uint64_t number = UINT64_MAX;
      if (old >= 0 && error_of([&] { number = stream.take(&number).value(); }).empty()) {
        right += outs[slot](0, 0) == 7 * old && outs[slot](7, 1) == 4 * 107 + 3 * old;
      } else if (old >= 0) {
        ++failed;
      }
      ASSERT_TRUE(old < 0 || number == static_cast<uint64_t>(old));
      ins[slot](0, 0) = frame;
      if (frame < count) stream.push(ins[slot], frame, outs[slot]);
    }
  };
  const auto heap_after = [&](int count) {
    std::vector<std::thread> threads;
    for (int thread = 0; thread < kThreadCount; ++thread)
      threads.emplace_back(push_and_take, thread, count);
    for (std::thread& thread : threads) thread.join();
    return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd);
  };
  for (const Program& program : programs) program.run(ramp(8, 2), 1, Buffer<int>(8, 2));
  disturb(backend(), true);
  const int64_t early = heap_after(frames / 5), late = heap_after(frames - frames / 5);
  disturb(backend(), false);
  std::printf("%d frames right, %d failed; the heap grew by %lld bytes\n", right.load(),
              failed.load(), static_cast<long long>(late - early));
  EXPECT_EQ(right + failed, kThreadCount * frames);
  EXPECT_EQ(failed > 0, backend() == Backend::OpenCL || is_standin());
  EXPECT_LT(failed, right / 4);
  EXPECT_LT(late - early, 256 << 10);
}

}  // namespace
}  // namespace bromide::fixtures
