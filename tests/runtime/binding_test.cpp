// What binding works out before any device is involved.
#include "runtime/binding.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <cstdlib>

#include "runtime/arena.h"
#include "runtime/fixtures.h"
#include "runtime/jit.h"
#include "runtime/layout.h"

namespace {
std::atomic<int> allocations{0};
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define BROMIDE_COUNTS_ALLOCATIONS
void* operator new(size_t bytes) {
  ++allocations;
  if (void* block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }
#endif

namespace bromide::rt {
namespace {

using namespace fixtures;

TEST(Evaluate, FollowsTheLanguage) {
  struct Case {
    Opcode opcode;
    Type type, operand;
    int64_t a, b, expected;
  };
  const Type i8 = Int(8), i32 = Int(32), i64 = Int(64), u8 = UInt(8), u64 = UInt(64),
             f32 = Float(32);
  const auto real = from_real;
  const Case cases[] = {
      {Opcode::Div, i32, i32, -7, 2, -4},
      {Opcode::Div, i32, i32, -7, -2, 4},
      {Opcode::Div, i32, i32, 7, -2, -3},
      {Opcode::Div, i32, i32, 7, 0, 0},
      {Opcode::Div, i8, i8, -128, -1, -128},
      {Opcode::Div, u64, u64, -2, 2, INT64_MAX},
      {Opcode::Mod, i32, i32, -7, -2, 1},
      {Opcode::Mod, i64, i64, INT64_MIN, -1, 0},
      {Opcode::Mod, f32, f32, real(7), real(-2), real(-1)},
      {Opcode::Add, u8, u8, 200, 100, 44},
      {Opcode::Add, f32, f32, real(1 << 24), real(1), real(1 << 24)},
      {Opcode::Sub, i64, i64, 0, INT64_MIN, INT64_MAX},
      {Opcode::Mul, i32, i32, 1 << 30, 4, int64_t{1} << 32},
      {Opcode::Mul, i64, i64, INT64_MAX, -2, INT64_MIN},
      {Opcode::Minimum, f32, f32, real(NAN), real(2), real(2)},
      {Opcode::Less, Bool(), u64, -1, 1, 0},
      {Opcode::LessOrEqual, Bool(), f32, real(NAN), real(NAN), 0},
      {Opcode::ShiftLeft, u8, u8, 255, 1, 254},
      {Opcode::ShiftLeft, i32, i32, 8, -1, 4},
      {Opcode::ShiftLeft, i32, i32, 1, 32, 0},
      {Opcode::ShiftRight, i32, i32, -7, 99, -1},
      {Opcode::Round, f32, f32, real(2.5), 0, real(2)},
      {Opcode::Convert, u8, i32, 300, 0, 44},
      {Opcode::Convert, u8, f32, real(300), 0, 255},
      {Opcode::Convert, i32, f32, real(-3e9), 0, INT32_MIN},
      {Opcode::Convert, i32, f32, real(NAN), 0, 0},
      {Opcode::Convert, Bool(), i32, 2, 0, 1},
      {Opcode::Convert, f32, u64, -1, 0, real(0x1p64)},
      {Opcode::Reinterpret, i32, f32, real(-1), 0, -0x40800000},
      {Opcode::Reinterpret, Float(16), UInt(16), 0x3C00, 0, real(1)},
  };
  for (const Case& c : cases) {
    int64_t slots[] = {c.a, c.b, 0};
    const Instruction code[] = {{c.opcode, c.type, c.operand, 2, 0, 1}};
    evaluate(code, {}, slots);
    EXPECT_EQ(slots[2], c.expected) << "case " << &c - cases;
  }
}

TEST(Layouts, AreRecognisedAndMetByPitching) {
  const auto interleaved = Buffer<uint8_t>::make_interleaved(7, 5, 3);
  const Layout pixels = natural_layout(interleaved, Backend::Cuda);
  EXPECT_EQ(pixels, (Layout{{2, 0, 1}, 2, 16}));
  EXPECT_EQ(strides_for_copy(pixels, 16, interleaved.shape(), 1), (Strides{3, 32, 1}));

  const Layout planes = natural_layout(Buffer<uint8_t>(7, 5, 3), Backend::Cpu);
  EXPECT_EQ(planes, (Layout{{0, 1, 2}, 1, 1}));
  EXPECT_EQ(natural_layout(interleaved.cropped(2, 0, 2), Backend::Cpu), planes);
  EXPECT_EQ(strides_for_copy(planes, 16, Buffer<float>(7, 5, 3).shape(), 4), (Strides{1, 8, 40}));
}

TEST(Layouts, DoNotPadManyShortRows) {
  const Buffer<uint8_t> photo(3, 70, 50);
  const Layout pixels = natural_layout(photo, Backend::Cuda);
  EXPECT_EQ(pixels, (Layout{{0, 1, 2}, 2, 16}));
  EXPECT_EQ(strides_for_copy(pixels, 16, photo.shape(), 1), (Strides{1, 3, 224}));
  EXPECT_EQ(natural_layout(photo, Backend::Cpu).packed, 2);

  const Layout unpadded{{0, 1, 2}, 1, 1};
  EXPECT_EQ(natural_layout(photo.cropped(0, 0, 2), Backend::Cuda), unpadded);
  EXPECT_EQ(natural_layout(Buffer<uint8_t>(9, 70, 50), Backend::Cuda), unpadded);
  EXPECT_EQ(natural_layout(Buffer<float>(3, 3, 64), Backend::Cuda), (Layout{{0, 1, 2}, 1, 16}));
}

TEST(OverlapOfViews, IsNeverMissedAndUsualViewsAreToldApart) {
  const Buffer<int> whole(6, 5, 3);
  const auto overlap = [](const Buffer<int>& a, const Buffer<int>& b) {
    return may_overlap(a.shape(), 4, b.shape(), 4, 4 * (b.data() - a.data()));
  };
  for (int d = 0; d < 3; ++d) {
    for (int a = 0; a < whole.extent(d) - 1; ++a) {
      for (int b = 0; b < whole.extent(d); ++b) {
        EXPECT_EQ(overlap(whole.cropped(d, a, 2), whole.sliced(d, b)), b == a || b == a + 1);
      }
    }
  }
}

struct Bound {
  Bound(const PlanBuilder& builder, int64_t limit) : bundle(builder.bundle()) {
    const std::vector<CallArgument> list = {in, 1, out};
    arguments.assign(bundle.arguments, list);
    rt::bind(bundle, bundle.targets[0], arguments, {{limit, limit}}, scratch, binding);
  }
  Bundle bundle;
  Buffer<int> in{16, 16}, out{16, 16};
  CheckedArguments arguments;
  BindingScratch scratch;
  Binding binding;
};

TEST(Arenas, SplitAtTheAllocationLimit) {
  const PlanBuilder builder = diamond(Backend::Cpu);
  EXPECT_EQ(Bound(builder, 4096).binding.blocks[Place::Host], std::vector<int64_t>{2048});
  EXPECT_EQ(Bound(builder, 2047).binding.blocks[Place::Host], (std::vector<int64_t>{1024, 1024}));
  EXPECT_THROW(Bound(builder, 1000), OutOfMemory);
}

TEST(Dependencies, LeaveBranchesFreeAndGuardReusedMemory) {
  PlanBuilder builder = diamond(Backend::Cpu);
  builder.combine(builder.kIn, builder.kIn, builder.temporary());
  const Bound bound(builder, 4096);
  Dependencies dependencies;
  dependencies.compute(bound.binding, bound.binding.commands.at(0));
  const std::vector<int> expected[] = {{}, {}, {1, 0}, {2}};
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(std::vector<int>(dependencies.of(i).begin(), dependencies.of(i).end()), expected[i]);
  }
}

TEST(SteadyCalls, AllocateNothing) {
#ifndef BROMIDE_COUNTS_ALLOCATIONS
  GTEST_SKIP() << "the sanitizer has its own operator new";
#endif
  const Program program = diamond(Backend::Cpu).program();
  const Buffer<int> in = ramp(20, 8), out({20, 8}, {1, 0});
  program.run(in, 0, out);
  const int before = allocations;
  for (int k = 0; k < 10; ++k) program.run(in, k / 2, out);
  EXPECT_EQ(allocations, before);

  for (const Backend backend : {Backend::Cpu, Backend::OpenCL}) {
    if (!backend_status(backend).available()) continue;
    FrameStream stream(diamond(backend).program(), 2);
    const RawBuffer source = make_pinned(backend, Int(32), {20, 8}),
                    outs[] = {ramp(20, 8), ramp(20, 8)};
    // Until threads and pools have grown to the most that is ever needed at once, some still do.
    int quiet_frames = 0;
    for (int frame = 0; frame < 5000 && quiet_frames < 200; ++frame) {
      const int earlier = allocations;
      if (stream.full()) stream.take();
      stream.push(source, frame, outs[frame % 2]);
      quiet_frames = allocations == earlier ? quiet_frames + 1 : 0;
    }
    EXPECT_EQ(quiet_frames, 200) << backend_name(backend);
  }
}

}  // namespace
}  // namespace bromide::rt
