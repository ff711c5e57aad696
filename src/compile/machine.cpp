#include "compile/machine.h"

#include <bromide/error.h>

#include <algorithm>
#include <cstring>

#include "compile/driver.h"
#include "runtime/cache.h"
#include "runtime/jit.h"
#include "runtime/mobile_family.h"
#include "support/process.h"
#include "support/text.h"
#include "toolchain/toolchain.h"

namespace bromide::compile {
namespace {

// The numbers are a typical card's. Those of cards too old for NVRTC 13 are left open.
struct CudaGeneration {
  Target::Feature feature;
  int capability;
  int multiprocessors;
  int megahertz = 0, threads = 0, shared_kibibytes = 0, cache_mebibytes = 0;
  int gigabytes_per_second = 0;
};
constexpr CudaGeneration kGenerations[] = {
    {Target::CUDACapability30, 30, 8},
    {Target::CUDACapability32, 32, 1},
    {Target::CUDACapability35, 35, 15},
    {Target::CUDACapability50, 50, 16},
    {Target::CUDACapability61, 61, 28},
    {Target::CUDACapability70, 70, 80},
    {Target::CUDACapability75, 75, 68, 1545, 1024, 64, 5, 616},
    {Target::CUDACapability80, 80, 108, 1410, 2048, 164, 40, 1555},
    {Target::CUDACapability86, 86, 82, 1695, 1536, 100, 6, 936},
    {Target::CUDACapability87, 87, 16, 1300, 1536, 164, 4, 205},
    {Target::CUDACapability89, 89, 128, 2520, 1536, 100, 72, 1008},
    {Target::CUDACapability90, 90, 132, 1980, 2048, 228, 60, 4814},
    {Target::CUDACapability100, 100, 148, 1965, 2048, 228, 126, 7700},
    {Target::CUDACapability120, 120, 170, 2410, 1536, 100, 96, 1792}};

/// A bundle's PTX runs on later GPUs, and some of those have less shared memory.
int64_t shared_bytes_from(int capability) {
  return int64_t{1024} * (capability >= 80 ? 99 : capability >= 70 ? 64 : 48);
}

Backend named_backend(const Target& target) {
  if (target.has_feature(Target::CUDA)) return Backend::Cuda;
  return target.has_feature(Target::OpenCL) ? Backend::OpenCL : Backend::Cpu;
}

bool is_undecided(const Target& target) {
  return target.has_feature(Target::AutoDevice) && !target.has_gpu_feature();
}

Target decided(const Target& target, Backend backend) {
  Target result = target.without_feature(Target::AutoDevice).without_feature(Target::JIT);
  result.set_feature(Target::CUDA, backend == Backend::Cuda);
  result.set_feature(Target::OpenCL, backend == Backend::OpenCL);
  return result;
}

/// As against a target that spells out a machine which this one happens to resemble.
bool means_host(const Target& target) {
  const Target host = get_host_target();
  return target.os == host.os && target.arch == host.arch && target.bits == host.bits &&
         toolchain::instruction_set(target) == toolchain::instruction_set(host);
}

void take_name(DeviceFacts& facts, const DeviceInfo& device) {
  // One model of processor comes with, or is given, any number of cores.
  const bool is_gpu = device.kind == DeviceInfo::Kind::Gpu;
  const std::string name = concat(device.name.substr(0, 72),
                                  is_gpu ? "" : concat(", ", device.multiprocessors, " cores"));
  facts.name = {};
  std::transform(name.begin(), name.end(), facts.name.begin(),
                 [](char letter) { return letter >= ' ' && letter <= '~' ? letter : '?'; });
}

void take_cpu(DeviceFacts& facts, const DeviceInfo& cpu = device_info(Backend::Cpu)) {
  if (static_cast<Backend>(facts.backend) == Backend::Cpu) take_name(facts, cpu);
  facts.cpu_cores = cpu.multiprocessors;
  if (cpu.cache_bytes > 0) facts.cpu_cache_bytes = cpu.cache_bytes;
}

void take_gpu(DeviceFacts& facts, const DeviceInfo& device) {
  take_name(facts, device);
  facts.compute_capability = device.compute_capability;
  facts.multiprocessors = device.multiprocessors;
  facts.warp_size = device.warp_size;
  facts.max_block_threads = std::min(device.max_block_threads, 1024);
  facts.max_shared_bytes = device.max_shared_bytes;
  facts.has_f64 = device.has_f64 ? 1 : 0;
  facts.sub_group_lanes = device.shuffle_lanes;
  facts.clock_megahertz = device.clock_megahertz;
  facts.multiprocessor_threads = device.multiprocessor_threads;
  facts.multiprocessor_shared_bytes = device.multiprocessor_shared_bytes;
  // Some OpenCL drivers give the first level's size.
  facts.cache_bytes = device.backend == Backend::Cuda ? device.cache_bytes : 0;
  facts.memory_bytes_per_microsecond = device.memory_bytes_per_microsecond;
}

Machine machine_with(const Target& target, const DeviceFacts& facts) {
  Machine machine{.facts = facts};
  machine.target = decided(target, machine.backend());
  if (machine.backend() == Backend::Cuda) {
    machine.capabilities = {static_cast<int>(facts.compute_capability)};
  }
  return machine;
}

std::string_view bytes_of(const DeviceFacts& facts) {
  return {reinterpret_cast<const char*>(&facts), sizeof facts};
}

rt::CacheKey memory_key(const Target& target) {
  return {rt::CacheKey::Level::Device,
          {build_id(), target.to_string(), environment("CUDA_VISIBLE_DEVICES"),
           environment("BROMIDE_CUDA_DRIVER"), environment("BROMIDE_CUDA_DEVICE"),
           environment("BROMIDE_OPENCL_DEVICE")}};
}

const DeviceInfo* local_gpu(const Target& target, Backend backend) {
  if (!means_host(target)) return nullptr;
  const BackendStatus& status = backend_status(backend);
  if (!status.available()) return nullptr;
  const DeviceInfo& device = status.devices[status.selected];
  return device.kind == DeviceInfo::Kind::Gpu ? &device : nullptr;
}

void describe_cuda(Machine& machine) {
  DeviceFacts& facts = machine.facts;
  facts.max_block_threads = 1024;
  facts.multiprocessors = 108;
  for (const CudaGeneration& generation : kGenerations) {
    if (!machine.target.has_feature(generation.feature)) continue;
    machine.capabilities.push_back(generation.capability);
    facts.multiprocessors = generation.multiprocessors;
    facts.clock_megahertz = generation.megahertz;
    facts.multiprocessor_threads = generation.threads;
    facts.multiprocessor_shared_bytes = int64_t{generation.shared_kibibytes} << 10;
    facts.cache_bytes = int64_t{generation.cache_mebibytes} << 20;
    facts.memory_bytes_per_microsecond = int64_t{generation.gigabytes_per_second} * 1000;
  }
  if (machine.capabilities.empty()) {
    const DeviceInfo* gpu = local_gpu(machine.target, Backend::Cuda);
    if (gpu != nullptr) take_gpu(facts, *gpu);
    machine.capabilities =
        gpu != nullptr ? std::vector{gpu->compute_capability} : kCommonCapabilities;
  }
  facts.compute_capability = machine.capabilities.front();
  facts.max_shared_bytes = shared_bytes_from(machine.capabilities.front());
}

ir::MobileGpu mobile_gpu(const Machine& machine) {
  const Target& target = machine.target;
  if (machine.backend() != Backend::OpenCL) return ir::MobileGpu::None;
  if (target.has_feature(Target::Adreno)) return ir::MobileGpu::Adreno;
  if (target.has_feature(Target::Mali)) return ir::MobileGpu::Mali;
  // An ARM server may have a card.
  return target.arch == Target::ARM && machine.facts.multiprocessors < 24 ? ir::MobileGpu::Unknown
                                                                          : ir::MobileGpu::None;
}

/// Mali's registers are from Arm's guide; see docs/phones.md. The rest are round guesses at a
/// mid-range phone, and the same for every one, so that a bundle is scheduled as it was tuned.
void describe_mobile(ir::DeviceProfile& profile) {
  profile.thread_registers = profile.mobile == ir::MobileGpu::Adreno ? 96 : 64;
  profile.sub_group_lanes = 0;
  profile.max_block_threads = std::min(profile.max_block_threads, 256);
  profile.max_shared_bytes = std::min<int64_t>(profile.max_shared_bytes, 32 << 10);
  profile.multiprocessors = 4;
  profile.clock_megahertz = 800;
  profile.multiprocessor_threads = 1024;
  profile.multiprocessor_shared_bytes = 32 << 10;
  profile.cache_bytes = 512 << 10;
  profile.memory_bytes_per_microsecond = 20'000;
}

/// On a phone itself, the target need not name the GPU.
Machine with_own_gpu(Machine machine) {
  const std::string_view family = rt::mobile_family(machine.facts.name.data());
  if (machine.backend() == Backend::OpenCL && !family.empty() &&
      !machine.target.features_any_of({Target::Adreno, Target::Mali})) {
    machine.target.set_feature(family == "mali" ? Target::Mali : Target::Adreno);
  }
  return machine;
}

}  // namespace

ir::DeviceProfile Machine::profile() const {
  ir::DeviceProfile profile;
  profile.dialect = backend() == Backend::Cuda     ? ir::Dialect::Cuda
                    : backend() == Backend::OpenCL ? ir::Dialect::OpenCL
                                                   : ir::Dialect::Cpu;
  profile.multiprocessors = static_cast<int>(facts.multiprocessors);
  profile.warp_size = static_cast<int>(facts.warp_size);
  profile.max_block_threads = static_cast<int>(facts.max_block_threads);
  profile.max_shared_bytes = facts.max_shared_bytes;
  profile.compute_capability = static_cast<int>(facts.compute_capability);
  profile.has_f64 = facts.has_f64 != 0;
  profile.sub_group_lanes = static_cast<int>(facts.sub_group_lanes);
  profile.clock_megahertz = static_cast<int>(facts.clock_megahertz);
  profile.multiprocessor_threads = static_cast<int>(facts.multiprocessor_threads);
  profile.multiprocessor_shared_bytes = facts.multiprocessor_shared_bytes;
  profile.cache_bytes = facts.cache_bytes;
  profile.memory_bytes_per_microsecond = facts.memory_bytes_per_microsecond;
  profile.cpu_cores = static_cast<int>(facts.cpu_cores);
  profile.cpu_cache_bytes = facts.cpu_cache_bytes;
  const std::string instructions = toolchain::instruction_set(target);
  profile.cpu_vector_bytes = instructions == "x86-64-v4"   ? 64
                             : instructions == "x86-64-v3" ? 32
                                                           : 16;
  profile.mobile = mobile_gpu(*this);
  if (profile.mobile != ir::MobileGpu::None) describe_mobile(profile);
  profile.prefers_textures = target.features_any_of({Target::Adreno, Target::Textures});
  return profile;
}

std::string Machine::key() const {
  return concat(target.to_string(), " ", join(capabilities, ","), " ", bytes_of(facts));
}

std::string Machine::device_family() const {
  if (backend() == Backend::Cuda) return concat("cuda sm_", facts.compute_capability);
  const std::string instructions = toolchain::instruction_set(target);
  if (backend() == Backend::Cpu) return "cpu " + instructions;
  return concat("opencl ", target.arch == Target::ARM ? instructions : "x86",
                target.has_feature(Target::Adreno) ? " adreno" : "",
                target.has_feature(Target::Mali) ? " mali" : "");
}

void require_supported(const Target& target) {
  const auto refuse = [&](const std::string& what) {
    throw CompileError(
        concat("cannot compile for '", target.to_string(), "': ", what,
               ". Bromide runs on x86 and ARM, under Linux and Android, with CUDA or "
               "OpenCL or on the CPU."));
  };
  const std::vector<std::string> base = split_command([&] {
    std::string text = target.to_string();
    std::replace(text.begin(), text.end(), '-', ' ');
    return text;
  }());
  if (target.has_unknowns()) refuse("it lacks an architecture, a width or a system");
  if (target.arch != Target::X86 && target.arch != Target::ARM)
    refuse(base[0] + " is not supported");
  if (target.bits != 32 && target.bits != 64) refuse("the width must be 32 or 64");
  if (target.os != Target::Linux && target.os != Target::Android) {
    refuse(base[2] + " is not supported");
  }
  for (const Target::Feature feature :
       {Target::Metal, Target::D3D12Compute, Target::Vulkan, Target::WebGPU, Target::HVX,
        Target::HVX_v62, Target::HVX_v65, Target::HVX_v66, Target::HVX_v68, Target::HexagonDma,
        Target::ARMv7s, Target::WasmSimd128, Target::WasmThreads}) {
    if (target.has_feature(feature)) refuse(Target::feature_to_name(feature) + " is not supported");
  }
  if (target.features_any_of({Target::Adreno, Target::Mali, Target::Textures}) &&
      named_backend(target) != Backend::OpenCL) {
    refuse("adreno, mali and textures go only with opencl");
  }
  if (target.features_all_of({Target::Adreno, Target::Mali})) {
    refuse("it names two GPUs, and each needs a target of its own");
  }
  if (target.has_feature(Target::Reference) && target.has_gpu_feature()) {
    refuse("the reference evaluator uses no GPU");
  }
}

void require_local(const Target& target) {
  require_supported(target);
  const Target host = get_host_target();
  if (target.os != host.os || target.arch != host.arch || target.bits != host.bits ||
      !rt::cpu_runs(toolchain::instruction_set(target))) {
    throw CompileError(concat("this machine is ", host.to_string(), ", so it cannot run '",
                              target.to_string(), "'. Compile a bundle for that target instead."));
  }
}

namespace {

Machine machine_of(const Target& target, const DeviceInfo& cpu, const DeviceInfo& device) {
  const Backend backend = device.backend;
  DeviceFacts facts{.backend = static_cast<int64_t>(backend)};
  take_cpu(facts, cpu);
  if (backend == Backend::Cpu) return machine_with(target, facts);

  take_gpu(facts, device);
  // Local memory beyond what a GPU would have is ordinary memory, and no use for staging.
  if (device.kind != DeviceInfo::Kind::Gpu) {
    facts.max_shared_bytes = std::min<int64_t>(facts.max_shared_bytes, 64 * 1024);
  }
  if (backend == Backend::Cuda &&
      target.get_cuda_capability_lower_bound() > device.compute_capability) {
    throw RuntimeError(concat("the target asks for CUDA capability ",
                              target.get_cuda_capability_lower_bound(), ", but ", device.name,
                              " has ", device.compute_capability, ". Use the target 'cuda'."));
  }
  return machine_with(target, facts);
}

}  // namespace

Machine local_machine(const Target& target) {
  return with_own_gpu(
      machine_of(target, device_info(Backend::Cpu), device_info(backend_of(target))));
}

Machine described_machine(const Target& target, const std::string& platform, const DeviceInfo& cpu,
                          const DeviceInfo& device) {
  const Target own(concat(platform, cpu.identity == "x86-64-v4"   ? "-avx512_skylake"
                                    : cpu.identity == "x86-64-v3" ? "-avx2"
                                    : cpu.identity == "x86-64-v2" ? "-sse41"
                                                                  : ""));
  // A target that names no other machine stands for the worker's.
  Target wanted = means_host(target) && !means_host(own) ? own : target;
  for (const auto kept : {Target::StrictFloat, Target::Adreno, Target::Mali, Target::Textures})
    wanted.set_feature(kept, target.has_feature(kept));
  if (wanted.os != own.os || wanted.arch != own.arch || wanted.bits != own.bits) {
    throw CompileError(concat("the worker's machine is ", platform, ", so it cannot run '",
                              target.to_string(), "'. Leave the target's machine out."));
  }
  require_supported(wanted);
  Machine machine = machine_of(wanted, cpu, device);
  if (wanted.arch == Target::X86 || device.backend == Backend::Cuda) return machine;
  const DeviceFacts actual = machine.facts;
  machine = deployed_machine(machine.target);
  machine.facts.name = actual.name;
  machine.facts.max_block_threads =
      std::min(machine.facts.max_block_threads, actual.max_block_threads);
  machine.facts.max_shared_bytes =
      std::min(machine.facts.max_shared_bytes, actual.max_shared_bytes);
  return machine;
}

std::optional<Machine> remembered_machine(const Target& target) {
  const std::optional<std::string> bytes = rt::cache_get(memory_key(target));
  DeviceFacts facts;
  if (!bytes || bytes->size() != sizeof facts) return std::nullopt;
  std::memcpy(&facts, bytes->data(), sizeof facts);
  take_cpu(facts);
  return with_own_gpu(machine_with(target, facts));
}

void remember_machine(const Target& target, const Machine& machine) {
  rt::cache_put(memory_key(target), bytes_of(machine.facts));
}

Machine deployed_machine(const Target& target) {
  const Backend backend = named_backend(target);
  Machine machine{decided(target, backend), {.backend = static_cast<int64_t>(backend)}};
  if (means_host(target)) take_cpu(machine.facts);
  if (backend == Backend::Cuda) describe_cuda(machine);
  if (backend == Backend::OpenCL) {
    machine.facts.has_f64 = target.arch == Target::X86 || target.has_feature(Target::CLDoubles);
    if (const DeviceInfo* gpu = local_gpu(target, backend)) take_gpu(machine.facts, *gpu);
    // A bundle's source must build on any OpenCL device.
    machine.facts.sub_group_lanes = 0;
  }
  return machine;
}

}  // namespace bromide::compile

namespace bromide {

Backend backend_of(const Target& target) {
  return compile::is_undecided(target) && !target.has_feature(Target::Reference)
             ? best_backend()
             : compile::named_backend(target);
}

Backend backend_of(DeviceAPI device) {
  switch (device) {
    case DeviceAPI::None:
    case DeviceAPI::Host: return Backend::Cpu;
    case DeviceAPI::Default_GPU: return best_backend();
    case DeviceAPI::CUDA: return Backend::Cuda;
    case DeviceAPI::OpenCL: return Backend::OpenCL;
    default: throw CompileError("the only device APIs that Bromide has are CUDA and OpenCL.");
  }
}

bool host_supports_target_device(const Target& target) {
  try {
    compile::require_local(target);
    compile::local_machine(target);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace bromide
