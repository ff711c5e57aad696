"""What Bromide needs to know of each array library, beyond DLPack. None is imported for it."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ._buffer import Buffer
from ._types import TYPES, Type

_Shape = tuple[int, ...]


@dataclass(frozen=True)
class Library:
    """The extension asks for one for each type of array."""

    is_own: bool = False
    is_immutable: bool = False
    # Sees each array and its argument's name first.
    check: Callable[[Any, str], None] | None = None
    # These two serve where the type has no table of C functions. The first waits for no stream.
    capsule: Callable[[Any], Any] | None = None
    stream: Callable[[int], int] | None = None
    # A new output on the device of an input, from a shape and the name of a type.
    empty: Callable[[Any, _Shape, str], Any] | None = None
    transpose: Callable[[Any, Sequence[int]], Any] | None = None
    # Without `empty`: the library's array for Bromide's memory.
    adopt: Callable[[Any], Any] | None = None

    def empty_in_order(self, like: Any, shape: _Shape, type: str, strides: _Shape) -> Any:
        assert self.empty and self.transpose
        order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
        dense = self.empty(like, tuple(shape[axis] for axis in order), type)
        return self.transpose(dense, [order.index(axis) for axis in range(len(shape))])


def _numpy() -> Library:
    return Library(
        empty=lambda like, shape, type: np.empty(shape, Type.named(type).dtype),
        transpose=np.transpose,
    )


def _torch(torch: Any) -> Library:
    dtypes = {each.name: getattr(torch, each.array_name, None) for each in TYPES}

    def check(tensor: Any, name: str) -> None:
        if tensor.requires_grad and torch.is_grad_enabled():
            raise TypeError(
                f"'{name}' requires a gradient, which a plain call would lose. "
                "Use bromide.torch.operator, or detach the tensor."
            )
        if tensor.is_neg():
            raise TypeError(f"'{name}' is negated only lazily. Pass its resolve_neg().")

    return Library(
        check=check,
        capsule=torch.utils.dlpack.to_dlpack,
        stream=lambda device: torch.cuda.current_stream(device).cuda_stream,
        empty=lambda like, shape, type: like.new_empty(shape, dtype=dtypes[type]),
        transpose=torch.permute,
    )


def _cupy(cupy: Any) -> Library:
    def empty(like: Any, shape: _Shape, type: str) -> Any:
        with like.device:
            return cupy.empty(shape, Type.named(type).dtype)

    return Library(
        capsule=lambda array: array.__dlpack__(stream=-1),
        stream=lambda device: cupy.cuda.get_current_stream(device).ptr,
        empty=empty,
        transpose=cupy.transpose,
    )


def _jax(jax: Any) -> Library:
    def check(array: Any, name: str) -> None:
        if isinstance(array, jax.core.Tracer):
            raise TypeError(
                f"'{name}' is being traced by JAX. Call the program outside jit and grad, "
                "or through jax.pure_callback."
            )
        array.block_until_ready()

    return Library(is_immutable=True, check=check, adopt=jax.numpy.from_dlpack)


_KNOWN = {"torch": _torch, "cupy": _cupy, "jax": _jax, "jaxlib": _jax}


def library_of(array: Any) -> Library:
    """Arrays of a library that cannot import DLPack get NumPy's outputs, or Buffers on CUDA."""
    if isinstance(array, Buffer):
        return Library(is_own=True, adopt=Buffer)
    if isinstance(array, np.ndarray | np.generic) or not hasattr(type(array), "__dlpack__"):
        traced = type(array).__module__.startswith("jax.")
        return _jax(sys.modules["jax"]) if traced else _numpy()
    for base in type(array).__mro__:
        package = base.__module__.partition(".")[0]
        if package in _KNOWN:
            return _KNOWN[package](sys.modules[package.removesuffix("lib")])
    if hasattr(array, "__array_namespace__"):
        return Library(adopt=array.__array_namespace__().from_dlpack)
    return Library(adopt=_as_plain_array)


def _as_plain_array(shared: Any) -> Any:
    buffer = Buffer(shared)
    return np.asarray(buffer) if buffer._array.cuda_device() is None else buffer


def refuse(given: Any, name: str) -> NoReturn:
    if isinstance(given, np.ndarray):
        raise TypeError(
            f"'{name}' is an array of {given.dtype} with the strides {given.strides}. Its elements "
            "must be numbers in this machine's byte order, and packed; use astype."
        )
    raise TypeError(
        f"'{name}' must be an array with DLPack or the buffer protocol, but is "
        f"{type(given).__name__}. Convert it, as with numpy.asarray."
    )


def stream_address(stream: Any) -> int:
    """Of a CUstream, given as a number or as PyTorch's, CuPy's or cuda.core's object."""
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    address = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(address, int) or address < 0:
        raise TypeError(f"stream must be a CUDA stream or its address, not {stream!r}")
    return address
