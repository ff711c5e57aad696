"""A peer's side of the conversation with contestants.py, in lines of JSON.

A worker compiles, runs and checks its variants, and says "ready". It times them only once it has
read a line, so that many can compile at once while one at a time measures.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

SAMPLES = 5
SAMPLE_SECONDS = 0.008


@dataclass
class Runner:
    start: Callable[[], Any]  # may return before the work is done
    wait: Callable[[], Any]
    calls: int = 1  # in one start


def say(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def seconds_for(runner: Runner, repeats: int) -> float:
    begin = time.perf_counter()
    for _ in range(repeats):
        runner.start()
    runner.wait()
    return (time.perf_counter() - begin) / repeats


def microseconds(runner: Runner) -> float:
    """The median time of calls back to back, as `bromide bench` gives."""
    once = seconds_for(runner, 1)
    if once < 0.1:
        once = seconds_for(runner, 1)
    if once < SAMPLES * SAMPLE_SECONDS:
        repeats = int(SAMPLE_SECONDS / once) + 1
        once = statistics.median(seconds_for(runner, repeats) for _ in range(SAMPLES))
    return once * 1e6 / runner.calls


def serve(variants: list[str], prepare: Callable[[str], Runner]) -> None:
    """`prepare` raises if a variant fails. That ends the process, whose GPU context may be lost."""
    runners = {}
    for variant in variants:
        say(trying=variant)
        try:
            runners[variant] = prepare(variant)
        except Exception as error:
            say(error=" ".join(str(error).split())[:300] or type(error).__name__)
            os._exit(1)
    say(ready=True)
    if sys.stdin.readline():
        for variant, runner in runners.items():
            say(variant=variant, us=microseconds(runner))
    os._exit(0)
