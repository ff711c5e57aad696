#include "runtime/binding.h"

#include <bromide/error.h>

#include <algorithm>

#include "runtime/arena.h"
#include "runtime/jit.h"
#include "runtime/layout.h"
#include "runtime/storage.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

constexpr size_t kMaxLaunches = size_t{1} << 21;
constexpr int64_t kMaxSteps = int64_t{1} << 28;
constexpr int64_t kMaxBlocks = int64_t{1} << 48;

[[noreturn]] void refuse_plan(std::string_view fault) {
  throw RuntimeError(concat("the plan is faulty: ", fault, "; compile the pipeline again"));
}

/// The strides for kernels in `place` that use the buffer's own memory, if they can.
std::optional<Strides> strides_at_home(const RawBuffer& buffer, const Layout& layout, Place place,
                                       Backend backend) {
  const Backend home = Storage::of(buffer).backend();
  if (Storage::of(buffer).remote() != nullptr ||
      home != (place == Place::Host ? Backend::Cpu : backend))
    return std::nullopt;
  return strides_in_place(layout, place == Place::Host ? 1 : layout.alignment, buffer.shape(),
                          buffer.type().bytes(), Storage::address_bits(buffer));
}

bool has_layouts(const Plan& plan, const CheckedArguments& arguments, Backend backend) {
  for (size_t i = 0; i < arguments.buffers.size(); ++i) {
    const RawBuffer* buffer = arguments.buffers[i];
    if (buffer == nullptr) continue;
    const bool fits =
        Storage::of(*buffer).kind() == Storage::Kind::LentDevice
            ? strides_at_home(*buffer, plan.layouts[i], Place::Device, backend).has_value()
            : is_packed_as(plan.layouts[i], buffer->shape());
    if (!fits) return false;
  }
  return true;
}

class Binder {
 public:
  Binder(const Bundle& bundle, Backend backend, const Plan& plan, CheckedArguments& arguments,
         BindingScratch& scratch, Binding& binding, const Strip& strip)
      : bundle_(bundle),
        backend_(backend),
        plan_(plan),
        arguments_(arguments),
        scratch_(scratch),
        binding_(binding),
        strip_(strip),
        first_constant_(static_cast<int>(bundle.arguments.size())),
        first_temporary_(first_constant_ + static_cast<int>(bundle.constants.size())) {}

  /// Returns the Assume step that failed, or null.
  const Step* bind() {
    start();
    if (!run(plan_.steps)) return failed_;
    finish();
    return nullptr;
  }

  std::string message(const Step& step) const {
    std::string text;
    for (size_t i = 0; i < step.message.size(); ++i) {
      text += step.message[i];
      if (i >= step.details.size()) continue;
      const int64_t detail = value(step.details[i]);
      const bool real = i < step.real_details.size() && step.real_details[i];
      text += real ? concat(as_real(detail)) : concat(detail);
    }
    return text;
  }

 private:
  int64_t value(Slot slot, int64_t otherwise = 0) const {
    return slot == kNoSlot ? otherwise : scratch_.slots[slot];
  }
  int now() const { return static_cast<int>(binding_.launches.size()); }

  void start() {
    scratch_.slots.assign(static_cast<size_t>(plan_.slots), 0);
    scratch_.arg_counts.clear();
    binding_.plan = &plan_;
    binding_.resources.assign(static_cast<size_t>(first_temporary_) + plan_.temporaries,
                              Resource());
    binding_.commands.clear();
    binding_.launches.clear();
    binding_.kernels.clear();
    binding_.args.clear();
    binding_.accesses.clear();
    binding_.windows.resize(static_cast<size_t>(first_constant_));
    binding_.launches_at = {};
    binding_.has_lanes = false;
    binding_.moved_bytes = 0;
    scratch_.rings.assign(static_cast<size_t>(plan_.temporaries), {});
    for (int i = 0; i < first_constant_; ++i) {
      if (arguments_.buffers[i] == nullptr) continue;
      const Shape shape = arguments_.buffers[i]->shape();
      std::copy(shape.begin(), shape.end(), binding_.windows[i].begin());
      house_argument(i);
      if (!plan_.cuts.empty() && bundle_.arguments[i].kind == ArgumentInfo::Kind::Output)
        cut_output(i);
    }
    for (int i = first_constant_; i < first_temporary_; ++i) {
      for (const Place place : kPlaces)
        binding_.resources[i].at[place].kind = Residence::Kind::Home;
    }
  }

  /// The last strip takes the rows that fill no granule, so that none is too thin for its tiles.
  void cut_output(int index) {
    ArgumentValue& output = arguments_.values[index];
    const int extent = output.shape[plan_.cuts[index]].extent;
    const auto border = [&](int64_t strip) {
      if (strip == strip_.count) return extent;
      return static_cast<int>(extent / kStripGranule * strip / strip_.count) * kStripGranule;
    };
    output.strip_first = border(strip_.index);
    output.strip_extent = border(strip_.index + 1) - output.strip_first;
  }

  std::optional<Strides> strides_if_wrapped(const RawBuffer& buffer, const Layout& layout) const {
    const auto on_host = [](const KernelInfo& kernel) { return kernel.place == Place::Host; };
    if (layout.alignment > kWrapAlignment ||
        std::any_of(plan_.kernels.begin(), plan_.kernels.end(), on_host)) {
      return std::nullopt;
    }
    return strides_in_place(layout, layout.alignment, buffer.shape(), buffer.type().bytes(),
                            Storage::address_bits(buffer));
  }

  void house_argument(int index) {
    using Kind = Residence::Kind;
    const RawBuffer& buffer = *arguments_.buffers[index];
    const Layout& layout = plan_.layouts[index];
    const Housing housing = arguments_.housing[index];
    const int element_bytes = buffer.type().bytes();
    binding_.resources[index].name = &bundle_.arguments[index].name;
    for (const Place place : kPlaces) {
      Residence& residence = binding_.resources[index].at[place];
      const bool device = place == Place::Device;
      std::optional<Strides> strides = strides_at_home(buffer, layout, place, backend_);
      residence.kind = Kind::Home;
      if (!strides && device && housing == Housing::Wrapped) {
        strides = strides_if_wrapped(buffer, layout);
        residence.kind = Kind::Wrapped;
      }
      if (!strides) {
        const bool owned = Storage::of(buffer).kind() == Storage::Kind::Owned;
        residence.kind = housing == Housing::Kept                       ? Kind::Kept
                         : device && owned && housing == Housing::Usual ? Kind::Mirror
                                                                        : Kind::Arena;
        const Shape shape =
            residence.kind == Kind::Arena ? binding_.window(index, buffer) : buffer.shape();
        strides = strides_for_copy(layout, device ? layout.alignment : 1, shape, element_bytes);
        residence.bytes = byte_range(shape, *strides, element_bytes).size();
      }
      arguments_.values[index].strides[static_cast<int>(place)] = residence.strides = *strides;
    }
  }

  void set_window(const Step& step) {
    const Shape whole = arguments_.buffers[step.index]->shape();
    for (size_t d = 0; d < whole.size(); ++d) {
      const int64_t min = value(step.details[2 * d]), extent = value(step.details[2 * d + 1]);
      // One that lies outside is of a call that a Check is about to refuse.
      const bool inside = extent > 0 && min >= whole[d].min && extent <= whole[d].extent &&
                          min - whole[d].min <= whole[d].extent - extent;
      binding_.windows[step.index][d].min = inside ? static_cast<int32_t>(min) : whole[d].min;
      binding_.windows[step.index][d].extent = inside ? static_cast<int32_t>(extent) : 0;
    }
    house_argument(step.index);
  }

  void count_step() {
    if (++steps_ <= kMaxSteps && binding_.launches.size() <= kMaxLaunches) return;
    throw RuntimeError(concat("the call needs over ", kMaxLaunches, " launches or ", kMaxSteps,
                              " steps on the host; schedule its loops inside kernels"));
  }

  /// False if an Assume step fails.
  bool run(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      count_step();
      switch (step.kind) {
        case Step::Kind::Compute: evaluate(step.code, arguments_.values, scratch_.slots); break;
        case Step::Kind::Assume:
          if (value(step.value) != 0) break;
          failed_ = &step;
          return false;
        case Step::Kind::Check:
          if (value(step.value) == 0) throw RuntimeError(message(step));
          break;
        case Step::Kind::Allocate: allocate(step); break;
        case Step::Kind::Release: temporary(step.index).allocated = false; break;
        case Step::Kind::Launch: launch(step); break;
        case Step::Kind::Window: set_window(step); break;
        case Step::Kind::Loop:
          for (int64_t i = 0, count = value(step.value); i < count; ++i) {
            count_step();
            scratch_.slots[step.index] = i;
            if (!run(step.body)) return false;
          }
          break;
        case Step::Kind::Branch:
          if (!run(value(step.value) != 0 ? step.body : step.otherwise)) return false;
          break;
      }
    }
    return true;
  }

  int resource_of_temporary(int index) const {
    const BindingScratch::Ring& ring = scratch_.rings[index];
    return ring.turn == 0 ? first_temporary_ + index : ring.first + ring.turn - 1;
  }
  Resource& temporary(int index) { return binding_.resources[resource_of_temporary(index)]; }

  /// A temporary that a loop allocates many times keeps its places, of the largest size.
  void allocate(const Step& step) {
    BindingScratch::Ring& ring = scratch_.rings[step.index];
    if (step.ring > 1 && ring.first < 0) {
      ring = {static_cast<int>(binding_.resources.size()), step.ring};
      binding_.resources.resize(binding_.resources.size() + step.ring - 1);
    }
    ring.turn = (ring.turn + 1) % ring.size;
    Resource& resource = temporary(step.index);
    resource.lead = step.lead;
    resource.allocated = true;
    resource.written = false;
    if (!step.message.empty()) resource.name = &step.message[0];
    for (const Place place : kPlaces) {
      resource.at[place].bytes = std::max(resource.at[place].bytes, value(step.value));
      resource.at[place].current = false;
    }
  }

  void launch(const Step& step) {
    Launch launch;
    int64_t blocks = 1;
    for (int axis = 0; axis < 3; ++axis) {
      launch.grid[axis] = value(step.grid[axis], 1);
      if (launch.grid[axis] <= 0) return;
    }
    const KernelInfo& kernel = plan_.kernels[step.index];
    for (const int64_t count : launch.grid) {
      if (__builtin_mul_overflow(blocks, count, &blocks) || blocks > kMaxBlocks) {
        throw RuntimeError(concat("the kernel '", kernel.label, "' would have too many blocks"));
      }
    }
    launch.shared_bytes = std::max<int64_t>(value(step.shared_bytes), 0);
    if (kernel.place == Place::Device && backend_ == Backend::Cpu) {
      refuse_plan("a CPU target has a device kernel");
    }
    for (const KernelArg& arg : step.args) add_argument(arg, kernel.place);

    std::vector<Command>& commands = binding_.commands;
    if (commands.empty() || commands.back().kind != Command::Kind::Launches ||
        commands.back().place != kernel.place) {
      commands.push_back({Command::Kind::Launches, kernel.place, now(), 0});
    }
    ++commands.back().count;
    binding_.launches_at[kernel.place] = true;
    binding_.has_lanes = binding_.has_lanes || kernel.lane > 0;
    binding_.launches.push_back(launch);
    binding_.kernels.push_back(step.index);
    scratch_.arg_counts.push_back(step.args.size());
  }

  void add_argument(const KernelArg& arg, Place place) {
    LaunchArg& out = binding_.args.emplace_back();
    Access& access = binding_.accesses.emplace_back();
    if (arg.is_buffer()) {
      const int index = arg.buffer.index;
      access.resource = arg.buffer.kind == BufferRef::Kind::Argument ? index
                        : arg.buffer.kind == BufferRef::Kind::Constant
                            ? first_constant_ + index
                            : resource_of_temporary(index);
      access.writes = arg.kind != KernelArg::Kind::Read;
      access.overtakes = binding_.resources[access.resource].written;
      return use(access.resource, arg.kind, place);
    }
    const int64_t bits = value(arg.value);
    const bool narrow = arg.kind == KernelArg::Kind::I32 || arg.kind == KernelArg::Kind::F32;
    out.scalar_bytes = narrow ? 4 : 8;
    out.bits = arg.kind == KernelArg::Kind::F32
                   ? std::bit_cast<uint32_t>(static_cast<float>(as_real(bits)))
                   : static_cast<uint64_t>(bits);
  }

  void touch(Residence& residence) {
    if (!residence.used) residence.first = now();
    residence.used = true;
    residence.last = now();
  }

  /// So that a download need not wait for the launches after the one whose result it fetches.
  void end_command_at(int launch) {
    std::vector<Command>& commands = binding_.commands;
    auto at = commands.end() - 1;
    while (at->kind != Command::Kind::Launches || at->first > launch) --at;
    const Command rest{at->kind, at->place, launch + 1, at->first + at->count - launch - 1};
    at->count -= rest.count;
    if (rest.count > 0) commands.insert(at + 1, rest);
  }

  /// Sees to it that the resource is current at `place`, unless the launch is the first to set it.
  void use(int index, KernelArg::Kind kind, Place place) {
    Resource& resource = binding_.resources[index];
    const bool writes = kind != KernelArg::Kind::Read;
    if (index >= first_temporary_ && !resource.allocated) {
      refuse_plan("a temporary is used outside its lifetime");
    }
    if (writes && index < first_temporary_ &&
        (index >= first_constant_ || bundle_.arguments[index].kind != ArgumentInfo::Kind::Output)) {
      refuse_plan("a kernel writes to an input");
    }

    Residence &here = resource.at[place], &there = resource.at[other_place(place)];
    touch(here);
    if (!here.current && resource.written) {
      touch(there);
      if (place == Place::Host) end_command_at(resource.last_write);
      binding_.moved_bytes += std::max(here.bytes, there.bytes);
      binding_.commands.push_back({Command::Kind::Transfer, place, index, 0});
    } else if (!here.current && kind != KernelArg::Kind::Write) {
      here.filled = true;
    }
    here.current = true;
    if (writes) {
      resource.written = true;
      resource.last_write = now();
      there.current = false;
    }
  }

  void finish() {
    const LaunchArg* next = binding_.args.data();
    for (size_t i = 0; i < binding_.launches.size(); ++i) {
      binding_.launches[i].args = {next, scratch_.arg_counts[i]};
      next += scratch_.arg_counts[i];
    }
    // Arguments are copied in before the first launch and out after the last. Benchmarks repeat the
    // launches alone, so inputs too must last to the end.
    for (int i = 0; i < first_constant_; ++i) {
      for (const Place place : kPlaces) {
        Residence& residence = binding_.resources[i].at[place];
        residence.first = 0;
        residence.last = now();
        if (!residence.used) continue;
        const Storage& storage = Storage::of(*arguments_.buffers[i]);
        const bool crosses = place == Place::Device ? storage.is_on_host() : !storage.is_on_host();
        if (residence.kind == Residence::Kind::Arena && crosses)
          binding_.moved_bytes += residence.bytes;
      }
    }
  }

  const Bundle& bundle_;
  Backend backend_;
  const Plan& plan_;
  CheckedArguments& arguments_;
  BindingScratch& scratch_;
  Binding& binding_;
  const Strip& strip_;
  int first_constant_, first_temporary_;
  int64_t steps_ = 0;
  const Step* failed_ = nullptr;
};

}  // namespace

void bind(const Bundle& bundle, const BundleTarget& target, CheckedArguments& arguments,
          ByPlace<int64_t> block_limit, BindingScratch& scratch, Binding& binding,
          const Strip& strip) {
  const auto is_usual = [](const Plan& plan) { return !plan.is_conservative; };
  auto untried = std::count_if(target.plans.begin(), target.plans.end(), is_usual);
  std::string reason;
  for (const bool as_they_are : {true, false}) {
    for (const Plan& plan : target.plans) {
      if (strip.plan != nullptr ? strip.plan != &plan : !is_usual(plan)) continue;
      if (strip.count > 1 && plan.cuts.empty()) continue;
      if (has_layouts(plan, arguments, target.backend) != as_they_are) continue;
      Binder binder(bundle, target.backend, plan, arguments, scratch, binding, strip);
      const Step* failed = binder.bind();
      if (failed == nullptr) return place_in_arenas(binding, block_limit, scratch);
      if (--untried == 0) reason = binder.message(*failed);
    }
  }
  throw NoSuitablePlan(concat("'", bundle.name, "' was not compiled for these arguments",
                              reason.empty() ? "" : ": ", reason));
}

}  // namespace bromide::rt
