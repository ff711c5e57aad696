"""The results file: a line for each time or failure, with tabs between the fields."""

import math
from dataclasses import dataclass
from pathlib import Path

# Bromide's own rows. The other contestants go by their peers' names.
CUDA, OPENCL, LARGER, CPU, FLOOR = "cuda", "opencl", "larger", "cpu", "floor"
GPU_PEERS = ["Anderson2021", "Mullapudi2016", "Li2018", "torch.compile", "JAX"]
CPU_PEER = "Adams2019"


@dataclass(frozen=True)
class Result:
    workload: str
    contestant: str
    variant: str  # a peer's setting, or the device that Bromide ran on
    us: float = math.inf
    error: str = ""

    def line(self) -> str:
        error = " ".join(self.error.split())
        return f"{self.workload}\t{self.contestant}\t{self.variant}\t{self.us:.2f}\t{error}"


def read(path: Path) -> list[Result]:
    """A later line replaces an earlier one about the same thing."""
    latest = {}
    for line in path.read_text().splitlines():
        workload, contestant, variant, us, error = line.split("\t")
        result = Result(workload, contestant, variant, float(us), error)
        is_own = contestant in (CUDA, OPENCL, LARGER, CPU, FLOOR)
        latest[workload, contestant, "" if is_own else variant] = result
    return list(latest.values())


class Times:
    """Each contestant's best time on each workload. It is infinite if there is none."""

    def __init__(self, results: list[Result]) -> None:
        self.best: dict[tuple[str, str], Result] = {}
        for result in sorted(results, key=lambda result: result.us):
            self.best.setdefault((result.workload, result.contestant), result)

    def of(self, workload: str, contestant: str) -> float:
        result = self.best.get((workload, contestant))
        return result.us if result else math.inf

    def of_best_peer(self, workload: str) -> float:
        return min(self.of(workload, peer) for peer in GPU_PEERS)

    def device(self, contestant: str) -> str:
        results = [r for r in self.best.values() if r.contestant == contestant and not r.error]
        return results[0].variant if results else "no device"


def geometric_mean(ratios: list[float]) -> float:
    """Of those where both sides have a time."""
    known = [math.log(ratio) for ratio in ratios if 0 < ratio < math.inf]
    return math.exp(sum(known) / len(known)) if known else math.nan
