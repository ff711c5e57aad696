"""Has Halide's autoschedulers schedule the example generators, and compiles the results.

It needs no GPU. Each attempt leaves a shared library, or the reason for its failure, and is not
repeated while that file exists.
"""

import json
import resource
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Setting:
    peer: str
    name: str
    options: str = ""

    @property
    def is_gpu(self) -> bool:
        return self.peer != "Adams2019"


# The GPU's limits are those of compute capability 9.0.
ANDERSON = "shared_memory_sm_limit_kb=228 active_block_limit=32 active_warp_limit=64"
MULLAPUDI = "experimental_gpu_schedule=1"

# The quick ones come first. A peer's time is that of its fastest setting with a right result.
SETTINGS = [
    Setting("Li2018", "default"),
    Setting("Mullapudi2016", "8k", f"{MULLAPUDI} last_level_cache_size=8192 balance=20"),
    Setting("Adams2019", "beam1", "beam_size=1"),
    Setting("Anderson2021", "beam1", f"{ANDERSON} beam_size=1 num_passes=1"),
    Setting("Mullapudi2016", "2k", f"{MULLAPUDI} last_level_cache_size=2048 balance=20"),
    Setting("Anderson2021", "beam32", f"{ANDERSON} beam_size=32 freeze_inline_compute_root=1"),
    Setting("Adams2019", "beam32", "beam_size=32"),
    Setting("Anderson2021", "unfrozen", f"{ANDERSON} beam_size=32"),
]


@dataclass(frozen=True)
class Machine:
    """What the schedules are for, which need not be the machine that makes them."""

    multiprocessors: int
    cores: int
    cpu_target: str

    def target(self, is_gpu: bool) -> str:
        # 8.6 is the highest capability that Halide 21 names. The driver compiles the PTX.
        return "x86-64-linux-sse41-cuda-cuda_capability_86" if is_gpu else self.cpu_target


class Builder:
    def __init__(self, root: Path, folder: Path, machine: Machine, seconds: int) -> None:
        self.folder, self.machine, self.seconds = folder, machine, seconds
        folder.mkdir(parents=True, exist_ok=True)
        script = """. "$0/tests/halide/peer.sh"
            peer_link "$peer/all_generators" "$0"/examples/generators/*.cpp \
              "$halide/lib64/libHalide_GenGen.a"
            printf '%s\\n' "$peer/all_generators" "$halide/lib64" """
        paths = subprocess.check_output(["bash", "-ec", script, str(root)], text=True)
        self.generators, self.plugins = map(Path, paths.splitlines()[-2:])

    def build_runtimes(self) -> None:
        for device in ("gpu", "cpu"):
            with tempfile.TemporaryDirectory() as scratch:
                command = [str(self.generators), "-r", "runtime", "-o", scratch, "-e", "object"]
                target = self.machine.target(device == "gpu")
                subprocess.run([*command, f"target={target}"], check=True)
                link(Path(scratch, "runtime.o"), self.folder / f"runtime-{device}.so")

    def build(self, workload: str, setting: Setting) -> str:
        """Says how it went."""
        stem = f"{workload}.{setting.peer}.{setting.name}"
        record = self.folder / f"{stem}.json"
        if not record.exists():
            before = children_seconds()
            error = self.generate(workload, setting, stem)
            record.write_text(json.dumps({"seconds": children_seconds() - before, "error": error}))
        outcome = json.loads(record.read_text())
        return f"{stem}: {outcome['seconds']:.1f} s {outcome['error']}"

    def generate(self, workload: str, setting: Setting, stem: str) -> str:
        """Returns the reason for a failure, or nothing."""
        units = self.machine.multiprocessors if setting.is_gpu else self.machine.cores
        options = [f"parallelism={units}", *setting.options.split()]
        plugin = self.plugins / f"libautoschedule_{setting.peer.lower()}.so"
        with tempfile.TemporaryDirectory() as scratch:
            command = [str(self.generators), "-g", workload, "-f", "run", "-o", scratch]
            command += ["-e", "object", "-p", str(plugin), "-t", "0"]
            command += [f"target={self.machine.target(setting.is_gpu)}-no_runtime"]
            command += [f"autoscheduler={setting.peer}", *(f"autoscheduler.{o}" for o in options)]
            done = subprocess.run(
                command, capture_output=True, text=True, check=False, preexec_fn=self.set_limits
            )
            if done.returncode == -signal.SIGXCPU:
                return "out of time"
            if done.returncode != 0:
                return " ".join(done.stderr.split())[-300:] or f"ended with {done.returncode}"
            link(Path(scratch, "run.o"), self.folder / f"{stem}.so")
        return ""

    def set_limits(self) -> None:
        # Processor time, so that a busy machine does not count against a peer.
        resource.setrlimit(resource.RLIMIT_CPU, (self.seconds, self.seconds + 5))
        resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
        resource.setrlimit(resource.RLIMIT_STACK, (256 << 20, 256 << 20))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def link(code: Path, library: Path) -> None:
    subprocess.run(["cc", "-shared", "-s", "-o", str(library), str(code), "-lm"], check=True)
