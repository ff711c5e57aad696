#!/usr/bin/env python3
"""Times the example workloads with no schedule, and checks each against the reference evaluator."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Microseconds on an NVIDIA H200 under the hand-written GPU schedules that ship with Halide 14.
EXPERT_ON_H200 = {
    "blur": 9.7,
    "unsharp": 49.3,
    "harris": 27.6,
    "slice": 381,
    "stencil_chain": 371,
    "nl_means": 3120,
    "hist": 64.6,
    "iir_blur": 650,
    "bilateral_grid": 59.1,
    "max_filter": 5676,
    "bgu": 1905,
    "local_laplacian": 358,
    "conv_layer": 309,
}
# Pipelines of other kinds, for which no expert's schedule is known.
ASSORTED = ["demosaic", "lanczos", "pyramid_blend", "stereo", "softmax", "separable_conv"]


def bench(bromide: str, name: str, target: str, *options: str) -> tuple[float, str]:
    """Returns the time in microseconds, or NaN on failure, and what the command printed."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        pipeline = ROOT / "examples" / f"{name}.pipe"
        command = [bromide, "bench", str(pipeline), "--target", target, "--report", str(report)]
        command += ["--db", "off"]
        done = subprocess.run([*command, *options], capture_output=True, text=True, check=False)
        time = json.loads(report.read_text())["us_per_run"] if done.returncode == 0 else math.nan
    return float(time), done.stdout + done.stderr


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*EXPERT_ON_H200, *ASSORTED])
    parser.add_argument("--bromide", default=str(ROOT / "build/release/bin/bromide"))
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--no-check", action="store_true", help="skip the reference evaluator")
    parser.add_argument("--verbose", action="store_true", help="show each kernel's time")
    args = parser.parse_args()

    # Compiling and checking can share the machine; timing cannot.
    first = ["--seconds", "0.001"] + ([] if args.no_check else ["--check"])
    with ThreadPoolExecutor(8) as pool:
        checks = list(
            pool.map(lambda w: bench(args.bromide, w, args.target, *first), args.workloads)
        )

    speedups = []
    failed = False
    print(f"| Workload | {args.target}, µs | Expert on an H200, µs | Ratio |\n|---|---|---|---|")
    for name, (checked, messages) in zip(args.workloads, checks, strict=True):
        if math.isnan(checked):
            print(f"{name} failed:\n{messages}", file=sys.stderr)
        time, kernels = bench(args.bromide, name, args.target)
        failed |= math.isnan(checked + time)
        against = "|"
        if name in EXPERT_ON_H200:
            speedups.append(math.nan if math.isnan(checked) else EXPERT_ON_H200[name] / time)
            against = f"{EXPERT_ON_H200[name]} | {speedups[-1]:.2f}"
        print(f"| {name} | {time:.1f} | {against} |", flush=True)
        if args.verbose:
            print(kernels, file=sys.stderr)
    if speedups:
        mean = math.exp(sum(map(math.log, speedups)) / len(speedups))
        print(f"| Geometric mean | | | {mean:.2f} |")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
