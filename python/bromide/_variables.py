"""The coordinates of Funcs, and the points of reduction domains."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from . import _core
from ._buffer import Buffer
from ._expr import Expr, ExprLike, Region, Value, node, pairs
from ._params import OutputImageParam


class Var(Value):
    """An i32 coordinate. Vars with equal names are the same Var."""

    def __init__(self, name: str | None = None) -> None:
        self._name = name or _core.unique_name()
        self._node = _core.variable(self._name)

    @staticmethod
    def implicit(index: int) -> Var:
        return Var(f"_{index}")

    @staticmethod
    def outermost() -> Var:
        """In a schedule: outside all of a Func's loops."""
        return Var("__outermost")

    def name(self) -> str:
        return self._name

    def is_implicit(self) -> bool:
        return self._name[:1] == "_" and self._name[1:].isdigit()

    def is_placeholder(self) -> bool:
        return self._name == "_"

    def same_as(self, other: Var) -> bool:
        return self._name == other._name

    def _expr(self) -> _core.Expr:
        return self._node

    def _loop(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"Var({self._name!r})"


def vars(names: str) -> tuple[Var, ...]:
    """`x, y = vars("x y")`"""
    return tuple(Var(name) for name in names.replace(",", " ").split())


class RVar(Value):
    """One dimension of an RDom, or a name for a part of one in a schedule."""

    def __init__(self, name: str | _core.RVar | None = None) -> None:
        if isinstance(name, _core.RVar):
            self._variable = name
        else:
            self._variable = _core.RVar(name) if name else _core.RVar()

    def name(self) -> str:
        return self._variable.name()

    def min(self) -> Expr:
        return Expr(self._variable.min())

    def extent(self) -> Expr:
        return Expr(self._variable.extent())

    def _expr(self) -> _core.Expr:
        return self._variable.expr()

    def _loop(self) -> str:
        return _core.loop_name(self._variable)

    def __repr__(self) -> str:
        return f"<bromide.RVar {self.name()}>"


class RDom(Value):
    """The points that an update visits, first dimension fastest.

    They are given as (min, extent) pairs, or are those of a Buffer or an ImageParam.
    """

    def __init__(self, region: Region | OutputImageParam | Buffer, name: str = "") -> None:
        if isinstance(region, OutputImageParam | Buffer):
            dims = [region.dim(i) for i in range(region.dimensions())]
            region = [(dim.min(), dim.extent()) for dim in dims]
        self._domain = _core.RDom(pairs(region), name)

    @property
    def x(self) -> RVar:
        return self[0]

    @property
    def y(self) -> RVar:
        return self[1]

    @property
    def z(self) -> RVar:
        return self[2]

    @property
    def w(self) -> RVar:
        return self[3]

    def __getitem__(self, dimension: int) -> RVar:
        return RVar(self._domain.variable(dimension))

    def __iter__(self) -> Iterator[RVar]:
        return (self[dimension] for dimension in range(self.dimensions()))

    def dimensions(self) -> int:
        return self._domain.dimensions()

    def defined(self) -> bool:
        return self._domain.defined()

    def same_as(self, other: RDom) -> bool:
        return self._domain.same_as(other._domain)

    def where(self, condition: ExprLike) -> None:
        """Skips the points where the condition fails. It must come before the first use."""
        self._domain.where(node(condition))

    @property
    def _variable(self) -> _core.RVar:
        return self._domain.only_variable()

    def _expr(self) -> _core.Expr:
        return self._variable.expr()

    def _loop(self) -> str:
        return _core.loop_name(self._variable)


Loop: TypeAlias = Var | RVar | RDom

# `_` stands for all the dimensions that a call leaves out, which are `_0`, `_1` and so on.
_ = Var("_")
_0, _1, _2, _3, _4, _5, _6, _7, _8, _9 = (Var.implicit(index) for index in range(10))
