// Runs a test on each back end, and reports those that this machine lacks as skipped.
//
//   using Blur = bromide::OnEachTarget;
//   BROMIDE_ON_EACH_TARGET(Blur);
//   TEST_P(Blur, MatchesTheReference) { run(Target(target())); }
//
// A process has one CUDA driver: the real one if there is a GPU, and else the stand-in.
#pragma once

#include <bromide/device.h>
#include <gtest/gtest.h>

#include <string>

#include "standin/setup.h"

namespace bromide {

/// Decided before main, ahead of any use of CUDA.
inline const bool kUsesStandin = standin::is_preferred() && (standin::enable(), true);

class OnEachTarget : public ::testing::TestWithParam<std::string> {
 protected:
  Backend backend() const {
    if (GetParam() == "cpu") return Backend::Cpu;
    return GetParam() == "opencl" ? Backend::OpenCL : Backend::Cuda;
  }
  /// "cpu", "opencl" or "cuda".
  const char* target() const { return backend_name(backend()); }
  bool is_standin() const { return GetParam() == "standin"; }

  void SetUp() override {
    if (backend() == Backend::Cuda && is_standin() != kUsesStandin) {
      GTEST_SKIP() << (kUsesStandin ? "there is no NVIDIA GPU, or the stand-in was asked for"
                                    : "the real driver is in use; see BROMIDE_TEST_CUDA");
    }
    const BackendStatus& status = backend_status(backend());
    ASSERT_TRUE(status.available() || !is_standin()) << status.unavailable;
    if (!status.available()) GTEST_SKIP() << status.unavailable;
  }
};

}  // namespace bromide

#define BROMIDE_ON_EACH_TARGET(suite)                                                      \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values("cpu", "opencl", "standin", "cuda"), \
                           [](const auto& test) { return test.param; })
