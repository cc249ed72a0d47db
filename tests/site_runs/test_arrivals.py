"""Readings that come late, in parts or corrected, and files that are handled."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arrivals import Arrivals
from plants import GRID, TRAINING_DAYS, at, with_fault
from sites import PUMP, kept, pump, run, standing, write_site
from support import says, write

import pumacli

DAY = TRAINING_DAYS


def hot(days=1, first=DAY, at_day=None, hours=3):
    return with_fault(pump(days, first), "bearing", first + 0.5 if at_day is None else at_day, hours, 60)


def told(status=(0, 4)):
    return [line for line in run("pump", "-q", status=status).err.splitlines() if "alert since" in line]


@pytest.mark.parametrize("seed", [0, 10, 130, 141])
def test_any_order_of_arrival_gives_the_tidy_history_and_tells_each_thing_once(seed):
    assert Arrivals(seed).problems() == []


def test_a_fault_keeps_its_id_when_its_beginning_comes_late(site):
    days = hot(2, at_day=DAY + 0.9, hours=100)
    write("pump/3.csv", days[144:])
    [notice] = told()
    write("pump/2.csv", days[:144])
    assert told() == []
    [row] = standing(status=(0, 4)).query("asset == 'pump'").itertuples()
    assert row.id in notice and row.since < at(DAY + 1).isoformat()
    assert set(kept(PUMP / "scores").query("start >= @row.since")["alert_id"]) == {row.id}


def test_a_second_logger_makes_no_sensor_missing_unless_it_stays_away(site):
    day = hot()
    write("pump/a.csv", day.drop(columns="bearing"))
    assert told() == []
    write("pump/b.csv", day[["timestamp", "bearing"]])
    assert ["bearing high" in line for line in told()] == [True]
    for later in (1, 2):
        write(f"pump/a{later}.csv", pump(0.25, DAY + 0.75 + later / 4).drop(columns="bearing"))
        assert any("without readings" in line for line in told()) == (later == 2)


@pytest.mark.parametrize("kept_cells", [2**20, 500], ids=["readings kept", "only windows kept"])
def test_readings_from_before_all_checkpoints_are_scored_once(site, kept_cells, monkeypatch):
    monkeypatch.setattr("pumacli.scoring.intake.MOST_KEPT_CELLS", kept_cells)
    write("pump/3.csv", pump(25, DAY + 1))
    told()
    write("pump/2.csv", hot())
    assert any("bearing high" in line for line in told())
    write("pump/2 again.csv", hot().assign(load=lambda frame: frame["load"] + 0.01))
    assert told() == []
    assert len(kept(PUMP / "scores")) == len(kept(PUMP / "history")) - 1 == 40 * 48 - 1


def test_a_clock_that_was_ahead_stops_nothing(site):
    write("pump/2.csv", pump(1, first=28))
    told()
    days = hot(hours=100)
    write("pump/3.csv", days[:100])
    assert ["bearing high" in line for line in told()] == [True]
    write("pump/4.csv", days[100:])
    assert told() == []


def test_only_a_file_that_repeats_itself_deletes_rows(site):
    day = pump(1)
    for rows, readings in ((day[:90], 90), (day.drop(index=[10, 11, 12, 13])[:80], 80), (day.iloc[[11, 100, 101]], 83)):
        write("pump/now.csv", rows)
        run("pump")
        assert kept(PUMP / "history").query("start >= @at(@DAY)")["readings"].sum() == readings


def test_a_replaced_export_is_read_whatever_its_size_and_time(site):
    before = Path(write("pump/now.csv", pump(1).assign(bearing=60.5))).stat()
    run("pump")
    os.utime(write("pump/now.csv", pump(1).assign(bearing=99.5)), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Path("pump/now.csv").stat().st_size == before.st_size
    assert says(run("pump").err, "141 times", "other values") and kept(PUMP / "history")["bearing__max"].max() == 99.5


def test_removing_the_state_doubles_no_row_and_no_notice(site):
    write_site(pump='limit = "bearing>100"')
    write("pump/2.csv", with_fault(hot(2), "vibration", DAY + 1.9, 100, 5))
    assert len(told()) == 3
    rows, stands = (PUMP / "alerts.csv").read_text("utf-8"), standing(status=4).query("asset == 'pump'")
    (PUMP / "score.state").unlink()
    assert told() == [] and (PUMP / "alerts.csv").read_text("utf-8") == rows
    pd.testing.assert_frame_equal(standing(status=(0, 4)).query("asset == 'pump'"), stands)


def test_removing_old_weeks_fails_no_asset(site):
    write("pump/2.csv", pump(4))
    Path("pump/1.csv").unlink()
    run("pump")
    for week in sorted((PUMP / "history").iterdir())[:-1]:
        week.unlink()
    write_site(pump='tolerance = "bearing=3"')
    write("pump/3.csv", hot(first=DAY + 4))
    assert any("bearing high" in line for line in told(status=0))
    assert pumacli.load_model(PUMP / "model.puad").tolerances


def young_site(top="", own=""):
    write("site.toml", f'window = "{GRID[0]}"\nbag = "{GRID[1]}"\n{top}\n[assets.pump]\ninput = "pump"\n{own}')


def test_limits_need_no_model_and_no_finished_window_and_the_sites_add_to_the_assets():
    young_site('limit = ["bearing>100", "heat>5"]', 'limit = "vibration>9"\nmin_history = "3d"')
    days = with_fault(hot(4, 0), "vibration", 1 - 1 / 144, 1 / 6, 20)
    write("pump/1.csv", days[:144])
    first = told()
    assert [says("\n".join(first), rule) for rule in ("bearing>100", "vibration>9")] == [True, True] and len(first) == 2
    assert standing()[["state", "sensor", "kind"]].to_numpy().tolist() == [["alert", "vibration", "limit"]]
    write("pump/2.csv", days[144:])
    said = run("-q").err
    assert "crossed" not in said and says(said, "heat>5", "lacks") and (PUMP / "model.puad").exists()
    assert len(pd.read_csv(PUMP / "alerts.csv").query("kind == 'limit'")) == 2


def test_limits_are_watched_while_the_model_is_damaged_and_the_rest_is_scored_later(site):
    write_site(pump='limit = "bearing>100"')
    write("pump/3.csv", pump(1, DAY + 1))
    run("pump")
    shutil.copy(PUMP / "model.puad", "good.puad")
    write(PUMP / "model.puad", b"damaged")
    write("pump/2.csv", hot())
    assert ["bearing>100" in line for line in told(status=1)] == [True]
    shutil.copy("good.puad", PUMP / "model.puad")
    assert ["bearing high" in line for line in told()] == [True]


def test_a_first_import_too_large_to_keep_gives_the_tidy_history(monkeypatch):
    monkeypatch.setattr("pumacli.scoring.intake.MOST_KEPT_CELLS", 200)
    young_site(own='hold = "30d"')
    days = pump(3, 0).assign(load=lambda frame: frame["load"].where(frame.index == 2))
    for number, rows in enumerate(np.array_split(np.arange(len(days)), 8)):
        write(f"pump/{number}.csv", days.iloc[rows])
        if number >= 5:
            run()
    history = kept(PUMP / "history")
    pd.testing.assert_frame_equal(history, pumacli.bag(days, *GRID, hold="30d")[history.columns])


def test_values_that_are_held_over_a_late_file_raise_no_alert():
    young_site(own='hold = "7d"\nmin_history = "7d"')
    write("pump/1.csv", pump(7, 0, 0))
    run()
    days = pump(2, 7, seed=3)
    for name, rows in (("3.csv", days[144:]), ("2.csv", days[:144])):
        write(f"pump/{name}", rows)
        assert not any(words in line for line in told() for words in ("frozen", "flat"))
        assert ("no_data" in set(kept(PUMP / "scores")["status"])) == (name == "3.csv")


def test_removing_the_state_and_the_exports_costs_no_window(site):
    for path in (PUMP / "score.state", Path("pump/1.csv")):
        path.unlink()
    write("pump/2.csv", hot())
    assert ["bearing high" in line for line in told()] == [True] and len(kept(PUMP / "history")) == (DAY + 1) * 48


@pytest.mark.parametrize("grows", [False, True])
def test_rows_from_the_future_go_when_their_clock_is_put_right(grows):
    young_site(own='limit = "bearing>100"')
    days = with_fault(pump(2, 0), "bearing", 1.9, 9, 60)
    days["timestamp"] += pd.Timestamp.now().floor("10min") - days["timestamp"].max()
    ahead = days[240:258].assign(timestamp=days["timestamp"] + pd.Timedelta("20h"))
    pieces, said = [days[:240], ahead, days[258:280], days[280:]], []
    for number, rows in enumerate(pieces):
        write(*(("pump/all.csv", pd.concat(pieces[: number + 1])) if grows else (f"pump/{number}.csv", rows)))
        said.append(run("-q").err)
    assert ["in the future" in one for one in said] == [False, False, True, False] and "".join(said).count(
        "crossed"
    ) == 1
    assert standing()[["state", "kind", "last_reading"]].to_numpy().tolist() == [
        ["alert", "limit", days["timestamp"].max().isoformat()]
    ]


@pytest.mark.parametrize("in_one_run", [False, True])
def test_hourly_files_tell_the_two_passes_of_a_repeated_hour_apart(in_one_run):
    young_site(own='tz = "Europe/Berlin"\nlimit = "bearing>100"')
    times = pd.date_range("2025-10-25 22:00", periods=36, freq="10min", tz="Europe/Berlin")
    hours = pump(0.25, 0).assign(timestamp=times.tz_localize(None))
    hours.loc[32, "bearing"], said = 150, []
    for hour in range(6):
        os.utime(write(f"pump/{hour}.csv", hours[6 * hour : 6 * hour + 6]), (hour, hour))
        said += [] if in_one_run and hour == 4 else told()
    assert len(said) == 1 and "02:00:00+01:00" in said[0] and list(kept(PUMP / "history")["start"]) == list(times[::3])


def test_a_late_crossing_counts_in_a_window_whose_readings_are_no_longer_kept(monkeypatch):
    monkeypatch.setattr("pumacli.scoring.intake.MOST_KEPT_CELLS", 200)
    young_site(own='limit = "bearing>100"')
    days = pump(2, 0)
    write("pump/1.csv", days.drop(index=31))
    run()
    write("pump/late.csv", days[31:32].assign(bearing=150))
    assert ["150" in line for line in told()] == [True]
