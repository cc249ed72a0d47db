"""What a release made of twelve weeks of a fleet, every later one must make too. See data/make_fleet.py.

The readings outlast all that a model looks back on. `python -m benchmarks.constants` shows what these tests notice.
"""

import lzma

import numpy as np
import pandas as pd
import pytest
from support import DATA, puad, write

V1, V2 = DATA / "v1" / "fleet", DATA / "v2" / "fleet"
READINGS = V2 / "readings.parquet"
CUT = pd.Timestamp("2025-04-12 12:00", tz="UTC")  # the window that the state left unfinished


def unpacked(path):
    return write(path.name, lzma.decompress(path.with_name(f"{path.name}.xz").read_bytes()))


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


@pytest.mark.parametrize("model", ["novelty", "paper", "auto"])
def test_a_model_of_format_2_gives_its_stored_scores(model):
    assert_as_stored(scores_of(V2 / f"{model}.puad"), pd.read_parquet(V2 / f"{model}.scores.parquet"))


def test_a_model_of_format_1_gives_its_stored_scores():
    assert_as_stored(scores_of(V1 / "novelty.puad"), pd.read_parquet(V1 / "novelty.scores.parquet"))


@pytest.mark.parametrize("model", ["auto", "novelty"])
def test_a_model_of_format_2_gives_its_stored_alerts(model):
    assert_as_stored(alerts_of(V2 / f"{model}.puad"), pd.read_csv(V2 / f"{model}.alerts.csv"))


def test_a_model_of_format_1_gives_its_stored_alerts():
    assert_as_stored(alerts_of(V1 / "novelty.puad"), pd.read_csv(V1 / "novelty.alerts.csv"))


def test_a_state_of_format_2_goes_on_with_the_stored_scores():
    rest = scores_of(V2 / "auto.puad", "--state", unpacked(V2 / "auto.state"), "--flush")
    stored = pd.read_parquet(V2 / "auto.scores.parquet").query("start >= @CUT")
    assert_as_stored(*(rows.sort_values(["entity", "start"], ignore_index=True) for rows in (rest, stored)))


def test_a_state_of_format_2_ends_the_alerts_that_it_announced():
    rest = alerts_of(V2 / "auto.puad", "--state", unpacked(V2 / "auto.state"), "--flush")
    announced, ended = (pd.read_csv(V2 / f"auto.{name}.csv") for name in ("announced", "before"))
    standing = set(announced["id"]) - set(ended["id"])
    assert standing <= set(rest["id"])
    assert set(rest["kind"][rest["id"].isin(standing)]) == {"fault", "frozen", "missing"}
    assert_as_stored(rest, pd.read_csv(V2 / "auto.after.csv"))
