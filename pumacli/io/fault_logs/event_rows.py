"""Which rows of a fault log are faults."""

import re

import numpy as np

from pumacli.core.errors import PuadError, UsageError, listing
from pumacli.core.log import log
from pumacli.io.fault_logs.event_columns import EventColumns
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.options import EventOptions
from pumacli.io.vocabulary import BLANKS, YES_OR_NO, fold, has_digit, one_of, plain

_ANSWER_NAME = one_of("((is|has|in) )?(fault(y|ed)?|failure|confirmed|anomaly|label|flag|flagged|truth|answer)( flag)?")
_SAYS_FAULT = one_of("(is )?(fault|faulty|failure|anomaly|answer)")  # "confirmed: no" means that nobody looked
_PLAINLY_AN_ANSWER = re.compile(r"(no|nein|false)$|yes\b")  # "no flow" is a fault
_CATEGORY = re.compile(r"status|state|type|typ\b|art\b|class|category|kind|severity|level")
_NO_FAULT = one_of(
    "info(rmation(al)?)?|ok|normal|run(ning)?|healthy|production|full performance|pm|planned.*|scheduled.*|preventive.*"
    "|routine.*|inspection|(self )?test|can|cancell?ed|rejected|duplicate|false alarm|geplant|storniert|wartung"
)
# The names of columns in which a yes, or else a no, shows that a row is no fault.
_YES_IS_HARMLESS = re.compile(
    r"\b(pm|prevent\w*|planned|scheduled|routine|inspection|test|cancell?ed|rejected|duplicate|geplant|storniert"
    r"|wartung|false alarm|no fault|healthy)\b|^(is )?(ok|normal|running)$"
)
_NO_IS_HARMLESS = re.compile(
    r"\b(fault\w*|fail\w*|alarm|error|trip(ped)?|breakdown|down|anomaly|un(planned|scheduled)|corrective|forced"
    r"|st(ö|oe)rung|fehler|ausfall|ungeplant)( (flag|active|status|state|present|detected|occurred|indicator|\d+))?$"
)
_TRANSITION = re.compile(r"state|\bevent|transition|action|status|zustand|type|active")
_TRANSITION_WORDS = one_of(
    r"\d|(in)?active|clear(ed)?|ack(nowledged)?|came|went|on|off|rtn|start(ed)?|end(ed)?|raised|set|reset|true|false"
    "|(ge)?komm(t|en)|geht|gegangen|quittiert|alarm|normal|in|out"
)


def _conditions(table: RawTable, options: EventOptions) -> list[tuple[int, bool, set[str]]]:
    """Returns for each --where its column, whether the values are wanted or unwanted, and the values."""
    conditions = []
    for condition in options.where:
        match = re.fullmatch(r"(.+?)(!=|==?)(.*)", condition)
        if not match:
            raise UsageError(f'--where "{condition}" is not a condition. Write it like Status=Stop or Status!=CAN.')
        allowed = {fold(value) for value in [match[3], *match[3].split(",")]}
        conditions.append((table.need(match[1].strip(), "--where"), match[2] != "!=", allowed))
    return conditions


def _answer(cell: str) -> float | None:
    """Returns 1 for yes and 0 for no, also as pandas writes those, and None for anything else."""
    return YES_OR_NO.get(cell.removesuffix(".0"))


def is_review_sheet(table: RawTable) -> bool:
    """Whether the table began as puad's list of alerts or of questions, whose words are then not a person's."""
    names = [name for name in map(fold, table.names) if name != "entity"]
    return "peak_prob" in names or names[:4] == ["start", "end", "reason", "fault"]


def has_answer_columns(table: RawTable) -> bool:
    names = set(map(plain, table.names))
    return names >= {"start", "end"} and not names.isdisjoint(("fault", "answer"))


def _is_answer_column(table: RawTable, column: int, values: set[str]) -> bool:
    """Whether the column says yes or no to each entry. In a review sheet, it counts even before it is filled in."""
    if not _ANSWER_NAME.match(plain(table.names[column])):
        return False
    is_review = is_review_sheet(table)
    odd = sorted(value for value in values - {"?"} if _answer(value) is None)
    # A column of this name may also describe each fault, in words or by a code.
    if odd and (is_review or any(map(_PLAINLY_AN_ANSWER.match, values))):
        raise PuadError(
            f'{table.name} has "{odd[0][:40]}" among the answers in its column "{table.names[column]}". '
            "Write yes, no or nothing there, and remarks in their own column. If all are faults, give --all-events."
        )
    return not odd and (bool(values) or is_review)


def wanted_rows(table: RawTable, options: EventOptions) -> np.ndarray:
    """Returns a mask of the rows that pass every --where. Raises if none does."""
    rows = np.ones(table.sample.rows, dtype=bool)
    for column, wanted, allowed in _conditions(table, options):
        rows &= np.isin(table.sample.folded(column), list(allowed)) == wanted
        if not rows.any():
            found = listing(sorted(set(table.cells(column))))
            raise PuadError(f'--where leaves no row of {table.name}: its column "{table.names[column]}" holds {found}.')
    return rows


def fault_rows(
    table: RawTable, rows: np.ndarray, columns: EventColumns, options: EventOptions, fleet: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns masks of the faults among `rows`, and of those marked as none, if the log has such a column.

    Raises if the log plainly needs one more filter.
    """
    if options.all_rows:
        return rows, None
    cells = [table.sample.folded(column) for column in table.sample.columns]
    dismissed = None
    judged = {column for column, _, _ in _conditions(table, options)}
    judged |= {column for time in columns.times for column in time.columns}
    dated = np.array([has_digit(cell) for cell in cells[columns.start.columns[0]]], dtype=bool)
    for column in sorted(set(table.sample.columns) - judged):
        values = set(cells[column][rows & dated]) - BLANKS
        if _is_answer_column(table, column, values):
            name = table.names[column]
            answers = np.array(list(map(_answer, cells[column])))
            confirmed = answers == 1
            took = f'took the rows marked yes in "{name}", {(rows & confirmed).sum()} of {rows.sum()}'
            if _SAYS_FAULT.match(plain(name)):
                dismissed = rows & (answers == 0)
            if not values:
                log.warning(f'{table.name} has no answer in its column "{name}". Write yes or no there.')
            elif not options.lists_healthy_time:
                log.info(f"{table.name}: {took}.")
            rows = rows & confirmed
            continue
        if len(values) > 1:
            _refuse_mixed_rows(table, column, values, columns, fleet, options.any_kind)
        says_both = {_answer(value) for value in values if value.isalpha()} >= {0, 1}  # beside a stray "?" too
        if not options.any_kind and column not in columns.taken and (says_both or None not in map(_answer, values)):
            _refuse_unclear_yes_and_no(table, column, values)
    return rows, dismissed


def _refuse_unclear_yes_and_no(table: RawTable, column: int, values: set[str]) -> None:
    """Raises if a column of yes and no marks some rows as no faults, or holds both answers and so might."""
    name = table.names[column]
    harmless = None
    if _YES_IS_HARMLESS.search(plain(name)):
        harmless = 1
    elif _NO_IS_HARMLESS.search(plain(name)):
        harmless = 0
    if words := ",".join(sorted(value for value in values if harmless is not None and _answer(value) == harmless)):
        raise PuadError(
            f'{table.name} holds rows that seem to be no faults ("{name}" is {words}). '
            f'Leave them out with --where "{name}!={words}", or take every row with --all-events.'
        )
    if len(set(map(_answer, values))) > 1:
        raise PuadError(
            f'{table.name} has a column "{name}" of {listing(sorted(values))}, which may say which rows are faults. '
            f'Keep those with --where "{name}=...", or take every row with --all-events.'
        )


def _refuse_mixed_rows(
    table: RawTable, column: int, values: set[str], columns: EventColumns, fleet: bool, any_kind: bool
) -> None:
    """Raises if the column shows an alarm journal, unexpected machines, or faults mixed with other entries."""
    name = table.names[column]
    shown = listing(sorted(set(table.cells(column))), 4)
    remedy = f'Keep the faults with --where "{name}=...", or take every row with --all-events.'
    instants = columns.end is None and columns.duration is None
    if instants and _TRANSITION.search(plain(name)) and all(map(_TRANSITION_WORDS.match, values)):
        raise PuadError(
            f'{table.name} is an alarm journal, with a row for each change of "{name}" and no end column. '
            "puad does not pair such rows: export start and end, "
            f'or flag the instants of one state with --where "{name}=...".'
        )
    if column == columns.entity and not fleet:
        raise PuadError(
            f'{table.name} covers several machines ("{name}": {shown}), but the readings are taken as one\'s. '
            f"If they have a column of machines, name it with --entity. Else {remedy[0].lower()}{remedy[1:]}"
        )
    harmless = [value for value in values if _NO_FAULT.match(value)]
    if _CATEGORY.search(plain(name)) and 0 < len(harmless) < len(values) and not any_kind:
        raise PuadError(f'{table.name} holds rows that seem to be no faults ("{name}": {shown}). {remedy}')
