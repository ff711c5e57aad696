"""ONNX models as Funcs."""

from collections.abc import Mapping, Sequence
from typing import Any

from . import _core
from ._expr import Expr, ExprLike, nodes
from ._func import Func, reader_of
from ._pipeline import Pipeline
from ._runnable import FilePath


class Network:
    """Dimensions are ONNX's axes in reverse: [N, C, H, W] is (x, y, c, n)."""

    def __init__(
        self, path: FilePath, *, half: bool = False, sizes: Mapping[str, int] | None = None
    ) -> None:
        self._network = _core.Network.load(path, half, dict(sizes or {}))
        self._half = half

    def input_names(self) -> list[str]:
        return self._network.input_names()

    def output_names(self) -> list[str]:
        return self._network.output_names()

    def pipeline(self) -> Pipeline:
        """The model alone."""
        return Pipeline(self._network.pipeline(), self._half)

    def apply(
        self, inputs: Sequence[tuple[Any, Sequence[ExprLike]]]
    ) -> list[tuple[Func, list[Expr]]]:
        """The outputs with their sizes, from a Func and its sizes for each input.

        Sizes may be empty where the model fixes them. A Func may lack the last dimensions, such as
        the batch.
        """
        outputs = self._network.apply([(reader_of(func), nodes(sizes)) for func, sizes in inputs])
        return [(Func(func), [Expr(size) for size in sizes]) for func, sizes in outputs]

    def __call__(self, source: Any, sizes: Sequence[ExprLike] = ()) -> Func:
        """The first output, for a model with one input."""
        return self.apply([(source, sizes)])[0][0]
