// Compiling ahead of time. No GPU is needed: a CUDA target that names no capability, or an OpenCL
// target for this machine, is tuned to the local GPU if there is one, and else to a typical one.
#pragma once

#include <bromide/target.h>

#include <string>
#include <vector>

#include "compile/options.h"
#include "ir/directive.h"
#include "ir/pipeline.h"
#include "runtime/bundle.h"

namespace bromide::compile {

struct OutputFile {
  std::string name;  // without a folder
  std::string bytes;
};

/// Which layouts of colour images get code of their own. Any other runs too, more slowly.
enum class Layouts : uint8_t {
  Usual,
  /// A schedule in Halide's language is written for the strides that its buffers declare, so it
  /// gets those alone. An automatic one still gets the usual.
  Declared,
};

/// One bundle for all `targets`, which `rt::encode_bundle` turns into a file. It runs any sizes and
/// layouts. The target `auto` stands for this machine's best device and also its CPU.
rt::Bundle compile_bundle(const ir::Pipeline& pipeline, const ir::Schedule& schedule,
                          const std::vector<Target>& targets, const Options& options = {},
                          Report* report = nullptr, Layouts layouts = Layouts::Usual);

/// The kernels as readable files, one for each target, variant and dialect. No compiler is run.
std::vector<OutputFile> emit_sources(const ir::Pipeline& pipeline, const ir::Schedule& schedule,
                                     const std::vector<Target>& targets,
                                     const Options& options = {}, Report* report = nullptr,
                                     Layouts layouts = Layouts::Usual);

/// The complete schedule that `compile_bundle` would use, checked by lowering it.
ir::Schedule choose_schedule(const ir::Pipeline& pipeline, const ir::Schedule& schedule,
                             const Target& target, const Options& options = {},
                             Report* report = nullptr);

/// Writes all the files into `folder`, which is made if need be, or none of them.
void write_files(const std::string& folder, const std::vector<OutputFile>& files);

}  // namespace bromide::compile
