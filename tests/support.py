"""What several test files share."""

import io
import json
import lzma
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import typer.testing

from pumacli.cli.main import app

ROOT = Path(__file__).parents[1]
SAMPLE, DATA = ROOT / "sample_data", ROOT / "tests" / "data"
EXPORTS = DATA / "exports"
CLEAN = EXPORTS / "clean.csv"
PUAD = [sys.executable, "-m", "pumacli"]
GRID = ("--window", "5min", "--bag", "15min")

# Enough training to find a plain fault, and no more.
_VAE = {"steps": 120, "hidden": "32", "classifier": "32", "discriminator": 16, "batch": 64, "classifier_rate": 0.01}
QUICK = {"vae-pu": _VAE, "vae-pu-occ": _VAE | {"cycles": 2, "tries": 1}, "rf": {"trees": 20}, "graph-pu": {"cycles": 2}}
QUICK |= {name: {"rounds": 5} for name in ("sar-em", "two-models")}
QUICK |= {name: {"steps": 60} for name in ("puma", "iae")} | {"lbe": {"steps": 100}}
QUICK |= {name: {"steps": 50, "hidden": "16", "rate": 0.01} for name in ("upu", "nnpu", "pubn", "pan")}
QUICK["genpu"] = {"steps": 80, "hidden": "16", "batch": 32, "rate": 0.01}

not_on_windows = partial(pytest.mark.skipif, sys.platform == "win32")

command_of = cache(typer.main.get_command)  # building it takes longer than most commands do


@dataclass
class Run:
    out: str
    err: str

    @property
    def frame(self):
        return pd.read_csv(io.StringIO(self.out), dtype={"entity": str})

    @property
    def json(self):
        return json.loads(self.out)


def puad(*words, status=0, stdin=None):
    """Runs a command in this process, and checks its exit status."""
    with patch.object(typer.testing, "_get_command", command_of):
        result = typer.testing.CliRunner().invoke(app, list(map(str, words)), input=stdin)
    assert result.exit_code in (status if isinstance(status, tuple) else [status]), result.stderr
    assert "unexpected" not in result.stderr
    return Run(result.stdout, result.stderr)


def refusal(*words, status=1, stdin=None):
    """The error, which must be short and come with no data."""
    run = puad(*words, "--quiet", status=status, stdin=stdin)
    error = run.err[run.err.rindex("puad: ") :]
    assert run.out == "" and 1 <= len(error.splitlines()) <= 2
    return error


def says(text, *facts):
    """Whether one line has them all, in any words and order. A number counts only as a whole one."""
    patterns = [rf"(?<![\d.,:-]){fact:,}(?![.,:-]?\d)" if isinstance(fact, int) else re.escape(fact) for fact in facts]
    return any(all(re.search(pattern, line) for pattern in patterns) for line in text.splitlines())


def shell(script, **options):
    """Runs real processes, with this environment's `puad` on the path."""
    if sys.platform == "win32":
        pytest.skip("needs a POSIX shell")
    prefix = f'set -eo pipefail; export PATH="{Path(sys.executable).parent}:$PATH"\n'
    return subprocess.run(["bash", "-c", prefix + script], capture_output=True, text=True, timeout=240, **options)


def typed(script):
    """Runs a guide's lines, each `puad` in this process and the rest in a shell. Gives all that they printed."""
    printed = Run("", "")
    for line in script.splitlines():
        piped = None
        for command in line.split(" | ") if line.lstrip().startswith("puad ") else [line]:
            if command.lstrip().startswith("puad "):
                run = puad(*shlex.split(command)[1:], stdin=piped)
            else:
                done = shell(command, input=piped, check=True)
                run = Run(done.stdout, done.stderr)
            piped, printed.err = run.out, printed.err + run.err
        printed.out += piped
    return printed


def write(name, content, encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    Path(name).write_bytes(content.encode(encoding) if isinstance(content, str) else content)
    return name


def unpacked(path):
    """A stored fixture, out of its .xz and into the current folder."""
    return write(path.name, lzma.decompress(path.with_name(f"{path.name}.xz").read_bytes()))


def bagged(*words, grid=GRID):
    return puad("bag", *words, *grid).frame.drop(columns="recipe")


def pump_readings(rows, start="2025-03-18", step="1min", seed=0):
    rng = np.random.default_rng(seed)
    levels = {"pressure": (4.2, 0.02, 3), "temperature": (61.7, 0.5, 1), "flow": (1250, 6, 1)}
    sensors = {name: rng.normal(mean, spread, rows).round(digits) for name, (mean, spread, digits) in levels.items()}
    return pd.DataFrame({"timestamp": pd.date_range(start, periods=rows, freq=step), **sensors})


def planted_bags(bags=160, sizes=(4, 5), flagged=0.6, seed=0):
    """Three in ten bags hold one row that is far out on two of four features."""
    rng = np.random.default_rng(seed)
    bag = np.repeat(np.arange(bags), rng.integers(*sizes, bags))
    faulty_bag = np.arange(bags) % 10 < 3
    truth = faulty_bag[bag] & (np.diff(bag, prepend=-1) > 0)
    x = rng.standard_normal((len(bag), 4)) + truth[:, None] * np.array([7, -7, 0, 0])
    label = (faulty_bag & (rng.random(bags) < flagged))[bag]
    return pd.DataFrame(
        {"bag": bag, "label": label.astype(int), "truth": truth.astype(int)} | dict(zip("abcd", x.T, strict=True))
    )


def scores_of(model, frame, *flags):
    return puad("score", model, write("readings.csv", frame), *flags).frame


def trained(frame):
    puad("train", "-o", "m.puad", stdin=puad("bag", write("past.csv", frame), *GRID).out)
    return "m.puad"


def alert_share(model, frame):
    return puad("score", model, write("new.csv", frame)).frame["alert"].mean()


def with_faults(*stretches, rows=300):
    frame = pump_readings(rows, seed=5)
    for first, last, sensor, size in stretches:
        frame.loc[first:last, sensor] += size
    return write("r.csv", frame)
