// Turns the commands of a call's parts into the steps of a flow, each after the steps whose memory
// it uses.
#pragma once

#include "runtime/flow.h"

namespace bromide::rt {

class Router {
 public:
  Router(Flow& flow, Context& device) : flow_(flow), device_(device) {}

  void start(const CheckedArguments& arguments, int ring);
  /// An input that all parts share.
  void add_kept(int argument, Place place, const Placement& kept);
  /// `turn` says which of the ring's arenas it has. `addresses` are those of its resources'
  /// windows.
  void add_part(Part& part, int turn, std::span<const ByPlace<Address>> addresses, bool replays);

 private:
  /// What has been done to one piece of memory.
  struct Usage {
    Clock read, written;
    bool touched = false, is_read = false;
    std::vector<Clock> earlier_reads;  // of each earlier write, for writes that overtake
  };

  Usage& usage(int resource, Place place);
  Usage& home_usage(int argument);
  static void reset(Usage& usage, const Clock& written);
  Clock start_of(const Memory* memory) const;
  Clock prerequisites(const Access& access, Place place);
  void note(const Access& access, Place place, const Clock& end);

  Placement placement(int resource, Place place) const;
  Placement home_window(int argument) const;
  Clock copy_argument(int argument, const Placement& to, const Placement& from, Shape shape,
                      const Clock& after);
  void copy(int resource, const Placement& to, Usage& target, const Placement& from, Usage& source);
  void add_transfer(const Command& command);
  void add_launches(const Command& command, Replayer* replayer);

  Flow& flow_;
  Context& device_;
  const CheckedArguments* arguments_ = nullptr;
  Clock fence_;
  std::vector<Clock> turns_;          // the end of the last part in each arena
  std::vector<ByPlace<Clock>> kept_;  // for each argument

  // Of the part being added.
  Binding* binding_ = nullptr;
  std::span<const ByPlace<Address>> addresses_;
  std::vector<ByPlace<Usage>> usages_;
  std::vector<Usage> homes_;
  Clock start_, end_;
};

/// From an argument's mins to those of its window.
int64_t window_offset(const RawBuffer& buffer, Shape window, const Strides& strides);
/// Where the window's own elements are.
Placement home_of_window(const RawBuffer& buffer, Shape window);

}  // namespace bromide::rt
