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
  if (home != (place == Place::Host ? Backend::Cpu : backend)) return std::nullopt;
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
         BindingScratch& scratch, Binding& binding)
      : bundle_(bundle),
        backend_(backend),
        plan_(plan),
        arguments_(arguments),
        scratch_(scratch),
        binding_(binding),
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
    for (int i = 0; i < first_constant_; ++i) {
      if (arguments_.buffers[i] != nullptr) house_argument(i);
    }
    for (int i = first_constant_; i < first_temporary_; ++i) {
      for (const Place place : kPlaces)
        binding_.resources[i].at[place].kind = Residence::Kind::Home;
    }
  }

  void house_argument(int index) {
    const RawBuffer& buffer = *arguments_.buffers[index];
    const Layout& layout = plan_.layouts[index];
    const int element_bytes = buffer.type().bytes();
    binding_.resources[index].name = &bundle_.arguments[index].name;
    for (const Place place : kPlaces) {
      Residence& residence = binding_.resources[index].at[place];
      if (const auto strides = strides_at_home(buffer, layout, place, backend_)) {
        residence.kind = Residence::Kind::Home;
        residence.strides = *strides;
      } else {
        const bool device = place == Place::Device;
        const bool owned = Storage::of(buffer).kind() == Storage::Kind::Owned;
        residence.kind = device && owned ? Residence::Kind::Mirror : Residence::Kind::Arena;
        residence.strides =
            strides_for_copy(layout, device ? layout.alignment : 1, buffer.shape(), element_bytes);
        residence.bytes = byte_range(buffer.shape(), residence.strides, element_bytes).size();
      }
      arguments_.values[index].strides[static_cast<int>(place)] = residence.strides;
    }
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

  Resource& temporary(int index) { return binding_.resources[first_temporary_ + index]; }

  /// A temporary that a loop allocates many times keeps one place, of the largest size.
  void allocate(const Step& step) {
    Resource& resource = temporary(step.index);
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
    binding_.launches.push_back(launch);
    binding_.kernels.push_back(step.index);
    scratch_.arg_counts.push_back(step.args.size());
  }

  void add_argument(const KernelArg& arg, Place place) {
    LaunchArg& out = binding_.args.emplace_back();
    Access& access = binding_.accesses.emplace_back();
    if (arg.is_buffer()) {
      const int first = arg.buffer.kind == BufferRef::Kind::Argument   ? 0
                        : arg.buffer.kind == BufferRef::Kind::Constant ? first_constant_
                                                                       : first_temporary_;
      access = {first + arg.buffer.index, arg.kind != KernelArg::Kind::Read};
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
      binding_.commands.push_back({Command::Kind::Transfer, place, index, 0});
    } else if (!here.current && kind != KernelArg::Kind::Write) {
      here.filled = true;
    }
    here.current = true;
    if (writes) {
      resource.written = true;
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
        binding_.resources[i].at[place].first = 0;
        binding_.resources[i].at[place].last = now();
      }
    }
  }

  const Bundle& bundle_;
  Backend backend_;
  const Plan& plan_;
  CheckedArguments& arguments_;
  BindingScratch& scratch_;
  Binding& binding_;
  int first_constant_, first_temporary_;
  int64_t steps_ = 0;
  const Step* failed_ = nullptr;
};

}  // namespace

void bind(const Bundle& bundle, const BundleTarget& target, CheckedArguments& arguments,
          ByPlace<int64_t> block_limit, BindingScratch& scratch, Binding& binding) {
  size_t untried = target.plans.size();
  std::string reason;
  for (const bool as_they_are : {true, false}) {
    for (const Plan& plan : target.plans) {
      if (has_layouts(plan, arguments, target.backend) != as_they_are) continue;
      Binder binder(bundle, target.backend, plan, arguments, scratch, binding);
      const Step* failed = binder.bind();
      if (failed == nullptr) return place_in_arenas(binding, block_limit, scratch);
      if (--untried == 0) reason = binder.message(*failed);
    }
  }
  throw NoSuitablePlan(concat("'", bundle.name, "' was not compiled for these arguments",
                              reason.empty() ? "" : ": ", reason));
}

}  // namespace bromide::rt
