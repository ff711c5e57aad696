"""Tuning on the workers of a Dask cluster. It needs `bromide[cluster]` here and on each of them.

This process chooses and compiles the candidates, and alone writes the database. Dask carries each
trial to a worker, and to another if that one is lost.
"""

from __future__ import annotations

import concurrent.futures
import socket
import threading
import time
import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _core, _measuring
from ._program import Program, Progress, Strategy
from .errors import RunError

if TYPE_CHECKING:
    from distributed import Client, Future

__all__ = ["tune"]

_MOST_FAILURES_IN_A_ROW = 3
_PROGRESS_SECONDS = 0.1


def tune(
    client: Client,
    program: Program,
    /,
    *args: Any,
    seconds: float = 30,
    strategy: Strategy = "default",
    seed: int = 0,
    max_trials: int | None = None,
    workers: Sequence[str] | None = None,
    progress: Progress | None = None,
    **named: Any,
) -> _core.TuningResult:
    """As `Program.tune`, on all the cluster's workers or on those with these addresses.

    Their devices must be equal. This machine needs none, only the compiler for them.
    """
    start = time.monotonic()
    options = program._tuning_options(seconds, strategy, seed, max_trials, ())
    task = program._task(args, named)
    run = _Run(client, _core.worker_target(task, options).text(), workers)
    try:
        sites = run.survey(seconds)
        first = next(iter(sites.values()))
        shares_cores = not _core.described_device(first.description).is_gpu and any(
            site.host == socket.gethostname() for site in sites.values()
        )
        spent = time.monotonic() - start
        session = _core.Session(task, first.description, options, shares_cores, spent)
        return run.measure_all(session, sites, progress)
    finally:
        run.close()
        program._renew()


class _Run:
    def __init__(self, client: Client, target: str, workers: Sequence[str] | None) -> None:
        self._client, self._target = client, target
        self._workers = None if workers is None else list(workers)
        self._name = uuid.uuid4().hex
        self._setup: Future[bytes] | None = None
        self._setup_lock = threading.Lock()
        self._problems: list[str] = []

    def survey(self, seconds: float) -> dict[str, _measuring.Site]:
        """What each worker that answers has."""
        addresses = self._workers or list(self._client.nthreads())
        if not addresses:
            raise RunError("the cluster has no workers yet; see Client.wait_for_workers.")
        answers = self._client.run(
            _measuring.survey,
            self._name,
            self._target,
            seconds,
            workers=addresses,
            on_error="return",
        )
        sites = {key: site for key, site in answers.items() if isinstance(site, _measuring.Site)}
        self._problems += [f"{key}: {answers[key]}" for key in answers if key not in sites]
        if not sites:
            raise RunError(f"no worker can measure. {' '.join(self._problems)}")
        kinds = {site.kind: address for address, site in sites.items()}
        if len(kinds) > 1:
            listed = "; ".join(f"{address} has {kind}" for kind, address in kinds.items())
            raise RunError(f"a run needs equal devices, but {listed}. Choose some with workers=.")
        return sites

    def measure_all(
        self, session: _core.Session, sites: dict[str, _measuring.Site], progress: Progress | None
    ) -> _core.TuningResult:
        with concurrent.futures.ThreadPoolExecutor(len(sites)) as pool:
            lanes = [pool.submit(self._feed, session, *item) for item in sites.items()]
            try:
                while concurrent.futures.wait(lanes, _PROGRESS_SECONDS).not_done:
                    if progress and progress(session.status()) is False:
                        session.stop_searching()
            except BaseException:
                session.stop_searching()
                raise
        for lane in lanes:
            lane.result()
        if session.status().untuned_us == 0 and self._problems:
            raise RunError(f"no worker could measure. {self._problems[-1]}")
        result = session.finish()
        for problem in self._problems:
            result._add_problem(problem)
        return result

    def _feed(self, session: _core.Session, address: str, site: _measuring.Site) -> None:
        """Keeps one trial under way, on that worker for as long as it is there."""
        failures = 0
        while failures < _MOST_FAILURES_IN_A_ROW and (trial := session.ask()):
            number, _, _, seconds_left = trial
            deadline = time.monotonic() + seconds_left
            try:
                session.tell(number, self._measure(session, address, site, trial))
                failures = 0
            # Whatever went wrong on the way, the trial itself has not been judged.
            except (Exception, concurrent.futures.CancelledError) as error:
                session.give_back(number)
                if time.monotonic() < deadline - _PROGRESS_SECONDS:
                    failures += 1
                    self._problems.append(f"{address}: {error or type(error).__name__}")

    def _measure(
        self, session: _core.Session, address: str, site: _measuring.Site, trial: _measuring.Trial
    ) -> bytes:
        future = self._client.submit(
            _measuring.measure,
            self._name,
            self._target,
            site.kind,
            self._shared_setup(session),
            _measuring.Parcel(trial),
            pure=False,
            workers=self._workers or [address],
            allow_other_workers=self._workers is None,
        )
        try:
            reply: bytes = future.result(timeout=max(trial[3], _PROGRESS_SECONDS))
            return reply
        finally:
            future.release()

    def _shared_setup(self, session: _core.Session) -> Future[bytes]:
        """The inputs go to each worker once, and again if all their copies have been lost."""
        with self._setup_lock:
            if self._setup is None or self._setup.status != "finished":
                self._setup = self._client.scatter(
                    session.setup(), workers=self._workers, broadcast=True, hash=False
                )
            return self._setup

    def close(self) -> None:
        self._setup = None
        if self._client.status == "running":
            self._client.run(_measuring.close, self._name, on_error="ignore", wait=False)
