"""Compiled pipelines, and the ways to call them."""

from __future__ import annotations

import collections
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias, cast

from . import _core
from ._target import TargetLike, target_of
from ._types import Type

Strategy: TypeAlias = Literal["default", "annealing", "genetic", "random"]
Progress: TypeAlias = Callable[[_core.TuningStatus], bool | None]
_Kind: TypeAlias = Literal["input", "scalar", "output"]


@dataclass(frozen=True)
class ProgramParameter:
    name: str
    kind: _Kind
    type: Type
    dimensions: int
    default: Any  # of a scalar; None if it has none


@dataclass(frozen=True)
class Timing:
    """The median of runs back to back, with the data on the device."""

    microseconds: float
    kernels: list[tuple[str, float]]


class Pending:
    """A call in the background. It can be awaited. Dropping it neither cancels nor waits."""

    def __init__(self, started: _core.Started) -> None:
        self._started = started

    def done(self) -> bool:
        """Raises the call's error if it has failed."""
        return self._started.done()

    def result(self) -> Any:
        """Waits, and gives what a blocking call would have."""
        return self._started.finish()

    def __await__(self) -> Generator[Any, None, Any]:
        import asyncio

        return asyncio.to_thread(self.result).__await__()


class Program(_core.Callee):
    """Call it with arrays and numbers, by position or by name. Any number of threads may.

    It returns an array, or a tuple of them, of the inputs' library and on their device. Keywords:

    - `out`: the array or arrays to fill. They may also follow the other arguments.
    - `shape`: the outputs' shape, where the pipeline leaves it open. By default the first input's.
    - `stream`: for CUDA arrays, a stream other than their library's current one.
    """

    @staticmethod
    def load(
        path: str | os.PathLike[str], target: TargetLike = None, *, cpu_first: bool = False
    ) -> Program:
        """A bundle, on the best device that it has code for unless a target is given.

        With `cpu_first`, its CPU code answers calls until the GPU is ready.
        """
        return Program(path, None if target is None else target_of(target), cpu_first)

    def compile(self) -> Self:
        """Itself, so that `bromide.load(path).compile()` serves for every kind of file."""
        return self

    @cached_property
    def parameters(self) -> tuple[ProgramParameter, ...]:
        """In the order of a call's arguments."""
        return tuple(
            ProgramParameter(name, cast(_Kind, kind), Type.named(type), dimensions, default)
            for name, kind, type, dimensions, default in self._signature()
        )

    @property
    def device(self) -> _core.Device:
        """Waits for the driver."""
        return self._device()

    def prepare(self) -> Self:
        """Compiles or loads the kernels for the estimated sizes, ahead of the first call."""
        self._prepare()
        _core.issue_warnings()
        return self

    def output_shapes(self, /, *args: Any, **named: Any) -> list[tuple[int, ...]]:
        """Of the arrays that a call would return."""
        return [tuple(shape) for shape, _ in self._output_layouts(args, named)]

    def call_async(self, /, *args: Any, **named: Any) -> Pending:
        """Checks the arguments and starts the call. Leave its arrays alone until it is done."""
        return Pending(self._start(args, named))

    def map(self, /, *frames: Iterable[Any], depth: int = 3, **named: Any) -> Iterator[Any]:
        """As Python's `map`, with `depth` calls under way so that copies hide behind kernels.

        A frame's arrays must be left alone until its result has been given.
        """
        if depth < 1:
            raise ValueError(f"depth must be at least 1, not {depth}")
        under_way: collections.deque[Pending] = collections.deque()
        for args in zip(*frames, strict=False):
            under_way.append(self.call_async(*args, **named))
            if len(under_way) == depth:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()

    def benchmark(self, /, *args: Any, seconds: float = 0.2, **named: Any) -> Timing:
        return Timing(*self._benchmark(args, named, seconds))

    def tune(
        self,
        /,
        *args: Any,
        seconds: float = 30,
        strategy: Strategy = "default",
        seed: int = 0,
        max_trials: int | None = None,
        remotes: Sequence[str] = (),
        progress: Progress | None = None,
        **named: Any,
    ) -> _core.TuningResult:
        """Measures other schedules for a call with these arguments, and from then on uses the best.

        It is kept in the tuning database, so later processes use it too. `remotes` are commands
        that run `bromide-run --serve`. `progress` may return False to end the search, as Ctrl-C
        does; neither loses a trial.
        """
        if isinstance(remotes, str):
            remotes = [remotes]
        options = self._tuning_options(seconds, strategy, seed, max_trials, remotes)
        task = self._task(args, named)
        try:
            return _core.tune(task, options, lambda now: not progress or progress(now) is not False)
        finally:
            self._renew()

    def _tuning_options(
        self, seconds: float, strategy: str, seed: int, trials: int | None, remotes: Sequence[str]
    ) -> _core.TuningOptions:
        target, database = self._settings()
        trials = 2**31 - 1 if trials is None else trials
        return _core.TuningOptions(seconds, strategy, seed, target, database, list(remotes), trials)

    def __repr__(self) -> str:
        def listed(outputs: bool) -> str:
            return ", ".join(
                f"{each.name}: {each.type.name}"
                + ("" if each.kind == "scalar" else f"[{', '.join('?' * each.dimensions)}]")
                + ("" if each.default is None else f" = {each.default}")
                for each in self.parameters
                if (each.kind == "output") == outputs
            )

        return f"<bromide.Program {self.name}({listed(False)}) -> {listed(True)}>"

    def __reduce__(self) -> Any:
        raise TypeError("a Program cannot be pickled. Send its Pipeline, and compile that there.")
