#include <bromide/error.h>
#include <dlfcn.h>
#include <glob.h>

#include <algorithm>
#include <cstdlib>

#include "support/files.h"
#include "support/process.h"
#include "support/text.h"
#include "toolchain/nvrtc_workers.h"
#include "toolchain/toolchain.h"

namespace bromide::toolchain {
namespace {

constexpr const char* kLibraryNames[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"};

// The time limit is some twenty times what ordinary kernels need.
constexpr double kLeastSeconds = 20, kBytesASecond = 2000;
constexpr const char* kSecondsVariable = "BROMIDE_NVRTC_SECONDS";
constexpr const char* kCure = "Unroll less, or allow more time in BROMIDE_NVRTC_SECONDS.";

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

/// `name` itself if this process cannot open it with those flags.
std::string path_in_this_process(const char* name, int flags) {
  void* library = ::dlopen(name, RTLD_LAZY | flags);
  Dl_info info{};
  const bool found = library != nullptr && ::dladdr(::dlsym(library, "nvrtcVersion"), &info) != 0;
  return found ? info.dli_fname : name;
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

/// In the order of preference.
Message likely_libraries() {
  Message libraries;
  const auto add_below = [&](const std::string& root, const std::string& folders) {
    for (const char* name : kLibraryNames) {
      if (root.empty()) return;
      for (std::string& path : matches(root, concat(folders, "/", name)))
        libraries.push_back(std::move(path));
    }
  };
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) add_below(environment(variable), "lib*");
  for (const char* name : kLibraryNames)
    libraries.push_back(path_in_this_process(name, RTLD_NOLOAD));
  for (const char* toolkit : {"usr/local/cuda/lib*", "usr/local/cuda-*/lib*", "opt/cuda/lib*"})
    add_below("/", toolkit);
  // In Bromide's wheel, the extension is one folder below the packages and the command two.
  if (Dl_info self{}; ::dladdr(reinterpret_cast<void*>(&likely_libraries), &self) != 0) {
    add_below(folder_of(real_path(self.dli_fname)), "../nvidia/*/lib");
    add_below(folder_of(real_path("/proc/self/exe")), "../../nvidia/*/lib");
  }
  for (const std::string& prefix : python_prefixes()) {
    for (const char* folders : {"lib", "lib/python3*/*-packages/nvidia/*/lib"})
      add_below(prefix, folders);
  }
  return libraries;
}

Message describe_first_of(Message libraries) {
  libraries.insert(libraries.begin(), kDescribe);
  return ask_nvrtc_worker(libraries, kLeastSeconds);
}

Message describe_library() {
  if (const std::string named = environment("BROMIDE_NVRTC"); !named.empty()) {
    const Message reply = describe_first_of({named});
    if (reply[0] == kDone) return reply;
    throw CompileError(
        concat("BROMIDE_NVRTC names a library that cannot be loaded: ", reply.back()));
  }
  Message reply = describe_first_of(likely_libraries());
  // Only this process can follow the application's own run path.
  for (const char* name : kLibraryNames) {
    if (reply[0] != kDone) reply = describe_first_of({path_in_this_process(name, 0)});
  }
  if (reply[0] == kDone) return reply;
  throw CompileError(
      "compiling for CUDA needs NVRTC 11.2 or later, and libnvrtc was not found in the CUDA "
      "toolkit, the loader's path or a Python environment. Install the toolkit or NVIDIA's wheel "
      "(pip install nvidia-cuda-nvrtc), or name the library in BROMIDE_NVRTC. Running a bundle "
      "does not need it.");
}

double seconds_for(const Job& job) {
  const std::string text = environment(kSecondsVariable);
  if (text.empty()) return kLeastSeconds + static_cast<double>(job.source.size()) / kBytesASecond;
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (*end == '\0' && seconds > 0) return std::min(seconds, 1e6);
  throw CompileError(
      concat(kSecondsVariable, " is '", text, "'. Give a positive number of seconds."));
}

class Nvrtc : public KernelCompiler {
 public:
  explicit Nvrtc(const Message& description)
      : path_(description.at(1)), version_(std::stoi(description.at(2))) {
    for (size_t i = 3; i < description.size(); ++i)
      capabilities_.push_back(std::stoi(description[i]));
    std::sort(capabilities_.begin(), capabilities_.end());
  }

  std::string identity() const override {
    const FileStatus status = file_status(path_).value_or(FileStatus{});
    return concat("nvrtc ", version_, " ", status.bytes, " ", join(common_options(), " "), " ",
                  environment(kSecondsVariable));
  }

  std::vector<int> capabilities() const override { return capabilities_; }

  Output compile(const Job& job) const override {
    Message request{kCompile, path_, job.source, "--gpu-architecture=" + job.architecture,
                    job.strict_float ? "--fmad=false" : "--fmad=true"};
    for (const std::string& option : common_options()) request.push_back(option);
    Message reply = ask_nvrtc_worker(request, seconds_for(job));
    if (reply[0] == kFailed) compiler_failed("NVRTC", reply[1], reply[2]);
    if (reply[0] == kDone) return {std::move(reply[2]), std::move(reply[1])};
    return compile_plainly(request, seconds_for(job), reply[1]);
  }

 private:
  Output compile_plainly(const Message& request, double seconds, const std::string& setback) const {
    for (const char* option : plainer_options()) {
      Message plainer = request;
      plainer.emplace_back(option);
      Message reply = ask_nvrtc_worker(plainer, seconds);
      if (reply[0] != kDone) continue;
      // A driver that compiled this PTX could meet the same fault, in the application's process.
      return {.binary = reply[2],
              .ptx = reply[2].empty() ? reply[1] : "",
              .warning = concat("NVRTC ", setback, ", so some kernels were compiled with ", option,
                                " and may be slow. ", kCure)};
    }
    throw CompileError(concat("the kernel compiler 'NVRTC' ", setback,
                              ", and did no better without optimising. ", kCure));
  }

  Message common_options() const {
    Message options = {"--std=c++17", "--disable-warnings"};
    if (version_ >= 1204) options.emplace_back("--minimal");
    // NVRTC's own cache would start the driver, which takes longer than most compilations.
    if (version_ >= 1209) options.emplace_back("--no-cache");
    return options;
  }

  std::vector<const char*> plainer_options() const {
    if (version_ >= 1209) return {"--Ofast-compile=min", "--device-debug"};
    return {"--device-debug"};
  }

  std::string path_;
  int version_ = 0;
  std::vector<int> capabilities_;
};

}  // namespace

CompilerHandle nvrtc() {
  static const auto* const instance =
      new CompilerHandle(std::make_shared<Nvrtc>(describe_library()));
  return *instance;
}

}  // namespace bromide::toolchain
