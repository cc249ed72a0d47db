"""What the user can say about an input, where detection is not enough."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass


def split_names(values: Iterable[str] | None) -> tuple[str, ...]:
    """A flag may be repeated, or hold a list with commas. A name with a comma in it is quoted, as in CSV."""
    return tuple(name.strip() for row in csv.reader(values or []) for name in row if name.strip())


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line flag of the same name."""

    time: str | None = None
    time_format: str | None = None
    dayfirst: bool | None = None
    tz: str | None = None
    repeated_hour: str | None = None
    columns: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    entity: str | None = None
    label_column: str | None = None
    truth_column: str | None = None
    tag: str | None = None
    value: str | None = None
    good: tuple[str, ...] = ()
    na: tuple[str, ...] = ()
    hold: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None


@dataclass
class Conventions:
    """How earlier files wrote dates and numbers. A file that cannot settle one of these itself falls back on it."""

    dayfirst: bool | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class EventOptions:
    """`where` holds conditions like `Status=Stop`, `Type=CM,EM` or `Status!=CAN`."""

    start: str | None = None
    end: str | None = None
    duration: str | None = None
    where: tuple[str, ...] = ()
    all_rows: bool = False
    lead: str | None = None
    any_kind: bool = False  # planned work belongs in a log of time to exclude
