"""What an operator is told: one alert for each fault, how it ended, and silence otherwise."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from plants import GRID, TRAINING_DAYS, at, history, log_of, model_of, plant, with_fault
from sharing import shared
from support import CLEAN, DATA, puad, refusal, write

import pumacli
from pumacli.training.dataset import read_tables


def alerts_on(frame, model=None, **options):
    return pumacli.score(model or model_of(), frame, level="alert", **options)


def daily_runs(frame, *options):
    """Each day's standard error and alert rows."""
    pumacli.save_model(model_of(), "m.puad")
    days = [day for _, day in frame.groupby(frame["timestamp"].dt.date)]
    score = "score", "m.puad", "--state", "state", "--level", "alert", "--quiet", *options
    runs = [puad(*score, write("day.csv", day), *["--flush"] * (day is days[-1])) for day in days]
    return [run.err for run in runs], pd.concat([run.frame for run in runs], ignore_index=True)


def test_healthy_weeks_are_quiet():
    assert len(alerts_on(plant(28))) <= 1


def test_one_wild_reading_alerts_at_once():
    [alert] = alerts_on(with_fault(plant(3), "vibration", 15.5, 1 / 6, 4)).itertuples()
    assert (alert.start, alert.severity, alert.ended, alert.kind) == (at(15.5), "high", "recovered", "fault")


def test_a_flickering_fault_is_one_alert_unless_the_user_sets_the_bridge():
    frame = with_fault(plant(4), "vibration", 15, 24, lambda values: values + (np.arange(len(values)) % 12 < 3))
    assert len(alerts_on(frame)) == 1 and len(alerts_on(frame, bridge="0")) > 3
    assert len(alerts_on(frame, min_length="2d")) == 0


def test_a_fault_that_is_never_mended_is_told_once_and_then_taken_for_normal():
    told, rows = daily_runs(with_fault(plant(9), "bearing", 15.5, 24 * 9, 15))
    assert [day for day, said in enumerate(told) if said] == [1] and "bearing high" in told[1]
    assert list(rows["ended"]) == ["new_normal"]


def test_mending_a_long_fault_raises_no_alert():
    alerts = alerts_on(with_fault(plant(16), "bearing", 15, 24 * 9, 15))
    assert list(alerts["start"]) == [at(15)]


def test_a_fault_is_told_again_when_it_gets_markedly_worse():
    frame = with_fault(with_fault(plant(4), "vibration", 15, 36, 0.6), "vibration", 16, 12, 6)
    alerts = alerts_on(frame)
    assert list(alerts["ended"]) == ["worsened", "recovered"] and alerts["start"][1] == at(16)
    assert alerts["id"].is_unique and alerts["severity"][1] == "high"


@pytest.mark.parametrize("day", [15.8, 17.2])
def test_a_standing_fault_hides_no_new_one(day):
    alerts = alerts_on(with_fault(with_fault(plant(5), "bearing", 15, 24 * 5, 15), "vibration", day, 3, 2))
    told = dict(zip(alerts["start"], alerts["sensors"], strict=True))
    assert told == {at(15): "bearing high 100%", at(day).floor("30min"): "vibration high 100%"}


def with_triplets(frame, seed, noises=(0.1, 0.4, 0.1)):
    rng = np.random.default_rng(seed)
    common = rng.normal(0, 1, len(frame) // 3).repeat(3)
    names = "left", "middle", "right"
    return frame.assign(**{name: rng.normal(common, noise) for name, noise in zip(names, noises, strict=True)})


@shared
def triplets():
    return pumacli.train(with_triplets(plant(28, first=0, seed=0), 0), window="30min", bag="8h")


def test_a_sensor_whose_twin_is_set_aside_shows_its_whole_departure_and_its_true_spread():
    def residuals_and_spread(step):
        frame = with_fault(with_triplets(plant(6, first=28), 1), "right", 28, 999, step)
        pumacli.bag(frame, "30min", "8h", output="bags.parquet")
        views = triplets().views
        observed = views.observe(read_tables(["bags.parquet"]), "").masking({"left"}, slice(20, None))
        right, unit = views.sensors.index("right"), observed.inflation * observed.unit
        return (observed.residuals * unit)[right], (observed.residual_spread * unit)[right, 0]

    (healthy, spread), (faulty, _) = residuals_and_spread(0), residuals_and_spread(0.5)
    assert (faulty - healthy).mean() == pytest.approx(0.5, rel=0.05)
    assert healthy.std() == pytest.approx(spread, rel=0.15)


def test_a_standing_fault_hides_none_of_its_twin_and_blames_no_other():
    frame = with_fault(with_fault(with_triplets(plant(4, first=28), 1), "left", 28.5, 99, 4), "right", 30, 3, -1.5)
    named = "; ".join(alerts_on(frame, triplets())["sensors"]).split("; ")
    assert {one.rpartition(" ")[0] for one in named} == {"left high", "right low"}


def test_an_alert_keeps_its_id_however_it_is_scored():
    frame = with_fault(with_fault(plant(5), "bearing", 15.9, 6, 15), "flow", 17, 12, np.nan)
    whole, (_, begun) = alerts_on(frame), daily_runs(frame, "--announce", "start")
    Path("state").unlink()
    ended = daily_runs(frame)[1]
    assert list(whole["kind"]) == ["fault", "missing"] and list(whole["id"]) == list(begun["id"]) == list(ended["id"])
    assert list(ended["ended"]) == ["recovered"] * 2 and list(map(pd.Timestamp, ended["end"])) == list(whole["end"])
    assert set(pumacli.score(model_of(), frame)["alert_id"].dropna()) == set(whole["id"])


def test_a_dead_sensor_is_told_once_and_hides_no_fault():
    frame = with_fault(with_fault(plant(6), "vibration", 15, 24 * 6, np.nan), "bearing", 18, 6, 15)
    told, rows = daily_runs(frame)
    assert [day for day, said in enumerate(told) if said] == [1, 4] and '"vibration" without readings' in told[1]
    assert sorted(zip(rows["kind"], rows["ended"], strict=True)) == [("fault", "recovered"), ("missing", "new_normal")]
    assert list(pumacli.status("state")["kind"]) == ["missing"]


@pytest.mark.parametrize(("hours", "rows"), [(0.5, 0), (24, 1)])
def test_a_frozen_sensor_is_one_alert_if_it_lasts(hours, rows):
    alerts = alerts_on(with_fault(plant(4), "vibration", 15, hours, lambda values: 3.0))
    assert len(alerts) == rows and alerts["sensors"].str.startswith("vibration flat").all()


def frozen(values):
    return values.iloc[0]


def test_a_frozen_sensor_is_called_so_and_hides_no_fault():
    alerts = alerts_on(with_fault(with_fault(plant(10), "bearing", 19, 4, 6), "flow", 15.5, 200, frozen))
    assert list(alerts["kind"]).count("frozen") == 1 and at(19) in list(alerts["start"])


def test_a_freeze_takes_over_the_alert_that_it_raised_first():
    frame = with_fault(plant(4), "flow", 15.9, 30, frozen)
    [alert], (told, begun) = alerts_on(frame).itertuples(), daily_runs(frame, "--announce", "start")
    assert alert.kind == "frozen" and list(begun["id"]) == [alert.id] and '"flow" frozen' in "".join(told)


def test_a_sensor_that_fails_again_for_good_is_told_again_and_rows_are_in_order():
    frame = with_fault(with_fault(plant(8), "vibration", 15, 3, np.nan), "vibration", 15.5, 48, np.nan)
    alerts = alerts_on(with_fault(frame, "bearing", 20, 3, 15))
    assert list(alerts["kind"]) == ["missing", "missing", "fault"] and alerts["start"][1] == at(15.5)


def test_an_adopted_state_does_not_deafen_the_new_model():
    noisy = with_fault(plant(15), "vibration", 14, 24 * 15, lambda values: 3 + 12 * (values - 3))
    before, after = noisy[noisy["timestamp"] < at(28)], noisy[noisy["timestamp"] >= at(28)]
    pumacli.score(model_of(), before, state="state")
    retrained = pumacli.train(pumacli.bag(before, *GRID))
    alerts = alerts_on(with_fault(after, "bearing", 28.5, 3, 6), retrained, state="state", adopt=True, flush=True)
    assert at(28.5) in list(alerts["start"])


def test_a_bounded_score_can_reach_its_threshold():
    model = model_of(method="ecod", preset="paper")
    assert pumacli.score(model, history())["instance_prob"].max() >= model.threshold


def test_rows_without_a_length_have_no_weeks():
    with pytest.raises(pumacli.PuadError, match="no weeks"):
        pumacli.train(history().assign(end=history()["start"]), "ecod", alerts_per_week=2)


def test_drift_that_raises_no_alert_of_its_own_is_an_incident():
    model = model_of(method="ecod", alerts_per_week=0.001)
    [alert] = alerts_on(with_fault(plant(6), "vibration", 15, 24 * 6, 1), model).itertuples()
    assert (alert.kind, alert.start, alert.ended) == ("drift", at(15), "new_normal") and "retrain" in alert.reason


@shared
def model_with_a_log():
    past = with_fault(with_fault(plant(TRAINING_DAYS, 0, 0), "bearing", 3, 6, 10), "vibration", 9, 6, 1)
    log = log_of([3, 9], 6).assign(remark=["Greased the bearing", "Loose foot"])
    return pumacli.train(pumacli.bag(past, *GRID, events=log))


def test_an_alert_names_the_logged_fault_that_it_is_like():
    frame = with_fault(with_fault(plant(6), "vibration", 15, 4, 2), "bearing", 17, 4, 20)
    alerts = alerts_on(with_fault(frame, "flow", 19, 4, 60), model_with_a_log()).set_index("start")
    similar = list(alerts["similar"][[at(15), at(17), at(19)]])
    assert similar == ["2025-02-12 00:00:00: Loose foot", "2025-02-06 00:00:00: Greased the bearing", ""]


def test_sensitivity_trades_alerts_for_misses_and_info_shows_how():
    pumacli.save_model(model := model_with_a_log(), "m.puad")
    shares = [pumacli.score(model, plant(14), sensitivity=name)["alert"].mean() for name in ("low", "normal", "high")]
    assert shares == sorted(shares) and shares[0] < shares[2]
    trades = puad("info", "m.puad", "--json").json["verdict"]["sensitivities"]
    assert trades["low"]["alerts_per_week"] < trades["high"]["alerts_per_week"]
    assert "flagged episodes found" in puad("info", "m.puad").out
    assert "one of them" in refusal("score", "m.puad", CLEAN, "--sensitivity", "low", "--threshold", 0.5, status=2)


@pytest.mark.parametrize("rate", [1, 10])
def test_alerts_per_week_holds_for_a_fleet(rate):
    def fleet(days, first, seed):
        return pd.concat(plant(days, first, seed + n).assign(pump=f"P{n}") for n in range(3))

    model = pumacli.train(pumacli.bag(fleet(28, 0, 0), *GRID, entity="pump"), alerts_per_week=rate)
    assert rate / 2 <= len(alerts_on(fleet(28, 28, 10), model)) / 4 / 3 <= 2 * rate


def test_eval_counts_the_alerts_that_were_told():
    frame = with_fault(with_fault(plant(5), "bearing", 15, 6, 15), "vibration", 17, 0.5, 3)
    frame, truth = with_fault(frame, "flow", 18, 6, np.nan), log_of([15], 6)
    for min_length, false in ((None, 2), ("4h", 1)):
        inputs = (
            pumacli.score(model_of(), frame, level=level, min_length=min_length) for level in ("instance", "alert")
        )
        assert [pumacli.evaluate(scores, truth)["event"]["false_alarms"] for scores in inputs] == [false, false]


@pytest.mark.parametrize("level", ["instance", "alert"])
def test_appending_to_a_file_of_the_first_release_keeps_its_columns(level):
    score = "score", DATA / "v1" / "auto.puad", CLEAN, "--level", level, "--threshold", 0
    earlier = puad(*score).frame.loc[:, : "status" if level == "instance" else "windows"]
    puad(*score, "--append", "-o", write("old.csv", earlier))
    pd.testing.assert_frame_equal(pd.read_csv("old.csv"), pd.concat([earlier, earlier], ignore_index=True))


def test_a_given_prior_is_the_mean_probability():
    model = pumacli.train(history(), prior=0.05)
    assert pumacli.score(model, plant(14))["instance_prob"].mean() == pytest.approx(0.05, abs=0.015)
