#!/usr/bin/env python3
"""Fits the weights of src/autoschedule/gpu_timing.cpp to measurements on one GPU.

The files come from bromide-explore or from `bromide records export`.
For each pipeline it prints the time of the schedule that the model prefers, over that of the best
one measured, with and without that pipeline in the fit. The weights follow. It needs SciPy.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np  # type: ignore[import-not-found, unused-ignore]
from scipy.optimize import least_squares  # type: ignore[import-untyped, unused-ignore]

Array = Any

# The kinds of gpu_counts.h, in order, each with the present weights: the cycles that it takes of a
# multiprocessor's issue slots, of its load pipe, and of a warp's own time.
KINDS = {
    "warps": (6.5, 0, 48),
    "arithmetic": (0.17, 0, 1.9),
    "global loads": (0.45, 0, 6),
    "shared loads": (0.28, 0, 1.9),
    "repacked elements": (0.26, 0, 1.8),
    "stores": (0.44, 0, 3.3),
    "shuffles": (0.5, 1, 2.3),
    "scatters": (1.7, 1.8, 50),
    "border elements": (2.2, 0, 7.5),
    "global wavefronts": (0, 1.2, 0),
    "gather wavefronts": (0, 0.75, 0),
    "shared wavefronts": (0, 0.78, 0),
    "shared gather wavefronts": (0, 0.55, 0),
    "border wavefronts": (0, 0.85, 0),
    "global store wavefronts": (0, 1.2, 0),
    "shared store wavefronts": (0, 1.4, 0),
    "waits for loads": (0, 0, 550),
    "waits for gathers": (0, 0, 260),
    "global iterations": (1, 0, 170),
    "shared iterations": (1, 0, 42),
    "barriers": (1, 0, 120),
    "worst border elements": (0, 0, 0),
}
OTHERS = {
    "kLaunchCycles": 2350,
    "kBlockStartCycles": 65,
    "kCodePerDoubling": 12000,
    "kReadBytesPerCycle": 40,
    "kWrittenBytesPerCycle": 19,
    "kStreamedBytesPerCycle": 16,
    "kCachedBytes": 250e3,
    "kHalfRateBytes": 1600,
    "kLastWave": 0.23,
    "kBorderElementLatency": 5.5,
    "kFetchLatency": 1.15,
    "kUnhiddenWithBarriers": 0.75,
    "kUnhidden": 0.35,
    "kOverlap": 2.3,
    "kStalledWarps": 2,
    "kLeastRegisters": 36,
    "kRegistersPerValue": 0.75,
}
PRESENT = np.array([*np.array(list(KINDS.values())).T.ravel(), *OTHERS.values()], dtype=float)
CYCLES_PER_MICROSECOND = 1750


@dataclass
class Trials:
    # For each kernel.
    measures: Array
    times: Array
    owners: Array
    # For each schedule.
    pipelines: Array
    rests: Array

    def totals(self, times: Array) -> Array:
        return self.rests + np.bincount(self.owners, times, len(self.rests))


def slowest_of(*times: Array) -> Array:
    return np.cbrt(sum(time**3 for time in times))


def predict(weights: Array, measures: Array, units: int) -> Array:
    """Mirrors predict() of gpu_timing.cpp."""
    n = len(KINDS)
    issue_weights, pipe_weights, latency_weights = weights[: 3 * n].reshape(3, n)
    k = dict(zip(OTHERS, weights[3 * n :], strict=True))
    in_all, in_turn = measures[:, :n], measures[:, n : 2 * n]
    blocks, threads, values, code, shared, read, written, distinct = measures[:, 2 * n :].T

    whole_warps = np.ceil(threads / 32) * 32
    registers = k["kLeastRegisters"] + k["kRegistersPerValue"] * (values - 24)
    by_registers = 65536 // (np.minimum(registers, 255) * whole_warps)
    by_memory = np.floor(2.2 * 102400 / (shared + 1024))
    by_threads = np.minimum(32, 2048 // whole_warps)
    resident = np.maximum(1, np.minimum(by_registers, np.minimum(by_memory, by_threads)))
    turns = np.ceil(blocks / units)
    waves = np.maximum(1, turns / resident)

    issue = turns * (in_all @ issue_weights) * (1 + code / k["kCodePerDoubling"])
    issue *= 1 + k["kStalledWarps"] / (np.minimum(turns, resident) * whole_warps / 32)
    working = slowest_of(issue, turns * (in_all @ pipe_weights), turns * k["kBlockStartCycles"])
    spills = np.clip(distinct / (k["kCachedBytes"] * units) - 0.5, 0, 1)
    cached = read / k["kReadBytesPerCycle"] + written / k["kWrittenBytesPerCycle"]
    streamed = spills * distinct / k["kStreamedBytesPerCycle"]
    # Memory is only as fast as the warps that keep requests in flight.
    warps = np.minimum(turns, resident) * whole_warps / 32
    in_flight = 512 * warps * np.maximum(in_turn[:, 2], 1) / np.maximum(in_turn[:, 16], 1)
    moving = np.maximum(cached, streamed) / units * (1 + k["kHalfRateBytes"] / in_flight)
    latency = in_turn @ latency_weights
    waiting = waves * latency
    has_barriers = in_turn[:, list(KINDS).index("barriers")] > 0
    unhidden = np.where(has_barriers, k["kUnhiddenWithBarriers"], k["kUnhidden"]) / waves
    last = k["kLastWave"] * latency + k["kBorderElementLatency"] * in_turn[:, -1]
    once = k["kLaunchCycles"] + k["kFetchLatency"] * code + last
    busy = sum(time ** k["kOverlap"] for time in (working, moving, waiting)) ** (1 / k["kOverlap"])
    cycles = busy + unhidden * np.minimum(moving, working) + once
    return cycles / CYCLES_PER_MICROSECOND


def trials_of(records: list[Any]) -> list[Any]:
    """Each kernel that tuning has timed often enough counts as a pipeline of its own."""
    kernels: dict[str, list[Any]] = {}
    for record in records:
        if record["decision"] == "tile" and record["outcome"] == "timed" and "measures" in record:
            name = f"{record['workload'][:4]}-{record['structure'][:4]}-{record['sizes'][:1]}"
            kernels.setdefault(name, []).append(record)
    return [
        {
            "pipeline": name,
            "us": record["us"],
            "forecast": [["kernel", 0, "", record["measures"]]],
            "kernels": [["kernel", record["us"]]],
        }
        for name, timings in kernels.items()
        if len(timings) >= 30
        for record in timings
    ]


def read(files: list[Path]) -> Trials:
    """Kernels that the model does not cover count with their measured times."""
    measures, times, owners, rests = [], [], [], []
    pipelines: list[str] = []
    lines = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    records = [line for line in lines if "bromide_record" in line]
    for trial in [line for line in lines if "bromide_record" not in line] + trials_of(records):
        taken = {kernel[0].split(", ")[-1]: kernel[1] for kernel in trial.get("kernels", [])}
        for root, _, _, numbers in trial.get("forecast", []):
            if numbers and root in taken:
                measures.append(numbers[:-2])  # The last two follow from the others.
                times.append(taken.pop(root))
                owners.append(len(pipelines))
        if "us" in trial:
            pipelines.append(Path(trial["pipeline"]).stem)
            rests.append(sum(taken.values()))
    return Trials(*map(np.array, (measures, times, owners, pipelines, rests)))


def fit(trials: Trials, names: list[str], units: int) -> Array:
    """Aims at each kernel's time and, above all, at the order of a pipeline's good schedules."""
    free = PRESENT > 0
    measured = trials.totals(trials.times)
    groups = [trials.pipelines == name for name in names]
    merits = [(measured[group].min() / measured[group]) ** 2 for group in groups]
    chosen = np.isin(trials.pipelines[trials.owners], names)
    importance = 0.5 * chosen * np.clip(np.sqrt(trials.times / 20), 0.3, 1)

    def weights_of(logs: Array) -> Array:
        weights = PRESENT.copy()
        weights[free] *= np.exp(logs)
        return weights

    def errors(logs: Array) -> Array:
        times = predict(weights_of(logs), trials.measures, units)
        parts = [importance * np.log(times / trials.times), logs]
        ratios = np.log(trials.totals(times) / measured)
        for group, merit in zip(groups, merits, strict=True):
            parts.append(2 * merit * (ratios[group] - np.average(ratios[group], weights=merit)))
        return np.concatenate(parts)

    start = np.zeros(np.count_nonzero(free))
    return weights_of(least_squares(errors, start, max_nfev=25).x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--multiprocessors", type=int, default=132)
    options = parser.parse_args()
    trials = read(options.files)
    units = options.multiprocessors

    def regret(weights: Array, name: str) -> float:
        own = trials.pipelines == name
        measured = trials.totals(trials.times)[own]
        predicted = trials.totals(predict(weights, trials.measures, units))[own]
        return float(measured[predicted.argmin()] / measured.min())

    names = sorted(set(trials.pipelines))
    weights = fit(trials, names, units)
    print(f"{'':20}{'present':>9}{'fitted':>9}{'left out':>9}")
    rows = []
    for name in names:
        without = fit(trials, [other for other in names if other != name], units)
        rows.append([regret(one, name) for one in (PRESENT, weights, without)])
    for name, row in zip([*names, "mean"], [*rows, np.exp(np.log(rows).mean(0))], strict=True):
        print(f"{name:20}{''.join(f'{ratio:9.2f}' for ratio in row)}")
    columns = weights[: 3 * len(KINDS)].reshape(3, -1)
    for kind, row in zip(KINDS, columns.T, strict=True):
        print(f"    {{{', '.join(f'{weight:.3g}' for weight in row)}}},  // {kind}")
    for name, weight in zip(OTHERS, weights[3 * len(KINDS) :], strict=True):
        print(f"constexpr double {name} = {weight:.4g};")


if __name__ == "__main__":
    main()
