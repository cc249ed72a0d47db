"""Each fault is an entry of the log, and every output says the same of it."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from plants import GRID, at, during, log_of, model_of, plant, with_fault
from support import planted_bags, puad, says, write

import pumacli

HOUR, WINDOW = 3600, pd.Timedelta(GRID[0])
GRID_OPTIONS = "--window", GRID[0], "--bag", GRID[1]
AGREED = "faults", "caught", "false_alarms", "alerts", "precision", "median_delay_seconds", "median_warning_seconds"


def by_hand(alerts, log):
    """The rows of --faults-out, and the starts of the false alerts."""
    rows = []
    for entry in log.itertuples():
        met = alerts[(alerts["start"] < entry.end) & (alerts["end"] > entry.start)].sort_values("start")
        late = (met["start"].iloc[0] + WINDOW - entry.start).total_seconds() if len(met) else np.nan
        rows.append([entry.start, entry.end, int(len(met) > 0), np.maximum(late, 0), np.maximum(-late, 0)])
    is_true = [((log["start"] < one.end) & (log["end"] > one.start)).any() for one in alerts.itertuples()]
    columns = ["start", "end", "caught", "delay_seconds", "warning_seconds"]
    return pd.DataFrame(rows, columns=columns), sorted(alerts["start"][~np.array(is_true, dtype=bool)])


def outputs(*command):
    files = "--faults-out", "faults.csv", "--report", "report.html"
    figures = puad("eval", *command, *files, "--json").json
    page = Path("report.html").read_text()
    data = json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', page)[1])
    return figures, pd.read_csv("faults.csv", parse_dates=["start", "end"]), page, data


def spans(plots):
    return sorted([pd.Timestamp(end, unit="s") for end in plot["span"]] for plot in plots)


# For each: whether it shows in the readings and in the log, its hours, how late it is logged, and any gap within it.
EVENT = st.tuples(st.booleans(), st.booleans(), st.integers(3, 20), st.integers(-100, 130), st.booleans())


@settings(max_examples=2, phases=[Phase.generate])
@given(st.lists(EVENT, min_size=2, max_size=3))
def test_scores_alerts_a_backtest_the_file_and_the_page_agree(events):
    frame, entries = plant(15, first=0, seed=0), []
    for number, (shows, is_logged, hours, minutes_late, has_gap) in enumerate([(True, True, 12, 45, True), *events]):
        day = 8.2 + 1.6 * number
        frame = with_fault(frame, ["bearing", "vibration"][number % 2], day, hours, 10 * shows)
        frame = frame[~during(frame, day + 2.5 / 24, has_gap * hours / 2)]
        entries += [(at(day + minutes_late / 1440), at(day + hours / 24))] * is_logged
    log = pd.DataFrame(entries, columns=["start", "end"])
    truth = "--truth", write("log.csv", log)
    pumacli.bag(frame, *GRID, output="bags.parquet")
    pumacli.train(frame[frame["timestamp"] < at(8)], window=GRID[0], bag=GRID[1], output="m.puad")
    later = write("later.csv", frame[frame["timestamp"] >= at(8)])
    listed = pumacli.score("m.puad", later, level="alert", output="alerts.csv")
    puad("score", "m.puad", later, "-o", "scores.csv")
    replayed = outputs("bags.parquet", "--backtest", "--retrain", "8d", *truth)
    told = pd.DataFrame(replayed[0]["backtest"]["alerts"]).astype({"start": "datetime64[us]", "end": "datetime64[us]"})
    ways = [(outputs("scores.csv", *truth), listed), (outputs("alerts.csv", *truth), listed), (replayed, told)]
    assert [ways[0][0][0]["event"][name] for name in AGREED] == [ways[1][0][0]["event"][name] for name in AGREED]
    for (figures, rows, page, data), alerts in ways:
        event, (expected, false) = figures["event"], by_hand(alerts, log)
        pd.testing.assert_frame_equal(rows[expected.columns], expected, check_dtype=False)
        assert [event[name] for name in AGREED[:4]] == [len(log), expected["caught"].sum(), len(false), len(alerts)]
        assert [event[f"median_{name}"] for name in expected.columns[3:]] == expected.iloc[:, 3:].median().tolist()
        assert [pd.Timestamp(one["start"]) for one in event["false_alerts"]] == false
        assert spans(data["faults"]) == log.to_numpy(object).tolist()
        assert spans(data["alerts"]) == sorted(alerts[["start", "end"]].to_numpy(object).tolist())
        assert (page.count('"Outcome">caught'), page.count('verdict">false')) == (event["caught"], len(false))
        assert f"Caught {event['caught']} of {len(log)} fault" in page
    assert f"Incidents: {event['caught']} of {len(log)} fault" in puad("eval", "scores.csv", *truth).out


def hourly(alerting, hours=48):
    start = pd.date_range(at(0), periods=hours, freq="h")
    alert = np.isin(np.arange(hours), alerting)
    return pd.DataFrame(
        {"start": start, "end": start + pd.Timedelta("1h"), "instance_prob": 0.9 * alert, "alert": alert}
    )


def test_entries_that_follow_each_other_are_two_and_a_repeated_one_is_one():
    log = log_of(np.array([2, 4, 10, 10.5]) / 24, 2)
    event = pumacli.evaluate(hourly([2]), log)["event"]
    assert (event["faults"], event["caught"]) == (3, 1)


def test_it_says_which_faults_were_left_out_and_why():
    scores = write("scores.csv", hourly([2, 40]).drop(range(20, 30)).assign(entity="a"))
    log = write("log.csv", log_of(np.array([2, 22, 60, 5]) / 24, 2).assign(entity=list("aaab")))
    figures, rows, page, _ = outputs(scores, "--truth", log)
    reasons = [
        "in a gap of the readings, or in time off",
        "outside the scored time",
        "on a machine that was not scored",
    ]
    assert [fault["why"] for fault in figures["event"]["left_out"]] == reasons == rows["left_out"].tolist()[1:]
    assert rows["caught"].count() == 1 and page.partition("<summary>3 left out")[2].count('"Outcome">left out') == 3
    said = puad("eval", scores, "--truth", log).out
    assert all(f"1 fault {why}" in text for why in reasons for text in (said, html.unescape(page)))
    assert says(said, "False", "2025-02-04T16:00:00", " a")


@pytest.mark.parametrize("log_goes_to", ["bag", "eval"])
def test_a_backtest_on_flags_goes_by_the_logged_times_and_shows_what_it_missed(log_goes_to):
    """The first fault is logged two hours after it began, in the middle of a bag. The second is too small to alert."""
    frame = with_fault(with_fault(plant(14, first=0, seed=0), "bearing", 10, 6, 10), "flow", 12, 1, 1.5)
    log = write("log.csv", pd.concat([log_of([10 + 2 / 24], 4), log_of([12], 1)]))
    pumacli.bag(frame, *GRID, events=log if log_goes_to == "bag" else None, output="bags.parquet")
    figures, rows, _, data = outputs(
        "bags.parquet", "--backtest", "--retrain", "8d", *["--events", log] * (log_goes_to == "eval")
    )
    assert (figures["event"]["median_delay_seconds"], figures["event"]["median_warning_seconds"]) == (0, 1.5 * HOUR)
    assert rows[["caught", "sensor"]].to_numpy().tolist() == [[1, "bearing"], [0, "flow"]]
    assert rows["alert_id"][0] == figures["backtest"]["alerts"][0]["id"] and rows["peak_prob"][0] > rows["peak_prob"][1]
    missed = data["faults"][1]["traces"][0]
    assert missed["sensor"] == "flow" and None not in missed["expected"]


def test_a_lead_moves_no_delay():
    log = log_of([10 / 24], 2)
    pumacli.evaluate(hourly([7]), events=log, lead="5h", faults_out="faults.csv")
    [row] = pd.read_csv("faults.csv", parse_dates=["start"]).itertuples()
    assert (row.start, row.caught, row.delay_seconds, row.warning_seconds) == (at(10 / 24), 1, 0, 2 * HOUR)


def test_flags_give_the_same_incidents_in_the_terminal_the_json_and_both_reports():
    readings = write("r.csv", with_fault(plant(5), "bearing", 16, 4, 10))
    pumacli.save_model(model_of(), "m.puad")
    log = "--events", write("orders.csv", log_of([17.1], 1)), "--lead", "2d"
    puad("score", "m.puad", readings, *log, "-o", "scores.csv", "--report", "scored.html")
    figures, _, page, _ = outputs("scores.csv", *log)
    assert figures["event"]["caught"] is None and figures["flagged_event"]["median_warning_seconds"] == 25.9 * HOUR
    assert "1 of 1 fault caught" in puad("eval", "scores.csv", *log).out
    assert all("caught 1 d 2 h early" in text for text in (page, Path("scored.html").read_text()))


def test_a_bag_is_told_only_once_it_is_over():
    frame = with_fault(plant(3), "bearing", 15 + 3 / 24, 0.5, 10)
    event = pumacli.evaluate(pumacli.score(model_of(), frame, level="bag"), log_of([15 + 3 / 24], 0.5))["event"]
    assert (event["median_delay_seconds"], event["median_warning_seconds"]) == (HOUR, 0)


@pytest.mark.parametrize(("log", "parts"), [("events", ["pu"]), ("truth", ["instance", "bag", "event"])])
@pytest.mark.parametrize("days", [[0.4], [0.4, 1.4]])
def test_one_fault_gives_no_interval(log, parts, days):
    figures = pumacli.evaluate(hourly([10, 20, 30, 34]), **{log: log_of(days, 3)})
    for part in parts:
        intervals = {name: one for name, one in figures[part]["interval"].items() if name != "false_alarms_per_week"}
        assert intervals and any(intervals.values()) == (len(days) > 1)


def test_the_leaderboard_says_when_its_leaders_are_within_noise():
    from sklearn.dummy import DummyClassifier

    board = pumacli.cross_validate(planted_bags(), ["novelty", "iforest", DummyClassifier()], folds=3)
    assert {board["best"], *board["within_noise"]} == {"novelty", "iforest"}
    assert (
        "within noise of"
        in puad("eval", write("t.csv", planted_bags()), "--method", "novelty,iforest", "--folds", 2).out
    )


def test_a_fault_is_late_until_its_window_ends_and_only_from_when_scoring_began():
    pumacli.evaluate(hourly([0, 10]), pd.concat([log_of([-1], 26), log_of([10.25 / 24], 2)]), faults_out="f.csv")
    assert pd.read_csv("f.csv")[["delay_seconds", "warning_seconds"]].to_numpy().tolist() == [
        [HOUR, 0],
        [0.75 * HOUR, 0],
    ]


def test_a_plain_table_lists_its_missed_rows_from_1_and_calls_them_rows():
    scores = pd.DataFrame(
        {"truth": [1, 0, 0, 1, 1], "instance_prob": [0.1, 0.2, 0.1, 0.9, 0.3], "alert": [0, 0, 0, 1, 0]}
    )
    said = puad("eval", write("s.csv", scores), "--faults-out", "f.csv", "--report", "r.html").out
    assert [row["row"] for row in puad("eval", "s.csv", "--json").json["missed_rows"]] == [1, 5]
    assert pd.read_csv("f.csv")[["row", "caught"]].to_numpy().tolist() == [[1, 0], [4, 1], [5, 0]]
    assert says(said, "Rows", 5, 3) and says(said, 5, "0.300") and not re.search("(?i)window|bag", said)
    assert "Missed: 2 faulty rows" in Path("r.html").read_text()


def test_in_a_comparison_a_fault_names_the_sensor_of_its_alert():
    """Each is caught by its vibration, and only later is its flow far further out."""
    frame, days = plant(20, first=0, seed=0), [3, 11, 15, 18]
    for day in days:
        frame = with_fault(with_fault(frame, "vibration", day, 2, 1.5), "flow", day + 0.6, 2, 90)
    _, rows, page, _ = outputs(write("r.csv", frame), "--events", write("log.csv", log_of(days, 20)), *GRID_OPTIONS)
    caught = rows[rows["caught"] == 1]
    assert list(caught["sensor"]) == ["vibration"] * 3
    assert all(re.search(f'id="{one}".*?wide">(\\w+)', page, re.DOTALL)[1] == "vibration" for one in caught["alert_id"])
