"""JSON Lines, read as the CSV that its records would make."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from pumacli.core.errors import PuadError
from pumacli.core.log import log
from pumacli.io import limits
from pumacli.io.formats.csv import TextTable, csv_blocks
from pumacli.io.formats.raw_table import skip_damaged
from pumacli.io.options import ReadOptions

Record = dict[str, Any]


def is_json_lines(text: bytes) -> bool:
    return text.lstrip().startswith(b"{") and text.lstrip()[1:].lstrip(b" \t").startswith(b'"')


def _flattened(record: Record, prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    if depth > limits.NESTING:
        raise RecursionError
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, value


def read_records(name: str, blocks: Iterable[bytes], is_feed: bool, first_line: int = 1) -> Iterator[Record]:
    """Yields a record for each line, an empty one if it is skipped. Nesting gives names like `motor.current`."""
    lines = (line for block in blocks for line in block.splitlines(keepends=True))
    damaged = 0
    for number, line in enumerate(lines, first_line):
        try:
            yield dict(_flattened(json.loads(line))) if line.strip() else {}
        except RecursionError:
            raise PuadError(
                f"{name}, line {number} is nested over {limits.NESTING} deep, which is the limit. Export CSV."
            ) from None
        except (ValueError, AttributeError):
            if number > 1 and not line.endswith(b"\n"):
                say = log.info if is_feed else log.warning
                say(f"{name}: left out the last line, which looks unfinished.")
                return
            damaged += 1
            problem = f"{name}, line {number} is not JSON Lines, with one record a line. Mend it, or export CSV."
            skip_damaged(PuadError(problem), damaged, is_feed)
            yield {}


def as_rows(records: Iterable[Record], names: list[str]) -> Iterator[Iterable[Any]]:
    return (map(record.get, names) for record in records)


def json_lines_table(name: str, records: Callable[[], Iterable[Record]], is_feed: bool) -> TextTable:
    names = list(dict.fromkeys(key for record in records() for key in record))
    options = ReadOptions(delimiter=",", header_row=1)
    table = TextTable(name, lambda: csv_blocks(chain([names], as_rows(records(), names))), options, is_feed=is_feed)
    table.kind, table.place = "JSON Lines", "row"
    return table
