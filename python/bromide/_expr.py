"""Expressions, and the operators of everything that stands for one."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, SupportsFloat, TypeAlias

import numpy as np

from . import _core
from ._types import Type


class Value:
    """An Expr, a Var, a Param or a call of a Func."""

    # NumPy's scalars then leave their operators to ours.
    __array_ufunc__ = None

    def _expr(self) -> _core.Expr:
        raise NotImplementedError

    def type(self) -> Type:
        return Type.named(self._expr().type())

    def __bool__(self) -> bool:
        raise TypeError(
            "an expression has no truth value while the pipeline is built. Use select for if, "
            "& | ~ for and, or, not, and Bromide's min and max for Python's."
        )

    def __add__(self, other: ExprLike) -> Expr:
        return operate("+", self, other)

    def __radd__(self, other: ExprLike) -> Expr:
        return operate("+", other, self)

    def __sub__(self, other: ExprLike) -> Expr:
        return operate("-", self, other)

    def __rsub__(self, other: ExprLike) -> Expr:
        return operate("-", other, self)

    def __mul__(self, other: ExprLike) -> Expr:
        return operate("*", self, other)

    def __rmul__(self, other: ExprLike) -> Expr:
        return operate("*", other, self)

    def __truediv__(self, other: ExprLike) -> Expr:
        return operate("/", self, other)

    def __rtruediv__(self, other: ExprLike) -> Expr:
        return operate("/", other, self)

    def __floordiv__(self, other: ExprLike) -> Expr:
        return _floored(operate("/", self, other))

    def __rfloordiv__(self, other: ExprLike) -> Expr:
        return _floored(operate("/", other, self))

    def __mod__(self, other: ExprLike) -> Expr:
        return operate("%", self, other)

    def __rmod__(self, other: ExprLike) -> Expr:
        return operate("%", other, self)

    def __pow__(self, other: ExprLike) -> Expr:
        return apply("pow", self, other)

    def __rpow__(self, other: ExprLike) -> Expr:
        return apply("pow", other, self)

    def __lshift__(self, other: ExprLike) -> Expr:
        return operate("<<", self, other)

    def __rlshift__(self, other: ExprLike) -> Expr:
        return operate("<<", other, self)

    def __rshift__(self, other: ExprLike) -> Expr:
        return operate(">>", self, other)

    def __rrshift__(self, other: ExprLike) -> Expr:
        return operate(">>", other, self)

    def __and__(self, other: ExprLike) -> Expr:
        return _bitwise("&", self, other)

    def __rand__(self, other: ExprLike) -> Expr:
        return _bitwise("&", other, self)

    def __or__(self, other: ExprLike) -> Expr:
        return _bitwise("|", self, other)

    def __ror__(self, other: ExprLike) -> Expr:
        return _bitwise("|", other, self)

    def __xor__(self, other: ExprLike) -> Expr:
        return operate("^", self, other)

    def __rxor__(self, other: ExprLike) -> Expr:
        return operate("^", other, self)

    def __eq__(self, other: ExprLike) -> Expr:  # type: ignore[override]
        return operate("==", self, other)

    def __ne__(self, other: ExprLike) -> Expr:  # type: ignore[override]
        return operate("!=", self, other)

    def __lt__(self, other: ExprLike) -> Expr:
        return operate("<", self, other)

    def __le__(self, other: ExprLike) -> Expr:
        return operate("<=", self, other)

    def __gt__(self, other: ExprLike) -> Expr:
        return operate(">", self, other)

    def __ge__(self, other: ExprLike) -> Expr:
        return operate(">=", self, other)

    def __neg__(self) -> Expr:
        return apply("operator-", self)

    def __pos__(self) -> Expr:
        return Expr(self)

    def __abs__(self) -> Expr:
        return apply("abs", self)

    def __invert__(self) -> Expr:
        return apply("operator!" if self.type().is_bool() else "operator~", self)

    def logical_not(self) -> Expr:
        return apply("operator!", self)


ExprLike: TypeAlias = Value | SupportsFloat
TupleLike: TypeAlias = ExprLike | Sequence[ExprLike]


class Expr(Value):
    """An immutable, typed expression. An int is i32 if it fits, and a float is f32."""

    def __init__(self, value: ExprLike | _core.Expr | None = None) -> None:
        self._node = value if isinstance(value, _core.Expr) else optional_node(value)

    def _expr(self) -> _core.Expr:
        return self._node

    def defined(self) -> bool:
        return self._node.defined()

    def same_as(self, other: Expr) -> bool:
        return self._node.same_as(other._node)

    def __str__(self) -> str:
        return self._node.text()

    def __repr__(self) -> str:
        return f"<bromide.Expr {self.type().name}: {self}>" if self.defined() else "Expr()"


def Tuple(*values: Any) -> tuple[Expr, ...]:
    """Halide's spelling of a tuple of expressions."""
    return tuple(map(Expr, elements(values[0] if len(values) == 1 else values)))


class Range(NamedTuple):
    min: ExprLike | None
    extent: ExprLike | None


Region: TypeAlias = Sequence[Sequence[ExprLike | None]]


def node(value: Any, floats: str = "f32") -> _core.Expr:
    if isinstance(value, Value):
        return value._expr()
    if isinstance(value, bool | np.bool_):
        return _core.boolean(bool(value))
    if isinstance(value, int | np.integer):
        if not -(2**63) <= int(value) < 2**64:
            raise OverflowError(f"{value} fits no integer type")
        return _core.integer(int(value)) if int(value) < 2**63 else _core.unsigned(int(value))
    if isinstance(value, float | np.floating):
        return _core.real(floats, float(value))
    cure = " Give it coordinates, as in f[x, y]." if hasattr(value, "dimensions") else ""
    raise TypeError(f"{type(value).__name__} is no expression or number.{cure}")


def optional_node(value: ExprLike | None) -> _core.Expr:
    return _core.Expr() if value is None else node(value)


def nodes(values: Iterable[Any]) -> list[_core.Expr]:
    return [node(value) for value in values]


def elements(values: Any) -> list[_core.Expr]:
    """Of a tuple, of a call that gives one, or of a single value."""
    if isinstance(values, tuple | list):
        return nodes(values)
    if hasattr(values, "_elements"):
        return list(values._elements())
    return [node(values)]


def coordinates(index: Any) -> list[_core.Expr]:
    """What stands in square brackets."""
    return nodes(index) if isinstance(index, tuple | list) else [node(index)]


def pairs(region: Region) -> list[tuple[_core.Expr, _core.Expr]]:
    for each in region:
        if not isinstance(each, tuple | list) or len(each) != 2:
            raise TypeError("a region is a list of (min, extent) pairs, such as [(0, 3), (-1, 3)]")
    return [(optional_node(low), optional_node(extent)) for low, extent in region]


def matched(values: Sequence[Any]) -> list[_core.Expr]:
    """A Python float keeps all its digits beside an f64."""
    is_double = any(isinstance(each, Value) and each._expr().type() == "f64" for each in values)
    return [node(each, "f64" if is_double else "f32") for each in values]


def apply(function: str, *operands: ExprLike) -> Expr:
    return Expr(_core.apply(function, *matched(operands)))


def _literal(value: Any) -> int | None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        return None
    return operator.index(value) if -(2**31) <= int(value) < 2**31 else None


def operate(name: str, a: ExprLike, b: ExprLike) -> Expr:
    first, second = matched((a, b))
    left, right = _literal(a), _literal(b)
    # An int beyond i32 takes an unsigned operand's type too, as in a hash.
    if left is None and isinstance(a, int | np.integer):
        first = _narrowed(int(a), first, second.type())
    if right is None and isinstance(b, int | np.integer):
        second = _narrowed(int(b), second, first.type())
    return Expr(
        _core.operate(name, first if left is None else left, second if right is None else right)
    )


def _narrowed(value: int, constant: _core.Expr, to: str) -> _core.Expr:
    fits = to in ("u32", "u64") and 2**31 <= value < 2 ** int(to[1:])
    return _core.cast(to, constant) if fits else constant


def _floored(quotient: Expr) -> Expr:
    return apply("floor", quotient) if quotient.type().is_float() else quotient


def _bitwise(name: str, a: ExprLike, b: ExprLike) -> Expr:
    if node(a).type() == node(b).type() == "bool":
        return apply(f"operator{name}{name}", a, b)
    return operate(name, a, b)
