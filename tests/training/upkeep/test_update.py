"""`train --update`."""

import errno
import multiprocessing
import os
import signal
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from plants import GRID, at, during, log_of, model_of, plant, windows_in, with_fault
from support import DATA, QUICK, puad, pump_readings, refusal, says, write

import pumacli
from pumacli.commands.inherited import training_options
from pumacli.commands.options import TrainCommand
from pumacli.core.options import build
from pumacli.methods.registry import METHODS
from pumacli.training.upkeep.comparison import AlertMetrics


@cache
def _months(days):
    return pd.concat([plant(14, first=0, seed=0), plant(days - 14, seed=1)], ignore_index=True)


def until(days):
    """Begins with what `model_of` was trained on."""
    return _months(days).copy()


@pytest.fixture
def first():
    pumacli.save_model(model_of(), "m.puad")
    return Path("m.puad").read_bytes()


def updated(frame, *options):
    return puad("train", write("all.csv", frame), "-o", "m.puad", "--update", *options).err


def alerting_share(frame):
    return pumacli.score("m.puad", frame)["alert"].mean()


def test_a_model_that_is_no_worse_takes_over_and_the_old_one_stays_beside_it(first):
    Path("m.puad").chmod(0o600)
    said = updated(until(28))
    assert "m.puad is replaced" in said.splitlines()[0] and "which neither has seen" in said and "warning" not in said
    assert Path("m.previous.puad").read_bytes() == first and Path("m.previous.puad").stat().st_mode & 0o77 == 0
    assert pumacli.load_model("m.puad").training.instances > 1.9 * model_of().training.instances


def test_a_model_that_misses_logged_faults_does_not(first):
    frame, days = until(28), [24, 25.5, 27]
    for day in days:
        frame = with_fault(frame, "vibration", day, 1, 2)
    said = updated(frame, "--events", write("log.csv", log_of(days, 1)), "--context", "vibration", "--quiet")
    assert "m.puad stays as it is" in said and "caught 0 of 3" in said and "caught 3 of 3" in said
    assert Path("m.puad").read_bytes() == first and not Path("m.previous.puad").exists()


def test_a_model_that_floods_does_not_and_the_first_line_says_so(first):
    leading, *others = updated(until(28).drop(columns="power"), "--alerts-per-week", 40).splitlines()
    assert "m.puad stays as it is: the new model" in leading and any("without new readings" in line for line in others)


def test_luck_alone_keeps_no_model_back():
    quiet = AlertMetrics(faults=2, caught=2, dismissed=0, unanswered=0, needless_bags=0)
    assert not AlertMetrics(2, 2, 1, 1, 1).shortcoming(quiet) and "needlessly" in AlertMetrics(
        2, 2, 0, 0, 40
    ).shortcoming(quiet)


def test_no_quiet_makes_up_for_a_missed_fault():
    assert "fewer faults" in AlertMetrics(13, 11, 0, 0, 0).shortcoming(AlertMetrics(13, 12, 9, 30, 50))


def leaking(frame):
    return with_fault(frame, "flow", 16, 24 * 200, 12)


def test_a_standing_fault_outlasts_updates_until_the_mark_that_is_asked_for(first):
    later = leaking(plant(0.5, first=40, seed=2))
    for days in (28, 40):
        said = updated(leaking(until(days)))
        assert "is replaced" in said and alerting_share(later) > 0.9
    assert says(said, '"flow"', str(at(16)), "--healthy") and says(said, "longest", str(at(16)))
    write("fine.csv", "start,end\n" + said.split('add "')[1].split('"')[0] + "\n")
    assert "warning" not in updated(leaking(until(40)), "--healthy", "fine.csv")
    assert alerting_share(later) < 0.1


@pytest.mark.parametrize(("answer", "goes_on_alerting"), [("yes", True), ("no", False)])
def test_the_answer_to_its_alert_speaks_for_all_of_a_standing_fault(first, answer, goes_on_alerting):
    alerts = pumacli.score("m.puad", leaking(until(40)), level="alert")
    updated(leaking(until(40)), "--events", write("marks.csv", alerts.assign(fault=answer)))
    assert (alerting_share(leaking(plant(0.5, first=40, seed=2))) > 0.5) == goes_on_alerting


def test_drift_that_nobody_answers_is_learned_in_the_end(first):
    assert says(updated(leaking(until(110))), "flow", "counts as normal")
    assert alerting_share(leaking(plant(0.5, first=110, seed=2))) < 0.1


def test_nothing_but_a_standing_fault_makes_no_model(first):
    said = updated(leaking(plant(20, first=17)))
    assert "too little of all.csv" in said and "--healthy" in said and Path("m.puad").read_bytes() == first


def test_settings_are_taken_over_and_what_is_typed_wins():
    own = {"seed": 3, "prior": 0.05, "alerts_per_week": 2.0, "watch": "flow:high", "context": "load"}
    reading = {"window": "20min", "bag": "8h", "offset": "-2h", "drop": "power", "off": "load<21", "counters": "none"}
    old = pumacli.train(write("first.csv", until(15)), **own, **reading, output="m.puad")
    updated(until(16), "--seed", 4)
    new = pumacli.load_model("m.puad")
    assert new.recipe == old.recipe and new.training.options == old.training.options
    assert (new.training.seed, new.training.prior) == (4, 0.05)


@pytest.mark.parametrize("method", METHODS)
def test_each_methods_settings_survive_the_file(method):
    settings = build(TrainCommand, {"method": method, "settings": QUICK.get(method, {})}).training.method_settings()
    record = pumacli.load_model(DATA / "v2" / "novelty.puad").training
    stored = msgspec.json.decode(msgspec.json.encode(asdict(settings)))
    model = replace(model_of(), training=msgspec.structs.replace(record, method=method, settings=stored))
    assert build(TrainCommand, training_options(model, None)).training.method_settings() == settings


def test_auto_learns_from_flags_once_there_are_some(first):
    assert model_of().training.method == "novelty"
    updated(with_fault(until(28), "vibration", 20, 1, 2), "--events", write("log.csv", log_of([20], 1)))
    assert pumacli.load_model("m.puad").training.method == "auto"
    assert says(updated(until(28)), "stays", "--events")
    assert pumacli.load_model("m.puad").training.method == "auto"


def test_a_model_of_format_1_is_updated():
    write("m.puad", (DATA / "v1" / "novelty.puad").read_bytes())
    assert "is replaced" in updated(pump_readings(6000, start="2025-03-01"), "--method", "novelty")
    assert pumacli.load_model("m.puad").format > 1 and pumacli.load_model("m.previous.puad").format == 1


def test_what_cannot_be_an_update_is_refused(first):
    readings = write("all.csv", until(15))
    assert "without --update" in refusal("train", readings, "-o", "other.puad", "--update")
    assert "Bag it alike" in refusal("train", readings, "-o", "m.puad", "--update", "--window", "1h")
    others = write("others.csv", until(15).rename(columns=lambda name: name if name == "timestamp" else f"x{name}"))
    assert "other sensors" in refusal("train", others, "-o", "m.puad", "--update")
    assert Path("m.puad").read_bytes() == first


def update_until_killed(readings, step):
    """In a fork. It dies at that call, counted from 0, of those that put a file on the disk."""
    steps = iter(range(step, -1, -1))

    def fatal(call):
        return lambda *given: call(*given) if next(steps) else os.kill(os.getpid(), signal.SIGKILL)

    os.fsync, os.replace = fatal(os.fsync), fatal(os.replace)
    pumacli.train(readings, output="m.puad", update=True)


def test_a_kill_at_any_step_of_writing_leaves_a_whole_model():
    readings, outcomes = until(15), []
    pumacli.train(until(15)[:1000], "ecod", window=GRID[0], bag=GRID[1], output="first.puad")
    first = Path("first.puad").read_bytes()
    for step in range(20):
        write("m.puad", first)
        process = multiprocessing.get_context("fork").Process(target=update_until_killed, args=(readings, step))
        process.start()
        process.join()
        status = process.exitcode
        outcomes.append(pumacli.load_model("m.puad").training.instances)
        assert first in (Path(name).read_bytes() for name in ("m.puad", "m.previous.puad"))
        if status != -signal.SIGKILL:
            break
    assert status == 0 and len(outcomes) > 4 and outcomes[0] < outcomes[-1]


def test_a_new_sensor_joins_and_a_retired_one_leaves_without_a_new_state(first):
    frame = until(30)
    frame["oil"] = np.where(frame["timestamp"] >= at(18), np.random.default_rng(0).normal(45, 1, len(frame)), np.nan)
    frame.loc[frame["timestamp"] >= at(14), "power"] = np.nan
    frame = with_fault(frame, "oil", 29, 2, 20)
    scoring = ("--state", "state", "--adopt", "--without", "power", "--quiet")
    earlier = frame[frame["timestamp"] < at(28)]
    before = puad("score", "m.puad", write("feed.csv", earlier), *scoring).frame
    said = updated(earlier)
    assert '"oil" new' in said and '"power" without new readings' in said
    run = puad("score", "m.puad", write("feed.csv", frame.drop(columns="power")), *scoring)
    assert len(before) + len(run.frame) == 30 * 48 - 1
    assert len(run.err.splitlines()) == 1 and "oil high" in run.err
    updated(earlier)
    assert "power" not in pumacli.load_model("m.puad").sensors


@pytest.mark.parametrize("change", [8, lambda readings: 1.8 * readings + 32], ids=["an offset", "another unit"])
def test_a_recalibrated_sensor_gets_a_new_normal_and_the_others_keep_theirs(first, change):
    frame = with_fault(until(26), "bearing", 20.4, 24 * 10, change)
    scale = frame["bearing"][-100:].std() / until(26)["bearing"][-100:].std()
    frame = with_fault(with_fault(frame, "bearing", 24.5, 2, 6 * scale), "flow", 25, 2, 12)
    earlier, scoring = frame[frame["timestamp"] < at(22)], {"state": "state", "adopt": True, "level": "alert"}
    assert len(pumacli.score("m.puad", earlier, **scoring, announce="start"))
    said = updated(earlier, "--recalibrated", f"bearing={at(20).date()}")
    assert "is replaced" in said and "warning" not in said
    for options in (
        {"level": "alert"},
        scoring | {"announce": "start"},
    ):  # with the old scale in the file, or the state
        alerts = pumacli.score("m.puad", frame, **options)
        alerts = alerts[(alerts["peak_prob"] > 0.9) | (alerts["windows"] > 2)]
        assert alerts["start"].tolist() == [at(24.5), at(25)]
        assert "bearing high" in alerts["sensors"].iloc[0] and "flow high" in alerts["sensors"].iloc[1]
    updated(frame)
    assert windows_in(pumacli.score("m.puad", frame), 10, 24)["alert"].sum() == 0


def test_a_recalibration_concerns_one_machine():
    fleet = pd.concat(plant(14, first=0, seed=seed).assign(unit=name) for seed, name in enumerate("AB"))
    fleet.loc[(fleet["unit"] == "B") & (fleet["timestamp"] >= at(10.5)), "bearing"] += 8
    options = {"window": GRID[0], "bag": GRID[1], "entity": "unit"}
    [step] = pumacli.train(fleet, "ecod", recalibrated=f"bearing={at(10.5)}@B", **options).recalibrations
    assert (step.machine, step.gain, step.offset) == ("B", 1, pytest.approx(8, abs=0.2))
    problems = {
        "bearing=2025-02-13": "names no machine",
        "bearing=2025-02-13@C": 'machine "C"',
        "bearing=13.2.2025@B": "is not like",
        "baring=2025-02-13@B": "matches no sensor",
        "bearing=2025-02-16@B": "too few for a new normal",
    }
    for text, words in problems.items():
        with pytest.raises(pumacli.PuadError, match=words):
            pumacli.train(fleet, "ecod", recalibrated=text, **options)


def test_a_fault_that_began_during_another_is_not_learned_and_each_is_named(first):
    both = leaking(with_fault(until(34), "vibration", 15.8, 24, 3))
    assert '"flow": unlike training' in updated(both)
    assert alerting_share(leaking(plant(0.5, first=34, seed=2))) > 0.9
    write("m.puad", first)
    assert '"flow", "vibration": unlike' in updated(leaking(with_fault(until(34), "vibration", 16, 1000, 3)))


def test_a_new_machine_is_learned_at_its_own_level():
    def fleet(days, names):
        frame = pd.concat(plant(days, first=0, seed=seed).assign(unit=name) for seed, name in enumerate(names))
        return frame.assign(vibration=frame["vibration"] + 2 * (frame["unit"] == "C"))

    pumacli.train(fleet(7, "AB"), window=GRID[0], bag=GRID[1], entity="unit", output="m.puad")
    assert "warning" not in updated(fleet(14, "ABC"))
    assert pumacli.load_model("m.puad").machines == ["A", "B", "C"]


def test_a_stored_recalibration_can_be_withdrawn_and_goes_with_its_sensor():
    def recalibrated():
        return pumacli.load_model("m.puad").training.options.recalibrated

    pumacli.train(until(15), window=GRID[0], bag=GRID[1], recalibrated="flow=2025-02-08", output="m.puad")
    updated(until(15), "--recalibrated", "none,flow=2025-02-09")
    updated(until(15), "--recalibrated", "power=2025-02-10")
    assert recalibrated() == ("flow=2025-02-09", "power=2025-02-10")
    assert "is replaced" in updated(until(20), "--drop", "flow") and recalibrated() == ("power=2025-02-10",)


def test_marks_must_come_again_and_a_log_may_age_out():
    log = write("log.csv", log_of([3, 5], 1).assign(fault=["yes", "no"]))
    pumacli.train(until(15), "ecod", window=GRID[0], bag=GRID[1], events=log, output="m.puad")
    assert "learned from healthy marks" in updated(until(20), "--events", write("flags.csv", log_of([3], 1)))
    assert "is replaced" in updated(until(28)[1440:], "--events", log)


def with_log(days=(3, 5)):
    """Trains m.puad on two weeks, with a log and a dismissal."""
    write("log.csv", log_of(days, 1))
    write("marks.csv", log_of([7, 9], 1).assign(fault="no"))
    pumacli.train(until(15), "ecod", window=GRID[0], bag=GRID[1], events=["log.csv", "marks.csv"], output="m.puad")
    return Path("m.puad").read_bytes()


@pytest.mark.parametrize("skipped_days", [0, 1, 10])
def test_a_forgotten_log_keeps_the_model(skipped_days):
    before = with_log()
    said = updated(until(28)[skipped_days * 144 :], "--quiet")
    assert "stays as it is" in said and "--events" in said and Path("m.puad").read_bytes() == before


def test_days_do_not_replace_weeks(first):
    said = updated(until(18)[14 * 144 :], "--quiet")
    assert says(said, 672, "all.csv", 192) and Path("m.puad").read_bytes() == first


def test_marks_outside_the_data_are_not_asked_for():
    with_log()
    said = updated(
        pd.concat([until(28)[: 6 * 144], until(28)[10 * 144 :]]), "--events", "log.csv", "--events", "marks.csv"
    )
    assert "is replaced" in said and not [line for line in said.splitlines() if "warning" in line and "mark" in line]


@pytest.mark.parametrize(("shortened", "words"), [("log.csv", "1 logged fault"), ("marks.csv", "1 healthy mark")])
def test_what_is_dropped_from_a_log_gets_a_warning(shortened, words):
    with_log()
    dropped = pd.read_csv(shortened)
    write(shortened, dropped[1:])
    said = updated(until(16), "--events", "log.csv", "--events", "marks.csv", "--quiet")
    assert says(said, "warning", words, dropped["start"][0][:10])


@pytest.mark.parametrize(
    ("answers", "log", "words"), [("", "log.csv", "healthy marks"), (["no", "yes"], "marks.csv", "logged faults")]
)
def test_blank_answers_are_no_marks_and_answers_are_no_log(answers, log, words):
    before = with_log()
    write("marks.csv", log_of([7, 3], 1).assign(reason="", fault=answers))
    said = updated(until(28), "--events", log, "--events", "marks.csv")
    assert says(said, "stays", words, "--events") and Path("m.puad").read_bytes() == before


def test_a_changed_answer_is_not_a_dropped_one():
    with_log()
    write("marks.csv", log_of([7, 9], 1).assign(fault="yes"))
    assert "healthy mark" not in updated(until(16), "--events", "log.csv", "--events", "marks.csv")


@pytest.mark.parametrize("unwritable", ["m.puad", "m.previous.puad", "hidden.csv"])
def test_an_update_that_cannot_write_changes_no_file(first, unwritable, monkeypatch):
    write("m.previous.puad", b"older still")
    readings, real = write("all.csv", until(15)), Path.open

    def opened(path, *given, **options):
        if path.name.startswith(f".{unwritable}."):
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        return real(path, *given, **options)

    monkeypatch.setattr(Path, "open", opened)
    said = puad("train", readings, "-o", "m.puad", "--update", "--hidden-positives", "hidden.csv", status=1).err
    assert f"{unwritable}: No space" in said and "is replaced" not in said
    assert (Path("m.puad").read_bytes(), Path("m.previous.puad").read_bytes()) == (first, b"older still")
    assert sorted(path.name for path in Path().iterdir()) == ["all.csv", "m.previous.puad", "m.puad"]


NAMING_POWER = {
    "watch": "power:high,flow",
    "context": "power",
    "limit": "power>900",
    "tolerance": "power=5",
    "off": "power<0 or load<0",
    "columns": "power,flow,load",
    "angles": "power",
    "counters": "power",
}


@pytest.mark.parametrize("option", NAMING_POWER)
def test_a_setting_leaves_with_its_sensor(option):
    days = until(14)[: 4 * 144]
    pumacli.train(days[: 3 * 144], window=GRID[0], bag=GRID[1], output="m.puad", **{option: NAMING_POWER[option]})
    assert "is replaced" in updated(days.drop(columns="power"))
    model = pumacli.load_model("m.puad")
    assert "power" not in repr((model.recipe, msgspec.structs.replace(model.training.options, retired=())))
    assert ("flow" in model.training.options.watch, model.recipe.off) == (
        option == "watch",
        (option == "off" and "load<0") or None,
    )
    assert "is replaced" in updated(days.drop(columns="power"), f"--{option}", NAMING_POWER[option])


def test_settings_leave_with_a_sensor_that_has_fallen_silent():
    named = {option: NAMING_POWER[option] for option in ("watch", "limit", "tolerance", "off", "columns")}
    pumacli.train(until(14)[: 8 * 144], window=GRID[0], bag=GRID[1], output="m.puad", **named)
    assert "is replaced" in updated(with_fault(until(15), "power", 8, 1000, np.nan))
    model = pumacli.load_model("m.puad")
    assert "power" not in repr((model.recipe, msgspec.structs.replace(model.training.options, retired=())))


def test_a_typed_name_that_matches_nothing_is_still_refused(first):
    assert "matches no sensor" in refusal(
        "train", write("all.csv", until(15)), "-o", "m.puad", "--update", "--watch", "flo"
    )


def test_gaps_in_its_readings_make_no_more_faults_of_one(first):
    frame = with_fault(until(28), "vibration", 25, 48, 2)
    frame = frame[~(during(frame, 25.3, 9) | during(frame, 26.3, 9))]
    assert "caught 1 of 1 logged fault" in updated(frame, "--events", write("log.csv", log_of([25], 48)))
    assert pumacli.load_model("m.puad").training.episodes == 1


def test_a_machine_that_has_left_raises_no_question():
    def fleet(days):
        return pd.concat(until(days).assign(unit=name) for name in "AB")

    pumacli.train(fleet(15), window=GRID[0], bag=GRID[1], entity="unit", output="m.puad")
    frame = fleet(28)
    frame = pd.concat([frame[frame["unit"] == "A"], leaking(frame[frame["unit"] == "B"])[: 20 * 144]])
    assert "unlike training" not in updated(frame)


def creeping(days, rate):
    frame = until(days)
    return frame.assign(vibration=frame["vibration"] + rate * np.maximum(np.arange(len(frame)) / 144 - 14, 0))


def test_no_update_learns_a_finding_that_still_grows(first):
    """Neither a little more each time, nor after the 90 days for which any other may wait."""
    ends = []
    for days in (44, 74, 134):
        said = updated(creeping(days, 0.02))
        ends.append(pumacli.load_model("m.puad").training.period.split(" to ")[1])
    assert len(set(ends)) == 1 and ends[0] < str(at(30)) and "while it grows" in said
