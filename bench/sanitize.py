#!/usr/bin/env python3
"""Runs the example workloads on small, odd sizes under NVIDIA's compute-sanitizer. It needs NumPy.

Each keeps the schedule for its estimated sizes, so these are the kernels that the benchmarks time.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np  # type: ignore[import-not-found, unused-ignore]
from peers.arrays import make
from peers.catalog import WORKLOADS, Array, Extents

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ["memcheck", "racecheck"]
SIDES = (403, 149)  # wide enough for blocks in the interior
# The sizes of conv_layer are fixed, so it gets a text of its own, with a batch of one small image.
SMALLER_SHAPES: dict[Extents, Extents] = {
    (128, 102, 82, 5): (128, 22, 18, 1),
    (128, 100, 80, 5): (128, 20, 16, 1),
}


def small(array: Array) -> Array:
    extents = list(SMALLER_SHAPES.get(array.extents, array.extents))
    for dimension, side in zip(array.grows, SIDES, strict=False):
        extents[dimension] = side if extents[dimension] > side else side % 32
    return replace(array, extents=tuple(extents))


def command_for(bromide: str, name: str, folder: Path) -> list[str]:
    text = (ROOT / "examples" / f"{name}.pipe").read_text()
    for shape, smaller in SMALLER_SHAPES.items():
        text = text.replace(str(list(shape)), str(list(smaller)))
    (folder / f"{name}.pipe").write_text(text)
    command = [bromide, "run", str(folder / f"{name}.pipe"), "--target", "cuda"]
    for array in WORKLOADS[name].inputs:
        path = folder / f"{name}.{array.name}.npy"
        np.save(path, make(small(array)))
        command += ["-i", f"{array.name}={path}"]
    return command


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--workloads", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS), metavar="NAME"
    )
    parser.add_argument("--bromide", default=str(ROOT / "build/release/bin/bromide"))
    args = parser.parse_args()
    if not shutil.which("compute-sanitizer"):
        sys.exit("compute-sanitizer is not on the PATH. It comes with the CUDA toolkit.")

    def is_clean(name: str, folder: Path) -> bool:
        command = command_for(args.bromide, name, folder)
        verdicts = []
        for tool in TOOLS:
            checked = [
                "compute-sanitizer",
                "--tool",
                tool,
                "--error-exitcode",
                "3",
                "--print-limit",
                "3",
                *command,
            ]
            done = subprocess.run(checked, capture_output=True, text=True, check=False)
            # A warning of racecheck leaves the exit status at 0.
            verdicts.append(done.returncode == 0 and "SUMMARY: 0 " in done.stdout)
            outcome = "clean" if verdicts[-1] else f"FAILED\n{done.stdout}{done.stderr}"
            print(f"{name} {tool}: {outcome}\n", end="", flush=True)
        return all(verdicts)

    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores) as pool:
        clean = sum(pool.map(lambda name: is_clean(name, Path(scratch)), args.workloads))
    print(f"{clean} of {len(args.workloads)} workloads are clean.")
    return 0 if clean == len(args.workloads) else 1


if __name__ == "__main__":
    sys.exit(main())
