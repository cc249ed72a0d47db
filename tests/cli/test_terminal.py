"""What a person sees on a terminal, and the words for it."""

import multiprocessing
import os
import pty
import sys
import termios
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from plants import GRID, at, history, model_of, plant, with_fault
from rich.cells import cell_len
from support import planted_bags, puad, refusal, write

import pumacli
from pumacli.__main__ import main
from pumacli.core.text import fitted
from pumacli.methods.registry import METHODS

ALERTS = ("score", "m.puad", "r.csv", "--level", "alert", "--format", "table")


def _puad_on(terminal, words, stdout):
    """In a fork, which need not load puad anew."""
    os.environ.pop("COLUMNS", None)
    os.dup2(os.open(stdout, os.O_WRONLY) if stdout else terminal, 1)
    os.dup2(terminal, 2)
    sys.stdout, sys.stderr, sys.argv = os.fdopen(1, "w"), os.fdopen(2, "w"), ["puad", *words]
    main()


def on_a_terminal(*words, columns=80, stdout=None):
    """The screen's text. `stdout` is a file that takes the output instead."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    process = multiprocessing.get_context("fork").Process(target=_puad_on, args=(terminal, words, stdout))
    process.start()
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # Linux's way to say that the other end is closed
        while piece := os.read(screen, 2**16):
            shown += piece
    os.close(screen)
    process.join()
    assert process.exitcode == 0, shown
    return shown.decode().replace("\r\n", "\n")


def widest(text):
    return max(map(cell_len, text.splitlines()))


@pytest.fixture
def faulty():
    """A fault that passes, a sensor that fails for a while, and a fault that is still there at the end."""
    pumacli.save_model(model_of(), "m.puad")
    frame = with_fault(with_fault(plant(6), "bearing", 15, 2.5, 15), "flow", 17, 6, np.nan)
    write("r.csv", with_fault(frame, "vibration", 19.9, 99, 5))


@pytest.mark.parametrize("columns", [40, 80, 120, 400])
def test_alerts_fit_the_terminal_and_are_told_once(faulty, columns):
    rows, shown = puad(*ALERTS[:-2]).frame, on_a_terminal(*ALERTS, "--quiet", columns=columns)
    assert widest(shown) <= columns and "warning" not in shown and "2 h 30 min" in shown
    assert len(rows) == 3 and all(shown.count(name) == 1 for name in rows["id"])
    assert all("".join(reason.split()) in "".join(shown.split()) for reason in rows["reason"])


def test_an_alert_without_a_row_on_the_screen_is_still_a_warning(faulty):
    assert on_a_terminal(*ALERTS, stdout=os.devnull).count("warning") == 3
    assert on_a_terminal(*ALERTS, "-o", "alerts.txt").count("warning") == 3
    piped = puad(*ALERTS)
    assert piped.err.count("warning") == 3 and piped.out.split()[:3] == ["start", "end", "peak_prob"]
    [warning] = [line for line in on_a_terminal(*ALERTS, "--state", "s").splitlines() if "warning" in line]
    assert "vibration" in warning  # its row comes only at its end


def test_status_fits_the_terminal(faulty):
    puad(*ALERTS, "--state", "the feed pump in the north hall.state")
    shown = on_a_terminal("status", "the feed pump in the north hall.state")
    assert widest(shown) <= 80 and "vibration" in shown and f"since: {at(19.9):%Y-%m-%d}" in shown


@pytest.mark.parametrize("width", [12, 30, 60])
def test_wide_letters_fit_too_and_brackets_are_no_markup(width):
    lines = fitted([("sensor", "state", "why"), ("軸受温度" * 4, "[bold]x[/bold]", "温度 :smile: " * 9)], width)
    assert widest("\n".join(lines)) <= width
    text = "".join("".join(lines).split())
    assert "軸受温度" * 4 in text and "[bold]x[/bold]" in text and text.count(":smile:") == 9


def test_methods_leads_with_the_few_to_choose_from():
    shown = on_a_terminal("methods")
    assert [line.split()[0] for line in shown.split("\n\n")[0].splitlines()[1:]] == list(METHODS)[:4]
    assert widest(shown) <= 80 and len(shown.splitlines()) <= 20 and all(name in shown for name in METHODS)


def test_a_person_reads_of_windows_or_rows_and_never_of_instances(faulty):
    said = puad("train", write("h.csv", history()), "--window", GRID[0], "--bag", GRID[1], "-o", "e.puad").err
    scores = puad("score", "m.puad", "r.csv", "--level", "window").out
    assert scores == puad("score", "m.puad", "r.csv", "--level", "instance").out and "instance_prob" in scores
    truth = write("t.csv", pd.DataFrame({"start": [at(15)], "end": [at(15.1)]}))
    said += puad("info", "e.puad").out + puad("eval", "--truth", truth, stdin=scores).out
    said += "".join(puad(name, "--help-all").out for name in ("bag", "train", "score", "eval"))
    said += refusal("score", "m.puad", "r.csv", "--level", "all", status=2)
    assert "windows in" in said and "Windows: " in said and "instance" not in said.lower()
    assert "640 rows in" in puad("train", write("b.csv", planted_bags()), "--method", "ecod", "-o", "t.puad").err


def test_a_progress_bar_shows_on_a_terminal_only(monkeypatch):
    words = ["train", write("t.csv", planted_bags()), "-o", "m.puad", "--method", "puma", "--set", "steps=20"]
    assert "\x1b" not in puad(*words).err
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1")
    shown = on_a_terminal(*words)
    assert "100%" in shown and "\x1b[3" not in shown
