"""What a pass found is the same whether the files are read together, or apart and merged."""

from dataclasses import replace

import pandas as pd
import pytest
from support import pump_readings, write

from pumacli.io.files.sources import open_sources
from pumacli.io.options import Conventions, ReadOptions
from pumacli.io.readings.bad_timestamps import BadTimestampFilter
from pumacli.io.readings.stream import Readings


def findings_of(*files):
    with open_sources(files) as sources:
        readings = Readings(sources, ReadOptions(drop=("temperature",)))
        readings.consume(list, BadTimestampFilter())
    return readings.summary


def test_merged_findings_equal_those_of_one_pass():
    frame = pump_readings(40).astype({"flow": object})
    frame.loc[[3, 30], "flow"] = "Bad Input"
    first = write("1.csv", frame[:20].to_csv(index=False, date_format="%d/%m/%Y %H:%M"))
    second = write("2.csv", pd.concat([frame[20:], frame[-1:]]).assign(level="4.5 m"))
    merged = findings_of(first)
    assert merged.agrees_with(findings_of(second))
    merged.merge(findings_of(second))
    assert replace(merged, spans={}) == replace(findings_of(first, second), spans={})
    assert (merged.rows, merged.repeats.merged, merged.rejected["flow"]) == (41, 1, {"Bad Input": 2})


@pytest.mark.parametrize(
    "other",
    ["time,FLOW\n2025-03-19 00:00,2 bar\n", "time,flow\n2025-03-19 00:00,2 psi\n", "time,flow\n2025-03-19 00:00Z,2\n"],
)
def test_spelling_unit_and_zone_must_agree(other):
    first = findings_of(write("1.csv", "time,flow\n2025-03-18 00:00,1 bar\n"))
    assert not first.agrees_with(findings_of(write("2.csv", other)))


def test_second_pass_counts_nothing_twice():
    with open_sources([write("1.csv", pump_readings(20))]) as sources:
        readings = Readings(sources, ReadOptions())
        readings.consume(list, BadTimestampFilter())
        readings.consume(list, BadTimestampFilter())
    assert (readings.summary.rows, readings.summary.repeats.rows, len(readings.summary.files)) == (20, 20, 1)


def test_stream_of_other_sources_learns_by_itself():
    blank = Readings([], ReadOptions(), Conventions(dayfirst=False))
    with open_sources([write("1.csv", "time,flow\n18/03/2025 00:00,1\n")]) as sources:
        other = blank.with_sources(sources)
        other.consume(list, BadTimestampFilter())
    assert (blank.summary.conventions.dayfirst, other.summary.conventions.dayfirst) == (False, True)
