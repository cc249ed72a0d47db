"""Models, a state and a site that were left in the middle of things. See data/make_pump.py."""

import tarfile

import numpy as np
import pandas as pd
import pytest
from data.make_pump import CUT_DAY, PAGER, at
from sites import kept, run, standing
from support import DATA, puad, unpacked, write

STORED = DATA / "v3" / "pump"
SCORE = "score", "auto.series.puad", "pump.csv", "--state", "pump.state"
WHAT_STANDS = ["asset", "entity", "sensor", "state", "since", "id", "kind", "last_reading"]


def unpack(*names):
    for name in names:
        unpacked(STORED / name)


def later_exports(*names):
    for name in names:
        rows = pd.read_csv(unpacked(STORED / name), parse_dates=["time"])
        write(name, rows[rows["time"] >= at(CUT_DAY)])


def stored(name):
    return pd.read_csv(STORED / name)


def assert_as_stored(rows, expected):
    pd.testing.assert_frame_equal(rows[list(expected)], expected, rtol=1e-6, check_dtype=False)


@pytest.fixture
def proxy(hook, monkeypatch):
    """The stored receivers have names that lead nowhere, so the hook answers for them."""
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{hook.server_port}")
    return hook


@pytest.mark.parametrize("method", ["auto", "puma", "vae-pu-occ"])
@pytest.mark.parametrize(("kind", "rows"), [("series", "pump.csv"), ("table", "table.csv")])
def test_a_model_gives_its_stored_scores(method, kind, rows):
    scores = puad("score", unpacked(STORED / f"{method}.{kind}.puad"), unpacked(STORED / rows)).frame
    assert_as_stored(scores, pd.read_parquet(STORED / f"{method}.{kind}.scores.parquet"))


def test_the_state_lists_what_stood():
    found = puad("status", unpacked(STORED / "pump.state")).frame
    assert_as_stored(found, stored("state.status.csv")[WHAT_STANDS])


def test_the_state_finishes_its_window_and_ends_its_alerts():
    unpack("auto.series.puad", "pump.state")
    later_exports("pump.csv")
    alerts = puad(*SCORE, "--flush", "--level", "alert", "--fail-on-alert").frame
    ended = (rows.sort_values("id", ignore_index=True) for rows in (alerts, stored("state.after.csv")))
    assert_as_stored(*(rows[["start", "id", "kind", "ended"]] for rows in ended))

    unpack("pump.state")
    assert_as_stored(puad(*SCORE, "--flush").frame, pd.read_parquet(STORED / "state.scores.parquet"))


def test_the_state_sends_the_notices_that_waited(proxy):
    unpack("auto.series.puad", "pump.state", "pump.state.notices")
    later_exports("pump.csv")
    puad(*SCORE, "--notify", PAGER)
    told = [*stored("state.before.csv")["id"], *stored("state.after.csv")["id"]]
    assert [proxy.count(alert_id) for alert_id in told] == [1] * 6


def test_the_site_goes_on_with_its_windows_ids_marks_and_notices(proxy):
    with tarfile.open(STORED / "site.tar.xz") as archive:
        archive.extractall(filter="data")
    before = stored("site.status.csv")
    assert_as_stored(standing(), before[WHAT_STANDS])

    later_exports("pump.csv", "tanks.csv", "mixer.csv")
    assert "Trained" not in run().err
    open_ids = before["id"].dropna()
    assert [proxy.count(alert_id) for alert_id in open_ids] == [1] * 4
    assert set(proxy.paths) == {"http://pager.invalid/plant"}  # the other receiver had taken them
    ended = pd.concat(pd.read_csv(f"site-assets/{name}/alerts.csv") for name in ("pump", "tanks"))
    assert ended["id"].is_unique and set(open_ids) <= set(ended["id"])

    for name, expected in pd.read_parquet(STORED / "site.scores.parquet").groupby("asset"):
        scores = kept(f"site-assets/{name}/scores").query("end > @at(@CUT_DAY)")
        np.testing.assert_allclose(scores["instance_prob"], expected["instance_prob"], rtol=1e-6)
    assert set(kept("site-assets/mixer/history")["readings"]) == {3}

    run("pump", "--update")
    verdict = puad("info", "site-assets/pump/model.puad", "--json").json["verdict"]
    assert (verdict["confirmed"], verdict["dismissed"]) == (1, 1)
