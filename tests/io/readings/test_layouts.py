"""Layouts that are easily misread: each gives the right readings, or a refusal that names the flag."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from support import GRID, bagged, planted_bags, puad, pump_readings, refusal, says, write

import pumacli
from pumacli.io.files.sources import open_sources
from pumacli.io.options import ReadOptions
from pumacli.io.readings.stream import Readings


def table(header, *rows):
    """Twelve minutes from 13:00, whose number stands in for {m}."""
    return write("r.csv", header + "\n" + "".join(row.format(m=m) + "\n" for m in range(12) for row in rows))


def means(frame):
    return {name[:-6]: frame[name][0] for name in frame if name.endswith("__mean")}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Date,Time,a", "3/18/2025 12:00:00 AM,13:{m:02}:00,{m}.5"),
        ("Date,Time,a", "3/18/2025 0:00,13:{m:02}:00:123,{m}.5"),
        ("Date,Time,a", "2025-03-18,13:{m:02}:00 UTC,{m}.5"),
        ("Date,Time,a", "2025-03-18,13{m:02},{m}.5"),
        ("Date,Time,a", "2025-03-18 00:00:00,1899-12-30 13:{m:02}:00,{m}.5"),
        ("Pvm;Klo;a", "18.03.2025;13.{m:02}.00;{m},5"),
        ("Date,Time,AM/PM,a", "3/18/2025,01:{m:02}:00,PM,{m}.5"),
        ("Year,Month,Day,Time,a", "2025,3,18,13:{m:02},{m}.5"),
        ("Year,Month,Day,Hours,Minutes,a", "2025,3,18,13,{m},{m}.5"),
        ("Date,Hour,Minute,a", "2025-03-18,13,{m},{m}.5"),
        ('"time","a"', '"{m}","2025-03-18 13:{m:02}:00",{m}.5'),
        ("created_at,sample_dt,a", "2025-03-19 01:{m:02},2025-03-18 13:{m:02},{m}.5"),
        ("time,machine_id,a", "2025-03-18 13:{m:02},7,{m}.5"),
    ],
)
def test_the_time_is_read_whole(header, row):
    frame = bagged(table(header, row))
    assert list(frame["start"].str[:16]) == ["2025-03-18T13:00", "2025-03-18T13:05", "2025-03-18T13:10"]
    assert means(frame) == {"a": 2.5}


T = "2025-03-18 13:{m:02}"


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("time,a,b", [T + ",(1.5),2.5-"], {"a": -1.5, "b": -2.5}),
        ("a,b", [T + ",1.5,2.5"], {"a": 1.5, "b": 2.5}),
        ("time,a,status", [T + ":00,1,OK", T + ":30,9,ALARM"], {"a": 5, "status": 0.5}),
        ("time,a,status", [T + ":00,1,Good", T + ":30,9,Bad"], {"a": 1}),
        ("time,Q,H", [T + ":00,192,1", T + ":30,191,3"], {"Q": 191.5, "H": 2}),
        ("Zeit;Kanal;Wert", [T + ":00;Druck;3,5", T + ":01;Temp;20,5"], {"Druck": 3.5, "Temp": 20.5}),
        ("time,tag,value", [T + ",p,3.5", T + ",motor,Running"], {"p": 3.5, "motor": 1}),
        ("time,a,a\n,mean,max", [T + ",1.5,2.5"], {"mean a": 1.5, "max a": 2.5}),
    ],
)
def test_sensors(header, rows, expected):
    assert means(bagged(table(header, *rows))) == expected


@pytest.mark.parametrize(
    ("header", "rows", "words"),
    [
        ("time,a,b", [T + ",0,5,2,25"], "semicolons"),
        ("Date,Time,a", ["45734,0.5{m:02}667,1"], "--time-format"),
        ("time,machine_id,a,b", [T + ":00,1,1,2", T + ":01,2,3,4"], '--entity "machine_id"'),
        ("time,sensor,type,value", [T + ",S1,temp,20.5", T + ",S1,hum,55.5"], '"type"'),
        ("time,name,value,temperature", [T + ",P1,1.5,20.5"], "--columns"),
        ("Zeit\tDrehzahl", [T + ":00\t980", T + ":30\t1.450"], "--decimal"),
    ],
)
def test_refusals(header, rows, words):
    assert words in refusal("bag", table(header, *rows), *GRID)


@pytest.mark.parametrize(
    ("header", "hour"),
    [("TimestampUTC,a", 15), ("utc_time,a", 15), ("Time zone: (UTC+01:00) Amsterdam\n\ntime,a", 13)],
)
def test_a_stated_zone_beside_tz(header, hour):
    assert (
        bagged(table(header, "2025-07-18 13:{m:02},1"), "--tz", "Europe/Berlin")["start"][0]
        == f"2025-07-18T{hour}:00:00+02:00"
    )


def test_json_records_may_differ():
    write("r.jsonl", '{"time": "2025-03-18 13:00", "a": 1}\n{"time": "2025-03-18 13:01", "a": 2, "b": 7}\n')
    assert means(bagged("r.jsonl")) == {"a": 1.5, "b": 7}


def test_interleaved_files_get_a_warning():
    files = [write(f"{second}.csv", pump_readings(10, start=f"2025-03-18 00:00:0{second}")) for second in (0, 7)]
    assert "--entity" in puad("bag", *files, *GRID, "--quiet").err


def test_what_training_ignored_scoring_ignores():
    frame = pump_readings(200).assign(quality=np.arange(200) % 3)
    model = pumacli.train(pumacli.bag(frame, "5min", 3, drop="quality"))
    expected = pumacli.score(model, frame.drop(columns="quality"))
    pd.testing.assert_frame_equal(pumacli.score(model, frame.assign(name="x", value=1.5)), expected)


def test_ids_and_times_are_no_features():
    rows = planted_bags().assign(timestamp=lambda t: 1.7e9 + t.index, sample_id=lambda t: t.index)
    model = pumacli.train(pd.concat([pd.Series(rows.index + 1, name="X"), rows], axis=1), "ecod")
    assert model.features == list("abcd") and model.training.bags == 160


@pytest.mark.parametrize("long", [False, True])
def test_interleaved_series_are_gathered_across_blocks(long, monkeypatch):
    """A chunk for each machine in each block would make the time grow with the square of a fleet's size."""
    fleet = pd.concat(pump_readings(300, seed=seed).assign(pump=f"P{seed}") for seed in range(8))
    fleet = fleet.melt(["timestamp", "pump"], var_name="tag") if long else fleet
    words = write("r.csv", fleet.sort_values("timestamp", kind="stable")), "--entity", "pump"
    whole = bagged(*words)
    monkeypatch.setattr("pumacli.io.formats.tables.BLOCK_BYTES", 2000)
    with open_sources(["r.csv"]) as sources:
        assert [len(chunk) for chunk in Readings(sources, ReadOptions(entity="pump")).chunks()] == [300] * (
            24 if long else 8
        )
    monkeypatch.setattr("pumacli.io.readings.grouping.MOST_CELLS_HELD", 2000)
    pd.testing.assert_frame_equal(bagged(*words), whole, rtol=1e-9)


@pytest.mark.parametrize(("part", "path"), [(":file", "farm/{}.csv"), (":folder", "{}/day.csv")])
def test_machines_named_by_their_path(part, path):
    files = [write(path.format(name), pump_readings(200, seed=seed)) for seed, name in enumerate(["T1.a", "T2"])]
    log = write("log.csv", "start,turbine\n2025-03-18 01:00,T2\n")
    bags = puad("bag", *files, *GRID, "--entity", part, "--events", log)
    assert dict(bags.frame.groupby("entity")["label"].sum()) == {"T1.a": 0, "T2": 3}
    puad("train", "-o", "m.puad", "--method", "ecod", stdin=bags.out)
    assert set(puad("score", "m.puad", files[1]).frame["entity"]) == {"T2"}
    assert f"--entity {part}" in refusal("score", "m.puad", stdin=pump_readings(20).to_csv(index=False))


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        ("time,a\n2025-03-18 10:00,1\n", ["--tag", "a", "--value", "time"], "another role"),
        ("time,note,v\n2025-03-18 10:00,x,1\n2025-03-18 10:01,y,2\n", ["--value", "v", "--drop", "v"], "no numeric"),
        ("# only a comment\n", ["--header-row", "0"], "r.csv"),
    ],
)
def test_flags_that_contradict_the_file(content, flags, words):
    assert words in refusal("bag", write("r.csv", content), *GRID, *flags)


def test_compact_dates_of_long_ago():
    frame = bagged(write("r.csv", "date,co2\n19580329,316.1\n19580405,317.3\n"), grid=("--window", "1d", "--bag", "1w"))
    assert list(frame["start"].str[:10]) == ["1958-03-29", "1958-04-05"]


def test_a_zip_of_one_file_names_its_machine():
    for seed, name in enumerate(["Z1", "Z2"]):
        with zipfile.ZipFile(f"{name}.zip", "w") as archive:
            archive.writestr("export.csv", pump_readings(20, seed=seed).to_csv(index=False))
    assert set(bagged("Z1.zip", "Z2.zip", "--entity", ":file")["entity"]) == {"Z1", "Z2"}


def test_labels_of_a_long_table_pass_the_repeated_hour():
    wide = pump_readings(120, start=pd.Timestamp("2025-10-26 00:00", tz="UTC"))
    wide = pd.concat([pump_readings(30, start=pd.Timestamp("2025-10-25 23:30", tz="UTC")), wide], ignore_index=True)
    wide["timestamp"] = wide["timestamp"].dt.tz_convert("Europe/Berlin").dt.tz_localize(None)
    long = wide.assign(noticed=wide.index == 100).melt(["timestamp", "noticed"], var_name="tag", ignore_index=False)
    table = bagged(write("r.csv", long.sort_index(kind="stable")), "--tz", "Europe/Berlin", "--label-column", "noticed")
    assert len(table) == 30 and set(table["bag"][table["label"] == 1]) == {"2025-10-26T02:00:00+01:00"}


@pytest.mark.parametrize("name", ["Fault Ground Truth", "ground_truth_label", "anomaly label"])
def test_labels_by_any_usual_name_are_no_sensor(name):
    assert means(bagged(table(f"time,a,{name}", T + ":00,1,0", T + ":30,9,1"))) == {"a": 5}


@pytest.mark.parametrize("name", ["Value (degF)", "value", "Messwert [bar]"])
def test_a_file_for_each_sensor_under_one_name_is_refused(name):
    files = [write(f"{level}.csv", pump_readings(30)[["timestamp"]].assign(**{name: level})) for level in (55, 72)]
    assert says(refusal("bag", *files, *GRID), name, "--entity :file")


def test_a_pattern_without_a_year_says_what_becomes_of_the_dates():
    readings = write("r.csv", pump_readings(30).to_csv(index=False, date_format="%d-%m %H:%M"))
    assert says(puad("bag", readings, *GRID, "--time-format", "%d-%m %H:%M", "-q").err, "year", "1900")
