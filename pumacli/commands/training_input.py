"""The table that `train` learns from: one that is given, or one that it makes of raw readings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pumacli.commands.bag import recipe_for
from pumacli.commands.options import TABLE_READING, TrainCommand, WindowOptions
from pumacli.core.errors import NoReadingsError
from pumacli.core.log import log, muted
from pumacli.core.options import warn_of_ignored
from pumacli.core.table import RESERVED, Table, concat
from pumacli.io.bag_tables import is_written_by_score, stored_recipe
from pumacli.io.columns.time_columns import find_time_columns, form_of
from pumacli.io.files.sources import Input, Source, open_sources
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.formats.tables import open_table
from pumacli.io.options import Logs, ReadOptions
from pumacli.io.vocabulary import fold
from pumacli.training.dataset import read_tables
from pumacli.training.peers import with_peers
from pumacli.windows.bagging.amend import amended
from pumacli.windows.bagging.job import bag_readings
from pumacli.windows.bagging.survey import suggested_grid
from pumacli.windows.features.feature import Feature


def training_table(inputs: Sequence[Input], options: TrainCommand, given: Mapping[str, Any]) -> Table:
    """Returns the bag table to learn from, with the logs laid over it. `given` has the options that were typed."""
    options.logs.warn_of_unused()
    windowing, reader, logs = options.windowing, options.reader, options.logs
    with open_sources(inputs) as sources:
        if are_readings(sources, windowing, reader, logs):
            with open_sources(logs.events) as events:
                return bagged(sources, windowing, reader, replace(logs, events=events))
        reader = table_reading(sources[0], reader, given)
        return with_peers(amended(read_tables(sources, reader), logs, reader, windowing.off), is_asked=windowing.peers)


def table_reading(source: Source, reader: ReadOptions, given: Mapping[str, Any]) -> ReadOptions:
    """Returns the options that apply to this table. It warns of the others among those that were `given`."""
    with muted():
        is_plain = not stored_recipe(open_table(source, reader))
    names = (*TABLE_READING, "drop") if is_plain else TABLE_READING
    warn_of_ignored(given, (WindowOptions, ReadOptions), ("off", "peers", *names), "on a bag table")
    return ReadOptions(**{name: getattr(reader, name) for name in names})


def are_readings(sources: Sequence[Source], windowing: WindowOptions, reader: ReadOptions, logs: Logs) -> bool:
    """Whether the input is raw readings. One with labels is not, unless it has times and the options need windows."""
    with muted():
        try:
            raw = open_table(sources[0], reader)
        except NoReadingsError:
            return len(sources) > 1 and are_readings(sources[1:], windowing, reader, logs)
    start = raw.find("start")
    has_windows = start is not None and form_of(raw, start) is not None
    if stored_recipe(raw) or (has_windows and (is_written_by_score(raw.names) or _has_bags_or_features(raw))):
        return False
    has_times = bool(reader.time or reader.time_format or find_time_columns(raw))
    needs_windows = windowing.window or reader.label_column or (logs.inputs and not has_windows)
    return has_times and (raw.find("label") is None or bool(needs_windows))


def _has_bags_or_features(raw: RawTable) -> bool:
    """One tag may well be called like a feature, but not most of them."""
    names = [name for name in raw.names if fold(name) not in RESERVED]
    return raw.find("bag") is not None or sum(bool(Feature.named(name).statistic) for name in names) > len(names) / 2


def bagged(sources: Sequence[Source], windowing: WindowOptions, reader: ReadOptions, logs: Logs) -> Table:
    """Bags the readings, choosing any window or bag not given. Logs may be read twice, so pipes must be opened."""
    if not (windowing.window and windowing.bag):
        with muted():
            window, bag, why = suggested_grid(sources, reader, logs, windowing.window, windowing.bag)
        log.info(f"Took --window {window} --bag {bag}, as {why}.")
        windowing = replace(windowing, window=window, bag=bag)
    recipe = recipe_for(windowing, reader)
    assert recipe is not None
    table = concat(list(bag_readings(sources, recipe, logs)))
    return with_peers(replace(table, name=", ".join(source.name for source in sources)))
