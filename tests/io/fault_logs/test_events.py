"""Fault logs."""

import re

import numpy as np
import pandas as pd
import pytest
from support import CLEAN, GRID, bagged, puad, pump_readings, refusal, says, write

HALF_DAYS = ("--window", "1h", "--bag", "12h")
PAIRS = "Start date,Start time,End date,End time\n"


@pytest.fixture(autouse=True)
def five_days(in_scratch_folder):
    write("r.csv", pump_readings(120, start="2025-03-17", step="1h"))


def flagged(log, *flags):
    table = bagged("r.csv", "--events", write("log.csv", log), *flags, grid=HALF_DAYS)
    return list(np.flatnonzero(table.groupby("bag")["label"].max()))


@pytest.mark.parametrize(
    ("log", "bags"),
    [
        ("start,end\n2025-03-18 00:00,2025-03-18 12:00", [2]),
        ("2025-03-18 13:00\n2025-03-19 00:00\n", [3, 4]),
        ("date\n2025-03-18\n", [2, 3]),
        ("start,end\n2025-03-18,2025-03-19\n", [2, 3]),
        ("start,end\n2025-03-17,2025-03-17\n2025-03-19,2025-03-20\n", [0, 1, 4, 5, 6, 7]),
        ("start,end\n2025-03-17 01:00,2025-03-17 02:00\n2025-03-21 01:00,\n", [0, 8, 9]),
        ("Start;Duration [h]\n18.03.2025 11:00;1,5\n", [2, 3]),
        ("begin,duration\n2025-03-18 11:00,01:30:00\n2025-03-20 11:00,20min\n", [2, 3, 6]),
        ("Date,From,To\n18/03/2025,22:00,02:00\n", [3, 4]),
        ("end,kind,start\n2025-03-18 02:00,leak,2025-03-18 01:00\n2025-03-19 02:00,wear,2025-03-19 01:00\n", [2, 4]),
        ("start,end,fault\n2025-03-18 01:00,2025-03-18 02:00,no\n2025-03-19 01:00,2025-03-19 02:00,Yes\n", [4]),
        ("start,end\n", []),
        ("Date,Operating hours\n2025-03-18 10:00,12450\n", [2]),
        ("Start,Duration (mm:ss)\n2025-03-18 10:00,45:30\n", [2]),
        ("Date,Downtime Start,Downtime End\n2025-03-18,08:00,11:00\n", [2]),
        ("Start,Finish\n2025-03-18 10:00,13:00\n", [2, 3]),
        ("Stop Start,Stop End\n2025-03-18 10:00,2025-03-18 13:00\n", [2, 3]),
        ("Date,Stopped,Restarted\n2025-03-18,10:00,14:00\n", [2, 3]),
        ("Date,Stop time,Restart time\n2025-03-18,22:00,02:00\n", [3, 4]),
        ("Stopped at,Back in service\n2025-03-18 10:00,2025-03-18 11:00\n", [2]),
        ("Start,End,Resumed\n2025-03-18 10:00,2025-03-18 11:00,2025-03-18 13:00\n", [2]),
        ("Restart from,Restart to\n2025-03-18 10:00,2025-03-18 13:00\n", [2, 3]),
        ("Date,End,Start\n2025-03-18,11:00,10:00\n", [2]),
        ("Stoppage date,Minutes\n2025-03-18 10:00,180\n", [2, 3]),
        ("Début;Durée (h)\n18/03/2025 10:00;3\n", [2, 3]),
        ("start,end\n2025-03-21 01:00,\n", [8, 9]),
        ("start,end\n2025-03-21 01:00,9999-12-31 00:00\n", [8, 9]),
        ("Finish,Duration (h)\n2025-03-18 13:00,3\n", [2, 3]),
        ("Completed on,Downtime hours\n2025-03-19,30\n", [3, 4, 5]),
        ("End date,End time,Minutes\n2025-03-18,12:00,60\n2025-03-19,01:00,\n", [2, 4]),
        ("Stop time,Duration (h)\n2025-03-18 10:00,3\n", [2, 3]),
        (PAIRS + "2025-03-18,10:00:00,2025-03-18,11:00:00\n2025-03-21,01:00:00,,00:00:00\n", [2, 8, 9]),
        (PAIRS + "18.03.2025,10:00:00,18.03.2025,11:00:00\n21.03.2025,01:00:00,00.00.0000,00:00:00\n", [2, 8, 9]),
        (PAIRS + "2025-03-20,01:00:00,,00:00:00\n", [6, 7, 8, 9]),
        ("start,end\n2025-03-18 10:00,2025-03-18 11:00\n2025-03-21 01:00,0000-00-00 00:00:00\n", [2, 8, 9]),
        ("date,HasFault\n2025-03-18,FALSE\n2025-03-19,TRUE\n", [4, 5]),
        ("date,fault_flag\n2025-03-18,f\n2025-03-19,t\n", [4, 5]),
        ("date,preventive\n2025-03-18,FALSE\n", [2, 3]),
        ("id,start\n#101,2025-03-18 01:00\n102,2025-03-19 01:00\n", [2, 4]),
    ],
)
def test_shapes(log, bags):
    assert flagged(log) == bags


def test_lead_filter_and_column_choice():
    log = "raised,seen,closed,by\n2025-03-17 01:00,2025-03-19 01:00,2025-03-19 02:00,A\n"
    log += "2025-03-17 01:00,2025-03-21 01:00,2025-03-21 02:00,B\n"
    assert flagged(log, "--event-start", "seen", "--where", "by!=b", "--lead", "12h") == [3, 4]
    assert '"A", "B"' in refusal("bag", "r.csv", *HALF_DAYS, "--events", "log.csv", "--where", "by=C")


def test_truth_can_be_filtered_and_excluded_time_may_be_planned():
    write("log.csv", "start,type\n2025-03-18 01:00,PM\n2025-03-19 01:00,CM\n")
    assert bagged("r.csv", "--truth", "log.csv", "--where", "type=CM", grid=HALF_DAYS)["truth"].sum() == 1
    assert (bagged("r.csv", "--exclude", "log.csv", grid=HALF_DAYS)["status"] == "off").sum() == 2


def test_every_entry_is_accounted_for():
    write("log.csv", "time\n2025-03-18 01:00\n2025-03-18 02:00\n2024-01-01 00:00\n")
    said = puad("bag", "r.csv", *HALF_DAYS, "--events", "log.csv").err
    assert says(said, "3 entries", "2 used", "1 outside", "1 of 10 bags")


def test_machines_and_zones():
    write("r.csv", pd.concat([pd.read_csv("r.csv").assign(pump=name) for name in ("007", "7")]))
    write("log.csv", "start,end,entity\n2025-03-17T23:30:00Z,2025-03-17T23:40:00Z,007\n")
    table = bagged("r.csv", "--events", "log.csv", "--entity", "pump", "--tz", "Europe/Berlin", grid=HALF_DAYS)
    assert table[table["label"] == 1][["entity", "bag"]].drop_duplicates().values.tolist() == [
        ["007", "2025-03-18T00:00:00+01:00"]
    ]


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("start,end\n2025-03-19 00:00,2025-03-18 00:00\n", "ends before it starts"),
        ("start,end\n2025-03-18 00:00,2025-03-18 01:00\n2025-03-19 00:00,tomorrow\n", "line 3"),
        ("start,duration\n2025-03-18 00:00,5\n", "--event-duration"),
        ("start,end\n03/04/2025 10:00,03/04/2025 11:00\n", "--dayfirst"),
        ("Date,Stop,Start\n2025-03-18,10:00,14:00\n", '--event-start "Stop" --event-end "Start"'),
        ("Date,From,To\n2025-03-18,10:00,11:00\n,18:00,19:00\n", "has no date"),
        ("start\n2025-03-18 10:00\n2025-03-19 10:00\n20.03.2025 10:00\n", "Mend the cell."),
        (PAIRS + "2025-03-18,10:00,2025-03-18,11:00\n2025-03-21,01:00,,09:00\n", "has no date"),
        ("what\nleak\n", "--event-start"),
        ("Start,Loppu\n2025-03-18 10:00,2025-03-18 13:00\n", "--event-end"),
        ("Date,Time\n2025-03-18,10:00-13:00\n", "10:00-13:00"),
        ('Start,Duration (s)\n2025-03-18 10:00,"7,200"\n', "thousands"),
    ],
)
def test_refusals(log, words):
    assert words in refusal("bag", "r.csv", *HALF_DAYS, "--events", write("log.csv", log))


@pytest.mark.parametrize(
    ("log", "flags"),
    [
        ("Date,Stop,Start\n2025-03-18,10:00,14:00\n", ["--event-start", "Stop", "--event-end", "Start"]),
        ("Date,Stop,Start\n2025-03-18,10:00,14:00\n", ["--event-start", "Stop"]),
        ("Date,Stop,Start\n2025-03-18,10:00,14:00\n", ["--event-end", "Start"]),
        ("start,stop\n2025-03-18 10:00,14:00\n", ["--event-end", "stop"]),
    ],
)
def test_named_clock_columns_take_the_date_of_their_row(log, flags):
    assert flagged(log, *flags) == [2, 3]


@pytest.mark.parametrize(
    ("zone", "flags", "warned"),
    [("Europe/Berlin", [], True), ("Europe/Berlin", ["--tz", "UTC"], False), ("UTC", [], False)],
)
def test_a_log_without_a_zone_beside_local_readings(zone, flags, warned):
    write("r.csv", pump_readings(120, start=pd.Timestamp("2025-03-17", tz=zone), step="1h"))
    run = puad("bag", "r.csv", *HALF_DAYS, "--events", write("log.csv", "time\n2025-03-18 10:00\n"), *flags, "-q")
    assert ("taken as UTC" in run.err) == warned


@pytest.mark.parametrize(
    ("name", "harmless", "fault"),
    [
        ("preventive", "TRUE", "FALSE"),
        ("IsPlanned", "x", ""),
        ("PM", "1", "0"),
        ("No fault found", "yes", "no"),
        ("Unplanned", "N", "Y"),
        ("pump_fault", "FALSE", "TRUE"),
        ("Machine failure", "0", "1"),
    ],
)
def test_a_yes_or_no_that_marks_harmless_rows_names_its_filter(name, harmless, fault):
    log = f"start,{name}\n2025-03-18 01:00,{harmless}\n2025-03-19 01:00,{fault}\n"
    error = refusal("bag", "r.csv", *HALF_DAYS, "--events", write("log.csv", log))
    assert flagged(log, "--where", re.search('--where "(.*?)"', error)[1]) == [4]
    assert flagged(log, "--all-events") == [2, 4]
    assert (bagged("r.csv", "--exclude", "log.csv", grid=HALF_DAYS)["status"] == "off").sum() == 2


def test_a_stray_word_among_yes_and_no_changes_nothing():
    log = write("log.csv", "start,real\n2025-03-18 11:35,yes\n2025-03-18 11:50,no\n2025-03-18 12:05,maybe\n")
    assert '--where "real=' in refusal("bag", CLEAN, *GRID, "--events", log)


@pytest.mark.parametrize(("name", "yes", "no"), [("genuine", "TRUE", "FALSE"), ("vika", "t", "f"), ("real", "1", "0")])
def test_any_other_yes_or_no_is_refused_until_it_is_filtered(name, yes, no):
    log = f"start,{name}\n2025-03-18 01:00,{yes}\n2025-03-19 01:00,{no}\n"
    assert f'--where "{name}=' in refusal("bag", "r.csv", *HALF_DAYS, "--events", write("log.csv", log))
    assert flagged(log, "--where", f"{name}={yes}") == [2] and flagged(log, "--all-events") == [2, 4]


def test_a_named_end_and_duration_give_the_start():
    log = "Reported,Done,Hours\n2025-03-17 01:00,2025-03-18 13:00,3\n"
    assert flagged(log, "--event-end", "Done", "--event-duration", "Hours") == [2, 3]


@pytest.mark.parametrize("dates", [["2025-03-17", "2025-03-18"], ["20250317", "20250318"]])
def test_offered_columns_can_be_typed_as_they_are_shown(dates):
    log = "Seen date,Seen time,Work date,Work time\n{},01:00,{},13:00\n".format(*dates)
    seen, work = re.findall('"(.*?)"', refusal("bag", "r.csv", *HALF_DAYS, "--events", write("log.csv", log)))
    assert flagged(log, "--event-start", work) == [3]
    assert flagged(log, "--event-start", seen, "--event-end", work) == [0, 1, 2, 3]


def test_a_finish_without_its_duration_is_told():
    write("log.csv", "Finish,Minutes\n2025-03-18 12:00,60\n2025-03-19 01:00,\n")
    assert "1 entry without a duration" in puad("bag", "r.csv", *HALF_DAYS, "--events", "log.csv", "-q").err
