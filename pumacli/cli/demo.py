"""`puad demo`."""

import logging
import shlex
from contextlib import chdir
from pathlib import Path
from typing import Annotated

import typer

from pumacli.cli.parameters import argument
from pumacli.core.errors import PuadError
from pumacli.core.log import log

STEPS = (
    "bag history.csv.gz --window 10min --bag 8h --offset 6h --events flags.csv -o bags.parquet",
    "train bags.parquet -o pump.puad",
    "score pump.puad week.csv --truth faults.csv -o scores.csv --report report.html",
    "eval scores.csv",
    "score pump.puad week.csv --level alert --format table",
)
MARKER = ".puad-demo"


def run(*, context: typer.Context, folder: Annotated[str, argument("FOLDER")] = "puad-demo") -> None:
    """Run the whole job on the readings of a simulated pump.

    FOLDER is where its files go. Default: puad-demo.
    """
    from pumacli.commands.simulated import write_sample_data

    path = Path(folder)
    if path.is_dir() and any(path.iterdir()) and not (path / MARKER).exists():
        raise PuadError(f"{folder} holds other files, which the demo might overwrite. Name a new or empty folder.")
    write_sample_data(path)
    (path / MARKER).touch()
    log.info(
        f"Wrote a simulated pump to {folder}: eight weeks of history, its flags, a later week and the true faults."
    )
    with chdir(path):
        for step in STEPS:
            log.info("")
            log.info(f"$ puad {step}")
            arguments = shlex.split(step if log.isEnabledFor(logging.INFO) else f"{step} --quiet")
            if status := context.find_root().command.main(arguments, "puad", standalone_mode=False):
                raise typer.Exit(status)
    log.info("")
    log.info(f"Open {path / 'report.html'} to see the week.")
    log.info(f"For the pump and a fan as a site, try: puad run {shlex.quote(str(path / 'site.toml'))}")
