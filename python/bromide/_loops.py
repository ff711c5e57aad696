"""The directives for the loops of one definition. They are checked when the pipeline compiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from . import _core
from ._enums import DeviceAPI, Partition, TailStrategy, Word
from ._expr import ExprLike, optional_node
from ._variables import Loop, RDom, RVar, Var
from .errors import CompileError

_AUTO = TailStrategy.Auto
_GPU = DeviceAPI.Default_GPU


def _operands(arguments: Sequence[Any]) -> list[_core.Operand]:
    operands = []
    for argument in arguments:
        if isinstance(argument, Var | RVar | RDom):
            operands.append(_core.Operand.loop(argument._loop()))
        elif isinstance(argument, Word):
            if text := argument._text():
                operands.append(_core.Operand.word(text))
        elif hasattr(argument, "_operand"):
            operands.append(argument._operand())
        else:
            operands.append(_core.Operand(optional_node(argument)))
    return operands


def flattened(loops: Sequence[Any]) -> Sequence[Any]:
    """Loops may come one by one, or as a list."""
    return loops[0] if len(loops) == 1 and isinstance(loops[0], list | tuple) else loops


class LoopDirectives:
    """What a Func and a Stage have in common. Each returns its receiver, so that they chain."""

    def _stage(self) -> _core.Stage:
        raise NotImplementedError

    def _record(self, method: str, *arguments: Any) -> Self:
        self._stage().record(method, _operands(arguments))
        return self

    def _mark(self, method: str, var: Loop, factor: ExprLike | None, tail: TailStrategy) -> Self:
        sizes = () if factor is None else (factor, tail)
        return self._record(method, var, *sizes)

    def split(
        self, old: Loop, outer: Loop, inner: Loop, factor: ExprLike, tail: TailStrategy = _AUTO
    ) -> Self:
        return self._record("split", old, outer, inner, factor, tail)

    def fuse(self, inner: Loop, outer: Loop, fused: Loop) -> Self:
        return self._record("fuse", inner, outer, fused)

    def rename(self, old_name: Loop, new_name: Loop) -> Self:
        return self._record("rename", old_name, new_name)

    def reorder(self, *loops: Loop | Sequence[Loop]) -> Self:
        """Innermost first."""
        return self._record("reorder", *flattened(loops))

    def serial(self, var: Loop) -> Self:
        return self._record("serial", var)

    def parallel(
        self, var: Loop, task_size: ExprLike | None = None, tail: TailStrategy = _AUTO
    ) -> Self:
        return self._mark("parallel", var, task_size, tail)

    def vectorize(
        self, var: Loop, factor: ExprLike | None = None, tail: TailStrategy = _AUTO
    ) -> Self:
        return self._mark("vectorize", var, factor, tail)

    def unroll(self, var: Loop, factor: ExprLike | None = None, tail: TailStrategy = _AUTO) -> Self:
        return self._mark("unroll", var, factor, tail)

    def tile(self, *arguments: Any, tail: TailStrategy = _AUTO) -> Self:
        """`(x, y, xi, yi, w, h)` or `(x, y, xo, yo, xi, yi, w, h)`, or a list for each part."""
        if not arguments or not isinstance(arguments[0], list | tuple):
            return self._record("tile", *arguments, tail)
        parts = list(arguments)
        if isinstance(parts[-1], TailStrategy):
            tail = parts.pop()
        has_tails = any(isinstance(each, TailStrategy) for each in parts[-1])
        tails = parts.pop() if has_tails else [tail] * len(parts[0])
        if len(parts) == 3:
            parts.insert(1, parts[0])
        if len(parts) != 4 or any(len(part) != len(tails) for part in parts):
            raise CompileError("tile takes lists of one length: loops, [outers,] inners and sizes.")
        for split in zip(*parts, tails, strict=True):
            self.split(*split)
        return self.reorder(*parts[2], *parts[1])

    def gpu_blocks(self, *loops: Loop | DeviceAPI, device_api: DeviceAPI = _GPU) -> Self:
        return self._record("gpu_blocks", *loops, device_api)

    def gpu_threads(self, *loops: Loop | DeviceAPI, device_api: DeviceAPI = _GPU) -> Self:
        return self._record("gpu_threads", *loops, device_api)

    def gpu_lanes(self, thread_x: Loop, device_api: DeviceAPI = _GPU) -> Self:
        return self._record("gpu_lanes", thread_x, device_api)

    def gpu_single_thread(self, device_api: DeviceAPI = _GPU) -> Self:
        return self._record("gpu_single_thread", device_api)

    def gpu(self, *loops: Loop, device_api: DeviceAPI = _GPU) -> Self:
        """The blocks' loops, then as many of the threads'."""
        if len(loops) not in (2, 4, 6):
            raise CompileError("gpu takes one to three loops for blocks, and as many for threads.")
        half = len(loops) // 2
        return self.gpu_blocks(*loops[:half], device_api).gpu_threads(*loops[half:], device_api)

    def gpu_tile(
        self,
        *arguments: ExprLike | TailStrategy | DeviceAPI,
        tail: TailStrategy = _AUTO,
        device_api: DeviceAPI = _GPU,
    ) -> Self:
        """One to three loops, optionally their blocks, their threads, and the sizes."""
        return self._record("gpu_tile", *arguments, tail, device_api)

    def gpu_block_size(self, threads: ExprLike) -> Self:
        return self._record("gpu_block_size", threads)

    def allow_race_conditions(self) -> Self:
        return self._record("allow_race_conditions")

    def atomic(self, override_associativity_test: bool = False) -> Self:
        return self._record("atomic", *([True] if override_associativity_test else []))

    # Hints, which change no result.

    def compute_with(self, other: Any, var: Any = None, align: Any = None) -> Self:
        if isinstance(other, LoopDirectives):
            self._stage().record("compute_with", [_core.Operand(other._stage()), *_operands([var])])
            return self
        return self._record("compute_with", other)

    def prefetch(
        self, source: Any, at: Loop, from_: Loop, offset: ExprLike = 1, strategy: Any = None
    ) -> Self:
        funcs = [source] if isinstance(source, LoopDirectives) else []
        return self._record("prefetch", *funcs, at, from_, offset)

    def partition(self, var: Loop, policy: Partition) -> Self:
        return self._record("partition", var, policy)

    def never_partition(self, *loops: Loop | Sequence[Loop]) -> Self:
        return self._record("never_partition", *flattened(loops))

    def always_partition(self, *loops: Loop | Sequence[Loop]) -> Self:
        return self._record("always_partition", *flattened(loops))

    def never_partition_all(self) -> Self:
        return self._record("never_partition_all")

    def always_partition_all(self) -> Self:
        return self._record("always_partition_all")
