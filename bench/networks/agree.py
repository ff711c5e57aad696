#!/usr/bin/env python3
"""Runs each network that export.py left in the folder, and compares with ONNX Runtime's result.

The error is the largest difference, as a part of the largest result.
"""

import argparse
import importlib
import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

np: Any = importlib.import_module("numpy")

TOLERANCES = {"default": 1e-4, "f16": 1e-2}


def error_of(result: Any, expected: Any) -> float:
    if result.shape != expected.shape:
        return float("inf")
    return float(np.abs(result - expected).max() / np.abs(expected).max())


def check(bromide: str, model: Path, target: str, precision: str) -> bool:
    output = model.with_suffix(f".{target}.{precision}.npy")
    command = [bromide, "run", str(model), "-i", str(model.with_suffix(".npz")), "-o", str(output)]
    done = subprocess.run([*command, "--target", target, "--precision", precision], check=False)
    verdict, agrees = "FAILED", False
    if done.returncode == 0:
        result = np.load(output)
        error = error_of(result, np.load(model.with_suffix(".expected.npy")))
        agrees = error <= TOLERANCES[precision]
        verdict = f"{'agrees' if agrees else 'DIFFERS'}: error {error:.1e}"
        verdict += f", class {result.argmax()}" if result.ndim == 2 else ""
    print(f"{model.stem:14}{target:8}{precision:9}{verdict}", flush=True)
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bromide", default="bromide")
    parser.add_argument("--networks", nargs="+", help="by default, all")
    parser.add_argument("--targets", nargs="+", default=["cuda", "opencl", "cpu"])
    parser.add_argument("--precisions", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    names = options.networks or sorted(path.stem for path in options.folder.glob("*.onnx"))
    models = [options.folder / f"{name}.onnx" for name in names]
    with ThreadPoolExecutor(options.jobs) as pool:
        cases = itertools.product(models, options.targets, options.precisions)
        results = list(pool.map(lambda case: check(options.bromide, *case), cases))
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
