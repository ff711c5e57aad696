#!/usr/bin/env python3
"""Tunes the example workloads from an empty database, and times them untuned and tuned.

The folder receives each winning schedule, each closing table, and all the records as JSON Lines.
"""

import argparse
import json
import math
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

ROOT = Path(__file__).resolve().parent.parent.parent

# Microseconds on an NVIDIA H200: under the hand-written GPU schedules that ship with Halide 14, and
# as the best of many hand-written CUDA kernels.
ON_H200 = {
    "blur": (9.7, 4.9),
    "unsharp": (49.3, 27.2),
    "harris": (27.6, 18.9),
    "slice": (381, 118),
    "stencil_chain": (371, 113),
    "nl_means": (3120, 282),
    "hist": (64.6, 13.3),
    "iir_blur": (650, 58.7),
    "bilateral_grid": (59.1, 22.8),
    "max_filter": (5676, 139),
    "bgu": (1905, math.nan),
    "local_laplacian": (358, math.nan),
    "conv_layer": (309, math.nan),
}


class Runs:
    def __init__(self, bromide: str, target: str, folder: Path) -> None:
        self.bromide, self.target, self.folder = bromide, target, folder
        self.database = str(folder / "tuning.db")

    def report(self, command: str, name: str, *options: str) -> dict[str, float]:
        """Empty if the command fails."""
        report = self.folder / f"{name}.{command}.json"
        words = [self.bromide, command, str(ROOT / "examples" / f"{name}.pipe"), *options]
        words += ["--target", self.target, "--db", self.database, "--report", str(report)]
        start = time.monotonic()
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        wall = time.monotonic() - start
        (self.folder / f"{name}.{command}.txt").write_text(done.stdout + done.stderr)
        if done.returncode != 0:
            print(f"{command} {name} failed:\n{done.stderr}", file=sys.stderr)
            return {}
        return {**json.loads(report.read_text()), "wall": wall}

    def tune(self, name: str, seconds: str) -> dict[str, float]:
        report = self.report(
            "tune", name, "--seconds", seconds, "-o", f"{self.folder}/{name}.sched"
        )
        lines = str(self.folder / "records.jsonl")
        subprocess.run(
            [self.bromide, "records", "export", "--db", self.database, "-o", lines], check=False
        )
        print(name, report.get("untuned_us"), report.get("us_per_run"), file=sys.stderr)
        return report


def number(value: float, decimals: int) -> str:
    return "" if math.isnan(value) else f"{value:.{decimals}f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("workloads", nargs="*", default=list(ON_H200))
    parser.add_argument("--bromide", default=str(ROOT / "build/release/bin/bromide"))
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--seconds", default="30")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    runs = Runs(args.bromide, args.target, args.folder)
    if Path(runs.database).exists():
        parser.error(f"{runs.database} exists. Name a fresh folder.")

    tuned = {name: runs.tune(name, args.seconds) for name in args.workloads}
    # The tuned time is what a fresh process gets from the records. Compiling can share the machine.
    with ThreadPoolExecutor(len(tuned)) as pool:
        list(pool.map(lambda name: runs.report("bench", name, "--seconds", "0.001"), tuned))
    print(
        "| Workload | Untuned | Tuned | Untuned ÷ tuned | Expert ÷ tuned | Tuned ÷ hand CUDA "
        "| Trials | Seconds |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    columns: list[list[float]] = [[], [], []]
    failed = False
    for name, report in tuned.items():
        us = runs.report("bench", name, "--seconds", "0.1").get("us_per_run", math.nan)
        untuned = report.get("untuned_us", math.nan)
        failed |= math.isnan(us + untuned)
        expert, hand = ON_H200.get(name, (math.nan, math.nan))
        ratios = [untuned / us, expert / us, us / hand]
        for column, ratio in zip(columns, ratios, strict=True):
            column.extend([] if math.isnan(ratio) else [ratio])
        cells = [name, number(untuned, 1), number(us, 1), *(number(ratio, 2) for ratio in ratios)]
        cells += [str(report.get("trials", "")), number(report.get("wall", math.nan), 1)]
        print("|", " | ".join(cells), "|", flush=True)
    means = [f"**{geometric_mean(column):.2f}**" if column else "" for column in columns]
    print("| **Geometric mean** | | |", " | ".join(means), "| | |")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
