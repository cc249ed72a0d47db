"""The HTML report and the review list."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from plants import at, model_of, plant, with_fault
from support import SAMPLE, puad, pump_readings, says, write

import pumacli
from pumacli.core.clock.durations import in_words
from pumacli.report.traces import MOST_TRACED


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


def test_many_alerts_fit_in_the_report():
    """They are those of the plain rule, which finds so many soonest."""
    model = pumacli.train(pump_readings(600, step="5min"), "ecod", window="5min", bag="15min")
    readings = pump_readings(30_000, step="5min")
    readings.loc[readings.index % 45 == 0, ["flow", "pressure", "temperature"]] += 200
    scores = pumacli.score(model, readings[:1000])
    threshold = scores["instance_prob"][45::45].min()
    alerts = pumacli.score(model, readings, level="alert", threshold=threshold, report="report.html")
    page = Path("report.html").read_text()
    assert len(alerts) > 600 and page.count("<tbody data-alert") == len(alerts) and len(page.encode()) < 8e6
    assert sum(bool(alert["traces"]) for alert in data_of(page)["alerts"]) == MOST_TRACED
    assert f"{MOST_TRACED} highest" in page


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
    erratic, hot = (alert["traces"][0] for alert in data_of(Path("report.html").read_text())["alerts"])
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


def cells_of(page, heading):
    """The rows of the first table after this heading."""
    table = page.split(f">{heading}</h")[1].split("</table>")[0]
    rows = (re.findall(r"<t[dh][ >].*?</t[dh]>", row, re.DOTALL) for row in table.split("<tr>")[1:])
    return [[html.unescape(re.sub("<.*?>", "", cell)).strip() for cell in row] for row in rows]


def test_health_counts_time_and_not_rows():
    frame = plant(10)
    frame = frame[~frame["timestamp"].between(at(15), at(22.5), "left")]
    pumacli.score(model_of(), with_fault(frame, "flow", 23, 24, np.nan), report="report.html")
    page = Path("report.html").read_text()
    assert cells_of(page, "Time by status")[1] == ["no_data", "7 d 12 h", "75.0%"] and says(page, "75%", "time")
    assert [row[:2] for row in cells_of(page, "Sensors")[1:3]] == [["flow", "85.0%"], ["bearing", "75.0%"]]


def test_a_silent_machine_stays_in_the_fleets_table():
    fleet = pd.concat(plant(4).assign(unit=name) for name in "AB")
    options = {"entity": "unit", "state": "state", "report": "report.html"}
    model = pumacli.train(fleet, window="30min", bag="4h", entity="unit")
    pumacli.score(model, fleet[fleet["timestamp"] < at(16)], **options)
    with pytest.raises(pumacli.DeadFeedError, match='"B"'):
        pumacli.score(model, fleet[fleet["unit"] == "A"], **options)
    page = Path("report.html").read_text()
    assert [(row[0], row[1], row[5]) for row in cells_of(page, "Fleet")[1:]] == [
        ("B", "silent", "100%"),
        ("A", "ok", "0%"),
    ]
    assert "1 machine is silent" in page


@pytest.mark.parametrize("command", ["score", "backtest"])
def test_a_plot_marks_the_window_that_its_reason_quotes(command):
    frame = with_fault(with_fault(plant(7), "bearing", 15, 40, 4), "flow", 19.5, 2, -15)
    if command == "score":
        reasons = pumacli.score(model_of(), frame, level="alert", report="report.html").sort_values("start")["reason"]
    else:
        table = pumacli.bag(pd.concat([plant(14, first=0, seed=0), frame]), "30min", "4h")
        reasons = [
            one["reason"] for one in pumacli.backtest(table, retrain="14d", report="report.html")["backtest"]["alerts"]
        ]
    checked = 0
    for reason, alert in zip(reasons, data_of(Path("report.html").read_text())["alerts"][::-1], strict=True):
        for sensor, expected, when in re.findall(r"(\w+) (?:high|low): \S+ against (\S+) expected at ([^;]+)", reason):
            [trace] = [one for one in alert["traces"] if one["sensor"] == sensor and not one["is_range"]]
            place, *values, _ = trace["quoted"]
            row = np.cumsum(trace["places"]).tolist().index(place)
            assert pd.Timestamp(place, unit="s") == pd.Timestamp(when) + pd.Timedelta("15min")
            assert values == [trace["values"][row], trace["expected"][row]] and values[1] == pytest.approx(
                float(expected), abs=0.1
            )
            checked += 1
    assert checked >= 2


def test_a_page_begins_with_its_answer_and_names_where_it_came_from(hour_model):
    puad("score", hour_model, write("my week.csv", pump_readings(300)), "--sensitivity", "low", "--report", "r.html")
    page = html.unescape(Path("r.html").read_text())
    assert '</h1>\n<p id="answer">0 alerts' in page and "<dt>Model</dt><dd>novelty." in page
    assert f"puad score {hour_model} 'my week.csv' --report r.html --sensitivity low" in page


def test_nothing_is_drawn_as_an_alert_that_did_not_alert():
    scores = pumacli.score(model_of(), plant(3)).assign(truth=lambda rows: rows.index == 50)
    pumacli.evaluate(scores, report="report.html")
    page = Path("report.html").read_text()
    assert data_of(page)["alerts"] == [] and says(page, "0 of 1 fault", "0 of 0 alerts")


def test_a_table_without_times_keeps_its_row_numbers_and_has_its_own_words():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(np.vstack([rng.normal(size=(370, 3)), rng.normal(6, 1, (30, 3))])).add_prefix("x")
    table = rows.assign(label=np.arange(400) >= 392)
    pumacli.cross_validate(table, ["novelty"], review="review.csv", report="report.html")
    page = Path("report.html").read_text()
    course, words = data_of(page)["courses"][0], re.sub("<.*?>", " ", page.split("<body>")[1].split("<script")[0])
    assert np.cumsum(course["places"]).tolist() == list(range(1, 401)) and np.median(course["probability"][370:]) > 0.1
    assert pd.read_csv("review.csv")["row"].between(371, 392).mean() > 0.8
    assert np.mean([int(row[0]) > 370 for row in cells_of(page, "The highest rows")[1:11]]) > 0.8
    assert not re.findall(r"(?i)\b(bags?|instances?|windows?|episodes?|sensors?)\b", words)


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (870 * 60, "14 h 30 min"),
        (2.98 * 86_400, "3 d"),
        (2.9 * 86_400, "2 d 22 h"),
        (600, "10 min"),
        (3599.9, "60 min"),
        (2.5, "2.5 s"),
    ],
)
def test_lengths_are_in_words(seconds, words):
    assert in_words(round(seconds * 1e6)) == words
