"""A fault log's remarks, from `bag` to the model."""

from pathlib import Path

import pandas as pd
import pytest
from support import EXPORTS, puad, pump_readings, write

import pumacli
from pumacli.core.clock.durations import DAY
from pumacli.io.fault_logs.events import LogContext, read_events
from pumacli.io.options import EventOptions
from pumacli.training.dataset import read_tables
from pumacli.windows.recipe import Remark
from pumacli.windows.recipe_format import recipe_from_json

GRID = ("--window", "1h", "--bag", "4h")
AWKWARD = ['=SUM(A1), "loud"; a|b', "Geräusch 轴承 \\ 5 °C", '{"tz": "Asia/Tokyo"}', "# ;;; it's"]


def remarks_in(log):
    return list(read_events([log], LogContext(), EventOptions(all_rows=True)).remarks)


def stored(*tables):
    return recipe_from_json(read_tables(tables).recipe, "table").remarks


def readings(name="r.csv", start="2025-03-17"):
    return write(name, pump_readings(120, start=start, step="1h"))


def log_of(texts, first="2025-03-18", step="1h"):
    return pd.DataFrame({"start": pd.date_range(first, periods=len(texts), freq=step), "remark": texts})


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("clean", ""),
        ("lookout_labels", ""),
        ("greenbyte_status", "Running"),
        ("ignition_alarm_journal", "P101 low flow"),
        ("operator_sheet", "rattling"),
        ("sap_pm_de", "Förderstrom zu gering"),
    ],
)
def test_the_remarks_of_exported_logs(name, first):
    assert remarks_in(EXPORTS / "events" / f"{name}.csv")[0] == first


@pytest.mark.parametrize(
    ("names", "cells", "remark"),
    [
        ("Kurztext,Werk", "Leck,Ludwigshafen am Rhein Nord", "Leck"),
        ("Comment,Message", ",Low flow", "Low flow"),
        ("Kind,Seen", "wear,oil under the seal", "oil under the seal"),
        ("Reported by,Status,Machine,Order,Fault", "Ann Lee,Done,Big pump,WO1234,yes", ""),
        ("Note", '"two\nlines\x1b"', "two lines"),
        ("Note", "long " * 50, "long " * 23 + "lo..."),
        ("peak_prob,sensors,reason,fault", "0.9,flow low 90%,flow low: 1 against 2 expected,yes", ""),
        ("peak_prob,reason,fault,note", "0.9,flow low: 1 against 2 expected,yes,leak", "leak"),
    ],
)
def test_which_column_holds_the_remark(names, cells, remark):
    assert remarks_in(write("log.csv", f"start,end,{names}\n2025-03-18 01:00,2025-03-18 02:00,{cells}\n")) == [remark]


def test_only_flags_that_meet_the_data_are_kept():
    fleet = pd.concat([pump_readings(120, start="2025-03-17", step="1h").assign(pump=name) for name in "ab"])
    log = """start,end,pump,note
        ,,a,undated
        2024-03-18 01:00,2024-03-18 02:00,a,last year
        2025-03-18 01:00,2025-03-18 02:00,b,leak
        2025-03-19 01:00,2025-03-19 02:00,a,
        2025-03-20 01:00,2025-03-20 02:00,c,another pump"""
    logs = "--events", write("log.csv", log), "--truth", write("truth.csv", log_of(["secret"]))
    puad("bag", write("r.csv", fleet), *GRID, "--entity", "pump", *logs, "-o", "bags.csv")
    start, end = (pd.Timestamp(f"2025-03-18 0{hour}:00").value // 1000 for hour in (1, 2))
    assert stored("bags.csv") == (Remark("b", start, end, "leak"), Remark("a", start + DAY, end + DAY, ""))


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_a_long_log_keeps_its_latest_remarks_and_the_table_still_reads(form):
    texts = [f"{AWKWARD[number % 4]} {number} " + '"ü;' * 20 for number in range(1000)]
    flags = readings(), *GRID, "--tz", "Europe/Berlin", "--events", write("log.csv", log_of(texts, step="1min"))
    puad("bag", *flags, "-o", f"bags.{form}")
    kept = [remark.text for remark in stored(f"bags.{form}")]
    assert 100 < len(kept) < 1000 and kept == texts[-len(kept) :]
    assert read_tables([f"bags.{form}"]).zone == "Europe/Berlin"
    if form == "csv":
        assert max(map(len, Path("bags.csv").read_bytes().splitlines())) < 60_000
    puad("train", "-o", "m.puad", "--method", "novelty", stdin=Path(f"bags.{form}").read_bytes())
    assert [remark.text for remark in pumacli.load_model("m.puad").recipe.remarks] == kept


def test_a_remark_is_not_taken_for_the_zone():
    frame = pump_readings(120, start="2025-03-17T00:00Z", step="1h")
    puad("bag", write("r.csv", frame), *GRID, "--events", write("log.csv", log_of(AWKWARD)), "-o", "bags.csv")
    assert read_tables(["bags.csv"]).zone == "UTC"


def test_joined_tables_pool_their_remarks():
    log = "start,end,note\n2025-03-18 01:00,2025-03-18 02:00,early\n2025-03-21 22:00,2025-03-22 02:00,both\n"
    write("log.csv", log + "2025-03-24 01:00,2025-03-24 02:00,late\n")
    for day in (17, 22):
        puad("bag", readings(start=f"2025-03-{day}"), *GRID, "--events", "log.csv", "-o", f"{day}.csv")
    assert [remark.text for remark in stored("22.csv", "17.csv")] == ["early", "both", "late"]
