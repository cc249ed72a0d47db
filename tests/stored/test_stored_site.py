"""A site's folder, as each format left it, goes on where it stopped."""

import shutil
import tarfile

import pandas as pd
import pytest
from sites import FAN, kept, run
from support import DATA

import pumacli


@pytest.mark.parametrize("stored", sorted(DATA.glob("v*/site")), ids=lambda path: path.parent.name)
def test_a_stored_site_goes_on(stored, hook, monkeypatch):
    with tarfile.open(stored / "site.tar.xz") as archive:
        archive.extractall(filter="data")
    monkeypatch.setenv("HOOK", hook.url)
    shutil.copy(stored / "next.csv", "now.csv")
    assert "Trained" not in run().err
    assert (hook.count("air low"), hook.count("shake high")) == (1, 1)
    expected = pd.read_csv(stored / "scores.csv")
    scores = kept(FAN / "scores")[-len(expected) :]
    assert list(scores["instance_prob"]) == pytest.approx(list(expected["instance_prob"]), rel=1e-4)
    assert set(kept(FAN / "history")["readings"]) == {3}
    assert list(pd.read_csv(FAN / "alerts.csv")["sensors"])[-2:] == ["air low 100%", "shake high 100%"]
    run("--update")
    assert pumacli.load_model(FAN / "model.puad").training.verdict.confirmed == 1
