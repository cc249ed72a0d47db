"""Sensors that are constant, came late or have died."""

from pathlib import Path

import numpy as np
import pandas as pd
from support import EXPORTS, GRID, alert_share, puad, pump_readings, refusal, scores_of, trained, write

import pumacli


def test_constant_sensors(clean):
    puad("bag", write("one.csv", clean.assign(flow=7.1)), *GRID, "-o", "one.parquet")
    assert '"flow" never changed' in puad("train", "one.parquet", "-o", "one.puad").err
    assert np.isfinite(scores_of("one.puad", clean)["instance_prob"]).all()
    puad("bag", write("all.csv", clean.assign(flow=7.1, pressure=0.1, temperature=0)), *GRID, "-o", "all.parquet")
    assert "nothing to learn" in refusal("train", "all.parquet", "-o", "all.puad")
    assert not Path("all.puad").exists()


def test_bad_cells_and_a_dead_sensor(hour_model, clean):
    names = "timestamp,pressure,temperature,flow\n"
    scores = scores_of(hour_model, names + (EXPORTS / "pi_datalink.csv").read_text().partition("\n")[2])
    assert scores["instance_prob"].notna().sum() == 12 and set(scores["status"]) == {"warmup", "ok"}
    run = puad("score", hour_model, write("dead.csv", clean.assign(flow=np.nan)), "--quiet")
    assert set(run.frame["status"]) == {"missing_sensor"} and '"flow" without readings' in run.err


def test_a_sensor_that_came_late_raises_no_flood():
    past = pump_readings(6000)
    past.loc[:5400, "flow"] = np.nan
    assert alert_share(trained(past), pump_readings(1500, seed=1)) < 0.1


def test_a_dead_sensor_is_not_blamed_on_the_others():
    def cycling(rows, seed):
        frame = pump_readings(rows, seed=seed)
        frame[["pressure", "temperature", "flow"]] += np.outer(frame.index % 100 < 25, [2, 50, 600])
        return frame

    model, dead = trained(cycling(4000, 0)), cycling(1000, 1).assign(flow=np.nan)
    assert alert_share(model, dead) < 0.05
    dead.loc[550:554, "pressure"] += 5
    dead.loc[650:654, "temperature"] += 50
    scores = puad("score", model, write("new.csv", dead), "--explain").frame
    assert list(scores["alert"][[110, 130]]) == [1, 1] and "flow" not in " ".join(scores["sensors"].dropna())


def test_what_is_lent_to_a_row_ignores_the_rest_of_its_batch():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(3, size=(400, 5)) / 10, columns=list("abcde")).assign(label=0)
    model, holed = pumacli.train(table, "ecod"), table.mask(rng.random(table.shape) < 0.4)[:40].assign(label=0)
    alone = [pumacli.score(model, holed[i : i + 1])["instance_prob"][i] for i in range(len(holed))]
    np.testing.assert_allclose(alone, pumacli.score(model, holed)["instance_prob"], rtol=1e-9)
