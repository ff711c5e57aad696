"""Reverse-mode differentiation. Gradients are ordinary Funcs, scheduled like any others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import _core
from ._buffer import Buffer, array_of
from ._expr import Region, pairs
from ._func import Func, reader_of
from ._image_param import ImageParam
from ._params import Param
from ._pipeline import Pipeline


class Derivative:
    """`d[image]` is the gradient by an ImageParam, a Buffer, a Param or a Func."""

    def __init__(self, derivative: _core.Derivative) -> None:
        self._derivative = derivative

    def __getitem__(self, by: Func | ImageParam | Buffer | Param | tuple[Func, int]) -> Func:
        """`d[f, n]` is by the values of `f` after its update `n`; `d[f]`, before any update."""
        if isinstance(by, Param):
            return Func(self._derivative.of(by._parameter))
        source, update = by if isinstance(by, tuple) else (by, -1)
        return Func(self._derivative.of(reader_of(source), update))


def propagate_adjoints(
    output: Func, adjoint: Any = None, output_bounds: Region | None = None
) -> Derivative:
    """The gradients of a Func without dimensions, or of the sum of `output * adjoint`.

    The adjoint is an array, or a Func or ImageParam with the bounds to sum over.
    """
    if adjoint is None:
        return Derivative(_core.propagate_adjoints(reader_of(output)))
    if output_bounds is not None:
        bounds = pairs(output_bounds)
        return Derivative(_core.propagate_adjoints(reader_of(output), reader_of(adjoint), bounds))
    if isinstance(adjoint, Func | ImageParam):
        raise TypeError("an adjoint that is no array needs output_bounds, the region to sum over")
    return Derivative(_core.propagate_adjoints(reader_of(output), array_of(adjoint, "adjoint")))


@dataclass(frozen=True)
class BackwardPipeline:
    """It takes the forward pipeline's inputs, then the adjoints, then its scalars."""

    pipeline: Pipeline
    adjoints: list[str]  # the input for each forward output; "" where that is no float
    of: list[str]  # the argument that each output is the gradient by


def backward_pipeline(forward: Pipeline | Func, of: Sequence[str] = ()) -> BackwardPipeline:
    """The gradients by the named inputs and scalars, or by all that are floats."""
    names = [of] if isinstance(of, str) else list(of)
    pipeline, adjoints, names = _core.backward_pipeline(forward._pipeline, names)
    return BackwardPipeline(Pipeline(pipeline), adjoints, names)
