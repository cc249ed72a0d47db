"""What a model file says of its own training, and the same in words."""

from dataclasses import asdict
from typing import Any

import numpy as np

from pumacli import __version__
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import counted
from pumacli.core.log import log
from pumacli.core.table import ASKED, HEALTHY
from pumacli.core.timeline import Timeline
from pumacli.methods.task import Fit, Task
from pumacli.model.record import Mark, SetAside, StoredOptions, TrainingRecord
from pumacli.training.dataset import Dataset
from pumacli.training.decisions import Decisions
from pumacli.training.options import TrainOptions

MOST_MARKS = 2000
MOST_LISTED = 10


def training_record(
    options: TrainOptions, settings: Any, data: Dataset, task: Task, fitted: Fit, decisions: Decisions
) -> TrainingRecord:
    return TrainingRecord(
        puad=__version__,
        method=options.method,
        preset=options.preset,
        settings=_as_json(settings),
        seed=options.seed,
        period=data.period,
        readings=_usual_readings(data),
        instances=len(data.rows),
        bags=len(data.flagged),
        flagged_bags=int(data.flagged.sum()),
        episodes=int(data.episode.max() + 1),
        prior=float(decisions.prior),
        prior_source=_prior_source(options, data),
        bag_prior=decisions.bag_prior,
        verdict=decisions.verdict,
        details=fitted.details,
        healthy_windows=int(data.table.marked(HEALTHY).sum()),
        options=StoredOptions(
            method=options.stands_in_for,
            **{name: getattr(options, name) for name in StoredOptions.__struct_fields__ if name != "method"},
        ),
        marks=_marks(data) if data.is_series else (),
        set_aside=_set_aside(task),
    )


def _set_aside(task: Task) -> tuple[SetAside, ...]:
    if not (task.series and task.views and task.set_aside is not None):
        return ()
    table, time, found = task.series.table, task.series.timeline, []
    for rows in sorted(time.stretches(task.set_aside), key=len, reverse=True)[:MOST_MARKS]:
        start, end = (show_time(instant, table.zone) for instant in (time.start[rows[0]], time.end[rows[-1]]))
        furthest = task.views.features[np.abs(task.bags.x[rows[0] : rows[-1] + 1]).mean(axis=0).argmax()]
        found.append(SetAside(table.entity_at(rows[0]), start, end, furthest.sensor, len(rows)))
    return tuple(found)


def _marks(data: Dataset) -> tuple[Mark, ...]:
    table, time, marks = data.table, Timeline.of(data.table), []
    kinds: dict[Any, np.ndarray] = {
        "logged": data.flagged_rows & ~table.marked(ASKED),
        "yes": data.flagged_rows & table.marked(ASKED),
        "healthy": table.marked(HEALTHY),
    }
    for kind, marked in kinds.items():
        for rows in time.stretches(marked):
            marks.append(Mark(table.entity_at(rows[0]), int(time.start[rows[0]]), int(time.end[rows[-1]]), kind))
    return tuple(sorted(marks, key=lambda mark: mark.start)[-MOST_MARKS:])


def _usual_readings(data: Dataset) -> tuple[int, int] | None:
    """Returns a low and a high count of the readings in a window. None for tags that are logged on change."""
    if data.recipe is None or data.recipe.hold or "readings" not in data.table:
        return None
    readings = np.nan_to_num(data.table["readings"])
    few, many = np.transpose([np.quantile(readings[rows], [0.02, 0.98]) for _, rows in data.table.machines()])
    return round(few.min()), round(many.max())


def _as_json(settings: Any) -> dict[str, Any]:
    return {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(settings).items()}


def _prior_source(options: TrainOptions, data: Dataset) -> str:
    if options.prior:
        return "given"
    return "estimated" if data.flagged.any() else "assumed"


def announce(record: TrainingRecord) -> None:
    size = f"{counted(record.instances, record.unit)} in {counted(record.bags, 'bag')}"
    log.info(
        f"Trained {record.method} on {size}, {record.flagged_bags:,} flagged. "
        f"Prior: {record.prior:.3g} ({record.prior_source})."
    )
    if stretches := record.set_aside:
        more = f"; and {len(stretches) - MOST_LISTED} more, in `puad info --json`" if stretches[MOST_LISTED:] else ""
        log.info(
            f"Set aside {counted(len(stretches), 'stretch', 'stretches')} as likely faults that no log has: "
            f"{'; '.join(map(str, stretches[:MOST_LISTED]))}{more}. "
            "If one was healthy, put its start and end in a --healthy file."
        )
    for sentence in record.verdict.sentences():
        log.info(sentence)
    if share := record.verdict.logged_share:
        source = "given" if record.options.logged_share else "estimated; --logged-share sets it"
        log.info(f"The threshold takes the log to hold {float(f'{100 * share:.2g}'):g}% of the faults ({source}).")
    elif record.options.logged_share and not record.flagged_bags:
        log.warning("--logged-share has no effect without flags. Give a fault log with --events.")
    elif (share := record.options.logged_share) and not record.period:
        log.info(f"The estimate of how many bags are faulty takes the flags to mark {100 * share:g}% of them (given).")
    if warning := record.verdict.warning():
        log.warning(warning)
