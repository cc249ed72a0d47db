"""Fills a tally from many files, on workers where there are any."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from pumacli.core.errors import PuadError
from pumacli.core.log import log, recorded, say
from pumacli.core.parallel import Mapper, on_threads
from pumacli.io.files.sources import Source
from pumacli.io.readings.bad_timestamps import BadTimestampFilter, may_hold_bad_timestamps
from pumacli.io.readings.chunks import Chunk
from pumacli.io.readings.quality import QualityCodes
from pumacli.io.readings.stream import Readings
from pumacli.io.readings.summary import ReadSummary
from pumacli.windows import moments
from pumacli.windows.angles import with_turned
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import Tally, newest_reading

Observer = Callable[[Iterable[Chunk]], Iterable[Chunk]]


@dataclass
class _FileMoments:
    """What a worker found in one file. `spans` has each sensor's first and last time."""

    summary: ReadSummary
    recipe: Recipe
    messages: list[tuple[int, str]] = field(default_factory=list)
    parts: list[tuple[str, tuple[str, ...], np.ndarray, np.ndarray, int | None]] = field(default_factory=list)
    spans: dict[tuple[str, str], tuple[int, int]] = field(default_factory=dict)

    def fill(self, chunks: Iterable[Chunk]) -> None:
        self.parts, self.spans = [], {}
        for chunk in chunks:
            chunk = with_turned(chunk, self.recipe.may_be_angle)
            starts, found = moments.sampled(chunk, self.recipe.window_grid)
            self.parts.append((chunk.entity, chunk.sensors, starts, found, newest_reading(chunk)))
            span = int(chunk.times[0]), int(chunk.times[-1])
            for sensor in chunk.sensors:
                first, _ = self.spans.get((chunk.entity, sensor), span)
                self.spans[chunk.entity, sensor] = first, span[1]


def _read_file(blank: Readings, recipe: Recipe, source: Source) -> _FileMoments | None:
    readings = blank.with_sources([source])
    file = _FileMoments(readings.summary, recipe)
    time_filter = BadTimestampFilter(2 * recipe.window)
    with recorded() as file.messages:
        try:
            readings.consume(file.fill, time_filter)
        except (PuadError, OSError):
            return None
    return None if time_filter.set_aside else file


def _merge_files(files: Iterator[_FileMoments | None], readings: Readings, tally: Tally) -> bool:
    """Adds the workers' files to the tally, and returns whether that worked.

    It does not if they must be read together: to sort them, to settle a format, or to name an error.
    """
    latest: dict[tuple[str, str], int] = {}
    merged = ReadSummary(quality=QualityCodes(readings.summary.quality.settled))
    ends: list[int] = []
    messages = []
    for file in files:
        if file is None or file.summary.repeats.conflicts or not merged.agrees_with(file.summary):
            return False
        if any(key in latest and latest[key] >= first for key, (first, _) in file.spans.items()):
            return False
        latest |= {key: last for key, (_, last) in file.spans.items()}
        merged.merge(file.summary)
        ends += [time for span in file.spans.values() for time in span]
        messages += file.messages
        for entity, sensors, starts, found, newest in file.parts:
            tally.note_newest(entity, newest)
            tally.add_moments(entity, sensors, starts, found)
    if merged.quality.misjudged or (ends and may_hold_bad_timestamps(min(ends), max(ends))):
        return False
    readings.adopt(merged)
    say(messages)
    return True


def gather(readings: Readings, tally: Tally, mapper: Mapper, observer: Observer | None = None) -> None:
    """Fills the tally from the readings. Workers merge the same moments in the same order, so give the same bytes.

    An `observer` sees every reading on its way, so it keeps the work here.
    """
    if mapper is not on_threads and len(readings.sources) > 1 and not (tally.recipe.hold or observer):
        blank = readings.with_sources([])
        sources = [replace(source, path=source.path.resolve()) for source in readings.sources]
        if _merge_files(mapper(partial(_read_file, blank, tally.recipe), sources), readings, tally):
            return
        log.info("The files overlap, depend on each other or are out of the workers' reach, so they are read here.")
    readings.consume(
        lambda chunks: tally.fill(observer(chunks) if observer else chunks), BadTimestampFilter(2 * tally.recipe.window)
    )
