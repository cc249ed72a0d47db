"""Quality codes, zones, serials and containers, read as their specifications say."""

import bz2
import json
import struct
from datetime import date, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from support import GRID, bagged, puad, pump_readings, refusal, write

FRAME = pump_readings(30)


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("quality", [192, 193, 216, 448, 0x12C0], [0, 24, 64, 88, 256]),
        ("Status", [192, 194], [8]),
        (
            "Quality",
            ["Good", "Good_LocalOverride", "GoodCommunicationEvent"],
            ["BadNotConnected", "UncertainSubNormal"],
        ),
        ("StatusCode", ["Good", "GoodClamped"], ["Bad_NoCommunication"]),
        ("StatusCode", [0, 0x00960000], [0x80310000, 0x40900000, -2144272384]),
        ("flow.StatusCode", ["0x00000000"], ["0x80310000"]),
        ("Status", ["{ok}", "{alarm}", "{overridden}"], ["{fault}", "{down,stale}"]),
    ],
)
def test_quality_codes(column, good, bad):
    frame = FRAME[["timestamp", "flow"]].assign(**{column: [*np.resize(good, 20), *np.resize(bad, 10)]})
    table = bagged(write("r.csv", frame))
    assert list(table["readings"]) == [5] * 4 and len(table.filter(like="__mean").columns) == 2


def test_a_code_is_judged_by_all_files_together():
    write("a.csv", FRAME[:10].assign(quality=0))
    write("b.csv", FRAME[10:].assign(quality=192))
    assert bagged("a.csv", "b.csv")["readings"].sum() == 20
    assert "--good" in refusal("bag", write("c.csv", FRAME.assign(quality=24)), *GRID)


def test_a_machines_status_code_stays_a_sensor():
    assert "StatusCode__max" in bagged(write("r.csv", FRAME.assign(StatusCode=[0, 0, 310] * 10)))


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("Time (Etc/GMT+5)", "05:00:00+00:00"),
        ("Time (UTC\u221205:00)", "05:00:00+00:00"),
        ("time_utc-3", "03:00:00+00:00"),
        ("Time [GMT - 2h]", "02:00:00+00:00"),
        ("Time (America/Port-au-Prince)", "04:00:00+00:00"),
        ("TimeUtc", "00:00:00+00:00"),
    ],
)
def test_a_zone_in_the_header(name, start):
    assert bagged(write("r.csv", FRAME.rename(columns={"timestamp": name})))["start"][0] == f"2025-03-18T{start}"


@pytest.mark.parametrize("zone", ["UTC+5.5", "GMT Standard Time", "UTC plus 1", "non-UTC", "UTC+25", "Etc/GMT+99"])
def test_a_zone_that_is_not_understood_is_not_utc(zone):
    run = puad("bag", write("r.csv", FRAME.rename(columns={"timestamp": f"Time ({zone})"})), *GRID)
    assert run.frame["start"][0] == "2025-03-18T00:00:00" and "Give --tz" in run.err


@pytest.mark.parametrize(
    ("letters", "zone", "start"),
    [
        ("CST", "America/Chicago", "01:00:00-05:00"),
        ("CST", "Asia/Shanghai", "00:00:00+08:00"),
        ("AEDT", "Australia/Sydney", "00:00:00+11:00"),
        ("SGT", "Asia/Singapore", "00:00:00+08:00"),
    ],
)
def test_tz_settles_an_abbreviation(letters, zone, start):
    write("r.csv", FRAME.assign(timestamp=FRAME["timestamp"].astype(str) + f" {letters}"))
    assert bagged("r.csv", "--tz", zone)["start"][0] == f"2025-03-18T{start}"
    assert "--tz" in refusal("bag", "r.csv", *GRID) + refusal("bag", "r.csv", *GRID, "--tz", "Europe/Paris")


def workbook(header, rows, formats=(), from_1904=False):
    book = openpyxl.Workbook()
    if from_1904:
        book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    for row in [header, *rows]:
        book.active.append(row)
    for column, shown in enumerate(formats, 1):
        for row in range(len(rows)):
            book.active.cell(row + 2, column).number_format = shown
    book.save("r.xlsx")
    return "r.xlsx"


@pytest.mark.parametrize("from_1904", [False, True])
@pytest.mark.parametrize("shown", ["h:mm", "[h]:mm"])
def test_24_00_ends_its_day(shown, from_1904):
    rows = [[date(2025, 3, 18), hour / 24, hour % 5] for hour in range(1, 25)]
    table = bagged(workbook(["Date", "Time", "flow"], rows, ["yyyy-mm-dd", shown], from_1904))
    assert list(table["start"].iloc[[0, -1]]) == ["2025-03-18T01:00:00", "2025-03-19T00:00:00"]


@pytest.mark.parametrize("shown", ["General", "yyyy-mm-dd hh:mm:ss.000"])
@pytest.mark.parametrize(("from_1904", "day"), [(False, 45734), (True, 44272)])
def test_serials_keep_their_epoch_and_their_fractions(shown, from_1904, day):
    rows = [[day + 0.5 + tick / 4 / 86400, tick % 3] for tick in range(40)]
    survey = puad("bag", workbook(["Time", "flow"], rows, [shown], from_1904), "--json").json
    assert (survey["start"], survey["end"]) == ("2025-03-18 12:00:00", "2025-03-18 12:00:09.750000")
    assert survey["files"][0]["format"].startswith("xlsx")


def test_a_duration_cell_keeps_its_fraction():
    rows = [[date(2025, 3, 18), timedelta(seconds=tick / 2), tick % 3] for tick in range(8)]
    assert puad("bag", workbook(["Date", "Time", "flow"], rows), "--json").json["end"].endswith("03.500000")


TEXT = FRAME.to_csv(index=False).encode()
RECORDS = FRAME.to_json(orient="records", lines=True, date_format="iso")


@pytest.mark.parametrize(
    "content",
    [
        *(bz2.compress(TEXT, level) for level in (1, 5)),
        bz2.compress(TEXT[:300], 2) + bz2.compress(TEXT[300:], 2),
        struct.pack("<II", 0x184D2A53, 3) + b"abc" + pa.compress(TEXT, "zstd", asbytes=True),
        RECORDS.encode("utf-8-sig"),
        RECORDS.encode("utf-16"),
        ("\n  " + RECORDS.replace('{"', '{ "')).encode(),
        FRAME.assign(timestamp=[f'"{time}"' for time in FRAME["timestamp"]]).to_csv(index=False).encode(),
    ],
    ids=range(8),
)
def test_containers(content):
    pd.testing.assert_frame_equal(bagged(write("r.dat", content)), bagged(write("r.csv", TEXT)))


def test_each_line_keeps_its_letters_whatever_came_with_it():
    text = FRAME.assign(unit="Kühler").to_csv(index=False)
    assert set(
        bagged(write("r.csv", text.encode() + text[-45:].partition("\n")[2].encode("cp1252")), "--entity", "unit")[
            "entity"
        ]
    ) == {"Kühler"}


def test_parquet_index_and_folder_keys_are_no_sensors():
    fleet = pd.concat([FRAME.assign(machine=name, year=2025) for name in ("007", "a/b")], ignore_index=True)
    fleet.sample(frac=1, random_state=0).to_parquet("hive", partition_cols=["year", "machine"])
    expected = bagged(write("r.csv", fleet.drop(columns="year")), "--entity", "machine")
    pd.testing.assert_frame_equal(bagged("hive", "--entity", "machine"), expected)


def test_structs_are_columns():
    records = [{"time": str(row.timestamp), "motor": {"flow": row.flow}} for row in FRAME.itertuples()]
    pd.DataFrame(records).to_parquet("r.parquet")
    for name in ("r.parquet", write("r.jsonl", "\n".join(map(json.dumps, records)))):
        assert list(bagged(name)["motor.flow__mean"]) == list(bagged(write("r.csv", TEXT))["flow__mean"])


@pytest.mark.parametrize("zone", ["+05:30", "UTC+05:30", "pytz.FixedOffset(330)"])
def test_parquet_with_a_fixed_offset(zone):
    table = pa.table(FRAME)
    times = table["timestamp"].cast(pa.timestamp("us", zone))
    pa.parquet.write_table(table.set_column(0, "timestamp", times), "r.parquet")
    assert bagged("r.parquet")["start"][0] == "2025-03-18T00:00:00+00:00"
    table = table.set_column(0, "start", times).append_column("label", pa.array([0] * 30))
    pa.parquet.write_table(table, "t.parquet")
    puad("train", "t.parquet", "-o", "m.puad", "--method", "ecod")
    assert puad("score", "m.puad", "t.parquet").frame["start"][0] == "2025-03-18T05:30:00+05:30"
