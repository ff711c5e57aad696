"""What a pipeline is given at each call, and promises about the shapes of buffers."""

from __future__ import annotations

from typing import Self

from . import _core
from ._expr import Expr, ExprLike, Region, Value, node, optional_node
from ._types import Type, name_of
from .errors import CompileError


class Argument:
    """A Param or an ImageParam."""

    def __init__(self, parameter: _core.Parameter) -> None:
        self._parameter = parameter

    def name(self) -> str:
        return self._parameter.name()

    def type(self) -> Type:
        return Type.named(self._parameter.type())

    def defined(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<bromide.{self.__class__.__name__} {self.name()}: {self.type().name}>"


class Param(Argument, Value):
    """A scalar that may change from call to call: `Param(type, [name], [value])`.

    The value is also the default in saved pipelines and in bundles.
    """

    def __init__(
        self,
        type: Type | _core.Parameter,
        name: str | ExprLike = "",
        value: ExprLike | None = None,
    ) -> None:
        if not isinstance(name, str):
            value = name
            name = ""
        if not isinstance(type, _core.Parameter):
            type = _core.Parameter(name_of(type), False, 0, name)
        super().__init__(type)
        if value is not None:
            self.set(value)
            self._parameter.set_default_value(self._constant(value))

    def _expr(self) -> _core.Expr:
        return self._parameter.expr()

    def _constant(self, value: ExprLike | None) -> _core.Expr:
        floats = self.type().name if self.type().is_float() else "f64"
        return _core.Expr() if value is None else node(value, floats)

    def set(self, value: ExprLike) -> None:
        """For the next `realize`."""
        self._parameter.set_value(self._constant(value))

    def get(self) -> int | float | bool:
        if self.type().is_float():
            return self._parameter.real_value()
        value = self._parameter.integer_value()
        if self.type().is_bool():
            return bool(value)
        return value % 2**64 if self.type().is_uint() else value

    def set_estimate(self, value: ExprLike) -> None:
        self._parameter.set_estimate(self._constant(value))

    def set_range(self, min: ExprLike | None, max: ExprLike | None) -> None:
        """Checked at each call."""
        self.set_min_value(min)
        self.set_max_value(max)

    def set_min_value(self, min: ExprLike | None) -> None:
        self._parameter.set_min_value(self._constant(min))

    def set_max_value(self, max: ExprLike | None) -> None:
        self._parameter.set_max_value(self._constant(max))

    def min_value(self) -> Expr:
        return Expr(self._parameter.min_value())

    def max_value(self) -> Expr:
        return Expr(self._parameter.max_value())


class Dimension:
    """One dimension of a buffer argument. The setters are promises, checked at each call."""

    def __init__(self, dimension: _core.Dimension) -> None:
        self._dimension = dimension

    def min(self) -> Expr:
        return Expr(self._dimension.min())

    def max(self) -> Expr:
        return Expr(self._dimension.max())

    def extent(self) -> Expr:
        return Expr(self._dimension.extent())

    def stride(self) -> Expr:
        return Expr(self._dimension.stride())

    def min_estimate(self) -> Expr:
        return Expr(self._dimension.min_estimate())

    def extent_estimate(self) -> Expr:
        return Expr(self._dimension.extent_estimate())

    def set_min(self, min: ExprLike | None) -> Self:
        self._dimension.set_min(optional_node(min))
        return self

    def set_extent(self, extent: ExprLike | None) -> Self:
        self._dimension.set_extent(optional_node(extent))
        return self

    def set_stride(self, stride: ExprLike | None) -> Self:
        self._dimension.set_stride(optional_node(stride))
        return self

    def set_bounds(self, min: ExprLike | None, extent: ExprLike | None) -> Self:
        return self.set_min(min).set_extent(extent)

    def set_estimate(self, min: ExprLike | None, extent: ExprLike | None) -> Self:
        """Steers the schedule only."""
        self._dimension.set_estimate(optional_node(min), optional_node(extent))
        return self

    def dim(self, i: int) -> Dimension:
        return Dimension(self._dimension.dim(i))


class OutputImageParam(Argument):
    """The shape of a buffer argument: an output's, or as the base of ImageParam an input's."""

    def dimensions(self) -> int:
        return self._parameter.dimensions()

    def dim(self, i: int) -> Dimension:
        return Dimension(_core.Dimension(self._parameter, i))

    def width(self) -> Expr:
        return self.dim(0).extent()

    def height(self) -> Expr:
        return self.dim(1).extent()

    def channels(self) -> Expr:
        return self.dim(2).extent()

    def left(self) -> Expr:
        return self.dim(0).min()

    def right(self) -> Expr:
        return self.dim(0).max()

    def top(self) -> Expr:
        return self.dim(1).min()

    def bottom(self) -> Expr:
        return self.dim(1).max()

    def host_alignment(self) -> int:
        return self._parameter.host_alignment()

    def set_host_alignment(self, bytes: int) -> Self:
        self._parameter.set_host_alignment(bytes)
        return self

    def set_estimates(self, estimates: Region) -> Self:
        if len(estimates) != self.dimensions():
            raise CompileError(f"'{self.name()}' needs an estimate for each of its dimensions.")
        for i, (low, extent) in enumerate(estimates):
            self.dim(i).set_estimate(low, extent)
        return self
