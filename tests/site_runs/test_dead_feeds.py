"""When a feed is dead, and that every output says the same of it."""

import time

import numpy as np
import pandas as pd
import pytest
from plants import GRID, TRAINING_DAYS, at
from sites import PUMP, pump, run, standing
from support import says, write

DAY = TRAINING_DAYS


@pytest.fixture
def wait(monkeypatch):
    def later(hours):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + 3600 * hours)

    return later


def one_asset(hook, keys=""):
    top = f'window = "{GRID[0]}"\nbag = "{GRID[1]}"\nnotify = "{hook.url}"'
    write("site.toml", f'{top}\n[assets.pump]\ninput = "pump"\n{keys}')


@pytest.mark.parametrize("hours", [1, 24])
def test_a_lone_feed_is_dead_after_several_usual_waits(site, hook, wait, hours):
    one_asset(hook)
    for number in range(3):
        wait(hours)
        run(status=4)
        write("pump/now.csv", pump(hours / 24, DAY + number * hours / 24))
        run()
    wait(2.5 * hours)
    assert "dead feed" not in run(status=4).err and list(standing()["state"]) == ["ok"]
    wait(hours)
    assert all("dead feed" in run("-q", status=4).err for _ in range(2)) and hook.count("dead feed") == 1
    page = (PUMP / "report.html").read_text("utf-8")
    assert list(standing(status=4)["state"]) == ["silent"] and "dead feed" in page and says(page, "As of", "until 2025")
    write("pump/now.csv", pump(1, DAY + 5))
    run()
    assert "dead feed" not in (PUMP / "report.html").read_text("utf-8")


def test_nights_without_readings_are_usual_and_days_without_values_are_not(hook):
    one_asset(hook)
    days = pump(8, 0)
    is_night = days["timestamp"].dt.hour < 10
    days.loc[is_night | (days["timestamp"] >= at(5)), ["load", "bearing", "vibration"]] = np.nan
    write("pump/now.csv", days[: 4 * 144 + 59])
    run()
    write("pump/now.csv", days)
    assert "dead feed" in run(status=4).err and hook.count("dead feed") == 1


@pytest.mark.parametrize(("keys", "status"), [("", 0), ('max_age = "2d"', 4)])
def test_a_machine_that_had_left_before_the_first_run_gets_no_notice(hook, keys, status):
    one_asset(hook, f'entity = "unit"\n{keys}')
    fleet = pd.concat([pump(6, 0).assign(unit="A"), pump(1, 0).assign(unit="B")])
    write("pump/1.csv", fleet.assign(timestamp=fleet["timestamp"] - at(6) + pd.Timestamp.now().floor("h")))
    run(status=status)
    assert dict(standing(status=status)[["entity", "state"]].to_numpy()) == {"A": "learning", "B": "silent"}
    assert not hook.messages


def test_a_run_names_three_dead_feeds_with_their_ages_and_counts_the_rest(hook):
    one_asset(hook, 'entity = "unit"\nmax_age = "90min"')
    write("pump/1.csv", pd.concat(pump(1, 0).assign(unit=name) for name in "ABCD"))
    said = run(status=4).err
    assert says(said, '"A"', "d", "ago", "1 h 30 min") and says(said, "1 more machine") and '"D"' not in said


def test_a_machine_that_stops_is_told_even_if_the_state_is_removed_meanwhile(hook):
    one_asset(hook, 'entity = "unit"')
    write("pump/1.csv", pd.concat(pump(2, 0).assign(unit=name) for name in "AB"))
    run()
    write("pump/2.csv", pump(0.1, 2).assign(unit="A"))
    run()
    (PUMP / "score.state").unlink()
    write("pump/3.csv", pump(2, 2).assign(unit="A"))
    run(status=4)
    assert hook.count('newest reading of "B"') == 1
