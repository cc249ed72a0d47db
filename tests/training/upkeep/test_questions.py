"""`train --ask` and `eval --review`, and what the answers teach."""

import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from plants import GRID, at, log_of, plant, windows_in, with_fault
from sharing import shared_files
from support import planted_bags, puad, refusal, says, write

import pumacli
from pumacli.methods.monitors.questions import choose_questions

OPTIONS = "--window", GRID[0], "--bag", GRID[1], "-o", "m.puad"
LEAK_HOURS = 3
PAST_LEAKS, LATER_LEAKS = np.arange(2, 42, 4.0), np.arange(46, 62, 4.0)


def eventful(days, first, seed, leaks):
    """Small leaks at night are the faults. The larger jolts of vibration, of any size and either way, are harmless."""
    frame, rng = plant(days, first, seed), np.random.default_rng(seed)
    for day in leaks:
        frame = with_fault(frame, "flow", day, LEAK_HOURS, 1.6)
        for later in (1.5, 2.7):
            frame = with_fault(frame, "vibration", day + later, 1, rng.choice([-1, 1]) * rng.uniform(0.2, 0.35))
    return frame


@cache
def past():
    return eventful(44, 0, 0, PAST_LEAKS)


def read(name):
    return pd.read_csv(name, parse_dates=["start", "end"])


def truthful(questions):
    leaks = log_of(PAST_LEAKS, LEAK_HOURS)
    met = [((leaks["start"] < row.end) & (leaks["end"] > row.start)).any() for row in questions.itertuples()]
    return questions.assign(fault=np.where(met, "yes", "no"))


@shared_files
def first_round(folder):
    readings = write(folder / "past.csv", past())
    puad("train", readings, *OPTIONS[:-1], folder / "m.puad", "--ask", folder / "questions.csv")


@pytest.fixture
def asked():
    """past.csv, the model that has no answers yet, and its questions."""
    shutil.copytree(first_round(), Path.cwd(), dirs_exist_ok=True)


def leaks_caught(model):
    scores = pumacli.score(model, eventful(20, 44, 1, LATER_LEAKS))
    return sum(windows_in(scores, day, LEAK_HOURS + 1)["alert_id"].notna().any() for day in LATER_LEAKS)


def test_ten_questions_need_no_log_and_spread_over_the_sensors(asked):
    questions = read("questions.csv")
    assert list(questions) == ["start", "end", "reason", "fault"] and len(questions) == 10
    assert questions["fault"].isna().all() and (questions["end"] - questions["start"] <= pd.Timedelta(GRID[1])).all()
    assert questions["reason"].str.split().str[0].nunique() >= 3
    with_questions = Path("m.puad").read_bytes()
    puad("train", "past.csv", *OPTIONS)
    assert Path("m.puad").read_bytes() == with_questions


def test_two_rounds_teach_what_a_fault_looks_like(asked):
    untaught, train = pumacli.load_model("m.puad"), ["train", "past.csv", *OPTIONS]
    train += ["--events", write("first.csv", truthful(read("questions.csv")))]
    puad(*train, "--ask", "questions.csv")
    said = puad(*train, "--events", write("second.csv", truthful(read("questions.csv")))).err
    answers = pd.concat([read("first.csv"), read("second.csv")])
    yes = (answers["fault"] == "yes").sum()
    assert answers["start"].nunique() == 20 and says(said, f"{yes} yes", f"{20 - yes} no")
    assert says(said, "watches", "flow, high") and says(said, "answers", "against")
    assert leaks_caught("m.puad") == len(LATER_LEAKS) > leaks_caught(untaught)


def test_a_reason_quotes_what_the_model_expected(asked):
    quotes = (
        read("questions.csv")["reason"].str.extract(r"(\w+) (high|low): (\S+) against (\S+) expected at (.*)").dropna()
    )
    rows = pumacli.score("m.puad", past(), level="sensor").set_index(["sensor", "start"])
    assert len(quotes) >= 3
    for sensor, word, reading, expected, when in quotes.itertuples(index=False):
        row = rows.loc[sensor, pd.Timestamp(when)]
        assert [float(reading), float(expected)] == pytest.approx([row["reading"], row["expected"]], rel=0.01)
        assert (row["reading"] > row["expected"]) == (word == "high")


@pytest.mark.parametrize(
    ("through", "answer"), [("readings", "yes"), ("readings", ""), ("bag --events", "no"), ("a bag table", "")]
)
def test_no_question_comes_twice(through, answer):
    readings = write("past.csv", plant(6, first=0))
    puad("train", readings, *OPTIONS, "--method", "novelty", "--ask", "first.csv")
    logs = "--events", write("answers.csv", read("first.csv").assign(fault=answer))
    if through != "readings":
        readings = write("bags.csv", puad("bag", readings, *OPTIONS[:4], *logs * (through == "bag --events")).out)
    said = puad("train", readings, *OPTIONS, *logs * (through != "bag --events"), "--ask", "second.csv").err
    assert not read("second.csv")["start"].isin(read("first.csv")["start"]).any() and len(read("second.csv")) == 10
    assert pumacli.load_model("m.puad").training.flagged_bags == 10 * (answer == "yes") and "no entry" not in said


def test_answers_are_no_held_out_catches():
    answers = log_of(PAST_LEAKS[:6], LEAK_HOURS).assign(fault="yes")
    alone = pumacli.train(past(), window=GRID[0], bag=GRID[1], events=answers).training.verdict
    assert (alone.episodes, alone.found, alone.confirmed) == (0, None, 6) and "no test" in alone.sentences()[0]
    log = log_of(PAST_LEAKS[4:], LEAK_HOURS)
    beside_a_log = pumacli.train(past(), window=GRID[0], bag=GRID[1], events=[log, answers]).training.verdict
    assert (beside_a_log.episodes, beside_a_log.confirmed) == (6, 4)


def test_a_yes_on_a_gap_in_the_readings_is_still_an_answer():
    frame = past()[~past()["timestamp"].between(at(5.05), at(5.6))]
    answers = log_of([5.1], 10).assign(fault="yes")
    for table, events in ((pumacli.bag(frame, *GRID, events=answers), None), (pumacli.bag(frame, *GRID), answers)):
        verdict = pumacli.train(table, events=events).training.verdict
        assert (verdict.episodes, verdict.confirmed) == (0, 1)


def test_no_counts_against_the_sensor_that_raised_it_and_blinds_no_other():
    jolts = log_of(np.concatenate([PAST_LEAKS + 1.5, PAST_LEAKS + 2.7]), 1).assign(fault="no")
    model = pumacli.train(past(), window=GRID[0], bag=GRID[1], events=jolts)
    assert model.training.verdict.doubted.startswith("vibration")
    later = with_fault(with_fault(plant(6, first=44), "bearing", 47, 2, 3), "vibration", 49, 2, 2)
    scores = pumacli.score(model, later)
    assert all(windows_in(scores, day, 2)["alert"].any() for day in (47, 49))


def test_a_dismissal_hides_no_part_of_a_confirmed_fault():
    """The fault passes through the size of what was dismissed, and goes further."""

    def growing(frame, day):
        return with_fault(with_fault(frame, "bearing", day, 1, 5), "bearing", day + 1 / 24, 1, 25)

    history = growing(with_fault(plant(21, first=0, seed=0), "bearing", 10.5, 1, 5), 15.5)
    answers = pd.concat([log_of([10.5], 1).assign(fault="no"), log_of([15.5], 2).assign(fault="yes")])
    model = pumacli.train(history, window=GRID[0], bag=GRID[1], events=answers)
    assert windows_in(pumacli.score(model, growing(plant(5, first=21), 24)), 24, 1)["alert"].any()


def test_a_fleets_questions_name_their_machine():
    fleet = pd.concat(plant(8, first=0, seed=seed).assign(unit=name) for seed, name in enumerate(["007", "=B"]))
    options = *OPTIONS, "--entity", "unit"
    puad("train", write("fleet.csv", fleet), *options, "--ask", "first.csv", "--report", "first.html")
    first = pd.read_csv("first.csv", dtype=str)
    assert list(first) == ["start", "end", "entity", "reason", "fault"] and set(first["entity"]) == {"007", "'=B"}
    assert (
        "10 answered stretches"
        in puad("train", "fleet.csv", *options, "--events", write("a.csv", first.assign(fault="no"))).err
    )


@pytest.mark.parametrize("heading", ["Fault?", "answer"])
def test_answers_under_another_heading_are_still_answers(heading):
    answers = log_of([2, 4, 6], 4).assign(reason="flow high", **{heading: ["yes", "no", "no"]})
    verdict = pumacli.train(plant(10, first=0), window=GRID[0], bag=GRID[1], events=answers).training.verdict
    assert (verdict.episodes, verdict.confirmed, verdict.dismissed) == (0, 1, 2)


def test_a_file_without_any_answer_gets_a_warning():
    blank = write("questions.csv", log_of([2, 4], 4).assign(reason="flow high", fault=""))
    assert "has no answer" in puad("bag", write("r.csv", plant(5, first=0)), *OPTIONS[:4], "--events", blank, "-q").err


def test_answers_are_not_overwritten():
    train = "train", write("past.csv", plant(10, first=0)), *OPTIONS, "--ask", "questions.csv"
    puad(*train)
    puad(*train)
    answered = Path(write("questions.csv", read("questions.csv").assign(fault="no"))).read_bytes()
    assert "holds answers" in refusal(*train) and Path("questions.csv").read_bytes() == answered
    puad(*train, "--events", write("answers.csv", answered))


def test_a_report_meant_for_score_is_not_overwritten():
    train = "train", write("past.csv", plant(4, first=0)), *OPTIONS, "--quiet"
    assert not puad(*train, "--config", write("puad.toml", 'report = "report.html"\n')).err
    assert "no effect without --ask" in puad(*train, "--report", "report.html").err and not Path("report.html").exists()


def test_questions_run_out():
    readings = write("past.csv", plant(4, first=0))
    puad(
        "train",
        readings,
        *OPTIONS,
        "--healthy",
        write("fine.csv", log_of([0], 96)),
        "--ask",
        "q.csv",
        "--report",
        "q.html",
    )
    assert read("q.csv").empty


def test_what_has_no_expected_values_cannot_ask():
    assert "--hidden-positives" in refusal(
        "train", write("t.csv", planted_bags()), "-o", "m.puad", "--ask", "q.csv", status=2
    )
    assert not Path("m.puad").exists()


def test_a_round_spreads_over_the_guesses():
    """Three guesses, each with its own twenty bags on top. The first is believed in most."""
    peaks = np.random.default_rng(0).random((3, 600)) + (np.arange(600) % 30 == np.array([[0], [10], [20]]))
    nothing = np.zeros(600, dtype=bool)
    questions = choose_questions(peaks, np.tile([0.3, 0.1, 0.1], (2, 1)), nothing, nothing, ~nothing, 6)
    assert {guess for _, guess in questions} == {0, 1, 2} and all(bag % 30 == 10 * guess for bag, guess in questions)


@pytest.mark.parametrize("given", ["a bag table", "--method", "instance", "alert"])
def test_a_review_needs_no_log_and_asks_nothing_twice(given):
    bags = write("bags.csv", puad("bag", write("past.csv", past()[: 14 * 144]), *OPTIONS[:4]).out)
    command = ["eval", bags, *["--method", "novelty", "--folds", 2] * (given == "--method")]
    if given in ("instance", "alert"):
        puad("train", bags, "-o", "m.puad", "--alerts-per-week", 30)
        command = ["eval", write("scores.csv", puad("score", "m.puad", "past.csv", "--level", given).out)]
    puad(*command, "--review", "first.csv")
    first = read("first.csv")
    answers = write("answers.csv", first.assign(fault=np.resize(["yes", "no", ""], len(first))))
    puad(*command, "--events", answers, "--review", "second.csv")
    second = read("second.csv")
    assert len(first) >= 10 and len(second) and list(first)[:5] == ["start", "end", "peak_prob", "sensors", "fault"]
    assert not any(((first["start"] < row.end) & (first["end"] > row.start)).any() for row in second.itertuples())
