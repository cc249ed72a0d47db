"""Figures, cross-validation, the review list and the report."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from support import GRID, SAMPLE, planted_bags, puad, pump_readings, refusal, write

import pumacli
from pumacli.evaluation.splits import make_splits
from pumacli.training.dataset import arrange, read_tables


@given(seed=st.integers(0, 1000), digits=st.integers(1, 6))
def test_figures_agree_with_scikit_learn(seed, digits):
    rng, scores = np.random.default_rng(seed), planted_bags(30, sizes=(1, 5), seed=seed)[["bag", "truth"]]
    scores["instance_prob"] = (0.7 * rng.random(len(scores)) + 0.3 * scores["truth"]).round(digits)
    scores["bag_prob"] = scores.groupby("bag")["instance_prob"].transform("mean")
    scores["alert"], scores["bag_alert"] = (scores["instance_prob"] > 0.5) * 1, (scores["bag_prob"] > 0.4) * 1
    figures = pumacli.evaluate(scores)
    for level, rows, alert in (("instance", scores, "alert"), ("bag", scores.groupby("bag").max(), "bag_alert")):
        for name in ("roc_auc", "average_precision", "f1", "precision", "recall"):
            column = f"{level}_prob" if name in ("roc_auc", "average_precision") else alert
            assert figures[level][name] == pytest.approx(getattr(metrics, f"{name}_score")(rows["truth"], rows[column]))


def daily(truth, alert):
    start = pd.date_range("2025-01-01", periods=len(truth), freq="1D")
    columns = {"truth": list(map(int, truth)), "alert": list(map(int, alert)), "instance_prob": list(map(float, alert))}
    return pd.DataFrame({"start": start, "end": start + pd.Timedelta("1D"), **columns})


def test_incident_figures_by_hand():
    event = pumacli.evaluate(daily("01110000001100", "00011001010000"))["event"]
    assert [event[name] for name in ("faults", "caught", "false_alarms", "false_alarms_per_week")] == pytest.approx(
        [2, 1, 1, 0.5]
    )
    assert event["median_delay_seconds"] == 2 * 86_400


@pytest.mark.parametrize("days", [2, 200])
def test_a_local_log_meets_the_right_rows_of_the_right_machine(days):
    start = pd.date_range("2025-01-01", periods=days * 24, freq="1h", tz="Europe/Berlin")
    hours = pd.DataFrame({"start": start, "end": start + pd.Timedelta("1h"), "instance_prob": 0.0, "alert": 0})
    scores = pd.concat([hours.assign(entity=name) for name in ("007", "8")], ignore_index=True)
    scores.loc[len(hours) - 5, "alert"] = 1
    write("faults.csv", f"start,m\n{start[-5]:%Y-%m-%d %H:%M},007\n")
    figures = puad("eval", write("s.csv", scores), "--truth", "faults.csv", "--json").json["instance"]
    assert (figures["positives"], figures["f1"]) == (1, 1)
    assert "count twice" in puad("eval", "s.csv", "s.csv", "--truth", "faults.csv", "-q").err


def test_one_long_fault_gives_no_false_confidence():
    rng, truth = np.random.default_rng(0), np.isin(np.arange(2000) // 100, [3, 9, 15])
    scores = daily(truth, truth).assign(instance_prob=0.1 * rng.random(2000) + 0.9 * (np.arange(2000) // 100 == 3))
    low, high = pumacli.evaluate(scores)["instance"]["interval"]["roc_auc"]
    assert low < 0.55 and high > 0.9


def test_undefined_figures_are_null_with_a_reason():
    figures = puad("eval", write("s.csv", daily("0000", "0100")), "--json").json
    assert figures["instance"]["roc_auc"] is None and "one class" in figures["instance"]["reason"]
    assert "one class" in puad("eval", "s.csv").out
    assert "--truth" in refusal("eval", write("s.csv", daily("00", "01").drop(columns="truth")))
    assert "--method" in refusal("eval", write("t.csv", planted_bags()))


def test_flags_alone_give_pu_figures_under_other_names():
    truth = np.arange(1000) % 5 == 0
    scores = pd.DataFrame({"label": (np.arange(1000) % 10 == 0) * 1, "instance_prob": truth * 1.0, "alert": truth * 1})
    figures = pumacli.evaluate(scores, prior=0.2)
    assert figures["instance"]["roc_auc"] is None
    expected = {
        "flag_recall": 1,
        "alert_share": 0.2,
        "recall_squared_over_share": 5,
        "flag_auc": 1 - 1 / 18,
        "corrected_auc": 1,
    }
    assert {name: figures["pu"][name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("how", ["time", "stratified"])
def test_splits_keep_episodes_whole(pump_bags, how):
    data = arrange(read_tables([pump_bags]))
    splits = make_splits(data, how, 4, np.random.default_rng(0))
    assert len(splits) == 4 and sum(test.astype(int) for _, test in splits).max() == 1
    for train, test in splits:
        assert data.flagged[train].any() and not (set(data.episode[train]) & set(data.episode[test])) - {-1}
        assert how != "time" or np.flatnonzero(train).max() < np.flatnonzero(test).min()


def test_split_by_machine():
    table = planted_bags().assign(entity=lambda t: (t["bag"] % 3).astype(str))
    data = arrange(read_tables([table]))
    machine = data.table["entity"][data.offsets[:-1]]
    splits = make_splits(data, "machine", 4, np.random.default_rng(0))
    assert sorted(sorted(set(machine[test])) for _, test in splits) == [["0"], ["1"], ["2"]]


def test_leaderboard_hides_labels_and_survives_a_failing_method():
    write("t.csv", planted_bags())
    flags = "--method", "ecod,nnpu", "--label-frequency", "0.01,0.5", "--folds", 2, "--set", "steps=60"
    run = puad("eval", "t.csv", *flags, "--json")
    board = {(entry["label_frequency"], entry["method"]): entry for entry in run.json["leaderboard"]}
    assert board[0.01, "nnpu"]["folds"] == 0 and "nnpu failed on 2 of 2 folds" in run.err
    assert board[0.5, "nnpu"]["instance"]["roc_auc"]["mean"] > 0.9 and board[0.5, "nnpu"]["fit_seconds"] > 0
    assert board[0.01, "ecod"]["bag"]["roc_auc"] == board[0.5, "ecod"]["bag"]["roc_auc"]
    assert re.search(r"nnpu +1% .*failed", puad("eval", "t.csv", *flags).out)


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


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_in_a_browser(tmp_path):
    name = "<img src=x onerror=document.write(1)> $a_b$"
    frame = pump_readings(4000).rename(columns={"flow": name}).assign(fault=lambda f: f.index % 400 >= 390)
    frame.loc[frame["fault"], name] -= 80
    puad(
        "bag",
        write("r.csv", frame.assign(flag=frame["fault"])),
        *GRID,
        "--label-column",
        "flag",
        "--truth-column",
        "fault",
        "-o",
        "b.csv",
    )
    puad("eval", "b.csv", "--method", "novelty,ecod", "--folds", 2, "--report", "report.html")
    assert not re.search(r'(src|href)="(?!#)', Path("report.html").read_text())
    quiet = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    quiet += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    quiet += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", "--headless", *quiet, "--dump-dom", (tmp_path / "report.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "<img" not in page and "&lt;img src=x onerror=document.write(1)&gt; $a_b$</text>" in page
    assert page.count("<svg") == 7
    assert all(
        words in page
        for words in ("Leaderboard", "true fault", "flagged", "Calibration", "Top episodes", "Data health")
    )


def test_a_year_fits_in_a_small_report(hour_model):
    pump_readings(105_120, step="5min").to_parquet("year.parquet")
    puad("score", hour_model, "year.parquet", "-o", "s.parquet", "--report", "report.html", "--threshold", 0.5)
    assert Path("report.html").stat().st_size < 2**20 and "threshold" in Path("report.html").read_text()


def test_a_fleet_that_is_never_free_of_flags_still_splits_in_time():
    hours = np.tile(np.arange(48), 4)
    machine = np.repeat(np.arange(4), 48)
    start = pd.Timestamp("2025-03-18") + pd.to_timedelta(hours, "h")
    label = (hours - 2 * machine) % 8 < 3
    table = pd.DataFrame(
        {"entity": machine, "start": start, "end": start + pd.Timedelta("1h"), "label": label, "a": hours}
    )
    data = arrange(read_tables([table]))
    splits = make_splits(data, "time", 4, np.random.default_rng(0))
    assert len(splits) == 4
    for train, test in splits:
        assert not (set(data.episode[train]) & set(data.episode[test])) - {-1}
        assert hours[train].max() < hours[test & ~label].min()


def test_an_empty_truth_column_is_no_truth():
    flags = "--method", "ecod", "--folds", 2, "--json", "--report", "r.html"
    figures = puad("eval", write("t.csv", planted_bags().assign(truth=np.nan)), *flags).json
    assert figures["ranked_by"] == "pu flag_auc" and "Curves" in Path("r.html").read_text()


def test_a_repeated_label_frequency_counts_once():
    board = pumacli.cross_validate(planted_bags(), ["ecod"], folds=2, label_frequency=[0.5, 0.5])["leaderboard"]
    assert [entry["folds"] for entry in board] == [2]


def test_a_prior_counts_for_scores_of_bags_alone():
    scores = pd.DataFrame({"label": np.arange(100) % 10 == 0, "bag_prob": np.linspace(0, 1, 100)})
    assert pumacli.evaluate(scores, prior=0.4)["pu"]["bag_prior"] == 0.4


@pytest.mark.parametrize("kind", ["random", "ones"])
def test_scores_that_know_nothing_come_out_at_chance(kind):
    rng, start = np.random.default_rng(0), pd.date_range("2025-01-01", periods=40_000, freq="5min")
    truth = np.isin(np.arange(40_000) // 4000, [2, 7])
    scores = pd.DataFrame(
        {"bag": start.floor("20min"), "start": start, "end": start + pd.Timedelta("5min"), "truth": truth * 1}
    )
    scores["label"] = (truth & (np.arange(40_000) // 4 % 2 == 0)) * 1
    for level, alert, repeat in (("instance_prob", "alert", 1), ("bag_prob", "bag_alert", 4)):
        scores[level] = rng.random(40_000 // repeat).repeat(repeat) if kind == "random" else 1.0
        scores[alert] = (scores[level] > 0.8) * 1
    scores.to_parquet("s.parquet")
    figures = puad("eval", "s.parquet", "--json").json
    for part in ("instance", "bag", "pu"):
        for name, chance in figures[part]["chance"].items():
            assert figures[part][name] == pytest.approx(chance, abs=0.03), (part, name)
    for name in ("recall", "false_alarms_per_week"):
        assert figures["event"][name] == pytest.approx(figures["event"]["chance"][name], rel=0.05)
    assert abs(figures["event"]["median_delay_seconds"] - figures["event"]["chance"]["median_delay_seconds"]) < 1800
