#!/usr/bin/env python3
"""Fits the weights of src/autoschedule/gpu_timing.cpp to what bromide-explore measured.

It prints the error with and without each pipeline's own kernels in the fit, and then the weights.
It needs NumPy and SciPy.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import least_squares

Array = Any

# The kinds of gpu_counts.h, in order, each with first guesses of the cycles that it takes of a
# multiprocessor's issue slots, of its load pipe, and of a warp's own time.
KINDS = {
    "warps": (6.7, 0, 48),
    "arithmetic": (0.3, 0, 2.2),
    "global loads": (0.5, 0, 3.5),
    "shared loads": (0.3, 0, 2.2),
    "repacked elements": (0.24, 0, 1.8),
    "stores": (0.45, 0, 3.3),
    "shuffles": (0.3, 1, 2.2),
    "scatters": (1.8, 2, 60),
    "border elements": (1, 0, 7),
    "global wavefronts": (0, 1, 0),
    "gather wavefronts": (0, 1, 0),
    "shared wavefronts": (0, 1, 0),
    "shared gather wavefronts": (0, 1, 0),
    "border wavefronts": (0, 1, 0),
    "global store wavefronts": (0, 1.5, 0),
    "shared store wavefronts": (0, 1, 0),
    "waits for loads": (0, 0, 650),
    "waits for gathers": (0, 0, 300),
    "global iterations": (1, 0, 250),
    "shared iterations": (1, 0, 40),
    "barriers": (1, 0, 120),
    "worst border elements": (0, 0, 0),
}
OTHERS = {
    "kLaunchCycles": 2200,
    "kBlockStartCycles": 60,
    "kCodePerDoubling": 18000,
    "kReadBytesPerCycle": 28,
    "kWrittenBytesPerCycle": 28,
    "kStreamedBytesPerCycle": 17,
    "kCachedBytes": 300e3,
    "kLastWave": 0.3,
    "kBorderElementLatency": 4,
    "kFetchLatency": 1,
    "kUnhiddenWithBarriers": 0.8,
    "kUnhidden": 0.4,
    "kLeastRegisters": 24,
    "kRegistersPerValue": 1,
}
GUESS = np.array([*np.array(list(KINDS.values())).T.ravel(), *OTHERS.values()], dtype=float)
CYCLES_PER_MICROSECOND = 1750


@dataclass
class Kernels:
    pipelines: Array
    measures: Array
    microseconds: Array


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
    by_registers = 65536 / (np.minimum(registers, 255) * whole_warps) - 0.4
    by_memory = np.floor(2.2 * 102400 / (shared + 1024))
    by_threads = np.minimum(32, 2048 // whole_warps)
    resident = np.maximum(1, np.minimum(by_registers, np.minimum(by_memory, by_threads)))
    turns = np.ceil(blocks / units)
    waves = np.maximum(1, turns / resident)

    issue = turns * (in_all @ issue_weights) * (1 + code / k["kCodePerDoubling"])
    working = slowest_of(issue, turns * (in_all @ pipe_weights), turns * k["kBlockStartCycles"])
    spills = np.clip(distinct / (k["kCachedBytes"] * units) - 0.5, 0, 1)
    cached = read / k["kReadBytesPerCycle"] + written / k["kWrittenBytesPerCycle"]
    moving = np.maximum(cached, spills * distinct / k["kStreamedBytesPerCycle"]) / units
    latency = in_turn @ latency_weights
    waiting = waves * latency
    has_barriers = in_turn[:, list(KINDS).index("barriers")] > 0
    unhidden = np.where(has_barriers, k["kUnhiddenWithBarriers"], k["kUnhidden"]) / waves
    last = k["kLastWave"] * latency + k["kBorderElementLatency"] * in_turn[:, -1]
    once = k["kLaunchCycles"] + k["kFetchLatency"] * code + last
    cycles = slowest_of(working, moving, waiting) + unhidden * np.minimum(moving, working) + once
    return cycles / CYCLES_PER_MICROSECOND


def read(files: list[Path]) -> Kernels:
    found = {}
    for line in (line for file in files for line in file.read_text().splitlines()):
        trial = json.loads(line)
        times = {kernel[0].split(", ")[-1]: kernel[1] for kernel in trial.get("kernels", [])}
        for root, _, _, measures in trial.get("forecast", []):
            if measures and root in times:
                found[tuple(measures)] = (Path(trial["pipeline"]).stem, times[root])
    pipelines, microseconds = zip(*found.values(), strict=True)
    return Kernels(np.array(pipelines), np.array(list(found)), np.array(microseconds))


def fit(kernels: Kernels, chosen: Array, units: int) -> Array:
    """Long kernels count for more, and weights stay near their guesses unless the data insists."""
    free = GUESS > 0
    times = kernels.microseconds[chosen]
    importance = np.clip(np.sqrt(times / 20), 0.3, 1)

    def weights_of(logs: Array) -> Array:
        weights = GUESS.copy()
        weights[free] *= np.exp(logs)
        return weights

    def errors(logs: Array) -> Array:
        predicted = predict(weights_of(logs), kernels.measures[chosen], units)
        return np.concatenate([importance * np.log(predicted / times), 0.25 * logs])

    start = np.zeros(np.count_nonzero(free))
    return weights_of(least_squares(errors, start, loss="soft_l1", f_scale=0.15, max_nfev=40).x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--multiprocessors", type=int, default=132)
    options = parser.parse_args()
    kernels = read(options.files)
    units = options.multiprocessors

    def error(weights: Array, chosen: Array) -> str:
        ratios = predict(weights, kernels.measures[chosen], units) / kernels.microseconds[chosen]
        return f"{np.exp(np.mean(np.abs(np.log(ratios)))) - 1:9.0%}"

    weights = fit(kernels, kernels.microseconds > 0, units)
    print(f"{'pipeline':20}{'kernels':>9}{'guessed':>9}{'fitted':>9}{'left out':>9}")
    for name in sorted(set(kernels.pipelines)):
        own = kernels.pipelines == name
        errors = (error(one, own) for one in (GUESS, weights, fit(kernels, ~own, units)))
        print(f"{name:20}{np.count_nonzero(own):9}{''.join(errors)}")
    columns = weights[: 3 * len(KINDS)].reshape(3, -1)
    for kind, row in zip(KINDS, columns.T, strict=True):
        print(f"    {{{', '.join(f'{weight:.3g}' for weight in row)}}},  // {kind}")
    for name, weight in zip(OTHERS, weights[3 * len(KINDS) :], strict=True):
        print(f"constexpr double {name} = {weight:.3g};")


if __name__ == "__main__":
    main()
