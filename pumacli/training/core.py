"""The core of training: arrays to a model. It reads no file, and checks and announces nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from pumacli.core import scratch
from pumacli.core.bags import Bags, Scores
from pumacli.core.errors import PuadError, UsageError, listing
from pumacli.core.log import Progress, log, muted, no_progress
from pumacli.core.table import HEALTHY, MARKS, as_slice, concat
from pumacli.core.timeline import Timeline
from pumacli.expected.screening import screen
from pumacli.expected.sensors.frozen import flat_limits
from pumacli.expected.sensors.preprocessor import features_to_judge, fit_preprocessor, log_preprocessor
from pumacli.expected.sensors.recalibrated import recalibrated
from pumacli.expected.sensors.roles import context_sensors, watched_sensors
from pumacli.expected.sensors.usual_gaps import fit_usual_gaps
from pumacli.expected.series import FEWEST_FOR_VIEWS, Series, TrainingRows
from pumacli.expected.views.views import fit_views
from pumacli.methods.monitors.dismissal import with_dismissals
from pumacli.methods.monitors.guard import fit_bounds
from pumacli.methods.monitors.without_flags import without_flags
from pumacli.methods.registry import Method
from pumacli.methods.shared.covariance import mahalanobis
from pumacli.methods.shared.devices import choose_device, device_failure, one_thread
from pumacli.methods.task import FOLDS, Fit, Task
from pumacli.model.model import Model
from pumacli.model.scored import sensor_faults
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.guarded import Bounds, Guarded, excess_over
from pumacli.training.alerting import logged_faults
from pumacli.training.calibrate import ScoreKind
from pumacli.training.dataset import Dataset
from pumacli.training.decisions import Decisions, fit_decisions
from pumacli.training.engineer import accepted_residuals, check_limits_and_tolerances
from pumacli.training.folds import blocked_folds, grouped_folds, stratified_folds
from pumacli.training.held_out import fit_sparing_some, fit_with_held_out
from pumacli.training.options import TrainOptions
from pumacli.training.peers import explaining_peers
from pumacli.training.record import training_record
from pumacli.training.scaled import scaled
from pumacli.windows.features.feature import Feature, level_columns, sensors_of
from pumacli.windows.recipe import Recipe

TIME_BLOCKS = 8


@dataclass(frozen=True)
class Trained:
    """A model and what it was fitted on. The dataset's `probabilities` are held out where possible."""

    model: Model
    data: Dataset
    probabilities: Scores
    task: Task
    fit: Fit


def fit_model(data: Dataset, options: TrainOptions, progress: Progress = no_progress) -> Trained:
    """Fits a model and its thresholds. `Dataset.from_arrays` makes `data` of arrays, and `arrange` of a bag table."""
    method, settings = options.chosen, options.method_settings()
    check_limits_and_tolerances(data, options)
    scratch.trim()
    limits, as_read = flat_limits(data.table, data.recipe.sensors if data.recipe else ()), data.table
    table, recalibrations = recalibrated(data.table, options.recalibrated, data.flagged_rows, data.recipe)
    data = replace(data, table=table)
    data, series = _prepare_series(data, options) if data.is_series else (data, None)
    scratch.trim()
    _note_scarce_sensors(data, series)
    task, scaling = _task(data, series, options, progress), None
    if series and uses_views(method, settings) and series.can_have_views(~data.flagged_rows):
        data = replace(data, features=[name for name in data.features if not Feature.named(name).is_relative])
        with one_thread():
            task = _with_views(task, series)
    elif options.watch or options.context:
        raise UsageError(
            "--watch and --context are for methods with expected values, such as auto, on a table with times and "
            f"at least {FEWEST_FOR_VIEWS} unflagged windows. Leave them out."
        )
    else:
        scaling, x = scaled(data, robust=not options.as_in_paper, pooled=bool(series and series.timeline.has_turnover))
        task = replace(task, bags=Bags(x, data.offsets))
    scratch.trim()
    with one_thread():
        fitted = _fit(task, method, settings, options)
        fitted, decisions = _with_decisions(task, fitted, method, options)
    plain, gross = fit_bounds(task) if task.views else (None, None)
    known_faults = None
    if series and not fitted.detector.bags_only:
        known_faults = logged_faults(task, data.recipe, decisions.probabilities.instance)
    model = Model(
        features=data.features,
        recipe=data.recipe,
        scaling=scaling,
        detector=_detector(task, fitted, decisions, plain, gross),
        instance=decisions.instance,
        bag=decisions.bag,
        flat_limits=limits,
        training=training_record(options, settings, data, task, fitted, decisions),
        policy=decisions.policy,
        preprocessor=series.preprocessor if series else None,
        recalibrations=recalibrations,
        views=task.views,
        bounds=plain,
        logged_faults=known_faults,
    )
    if options.tolerance and (model.detector.bags_only or not model.policy.hysteresis):
        raise UsageError(f"{options.method} judges no sensor by itself here, so it takes no --tolerance. Leave it out.")
    usual_gaps = fit_usual_gaps(as_read.instants("start"), sensor_faults(model, as_read)[1]) if series else None
    model = replace(model, accepted=accepted_residuals(model, as_read), usual_gaps=usual_gaps)
    return Trained(model, data, decisions.probabilities, task, fitted)


def uses_views(method: Method, settings: Any) -> bool:
    """Whether the method judges a series against expected values. Some methods have a setting for that."""
    return getattr(settings, "views", method.has_views)


def _note_scarce_sensors(data: Dataset, series: Series | None) -> None:
    levels = level_columns(data.features)
    scarce = [sensor for sensor, name in levels.items() if np.isnan(data.table[name]).mean() > 0.5]
    if series and series.preprocessor:
        scarce = [sensor for sensor in scarce if not series.preprocessor.max_silence_of([sensor])[0]]
    if scarce:
        log.info(f"{listing(scarce)} missing from most rows, so less is known of what is normal there.")


def _with_decisions(task: Task, fitted: Fit, method: Method, options: TrainOptions) -> tuple[Fit, Decisions]:
    """Returns the fit to use and its decisions: the baseline, if a method with views ranks flags only by chance.

    A table keeps what the flags taught, since there they help more often than a few held-out bags can show.
    """
    kind = _score_kind(task, method, options)
    decisions = fit_decisions(task, fitted, kind, options)
    if not (task.views and fitted.baseline and decisions.verdict.flags_show_nothing):
        return fitted, decisions
    with muted():
        plain = fit_decisions(task, fitted.baseline, kind, options, trusts_flags=False)
    verdict = msgspec.structs.replace(
        plain.verdict, rank_without_flags=plain.verdict.rank, rank_if_learned=decisions.verdict.rank
    )
    return fitted.baseline, replace(plain, verdict=verdict)


def _detector(task: Task, fitted: Fit, decisions: Decisions, plain: Bounds | None, gross: Bounds | None) -> Detector:
    """Returns the fitted detector, changed so that gross faults always alert, unless their like was dismissed."""
    scorer = fitted.detector.scorer
    if gross:
        scorer = Guarded(scorer, gross.columns, gross.limits, floor=decisions.alerting_score)
    if task.series and task.series.healthy.any() and not fitted.detector.bags_only:
        probability, ceiling = decisions.probabilities.instance, decisions.quiet_score
        alerting = probability >= decisions.instance.threshold
        notable = probability > decisions.instance(np.array([ceiling]))
        for bounds in filter(None, (plain, gross)):
            alerting |= excess_over(bounds.limits, task.bags.x[:, bounds.columns]) >= 1
        scorer = with_dismissals(scorer, task, notable | alerting, alerting, decisions.policy.bridge, ceiling)
    return replace(fitted.detector, scorer=scorer)


def _task(data: Dataset, series: Series | None, options: TrainOptions, progress: Progress) -> Task:
    """Returns the task with its folds. Its bags have no columns yet."""
    rng = np.random.default_rng(options.seed)
    if series and series.timeline.has_turnover:
        fold = grouped_folds(series.timeline.machine[data.offsets[:-1]], data.flagged, FOLDS, rng)
    elif series:
        fold = blocked_folds(data.episode, FOLDS, TIME_BLOCKS)
    else:
        fold = stratified_folds(data.flagged, FOLDS, rng)
    return Task(
        bags=Bags(np.empty((len(data.rows), 0)), data.offsets),
        flagged=data.flagged,
        episode=data.episode,
        fold=fold,
        rng=rng,
        prior=options.prior,
        features=data.features,
        series=series,
        healthy=data.table.marked(HEALTHY),
        answer=data.answer,
        progress=progress,
    )


def _fit(task: Task, method: Method, settings: Any, options: TrainOptions) -> Fit:
    """Fits the method, with held-out scores, and a baseline where the verdict is to say whether the flags helped."""
    module = method.load()
    hold_out = fit_sparing_some if options.as_in_paper else fit_with_held_out

    def fit(whole: Task) -> Fit:
        return hold_out(whole, lambda part: module.fit(part, settings))

    fitted = _on_a_device(task, method, options, fit)
    if fitted.baseline is None and method.needs_flags and not options.as_in_paper:
        plain = without_flags(task) if task.views else mahalanobis(task)
        return replace(fitted, baseline=Fit(Detector(plain.scorer), plain.scores(task)))
    return fitted


def _on_a_device(task: Task, method: Method, options: TrainOptions, fit: Callable[[Task], Fit]) -> Fit:
    """Runs the fit on the chosen device. With `--device auto`, it starts again on the CPU if a GPU fails."""
    worth_a_gpu = method.gpu_cells is not None and task.bags.x.size >= method.gpu_cells
    device = choose_device(options.device, worth_a_gpu)  # checks --device, even for a method that needs none
    if method.gpu_cells is None:
        device = "cpu"
    log.info("Training on the CPU." if device == "cpu" else f"Training on the {device.upper()} GPU.")
    start = task.rng.bit_generator.state
    try:
        return fit(replace(task, device=device))
    except RuntimeError as error:
        if device == "cpu" or not (failure := device_failure(error)):
            raise
        if options.device != "auto":
            raise PuadError(f"the {device} device {failure}. Use --device cpu.") from error
    log.warning(f"the {device} device {failure}, so training starts again on the CPU.")
    task.rng.bit_generator.state = start
    return fit(task)


def _score_kind(task: Task, method: Method, options: TrainOptions) -> ScoreKind:
    if options.as_in_paper:
        return ScoreKind.FINAL
    return ScoreKind.LOGITS if method.logits and not task.views else ScoreKind.RANKS


def _prepare_series(data: Dataset, options: TrainOptions) -> tuple[Dataset, Series]:
    """Preprocesses the sensors. Returns the dataset with the features to judge, and the series with all of them."""
    table, features, recipe = data.table, data.features, data.recipe or _evident_recipe(data)
    sensors = sensors_of(features)
    context = context_sensors(options.context, sensors)
    watched = watched_sensors(options.watch, list(level_columns(features)), context)
    features = [name for name in features if Feature.named(name).sensor not in context]
    table = table.select("entity", "bag", "start", "end", *MARKS, "readings", *data.features)
    if preprocessor := fit_preprocessor(table, data.flagged_rows, recipe):
        preprocessor = preprocessor.with_habits(table, data.flagged_rows, context, recipe)
        log_preprocessor(preprocessor)
        features = features_to_judge(table, features, preprocessor)
        machines = dict(table.machines())
        table = concat([preprocessor(table.take(as_slice(rows)), machine) for machine, rows in machines.items()])
        table = table.take(as_slice(np.argsort(np.concatenate(list(machines.values())))))
        table = table.with_columns(**explaining_peers(data.table, preprocessor, context))
        context = [*context, *table.peers]
    bag = recipe.bag // recipe.window
    zone, unanswered = recipe.reader.tz, options.unanswered_alerts
    series = Series(table, recipe.window, bag, zone, preprocessor, watched, context, unanswered)
    return replace(data, table=table, features=features), series


def _with_views(task: Task, series: Series) -> Task:
    """Returns the task on the channels of views, which are fitted on the windows that pass the screening."""
    task = replace(task, set_aside=screen(series, ~task.flagged_rows))
    rows = TrainingRows(task.normal_rows, task.ordinary_rows, task.fold[task.bags.row_bag])
    views, channels = fit_views(series, rows)
    return replace(task, bags=Bags(channels.reshape(-1, len(series.table)).T, task.bags.offsets), views=views)


def _evident_recipe(data: Dataset) -> Recipe:
    """Infers the window and bag of a table that was made elsewhere."""
    window = max(Timeline.of(data.table).usual_length, 1)
    return Recipe(window, window * min(int(np.median(np.diff(data.offsets))), 10_000))
