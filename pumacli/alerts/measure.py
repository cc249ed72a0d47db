"""A machine's windows, held against the references of its findings."""

from functools import cached_property

import bottleneck
import numpy as np

from pumacli.alerts.aside import Aside
from pumacli.alerts.conditions import CLEAR_WEIGHT
from pumacli.alerts.course import Course
from pumacli.alerts.findings import AWAY_DEVIATIONS, FAR_DEVIATIONS, Finding, Reference
from pumacli.alerts.gaps import CLEAR_DEVIATIONS, Gap
from pumacli.expected.sensors.limits import Tolerance
from pumacli.expected.views.baselines import BASELINE_BAGS, recent_baseline
from pumacli.expected.views.expected import Band
from pumacli.expected.views.references import Departures

# A gap matters greatly at so many tolerances; without one, at so many spans, or this share of the level.
GRAVE_TOLERANCES, GRAVE_SPANS, GRAVE_SHARE = 10, 4, 0.1
MOVE_WINDOWS = 3


class Measures:
    """Rows are those of `aside.windows`. The `departures` begin `history` windows before them."""

    def __init__(self, aside: Aside) -> None:
        self.aside, self.model, self.windows = aside, aside.model, aside.windows
        if self.model.views and aside.observed:
            self.departures = Departures.of(self.model.views, aside.observed)
        else:
            self.departures = Departures.from_usual(self.windows.expected.level)
        self.history = self.departures.gap.shape[-1] - len(self.windows)
        self._gaps: dict[tuple[str, Reference], list[Gap]] = {}

    def _beyond_accepted(self, departures: np.ndarray) -> np.ndarray:
        return self.model.accepted.beyond(departures, self.windows.machine) if self.model.accepted else departures

    @cached_property
    def _unaccepted(self) -> np.ndarray:
        """The rows' departures, less what has been called healthy."""
        return self._beyond_accepted(self.departures.gap[..., self.history :])

    @cached_property
    def _deviations(self) -> np.ndarray:
        return np.abs(self._unaccepted) / self.departures.spread[..., self.history :]

    @cached_property
    def is_far(self) -> np.ndarray:
        """A mask, (judged sensors, rows). Seasons move a sensor's own level, so there it goes by its whole span."""
        sizes, is_far = np.abs(self._unaccepted), self._deviations >= FAR_DEVIATIONS
        is_far[-1] &= sizes[-1] >= FAR_DEVIATIONS * self.departures.span[:, None]
        for sensor, tolerance in self.model.tolerances.items():
            i = self.model.judged_number[sensor]
            is_far[:, i] &= sizes[:, i] >= tolerance.around(self.windows.expected.level.reading[:, i])
        return is_far.any(axis=0) & ~np.isin(self.model.judged, list(self.aside.sensors))[:, None]

    def far_counts(self, before: np.ndarray) -> np.ndarray:
        """(judged sensors, 1 + rows): a count that rises while a sensor is far, and falls, but not below 0."""
        before = np.where(np.isin(self.model.judged, list(self.aside.sensors)), 0, before)
        sums = np.cumsum(np.column_stack([before, np.where(self.is_far, 1, -CLEAR_WEIGHT)]), axis=1)
        return sums - np.minimum(np.minimum.accumulate(sums, axis=1), 0)

    def furthest(self, row: int, among: np.ndarray) -> list[str]:
        """Of two sensors that disagree, the one that has also left its own level comes first."""
        distance = np.prod(1 + np.nan_to_num(self._deviations[..., row]), axis=0)
        return [self.model.judged[i] for i in np.argsort(-distance, kind="stable") if among[i]]

    def reference(self, sensor: str, row: int, word: str, is_sudden: bool) -> Reference:
        """The one that the sensor has left most clearly. A sudden fault began from where the sensor had lately been."""
        if sensor not in self.model.judged:
            return Reference(0, 0.0, word)
        i, observed, place = self.model.judged_number[sensor], self.aside.observed, self.history + row
        gaps, spreads = self.departures.gap[:, i], self.departures.scatter[:, i]
        left = recent_baseline(gaps, observed).taken_from(gaps, spreads) if observed and is_sudden else gaps
        deviations = np.nan_to_num(np.abs(left[:, place]) / spreads[:, place])
        number = int(np.maximum(deviations, CLEAR_DEVIATIONS).argmax())
        offset = float(np.nan_to_num(gaps[number, place] - left[number, place]))
        # What was merely tolerated must not become the reference, or small steps would add up unseen.
        tolerated = self.model.tolerances.get(sensor, Tolerance()).around(self.windows.expected.level.reading[row, i])
        return Reference(number, 0.0 if abs(offset) < tolerated else offset, word)

    def own_level(self, word: str) -> Reference:
        """The sensor's usual level in training, whatever the others read."""
        return Reference(len(self.departures.gap) - 1, 0.0, word)

    def departure(self, sensor: str, reference: Reference, row: int, windows: int) -> float:
        """From training, as the median of so many windows up to a row. NaN if they have no reading."""
        if sensor not in self.model.judged:
            return np.nan
        last = self.history + row + 1
        gaps = self.departures.gap[reference.number, self.model.judged_number[sensor]]
        return float(bottleneck.nanmedian(gaps[max(last - windows, 0) : last]))

    def is_explained(self, sensor: str, row: int, windows: int) -> bool:
        """Whether it has lately been about where the other sensors put it."""
        departure = self.departure(sensor, Reference(0, 0.0, ""), row, windows)
        spread = self.departures.spread[0, self.model.judged_number.get(sensor, 0), self.history + row]
        return abs(departure) < FAR_DEVIATIONS * spread

    def move(self, sensor: str, row: int) -> float:
        """How far its own level has come in the last windows, in spans."""
        i, last = self.model.judged_number[sensor], self.history + row
        own = self.departures.gap[-1, i, max(last - MOVE_WINDOWS, 0) : last + 1]
        return float(np.nan_to_num(abs(own[-1] - bottleneck.nanmedian(own[:-1])) / self.departures.span[i]))

    def has_jumped(self, finding: Finding, row: int, bag: int) -> bool:
        """Whether its gap lies far from that of the bag before. Only a level can creep."""
        gap = self.gaps(finding.sensor, finding.reference)[row]
        if not (gap.is_of_level and self.aside.observed):
            return True
        before = self.departure(finding.sensor, finding.reference, row - 1, bag) - finding.reference.offset
        return not abs(gap.signed - before) < FAR_DEVIATIONS * gap.spread

    def carried_over(self, finding: Finding) -> tuple[Reference, bool]:
        """The reference that gives another model's finding its old gaps, and whether those are as in training now."""
        number = min(finding.reference.number, len(self.departures.gap) - 1)
        reference, observed = finding.reference._replace(number=number, offset=0.0), self.aside.observed
        known = {gap.time: gap.signed for gap in finding.course.gaps if not np.isnan(gap.signed)}
        if observed is None or finding.sensor not in self.model.judged:
            return reference, False
        if finding.is_silent:
            level = self.departure(finding.sensor, reference, row=-1, windows=observed.basis.bag)
            return reference._replace(offset=float(np.nan_to_num(level))), False
        if not len(windows := np.flatnonzero(np.isin(observed.signals.start, list(known)))):
            return reference, False
        i, old = self.model.judged.index(finding.sensor), [known[time] for time in observed.signals.start[windows]]
        departures = self.departures.gap[..., windows]
        offset = float(np.nan_to_num(bottleneck.nanmedian(departures[number, i] - old)))
        left = np.abs(self._beyond_accepted(departures)[number, i]) / self.departures.spread[number, i, windows]
        is_learned = finding.course.present.is_of_level and np.median(left) < AWAY_DEVIATIONS
        return reference._replace(offset=offset), bool(is_learned and not finding.back)

    def course(self, sensor: str, reference: Reference, row: int, bag: int) -> Course:
        """Of the bags before a row, so that what crept up has its trend at once."""
        course, last = Course(), self.history + row
        if observed := self.aside.observed:
            windows = slice(max(last - BASELINE_BAGS * bag, 0), last)
            gaps = self.departures.gap[reference.number, self.model.judged_number[sensor], windows] - reference.offset
            for time, gap in zip(observed.signals.start[windows].tolist(), gaps.tolist(), strict=True):
                course.add_level(time, gap, bag)
        return course

    def gaps(self, sensor: str, reference: Reference) -> list[Gap]:
        """One for each row."""
        if (sensor, reference) not in self._gaps:
            columns = self._columns(sensor, reference) if sensor in self.model.judged else self._unknown(reference)
            rows = zip(*(column.tolist() for column in np.broadcast_arrays(*columns)), strict=True)
            self._gaps[sensor, reference] = list(map(Gap._make, rows))
        return self._gaps[sensor, reference]

    def _unknown(self, reference: Reference) -> tuple[np.ndarray | float | str, ...]:
        return (
            self.windows.timeline.start,
            reference.word,
            np.nan,
            np.nan,
            0.0,
            1.0,
            0.0,
            0.0,
            np.nan,
            0.0,
            False,
            False,
        )

    def _columns(self, sensor: str, reference: Reference) -> tuple[np.ndarray, ...]:
        """The fields of `Gap`. A sensor is described by its level or its movement: as at first, unless the other is
        clearly the larger."""
        i, expected = self.model.judged_number[sensor], self.windows.expected
        departure, spread = (
            one[reference.number, i, self.history :] for one in (self.departures.gap, self.departures.scatter)
        )
        reading, moves = expected.level.reading[:, i], expected.movement[:, i]
        level = Band(reading, reading - departure + reference.offset, spread)
        size, excess = np.abs(level.reading - level.expected), np.maximum(moves.reading - moves.expected, 0) / 2
        if reference.word == "erratic":
            is_erratic = ~((size >= CLEAR_DEVIATIONS * spread) & ~(size <= excess))
        else:
            is_erratic = (moves.deviation >= np.fmax(size / spread, CLEAR_DEVIATIONS)) & ~(size >= excess)
        is_flat = (reference.word == "flat") & ~(moves.reading > moves.expected / 2) & ~is_erratic
        cases = [is_flat, is_erratic]
        word = np.select(cases, ["flat", "erratic"], np.where(level.reading > level.expected, "high", "low"))
        size = np.nan_to_num(np.select(cases, [moves.expected - moves.reading, excess], size))
        size[np.isnan(reading) & np.isnan(moves.reading)] = np.nan
        spread = np.select(cases, [moves.expected / FAR_DEVIATIONS, moves.spread / 2], spread)
        usual, tolerance = np.nan_to_num(level.expected), self.model.tolerances.get(sensor, Tolerance())
        grave = GRAVE_TOLERANCES * tolerance.around(usual)
        grave = np.where(
            grave > 0, grave, np.maximum(GRAVE_SPANS * self.departures.span[i], GRAVE_SHARE * np.abs(usual))
        )
        is_moving, is_known = is_flat | is_erratic, self.aside.observed is None or self.aside.observed.is_known
        return (
            self.windows.timeline.start,
            word,
            np.where(is_moving, moves.reading, level.reading),
            np.where(is_moving, moves.expected, level.expected),
            size,
            np.where(spread > 0, spread, self.departures.span[i]),
            size / grave,
            usual,
            level.reading - level.expected,
            tolerance.around(usual) * ~is_flat,
            (self._deviations[reference.number, i] < AWAY_DEVIATIONS) & ~is_moving & is_known,
            moves.reading == 0,
        )
