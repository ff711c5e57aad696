"""Whatever is timed on a workload. Many may warm up at once, but only one may measure."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np  # type: ignore[import-not-found, unused-ignore]

from .arrays import fault_in
from .catalog import WORKLOADS
from .results import CUDA, FLOOR, LARGER, Result

ROOT = Path(__file__).resolve().parents[2]


class Contestant(Protocol):
    def warm_up(self, seconds: float) -> None:
        """Compiles, runs once and checks the output. A peer gives up after so many seconds."""

    def measure(self) -> list[Result]: ...


def run_bromide(bromide: str, verb: str, workload: str, data: Path, *options: str) -> str:
    """Returns the reason for a failure, or nothing."""
    command = [bromide, verb, str(ROOT / "examples" / f"{workload}.pipe"), *options]
    for array in WORKLOADS[workload].inputs:
        command += ["-i", f"{array.name}={data / array.name}.npy"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return (done.stderr[-300:] or f"ended with {done.returncode}") if done.returncode else ""


class Bromide:
    def __init__(self, bromide: str, workload: str, data: Path, part: str) -> None:
        self.bromide, self.workload, self.data, self.part = bromide, workload, data, part
        self.error = ""

    def run(self, verb: str, *options: str) -> str:
        options += ("--target", "cuda" if self.part == LARGER else self.part)
        return run_bromide(self.bromide, verb, self.workload, self.data, *options)

    def warm_up(self, seconds: float) -> None:
        output = self.data / f"{self.part}.npy"
        self.error = self.run("run", "-o", str(output))
        self.error = self.error or fault_in(np.load(output), self.workload, self.data)
        output.unlink(missing_ok=True)

    def measure(self) -> list[Result]:
        path = self.data / "report.json"
        if error := self.error or self.run("bench", "--seconds", "0.08", "--report", str(path)):
            return [Result(self.workload, self.part, "", error=error)]
        report = json.loads(path.read_text())
        results = [Result(self.workload, self.part, report["device"], report["us_per_run"])]
        if self.part == CUDA:
            floor = report["argument_bytes"] / report["copy_bytes_per_second"] * 1e6
            results.append(Result(self.workload, FLOOR, report["device"], floor))
        return results


class Peer:
    """A process that speaks as worker.py describes. It is started again without what failed."""

    def __init__(
        self, module: str, workload: str, arguments: list[str], variants: dict[str, tuple[str, str]]
    ) -> None:
        """`variants` maps the worker's names to a contestant and its setting."""
        self.command = [sys.executable, "-m", f"peers.{module}", workload, *arguments]
        self.workload, self.variants = workload, variants
        self.failures: list[Result] = []
        self.process: subprocess.Popen[str] | None = None

    def warm_up(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        # Some schedules take hours for one call. One of those must leave time for the others.
        patience = seconds if len(self.variants) == 1 else min(seconds / 4, 60)
        while self.variants and time.monotonic() < deadline:
            with tempfile.TemporaryFile("w+") as log:
                news = self.start(log, lambda: min(patience, deadline - time.monotonic()))
                if "ready" in news:
                    return
                log.seek(0)
                error = news.get("error") or log.read()[-300:] or "crashed"
            self.fail(news.get("trying") or next(iter(self.variants)), error)

    def start(self, log: IO[str], patience: Callable[[], float]) -> dict[str, Any]:
        """Returns what the worker has said when it is ready or has ended."""
        process = subprocess.Popen(
            [*self.command, *self.variants],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=os.environ | {"PYTHONPATH": str(ROOT / "bench")},
        )
        news: dict[str, Any] = {}

        def give_up() -> None:
            news["error"] = "out of time"
            process.kill()

        while process.stdout and "ready" not in news:
            watchdog = threading.Timer(patience(), give_up)
            watchdog.start()
            line = process.stdout.readline()
            watchdog.cancel()
            if not line:
                process.communicate()
                return news
            news |= json.loads(line) if line.startswith('{"') else {}
        self.process = process
        return news

    def fail(self, variant: str, error: str) -> None:
        self.failures.append(Result(self.workload, *self.variants.pop(variant), error=error))

    def measure(self) -> list[Result]:
        results = []
        lines = self.process.communicate("go\n")[0].splitlines() if self.process else []
        for news in [json.loads(line) for line in lines if line.startswith('{"')]:
            results.append(Result(self.workload, *self.variants.pop(news["variant"]), news["us"]))
        for variant in list(self.variants):
            self.fail(variant, "crashed while being timed" if self.process else "out of time")
        return results + self.failures
