"""The measuring step: makes the data, warms every contestant up, and times them in turn."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np  # type: ignore[import-not-found, unused-ignore]

from .arrays import make
from .catalog import IN_FRAMEWORKS, WORKLOADS
from .contestants import Bromide, Contestant, Peer, run_bromide
from .halide_builds import SETTINGS
from .results import CPU, CUDA, LARGER, OPENCL, Result

# Halide's runtime caps a kernel at 64 registers unless told otherwise. Either limit may win.
REGISTER_LIMITS = (64, 255)
FRAMEWORKS = {"torch": "torch.compile", "jax": "JAX"}


@dataclass
class Session:
    bromide: str
    libraries: Path
    oracle: str  # the target that gives the expected outputs
    warm_seconds: float

    def run(self, workloads: list[str], parts: list[str]) -> Iterator[Result]:
        entries = [(part, name) for part in parts for name in workloads if takes_part(part, name)]
        deadline = time.monotonic() + self.warm_seconds
        # Many of the tasks wait, for their data or for a driver.
        tasks = 2 * len(os.sched_getaffinity(0))
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(tasks) as pool:
            data: dict[tuple[str, bool], Future[Path]] = {}
            # The frameworks compile longest, so they start first.
            queue = sorted(entries, key=lambda entry: entry[0] not in FRAMEWORKS)
            warming = {}

            def warm_up(
                part: str, name: str, folder: Future[Path]
            ) -> tuple[Contestant, list[Result]]:
                contestant, unbuilt = self.enter(part, name, folder.result())
                contestant.warm_up(max(deadline - time.monotonic(), 0))
                return contestant, unbuilt

            for part, name in sorted(queue, key=lambda entry: entry[0] == LARGER):
                key = (name, part == LARGER)
                if key not in data:
                    data[key] = pool.submit(self.make_data, Path(scratch), *key)
            for part, name in queue:
                warming[part, name] = pool.submit(warm_up, part, name, data[name, part == LARGER])
            ready = [warming[entry].result() for entry in entries]
            spent = time.monotonic() - deadline + self.warm_seconds
            print(f"Compiled and checked in {spent:.0f} s.", file=sys.stderr, flush=True)
            for contestant, unbuilt in ready:
                yield from unbuilt + contestant.measure()

    def make_data(self, scratch: Path, name: str, is_larger: bool) -> Path:
        folder = scratch / (f"{name}-larger" if is_larger else name)
        folder.mkdir()
        for array in WORKLOADS[name].inputs:
            np.save(folder / f"{array.name}.npy", make(array.larger() if is_larger else array))
        options = ["--target", self.oracle, "-o", str(folder / "expected.npy")]
        if error := run_bromide(self.bromide, "run", name, folder, *options):
            print(f"{name} has no expected output: {error}", file=sys.stderr)
        return folder

    def enter(self, part: str, name: str, data: Path) -> tuple[Contestant, list[Result]]:
        """Also returns the variants that could not even be built."""
        if part in (CUDA, OPENCL, LARGER, CPU):
            return Bromide(self.bromide, name, data, part), []
        if part in FRAMEWORKS:
            peer = FRAMEWORKS[part]
            return Peer("framework_worker", name, [str(data)], {peer: (peer, "default")}), []

        is_gpu = part == "halide"
        variants, unbuilt = {}, []
        for setting in (s for s in SETTINGS if s.is_gpu == is_gpu):
            stem = f"{setting.peer}.{setting.name}"
            record = self.libraries / f"{name}.{stem}.json"
            if not record.exists():
                continue
            if error := json.loads(record.read_text())["error"]:
                unbuilt.append(Result(name, setting.peer, setting.name, error=error))
                continue
            for suffix in [f".{limit}" for limit in REGISTER_LIMITS] if is_gpu else [""]:
                variants[stem + suffix] = (setting.peer, setting.name + suffix)
        arguments = [str(data), str(self.libraries), "gpu" if is_gpu else "cpu"]
        return Peer("halide_worker", name, arguments, variants), unbuilt


def takes_part(part: str, workload: str) -> bool:
    if part in FRAMEWORKS:
        return workload in IN_FRAMEWORKS
    return part != LARGER or WORKLOADS[workload].can_grow
