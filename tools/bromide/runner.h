#pragma once

#include <chrono>
#include <memory>

#include "compile/jit.h"
#include "console.h"
#include "report.h"
#include "request.h"
#include "support/files.h"

namespace bromide::cli {

/// The request's `.pipe` file, compiled when called, or its bundle.
class Runner {
 public:
  /// Starts waking the device. Keeps references to both arguments.
  Runner(const Request& request, Progress& progress);

  /// Null for a bundle.
  const ir::Pipeline* pipeline() const { return jit_ ? &jit_->pipeline() : nullptr; }
  const std::vector<ProgramParameter>& parameters() const;
  std::vector<RawBuffer> allocate_outputs(CallArguments arguments,
                                          const std::vector<int>& size) const;

  /// Returns with the results on the host.
  void first_call(CallArguments arguments);

  // After `first_call`.

  void call(CallArguments arguments) const;
  /// Undefined for the target `reference`.
  const Program& program() const { return program_; }
  compile::Report report() const;
  /// Before measuring, which a trace would slow.
  void end_trace();
  /// Writes the files of `--report`, `--trace` and, unless it was loaded, `--pre-compiled`.
  void write_records(FileTransaction& files, const Measurement* measurement) const;

 private:
  void load_bundle();
  void load_algorithm();
  void load_precompiled();

  const Request& request_;
  Progress& progress_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::unique_ptr<compile::Jit> jit_;
  Program program_;
  std::string trace_;
  bool needs_precompiled_ = false;
  double first_result_ms_ = 0;
};

}  // namespace bromide::cli
