"""The record of what a pass over the readings found, and the report on rows that share a time."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import pairwise

from pumacli.core.clock.zones import show_time
from pumacli.core.errors import PuadError, counted, listing
from pumacli.core.log import log
from pumacli.io import vocabulary
from pumacli.io.options import Conventions
from pumacli.io.readings.chunks import Chunk
from pumacli.io.readings.ordering import Repeats
from pumacli.io.readings.quality import QualityCodes
from pumacli.io.vocabulary import fold, plain


@dataclass(frozen=True)
class FileSummary:
    """How one file was read. `ignored` has the reason for each column that is no sensor."""

    file: str
    format: str
    layout: str
    time_column: str
    time_format: str
    ignored: dict[str, str]


@dataclass
class ReadSummary:
    """What a pass over the readings came across. The readers fill it in, and everyone else only looks."""

    # These last from one pass to the next, as when a followed file is rotated.
    conventions: Conventions = field(default_factory=Conventions)
    knows_zone: dict[bool, str] = field(default_factory=dict)  # the first file with a zone, and the first without
    has_local_times: bool = False
    seen_columns: set[str] = field(default_factory=set)
    marks: set[str] = field(default_factory=set)
    long_columns: dict[str, str | None] = field(default_factory=dict)
    switches: set[str] = field(default_factory=set)
    quality: QualityCodes = field(default_factory=QualityCodes)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # of the sensors that read large numbers
    read_until: dict[str, int] | None = None  # by machine, in a feed that goes on from earlier readings
    # Counted anew whenever chunks are put in order.
    repeats: Repeats = field(default_factory=Repeats)
    # Each pass finds these anew.
    rows: int = 0
    names: dict[str, str] = field(default_factory=dict)  # each sensor's spelling, by its folded name
    units: dict[str, str] = field(default_factory=dict)
    rejected: dict[str, Counter[str]] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)
    files: list[FileSummary] = field(default_factory=list)
    spans: dict[tuple[str, str], dict[str, tuple[int, int]]] = field(default_factory=dict)  # by series, then file

    def start_pass(self, expected: dict[str, str]) -> None:
        """Forgets the last pass's counts. `expected` are sensors whose spelling and unit are fixed beforehand."""
        self.rows = 0
        self.names = {fold(name): name for name in expected}
        self.units = {name: unit for name, unit in expected.items() if unit}
        self.rejected = {}
        self.dropped = set()
        self.files = []
        self.spans = {}
        self.quality.judged = set()

    def settled(self) -> Conventions:
        """Returns the conventions for a recipe to store."""
        codes = {name: tuple(sorted(codes)) for name, codes in sorted(self.quality.met.items())}
        return replace(self.conventions, switches=tuple(sorted(self.switches)), quality_codes=codes)

    def spelled(self, name: str) -> str:
        """Returns the spelling in which this sensor was first met."""
        return self.names.setdefault(fold(name), name)

    def note_rejected(self, sensor: str, word: str, count: int) -> None:
        """Counts cells of the sensor that were taken as missing, under the word that they held."""
        if count:
            self.rejected.setdefault(sensor, Counter())[word] += count

    def note_span(self, file: str, chunk: Chunk) -> None:
        """Widens the time that `file` is known to cover for the chunk's series."""
        spans = self.spans.setdefault((chunk.entity, chunk.sensors[0]), {})
        ends = (*spans.get(file, ()), int(chunk.times.min()), int(chunk.times.max()))
        spans[file] = min(ends), max(ends)

    def note_zone(self, file: str, is_known: bool) -> None:
        """Raises once one file's times have a zone and another's have none."""
        self.knows_zone.setdefault(is_known, file)
        if len(self.knows_zone) > 1:
            raise PuadError(
                f"{self.knows_zone[True]} gives its times a zone, but {self.knows_zone[False]} does not. "
                "Name the zone of the latter with --tz."
            )

    def agrees_with(self, other: "ReadSummary") -> bool:
        """Whether both spell their sensors alike, have them in the same units, and both have a zone or neither."""
        same_names = all(self.names.get(key, name) == name for key, name in other.names.items())
        same_units = all(self.units.get(sensor, unit) == unit for sensor, unit in other.units.items())
        return same_names and same_units and len(self.knows_zone | other.knows_zone) < 2

    def merge(self, other: "ReadSummary") -> None:
        """Adds what was found in further files, which must agree with these, and neither overlap nor hold conflicts."""
        learnt = {name: value for name, value in vars(other.conventions).items() if value is not None}
        switch_words = (self.conventions.switch_words or {}) | (other.conventions.switch_words or {})
        learnt["switch_words"] = switch_words or None
        self.conventions = replace(self.conventions, **learnt)
        self.knows_zone = other.knows_zone | self.knows_zone
        self.has_local_times |= other.has_local_times
        self.seen_columns |= other.seen_columns
        self.marks |= other.marks
        self.switches |= other.switches
        self.quality.merge(other.quality)
        self.long_columns = other.long_columns or self.long_columns
        self.repeats.rows += other.repeats.rows
        self.repeats.merged += other.repeats.merged
        self.rows += other.rows
        self.names |= other.names
        self.units |= other.units
        for sensor, words in other.rejected.items():
            self.rejected[sensor] = self.rejected.get(sensor, Counter()) + words
        self.dropped |= other.dropped
        self.files += other.files


def report_repeats(summary: ReadSummary, zone: str | None, overlap_is_usual: bool) -> None:
    """Notes merged rows and warns of conflicting ones. Raises if a column seems to tell the latter apart."""
    repeats = summary.repeats
    if repeats.merged and not overlap_is_usual:
        log.info(f"Took {counted(repeats.merged, 'repeated row')} once.")
    if not repeats.merged and not repeats.conflicts:
        _warn_of_interleaved_files(summary)
    if repeats.first_conflict is None:
        return
    what = (
        f"{counted(repeats.conflicts, 'row')} repeat a time with other values, "
        f"first at {show_time(repeats.first_conflict, zone)}"
    )
    names = _possible_series_names(summary)
    if names and repeats.conflicts > repeats.rows / 4:
        raise PuadError(
            f"{summary.files[0].file}: {what}. If {listing(sorted(names), 2)} tells machines or sensors "
            "apart, give it as --entity or --tag; if not, --drop it."
        )
    unnamed = [name for name in summary.names.values() if vocabulary.VALUE.match(plain(re.sub(r"[(\[].*", "", name)))]
    if unnamed and summary.files[1:] and repeats.conflicts > repeats.rows / 4:
        raise PuadError(
            f'{what}, and each file calls its readings "{unnamed[0]}". If the files are of different sensors, '
            "give each its own name in the header. If they are of machines, give --entity :file."
        )
    hint = "" if zone else " If the clocks went back then, the hour is ambiguous: give --tz."
    column = next((f'"{name}"' for name in sorted(names) if vocabulary.MACHINE.match(plain(name))), "COLUMN or :file")
    log.warning(f"{what}; all were kept. If they are several machines', give --entity {column}.{hint}")


def _possible_series_names(summary: ReadSummary) -> set[str]:
    """Returns the columns that might tell apart rows which share a time."""
    ignored = [item for file in summary.files for item in file.ignored.items()]
    names = {name for name, _ in ignored} | set(summary.names.values())
    machines = {name for name in names if vocabulary.MACHINE.match(plain(name))}
    keys = {name for name, is_key in summary.repeats.is_key.items() if is_key}
    words = {name for name, cells in summary.rejected.items() if len(cells) > 1 and cells.total() >= summary.rows}
    words |= {name for name in names if fold(name) in (summary.conventions.switch_words or ())}
    return machines | keys | words | {name for name, why in ignored if why in ("text", "not the value")}


def _warn_of_interleaved_files(summary: ReadSummary) -> None:
    for spans in summary.spans.values():
        by_start = sorted(spans.items(), key=lambda item: item[1])
        for (one, (_, end)), (other, (start, _)) in pairwise(by_start):
            if start < end:
                log.warning(
                    f"{one} and {other} cover the same time with different rows, and were merged. "
                    "If they are two machines', give --entity a column with their names, or :file."
                )
                return
