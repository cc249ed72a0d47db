"""The four steps in Python. Wherever data is taken, it may be a DataFrame, a path, or a list of them.

Keywords are the command line's flags, with underscores. Notes and warnings go to the `pumacli` logger.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import timedelta
from typing import Any

import pandas as pd

from pumacli.bagging.amend import amended
from pumacli.bagging.job import bag_readings
from pumacli.errors import NoReadingsError, PuadError, UsageError, closest
from pumacli.evaluation.crossval import FOLDS, Plan
from pumacli.evaluation.crossval import cross_validate as run_plan
from pumacli.evaluation.figures import evaluate_scores
from pumacli.io.files.sources import Input
from pumacli.io.options import EventOptions, ReadOptions, split_names
from pumacli.methods.registry import DEFAULT_METHOD
from pumacli.model.file import load_model, save_model
from pumacli.model.model import Model
from pumacli.scoring.job import Job
from pumacli.scoring.options import ScoreOptions
from pumacli.table import Table, concat
from pumacli.training.dataset import read_tables
from pumacli.training.options import TrainOptions
from pumacli.training.train import train_model
from pumacli.windows.marks import Logs
from pumacli.windows.recipe import Recipe

__all__ = ["Model", "PuadError", "bag", "cross_validate", "evaluate", "load_model", "save_model", "score", "train"]

Duration = str | timedelta


def _inputs(given: Input) -> list[Input]:
    return [] if given is None else list(given) if isinstance(given, list | tuple | pd.Index) else [given]


def _text(value: object) -> str | None:
    """A length of time or a zone, as the command line would give it."""
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    return None if value is None else str(value)


def _reader(flags: Mapping[str, Any]) -> ReadOptions:
    defaults = {entry.name: entry.default for entry in fields(ReadOptions)}
    if unknown := [name for name in flags if name not in defaults]:
        raise UsageError(f'there is no option "{unknown[0]}".{closest(unknown[0], defaults)}')
    options = dict(flags)
    for name, value in flags.items():
        if defaults[name] == ():
            is_listing = isinstance(value, str) and name != "na"
            options[name] = split_names([value]) if is_listing else tuple(map(str, _inputs(value)))
        elif name in ("tz", "hold"):
            options[name] = _text(value)
    return ReadOptions(**options)


def _frame(table: Table) -> pd.DataFrame:
    frame = table.to_arrow().to_pandas()
    if table.recipe:
        frame.attrs["recipe"] = table.recipe
    return frame


def bag(
    readings: Input,
    window: Duration,
    bag: Duration | int,
    *,
    events: Input = None,
    truth: Input = None,
    exclude: Input = None,
    offset: Duration | None = None,
    off: str | None = None,
    where: str | Sequence[str] = (),
    lead: Duration | None = None,
    **reader: Any,
) -> pd.DataFrame:
    """The bag table. Its recipe travels in `attrs["recipe"]`."""
    log_options = EventOptions(where=tuple(_inputs(where)), lead=_text(lead))
    logs = Logs(_inputs(events), _inputs(truth), _inputs(exclude), log_options)
    recipe = Recipe.from_flags(str(_text(window)), str(_text(bag)), _text(offset), off, _reader(reader))
    return _frame(concat(list(bag_readings(_inputs(readings), recipe, logs))))


def train(
    table: Input,
    method: str = DEFAULT_METHOD,
    *,
    preset: str | None = None,
    prior: float | None = None,
    seed: int = 0,
    device: str = "auto",
    alerts_per_week: float | None = None,
    off: str | None = None,
    exclude: Input = None,
    **settings: object,
) -> Model:
    """`settings` are the method's own, as `puad methods NAME` lists them."""
    options = TrainOptions(method, preset, prior, seed, device, alerts_per_week, settings)
    return train_model(amended(read_tables(_inputs(table)), Logs(exclude=_inputs(exclude)), off), options).model


def score(
    model: Model | str | os.PathLike[str],
    data: Input,
    *,
    level: str = "instance",
    threshold: float | None = None,
    explain: bool = False,
    min_length: Duration | None = None,
    bridge: Duration | None = None,
    exclude: Input = None,
    **reader: Any,
) -> pd.DataFrame:
    """Scores of raw readings or of a bag table."""
    model = model if isinstance(model, Model) else load_model(model)
    logs = Logs(exclude=_inputs(exclude))
    options = ScoreOptions(
        level, threshold, None, explain, _text(min_length), _text(bridge), logs=logs, reader=_reader(reader)
    )
    pieces: dict[str, list[Table]] = {}
    outcome = Job(model, options, collected=pieces, watched=[level]).run(_inputs(data))
    if outcome.dead_feed:
        raise NoReadingsError(outcome.dead_feed)
    return _frame(concat(pieces[level]))


def evaluate(scores: Input, truth: Input = None, *, prior: float | None = None) -> dict[str, Any]:
    """What `puad eval --json` prints for scores."""
    return evaluate_scores(amended(read_tables(_inputs(scores)), Logs(truth=_inputs(truth))), prior)


def cross_validate(
    table: Input,
    methods: Sequence[str] = (DEFAULT_METHOD,),
    *,
    truth: Input = None,
    folds: int = FOLDS,
    split: str = "auto",
    label_frequency: float | Sequence[float] = (),
    prior: float | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """What `puad eval --method ... --json` prints."""
    plan = Plan(_inputs(methods), folds, split, _inputs(label_frequency), TrainOptions(prior=prior, seed=seed))
    return run_plan(amended(read_tables(_inputs(table)), Logs(truth=_inputs(truth))), plan).figures
