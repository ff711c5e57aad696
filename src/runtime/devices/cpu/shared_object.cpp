#include "runtime/devices/cpu/shared_object.h"

#include <bromide/error.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "support/descriptor.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

constexpr int kLoadFlags = RTLD_NOW | RTLD_LOCAL;

void* load_from_memory(std::string_view bytes) {
  constexpr unsigned kCloseOnExec = 1;
  const Descriptor file(static_cast<int>(syscall(SYS_memfd_create, "bromide", kCloseOnExec)));
  if (!file || !file.write_all(bytes)) return nullptr;

  // dlopen knows a library by its path, and descriptor numbers recur. Spelling the content's hash
  // in steps that lead nowhere makes the path unique, so no descriptor has to stay open.
  std::string path = "/proc/self/fd";
  const uint64_t hash = hash_bytes(bytes);
  for (int bit = 0; bit < 64; ++bit) path += (hash >> bit & 1) != 0 ? "/." : "//";
  return dlopen(concat(path, "/", file.get()).c_str(), kLoadFlags);
}

void* load_from_file(std::string_view bytes) {
  const TemporaryFolder folder;
  const std::string path = folder.file(content_digest(bytes) + ".so");
  write_file_atomically(path, bytes, Durability::Unsynced);
  void* handle = dlopen(path.c_str(), kLoadFlags);
  if (handle == nullptr) throw RuntimeError(concat("CPU code cannot be loaded: ", dlerror()));
  return handle;
}

}  // namespace

SharedObject::SharedObject(std::string_view bytes) : handle_(load_from_memory(bytes)) {
  if (handle_ == nullptr) handle_ = load_from_file(bytes);
}

SharedObject::~SharedObject() { dlclose(handle_); }

void* SharedObject::symbol(const std::string& name) const { return dlsym(handle_, name.c_str()); }

}  // namespace bromide::rt
