import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plants import GRID, TRAINING_DAYS, at, log_of, plant, with_fault
from sites import FAN, PUMP, fan, kept, pump, run, shaking_fan, standing, write_site
from support import puad, refusal, says, write

import pumacli
from pumacli.io.files import atomic
from pumacli.scoring.commit import journal
from pumacli.scoring.state_file import locked

LATER = TRAINING_DAYS + 1


def one_asset(keys=""):
    write("site.toml", f'window = "{GRID[0]}"\nbag = "{GRID[1]}"\n[assets.pump]\ninput = "pump/*.csv"\n{keys}')


def contents(folder="site-assets"):
    return {path: path.read_bytes() for path in Path(folder).glob("*/**/*") if path.is_file()}


def test_an_asset_is_trained_and_scored_as_by_hand():
    past = with_fault(with_fault(pump(TRAINING_DAYS, 0, 0), "vibration", 3, 3, 1), "vibration", 9, 3, 1)
    new = with_fault(pump(2), "vibration", LATER, 3, 1)
    write("pump/log.csv", log_of([3, 9], 3).assign(remark=["loose", "looser"]))
    write("pump/1.csv", past)
    one_asset('events = "pump/log.csv"\noff = "load<22"')
    run()
    write("pump/2.csv", new)
    assert "vibration high" in run("--fail-on-alert", "-q", status=3).err
    model = pumacli.train(past, window=GRID[0], bag=GRID[1], events="pump/log.csv", off="load<22")
    by_hand = pumacli.score(model, pd.concat([past, new]))[:-1]
    scores = kept(PUMP / "scores")
    assert scores["instance_prob"].to_numpy() == pytest.approx(by_hand["instance_prob"].to_numpy(), nan_ok=True)
    assert list(scores["alert_id"].fillna("")) == list(by_hand["alert_id"].fillna(""))
    assert "loose" in pd.read_csv(PUMP / "alerts.csv")["similar"].iloc[-1]


@settings(max_examples=6)
@given(st.lists(st.integers(1, 143), min_size=1, max_size=4, unique=True), st.integers(0, 5), st.booleans())
def test_the_history_does_not_depend_on_where_exports_are_cut(cuts, overlap, is_held):
    shutil.rmtree("site-assets", ignore_errors=True)
    readings = pump(1, first=6.5)  # across the end of a week
    if is_held:
        readings.loc[readings.index % 7 > 0, "load"] = np.nan
    one_asset('hold = "2h"' * is_held)
    for first, last in zip([0, *sorted(cuts)], [*sorted(cuts), 144], strict=True):
        write("pump/now.csv", readings[max(first - overlap, 0) : last])
        assert "warning" not in run().err
    history, whole = kept(PUMP / "history"), pumacli.bag(readings, *GRID, hold="2h" if is_held else None)
    pd.testing.assert_frame_equal(history, whole[history.columns])


def test_the_first_model_waits_for_enough_history_across_replaced_exports():
    one_asset()
    write("pump/now.csv", pump(8, first=0))
    assert says(run().err, "No model", 384, "8 d", "--min-history")
    assert list(standing("--fail-on-alert")["state"]) == ["learning"]
    write("pump/now.csv", pump(7, first=8))
    run()
    assert pumacli.load_model(PUMP / "model.puad").training.instances == 15 * 48 == len(kept(PUMP / "scores")) + 1


def test_a_run_with_nothing_new_opens_no_export_and_changes_nothing(site, monkeypatch):
    run(status=4)  # the site is a copy, so its exports are looked at once
    before = contents()
    monkeypatch.setattr("pumacli.site.exports._digest", None)
    assert run("-q", status=4).err == "" and contents() == before


def test_a_line_that_is_being_written_is_read_once_it_has_ended(site):
    text = pump(1).to_csv(index=False)
    write("pump/2.csv", text[:-3])
    run()
    assert kept(PUMP / "history")["readings"].iloc[-1] == 2
    write("pump/2.csv", text)
    run()
    assert kept(PUMP / "history")["readings"].iloc[-1] == 3


def test_an_unreadable_file_stops_no_other_file_or_asset(site):
    write("pump/2.csv", "not,an\nexport,at all\n")
    write("pump/3.csv", with_fault(pump(1), "bearing", TRAINING_DAYS + 0.5, 100, 10))
    write("fan/2.csv", shaking_fan())
    said = run("-q", status=1).err
    assert all(words in said for words in ("pump: alert", "bearing high", "fan: alert", "2.csv has no time column"))
    assert list(standing("--fail-on-alert", status=3).query("asset == 'pump'")["state"]) == ["failed", "alert"]
    assert "2.csv" in (PUMP / "report.html").read_text("utf-8") and "2.csv" in run("-q", status=1).err
    Path("pump/2.csv").unlink()
    run(status=4)
    assert "failed" not in set(standing()["state"]) and "2.csv" not in (PUMP / "report.html").read_text("utf-8")


def test_another_assets_export_is_refused(site):
    write("pump/2.csv", fan(1))
    assert says(run(status=1).err, ".csv", "sensors", "--rename")
    assert "shake__mean" not in kept(PUMP / "history")


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('[assets.belt]\ninput = "fan"\nlimt = "shake>4"', ["belt", 'no option "limt"', '"limit"']),
        ('[assets.belt]\ninput = "fan"\nstate = "s"', ["belt", 'no option "state"']),
        ('[assets.belt]\ninput = "belt/*.csv"', ["belt: ", '"belt/*.csv" matches no file']),
        ("[assets.belt]", ["belt: ", "names no exports"]),
        ('[assets.belt]\ninput = "fan"\nevents = "lost.csv"', ["belt: ", '"lost.csv" matches no file']),
        ('[assets.belt]\ninput = "fan"\nlimit = "heat>4"', ["belt: ", "heat"]),
        ('[assets."../belt"]\ninput = "fan"', ["../belt: ", "no safe folder name"]),
        ('[assets."index.html"]\ninput = "fan"', ["index.html: ", "no safe folder name"]),
        ('[assets.Pump]\ninput = "fan"', ["Pump: ", "only in case"]),
    ],
)
def test_a_slip_in_one_assets_table_is_told_and_stops_no_other(site, table, words):
    write_site(more=table)
    write("fan/2.csv", shaking_fan())
    before, checked = contents(), run("--check", "-q", status=1)
    assert contents() == before and "pump: 1 file, 3 sensors" in checked.out
    said = run("-q", status=1).err
    assert all(one in text for one in words for text in (said, checked.err)) and "fan: alert" in said
    assert not Path("belt").exists()


def test_slips_of_the_whole_site(site):
    assert says(refusal("run", "site.toml", "pumps", status=2), '"pumps"', '"pump"')
    write_site(top='windw = "1h"')
    assert 'no option "windw"' in refusal("run", "site.toml", status=2)
    write_site(top='folder = "."')
    assert "for puad alone" in refusal("run", "site.toml", status=2)
    write("site.toml", 'window = "1h"')
    assert "has no asset" in refusal("run", "site.toml", status=2)


def test_only_the_named_asset_is_run_and_paths_start_from_the_file(site, monkeypatch):
    write("pump/2.csv", pump(1))
    write("fan/2.csv", fan(1))
    before = contents(FAN)
    monkeypatch.chdir("pump")
    puad("run", "../site.toml", "pump")
    monkeypatch.chdir("..")
    assert contents(FAN) == before and kept(PUMP / "scores")["end"].max() == at(LATER) - pd.Timedelta(GRID[0])


def test_a_second_run_does_nothing(site):
    write("fan/2.csv", shaking_fan())
    before = contents()
    with locked(Path("site-assets/run")):
        assert says(refusal("run", "site.toml"), "in use", "again")
    assert contents() == before


def test_an_update_goes_on_without_the_exports_and_takes_in_a_new_sensor(site):
    write_site(top='retrain = "3d"')
    model = (PUMP / "model.puad").read_bytes()
    Path("pump/1.csv").unlink()
    write("pump/now.csv", plant(2).drop(columns="flow"))
    assert '"power" new' in run("pump", "-q").err
    assert (PUMP / "model.puad").read_bytes() == model
    write("pump/now.csv", plant(2, TRAINING_DAYS + 2, seed=5).drop(columns="flow"))
    assert "Its model is replaced" in run("pump").err
    updated = pumacli.load_model(PUMP / "model.puad")
    assert "power" in updated.sensors and updated.training.period.startswith(str(at(0)))
    assert (PUMP / "model.previous.puad").read_bytes() == model
    Path("pump/now.csv").unlink()
    (PUMP / "report.html").unlink()
    assert "Trained" not in run("pump", status=4).err and "bearing" in (PUMP / "report.html").read_text("utf-8")


def test_the_other_commands_open_an_assets_files(site):
    write("pump/2.csv", with_fault(plant(2).drop(columns="flow"), "bearing", LATER, 3, 8))
    run("pump")
    rescored = puad("score", PUMP / "model.puad", PUMP / "history").frame[:-1]
    assert rescored["instance_prob"].to_numpy() == pytest.approx(kept(PUMP / "scores")["instance_prob"].to_numpy())
    puad("train", PUMP / "history", "-o", "own.puad")
    assert "power__mean" in pumacli.load_model("own.puad").features
    write("truth.csv", log_of([LATER], 3))
    for judged in ("scores", "alerts.csv"):
        assert puad("eval", PUMP / judged, "--truth", "truth.csv", "--json").json["event"]["caught"] == 1
    assert list(puad("status", PUMP / "score.state").frame["state"]) == ["ok"]


def test_a_changed_option_is_in_effect_at_once_and_so_is_its_removal(site):
    write_site(pump='limit = "load>200"')
    write("pump/2.csv", with_fault(pump(1), "load", TRAINING_DAYS + 0.5, 2, 300))
    assert "limit load>200 crossed" in run("-q").err
    write_site()
    run(status=4)
    assert not pumacli.load_model(PUMP / "model.puad").limits


def test_a_changed_way_of_reading_mends_the_history():
    one_asset()
    write("pump/1.csv", with_fault(pump(1, 0), "load", 0.5, 1, lambda load: -1))
    run()
    assert kept(PUMP / "history")["load__min"].min() == -1
    one_asset('na = "-1"')
    run()
    assert kept(PUMP / "history")["load__min"].min() > 0


def test_another_grid_is_refused(site):
    write_site(pump='window = "1h"')
    assert says(run(status=1).err, "history", "30min", "1h", "move")


def test_a_column_that_goes_is_a_sick_sensor_and_the_others_stay_watched(site):
    write("pump/2.csv", with_fault(pump(1), "bearing", TRAINING_DAYS + 0.5, 100, 10).drop(columns="vibration"))
    run()
    rows = standing().query("asset == 'pump'")
    assert set(zip(rows["sensor"], rows["kind"], strict=True)) == {("vibration", "missing"), ("bearing", "fault")}


def test_a_row_counter_in_a_short_export_is_no_new_sensor():
    one_asset()
    readings = pump(1, 0).assign(n=np.arange(144))
    for rows in (readings[:140], readings[140:]):
        write("pump/now.csv", rows)
        run()
    assert "n__mean" not in kept(PUMP / "history")


def test_one_mistyped_date_does_not_move_the_asset_on(site):
    write("pump/2.csv", pd.concat([pump(1), pump(1, first=60)[:1]]))
    assert "long after all others" in run("pump", "-q").err
    write("pump/3.csv", with_fault(pump(1, LATER), "bearing", LATER + 0.5, 100, 10))
    assert "bearing high" in run("pump", "-q").err and kept(PUMP / "history")["end"].max() == at(LATER + 1)


def test_a_feed_that_is_back_row_by_row_loses_none(site):
    for row in range(3):
        write("pump/now.csv", pump(1, first=20)[row : row + 1])
        run("pump", status=(0, 4))
    assert kept(PUMP / "history")[["start", "readings"]].iloc[-1].tolist() == [at(20), 3]


def test_what_stands_at_the_first_run_is_told_and_what_has_ended_is_not():
    one_asset('events = "log.csv"')
    write("log.csv", log_of([5], 2))
    past = with_fault(pump(TRAINING_DAYS, 0, 0), "bearing", 5, 2, 20)
    write("pump/1.csv", with_fault(past, "vibration", TRAINING_DAYS - 0.125, 100, 5))
    said = run("-q").err
    assert "vibration" in said and "bearing high" not in said
    assert "bearing high" in (PUMP / "alerts.csv").read_text("utf-8") and "bearing high" in (
        PUMP / "report.html"
    ).read_text("utf-8")


def test_a_run_that_is_killed_at_any_step_loses_and_doubles_nothing(site, monkeypatch):
    write("fan/2.csv", shaking_fan(days=2, hours=3))
    shutil.copytree("site-assets", "before")
    steps = []

    def die_at(number):
        def sync_folder(folder):
            steps.append(folder)
            if len(steps) == number:
                raise KeyboardInterrupt

        steps.clear()
        for module in (atomic, journal):
            monkeypatch.setattr(module, "sync_folder", sync_folder)

    die_at(None)
    run("fan")
    whole = {path: content for path, content in contents(FAN.parent).items() if path.suffix == ".parquet"}
    alerts = (FAN / "alerts.csv").read_text("utf-8")
    assert len(steps) > 8
    for number in range(1, len(steps) + 1):
        shutil.rmtree("site-assets")
        shutil.copytree("before", "site-assets")
        die_at(number)
        said = run("fan", "-q", status=130).err
        said += run("fan", "-q", status=(0, 4)).err
        assert said.count("shake high") == 1 and (FAN / "alerts.csv").read_text("utf-8") == alerts, number
        assert all(path.read_bytes() == content for path, content in whole.items()), number


@pytest.mark.cluster
def test_workers_give_what_one_process_does(site):
    write("pump/2.csv", pump(1))
    write("fan/2.csv", shaking_fan(hours=3))
    shutil.copytree("site-assets", "before")
    alone = run("-q").err, (FAN / "alerts.csv").read_text("utf-8"), standing().to_csv()
    shutil.rmtree("site-assets")
    shutil.copytree("before", "site-assets")
    assert (run("-q", "--jobs", 2).err, (FAN / "alerts.csv").read_text("utf-8"), standing().to_csv()) == alone


def test_the_page_lists_the_worst_first_and_links_each_report(site):
    write_site(more='[assets."<b>"]\ninput = "fan"')
    write("fan/2.csv", shaking_fan())
    write("pump/2.csv", pump(1))
    run(status=1)
    page = Path("site-assets/index.html").read_text("utf-8")
    assert "2 of 3 assets" in page and "<b>" not in page
    assert page.index("<td>&lt;b&gt;") < page.index('href="fan/report.html"') < page.index('href="pump/report.html"')
    [row] = pumacli.status(config="site.toml").query("asset == 'fan'").itertuples()
    assert row.id in page and row.id in (FAN / "report.html").read_text("utf-8")


def test_train_says_that_unlike_machines_are_no_fleet():
    write("pump/1.csv", pump(3))
    write("fan/1.csv", fan(3))
    command = [
        "train",
        "pump",
        "fan",
        "--entity",
        ":folder",
        "--window",
        GRID[0],
        "--bag",
        GRID[1],
        "-o",
        "m.puad",
        "-q",
    ]
    assert all(
        words in puad(*command).err for words in ("not a fleet", '"fan" has no readings of "bearing"', "puad run")
    )
    write("fan/1.csv", pump(3, seed=2))
    assert "not a fleet" not in puad(*command).err
