#include "autoschedule/mobile.h"

#include <algorithm>

#include "autoschedule/draft.h"
#include "autoschedule/structure.h"

namespace bromide::autoschedule {

Options with_mobile_habits(Options options, const ir::Pipeline& pipeline, bool needs_staging,
                           Choices& choices) {
  ir::DeviceProfile& device = options.device;
  if (device.mobile == ir::MobileGpu::None) return options;
  const Values set =
      choices.turn({.kind = "mobile", .structure = structure_of(pipeline)},
                   {{"threads", device.mobile == ir::MobileGpu::Adreno ? 128 : 64, {64, 128, 256}},
                    {"staging", needs_staging ? 1 : 0, {0, 1}},
                    {"registers", device.thread_registers, {48, 64, 96, 128}}});
  device.max_block_threads = std::min(device.max_block_threads, static_cast<int>(set[0]));
  if (set[1] == 0) device.max_shared_bytes = 0;
  device.thread_registers = static_cast<int>(set[2]);
  return options;
}

void choose_textures(Draft& draft, const ir::Pipeline& original, const ir::Schedule& pinned) {
  const ir::DeviceProfile& device = draft.options.device;
  if (device.mobile == ir::MobileGpu::None && !device.prefers_textures) return;
  Names inputs, constants, intermediates;
  for (const ir::Input& input : original.inputs) inputs.push_back(input.name);
  for (const ir::Constant& constant : original.constants) constants.push_back(constant.name);
  for (const ir::Func& func : draft.pipeline().funcs) {
    const schedule::FuncSchedule& placed = draft.schedule_of(func.name);
    if (placed.compute.kind == schedule::Level::Kind::Root && placed.memory == ir::Memory::Auto &&
        draft.pipeline().find_output(func.name) == nullptr) {
      intermediates.push_back(func.name);
    }
  }
  const Names* const kinds[] = {&inputs, &constants, &intermediates};
  const auto knob = [&](const char* name, const Names& members) {
    return Knob{name, device.prefers_textures ? 1 : 0, members.empty() ? Values{} : Values{0, 1}};
  };
  const Values set = draft.choices.turn(
      {.kind = "textures", .structure = structure_of(original)},
      {knob("inputs", inputs), knob("constants", constants), knob("intermediates", intermediates)});
  for (size_t kind = 0; kind < set.size(); ++kind) {
    for (const std::string& name : *kinds[kind]) {
      const auto settles = [&](const ir::Directive& directive) {
        return directive.func == name && (!is_fact(directive) || directive.method == "store_in");
      };
      if (set[kind] != 0 && std::ranges::none_of(pinned, settles))
        draft.at(name).call("store_in", {}, {}, "MemoryType::GPUTexture");
    }
  }
}

ir::DeviceProfile conservative_profile(ir::DeviceProfile device) {
  device.max_block_threads = 32;
  device.thread_registers = 32;
  device.prefers_textures = false;
  return device;
}

}  // namespace bromide::autoschedule
