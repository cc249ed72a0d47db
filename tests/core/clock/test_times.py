"""Timestamps, zones and the grid."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import GRID, bagged, puad, refusal, write

from pumacli.core.clock.durations import DAY, HOUR, MINUTE, WEEK
from pumacli.core.clock.zones import offsets_at
from pumacli.windows.grid import Grid

HOURS = ("--window", "1h", "--bag", "1d")
AUTUMN = pd.date_range("2025-10-26 01:00", periods=240, freq="1min", tz="Europe/Berlin")
AUTUMN_STARTS = ["01:00:00+02:00", "02:00:00+02:00", "02:00:00+01:00", "03:00:00+01:00"]


def one_column(*stamps, name="time"):
    return write("t.csv", pd.DataFrame({name: stamps, "a": np.arange(len(stamps)) + 0.5}))


@pytest.mark.parametrize(
    ("stamp", "start"),
    [
        ("18 March 2025 1:05 PM", "2025-03-18T13:05:00"),
        ("Tue, 18 Mar 2025 12:05:00 GMT", "2025-03-18T12:05:00+00:00"),
        ("3/18/25 12:05 AM", "2025-03-18T00:05:00"),
        ("18. Mrz 2025 13:05", "2025-03-18T13:05:00"),
        ("2025/03/18 24:00", "2025-03-19T00:00:00"),
        ("2025-03-18T13:05:00,250+0530", "2025-03-18T07:35:00+00:00"),
        ("20250318T130500Z", "2025-03-18T13:05:00+00:00"),
        ("2025-01-02", "2025-01-02T00:00:00"),
        *((1742303100 * 1000**power, "2025-03-18T13:05:00+00:00") for power in range(4)),
        (45734.54514, "2025-03-18T13:05:00"),
    ],
)
def test_spelling(stamp, start):
    assert bagged(one_column(stamp), "--dayfirst" if stamp == "2025-01-02" else "--quiet")["start"][0] == start


def test_zone_in_the_header_and_a_given_pattern():
    assert bagged(one_column("2025-03-18 13:05", name="Time (UTC+01:00)"))["start"][0] == "2025-03-18T12:05:00+00:00"
    assert (
        bagged(one_column("2025 day 077 1305"), "--time-format", "%Y day %j %H%M")["start"][0] == "2025-03-18T13:05:00"
    )


def test_day_against_month():
    assert "--dayfirst or --monthfirst" in refusal("bag", one_column("03/04/2025 10:00"), *GRID)
    assert bagged("t.csv", "--monthfirst")["start"][0][:10] == "2025-03-04"
    assert bagged("t.csv", write("later.csv", "time,a\n13/04/2025 10:00,1\n"))["start"][0][:10] == "2025-04-03"
    assert "line 3" in refusal("bag", one_column("13/04/2025", "04/13/2025"), *GRID)
    assert "which part is the year" in refusal("bag", one_column("25-03-18 10:00"), *GRID)


def test_a_telling_date_far_down_the_file_settles_it():
    stamps = pd.date_range("2025-04-01", "2025-04-13", freq="1min").strftime("%d/%m/%Y %H:%M")
    assert bagged(one_column(*stamps), grid=HOURS)["start"][0][:10] == "2025-04-01"


@pytest.mark.parametrize("stamps", [AUTUMN, AUTUMN.tz_localize(None), AUTUMN.tz_localize(None)[::-1]], ids=range(3))
def test_the_repeated_hour_is_two_windows(stamps):
    table = bagged(one_column(*stamps), "--tz", "Europe/Berlin", grid=HOURS)
    assert list(table["start"].str[11:]) == AUTUMN_STARTS and list(table["readings"]) == [60] * 4
    assert sorted(table["a__min"]) == [0.5, 60.5, 120.5, 180.5] and table["a__min"].diff().abs().max() == 60


def test_a_sorted_repeated_hour_is_never_averaged_silently():
    one_column(*AUTUMN.tz_localize(None).sort_values())
    assert "ambiguous" in refusal("bag", "t.csv", *HOURS, "--tz", "Europe/Berlin")
    assert "ambiguous" in puad("bag", "t.csv", *HOURS, "--quiet").err
    assert len(bagged("t.csv", "--tz", "Europe/Berlin", "--repeated-hour", "skip", grid=HOURS)) == 2


def test_the_repeated_hour_on_interleaved_machines():
    frame = pd.DataFrame(
        {"time": AUTUMN.tz_localize(None).repeat(2), "pump": ["007", "7"] * 240, "a": range(480), "b": 1}
    )
    table = bagged(write("fleet.csv", frame), "--entity", "pump", "--tz", "Europe/Berlin", grid=HOURS)
    assert list(table["entity"]) == ["007"] * 4 + ["7"] * 4 and set(table["readings"]) == {60}


def test_times_that_cannot_be_placed():
    assert "--tz +01:00" in refusal("bag", one_column("2025-03-30 02:30"), *GRID, "--tz", "Europe/Berlin")
    assert "--tz" in refusal("bag", one_column("2025-03-18 10:00:00Z", "2025-03-18 10:01:00"), *GRID)
    assert "Europe/Berlin" in refusal("bag", "t.csv", *GRID, "--tz", "Europe/Berln", status=2)


def test_where_the_grid_lies():
    one_column("2025-03-18 05:00")
    assert bagged("t.csv", "--offset", "6h", grid=("--window", "8h", "--bag", "1d"))["bag"][0] == "2025-03-17T06:00:00"
    assert bagged("t.csv", grid=("--window", "1d", "--bag", "1w"))["bag"][0] == "2025-03-17T00:00:00"
    start = pd.Timestamp(bagged("t.csv", grid=("--window", "7min", "--bag", "3"))["start"][0])
    assert start == pd.Timestamp("2025-03-18 05:00").floor("7min")
    assert "longer than the bag" in refusal("bag", "t.csv", "--window", "2h", "--bag", "1h")
    assert "not a duration" in refusal("bag", "t.csv", "--window", "ten", "--bag", "1h", status=2)


@given(
    zone=st.sampled_from([None, "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "+05:45"]),
    length=st.sampled_from([7 * MINUTE, HOUR, 4 * HOUR, 8 * HOUR, DAY, 3 * DAY, WEEK]),
    offset=st.sampled_from([0, 6 * HOUR, -2 * HOUR, 150 * MINUTE]),
)
def test_cells_tile_a_year(zone, length, offset):
    grid, first = Grid(length, offset, zone), pd.Timestamp("2025-01-01").value // 1000
    times = np.arange(first, first + 365 * DAY, 5 * MINUTE)
    starts = grid.floor(times)
    assert (starts <= times).all() and (times < grid.end(starts)).all()
    edges = grid.edges(times[0], times[-1])
    assert np.array_equal(edges, np.unique(starts)) and np.array_equal(grid.end(edges)[:-1], edges[1:])
    if zone:
        local = pd.to_datetime(times, unit="us", utc=True).tz_convert(zone).tz_localize(None).as_unit("us")
        assert np.array_equal(times + offsets_at(times, zone), local.asi8)
