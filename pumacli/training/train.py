"""The whole of `train`."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from pumacli import __version__
from pumacli.bags import Bags, Scores
from pumacli.durations import WEEK
from pumacli.errors import PuadError, UsageError, counted
from pumacli.io.table import Table
from pumacli.io.zones import show_time
from pumacli.log import Progress, log, no_progress
from pumacli.methods.devices import choose_device, is_out_of_memory, one_thread
from pumacli.methods.members import mahalanobis
from pumacli.methods.registry import DEFAULT_METHOD, Method, find_method
from pumacli.methods.settings import with_changes
from pumacli.methods.task import FOLDS, Fit, Task
from pumacli.model.model import Model
from pumacli.training import verdict
from pumacli.training.dataset import Dataset, arrange
from pumacli.training.folds import blocked_folds, stratified_folds
from pumacli.training.held_out import fit_sparing_some, fit_with_held_out
from pumacli.training.levels import Levels, fit_levels
from pumacli.training.scaled import scaled
from pumacli.windows.features import LONGEST_FLAT, flat_runs

TIME_BLOCKS = 8


@dataclass(frozen=True)
class TrainOptions:
    method: str = DEFAULT_METHOD
    preset: str | None = None
    prior: float | None = None
    seed: int = 0
    device: str = "auto"
    alerts_per_week: float | None = None
    settings: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        find_method(self.method)
        if self.preset not in (None, "paper"):
            raise UsageError(f'--preset "{self.preset}" is unknown. The only preset is paper.')
        if self.prior is not None and not 0 < self.prior < 1:
            raise PuadError(
                f"--prior {self.prior:g} is impossible: it is a share of the instances. Give one between 0 and 1."
            )
        if self.alerts_per_week is not None and not self.alerts_per_week > 0:
            raise UsageError("--alerts-per-week must be above 0.")
        if self.seed < 0:
            raise UsageError("--seed cannot be negative.")


@dataclass(frozen=True)
class Trained:
    """`probabilities` are those of the dataset's rows and bags, held out where possible."""

    model: Model
    data: Dataset
    probabilities: Scores


def train_model(table: Table, options: TrainOptions, progress: Progress = no_progress) -> Trained:
    data = arrange(table)
    name = _method_for(data, options)
    method, paper = find_method(name), options.preset == "paper"
    module = method.load()
    if paper and module.PAPER is None:
        raise UsageError(f"{name} comes from no paper. Leave out --preset, or choose a --method such as puma.")
    settings = with_changes(module.PAPER if paper else module.Settings(), options.settings, name)

    rng = np.random.default_rng(options.seed)
    scaling, x = scaled(data, robust=not paper)
    fold = (
        blocked_folds(data.episode, FOLDS, TIME_BLOCKS)
        if data.is_series
        else stratified_folds(data.flagged, FOLDS, rng)
    )
    task = Task(
        Bags(x, data.offsets), data.flagged, data.episode, fold, rng, options.prior, data.is_series, progress=progress
    )
    with one_thread():
        hold_out = fit_sparing_some if paper else fit_with_held_out
        fitted = _on_a_device(
            task, method, options, lambda task: hold_out(task, lambda part: module.fit(part, settings))
        )
        if fitted.unaided is None and method.needs_flags and not paper:
            fitted = replace(fitted, unaided=mahalanobis(task).scores(task).bag)
        levels = fit_levels(
            task, fitted, None if paper else method.logits, _weeks(data, options), options.alerts_per_week
        )

    record = _record(name, options, asdict(settings), data, fitted, levels)
    model = Model(
        data.features, data.recipe, scaling, fitted.detector, levels.instance, levels.bag, _flat_limits(data), record
    )
    _announce(record)
    return Trained(model, data, levels.probabilities)


def _method_for(data: Dataset, options: TrainOptions) -> str:
    flagged, name = int(data.flagged.sum()), data.table.name
    if data.flagged.all():
        raise PuadError(
            f"{name}: all {counted(flagged, 'bag')} are flagged{_span(data, ', from ')}, so none shows what is normal. "
            "Add unflagged data, or use a shorter --bag."
        )
    if options.prior is not None and options.prior < flagged / len(data.rows):
        raise PuadError(
            f"--prior {options.prior:g} is impossible: {counted(flagged, 'flagged bag')} among {len(data.rows):,} "
            f"instances already make {flagged / len(data.rows):.3g}. Raise it, or leave it out."
        )
    if flagged or not find_method(options.method).needs_flags:
        return options.method
    if options.method == DEFAULT_METHOD:
        log.info("No bag is flagged, so auto trains as novelty, without labels.")
        return "novelty"
    raise PuadError(
        f"{name}: none of its {counted(len(data.flagged), 'bag')} is flagged, and {options.method} learns from flags. "
        "Give `puad bag` a fault log with --events, or use --method auto."
    )


def _span(data: Dataset, lead: str = "") -> str:
    if not data.is_series:
        return ""
    first, last = data.table.instants("start").min(), data.table.instants("end").max()
    return f"{lead}{show_time(first, data.table.zone)} to {show_time(last, data.table.zone)}"


def _on_a_device(task: Task, method: Method, options: TrainOptions, fit: Callable[[Task], Fit]) -> Fit:
    worth_a_gpu = method.gpu_cells is not None and task.bags.x.size >= method.gpu_cells
    device = choose_device(options.device, worth_a_gpu)
    device = "cpu" if method.gpu_cells is None else device
    log.info(f"Training on the {'CPU' if device == 'cpu' else device.upper() + ' GPU'}.")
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


def _weeks(data: Dataset, options: TrainOptions) -> np.ndarray | None:
    """How long each row lasts."""
    if data.is_series:
        return (data.table.instants("end") - data.table.instants("start")) / WEEK
    if options.alerts_per_week is not None:
        raise PuadError(f"{data.table.name} has no start and end columns, so it has no weeks. Use --prior instead.")
    return None


def _flat_limits(data: Dataset) -> np.ndarray:
    """A sensor counts as frozen after three times as many flat windows as were usual for it in training."""
    limits = []
    for sensor in data.recipe.sensors if data.recipe else ():
        if f"{sensor}__min" not in data.table or f"{sensor}__max" not in data.table:
            limits.append(0)
            continue
        runs = flat_runs(data.table[f"{sensor}__min"], data.table[f"{sensor}__max"])
        limit = 3 * max(int(np.quantile(runs, 0.98)), 1)
        limits.append(limit if limit <= min(LONGEST_FLAT, len(runs) // 2) else 0)
    return np.array(limits, dtype=np.int64)


def _record(
    name: str, options: TrainOptions, settings: dict[str, Any], data: Dataset, fitted: Fit, levels: Levels
) -> dict[str, Any]:
    return {
        "puad": __version__,
        "method": name,
        "preset": options.preset,
        "settings": {key: list(value) if isinstance(value, tuple) else value for key, value in settings.items()},
        "seed": options.seed,
        "period": _span(data) or None,
        "instances": len(data.rows),
        "bags": len(data.flagged),
        "flagged_bags": int(data.flagged.sum()),
        "episodes": int(data.episode.max() + 1),
        "prior": levels.prior,
        "prior_source": "given" if options.prior else "estimated" if data.flagged.any() else "assumed",
        "bag_prior": levels.bag_prior,
        "verdict": levels.verdict,
        "details": fitted.details,
    }


def _announce(record: dict[str, Any]) -> None:
    log.info(
        f"Trained {record['method']} on {counted(record['instances'], 'instance')} in "
        f"{counted(record['bags'], 'bag')}, "
        f"{record['flagged_bags']:,} flagged. Prior: {record['prior']:.3g} ({record['prior_source']})."
    )
    for sentence in verdict.sentences(record["verdict"]):
        log.info(sentence)
    if warning := verdict.warning(record["verdict"]):
        log.warning(warning)


def hidden_positives(trained: Trained) -> Table:
    """The unlabeled rows that the model takes for missed faults, likeliest first. `row` counts the table's from 1."""
    data, model = trained.data, trained.model
    if model.detector.bags_only:
        raise PuadError(f"{model.training['method']} scores only bags, so it cannot name rows. Choose another method.")
    probability = trained.probabilities.instance
    rows = np.flatnonzero(~np.repeat(data.flagged, np.diff(data.offsets)) & (probability >= model.instance.threshold))
    found = data.table.select("entity", "bag", "start", "end")
    found = replace(found, columns={"row": data.rows + 1.0, **found.columns, "instance_prob": probability})
    return found.take(rows[np.argsort(-probability[rows], kind="stable")])
