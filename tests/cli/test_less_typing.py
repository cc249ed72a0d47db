"""`train` on raw readings, the suggested grid, and `--config`."""

from pathlib import Path

import pytest
from plants import GRID, log_of, model_of, plant, with_fault
from support import puad, refusal, write

import pumacli
from pumacli.core.clock.durations import DAY, HOUR, MINUTE, parse_duration
from pumacli.windows.bagging.suggestion import Sampling, suggest_grid


@pytest.fixture
def readings():
    return write("r.csv", with_fault(plant(4), "vibration", 16, 2, 2))


def test_raw_readings_give_the_model_of_the_route_through_bag(readings):
    options = ("--window", "30min", "--bag", "4h", "--drop", "power", "--events", write("log.csv", log_of([16], 2)))
    puad("bag", readings, *options, "-o", "bags.parquet")
    puad("train", "bags.parquet", "-o", "bagged.puad")
    puad("train", *options, "-o", "raw.puad", stdin=Path(readings).read_text())
    assert Path("raw.puad").read_bytes() == Path("bagged.puad").read_bytes()


@pytest.mark.parametrize(
    ("options", "grid"),
    [((), "10min --bag 4h"), (("--window", "45min"), "45min --bag 6h"), (("--bag", "1h"), "10min --bag 1h")],
)
def test_what_is_left_out_of_the_grid_is_suggested(readings, options, grid):
    assert (
        f"Took --window {grid}, as readings come every 10 min."
        in puad("train", readings, "--method", "ecod", "-o", "m.puad", *options).err
    )


def test_a_table_with_labels_is_still_taken_as_it_is(readings):
    table = write("own.csv", plant(1).assign(label=0))
    assert pumacli.train(table, "ecod").recipe is None
    puad("bag", readings, "--window", "1h", "--bag", "4h", "-o", "bags.csv")
    assert "--window has no effect" in puad("train", "bags.csv", "-o", "m.puad", "--window", "2h", "--method=ecod").err


@pytest.mark.parametrize("step", [MINUTE, 10 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR])
@pytest.mark.parametrize("days", [60, 365, 3000])
def test_the_suggested_grid_keeps_day_and_night_apart(step, days):
    window, bag = (parse_duration(one, "") for one in suggest_grid(Sampling(step, days * DAY, days * DAY))[:2])
    assert step <= window <= max(HOUR, 2 * step) and DAY % window == DAY % bag == bag % window == 0 and bag > window


def test_the_command_line_wins_over_a_section_and_that_over_the_top(readings):
    write("site.toml", 'window = "1h"\nbag = 8\nmethod = "ecod"\nseed = 1\n[train]\nseed = 2\nalerts-per-week = 3\n')
    for options, seed in (((), 2), (("--seed", 5), 5)):
        puad("train", readings, "-o", "m.puad", "--config", "site.toml", *options)
        model = pumacli.load_model("m.puad")
        assert (model.training.seed, model.training.method, model.training.options.alerts_per_week) == (seed, "ecod", 3)
    assert pumacli.bag(readings, config="site.toml").attrs == pumacli.bag(readings, "1h", "8h").attrs


def test_what_a_model_stores_wins_over_the_top_but_not_over_a_section(readings):
    pumacli.train(readings, "ecod", window=GRID[0], bag=GRID[1], tz="Asia/Tokyo", seed=3, output="m.puad")
    top = 'tz = "UTC"\nseed = 1\nwindow = "2h"\n'
    assert "+09:00" in puad("score", "m.puad", readings, "--config", write("site.toml", top)).out
    assert "+09:00" not in puad("score", "m.puad", readings, "--config", write("own.toml", '[score]\ntz = "UTC"')).out
    assert pumacli.train(readings, output="m.puad", update=True, config="site.toml").training.seed == 3


def test_one_file_serves_every_command_without_a_warning(readings):
    pumacli.save_model(model_of(), "m.puad")
    site = (
        'window = "30min"\r\nlead = "1h"\r\nmethod = "ecod"\r\nquiet = true\r\nfolds = 2\r\n[eval]\r\njson = true\r\n'
    )
    config = ("--config", write("site.toml", site, encoding="utf-8-sig"))
    assert puad("score", "m.puad", write("calm.csv", plant(1)), *config).err == ""
    scores = puad("score", "m.puad", readings).out
    assert puad("eval", "--truth", write("log.csv", log_of([16], 2)), *config, stdin=scores).json["event"]["caught"]
    assert "novelty" in puad("info", "m.puad", *config).out
    puad("score", "m.puad", readings, "--config", write("s.toml", "fail-on-alert = true\noutput = 's.csv'"), status=3)
    assert Path("s.csv").read_text() == scores


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('windw = "1h"', 'no option "windw". Closest match: "window"'),
        ('[score]\nwindow = "1h"', '[score]: there is no option "window"'),
        ("[scroe]\nappend = true", 'Closest match: "score"'),
        ("window = 1h", "is not TOML"),
        ('append = "no"', "true or false"),
        ('seed = "one"', "whole number"),
    ],
)
def test_a_slip_in_the_file_is_named(readings, content, words):
    error = refusal("bag", readings, "--config", write("site.toml", content), status=2)
    assert "site.toml" in error and words in error


@pytest.mark.parametrize("line", ['output = "a\\u0000.csv"', 'events = ["a\\u0000.csv"]', 'tz = "UTC\\u0000"'])
def test_a_nul_in_a_config_is_refused_by_its_key(line):
    error = refusal("bag", "r.csv", "--config", write("site.toml", line), status=2)
    assert f"site.toml: {line.split()[0]} holds a NUL" in error
