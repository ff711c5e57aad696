// What a pipeline is compiled for. Names and target strings are Halide's.
#pragma once

#include <bromide/type.h>

#include <bitset>
#include <iosfwd>
#include <string>
#include <vector>

namespace bromide {

enum class Backend : uint8_t;

enum class DeviceAPI {
  None,
  Host,
  Default_GPU,
  CUDA,
  OpenCL,
  Metal,
  Hexagon,
  HexagonDma,
  D3D12Compute,
  Vulkan,
  WebGPU
};

/// Any target can be named and queried. Compiling for hardware that Bromide does not support fails
/// with that hardware's name.
struct Target {
  enum OS { OSUnknown, Linux, Windows, OSX, Android, IOS, QuRT, NoOS, Fuchsia, WebAssemblyRuntime };
  enum Arch { ArchUnknown, X86, ARM, Hexagon, POWERPC, WebAssembly, RISCV };
  enum Feature {
    JIT,
    Debug,
    Profile,
    StrictFloat,
    NoAsserts,
    NoBoundsQuery,
    NoRuntime,
    LargeBuffers,
    UserContext,
    CPlusPlusMangling,
    TraceLoads,
    TraceStores,
    TraceRealizations,
    TracePipeline,

    SSE41,
    AVX,
    AVX2,
    AVXVNNI,
    FMA,
    FMA4,
    F16C,
    AVX512,
    AVX512_KNL,
    AVX512_Skylake,
    AVX512_Cannonlake,
    AVX512_Zen4,
    AVX512_Zen5,
    AVX512_SapphireRapids,

    ARMv7s,
    NoNEON,
    ARMDotProd,
    ARMFp16,
    ARMv8a,
    ARMv81a,
    ARMv82a,
    SVE,
    SVE2,

    CUDA,
    CUDACapability30,
    CUDACapability32,
    CUDACapability35,
    CUDACapability50,
    CUDACapability61,
    CUDACapability70,
    CUDACapability75,
    CUDACapability80,
    CUDACapability86,
    CUDACapability87,
    CUDACapability89,
    CUDACapability90,
    CUDACapability100,
    CUDACapability120,

    OpenCL,
    CLDoubles,
    CLHalf,
    CLAtomics64,

    Metal,
    D3D12Compute,
    Vulkan,
    WebGPU,
    HVX,
    HVX_v62,
    HVX_v65,
    HVX_v66,
    HVX_v68,
    HexagonDma,
    WasmSimd128,
    WasmThreads,

    /// Bromide's own. `auto` stands for CUDA, else an OpenCL GPU, else the CPU, and is decided when
    /// a pipeline is compiled. `reference` is the slow evaluator that defines the right answer.
    AutoDevice,
    Reference,
    /// With `opencl`: a phone's GPU to schedule for, and whether to read through textures.
    Adreno,
    Mali,
    Textures,

    FeatureEnd,
    HVX_128 = HVX
  };

  OS os = OSUnknown;
  Arch arch = ArchUnknown;
  int bits = 0;
  int vector_bits = 0;

  Target() = default;
  Target(OS os, Arch arch, int bits, const std::vector<Feature>& features = {},
         int vector_bits = 0);
  /// Words joined by dashes, such as "host-cuda-cuda_capability_90" or "arm-32-android-opencl".
  /// Without an architecture, a width and a system it means the host, so "cuda", "opencl", "auto"
  /// and "reference" are targets too, as is "cpu". Throws CompileError for an unknown word.
  explicit Target(const std::string& text);
  explicit Target(const char* text);
  static bool validate_target_string(const std::string& text);

  bool has_unknowns() const { return os == OSUnknown || arch == ArchUnknown || bits == 0; }

  void set_feature(Feature feature, bool value = true);
  void set_features(const std::vector<Feature>& features, bool value = true);
  bool has_feature(Feature feature) const { return feature < FeatureEnd && features_[feature]; }
  bool features_any_of(const std::vector<Feature>& features) const;
  bool features_all_of(const std::vector<Feature>& features) const;
  Target with_feature(Feature feature) const;
  Target without_feature(Feature feature) const;

  bool has_gpu_feature() const;
  bool has_large_buffers() const { return bits == 64 && has_feature(LargeBuffers); }
  bool supports_type(const Type& type) const;
  bool supports_type(const Type& type, DeviceAPI device) const;
  bool supports_device_api(DeviceAPI device) const;
  DeviceAPI get_required_device_api() const;
  /// The lowest CUDA capability named, such as 86; 20 if none is, and -1 without CUDA.
  int get_cuda_capability_lower_bound() const;

  /// How many elements fill one of the CPU's vector registers.
  int natural_vector_size(const Type& type) const;
  template <typename T>
  int natural_vector_size() const {
    return natural_vector_size(type_of<T>());
  }

  /// "x86-64-linux-avx2-cuda": it parses back to an equal Target.
  std::string to_string() const;
  static std::string feature_to_name(Feature feature);
  /// FeatureEnd for an unknown name.
  static Feature feature_from_name(const std::string& name);

  bool operator==(const Target& other) const;
  bool operator!=(const Target& other) const { return !(*this == other); }

 private:
  std::bitset<FeatureEnd> features_;
};

std::ostream& operator<<(std::ostream& stream, const Target& target);

/// This machine's CPU.
Target get_host_target();
/// BROMIDE_TARGET, else `auto`: what `realize` uses when it is given no target.
Target get_default_target();
/// HL_TARGET, else the host.
Target get_target_from_environment();
/// HL_JIT_TARGET, else the host; with the JIT feature.
Target get_jit_target_from_environment();

/// Whether this machine can run `target`. It starts the device's driver to find out.
bool host_supports_target_device(const Target& target);

/// The back end that runs them. `auto` and `Default_GPU` ask the drivers.
Backend backend_of(const Target& target);
Backend backend_of(DeviceAPI device);

}  // namespace bromide
