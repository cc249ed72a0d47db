"""Pipes, signals, files and start-up, in real processes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import CLEAN, GRID, PUAD, SAMPLE, puad, pump_readings, refusal, shell, write

import pumacli
from pumacli.commands.simulated import sample_files
from pumacli.methods.registry import METHODS


def test_pipelines_give_the_scores_of_the_route_through_files():
    grid, method = ("--window", "1h", "--bag", "4h"), ("--method", "ecod")
    pd.read_csv(SAMPLE / "history.csv.gz", nrows=8000).to_csv(past := "past.csv.gz", index=False)
    done = shell(
        f"""zcat < {past} | puad bag - {" ".join(grid)} --events {SAMPLE}/flags.csv |
            puad train - -o piped.puad {" ".join(method)}
        puad score piped.puad {SAMPLE}/week.csv --format parquet | puad eval - --truth {SAMPLE}/faults.csv --json"""
    )
    puad("bag", past, *grid, "--events", SAMPLE / "flags.csv", "-o", "bags.parquet")
    puad("train", "bags.parquet", "-o", "files.puad", *method)
    puad("score", "files.puad", SAMPLE / "week.csv", "-o", "scores.csv")
    assert Path("piped.puad").read_bytes() == Path("files.puad").read_bytes(), done.stderr
    assert done.stdout == puad("eval", "scores.csv", "--truth", SAMPLE / "faults.csv", "--json").out


@pytest.mark.parametrize("command", ["--help", "bag", "score", "info"])
def test_start_up_stays_light(command, pump_model):
    words = {"bag": [CLEAN, *GRID], "score": [pump_model, SAMPLE / "week.csv", "--explain"], "info": [pump_model]}
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PUAD[1:], command, *words.get(command, [])],
        capture_output=True,
        text=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in loaded
    assert not loaded & {
        "torch",
        "sklearn",
        "pyod",
        "plotly",
        "scipy",
        "pandas.core",
        *["numpy"] * (command == "--help"),
    }


def test_a_closed_pipe_ends_quietly():
    done = shell(f"puad bag {SAMPLE}/week.csv --window 2min --bag 1h --quiet | head -1")
    assert (done.returncode, done.stderr) == (0, "") and done.stdout.startswith("bag,start,end,")


def heed_ctrl_c():
    """A job in the background inherits an order to ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_ctrl_c_leaves_no_traceback_and_no_scratch_file():
    os.mkfifo("feed")
    with (
        subprocess.Popen(
            [*PUAD, "bag", "feed", *GRID, "-o", "bags.csv"], stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c
        ) as process,
        Path("feed").open("w"),
    ):
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130 and process.stderr.read() == b""
    assert [path.name for path in Path().iterdir()] == ["feed"]


def test_outputs():
    done = shell(
        f"""umask 027; mkfifo pipe; cat pipe > through.csv &
        puad bag {CLEAN} {" ".join(GRID)} -o pipe; wait
        ln -s real.csv link.csv; puad bag {CLEAN} {" ".join(GRID)} -o link.csv"""
    )
    assert (
        Path("through.csv").read_text()
        == Path("real.csv").read_text()
        == puad("bag", CLEAN, *GRID, "-o", "/dev/stdout").out
    ), done.stderr
    assert Path("pipe").is_fifo() and Path("link.csv").is_symlink() and Path("real.csv").stat().st_mode & 0o777 == 0o640
    assert "also an input" in refusal("train", "real.csv", "-o", "link.csv")
    assert "folder does not exist" in refusal("bag", CLEAN, *GRID, "-o", "no/bags.csv")
    assert "does not exist" in refusal("bag", "absent.csv", *GRID)


def test_the_sample_data_is_what_its_generator_writes():
    for name, content in sample_files().items():
        pd.testing.assert_frame_equal(pd.read_csv(SAMPLE / name), pd.read_csv(write(name, content)), rtol=0.01)


@pytest.mark.parametrize("words", [["score"], ["info"], ["train", CLEAN]])
def test_what_is_required_is_asked_for(words):
    assert "Missing" in puad(*words, status=2).err


def test_completion():
    done = shell(
        """SHELL=bash _TYPER_COMPLETE_TEST_DISABLE_SHELL_DETECTION=1 puad --show-completion bash > script; . ./script
        try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _puad_completion puad; echo "${COMPREPLY[@]}"; }
        try puad sc; try puad score --fail; try puad train --method vae"""
    )
    assert done.stdout.splitlines() == ["score", "--fail-on-alert", "vae-pu vae-pu-occ"], done.stderr


def test_version_and_methods():
    assert puad("--version").out == f"puad {pumacli.__version__}\n"
    lines = puad("methods").out.splitlines()
    assert [line.split()[0] for line in lines] == list(METHODS) and "weighted-noisy-or" in puad("methods", "puma").out
    assert [line.split()[0] for line in lines if "try first" in line] == list(METHODS)[:4]
    assert "No published settings" in puad("methods", "lbe").out


def test_scratch_files_of_killed_runs_go_once_they_are_old():
    abandoned, other, _ = (
        write(name, "") for name in (".b[1].csv.0123abcd.part", ".b[1].csv.mine.part", ".b[1].csv.ffffffff.part")
    )
    for name in (abandoned, other):
        os.utime(name, (0, 0))
    puad("bag", CLEAN, *GRID, "-o", "b[1].csv")
    assert sorted(path.name for path in Path().iterdir()) == [".b[1].csv.ffffffff.part", other, "b[1].csv"]


def test_a_console_that_lacks_letters_gets_escapes():
    write("r.csv", pump_readings(30).rename(columns={"flow": "Δp"}))
    done = shell("PYTHONIOENCODING=cp1252 puad bag r.csv --check")
    assert done.returncode == 0 and "\\u0394p" in done.stdout


def test_windows_leaves_patterns_alone_and_follows_without_select(hour_model):
    """Click expands patterns where `os.name` is "nt". pathlib reads that name too, so only Click is told."""
    write("r.csv", pump_readings(600))
    write("file", "")
    as_on_windows = write(
        "windows.py",
        "import os, select, sys, types\n"
        "from pumacli.__main__ import main\n"
        "import typer.core\n"
        "del os.pread, os.chown\n"
        "select.select = None\n"
        "typer.core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'})\n"
        "main()\n",
    )
    puad_there = f"python {as_on_windows}"
    done = shell(
        f"{puad_there} bag r.csv --window 5min --bag 3 --columns 'f*' -o b.csv\n"
        f"cat r.csv | {puad_there} score {hour_model} --follow --state state --flush"
    )
    assert [name for name in pd.read_csv("b.csv") if name.endswith("__mean")] == ["flow__mean"]
    assert done.returncode == 0 and len(done.stdout.splitlines()) == 121, done.stderr
