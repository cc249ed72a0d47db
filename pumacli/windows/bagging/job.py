"""The whole of `bag`: readings and fault logs in, pieces of a bag table out."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pumacli.core.clock.durations import DAY, SECOND
from pumacli.core.clock.intervals import OPEN_END
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import NoReadingsError, PuadError, UsageError, closest, counted, listing
from pumacli.core.log import log
from pumacli.core.parallel import Mapper, on_threads
from pumacli.core.table import Table
from pumacli.io.fault_logs.events import EventLog
from pumacli.io.files.sources import Input, open_sources
from pumacli.io.options import Logs
from pumacli.io.readings.layout import sensors_matching
from pumacli.io.readings.stream import Readings
from pumacli.io.readings.unmatched import warn_of_unmatched
from pumacli.io.vocabulary import matches_any
from pumacli.windows.features.featuriser import OFF, Featuriser
from pumacli.windows.features.history import carry, history_needed
from pumacli.windows.features.peers import check_fleet
from pumacli.windows.gather import gather
from pumacli.windows.marks import Marks, coverage, entries_met, log_context
from pumacli.windows.recipe import Recipe
from pumacli.windows.remarks import remarks_of, with_remarks
from pumacli.windows.tally import Tally, Windows


def report_cells(readings: Readings, tally: Tally) -> None:
    for sensor, words in readings.summary.rejected.items():
        if sensor in tally.live or sensor not in readings.summary.names.values():
            shown = ", ".join(f'"{word}" {times:,}' for word, times in words.most_common(4))
            log.info(f'"{sensor}": {counted(words.total(), "cell")} taken as missing ({shown}).')


def check_found(readings: Readings, live: Collection[str]) -> None:
    """Raises if no sensor is `live`, and tells of the options that matched nothing."""
    summary, options = readings.summary, readings.options
    file, seen = summary.files[0].file, summary.seen_columns
    for wanted in options.columns:
        names = readings.renames.names_in_file([*summary.names.values(), *options.former_sensors])
        if not any(matches_any((wanted,), name) for name in names):
            raise PuadError(f'{file} has no sensor "{wanted}", which --columns names.{closest(wanted, seen)}')
    warn_of_unmatched(options, summary)
    if not summary.rows:
        raise NoReadingsError(f"{file} has no row with a time. Check --time and --time-format.")
    if not live and summary.quality.met:
        codes = listing(sorted(set().union(*summary.quality.met.values())))
        raise PuadError(f"{file} has no reading of good quality, with the codes {codes}. If one is good, give --good.")
    if not live:
        raise PuadError(
            f"{file} has no numeric column with a reading in it. Check --decimal, --delimiter and --columns."
        )


def _sensors(readings: Readings, tally: Tally) -> tuple[str, ...]:
    names = list(readings.summary.names.values())
    sensors = tuple(name for name in names if name in tally.live)
    check_found(readings, sensors)
    ignored = {name: why for one in readings.summary.files for name, why in one.ignored.items()}
    ignored |= {name: "no numbers" for name in names if name not in sensors and not name.startswith("column ")}
    if notes := [f'"{name}" ({why})' for name, why in ignored.items() if why != "dropped"]:
        log.info(f"Not sensors: {', '.join(notes[:8])}{' and more' if notes[8:] else ''}.")
    return tuple(dict.fromkeys([*sensors, *readings.options.former_sensors]))


def with_named_sensors(recipe: Recipe, tally: Tally) -> Recipe:
    """Returns the recipe with sensors in place of its patterns, and the angles whose readings bear out their name."""

    def named(patterns: Sequence[str], option: str) -> tuple[str, ...]:
        return tuple(sorted({sensor for one in patterns for sensor in sensors_matching(one, recipe.sensors, option)}))

    angles = named(recipe.angles, "--angles")
    counters = None if recipe.counters is None else named(recipe.counters, "--counters")
    if both := set(angles) & set(counters or ()):
        raise UsageError(f"--angles and --counters both name {listing(sorted(both))}. Choose one.")
    if recipe.detects_angles:
        ranges = tally.angle_ranges.items()
        angles = tuple(sorted(name for name, (low, high) in ranges if low >= -180 and 90 < high <= 360))
        angles = tuple(name for name in angles if name in recipe.sensors and name not in (counters or ()))
    return replace(recipe, angles=angles, counters=counters)


def _check_flags(
    events: EventLog, starts: dict[str, np.ndarray], recipe: Recipe, zone: str | None, may_be_past: bool
) -> None:
    met, intervals = coverage(events, starts, recipe.bag_grid), events.intervals
    if not len(intervals):
        if not len(events.dismissed) and not len(events.asked):
            log.warning(f"{events.name} has no usable entries, so no bag is flagged.")
        return
    first, last = min(s[0] for s in starts.values()), max(s[-1] for s in starts.values()) + recipe.window
    latest = intervals.end.max()
    log_end = "an open end" if latest == OPEN_END else show_time(latest // SECOND * SECOND, zone)
    ranges = (
        f"The log runs from {show_time(intervals.start.min(), zone)} to {log_end}, "
        f"the readings from {show_time(first, zone)} to {show_time(last, zone)}."
    )
    sentence = met.sentence(events.name, "bag")
    if not met.used and not (may_be_past and latest <= first):
        unknown = set(intervals.entity) - {"", *starts}
        remedy = (
            f"The readings have no machine {listing(sorted(unknown), 3)}." if unknown else "Check its dates and zone."
        )
        raise PuadError(f"{sentence} {ranges} {remedy}")
    if met.cells == met.of_cells:
        raise PuadError(
            f"{sentence} {ranges} Every bag is flagged: use a shorter --bag, or filter the log with --where."
        )
    log.info(sentence)


def bag_readings(inputs: Sequence[Input], recipe: Recipe, logs: Logs, mapper: Mapper = on_threads) -> Iterator[Table]:
    """Yields the bag table in pieces. Every refusal comes before the first."""
    with Tally(recipe) as tally:
        with open_sources(inputs) as sources:
            readings = Readings(sources, recipe.reader)
            gather(readings, tally, mapper)
        readings.report_repeats()
        yield from _tables(readings, tally, logs)


def _batches(tally: Tally, recipe: Recipe, marks: Marks) -> Iterator[tuple[str, Windows, int]]:
    """Yields a machine, some whole bags of its windows, and how many windows of history stand before those."""
    for entity in tally.machines:
        history = None
        for windows in tally.windows(entity, recipe.sensors, recipe.angles):
            joined, history = carry(history, marks.on(windows, entity, recipe), history_needed(recipe))
            yield entity, joined, len(joined) - len(windows)


def found_recipe(readings: Readings, tally: Tally) -> Recipe:
    """Returns the tally's recipe, with what the readings have shown."""
    sensors = _sensors(readings, tally)
    if tally.recipe.peers:
        check_fleet(len(tally.machines), "the input")
    report_cells(readings, tally)
    summary = readings.summary
    recipe = replace(tally.recipe, sensors=sensors, units=summary.units, habits=summary.settled())
    recipe = with_named_sensors(recipe, tally)
    reader = replace(recipe.reader, named_sensors=(), former_sensors=())
    return replace(recipe, reader=replace(reader, **summary.long_columns))  # type: ignore[arg-type]


def _tables(readings: Readings, tally: Tally, logs: Logs) -> Iterator[Table]:
    recipe, zone = found_recipe(readings, tally), readings.zone
    starts = {entity: tally.starts(entity) for entity in tally.machines}
    marks = Marks.read(logs, log_context(readings))
    events, truth, exclude = marks.events, marks.truth, marks.exclude
    if events:
        _check_flags(events, starts, recipe, zone, logs.may_be_past)
        recipe = with_remarks(recipe, remarks_of(events, entries_met(events, starts, recipe.bag_grid)))
    for other in filter(None, (truth, exclude, marks.healthy)):
        met = coverage(other, starts, recipe.window_grid)
        say = log.info if met.used or logs.may_be_past else log.warning
        say(met.sentence(other.name, "window"))

    columns = ("label", "truth") if truth or recipe.reader.truth_column else ("label",)
    featuriser = Featuriser(recipe, zone, bool(recipe.reader.entity), columns)
    bags = flagged = off = 0

    def rows_of(batch: tuple[str, Windows, int]) -> Table:
        entity, windows, past = batch
        return featuriser.table(entity, windows, past).take(slice(past, None))

    for table in on_threads(rows_of, _batches(tally, recipe, marks)):
        yield marks.with_asked(marks.with_healthy(table))
        bags += len(np.unique(table["bag"]))
        flagged += len(np.unique(table["bag"][table["label"] > 0]))
        off += int((table["status"] == OFF).sum())

    first, last = min(s[0] for s in starts.values()), max(tally.newest.values())
    if last > time.time() * SECOND + 365 * DAY:
        log.warning(f"the readings run to {show_time(last, zone)}, far in the future. Check the format of their times.")
    machines = f" on {counted(len(starts), 'machine')}" if recipe.reader.entity else ""
    windows = counted(sum(map(len, starts.values())), "window") + (f" ({off:,} off)" if off else "")
    log.info(
        f"{counted(readings.summary.rows, 'row')} of {counted(len(recipe.sensors), 'sensor')}{machines}, "
        f"{show_time(first, zone)} to {show_time(last, zone)}: {windows} in {counted(bags, 'bag')}, "
        f"{flagged:,} flagged."
    )
