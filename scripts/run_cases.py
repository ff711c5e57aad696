#!/usr/bin/env python3
"""Runs a folder of cases through the bromide command, on each of the given targets.

A case is a folder with case.pipe, inputs.npz and expected.npz. Integers must be equal, and floats
within 2e-4 of the expected value (or of the array's median magnitude, near zero).
"""

import argparse
import ast
import math
import statistics
import struct
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

TOLERANCE = 2e-4
STRUCT_CODES = dict(
    zip(
        ["b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"],
        "?BHIQbhiqefd",
        strict=True,
    )
)


@dataclass
class Array:
    dtype: str
    shape: tuple[int, ...]
    values: tuple[float, ...]


def read_array(data: bytes) -> Array:
    start = 10 if data[6] == 1 else 12
    end = start + int.from_bytes(data[8:start], "little")
    header = ast.literal_eval(data[start:end].decode())
    if header["fortran_order"]:
        raise ValueError("expected arrays must be in C order")
    order = ">" if header["descr"][0] == ">" else "<"
    dtype, shape = header["descr"][1:], header["shape"]
    layout = f"{order}{math.prod(shape)}{STRUCT_CODES[dtype]}"
    return Array(dtype, shape, struct.unpack(layout, data[end:]))


def read_archive(path: Path) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        return {n.removesuffix(".npy"): read_array(archive.read(n)) for n in archive.namelist()}


def difference(expected: Array, actual: Array) -> str | None:
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        return f"is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    is_float = expected.dtype.startswith("f")
    typical = statistics.median([abs(v) for v in expected.values if v and math.isfinite(v)] or [0])
    for index, (wanted, got) in enumerate(zip(expected.values, actual.values, strict=True)):
        if wanted == got or (math.isnan(wanted) and math.isnan(got)):
            continue
        allowed = TOLERANCE * max(abs(wanted), typical) if is_float and math.isfinite(wanted) else 0
        if not abs(got - wanted) <= allowed:
            return f"has {got} at element {index}, not {wanted}"
    return None


def failure(command: str, case: Path, target: str) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.npz")
        words = [command, "run", str(case / "case.pipe"), "--target", target]
        words += ["-i", str(case / "inputs.npz"), "-o", str(output)]
        result = subprocess.run(words, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            return f"status {result.returncode}: {result.stderr.strip()}"
        actual = read_archive(output)
    for name, expected in read_archive(case / "expected.npz").items():
        problem = difference(expected, actual[name]) if name in actual else "is missing"
        if problem:
            return f"'{name}' {problem}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("targets", nargs="+", metavar="target")
    parser.add_argument("--bromide", default="build/dev/bin/bromide", help="default: %(default)s")
    options = parser.parse_args()
    cases = sorted(path.parent for path in options.folder.resolve().glob("*/case.pipe"))
    if not cases:
        parser.error(f"{options.folder} holds no folder with a case.pipe")
    failed = 0
    for target in options.targets:
        for case in cases:
            problem = failure(options.bromide, case, target)
            failed += problem is not None
            print(f"{target:10} {case.name:26} {f'FAILED: {problem}' if problem else 'ok'}")
    print(f"{len(cases) * len(options.targets) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
