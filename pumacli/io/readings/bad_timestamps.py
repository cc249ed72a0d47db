"""Rows from a clock that was wrong: far before all others, as after a reset to 1970, or in the future."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from pumacli.core.clock.durations import DAY, HOUR
from pumacli.core.clock.zones import CLOCK_SLACK, now_on_clock, show_time
from pumacli.core.errors import counted
from pumacli.core.log import log
from pumacli.io.readings.chunks import Chunk

YEAR = 365 * DAY
EMPTY_YEARS = 10  # between rows of a reset clock and the others
MOST_RESET_SHARE = 0.1  # of all rows, for a clock that was reset to another year than 1970
PROBATION = HOUR  # for which readings must go on after a leap ahead, to show that it is their clock that leads
NO_LIMIT = 2**62


@dataclass
class BadTimestampFilter:
    """Learns in one pass over the readings which times to believe, and leaves the others out of the next.

    `leap` is the longest step that is no gap. `newest` has each machine's last reading of earlier runs, and
    `real_time` any time that is known to be right.
    A last time that lies more than `lone_leap` after all others is not accepted until another follows it.
    """

    leap: int = HOUR
    newest: Mapping[str, int] = field(default_factory=dict)
    real_time: int | None = None
    lone_leap: int = NO_LIMIT
    earliest: int = -NO_LIMIT
    too_late: dict[str, int] = field(default_factory=dict)
    set_aside: dict[str, list[np.ndarray]] = field(default_factory=dict)

    def screened(self, chunks: Iterable[Chunk], zone: Callable[[], str | None]) -> Iterator[Chunk]:
        """Yields the chunks without the times known to be bad, and notes the others for `found_more`.

        Each chunk's times must ascend. Their `zone` is known only once the first has been read.
        """
        self._years: Counter[int] = Counter()
        self._ahead: dict[str, list[np.ndarray]] = defaultdict(list)
        self._before_now = dict(self.newest)
        self._last_two = {entity: np.array([time]) for entity, time in self.newest.items()}
        self.set_aside = {}
        for chunk in chunks:
            self._now = now_on_clock(zone())
            first, last = np.searchsorted(chunk.times, [self.earliest, self.too_late.get(chunk.entity, NO_LIMIT)])
            if first or last < len(chunk):
                self._put_aside(chunk, first, last)
                chunk = chunk.take(slice(first, last))
            if len(chunk):
                self._note(chunk)
                yield chunk

    def _put_aside(self, chunk: Chunk, first: int, last: int) -> None:
        if not chunk.holds_marks:
            self.set_aside.setdefault("past", []).append(chunk.times[:first])
            is_lone = self.too_late.get(chunk.entity, NO_LIMIT) <= self._now
            self.set_aside.setdefault("alone" if is_lone else "future", []).append(chunk.times[last:])

    def _note(self, chunk: Chunk) -> None:
        times, entity = chunk.times, chunk.entity
        if self.lone_leap < NO_LIMIT:
            self._last_two[entity] = np.union1d(self._last_two.get(entity, times[:0]), times)[-2:]
        if times[0] // YEAR == times[-1] // YEAR:
            self._years[int(times[0] // YEAR)] += len(times)
        else:
            self._years.update(dict(zip(*np.unique(times // YEAR, return_counts=True), strict=True)))
        past = int(np.searchsorted(times, self._now, side="right"))
        if past:
            self._before_now[entity] = max(self._before_now.get(entity, -NO_LIMIT), int(times[past - 1]))
        if past < len(times):
            self._ahead[entity].append(times[past:])

    def found_more(self) -> bool:
        """Tightens the limits, and returns whether the last pass let bad times through and must be made again."""
        first_bad = {entity: self._first_bad_future_time(entity) for entity in self._ahead}
        too_late = {entity: time for entity, time in first_bad.items() if time is not None}
        for entity, times in self._last_two.items():
            is_new = times[-1] > self.newest.get(entity, -NO_LIMIT)
            if is_new and np.ptp(times) > self.lone_leap and entity not in self.too_late:
                too_late.setdefault(entity, int(times[-1]))
        self.too_late |= too_late
        earliest = self.earliest if too_late else self._earliest_valid_time()  # a year far ahead would confuse it
        has_moved = earliest > self.earliest
        self.earliest = max(earliest, self.earliest)
        return has_moved or bool(too_late)

    def _earliest_valid_time(self) -> int:
        """Returns the time before which rows come from a clock that was reset, or -NO_LIMIT."""
        real = [] if self.real_time is None else [self.real_time // YEAR]
        years, rows = sorted({*self._years, *real}), 0
        for year, following in pairwise(years):
            rows += self._years[year]
            is_reset = year in (-1, 0) or rows < MOST_RESET_SHARE * self._years.total()
            if rows and following - year > EMPTY_YEARS and is_reset:
                return int(year + 1) * YEAR
        return -NO_LIMIT

    def _first_bad_future_time(self, entity: str) -> int | None:
        """Returns the machine's first time in the future that is not accepted, or None."""
        # A clock may lead this computer's, so times ahead count if they go on from those before, or last.
        times = np.unique(np.concatenate(self._ahead[entity]))
        before = self._before_now.get(entity)
        is_far_ahead = before is None or before > self._now + CLOCK_SLACK
        accepted, first_bad = max(self._now, before or self._now), None
        for stretch in np.split(times, np.flatnonzero(np.diff(times) > self.leap) + 1):
            leads = accepted > self._now
            goes_on = stretch[0] - accepted <= (max(DAY, self.leap) if leads else self.leap)
            is_possible = is_far_ahead or stretch[0] <= self._now + CLOCK_SLACK
            if goes_on or (is_possible and stretch[-1] - stretch[0] >= PROBATION):
                accepted, first_bad = int(stretch[-1]), None
            elif first_bad is None:
                first_bad = int(stretch[0])
        return first_bad

    def warn(self, zone: str | None) -> None:
        causes = {
            "past": "years before the others, as from a clock that was reset. Mend their times if they are real",
            "alone": "long after all others. They count once more follow them; if their date is wrong, remove them",
            "future": "in the future. Check that clock, or give --tz if it is in another zone",
        }
        for when, parts in self.set_aside.items():
            times = np.unique(np.concatenate(parts))
            if len(times):
                first = show_time(times[0], zone)
                log.warning(f"set aside the readings at {counted(len(times), 'time')} from {first} on, {causes[when]}.")


def may_hold_bad_timestamps(first: int, last: int) -> bool:
    """Whether files that span these times, and hold no bad ones each by itself, must be screened together."""
    return last > now_on_clock("UTC") + CLOCK_SLACK or last - first > EMPTY_YEARS * YEAR
