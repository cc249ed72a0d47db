"""Options that found nothing in the readings to act on."""

from pumacli.core.errors import closest, listing
from pumacli.core.log import log
from pumacli.core.options import warn_of_no_effect
from pumacli.io.options import ReadOptions
from pumacli.io.readings.summary import ReadSummary
from pumacli.io.renames import Renames
from pumacli.io.vocabulary import fold, matches_any


def warn_of_unmatched(given: ReadOptions, summary: ReadSummary) -> None:
    for unwanted in given.drop:
        if not any(matches_any((unwanted,), name) for name in (*summary.seen_columns, *summary.dropped)):
            log.warning(f'--drop "{unwanted}" matches no column.{closest(unwanted, summary.seen_columns)}')
    renames, seen = Renames(given.rename), set(map(fold, summary.seen_columns))
    for name in renames.in_file:
        if seen.isdisjoint(map(fold, (name, renames(name)))) and not summary.long_columns:
            log.warning(f'--rename "{name}" matches no column.{closest(name, summary.seen_columns)}')
    codes = set().union(*summary.quality.met.values())
    if not summary.quality.met:
        warn_of_no_effect(given, ["good"], 'without a quality column, named like "Quality" or "Status"')
    elif given.good and codes.isdisjoint(map(fold, given.good)):
        log.warning(f"--good matches none of the quality codes, which are {listing(sorted(codes))}.")
    formats = " ".join(file.format for file in summary.files)
    if "separated text" not in formats:
        warn_of_no_effect(given, ["delimiter"] if "xlsx" in formats else ["delimiter", "header_row"], "on this format")
    if not given.tz and True not in summary.knows_zone:
        warn_of_no_effect(given, ["repeated_hour"], "without --tz")
