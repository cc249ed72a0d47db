"""One hour of readings, and its two faults, as many systems export them."""

import json

import numpy as np
import pandas as pd
import pytest
from support import CLEAN, EXPORTS, GRID, bagged, puad, refusal

EXPECTED = json.loads((EXPORTS / "expected.json").read_text("utf-8"))["sensors"]
FLAGS = {"toa5.csv": ["--na=-7999"], "home_assistant.csv": ["--hold", "1h"]}
REFUSED = {"pi_compressed.csv": "a time column of its own", "rockwell_ftview.csv": "FactoryTalk"}
MINUTES = ("--window", "1min", "--bag", "1min")


@pytest.mark.parametrize("name", sorted(set(EXPECTED) - set(REFUSED)))
@pytest.mark.parametrize("window", ["1min", "5min"])
def test_export_gives_the_clean_readings(name, window):
    expected, clean = EXPECTED[name], pd.read_csv(CLEAN, index_col=0, parse_dates=True)
    for time, sensor in expected["missing"]:
        clean.loc[time, sensor] = np.nan
    table = bagged(EXPORTS / name, *FLAGS.get(name, []), grid=("--window", window, "--bag", "10min"))
    assert {column[:-6] for column in table if column.endswith("__mean")} == set(expected["columns"])
    assert list(table["start"].str[:19]) == list(clean.resample(window).mean().index.strftime("%Y-%m-%dT%H:%M:%S"))
    for source, sensor in expected["columns"].items():
        windows = clean[sensor].resample(window)
        for statistic, values in {"mean": windows.mean(), "std": windows.std(ddof=0), "max": windows.max()}.items():
            np.testing.assert_allclose(table[f"{source}__{statistic}"], values, atol=1e-9)


@pytest.mark.parametrize(("name", "words"), [*REFUSED.items(), ("home_assistant.csv", "--hold")])
def test_export_is_refused_by_name(name, words):
    assert words in refusal("bag", EXPORTS / name, *GRID)


def test_a_loggers_stand_in_is_counted_as_missing():
    run = puad("bag", EXPORTS / "toa5.csv", *GRID)
    assert '"-7999"' in run.err and run.frame["temperature__min"].min() > 0


def test_status_words_are_counted():
    assert '"I/O Timeout" 2' in puad("bag", EXPORTS / "pi_datalink.csv", *GRID).err


FILTERS = {"greenbyte_status": "Status=Stop", "sap_pm_de": "Equipment=P101", "maximo_workorders": "WORKTYPE=CM"}


@pytest.mark.parametrize("name", ["clean", "lookout_labels", "operator_sheet", *FILTERS])
def test_log_gives_the_two_faults(name):
    where = ["--where", FILTERS[name]] if name in FILTERS else []
    table = bagged(CLEAN, "--events", EXPORTS / "events" / f"{name}.csv", *where, grid=MINUTES)
    assert list(np.flatnonzero(table["label"])) == [*range(12, 20), *range(40, 50)]


@pytest.mark.parametrize("name", [*FILTERS, "ignition_alarm_journal", "wincc_alarm_log"])
def test_log_that_needs_a_decision_is_refused(name):
    words = f'--where "{FILTERS[name].split("=")[0]}=' if name in FILTERS else "alarm journal"
    assert words in refusal("bag", CLEAN, *MINUTES, "--events", EXPORTS / "events" / f"{name}.csv")


def test_check_shows_what_was_understood():
    survey = puad(
        "bag", EXPORTS / "pi_datalink.csv", "--check", "--json", "--events", EXPORTS / "events/clean.csv"
    ).json
    assert (survey["rows"], survey["step"], survey["start"]) == (60, "1min", "2025-03-18 11:30:00")
    flow = survey["sensors"][2]
    assert flow["rejected"] == {"I/O Timeout": 2} and flow["missing_share"] == pytest.approx(2 / 60)
    assert survey["events"]["used"] == 2
    puad("bag", CLEAN, "--window", survey["suggested"]["window"], "--bag", survey["suggested"]["bag"])
    assert "I/O Timeout (2)" in puad("bag", EXPORTS / "pi_datalink.csv", "--check").out
