"""Bag tables as the input of `score`, read a piece at a time wherever their order allows it."""

from collections.abc import Iterator

import numpy as np

from pumacli.bagging.amend import amended
from pumacli.errors import NoReadingsError, PuadError
from pumacli.io.bag_tables import TableReader, join_tables, stored_recipe
from pumacli.io.files.sources import Source
from pumacli.io.formats.tables import open_table
from pumacli.io.options import ReadOptions
from pumacli.io.vocabulary import fold
from pumacli.log import muted
from pumacli.model.model import Model
from pumacli.scoring.feeds.raw import lacking_columns, reader_options
from pumacli.scoring.options import ScoreOptions
from pumacli.scoring.rows import Excerpt
from pumacli.table import Table, bag_codes, concat
from pumacli.windows.recipe import Recipe

PIECE_CELLS = 2**19


def holds_features(model: Model, sources: list[Source], given: ReadOptions) -> bool:
    for source in sources:
        try:
            with muted():
                raw = open_table(source, reader_options(model, given))
        except NoReadingsError:
            continue
        return bool(stored_recipe(raw)) or not set(map(fold, raw.names)).isdisjoint(map(fold, model.features))
    return False


def table_excerpts(model: Model, sources: list[Source], options: ScoreOptions) -> Iterator[Excerpt]:
    readers = [_reader(model, source, options.reader) for source in sources]
    own = Recipe.from_json(readers[0].recipe, sources[0].name) if readers[0].recipe else None
    rule = model.recipe.off if model.recipe and own and model.recipe.off != own.off else None
    # More time off changes the features of the windows after it, so then all are needed at once.
    at_once = bool(rule or len(options.logs.exclude))
    table = join_tables([reader.read(with_features=at_once) for reader in readers])
    if model.scaling.machines and "entity" not in table:
        raise lacking_columns(table.name, ["entity"], ())
    table = amended(table, options.logs, rule, options.reader.dayfirst)
    if at_once:
        yield Excerpt(table)
        return
    shared = [name for name in readers[0].features if all(name in reader.features for reader in readers)]
    blocks = (block.select(*shared) for reader in readers for block in reader.feature_blocks())
    yield from _with_features(table, blocks, history=int(model.flat_limits.max(initial=0)))


def _reader(model: Model, source: Source, options: ReadOptions) -> TableReader:
    raw, wanted = open_table(source, options), model.features
    if model.recipe and (stored := stored_recipe(raw)):
        theirs, mine = Recipe.from_json(stored, raw.name), model.recipe
        if theirs.grid_text() != mine.grid_text():
            raise PuadError(
                f"{raw.name} has {theirs.grid_text()}, but the model {mine.grid_text()}. Score the raw readings."
            )
        wanted = [*wanted, *theirs.features]
    reader = TableReader(raw, options, wanted)
    if missing := [name for name in model.features if name not in reader.features]:
        if model.recipe is None and "__" in missing[0] and not reader.features:
            raise PuadError(
                f"this model has no recipe, so it scores only bag tables. Run `puad bag` on {raw.name} first."
            )
        raise lacking_columns(raw.name, missing, set(raw.names) - set(model.features))
    return reader


def _cuts(table: Table) -> np.ndarray:
    """The row numbers, 0 and the end among them, at which the table parts into whole bags in time order."""
    if not table.is_in_order:
        return np.array([0, len(table)])
    codes, ends = bag_codes(table), np.arange(1, len(table) + 1)
    bag_ends = np.zeros(len(table), dtype=np.int64)
    np.maximum.at(bag_ends, codes, ends)
    return np.append(0, ends[np.maximum.accumulate(bag_ends[codes]) == ends])


def _with_features(table: Table, blocks: Iterator[Table], history: int) -> Iterator[Excerpt]:
    """`blocks` hold the features of the table's rows. Each excerpt repeats up to `history` rows of the one before."""
    cuts, waiting = _cuts(table), []
    start = done = read = 0
    for block in filter(len, blocks):
        waiting.append(block)
        read += len(block)
        cut = int(cuts[np.searchsorted(cuts, read, "right") - 1])
        if (cut - done) * len(block.columns) < PIECE_CELLS and read < len(table):
            continue
        features = concat(waiting)
        rows = table.take(slice(start, cut)).with_columns(**features.take(slice(cut - start)).columns)
        yield Excerpt(rows, done - start)
        next_start = max(cut - history, start)
        waiting, start, done = [features.take(slice(next_start - start, None))], next_start, cut
