#include "toolchain/nvrtc_service.h"

#include <dlfcn.h>
#include <sys/socket.h>

#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>

namespace bromide::toolchain {
namespace {

/// It is never closed, so opening it again costs nothing.
class Library {
 public:
  explicit Library(const std::string& name) : handle_(::dlopen(name.c_str(), RTLD_LAZY)) {
    if (handle_ == nullptr) throw std::runtime_error(::dlerror());
    int major = 0;
    int minor = 0;
    call("nvrtcVersion", &major, &minor);
    version_ = 100 * major + minor;
    Dl_info info{};
    char real[PATH_MAX];
    const bool is_known = ::dladdr(::dlsym(handle_, "nvrtcVersion"), &info) != 0 &&
                          ::realpath(info.dli_fname, real) != nullptr;
    path_ = is_known ? real : name;
    // NVRTC loads its built-ins by name alone, which fails outside the loader's path unless they
    // are loaded already.
    const std::string builtins = path_.substr(0, path_.rfind('/') + 1) + "libnvrtc-builtins.so." +
                                 std::to_string(major) + "." + std::to_string(minor);
    ::dlopen(builtins.c_str(), RTLD_LAZY);
  }

  Message describe() const {
    int count = 0;
    call("nvrtcGetNumSupportedArchs", &count);
    std::vector<int> capabilities(count);
    call("nvrtcGetSupportedArchs", capabilities.data());
    Message reply{kDone, path_, std::to_string(version_)};
    for (const int capability : capabilities) reply.push_back(std::to_string(capability));
    return reply;
  }

  Message compile(const std::string& source, const std::vector<const char*>& options) const {
    const Program program(*this, source);
    if (const int status = try_call("nvrtcCompileProgram", program.handle,
                                    static_cast<int>(options.size()), options.data())) {
      return {kFailed, "failed with " + name_of(status), text_of(program, "nvrtcGetProgramLog")};
    }
    return {kDone, text_of(program, "nvrtcGetPTX"), bytes_of(program, "nvrtcGetCUBIN")};
  }

 private:
  struct Program {
    Program(const Library& owner, const std::string& source) : owner(owner) {
      owner.call("nvrtcCreateProgram", &handle, source.c_str(), "kernels.cu", 0, nullptr, nullptr);
    }
    ~Program() { owner.try_call("nvrtcDestroyProgram", &handle); }

    const Library& owner;
    void* handle = nullptr;
  };

  template <typename... Args>
  int try_call(const char* name, Args... args) const {
    constexpr int kInternalError = 11;
    const auto function = reinterpret_cast<int (*)(Args...)>(::dlsym(handle_, name));
    return function != nullptr ? function(args...) : kInternalError;
  }

  template <typename... Args>
  void call(const std::string& name, Args... args) const {
    if (const int status = try_call(name.c_str(), args...)) {
      throw std::runtime_error(name + " failed with " + name_of(status) +
                               ". Bromide needs the NVRTC of CUDA 11.2 or later.");
    }
  }

  std::string name_of(int status) const {
    const auto name =
        reinterpret_cast<const char* (*)(int)>(::dlsym(handle_, "nvrtcGetErrorString"));
    return name != nullptr ? name(status) : "error " + std::to_string(status);
  }

  std::string bytes_of(const Program& program, const std::string& getter) const {
    size_t size = 0;
    call(getter + "Size", program.handle, &size);
    std::string bytes(size, '\0');
    if (size > 0) call(getter, program.handle, bytes.data());
    return bytes;
  }

  std::string text_of(const Program& program, const std::string& getter) const {
    std::string text = bytes_of(program, getter);
    if (text.ends_with('\0')) text.pop_back();
    return text;
  }

  void* handle_;
  int version_ = 0;
  std::string path_;
};

bool receive_bytes(int socket, void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = ::recv(socket, static_cast<char*>(bytes) + done, size - done, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) done += static_cast<size_t>(count);
  }
  return true;
}

}  // namespace

Message serve_nvrtc(const Message& request) {
  try {
    if (request.at(0) == kCompile) {
      std::vector<const char*> options;
      for (size_t i = 3; i < request.size(); ++i) options.push_back(request[i].c_str());
      return Library(request.at(1)).compile(request.at(2), options);
    }
    size_t first = 1;
    while (first + 1 < request.size() && ::dlopen(request[first].c_str(), RTLD_LAZY) == nullptr)
      ++first;
    return Library(request.at(first)).describe();
  } catch (const std::exception& error) {
    return {kFailed, "could not be used", error.what()};
  }
}

bool send_message(int socket, const Message& message) {
  std::string bytes;
  const auto add_number = [&](uint64_t number) {
    bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
  };
  add_number(message.size());
  for (const std::string& part : message) {
    add_number(part.size());
    bytes += part;
  }
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = ::send(socket, bytes.data() + done, bytes.size() - done, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) done += static_cast<size_t>(count);
  }
  return true;
}

std::optional<Message> receive_message(int socket) {
  uint64_t parts = 0;
  if (!receive_bytes(socket, &parts, sizeof parts)) return std::nullopt;
  Message message(parts);
  for (std::string& part : message) {
    uint64_t size = 0;
    if (!receive_bytes(socket, &size, sizeof size)) return std::nullopt;
    part.resize(size);
    if (!receive_bytes(socket, part.data(), size)) return std::nullopt;
  }
  return message;
}

}  // namespace bromide::toolchain
