// A target's kernels, loaded unit by unit as they are needed.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "runtime/bundle.h"
#include "runtime/context.h"

namespace bromide::rt {

using Notify = std::function<void(const std::string&)>;

/// How well a target's code suits this machine; greater is better.
struct Fitness {
  enum Level : uint8_t { Unusable, Source, Ptx, Binary };
  Level level = Binary;
  std::string built_for;
  std::string problem;  // if it is unusable

  bool operator<(const Fitness& other) const {
    return level != other.level ? level < other.level : built_for < other.built_for;
  }
};
/// Opens the target's device.
Fitness fitness_of(const BundleTarget& target);

class KernelLibrary {
 public:
  KernelLibrary(const BundleTarget& target, Notify notify);

  /// Sets the kernel of each launch from its index in `plan`, loading units in parallel.
  void resolve(const Plan& plan, std::span<const int> kernels, std::span<Launch> launches);
  /// The conservative plan, if there is one and the device cannot build or fit these launches.
  const Plan* replacement_for(const Plan& plan, std::span<const int> kernels,
                              std::span<Launch> launches);
  /// All units but those that only stand in for others.
  void load_all();

  /// Whether OpenCL binaries wait to be cached. That is done once their kernels have run, as some
  /// drivers finish compiling only then.
  bool has_unsaved_binaries() const { return unsaved_; }
  void save_binaries();

  /// For each unit, what the driver built, or nothing.
  std::vector<std::string> binaries();
  void offer_binaries(std::vector<std::string> binaries);

  int compiled() const { return compiled_; }
  TimeTotal compile_time, load_time;

 private:
  struct LoadedUnit {
    std::unique_ptr<Module> module;
    std::string offered;
    std::string failure;  // why the device's compiler cannot build it
    bool unsaved = false;
  };
  struct Forms {
    std::unique_ptr<Kernel> plain, textured;
    bool lacks_textures = false;
  };

  Forms& forms_of(const Plan& plan, int kernel);
  Kernel& best_form(const Plan& plan, int kernel);
  Kernel& plain_form(const Plan& plan, int kernel);
  std::unique_ptr<Kernel> find_kernel(const KernelInfo& info, std::string_view name);
  void want_unit(const KernelInfo& info, std::vector<int>& missing) const;
  void load(const std::vector<int>& units);
  void load_unit(int index);
  bool load_stored_binary(int index);
  int kernels_in(int unit) const;
  void tell(const std::string& message);

  const BundleTarget& target_;
  Notify notify_;
  std::mutex mutex_, told_mutex_;
  std::vector<LoadedUnit> units_;
  std::vector<std::vector<Forms>> kernels_;  // of each plan
  std::vector<const Plan*> unfit_;
  std::vector<std::string> told_;
  std::atomic<int> compiled_{0};
  std::atomic<bool> unsaved_{false};
};

}  // namespace bromide::rt
