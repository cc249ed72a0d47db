"""Each machine's probability over time, with its gaps, flags and true faults; and its row in a fleet's overview."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from pumacli.core.clock.zones import show_time
from pumacli.core.table import Table
from pumacli.core.timeline import Timeline
from pumacli.evaluation.alerts import score_columns
from pumacli.report.alerts import AlertRow
from pumacli.report.coverage import TimeCoverage
from pumacli.report.series import highest_rows, numbers, on_the_clock, steps
from pumacli.scoring.status.rows import StatusRow, severity_rank

MOST_POINTS, FEWEST_POINTS = 110_000, 50  # for all machines together, and for each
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


def series_by_machine(coverage: TimeCoverage, level: str) -> list[ProbabilitySeries]:
    rows = sum(map(len, coverage.read.values()))

    def series(machine: str, own: Table) -> ProbabilitySeries:
        def shown(instants: np.ndarray) -> np.ndarray:
            return on_the_clock(instants.ravel(), own.zone).reshape(instants.shape)

        peaks = highest_rows(own[level], max(MOST_POINTS * len(own) // rows, FEWEST_POINTS))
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

    return [series(machine, own) for machine, own in coverage.read.items()]


def series_of_rows(scores: Table) -> ProbabilitySeries:
    """Returns the series of a table without times, whose column `row` has the rows' numbers."""
    level, row = score_columns(scores)[0], scores["row"].astype(np.int64)
    peaks, rows = highest_rows(scores[level], MOST_POINTS), Timeline(row, row + 1, np.zeros(len(row)))
    flagged, faulty = ((_spans(rows, scores.marked(name)) - 0.5).tolist() for name in ("label", "truth"))
    whole = [float(row[0]), float(row[-1])]
    probability = numbers(scores[level][peaks], decimals=3)
    return ProbabilitySeries("", whole, steps(row[peaks]), probability, flagged, faulty, [])


def _spans(time: Timeline, marked: np.ndarray) -> np.ndarray:
    """Returns the marked stretches as (spans, 2). Of very many, those that lie close together are merged."""
    runs = time.stretches(marked)
    if len(runs) > MOST_SPANS:
        runs = time.runs(marked, int(np.ptp(time.start)) // MOST_SPANS)
    return np.array([(time.start[rows[0]], time.end[rows[-1]]) for rows in runs], dtype=np.int64).reshape(-1, 2)


def evident_threshold(scores: Table) -> float | None:
    """Returns the lowest probability that alerts, or None if no one line is right, as with several folds."""
    level, alert = score_columns(scores)
    alerting = scores.marked(alert)
    if not alerting.any():
        return None
    lowest = scores[level][alerting].min()
    return None if (scores[level][~alerting] > lowest).any() else float(lowest)


@dataclass(frozen=True)
class FleetRow:
    """A machine in a fleet's overview. `strip` has the class, start and length of each gap and alert, in percent of the
    time that the report covers.

    `number` is its place among the timelines. `state` has those of its rows in `puad status`.
    """

    number: int
    name: str
    state: str
    alerts: int
    worst: str
    peak: float | None
    last_reading: str
    dead_share: float
    strip: list[tuple[str, float, float]]

    @property
    def severity_rank(self) -> int:
        return severity_rank(self.worst)


def fleet_rows(
    coverage: TimeCoverage, gaps: list[list[list[float]]], level: str, rows: list[AlertRow], statuses: list[StatusRow]
) -> list[FleetRow]:
    """Returns a row for each machine, worst first. `gaps` are its timeline's, and `level` names the probability."""
    by_machine: dict[str, list[AlertRow]] = defaultdict(list)
    for row in rows:
        by_machine[row.plot.machine].append(row)
    worst_status = {status.entity: status for status in reversed(statuses)}

    def machine(number: int, name: str) -> FleetRow:
        own, read, status = by_machine[name], coverage.read[name], worst_status.get(name)
        first, last = on_the_clock(np.array([coverage.first, coverage.last]), read.zone)
        spans = [*(("gap", span) for span in gaps[number]), *(("alert", row.plot.span) for row in own)]
        shares = [(kind, (100 * (np.array(span) - first) / (last - first)).clip(0, 100)) for kind, span in spans]
        peak = np.fmax.reduce(read[level], initial=np.nan)
        return FleetRow(
            number=number,
            name=name,
            state=", ".join(dict.fromkeys(one.state for one in statuses if one.entity == name)),
            alerts=len(own),
            worst=max([status.severity if status else "", *(row.severity for row in own)], key=severity_rank),
            peak=None if np.isnan(peak) else float(peak),
            last_reading=show_time(status.last_reading if status else read.instants("end")[-1], read.zone),
            dead_share=coverage.dead_share(name),
            strip=[(kind, round(start, 2), round(end - start, 2)) for kind, (start, end) in shares],
        )

    machines = [machine(number, name) for number, name in enumerate(coverage.read)]
    return sorted(machines, key=lambda one: (-one.severity_rank, -one.alerts, -(one.peak or 0)))
