import json
import os
import re
import signal
import threading
import time

import bromide as br
import numpy as np
import pytest
from bromide import _measuring

SOURCE = """input a: f32[w, h]
output out[w - 2, h - 2]
out(x, y) = a(x, y) + a(x + 1, y + 1) + a(x + 2, y + 2)"""
DATA = np.random.default_rng(0).integers(0, 100, (300, 400)).astype(np.float32)
EXPECTED = sum(DATA[i : i + 298, i : i + 398] for i in range(3))


@pytest.fixture
def database(tmp_path):
    return tmp_path / "records.db"


@pytest.fixture
def program(database):
    return br.Pipeline.parse(SOURCE).compile("cpu", database=database)


def test_tuning_keeps_its_records_and_they_can_be_shared(program, database, tmp_path):
    seen = []
    result = program.tune(DATA, seconds=60, max_trials=4, progress=seen.append)
    assert result.is_confirmed
    assert 0 < result.tuned_us <= result.untuned_us
    assert seen[-1].trials <= result.status.trials
    np.testing.assert_array_equal(program(DATA), EXPECTED)
    lines = br.export_records(database)
    outcome = br.import_records(lines + lines + "nonsense\n", tmp_path / "other.db")
    assert outcome.added == outcome.known == lines.count("\n") > 0
    assert len(outcome.problems) == 1


def test_ctrl_c_ends_the_search_and_keeps_the_trials(program, database):
    def interrupt(status):
        if status.trials >= 2:
            signal.raise_signal(signal.SIGINT)

    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        program.tune(DATA, seconds=200, progress=interrupt)
    assert time.monotonic() - start < 100
    assert br.export_records(database)


def test_bad_options_are_refused(program):
    with pytest.raises(br.Error, match="annealing"):
        program.tune(DATA, strategy="best")
    with pytest.raises(br.Error, match="seconds"):
        program.tune(DATA, seconds=-1)


def test_one_measurement_at_a_time_holds_a_device(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    inside, most = [], []

    def measure():
        with _measuring.device_lock("cpu", time.monotonic() + 30):
            inside.append(1)
            time.sleep(0.01)
            most.append(len(inside))
            inside.pop()

    threads = [threading.Thread(target=measure) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert most == [1] * 4


def log_measurements(log, fatal_call):
    """On a worker: notes each trial's start and end, and is killed within one."""
    usual, calls = _measuring._core.Worker.measure, []

    def measure(worker, setup, trial):
        calls.append(trial[0])
        # A trial that is given back gets a new number, so its kernels name it.
        name = b" ".join(re.findall(rb"kernel_[0-9a-f]{16}", trial[1])).decode()
        with open(log, "a") as file:
            print(json.dumps(["start", name, os.getpid()]), file=file, flush=True)
            if len(calls) == fatal_call:
                os.kill(os.getpid(), signal.SIGKILL)
            reply = usual(worker, setup, trial)
            print(json.dumps(["end", name, os.getpid()]), file=file)
        return reply

    _measuring._core.Worker.measure = measure


def test_a_cluster_survives_a_killed_worker(program, database, tmp_path):
    distributed = pytest.importorskip("distributed")
    import cloudpickle

    cloudpickle.register_pickle_by_value(__import__(__name__))
    log = tmp_path / "log"
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(dashboard_address=None, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        for nanny in cluster.workers.values():
            nanny.auto_restart = False
        for address, fatal_call in zip(client.nthreads(), (2, None), strict=True):
            client.run(log_measurements, log, fatal_call, workers=[address])
        result = br.cluster.tune(client, program, DATA, seconds=120, max_trials=12)

    events = [json.loads(line) for line in log.read_text().splitlines()]
    started = [name for kind, name, _ in events if kind == "start"]
    ended = [name for kind, name, _ in events if kind == "end"]
    assert len({process for _, _, process in events}) == 2
    assert len(started) == len(ended) + 1
    assert set(ended) == set(started)
    assert len(set(ended)) >= 10
    assert result.is_confirmed
    assert result.status.trials >= 12
    assert result.status.crashed == result.status.hung == 0
    np.testing.assert_array_equal(program(DATA), EXPECTED)
    records = [json.loads(line) for line in br.export_records(database).splitlines()]
    tiles = [r["answer"] for r in records if r["decision"] == "tile" and not r.get("confirmed")]
    # The pipeline has one kernel, and its untuned form is timed twice.
    assert len(tiles) == len(set(map(str, tiles))) == result.status.trials - 1
