"""State files to the list of what stands now."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pumacli.commands.options import StatusCommand
from pumacli.core.clock.durations import parse_duration
from pumacli.core.errors import UsageError
from pumacli.core.text import terminal_width
from pumacli.io.files.atomic import check_targets, is_stream, open_output
from pumacli.io.formats.writers import format_for, table_output
from pumacli.scoring.dead_feed import DeadFeed, complaints, dead_feeds
from pumacli.scoring.notices.outbox import SUFFIX
from pumacli.scoring.state_file import peek_state
from pumacli.scoring.status.forms import as_table, prometheus_lines, terminal_lines
from pumacli.scoring.status.rows import StatusRow, status_rows


class Status(NamedTuple):
    """The list of what stands. `stale` has the complaints about dead feeds."""

    entries: list[StatusRow]
    stale: list[str]


def status_of_states(files: Sequence[str | os.PathLike[str]], options: StatusCommand, collect: bool = False) -> Status:
    """Writes the list. With `collect`, it does so only if an output is named."""
    if not files:
        raise UsageError("no state. Name the files that `puad score --state` writes, or a site with --config.")
    max_age = None if options.max_age is None else parse_duration(options.max_age, "--max-age")
    check_targets([options.output], files)
    paths = list(dict.fromkeys(map(Path, files)))
    # A shell's * also brings the lock and the notices that lie beside each state.
    paths = [path for path in paths if not (path.suffix in (".lock", SUFFIX) and path.with_suffix("") in paths)]
    stems = Counter(path.stem for path in paths)
    states = {path.stem if stems[path.stem] == 1 else str(path): peek_state(path) for path in paths}
    dead = dead_feeds(states, dict.fromkeys(states, max_age))
    return write_status(status_rows(states, dead), dead, options, collect)


def write_status(entries: list[StatusRow], dead: Sequence[DeadFeed], options: StatusCommand, collect: bool) -> Status:
    if options.output is not None or not collect:
        _write(entries, options)
    return Status(entries, complaints(dead, names_assets=True))


def _write(entries: list[StatusRow], options: StatusCommand) -> None:
    is_for_a_person = is_stream(options.output) and sys.stdout.isatty()
    form = options.format or ("table" if is_for_a_person else None)
    form = form or ("prometheus" if str(options.output).endswith(".prom") else format_for(options.output))
    if form in ("table", "prometheus"):
        with open_output(options.output) as file:
            lines = terminal_lines(entries, terminal_width(file)) if form == "table" else prometheus_lines(entries)
            file.write("".join(f"{line}\n" for line in lines).encode())
    else:
        with table_output(options.output, form) as writer:
            writer.write(as_table(entries, times_as_text=form != "parquet"))
