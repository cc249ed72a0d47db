"""Bag tables as the input of `score`, read a batch at a time wherever their order allows it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise, starmap

import numpy as np

from pumacli.core.errors import NoReadingsError, PuadError, UsageError, listing
from pumacli.core.log import muted
from pumacli.core.parallel import Mapper
from pumacli.core.table import Table, as_slice, bag_codes, concat
from pumacli.core.timeline import NEVER
from pumacli.io.bag_tables import TableReader, join_tables, stored_recipe
from pumacli.io.files.sources import Source
from pumacli.io.formats.tables import open_table
from pumacli.io.options import ReadOptions
from pumacli.io.renames import Renames
from pumacli.io.vocabulary import fold
from pumacli.model.model import Model
from pumacli.scoring.announcer import Output
from pumacli.scoring.feeds.raw import lacking_columns, reader_options
from pumacli.scoring.rows import batch_length
from pumacli.scoring.session import Session
from pumacli.scoring.step import Batch, Step, warn_of_unseen_machines
from pumacli.windows.bagging.amend import completed, marked, read_marks
from pumacli.windows.features.feature import Feature, column_name, feature_names
from pumacli.windows.features.history import carry, history_needed
from pumacli.windows.features.peers import peers_in
from pumacli.windows.recipe import Recipe
from pumacli.windows.recipe_format import recipe_from_json

BATCH_CELLS = 2**19

# Whole bags of a table, and how many rows of history stand before them.
Piece = tuple[Table, int]


def holds_features(model: Model, sources: list[Source], given: ReadOptions) -> bool:
    """Returns whether the first source that has any rows is a bag table."""
    # A tag may be called like a feature, but only a bag table has all the features of some sensor.
    features: dict[str, set[str]] = {}
    for name in model.features:
        features.setdefault(Feature.named(name).sensor, set()).add(fold(name))
    tags = set(map(fold, model.recipe.sensors if model.recipe else ()))
    for source in sources:
        try:
            with muted():
                raw = open_table(source, reader_options(model, given), is_feed=True)  # its reader judges damage
        except NoReadingsError:
            continue
        names = set(map(fold, raw.names))
        return bool(stored_recipe(raw)) or any(own <= names and not own <= tags for own in features.values())
    return False


def score_tables(session: Session, sources: list[Source], mapper: Mapper) -> Iterator[Output]:
    table, pieces = _pieces(session, sources)
    shows_gaps = bool("start" in table and table.recipe and session.model.recipe and table.is_in_order)
    keep = session.options.keep
    if not keep:
        return score_pieces(session, table, pieces, mapper, shows_gaps)
    with muted():
        readers = (_reader(session.model, source, session.options.reader, excludes=False) for source in sources)
        kept = concat([reader.read_unparsed(keep) for reader in readers])
    return _with_kept(score_pieces(session, table, pieces, mapper, shows_gaps=False), kept, table)


def _with_kept(outputs: Iterator[Output], kept: Table, table: Table) -> Iterator[Output]:
    """Adds the `kept` columns to the rows of the windows, which come in the order of their `table`."""
    done = 0
    for level, rows in outputs:
        if level == "instance":
            if taken := [name for name in kept.columns if name in rows and name not in table]:
                raise UsageError(f"--keep names {listing(taken)}, which the scores have too. Rename it in the table.")
            own = kept.take(slice(done, done + len(rows)))
            done += len(rows)
            rows = replace(rows, columns=rows.columns | {name: own[name] for name in own.columns if name not in rows})
        yield level, rows


def score_pieces(
    session: Session, table: Table, pieces: Iterator[Piece], mapper: Mapper, shows_gaps: bool
) -> Iterator[Output]:
    """Yields the rows of each level. The `table` may lack the features that its `pieces` have."""
    model, options, state = session.model, session.options, session.state
    has_times, state.zone = "start" in table, table.zone
    if not has_times and (options.level == "alert" or options.max_age):
        raise PuadError(f"{table.name} has no start and end columns, which --level alert and --max-age need.")
    for entity, rows in table.machines():
        newest = int(table.instants("end")[rows].max(initial=NEVER)) if has_times else NEVER
        state.machine(entity).recent.newest = newest
    warn_of_unseen_machines(model, state.machines)

    def batch(rows: Table, history: int) -> Batch:
        rows = rows.with_columns(**dict.fromkeys(_retired_columns(model), np.full(len(rows), np.nan)))
        new = rows.take(slice(history, None))
        if model.limits and has_times:
            for entity, own in new.machines():
                session.engine.limits.watch_table(state.machines[entity].watched, new.take(as_slice(own)))
        return Batch(partial(replace, rows), history)

    step = Step(session, "entity" in table, shows_gaps)
    yield from step.run(starmap(batch, pieces), lambda _: None, mapper)
    if has_times:
        yield "alert", session.describer.rows([], step.fleet)


def _pieces(session: Session, sources: list[Source]) -> tuple[Table, Iterator[Piece]]:
    """Returns the table, which may lack its features, and its pieces. There are several only if it is in order."""
    model, options = session.model, session.options
    readers = [_reader(model, source, options.reader, len(options.logs.exclude) > 0) for source in sources]
    own = recipe_from_json(readers[0].recipe, sources[0].name) if readers[0].recipe else None
    rule = _new_off_rule(model, own)
    # More time off changes the features of the windows after it, so then all are needed at once.
    at_once = bool(rule or len(options.logs.exclude) or (own and own.lacks_relative_features))
    table = completed(join_tables([reader.read(with_features=at_once) for reader in readers]))
    if model.machines and "entity" not in table:
        raise lacking_columns(table.name, ["entity"], ())
    session.marks = read_marks(table, options.logs, options.reader)
    table = marked(table, session.marks, rule)
    if model.peers:
        whole = table if at_once else table.with_columns(**_levels(model, sources, options.reader).columns)
        table = table.with_columns(**peers_in(whole, model.peers))
    return table, iter([(table, 0)]) if at_once else _streamed(table, readers, model)


def _levels(model: Model, sources: list[Source], options: ReadOptions) -> Table:
    """Returns the means of the sensors that have peers, from a pass of their own: a batch holds few machines."""
    names = [column_name(sensor, "mean") for sensor in model.peers]
    with muted():
        readers = (_reader(model, source, options, excludes=False) for source in sources)
        return concat([block.select(*names) for reader in readers for block in reader.feature_blocks()])


def _new_off_rule(model: Model, own: Recipe | None) -> str | None:
    """Returns the model's rule for time off, if a table with its `own` recipe was made without it."""
    return model.recipe.off if model.recipe and own and model.recipe.off != own.off else None


def _streamed(table: Table, readers: list[TableReader], model: Model) -> Iterator[Piece]:
    shared = [name for name in readers[0].features if all(name in reader.features for reader in readers)]
    blocks = (block.select(*shared) for reader in readers for block in reader.feature_blocks())
    history = None
    for rows in _with_features(table, blocks):
        joined, history = carry(history, rows, history_needed(None, model.history))
        yield joined, len(joined) - len(rows)


def _reader(model: Model, source: Source, options: ReadOptions, excludes: bool) -> TableReader:
    raw, wanted, renames = open_table(source, options), model.columns, Renames(options.rename)
    if options.rename:
        for column, feature in enumerate(map(Feature.named, raw.names)):
            sensor = renames(feature.sensor)
            raw.names[column] = column_name(sensor, feature.statistic) if feature.statistic else sensor
    needed = model.columns
    if model.recipe and (stored := stored_recipe(raw)):
        theirs, mine = recipe_from_json(stored, raw.name), model.recipe
        if theirs.grid_text() != mine.grid_text():
            raise PuadError(
                f"{raw.name} has {theirs.grid_text()}, but the model {mine.grid_text()}. Score the raw readings."
            )
        theirs.habits.check_switches_against(mine.habits, f"{raw.name} and the model")
        needs_all = excludes or bool(_new_off_rule(model, theirs))  # features are then made anew
        levels = [name for name in feature_names(theirs) if needs_all or Feature.named(name).is_absolute_level]
        wanted = [*wanted, *levels]
        if theirs.lacks_relative_features:
            wanted, needed = feature_names(theirs), [column_name(sensor, "mean") for sensor in model.sensors]
    retired = _retired_columns(model)
    reader = TableReader(raw, options, [name for name in wanted if name not in retired])
    if missing := [name for name in needed if name not in reader.features and name not in retired]:
        if model.recipe is None and "__" in missing[0] and not reader.features:
            raise PuadError(
                f"this model has no recipe, so it scores only bag tables. Run `puad bag` on {raw.name} first."
            )
        raise lacking_columns(raw.name, missing, set(raw.names) - set(model.columns))
    return reader


def _retired_columns(model: Model) -> set[str]:
    names = [*model.columns, *(feature_names(model.recipe) if model.recipe else ())]
    return {name for name in names if Feature.named(name).sensor in model.retired}


def _cuts(table: Table) -> np.ndarray:
    """Returns the row numbers, 0 and the end among them, at which the table parts into whole bags in time order."""
    if not table.is_in_order:
        return np.array([0, len(table)])
    codes, ends = bag_codes(table), np.arange(1, len(table) + 1)
    bag_ends = np.zeros(len(table), dtype=np.int64)
    np.maximum.at(bag_ends, codes, ends)
    return np.append(0, ends[np.maximum.accumulate(bag_ends[codes]) == ends])


def pieces_of(model: Model, table: Table) -> Iterator[Piece]:
    """Yields a table in memory some whole bags at a time, since a window has far more inputs than features."""
    cuts, needed = _cuts(table), history_needed(None, model.history)
    length = max(batch_length(model, needed), BATCH_CELLS // len(model.inputs), 1)
    _, firsts = np.unique(cuts[:-1] // length, return_index=True)
    for start, end in pairwise([*cuts[firsts], len(table)]):
        yield table.take(slice(max(start - needed, 0), end)), min(start, needed)


def _with_features(table: Table, blocks: Iterator[Table]) -> Iterator[Table]:
    """Yields the table's rows, some whole bags at a time, joined with their features, which `blocks` hold."""
    cuts, waiting = _cuts(table), []
    done = read = 0
    for block in filter(len, blocks):
        waiting.append(block)
        read += len(block)
        cut = int(cuts[np.searchsorted(cuts, read, "right") - 1])
        if (cut - done) * len(block.columns) < BATCH_CELLS and read < len(table):
            continue
        features = concat(waiting)
        yield table.take(slice(done, cut)).with_columns(**features.take(slice(cut - done)).columns)
        waiting = [features.take(slice(cut - done, None))]
        done = cut
