#include <bromide/error.h>

#include "support/files.h"
#include "support/process.h"
#include "support/text.h"
#include "toolchain/toolchain.h"

namespace bromide::toolchain {
namespace {

// Never -ffast-math: it changes results, and the floating-point mode of the process that loads the
// library. Kernels have no constructors, so leaving out the start files shortens the link.
constexpr const char* kCommonFlags =
    "-std=gnu11 -O2 -fopenmp-simd -fno-math-errno -fno-trapping-math -fno-strict-aliasing "
    "-fno-stack-protector -w -pipe -fPIC -shared -nostartfiles -s";

// 32-bit NEON flushes subnormal floats, so GCC uses it for floats only under the first of these.
// The others take back the rest of what that allows.
constexpr const char* kNeonFloatFlags =
    "-funsafe-math-optimizations -fno-associative-math -fno-reciprocal-math -fsigned-zeros";

class CCompiler : public KernelCompiler {
 public:
  explicit CCompiler(const Target& target)
      : command_(c_compiler_command(target)), flags_(split_command(kCommonFlags)) {
    if (target.arch == Target::X86 && target.bits == 32) {
      flags_.insert(flags_.end(), {"-m32", "-msse2", "-mfpmath=sse"});
    }
    if (target.arch == Target::ARM && target.bits == 32) {
      flags_.emplace_back(target.has_feature(Target::NoNEON) ? "-mfpu=vfpv3-d16" : "-mfpu=neon");
      const bool is_clang = join(command_, " ").find("clang") != std::string::npos;
      if (!target.has_feature(Target::NoNEON) && !is_clang)
        fast_flags_ = split_command(kNeonFloatFlags);
    }
    if (target.os == Target::Android) flags_.emplace_back("-Wl,-z,max-page-size=16384");
  }

  std::string identity() const override {
    return concat("cc ", command_identity(command_), " ", join(flags_, " "),
                  join(fast_flags_, " "));
  }

  Output compile(const Job& job) const override {
    const TemporaryFolder folder;
    const std::string library = folder.file("kernels.so");
    std::vector<std::string> command = command_;
    command.insert(command.end(), flags_.begin(), flags_.end());
    if (!job.strict_float) command.insert(command.end(), fast_flags_.begin(), fast_flags_.end());
    command.push_back("-march=" + job.architecture);
    if (job.architecture == "x86-64-v4") command.emplace_back("-mprefer-vector-width=512");
    command.emplace_back(job.strict_float ? "-ffp-contract=off" : "-ffp-contract=fast");
    command.insert(command.end(), {"-x", "c", "-", "-o", library, "-lm"});
    // A sanitizer or profiler preloaded into this process has no business in the compiler.
    const ProcessResult result =
        run_process(command, {.input = job.source, .environment = {"LD_PRELOAD"}});
    if (!result.succeeded() || !file_exists(library)) {
      compiler_failed(command_[0], result.describe_end(), result.errors);
    }
    return {.binary = read_file(library)};
  }

 private:
  std::vector<std::string> command_, flags_, fast_flags_;
};

std::vector<std::string> usual_names(const Target& target) {
  const Target host = get_host_target();
  const bool arm = target.arch == Target::ARM;
  const bool wide = target.bits == 64;
  if (target.os == host.os && target.arch == host.arch && target.bits == host.bits) {
    return {"cc", "gcc", "clang"};
  }
  if (target.os == Target::Android) {
    const std::string name =
        concat(arm ? (wide ? "aarch64" : "armv7a") : (wide ? "x86_64" : "i686"), "-linux-android",
               arm && !wide ? "eabi" : "", "24-clang");
    const std::string ndk = environment("ANDROID_NDK_HOME");
    if (ndk.empty()) return {name};
    return {concat(ndk, "/toolchains/llvm/prebuilt/linux-x86_64/bin/", name), name};
  }
  if (arm) return {wide ? "aarch64-linux-gnu-gcc" : "arm-linux-gnueabihf-gcc"};
  return {wide ? "x86_64-linux-gnu-gcc" : "i686-linux-gnu-gcc"};
}

}  // namespace

std::vector<std::string> c_compiler_command(const Target& target) {
  if (std::vector<std::string> named = split_command(environment("BROMIDE_CC")); !named.empty()) {
    if (!find_program(named[0]).empty()) return named;
    throw CompileError(concat("BROMIDE_CC names '", named[0], "', which is not a program."));
  }
  const std::vector<std::string> names = usual_names(target);
  for (const std::string& name : names) {
    if (std::string path = find_program(name); !path.empty()) return {std::move(path)};
  }
  throw CompileError(concat("CPU code for ", target.to_string(),
                            " needs a C compiler, and PATH has ", "no ", join(names, " or "),
                            ". Install one, or name it in BROMIDE_CC."));
}

CompilerHandle c_compiler(const Target& target) { return std::make_shared<CCompiler>(target); }

std::string instruction_set(const Target& target) {
  if (target.arch == Target::ARM) return target.bits == 64 ? "armv8-a" : "armv7-a";
  if (target.bits == 32) return "i686";
  if (target.features_any_of({Target::AVX512_Skylake, Target::AVX512_Cannonlake,
                              Target::AVX512_Zen4, Target::AVX512_Zen5,
                              Target::AVX512_SapphireRapids})) {
    return "x86-64-v4";
  }
  if (target.features_any_of({Target::AVX2, Target::AVX512, Target::AVX512_KNL})) {
    return "x86-64-v3";
  }
  return target.features_any_of({Target::SSE41, Target::AVX}) ? "x86-64-v2" : "x86-64";
}

}  // namespace bromide::toolchain
