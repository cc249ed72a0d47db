"""Tables as plain text. Those for a terminal go by the cells that letters take there, and need rich."""

import html
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

GAP, INDENT = "  ", "    "


def aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    """A line for each row, with every column as wide as its widest cell."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return [GAP.join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def terminal_width(file: IO[Any]) -> int | None:
    """Returns the width in cells, or None for anything but a terminal."""
    return shutil.get_terminal_size().columns if file.isatty() else None


def wrapped(text: str, width: int, indent: str = "", hanging: str = GAP) -> list[str]:
    """Breaks the text into lines within `width`. Those after the first are further indented by `hanging`."""
    from rich.cells import cell_len

    if cell_len(indent + text) <= width:
        return [indent + text]
    from rich.console import Console
    from rich.text import Text

    first, *rest = Text(text).wrap(Console(), max(width - len(indent + hanging), 2))
    return [indent + first.plain.rstrip(), *(indent + hanging + line.plain.rstrip() for line in rest)]


def fitted(rows: Sequence[Sequence[str]], width: int | None, gives_way: Sequence[str] = ()) -> list[str]:
    """`aligned`, within `width`. The first row names the columns, and those that find no room go under their row.

    The columns in `gives_way` go first, in that order, and then those on the right.
    """
    if width is None or not rows:
        return aligned(rows)
    from rich.cells import cell_len, set_cell_size

    names = rows[0]
    widths = {number: max(map(cell_len, column)) for number, column in enumerate(zip(*rows, strict=True))}
    for number in [*(names.index(name) for name in gives_way if name in names), *reversed(widths)]:
        if len(widths) > 1 and sum(widths.values()) + len(GAP) * (len(widths) - 1) > width:
            widths.pop(number, None)
    lines = []
    for row in rows:
        lines += wrapped(GAP.join(set_cell_size(row[number], size) for number, size in widths.items()).rstrip(), width)
        if row is not names:
            lines += _beneath({names[n]: cell for n, cell in enumerate(row) if cell and n not in widths}, width)
    return lines


def _beneath(cells: Mapping[str, str], width: int) -> Iterator[str]:
    """Returns lines of named cells, with as many on each as fit it whole."""
    from rich.cells import cell_len

    lines: list[str] = []
    for named in (f"{name}: {cell}" for name, cell in cells.items()):
        if lines and cell_len(INDENT + lines[-1] + GAP + named) <= width:
            lines[-1] += GAP + named
        else:
            lines.append(named)
    return (part for line in lines for part in wrapped(line, width, INDENT))


def as_text(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value).lower()


def html_table(rows: Iterable[Sequence[object]], caption: str = "") -> str:
    """Returns a table for a notebook. Every cell is escaped."""
    cells = ("".join(f'<td style="text-align: left">{html.escape(str(cell))}</td>' for cell in row) for row in rows)
    return f"<table><caption>{html.escape(caption)}</caption>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"
