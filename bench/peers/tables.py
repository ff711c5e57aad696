"""The results as Markdown tables."""

import math
import re
from collections.abc import Callable

from workloads import ASSORTED, EXPERT_ON_H200

from .catalog import WORKLOADS
from .results import CPU, CPU_PEER, CUDA, FLOOR, GPU_PEERS, LARGER, OPENCL, Times, geometric_mean

Ratio = Callable[[str], float]


def time_text(us: float) -> str:
    return f"{us:.1f}" if us < 100 else f"{us:,.0f}"


def cell(times: Times, workload: str, contestant: str) -> str:
    result = times.best.get((workload, contestant))
    if result is None:
        return ""
    if not result.error:
        return time_text(result.us)
    if result.error == "out of time":
        return "too slow"
    return "wrong" if result.error.startswith("wrong") else "fails"


def table(times: Times, workloads: list[str], columns: dict[str, str | Ratio]) -> str:
    """A column is a contestant's times, or a ratio."""

    def ratio_text(ratio: float) -> str:
        return f"{ratio:.2f}" if 0 < ratio < math.inf else ""

    rows = [["Workload", *columns], ["---", *["--:"] * len(columns)]]
    for name in workloads:
        cells = [
            cell(times, name, c) if isinstance(c, str) else ratio_text(c(name))
            for c in columns.values()
        ]
        if any(cells):
            rows.append([name, *cells])
    means = [
        "" if isinstance(c, str) else ratio_text(geometric_mean([c(name) for name in workloads]))
        for c in columns.values()
    ]
    rows.append(["**Geometric mean**", *(f"**{mean}**" if mean else "" for mean in means)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def growth(workload: str) -> float:
    """How many times as many elements the inputs have when each side is a pixel longer."""
    inputs = WORKLOADS[workload].inputs
    return sum(math.prod(a.larger().extents) for a in inputs) / sum(
        math.prod(a.extents) for a in inputs
    )


def sections(times: Times) -> dict[str, str]:
    gpu: dict[str, str | Ratio] = {
        "Bromide": CUDA,
        **{peer: peer for peer in GPU_PEERS},
        "Copy": FLOOR,
    }
    gpu["Best peer ÷ Bromide"] = lambda w: times.of_best_peer(w) / times.of(w, CUDA)
    published = dict(gpu)
    if "H200" in times.device(CUDA):
        published["Expert ÷ Bromide"] = lambda w: EXPERT_ON_H200[w] / times.of(w, CUDA)
    variations: dict[str, str | Ratio] = {
        "OpenCL": OPENCL,
        "CUDA ÷ OpenCL": lambda w: times.of(w, CUDA) / times.of(w, OPENCL),
        "A pixel larger": LARGER,
        "Its cost per pixel": lambda w: times.of(w, LARGER) / times.of(w, CUDA) / growth(w),
    }
    cpu: dict[str, str | Ratio] = {
        "Bromide": CPU,
        CPU_PEER: CPU_PEER,
        f"{CPU_PEER} ÷ Bromide": lambda w: times.of(w, CPU_PEER) / times.of(w, CPU),
    }

    def section(contestant: str, workloads: list[str], columns: dict[str, str | Ratio]) -> str:
        return f"Microseconds on {times.device(contestant)}:\n\n{table(times, workloads, columns)}"

    return {
        "published": section(CUDA, list(EXPERT_ON_H200), published),
        "assorted": section(CUDA, ASSORTED, gpu),
        "variations": section(CUDA, list(WORKLOADS), variations),
        "cpu": section(CPU, list(WORKLOADS), cpu),
    }


def put_into(page: str, tables: dict[str, str]) -> str:
    """Replaces what stands between `<!-- table NAME -->` and `<!-- end -->`."""
    pattern = r"<!-- table (\w+) -->\n.*?<!-- end -->"
    return re.sub(
        pattern,
        lambda m: f"<!-- table {m[1]} -->\n{tables[m[1]]}<!-- end -->",
        page,
        flags=re.DOTALL,
    )
