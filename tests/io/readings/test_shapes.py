"""Shapes that could be misread in silence, and options that find nothing to act on."""

import numpy as np
import pandas as pd
import pytest
from support import GRID, bagged, planted_bags, puad, pump_readings, refusal, write

import pumacli

FRAME = pump_readings(60)


def sensors(*words):
    return [name.removesuffix("__mean") for name in bagged(*words) if name.endswith("__mean")]


def with_short_rows(frame, column):
    return write(
        "r.csv", frame[:30].to_csv(index=False) + frame[30:].drop(columns=column).to_csv(index=False, header=False)
    )


def test_short_rows_are_judged_by_their_values():
    assert all(word in refusal("bag", with_short_rows(FRAME, "pressure"), *GRID) for word in ("line 32", '"flow"'))
    run = puad("bag", with_short_rows(FRAME, "flow"), *GRID, "-q")
    assert run.err == "" and run.frame["flow__mean"].count() == 6
    alike = FRAME.assign(flow=FRAME["temperature"][::-1].to_numpy())
    assert "line 32" in puad("bag", with_short_rows(alike, "temperature"), *GRID, "-q").err


@pytest.mark.parametrize("name", ["{:02}:00", "kWh {}:30", "H{}", "{}"])
def test_a_row_for_each_day_is_refused(name):
    days = pd.DataFrame(np.random.default_rng(0).random((9, 24)).round(2), columns=map(name.format, range(24)))
    days.insert(0, "date", pd.date_range("2025-03-13", periods=9))
    assert "a row for each day" in refusal("bag", write("r.csv", days), *GRID)
    assert len(sensors("r.csv", "--columns", "*")) == 24


@pytest.mark.parametrize("kinds", [("gas", "water"), (7, 12)])
def test_series_stacked_in_long_blocks_are_refused_by_their_column(kinds):
    stacked = pd.concat(pump_readings(9000, seed=seed).assign(kind=kind) for seed, kind in enumerate(kinds))
    assert '"kind"' in refusal("bag", write("r.csv", stacked), *GRID)


def test_row_counters_are_known_by_what_they_hold():
    count = np.arange(60)
    frame = FRAME[["timestamp"]].assign(
        packet=count + 911, kwh=(count * 1.4).astype(int), stroke=count % 25, n=count % 7
    )
    assert sensors(write("r.csv", frame)) == ["kwh", "stroke", "n"]
    assert "packet" in sensors("r.csv", "--counters", "packet") and sensors("r.csv", "--columns", "packet") == [
        "packet"
    ]


def test_a_feature_is_not_dropped_for_its_name_alone():
    table = planted_bags().rename(columns={"a": "motor Id", "b": "time", "c": "index"})
    table = table.assign(sample_id=table.index * 3, site_id=table.index % 3, epoch=table.index / 2)
    assert pumacli.train(write("t.csv", table), "ecod").features == ["d", "index", "motor Id", "time"]


def test_two_columns_of_one_name_are_both_read_and_scored():
    text = pump_readings(600).to_csv(index=False).replace("temperature", "flow")
    assert sensors(write("r.csv", text)) == ["pressure", "flow", "flow (2)"]
    assert len(pumacli.score(pumacli.train(pumacli.bag("r.csv", "5min", 3), "ecod"), "r.csv")) == 120


def test_times_in_several_columns():
    times, flow = pd.date_range("2024-12-31 23:00", periods=24, freq="5min"), FRAME["flow"][:24]
    expected = bagged(write("r.csv", pd.DataFrame({"time": times, "flow": flow})))
    ordinal = {"Year": times.year, "Day of Year": times.day_of_year, "Time": times.hour * 100 + times.minute}
    ends = times + pd.Timedelta("5min")
    pairs = {"From date": times.date, "From time": times.time, "To date": ends.date, "To time": ends.time}
    for columns in (ordinal, pairs):
        pd.testing.assert_frame_equal(bagged(write("r.csv", pd.DataFrame(columns | {"flow": flow}))), expected)


def test_a_table_above_the_header_names_the_remedy():
    text = "site,lat,lon,height\nA,1.5,2.5,90\nYear,Month,Day,wind\n" + "".join(
        f"2025,3,{d},{d % 4}\n" for d in range(1, 20)
    )
    assert "--header-row 3" in refusal("bag", write("r.csv", text), "--check")
    assert sensors("r.csv", "--header-row", 3) == ["wind"]


@pytest.mark.parametrize("words", [("running", "stopped"), ("closed", "open")])
def test_positions_are_no_labels(words):
    write("r.csv", FRAME.assign(state=np.repeat(words, 30)))
    assert "neither 0 nor 1" in refusal("bag", "r.csv", *GRID, "--label-column", "state")
    log = f"start,fault\n2025-03-18 00:01,{words[0]}\n2025-03-18 00:31,{words[1]}\n"
    assert bagged("r.csv", "--events", write("log.csv", log))["label"].sum() == 6


@pytest.mark.parametrize("log_encoding", ["shift_jis", "utf-8", "utf-16"])
def test_the_encoding_covers_a_log_that_is_not_unicode(log_encoding):
    write("r.csv", FRAME.assign(unit="ポンプ"), "shift_jis")
    write("log.csv", "start,unit\n2025-03-18 00:01,ポンプ\n", log_encoding)
    assert bagged("r.csv", "--entity", "unit", "--encoding", "shift_jis", "--events", "log.csv")["label"].sum() == 3


def test_the_sheet_of_a_log():
    with pd.ExcelWriter("book.xlsx") as book:
        FRAME.to_excel(book, sheet_name="Readings", index=False)
        pd.DataFrame({"start": FRAME["timestamp"][:6], "what": "leak"}).to_excel(book, sheet_name="Log", index=False)
    assert bagged(write("r.csv", FRAME), "--events", "book.xlsx", "--sheet", "Log")["label"].sum() == 3
    both = "book.xlsx", "--sheet", "Readings", "--events", "book.xlsx"
    assert "--event-sheet" in refusal("bag", *both, *GRID)
    assert bagged(*both, "--event-sheet", "Log")["label"].sum() == 3


@pytest.mark.parametrize("flag", ["--good=192", "--lead=1h", "--where=a=b", "--repeated-hour=first", "--sheet=2"])
def test_an_idle_option_of_bag_says_so(flag):
    assert f"{flag.partition('=')[0]} has no effect" in puad("bag", write("r.csv", FRAME), *GRID, flag, "-q").err


def test_idle_options_of_score_and_eval_say_so(hour_model):
    run = puad("score", hour_model, write("r.csv", FRAME), "--flush", "--good", "1", "--announce", "start")
    assert all(f"--{name} has no effect" in run.err for name in ("flush", "good", "announce"))
    assert "--folds has no effect" in puad("eval", "--folds", 3, stdin=run.out, status=1).err


@pytest.mark.parametrize(
    ("above", "row", "values"),
    [
        ("", "300,202503{},{}", 48),
        ("", "300,202503{},{},A,,,20250401090000,", 48),
        ("", "D,2025-03-{},{}", 96),
        ("100,NEM12,202504010900,A,B\n200,61020,E1,1,E1,N1,77,kWh,30,\n", "300,202503{},{},A,,,20250401090000,", 48),
    ],
)
def test_a_row_for_each_day_is_refused_without_a_header_too(above, row, values):
    def days(count):
        readings = np.random.default_rng(0).random((14, count)).round(3).astype(str)
        return "".join(row.format(day, ",".join(one)) + "\n" for day, one in enumerate(readings, 13))

    assert "a row for each day" in refusal("bag", write("r.csv", above + days(values)), *GRID)
    assert len(puad("bag", write("r.csv", days(35)), "--check", "--json").json["sensors"]) >= 35


def test_a_sequence_number_that_wraps_is_a_row_counter():
    count = np.arange(600)
    frame = pump_readings(600)[["timestamp", "flow"]].assign(
        sn=(count + 200) % 256,
        position=(count + 9950) % 9999 + 1,
        SeqNo=count % 8,
        buffer_pos=count % 144,
        timer=np.concatenate([np.arange(length) for length in (150, 90, 256, 104)]),
    )
    assert sensors(write("r.csv", frame.drop(index=[55, 300]))) == ["flow", "timer"]
