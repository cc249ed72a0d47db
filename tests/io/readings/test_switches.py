"""A column of two words is a switch."""

import numpy as np
import pytest
from support import GRID, bagged, puad, pump_readings, refusal, says, write

RUNS = np.arange(600) % 60 < 20


def with_valve(off, on, runs=RUNS):
    return pump_readings(len(runs)).assign(valve=np.where(runs, on, off))


@pytest.mark.parametrize("words", [("f", "t"), ("N", "Y"), ("Auto", "Manual"), ("Closed", "Travelling")])
def test_it_reads_as_0_and_1(words):
    assert bagged(write("words.csv", with_valve(*words))).equals(bagged(write("numbers.csv", with_valve(0, 1))))


def test_a_model_keeps_its_words_and_takes_no_third_for_one_of_them():
    puad("train", write("past.csv", with_valve("Auto", "Manual")), *GRID, "--method", "ecod", "-o", "m.puad")

    def scored(word):
        return puad("score", "m.puad", write("new.csv", with_valve(word, word, np.ones(60, bool))), status=(0, 4))

    assert scored("Manual").out == scored(1).out != scored("Auto").out == scored(0).out
    assert says(scored("Local").err, "valve", "without readings")


def test_two_words_that_share_their_times_are_machines():
    frame = with_valve("north", "south", np.arange(60) % 2 == 0)
    frame["timestamp"] = frame["timestamp"].dt.floor("2min")
    assert says(refusal("bag", write("r.csv", frame), *GRID), "valve", "--entity")
