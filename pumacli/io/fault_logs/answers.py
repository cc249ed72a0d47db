"""A file of answers to alerts, row by row."""

from typing import NamedTuple

import numpy as np

from pumacli.core.errors import PuadError
from pumacli.core.log import said_once
from pumacli.core.table import texts
from pumacli.io.fault_logs.event_columns import find_event_columns
from pumacli.io.fault_logs.event_rows import fault_rows, has_answer_columns
from pumacli.io.fault_logs.events import LogContext, intervals_in, load_log, open_log, with_settled_times
from pumacli.io.files.sources import Source
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.options import EventOptions

MARKED = "marked"  # on a site: when the answer was given, in UTC, as ISO text with milliseconds
LONG_AGO = "1970-01-01T00:00:00.000Z"


class Answer(NamedTuple):
    entity: str
    start: int
    end: int
    id: str = ""
    is_fault: bool = False
    remark: str = ""
    marked: str = ""

    @property
    def word(self) -> str:
        return "yes" if self.is_fault else "no"


def read_answers(source: Source, context: LogContext, may_be_empty: bool = False) -> list[Answer]:
    """Returns the rows that say yes, and then those that say no. Raises if there are none, unless `may_be_empty`."""
    table = open_log(source, context, EventOptions())
    if not has_answer_columns(table):
        raise PuadError(f'{source.name} lacks the columns "start", "end" and "fault". Give what a report downloads.')
    answers = _answers_in(table, context)
    if not answers and not may_be_empty:
        raise PuadError(f'{source.name} holds no answer. Write yes or no in its column "fault".')
    return answers


def _answers_in(table: RawTable, context: LogContext) -> list[Answer]:
    filled, options = load_log(table), EventOptions()
    if not filled.any():
        return []
    is_fleet = bool(context.entity) or table.find("entity") is not None
    columns = with_settled_times(table, find_event_columns(table, options, context.entity, ()), context)
    confirmed, dismissed = fault_rows(table, filled, columns, options, is_fleet)
    if dismissed is None:
        return []
    ids, remarks, marked = (_texts(table, name) for name in ("id", "remark", MARKED))
    answers = []
    with said_once():
        for is_fault, rows in ((True, confirmed), (False, dismissed)):
            spans, dated = intervals_in(table, columns, rows, context, options)
            for row, entity, start, end in zip(
                np.flatnonzero(dated), spans.entity, spans.start, spans.end, strict=True
            ):
                answers.append(Answer(entity, int(start), int(end), ids[row], is_fault, remarks[row], marked[row]))
    return answers


def _texts(table: RawTable, name: str) -> np.ndarray:
    """Returns the named column's text for each row, which is empty if the table lacks that column."""
    column = table.find(name)
    return texts("", table.sample.rows) if column is None else table.sample.strings(column)
