#include <bromide/error.h>

#include <algorithm>
#include <bit>

#include "runtime/bundle_file.h"
#include "runtime/bundle_file_header.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

// Far above real use. They bound what binding allocates before it has run a step.
constexpr int kMaxSlots = 1 << 22;
constexpr int kMaxTemporaries = 1 << 20;
constexpr int kMaxBufferRank = 16;
constexpr int kMaxThreads = 1 << 16;
constexpr int kMaxAlignment = 4096;

[[noreturn]] void refuse(const char* what) { throw Error(concat("it has ", what)); }

void require(bool holds, const char* otherwise) {
  if (!holds) refuse(otherwise);
}

bool in_range(int64_t index, size_t count) {
  return index >= 0 && static_cast<uint64_t>(index) < count;
}

bool is_scalar_type(Type type) {
  const int bits = type.bits();
  if (type.lanes() != 1) return false;
  switch (type.code()) {
    case Type::UInt: return bits == 1 || bits == 8 || bits == 16 || bits == 32 || bits == 64;
    case Type::Int: return bits == 8 || bits == 16 || bits == 32 || bits == 64;
    case Type::Float: return bits == 16 || bits == 32 || bits == 64;
    case Type::BFloat: return bits == 16;
    case Type::Handle: return bits == 64;
  }
  return false;
}

bool is_identifier(const std::string& name) {
  return !name.empty() && std::all_of(name.begin(), name.end(), [](char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  });
}

int operand_count(Opcode opcode) {
  if (opcode == Opcode::Select) return 3;
  if (opcode == Opcode::Pow || (opcode >= Opcode::Add && opcode <= Opcode::ShiftRight)) return 2;
  return 1;
}

/// Checks code that uses one register file.
class CodeVerifier {
 public:
  CodeVerifier(const Bundle& bundle, int slots) : bundle_(bundle), slots_(slots) {
    require(slots >= 0 && slots <= kMaxSlots, "too many slots");
  }

  void slot(Slot index) const { require(index >= 0 && index < slots_, "a slot out of range"); }
  void optional_slot(Slot index) const {
    if (index != kNoSlot) slot(index);
  }

  const ArgumentInfo& argument(int64_t index, bool is_buffer) const {
    require(in_range(index, bundle_.arguments.size()), "an argument number out of range");
    const ArgumentInfo& info = bundle_.arguments[static_cast<size_t>(index)];
    require((info.kind != ArgumentInfo::Kind::Scalar) == is_buffer,
            "a scalar used as a buffer, or the reverse");
    return info;
  }

  void code(const std::vector<Instruction>& instructions) const {
    for (const Instruction& instruction : instructions) check(instruction);
  }

 private:
  void check(const Instruction& i) const {
    require(i.opcode <= Opcode::StripExtent, "an unknown opcode");
    slot(i.result);
    const bool computes = i.opcode >= Opcode::Convert && i.opcode <= Opcode::Pow;
    for (const Type type : {i.type, i.operand_type}) {
      require(is_scalar_type(type) || (!computes && type == Type()), "an invalid type");
    }
    optional_slot(i.b);
    optional_slot(i.c);
    if (computes) {
      const Slot operands[] = {i.a, i.b, i.c};
      for (int k = 0; k < operand_count(i.opcode); ++k) slot(operands[k]);
    } else if (i.opcode >= Opcode::Min) {
      require(in_range(i.a, argument(i.literal, true).rank), "a dimension out of range");
    } else {
      optional_slot(i.a);
      if (i.opcode == Opcode::Scalar) argument(i.literal, false);
    }
  }

  const Bundle& bundle_;
  int slots_;
};

class PlanVerifier : CodeVerifier {
 public:
  PlanVerifier(const Bundle& bundle, const BundleTarget& target, const Plan& plan)
      : CodeVerifier(bundle, plan.slots), bundle_(bundle), target_(target), plan_(plan) {}

  void run() const {
    require(plan_.temporaries >= 0 && plan_.temporaries <= kMaxTemporaries, "too many temporaries");
    require(plan_.layouts.size() == bundle_.arguments.size(), "the wrong number of layouts");
    for (size_t i = 0; i < plan_.layouts.size(); ++i) check(plan_.layouts[i], bundle_.arguments[i]);
    for (const KernelInfo& kernel : plan_.kernels) check(kernel);
    check(plan_.steps, 0);
    require(plan_.cuts.empty() || plan_.cuts.size() == bundle_.arguments.size(),
            "the wrong number of cuts");
    for (size_t i = 0; i < plan_.cuts.size(); ++i) {
      const ArgumentInfo& argument = bundle_.arguments[i];
      require(argument.kind != ArgumentInfo::Kind::Output || in_range(plan_.cuts[i], argument.rank),
              "a cut dimension out of range");
    }
  }

 private:
  static void check(const Layout& layout, const ArgumentInfo& argument) {
    if (argument.kind == ArgumentInfo::Kind::Scalar) return;
    uint32_t seen = 0;
    for (const int dimension : layout.order) {
      require(in_range(dimension, argument.rank), "a layout's dimension out of range");
      seen |= 1U << dimension;
    }
    const int count = static_cast<int>(layout.order.size());
    require(std::popcount(seen) == count && (count == 0 || count == argument.rank),
            "a layout that does not order its dimensions");
    require(layout.packed >= 0 && layout.packed <= count, "a layout that packs too much");
    require(layout.alignment > 0 && layout.alignment <= kMaxAlignment &&
                std::has_single_bit(static_cast<unsigned>(layout.alignment)),
            "an invalid alignment");
  }

  void check(const KernelInfo& kernel) const {
    require(is_identifier(kernel.symbol), "a kernel without a valid symbol");
    require(kernel.threads > 0 && kernel.threads <= kMaxThreads, "an invalid block size");
    require(kernel.lane >= 0, "an invalid lane");
    require(in_range(kernel.unit, target_.units.size()), "a kernel's unit out of range");
    const bool on_host = target_.units[kernel.unit].backend == Backend::Cpu;
    require(kernel.place == (on_host ? Place::Host : Place::Device),
            "a kernel placed where its code cannot run");
    require(kernel.textures == 0 || (!on_host && is_identifier(kernel.texture_symbol) &&
                                     in_range(kernel.texture_unit, target_.units.size()) &&
                                     target_.units[kernel.texture_unit].backend == Backend::OpenCL),
            "a kernel with textures but no OpenCL code for them");
  }

  void temporary(int index) const {
    require(in_range(index, plan_.temporaries), "a temporary out of range");
  }

  void check(const KernelArg& arg) const {
    require(arg.kind <= KernelArg::Kind::F64, "an unknown kind of kernel argument");
    if (!arg.is_buffer()) return slot(arg.value);
    bool writable = true;
    if (arg.buffer.kind == BufferRef::Kind::Argument) {
      writable = argument(arg.buffer.index, true).kind == ArgumentInfo::Kind::Output;
    } else if (arg.buffer.kind == BufferRef::Kind::Constant) {
      require(in_range(arg.buffer.index, bundle_.constants.size()), "a constant out of range");
      writable = false;
    } else {
      require(arg.buffer.kind == BufferRef::Kind::Temporary, "an unknown kind of buffer");
      temporary(arg.buffer.index);
    }
    require(writable || arg.kind == KernelArg::Kind::Read, "a write to an input or a constant");
  }

  void check(const Step& step, int depth) const {
    using Kind = Step::Kind;
    require(step.kind <= Kind::Window, "an unknown kind of step");
    code(step.code);
    for (const Slot detail : step.details) slot(detail);
    if (step.kind == Kind::Window) {
      require(step.details.size() == 2 * static_cast<size_t>(argument(step.index, true).rank) &&
                  !plan_.cuts.empty(),
              "a window of the wrong rank");
      return;
    }
    require(step.ring >= 1 && step.ring <= kLargestRing && step.lead >= 0, "an invalid ring");
    require(step.message.size() >= step.details.size(), "a message with too many details");
    require(step.real_details.empty() || step.real_details.size() == step.details.size(),
            "a message whose details lack their types");
    for (const Slot extent : step.grid) optional_slot(extent);
    optional_slot(step.shared_bytes);
    for (const KernelArg& arg : step.args) check(arg);
    if (step.kind != Kind::Compute && step.kind != Kind::Release && step.kind != Kind::Launch) {
      slot(step.value);
    }
    optional_slot(step.value);
    if (step.kind == Kind::Allocate || step.kind == Kind::Release) temporary(step.index);
    if (step.kind == Kind::Loop) slot(step.index);
    if (step.kind == Kind::Launch) {
      require(in_range(step.index, plan_.kernels.size()), "a kernel number out of range");
    }
    check(step.body, depth + 1);
    check(step.otherwise, depth + 1);
  }

  void check(const std::vector<Step>& steps, int depth) const {
    require(steps.empty() || depth < kMaxStepDepth, "steps nested too deeply");
    for (const Step& step : steps) check(step, depth);
  }

  const Bundle& bundle_;
  const BundleTarget& target_;
  const Plan& plan_;
};

void verify_argument(const ArgumentInfo& argument) {
  require(argument.kind <= ArgumentInfo::Kind::Output, "an unknown kind of argument");
  require(is_scalar_type(argument.type), "an argument of an invalid type");
  const int limit = argument.kind == ArgumentInfo::Kind::Scalar ? 0 : kMaxBufferRank;
  require(argument.rank >= 0 && argument.rank <= limit, "an argument of an invalid rank");
  const std::vector<int>& extents = argument.estimated_extents;
  require(extents.empty() || extents.size() == static_cast<size_t>(argument.rank),
          "the wrong number of estimates");
}

void verify_output_shapes(const Bundle& bundle) {
  const OutputShapes& shapes = bundle.output_shapes;
  const CodeVerifier verifier(bundle, shapes.slots);
  verifier.code(shapes.code);
  require(shapes.arguments.empty() || shapes.arguments.size() == bundle.arguments.size(),
          "the wrong number of output shapes");
  for (size_t i = 0; i < shapes.arguments.size(); ++i) {
    const ArgumentInfo& argument = bundle.arguments[i];
    const int rank = argument.kind == ArgumentInfo::Kind::Output ? argument.rank : 0;
    require(shapes.arguments[i].size() == static_cast<size_t>(rank),
            "an output shape of the wrong rank");
    for (const OutputShapes::Dim& dim : shapes.arguments[i]) {
      verifier.optional_slot(dim.min);
      verifier.optional_slot(dim.extent);
    }
  }
}

}  // namespace

void verify_bundle(const Bundle& bundle) {
  for (const ArgumentInfo& argument : bundle.arguments) verify_argument(argument);
  verify_output_shapes(bundle);
  require(!bundle.targets.empty(), "no target");
  for (const BundleTarget& target : bundle.targets) {
    require(target.backend <= Backend::OpenCL, "an unknown back end");
    require(!target.plans.empty(), "a target without a plan");
    for (const Unit& unit : target.units) {
      require(unit.backend == Backend::Cpu || unit.backend == target.backend,
              "code for another target's device");
      for (const Code& code : unit.codes) {
        require(code.kind <= Code::Kind::Binary, "an unknown kind of code");
      }
    }
    for (const Plan& plan : target.plans) PlanVerifier(bundle, target, plan).run();
  }
}

}  // namespace bromide::rt
