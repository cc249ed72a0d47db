"""What the user can say about an input, where detection is not enough."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pumacli.core.errors import PuadError, listing
from pumacli.core.options import group, option, warn_of_no_effect

if TYPE_CHECKING:
    from pumacli.io.files.sources import Input


@dataclass(frozen=True)
class ReadOptions:
    """How to read readings and tables. Recipes store these fields by name, so the names must stay."""

    time: str | None = option(None, 'The time column, or a pair like "Date,Time".', "COLUMN")
    time_format: str | None = option(None, "A strptime pattern, or ymd, dmy, mdy, excel, s, ms, us, ns.", "FORMAT")
    dayfirst: bool | None = option(None, "Whether 03/04 is 3 April or March 4.", spellings=("--dayfirst/--monthfirst",))
    tz: str | None = option(None, "The zone of midnight, and of times without an offset.", "ZONE")
    repeated_hour: str | None = option(None, "first, second or skip, where row order cannot tell.", "WHICH")
    columns: tuple[str, ...] = option((), "Only these sensors. Commas separate, and * matches.", "NAMES", commas=True)
    drop: tuple[str, ...] = option(
        (), "Columns or tags to ignore. Commas separate, and * matches.", "NAMES", commas=True
    )
    rename: tuple[str, ...] = option((), "A tag that has a new name. May be repeated.", "IN_FILE=IN_MODEL", commas=True)
    entity: str | None = option(None, "The column that names each row's machine, or :file or :folder.", "COLUMN")
    label_column: str | None = option(None, "A 0/1 column of flags.", "COLUMN")
    truth_column: str | None = option(None, "A 0/1 column of true faults.", "COLUMN")
    tag: str | None = option(None, "In a long layout, the column of sensor names.", "COLUMN")
    value: str | None = option(None, "In a long layout, the column of values.", "COLUMN")
    good: tuple[str, ...] = option((), "A quality code that marks a good reading.", "CODE", commas=True)
    na: tuple[str, ...] = option((), "A value that means no reading. May be repeated.", "VALUE")
    hold: str | None = option(None, "For tags logged on change: how long a value stands.", "DURATION")
    sheet: str | None = option(None, "The sheet of a workbook, by name or number.", "NAME")
    delimiter: str | None = option(None, "comma, semicolon, tab, pipe, space or a character.", "NAME")
    decimal: str | None = option(None, "The decimal mark: point or comma.", "MARK")
    encoding: str | None = option(None, "If it is not UTF-8, UTF-16 or cp1252.", "NAME")
    header_row: int | None = option(None, "The row of names; 0 for none.", "N", least=0)
    named_sensors: tuple[str, ...] = ()  # by --angles or --counters, so that none is taken for a row counter
    former_sensors: tuple[str, ...] = ()  # of a model that is being updated: its settings may name them, read or not


@dataclass
class Conventions:
    """How earlier files wrote dates and numbers. A file that cannot settle one of these itself falls back on it.

    Training settles the rest for good: the sensors in which words like "Off" are readings, and the codes that each
    quality column held. None leaves them to each file. With `keeps_stand_ins`, sentinels like -9999 are readings.
    """

    dayfirst: bool | None = None
    decimal: str | None = None
    switches: tuple[str, ...] | None = None
    switch_words: dict[str, tuple[str, ...]] | None = None  # for 0 and 1, by the folded name of their column
    quality_codes: dict[str, tuple[str, ...]] | None = None
    keeps_stand_ins: bool | None = None

    def check_switches_against(self, other: "Conventions", both: str) -> None:
        """Raises if a switch has other words for 0 and 1 there. `both` names the two things that were read."""
        for name, words in (self.switch_words or {}).items():
            theirs = (other.switch_words or {}).get(name, words)
            if len(words) == len(theirs) == 2 and words != theirs:
                raise PuadError(
                    f'{both} read the switch "{name}" differently: as {listing(words)}, and as {listing(theirs)}. '
                    "Give the raw readings."
                )


@dataclass(frozen=True)
class EventOptions:
    """How to read a log. `where` holds conditions like `Status=Stop`, `Type=CM,EM` or `Status!=CAN`."""

    start: str | None = option(None, "The log's start column.", "COLUMN", name="event_start")
    end: str | None = option(None, "The log's end column.", "COLUMN", name="event_end")
    duration: str | None = option(
        None, 'The log\'s duration column, like "Length:min".', "COLUMN", name="event_duration"
    )
    sheet: str | None = option(None, "The log's sheet, if --sheet names the readings'.", "NAME", name="event_sheet")
    where: tuple[str, ...] = option((), "Keep the log's rows that match, like Status=Stop or Type!=PM.", "TEST")
    all_rows: bool = option(False, "Take every row of the log as a fault.", name="all_events")
    lead: str | None = option(None, "Start each entry this much earlier, for work orders.", "DURATION")
    any_kind: bool = False  # planned work belongs in a log of time to exclude
    lists_healthy_time: bool = False


@dataclass(frozen=True)
class Logs:
    """The logs to lay over the data. `options` apply to `events`, or to `truth` if that is the only log of faults."""

    events: Sequence["Input"] = option((), "A log of flagged periods. May be repeated.", "FILE")
    truth: Sequence["Input"] = option((), "A log of the true faults, for evaluation only.", "FILE")
    exclude: Sequence["Input"] = option((), "A log of periods to leave out, such as maintenance.", "FILE")
    healthy: Sequence["Input"] = option((), "A log of periods known to be sound. May be repeated.", "FILE")
    options: EventOptions = group(EventOptions)
    may_be_past: bool = False  # as when an update is given only the last months

    def warn_of_unused(self) -> None:
        if not len(self.events) and not len(self.truth):
            warn_of_no_effect(self.options, vars(self.options), "without --events")
        elif not len(self.events):
            warn_of_no_effect(self.options, ["lead"], "on --truth")

    @property
    def inputs(self) -> list["Input"]:
        return [*self.events, *self.truth, *self.exclude, *self.healthy]
