"""A machine's sensors, held against references that do not follow a fault."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import bottleneck
import numpy as np

from pumacli.alerts.blame import InputCell
from pumacli.alerts.departures import (
    DISTINCT,
    ERRATIC,
    FAR,
    FLAT,
    GROWTH,
    HIGH,
    LOW,
    NOTABLE,
    SLIGHT,
    Departure,
    Excess,
    symptoms,
)
from pumacli.expected.sensors.limits import Tolerance
from pumacli.expected.views.baselines import BASELINE_BAGS, Baseline, recent_baseline
from pumacli.expected.views.basis import Observed
from pumacli.expected.views.expected import BEFORE
from pumacli.expected.views.fixed import FixedLevel, FixedSpread
from pumacli.expected.views.jitter import Jitter
from pumacli.expected.views.recent import Recent
from pumacli.expected.views.references import TrainingResiduals
from pumacli.expected.views.residual import Residual
from pumacli.expected.views.views import Views
from pumacli.model.model import Model
from pumacli.model.scored import Scored
from pumacli.windows import trailing
from pumacli.windows.statistics import Kind

BY_OTHERS, BY_ITSELF = 0, -1  # the numbers of the `TrainingResiduals`
JUMP_WINDOWS = 3
ROWS_AT_ONCE, DEPARTURES_AT_ONCE, KEPT_MEASURES = 256, 64, 4
# Where none is given, a sensor's tolerance is at least `FAR`, and these shares of its span in training and its level.
TOLERATED_SPAN, TOLERATED_SHARE = 0.5, 0.01


class Reference(NamedTuple):
    """What a finding expects: a level of `TrainingResiduals`, plus the `offset` that the sensor had lately added.

    `word` is erratic or flat if it was raised by its movement, of which it expects `movement` times that of training.
    Its departures are averages over a `span` of windows, which have `scale` times the spread of one. A reference that
    `is_accepted` lies where the sensor is now meant to be.
    """

    number: int
    offset: float = 0.0
    word: str = ""
    movement: float = 1.0
    span: int = 1
    scale: float = 1.0
    is_accepted: bool = False

    def shaped_by(self, channel: InputCell, model: Model) -> "Reference":
        """Returns it with the word and the span of the input that raised the score."""
        feature, word = channel.feature, ""
        if feature.kind in (Kind.SPREAD, Kind.FLATNESS) or feature.statistic == FixedSpread.name:
            word = ERRATIC if channel.deviation > 0 and feature.kind is not Kind.FLATNESS else FLAT
        word = ERRATIC if feature.kind is Kind.CHANGE else word
        scale = model.views.spread_of_average(feature) if model.views else 1.0
        return self._replace(word=word, span=max(feature.length, 1), scale=scale)


def _or_zero(value: float) -> float:
    return 0.0 if math.isnan(value) else float(value)


def _history_needed(views: Views) -> int:
    return views.basis.history + BASELINE_BAGS * views.basis.bag


@dataclass(frozen=True)
class Measure:
    """The residuals of some `rows` of one machine's running windows, and of the `history` of windows before those.

    `levels` and `swings` are (judged sensors, windows). Only a model with views has anything `observed`.
    """

    model: Model
    scored: Scored
    machine: str
    rows: range
    history: int
    observed: Observed | None
    residuals: TrainingResiduals
    levels: np.ndarray
    swings: np.ndarray
    usual_swing: np.ndarray

    @classmethod
    def of(cls, model: Model, scored: Scored, machine: str) -> Self:
        """Returns the measure of all the scored rows, with no sensor aside."""
        views, observed, rows = model.views, scored.observed.get(machine), range(len(scored.x))
        if not (views and observed):
            usual = scored.expected.level
            levels, residuals = usual.reading.T.copy(), TrainingResiduals.from_usual(usual)
            no_swings, no_usual_swing = np.full(levels.shape, np.nan), np.full((2, len(levels)), np.nan)
            return cls(model, scored, machine, rows, 0, None, residuals, levels, no_swings, no_usual_swing)
        first, last = scored.place[[0, -1]].tolist()
        history = min(_history_needed(views), first)
        own = observed.take(slice(first - history, last + 1))
        levels, swings = (own.held(one)[views.judged] for one in (own.signals.level, own.signals.swing))
        residuals, usual_swing = TrainingResiduals.of(views, own), views.usual_swing(own.row)
        return cls(model, scored, machine, rows, history, own, residuals, levels, swings, usual_swing)

    def setting_aside(self, sensors: Collection[str], rows: range) -> "Measure":
        """Returns the measure of some rows, in which these sensors explain no others."""
        if not (self.model.views and self.observed):
            return self
        history = min(_history_needed(self.model.views), self.place(rows.start))
        windows = slice(self.place(rows.start) - history, self.place(rows.stop))
        observed = self.observed.masking(sensors, windows)
        return replace(
            self,
            rows=rows,
            history=history,
            observed=observed,
            residuals=self.residuals.masked(self.model.views, observed, windows),
            levels=self.levels[:, windows],
            swings=self.swings[:, windows],
        )

    @cached_property
    def times(self) -> np.ndarray:
        return self.scored.table.instants("start") if "start" in self.scored.table else np.arange(len(self.scored.x))

    def place(self, row: int) -> int:
        """Returns a row's number among the windows that are `observed`."""
        return row - self.rows.start + self.history

    def _tolerance(self, sensor: str, level: np.ndarray) -> np.ndarray:
        return self.model.tolerances.get(sensor, Tolerance()).around(level)

    @cached_property
    def _unaccepted(self) -> np.ndarray:
        """The sizes of the residuals, less what has been called healthy."""
        accepted, residuals = self.model.accepted, self.residuals.values
        return np.abs(accepted.beyond(residuals, self.machine) if accepted else residuals)

    @cached_property
    def is_far(self) -> np.ndarray:
        """A mask of the cells far from training, (judged sensors, rows). A level goes by its span over all seasons."""
        sizes = self._unaccepted
        is_far = sizes >= FAR * self.residuals.spread
        is_far[BY_ITSELF] &= sizes[BY_ITSELF] >= FAR * self.residuals.span[:, None]
        for sensor in self.model.tolerances:
            i = self.model.judged_number[sensor]
            is_far[:, i] &= sizes[:, i] >= self._tolerance(sensor, self.levels[i])
        return is_far.any(axis=0)[:, self.history :]

    def rests(self, sensor: str, departure: Departure | None) -> bool:
        """Whether it stands still, as low as it ever was in training, like a pump that has stopped."""
        views, observed, i = self.model.views, self.observed, self.model.judged_number.get(sensor)
        if not (departure and departure.is_still and departure.word == LOW and views and observed) or i is None:
            return False
        centre, unit = observed.basis.scale.centre[observed.row], observed.unit[:, 0]
        lowest = (centre + observed.basis.terms.lowest * unit)[views.judged[i]]
        return bool(departure.level + departure.residual <= lowest + NOTABLE * departure.noise)

    def deviations(self, sensor: str, row: int) -> np.ndarray:
        """Returns the sensor's z-score against each of training's references."""
        cell = slice(None), self.model.judged_number[sensor], self.place(row)
        return np.fmax(self._unaccepted[cell] / self.residuals.spread[cell], 0)

    def median_residual(self, sensor: str, number: int, row: int, windows: int) -> float:
        """Returns the median residual from a reference over so many windows up to a row, or 0 without a reading."""
        last = self.place(row) + 1
        residuals = self.residuals.values[number, self.model.judged_number[sensor], max(last - windows, 0) : last]
        return _or_zero(bottleneck.nanmedian(residuals))

    def _reference(self, sensor: str, row: int, channel: InputCell) -> Reference:
        """Returns the reference that expects in this row what the blamed input did."""
        feature, views, shaped = channel.feature, self.model.views, Reference(BY_ITSELF).shaped_by(channel, self.model)
        if sensor not in self.model.judged_number:  # it has no level, and so its departures have only a word
            return shaped._replace(word=shaped.word or (HIGH if channel.deviation > 0 else LOW))
        if not (views and self.observed):
            return shaped
        i, place, span = self.model.judged_number[sensor], self.place(row), shaped.span
        past = slice(max(place - BASELINE_BAGS * views.basis.bag, 0), place + 1)
        residuals, spreads = self.residuals.values[:, i, past], self.residuals.scatter[:, i, place]
        medians, trust = recent_baseline(np.vstack([residuals, self.swings[i, past]]), self.observed.take(past))
        trust = np.broadcast_to(trust, medians.shape)
        sudden = Baseline(medians[:-1, -1], trust[:-1, -1]).subtracted_from(residuals[:, -1], spreads)
        number = BY_OTHERS if feature.statistic in (Residual.name, Recent.name) else BY_ITSELF
        if shaped.word or not feature.length:
            number = int(np.fmax(np.abs(sudden) / spreads, NOTABLE).argmax())
        offset = _or_zero(residuals[number, -1] - sudden[number])
        lately = self.median_residual(sensor, number, row, span)
        follows_nothing = feature.statistic == Residual.name or feature.is_absolute_level
        if self.scored.expected.view[row, i] == BEFORE:  # as its finding expects
            offset = float(residuals[number, -1] - self.levels[i, place] + self.scored.expected.level.expected[row, i])
        elif feature.statistic == FixedLevel.name and isinstance(fixed := views.named(FixedLevel.name), FixedLevel):
            usual = np.nanmean((self.levels[i, past] - residuals[number])[-span:])
            offset = _or_zero(fixed.centre[views.judged[i], 0] - usual)
        elif follows_nothing and GROWTH * abs(lately - offset) < abs(lately):
            offset = 0.0  # it is what has built up that raises the score
        elif abs(offset) < self._tolerance(sensor, self.levels[i, place]):
            offset = 0.0  # or small steps would add up unseen
        movement, usual_swing = 1.0, self.usual_swing[0, i]
        if feature.statistic == Jitter.name and medians[-1, -1] > 0 and usual_swing > 0:
            movement += float(trust[-1, -1] * (medians[-1, -1] / usual_swing - 1))
        return shaped._replace(number=number, offset=offset, movement=movement)

    def carried_over(self, sensor: str, reference: Reference, latest: Departure | None) -> tuple[Reference, bool]:
        """Returns another model's reference, moved to expect the same here, and whether this model has learned it."""
        times, i = self.observed.signals.start if self.observed else (), self.model.judged_number.get(sensor)
        if latest is None or i is None or latest.time not in times or np.isnan(latest.residual):
            return reference, False
        place = int(np.searchsorted(times, latest.time))
        offset = _or_zero(self.residuals.values[reference.number, i, place] - latest.residual)
        lately = slice(max(place - JUMP_WINDOWS, 0), place + 1)
        left = (self._unaccepted / self.residuals.spread)[reference.number, i, lately]
        is_learned = latest.side and latest.deviation >= NOTABLE > left[-1] and np.median(left) < SLIGHT
        return reference._replace(offset=offset), bool(is_learned)

    def departures(self, sensor: str, reference: Reference, rows: range) -> list[Departure | None]:
        """Returns the departure in each row, or None where the sensor has no reading."""
        times = self.times[rows.start : rows.stop]
        if sensor not in self.model.judged_number:
            return [Departure(int(time), reference.word) for time in times]
        i, first, new = self.model.judged_number[sensor], self.place(rows.start), slice(-len(rows), None)
        own = slice(max(first - max(reference.span, JUMP_WINDOWS), 0), first + len(rows))
        cells, residuals = (reference.number, i, own), self.residuals
        from_training = np.copysign(self._unaccepted[cells] / residuals.spread[cells], residuals.values[cells])
        from_reference = residuals.values[cells] - reference.offset
        series = np.array([self.levels[i, own], from_reference, self.swings[i, own], from_training])
        averaged = series
        if reference.span > 1 and self.observed:
            averaged = trailing.means(series, self.observed.signals.position[own], reference.span)
        (last_reading, residual, swing, _), (reading, above, moved, from_training) = series[:, new], averaged[:, new]
        before = np.concatenate([[np.nan] * JUMP_WINDOWS, from_reference])[:-JUMP_WINDOWS][new]
        level, noise = last_reading - residual, residuals.scatter[cells][new]

        usual, usual_spread = self.usual_swing[:, i] * reference.movement
        word, size, spread = symptoms(
            Excess(reading, reading - above, reference.scale * np.where(noise > 0, noise, residuals.span[i])),
            Excess(moved, usual, usual_spread * (reference.scale if reference.word else 1)),
            reference.word,
        )
        is_level: np.ndarray = (word == HIGH) | (word == LOW)
        tolerance = self._tolerance(sensor, level)
        least = np.fmax(TOLERATED_SPAN * residuals.span[i], TOLERATED_SHARE * np.abs(level))
        of_average, of_last = np.where(is_level, [above, residual], [moved - usual, swing - usual])
        is_known = not reference.is_accepted and (self.observed is None or self.observed.is_known)
        columns: dict[str, Any] = {
            "time": times,
            "word": word,
            "reading": np.where(is_level, reading, moved),
            "expected": np.where(is_level, reading - above, usual),
            "size": size,
            "spread": spread,
            "tolerances": size / np.where(tolerance > 0, tolerance, np.fmax(least, FAR * spread / reference.scale)),
            "level": level,
            "residual": residual,
            "noise": noise,
            "has_jumped": ~(is_level & (GROWTH * np.abs(residual - before) < size)),
            "tolerance": tolerance * (word != FLAT),
            "is_as_in_training": is_level & is_known & (np.abs(from_training) < SLIGHT * reference.scale),
            "is_still": swing == 0,
            "leeway": residuals.leeway[i, own][new] * is_level * (reference.number == BY_ITSELF),
            "is_present": ~(GROWTH * of_last * of_average < of_average**2),
            "span": np.full(len(rows), reference.span),
        }
        departures = map(Departure._make, zip(*(columns[name].tolist() for name in Departure._fields), strict=True))
        has_reading = ~np.isnan(residual) | ~np.isnan(swing) & (~is_level | bool(reference.word))
        return [one if is_read else None for one, is_read in zip(departures, has_reading.tolist(), strict=True)]

    def blamed(self, sensor: str, row: int, channel: InputCell) -> tuple[Reference, Departure]:
        """Returns the reference of the input that raised the score, and the departure from that."""
        reference = self._reference(sensor, row, channel)
        [departure] = self.departures(sensor, reference, range(row, row + 1))
        if departure and departure.is_gross_step:
            # A gross step shows against the sensor's movement, however roughly its level is known.
            distinct = DISTINCT + 1e-6  # so that rounding never leaves it just short
            reference = reference._replace(word="", scale=min(abs(departure.residual) / distinct / departure.noise, 1))
            [departure] = self.departures(sensor, reference, range(row, row + 1))
        word = reference.word or (HIGH if channel.deviation > 0 else LOW)
        return reference, departure or Departure(int(self.times[row]), word)


class Measures:
    """Makes each `Measure` that the sensors `aside` call for, a block of windows at a time."""

    def __init__(self, model: Model, scored: Scored, machine: str) -> None:
        self.model, self.scored = model, scored
        self.whole = Measure.of(model, scored, machine)
        self.aside: frozenset[str] = frozenset()
        # Findings come and go, so the same sensors are often aside again within a few windows.
        self._measures: dict[frozenset[str], Measure] = {}
        self._departures: dict[tuple[str, Reference, frozenset[str] | None], tuple[int, list[Departure | None]]] = {}

    def with_aside(self, rows: range, further: Collection[str] = ()) -> Measure:
        return self.whole.setting_aside(self.aside.union(further), rows)

    def at(self, row: int) -> Measure:
        """Returns one that covers this row, with the present sensors aside."""
        if not (self.aside and self.whole.observed):
            return self.whole
        measure = self._measures.get(self.aside)
        if measure is None or row not in measure.rows:
            kept = [(aside, one) for aside, one in self._measures.items() if row in one.rows]
            self._measures = dict(kept[-KEPT_MEASURES:])
            measure = self._measures[self.aside] = self.with_aside(self.whole.rows[row : row + ROWS_AT_ONCE])
        return measure

    def is_far(self, sensor: str, row: int) -> bool:
        measure = self.whole if self.aside <= {sensor} else self.at(row)
        return bool(measure.is_far[self.model.judged_number[sensor], row - measure.rows.start])

    def departure(self, sensor: str, reference: Reference, row: int) -> Departure | None:
        key = sensor, reference, self.aside if reference.number == BY_OTHERS else None
        first, departures = self._departures.get(key, (0, []))
        if row - first >= len(departures):
            measure = self.at(row) if reference.number == BY_OTHERS and self.aside - {sensor} else self.whole
            rows = range(row, min(row + DEPARTURES_AT_ONCE, measure.rows.stop))
            self._departures = {key: own for key, own in self._departures.items() if own[0] + len(own[1]) > row}
            first, departures = self._departures[key] = row, measure.departures(sensor, reference, rows)
        return departures[row - first]

    def show(self, sensor: str, departure: Departure, row: int) -> None:
        """Makes every output expect of the sensor what its finding does."""
        if not math.isnan(departure.residual):
            expected, i = self.scored.expected, self.model.judged_number[sensor]
            expected.level.expected[row, i], expected.view[row, i] = departure.level, BEFORE
            if departure.side:
                expected.level.spread[row, i] = departure.noise
            else:
                expected.movement.expected[row, i] = departure.expected
