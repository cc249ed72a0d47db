"""Flags choose what to watch, and never blind the model."""

import numpy as np
import pytest
from plants import GRID, TRAINING_DAYS, blamed, log_of, model_of, plant, rank, windows_in, with_fault
from sharing import shared
from support import says

import pumacli

DAYS = (1.5, 4, 6.5, 9, 11.5)


@shared
def taught(change, hours, days=DAYS):
    """With faults of the vibration, all flagged."""
    frame = plant(TRAINING_DAYS, first=0, seed=0)
    for day in days:
        frame = with_fault(frame, "vibration", day, hours, change)
    return pumacli.train(pumacli.bag(frame, *GRID, events=log_of(days, hours)))


def said(model):
    verdict = model.training.verdict
    return " ".join([*verdict.sentences(), verdict.warning() or ""])


def meaningless():
    return taught(0, 4, days=(0.5, 2, 3.5, 5, 7.5, 9, 10.5, 13))


@pytest.mark.parametrize("flagged", [(1.5, 2), (-0.08, 12)], ids=["short and plain", "lasting and faint"])
@pytest.mark.parametrize(("sensor", "change", "word"), [("bearing", 60, "high"), ("flow", -60, "low")])
def test_flags_do_not_hide_a_gross_fault_of_another_kind(flagged, sensor, change, word):
    scores = pumacli.score(taught(*flagged), with_fault(plant(4), sensor, 16.5, 3, change), explain=True)
    assert windows_in(scores, 16.5, 3)["alert"].all()
    assert blamed(windows_in(scores, 16.5, 3)) == f"{sensor} {word}"


def test_flags_teach_a_faint_fault():
    frame = with_fault(plant(8), "vibration", 21, 12, -0.08)
    with_flags, without = (rank(pumacli.score(model, frame), 21, 12) for model in (taught(-0.08, 12), model_of()))
    assert with_flags > max(without, 0.9)
    assert "vibration, low" in said(taught(-0.08, 12))


def test_random_flags_rank_as_chance_would():
    # Unflagged windows shape what is usual, so unless they are held out too, any flagged one stands out.
    draws = (np.random.default_rng(seed).choice(42, 16, replace=False) for seed in range(4))
    verdicts = [taught(0, 4, tuple((2 * np.sort(bags) + i % 2) / 6)).training.verdict for i, bags in enumerate(draws)]
    assert np.mean([verdict.rank_if_learned or verdict.rank for verdict in verdicts]) < 0.6


def test_meaningless_flags_are_not_leaned_on():
    assert "does not lean on them" in said(meaningless()) and "watches chiefly" not in said(meaningless())
    assert rank(pumacli.score(meaningless(), with_fault(plant(5), "bearing", 17, 6, 8)), 17, 6) > 0.95


def test_episodes_found_by_luck_are_said_to_be():
    # Long flags and many alerts: each episode holds one.
    bags = pumacli.bag(plant(TRAINING_DAYS, first=0, seed=0), *GRID, events=log_of((1, 4, 8, 11), 24))
    text = said(pumacli.train(bags, alerts_per_week=40))
    assert "found 4 of 4" in text and "no better than chance" in text
    assert says(text, "%", "unflagged")
