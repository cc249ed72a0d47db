"""Incident figures from the alerts that were told, in scores and in lists of alerts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import CLEAN, planted_bags, puad, refusal, says, write

import pumacli
from pumacli.core.log import Warnings
from pumacli.evaluation.alerts import alert_start
from pumacli.evaluation.figures import evaluate_scores
from pumacli.report.origin import Origin
from pumacli.report.pages import score_report
from pumacli.scoring.final_status import FinalStatus
from pumacli.training.dataset import read_tables

HOUR = 3600
A, B, C, D = (f"20250101T{hour:02}0000-3fa2" for hour in (2, 10, 11, 20))
HEADER = "start,end,peak_prob,sensors,windows,reason,id,severity,ended,kind,similar\n"
FAULTS = "start,end\n2025-01-01 04:30,2025-01-01 05:00\n2025-01-01 15:00,2025-01-01 16:00\n"
FAULTS += "2025-01-01 18:00,2025-01-01 22:00\n"
# A catches the first fault, and D is known 3 hours into the third. B and C are false, and the second is missed.
EXPECTED = {"faults": 3, "caught": 2, "false_alarms": 2, "alerts": 4, "precision": 1 / 2, "recall": 2 / 3, "f1": 4 / 7}
EXPECTED |= {"median_delay_seconds": 1.5 * HOUR}


def at(hours):
    return pd.Timestamp("2025-01-01") + pd.to_timedelta(hours, "h")


def scores(ids=None):
    """A is told an hour after it began, and dips just where the first fault lies."""
    ids = {3: A, 7: A, 10: B, 11: f"{B};{C}", 20: D} if ids is None else ids
    hours = np.arange(24)
    told = [ids.get(hour, "") for hour in hours]
    alert = [int(bool(one)) for one in told]
    columns = {"start": at(hours), "end": at(hours + 1), "instance_prob": np.array(alert) * 0.9, "alert": alert}
    return pd.DataFrame(columns | {"reason": "flow is high", "alert_id": told})


def alerts():
    """A is listed at its start and again at its end."""
    frame = pd.DataFrame({"start": at([2, 2, 10, 11, 20]), "end": at([4, 8, 12, 12, 21])})
    frame = frame.assign(
        peak_prob=[0.6, 0.9, 0.7, np.nan, 0.8], sensors="flow high", windows=[2, 3, 2, 1, 1], reason="<b>high</b>"
    )
    kinds = ["fault", "fault", "fault", "logging_rate", "fault"]
    return frame.assign(id=[A, A, B, C, D], severity="major", ended="recovered", kind=kinds, similar="")


def saved(frame, form):
    name = f"table.{form}"
    if form == "parquet":
        frame.to_parquet(name)
    elif form == "jsonl":
        frame.to_json(name, orient="records", lines=True, date_format="iso")
    else:
        write(name, frame)
    return name


def event_of(table, *names, faults=FAULTS):
    event = pumacli.evaluate(table, truth=write("faults.csv", faults))["event"]
    return [event[name] for name in names]


def test_an_id_names_the_start():
    assert alert_start("19700102T000001-3fa2") == 86_401_000_000
    assert [alert_start(odd, 7) for odd in ("17", "20251301T000000-3fa2")] == [7, 7]


@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize("table", [scores, alerts])
def test_scores_and_lists_give_the_same_figures(table, form):
    run = puad("eval", saved(table(), form), "--truth", write("faults.csv", FAULTS), "--json")
    assert {name: run.json["event"][name] for name in EXPECTED} == pytest.approx(EXPECTED)
    # Only the scores show that A was raised by its second window.
    assert run.json["event"]["median_warning_seconds"] == (0.25 if table is scores else 0.75) * HOUR
    assert "left out" not in run.err and "twice" not in run.err
    low, high = run.json["event"]["interval"]["f1"]
    assert low < 4 / 7 < high


def test_rates_and_chance_of_told_alerts():
    rate, share, chance = event_of(scores(), "false_alarms_per_week", "time_in_alert", "chance")
    assert (rate, share, chance["alerts"]) == pytest.approx((14, 9 / 24, 4))


def test_a_slid_alert_crosses_machines_and_counts_once():
    first = scores({21: "x", 23: "x"}).assign(entity="a", truth=0)
    second = scores({}).assign(entity="b", truth=np.arange(24) == 1)
    told = evaluate_scores(read_tables([pd.concat([first, second])])).ledger
    assert [shift for shift in range(48) if told.slid(shift).caught] == [2, 3, 4]
    assert [told.slid(shift).false.tolist() for shift in (1, 2, 26)] == [[True], [False], [True]]
    assert told.slid(2).delays.tolist() == told.slid(2).warnings.tolist() == [0]


@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl"])
def test_an_empty_id_column_means_no_alerts(form):
    table = saved(scores().assign(alert_id=None), form)
    assert event_of(table, "alerts", "caught", "precision", "f1", "time_in_alert") == [0, 0, None, 0, 0]


def test_without_ids_alerting_windows_count():
    old = scores().drop(columns="alert_id")
    assert event_of(old, "alerts", "caught", "false_alarms") == [4, 1, 3]
    early = scores({2: A, 3: A, 4: A}).drop(columns="alert_id")
    assert event_of(early, "median_warning_seconds") == [1.5 * HOUR]
    assert event_of(early.assign(truth=0), "f1") == [1 / 2]


def test_ids_are_utc_and_belong_to_a_machine():
    local = pd.concat([scores({5: A}).assign(entity=name) for name in ("007", "8")])
    for name in ("start", "end"):
        local[name] = local[name].dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    faults = "start,end,entity\n2025-01-01 05:00,2025-01-01 06:00,007\n"
    names = "alerts", "caught", "false_alarms", "median_warning_seconds"
    assert event_of(write("s.csv", local), *names, faults=faults) == [2, 1, 1, 0]


def test_alerts_on_unscored_rows_count():
    table = scores({10: B, 15: "gap"})
    table.loc[[10, 15], "instance_prob"] = np.nan
    assert event_of(table, "alerts", "false_alarms", "faults") == [2, 1, 2]


def test_a_list_says_what_it_cannot_know():
    figures = pumacli.evaluate(alerts(), truth=write("faults.csv", FAULTS))
    event = figures["event"]
    assert event["false_alarms_per_week"] is event["time_in_alert"] is event["chance"]["recall"] is None
    assert "scored period" in event["reason"] and "counts as missed" in event["assumes"]
    assert figures["bag"]["roc_auc"] is None and "list of alerts" in figures["instance"]["reason"]
    text = puad("eval", write("a.csv", alerts()), "--truth", "faults.csv").out
    assert says(text, "2 false", "4 alerts") and "median warning" in text and "counts as missed" in text
    assert "--truth" in refusal("eval", "a.csv") and "bag table" in refusal("eval", "a.csv", "--method", "ecod")


def test_lists_of_the_first_release_and_empty_ones_join():
    old = write("old.csv", alerts().loc[:2, :"windows"])
    files = [write("none.csv", HEADER), old, write("new.csv", alerts()[3:])]
    assert event_of(files, *EXPECTED) == pytest.approx(list(EXPECTED.values()))
    assert event_of([write("all.csv", alerts()), old], "alerts") == [4]


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("fleet", [False, True])
def test_an_empty_list_misses_every_fault(form, fleet):
    empty = saved((alerts().assign(entity="a") if fleet else alerts())[:0], form)
    faults = "start,end\n2025-01-01T04:00+01:00,2025-01-01T05:00+01:00\n"
    assert event_of(empty, "faults", "caught", "alerts", "f1", "precision", faults=faults) == [1, 0, 0, 0, None]
    puad("eval", empty, "--truth", "faults.csv", "--report", "r.html", "--review", "review.csv")
    assert "Nothing alerted" in Path("r.html").read_text() and pd.read_csv("review.csv").empty


@pytest.mark.parametrize("column", ["entity", "machine"])
@pytest.mark.parametrize(("rows", "expected"), [(5, [3, 1, 3]), (0, [3, 0, 0])])
def test_a_machine_without_alerts_misses_its_faults(column, rows, expected):
    faults = f"start,end,{column}\n" + "".join(f"2025-01-01 04:00,2025-01-01 05:00,{name}\n" for name in "abc")
    table = write("a.csv", alerts().assign(entity="a")[:rows])
    assert event_of(table, "faults", "caught", "false_alarms", faults=faults) == expected
    elsewhere = write("z.csv", alerts().assign(entity="z"))
    assert event_of(elsewhere, "faults", "caught", "false_alarms", faults=faults) == [3, 0, 4]


def test_a_lead_catches_and_warns_up_to_the_logged_start():
    flags = write("flags.csv", "start,end\n2025-01-01 13:00,2025-01-01 14:00\n")
    event = pumacli.evaluate(alerts(), events=flags, lead="2h")["event"]
    assert (event["caught"], event["false_alarms"], event["median_warning_seconds"]) == (1, 2, 2 * HOUR)
    assert "nobody logged" in event["assumes"]


def test_review_and_report_of_a_list():
    outputs = "--review", "review.csv", "--report", "r.html"
    puad("eval", write("a.csv", alerts()), "--truth", write("faults.csv", FAULTS), *outputs)
    assert pd.read_csv("review.csv", parse_dates=["start"])["start"].tolist() == list(at([10, 11]))
    assert "2 of 3 faults caught" in Path("r.html").read_text()


def test_the_score_report_shows_what_alerts_say(hour_model):
    listed = alerts().assign(similar=["", "<i>seal</i>", "", "", ""])
    collected = {"instance": [read_tables([scores().assign(bag_prob=0.5)])], "ended": [read_tables([listed])]}
    collected["readings"] = [read_tables([scores()[["start", "end"]].assign(flow__mean=np.arange(24.0))])]
    page = score_report(
        Origin("", "", ""), Warnings(), pumacli.load_model(hour_model), collected, FinalStatus()
    ).decode()
    assert page.count("&lt;b&gt;high&lt;/b&gt;") == page.count(">major</td>") == 4
    assert page.count(">recovered</td>") == 4 and page.count("Like the logged") == 1 and "&lt;i&gt;seal" in page
    assert "logging_rate: " in page and ">nan<" not in page and ">0.600<" not in page


@pytest.mark.parametrize("earlier_scores", [{}, {"bag_prob": 0.5}])
def test_the_new_names_are_still_features_for_training(earlier_scores):
    names = ["reason", "kind", "severity", "ended", "similar", "peak_prob"]
    table = planted_bags()[["bag", "label"]].assign(**dict.fromkeys([*names, "id"], 1.5), **earlier_scores)
    read = read_tables([write("t.csv", table)])
    assert read.features == names and "id" not in read


def test_the_rows_of_sensors_are_refused_without_a_warning(hour_model):
    rows = puad("score", hour_model, CLEAN, "--level", "sensor").out
    [said] = puad("eval", stdin=rows, status=1).err.splitlines()
    assert "--level sensor" in said
