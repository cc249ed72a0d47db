"""Scoring in pieces: `--state`, `--append` and `--follow`."""

import itertools
import subprocess
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sharing import shared
from support import PUAD, puad, pump_readings, write

import pumacli
from pumacli.model.file import to_bytes
from pumacli.scoring.state_file import locked

SHAPES = {"plain": {}, "fleet": {"entity": "pump", "tz": "Europe/Berlin"}, "held": {"hold": "20min"}}


def series(shape, rows, seed):
    rng, frame = np.random.default_rng(seed), pump_readings(rows, seed=seed)
    for first in rng.integers(0, rows, 4):
        frame.loc[first : first + rng.integers(3, 25), "flow"] -= 60
    frame.loc[(first := rng.integers(rows)) : first + 30, "pressure"] = 4.2
    frame.loc[(first := rng.integers(rows)) : first + 12, "temperature"] = 0.0
    frame = frame.drop(index=range(first := rng.integers(rows - 40), first + rng.integers(1, 40)))
    if shape == "fleet":
        frame["pump"] = rng.choice(["a", "b"], len(frame))
    if shape == "held":
        frame = (
            frame.melt("timestamp", var_name="tag")
            .sample(frac=0.4, random_state=seed)
            .sort_values("timestamp", kind="stable")
        )
    return frame


@shared
def model_for(shape):
    return to_bytes(
        pumacli.train(pumacli.bag(series(shape, 2500, 0), "5min", "20min", off="temperature<1", **SHAPES[shape]))
    )


def in_order(frames):
    frame = pd.concat([frame for frame in frames if len(frame)] or frames)
    return frame.sort_values([name for name in ("entity", "start") if name in frame]).reset_index(drop=True)


@settings(max_examples=6)
@given(
    shape=st.sampled_from(sorted(SHAPES)),
    seed=st.integers(1, 1000),
    cuts=st.lists(st.floats(0.02, 0.98), min_size=1, max_size=4, unique_by=lambda cut: round(cut * 20)),
    resent=st.sampled_from([0, 7, 10_000]),
    level=st.sampled_from(["instance", "alert"]),
)
def test_whole_in_pieces_and_followed_are_the_same(shape, seed, cuts, resent, level):
    frame = series(shape, 240, seed)
    score = "score", write("m.puad", model_for(shape)), "--level", level, "--min-length", "10min", "--threshold", 0.2
    whole = puad(*score, write("whole.csv", frame), "--bags-out", "whole-bags.csv").frame
    edges = sorted({0, *(round(cut * len(frame)) for cut in cuts), len(frame)})
    for name in ("state", "pieces-bags.csv"):
        Path(name).unlink(missing_ok=True)
    pieces = []
    for first, last in itertools.pairwise(edges):
        flags = ["--state", "state", "--append", "--bags-out", "pieces-bags.csv", *["--flush"] * (last == len(frame))]
        run = puad(*score, write("piece.csv", frame[max(first - resent, 0) : last]), *flags)
        assert "came again" not in run.err
        pieces.append(run.frame)
    text = Path("whole.csv").read_bytes()
    marks = [0, *sorted(round(cut * len(text)) for cut in cuts), len(text)]
    with patch("pumacli.scoring.feeds.follow.arrivals", lambda _: (text[a:b] for a, b in itertools.pairwise(marks))):
        followed = puad(*score, "-", "--follow", "--bags-out", "followed-bags.csv").frame

    so_far = ["bag_prob", "bag_alert"]
    for name, parts in (("pieces", pieces), ("followed", [followed])):
        same = {"check_dtype": False, "atol": 1e-6}
        pd.testing.assert_frame_equal(
            *(in_order(f).drop(columns=so_far, errors="ignore") for f in (parts, [whole])), **same
        )
        pd.testing.assert_frame_equal(*(in_order([pd.read_csv(f"{n}-bags.csv")]) for n in (name, "whole")), **same)


@pytest.fixture
def step(hour_model):
    frame = pump_readings(300, seed=5)
    frame.loc[100:160, "flow"] -= 300

    def run(rows, *flags, status=0, model=hour_model):
        return puad(
            "score",
            model,
            write("r.csv", frame.loc[rows]),
            "--state",
            "state",
            "--threshold",
            0.9,
            *flags,
            status=status,
        )

    return run


@pytest.mark.parametrize(("announce", "rows"), [("end", [0, 0, 0, 1]), ("start", [0, 1, 0, 0])])
def test_an_alert_is_told_once_as_it_begins(step, announce, rows):
    flags = "--level", "alert", "--announce", announce, "--fail-on-alert", "--quiet"
    runs = [step(slice(last), *flags, status=status) for last, status in ((90, 0), (120, 3), (150, 0), (299, 0))]
    assert ["alert" in run.err for run in runs] == [False, True, False, False]
    assert [len(run.frame) for run in runs] == rows


def test_rows_that_are_sent_again_are_no_news(step):
    step(slice(40))
    assert step(slice(50), "-q").err == ""
    assert "no new reading" in step(slice(50), status=4).err
    assert len(step(slice(50), "--flush").frame) == 1


def test_a_line_still_being_written_waits(hour_model):
    text = (
        pump_readings(21)
        .assign(flow=lambda frame: frame["flow"].round().astype(int) - np.arange(21) * 60)
        .to_csv(index=False)
    )
    expected = puad("score", hour_model, write("r.csv", text)).frame
    first = puad("score", hour_model, write("r.csv", text[:-2]), "--state", "state").frame
    rest = puad("score", hour_model, write("r.csv", text), "--state", "state", "--flush").frame
    np.testing.assert_allclose(pd.concat([first, rest])["instance_prob"], expected["instance_prob"])


def test_state_belongs_to_one_model(step, hour_model, pump_model):
    step(slice(30))
    puad("train", hour_model.with_name("bags.csv"), "-o", "new.puad", "--seed", 1)
    assert "--adopt" in step(slice(60), model="new.puad", status=1).err
    assert "other windows" in step(slice(60), "--adopt", model=pump_model, status=1).err
    assert list(step(slice(60), "--adopt", model="new.puad").frame["status"]) == ["ok"] * 6
    write("state", Path("state").read_bytes()[:-9])
    assert "damaged" in step(slice(90), model="new.puad", status=1).err


def test_a_second_run_is_locked_out(step, hour_model):
    step(slice(30))
    with locked(Path("state")):
        second = subprocess.run(
            [*PUAD, "score", hour_model, "r.csv", "--state", "state"], capture_output=True, text=True
        )
    assert second.returncode == 1 and "in use" in second.stderr
    assert len(step(slice(60)).frame) == 6


def test_empty_nights_leave_an_appended_file_usable():
    frame = pump_readings(200).assign(flag=lambda f: f.index == 50)
    pumacli.save_model(pumacli.train(pumacli.bag(frame, "5min", 3, label_column="flag"), "ecod"), "m.puad")
    for rows, status in ((frame[:0], 4), (frame[:60], 0), (frame[:0], 4), (frame[60:121].assign(flag=None), 0)):
        puad("score", "m.puad", write("r.csv", rows), "--state", "state", "--append", "-o", "s.csv", status=status)
    assert len(pd.read_csv("s.csv")) == 24 and pd.read_csv("s.csv")["label"].sum() == 3


def test_append_keeps_to_its_columns(step):
    step(slice(30), "-o", "s.csv", "--append")
    before = Path("s.csv").read_bytes()
    assert "other columns" in step(slice(60), "-o", "s.csv", "--append", "--explain", status=1).err
    assert "Parquet" in step(slice(60), "-o", "s.parquet", "--append", status=2).err
    assert Path("s.csv").read_bytes() == before


def test_follow_keeps_up_with_a_growing_file_and_its_rotation(hour_model):
    header, *lines = pump_readings(100).to_csv(index=False).splitlines(keepends=True)

    def wait_for(rows):
        deadline = time.monotonic() + 60
        while not (Path("s.csv").exists() and len(pd.read_csv("s.csv")) == rows):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)

    write("live.csv", header + "".join(lines[:12]))
    with subprocess.Popen([*PUAD, "score", hour_model, "live.csv", "--follow", "-o", "s.csv", "-q"]) as process:
        try:
            wait_for(2)
            with Path("live.csv").open("a") as file:
                file.write("".join(lines[12:31]) + lines[31][:12])
            wait_for(6)
            Path("live.csv").rename("live.old")
            write("live.csv", header + "".join(lines[31:60]))
            wait_for(11)
            with Path("live.csv").open("r+") as file:  # in place, and never shorter
                file.write(header + "".join(lines[60:]))
            wait_for(19)
        finally:
            process.terminate()
    expected = puad("score", hour_model, write("whole.csv", header + "".join(lines))).frame
    np.testing.assert_allclose(pd.read_csv("s.csv")["instance_prob"], expected["instance_prob"][:19])
