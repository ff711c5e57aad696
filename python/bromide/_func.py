"""Funcs: functions from integer coordinates to values, and where to compute and store them."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self, TypeVar

from . import _core
from ._enums import DeviceAPI, MemoryType
from ._expr import Expr, ExprLike, Region, TupleLike, Value, coordinates, elements, node, operate
from ._loops import LoopDirectives, flattened
from ._params import OutputImageParam
from ._runnable import Runnable
from ._types import Type, name_of
from ._variables import Loop, RDom, RVar, Var, _
from .errors import BromideWarning, CompileError

_Item = TypeVar("_Item")


class FuncRef(Value):
    """`f[x, y]`: a value or a tuple of them, or the left-hand side of a definition."""

    def __init__(self, func: _core.Func, at: list[_core.Expr]) -> None:
        self._func = func
        self._at = at

    def _elements(self) -> list[_core.Expr]:
        return self._func.call(self._at)

    def _expr(self) -> _core.Expr:
        first, *rest = self._elements()
        if rest:
            name = self._func.name()
            raise CompileError(f"'{name}' is a tuple. Pick an element, as in {name}[x][0].")
        return first

    def size(self) -> int:
        return len(self._elements())

    def __len__(self) -> int:
        return self.size()

    def __iter__(self) -> Iterator[Expr]:
        return map(Expr, self._elements())

    def __getitem__(self, element: int) -> Expr:
        values = self._elements()
        if not -len(values) <= element < len(values):
            raise IndexError(f"'{self._func.name()}' has {len(values)} elements, so no {element}")
        return Expr(values[element])

    def __setitem__(self, element: int, value: ExprLike) -> None:
        self._func.define_element(self._at, element, node(value))

    def __iadd__(self, value: TupleLike) -> Expr:
        return _Change(self, "+", value)

    def __isub__(self, value: TupleLike) -> Expr:
        return _Change(self, "-", value)

    def __imul__(self, value: TupleLike) -> Expr:
        return _Change(self, "*", value)

    def __itruediv__(self, value: TupleLike) -> Expr:
        return _Change(self, "/", value)

    def __repr__(self) -> str:
        return f"{self._func.name()}[{', '.join(each.text() for each in self._at)}]"


class _Change(Expr):
    """`f[x] += v`, which updates `f` only if Python goes on to assign it to `f[x]`.

    So `total = f[x]; total += g[x]` builds an expression, and leaves `f` alone.
    """

    def __init__(self, place: FuncRef, how: str, value: Any) -> None:
        self.place, self.how, self.value = place, how, value

    @cached_property
    def _node(self) -> _core.Expr:  # type: ignore[override]
        return operate(self.how, self.place, self.value)._expr()

    def is_of(self, func: _core.Func, at: list[_core.Expr]) -> bool:
        own = self.place._at
        same_point = len(own) == len(at) and all(map(_core.Expr.same_as, own, at))
        return same_point and self.place._func.same_as(func)


class LoopLevel:
    """A place in the loop nest. `set` may change it even after directives have used it."""

    def __init__(
        self, func: Func | None = None, var: Loop | None = None, stage_index: int = -1
    ) -> None:
        if func is None or var is None:
            self._level = _core.LoopLevel()
        else:
            self._level = _core.LoopLevel(func._func, var._loop(), stage_index)

    @staticmethod
    def _at(place: _core.LoopLevel) -> LoopLevel:
        level = LoopLevel()
        level._level = place
        return level

    @staticmethod
    def inlined() -> LoopLevel:
        return LoopLevel._at(_core.LoopLevel.inlined())

    @staticmethod
    def root() -> LoopLevel:
        return LoopLevel._at(_core.LoopLevel.root())

    def set(self, other: LoopLevel) -> None:
        self._level.set(other._level)

    def defined(self) -> bool:
        return self._level.defined()

    def is_inlined(self) -> bool:
        return self._level.is_inlined()

    def is_root(self) -> bool:
        return self._level.is_root()

    def _operand(self) -> _core.Operand:
        return _core.Operand(self._level)


class Stage(LoopDirectives):
    """The pure definition or an update of a Func, or a specialisation of one."""

    def __init__(self, of: Func | _core.Stage) -> None:
        self._handle = of if isinstance(of, _core.Stage) else of._stage()

    def _stage(self) -> _core.Stage:
        return self._handle

    def name(self) -> str:
        return self._handle.name()

    def specialize(self, condition: ExprLike) -> Stage:
        return Stage(self._handle.specialize(node(condition)))

    def specialize_fail(self, message: str) -> None:
        self._handle.specialize_fail(message)

    def rfactor(
        self, preserved: RVar | RDom | Sequence[tuple[RVar | RDom, Var]], var: Var | None = None
    ) -> Func:
        """Moves this update into a new Func, in which each of these RVars is a pure dimension."""
        if isinstance(preserved, RVar | RDom):
            if var is None:
                raise TypeError("rfactor takes an RVar and a Var, or a list of such pairs")
            preserved = [(preserved, var)]
        return Func(self._handle.rfactor([(r._variable, v.name()) for r, v in preserved]))

    def separate(self) -> Func:
        return Func(self._handle.separate())

    def parallel_scan(self) -> Self:
        return self._record("parallel_scan")

    def merge_reduction(self) -> Self:
        return self._record("merge_reduction")

    def unscheduled(self) -> None:
        self._record("unscheduled")


class Func(LoopDirectives, Runnable):
    """`Func()`, `Func(name)`, or `Func(types, dimensions, name)` to insist on a signature.

    Given an expression, a Buffer or an ImageParam, it is defined as that.
    """

    def __init__(self, first: Any = "", dimensions: int = -1, name: str = "") -> None:
        if isinstance(first, _core.Func):
            self._func = first
        elif isinstance(first, str):
            self._func = _core.Func(first or name) if first or name else _core.Func()
        elif isinstance(first, Type | list):
            types = [first] if isinstance(first, Type) else first
            self._func = _core.Func([name_of(each) for each in types], dimensions, name)
        elif hasattr(first, "_reader"):
            self._func = first._reader()
        else:
            self._func = _core.Func()
            self[_] = first

    def __getitem__(self, index: TupleLike) -> FuncRef:
        return FuncRef(self._func, coordinates(index))

    def __setitem__(self, index: TupleLike, value: TupleLike) -> None:
        at = coordinates(index)
        if isinstance(value, _Change) and value.is_of(self._func, at):
            self._func.define(at, value.how, elements(value.value))
        else:
            self._func.define(at, "", elements(value))

    # Python would otherwise take `f[0]`, `f[1]` and so on, without end.
    __iter__ = None

    def __repr__(self) -> str:
        return f"<bromide.Func {self.name()}>"

    def _stage(self) -> _core.Stage:
        return self._func.pure_stage()

    def _operand(self) -> _core.Operand:
        return _core.Operand(self._func)

    def _reader(self) -> _core.Func:
        return self._func

    @cached_property
    def _pipeline(self) -> _core.Pipeline:  # type: ignore[override]
        return _core.Pipeline([self._func])

    def name(self) -> str:
        return self._func.name()

    def defined(self) -> bool:
        return self._func.defined()

    def same_as(self, other: Func) -> bool:
        return self._func.same_as(other._func)

    def dimensions(self) -> int:
        return self._func.dimensions()

    def args(self) -> list[Var]:
        return [Var(name) for name in self._func.args()]

    def outputs(self) -> int:
        """How many values it has at each point."""
        return len(self.types())

    def types(self) -> list[Type]:
        return [Type.named(name) for name in self._func.types()]

    def type(self) -> Type:
        return self._only(self.types(), "types")

    def values(self) -> tuple[Expr, ...]:
        return tuple(map(Expr, self._func.values()))

    def value(self) -> Expr:
        return self._only(self.values(), "values")

    def output_buffers(self) -> list[OutputImageParam]:
        return [OutputImageParam(each) for each in self._func.outputs()]

    def output_buffer(self) -> OutputImageParam:
        return self._only(self.output_buffers(), "output_buffers")

    def _only(self, items: Sequence[_Item], plural: str) -> _Item:
        if len(items) != 1:
            raise CompileError(f"'{self.name()}' is a tuple. Use {plural}().")
        return items[0]

    def num_update_definitions(self) -> int:
        return self._func.updates()

    def has_update_definition(self) -> bool:
        return self._func.updates() > 0

    def rvars(self, index: int = 0) -> list[RVar]:
        return [RVar(each) for each in self._func.rvars(index)]

    def update(self, index: int = 0) -> Stage:
        return Stage(self._func.update(index))

    def specialize(self, condition: ExprLike) -> Stage:
        return Stage(self).specialize(condition)

    def specialize_fail(self, message: str) -> None:
        Stage(self).specialize_fail(message)

    def in_(self, consumers: Func | Sequence[Func] = ()) -> Func:
        """A Func that these consumers, or all, read in place of this one."""
        return Func(self._func.wrapper(_handles(consumers)))

    def clone_in(self, consumers: Func | Sequence[Func]) -> Func:
        return Func(self._func.clone(_handles(consumers)))

    def _place(self, method: str, where: Func | LoopLevel, var: Loop | None) -> Self:
        return self._record(method, where, *(() if var is None else (var,)))

    def compute_root(self) -> Self:
        return self._record("compute_root")

    def compute_inline(self) -> Self:
        return self._record("compute_inline")

    def compute_at(self, where: Func | LoopLevel, var: Loop | None = None) -> Self:
        return self._place("compute_at", where, var)

    def store_root(self) -> Self:
        return self._record("store_root")

    def store_at(self, where: Func | LoopLevel, var: Loop | None = None) -> Self:
        return self._place("store_at", where, var)

    def store_in(self, memory_type: MemoryType) -> Self:
        return self._record("store_in", memory_type)

    def reorder_storage(self, *dims: Var | Sequence[Var]) -> Self:
        return self._record("reorder_storage", *flattened(dims))

    def align_storage(self, dim: Var, alignment: ExprLike, remainder: int = 0) -> Self:
        return self._record("align_storage", dim, alignment, *([remainder] if remainder else []))

    def fold_storage(self, dim: Var, extent: ExprLike, fold_forward: bool = True) -> Self:
        return self._record("fold_storage", dim, extent)

    def align_bounds(self, var: Var, modulus: ExprLike, remainder: ExprLike = 0) -> Self:
        return self._record("align_bounds", var, modulus, remainder)

    def compute_on(self, device: DeviceAPI) -> Self:
        return self._record("compute_on", device)

    def async_(self) -> Self:
        return self._record("async")

    def ring_buffer(self, extent: ExprLike) -> Self:
        return self._record("ring_buffer", extent)

    # Facts about the pipeline, which leave it to be scheduled automatically.

    def bound(self, var: Var, min: ExprLike | None, extent: ExprLike | None) -> Self:
        return self._record("bound", var, min, extent)

    def bound_extent(self, var: Var, extent: ExprLike) -> Self:
        return self._record("bound_extent", var, extent)

    def set_estimate(self, var: Var, min: ExprLike | None, extent: ExprLike | None) -> Self:
        return self._record("set_estimate", var, min, extent)

    def set_estimates(self, estimates: Region) -> Self:
        if len(estimates) != self.dimensions():
            raise CompileError(f"'{self.name()}' needs an estimate for each of its dimensions.")
        for var, (low, extent) in zip(self.args(), estimates, strict=True):
            self.set_estimate(var, low, extent)
        return self

    def strips(self, var: Var) -> Self:
        return self._record("strips", var)

    # Bromide's own directives, as printed schedules have them.

    def inline_updates(self) -> Self:
        return self._record("inline_updates")

    def step(self, name: str) -> Func:
        return Func(self._func.step(name))

    def separate(self) -> Func:
        return Func(self._func.separate())

    def factor_stencil(self) -> Func:
        return Func(self._func.factor_stencil())

    def join(self, sibling: Func) -> Func:
        return Func(self._func.join(sibling._func))

    def hoist_interpolation(self, var: Var) -> Func:
        return Func(self._func.hoist_interpolation(var.name()))

    def winograd(self, tile: ExprLike) -> Func:
        return Func(self._func.winograd(node(tile)))

    def fold_table(self) -> Self:
        return self._record("fold_table")

    def share_terms(self) -> Self:
        return self._record("share_terms")

    def march(self) -> Self:
        return self._record("march")

    def fetch_ahead(self) -> Self:
        return self._record("fetch_ahead")

    def gpu_product(self, width: ExprLike, height: ExprLike, depth: ExprLike) -> Self:
        return self._record("gpu_product", width, height, depth)

    def product_warps(self, across: ExprLike, down: ExprLike, deep: ExprLike) -> Self:
        return self._record("product_warps", across, down, deep)

    def product_stages(self, count: ExprLike) -> Self:
        return self._record("product_stages", count)

    def tensor_cores(self, warps: ExprLike) -> Self:
        return self._record("tensor_cores", warps)

    def stagger_blocks(self, rows: ExprLike) -> Self:
        return self._record("stagger_blocks", rows)

    def transpose_operands(self) -> Self:
        return self._record("transpose_operands")

    def bulk_copies(self) -> Self:
        return self._record("bulk_copies")

    def when(self, condition: ExprLike) -> Self:
        return self._record("when", condition)

    def otherwise(self) -> Self:
        return self._record("otherwise")

    # Hints, which change no result.

    def hoist_storage(self, where: Func | LoopLevel, var: Loop | None = None) -> Self:
        return self._place("hoist_storage", where, var)

    def hoist_storage_root(self) -> Self:
        return self._record("hoist_storage_root")

    def align_extent(self, var: Var, modulus: ExprLike) -> Self:
        return self._record("align_extent", var, modulus)

    def bound_storage(self, dim: Var, bound: ExprLike) -> Self:
        return self._record("bound_storage", dim, bound)

    def memoize(self) -> Self:
        return self._record("memoize")

    def copy_to_device(self, device_api: DeviceAPI = DeviceAPI.Default_GPU) -> Self:
        return self

    def copy_to_host(self) -> Self:
        return self

    def add_trace_tag(self, trace_tag: str) -> Self:
        return self

    def trace_loads(self) -> Self:
        warnings.warn("Bromide traces no values; use print_when.", BromideWarning, stacklevel=2)
        return self

    trace_stores = trace_realizations = trace_loads


def _handles(consumers: Func | Sequence[Func]) -> list[_core.Func]:
    return [consumers._func] if isinstance(consumers, Func) else [each._func for each in consumers]


def reader_of(source: Any) -> _core.Func:
    """Of a Func, an ImageParam or a Buffer."""
    if not hasattr(source, "_reader"):
        kind = type(source).__name__
        raise TypeError(f"a Func, ImageParam or Buffer is needed, not {kind}; try Buffer(array)")
    reader: _core.Func = source._reader()
    return reader


def funcs(names: str) -> tuple[Func, ...]:
    """`f, g = funcs("f g")`"""
    return tuple(Func(name) for name in names.replace(",", " ").split())


def lambda_func(*vars_then_value: ExprLike) -> Func:
    """A Func without a name: `lambda_func(x, y, x + y)`. With no Vars it has the implicit ones."""
    *variables, value = vars_then_value
    func = Func("lambda")
    func[variables or [_]] = value
    return func


def evaluate(value: ExprLike) -> Any:
    """The number that an expression without Vars comes to."""
    func = Func("value")
    func[()] = value
    return func.realize([], "reference")[()]
