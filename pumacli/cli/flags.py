"""Flags that several commands share."""

from collections.abc import Collection
from typing import Annotated, Any

import typer

from pumacli.cli.shell import Group
from pumacli.errors import UsageError
from pumacli.io.options import EventOptions, ReadOptions, split_names


def flag(help: str, *names: str, metavar: str | None = None, offers: Collection[str] = ()) -> Any:
    """`offers` are the values that the shell completes."""
    completion = (lambda: list(offers)) if offers else None
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, autocompletion=completion)


def argument(metavar: str) -> Any:
    """The command's docstring says what it is: each release of Typer lists arguments in its own way."""
    return typer.Argument(metavar=metavar, hidden=True)


Text = str | None
Texts = list[str] | None
Json = Annotated[bool, flag("Print JSON.", "--json")]
Format = Annotated[
    Text, flag("csv, jsonl, parquet or table. Default: by -o's extension, else csv.", "--format", metavar="NAME")
]
Events = Annotated[Texts, flag("A log of flagged periods. May be repeated.", metavar="FILE")]
Truth = Annotated[Texts, flag("A log of the true faults, for evaluation only.", metavar="FILE")]
Exclude = Annotated[Texts, flag("A log of periods to leave out, such as maintenance.", metavar="FILE")]
Off = Annotated[Text, flag('When the machine is off, like "speed<50". Stored in the model.', metavar="RULE")]
Report = Annotated[Text, flag("Also write an HTML report.", metavar="FILE")]
Jobs = Annotated[int, flag("Work on this many local Dask workers.", metavar="N")]
Scheduler = Annotated[Text, flag("Work on this Dask cluster.", metavar="ADDRESS")]
Prior = Annotated[float | None, flag("The share of instances that are faulty. Default: estimated.", metavar="P")]
Seed = Annotated[int, flag("The same seed gives the same model. Default: 0.", metavar="N")]
Device = Annotated[str, flag("auto, cpu, cuda or mps. Default: auto.", metavar="NAME")]
Preset = Annotated[Text, flag("paper: the published settings, with no calibration.", metavar="NAME")]
Settings = Annotated[Texts, flag("Change a setting; `puad methods NAME` lists them.", "--set", metavar="NAME=VALUE")]
Decimal = Annotated[Text, flag("The decimal mark: point or comma.", metavar="MARK")]
Dayfirst = Annotated[bool | None, flag("Whether 03/04 is 3 April or March 4.", "--dayfirst/--monthfirst")]
Sheet = Annotated[Text, flag("The sheet of a workbook, by name or number.", metavar="NAME")]


def settings_from(assignments: Texts) -> dict[str, object]:
    for assignment in assignments or []:
        if "=" not in assignment:
            raise UsageError(f'--set "{assignment}" gives no value. Write it like --set pooling=max.')
    return {name.strip(): value.strip() for name, _, value in (one.partition("=") for one in assignments or [])}


def reader_flags(
    time: Annotated[Text, flag('The time column, or a pair like "Date,Time".', metavar="COLUMN")] = None,
    time_format: Annotated[
        Text, flag("A strptime pattern, or ymd, dmy, mdy, excel, s, ms, us, ns.", metavar="FORMAT")
    ] = None,
    dayfirst: Dayfirst = None,
    tz: Annotated[Text, flag("The zone of midnight, and of times without an offset.", metavar="ZONE")] = None,
    repeated_hour: Annotated[Text, flag("first, second or skip, where row order cannot tell.", metavar="WHICH")] = None,
    entity: Annotated[
        Text, flag("The column that names each row's machine, or :file or :folder.", metavar="COLUMN")
    ] = None,
    label_column: Annotated[Text, flag("A 0/1 column of flags.", metavar="COLUMN")] = None,
    truth_column: Annotated[Text, flag("A 0/1 column of true faults.", metavar="COLUMN")] = None,
    drop: Annotated[Texts, flag("Columns or tags to ignore. Commas separate, and * matches.", metavar="NAMES")] = None,
    tag: Annotated[Text, flag("In a long layout, the column of sensor names.", metavar="COLUMN")] = None,
    value: Annotated[Text, flag("In a long layout, the column of values.", metavar="COLUMN")] = None,
    good: Annotated[Texts, flag("A quality code that marks a good reading.", metavar="CODE")] = None,
    na: Annotated[Texts, flag("A value that means no reading. May be repeated.", metavar="VALUE")] = None,
    hold: Annotated[Text, flag("For tags logged on change: how long a value stands.", metavar="DURATION")] = None,
    sheet: Sheet = None,
    delimiter: Annotated[Text, flag("comma, semicolon, tab, pipe, space or a character.", metavar="NAME")] = None,
    decimal: Decimal = None,
    encoding: Annotated[Text, flag("If it is not UTF-8, UTF-16 or cp1252.", metavar="NAME")] = None,
    header_row: Annotated[int | None, typer.Option(min=0, help="The row of names; 0 for none.", metavar="N")] = None,
) -> ReadOptions:
    flags: dict[str, Any] = dict(locals())
    flags.update(good=split_names(good), drop=split_names(drop), na=tuple(na or ()))
    return ReadOptions(**flags)


def event_flags(
    where: Annotated[
        Texts, flag("Keep the log's rows that match, like Status=Stop or Type!=PM.", metavar="TEST")
    ] = None,
    all_events: Annotated[bool, flag("Take every row of the log as a fault.", "--all-events")] = False,
    event_start: Annotated[Text, flag("The log's start column.", metavar="COLUMN")] = None,
    event_end: Annotated[Text, flag("The log's end column.", metavar="COLUMN")] = None,
    event_duration: Annotated[Text, flag('The log\'s duration column, like "Length:min".', metavar="COLUMN")] = None,
    lead: Annotated[Text, flag("Start each entry this much earlier, for work orders.", metavar="DURATION")] = None,
) -> EventOptions:
    return EventOptions(event_start, event_end, event_duration, tuple(where or ()), all_events, lead)


def table_flags(sheet: Sheet = None, decimal: Decimal = None, dayfirst: Dayfirst = None) -> ReadOptions:
    return ReadOptions(sheet=sheet, decimal=decimal, dayfirst=dayfirst)


Reader = Annotated[ReadOptions, Group(reader_flags)]
TableReading = Annotated[ReadOptions, Group(table_flags)]
LogReading = Annotated[EventOptions, Group(event_flags)]
