"""Input buffers."""

from collections.abc import Sequence
from typing import Any, Self

from . import _core
from ._buffer import Buffer, array_of
from ._enums import MemoryType
from ._expr import Expr, TupleLike, coordinates
from ._func import Func
from ._params import OutputImageParam, Param
from ._types import Type, name_of


class ImageParam(OutputImageParam):
    """An input. Its dimensions are an array's axes in reverse: `image[x, y]` is `array[y, x]`."""

    def __init__(self, type: Type | _core.Parameter, dimensions: int = -1, name: str = "") -> None:
        if not isinstance(type, _core.Parameter):
            if dimensions < 0:
                raise TypeError("an ImageParam needs its rank, as in ImageParam(UInt(8), 2)")
            type = _core.Parameter(name_of(type), True, dimensions, name)
        super().__init__(type)

    def _reader(self) -> _core.Func:
        return _core.Func.reader_of(self._parameter)

    def __getitem__(self, index: TupleLike) -> Expr:
        return Expr(self._reader().call(coordinates(index))[0])

    # Python would otherwise take `image[0]`, `image[1]` and so on, without end.
    __iter__ = None

    def set(self, buffer: Any) -> None:
        """A Buffer or an array, for the next `realize`."""
        self._parameter.set_buffer(array_of(buffer, self.name()))

    def get(self) -> Buffer:
        return Buffer(self._parameter.buffer())

    def reset(self) -> None:
        self._parameter.set_buffer(_core.Array())

    def in_(self, consumers: Func | Sequence[Func] = ()) -> Func:
        return Func(self).in_(consumers)

    def store_in(self, memory_type: MemoryType) -> Self:
        """OpenCL kernels read it through an image if this is `GPUTexture`."""
        if memory_type is MemoryType.GPUTexture:
            Func(self).store_in(memory_type)
        return self


def argument_of(parameter: _core.Parameter) -> ImageParam | Param:
    return ImageParam(parameter) if parameter.is_buffer() else Param(parameter)
