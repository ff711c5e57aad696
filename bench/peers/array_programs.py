"""Some workloads as whole-array programs, for PyTorch and JAX. Axes are in NumPy's order."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Library:
    """What the two frameworks spell differently."""

    xp: Any  # torch or jax.numpy
    cast: Callable[[Any, Any], Any]
    arange: Callable[[int], Any]
    pad_edge: Callable[[Any, int], Any]  # the last two axes, on both sides
    softmax: Callable[[Any], Any]
    # (NHWC features, IHWO weights, padding, groups)
    convolve: Callable[[Any, Any, int, int], Any]


def luma(image: Any) -> Any:
    return 0.299 * image[0] + 0.587 * image[1] + 0.114 * image[2]


def down(a: Any, taps: list[Any]) -> Any:
    rows = a.shape[-2] - len(taps) + 1
    return sum(tap * a[..., i : i + rows, :] for i, tap in enumerate(taps) if tap)


def across(a: Any, taps: list[Any]) -> Any:
    columns = a.shape[-1] - len(taps) + 1
    return sum(tap * a[..., i : i + columns] for i, tap in enumerate(taps) if tap)


def blur(lib: Library, image: Any) -> Any:
    return down(across(image[:, :-6], [1, 1, 1]) // 3, [1, 1, 1]) // 3


def unsharp(lib: Library, image: Any) -> Any:
    taps = [math.exp(-i * i / 4.5) / (1.5 * math.sqrt(2 * math.pi)) for i in range(-3, 4)]
    grey = luma(image)
    smooth = across(down(lib.pad_edge(grey, 3), taps), taps)
    return (2 * grey - smooth) / grey * image


def harris(lib: Library, image: Any) -> Any:
    grey = luma(image[:, 1:-1, 1:-1])
    smooth, slope, box = [1 / 12, 2 / 12, 1 / 12], [-1, 0, 1], [1, 1, 1]
    u, v = down(across(grey, slope), smooth), across(down(grey, slope), smooth)
    a, b, c = (down(across(product, box), box) for product in (u * u, v * v, u * v))
    return a * b - c * c - 0.04 * (a + b) ** 2


def slice(lib: Library, grid: Any, image: Any) -> Any:
    xp = lib.xp
    x, y = lib.arange(image.shape[2])[None, :], lib.arange(image.shape[1])[:, None]
    z = lib.cast(image[0], xp.int32)

    def blend(position: Any, axis: int, at: Callable[[Any], Any]) -> Any:
        share = lib.cast(position % 32, xp.float32) / 32
        last = grid.shape[axis] - 1
        near, far = (at(xp.clip(position // 32 + step, 0, last)) for step in (0, 1))
        return near + (far - near) * share

    m = blend(z, 1, lambda k: blend(y, 2, lambda j: blend(x, 3, lambda i: grid[:, k, j, i])))
    r, g, b = (lib.cast(image[c], xp.float32) / 255 for c in range(3))
    mapped = m[0::4] * r + m[1::4] * g + m[2::4] * b + m[3::4]
    return lib.cast(255 * xp.clip(mapped, 0, 1), xp.uint8)


def conv_layer(lib: Library, features: Any, weights: Any, bias: Any) -> Any:
    return lib.xp.clip(lib.convolve(features, weights, 0, 1) + bias, 0, None)


def stereo(lib: Library, left: Any, right: Any) -> Any:
    xp = lib.xp
    height, width = left.shape
    y = xp.clip(lib.arange(height + 8) - 4, 0, height - 1)[None, :, None]
    x, shift = (lib.arange(width + 8) - 4)[None, None, :], lib.arange(64)[:, None, None]
    here = lib.cast(left[y, xp.clip(x, 0, width - 1)], xp.int16)
    there = lib.cast(right[y, xp.clip(x - shift, 0, width - 1)], xp.int16)
    cost = across(down(xp.abs(here - there), [1] * 9), [1] * 9)
    return lib.cast(xp.argmin(cost, 0), xp.uint8)


def softmax(lib: Library, scores: Any) -> Any:
    return lib.softmax(scores)


def separable_conv(lib: Library, features: Any, filters: Any, weights: Any, bias: Any) -> Any:
    spatial = lib.xp.clip(lib.convolve(features, filters[None], 1, filters.shape[-1]), 0, 6)
    return lib.xp.clip(spatial @ weights + bias, 0, 6)
