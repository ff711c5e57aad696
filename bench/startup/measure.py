#!/usr/bin/env python3
"""Measures how long a first result takes.

`compile` writes the bundles and needs no GPU. The other steps read them:
  slice    process start to a result on CUDA, beside a bare driver program, and with the CPU first
  cuda     loading a pipeline of many kernels on CUDA
  opencl   the same from source and from pre-compiled programs, on the selected OpenCL device
`again` needs no bundles. It runs each example just in time on CUDA, for the second time.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
# Neither Bromide nor a driver may remember kernels.
COLD = {"BROMIDE_CACHE": "off", "CUDA_CACHE_DISABLE": "1", "POCL_KERNEL_CACHE": "0"}

Sample = dict[str, Any]


def chain(kernels: int) -> str:
    """A pipeline whose stages all differ, each a kernel of its own."""
    lines = ["input s0: f32[w, h]", f"output s{kernels}[w, h]", "estimate w = 64, h = 64"]
    for i in range(1, kernels + 1):
        lines.append(f"s{i}(x, y) = s{i - 1}(x, y) * {1 - i / 4096} + f32((x + y) % {i + 1})")
    for i in range(1, kernels + 1):
        lines.append(f"s{i}.compute_root().gpu_tile(x, y, xo, yo, xi, yi, 16, 8)")
    return "\n".join(lines) + "\n"


def compile_bundles(options: argparse.Namespace) -> None:
    def build(pipeline: Path, name: str, *targets: str) -> None:
        flags = [f"--target={target}" for target in targets]
        output = options.folder / f"{name}.bundle"
        subprocess.run(
            [options.bin / "bromide", "compile", pipeline, "-o", output, *flags], check=True
        )

    options.folder.mkdir(parents=True, exist_ok=True)
    many = options.folder / "many.pipe"
    many.write_text(chain(options.kernels))
    build(many, "many-opencl", "opencl")
    if options.capability:
        cuda = f"host-cuda-cuda_capability_{options.capability}"
        build(many, "many-cuda", cuda)
        build(ROOT / "examples/slice.pipe", "slice", cuda, "cpu")


def sample(*command: object, settings: dict[str, str] = COLD) -> Sample:
    """Runs a program once. It reads the same monotonic clock as this one."""
    words = [str(word) for word in command]
    environment = os.environ | settings
    start_ms = time.monotonic_ns() / 1e6
    done = subprocess.run(words, check=True, stdout=subprocess.PIPE, env=environment)
    result: Sample = json.loads(done.stdout)
    result["first_ms"] = result["result_at_ms"] - start_ms
    result["own_ms"] = result["first_ms"] - result["driver_ms"]
    return result


def report(what: str, samples: list[Sample], key: str) -> float:
    values: list[float] = [one[key] for one in samples]
    median = statistics.median(values)
    print(f"{median:10.2f} ms  ({min(values):.2f} to {max(values):.2f})  {what}", flush=True)
    return median


def measure_slice(options: argparse.Namespace) -> None:
    run = [options.bin / "startup_bundle", options.folder / "slice.bundle", "cuda"]
    sizes = sample(*run)["bytes"]
    bare, bundle, cpu_first = [], [], []
    for _ in range(options.runs):
        bare.append(sample(options.bin / "startup_bare", *sizes))
        bundle.append(sample(*run))
        cpu_first.append(sample(*run, "cpu-first"))
    driver = report("the driver's own start", bare, "driver_ms")
    floor = report("bare program: process start to result", bare, "first_ms")
    ours = report("slice from a bundle: process start to result", bundle, "first_ms")
    print(f"{ours - floor:10.2f} ms  more than the bare program")
    # The driver's start varies by more than that difference, so show both without it too.
    report("bare program, less the driver's start", bare, "own_ms")
    report("slice from a bundle, less the driver's start", bundle, "own_ms")
    for part in ("load", "allocate", "copy"):
        report(f"  of which {part}", bundle, f"{part}_ms")
    early = report("slice with the CPU first: process start to result", cpu_first, "first_ms")
    answered = sum(one["on_cpu"] for one in cpu_first)
    print(f"{early / driver:10.2f}     of the driver's start; the CPU answered {answered} times")


def measure_cuda(options: argparse.Namespace) -> None:
    run = [options.bin / "startup_bundle", options.folder / "many-cuda.bundle", "cuda", "awake"]
    samples = [sample(*run) for _ in range(options.runs)]
    report(f"CUDA: read and load {samples[0]['launches']} kernels", samples, "load_ms")
    report("CUDA: to their first result", samples, "total_ms")


def measure_opencl(options: argparse.Namespace) -> None:
    stored = options.folder / "many-opencl.precompiled"
    stored.unlink(missing_ok=True)
    bundle = options.folder / "many-opencl.bundle"
    run = [options.bin / "startup_bundle", bundle, "opencl", "awake", stored]
    cold = sample(*run)
    warm = [sample(*run) for _ in range(options.runs)]
    if any(one["compiled"] for one in warm):
        raise SystemExit("the pre-compiled programs were not used")
    # Some drivers compile at the first launch, so the fair end is the first result.
    slow = report(f"OpenCL: {cold['compiled']} kernels from source to a result", [cold], "total_ms")
    fast = report("OpenCL: from pre-compiled programs to a result", warm, "total_ms")
    report("  of which reading and loading", warm, "load_ms")
    print(f"{slow / fast:10.1f}     times faster")
    # PoCL unpacks a binary into its own cache, syncing each file, and NVIDIA compiles one further.
    # Later starts find that done.
    with tempfile.TemporaryDirectory() as folder:
        kept = {"BROMIDE_CACHE": "off", "POCL_CACHE_DIR": folder, "CUDA_CACHE_PATH": folder}
        later = [sample(*run, settings=kept) for _ in range(options.runs + 1)][1:]
    fast = report("OpenCL: the same at later starts, with the driver's cache", later, "total_ms")
    report("  of which reading and loading", later, "load_ms")
    print(f"{slow / fast:10.1f}     times faster")


def measure_again(options: argparse.Namespace) -> None:
    def run(pipeline: Path) -> Sample:
        with tempfile.NamedTemporaryFile(suffix=".json") as file:
            command = [options.bin / "bromide", "bench", pipeline, "--target=cuda"]
            command += ["--seconds=0.001", "--report", file.name]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            result: Sample = json.loads(Path(file.name).read_text())
        return result

    pipelines = sorted((ROOT / "examples").glob("*.pipe"))
    with ThreadPoolExecutor() as pool:
        list(pool.map(run, pipelines))
    for pipeline in pipelines:
        second = run(pipeline)
        spent = sum(second["ms"][part] for part in ("schedule", "lower", "compile", "load"))
        print(f"{spent:10.2f} ms  {pipeline.stem}, compiled: {second['compiled']}", flush=True)


def main() -> None:
    steps = {
        "compile": compile_bundles,
        "slice": measure_slice,
        "cuda": measure_cuda,
        "opencl": measure_opencl,
        "again": measure_again,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("steps", nargs="+", choices=steps)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/dev/bin", help="the programs")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/startup", help="the bundles")
    parser.add_argument("--capability", type=int, default=90, help="of the GPU; 0 for no CUDA")
    parser.add_argument("--kernels", type=int, default=300)
    parser.add_argument("--runs", type=int, default=9)
    options = parser.parse_args()
    for step in options.steps:
        steps[step](options)


if __name__ == "__main__":
    main()
