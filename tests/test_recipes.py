"""The recipes of docs/architecture.md, followed as they stand in a copy of the project."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from plants import GRID, TRAINING_DAYS, plant, windows_in, with_fault
from support import DATA, ROOT, refusal, unpacked, write

STEPS = re.findall(r"```\w+\n# (pumacli/\S+)\n(.*?)```", (ROOT / "docs" / "architecture.md").read_text(), re.DOTALL)
# The line before which each registry takes a new one.
ENDS = {
    "pumacli/expected/views/registry.py": "]",
    "pumacli/windows/statistics.py": "}",
    "pumacli/methods/registry.py": "    },",
}
STORED = DATA / "v3" / "pump"
FAULT = TRAINING_DAYS + 1, 3


def copy_the_package_and_follow_the_recipes():
    shutil.copytree(ROOT / "pumacli", Path("pumacli"))
    for name, text in STEPS:
        if name in ENDS:
            assert text.count("\n") == 1
            before, end, after = Path(name).read_text().rpartition(f"\n{ENDS[name]}\n")
            text = f"{before}\n{text.rstrip()}{end}{after}"
        Path(name).write_text(text)


# Run where the copy lies, so that it is the copy that is imported.
USE_THEM = """
import sys, pumacli
bags = pumacli.bag("past.csv", *sys.argv[1:], output="bags.parquet")
for method in ("auto", "distance"):
    pumacli.score(pumacli.train(bags, method, output=f"{method}.puad"), "new.csv", output=f"{method}.parquet")
pumacli.score("auto.puad", "new.csv", level="sensor", output="sensors.parquet")
pumacli.score("auto.series.puad", "pump.csv", output="stored.parquet")
"""


def test_a_new_view_statistic_and_method_work_and_change_no_stored_model():
    copy_the_package_and_follow_the_recipes()
    write("past.csv", plant(TRAINING_DAYS, first=0, seed=0))
    write("new.csv", with_fault(plant(2), "vibration", *FAULT, 2))
    for name in ("auto.series.puad", "pump.csv"):
        unpacked(STORED / name)
    subprocess.run([sys.executable, "-c", USE_THEM, *GRID], check=True, timeout=240)

    table = pd.read_parquet("bags.parquet")
    assert table["flow__range"].equals(table["flow__max"] - table["flow__min"])
    assert all(name in Path("auto.puad").read_bytes() for name in (b"step_view", b"flow__range"))
    rows = pd.read_parquet("sensors.parquet").query("sensor == 'vibration'")
    by_step = rows["view"] == "step"
    assert by_step.any()
    assert list(rows["expected"][by_step]) == pytest.approx(list(rows["reading"].shift()[by_step]))
    for method in ("auto", "distance"):
        assert windows_in(pd.read_parquet(f"{method}.parquet"), *FAULT)["alert"].all()
    assert "Upgrade puad" in refusal("score", "auto.puad", "new.csv")
    stored = pd.read_parquet(STORED / "auto.series.scores.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("stored.parquet")[list(stored)], stored, rtol=1e-6)
