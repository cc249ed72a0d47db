"""Each machine's probability over time, with its flags and true faults."""

from dataclasses import dataclass

import numpy as np

from pumacli.evaluation.review import leading_level
from pumacli.report.series import highest_rows, numbers, on_the_clock, steps
from pumacli.table import Table
from pumacli.timeline import Timeline

POINTS, FEWEST_POINTS = 110_000, 50  # for all machines together, and for each
MOST_SPANS = 400


@dataclass(frozen=True)
class Course:
    """`places` are times, or row numbers if there are none. `flagged` and `faulty` have starts and ends."""

    machine: str
    places: list[float | None]
    probability: list[float | None]
    flagged: list[list[float]]
    faulty: list[list[float]]


def courses(scores: Table) -> list[Course]:
    level, _ = leading_level(scores)
    found = []
    for machine, rows in scores.machines():
        own = scores.take(rows)
        shown = highest_rows(own[level], max(POINTS * len(own) // len(scores), FEWEST_POINTS))
        places = on_the_clock(own.instants("start")[shown], own.zone) if "start" in own else rows[shown] + 1
        probability = numbers(own[level][shown], decimals=3)
        found.append(Course(machine, steps(places), probability, _spans(own, "label"), _spans(own, "truth")))
    return found


def _spans(table: Table, column: str) -> list[list[float]]:
    """The times at which a column is set. Where they are very many, those that lie close together are merged."""
    if "start" not in table or not table.marked(column).any():
        return []
    time = Timeline.of(table)
    runs = time.runs(table.marked(column))
    if len(runs) > MOST_SPANS:
        runs = time.runs(table.marked(column), int(np.ptp(time.start)) // MOST_SPANS)
    ends = np.array([(time.start[rows[0]], time.end[rows[-1]]) for rows in runs])
    return on_the_clock(ends.ravel(), table.zone).reshape(-1, 2).tolist()


def evident_threshold(scores: Table) -> float | None:
    """The lowest probability that alerts. Folds have thresholds of their own, and then no one line is right."""
    level, alert = leading_level(scores)
    if not (alerting := scores.marked(alert)).any():
        return None
    lowest = scores[level][alerting].min()
    return None if (scores[level][~alerting] > lowest).any() else float(lowest)
