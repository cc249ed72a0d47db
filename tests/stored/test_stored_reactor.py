"""Models and a state of format 4. See data/make_reactor.py."""

import pandas as pd
import pytest
from data.make_reactor import CUT_DAY, at
from support import DATA, puad, unpacked, write

STORED = DATA / "v4" / "reactor"


@pytest.mark.parametrize("method", ["auto", "puma"])
def test_a_model_gives_its_stored_scores(method):
    scores = puad("score", unpacked(STORED / f"{method}.puad"), unpacked(STORED / "all.csv")).frame
    stored = pd.read_parquet(STORED / f"{method}.scores.parquet")
    pd.testing.assert_frame_equal(scores[list(stored)], stored, rtol=1e-6, check_dtype=False)


def test_the_state_ends_its_open_alert_under_its_id():
    stood = pd.read_csv(STORED / "status.csv").query("state == 'alert'")
    readings = pd.read_csv(unpacked(STORED / "all.csv"), parse_dates=["time"])
    later, state = write("later.csv", readings[readings["time"] >= at(CUT_DAY)]), unpacked(STORED / "auto.state")
    assert list(puad("status", state).frame.query("state == 'alert'")["id"]) == list(stood["id"]) != []
    alerts = puad("score", unpacked(STORED / "auto.puad"), later, "--state", state, "--level", "alert").frame
    assert alerts.set_index("id").loc[stood["id"], "ended"].eq("recovered").all()
