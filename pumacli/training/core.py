"""The core of training: arrays to a model. It reads no file, and checks and announces nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pumacli.alerts.policy import AlertPolicy
from pumacli.bags import Bags, Scores
from pumacli.errors import PuadError
from pumacli.features.flat_limits import flat_limits
from pumacli.log import Progress, log, no_progress
from pumacli.methods.registry import Method, find_method
from pumacli.methods.shared.devices import choose_device, is_out_of_memory, one_thread
from pumacli.methods.shared.members import mahalanobis
from pumacli.methods.task import FOLDS, Fit, Series, Task
from pumacli.model.model import Model
from pumacli.training.calibrate import ScoreKind
from pumacli.training.dataset import Dataset
from pumacli.training.folds import blocked_folds, stratified_folds
from pumacli.training.held_out import fit_sparing_some, fit_with_held_out
from pumacli.training.levels import fit_levels
from pumacli.training.options import TrainOptions
from pumacli.training.record import training_record
from pumacli.training.scaled import scaled

TIME_BLOCKS = 8


@dataclass(frozen=True)
class Trained:
    """`probabilities` are those of the dataset's rows and bags, held out where possible."""

    model: Model
    data: Dataset
    probabilities: Scores


def fit_model(data: Dataset, options: TrainOptions, progress: Progress = no_progress) -> Trained:
    """`Dataset.from_arrays` makes `data` of plain arrays, and `arrange` of a bag table."""
    method = find_method(options.method)
    settings = options.settings_for(options.method)
    scaling, x = scaled(data, robust=not options.as_in_paper)
    task = _task(data, x, options, progress)
    policy = AlertPolicy(bridge=_window_length(data, task))
    with one_thread():
        fitted = _fit(task, method, settings, options)
        levels = fit_levels(task, fitted, _score_kind(method, options), policy, options.alerts_per_week)
    model = Model(
        features=data.features,
        recipe=data.recipe,
        scaling=scaling,
        detector=fitted.detector,
        instance=levels.instance,
        bag=levels.bag,
        flat_limits=flat_limits(data.table, data.recipe.sensors if data.recipe else ()),
        training=training_record(options, settings, data, fitted, levels),
        policy=policy,
        lookback=fitted.lookback,
    )
    return Trained(model, data, levels.probabilities)


def _window_length(data: Dataset, task: Task) -> int:
    if data.recipe:
        return data.recipe.window
    return task.series.timeline.usual_length if task.series else 0


def _task(data: Dataset, x: np.ndarray, options: TrainOptions, progress: Progress) -> Task:
    rng = np.random.default_rng(options.seed)
    if data.is_series:
        fold = blocked_folds(data.episode, FOLDS, TIME_BLOCKS)
    else:
        fold = stratified_folds(data.flagged, FOLDS, rng)
    return Task(
        bags=Bags(x, data.offsets),
        flagged=data.flagged,
        episode=data.episode,
        fold=fold,
        rng=rng,
        prior=options.prior,
        features=data.features,
        series=Series(data.table) if data.is_series else None,
        progress=progress,
    )


def _fit(task: Task, method: Method, settings: Any, options: TrainOptions) -> Fit:
    """With held-out scores, and with baseline ones where the verdict is to say whether the flags helped."""
    module = method.load()
    hold_out = fit_sparing_some if options.as_in_paper else fit_with_held_out

    def fit(whole: Task) -> Fit:
        return hold_out(whole, lambda part: module.fit(part, settings))

    fitted = _on_a_device(task, method, options, fit)
    if fitted.baseline_scores is None and method.needs_flags and not options.as_in_paper:
        return replace(fitted, baseline_scores=mahalanobis(task).scores(task).bag)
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
