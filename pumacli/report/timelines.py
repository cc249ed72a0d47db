"""Each machine's probability over time, with its gaps, flags and true faults."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.table import Table
from pumacli.core.timeline import Timeline
from pumacli.evaluation.told import leading_level
from pumacli.report.coverage import TimeCoverage
from pumacli.report.series import highest_rows, numbers, on_the_clock, steps

POINTS, FEWEST_POINTS = 110_000, 50  # for all machines together, and for each
MOST_SPANS = 400


@dataclass(frozen=True)
class ProbabilitySeries:
    """`places` are times, or row numbers if there are none. `whole` and the other lists have starts and ends."""

    machine: str
    whole: list[float]
    places: list[float | None]
    probability: list[float | None]
    flagged: list[list[float]]
    faulty: list[list[float]]
    gaps: list[list[float]]


def courses(coverage: TimeCoverage, level: str) -> list[ProbabilitySeries]:
    rows = sum(map(len, coverage.read.values()))

    def course(machine: str, own: Table) -> ProbabilitySeries:
        def shown(instants: np.ndarray) -> np.ndarray:
            return on_the_clock(instants.ravel(), own.zone).reshape(instants.shape)

        peaks = highest_rows(own[level], max(POINTS * len(own) // rows, FEWEST_POINTS))
        gaps = coverage.gaps(machine)
        longest = gaps[np.sort(np.argsort(gaps[:, 0] - gaps[:, 1], kind="stable")[:MOST_SPANS])]
        flagged, faulty = (shown(_spans(Timeline.of(own), own.marked(name))).tolist() for name in ("label", "truth"))
        return ProbabilitySeries(
            machine,
            shown(np.array([coverage.due[machine], coverage.last])).tolist(),
            steps(shown(own.instants("start")[peaks])),
            numbers(own[level][peaks], decimals=3),
            flagged,
            faulty,
            shown(longest).tolist(),
        )

    return [course(machine, own) for machine, own in coverage.read.items()]


def course_of_rows(scores: Table) -> ProbabilitySeries:
    """For a table without times, whose `row` has their numbers."""
    level, row = leading_level(scores)[0], scores["row"].astype(np.int64)
    peaks, rows = highest_rows(scores[level], POINTS), Timeline(row, row + 1, np.zeros(len(row)))
    flagged, faulty = ((_spans(rows, scores.marked(name)) - 0.5).tolist() for name in ("label", "truth"))
    whole = [float(row[0]), float(row[-1])]
    return ProbabilitySeries(
        "", whole, steps(row[peaks]), numbers(scores[level][peaks], decimals=3), flagged, faulty, []
    )


def _spans(time: Timeline, marked: np.ndarray) -> np.ndarray:
    """(spans, 2). Where they are very many, those that lie close together are merged."""
    if len(runs := time.stretches(marked)) > MOST_SPANS:
        runs = time.runs(marked, int(np.ptp(time.start)) // MOST_SPANS)
    return np.array([(time.start[rows[0]], time.end[rows[-1]]) for rows in runs], dtype=np.int64).reshape(-1, 2)


def evident_threshold(scores: Table) -> float | None:
    """The lowest probability that alerts. Folds have thresholds of their own, and then no one line is right."""
    level, alert = leading_level(scores)
    if not (alerting := scores.marked(alert)).any():
        return None
    lowest = scores[level][alerting].min()
    return None if (scores[level][~alerting] > lowest).any() else float(lowest)
