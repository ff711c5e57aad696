"""Reductions inside expressions.

Each takes an expression, optionally after an RDom that alone is reduced over. A last argument names
the Func that is made, or is an undefined Func to use, so that it can be scheduled.
"""

from typing import TypeAlias

from . import _core
from ._expr import Expr, ExprLike, node
from ._func import Func
from ._variables import RDom

_Argument: TypeAlias = ExprLike | Func | str


def _reduce(how: str, arguments: tuple[_Argument, ...], name: str) -> tuple[Expr, ...]:
    operands = list(arguments)
    func = Func(name or how)
    if len(operands) > 1 and isinstance(operands[-1], Func | str):
        func = Func(operands.pop())
    domain = _core.RDom()
    if len(operands) == 2 and isinstance(operands[0], RDom):
        domain = operands[0]._domain
        del operands[0]
    if len(operands) != 1:
        raise TypeError(f"{how} takes one expression, optionally after an RDom")
    return tuple(map(Expr, _core.reduce(how, domain, node(operands[0]), func._func)))


def sum(*arguments: _Argument, name: str = "") -> Expr:
    return _reduce("sum", arguments, name)[0]


def product(*arguments: _Argument, name: str = "") -> Expr:
    return _reduce("product", arguments, name)[0]


def minimum(*arguments: _Argument, name: str = "") -> Expr:
    return _reduce("minimum", arguments, name)[0]


def maximum(*arguments: _Argument, name: str = "") -> Expr:
    return _reduce("maximum", arguments, name)[0]


def argmin(*arguments: _Argument, name: str = "") -> tuple[Expr, ...]:
    """The coordinates of the first least value, then that value."""
    return _reduce("argmin", arguments, name)


def argmax(*arguments: _Argument, name: str = "") -> tuple[Expr, ...]:
    return _reduce("argmax", arguments, name)
