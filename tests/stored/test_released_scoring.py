"""What a release made of twelve weeks of a fleet, every later one must make too. See data/make_fleet.py.

The readings outlast all that a model looks back on. `python -m benchmarks.constants` shows what these tests notice.
"""

import numpy as np
import pandas as pd
import pytest
from support import DATA, puad, unpacked

V1, V2, V3 = (DATA / version / "fleet" for version in ("v1", "v2", "v3"))
READINGS = V2 / "readings.parquet"
CUT = pd.Timestamp("2025-04-12 12:00", tz="UTC")  # the window that the state left unfinished


def scores_of(model, *flags):
    puad("score", unpacked(model), READINGS, *flags, "-o", "scores.parquet")
    return pd.read_parquet("scores.parquet")


def alerts_of(model, *flags):
    return puad("score", unpacked(model), READINGS, *flags, "--level", "alert").frame


def assert_as_stored(rows, stored):
    """Columns may be added. Near 1, probabilities differ only in what they lack, which is compared too."""
    assert len(rows) == len(stored) > 0
    for name in stored:
        got, expected = rows[name].to_numpy(), stored[name].to_numpy()
        if name.endswith("_prob"):
            np.testing.assert_allclose(got, expected, rtol=1e-6, err_msg=name)
            np.testing.assert_allclose(1 - got, 1 - expected, rtol=1e-6, atol=1e-15, err_msg=name)
        elif not rows[name].equals(stored[name]):  # which is quick, but minds the type and says nothing
            pd.testing.assert_series_equal(pd.Series(got), pd.Series(expected), check_dtype=False, obj=name)


@pytest.mark.parametrize("folder", [V2, V3], ids=["format 2", "format 3"])
@pytest.mark.parametrize("model", ["novelty", "paper", "auto"])
def test_a_model_gives_its_stored_scores(model, folder):
    assert_as_stored(scores_of(folder / f"{model}.puad"), pd.read_parquet(folder / f"{model}.scores.parquet"))


@pytest.mark.parametrize("model", ["known", "habits"])
def test_a_model_with_what_format_3_adds_gives_its_stored_scores(model):
    assert_as_stored(scores_of(V3 / f"{model}.puad"), pd.read_parquet(V3 / f"{model}.scores.parquet"))


def test_a_model_of_format_1_gives_its_stored_scores():
    assert_as_stored(scores_of(V1 / "novelty.puad"), pd.read_parquet(V1 / "novelty.scores.parquet"))


@pytest.mark.parametrize("model", ["auto", "novelty", "known"])
def test_a_model_of_format_3_tells_its_alerts_under_the_same_ids(model):
    """It takes today's engine, which differs in drift and in what is faint."""
    alerts, stored = alerts_of(V3 / f"{model}.puad"), pd.read_csv(V3 / f"{model}.alerts.csv")
    told = stored["id"].isin(alerts["id"]).groupby(stored["kind"]).mean()
    assert told["fault"] > 0.85 and (told.drop(["fault", "drift"], errors="ignore") == 1).all()
    assert list(alerts) == list(stored) and len(alerts) <= len(stored) + 2


@pytest.mark.parametrize("model", ["auto", "novelty"])
def test_a_model_of_format_2_tells_most_alerts_under_the_same_ids_and_all_sick_sensors(model):
    """It takes today's policy, which tells a standing fault less often."""
    stored = pd.read_csv(V2 / f"{model}.alerts.csv")
    is_told = stored["id"].isin(alerts_of(V2 / f"{model}.puad")["id"])
    assert is_told.mean() > 0.6 and set(stored["kind"][is_told]) >= {"frozen", "missing"}
    assert set(stored["kind"][~is_told]) <= {"fault", "drift"}


def test_a_model_of_format_1_gives_its_stored_alerts_and_lists_sick_sensors_too():
    alerts = alerts_of(V1 / "novelty.puad")
    faults = alerts[alerts["kind"] == "fault"].reset_index(drop=True)
    stored = pd.read_csv(V1 / "novelty.alerts.csv")
    assert_as_stored(faults, stored.drop(columns="sensors"))
    assert {"frozen", "missing"} <= set(alerts["kind"])


@pytest.mark.parametrize("folder", [V2, V3], ids=["format 2", "format 3"])
def test_a_state_goes_on_with_the_stored_scores(folder):
    rest = scores_of(folder / "auto.puad", "--state", unpacked(folder / "auto.state"), "--flush")
    stored = pd.read_parquet(folder / "auto.scores.parquet").query("start >= @CUT")
    assert_as_stored(*(rows.sort_values(["entity", "start"], ignore_index=True) for rows in (rest, stored)))


def test_the_alerts_of_a_state_of_format_2_are_listed_and_end_without_being_told_again():
    announced, ended = (pd.read_csv(V2 / f"auto.{name}.csv") for name in ("announced", "before"))
    standing = announced[~announced["id"].isin(ended["id"])]
    assert set(puad("status", unpacked(V2 / "auto.state")).frame["id"].dropna()) == set(standing["id"])
    rest = alerts_of(V2 / "auto.puad", "--state", unpacked(V2 / "auto.state"), "--flush")
    assert set(standing["id"]) <= set(rest["id"])
    assert set(rest["kind"][rest["id"].isin(standing["id"])]) == {"fault", "frozen", "missing"}
    begun = alerts_of(V2 / "auto.puad", "--state", unpacked(V2 / "auto.state"), "--announce", "start")
    soon = begun[pd.to_datetime(begun["start"], utc=True) < CUT + pd.Timedelta("1D")]
    assert not set(causes(soon)) & set(causes(standing))


def causes(alerts):
    return alerts["entity"] + alerts["sensors"].str.split().str[0]


def test_a_state_of_format_3_ends_its_alerts_under_their_ids_and_tells_none_again():
    rest = alerts_of(V3 / "auto.puad", "--state", unpacked(V3 / "auto.state"), "--flush")
    assert_as_stored(rest, pd.read_csv(V3 / "auto.after.csv")[["entity", "start", "id", "kind"]])
