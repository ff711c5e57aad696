#include <bromide/error.h>
#include <dlfcn.h>
#include <glob.h>

#include <algorithm>
#include <mutex>

#include "support/files.h"
#include "support/process.h"
#include "support/text.h"
#include "toolchain/toolchain.h"

namespace bromide::toolchain {
namespace {

constexpr const char* kLibraryNames[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"};

/// `folder` is text, and `pattern` has wildcards. The highest version comes first.
std::vector<std::string> matches(const std::string& folder, const std::string& pattern) {
  std::string escaped;
  for (const char letter : folder) escaped += concat(letter == '/' ? "" : "\\", letter);
  glob_t found{};
  std::vector<std::string> paths;
  if (::glob(concat(escaped, "/", pattern).c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  ::globfree(&found);
  std::reverse(paths.begin(), paths.end());
  return paths;
}

void* open_library(const std::string& path) { return ::dlopen(path.c_str(), RTLD_LAZY); }

void* open_below(const std::string& root, const std::string& folders) {
  if (root.empty()) return nullptr;
  for (const char* name : kLibraryNames) {
    for (const std::string& path : matches(root, concat(folders, "/", name))) {
      if (void* library = open_library(path)) return library;
    }
  }
  return nullptr;
}

/// Where Python environments are likely to be.
std::vector<std::string> python_prefixes() {
  std::vector<std::string> prefixes = {environment("VIRTUAL_ENV"), environment("CONDA_PREFIX"),
                                       folder_of(folder_of(real_path("/proc/self/exe")))};
  if (const std::string python = find_program("python3"); !python.empty()) {
    prefixes.push_back(folder_of(folder_of(python)));
  }
  if (const std::string home = environment("HOME"); !home.empty()) {
    prefixes.push_back(home + "/.local");
  }
  prefixes.emplace_back("/usr/local");
  return prefixes;
}

void* find_library() {
  if (const std::string named = environment("BROMIDE_NVRTC"); !named.empty()) {
    if (void* library = open_library(named)) return library;
    throw CompileError(
        concat("BROMIDE_NVRTC names a library that cannot be loaded: ", ::dlerror()));
  }
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (void* library = open_below(environment(variable), "lib*")) return library;
  }
  for (const char* name : kLibraryNames) {
    if (void* library = open_library(name)) return library;
  }
  for (const char* toolkit : {"usr/local/cuda/lib*", "usr/local/cuda-*/lib*", "opt/cuda/lib*"}) {
    if (void* library = open_below("/", toolkit)) return library;
  }
  for (const std::string& prefix : python_prefixes()) {
    for (const char* folders : {"lib", "lib/python3*/*-packages/nvidia/*/lib"}) {
      if (void* library = open_below(prefix, folders)) return library;
    }
  }
  throw CompileError(
      "compiling for CUDA needs NVRTC, and libnvrtc was not found in the CUDA toolkit, the "
      "loader's "
      "path or a Python environment. Install the toolkit or NVIDIA's wheel (pip install "
      "nvidia-cuda-nvrtc), or name the library in BROMIDE_NVRTC. Running a bundle does not need "
      "it.");
}

class Nvrtc : public KernelCompiler {
 public:
  Nvrtc() : library_(find_library()) {
    int major = 0;
    int minor = 0;
    call("nvrtcVersion", &major, &minor);
    version_ = 100 * major + minor;

    // NVRTC loads its built-ins by name alone, which fails outside the loader's path unless they
    // are loaded already.
    Dl_info info{};
    if (::dladdr(::dlsym(library_, "nvrtcVersion"), &info) != 0) path_ = real_path(info.dli_fname);
    open_library(concat(folder_of(path_), "/libnvrtc-builtins.so.", major, ".", minor));

    int count = 0;
    call("nvrtcGetNumSupportedArchs", &count);
    capabilities_.resize(count);
    call("nvrtcGetSupportedArchs", capabilities_.data());
    std::sort(capabilities_.begin(), capabilities_.end());
  }

  std::string identity() const override {
    const FileStatus status = file_status(path_).value_or(FileStatus{});
    return concat("nvrtc ", version_, " ", status.bytes, " ", join(common_options(), " "));
  }

  std::vector<int> capabilities() const override { return capabilities_; }

  Output compile(const Job& job) const override {
    const Program program(*this, job.source);
    const std::string architecture = "--gpu-architecture=" + job.architecture;
    std::vector<const char*> options = common_options();
    options.push_back(architecture.c_str());
    options.push_back(job.strict_float ? "--fmad=false" : "--fmad=true");
    if (const int status = try_call("nvrtcCompileProgram", program.handle,
                                    static_cast<int>(options.size()), options.data())) {
      compiler_failed("NVRTC", concat("failed with ", describe(status)),
                      text_of(program, "nvrtcGetProgramLog"));
    }
    Output output{.ptx = text_of(program, "nvrtcGetPTX")};
    if (job.architecture.starts_with("sm_")) output.binary = bytes_of(program, "nvrtcGetCUBIN");
    return output;
  }

 private:
  struct Program {
    Program(const Nvrtc& owner, const std::string& source) : owner(owner) {
      owner.call("nvrtcCreateProgram", &handle, source.c_str(), "kernels.cu", 0, nullptr, nullptr);
    }
    ~Program() { owner.try_call("nvrtcDestroyProgram", &handle); }

    const Nvrtc& owner;
    void* handle = nullptr;
  };

  std::vector<const char*> common_options() const {
    std::vector<const char*> options = {"--std=c++17", "--disable-warnings"};
    // NVRTC's own cache would start the driver, which takes longer than most compilations.
    if (version_ >= 1209) options.push_back("--no-cache");
    return options;
  }

  template <typename... Args>
  int try_call(const char* name, Args... args) const {
    constexpr int kInternalError = 11;
    const auto function = reinterpret_cast<int (*)(Args...)>(::dlsym(library_, name));
    return function != nullptr ? function(args...) : kInternalError;
  }

  template <typename... Args>
  void call(const char* name, Args... args) const {
    if (const int status = try_call(name, args...)) {
      throw CompileError(concat(name, " failed with ", describe(status),
                                ". Bromide needs the NVRTC of CUDA 11.2 or later."));
    }
  }

  std::string describe(int status) const {
    const auto name =
        reinterpret_cast<const char* (*)(int)>(::dlsym(library_, "nvrtcGetErrorString"));
    return name != nullptr ? name(status) : concat("error ", status);
  }

  std::string bytes_of(const Program& program, const char* getter) const {
    size_t size = 0;
    call(concat(getter, "Size").c_str(), program.handle, &size);
    std::string bytes(size, '\0');
    if (size > 0) call(getter, program.handle, bytes.data());
    return bytes;
  }

  std::string text_of(const Program& program, const char* getter) const {
    std::string text = bytes_of(program, getter);
    if (text.ends_with('\0')) text.pop_back();
    return text;
  }

  void* library_;  // never closed
  int version_ = 0;
  std::string path_;
  std::vector<int> capabilities_;
};

}  // namespace

CompilerHandle nvrtc() {
  static const auto* const instance = new CompilerHandle(std::make_shared<Nvrtc>());
  return *instance;
}

}  // namespace bromide::toolchain
