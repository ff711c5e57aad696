"""The types of values and of buffer elements."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from .errors import CompileError

if TYPE_CHECKING:
    from ._expr import Expr


class TypeCode(enum.Enum):
    Int = "i"
    UInt = "u"
    Float = "f"
    BFloat = "bf"


_WIDTHS = {
    TypeCode.Int: (8, 16, 32, 64),
    TypeCode.UInt: (1, 8, 16, 32, 64),
    TypeCode.Float: (16, 32, 64),
    TypeCode.BFloat: (16,),
}
_LONG_NAMES = {"i": "int", "u": "uint", "f": "float", "bf": "bfloat"}


@dataclass(frozen=True, repr=False)
class Type:
    """Made by `Int`, `UInt`, `Float`, `BFloat` and `Bool`."""

    _code: TypeCode
    _bits: int
    _lanes: int = 1

    def __post_init__(self) -> None:
        if self._lanes != 1:
            raise CompileError("types have one lane. Use vectorize in a schedule, or no schedule.")
        if self._bits not in _WIDTHS[self._code]:
            widths = ", ".join(map(str, _WIDTHS[self._code]))
            raise CompileError(f"{self._code.name} has one of {widths} bits, not {self._bits}.")

    @staticmethod
    def named(name: str) -> Type:
        """By its name in `.pipe` files, such as "u8"."""
        if name not in _BY_NAME:
            raise CompileError(f"there is no type {name!r}. The types are {', '.join(_BY_NAME)}.")
        return _BY_NAME[name]

    @property
    def name(self) -> str:
        return "bool" if self.is_bool() else f"{self._code.value}{self._bits}"

    @property
    def array_name(self) -> str:
        """As NumPy and PyTorch call it."""
        return "bool" if self.is_bool() else f"{_LONG_NAMES[self._code.value]}{self._bits}"

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.is_bfloat():
            raise TypeError("NumPy has no bfloat16. Use PyTorch tensors, or cast in the pipeline.")
        return np.dtype(self.array_name)

    def code(self) -> TypeCode:
        return self._code

    def bits(self) -> int:
        return self._bits

    def bytes(self) -> int:
        return (self._bits + 7) // 8

    def lanes(self) -> int:
        return self._lanes

    def with_code(self, code: TypeCode) -> Type:
        return Type(code, self._bits)

    def with_bits(self, bits: int) -> Type:
        return Type(self._code, bits)

    def widen(self) -> Type:
        return self.with_bits(max(8, 2 * self._bits))

    def narrow(self) -> Type:
        return self.with_bits(1 if self._bits == 8 else self._bits // 2)

    def element_of(self) -> Type:
        return self

    def is_bool(self) -> bool:
        return self._bits == 1

    def is_int(self) -> bool:
        return self._code is TypeCode.Int

    def is_uint(self) -> bool:
        return self._code is TypeCode.UInt

    def is_int_or_uint(self) -> bool:
        return not self.is_float()

    def is_float(self) -> bool:
        return self._code in (TypeCode.Float, TypeCode.BFloat)

    def is_bfloat(self) -> bool:
        return self._code is TypeCode.BFloat

    def is_scalar(self) -> bool:
        return True

    def is_vector(self) -> bool:
        return False

    def can_represent(self, other: Type) -> bool:
        return _core.can_represent(self.name, other.name)

    def min(self) -> Expr:
        from ._expr import Expr

        return Expr(_core.lowest(self.name))

    def max(self) -> Expr:
        from ._expr import Expr

        return Expr(_core.highest(self.name))

    def __str__(self) -> str:
        return self.array_name

    def __repr__(self) -> str:
        return "Bool()" if self.is_bool() else f"{self._code.name}({self._bits})"


def Int(bits: int, lanes: int = 1) -> Type:
    return Type(TypeCode.Int, bits, lanes)


def UInt(bits: int, lanes: int = 1) -> Type:
    return Type(TypeCode.UInt, bits, lanes)


def Float(bits: int, lanes: int = 1) -> Type:
    return Type(TypeCode.Float, bits, lanes)


def BFloat(bits: int, lanes: int = 1) -> Type:
    return Type(TypeCode.BFloat, bits, lanes)


def Bool(lanes: int = 1) -> Type:
    return UInt(1, lanes)


TYPES = [Type(code, bits) for code, widths in _WIDTHS.items() for bits in widths]
_BY_NAME = {each.name: each for each in TYPES}


def name_of(given: Type) -> str:
    if not isinstance(given, Type):
        raise TypeError(f"a type such as bromide.Float(32) is needed, not {given!r}")
    return given.name
