"""Makes the inputs that every contestant gets, and checks their outputs."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np  # type: ignore[import-not-found, unused-ignore]

from .catalog import WORKLOADS, Array


def make(array: Array) -> Any:
    shape = array.extents[::-1]
    random = np.random.default_rng(zlib.crc32(array.name.encode()))
    values = random.random(shape, dtype=np.float32) * 2 - 1
    if array.is_picture:
        # Smooth, as timing depends on how alike neighbours are.
        height, width = shape[-2:]
        x, y = np.arange(width) / width, np.arange(height)[:, None] / height
        for c, plane in enumerate(values.reshape(-1, height, width)):
            plane *= 0.03
            plane += 0.5 + 0.22 * np.sin(19 * x + c)
            plane += 0.22 * np.cos(23 * y + 2 * c)
    return (values * array.scale).astype(array.dtype)


def load_inputs(workload: str, folder: Path) -> list[Any]:
    return [np.load(folder / f"{array.name}.npy") for array in WORKLOADS[workload].inputs]


def fault_in(result: Any, workload: str, folder: Path) -> str:
    """Says how a result differs from the expected one, or nothing."""
    if not (folder / "expected.npy").exists():
        return "nothing to check the result against"
    expected = np.load(folder / "expected.npy", mmap_mode="r")
    if result.shape != expected.shape:
        return f"wrong shape: {result.shape} for {expected.shape}"
    # In pieces that stay in the cache. NumPy's maximum keeps a NaN.
    pieces = [np.array_split(np.asarray(a).reshape(-1), 512) for a in (result, expected)]
    gaps = [np.abs(np.subtract(a, b, dtype=np.float32)).max() for a, b in zip(*pieces, strict=True)]
    gap, largest = float(np.max(gaps)), max(float(expected.max()), -float(expected.min()))
    if largest > 0 and gap <= WORKLOADS[workload].tolerance * largest:
        return ""
    return f"wrong result: off by {gap:.3g}, where the largest value is {largest:.3g}"
