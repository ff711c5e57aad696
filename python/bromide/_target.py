"""What a pipeline is compiled for. Names and target strings are Halide's."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import TypeAlias

from . import _core
from ._types import Type, name_of


class TargetOS(enum.Enum):
    Linux = "linux"
    Android = "android"
    Windows = "windows"
    OSX = "osx"
    IOS = "ios"


class TargetArch(enum.Enum):
    X86 = "x86"
    ARM = "arm"


class TargetFeature(enum.Enum):
    JIT = "jit"
    Debug = "debug"
    Profile = "profile"
    StrictFloat = "strict_float"
    NoAsserts = "no_asserts"
    NoBoundsQuery = "no_bounds_query"
    NoRuntime = "no_runtime"
    LargeBuffers = "large_buffers"
    SSE41 = "sse41"
    AVX = "avx"
    AVX2 = "avx2"
    FMA = "fma"
    F16C = "f16c"
    AVX512 = "avx512"
    AVX512_Skylake = "avx512_skylake"
    ARMDotProd = "arm_dot_prod"
    ARMFp16 = "arm_fp16"
    CUDA = "cuda"
    CUDACapability50 = "cuda_capability_50"
    CUDACapability61 = "cuda_capability_61"
    CUDACapability70 = "cuda_capability_70"
    CUDACapability75 = "cuda_capability_75"
    CUDACapability80 = "cuda_capability_80"
    CUDACapability86 = "cuda_capability_86"
    CUDACapability89 = "cuda_capability_89"
    CUDACapability90 = "cuda_capability_90"
    OpenCL = "opencl"
    CLDoubles = "cl_doubles"
    CLHalf = "cl_half"
    Adreno = "adreno"
    Mali = "mali"
    Textures = "textures"
    # Bromide has no back end for these. They can be asked about.
    Metal = "metal"
    D3D12Compute = "d3d12compute"
    Vulkan = "vulkan"
    WebGPU = "webgpu"
    HVX = "hvx"


class Target:
    """From words such as "cuda" or "arm-64-android-opencl", or `(os, arch, bits, [features])`.

    Wherever a Target is taken, its string will do.
    """

    def __init__(
        self,
        first: str | Target | TargetOS | _core.Target = "host",
        arch: TargetArch = TargetArch.X86,
        bits: int = 64,
        features: Sequence[TargetFeature] = (),
    ) -> None:
        if isinstance(first, TargetOS):
            words = [arch.value, str(bits), first.value, *(each.value for each in features)]
            first = "-".join(words)
        self._target: _core.Target = first if isinstance(first, _core.Target) else target_of(first)

    @property
    def arch(self) -> TargetArch:
        return TargetArch(str(self).split("-")[0])

    @property
    def bits(self) -> int:
        return int(str(self).split("-")[1])

    @property
    def os(self) -> TargetOS:
        return TargetOS(str(self).split("-")[2])

    def has_gpu_feature(self) -> bool:
        return self._target.has_gpu_feature()

    def has_feature(self, feature: TargetFeature | str) -> bool:
        return self._target.has_feature(_word(feature))

    def features_any_of(self, features: Sequence[TargetFeature]) -> bool:
        return any(map(self.has_feature, features))

    def features_all_of(self, features: Sequence[TargetFeature]) -> bool:
        return all(map(self.has_feature, features))

    def with_feature(self, feature: TargetFeature | str) -> Target:
        return Target(self._target.with_feature(_word(feature), True))

    def without_feature(self, feature: TargetFeature | str) -> Target:
        return Target(self._target.with_feature(_word(feature), False))

    def set_feature(self, feature: TargetFeature | str, value: bool = True) -> None:
        self._target = self._target.with_feature(_word(feature), value)

    def set_features(self, features: Sequence[TargetFeature], value: bool = True) -> None:
        for feature in features:
            self.set_feature(feature, value)

    def natural_vector_size(self, type: Type) -> int:
        return self._target.natural_vector_size(name_of(type))

    def supports_type(self, type: Type) -> bool:
        return self._target.supports_type(name_of(type))

    def to_string(self) -> str:
        return self._target.text()

    def __str__(self) -> str:
        return self.to_string()

    def __repr__(self) -> str:
        return f"Target({self.to_string()!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Target) and str(self) == str(other)

    def __reduce__(self) -> tuple[type[Target], tuple[str]]:
        return Target, (str(self),)


TargetLike: TypeAlias = Target | str | None


def _word(feature: TargetFeature | str) -> str:
    return feature if isinstance(feature, str) else feature.value


def target_of(target: TargetLike) -> _core.Target:
    """None stands for BROMIDE_TARGET, or else the best device."""
    if target is None:
        return _core.default_target()
    if isinstance(target, str):
        return _core.Target(target)
    if not isinstance(target, Target):
        raise TypeError(f"a target is a Target or a string such as 'cuda', not {target!r}")
    return target._target


def get_host_target() -> Target:
    return Target("host")


def get_target_from_environment() -> Target:
    """HL_TARGET, else the host."""
    return Target(_core.halide_target())


def get_jit_target_from_environment() -> Target:
    """HL_JIT_TARGET, else the host."""
    return Target(_core.halide_jit_target())


def host_supports_target_device(target: Target | str) -> bool:
    return target_of(target).is_available()


def set_memory_limit(bytes: int, target: TargetLike = None) -> None:
    """Caps the memory that Bromide holds on the target's device. 0 lifts the cap."""
    _core.set_memory_limit(target_of(target), bytes)
