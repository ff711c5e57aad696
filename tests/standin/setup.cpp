#include "standin/setup.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

namespace standin {

std::vector<std::string> environment() {
  return {"BROMIDE_CUDA_DRIVER=" STANDIN_DRIVER,
          "BROMIDE_CUDA_COMPILER='" STANDIN_FOLDER "/compile.sh' '" STANDIN_CXX "' '" STANDIN_FOLDER
          "/shim.h'"};
}

void enable() {
  for (const std::string& entry : environment()) {
    const size_t equals = entry.find('=');
    setenv(entry.substr(0, equals).c_str(), entry.c_str() + equals + 1, 1);
  }
}

bool is_preferred() {
  const char* chosen = std::getenv("BROMIDE_TEST_CUDA");
  if (chosen != nullptr) return std::string(chosen) == "standin";
  return access("/dev/nvidiactl", F_OK) != 0;
}

int call_count(const char* function) {
  static void* const library = dlopen(STANDIN_DRIVER, RTLD_NOW);
  return reinterpret_cast<int (*)(const char*)>(dlsym(library, "standin_call_count"))(function);
}

}  // namespace standin
