"""The steps in Python. Wherever data is taken, it may be a DataFrame, a path, or a list of them.

Keywords are the command line's options, with underscores. Notes and warnings go to the `pumacli` logger.
"""

import html
import inspect
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import timedelta
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from pumacli.commands import bag as bagging
from pumacli.commands import evaluate as evaluation
from pumacli.commands import score as scoring
from pumacli.commands import train as training
from pumacli.commands.config import Config
from pumacli.commands.options import (
    BacktestCommand,
    BagCommand,
    CrossValidateCommand,
    EvalCommand,
    ScoreCommand,
    StatusCommand,
    TrainCommand,
)
from pumacli.core.errors import DeadFeedError, PuadError, UsageError, closest
from pumacli.core.log import muted
from pumacli.core.options import Option, as_list, build, options_of, split_names
from pumacli.core.table import Table, concat
from pumacli.core.text import html_table
from pumacli.evaluation.display import answer, sections
from pumacli.evaluation.records import Evaluation
from pumacli.io.files.sources import Input
from pumacli.io.readings.layout import sensors_matching
from pumacli.methods.registry import DEFAULT_METHOD
from pumacli.model.file import load_model, save_model
from pumacli.model.model import Model
from pumacli.scoring.session import with_overrides
from pumacli.scoring.status.forms import as_table
from pumacli.site import status as listing
from pumacli.training.options import setting_names
from pumacli.windows.features.featuriser import NO_DATA

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

__all__ = [
    "DeadFeedError",
    "Model",
    "PuadError",
    "backtest",
    "bag",
    "check",
    "cross_validate",
    "evaluate",
    "load_model",
    "plot",
    "save_model",
    "score",
    "status",
    "train",
]

Duration = str | timedelta
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
PLOTTED_SENSORS = 3
LIKELY_TYPO = 0.8  # how alike two names are, by difflib's ratio


def _lists_options(cls: type) -> Callable[[F], F]:
    """Spells out `**options` in the function's signature and docstring, for `help` and for completion."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        *named, rest = signature.parameters.values()
        offered = {**options_of(cls), "config": Option(None, "Take options from this TOML file.", name="config")}
        added = [option for name, option in offered.items() if name not in signature.parameters]
        named += [inspect.Parameter(one.name, inspect.Parameter.KEYWORD_ONLY, default=one.default) for one in added]
        if "settings" in options_of(cls):
            named.append(rest.replace(name="method_settings"))
        function.__signature__ = signature.replace(parameters=named)  # type: ignore[attr-defined]
        lines = [f"    {option.name}: {option.help}" for option in added]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options, as on the command line:", *lines])
        return function

    return decorate


def _given(cls: type, keywords: dict[str, Any], settings: Collection[str] = ()) -> dict[str, Any]:
    """The options that these keywords ask for. Those named in `settings` are a method's own."""
    known = {*options_of(cls), "config"}
    given = {name: list(value) if isinstance(value, pd.Index) else value for name, value in keywords.items()}
    others = {name: value for name, value in given.items() if name not in known}
    if unknown := [name for name in others if name not in settings]:
        raise UsageError(f'there is no option "{unknown[0]}".{closest(unknown[0], [*known, *settings])}')
    if others:
        given["settings"] = [*as_list(given.get("settings") or []), others]
    return given


def _build(cls: type[T], command: str, keywords: dict[str, Any]) -> T:
    return build(cls, Config.read(keywords.get("config"), command).under(_given(cls, keywords)))


def _inputs(given: Input) -> list[Input]:
    if given is None:
        raise UsageError("no input. Give a DataFrame or a path.")
    return list(given) if isinstance(given, pd.Index) else as_list(given)


def _frame(pieces: list[Table]) -> pd.DataFrame:
    table = concat(pieces)
    frame = table.to_arrow().to_pandas()
    if table.recipe:
        frame.attrs["recipe"] = table.recipe
    return frame


@_lists_options(BagCommand)
def bag(
    readings: Input, window: Duration | None = None, bag: Duration | int | None = None, **options: Any
) -> pd.DataFrame:
    """Cut readings into windows and bags, flagged by a fault log.

    Args:
        readings: Timestamped sensor readings.
        window: The length of a window, like "10min".
        bag: The length of a bag, like "4h", or its number of windows.

    Returns:
        The bag table, with its recipe in `attrs["recipe"]`. It is written only if `output` names a file.
    """
    command = _build(BagCommand, "bag", options | {"window": window, "bag": bag})
    return _frame(bagging.bag(_inputs(readings), command, collect=True))


@_lists_options(BagCommand)
def check(
    readings: Input, window: Duration | None = None, bag: Duration | int | None = None, **options: Any
) -> dict[str, Any]:
    """Say what is understood of the readings, and write nothing. It takes the same arguments as `bag`.

    Returns:
        What `puad bag --json` prints: the files, each sensor's state, and a suggested window and bag.
    """
    return bagging.check(_inputs(readings), _build(BagCommand, "bag", options | {"window": window, "bag": bag}))


@_lists_options(TrainCommand)
def train(table: Input, method: str | None = None, **options: Any) -> Model:
    """Fit a model to readings or a bag table.

    Args:
        table: Raw readings, what `bag` returns, or any table with a label column.
        method: One that `puad methods` lists; auto by default. Its own settings are keywords too, as in `steps=100`.

    Returns:
        The model. It is saved only if `output` names a file. With `update`, it is the one that then stands there.
    """
    if not isinstance(method, str | None):
        raise UsageError('train takes one table, with its labels in a "label" column: train(X.assign(label=y)).')
    known, own = [*options_of(TrainCommand), "config"], setting_names(method or DEFAULT_METHOD)
    # A keyword that is like no option is left for the method to refuse, since it lists its own settings.
    settings = [name for name in options if name in own or not get_close_matches(name, known, cutoff=LIKELY_TYPO)]
    given = _given(TrainCommand, options | {"method": method}, settings)
    return training.train(_inputs(table), given, Config.read(options.get("config"), "train"))


@_lists_options(ScoreCommand)
def score(model: Model | str | os.PathLike[str], data: Input, **options: Any) -> pd.DataFrame:
    """Give windows and bags a probability, or list the alerts.

    Args:
        model: What `train` returns, or the path of a model file.
        data: Raw readings, or a bag table.

    Returns:
        A row for each window, bag or alert, or for each window and sensor, as `level` says.
        The rows of a table keep its index. They are written only if `output` names a file.

    Raises:
        DeadFeedError: There is nothing to score, or a feed is dead: older than `max_age`, or silent under a `state`.
    """
    given, config = _given(ScoreCommand, options), Config.read(options.get("config"), "score")
    outcome, pieces = scoring.score(model, _inputs(data), given, config, collect=True)
    scores = _frame(pieces)
    if isinstance(data, pd.DataFrame):
        scores = _with_index_of(data, scores)
    if outcome.dead_feed:
        raise DeadFeedError(outcome.dead_feed, scores)
    return scores


def _with_index_of(data: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Returns the scores of a table's rows under its index, and so without rows for gaps. Others stay as they are."""
    starts_are_given = "start" in data or "start" in data.index.names
    if "instance_prob" not in scores or ("start" in scores and not starts_are_given):  # readings become windows
        return scores
    own = scores[scores["status"] != NO_DATA]
    return own.set_axis(data.index) if len(own) == len(data) else scores


def plot(
    model: Model | str | os.PathLike[str],
    data: Input,
    sensors: Sequence[str] | None = None,
    machine: str | None = None,
    **options: Any,
) -> "Figure":
    """Draw the probabilities, the alerts, and some sensors against their expected bands.

    Args:
        model: What `train` returns, or the path of a model file.
        data: Raw readings, or a bag table with times.
        sensors: Those to draw. By default, the three that are furthest from their expected values.
        machine: The one to draw, in a fleet. By default, that with the highest probability.

    Returns:
        A plotly figure. Further keywords are those of `score` for reading and alerting.
    """
    from pumacli.api.figure import figure_of  # plotly takes long to load

    model = model if isinstance(model, Model) else load_model(model)
    with muted():
        scores = score(model, [data] if isinstance(data, pd.DataFrame) else data, **options)  # with its gaps
        if "start" not in scores:
            raise UsageError("plot draws scores over time, and this table has no times. Use score.")
        expected = score(model, data, level="sensor", **options)
    alerts = score(model, data, level="alert", **options)
    if machine is not None and "entity" not in scores:
        raise UsageError(f'there is no machine "{machine}", since these readings are not a fleet\'s.')
    if "entity" in scores:
        machine = scores["entity"].iloc[scores["bag_prob"].argmax()] if machine is None else str(machine)
        if machine not in (machines := set(scores["entity"])):
            raise UsageError(f'there is no machine "{machine}".{closest(machine, machines)}')
        scores, alerts, expected = (rows[rows["entity"] == machine] for rows in (scores, alerts, expected))
    if sensors is None:
        sensors = list(expected["deviation"].abs().groupby(expected["sensor"]).max().nlargest(PLOTTED_SENSORS).index)
    sensors = [one for pattern in as_list(sensors) for one in sensors_matching(pattern, model.judged, "sensors")]
    asked = _build(ScoreCommand, "score", options).scoring
    return figure_of(scores, alerts, expected, sensors, with_overrides(model, asked).threshold)


@_lists_options(StatusCommand)
def status(states: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (), **options: Any) -> pd.DataFrame:
    """List what is wrong now, worst first.

    Args:
        states: One or more of the files that `score` keeps with `state`. Without any, `config` names a site.

    Returns:
        A row for each finding, and one for each machine that has none. One whose feed is dead is silent.
        They are written only if `output` names a file.
    """
    given, config = _given(StatusCommand, options), Config.read(options.get("config"), "status")
    found = listing.status(as_list(states), given, config, collect=True)
    return _frame([as_table(found.entries, times_as_text=False)])


class ShownFigures(dict[str, Any]):
    """What `eval --json` prints. A notebook shows it as the tables of the terminal."""

    def __init__(self, figures: Evaluation) -> None:
        super().__init__(figures.as_dict())
        tables = (html_table(part.rows, part.title) for part in sections(figures))
        self._html = f"<p>{html.escape(answer(figures))}</p>{''.join(tables)}"

    def _repr_html_(self) -> str:
        return self._html


def _evaluated(
    data: Input, command: type[EvalCommand], keywords: dict[str, Any], methods: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Beside its own options, each command takes those of readings, and the settings of its `methods`."""
    offered = CrossValidateCommand if command is EvalCommand else command
    given = _given(offered, keywords, setting_names(*keywords.get("methods", ())))
    values = Config.read(keywords.get("config"), "eval").under(given)
    return ShownFigures(evaluation.evaluate(_inputs(data), values, given, command, methods=methods))


@_lists_options(EvalCommand)
def evaluate(scores: Input, truth: Input = None, **options: Any) -> dict[str, Any]:
    """Judge scores by the true faults, or by flags.

    Args:
        scores: What `score` returns for windows, bags or alerts. Raw readings are cross-validated.
        truth: A log of the true faults, unless the scores have a truth column.

    Returns:
        What `puad eval --json` prints.
    """
    return _evaluated(scores, EvalCommand, options | {"truth": truth})


@_lists_options(CrossValidateCommand)
def cross_validate(
    table: Input, methods: Sequence[Any] | Mapping[str, Any] = (DEFAULT_METHOD,), **options: Any
) -> dict[str, Any]:
    """Compare methods on held-out parts of readings or a bag table.

    Args:
        table: Raw readings, what `bag` returns, or any table with a label column.
        methods: Some of those that `puad methods` lists, whose own settings are keywords too, as in `steps=100`.
            Rivals may stand among them: "pyod:KNN", or a classifier or outlier detector in scikit-learn's style.
            An estimator is listed under the name of its class, or under its key in a mapping.

    Returns:
        What `puad eval --method ... --json` prints: the leaderboard, and the figures of the best method.
    """
    named = _named_methods(methods)
    ours = [name for name, method in named.items() if isinstance(method, str)]
    return _evaluated(table, CrossValidateCommand, options | {"methods": ours or [DEFAULT_METHOD]}, named)


def _named_methods(methods: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    """Each under its name on the leaderboard. A text is its own name."""
    if isinstance(methods, Mapping):
        return {method if isinstance(method, str) else str(name): method for name, method in methods.items()}
    named: dict[str, Any] = {}
    for method in split_names([methods]) if isinstance(methods, str) else _inputs(methods):
        if isinstance(method, str):
            named[method] = method
        else:
            kind = type(method).__name__
            named[f"{kind} {len(named) + 1}" if kind in named else kind] = method
    return named


@_lists_options(BacktestCommand)
def backtest(table: Input, methods: Sequence[str] = (DEFAULT_METHOD,), **options: Any) -> dict[str, Any]:
    """Replay history as `puad run` would have gone through it, with an update after each period.

    Args:
        table: Raw readings, or what `bag` returns.
        methods: Some of those that `puad methods` lists. Their own settings are keywords too, as in `steps=100`.

    Returns:
        What `puad eval --backtest --json` prints: the figures, and under "backtest" the alerts and updates.
    """
    return _evaluated(table, BacktestCommand, options | {"methods": _method_names(methods)})


def _method_names(methods: Sequence[str]) -> Sequence[str]:
    names = split_names([methods]) if isinstance(methods, str) else _inputs(methods)
    if not all(isinstance(name, str) for name in names):
        raise UsageError(f'methods takes names, like {DEFAULT_METHOD!r}. Labels go in the table\'s "label" column.')
    return names
