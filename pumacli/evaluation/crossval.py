"""Cross-validation of several methods, and their leaderboard."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from pumacli.errors import PuadError, UsageError
from pumacli.evaluation.figures import evaluate_scores
from pumacli.evaluation.splits import SPLITS, choose_split, make_splits
from pumacli.io.table import Table, concat, texts
from pumacli.log import Progress, log, muted, no_progress
from pumacli.methods.registry import find_method
from pumacli.parallel import Mapper
from pumacli.scoring.reasons import Explainer
from pumacli.scoring.rows import Excerpt, score_excerpt
from pumacli.training.dataset import Dataset, arrange, follows_previous
from pumacli.training.folds import number_episodes
from pumacli.training.train import TrainOptions, train_model

FOLDS = 4
EXPLAINED_ROWS = 100
RANKED = {
    "instance": ("roc_auc", "average_precision", "f1"),
    "bag": ("roc_auc", "average_precision", "f1"),
    "event": ("recall", "false_alarms_per_week"),
    "pu": ("flag_auc", "flag_recall", "alert_share", "recall_squared_over_share"),
}


@dataclass(frozen=True)
class Plan:
    methods: Sequence[str]
    folds: int = FOLDS
    split: str = "auto"
    label_frequencies: Sequence[float] = ()
    options: TrainOptions = field(default_factory=TrainOptions)

    def __post_init__(self) -> None:
        if not self.methods:
            raise UsageError("--method names no method. Write it like auto,puma.")
        known = {entry.name for name in self.methods for entry in fields(find_method(name).load().Settings)}
        for name in {name.replace("-", "_") for name in self.options.settings} - known:
            raise UsageError(f'none of these methods has a setting "{name}". `puad methods NAME` lists them.')
        if not all(0 < share <= 1 for share in self.label_frequencies):
            raise UsageError("--label-frequency takes shares above 0, up to 1.")

    def options_for(self, method: str) -> TrainOptions:
        """Each method takes the settings that it has, and the preset if it has one."""
        module = find_method(method).load()
        own = {entry.name for entry in fields(module.Settings)}
        settings = {name: value for name, value in self.options.settings.items() if name.replace("-", "_") in own}
        return replace(
            self.options, method=method, settings=settings, preset=self.options.preset if module.PAPER else None
        )


@dataclass(frozen=True)
class Result:
    """`scores` are the leading method's, each from the fold that held its row out."""

    figures: dict[str, Any]
    scores: Table


@dataclass(frozen=True)
class Trial:
    train: Table
    test: Table
    options: TrainOptions


def run_trial(trial: Trial) -> tuple[Table | str, float]:
    """The test rows' scores, or what went wrong; and the seconds that the fit took."""
    find_method(trial.options.method).load()
    began = time.perf_counter()
    try:
        with muted():
            model = train_model(trial.train, trial.options).model
    except UsageError:
        raise
    except (PuadError, ArithmeticError, ValueError, RuntimeError, MemoryError) as error:
        return str(error), 0.0
    seconds = time.perf_counter() - began
    scored, reasons = score_excerpt(model, Excerpt(trial.test)).scored, texts("", len(trial.test))
    if not model.detector.bags_only:
        top = np.argsort(-scored.table["instance_prob"], kind="stable")[:EXPLAINED_ROWS]
        reasons[top] = Explainer(model).each(scored.x[top])
    return scored.table.with_columns(sensors=reasons), seconds


def _hide_labels(table: Table, data: Dataset, train: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Flags on a random share of the training part's faulty episodes: the true ones if known, else the flagged."""
    faulty = np.fmax.reduceat(table["truth"], data.offsets[:-1]) > 0 if "truth" in table else data.flagged
    episode = number_episodes(faulty & train, follows_previous(table, data.offsets))
    return np.isin(episode, rng.permutation(episode.max() + 1)[: int(np.ceil(share * (episode.max() + 1)))])


def cross_validate(table: Table, plan: Plan, mapper: Mapper = map, progress: Progress = no_progress) -> Result:
    if "label" not in table and "truth" in table and plan.label_frequencies:
        table = table.with_columns(label=np.zeros(len(table)))
    data = arrange(table)
    if "truth" not in table and not data.flagged.any():
        raise PuadError(f"{table.name} has neither flags nor truth to judge by. Bag it with --events or --truth.")
    table, sizes = table.take(data.rows), np.diff(data.offsets)
    how = choose_split(data, plan.split)
    splits = make_splits(data, how, plan.folds, np.random.default_rng(plan.options.seed))
    shares: list[float | None] = list(plan.label_frequencies) or [None]
    cases = [
        (share, fold, method)
        for share in shares
        for fold in range(len(splits))
        for method in dict.fromkeys(plan.methods)
    ]

    def trials() -> Iterator[Trial]:
        for share, fold, method in cases:
            (train, test), rng = splits[fold], np.random.default_rng([plan.options.seed, fold])
            flagged = data.flagged if share is None else _hide_labels(table, data, train, share, rng)
            blind = table.select(*(name for name in table.columns if name != "truth"))
            blind = replace(blind, recipe=table.recipe).with_columns(label=np.repeat(flagged, sizes).astype(np.float64))
            yield Trial(
                blind.take(np.repeat(train, sizes)), table.take(np.repeat(test, sizes)), plan.options_for(method)
            )

    outcomes, results = defaultdict(list), mapper(run_trial, trials())
    for number in progress(range(len(cases)), "Cross-validating"):
        share, _, method = cases[number]
        outcomes[share, method].append(next(results))
    entries = [_entry(method, share, runs) for (share, method), runs in outcomes.items()]
    measure = ("bag", "roc_auc") if "truth" in table else ("pu", "flag_auc")
    entries.sort(
        key=lambda entry: (
            entry["label_frequency"] or 0,
            -(entry[measure[0]][measure[1]]["mean"] or 0),
            not entry["folds"],
        )
    )
    finished = [entry for entry in entries if entry["folds"]]
    if not finished:
        raise PuadError(f"no method could be trained on any fold: {entries[0]['failures'][0]}")
    best = next(entry for entry in finished if entry["label_frequency"] == finished[-1]["label_frequency"])
    scores = concat(
        [scores for scores, _ in outcomes[best["label_frequency"], best["method"]] if isinstance(scores, Table)]
    )
    summary = {
        "split": SPLITS[how],
        "folds": len(splits),
        "ranked_by": " ".join(measure),
        "leaderboard": entries,
        "best": best["method"],
    }
    return Result(summary | evaluate_scores(scores, plan.options.prior), scores)


def _spread(values: list[float | None]) -> dict[str, float | None]:
    known = [value for value in values if value is not None]
    return {"mean": float(np.mean(known)) if known else None, "sd": float(np.std(known, ddof=1)) if known[1:] else None}


def _entry(method: str, share: float | None, runs: list[tuple[Table | str, float]]) -> dict[str, Any]:
    failures = [outcome for outcome, _ in runs if isinstance(outcome, str)]
    if failures:
        log.warning(f"{method} failed on {len(failures)} of {len(runs)} folds: {failures[0]}")
    done = [
        (evaluate_scores(scores, with_intervals=False), seconds)
        for scores, seconds in runs
        if isinstance(scores, Table)
    ]
    entry: dict[str, Any] = {"method": method, "label_frequency": share, "folds": len(done), "failures": failures}
    for part, names in RANKED.items():
        parts = [figures.get(part, {}) for figures, _ in done]
        entry[part] = {
            name: _spread([one.get(name) for one in parts])
            | {"chance": _spread([one.get("chance", {}).get(name) for one in parts])["mean"]}
            for name in names
        }
    return entry | {"fit_seconds": _spread([seconds for _, seconds in done])["mean"]}
