"""Funcs that extend a buffer, or a region of a Func, over all coordinates.

Bounds are (min, extent) pairs for the leading dimensions. Without them, a buffer's own apply.
"""

from typing import TypeAlias

from . import _core
from ._buffer import Buffer
from ._expr import Region, TupleLike, elements, pairs
from ._func import Func, reader_of
from ._image_param import ImageParam

_Source: TypeAlias = Func | ImageParam | Buffer


def _extend(how: str, source: _Source, bounds: Region | None, exterior: TupleLike = ()) -> Func:
    if bounds is None:
        return Func(_core.extend(how, reader_of(source), elements(exterior)))
    flat = [each for pair in pairs(bounds) for each in pair]
    return Func(_core.extend(how, reader_of(source), elements(exterior), flat))


def repeat_edge(f: _Source, bounds: Region | None = None) -> Func:
    """a a | a b c | c c"""
    return _extend("repeat_edge", f, bounds)


def repeat_image(f: _Source, bounds: Region | None = None) -> Func:
    """b c | a b c | a b"""
    return _extend("repeat_image", f, bounds)


def mirror_image(f: _Source, bounds: Region | None = None) -> Func:
    """b a | a b c | c b"""
    return _extend("mirror_image", f, bounds)


def mirror_interior(f: _Source, bounds: Region | None = None) -> Func:
    """c b | a b c | b a"""
    return _extend("mirror_interior", f, bounds)


def constant_exterior(f: _Source, exterior: TupleLike, bounds: Region | None = None) -> Func:
    return _extend("constant_exterior", f, bounds, exterior)
