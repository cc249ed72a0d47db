"""What the user is told about rows that share a time, and about files that cover the same time."""

from itertools import pairwise

from pumacli.core.clock.zones import show_time
from pumacli.core.errors import PuadError, counted, listing
from pumacli.core.log import log
from pumacli.io import vocabulary
from pumacli.io.readings.summary import ReadSummary
from pumacli.io.vocabulary import fold, plain


def report_repeats(findings: ReadSummary, zone: str | None, overlap_is_usual: bool) -> None:
    """Notes merged rows and warns of conflicting ones. Raises if a column seems to tell the latter apart."""
    repeats = findings.repeats
    if repeats.merged and not overlap_is_usual:
        log.info(f"Took {counted(repeats.merged, 'repeated row')} once.")
    if not repeats.merged and not repeats.conflicts:
        _warn_of_interleaved_files(findings)
    if repeats.first_conflict is None:
        return
    what = (
        f"{counted(repeats.conflicts, 'row')} repeat a time with other values, "
        f"first at {show_time(repeats.first_conflict, zone)}"
    )
    names = _possible_series_names(findings)
    if names and repeats.conflicts > repeats.rows / 4:
        raise PuadError(
            f"{findings.understood[0].file}: {what}. If {listing(sorted(names), 2)} tells machines or sensors "
            "apart, give it as --entity or --tag; if not, --drop it."
        )
    hint = "" if zone else " If the clocks went back then, the hour is ambiguous: give --tz."
    column = next((f'"{name}"' for name in sorted(names) if vocabulary.MACHINE.match(plain(name))), "COLUMN or :file")
    log.warning(f"{what}; all were kept. If they are several machines', give --entity {column}.{hint}")


def _possible_series_names(findings: ReadSummary) -> set[str]:
    """The columns that might tell apart rows which share a time."""
    ignored = [item for file in findings.understood for item in file.ignored.items()]
    names = {name for name, _ in ignored} | set(findings.names.values())
    machines = {name for name in names if vocabulary.MACHINE.match(plain(name))}
    labels = {name for name, is_label in findings.repeats.is_label.items() if is_label}
    words = {name for name, cells in findings.rejected.items() if len(cells) > 1 and cells.total() >= findings.rows}
    words |= {name for name in names if fold(name) in (findings.conventions.switch_words or ())}
    return machines | labels | words | {name for name, why in ignored if why in ("text", "not the value")}


def _warn_of_interleaved_files(findings: ReadSummary) -> None:
    for spans in findings.spans.values():
        by_start = sorted(spans.items(), key=lambda item: item[1])
        for (one, (_, end)), (other, (start, _)) in pairwise(by_start):
            if start < end:
                log.warning(
                    f"{one} and {other} cover the same time with different rows, and were merged. "
                    "If they are two machines', give --entity a column with their names, or :file."
                )
                return
