"""Buffers: arrays with a first coordinate in each dimension, which may stay on a device."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._expr import Expr, Value, coordinates
from ._target import TargetLike, target_of
from ._types import Type, name_of
from .errors import RunError

_DLPACK_CPU, _DLPACK_CUDA = 1, 2


@dataclass(frozen=True)
class BufferDimension:
    _min: int
    _extent: int
    _stride: int

    def min(self) -> int:
        return self._min

    def max(self) -> int:
        return self._min + self._extent - 1

    def extent(self) -> int:
        return self._extent

    def stride(self) -> int:
        return self._stride


class Buffer:
    """`Buffer(array, [name])` shares an array's memory, with its axes in reverse.

    `Buffer(type, sizes, [order], [name])` owns zeroed memory, and knows whether the host or a
    device has the newest copy. `order` lists the dimensions from innermost to outermost.
    """

    def __init__(
        self, source: Any = None, *details: Any, name: str = "", reverse_axes: bool = True
    ) -> None:
        numbers = [each for each in details if not isinstance(each, str | bool)]
        name = next((each for each in details if isinstance(each, str)), name)
        if isinstance(source, Type):
            if len(numbers) not in (1, 2):
                raise TypeError("a new Buffer needs sizes, as in Buffer(UInt(8), [640, 480])")
            order = numbers[1] if len(numbers) == 2 else []
            self._array = _core.Array.zeros(source.name, list(numbers[0]), list(order))
        elif source is None or isinstance(source, _core.Array):
            self._array = source or _core.Array()
        else:
            self._array = _core.Array.borrow(source, name or "Buffer")
            if not reverse_axes or any(each is False for each in details):
                self._array = self.reverse_axes()._array
        if name:
            self.set_name(name)

    @staticmethod
    def make_scalar(type: Type, name: str = "") -> Buffer:
        return Buffer(type, [], name=name)

    @staticmethod
    def make_interleaved(
        type: Type, width: int, height: int, channels: int, name: str = ""
    ) -> Buffer:
        return Buffer(type, [width, height, channels], [2, 0, 1], name=name)

    @staticmethod
    def make_with_shape_of(other: Buffer, name: str = "") -> Buffer:
        dims = other._dims()
        order = sorted(range(len(dims)), key=lambda i: abs(dims[i].stride()))
        buffer = Buffer(other.type(), [dim.extent() for dim in dims], order, name=name)
        return buffer.translated([dim.min() for dim in dims])

    def defined(self) -> bool:
        return self._array.defined()

    def name(self) -> str:
        return self._array.name()

    def set_name(self, name: str) -> None:
        self._array.set_name(name)

    def type(self) -> Type:
        return Type.named(self._array.type())

    def _dims(self) -> list[BufferDimension]:
        return [BufferDimension(*dim) for dim in self._array.shape()]

    def dimensions(self) -> int:
        return len(self._dims())

    def dim(self, i: int) -> BufferDimension:
        if not 0 <= i < self.dimensions():
            raise IndexError(f"a Buffer of {self.dimensions()} dimensions has no dimension {i}")
        return self._dims()[i]

    def _extent(self, i: int) -> int:
        return self.dim(i).extent() if i < self.dimensions() else 1

    def width(self) -> int:
        return self._extent(0)

    def height(self) -> int:
        return self._extent(1)

    def channels(self) -> int:
        return self._extent(2)

    def left(self) -> int:
        return self.dim(0).min()

    def right(self) -> int:
        return self.dim(0).max()

    def top(self) -> int:
        return self.dim(1).min()

    def bottom(self) -> int:
        return self.dim(1).max()

    def number_of_elements(self) -> int:
        return int(np.prod([dim.extent() for dim in self._dims()], dtype=np.int64))

    def size_in_bytes(self) -> int:
        return self._array.size_in_bytes()

    def same_as(self, other: Buffer) -> bool:
        return self._array.same_as(other._array)

    def contains(self, point: Sequence[int]) -> bool:
        spans = zip(point, self._dims(), strict=True)
        return all(dim.min() <= at <= dim.max() for at, dim in spans)

    # Views of the same elements. Each has a form that changes this Buffer instead.

    def cropped(
        self, dimension: int | Sequence[Sequence[int]], min: int = 0, extent: int = 0
    ) -> Buffer:
        """In one dimension, or to a list of (min, extent) pairs."""
        if not isinstance(dimension, Sequence):
            return Buffer(self._array.cropped(dimension, min, extent))
        view = Buffer(self._array)
        for i, (low, size) in enumerate(dimension):
            view = view.cropped(i, low, size)
        return view

    def translated(self, dimension: int | Sequence[int], dx: int = 0) -> Buffer:
        """In one dimension, or by a list of offsets."""
        if not isinstance(dimension, Sequence):
            return Buffer(self._array.translated(dimension, dx))
        view = Buffer(self._array)
        for i, offset in enumerate(dimension):
            view = view.translated(i, offset)
        return view

    def transposed(self, d1: int | Sequence[int], d2: int = 0) -> Buffer:
        """With two dimensions swapped, or with the dimensions of a list."""
        if isinstance(d1, Sequence):
            return Buffer(self._array.permuted(list(d1)))
        order = list(range(self.dimensions()))
        order[d1], order[d2] = d2, d1
        return self.transposed(order)

    def sliced(self, dimension: int, pos: int | None = None) -> Buffer:
        at = self.dim(dimension).min() if pos is None else pos
        return Buffer(self._array.sliced(dimension, at))

    def embedded(self, dimension: int, pos: int = 0) -> Buffer:
        return Buffer(self._array.embedded(dimension, pos))

    def reverse_axes(self) -> Buffer:
        return self.transposed(range(self.dimensions())[::-1])

    def crop(self, dimension: int | Sequence[Sequence[int]], min: int = 0, extent: int = 0) -> None:
        self._array = self.cropped(dimension, min, extent)._array

    def translate(self, dimension: int | Sequence[int], dx: int = 0) -> None:
        self._array = self.translated(dimension, dx)._array

    def transpose(self, d1: int | Sequence[int], d2: int = 0) -> None:
        self._array = self.transposed(d1, d2)._array

    def slice(self, dimension: int, pos: int | None = None) -> None:
        self._array = self.sliced(dimension, pos)._array

    def embed(self, dimension: int, pos: int = 0) -> None:
        self._array = self.embedded(dimension, pos)._array

    def set_min(self, mins: Sequence[int]) -> None:
        self.translate([low - self.dim(i).min() for i, low in enumerate(mins)])

    # Elements.

    def __getitem__(self, index: Any) -> Any:
        """An element, or with Vars or expressions as coordinates, a read in a definition."""
        point = index if isinstance(index, tuple | list) else (index,)
        if any(isinstance(at, Value) for at in point):
            return Expr(self._reader().call(coordinates(point))[0])
        return np.asarray(self)[self._array_index(point)].item()

    def __setitem__(self, index: int | Sequence[int], value: float) -> None:
        point = index if isinstance(index, Sequence) else (index,)
        np.asarray(self)[self._array_index(point)] = value

    def _array_index(self, point: Sequence[int]) -> tuple[int, ...]:
        dims = self._dims()
        if len(point) != len(dims) or not self.contains(point):
            raise IndexError(f"{list(point)} is no point of {self!r}")
        return tuple(operator.index(at) - dim.min() for at, dim in zip(point, dims, strict=True))[
            ::-1
        ]

    def fill(self, value: float) -> None:
        np.asarray(self)[...] = value

    def for_each_element(self, visit: Callable[[list[int]], object]) -> None:
        """Calls it with each point, first dimension fastest."""
        spans = [range(dim.min(), dim.max() + 1) for dim in reversed(self._dims())]
        for point in itertools.product(*spans):
            visit(list(reversed(point)))

    def all_equal(self, value: float) -> bool:
        return bool((np.asarray(self) == value).all())

    def copy(self) -> Buffer:
        return Buffer(self._array.copy())

    def copy_from(self, source: Any) -> None:
        """The elements whose coordinates both have."""
        writable(self._array, self.name()).copy_from(array_of(source, "source"))

    # These move data early, or wait for it. None is needed for right results.

    def copy_to_host(self) -> None:
        self._array.copy_to_host()

    def copy_to_device(self, target: TargetLike = None) -> None:
        self._array.copy_to_device(target_of(target))

    def device_sync(self) -> None:
        self._array.device_sync()

    def device_free(self) -> None:
        self._array.device_free()

    def has_device_allocation(self) -> bool:
        return self._array.has_device_allocation()

    def host_dirty(self) -> bool:
        return self._array.host_dirty()

    def device_dirty(self) -> bool:
        return self._array.device_dirty()

    def set_host_dirty(self, dirty: bool = True) -> None:
        """Never needed: memory that Python can write is read afresh at every call."""

    def __dlpack_device__(self) -> tuple[int, int]:
        device = self._array.cuda_device()
        return (_DLPACK_CPU, 0) if device is None else (_DLPACK_CUDA, device)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The elements are complete, so any stream will do."""
        on_cuda = (dl_device or self.__dlpack_device__())[0] == _DLPACK_CUDA
        array = self._array.copy() if copy else self._array
        return array.share(on_cuda).__dlpack__(max_version=max_version)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """It shares the host's memory, which from then on is uploaded at every call."""
        own_type = self.type().dtype
        if self._array.cuda_device() is not None:
            if copy is False:
                raise ValueError("the Buffer is in CUDA memory, so NumPy needs a copy of it")
            return np.asarray(self.copy(), dtype)
        return np.array(np.from_dlpack(self._array.share(False)), dtype or own_type, copy=copy)

    def _reader(self) -> _core.Func:
        return _core.Func.reader_of(self._parameter)

    @property
    def _parameter(self) -> _core.Parameter:
        return _core.Parameter.fixed(self._array)

    def __repr__(self) -> str:
        if not self.defined():
            return "Buffer()"
        spans = (
            f"{d.extent()} from {d.min()}" if d.min() else f"{d.extent()}" for d in self._dims()
        )
        return f"<bromide.Buffer {self.type().name}[{', '.join(spans)}]>"


def array_of(source: Any, name: str) -> _core.Array:
    return _core.Array.borrow(source, name)


def writable(array: _core.Array, name: str) -> _core.Array:
    if array.is_read_only:
        raise RunError(f"'{name}' is read-only. Pass an array that may be written.")
    return array


def pinned(shape: Sequence[int], type: Type, target: TargetLike = None) -> NDArray[Any]:
    """A zeroed NumPy array that the target's device copies at the speed of its bus."""
    extents = list(shape)[::-1]
    return np.asarray(Buffer(_core.Array.pinned(target_of(target), name_of(type), extents)))
