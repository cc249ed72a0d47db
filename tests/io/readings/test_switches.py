"""A column of two words is a switch."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import GRID, bagged, planted_bags, puad, pump_readings, refusal, says, write

import pumacli

RUNS = np.arange(600) % 60 < 20


def with_valve(off, on, runs=RUNS):
    return pump_readings(len(runs)).assign(valve=np.where(runs, on, off))


@pytest.mark.parametrize(
    "words", [("f", "t"), ("N", "Y"), ("Auto", "Manual"), ("Closed", "Travelling"), ("None", "Alarm")]
)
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


def test_bag_tables_that_read_a_switch_differently_are_not_mixed():
    for name, words in {"a": ("Auto", "Manual"), "b": ("Manual", "Tripped")}.items():
        puad("bag", write(f"{name}.csv", with_valve(*words)), *GRID, "-o", f"{name}.parquet")
    puad("train", "a.parquet", "--method", "ecod", "-o", "m.puad")
    assert says(refusal("score", "m.puad", "b.parquet"), "valve", "auto", "tripped")
    assert says(refusal("train", "a.parquet", "b.parquet", "-o", "both.puad"), "valve", "auto", "tripped")


def test_its_second_word_may_come_in_a_later_export_of_a_site():
    frame = with_valve("Auto", "Manual", np.arange(600) // 100 == 3)
    write("site.toml", 'window = "5min"\nbag = "15min"\n[assets.pump]\ninput = "pump"')
    for number in range(3):
        write(f"pump/{number}.csv", frame[200 * number :][:200])
        puad("run", "site.toml")
    [week] = Path("site-assets/pump/history").iterdir()
    assert list(pd.read_parquet(week)["valve__mean"][40:]) == [0] * 20 + [1] * 20 + [0] * 40


def test_the_letters_of_a_database_are_a_feature_of_a_plain_table():
    table = planted_bags()
    model = pumacli.train(write("t.csv", table.assign(e=np.where(table["a"] > 0, "t", "f"))), "ecod")
    assert model.features == list("abcde")
