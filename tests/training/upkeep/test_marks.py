"""Healthy marks, from a log to the bag table, the model and the figures."""

import numpy as np
import pandas as pd
import pytest
from plants import GRID, at, during, log_of, plant, windows_in, with_fault
from sharing import shared
from support import puad, refusal, write

import pumacli
from pumacli.model.record import Verdict

OPTIONS = ("--window", GRID[0], "--bag", GRID[1])


def marked(table):
    return table.loc[table["marked_healthy"] == 1, "start"].tolist()


def test_yes_flags_no_is_healthy_and_a_blank_is_neither():
    marks = log_of([1, 2, 3], hours=1).assign(fault=["yes", "No", None])
    table = pumacli.bag(plant(4, first=0), *GRID, events=marks, lead="2h")
    assert marked(table) == [at(2), at(2 + 1 / 48)]
    assert table.loc[table["label"] == 1, "bag"].unique().tolist() == [at(1 - 1 / 6), at(1)]


def test_a_logged_fault_wins_over_a_healthy_period():
    table = pumacli.bag(plant(4, first=0), *GRID, events=log_of([1.5], hours=1), healthy=log_of([1], hours=24))
    assert len(marked(table)) == 46 and at(1.5) not in marked(table)


def test_a_marked_list_of_alerts_given_as_healthy_counts_by_its_no_rows():
    table = pumacli.bag(plant(4, first=0), *GRID, healthy=log_of([1, 2], hours=0.5).assign(fault=["yes", "no"]))
    assert marked(table) == [at(2)] and not table["label"].any()


def test_an_unconfirmed_entry_is_not_healthy():
    table = pumacli.bag(plant(4, first=0), *GRID, events=log_of([1, 2], hours=1).assign(confirmed=["yes", "no"]))
    assert "marked_healthy" not in table


def test_marks_are_no_feature_and_a_column_called_healthy_still_is():
    table = pumacli.bag(plant(4, first=0), *GRID, healthy=log_of([1], hours=24))
    assert "marked_healthy" not in pumacli.train(table, "ecod").features
    own = pd.DataFrame({"label": np.arange(40) < 4, "healthy": np.arange(40) % 2, "load": np.sin(np.arange(40))})
    assert pumacli.train(own, "ecod").features == ["healthy", "load"]


def test_tables_with_and_without_marks_train_together():
    first = write("a.csv", puad("bag", write("r.csv", plant(2, first=0)), *OPTIONS).out)
    healthy = write("fine.csv", log_of([3], hours=4))
    second = write("b.csv", puad("bag", write("r.csv", plant(2, first=2)), *OPTIONS, "--healthy", healthy).out)
    assert pumacli.train([first, second], "ecod").training.instances == 192


def rinsed(frame, day, hours=1, change=-6):
    return with_fault(frame, "bearing", day, hours, change)


@shared
def after_a_rinse(answer, method="auto"):
    history = rinsed(plant(21, first=0, seed=0), 10.4)
    marks = log_of([10.4], hours=1).assign(fault=answer) if answer else None
    return pumacli.train(pumacli.bag(history, *GRID, events=marks), method)


def alerts_at(model, frame, day, hours):
    return windows_in(pumacli.score(model, frame), day, hours)["alert_id"].notna().any()


@pytest.mark.parametrize("day", [23.3, 23.507, 24.9])
def test_what_was_dismissed_stops_alerting(day):
    later = rinsed(plant(5, first=21), day)
    assert alerts_at(after_a_rinse(None), later, day - 0.03, 4)
    assert not alerts_at(after_a_rinse("no"), later, day - 0.03, 4)


@pytest.mark.parametrize(
    ("hours", "change"),
    [(1, 6), (1, -25), (12, -6), (12, lambda readings: readings + 10 * np.sin(2.0 * np.arange(len(readings))))],
    ids=["the other way", "far larger", "far longer", "erratic"],
)
def test_other_faults_of_that_sensor_still_alert(hours, change):
    assert alerts_at(after_a_rinse("no"), rinsed(plant(5, first=21), 24, hours, change), 24, hours)


def test_another_sensors_fault_alerts_during_a_rinse():
    later = with_fault(rinsed(plant(5, first=21), 24), "vibration", 24, 1, 2)
    assert alerts_at(after_a_rinse("no"), later, 24, 1)


def test_a_dismissal_never_hides_the_like_of_a_logged_fault(caplog):
    caplog.set_level("INFO", "pumacli")
    history = rinsed(rinsed(plant(21, first=0, seed=0), 10.4), 15.4)
    model = pumacli.train(
        history, window=GRID[0], bag=GRID[1], events=log_of([10.4, 15.4], 1).assign(fault=["no", "yes"])
    )
    assert alerts_at(model, rinsed(plant(5, first=21), 24), 24, 1)
    assert 'from a known fault ("2025-02-13 09:30' in caplog.text


@pytest.mark.parametrize("level", ["instance", "alert"])
def test_a_list_of_alerts_goes_back_in_and_gives_a_precision(level):
    pumacli.save_model(after_a_rinse(None), "m.puad")
    later = plant(8, first=21)
    for day in (22, 24, 26, 28):
        later = with_fault(later, "vibration", day, 1, 2)
    alerts = puad("score", "m.puad", write("later.csv", later), "--level", "alert").frame
    assert len(alerts) == 4
    marks = write("marks.csv", alerts.assign(fault=["yes", "no", "yes", ""], remark=["loose bolt", "", "", ""]))
    scores = puad("score", "m.puad", "later.csv", "--level", level).out
    figures = puad("eval", "--events", marks, "--json", stdin=scores).json["marks"]
    assert figures == {"confirmed": 2, "dismissed": 1, "unanswered": 1, "precision": pytest.approx(2 / 3)}
    assert "Alerts by their marks" in puad("eval", "--events", marks, stdin=scores).out
    table = pumacli.bag(later, *GRID, events=marks)
    assert during(table, 24, 1, "start")[table["marked_healthy"] == 1].any() and "loose bolt" in table.attrs["recipe"]


@pytest.mark.parametrize("odd", ["maybe", "noo", "no - rinse"])
def test_an_odd_answer_is_refused_and_makes_no_fault_of_the_others(odd):
    with pytest.raises(pumacli.PuadError, match=f'"{odd}" among the answers'):
        pumacli.bag(plant(4, first=0), *GRID, events=log_of([1, 2, 3], hours=1).assign(fault=["yes", "no", odd]))


def test_answers_as_pandas_writes_numbers():
    marks = write("marks.csv", log_of([1, 2, 3], hours=0.5).assign(fault=[1, 0, None]))
    table = pumacli.bag(plant(4, first=0), *GRID, events=marks)
    assert marked(table) == [at(2)] and table["label"].sum() == 8


def test_answers_go_beside_a_log_that_needs_options():
    orders = pd.DataFrame({"Raised": [at(1), at(3)], "Closed": [at(1.1), at(3.1)], "Type": ["Repair", "PM"]})
    logs = [orders, log_of([2], hours=0.5).assign(fault="no")]
    table = pumacli.bag(
        plant(4, first=0), *GRID, events=logs, where="Type=Repair", event_start="Raised", event_end="Closed"
    )
    assert marked(table) == [at(2)] and table["label"].sum() == 8


def test_dismissals_do_not_dull_a_sensor():
    history, days = plant(14, first=0, seed=0), [3.5, 8.5, 11.5]
    for day in days:
        history = with_fault(history, "vibration", day, 2, 3)
    model = pumacli.train(history, window=GRID[0], bag=GRID[1], healthy=log_of(days, 2))
    assert alerts_at(model, with_fault(plant(3), "vibration", 16, 2, -1), 16, 2)


def test_the_log_of_a_fleet_points_to_entity():
    log = write("log.csv", log_of([14.5, 15], 1).assign(entity=["A", "B"]))
    assert "name it with --entity" in refusal("bag", write("r.csv", plant(2)), "--check", "--events", log)


def test_one_flag_cannot_show_that_flags_help():
    verdict = Verdict(1, "window", 0.01, None, found=1, rank=1.0, rank_without_flags=0.9, beats_chance=True)
    assert "too few to tell" in verdict.sentences()[1]
