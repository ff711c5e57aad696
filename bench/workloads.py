#!/usr/bin/env python3
"""Times the example workloads with no schedule, and checks each against the reference evaluator."""

import argparse
import json
import math
import random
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
# `slice` again, with the channels of each pixel side by side in its input and its output.
INTERLEAVED = "slice_interleaved"


def write_picture(path: Path, width: int, height: int) -> None:
    """Waves and a little noise, as a PPM file, which is interleaved."""
    noise = random.Random(1)
    waves = [[128 + 56 * math.sin(19 * x / width + c) for x in range(width)] for c in range(3)]
    lines = [
        [bytes(int(v + noise.uniform(-7, 7)) for v in wave) for _ in range(7)] for wave in waves
    ]
    with path.open("wb") as file:
        file.write(f"P6 {width} {height} 255\n".encode())
        row = bytearray(3 * width)
        for y in range(height):
            for c in range(3):
                lift = int(56 * math.cos(23 * y / height + 2 * c))
                row[c::3] = lines[c][y % 7].translate(bytes((v + lift) % 256 for v in range(256)))
            file.write(row)


def arguments_for(name: str, folder: Path) -> list[str]:
    if name != INTERLEAVED:
        return [str(ROOT / "examples" / f"{name}.pipe")]
    promises = "out.dim(0).set_stride(3)\nout.dim(2).set_stride(1)\n"
    (folder / "slice.pipe").write_text((ROOT / "examples/slice.pipe").read_text() + promises)
    write_picture(folder / "image.ppm", 4032, 3024)
    return [str(folder / "slice.pipe"), "-i", f"image={folder / 'image.ppm'}"]


def bench(bromide: str, name: str, target: str, *options: str) -> tuple[float, str]:
    """Returns the time in microseconds, or NaN on failure, and what the command printed."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        command = [bromide, "bench", *arguments_for(name, Path(folder)), "--target", target]
        command += ["--report", str(report), "--db", "off"]
        done = subprocess.run([*command, *options], capture_output=True, text=True, check=False)
        time = json.loads(report.read_text())["us_per_run"] if done.returncode == 0 else math.nan
    return float(time), done.stdout + done.stderr


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*EXPERT_ON_H200, *ASSORTED, INTERLEAVED])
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
