#include "toolchain/toolchain.h"

#include <bromide/error.h>
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "support/files.h"
#include "support/function_ref.h"
#include "support/text.h"

namespace bromide::toolchain {
namespace {

void expect_refusal(FunctionRef<void()> action, const std::string& words) {
  try {
    action();
    ADD_FAILURE() << "no error; expected: " << words;
  } catch (const CompileError& error) {
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
  }
}

TEST(Target, StringsRoundTrip) {
  const Target phone("arm-32-android-opencl");
  EXPECT_EQ(phone, Target(Target::Android, Target::ARM, 32, {Target::OpenCL}));
  EXPECT_EQ(phone.to_string(), "arm-32-android-opencl");
  EXPECT_EQ(Target("cpu"), get_host_target());
  EXPECT_EQ(Target("cuda"), get_host_target().with_feature(Target::CUDA));
  EXPECT_EQ(Target("host-cuda-cuda_capability_90").get_cuda_capability_lower_bound(), 90);
  for (int feature = 0; feature < Target::FeatureEnd; ++feature) {
    const Target target = phone.with_feature(static_cast<Target::Feature>(feature));
    EXPECT_EQ(Target(target.to_string()), target);
  }
  EXPECT_EQ(Target::feature_to_name(Target::AVX512_Skylake), "avx512_skylake");
  EXPECT_EQ(Target::feature_to_name(Target::HVX_v68), "hvx_v68");
  expect_refusal([] { (void)Target("host-cudda"); }, "'cudda' is unknown");
  expect_refusal([] { (void)Target("arm-cuda"); }, "together");
  expect_refusal([] { (void)Target("x86-arm-64-linux"); }, "two architectures");
}

TEST(Target, ChoosesVectorsAndInstructionSets) {
  EXPECT_EQ(Target("x86-64-linux-avx").natural_vector_size<float>(), 8);
  EXPECT_EQ(Target("x86-64-linux-avx").natural_vector_size<int>(), 4);
  EXPECT_EQ(Target("x86-64-linux-avx512_skylake").natural_vector_size<uint8_t>(), 64);
  EXPECT_EQ(instruction_set(Target("x86-64-linux")), "x86-64");
  EXPECT_EQ(instruction_set(Target("x86-64-linux-avx2")), "x86-64-v3");
  EXPECT_EQ(instruction_set(Target("arm-64-android")), "armv8-a");
}

TEST(CCompiler, StrictCodeIsNotFused) {
  const std::string source =
      "float expf(float);\n"
      "float f(float a, float b, float c, float d) { return (a * b + c) * expf(d); }";
  const Target host = get_host_target();
  const TemporaryFolder folder;
  const std::string path = folder.file("strict.so");
  write_file_atomically(path,
                        c_compiler(host)->compile({source, instruction_set(host), true}).binary);
  void* library = dlopen(path.c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  const auto f = reinterpret_cast<float (*)(float, float, float, float)>(dlsym(library, "f"));
  const float step = std::ldexp(1.0F, -13);
  EXPECT_EQ(f(1 + step, 1 - step, -1, 0), 0);  // Fused, this is -2^-26.
  EXPECT_EQ(f(2, 3, 4, 0), 10);
  dlclose(library);
  expect_refusal([&] { c_compiler(host)->compile({"int x = nonsense;", instruction_set(host)}); },
                 "nonsense");
}

TEST(ExternalCompiler, GetsItsArgumentsAndItsFailuresAreExplained) {
  const auto compile = [](const char* script) {
    return external_compiler(concat("sh -c '", script, "' name"), ".cu")
        ->compile({"text", "sm_90", true});
  };
  const Output output = compile(R"(cat "$1" >"$2"; printf "$3 $4" >"$2.ptx")");
  EXPECT_EQ(output.binary, "text");
  EXPECT_EQ(output.ptx, "sm_90 strict");
  expect_refusal([&] { compile("echo broken >&2; exit 4"); }, "status 4:\nbroken");
  expect_refusal([&] { compile("true"); }, "wrote nothing");
  expect_refusal([] { external_compiler("/no/such/compiler", ".c"); }, "/no/such/compiler");
}

class Nvrtc : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      compiler = nvrtc();
      capability = compiler->capabilities().back();
    } catch (const CompileError& error) {
      GTEST_SKIP() << error.what();
    }
  }
  void TearDown() override { unsetenv("BROMIDE_NVRTC_SECONDS"); }

  const std::string source = "extern \"C\" __global__ void k(float* p) { *p = p[1] * p[2] + 1; }";
  CompilerHandle compiler;
  int capability = 0;
};

TEST_F(Nvrtc, CompilesOnSeveralThreads) {
  Output strict;
  std::thread other(
      [&] { strict = compiler->compile({source, concat("compute_", capability), true}); });
  const Output fast = compiler->compile({source, concat("sm_", capability)});
  other.join();
  EXPECT_EQ(fast.binary.substr(1, 3), "ELF");
  EXPECT_NE(fast.ptx.find("fma."), std::string::npos);
  EXPECT_EQ(strict.binary, "");
  EXPECT_NE(strict.ptx.find("mul.rn"), std::string::npos);
  expect_refusal([&] { compiler->compile({"nonsense;", concat("sm_", capability)}); }, "nonsense");
  EXPECT_EQ(fast.warning, "");
  EXPECT_EQ(dlopen("libnvrtc.so.13", RTLD_LAZY | RTLD_NOLOAD), nullptr);
}

TEST_F(Nvrtc, GivesUpAtItsTimeLimit) {
  setenv("BROMIDE_NVRTC_SECONDS", "0.001", 1);
  expect_refusal([&] { compiler->compile({source, concat("sm_", capability)}); }, "took more than");
  setenv("BROMIDE_NVRTC_SECONDS", "soon", 1);
  expect_refusal([&] { compiler->compile({source, concat("sm_", capability)}); }, "'soon'");
}

TEST_F(Nvrtc, WorksInAForkedProcess) {
  const Job job{source, concat("sm_", capability)};
  const std::string binary = compiler->compile(job).binary;
  EXPECT_EXIT(_exit(compiler->compile(job).binary == binary ? 0 : 1), ::testing::ExitedWithCode(0),
              "");
  EXPECT_EQ(compiler->compile(job).binary, binary);
}

// The library is opened once, so each case has a process of its own.
void compile_with_faulty_nvrtc(const std::string& fault) {
  setenv("BROMIDE_NVRTC", FAULTY_NVRTC, 1);
  setenv("BROMIDE_NVRTC_SECONDS", "0.1", 1);
  try {
    const Output output = nvrtc()->compile({fault, "sm_90"});
    std::fputs(concat(output.binary, ": ", output.warning).c_str(), stderr);
  } catch (const CompileError& error) {
    std::fputs(error.what(), stderr);
  }
  _exit(nvrtc()->compile({"sound", "sm_90"}).binary == "optimised" ? 0 : 1);
}

TEST(FaultyNvrtc, IsSurvived) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const ::testing::ExitedWithCode survives(0);
  EXPECT_EXIT(compile_with_faulty_nvrtc("crashes"), survives,
              "plain: NVRTC was ended by signal 11");
  EXPECT_EXIT(compile_with_faulty_nvrtc("spins"), survives, "plain: NVRTC took more than 0.1 s");
  EXPECT_EXIT(compile_with_faulty_nvrtc("exits"), survives, "plain: NVRTC exited with status 3");
  EXPECT_EXIT(compile_with_faulty_nvrtc("always crashes"), survives,
              "no better without optimising");
}

}  // namespace
}  // namespace bromide::toolchain
