#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "standin.h"

namespace standin {
namespace {

/// The shared library within what compile.sh wrote, if this GPU and driver would take it.
std::string unpack(const char* image) {
  require(image != nullptr && std::strncmp(image, "STANDIN-", 8) == 0, kInvalidImage,
          "the image was not made by the stand-in's compile.sh");
  const char* body = std::strchr(image, '\n');
  char kind[8] = "";
  int capability = 0;
  size_t size = 0;
  require(body != nullptr && std::sscanf(std::string(image, body).c_str(), "STANDIN-%7s %d %zu",
                                         kind, &capability, &size) == 3,
          kInvalidImage, "the image's header is damaged");
  ++body;
  const int64_t device = setting("CAPABILITY", 90);
  require(capability <= device, kNoBinaryForGpu, "");
  if (std::strcmp(kind, "CUBIN") == 0) {
    require(capability / 10 == device / 10, kNoBinaryForGpu, "");
    return {body, size};
  }
  require(setting("VERSION", 13000) >= 13000, kUnsupportedPtx, "");
  require(std::strlen(body) == 2 * size, kInvalidImage, "the PTX is cut or not terminated");
  const auto digit = [](char c) { return c <= '9' ? c - '0' : c - 'A' + 10; };
  std::string bytes(size, '\0');
  for (size_t i = 0; i < size; ++i) {
    bytes[i] = static_cast<char>(digit(body[2 * i]) * 16 + digit(body[2 * i + 1]));
  }
  return bytes;
}

Region loaded_region(const void* inside) {
  Dl_info info{};
  dladdr(inside, &info);
  const auto* header = static_cast<const ElfW(Ehdr)*>(info.dli_fbase);
  Region region{reinterpret_cast<uintptr_t>(header)};
  const auto* segments = reinterpret_cast<const ElfW(Phdr)*>(region.start + header->e_phoff);
  for (int i = 0; i < header->e_phnum; ++i) {
    region.bytes = std::max<size_t>(region.bytes, segments[i].p_vaddr + segments[i].p_memsz);
  }
  return region;
}

}  // namespace

Module::Module(const void* image_bytes) {
  const std::string bytes = unpack(static_cast<const char*>(image_bytes));
  file = memfd_create("standin-module", MFD_CLOEXEC);
  if (write(file, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size())) {
    library = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
  }
  if (library == nullptr) {
    close(file);
    throw Failure{kInvalidImage, "the image cannot be loaded"};
  }
  block = reinterpret_cast<Block* (*)()>(dlsym(library, "standin_block"))();
  image = loaded_region(block);
}

Module::~Module() {
  dlclose(library);
  close(file);
}

Function& Module::function(const std::string& name) {
  const void* kernel = dlsym(library, ("standin_kernel_" + name).c_str());
  require(kernel != nullptr, kNotFound, "");
  return functions.try_emplace(name, Function{this, name, static_cast<const Kernel*>(kernel)})
      .first->second;
}

int max_shared_bytes() {
  const int64_t capability = setting("CAPABILITY", 90);
  if (capability == 90 || capability == 100) return kSharedBytes;
  return 1024 * (capability == 80 ? 163 : capability > 80 ? 99 : 64);
}

}  // namespace standin
