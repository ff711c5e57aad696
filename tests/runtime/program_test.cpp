// Loading, start-up, faults, and the ways in from outside C++.
#include <bromide/array_io.h>
#include <bromide/c_api.h>
#include <bromide/cache.h>
#include <dlpack/dlpack.h>
#include <sys/wait.h>

#include <map>
#include <thread>

#include "runtime/bundle_file.h"
#include "runtime/fixtures.h"
#include "runtime/jit.h"
#include "runtime/precompiled.h"
#include "standin/targets.h"
#include "support/files.h"
#include "support/process.h"

extern "C" int use_from_c(const char* bundle, size_t size, bromide_backend backend);

namespace bromide::fixtures {
namespace {

#define EXPECT_MENTIONS(text, part) \
  EXPECT_PRED2([](const std::string& a, const char* b) { return a.find(b) != a.npos; }, text, part)

class Programs : public OnEachTarget {
 protected:
  void TearDown() override { set_cache_settings(std::nullopt); }

  Program load(const rt::Bundle& bundle, ProgramOptions options = {}) {
    options.notify = [this](const std::string& message) { notes += message; };
    return Program::load_bytes(rt::encode_bundle(bundle), options);
  }
  static bool doubles(const Program& program) {
    Buffer<int> out(9, 2);
    program.run(ramp(9, 2), 1, out);
    return holds_ramp(out, 2, 1);
  }
  static void disable_cache() {
    CacheSettings settings;
    settings.enabled = false;
    set_cache_settings(settings);
  }

  std::string notes;
};
BROMIDE_ON_EACH_TARGET(Programs);

/// For what only one back end has.
class CudaPrograms : public Programs {};
class OpenClPrograms : public Programs {};
class StandinPrograms : public Programs {};
const auto kParameterName = [](const auto& test) { return test.param; };
INSTANTIATE_TEST_SUITE_P(, CudaPrograms, ::testing::Values("standin", "cuda"), kParameterName);
INSTANTIATE_TEST_SUITE_P(, OpenClPrograms, ::testing::Values("opencl"), kParameterName);
INSTANTIATE_TEST_SUITE_P(, StandinPrograms, ::testing::Values("standin"), kParameterName);

Blob damaged(const Blob& blob) {
  const auto bytes = std::make_shared<std::string>(*blob.intact());
  return {bytes, *bytes, 0};
}

TEST_P(Programs, WorkFromC) {
  const std::string bytes = rt::encode_bundle(doubler(backend()).bundle());
  EXPECT_EQ(use_from_c(bytes.data(), bytes.size(),
                       static_cast<bromide_backend>(static_cast<int>(backend()) + 1)),
            0)
      << bromide_last_error();
}

TEST(CHandles, ShareABuffersElements) {
  const Buffer<int> buffer = ramp(4, 3).cropped(1, 1, 2);
  const std::shared_ptr<bromide_buffer> handle = share_with_c(buffer);
  bromide_view view;
  ASSERT_EQ(bromide_buffer_view(handle.get(), 0, &view), BROMIDE_OK);
  EXPECT_EQ(view.data, buffer.data());
  EXPECT_EQ(view.dimensions[1].min, 1);
}

TEST_P(Programs, LoadOnlyTheUnitsThatTheyLaunch) {
  rt::Bundle bundle = doubler(backend()).bundle();
  bundle.targets[0].units.push_back(unit_for(backend()));
  for (rt::Code& code : bundle.targets[0].units.back().codes) code.bytes = "not code";
  const Program program = load(bundle);
  program.prepare();
  EXPECT_TRUE(program.ready() && doubles(program));
  EXPECT_EQ(notes, "");
}

TEST_P(Programs, RefuseDamageThatHasNoFallback) {
  PlanBuilder builder(backend());
  builder.combine(builder.kIn, builder.kRamp, builder.kOut);
  const auto failure = [](const rt::Bundle& bundle) {
    return error_of([&] { doubles(rt::make_program(std::make_shared<rt::Bundle>(bundle))); });
  };
  rt::Bundle bundle = builder.bundle();
  bundle.constants[0].bytes = damaged(bundle.constants[0].bytes);
  EXPECT_MENTIONS(failure(bundle), "the constant 'ramp' of 'fixture' is damaged");
  bundle = builder.bundle();
  for (rt::Code& code : bundle.targets[0].units[0].codes) code.bytes = damaged(code.bytes);
  EXPECT_MENTIONS(failure(bundle), "damaged");
}

TEST_P(Programs, ExitWithWorkInFlight) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave = [this] {
    static const Program program = diamond(backend()).program();
    static const Buffer<int> in = ramp(64, 64), out(64, 64);
    for (int k = 0; k < 20; ++k) program.run_async(in, k, out);
    std::exit(7);
  };
  EXPECT_EXIT(leave(), ::testing::ExitedWithCode(7), "");
}

TEST_P(Programs, AForkedChildWorksOrIsToldWhyNot) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot follow threads across a fork";
#endif
  const Program program = doubler(backend()).program();
  ASSERT_TRUE(doubles(program));
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    bool right = false;
    const std::string error = error_of([&] { right = doubles(program); });
    _exit(backend() == Backend::Cpu ? !right : error.find("forked") == error.npos);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_P(Programs, RunFromTheCommandLine) {
  const TemporaryFolder folder;
  const std::string model = folder.file("a=b.bundle"), result = folder.file("out.npz");
  write_file_atomically(model, rt::encode_bundle(doubler(backend()).bundle()));
  save_arrays({{"in", ramp(5, 3)}, {"k", Buffer<int64_t>::make_scalar().fill(-4)}},
              folder.file("in.npz"));
  const std::string tool = folder_of(real_path("/proc/self/exe")) + "/../../bin/bromide-run";
  const auto run = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {tool, "--model=" + model, "--device", target()});
    return run_process(flags, {"", {"BROMIDE_CACHE=off"}, 120});
  };
  const std::string stored = "--pre-compiled=" + folder.file("stored");
  ProcessResult done = run({"--input=" + folder.file("in.npz"), "--output=" + result, stored});
  ASSERT_TRUE(done.succeeded()) << done.errors;
  EXPECT_TRUE(holds_ramp(load_arrays(result).at(0).buffer, 2, -4));

  done = run({"--dump-meta", "--profile", "--dry-run=1", "--run-count=2", "--zero-copy", stored});
  EXPECT_MENTIONS(done.output, "param k: i32 = 1");
  EXPECT_MENTIONS(done.output, "compile 0 kernels");
  EXPECT_MENTIONS(done.output, "2 runs after 1 dry ones");

  done = run({"--param=k=0.5", "--output=" + result});
  EXPECT_EQ(done.exit_code, 1);
  EXPECT_MENTIONS(done.errors, "cannot hold 0.5");
  EXPECT_TRUE(holds_ramp(load_arrays(result).at(0).buffer, 2, -4));
  EXPECT_EQ(run({"--run-count=none"}).exit_code, 2);
}

TEST_P(Programs, HostTensorsShareTheirElementsBothWays) {
  const Program program = doubler(backend()).program();
  Buffer<int> in = ramp(5, 3), out(5, 3);
  program.run(in, 1, out);
  DLManagedTensor* tensor = to_dlpack(out);
  EXPECT_EQ(tensor->dl_tensor.shape[0], 3);
  int* data = static_cast<int*>(tensor->dl_tensor.data);
  EXPECT_EQ(data[tensor->dl_tensor.strides[0]], 201);
  for (const int value : {7, 8}) {
    data[0] = value;
    program.run(out, 0, in);
    EXPECT_EQ(in(0, 0), 2 * value);
  }

  tensor->dl_tensor.dtype.lanes = 4;
  EXPECT_THROW(from_dlpack(tensor), RuntimeError);
  tensor->dl_tensor.dtype.lanes = 1;
  tensor->dl_tensor.strides = nullptr;
  out.reset();
  EXPECT_EQ(Buffer<int>(from_dlpack(tensor))(4, 2), 409);
}

TEST(Tensors, ANegativeStrideMayHaveLostItsSign) {
  int elements[] = {1, 2, 3};
  int64_t extent = 3;
  for (int64_t stride : {int64_t{-1}, static_cast<int64_t>(-uint64_t{4} / 4)}) {
    DLManagedTensor tensor{{elements + 2, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &extent, &stride, 0}};
    const Buffer<int> reversed = from_dlpack(&tensor);
    EXPECT_EQ(reversed(0), 3);
    EXPECT_EQ(reversed(2), 1);
  }
}

TEST_P(CudaPrograms, TensorsStayOnTheDevice) {
  PlanBuilder mixed(backend());
  mixed.combine(mixed.kIn, mixed.kIn, mixed.kOut, true);
  for (const Program& program : {doubler(backend()).program(), mixed.program()}) {
    const Buffer<int> in = from_dlpack(to_dlpack(ramp(16, 4), Backend::Cuda));
    const Buffer<int> out = from_dlpack(to_dlpack(Buffer<int>(16, 4), Backend::Cuda));
    EXPECT_THROW(in(0, 0), RuntimeError);
    program.run(in, 1, out);
    EXPECT_TRUE(holds_ramp(out.copy(), 2, 1));

    // Neither of these fits the layout.
    program.run(in.cropped({{1, 3}, {0, 2}}), 0, out.transposed(0, 1).cropped({{1, 3}, {5, 2}}));
    const Buffer<int> result = out.copy();
    result.for_each_element([&](int x, int y) {
      const bool inside = x >= 5 && x < 7 && y >= 1;
      EXPECT_EQ(result(x, y), inside ? 2 * (y + 100 * (x - 5)) : 2 * (x + 100 * y) + 1);
    });
    EXPECT_MENTIONS(error_of([&] { doubler(Backend::Cpu).program().run(in, 1, out); }), "copy()");
  }
}

TEST_P(CudaPrograms, FallBackFromBinaryToPtxToSourceAndSaySo) {
  rt::Bundle bundle = doubler(backend()).bundle();
  std::vector<rt::Code>& codes = bundle.targets[0].units[0].codes;
  EXPECT_TRUE(doubles(load(bundle)));
  EXPECT_EQ(notes, "");

  codes[0].built_for = "sm_10";
  const Program from_ptx = load(bundle);
  EXPECT_TRUE(doubles(from_ptx));
  EXPECT_EQ(from_ptx.statistics().compiled, 1);
  EXPECT_MENTIONS(notes, "using the PTX");

  codes[1].built_for = "compute_999";
  EXPECT_MENTIONS(error_of([&] { doubles(load(bundle)); }), "no code that runs here");
  rt::set_unit_compiler(
      [](const rt::Unit&, const DeviceInfo& device) { return unit_for(device.backend).codes[0]; });
  EXPECT_TRUE(doubles(load(bundle)));
  rt::set_unit_compiler(nullptr);
  EXPECT_MENTIONS(notes, "using the source");

  bundle.targets.push_back(doubler(Backend::Cpu).bundle().targets[0]);
  EXPECT_EQ(load(bundle).device().backend, Backend::Cpu);
  EXPECT_MENTIONS(notes, "using cpu instead");
  bundle.targets.push_back(doubler(backend()).bundle().targets[0]);
  EXPECT_EQ(load(bundle).device().backend, Backend::Cuda);
}

TEST_P(CudaPrograms, TheCpuAnswersUntilTheGpuIsReady) {
  rt::Bundle bundle = doubler(backend()).bundle();
  bundle.targets.push_back(doubler(Backend::Cpu).bundle().targets[0]);
  ProgramOptions options;
  options.cpu_first = true;
  const Program program = load(bundle, options);
  EXPECT_TRUE(doubles(program));
  EXPECT_EQ(program.statistics().target, "cpu");
  while (!program.ready()) std::this_thread::yield();
  EXPECT_TRUE(doubles(program));
  EXPECT_EQ(program.statistics().target, "cuda");
}

TEST_P(StandinPrograms, FailuresOfTheDriverLeaveEverythingUsable) {
  for (const char* fault : {"cuMemAlloc:2", "cuModuleGetFunction:2", "cuMemcpyHtoDAsync:1",
                            "cuLaunchKernel:701", "cuGraphInstantiateWithFlags:2"}) {
    const Program program = diamond(backend()).program();
    Buffer<int> in = ramp(16, 2), out(16, 2);
    release_unused_memory(backend());
    setenv("STANDIN_CUDA_FAIL", fault, 1);
    const std::string error = error_of([&] {
      for (int k = 0; k < 2; ++k) program.run(in, k, out);
    });
    unsetenv("STANDIN_CUDA_FAIL");
    EXPECT_MENTIONS(error, "CUDA could not");
    program.run(in, 5, out);
    EXPECT_TRUE(holds_ramp(out, 4, 15)) << fault;
  }
}

TEST_P(OpenClPrograms, PrecompiledProgramsServeOnlyTheirOwnPipeline) {
  disable_cache();
  rt::Bundle bundle = doubler(backend()).bundle();
  const Program first = load(bundle), second = load(bundle);
  EXPECT_TRUE(first.supports_precompiled() && doubles(first));
  EXPECT_EQ(first.statistics().compiled, 1);
  const std::string bytes = first.precompiled();
  EXPECT_TRUE(second.set_precompiled(bytes) && doubles(second));
  EXPECT_EQ(second.statistics().compiled, 0);

  std::string reason;
  for (size_t at = 0; at < bytes.size(); at = 2 * at + 1) {
    std::string flipped = bytes;
    flipped[at] ^= 4;
    EXPECT_FALSE(second.set_precompiled(flipped) || second.set_precompiled(bytes.substr(0, at)));
  }
  DeviceInfo updated = device_info(backend());
  updated.identity += " and a newer driver";
  EXPECT_FALSE(second.set_precompiled(rt::encode_precompiled(bundle.targets[0], updated, {"", ""}),
                                      &reason));
  EXPECT_MENTIONS(reason, "another device or driver");
  bundle.targets[0].units[0].strict_float = true;
  EXPECT_FALSE(load(bundle).set_precompiled(bytes, &reason));
  EXPECT_MENTIONS(reason, "another pipeline");
}

TEST_P(OpenClPrograms, BinariesGoThroughTheApplicationsStore) {
  struct Store : CacheStore {
    std::optional<std::string> get(const std::string& key) override {
      return entries.contains(key) ? std::optional(entries[key]) : std::nullopt;
    }
    void put(const std::string& key, std::string_view bytes) override { entries[key] = bytes; }
    std::map<std::string, std::string> entries;
  };
  const auto store = std::make_shared<Store>();
  CacheSettings settings;
  settings.store = store;
  set_cache_settings(settings);
  const auto kernels_compiled = [&] {
    const Program program = doubler(backend()).program();
    return doubles(program) ? program.statistics().compiled : -1;
  };
  EXPECT_EQ(kernels_compiled(), 1);
  EXPECT_EQ(kernels_compiled(), 0);
  for (auto& [key, bytes] : store->entries) bytes.resize(bytes.size() / 2);
  EXPECT_EQ(kernels_compiled(), 1);
}

}  // namespace
}  // namespace bromide::fixtures
