"""What a cluster's worker does in a tuning run. Candidates run in a process of their own."""

import contextlib
import fcntl
import os
import socket
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import _core
from .errors import RunError

# A number, a request, the seconds until it counts as hung, and those left for everything.
Trial = tuple[int, bytes, float, float]

_LOCK_POLL_SECONDS = 0.005


@dataclass(frozen=True)
class Parcel:
    """Dask would look for keys and tasks in a bare tuple."""

    trial: Trial


@dataclass(frozen=True)
class Site:
    host: str
    description: bytes
    kind: str  # equal for devices whose times can be compared
    lock_name: str  # equal for the processes of one machine that use one device


_by_run: dict[str, tuple[_core.Worker, Site]] = {}


def _lock_name(device: _core.Device) -> str:
    index = str(device.index)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if device.is_gpu and device.index < len(visible) and visible[device.index]:
        index = "".join(filter(str.isalnum, visible[device.index]))
    # One card may be reached through CUDA and through OpenCL.
    return f"gpu-{index}" if device.is_gpu else "cpu"


def _open(run: str, target: str, seconds: float) -> tuple[_core.Worker, Site]:
    if run not in _by_run:
        worker = _core.Worker("")
        description = worker.describe(_core.Target(target), seconds)
        device = _core.described_device(description)
        kind = f"{device.name} ({device.backend}, {device.multiprocessors} cores)"
        site = Site(socket.gethostname(), description, kind, _lock_name(device))
        _by_run.setdefault(run, (worker, site))
    return _by_run[run]


@contextlib.contextmanager
def device_lock(name: str, deadline: float) -> Iterator[None]:
    """Among all the processes of this machine. The system lifts it if its holder is killed."""
    path = Path(tempfile.gettempdir(), f"bromide-{name}.lock")
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        # Linux refuses O_CREAT on another user's file in a shared folder.
        file = os.open(path, flags)
    except FileNotFoundError:
        file = os.open(path, flags | os.O_CREAT, 0o644)
    try:
        while not _try_to_lock(file):
            if time.monotonic() > deadline:
                raise RunError(f"another measurement held the device until the end, through {path}")
            time.sleep(_LOCK_POLL_SECONDS)
        yield
    finally:
        os.close(file)


def _try_to_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def survey(run: str, target: str, seconds: float) -> Site:
    return _open(run, target, seconds)[1]


def measure(run: str, target: str, kind: str, setup: bytes, parcel: Parcel) -> bytes:
    number, request, seconds, seconds_left = parcel.trial
    deadline = time.monotonic() + seconds_left
    worker, site = _open(run, target, seconds_left)
    if site.kind != kind:
        raise RunError(f"this worker has {site.kind}, but the run is for {kind}")
    with device_lock(site.lock_name, deadline):
        return worker.measure(setup, (number, request, seconds, deadline - time.monotonic()))


async def close(run: str) -> None:
    _by_run.pop(run, None)
