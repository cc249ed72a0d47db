"""The table that `train` learns from: one that is given, or one that it makes of raw readings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pumacli.commands.bag import recipe_for
from pumacli.commands.options import TABLE_READING, Cutting, TrainCommand
from pumacli.core.errors import NoReadingsError
from pumacli.core.log import log, muted
from pumacli.core.options import options_of
from pumacli.core.table import RESERVED, Table, concat
from pumacli.io.bag_tables import stored_recipe
from pumacli.io.columns.time_columns import find_time_columns, form_of
from pumacli.io.files.sources import Input, Source, open_sources
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.formats.tables import open_table
from pumacli.io.options import ReadOptions
from pumacli.io.vocabulary import fold
from pumacli.training.dataset import read_tables
from pumacli.training.peers import with_peers
from pumacli.windows.bagging.amend import amended
from pumacli.windows.bagging.job import bag_readings
from pumacli.windows.bagging.survey import suggested_grid
from pumacli.windows.features.feature import Feature


def training_table(inputs: Sequence[Input], options: TrainCommand, given: Mapping[str, Any]) -> Table:
    """`given` has the options that were typed."""
    options.logs.warn_of_unused()
    with open_sources(inputs) as sources:
        if _are_readings(sources, options):
            return with_peers(_bagged(sources, options))
        for name, option in {**options_of(Cutting), **options_of(ReadOptions)}.items():
            if given.get(name) is not None and name not in ("off", "peers", *TABLE_READING):
                log.warning(f"{option.spelling} has no effect on a bag table.")
        reader = ReadOptions(**{name: getattr(options.reader, name) for name in TABLE_READING})
        table = amended(read_tables(sources, reader), options.logs, reader, options.cutting.off)
        return with_peers(table, is_asked=options.cutting.peers)


def _are_readings(sources: Sequence[Source], options: TrainCommand) -> bool:
    """A table with labels of its own is taken as it is, unless it has times and the options need windows."""
    with muted():
        try:
            raw = open_table(sources[0], options.reader)
        except NoReadingsError:
            return len(sources) > 1 and _are_readings(sources[1:], options)
    start = raw.find("start")
    has_windows = start is not None and form_of(raw, start) is not None
    if stored_recipe(raw) or (has_windows and _has_bags_or_features(raw)):
        return False
    has_times = bool(options.reader.time or options.reader.time_format or find_time_columns(raw))
    needs_windows = options.cutting.window or options.reader.label_column or (options.logs.inputs and not has_windows)
    return has_times and (raw.find("label") is None or bool(needs_windows))


def _has_bags_or_features(raw: RawTable) -> bool:
    """One tag may well be called like a feature, but not most of them."""
    names = [name for name in raw.names if fold(name) not in RESERVED]
    return raw.find("bag") is not None or sum(bool(Feature.named(name).statistic) for name in names) > len(names) / 2


def _bagged(sources: Sequence[Source], options: TrainCommand) -> Table:
    cutting = options.cutting
    with open_sources(options.logs.events) as events:  # which are read twice, and may be pipes
        logs = replace(options.logs, events=events)
        if not (cutting.window and cutting.bag):
            with muted():
                window, bag, why = suggested_grid(sources, options.reader, logs, cutting.window, cutting.bag)
            log.info(f"Took --window {window} --bag {bag}, as {why}.")
            cutting = replace(cutting, window=window, bag=bag)
        recipe = recipe_for(cutting, options.reader)
        assert recipe is not None
        table = concat(list(bag_readings(sources, recipe, logs)))
    return replace(table, name=", ".join(source.name for source in sources))
