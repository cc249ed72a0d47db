"""`bag --check`: what was understood of the readings, and the state that each sensor is in."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from pumacli.core.bags import run_offsets
from pumacli.core.clock.durations import SECOND, format_duration
from pumacli.core.clock.zones import show_time, zone_name
from pumacli.io.fault_logs.events import EventLog, read_events
from pumacli.io.files.sources import Input, open_sources
from pumacli.io.options import Logs, ReadOptions
from pumacli.io.readings.bad_timestamps import BadTimestampFilter
from pumacli.io.readings.chunks import MARK, Chunk
from pumacli.io.readings.stream import Readings
from pumacli.windows.bagging.context import context_advice, likely_context
from pumacli.windows.bagging.job import check_found
from pumacli.windows.bagging.suggestion import GridSuggestion, Sampling, grain_of, suggest_grid
from pumacli.windows.marks import coverage, log_context
from pumacli.windows.recipe import Recipe

GAP_STEPS, FLAT_READINGS = 5, 30


@dataclass
class _SensorSummary:
    """One sensor of one machine. `steps` counts the times between its readings, rounded to two digits."""

    readings: int = 0
    first: int = 0
    last: int = 0
    value: float = np.nan
    run: int = 0
    repeats: int = 0
    flat_stretches: int = 0
    longest_flat: int = 0
    low: float = np.inf
    high: float = -np.inf
    steps: Counter[int] = field(default_factory=Counter)

    def add(self, times: np.ndarray, values: np.ndarray) -> None:
        steps = np.diff(times, prepend=self.last) if self.readings else np.diff(times)
        steps = steps[steps > 0]
        if len(steps):
            unit = np.where(steps >= 10 * SECOND, SECOND, 10 ** np.maximum(np.log10(steps).astype(np.int64) - 1, 0))
            distinct, counts = np.unique((steps + unit // 2) // unit * unit, return_counts=True)
            self.steps.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
        runs = np.diff(run_offsets(values))
        carried = self.run if values[0] == self.value else 0
        self.repeats += len(values) - len(runs) + int(carried > 0)
        runs[0] += carried
        self.flat_stretches += int((runs >= FLAT_READINGS).sum()) - int(carried >= FLAT_READINGS)
        self.run, self.longest_flat, self.value = int(runs[-1]), max(self.longest_flat, int(runs.max())), values[-1]
        self.low, self.high = min(self.low, values.min()), max(self.high, values.max())
        if not self.readings:
            self.first = int(times[0])
        self.last = int(times[-1])
        self.readings += len(times)


def _median(counts: Counter[int]) -> int:
    steps = sorted(counts)
    return steps[np.searchsorted(np.cumsum([counts[step] for step in steps]), counts.total() / 2)] if steps else 0


def suggested_grid(
    inputs: Sequence[Input], options: ReadOptions, logs: Logs, window: str | None, bag: str | None
) -> GridSuggestion:
    """Returns what `bag --check` suggests, or what fits the one of the two that is chosen."""
    survey, readings = _surveyed(inputs, replace(options, tz=options.tz and zone_name(options.tz)))
    events = _events(logs, readings)
    return suggest_grid(survey.sampling, grain_of(events.logged, readings.zone) if events else 0, window, bag)


class _Survey:
    def fill(self, chunks: Iterable[Chunk]) -> None:
        self.series: dict[str, dict[str, _SensorSummary]] = defaultdict(lambda: defaultdict(_SensorSummary))
        self.rows: Counter[str] = Counter()
        for chunk in chunks:
            for sensor, values in zip(chunk.sensors, chunk.values, strict=True):
                self.rows[sensor] += len(chunk)
                if (valid := np.isfinite(values)).any() and not sensor.startswith(MARK):
                    self.series[sensor][chunk.entity].add(chunk.times[valid], values[valid])

    @property
    def summaries(self) -> list[tuple[str, _SensorSummary]]:
        """Every sensor's summary on every machine, with the machine's name."""
        return [summary for machines in self.series.values() for summary in machines.items()]

    @property
    def sampling(self) -> Sampling:
        """How the readings are spaced. A machine counts for the time that they fill, so not for gaps and time off."""
        step = _median(sum((one.steps for _, one in self.summaries), Counter[int]()))
        filled = Counter[str]()
        for entity, one in self.summaries:
            longest = GAP_STEPS * _median(one.steps)
            own = sum(min(length, longest) * times for length, times in one.steps.items())
            filled[entity] = max(filled[entity], own)
        return Sampling(step, filled.total(), int(np.median(list(filled.values()))))

    def held_share(self, name: str) -> float:
        machines = self.series[name].values()
        return sum(series.repeats for series in machines) / max(sum(series.readings for series in machines), 1)

    def sensor(self, name: str, rejected: Counter[str]) -> dict[str, Any]:
        machines = list(self.series[name].values())
        steps = sum((series.steps for series in machines), Counter[int]())
        gaps = {step: times for step, times in steps.items() if step > GAP_STEPS * _median(steps)}
        readings = sum(series.readings for series in machines)
        return {
            "name": name,
            "readings": readings,
            "missing_share": 1 - readings / max(self.rows[name], 1),
            "min": min((float(series.low) for series in machines), default=None),
            "max": max((float(series.high) for series in machines), default=None),
            "gaps": sum(gaps.values()),
            "longest_gap": format_duration(max(gaps)) if gaps else None,
            "flat_stretches": sum(series.flat_stretches for series in machines),
            "longest_flat_readings": max((series.longest_flat for series in machines), default=0),
            "rejected": dict(rejected.most_common()),
        }


def _surveyed(inputs: Sequence[Input], options: ReadOptions) -> tuple[_Survey, Readings]:
    survey = _Survey()
    with open_sources(inputs) as sources:
        readings = Readings(sources, options)
        readings.consume(survey.fill, BadTimestampFilter())
    readings.report_repeats()
    check_found(readings, survey.series)
    return survey, readings


def _events(logs: Logs, readings: Readings) -> EventLog | None:
    return read_events(logs.events, log_context(readings), logs.options) if len(logs.events) else None


def survey_readings(inputs: Sequence[Input], options: ReadOptions, recipe: Recipe | None, logs: Logs) -> dict[str, Any]:
    survey, readings = _surveyed(inputs, options)
    summaries = survey.summaries
    first, last = min(series.first for _, series in summaries), max(series.last for _, series in summaries)
    sampling, events = survey.sampling, _events(logs, readings)
    suggested = suggest_grid(sampling, grain_of(events.logged, readings.zone) if events else 0)
    rejected = readings.summary.rejected
    live = [name for name in readings.summary.names.values() if survey.series.get(name)]
    context = likely_context(live, survey.held_share)
    report = {
        "files": [asdict(file) for file in readings.summary.files],
        "rows": readings.summary.rows,
        "repeated_rows": readings.summary.repeats.merged,
        "machines": sorted({entity for entity, _ in summaries if entity}),
        "start": show_time(first, readings.zone),
        "end": show_time(last, readings.zone),
        "zone": readings.zone,
        "step": format_duration(sampling.step) if sampling.step else None,
        "sensors": [survey.sensor(name, rejected.get(name, Counter())) for name in readings.summary.names.values()],
        "suggested": suggested._asdict(),
        "likely_context": {name: suggestion._asdict() for name, suggestion in context.items()},
        "context_advice": context_advice(context, live),
    }
    if events:
        grid = (recipe or Recipe.from_flags(suggested.window, suggested.bag, None, None, options)).bag_grid
        bags = {entity: grid.edges(first, last) for entity, _ in summaries}
        report["events"] = asdict(coverage(events, bags, grid))
    return report
