"""The recipes of docs/architecture.md, followed as they stand in a copy of the project."""

import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from plants import GRID, TRAINING_DAYS, plant, windows_in, with_fault
from support import ROOT, refusal, write

STEPS = re.findall(r"```\w+\n# (pumacli/\S+)\n(.*?)```", (ROOT / "docs" / "architecture.md").read_text(), re.DOTALL)
# The line before which each registry takes a new one.
ENDS = {
    "pumacli/expected/views/registry.py": "]",
    "pumacli/windows/statistics.py": "}",
    "pumacli/methods/registry.py": "    },",
}
FAULT = TRAINING_DAYS + 1, 3


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    copy = tmp_path_factory.mktemp("project")
    for folder in ("pumacli", "tests"):
        shutil.copytree(ROOT / folder, copy / folder)
    shutil.copy(ROOT / "pyproject.toml", copy)
    for name, text in STEPS:
        if name in ENDS:
            assert text.count("\n") == 1
            before, end, after = (copy / name).read_text().rpartition(f"\n{ENDS[name]}\n")
            text = f"{before}\n{text.rstrip()}{end}{after}"
        (copy / name).write_text(text)
    return copy


def python(project, *words):
    command, variables = [sys.executable, "-m", *map(str, words)], os.environ | {"PYTHONPATH": str(project)}
    done = subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def bags(project):
    write(project / "past.csv", plant(TRAINING_DAYS, first=0, seed=0))
    write(project / "new.csv", with_fault(plant(2), "vibration", *FAULT, 2))
    python(project, "pumacli", "bag", "past.csv", "--window", GRID[0], "--bag", GRID[1], "-o", "bags.parquet")
    return project / "bags.parquet"


def test_a_new_model_has_the_new_view_and_statistic(project, bags):
    table = pd.read_parquet(bags)
    assert table["flow__range"].equals(table["flow__max"] - table["flow__min"])
    python(project, "pumacli", "train", bags, "-o", "m.puad")
    assert all(name in (project / "m.puad").read_bytes() for name in (b"step_view", b"flow__range"))
    python(project, "pumacli", "score", "m.puad", "new.csv", "--level", "sensor", "-o", "sensors.parquet")
    rows = pd.read_parquet(project / "sensors.parquet").query("sensor == 'vibration'")
    by_step = rows["view"] == "step"
    assert by_step.any()
    assert list(rows["expected"][by_step]) == pytest.approx(list(rows["reading"].shift()[by_step]))
    python(project, "pumacli", "score", "m.puad", "new.csv", "-o", "scores.parquet")
    assert windows_in(pd.read_parquet(project / "scores.parquet"), *FAULT)["alert"].all()
    assert "Upgrade puad" in refusal("score", project / "m.puad", project / "new.csv")


def test_the_new_method_trains_and_scores(project, bags):
    python(project, "pumacli", "train", bags, "--method", "distance", "-o", "distance.puad")
    python(project, "pumacli", "score", "distance.puad", "new.csv", "-o", "distance.parquet")
    assert windows_in(pd.read_parquet(project / "distance.parquet"), *FAULT)["alert"].all()


def test_every_stored_file_still_gives_its_scores(project):
    """The one test that is left out asks for a fixture with the new view."""
    said = python(project, "pytest", "tests/stored", "-k", "not test_the_fixtures_cover_every_part_of_the_format")
    assert re.search(r"\d+ passed, 1 deselected", said)
