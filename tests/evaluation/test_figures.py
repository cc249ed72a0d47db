"""The figures of one table of scores."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from support import planted_bags, puad, refusal, write

import pumacli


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
    assert event["median_delay_seconds"] == 3 * 86_400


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
