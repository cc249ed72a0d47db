"""The window and the bag that suit some readings and their log."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pumacli.core.clock.durations import DAY, HOUR, MINUTE, SECOND, WEEK, format_duration, in_words, parse_duration
from pumacli.core.clock.intervals import OPEN_END, Intervals
from pumacli.core.clock.zones import offsets_at

ROUND_LENGTHS = [n * SECOND for n in (1, 2, 5, 10, 15, 30)] + [n * MINUTE for n in (1, 2, 5, 10, 15, 30)]
ROUND_LENGTHS += [n * HOUR for n in (1, 2, 4, 6, 8, 12)] + [DAY, 2 * DAY, 4 * DAY, WEEK, 2 * WEEK, 4 * WEEK, 52 * WEEK]
READINGS_IN_A_WINDOW, WINDOWS_IN_A_BAG, FEWEST_IN_A_BAG = 10, 24, 12
FEWEST_WINDOWS, MOST_WINDOWS, FEWEST_ON_A_MACHINE = 1000, 40_000, 150
LONGEST_PART_OF_A_DAY = 4 * HOUR
UNEVEN_READINGS = 4  # from so many in a window, one more or less hardly matters
LONGEST_IN_GRAINS = 8  # a log whose entries are longer than this is precise, however round its times
LEAST_BAG_FACTOR, MOST_BAG_FACTOR = 1 / 8, 3  # that a log can ask for, as multiples of the readings' own


class GridSuggestion(NamedTuple):
    window: str
    bag: str
    why: str


@dataclass(frozen=True)
class Sampling:
    """`step` is the usual time between readings. `total` is the time that has any, and `each` the usual machine's."""

    step: int
    total: int
    each: int

    def window(self) -> int:
        """Returns about ten readings' time, if that leaves enough windows. Up to an hour, to part day and night."""
        longest = min(READINGS_IN_A_WINDOW * self.step, self.total // FEWEST_WINDOWS, self.each // FEWEST_ON_A_MACHINE)
        longest = max(longest, self.each // MOST_WINDOWS)
        return self.window_up_to(min(longest, HOUR) if self.step < DAY else longest)

    def window_up_to(self, longest: int, bag: int = 0) -> int:
        """Returns the longest round window that divides any `bag` and holds readings evenly, else the shortest."""
        step = max(self.step, 1)
        lengths = sorted({*ROUND_LENGTHS, step} if DAY % step == 0 else ROUND_LENGTHS)
        fitting = [n for n in lengths if bag % n == 0 and (n % step == 0 or n >= UNEVEN_READINGS * step)]
        if not fitting:
            return bag or lengths[-1]
        return max((n for n in fitting if n <= longest), default=fitting[0])

    def bag(self, window: int) -> int:
        """Returns a length of about two dozen windows, if each machine keeps a dozen bags. A day, if that has parts."""
        longest = max(min(WINDOWS_IN_A_BAG * window, self.each // FEWEST_IN_A_BAG), FEWEST_IN_A_BAG * window)
        longest = min(longest, DAY) if window <= LONGEST_PART_OF_A_DAY else longest
        fitting = [n for n in ROUND_LENGTHS if 4 * window <= n <= longest and n % window == 0]
        return max(fitting, default=FEWEST_IN_A_BAG * window)


def grain_of(log: Intervals, zone: str | None) -> int:
    """Returns the period by which a coarse log is kept, like a shift or a day. 0 for a precise one."""
    is_closed = log.end != OPEN_END
    if not is_closed.any():
        return 0
    times = np.concatenate([log.start, log.end[is_closed]])
    local = times + offsets_at(times, zone)
    grain = int(np.gcd.reduce(local - local.min()))
    grain = math.gcd(grain, DAY) if grain % DAY else grain
    return grain if np.median((log.end - log.start)[is_closed]) <= LONGEST_IN_GRAINS * grain else 0


def suggest_grid(
    sampling: Sampling, grain: int = 0, window: str | None = None, bag: str | None = None
) -> GridSuggestion:
    """Returns a window and a bag. Whichever of the two is given stays. `grain` is the log's.

    The readings set the pace. A coarse log moves the bag towards its own periods, but never lengthens the window.
    """
    length = parse_duration(window, "--window") if window else sampling.window()
    why = f"readings come every {in_words(sampling.step)}" if sampling.step else "there is hardly a reading"
    if bag and bag.strip().isdecimal():
        return GridSuggestion(window or format_duration(length), bag, why)
    period = parse_duration(bag, "--bag") if bag else sampling.bag(length)
    shortest_window = length if window else sampling.window_up_to(0)
    logged = 0 if bag else _bag_for_log(grain, period, shortest_window)
    if logged:
        period, why = logged, f"{why}, and the log is kept in periods of {in_words(grain)}"
    if not window:
        length = sampling.window_up_to(min(length, period // FEWEST_IN_A_BAG), period)
    return GridSuggestion(window or format_duration(length), bag or format_duration(period), why)


def _bag_for_log(grain: int, usual: int, window: int) -> int:
    """Returns the longest part of the log's period that is near the `usual` bag and holds enough windows; or 0."""
    shortest, longest = max(LEAST_BAG_FACTOR * usual, 4 * window), MOST_BAG_FACTOR * usual
    parts = (n for n in (grain, *ROUND_LENGTHS) if n and grain % n == 0 and n % window == 0)
    return max((n for n in parts if shortest <= n <= longest), default=0) if grain else 0
