"""A real Dask scheduler with two workers, on this machine."""

import json
import logging
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from unittest.mock import patch

import pytest
from support import CLEAN, GRID, planted_bags, puad, pump_readings, refusal, write

from pumacli.core.parallel import workers

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.cluster


@pytest.fixture
def cluster(tmp_path):
    def start(*words):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        processes.append(
            subprocess.Popen(
                [sys.executable, "-m", "dask", *words, *local], stderr=subprocess.DEVNULL, cwd=tmp_path / "elsewhere"
            )
        )

    processes, card = [], tmp_path / "scheduler.json"
    (tmp_path / "elsewhere").mkdir()
    try:
        start("scheduler", "--port", "0", "--scheduler-file", card)
        for _ in range(2):
            start("worker", "--scheduler-file", card, "--nthreads", "1", "--no-nanny")
        with distributed.Client(scheduler_file=str(card), timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield json.loads(card.read_text())["address"], client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def write_fleet():
    for number in range(12):
        frame = pump_readings(400, start=f"2025-03-{18 + number % 2} 00:02", seed=number)
        write(f"fleet/{number // 2}-{number % 2}.csv", frame.assign(pump=f"P{number // 2}"))


def test_workers_give_what_one_core_gives_even_if_one_is_killed(cluster):
    address, client, processes = cluster
    write_fleet()
    bag = "bag", "fleet", *GRID, "--entity", "pump"
    alone = puad(*bag)
    assert puad(*bag, "--scheduler", address) == alone
    puad("train", "-o", "m.puad", stdin=alone.out)
    scores = puad("score", "m.puad", "fleet")
    assert puad("score", "m.puad", "fleet", "--scheduler", address) == scores
    assert puad("score", "m.puad", "--scheduler", address, stdin=alone.out) == puad("score", "m.puad", stdin=alone.out)

    def kill_a_busy_worker():
        pids, deadline = client.run(lambda: __import__("os").getpid()), time.monotonic() + 60
        while time.monotonic() < deadline and not killed:
            for busy in [name for name, tasks in client.processing().items() if tasks][:1]:
                killed.extend(worker.kill() for worker in processes if worker.pid == pids[busy])

    def without_times(run):
        return [entry | {"fit_seconds": 0} for entry in run.json["leaderboard"]]

    evaluate, killed = (
        ("eval", write("t.csv", planted_bags()), "--method", "iforest,ecod", "--json"),
        [],
    )
    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    spread = puad(*evaluate, "--scheduler", address)
    killer.join()
    assert len(killed) == 1 and without_times(spread) == without_times(puad(*evaluate))

    write("fleet/again.csv", Path("fleet/0-0.csv").read_bytes())
    assert puad(*bag, "--scheduler", address).out == alone.out


@pytest.mark.filterwarnings("error::UserWarning")
def test_dask_keeps_its_advice_to_itself():
    with workers(jobs=2) as mapper:
        assert list(mapper(len, [bytes(20_000_000)])) == [20_000_000]
        assert not logging.getLogger("distributed.client").isEnabledFor(logging.WARNING)


def test_a_missing_extra_and_an_unreachable_scheduler():
    with patch.dict(sys.modules, distributed=None):
        assert "[dask]" in refusal("bag", CLEAN, *GRID, "--jobs", 2)
    with socket.socket() as unused, patch("pumacli.core.parallel.PATIENCE_SECONDS", 1):
        unused.bind(("127.0.0.1", 0))
        assert "no Dask scheduler" in refusal(
            "bag", CLEAN, *GRID, "--scheduler", f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        )
