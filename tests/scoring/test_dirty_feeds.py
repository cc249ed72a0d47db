"""Feeds with words, bad quality codes, stray times and damage, which must score alike however they are cut."""

import itertools
import json
import os
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sharing import shared
from support import not_on_windows, puad, pump_readings, refusal, write

import pumacli
from pumacli.io.files.arrivals import arrivals
from pumacli.model.file import to_bytes

SCORES = ["start", "instance_prob", "alert", "status"]
STRAYS = pd.Timestamp("1970-01-01 00:03"), pd.Timestamp("2150-06-01"), pd.Timestamp.now() + pd.Timedelta("15h")


def feed(rows, seed, **when):
    frame = pump_readings(rows, seed=seed, **when)
    return frame.assign(valve=np.where(frame.index // 40 % 2, "open", "closed"), quality=192)


def shaped(frame, shape):
    if shape == "long":
        return frame.melt(["timestamp", "quality"], var_name="tag", ignore_index=False).sort_index(kind="stable")
    return frame.rename(columns={"quality": "status"}) if shape == "status" else frame


@shared
def model_for(shape):
    return to_bytes(
        pumacli.train(pumacli.bag(write("past.csv", shaped(feed(2500, 0, start="2025-03-01"), shape)), "5min", "20min"))
    )


def dirty(seed):
    rng, frame = np.random.default_rng(seed), feed(160, seed).astype({"flow": object})
    for words in (["Off"], ["Bad Input", "I/O Timeout", "Shutdown", "Pt Created", "Comm Fail", "Scan Off", "#N/A"]):
        frame.loc[(first := rng.integers(140)) : first + 19, "flow"] = rng.choice(words, 20)
    for code in (24, 0, 216):
        frame.loc[(first := rng.integers(5, 140)) : first + 11, "quality"] = code
    frame.loc[frame["quality"] < 192, "pressure"] = 0.0
    frame.loc[rng.choice(160, 3, replace=False), "timestamp"] = [stray.floor("s") for stray in STRAYS]
    return frame


@settings(max_examples=5)
@given(
    shape=st.sampled_from(["wide", "status", "long"]),
    seed=st.integers(1, 1000),
    cuts=st.lists(st.tuples(st.integers(1, 150), st.integers(1, 8)), min_size=2, max_size=5),
)
def test_random_batches_give_the_scores_of_the_whole(shape, seed, cuts):
    frame, model = dirty(seed), write("m.puad", model_for(shape))
    whole = puad("score", model, write("whole.csv", shaped(frame, shape))).frame[SCORES]
    assert whole["start"].str.startswith("2025-03-18").all() and "missing_sensor" in set(whole["status"])
    edges = sorted({0, 160, *(first for first, _ in cuts), *(first + rows for first, rows in cuts)})
    batches = [shaped(frame[first:last], shape) for first, last in itertools.pairwise(edges)]

    Path("state").unlink(missing_ok=True)
    pieces = []
    for batch in batches:
        try:
            pieces.append(pumacli.score(model, write("piece.csv", batch), state="state", flush=batch is batches[-1]))
        except pumacli.DeadFeedError as error:
            pieces.append(error.scores)
    joined = pd.concat([piece for piece in pieces if len(piece)], ignore_index=True)
    joined["start"] = joined["start"].map(pd.Timestamp.isoformat)
    pd.testing.assert_frame_equal(joined[SCORES], whole, check_dtype=False, atol=1e-6)

    texts = [batch.to_csv(index=False, header=batch is batches[0]).encode() for batch in batches]
    pd.testing.assert_frame_equal(followed(model, texts).frame[SCORES], whole, check_dtype=False, atol=1e-6)


def followed(model, *files):
    """Each of `files` is a list of the pieces that arrive before the next rotation."""
    pieces = [piece for file in files for piece in (None, *file)][1:]
    with patch("pumacli.scoring.feeds.follow.arrivals", lambda _: pieces):
        return puad("score", model, "-", "--follow")


def step(model, frame, *flags, status=0):
    return puad("score", model, write("r.csv", frame), "--state", "state", "-q", *flags, status=status)


def test_a_batch_of_only_bad_codes_is_a_dead_feed():
    model = write("m.puad", model_for("status"))
    step(model, shaped(feed(30, 1), "status"), "--flush")
    dead = shaped(feed(60, 1)[30:].assign(flow=0, quality=0), "status")
    assert "alert" not in step(model, dead, "--fail-on-alert", status=4).err


def recent(rows, ahead="0h"):
    return pump_readings(
        rows, start=pd.Timestamp.now().floor("5min") + pd.Timedelta(ahead) - pd.Timedelta(minutes=rows)
    )


@pytest.mark.parametrize("ahead", ["3h", "20h", "4000D"])
def test_rows_from_the_future_are_told_once_and_blind_nothing(hour_model, ahead):
    frame, stray = recent(120), recent(20, ahead)
    runs = [step(hour_model, pd.concat([frame[:30], stray, frame[30:last]])) for last in (31, 61, 120)]
    assert ["in the future" in run.err for run in runs] == [True, False, False]
    assert sum(run.frame["instance_prob"].count() for run in runs) == 23


def test_a_clock_that_leads_is_believed_once_it_has_lasted(hour_model):
    step(hour_model, recent(30))
    ahead = recent(100, "9h")
    runs = [step(hour_model, ahead[first : first + 20]) for first in range(0, 100, 20)]
    assert sum(run.frame["instance_prob"].count() for run in runs) == 20


def test_bag_sets_aside_a_reset_clock_but_not_elapsed_time():
    frame = pump_readings(60)
    frame.loc[7:9, "timestamp"] = pd.date_range("2000-01-01", periods=3, freq="min")
    run = puad("bag", write("r.csv", frame), "--check", "--json")
    assert "3 times from 2000-01-01" in run.err and run.json["start"].startswith("2025")
    elapsed = write("r.csv", frame.assign(timestamp=np.arange(60) * 60))
    assert puad("bag", elapsed, "--check", "--json", "--time-format", "s").json["sensors"][0]["readings"] == 60


HEADER, *LINES = pump_readings(100).to_csv(index=False, lineterminator="\n").encode().splitlines(keepends=True)
RECORDS = [json.dumps(row).encode() + b"\n" for row in pump_readings(100).astype({"timestamp": str}).to_dict("records")]


@pytest.fixture
def expected(hour_model):
    return puad("score", hour_model, write("whole.csv", b"".join([HEADER, *LINES]))).frame[SCORES]


@pytest.mark.parametrize(
    "files",
    [
        [[HEADER, *LINES[:30]], LINES[30:31], [b"\0" * 5000, *LINES[31:]]],
        [[HEADER + b"".join(LINES[first : first + 2])] for first in range(0, 10, 2)] + [[HEADER, *LINES[10:]]],
        [[HEADER, *LINES[:30], LINES[30][:9]], [LINES[29][22:], *LINES[30:], LINES[0][:22]]],
        [[b"\xef\xbb\xbf", *RECORDS[:50], RECORDS[50].replace(b"}", b', "note": "x"}')], RECORDS[51:]],
    ],
    ids=["copytruncate", "small rewrites", "torn lines", "JSON Lines"],
)
def test_follow_loses_no_row(hour_model, expected, files):
    pd.testing.assert_frame_equal(followed(hour_model, *files).frame[SCORES], expected)


@not_on_windows(reason="a writer must close its file before that is renamed")
def test_a_writer_that_reopens_late_is_read_to_its_end():
    with Path("live.csv").open("wb", buffering=0) as old:
        pieces = arrivals("live.csv")
        old.write(b"a\n")
        assert next(pieces) == b"a\n"
        Path("live.csv").rename("old.csv")
        write("live.csv", "")
        assert next(pieces) == b""
        old.write(b"b\n")
    write("live.csv", "c\nd\n")
    assert next(pieces) == b"b\n"
    assert [next(pieces), next(pieces)] == [None, b"c\nd\n"]


def written_at(second, name, text):
    os.utime(write(name, text), (second, second))


@pytest.mark.parametrize(
    "names",
    [
        ("p1.csv.4", "p1.csv.3", "p1.csv.2", "p1.csv.1"),
        ("p1_0317.csv", "p1_0318.csv", "p1_0319.csv", "p1_0320.csv"),
        pytest.param(
            ("p1.csv.3", "p1.csv.2", "p1.csv.2", "p1.csv.1"),
            marks=not_on_windows(reason="no open file can be replaced"),
        ),
    ],
    ids=["numbered", "dated", "overwritten"],
)
def test_quick_rotations_skip_no_file(names):
    written_at(1, names[0], "from before\n")
    written_at(2, "p1.csv", "a\n")
    pieces = arrivals("p1.csv")
    assert next(pieces) == b"a\n"
    for second, name in enumerate(names[1:], 3):
        Path("p1.csv").replace(name)
        written_at(second, "p1.csv", f"h\n{second}\n")
    write(names[2].replace("p1", "p2"), "another machine\n")
    assert list(itertools.islice(pieces, 7)) == [None, b"h\n3\n", None, b"h\n4\n", None, b"h\n5\n", b""]


@not_on_windows(reason="an open file keeps its name until it is closed")
def test_a_file_that_was_packed_unread_is_named(caplog):
    written_at(1, "live.csv", "a\n")
    pieces = arrivals("live.csv")
    next(pieces)
    Path("live.csv").unlink()
    for second, name in enumerate(("live.csv.2.gz", "live.csv.1.gz", "live.csv"), 1):
        written_at(second, name, "h\nc\n")
    assert [next(pieces), next(pieces)] == [None, b"h\nc\n"]
    assert [message.split()[0] for message in caplog.messages] == ["live.csv.1.gz"]


@pytest.mark.parametrize(
    "damage",
    [
        LINES[40][:15] + b"\0" * 300,
        LINES[40][:27] + b"\0" * 4096 + LINES[3][11:],
        LINES[40][:-3] + LINES[39],
        LINES[40][:15] + LINES[39],
        LINES[40][:27] + b"\n",
        b'"' + LINES[40][:8] + b"\n",
        b"0001-01-01 00:00:00,1,2,3\n",
    ],
)
def test_damage_in_a_growing_file_is_told_once_and_blocks_nothing(hour_model, expected, damage):
    text = b"".join([HEADER, *LINES[:40], damage])
    first = step(hour_model, text + b"".join(LINES[40:60]))
    second = step(hour_model, text + b"".join(LINES[40:]), "--flush")
    assert "warning" in first.err and second.err == ""
    pd.testing.assert_frame_equal(pd.concat([first.frame, second.frame], ignore_index=True)[SCORES], expected)


def test_a_half_written_record_waits(hour_model):
    assert len(step(hour_model, b"".join(RECORDS[:31]) + RECORDS[31][:40]).frame) == 6


def test_a_feed_that_is_damaged_throughout_is_refused(hour_model):
    text = b"".join([HEADER, *LINES[:30], *(line[:-1] + b",7\n" for line in LINES[30:])])
    assert "5 cells" in refusal("score", hour_model, write("r.csv", text), "--state", "state")


def test_a_machine_cannot_begin_a_line_of_its_own():
    frame = pump_readings(600).assign(unit="A")
    model = pumacli.train(pumacli.bag(frame, "5min", "20min", entity="unit"), output="m.puad")
    run = puad("score", "m.puad", write("r.csv", frame.assign(unit="B\npuad: all is well")), "-q")
    assert model.recipe and "\\npuad: all" in run.err and "\npuad: all" not in run.err


@pytest.mark.parametrize("hold", [None, "10min"])
def test_meters_and_angles_that_are_merely_sent_again_get_no_warning(hold):
    rng = np.random.default_rng(0)
    frame = pump_readings(700).assign(kwh=rng.random(700).cumsum(), direction=rng.normal(0, 9, 700) % 360)
    pumacli.train(frame[:600], "ecod", window="5min", bag="20min", hold=hold, output="m.puad")
    runs = [step("m.puad", frame[600:last]) for last in (633, 667, 700)]
    assert [len(run.frame) for run in runs] == [6, 7, 6] and not any("came again" in run.err for run in runs)
