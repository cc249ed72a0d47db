"""A sensor that was recalibrated or replaced. Its earlier readings are put on the scale of the later ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from pumacli.core.clock.durations import DAY
from pumacli.core.clock.intervals import ALL_MACHINES, Intervals
from pumacli.core.clock.zones import instant_of, show_time
from pumacli.core.errors import PuadError, UsageError, closest
from pumacli.core.log import log
from pumacli.core.numeric import centre_and_spread
from pumacli.core.table import Table, concat
from pumacli.expected.sensors.kinds import is_counter
from pumacli.io.readings.layout import sensors_matching
from pumacli.windows.features.feature import Feature, level_columns
from pumacli.windows.marks import rows_met
from pumacli.windows.recipe import Recipe

COMPARED_TIME = 28 * DAY  # on each side
FEWEST_WINDOWS = 24
RIDGE = 0.01
NOTICEABLE_GAIN = 0.15  # a smaller change of spread may as well be one of load


@dataclass(frozen=True)
class Recalibration:
    """A change of a sensor's scale, between `start` and `end`. Until `settled`, features that look back span both."""

    sensor: str
    machine: str
    start: int
    end: int
    settled: int
    gain: float
    offset: float

    def __call__(self, table: Table) -> Table:
        """Returns its machine's rows with the earlier ones on the new scale, and NaN for those on neither."""
        start, end = table.instants("start"), table.instants("end")
        is_earlier, changed = end <= self.start, {}
        for name in table.features:
            if (feature := Feature.named(name)).sensor != self.sensor:
                continue
            is_level = feature.is_absolute_level or not feature.statistic
            unknown_until = self.settled if feature.is_relative else self.end + (feature.statistic == "change")
            later = np.where(start < unknown_until, np.nan, table[name])
            changed[name] = np.where(is_earlier, self.gain * table[name] + self.offset * is_level, later)
        return table.with_columns(**changed)


def on_latest_scales(table: Table, machine: str, recalibrations: Sequence[Recalibration]) -> Table:
    """Returns one machine's rows with its `recalibrations` applied, which must be in time order."""
    for recalibration in recalibrations:
        if recalibration.machine in (machine, ALL_MACHINES):
            table = recalibration(table)
    return table


class Change(NamedTuple):
    """What the user said of one sensor on one machine."""

    start: int
    end: int
    sensor: str
    machine: str


def named_changes(texts: Sequence[str], table: Table) -> list[Change]:
    """Parses the values of `--recalibrated` into changes, in time order. A bare date means some time in that day."""
    if texts and "start" not in table:
        raise PuadError(f"{table.name} has no start and end columns, so --recalibrated cannot apply. Leave it out.")
    machines = [machine for machine, _ in table.machines()] if texts else []
    changes: set[Change] = set()
    for text in texts:
        pattern, _, rest = text.rpartition("=")
        when, _, named = (part.strip() for part in rest.partition("@"))
        try:
            start = datetime.fromisoformat(when if pattern else "")
        except ValueError:
            raise UsageError(
                f'--recalibrated "{text}" is not like flow=2026-03-04, or flow=2026-03-04T14:00@MACHINE.'
            ) from None
        if named and named not in machines:
            raise PuadError(
                f'--recalibrated names the machine "{named}", which {table.name} lacks.{closest(named, machines)}'
            )
        if not named and machines[1:]:
            raise UsageError(f'--recalibrated "{text}" names no machine. Write it like {text}@{machines[0]}.')
        is_bare_date = len(when) <= len("2026-03-04")
        end = start + timedelta(days=1) if is_bare_date else start
        span = instant_of(start, table.zone), instant_of(end, table.zone)
        sensors = sensors_matching(pattern.strip(), list(level_columns(table.features)), "--recalibrated")
        changes.update(Change(*span, sensor, named or machines[0]) for sensor in sensors)
    return sorted(changes)


def fits(text: str, table: Table) -> bool:
    """Returns whether the table still has the sensor and the machine that this names."""
    try:
        return bool(named_changes([text], table))
    except PuadError:
        return False


def unclear_rows(table: Table, texts: Sequence[str]) -> np.ndarray:
    """Returns a mask of the rows during a change, when nobody knows which scale a reading is on."""
    if not (changes := named_changes(texts, table)):
        return np.zeros(len(table), dtype=bool)
    start, end, _, machine = zip(*changes, strict=True)
    return rows_met(table, Intervals(np.array(start), np.array(end), np.array(machine, object)))


def recalibrated(
    whole: Table, texts: Sequence[str], is_flagged: np.ndarray, recipe: Recipe | None
) -> tuple[Table, list[Recalibration]]:
    """Returns the table with each named sensor on its latest scale, and the steps that put it there."""
    changes = named_changes(texts, whole)
    if not changes:
        return whole, []
    rows = dict(whole.machines())
    tables = {machine: whole.take(own) for machine, own in rows.items()}
    look_back = recipe.history * recipe.window if recipe else 0
    found = []
    for change in changes:
        table = tables[change.machine]
        of_sensor = (one for one in changes if (one.sensor, one.machine) == (change.sensor, change.machine))
        following = (one.start for one in of_sensor if one.start > change.start)
        until = min([change.end + COMPARED_TIME, *following])
        if scale := _gain_and_offset(table.take(~is_flagged[rows[change.machine]]), change, until):
            settled = change.end + look_back
            found.append(Recalibration(change.sensor, change.machine, change.start, change.end, settled, *scale))
            tables[change.machine] = found[-1](table)
    return concat(list(tables.values())).take(np.argsort(np.concatenate(list(rows.values())))), found


def _gain_and_offset(table: Table, change: Change, until: int) -> tuple[float, float] | None:
    """Returns the gain and offset from the old scale to the new one; None if there is nothing to put on it."""
    levels, start = level_columns(table.features), table.instants("start")
    values = table[levels.pop(change.sensor)]
    before = ~np.isnan(values) & (start >= change.start - COMPARED_TIME) & (table.instants("end") <= change.start)
    after = ~np.isnan(values) & (start >= change.end) & (start < until)
    name, date = f'"{change.sensor}"', show_time(change.start, table.zone)
    if not before.any() or is_counter(table, change.sensor, 1):  # a counter is judged by its rate
        return None
    if after.sum() < FEWEST_WINDOWS:
        raise PuadError(
            f"{name} has under {FEWEST_WINDOWS} unflagged windows since {date}, too few for a new normal. "
            "Check the date, or score with --without until it has."
        )
    implied = _regressed(values, table.matrix(list(levels.values())).reshape(len(table), -1), start, before)
    _, (old_implied, old_read) = centre_and_spread(np.array([implied[before], values[before]]))
    _, (new_implied, new_read) = centre_and_spread(np.array([implied[after], values[after]]))
    _, [noise] = centre_and_spread((values - implied)[None, before])
    spread_if_unchanged = np.sqrt(max(old_read**2 + new_implied**2 - old_implied**2, noise**2))
    gain = float(new_read / spread_if_unchanged) if spread_if_unchanged and new_read else 1.0
    gain = gain if abs(np.log(gain)) > NOTICEABLE_GAIN else 1.0
    offset = float(np.median(values[after] - gain * implied[after]) - gain * np.median((values - implied)[before]))
    log.info(f"{name} has a new normal from {date}: earlier readings count as {gain:.3g} x reading {offset:+.4g}.")
    return gain, offset


def _regressed(values: np.ndarray, others: np.ndarray, start: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Returns what the other sensors and the time of day imply, so that a new load does not pass for a new scale."""
    phase = 2 * np.pi * (start % DAY / DAY)[:, None] * [1, 2, 3]
    terms = np.ma.masked_invalid(np.hstack([others, np.sin(phase), np.cos(phase)]))
    terms = ((terms - terms[fitted].mean(axis=0)) / terms[fitted].std(axis=0)).filled(0)
    level, own = values[fitted].mean(), terms[fitted]
    penalty = RIDGE * len(own) * np.eye(terms.shape[1])
    return level + terms @ np.linalg.solve(own.T @ own + penalty, own.T @ (values[fitted] - level))
