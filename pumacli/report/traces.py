"""The sensors around a stretch of time, each against the band in which it was expected."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pumacli.core.table import Table
from pumacli.evaluation.readings import SensorBands
from pumacli.expected.views.expected import BAND_DEVIATIONS, BEFORE, USUAL, Band, band_column
from pumacli.expected.views.registry import view_classes
from pumacli.report.series import highest_rows, numbers, on_the_clock, steps

TRACED_SENSORS = 3
MARGIN_LENGTHS, MARGIN_WINDOWS = 2, 36  # on either side of a stretch: whichever is more
TRACE_POINTS, FEWEST_POINTS, MOST_POINTS = 20_000, 40, 240  # times drawn: for all stretches together, and for each
MOST_TRACED = TRACE_POINTS // FEWEST_POINTS


class Quote(NamedTuple):
    """What a reason says of the `span` of windows up to that at `time`."""

    time: int
    reading: float
    expected: float
    is_of_level: bool
    span: int


class Stretch(NamedTuple):
    """A stretch of time to plot. `words` has the sensors that are named for it, and `quotes` what is said of some.

    One that `shows_deviant` also has the sensors that are furthest out in it.
    """

    machine: str
    start: int
    end: int
    words: Mapping[str, str]
    quotes: Mapping[str, Quote]
    shows_deviant: bool


@dataclass(frozen=True)
class Trace:
    """The band lies `tolerance` to either side of `expected`. `caption` says what is drawn against what.

    `quoted` has a place, the reading and the expected value, and the place from which both are averaged.
    """

    sensor: str
    caption: str
    places: list[float | None]
    values: list[float | None]
    expected: list[float | None]
    tolerance: list[float | None]
    quoted: list[float | None] | None
    is_range: bool = False


@dataclass(frozen=True)
class Plot:
    """`span` is on the plant's clock."""

    machine: str
    span: list[float]
    traces: list[Trace]


def plots(stretches: list[Stretch], readings: SensorBands | None, zone: str | None, rank: np.ndarray) -> list[Plot]:
    """Returns a plot for each stretch. Of very many, only those of the highest `rank` get traces."""
    traced = set(np.argsort(-rank, kind="stable")[:MOST_TRACED].tolist())
    points = int(np.clip(TRACE_POINTS // max(len(stretches), 1), FEWEST_POINTS, MOST_POINTS))
    return [
        Plot(
            one.machine,
            on_the_clock(np.array([one.start, one.end]), zone).tolist(),
            _traces(readings, one, points) if readings and number in traced else [],
        )
        for number, one in enumerate(stretches)
    ]


def _traces(readings: SensorBands, stretch: Stretch, points: int) -> list[Trace]:
    machine, start, end = stretch[:3]
    inside = readings.between(machine, start, end)
    if not len(inside.table):
        return []
    window = inside.table.instants("end")[0] - inside.table.instants("start")[0]
    margin = max(MARGIN_LENGTHS * (end - start), MARGIN_WINDOWS * window)
    around, traces = readings.between(machine, start - margin, end + margin), []
    words = {sensor: word for sensor, word in stretch.words.items() if sensor in readings.columns}
    if stretch.shows_deviant or not words:
        deviant = inside.most_deviant()
        words = {sensor: words.get(sensor) or deviant.get(sensor, "") for sensor in [*words, *deviant]}
        words = dict(list(words.items())[:TRACED_SENSORS])
    for sensor, word in words.items():
        quote = stretch.quotes.get(sensor)
        of_level, of_movement = (quote, None) if quote and quote.is_of_level else (None, quote)
        movement = around.band(sensor, "movement") if word in ("erratic", "flat") or of_movement else None
        if movement:
            caption = "range in a window, against its usual movement"
            traces.append(replace(_trace(around.table, sensor, caption, movement, of_movement, points), is_range=True))
        traces.append(_trace(around.table, sensor, _caption(inside, sensor), _level(around, sensor), of_level, points))
    return traces


def _level(readings: SensorBands, sensor: str) -> Band:
    """Returns a sensor's band, with its plain reading wherever nothing was expected."""
    # Not a counter's, which would dwarf its rate.
    plain = readings.table[readings.columns[sensor]]
    band = readings.band(sensor, "level") or Band(plain, *np.full((2, len(plain)), np.nan))
    if sensor in readings.counters:
        return band
    return replace(band, reading=np.where(np.isnan(band.reading), plain, band.reading))


def _caption(inside: SensorBands, sensor: str) -> str:
    column = band_column(sensor, "level", "view")
    views = Counter(filter(None, inside.table[column])) if column in inside.table else Counter()
    if not views:
        return "mean"
    [(view, _)] = views.most_common(1)
    words = {BEFORE: "against what was expected before the alert", USUAL: "against its usual level"}
    against = (words | {one.name: one.against for one in view_classes()}).get(view, words[USUAL])
    return f"{'rise in a window' if sensor in inside.counters and view != USUAL else 'mean'}, {against}"


def _trace(table: Table, sensor: str, caption: str, band: Band, quote: Quote | None, points: int) -> Trace:
    start, end, tolerance = table.instants("start"), table.instants("end"), BAND_DEVIATIONS * band.spread
    rows = highest_rows(np.abs(band.reading - np.nan_to_num(band.expected)), points)
    rows = np.union1d(rows, np.flatnonzero(start == quote.time)) if quote else rows
    reach = np.fmax.reduce(band.reading) - np.fmin.reduce(band.reading)
    decimals = 2 - int(np.floor(np.log10(np.nan_to_num([np.fmin.reduce(tolerance), reach / 10]).max() or 1)))
    half = int(end[0] - start[0]) // 2
    # A point without a value breaks the line, wherever a gap is longer than the stretch that a point stands for.
    gaps_before = np.cumsum(np.append(0, start[1:] - end[:-1]) >= 2 * half * (len(start) // len(rows)))[rows]
    breaks = np.flatnonzero(np.diff(gaps_before)) + 1
    places = np.insert(start[rows] + half, breaks, end[rows[breaks - 1]])
    read, centre, width = (
        numbers(np.insert(series[rows], breaks, np.nan), decimals)
        for series in (band.reading, band.expected, tolerance)
    )
    quoted = quote and [
        *numbers(on_the_clock(np.array([quote.time + half]), table.zone), decimals=3),
        *numbers(np.array([quote.reading, quote.expected]), decimals),
        *numbers(on_the_clock(start[start <= quote.time][-quote.span :][:1] + half, table.zone), decimals=3),
    ]
    return Trace(sensor, caption, steps(on_the_clock(places, table.zone)), read, centre, width, quoted)
