#include <bromide/error.h>
#include <bromide/target.h>

#include <algorithm>
#include <charconv>
#include <ostream>
#include <span>

#include "support/process.h"
#include "support/text.h"

namespace bromide {
namespace {

// Each table follows the order of its enumeration.
constexpr std::string_view kSystemNames[] = {"os_unknown", "linux", "windows", "osx",     "android",
                                             "ios",        "qurt",  "noos",    "fuchsia", "wasmrt"};
constexpr std::string_view kArchNames[] = {"arch_unknown", "x86",  "arm",  "hexagon",
                                           "powerpc",      "wasm", "riscv"};
// clang-format off
constexpr std::string_view kFeatureNames[] = {
    "jit", "debug", "profile", "strict_float", "no_asserts", "no_bounds_query", "no_runtime",
    "large_buffers", "user_context", "c_plus_plus_name_mangling", "trace_loads", "trace_stores",
    "trace_realizations", "trace_pipeline",
    "sse41", "avx", "avx2", "avxvnni", "fma", "fma4", "f16c", "avx512", "avx512_knl",
    "avx512_skylake", "avx512_cannonlake", "avx512_zen4", "avx512_zen5", "avx512_sapphirerapids",
    "armv7s", "no_neon", "arm_dot_prod", "arm_fp16", "armv8a", "armv81a", "armv82a", "sve", "sve2",
    "cuda", "cuda_capability_30", "cuda_capability_32", "cuda_capability_35", "cuda_capability_50",
    "cuda_capability_61", "cuda_capability_70", "cuda_capability_75", "cuda_capability_80",
    "cuda_capability_86", "cuda_capability_87", "cuda_capability_89", "cuda_capability_90",
    "cuda_capability_100", "cuda_capability_120",
    "opencl", "cl_doubles", "cl_half", "cl_atomics64",
    "metal", "d3d12compute", "vulkan", "webgpu", "hvx", "hvx_v62", "hvx_v65", "hvx_v66", "hvx_v68",
    "hexagon_dma", "wasm_simd128", "wasm_threads",
    "auto", "reference", "adreno", "mali", "textures"};
// clang-format on
static_assert(std::size(kFeatureNames) == Target::FeatureEnd);

struct DeviceFeature {
  DeviceAPI device;
  Target::Feature feature;
};
constexpr DeviceFeature kDeviceFeatures[] = {
    {DeviceAPI::CUDA, Target::CUDA},     {DeviceAPI::OpenCL, Target::OpenCL},
    {DeviceAPI::Metal, Target::Metal},   {DeviceAPI::D3D12Compute, Target::D3D12Compute},
    {DeviceAPI::Vulkan, Target::Vulkan}, {DeviceAPI::WebGPU, Target::WebGPU},
    {DeviceAPI::Hexagon, Target::HVX},   {DeviceAPI::HexagonDma, Target::HexagonDma}};

int position_of(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::find(names.begin(), names.end(), name);
  return found == names.end() ? -1 : static_cast<int>(found - names.begin());
}

/// The number after `prefix`, or 0.
int number_after(std::string_view prefix, std::string_view word) {
  if (!word.starts_with(prefix)) return 0;
  int number = 0;
  const char* end = word.data() + word.size();
  return std::from_chars(word.data() + prefix.size(), end, number).ptr == end ? number : 0;
}

[[noreturn]] void refuse(const std::string& text, const std::string& reason) {
  throw CompileError(concat("'", text, "' is not a target: ", reason,
                            ". Use auto, cpu, cuda, opencl, reference, or a string such as "
                            "host-cuda-cuda_capability_90 or arm-32-android-opencl."));
}

/// The words of a target string, before the host fills in the rest.
struct Words {
  Target named;
  bool host = false;
  int base_parts = 0;  // a bit each for the architecture, the width and the system

  void add(const std::string& word, const std::string& text) {
    const auto claim = [&](int part, const char* what) {
      if ((base_parts & part) != 0) refuse(text, concat("it names two ", what));
      base_parts |= part;
    };
    const Target::Feature feature = Target::feature_from_name(word);
    if (word == "host" || word == "cpu") {
      host = true;
    } else if (const int arch = position_of(kArchNames, word); arch >= 0) {
      claim(1, "architectures");
      named.arch = static_cast<Target::Arch>(arch);
    } else if (word == "32" || word == "64" || word == "0") {
      claim(2, "widths");
      named.bits = number_after("", word);
    } else if (const int os = position_of(kSystemNames, word); os >= 0) {
      claim(4, "operating systems");
      named.os = static_cast<Target::OS>(os);
    } else if (feature != Target::FeatureEnd) {
      named.set_feature(feature);
    } else if (number_after("vector_bits_", word) > 0) {
      named.vector_bits = number_after("vector_bits_", word);
    } else if (!word.starts_with("tune_")) {
      refuse(text, concat("'", word, "' is unknown"));
    }
  }
};

Target detect_host() {
  Target host;
  host.bits = 8 * sizeof(void*);
#if defined(__ANDROID__)
  host.os = Target::Android;
#elif defined(__linux__)
  host.os = Target::Linux;
#endif
#if defined(__x86_64__) || defined(__i386__)
  host.arch = Target::X86;
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  host.set_feature(Target::SSE41, __builtin_cpu_supports("sse4.2"));
  host.set_feature(Target::AVX, __builtin_cpu_supports("avx"));
  host.set_features({Target::AVX2, Target::FMA, Target::F16C}, avx2);
  host.set_features({Target::AVX512, Target::AVX512_Skylake}, avx512);
#elif defined(__aarch64__) || defined(__arm__)
  host.arch = Target::ARM;
#endif
  return host;
}

Target from_variable(const char* name, const char* fallback) {
  const std::string text = environment(name);
  try {
    return Target(text.empty() ? fallback : text);
  } catch (const CompileError& error) {
    throw CompileError(concat(name, ": ", error.what()));
  }
}

}  // namespace

Target::Target(OS os, Arch arch, int bits, const std::vector<Feature>& features, int vector_bits)
    : os(os), arch(arch), bits(bits), vector_bits(vector_bits) {
  set_features(features);
}

Target::Target(const char* text) : Target(std::string(text)) {}

Target::Target(const std::string& text) {
  Words words;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find('-', start), text.size());
    words.add(text.substr(start, end - start), text);
    start = end + 1;
  }
  const Target host = get_host_target();
  *this = words.named;
  if (words.base_parts != 0 && words.base_parts != 7 && !words.host) {
    refuse(text, "name an architecture, a width and a system together, or none of them");
  }
  if ((words.base_parts & 1) == 0) arch = host.arch;
  if ((words.base_parts & 2) == 0) bits = host.bits;
  if ((words.base_parts & 4) == 0) os = host.os;
  if ((words.host || words.base_parts == 0) && arch == host.arch) features_ |= host.features_;
}

bool Target::validate_target_string(const std::string& text) {
  try {
    return !Target(text).has_unknowns();
  } catch (const CompileError&) {
    return false;
  }
}

void Target::set_feature(Feature feature, bool value) {
  if (feature < FeatureEnd) features_[feature] = value;
}

void Target::set_features(const std::vector<Feature>& features, bool value) {
  for (const Feature feature : features) set_feature(feature, value);
}

bool Target::features_any_of(const std::vector<Feature>& features) const {
  return std::any_of(features.begin(), features.end(), [&](Feature f) { return has_feature(f); });
}

bool Target::features_all_of(const std::vector<Feature>& features) const {
  return std::all_of(features.begin(), features.end(), [&](Feature f) { return has_feature(f); });
}

Target Target::with_feature(Feature feature) const {
  Target copy = *this;
  copy.set_feature(feature);
  return copy;
}

Target Target::without_feature(Feature feature) const {
  Target copy = *this;
  copy.set_feature(feature, false);
  return copy;
}

bool Target::has_gpu_feature() const {
  return features_any_of({CUDA, OpenCL, Metal, D3D12Compute, Vulkan, WebGPU});
}

bool Target::supports_type(const Type& type) const {
  if (type.bits() != 64) return true;
  if (type.is_float() && has_feature(OpenCL) && !has_feature(CLDoubles)) return false;
  if (type.is_float() && has_feature(Metal)) return false;
  return !features_any_of({D3D12Compute, Vulkan, WebGPU});
}

bool Target::supports_type(const Type& type, DeviceAPI device) const {
  if (device == DeviceAPI::Default_GPU) return supports_type(type);
  Target alone(os, arch, bits);
  alone.set_feature(CLDoubles, has_feature(CLDoubles));
  for (const DeviceFeature& entry : kDeviceFeatures) {
    alone.set_feature(entry.feature, entry.device == device);
  }
  return alone.supports_type(type);
}

bool Target::supports_device_api(DeviceAPI device) const {
  if (device == DeviceAPI::Default_GPU) return has_gpu_feature();
  for (const DeviceFeature& entry : kDeviceFeatures) {
    if (entry.device == device) return has_feature(entry.feature);
  }
  return true;
}

DeviceAPI Target::get_required_device_api() const {
  for (const DeviceFeature& entry : kDeviceFeatures) {
    if (has_feature(entry.feature)) return entry.device;
  }
  return DeviceAPI::None;
}

int Target::get_cuda_capability_lower_bound() const {
  if (!has_feature(CUDA)) return -1;
  for (int feature = CUDACapability30; feature < OpenCL; ++feature) {
    if (features_[feature]) return number_after("cuda_capability_", kFeatureNames[feature]);
  }
  return 20;
}

int Target::natural_vector_size(const Type& type) const {
  if (has_unknowns()) {
    throw CompileError("natural_vector_size needs a target with a known architecture.");
  }
  int bytes = vector_bits > 0 ? vector_bits / 8 : 16;
  if (arch == X86) {
    if (features_any_of(
            {AVX512_Skylake, AVX512_Cannonlake, AVX512_Zen4, AVX512_Zen5, AVX512_SapphireRapids})) {
      bytes = 64;
    } else if (features_any_of({AVX512, AVX512_KNL})) {
      bytes = type.is_float() ? 64 : 32;
    } else if (has_feature(AVX2) || (has_feature(AVX) && type.is_float())) {
      bytes = 32;
    }
  }
  return std::max(1, bytes / std::max(1, type.bytes()));
}

std::string Target::to_string() const {
  std::vector<std::string_view> names;
  for (int feature = 0; feature < FeatureEnd; ++feature) {
    if (features_[feature]) names.push_back(kFeatureNames[feature]);
  }
  std::sort(names.begin(), names.end());
  std::string text = concat(kArchNames[arch], "-", bits, "-", kSystemNames[os]);
  for (const std::string_view name : names) text += concat("-", name);
  return vector_bits > 0 ? concat(text, "-vector_bits_", vector_bits) : text;
}

std::string Target::feature_to_name(Feature feature) {
  return std::string(feature < FeatureEnd ? kFeatureNames[feature] : "");
}

Target::Feature Target::feature_from_name(const std::string& name) {
  const int position = position_of(kFeatureNames, name == "hvx_128" ? "hvx" : name);
  return position < 0 ? FeatureEnd : static_cast<Feature>(position);
}

bool Target::operator==(const Target& other) const {
  return os == other.os && arch == other.arch && bits == other.bits &&
         vector_bits == other.vector_bits && features_ == other.features_;
}

std::ostream& operator<<(std::ostream& stream, const Target& target) {
  return stream << "target(" << target.to_string() << ")";
}

Target get_host_target() {
  static const Target host = detect_host();
  return host;
}

Target get_default_target() { return from_variable("BROMIDE_TARGET", "auto"); }

Target get_target_from_environment() { return from_variable("HL_TARGET", "host"); }

Target get_jit_target_from_environment() {
  return from_variable("HL_JIT_TARGET", "host").with_feature(Target::JIT);
}

}  // namespace bromide
