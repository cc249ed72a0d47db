"""A file of answers to alerts, row by row."""

from typing import NamedTuple

import numpy as np

from pumacli.core.errors import PuadError
from pumacli.core.log import said_once
from pumacli.io.fault_logs.event_columns import find_event_columns
from pumacli.io.fault_logs.event_rows import fault_rows, has_answer_columns
from pumacli.io.fault_logs.events import LogContext, filled_rows, intervals_in, open_log, with_settled_times
from pumacli.io.files.sources import Source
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
    """The rows that say yes or no."""
    table = open_log(source, context, options := EventOptions())
    answers: list[Answer] = []
    if not has_answer_columns(table):
        raise PuadError(f'{source.name} lacks the columns "start", "end" and "fault". Give what a report downloads.')
    if (rows := filled_rows(table)).any():
        block, is_fleet = table.sample, bool(context.entity) or table.find("entity") is not None
        columns = with_settled_times(table, find_event_columns(table, options, context.entity, ()), context)
        confirmed, dismissed = fault_rows(table, block, rows, columns, options, is_fleet)

        def texts(name: str) -> np.ndarray:
            words, which = ([""], np.zeros(block.rows, int)) if (at := table.find(name)) is None else block.words(at)
            return np.array(words, dtype=object)[which]

        with said_once():
            for is_fault, own in ((True, confirmed), (False, dismissed)) if dismissed is not None else ():
                spans, own = intervals_in(table, block, columns, own, context, options)
                cells = spans.entity, spans.start.tolist(), spans.end.tolist(), texts("id")[own]
                answers += map(Answer, *cells, [is_fault] * len(spans), texts("remark")[own], texts(MARKED)[own])
    if not answers and not may_be_empty:
        raise PuadError(f'{source.name} holds no answer. Write yes or no in its column "fault".')
    return answers
