"""The HTML report and the review list."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
from plants import model_of, plant, with_fault
from support import SAMPLE, puad, pump_readings, write

import pumacli


def test_a_marked_review_list_is_a_fault_log(pump_bags):
    table = pd.read_parquet(pump_bags)
    table.drop(columns="truth").to_parquet("blind.parquet")
    assert (
        "AUC of flags"
        in puad("eval", "blind.parquet", "--method", "novelty", "--folds", 2, "--review", "review.csv").out
    )
    review = pd.read_csv("review.csv", parse_dates=["start", "end"])
    inside = [table[(table["start"] >= row.start) & (table["start"] < row.end)] for row in review.itertuples()]
    assert review["peak_prob"].is_monotonic_decreasing and not any(rows["label"].any() for rows in inside)
    assert inside[0]["truth"].any()
    write("review.csv", review.assign(fault=["yes", "no"] + [""] * (len(review) - 2)))
    logs = "--events", SAMPLE / "flags.csv", "--events", "review.csv"
    again = puad("bag", SAMPLE / "history.csv.gz", "--window", "30min", "--bag", "4h", "--offset", "6h", *logs).frame
    assert set(table["bag"][again["label"] != table["label"]]) == set(inside[0]["bag"])


def data_of(page):
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', page)[1])


def test_a_year_of_many_alerts_fits_in_the_report(hour_model):
    readings = pump_readings(105_120, step="5min")
    readings.loc[readings.index % 150 == 0, "flow"] += 200
    readings.to_parquet("year.parquet")
    alerts = puad("score", hour_model, "year.parquet", "--level", "alert", "--report", "report.html").frame
    page = Path("report.html").read_text()
    assert len(alerts) > 600 and page.count("<tbody data-alert") == len(alerts) and len(page.encode()) < 8e6
    assert "highest alerts have traces" in page


def test_names_stay_text(hour_model):
    name = "</script><b>a&b\x1b"
    readings = pump_readings(300).assign(pump=name)
    readings.loc[100:120, "flow"] += 200
    puad("score", hour_model, write("r.csv", readings), "--entity", "pump", "--report", "report.html")
    page = Path("report.html").read_text()
    assert ">&lt;/script&gt;&lt;b&gt;a&amp;b\\x1b</td>" in page and "<b>a" not in page
    assert data_of(page)["alerts"][0]["machine"] == name


def test_each_alert_has_its_sensor_against_the_expected_band():
    frame = with_fault(plant(7), "bearing", 16, 4, 10)
    frame = with_fault(frame, "vibration", 19, 4, lambda values: values + np.resize([1, -1, 0], len(values)))
    pumacli.score(model_of(), frame, report="report.html")
    hot, erratic = (alert["traces"][0] for alert in data_of(Path("report.html").read_text())["alerts"])
    values, expected, tolerance = (np.array(hot[name], dtype=float) for name in ("values", "expected", "tolerance"))
    excess = values - expected
    assert hot["sensor"] == "bearing" and (excess > 7).sum() == 8
    assert (np.abs(excess) < tolerance)[excess < 7].mean() > 0.9 and np.median(tolerance) < 3
    assert erratic["sensor"] == "vibration" and erratic["is_range"] and max(erratic["values"]) > 1.8


def test_the_report_has_every_warning_of_the_terminal(hour_model):
    readings = pump_readings(600).astype({"pressure": object})
    readings.loc[50:60, "pressure"] = "I/O Timeout"
    readings.loc[100:120, "flow"] += 200
    readings.loc[300:, "temperature"] = 61.0
    options = "--report", "r.html", "--max-age", "1h", "--forget", "nobody", "--state", "state", "--quiet"
    said = puad("score", hour_model, write("r.csv", readings), *options, status=4).err.splitlines()
    page = html.unescape(Path("r.html").read_text())
    texts = [re.sub(r"^puad: (warning: )?", "", line).split(" ago")[0] for line in said]
    assert len(texts) >= 4 and [text for text in texts if text not in page] == []


def test_the_report_of_eval_has_its_warnings_too(pump_bags):
    said = puad("eval", pump_bags, "--method", "ecod", "--folds", 2, "--lead", "1h", "--report", "r.html", "-q").err
    assert said and said.removeprefix("puad: warning: ").strip() in html.unescape(Path("r.html").read_text())
