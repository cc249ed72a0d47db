"""What a model finds with no log at all, and what it calls it."""

import numpy as np
import pytest
from plants import GRID, blamed, during, explained, model_of, plant, rank, windows_in, with_fault

import pumacli

FAULTS = {
    "too hot for its load": ("bearing", 17.25, 6, 8, "high"),
    "under its curve": ("power", 17.25, 6, lambda power: 0.7 * power, "low"),
    "running at night": ("flow", 17, 4, 12, "high"),
    "small but lasting": ("vibration", 17, 24, 0.12, "high"),
    "stuck": ("vibration", 17, 12, lambda readings: 3.01, "flat"),
    "oscillating": (
        "vibration",
        17,
        6,
        lambda readings: readings + np.resize([0.6, -0.6, 0], len(readings)),
        "erratic",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_textbook_fault_outranks_healthy_windows_and_is_named(name):
    sensor, day, hours, change, word = FAULTS[name]
    frame = with_fault(plant(5), sensor, day, hours, change)
    assert rank(pumacli.score(model_of(), frame), day, hours) > 0.95
    assert blamed(explained(model_of(), frame, day, hours)) == f"{sensor} {word}"


@pytest.mark.parametrize(
    ("name", "tolerance"), [("too hot for its load", 1.5), ("under its curve", 15), ("running at night", 2)]
)
def test_a_reason_quotes_the_reading_and_what_it_would_have_been(name, tolerance):
    sensor, day, hours, change, word = FAULTS[name]
    healthy = plant(5)
    faulty = with_fault(healthy, sensor, day, hours, change)
    reasons = explained(model_of(), faulty, day, hours)["reason"]
    quoted = reasons.str.extract(rf"{sensor} {word}: (\S+) against (\S+) expected").astype(float).dropna()
    read, truth = (pumacli.bag(frame, *GRID).loc[quoted.index, f"{sensor}__mean"] for frame in (faulty, healthy))
    assert len(quoted) > len(reasons) / 2
    assert np.allclose(quoted[0], read, rtol=0.01)
    assert (quoted[1] - truth).abs().median() < tolerance


def test_the_daily_routine_is_no_fault():
    scores = pumacli.score(model_of(), plant(14))
    by_hour = scores["instance_prob"].rank(pct=True).groupby(scores["start"].dt.hour).mean()
    assert by_hour.max() < 0.8 and scores["alert"].mean() < 0.05


def test_a_fault_fades_once_it_is_over():
    scores = pumacli.score(model_of(), with_fault(plant(5), "bearing", 16, 6, 30))
    assert windows_in(scores, 16, 6)["alert"].all() and windows_in(scores, 16.5, 24)["alert"].mean() < 0.1


def test_a_file_that_begins_in_the_middle_of_a_fault():
    frame = with_fault(plant(2), "bearing", 14, 48, 20)
    scores = pumacli.score(model_of(), frame[during(frame, 15, 12)], explain=True)
    assert scores["alert"].all() and blamed(scores) == "bearing high"
