"""The steps of `train`, from a bag table to a model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pumacli.bags import Bags, Scores
from pumacli.clock.durations import WEEK
from pumacli.errors import PuadError, counted
from pumacli.features.flat_limits import flat_limits
from pumacli.log import Progress, log, no_progress
from pumacli.methods.registry import DEFAULT_METHOD, Method, find_method
from pumacli.methods.shared.devices import choose_device, is_out_of_memory, one_thread
from pumacli.methods.shared.members import mahalanobis
from pumacli.methods.task import FOLDS, Fit, Task
from pumacli.model.model import Model
from pumacli.table import Table
from pumacli.training.calibrate import ScoreKind
from pumacli.training.dataset import Dataset, arrange
from pumacli.training.folds import blocked_folds, stratified_folds
from pumacli.training.held_out import fit_sparing_some, fit_with_held_out
from pumacli.training.levels import fit_levels
from pumacli.training.options import TrainOptions
from pumacli.training.record import announce, training_record
from pumacli.training.scaled import scaled

TIME_BLOCKS = 8


@dataclass(frozen=True)
class Trained:
    """`probabilities` are those of the dataset's rows and bags, held out where possible."""

    model: Model
    data: Dataset
    probabilities: Scores


def train_model(table: Table, options: TrainOptions, progress: Progress = no_progress) -> Trained:
    data = arrange(table)
    _check_flags(data, options.prior)
    name = _method_for(data, options)
    method = find_method(name)
    settings = options.settings_for(name)
    weeks = _weeks(data, options)
    scaling, x = scaled(data, robust=not options.as_in_paper)
    task = _task(data, x, options, progress)
    with one_thread():
        fitted = _fit(task, method, settings, options)
        kind = _score_kind(method, options)
        levels = fit_levels(task, fitted, kind, weeks, options.alerts_per_week)

    record = training_record(name, options, settings, data, fitted, levels)
    limits = flat_limits(data.table, data.recipe.sensors if data.recipe else ())
    model = Model(data.features, data.recipe, scaling, fitted.detector, levels.instance, levels.bag, limits, record)
    announce(record)
    return Trained(model, data, levels.probabilities)


def _check_flags(data: Dataset, prior: float | None) -> None:
    flagged = int(data.flagged.sum())
    if data.flagged.all():
        when = f", from {data.period}" if data.is_series else ""
        raise PuadError(
            f"{data.table.name}: all {counted(flagged, 'bag')} are flagged{when}, so none shows what is normal. "
            "Add unflagged data, or use a shorter --bag."
        )
    lowest = flagged / len(data.rows)
    if prior is not None and prior < lowest:
        raise PuadError(
            f"--prior {prior:g} is impossible: "
            f"{counted(flagged, 'flagged bag')} among {len(data.rows):,} instances already make {lowest:.3g}. "
            "Raise it, or leave it out."
        )


def _method_for(data: Dataset, options: TrainOptions) -> str:
    if data.flagged.any() or not find_method(options.method).needs_flags:
        return options.method
    if options.method == DEFAULT_METHOD:
        log.info("No bag is flagged, so auto trains as novelty, without labels.")
        return "novelty"
    raise PuadError(
        f"{data.table.name}: none of its {counted(len(data.flagged), 'bag')} is flagged, "
        f"and {options.method} learns from flags. "
        "Give `puad bag` a fault log with --events, or use --method auto."
    )


def _task(data: Dataset, x: np.ndarray, options: TrainOptions, progress: Progress) -> Task:
    rng = np.random.default_rng(options.seed)
    if data.is_series:
        fold = blocked_folds(data.episode, FOLDS, TIME_BLOCKS)
    else:
        fold = stratified_folds(data.flagged, FOLDS, rng)
    bags = Bags(x, data.offsets)
    return Task(bags, data.flagged, data.episode, fold, rng, options.prior, data.is_series, progress=progress)


def _fit(task: Task, method: Method, settings: Any, options: TrainOptions) -> Fit:
    """With held-out scores, and with unaided ones where the verdict is to say whether the flags helped."""
    module = method.load()
    hold_out = fit_sparing_some if options.as_in_paper else fit_with_held_out

    def fit(whole: Task) -> Fit:
        return hold_out(whole, lambda part: module.fit(part, settings))

    fitted = _on_a_device(task, method, options, fit)
    if fitted.unaided is None and method.needs_flags and not options.as_in_paper:
        return replace(fitted, unaided=mahalanobis(task).scores(task).bag)
    return fitted


def _on_a_device(task: Task, method: Method, options: TrainOptions, fit: Callable[[Task], Fit]) -> Fit:
    worth_a_gpu = method.gpu_cells is not None and task.bags.x.size >= method.gpu_cells
    device = choose_device(options.device, worth_a_gpu)  # checks --device, even for a method that needs none
    if method.gpu_cells is None:
        device = "cpu"
    log.info("Training on the CPU." if device == "cpu" else f"Training on the {device.upper()} GPU.")
    start = task.rng.bit_generator.state
    try:
        return fit(replace(task, device=device))
    except RuntimeError as error:
        if device == "cpu" or not is_out_of_memory(error):
            raise
        if options.device != "auto":
            raise PuadError(f"the {device} device ran out of memory. Use --device cpu.") from error
    log.warning(f"the {device} device ran out of memory, so training starts again on the CPU.")
    task.rng.bit_generator.state = start
    return fit(task)


def _score_kind(method: Method, options: TrainOptions) -> ScoreKind:
    if options.as_in_paper:
        return ScoreKind.FINAL
    return ScoreKind.LOGITS if method.logits else ScoreKind.RANKS


def _weeks(data: Dataset, options: TrainOptions) -> np.ndarray | None:
    """How long each row lasts."""
    if data.is_series:
        return (data.table.instants("end") - data.table.instants("start")) / WEEK
    if options.alerts_per_week is not None:
        raise PuadError(f"{data.table.name} has no start and end columns, so it has no weeks. Use --prior instead.")
    return None


def hidden_positives(trained: Trained) -> Table:
    """The unlabeled rows that the model takes for missed faults, likeliest first. `row` counts the table's from 1."""
    data, model = trained.data, trained.model
    if model.detector.bags_only:
        raise PuadError(f"{model.training['method']} scores only bags, so it cannot name rows. Choose another method.")
    probability = trained.probabilities.instance
    unlabeled = ~np.repeat(data.flagged, np.diff(data.offsets))
    rows = np.flatnonzero(unlabeled & (probability >= model.instance.threshold))
    found = data.table.select("entity", "bag", "start", "end")
    found = replace(found, columns={"row": data.rows + 1.0, **found.columns, "instance_prob": probability})
    return found.take(rows[np.argsort(-probability[rows], kind="stable")])
