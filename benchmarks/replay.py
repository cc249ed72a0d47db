"""Replays a series' later part as daily runs of `puad score --state --quiet`, and counts the days that print anything.

python -m benchmarks.replay DATA/plant/water_2018 [DRAWS]
"""

import logging
import sys
import tempfile
from pathlib import Path

import pandas as pd
from typer.testing import CliRunner

import pumacli
from benchmarks.series import meets, read_set, trained, with_machine
from pumacli.cli.main import app


def replay(folder, draw, work):
    task, past, later, faults = read_set(folder)
    logging.disable()
    pumacli.save_model(trained(task, past, faults, 0.3, draw), work / "model.puad")
    logging.disable(logging.NOTSET)
    days = []
    for day, readings in later.groupby(later["timestamp"].dt.floor("D")):
        readings.to_parquet(work / "day.parquet", index=False)
        files = [work / "model.puad", work / "day.parquet", "--state", work / "state", "-o", work / "scores.csv"]
        run = CliRunner().invoke(app, ["score", *map(str, files), "--quiet"])
        days.append({"start": day, "end": day + pd.Timedelta("1D"), "printed": bool(run.stderr)})
    days = with_machine(pd.DataFrame(days))
    faulty = meets(days, faults.assign(entity=""))
    return (
        f"{days['printed'].sum()} of {len(days)} days printed something; {(days['printed'] & faulty).sum()} of those "
        f"had a fault, of {faulty.sum()} days that had one"
    )


def main():
    for draw in range(int(sys.argv[2]) if sys.argv[2:] else 3):
        with tempfile.TemporaryDirectory() as work:
            print(f"draw {draw}: {replay(Path(sys.argv[1]), draw, Path(work))}", flush=True)


if __name__ == "__main__":
    main()
