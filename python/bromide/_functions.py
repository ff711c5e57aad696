"""The language's casts and functions. docs/language.md has their rules."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, overload

from . import _core
from ._expr import Expr, ExprLike, TupleLike, Value, apply, elements, matched, node, operate
from ._types import BFloat, Float, Int, Type, UInt, name_of
from .errors import CompileError


def _function(name: str, operands: int) -> Callable[..., Expr]:
    def function(*given: ExprLike) -> Expr:
        if len(given) != operands:
            raise TypeError(f"{name} takes {operands} operands, but is given {len(given)}")
        return apply(name, *given)

    function.__name__ = function.__qualname__ = name
    return function


def _of_one(name: str) -> Callable[[ExprLike], Expr]:
    return _function(name, 1)


def _of_two(name: str) -> Callable[[ExprLike, ExprLike], Expr]:
    return _function(name, 2)


def _of_three(name: str) -> Callable[[ExprLike, ExprLike, ExprLike], Expr]:
    return _function(name, 3)


abs = _of_one("abs")
popcount = _of_one("popcount")
count_leading_zeros = _of_one("count_leading_zeros")
count_trailing_zeros = _of_one("count_trailing_zeros")
floor = _of_one("floor")
ceil = _of_one("ceil")
round = _of_one("round")
trunc = _of_one("trunc")
fract = _of_one("fract")
sqrt = _of_one("sqrt")
exp = _of_one("exp")
log = _of_one("log")
erf = _of_one("erf")
sin = _of_one("sin")
cos = _of_one("cos")
tan = _of_one("tan")
asin = _of_one("asin")
acos = _of_one("acos")
atan = _of_one("atan")
sinh = _of_one("sinh")
cosh = _of_one("cosh")
tanh = _of_one("tanh")
asinh = _of_one("asinh")
acosh = _of_one("acosh")
atanh = _of_one("atanh")
fast_exp = _of_one("fast_exp")
fast_log = _of_one("fast_log")
fast_sin = _of_one("fast_sin")
fast_cos = _of_one("fast_cos")
fast_inverse = _of_one("fast_inverse")
fast_inverse_sqrt = _of_one("fast_inverse_sqrt")
is_nan = _of_one("is_nan")
is_inf = _of_one("is_inf")
is_finite = _of_one("is_finite")
strict_float = _of_one("strict_float")
likely = _of_one("likely")
likely_if_innermost = _of_one("likely_if_innermost")

absd = _of_two("absd")
pow = _of_two("pow")
fast_pow = _of_two("fast_pow")
hypot = _of_two("hypot")
atan2 = _of_two("atan2")
div_round_to_zero = _of_two("div_round_to_zero")
mod_round_to_zero = _of_two("mod_round_to_zero")
widening_add = _of_two("widening_add")
widening_sub = _of_two("widening_sub")
widening_mul = _of_two("widening_mul")
saturating_add = _of_two("saturating_add")
saturating_sub = _of_two("saturating_sub")
halving_add = _of_two("halving_add")
halving_sub = _of_two("halving_sub")
rounding_halving_add = _of_two("rounding_halving_add")
widening_shift_left = _of_two("widening_shift_left")
widening_shift_right = _of_two("widening_shift_right")
rounding_shift_right = _of_two("rounding_shift_right")
widen_right_add = _of_two("widen_right_add")
widen_right_sub = _of_two("widen_right_sub")
widen_right_mul = _of_two("widen_right_mul")

clamp = _of_three("clamp")
unsafe_promise_clamped = _of_three("unsafe_promise_clamped")
lerp = _of_three("lerp")
mul_shift_right = _of_three("mul_shift_right")
rounding_mul_shift_right = _of_three("rounding_mul_shift_right")


def cast(type: Type, value: ExprLike) -> Expr:
    return Expr(_core.cast(name_of(type), node(value, "f64")))


def saturating_cast(type: Type, value: ExprLike) -> Expr:
    floats = "f64" if name_of(type) == "f64" else "f32"
    return Expr(_core.saturating_cast(type.name, node(value, floats)))


def reinterpret(type: Type, value: ExprLike) -> Expr:
    return Expr(_core.reinterpret(name_of(type), node(value)))


def undef(type: Type) -> Expr:
    """As the value of a definition: store nothing."""
    return Expr(_core.undef(name_of(type)))


def _casts(type: Type) -> tuple[Callable[[ExprLike], Expr], Callable[[ExprLike], Expr]]:
    return functools.partial(cast, type), functools.partial(saturating_cast, type)


u8, u8_sat = _casts(UInt(8))
u16, u16_sat = _casts(UInt(16))
u32, u32_sat = _casts(UInt(32))
u64, u64_sat = _casts(UInt(64))
i8, i8_sat = _casts(Int(8))
i16, i16_sat = _casts(Int(16))
i32, i32_sat = _casts(Int(32))
i64, i64_sat = _casts(Int(64))
f16, f16_sat = _casts(Float(16))
bf16, bf16_sat = _casts(BFloat(16))
f32, f32_sat = _casts(Float(32))
f64, f64_sat = _casts(Float(64))


def logical_not(condition: ExprLike) -> Expr:
    return apply("operator!", condition)


def _extreme(name: str, values: Sequence[ExprLike]) -> Expr:
    # Numbers take their type from the expressions, so those go first.
    first, *rest = sorted(values, key=lambda value: not isinstance(value, Value))
    return functools.reduce(lambda a, b: operate(name, a, b), rest, Expr(first))


def min(a: ExprLike, b: ExprLike, *rest: ExprLike) -> Expr:
    return _extreme("min", (a, b, *rest))


def max(a: ExprLike, b: ExprLike, *rest: ExprLike) -> Expr:
    return _extreme("max", (a, b, *rest))


def _columns(function: str, rows: Sequence[Any]) -> list[tuple[Any, ...]] | None:
    """The rows' first elements, their second ones and so on; or None if no row is a tuple."""
    if not any(isinstance(row, tuple | list) or len(elements(row)) > 1 for row in rows):
        return None
    tuples = [row if isinstance(row, tuple | list) else map(Expr, elements(row)) for row in rows]
    try:
        return list(zip(*tuples, strict=True))
    except ValueError:
        raise CompileError(f"the tuples of a {function} must have equal sizes.") from None


def _select(condition: Any, if_true: Any, if_false: Any) -> Expr | tuple[Expr, ...]:
    if isinstance(condition, tuple | list):
        columns = _columns("select", (condition, if_true, if_false))
        return tuple(apply("select", *column) for column in columns or ())
    if columns := _columns("select", (if_true, if_false)):
        return tuple(apply("select", condition, *column) for column in columns)
    return apply("select", condition, if_true, if_false)


@overload
def select(condition: ExprLike, value: ExprLike, *rest: ExprLike) -> Expr: ...
@overload
def select(
    condition: TupleLike, value: Sequence[ExprLike], *rest: TupleLike
) -> tuple[Expr, ...]: ...
def select(condition: Any, value: Any, *rest: Any) -> Any:
    """The value after the first condition that holds, else the last argument."""
    if len(rest) % 2 != 1:
        raise TypeError("select takes conditions and values in turn, and then one more value")
    cases: list[Any] = [condition, value, *rest]
    result = cases.pop()
    while cases:
        chosen = cases.pop()
        result = _select(cases.pop(), chosen, result)
    return result


@overload
def mux(index: ExprLike, values: Sequence[ExprLike]) -> Expr: ...
@overload
def mux(index: ExprLike, values: Sequence[Sequence[ExprLike]]) -> tuple[Expr, ...]: ...
def mux(index: ExprLike, values: Any) -> Any:
    """`values[index]`, or the last value for an index out of range."""
    if isinstance(values, Value):
        values = [Expr(each) for each in elements(values)]
    if columns := _columns("mux", values):
        return tuple(mux(index, column) for column in columns)
    return Expr(_core.mux(node(index), matched(values)))


def _random(name: str, seed: ExprLike | None) -> Expr:
    return Expr(_core.apply(name, Expr(seed)._expr()))


def random_float(seed: ExprLike | None = None) -> Expr:
    """In [0, 1). Each call makes a new stream, indexed by the definition's coordinates."""
    return _random("random_float", seed)


def random_int(seed: ExprLike | None = None) -> Expr:
    return _random("random_int", seed)


def random_uint(seed: ExprLike | None = None) -> Expr:
    return _random("random_uint", seed)


def message_items(items: Sequence[ExprLike | str]) -> list[_core.Expr]:
    return [_core.text(item) if isinstance(item, str) else node(item) for item in items]


def print_when(condition: ExprLike, value: ExprLike, *items: ExprLike | str) -> Expr:
    """`value`. Computing it where the condition holds prints it and the items."""
    return Expr(_core.print_when(node(condition), message_items((value, *items))))


def print(value: ExprLike, *items: ExprLike | str) -> Expr:
    return print_when(True, value, *items)


def require(condition: ExprLike, value: ExprLike, *items: ExprLike | str) -> Expr:
    """`value`. A call for which the condition fails is refused, with the items as the message."""
    return Expr(_core.require(node(condition), message_items((value, *items))))


def memoize_tag(value: ExprLike, *keys: ExprLike) -> Expr:
    """A hint without effect."""
    return Expr(value)
