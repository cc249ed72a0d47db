"""The Python API, and its agreement with the command line."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import CLEAN, GRID, SAMPLE, planted_bags, puad, pump_readings, with_faults, write
from typer.main import get_command

import pumacli
from pumacli.cli.main import app

SHELL_ONLY = {"quiet", "debug", "help_all", "as_json", "fail_on_alert"}
FUNCTIONS = {"bag": pumacli.bag, "train": pumacli.train, "score": pumacli.score, "eval": pumacli.cross_validate}


def same_bytes(first, second):
    return Path(first).read_bytes() == Path(second).read_bytes()


def test_the_api_takes_the_same_four_steps(pump_model):
    bags = pumacli.bag(pd.read_csv(SAMPLE / "history.csv.gz"), "30min", "4h", offset="6h", events=SAMPLE / "flags.csv")
    scores = pumacli.score(pumacli.train(bags), pd.read_csv(SAMPLE / "week.csv", index_col=0, parse_dates=True))
    expected = puad("score", pump_model, SAMPLE / "week.csv").frame
    assert list(scores["instance_prob"]) == pytest.approx(list(expected["instance_prob"]), abs=1e-6)
    assert 0.8 < pumacli.evaluate(scores, pd.read_csv(SAMPLE / "faults.csv"))["instance"]["roc_auc"] < 1
    assert pumacli.cross_validate(planted_bags(), ["ecod"], folds=2)["best"] == "ecod"


def test_the_api_takes_what_pandas_users_have():
    readings = pd.read_csv(CLEAN, index_col=0, parse_dates=True).tz_localize("Europe/Berlin")
    bags = pumacli.bag(readings, pd.Timedelta("5min"), 3, tz=readings.index.tz, columns="flow,pressure")
    expected = pumacli.bag(CLEAN, "5min", "15min", tz="Europe/Berlin", columns=["flow", "pressure"])
    pd.testing.assert_frame_equal(bags, expected)
    board = pumacli.cross_validate(planted_bags(), "ecod", folds=2, label_frequency=0.5)["leaderboard"]
    assert [(entry["method"], entry["label_frequency"]) for entry in board] == [("ecod", 0.5)]


@pytest.mark.parametrize("command", FUNCTIONS)
def test_every_flag_is_a_keyword(command):
    flags = {one.name for one in get_command(app).commands[command].params if one.param_type_name == "option"}
    functions = [FUNCTIONS[command], *([pumacli.backtest] if command == "eval" else [])]
    keywords = {keyword for function in functions for keyword in inspect.signature(function).parameters}
    assert flags - SHELL_ONLY - keywords <= {"check", "backtest"}  # which are functions


def test_check_is_the_survey():
    assert pumacli.check(CLEAN, tz="Europe/Berlin") == puad("bag", CLEAN, "--json", "--tz", "Europe/Berlin").json


@pytest.mark.parametrize(
    ("function", "arguments", "typed", "meant"),
    [
        ("bag", [CLEAN, "5min", 3], "entitiy", "entity"),
        ("train", [planted_bags(), "puma"], "prio", "prior"),
        ("train", [planted_bags(), "puma"], "stesp", "steps"),
        ("score", ["m.puad", CLEAN], "treshold", "threshold"),
        ("evaluate", ["s.csv"], "reveiw", "review"),
        ("cross_validate", [planted_bags(), "puma"], "fold", "folds"),
        ("cross_validate", [planted_bags(), "puma"], "stesp", "steps"),
    ],
)
def test_an_unknown_keyword_gets_the_closest(function, arguments, typed, meant):
    with pytest.raises(pumacli.PuadError, match=f'"{typed}". Closest match: "{meant}"'):
        getattr(pumacli, function)(*arguments, **{typed: 1})


def test_bag_reads_a_log_and_writes_as_the_command_does(capsys):
    log = write("log.csv", "raised,seen,fixed\n2025-03-18 00:01,2025-03-18 00:20,2025-03-18 00:25\n")
    readings = write("r.csv", pump_readings(60))
    options = {"events": log, "event_start": "seen", "event_end": "fixed", "all_events": True}
    assert list(pumacli.bag(readings, "5min", "15min", **options)["label"]) == [0] * 3 + [1] * 3 + [0] * 6
    assert capsys.readouterr().out == ""
    pumacli.bag(readings, "5min", "15min", output=Path("api.csv"), **options)
    puad(
        "bag",
        readings,
        *GRID,
        "--events",
        log,
        "--event-start=seen",
        "--event-end=fixed",
        "--all-events",
        "-o",
        "cli.csv",
    )
    assert same_bytes("api.csv", "cli.csv")
    with pytest.raises(pumacli.PuadError, match="also an input"):
        pumacli.bag(readings, "5min", "15min", output=readings)


def test_train_writes_as_the_command_does():
    table = write("t.csv", planted_bags())
    pumacli.train(table, "puma", steps=20, settings={"pooling": "max"}, output="api.puad", hidden_positives="api.csv")
    settings = "--set", "steps=20", "--set", "pooling=max"
    puad("train", table, "--method", "puma", *settings, "-o", "cli.puad", "--hidden-positives", "cli.csv")
    assert same_bytes("api.puad", "cli.puad") and same_bytes("api.csv", "cli.csv")


def test_score_goes_on_from_a_state(hour_model):
    readings = pump_readings(120)
    first = pumacli.score(hour_model, readings[:50], state="s.state", output="all.csv", append=True)
    rest = pumacli.score(hour_model, readings, state="s.state", output="all.csv", append=True, flush=True)
    whole = pumacli.score(hour_model, readings)["instance_prob"]
    assert [*first["instance_prob"], *rest["instance_prob"]] == pytest.approx(list(whole))
    assert len(pd.read_csv("all.csv")) == len(whole)
    with pytest.raises(pumacli.DeadFeedError, match="no new reading") as error:
        pumacli.score(hour_model, readings, state="s.state")
    assert error.value.scores.empty


def test_stale_readings_raise_with_their_scores(hour_model):
    with pytest.raises(pumacli.DeadFeedError) as error:
        pumacli.score(hour_model, CLEAN, max_age=pd.Timedelta("1h"))
    pd.testing.assert_frame_equal(error.value.scores, pumacli.score(hour_model, CLEAN))


def test_score_writes_as_the_command_does(hour_model):
    readings = with_faults((100, 120, "flow", 200))
    alerts = pumacli.score(hour_model, readings, level="alert", bags_out="api.csv", report="api.html")
    run = puad("score", hour_model, readings, "--level", "alert", "--bags-out", "cli.csv")
    assert list(alerts["sensors"]) == list(run.frame["sensors"]) != []
    assert same_bytes("api.csv", "cli.csv") and "<tbody data-alert" in Path("api.html").read_text()


def test_cross_validate_takes_settings_and_writes_a_review():
    table = write("t.csv", planted_bags())
    figures = pumacli.cross_validate(table, "puma,ecod", folds=2, steps=20, device="cpu", review="api.csv")
    expected = puad(
        "eval", table, "--method=puma,ecod", "--folds=2", "--set=steps=20", "--review=cli.csv", "--json"
    ).json
    for entry in (*figures["leaderboard"], *expected["leaderboard"]):
        del entry["fit_seconds"]
    assert figures == expected and same_bytes("api.csv", "cli.csv")


@pytest.mark.parametrize(
    "call",
    [
        lambda: pumacli.train(planted_bags().drop(columns="label"), planted_bags()["label"]),
        lambda: pumacli.train(planted_bags().to_numpy()),
        lambda: pumacli.train(planted_bags(), seed="one"),
        lambda: pumacli.train(planted_bags().assign(a=1j)),
        lambda: pumacli.bag(pump_readings(30), "5min", 3, entity=7),
        lambda: pumacli.bag(pump_readings(30), "5min", 3, entity=["a", "b"]),
        lambda: pumacli.bag(pump_readings(30), 5, None),
        lambda: pumacli.score(None, pump_readings(30)),
        lambda: pumacli.score(pump_readings(30), "m.puad"),
        lambda: pumacli.save_model("m.puad", "m.puad"),
        lambda: pumacli.cross_validate(planted_bags(), planted_bags()["label"]),
        lambda: pumacli.evaluate(None),
    ],
)
def test_bad_input_raises_puad_error(call):
    with pytest.raises(pumacli.PuadError):
        call()


def test_a_model_prints_briefly(pump_model):
    assert re.fullmatch(r"<Model auto: \d sensors, 30min windows.{20,120}>", repr(pumacli.load_model(pump_model)))


def test_python_prints_nothing_until_logging_is_set_up(hour_model):
    score = f"pumacli.score({str(hour_model)!r}, {with_faults((40, 55, 'flow', -300))!r})"
    script = f"import logging, pumacli; {score}; print('then'); logging.basicConfig(); {score}"
    said = subprocess.check_output([sys.executable, "-uc", script], stderr=subprocess.STDOUT, text=True)
    assert said.startswith("then\nWARNING:pumacli:alert")


def test_dir_lists_the_public_names():
    assert {name for name in dir(pumacli) if not name.startswith("_")} == set(pumacli.__all__)
