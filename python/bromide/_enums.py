"""The choices that directives take. docs/schedules.md says what each does."""

import enum


class Word(enum.Enum):
    def _text(self) -> str | None:
        """As a schedule spells it; None for a default, which is left out."""
        return f"{type(self).__name__}::{self.name}"


class TailStrategy(Word):
    RoundUp = enum.auto()
    GuardWithIf = enum.auto()
    Predicate = enum.auto()
    PredicateLoads = enum.auto()
    PredicateStores = enum.auto()
    ShiftInwards = enum.auto()
    ShiftInwardsAndBlend = enum.auto()
    RoundUpAndBlend = enum.auto()
    Auto = enum.auto()

    def _text(self) -> str | None:
        return None if self is TailStrategy.Auto else super()._text()


class MemoryType(Word):
    Auto = enum.auto()
    Heap = enum.auto()
    Stack = enum.auto()
    Register = enum.auto()
    GPUShared = enum.auto()
    GPUTexture = enum.auto()


class DeviceAPI(Word):
    Host = enum.auto()
    Default_GPU = enum.auto()
    CUDA = enum.auto()
    OpenCL = enum.auto()

    def _text(self) -> str | None:
        return None if self is DeviceAPI.Default_GPU else super()._text()


class Partition(Word):
    Auto = enum.auto()
    Never = enum.auto()
    Always = enum.auto()


class LoopAlignStrategy(enum.Enum):
    AlignStart = enum.auto()
    AlignEnd = enum.auto()
    NoAlign = enum.auto()
    Auto = enum.auto()


class PrefetchBoundStrategy(enum.Enum):
    Clamp = enum.auto()
    GuardWithIf = enum.auto()
    NonFaulting = enum.auto()


class StmtOutputFormat(enum.Enum):
    Text = enum.auto()
    HTML = enum.auto()
