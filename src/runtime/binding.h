// A plan bound to the shapes and scalars of a call: a list of commands, with every buffer placed.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "runtime/arguments.h"
#include "runtime/bundle.h"
#include "runtime/device.h"

namespace bromide::rt {

/// Wrapped memory starts and ends at a multiple of this.
inline constexpr int kWrapAlignment = 16;

/// One value for the host and one for the device.
template <typename T>
struct ByPlace {
  T values[2] = {};
  T& operator[](Place place) { return values[static_cast<int>(place)]; }
  const T& operator[](Place place) const { return values[static_cast<int>(place)]; }
};
inline constexpr Place kPlaces[] = {Place::Host, Place::Device};
inline Place other_place(Place place) { return place == Place::Host ? Place::Device : Place::Host; }

/// The memory that the kernels of one place are given for a buffer.
struct Residence {
  enum class Kind : uint8_t {
    Home,    // the buffer's own, or a constant's
    Mirror,  // the device's copy of a buffer that owns its memory
    Arena,
    Kept,  // see Housing
    Wrapped,
  };
  Kind kind = Kind::Arena;
  bool used = false;
  bool filled = false;   // it needs the argument's contents before the first command
  bool current = false;  // while binding, and so after the last command
  Strides strides{};     // of an argument

  // In the arena.
  int64_t bytes = 0;
  int first = 0, last = 0;  // the launches that it lives through
  int block = 0;
  int64_t offset = 0;
};

/// An argument, a constant or a temporary. They are numbered in that order, and then come
/// the further places of rings.
struct Resource {
  ByPlace<Residence> at;
  bool written = false;
  bool allocated = false;  // of a temporary, while binding
  int lead = 0;            // see Step
  int last_write = 0;      // the launch, while binding
  const std::string* name = nullptr;

  Place newest() const { return at[Place::Device].current ? Place::Device : Place::Host; }
};

struct Command {
  enum class Kind : uint8_t {
    Launches,  // `count` of them from `first`, all at `place`
    Transfer,  // brings the resource `first` to `place`
  };
  Kind kind = Kind::Launches;
  Place place = Place::Host;
  int first = 0, count = 0;
};

struct Access {
  int resource = -1;  // -1 for a scalar
  bool writes = false;
  bool overtakes = false;  // the resource's `lead` applies
};

/// Binding again reuses the vectors, so a call that only changes scalars allocates nothing either.
struct Binding {
  const Plan* plan = nullptr;
  std::vector<Resource> resources;
  std::vector<Command> commands;
  /// Their kernels and their buffers' addresses are filled in when the call runs.
  std::vector<Launch> launches;
  std::vector<int> kernels;  // of each launch, in the plan
  std::vector<LaunchArg> args;
  std::vector<Access> accesses;                          // of each of `args`
  ByPlace<std::vector<int64_t>> blocks;                  // the sizes of the arena's allocations
  std::vector<std::array<Dimension, kMaxRank>> windows;  // the part of each argument that is used

  // What decides how the call is run.
  ByPlace<bool> launches_at;
  bool has_lanes = false;
  int64_t moved_bytes = 0;  // between the host and devices, apart from mirrors

  bool is_mixed() const { return launches_at[Place::Host] && launches_at[Place::Device]; }
  Shape window(int argument, const RawBuffer& buffer) const {
    return {windows[argument].data(), buffer.shape().size()};
  }
  std::span<const Access> accesses_of(const Launch& launch) const {
    return {accesses.data() + (launch.args.data() - args.data()), launch.args.size()};
  }
};

/// Scratch space for binding.
struct BindingScratch {
  std::vector<int64_t> slots;
  std::vector<size_t> arg_counts;
  std::vector<Residence*> order, neighbours;
  std::vector<std::pair<const Residence*, const Residence*>> apart;  // never in one block
  struct Ring {
    int first = -1, size = 1, turn = 0;  // `first` is the resource of its second place
  };
  std::vector<Ring> rings;  // for each temporary
};

/// One of `count` parts of a call. With a count of 1, any plan will do.
struct Strip {
  int index = 0, count = 1;
  const Plan* plan = nullptr;  // the only one to try, if it is set
};

/// Chooses a plan of `target` and binds it. Throws NoSuitablePlan, or RuntimeError for a failed
/// Check. `block_limit` is the largest allocation in each place.
void bind(const Bundle& bundle, const BundleTarget& target, CheckedArguments& arguments,
          ByPlace<int64_t> block_limit, BindingScratch& scratch, Binding& binding,
          const Strip& strip = {});

}  // namespace bromide::rt
