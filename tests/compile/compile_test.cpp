#include <bromide/error.h>
#include <sys/mman.h>

#include <atomic>
#include <thread>

#include "compile/ahead.h"
#include "compile/inspect.h"
#include "compile/jit.h"
#include "runtime/bundle_file.h"
#include "standin/targets.h"
#include "support/files.h"
#include "support/function_ref.h"
#include "toolchain/toolchain.h"
#include "weighted.h"

namespace bromide::compile {
namespace {

using Call = std::vector<CallArgument>;

void expect_error(FunctionRef<void()> action, const std::string& words) {
  try {
    action();
    ADD_FAILURE() << "no error; expected: " << words;
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
  }
}

/// Counts the stages that run, and keeps the warnings.
struct Watched {
  Watched() {
    options.use_cache = false;
    options.progress = [this](std::string_view stage, int done, int) {
      schedules += stage == "schedule" && done == 0;
      lowerings += stage == "lower" && done == 0;
    };
    options.message = [this](Severity severity, const std::string& text) {
      if (severity == Severity::Warning) warnings += text;
    };
  }
  Options options;
  int schedules = 0, lowerings = 0;
  std::string warnings;
};

/// Planar, interleaved, and with gaps between the elements.
std::vector<Buffer<int>> layouts() {
  return {Buffer<int>(37, 21, 3), Buffer<int>(RawBuffer(Int(32), {37, 21, 3}, {2, 0, 1})),
          Buffer<int>(RawBuffer(Int(32), {5, 37, 21, 3}).sliced(0, 1))};
}

bool runs_right(const Jit& jit, const Buffer<int>& blank) {
  const Buffer<int> in = numbered(blank);
  const Buffer<int> out(jit.allocate_outputs(Call{in, 5, {}})[0]);
  jit.call(Call{in, 5, out});
  return is_weighted(in, out, 3, 5);
}

bool runs_right(const Program& program, const Buffer<int>& blank, const Buffer<int>& out) {
  const Buffer<int> in = numbered(blank);
  program.run(in, 5, out);
  return is_weighted(in, out, 3, 5);
}

using Compile = OnEachTarget;
BROMIDE_ON_EACH_TARGET(Compile);

TEST_P(Compile, KeepsAProgramForEachClassOfCall) {
  Watched watched;
  const Jit jit(weighted().pipeline, {}, Target(target()), watched.options);
  EXPECT_TRUE(runs_right(jit, layouts()[0]));
  EXPECT_TRUE(runs_right(jit, Buffer<int>(41, 23, 3)));
  EXPECT_EQ(watched.lowerings, 1);
  EXPECT_TRUE(runs_right(jit, layouts()[1]));
  EXPECT_EQ(watched.lowerings, 2);
  EXPECT_TRUE(runs_right(jit, layouts()[2]));
  EXPECT_EQ(watched.schedules, 1);
  EXPECT_TRUE(runs_right(jit, Buffer<int>(300, 3, 3)));
  EXPECT_EQ(watched.schedules, 2);
  EXPECT_EQ(watched.warnings, "");

  const Report report = jit.report();
  EXPECT_EQ(report.device, device_info(backend()).name);
  EXPECT_EQ(Target(report.target), Target(target()));
  EXPECT_GT(report.kernels, 0);
  EXPECT_GT(report.first_result_ms, 0);
}

TEST_P(Compile, AFirstCallFromTwoThreadsCompilesOnce) {
  Watched watched;
  const Jit jit(weighted().pipeline, {}, Target(target()), watched.options);
  std::thread other([&] { EXPECT_TRUE(runs_right(jit, Buffer<int>(37, 21, 3))); });
  EXPECT_TRUE(runs_right(jit, Buffer<int>(38, 20, 3)));
  other.join();
  EXPECT_EQ(watched.lowerings, 1);
}

TEST_P(Compile, AWrittenScheduleRunsAsItIsAndAnIdleGpuIsMentioned) {
  Watched watched;
  const text::Document written = weighted(3, "total.compute_root()\n");
  const Jit jit(written.pipeline, written.schedule, Target(target()), watched.options);
  EXPECT_TRUE(runs_right(jit, layouts()[0]));
  EXPECT_EQ(watched.schedules, 0);
  EXPECT_EQ(watched.warnings.find("--schedule fill") != std::string::npos,
            backend() != Backend::Cpu);
}

TEST_P(Compile, ABundleRunsEveryLayout) {
  const rt::Bundle bundle = compile_bundle(weighted().pipeline, {}, {Target(target())});
  EXPECT_EQ(bundle.targets[0].plans.size(), backend() == Backend::Cpu ? 4U : 5U);
  const Program program = Program::load_bytes(rt::encode_bundle(bundle));
  for (size_t i = 0; i < 3; ++i) {
    EXPECT_TRUE(runs_right(program, layouts()[i], layouts()[i])) << i;
    EXPECT_TRUE(runs_right(program, layouts()[i], layouts()[0])) << i;
  }
}

TEST_P(Compile, PixelsWhoseChannelsComeFirstStayDense) {
  const ir::Pipeline pipeline =
      text::parse(
          "input in: u8[3, w, h]; output out[3, w, h]; estimate w = 640, h = 480\n"
          "e = repeat_edge(in); out(c, x, y) = e(c, x - 1, y) + e(2 - c, x + 2, y + 1)")
          .pipeline;
  const rt::Bundle bundle = compile_bundle(pipeline, {}, {Target(target())});
  EXPECT_EQ(bundle.targets[0].plans[0].layouts[0].packed, 2);
  const Program program = Program::load_bytes(rt::encode_bundle(bundle));
  const Jit jit(pipeline, {}, Target(target()));
  constexpr int kWidth = 131, kHeight = 37;
  for (const int stored_channels : {3, 4}) {
    Buffer<uint8_t> in = Buffer<uint8_t>(stored_channels, kWidth, kHeight).cropped(0, 0, 3);
    in.for_each_element([&](int c, int x, int y) { in(c, x, y) = 100 * c + 7 * x + y * y; });
    const Buffer<uint8_t> ahead(3, kWidth, kHeight), just_in_time(3, kWidth, kHeight);
    program.run(in, ahead);
    jit.call(Call{in, just_in_time});
    int wrong = 0;
    in.for_each_element([&](int c, int x, int y) {
      const uint8_t expected = in(c, std::max(x - 1, 0), y) +
                               in(2 - c, std::min(x + 2, kWidth - 1), std::min(y + 1, kHeight - 1));
      wrong += ahead(c, x, y) != expected || just_in_time(c, x, y) != expected;
    });
    EXPECT_EQ(wrong, 0) << stored_channels;
  }
}

TEST_P(Compile, AWrittenScheduleForItsDeclaredLayoutRunsTheOthersToo) {
  const ir::Pipeline& pipeline = weighted().pipeline;
  const ir::Schedule schedule = choose_schedule(pipeline, {}, Target(target()));
  const rt::Bundle bundle =
      compile_bundle(pipeline, schedule, {Target(target())}, {}, nullptr, Layouts::Declared);
  EXPECT_EQ(bundle.targets[0].plans.size(), 2U);
  const Program program = Program::load_bytes(rt::encode_bundle(bundle));
  for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(runs_right(program, layouts()[i], layouts()[i])) << i;
}

TEST_P(Compile, DamagedCodeFallsBackOrIsRefused) {
  enable_source_fallback();
  const rt::Bundle bundle = compile_bundle(weighted().pipeline, {}, {Target(target())});
  std::string bytes = rt::encode_bundle(bundle);
  const std::vector<rt::Unit>& units = bundle.targets[0].units;
  for (const rt::Code::Kind kind :
       {rt::Code::Kind::Binary, rt::Code::Kind::Ptx, rt::Code::Kind::Source}) {
    int damaged = 0;
    for (const rt::Unit& unit : units) {
      for (const rt::Code& code : unit.codes) {
        const size_t at = code.kind == kind ? bytes.find(*code.bytes.intact()) : std::string::npos;
        if (at == std::string::npos) continue;
        bytes[at + code.bytes.size() / 2] ^= 1;
        ++damaged;
      }
    }
    if (damaged == 0) continue;
    EXPECT_GE(inspect(rt::decode_bundle(bytes, nullptr, "")).damaged, damaged);
    std::atomic<int> notices = 0;
    const auto run = [&] {
      const ProgramOptions options{.notify = [&](const std::string&) { ++notices; }};
      return runs_right(Program::load_bytes(bytes, options), layouts()[0], layouts()[0]);
    };
    if (kind == rt::Code::Kind::Source) return expect_error([&] { run(); }, "damaged");
    EXPECT_TRUE(run());
    EXPECT_GT(notices, 0);
  }
}

// The sample is `weighted()`, compiled for x86-64-linux-opencl and x86-64-linux. Never remake it.
TEST(Samples, Version1StillRuns) {
  enable_source_fallback();
  for (const Backend backend : {Backend::Cpu, Backend::OpenCL}) {
    if (!backend_status(backend).available()) GTEST_SKIP() << backend_status(backend).unavailable;
    const Program program = Program::load("tests/compile/samples/version1.bundle", {backend});
    for (const Buffer<int>& in : layouts()) EXPECT_TRUE(runs_right(program, in, layouts()[0]));
  }
}

TEST(Scheduling, FactsAreNotDirectives) {
  const auto schedules = [](const std::string& lines, Scheduling scheduling) {
    Watched watched;
    watched.options.scheduling = scheduling;
    const text::Document document = weighted();
    choose_schedule(document.pipeline, text::parse_schedule(lines, document.pipeline),
                    Target("cpu"), watched.options);
    return watched.schedules;
  };
  EXPECT_EQ(schedules("out.bound(c, 0, 3)", Scheduling::Default), 1);
  EXPECT_EQ(schedules("total.compute_root()", Scheduling::Default), 0);
  EXPECT_EQ(schedules("total.compute_root()", Scheduling::Fill), 1);
  EXPECT_EQ(schedules("total.split(nonsense, a, b, 2)", Scheduling::Auto), 1);
}

TEST(Jit, TheReferenceTakesTheSameCalls) {
  const Jit jit(weighted().pipeline, {}, Target("reference"));
  EXPECT_TRUE(runs_right(jit, layouts()[1]));
  EXPECT_EQ(jit.report().target, "reference");
}

TEST(Jit, NamesWhatIsWrong) {
  for (const char* name : {"cpu", "reference"}) {
    const Jit jit(weighted().pipeline, {}, Target(name));
    const Buffer<int> good(4, 4, 3);
    const Buffer<float> floats(4, 4, 3);
    expect_error([&] { jit.call(Call{good}); }, "takes 3 arguments (in, offset, out)");
    expect_error([&] { jit.call(Call{floats, 1, good}); }, "'in' must be a buffer of i32");
    expect_error([&] { jit.call(Call{good, 1.5, good}); }, "cannot hold 1.5");
    expect_error([&] { jit.call(Call{good, int64_t{1} << 31, good}); }, "cannot hold");
  }
  for (const char* name : {"vulkan", "hvx", "windows", "wasm", "osx", "android"}) {
    const Target target(concat("host-", name));
    expect_error([&] { Jit(weighted().pipeline, {}, target); },
                 name == std::string("android") ? "cannot run" : concat(name, " is not supported"));
  }
}

TEST(Jit, ReachesBeyond32BitIndices) {
  const text::Document document =
      text::parse("input in: u8[w, h]\noutput out[w, h]\nout(x, y) = in(x, y) + 1\n");
  // Only two pages of it are ever touched.
  constexpr size_t kStride = size_t{1} << 32;
  void* memory = mmap(nullptr, kStride + 8, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "4 GiB of address space is not to be had";
  static_cast<uint8_t*>(memory)[kStride + 7] = 41;
  const RawBuffer in(UInt(8), memory, {{0, 8, 1}, {0, 2, kStride}});
  const Buffer<uint8_t> out(8, 2);
  Jit(document.pipeline, {}, Target("cpu")).call(Call{in, out});
  EXPECT_EQ(out(7, 0), 1);
  EXPECT_EQ(out(7, 1), 42);
  munmap(memory, kStride + 8);
}

TEST(Ahead, PhonesAndGpusNeedNoHardware) {
  const std::vector<Target> targets = {Target("arm-32-android-opencl"),
                                       Target("x86-64-linux-cuda-cuda_capability_80")};
  const std::vector<OutputFile> files = emit_sources(weighted().pipeline, {}, targets);
  ASSERT_EQ(files.size(), 11U);
  EXPECT_EQ(files[0].name, "weighted.opencl.planar.cl");
  EXPECT_EQ(files[5].name, "weighted.opencl.conservative.cl");
  EXPECT_EQ(files[10].name, "weighted.cuda.general.cu");
  const std::string text = inspect(compile_bundle(weighted().pipeline, {}, {targets[0]})).text;
  for (const char* words :
       {"target arm-32-android-opencl", "param  offset: i32 = 1", "in interleaved"}) {
    EXPECT_NE(text.find(words), std::string::npos) << text;
  }
}

TEST(Ahead, RealNvrtcCompilesTheExamples) {
  toolchain::CompilerHandle nvrtc;
  try {
    nvrtc = toolchain::nvrtc();
  } catch (const CompileError& error) {
    GTEST_SKIP() << error.what();
  }
  for (const char* name : {"blur", "unsharp", "harris", "slice"}) {
    const text::Document document = text::load(concat("examples/", name, ".pipe"));
    const std::vector<OutputFile> files =
        emit_sources(document.pipeline, document.schedule, {Target("cuda-cuda_capability_90")});
    for (const OutputFile& file : {files.front(), files.back()}) {
      ASSERT_TRUE(file.name.ends_with(".cu"));
      EXPECT_TRUE(nvrtc->compile({file.bytes, "sm_90"}).binary.starts_with("\177ELF")) << file.name;
    }
  }
}

}  // namespace
}  // namespace bromide::compile
