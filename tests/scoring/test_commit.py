"""Outputs and state move on together or not at all, and other writers' rows are safe."""

import errno
import os
import subprocess
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from support import PUAD, not_on_windows, puad, pump_readings, shell, write

APPEND = "-o", "s.csv", "--append"
FOREIGN = b"1999-01-01T00:00:00,a row of another job\n"


def faulty(rows=300):
    frame = pump_readings(rows, seed=5)
    frame.loc[40:55, "flow"] -= 300
    return frame


@pytest.fixture
def step(hour_model):
    return lambda rows, *flags, status=0: puad(
        "score", hour_model, write("r.csv", faulty()[:rows]), "--state", "state", *flags, status=status
    )


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.name != "r.csv"}


def starts():
    lines = Path("s.csv").read_bytes().replace(FOREIGN, b"")
    return list(pd.read_csv(write("own.csv", lines), parse_dates=["start"])["start"])


def windows(count):
    return list(pd.date_range("2025-03-18", periods=count, freq="5min"))


def add(content):
    with Path("s.csv").open("ab") as file:
        file.write(content)


@pytest.mark.parametrize("failing", range(7))
def test_a_full_disk_at_any_write_moves_nothing(step, failing):
    """A run syncs two sets of rows, its report, the next state, its plan, and the two files that it adds to."""
    flags, real, calls = (*APPEND, "--bags-out", "b.csv", "--report", "r.html", "--fail-on-alert"), os.fsync, []

    def fsync(descriptor):
        calls.extend([descriptor] * (not Path(f"/dev/fd/{descriptor}").is_dir()))
        if len(calls) == failing + 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(descriptor)

    with patch("pumacli.commands.score._report", lambda *_: os.urandom(9)):
        step(31, *flags)
        before = files()
        with patch("os.fsync", fsync):
            assert "No space" in step(61, *flags, status=1).err
        assert files() == before
        add(FOREIGN)
        step(91, *flags, status=3)
    assert starts() == windows(18) and FOREIGN in Path("s.csv").read_bytes()


def kill_before_the_state_moves(step, rows):
    with patch("pumacli.scoring.commit.journal._put_in_place", side_effect=KeyboardInterrupt):
        step(rows, *APPEND, status=130)


@pytest.mark.parametrize(("unwritten", "foreign"), [(0, b""), (0, FOREIGN), (30, b""), (10**6, FOREIGN)])
def test_the_next_run_finishes_what_a_killed_one_began(step, unwritten, foreign):
    step(31, *APPEND)
    size = Path("s.csv").stat().st_size
    kill_before_the_state_moves(step, 71)
    os.truncate("s.csv", max(size, Path("s.csv").stat().st_size - unwritten))
    add(foreign)
    step(71, *APPEND, "--fail-on-alert", status=3)
    step(91, *APPEND, "--fail-on-alert")
    assert starts() == windows(18) and foreign in Path("s.csv").read_bytes()
    assert not list(Path().glob(".*.pending"))


def test_a_plan_is_dropped_with_its_state(step):
    step(31, *APPEND)
    kill_before_the_state_moves(step, 71)
    for name in ("state", "s.csv"):
        Path(name).unlink()
    step(91, *APPEND)
    assert starts() == windows(18)


@not_on_windows(reason="it fails runs by a limit on the size of files")
def test_killed_and_failed_runs_beside_a_second_writer(hour_model, tmp_path):
    from benchmarks.crashes import crash_runs

    result = crash_runs(hour_model, faulty(200), tmp_path, runs=4)
    assert result["problems"] == [] and result["alerts"]


def test_a_reader_that_leaves_costs_no_alert(hour_model):
    write("r.csv", faulty(20_000))
    score = f"puad score {hour_model} r.csv"
    plain = shell(f"{score} | head -1")
    assert (plain.stderr, plain.returncode) == ("", 0)
    assert shell(f"{score} --fail-on-alert --bags-out b.csv | head -1").returncode == 3
    assert len(pd.read_csv("b.csv")) == 1334
    left = shell(f"{score} --state state | head -1")
    assert left.returncode == 1 and "left early" in left.stderr and not Path("state").exists()


@pytest.mark.skipif(os.name == "nt" or not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_an_alert_that_cannot_be_printed_is_told_by_the_next_run(hour_model, step):
    step(31, *APPEND)
    command = [*PUAD, "score", hour_model, "r.csv", "--state", "state", *APPEND]
    with Path("/dev/full").open("w") as full:
        write("r.csv", faulty()[:36])
        assert subprocess.run(command, stderr=full).returncode == 0  # only the summary is lost
        write("r.csv", faulty()[:71])
        assert subprocess.run(command, stderr=full).returncode == 1
    assert "warning: alert" in step(71, *APPEND).err


@not_on_windows(reason="its rights are not modes")
def test_rewritten_files_keep_their_permissions(step):
    step(31, "-o", "s.csv")
    for name in ("s.csv", "state"):
        Path(name).chmod(0o640)
    step(61, "-o", "s.csv")
    assert {Path(name).stat().st_mode & 0o777 for name in ("s.csv", "state")} == {0o640}


@pytest.mark.parametrize("plan", [b"", b"\0" * 99, b'{"follows": "\xff"}', b"[]"])
def test_a_damaged_plan_is_told_once_and_stops_no_run(step, plan):
    step(31, *APPEND)
    kill_before_the_state_moves(step, 71)
    next(Path().glob(".*.pending/plan.json")).write_bytes(plan)
    assert "repeated rows" in step(71, *APPEND, "--fail-on-alert", status=3).err
    assert "damaged" not in step(91, *APPEND).err and sorted(set(starts())) == windows(18)
