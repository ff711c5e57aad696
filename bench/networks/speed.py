#!/usr/bin/env python3
"""Times a network at batch 1 beside torch.compile, and then its compiling and loading.

The peers compile side by side, and nothing else runs while anything is timed.
"""

import argparse
import json
import os
import re
import select
import subprocess
import sys
import time
from pathlib import Path

PRECISIONS = ["default", "f16"]


class Peer:
    def __init__(self, network: str, precision: str, layout: str) -> None:
        self.precision, self.layout = precision, layout
        worker = Path(__file__).with_name("torch_worker.py")
        self.process = subprocess.Popen(
            [sys.executable, worker, network, precision, layout],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"OMP_NUM_THREADS": "2", "TORCHINDUCTOR_COMPILE_THREADS": "1"},
        )

    def compiling_seconds(self, deadline: float) -> float | None:
        """Nothing, and the peer is ended, if it fails or is not ready by then."""
        output = self.process.stdout
        assert output is not None
        is_ready = select.select([output], [], [], max(deadline - time.monotonic(), 0))[0]
        if is_ready and (line := output.readline()):
            return float(line)
        self.process.kill()
        return None

    def microseconds(self) -> float:
        assert self.process.stdin is not None and self.process.stdout is not None
        print(file=self.process.stdin, flush=True)
        answer = float(self.process.stdout.readline())
        self.process.kill()  # PyTorch takes seconds to exit by itself.
        self.process.wait()
        return answer


def measure(options: argparse.Namespace, precision: str) -> float:
    model = options.folder / f"{options.network}.onnx"
    bundle = model.with_suffix(f".{precision}.bundle")
    report = model.with_suffix(f".{precision}.json")
    cold = os.environ | {"BROMIDE_CACHE": "off", "CUDA_CACHE_DISABLE": "1"}
    settings = ["--target", options.target, "--precision", precision, "--report", report]
    start = time.perf_counter()
    subprocess.run(
        [options.bromide, "compile", model, "-o", bundle, *settings], check=True, env=cold
    )
    seconds = time.perf_counter() - start
    facts = json.loads(report.read_text())
    stages = ", ".join(f"{s} {facts['ms'][s] / 1e3:.2f}" for s in ("schedule", "lower", "compile"))
    print(f"{precision}: {facts['kernels']} kernels compile cold in {seconds:.2f} s ({stages})")

    image = model.with_suffix(".npz")
    profile = subprocess.check_output(
        [f"{options.bromide}-run", f"--model={bundle}", f"--input={image}", "--profile"],
        text=True,
        env=cold,
    )
    rows = re.findall(r"([\d.]+) ms  (?!kernel)(.*)", profile)
    print(f"{precision}: from the bundle, ms: " + "; ".join(f"{what} {ms}" for ms, what in rows))
    bench = [options.bromide, "bench", bundle, "-i", image, "--report", report]
    subprocess.run(bench, check=True, stdout=subprocess.DEVNULL)
    return float(json.loads(report.read_text())["us_per_run"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="where export.py left the network")
    add("--bromide", default="bromide")
    add("--network", default="resnet50")
    add("--target", default="cuda")
    add("--layouts", nargs="*", default=["channels_last", "contiguous"], help="for PyTorch to try")
    add("--peer-seconds", type=float, default=900, help="for PyTorch to start and compile")
    add("--wait", action="store_true", help="read a line before timing, to let other work finish")
    options = parser.parse_args()
    peers = [Peer(options.network, p, layout) for p in PRECISIONS for layout in options.layouts]
    deadline = time.monotonic() + options.peer_seconds
    compiling = [peer.compiling_seconds(deadline) for peer in peers]
    if options.wait:
        sys.stdin.readline()
    best: dict[str, float] = {}
    for peer, seconds in zip(peers, compiling, strict=True):
        if seconds is None:
            print(f"{peer.precision}: torch.compile, {peer.layout}: not ready in time")
            continue
        us = peer.microseconds()
        print(f"{peer.precision}: torch.compile, {peer.layout}: {us:.0f} us after {seconds:.0f} s")
        best[peer.precision] = min(best.get(peer.precision, float("inf")), us)
    for precision in PRECISIONS:
        us = measure(options, precision)
        lead = (
            f", {best[precision] / us:.2f}x as fast as torch.compile" if precision in best else ""
        )
        print(f"{precision}: Bromide: {us:.0f} us{lead}", flush=True)


if __name__ == "__main__":
    main()
