// The compilers that turn emitted source into binaries. All may be used from many threads at once.
#pragma once

#include <bromide/target.h>

#include <memory>
#include <string>
#include <vector>

namespace bromide::toolchain {

struct Job {
  const std::string& source;
  /// "sm_90" for a cubin and its PTX, "compute_90" for PTX alone, or an `instruction_set`.
  std::string architecture;
  bool strict_float = false;
};

struct Output {
  std::string binary;  // a cubin or a shared library
  std::string ptx;
  std::string warning;  // why the code may be slow
};

class KernelCompiler {
 public:
  virtual ~KernelCompiler() = default;
  /// Changes whenever the output for a job might.
  virtual std::string identity() const = 0;
  /// The CUDA capabilities that it builds for, in rising order; none if it does not say.
  virtual std::vector<int> capabilities() const { return {}; }
  /// Throws CompileError with the compiler's own words.
  virtual Output compile(const Job& job) const = 0;
};

using CompilerHandle = std::shared_ptr<const KernelCompiler>;

/// NVRTC, in processes of its own. If it crashes or exceeds its time limit, it is tried again with
/// less optimisation. Throws CompileError if there is none.
CompilerHandle nvrtc();

/// The system's C compiler, or for another machine its cross compiler. Throws CompileError if there
/// is none.
CompilerHandle c_compiler(const Target& target);

/// Runs `command SOURCE OUTPUT ARCHITECTURE strict|fast`, which writes the binary to OUTPUT, PTX to
/// OUTPUT.ptx, or both. `extension` is that of SOURCE.
CompilerHandle external_compiler(const std::string& command, const std::string& extension);

/// Changes with the command's words and with the files that they name.
std::string command_identity(const std::vector<std::string>& command);

/// The value of -march for the target's CPU: "x86-64-v3" or "armv8-a", say.
std::string instruction_set(const Target& target);

/// The C compiler's name and first arguments, as `c_compiler` finds them.
std::vector<std::string> c_compiler_command(const Target& target);

/// Says that `compiler` failed, with the start of what it printed.
[[noreturn]] void compiler_failed(const std::string& compiler, const std::string& how,
                                  const std::string& log);

}  // namespace bromide::toolchain
