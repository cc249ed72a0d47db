"""The rows of a fleet's overview."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from pumacli.core.clock.zones import show_time
from pumacli.report.alerts import SEVERITIES, Row
from pumacli.report.coverage import TimeCoverage
from pumacli.report.series import on_the_clock
from pumacli.scoring.status.entries import StatusRow


@dataclass(frozen=True)
class FleetRow:
    """`strip` has the class, start and length of each gap and alert, in percent of the time that the report covers.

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
        return SEVERITIES.get(self.worst, 0)


def fleet(
    coverage: TimeCoverage, gaps: list[list[list[float]]], level: str, rows: list[Row], entries: list[StatusRow]
) -> list[FleetRow]:
    """The worst come first. `gaps` are those of each machine's timeline, and `level` names the probability."""
    by_machine: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_machine[row.plot.machine].append(row)
    worst_entries = {entry.entity: entry for entry in reversed(entries)}

    def machine(number: int, name: str) -> FleetRow:
        own, read, entry = by_machine[name], coverage.read[name], worst_entries.get(name)
        first, last = on_the_clock(np.array([coverage.first, coverage.last]), read.zone)
        spans = [*(("gap", span) for span in gaps[number]), *(("alert", row.plot.span) for row in own)]
        shares = [(kind, (100 * (np.array(span) - first) / (last - first)).clip(0, 100)) for kind, span in spans]
        peak = np.fmax.reduce(read[level], initial=np.nan)
        return FleetRow(
            number=number,
            name=name,
            state=", ".join(dict.fromkeys(one.state for one in entries if one.entity == name)),
            alerts=len(own),
            worst=max(
                [entry.severity if entry else "", *(row.severity for row in own)],
                key=lambda one: SEVERITIES.get(one, 0),
            ),
            peak=None if np.isnan(peak) else float(peak),
            last_reading=show_time(entry.last_reading if entry else read.instants("end")[-1], read.zone),
            dead_share=coverage.dead_share(name),
            strip=[(kind, round(start, 2), round(end - start, 2)) for kind, (start, end) in shares],
        )

    machines = [machine(number, name) for number, name in enumerate(coverage.read)]
    return sorted(machines, key=lambda one: (-one.severity_rank, -one.alerts, -(one.peak or 0)))
