"""The window that is being judged, as it looks with the sensors of the machine's findings set aside."""

from collections.abc import Collection, Iterable

import numpy as np

from pumacli.alerts.aside import Aside, ScoredWindows
from pumacli.alerts.findings import FAR_DEVIATIONS, Finding, MachineCondition
from pumacli.alerts.gaps import Gap
from pumacli.alerts.measure import Measures
from pumacli.alerts.rules import Rules

SHORTEST_STRETCH = 64  # windows that are judged at once after a finding came or went


class Cursor:
    """It stands at `row` of the `windows`. The `sick` sensors are aside throughout.

    For as long as the same sensors are aside, a whole stretch is judged at once. `place` is the row's number in that.
    """

    def __init__(self, rules: Rules, condition: MachineCondition, windows: ScoredWindows, sick: frozenset[str]) -> None:
        self.rules, self.condition, self.windows, self.sick = rules, condition, windows, sick
        self.starts, self.ends = windows.timeline.start.tolist(), windows.timeline.end.tolist()
        self.reaching = (windows.probability >= rules.model.threshold) & windows.has_times
        self.row = self.place = 0
        quiet = np.append(self.reaching, True).argmax() if not condition.findings else 0
        self._judge(int(quiet) + SHORTEST_STRETCH, condition.far)

    def _judge(self, length: int, far: np.ndarray, also_aside: Collection[str] = ()) -> None:
        self.aside = self.without(also_aside, length)
        self.measures, self.place = Measures(self.aside), 0
        self.far = self.measures.far_counts(far)
        self._drifted = (self.far[:, 1:] >= self.rules.pace.drifting) & self.measures.is_far
        self._is_notable = self._drifted.any(axis=0) | self.reaching[self.row : self.row + length]

    def without(self, sensors: Collection[str], length: int = 1) -> Aside:
        """So many windows from here on, with these sensors aside too."""
        windows = self.windows.take(slice(self.row, self.row + length))
        aside = self.sick.union(self.condition.findings, sensors)
        return Aside(self.rules.model, windows, aside, self.condition.mended - self.sick, self.rules.hold_level)

    def keep_up(self, also_aside: Collection[str] = ()) -> None:
        """After findings have come or gone."""
        wanted = self.sick.union(self.condition.findings, also_aside), self.condition.mended - self.sick
        if (self.aside.sensors, self.aside.mended) != wanted:
            self._judge(SHORTEST_STRETCH, self.far[:, self.place], also_aside)

    def advance(self) -> bool:
        """To the next window at which something may happen. False at the end."""
        step = 1
        if not (self.condition.findings or self.condition.episodes):
            step += int(np.append(self._is_notable[self.place + 1 :], True).argmax())
        self.row, self.place = self.row + step, self.place + step
        self.condition.seen_until = self.ends[self.row - 1]
        if self.place == len(self.aside.windows) and self.row < len(self.windows):
            self._judge(2 * self.place, self.far[:, -1])
        return self.row < len(self.windows)

    @property
    def start(self) -> int:
        return self.starts[self.row]

    @property
    def end(self) -> int:
        return self.ends[self.row]

    @property
    def whole_probability(self) -> float:
        """With nothing aside."""
        return float(self.windows.probability[self.row])

    @property
    def reaches(self) -> bool:
        return bool(self.reaching[self.row])

    @property
    def drifted(self) -> np.ndarray:
        """A mask of the judged sensors that have been far out for long."""
        return self._drifted[:, self.place]

    def gap(self, finding: Finding) -> Gap:
        return self.measures.gaps(finding.sensor, finding.reference)[self.place]

    def probability(self, restored: Collection[Finding] = ()) -> float:
        """A learner may need the sound sensors to see a fault. So beside one that is far out, the mended count too."""
        sensors = frozenset(finding.sensor for finding in restored)
        if any(gap.size >= FAR_DEVIATIONS * gap.spread for gap in map(self.gap, restored)):
            sensors |= self.aside.mended
        return self.aside.probability(self.place, sensors)

    def inputs(self, restored: Iterable[Finding] = ()) -> np.ndarray:
        return self.aside.inputs([self.place], [finding.sensor for finding in restored])[0]

    def has_jumped(self, finding: Finding) -> bool:
        return self.measures.has_jumped(finding, self.place, self.rules.pace.bag)
