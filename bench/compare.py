#!/usr/bin/env python3
"""Runs the example workloads beside Bromide's peers, checks every output, and draws the results.

Without --steps it does all three: `prepare` has Halide's autoschedulers make their schedules (slow,
cached, no GPU), `measure` times everything, and `report` writes the tables and the chart.
"""

import argparse
import os
import sys
from pathlib import Path

from peers import chart, results, tables
from peers.catalog import WORKLOADS
from peers.halide_builds import SETTINGS, Builder, Machine

ROOT = Path(__file__).resolve().parent.parent
STEPS = ["prepare", "measure", "report"]
PARTS = ["cuda", "halide", "torch", "jax", "opencl", "larger", "cpu", "halide-cpu"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--steps", nargs="+", choices=STEPS, default=STEPS)
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to time, in this order")
    add("--workloads", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS), metavar="NAME")
    add("--folder", type=Path, default=ROOT / "build/peers", help="for libraries and results")
    add("--bromide", default=str(ROOT / "build/release/bin/bromide"))
    add(
        "--oracle", choices=["reference", "cpu"], default="reference", help="gives expected outputs"
    )
    add("--warm-seconds", type=float, default=1800, help="for the peers to compile")
    add("--schedule-seconds", type=int, default=300, help="for each of Halide's attempts")
    add("--multiprocessors", type=int, default=132, help="of the GPU that Halide schedules for")
    add("--cores", type=int, default=len(os.sched_getaffinity(0)), help="likewise, of the CPU")
    add("--cpu-target", default="host", help="Halide's name for that CPU")
    add("--docs", action="store_true", help="put the tables and the chart into docs/")
    return parser.parse_args()


def prepare(args: argparse.Namespace) -> None:
    wanted = [s for s in SETTINGS if ("halide" if s.is_gpu else "halide-cpu") in args.parts]
    if not wanted:
        return
    machine = Machine(args.multiprocessors, args.cores, args.cpu_target)
    builder = Builder(ROOT, args.folder / "halide", machine, args.schedule_seconds)
    builder.build_runtimes()
    for setting in wanted:
        for workload in args.workloads:
            print(builder.build(workload, setting), flush=True)


def measure(args: argparse.Namespace) -> bool:
    """Whether Bromide got everything right. A peer's failure is a result like any other."""
    try:
        from peers.session import Session
    except ModuleNotFoundError as error:
        sys.exit(f"Measuring needs {error.name}. Install it with pip.")
    session = Session(args.bromide, args.folder / "halide", args.oracle, args.warm_seconds)
    is_right = True
    with (args.folder / "results.tsv").open("a", buffering=1) as file:
        for result in session.run(args.workloads, args.parts):
            print(result.line(), file=file)
            print(result.line(), flush=True)
            is_right &= not (result.error and result.contestant in PARTS)
    return is_right


def report(args: argparse.Namespace) -> None:
    if not (args.folder / "results.tsv").exists():
        sys.exit(f"{args.folder} has no results. Run the step `measure` first.")
    times = results.Times(results.read(args.folder / "results.tsv"))
    sections, picture = tables.sections(times), chart.draw(times)
    text = "\n".join(sections.values())
    (args.folder / "tables.md").write_text(text)
    (args.folder / "chart.svg").write_text(picture)
    if args.docs:
        page = ROOT / "docs/benchmarks.md"
        page.write_text(tables.put_into(page.read_text(), sections))
        (ROOT / "docs/benchmarks.svg").write_text(picture)
    print(text)


def main() -> int:
    args = parse_arguments()
    args.folder = args.folder.resolve()
    args.folder.mkdir(parents=True, exist_ok=True)
    if "prepare" in args.steps:
        prepare(args)
    is_right = measure(args) if "measure" in args.steps else True
    if "report" in args.steps:
        report(args)
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
