#include "plugins/registry.h"

#include <bromide/error.h>
#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "support/files.h"
#include "support/text.h"

extern "C" int bromide_autoschedule_root(const bromide_schedule_request* request);

namespace bromide::plugins {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, bromide_autoscheduler> by_name{{"root", &bromide_autoschedule_root}};
};

Registry& registry() {
  static Registry instance;
  return instance;
}

std::string lowered(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

bool means_our_own(const std::string& name) {
  constexpr std::string_view kNames[] = {"",       "bromide",      "adams2019", "anderson2021",
                                         "li2018", "mullapudi2016"};
  return std::ranges::count(kNames, name) != 0;
}

bool is_path(const std::string& choice) {
  return choice.find('/') != std::string::npos || choice.ends_with(".so");
}

std::string name_of(const std::string& library) {
  std::string name = lowered(file_name_of(library));
  name.resize(std::min(name.find(".so"), name.size()));
  for (const std::string_view prefix : {"lib", "autoschedule_"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  return name;
}

bromide_autoscheduler entry_point_of(const std::string& library) {
  // As in Halide, a bare stem is looked for on the library path.
  const std::string path = !is_path(library)      ? concat("lib", library, ".so")
                           : file_exists(library) ? real_path(library)
                                                  : library;
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr)
    throw CompileError(concat("the autoscheduler '", library, "' cannot be loaded: ", dlerror()));
  if (void* entry = dlsym(handle, "bromide_autoschedule"))
    return reinterpret_cast<bromide_autoscheduler>(entry);
  dlclose(handle);
  throw CompileError(concat("'", library,
                            "' is no autoscheduler: it must export bromide_autoschedule, as "
                            "bromide/autoscheduler.h declares it."));
}

}  // namespace

std::string load(const std::string& library) {
  const std::string name = name_of(library);
  if (means_our_own(name)) return name;
  const bromide_autoscheduler entry = entry_point_of(library);
  const std::lock_guard lock(registry().mutex);
  registry().by_name[name] = entry;
  return name;
}

bromide_autoscheduler find(const std::string& choice) {
  if (is_path(choice)) return entry_point_of(choice);
  const std::string name = lowered(choice);
  if (means_our_own(name)) return nullptr;
  const std::lock_guard lock(registry().mutex);
  const auto& known = registry().by_name;
  if (const auto found = known.find(name); found != known.end()) return found->second;
  throw CompileError(concat("there is no autoscheduler '", choice, "'. Choose bromide, ",
                            join(known, ", ", [](const auto& entry) { return entry.first; }),
                            ", or give the path of a plug-in."));
}

}  // namespace bromide::plugins
