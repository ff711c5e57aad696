"""PNG, JPEG, PGM and PPM files. An image has the shape (channels, h, w), or (h, w) when grey."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._buffer import Buffer, array_of
from ._types import Type, name_of


def load_image(path: str | os.PathLike[str], type: Type | None = None) -> NDArray[Any]:
    """uint8, or uint16 if the file has more than 8 bits. As a float type it is scaled to 0..1."""
    image = _core.load_image(path)
    return np.asarray(Buffer(image if type is None else _core.convert_image(image, name_of(type))))


def save_image(image: Any, path: str | os.PathLike[str]) -> None:
    """Takes an array or a Buffer of uint8, uint16, bool, or floats in 0..1."""
    array = array_of(image, "image")
    _core.save_image(array if array.cuda_device() is None else array.copy(), path)
