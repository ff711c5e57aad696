"""The ways to run and compile, which a Func and a Pipeline share."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from . import _core
from ._buffer import Buffer, array_of, writable
from ._core import OutputFileType
from ._enums import StmtOutputFormat
from ._params import Argument, Param
from ._program import Program
from ._schedule import Schedule
from ._target import Target, TargetLike, target_of
from .errors import CompileError

if TYPE_CHECKING:
    from ._image_param import ImageParam

FilePath: TypeAlias = str | os.PathLike[str]
Arguments: TypeAlias = Sequence[Argument | Buffer]
Targets: TypeAlias = TargetLike | Sequence[Target | str]
Precision: TypeAlias = Literal["strict", "default", "tf32", "f16"]
# "fill", "auto", "written", a `.sched` file, or a Schedule.
Scheduling: TypeAlias = Schedule | FilePath | None


@dataclass
class AutoschedulerParams:
    """The name is "Bromide", "Root" or a plug-in's. Those of Halide's mean Bromide's."""

    name: str = ""
    extra: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class AutoSchedulerResults:
    target: Target
    autoscheduler_params: AutoschedulerParams
    schedule_source: str  # as in a `.sched` file


def _parameters(arguments: Arguments) -> list[_core.Parameter]:
    for each in arguments:
        if not isinstance(each, Argument | Buffer):
            raise TypeError(f"arguments are ImageParams, Params and Buffers, not {each!r}")
    return [each._parameter for each in arguments]


def _as_given(target: TargetLike) -> _core.Target:
    """An unset target leaves the choice to the pipeline, which may have been given one before."""
    return _core.Target() if target is None else target_of(target)


def _are_sizes(given: Any) -> bool:
    return isinstance(given, list | tuple) and all(isinstance(n, int | np.integer) for n in given)


class Runnable:
    """Where no target is given, BROMIDE_TARGET applies, or else the best device."""

    _pipeline: _core.Pipeline

    def _source(
        self,
        arguments: Arguments | None,
        schedule: Scheduling = None,
        precision: Precision | None = None,
        database: FilePath | None = None,
        embeds: bool = True,
    ) -> _core.Source:
        parameters = None if arguments is None else _parameters(arguments)
        source = _core.Source.freeze(self._pipeline, parameters, embeds)
        if isinstance(schedule, Schedule):
            source.parse_schedule(schedule.text)
        elif isinstance(schedule, str) and schedule in _core.Scheduling.__members__:
            source.set_scheduling(_core.Scheduling[schedule])
        elif schedule is not None:
            source.load_schedule(schedule)
        precision = precision or self._usual_precision()
        if precision not in _core.Precision.__members__:
            raise ValueError(f"precision is strict, default, tf32 or f16, not {precision!r}")
        source.set_precision(_core.Precision[precision])
        if database is not None:
            source.set_database(database)
        return source

    def _usual_precision(self) -> Precision:
        return "default"

    def compile(
        self,
        target: TargetLike = None,
        *,
        arguments: Arguments | None = None,
        schedule: Scheduling = None,
        precision: Precision | None = None,
        database: FilePath | None = None,
    ) -> Program:
        """A Program for the pipeline as it is now. It builds kernels when calls first need them.

        Its arguments are the inputs and then the scalars, each in the order of their making, unless
        `arguments` lists them. Buffers that definitions read are copied in as constants.
        """
        return Program(self._source(arguments, schedule, precision, database), target_of(target))

    def compile_to_callable(self, arguments: Arguments, target: TargetLike = None) -> Program:
        """As `compile`, but at once, and Buffers that definitions read are read at each call."""
        return Program(self._source(arguments, embeds=False), target_of(target)).prepare()

    def schedule(
        self,
        target: TargetLike = None,
        *,
        schedule: Scheduling = None,
        precision: Precision | None = None,
        database: FilePath | None = None,
    ) -> Schedule:
        """The complete schedule for the estimated sizes. The target's device need not be here."""
        text, page = self._source(None, schedule, precision, database).explain(target_of(target))
        _core.issue_warnings()
        return Schedule(text, page)

    def compile_to_bundle(
        self,
        path: FilePath,
        target: Targets = None,
        *,
        arguments: Arguments | None = None,
        schedule: Scheduling = None,
        precision: Precision | None = None,
        database: FilePath | None = None,
    ) -> None:
        """One file for one or several targets, which runs any sizes with no compiler."""
        source = self._source(arguments, schedule, precision, database)
        source.write_bundle(path, _targets(target))
        _core.issue_warnings()

    def compile_to(
        self,
        outputs: Mapping[OutputFileType, FilePath],
        arguments: Arguments,
        fn_name: str = "",
        target: Targets = None,
    ) -> None:
        """Writes all these files or none. A library's function takes `halide_buffer_t` pointers.

        Here and below, as in Halide, the default target is HL_TARGET, or else the host's CPU.
        """
        targets = [_core.halide_target()] if target is None else _targets(target)
        self._pipeline.write_module(_parameters(arguments), fn_name, targets, outputs)

    def _compile_with_header(
        self, prefix: FilePath, extension: str, arguments: Arguments, name: str, target: Targets
    ) -> None:
        stem = os.fspath(prefix)
        files = {
            OutputFileType.static_library: stem + extension,
            OutputFileType.c_header: f"{stem}.h",
        }
        self.compile_to(files, arguments, name or _core.c_identifier(PurePath(stem).name), target)

    def compile_to_static_library(
        self, prefix: FilePath, arguments: Arguments, fn_name: str = "", target: Targets = None
    ) -> None:
        """PREFIX.a and PREFIX.h."""
        self._compile_with_header(prefix, ".a", arguments, fn_name, target)

    def compile_to_multitarget_static_library(
        self, prefix: FilePath, arguments: Arguments, targets: Targets
    ) -> None:
        self._compile_with_header(prefix, ".a", arguments, "", targets)

    def compile_to_file(
        self, prefix: FilePath, arguments: Arguments, fn_name: str = "", target: Targets = None
    ) -> None:
        """PREFIX.o and PREFIX.h."""
        self._compile_with_header(prefix, ".o", arguments, fn_name, target)

    def compile_to_object(
        self, filename: FilePath, arguments: Arguments, fn_name: str = "", target: Targets = None
    ) -> None:
        self.compile_to({OutputFileType.object: filename}, arguments, fn_name, target)

    def compile_to_header(
        self, filename: FilePath, arguments: Arguments, fn_name: str = "", target: Targets = None
    ) -> None:
        self.compile_to({OutputFileType.c_header: filename}, arguments, fn_name, target)

    def compile_to_lowered_stmt(
        self,
        filename: FilePath,
        arguments: Arguments = (),
        fmt: StmtOutputFormat = StmtOutputFormat.Text,
        target: Targets = None,
    ) -> None:
        """The source of the kernels."""
        kind = OutputFileType.stmt_html if fmt is StmtOutputFormat.HTML else OutputFileType.stmt
        self.compile_to({kind: filename}, arguments or self.infer_arguments(), "", target)

    def realize(self, outputs: Any = (), target: TargetLike = None) -> Any:
        """Given sizes, x first: a new Buffer, or a tuple of them. Given arrays: it fills them."""
        if _are_sizes(outputs):
            arrays = self._pipeline.realize([int(n) for n in outputs], _as_given(target))
            return Buffer(arrays[0]) if len(arrays) == 1 else tuple(map(Buffer, arrays))
        if isinstance(outputs, int):
            raise TypeError("realize takes its sizes as a list, as in realize([640, 480])")
        given = outputs if isinstance(outputs, list | tuple) else [outputs]
        arrays = [writable(array_of(each, "the output"), "the output") for each in given]
        self._pipeline.realize_into(arrays, _as_given(target))
        return None

    def compile_jit(self, target: TargetLike = None) -> None:
        """Compiles for `realize`, whose default the target becomes."""
        self._pipeline.compile_jit(_as_given(target))

    def invalidate_cache(self) -> None:
        """Never needed: a change of the pipeline or its schedule is noticed."""

    def infer_arguments(self) -> list[ImageParam | Param]:
        """Buffers first, each kind by name."""
        from ._image_param import argument_of

        return [argument_of(each) for each in self._pipeline.arguments()]

    def infer_input_bounds(self, sizes: Sequence[int], target: TargetLike = None) -> None:
        """Gives each ImageParam that has no buffer a new one that covers what the outputs need."""
        self._pipeline.infer_input_bounds(list(sizes))

    def apply_autoscheduler(
        self, target: TargetLike = None, autoscheduler_params: AutoschedulerParams | None = None
    ) -> AutoSchedulerResults:
        """From now on, Funcs without directives are scheduled even if others have some."""
        params = autoscheduler_params or AutoschedulerParams()
        text = self._pipeline.apply_autoscheduler(target_of(target), params.name, params.extra)
        return AutoSchedulerResults(Target(target_of(target)), params, text)

    def auto_schedule(self, target: TargetLike = None) -> AutoSchedulerResults:
        return self.apply_autoscheduler(target)

    def print_loop_nest(self) -> None:
        """The loops of the schedule as written, on standard error."""
        self._pipeline.print_loop_nest()

    def to_text(self) -> str:
        """As a `.pipe` file, directives included."""
        return self._pipeline.text()

    def save(self, path: FilePath) -> None:
        self._pipeline.save(path)


def _targets(given: Targets) -> list[_core.Target]:
    if given is None or isinstance(given, str | Target):
        return [target_of(given)]
    if not given:
        raise CompileError("compiling needs at least one target.")
    return [target_of(each) for each in given]
