"""Several outputs that are computed together, and pipelines read from files."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from . import _core
from ._expr import ExprLike, node
from ._func import Func, reader_of
from ._functions import message_items
from ._image_param import ImageParam, argument_of
from ._params import Param
from ._program import Program
from ._runnable import FilePath, Precision, Runnable


class Pipeline(Runnable):
    def __init__(self, outputs: Func | Sequence[Func] | _core.Pipeline, half: bool = False) -> None:
        if isinstance(outputs, _core.Pipeline):
            self._pipeline = outputs
        else:
            funcs = outputs if isinstance(outputs, Sequence) else [outputs]
            self._pipeline = _core.Pipeline([reader_of(each) for each in funcs])
        self._half = half

    @staticmethod
    def load(
        path: FilePath, *, half: bool = False, sizes: Mapping[str, int] | None = None
    ) -> Pipeline:
        """A `.pipe` or `.onnx` file. Its Funcs can be scheduled and called like any others.

        `half` keeps a network's weights and activations in f16. `sizes` fixes its symbolic sizes.
        """
        if sizes and PurePath(path).suffix.lower() != ".onnx":
            raise ValueError("sizes is for .onnx files. Write the sizes in the pipeline instead.")
        return Pipeline(_core.Pipeline.load(path, half, dict(sizes or {})), half)

    @staticmethod
    def parse(text: str) -> Pipeline:
        """From the text of a `.pipe` file."""
        return Pipeline(_core.Pipeline.parse(text))

    def _usual_precision(self) -> Precision:
        return "f16" if self._half else "default"

    def outputs(self) -> list[Func]:
        return [Func(each) for each in self._pipeline.outputs()]

    def get_func(self, which: int | str) -> Func:
        """By the name that printed schedules use, or by position, with producers first."""
        return Func(self._pipeline.func(which))

    def parameter(self, name: str) -> ImageParam | Param:
        return argument_of(self._pipeline.parameter(name))

    def add_requirement(self, condition: ExprLike, *items: ExprLike | str) -> None:
        """A call for which the condition fails is refused, with the items as the message."""
        self._pipeline.add_requirement(node(condition), message_items(items))

    def __repr__(self) -> str:
        return f"<bromide.Pipeline of {', '.join(each.name() for each in self.outputs())}>"

    def __reduce__(self) -> tuple[Callable[..., Pipeline], tuple[Any, ...]]:
        return _unpickle, (self.to_text(), self._half)


def _unpickle(text: str, half: bool) -> Pipeline:
    return Pipeline(_core.Pipeline.parse(text), half)


def load(
    path: FilePath, *, half: bool = False, sizes: Mapping[str, int] | None = None
) -> Pipeline | Any:
    """A Program for a `.bundle`, and a Pipeline for anything else.

    Type checkers assume the latter; `Program.load` tells them better, and has more options.
    """
    if PurePath(path).suffix.lower() != ".bundle":
        return Pipeline.load(path, half=half, sizes=sizes)
    if half or sizes:
        raise ValueError("a bundle's precision and sizes were fixed when it was compiled.")
    return Program.load(path)
