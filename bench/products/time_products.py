#!/usr/bin/env python3
"""Times matrix products beside cuBLAS, CLBlast and PyTorch on the CPU, and checks every result.

It needs an NVIDIA GPU, PyTorch (for cuBLAS) and, for the `opencl` part, CLBlast's library.
"""

import argparse
import functools
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import timeit
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np  # type: ignore[import-not-found, unused-ignore]
import torch  # type: ignore[import-not-found, unused-ignore]
from clblast import Clblast

HERE = Path(__file__).resolve().parent
SQUARES = ["1024x1024x1024", "4096x4096x4096"]
AWKWARD = ["1000x1000x1000", "4097x4095x1031", "16384x96x512", "64x64x65536", "2048x3072x40"]


class Part(NamedTuple):
    target: str
    element: str
    precision: str
    tolerance: float


PARTS = {
    "f32": Part("cuda", "f32", "default", 1e-4),
    "f16": Part("cuda", "f16", "default", 5e-3),
    "tf32": Part("cuda", "f32", "tf32", 5e-3),
    "opencl": Part("opencl", "f32", "default", 1e-4),
    "cpu": Part("cpu", "f32", "default", 1e-4),
}
SECONDS, SAMPLES = 0.2, 9


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--bromide", default=str(HERE.parent.parent / "build/release/bin/bromide"))
    add("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    add("--shapes", nargs="+", default=SQUARES + AWKWARD, metavar="ROWSxCOLUMNSxTERMS")
    return parser.parse_args()


def cublas_microseconds(a: torch.Tensor, b: torch.Tensor) -> float:
    """As `bromide bench` measures: the median of products replayed back to back from a graph."""
    result = a @ b
    copies = 10
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(copies):
            torch.matmul(a, b, out=result)

    def microseconds(replays: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(replays):
            graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1e3 / (replays * copies)

    replays = max(int(SECONDS * 1e6 / SAMPLES / copies / microseconds(1)), 1)
    return statistics.median(microseconds(replays) for _ in range(SAMPLES))


def cpu_microseconds(a: torch.Tensor, b: torch.Tensor) -> float:
    result = a @ b
    timer = timeit.Timer(lambda: torch.matmul(a, b, out=result))
    repeats = max(int(SECONDS / SAMPLES / timer.timeit(1)), 1)
    return statistics.median(timer.repeat(SAMPLES, repeats)) / repeats * 1e6


@dataclass
class Case:
    part: str
    shape: str
    folder: Path

    def operands(self) -> tuple[torch.Tensor, torch.Tensor]:
        m, n, k = map(int, self.shape.split("x"))
        dtype = torch.float16 if PARTS[self.part].element == "f16" else torch.float32
        seeded = torch.Generator("cuda").manual_seed(0)
        a, b = (torch.randn(size, device="cuda", generator=seeded) for size in ((m, k), (k, n)))
        return a.to(dtype), b.to(dtype)

    def bromide(self, program: str, verb: str, *more: str) -> None:
        part = PARTS[self.part]
        command = [program, verb, str(HERE / f"product_{part.element}.pipe"), *more]
        command += ["--target", part.target, "--precision", part.precision]
        command += ["-i", "a=a.npy", "-i", "b=b.npy"]
        subprocess.run(command, check=True, cwd=self.folder, stdout=subprocess.DEVNULL)

    def error(self, program: str) -> float:
        """The largest, over the size of a typical result. The run also fills the kernel cache."""
        a, b = self.operands()
        self.folder.mkdir()
        np.save(self.folder / "a.npy", a.cpu().numpy())
        np.save(self.folder / "b.npy", b.cpu().numpy())
        self.bromide(program, "run", "-o", "out.npy")
        exact = a.double() @ b.double()
        result = torch.from_numpy(np.load(self.folder / "out.npy")).cuda()
        return float((result - exact).abs().max() / exact.std())

    def microseconds(self, program: str) -> float:
        self.bromide(program, "bench", "--seconds", str(SECONDS), "--report", "report.json")
        return float(json.loads((self.folder / "report.json").read_text())["us_per_run"])

    def peer_microseconds(self) -> float:
        a, b = self.operands()
        if PARTS[self.part].target == "opencl":
            return opencl_peer().microseconds(a.cpu().numpy(), b.cpu().numpy())
        if PARTS[self.part].target == "cpu":
            return cpu_microseconds(a.cpu(), b.cpu())
        torch.backends.cuda.matmul.allow_tf32 = PARTS[self.part].precision == "tf32"
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
        return cublas_microseconds(a, b)


@functools.cache
def opencl_peer() -> Clblast:
    return Clblast()


def main() -> int:
    args = parse_arguments()
    program = shutil.which(args.bromide)
    if program is None:
        sys.exit(f"{args.bromide} is not a program. Build Bromide, or name it with --bromide.")
    program = str(Path(program).resolve())
    print(f"On an {torch.cuda.get_device_name()}.\n")
    print("| Part | Rows x columns x terms | Bromide, µs | Peer, µs | Speed | Error |")
    print("|---|---|--:|--:|--:|--:|")
    all_right = True
    with tempfile.TemporaryDirectory() as folder:
        pairs = itertools.product(args.parts, args.shapes)
        cases = [Case(part, shape, Path(folder, str(i))) for i, (part, shape) in enumerate(pairs)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            errors = list(pool.map(lambda case: case.error(program), cases))
        for case, error in zip(cases, errors, strict=True):
            peer, ours = case.peer_microseconds(), case.microseconds(program)
            is_right = error < PARTS[case.part].tolerance
            all_right = all_right and is_right
            figures = f"{ours:.1f} | {peer:.1f} | {peer / ours:.2f} | {error:.0e}"
            print(f"| {case.part} | {case.shape} | {figures}{'' if is_right else ' WRONG'} |")
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
