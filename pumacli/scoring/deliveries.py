"""When a machine's readings have come, from which follows how long it may be silent."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from pumacli.core.clock.durations import DAY, HOUR
from pumacli.core.clock.intervals import overlaps
from pumacli.core.clock.zones import now_on_clock
from pumacli.core.timeline import NEVER
from pumacli.windows.tally import Windows

USUAL_WAITS = 3  # a feed is dead after so many
KEPT_WAITS, KEPT_TIME = 8, 28 * DAY
KEPT_FILES = 100
RECURRING_GAPS = 4  # so many make a habit, like nights or weekends
FEWEST_FOR_A_RHYTHM = 3  # deliveries


@dataclass
class Deliveries:
    """A machine's deliveries. `count` of them went on in time, and the last with news came at `last_at` in UTC.

    Its rows went on without values until `blank_until`. `waits` has the start and length of the longest of late: gaps
    in the readings, and stretches that came at once. `file_starts` are the first windows of the latest files.
    """

    count: int = 0
    last_at: int = NEVER
    blank_until: int = NEVER
    waits: list[tuple[int, int]] = field(default_factory=list)
    file_starts: list[int] = field(default_factory=list)

    def note(self, starts: np.ndarray, awaited_from: int) -> None:
        """Records a delivery of windows with these `starts`. The newest one before it began at `awaited_from`."""
        self.last_at = now_on_clock("UTC")
        if not len(starts):
            return
        self.count += int(starts[-1] > awaited_from)
        waits = dict(self.waits) | dict(zip(starts.tolist(), np.diff(starts).tolist(), strict=False))
        if NEVER < awaited_from < starts[-1]:
            waits[awaited_from] = int(starts[-1]) - awaited_from
        lately = (wait for wait in waits.items() if wait[0] + wait[1] > starts[-1] - KEPT_TIME)
        self.waits = sorted(lately, key=lambda wait: (-wait[1], -wait[0]))[:KEPT_WAITS]

    @property
    def has_rhythm(self) -> bool:
        return self.count >= FEWEST_FOR_A_RHYTHM

    def patience(self, bag: int) -> int:
        """Returns how long the machine may be silent: several times its usual wait."""
        # The usual wait is the second longest, since one outage makes no habit.
        usual = self.waits[1][1] if self.waits[1:] else 0
        return max(USUAL_WAITS * usual, min(HOUR, bag) if self.has_rhythm else bag)

    def note_files(self, starts: Iterable[int]) -> None:
        self.file_starts = list(dict.fromkeys([*self.file_starts, *starts]))[-KEPT_FILES:]

    def lacks_a_file(self, windows: Windows, bag: int) -> np.ndarray:
        """Returns a mask of the windows in an unusual gap before some file. They have only held values."""
        read = windows.start[windows.readings > 0]
        if len(gaps := np.diff(read)) < RECURRING_GAPS:
            return np.zeros(len(windows), dtype=bool)
        is_unusual = gaps > max(USUAL_WAITS * np.sort(gaps)[-RECURRING_GAPS], bag // 2, HOUR)
        is_lacking = is_unusual & np.isin(read[1:], self.file_starts)
        return overlaps(read[:-1][is_lacking] + 1, read[1:][is_lacking], windows.start, windows.start + 1)
