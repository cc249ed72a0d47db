"""The steps of `train`, from a bag table to a model."""

from dataclasses import replace

import msgspec
import numpy as np

from pumacli.core.errors import PuadError, counted, listing
from pumacli.core.log import Progress, log, no_progress
from pumacli.core.table import Table
from pumacli.expected.sensors.recalibrated import unclear_rows
from pumacli.methods.registry import DEFAULT_METHOD
from pumacli.model.model import Model
from pumacli.training.core import Trained, fit_model, uses_views
from pumacli.training.dataset import Dataset, arrange, data_id
from pumacli.training.engineer import signs_of_running
from pumacli.training.options import TrainOptions
from pumacli.training.record import announce
from pumacli.windows.bagging.amend import with_rows_off
from pumacli.windows.features.feature import level_columns


def train_model(table: Table, options: TrainOptions, progress: Progress = no_progress) -> Trained:
    """Checks the table and the options, fits a model, and logs how it did."""
    data = arrange(with_rows_off(table, unclear_rows(table, options.recalibrated)))
    _check_flags(data, options.prior)
    if (method := _method_for(data, options)) != options.method:
        options = replace(options, method=method, stands_in_for=options.method)
    if options.alerts_per_week is not None and not data.is_series:
        raise PuadError(f"{data.table.name} has no start and end columns, so it has no weeks. Use --prior instead.")
    _note_method_limits(data, options)
    _warn_of_unlike_machines(data)
    trained = fit_model(data, options, progress)
    record = msgspec.structs.replace(trained.model.training, data_id=data_id(table) if data.is_series else "")
    model = replace(trained.model, signs_of_running=signs_of_running(table, data.recipe), training=record)
    trained = replace(trained, model=model)
    if data.table.peers:
        _note_peers(trained.model)
    announce(trained.model.training)
    return trained


def _note_method_limits(data: Dataset, options: TrainOptions) -> None:
    method, settings = options.chosen, options.method_settings()
    if options.as_in_paper and method.load().PAPER is None:
        log.info(f"No published settings are known for {options.method}, so the preset only leaves out calibration.")
    if data.is_series and not uses_views(method, settings):
        named = f"{options.method} without its views" if method.has_views else options.method
        log.warning(
            f"{named} knows no expected values, so on a series it misses subtle faults, and often those of a kind "
            "that was never flagged. Compare it with --method auto before you rely on it."
        )


def _warn_of_unlike_machines(data: Dataset) -> None:
    levels = level_columns(data.features) if data.is_series else {}
    lacking = {
        machine: [sensor for sensor, column in levels.items() if np.isnan(data.table[column][rows]).all()]
        for machine, rows in data.table.machines()
    }
    machine = max(lacking, key=lambda name: len(lacking[name]))
    if machine and lacking[machine]:
        log.warning(
            f'the machines differ in their sensors, so they are not a fleet: "{machine}" has no readings of '
            f"{listing(lacking[machine], 3)}, and would be told to check its feed. "
            "Make each kind of machine an asset of a site, and use `puad run`."
        )


def _note_peers(model: Model) -> None:
    if model.peers:
        log.info(f"Each machine is judged against its peers in {listing(model.peers)}.")
    elif model.views:
        log.warning("--peers has no effect: no judged sensor has a level on enough machines in the same windows.")
    else:
        log.warning("--peers has no effect on a model without expected values. Use --method auto, on enough history.")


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
        unit = "window" if data.is_series else "row"
        raise PuadError(
            f"--prior {prior:g} is impossible: "
            f"{counted(flagged, 'flagged bag')} among {len(data.rows):,} {unit}s already make {lowest:.3g}. "
            "Raise it, or leave it out."
        )


def _method_for(data: Dataset, options: TrainOptions) -> str:
    learns_from_no = options.method == DEFAULT_METHOD and (data.answer >= 0).any()
    if data.flagged.any() or learns_from_no or not options.chosen.needs_flags:
        return options.method
    if options.method == DEFAULT_METHOD:
        log.info("No bag is flagged, so auto trains as novelty, without labels.")
        return "novelty"
    raise PuadError(
        f"{data.table.name}: none of its {counted(len(data.flagged), 'bag')} is flagged, "
        f"and {options.method} learns from flags. "
        "Give `puad bag` a fault log with --events, or use --method auto."
    )


def hidden_positives(trained: Trained) -> Table:
    """The unlabeled rows that the model takes for missed faults, likeliest first. `row` counts the table's from 1."""
    data, model = trained.data, trained.model
    if model.detector.bags_only:
        raise PuadError(f"{model.training.method} scores only bags, so it cannot name rows. Choose another method.")
    probability = trained.probabilities.instance
    is_hidden = ~data.flagged_rows & (probability >= model.instance.threshold)
    found = data.table.select("entity", "bag", "start", "end")
    found = replace(found, columns={"row": data.rows + 1.0, **found.columns, "instance_prob": probability})
    return found.take(is_hidden).highest_first("instance_prob")
