"""Bag tables, read and arranged for training."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from pumacli.core.clock.durations import DAY
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import PuadError, counted, listing
from pumacli.core.log import log
from pumacli.core.scratch import in_turn
from pumacli.core.table import ASKED, HEALTHY, MARKS, Table, in_bag_order
from pumacli.core.timeline import Timeline
from pumacli.expected.series import LONGEST_DISMISSAL
from pumacli.io.bag_tables import TableReader, join_tables
from pumacli.io.files.sources import Input, open_sources
from pumacli.io.formats.tables import open_table
from pumacli.io.options import ReadOptions
from pumacli.io.vocabulary import fold
from pumacli.training.folds import number_episodes
from pumacli.windows.bagging.amend import completed
from pumacli.windows.features.feature import Feature, feature_names, sensors_of
from pumacli.windows.features.featuriser import is_running
from pumacli.windows.off import parse_rule
from pumacli.windows.recipe import Recipe
from pumacli.windows.recipe_format import recipe_from_json, recipe_of, recipe_to_json
from pumacli.windows.remarks import with_remarks


def read_tables(inputs: Sequence[Input], options: ReadOptions | None = None) -> Table:
    options = options or ReadOptions()
    with open_sources(inputs) as sources:
        tables = [TableReader(open_table(source, options), options).read() for source in sources]
    recipes = [(recipe_from_json(table.recipe, table.name), table.name) for table in tables if table.recipe]
    grids = {recipe.grid_text(): name for recipe, name in recipes}
    if len(grids) > 1:
        shown = "; ".join(f"{name} has {grid}" for grid, name in grids.items())
        raise PuadError(f"the tables were bagged differently: {shown}. Bag them with the same options.")
    for (one, name), (other, other_name) in combinations(recipes, 2):
        one.habits.check_switches_against(other.habits, f"{name} and {other_name}")
    joined = completed(join_tables(tables))
    if not (joined.recipe and recipes[1:]):
        return joined
    first = replace(recipe_from_json(joined.recipe, joined.name), peers=any(recipe.peers for recipe, _ in recipes))
    more = [remark for recipe, _ in recipes[1:] for remark in recipe.remarks]
    return replace(joined, recipe=recipe_to_json(with_remarks(first, more) if more else first))


@dataclass(frozen=True)
class Dataset:
    """The rows of a table that can be learned from, bag by bag, in time order for each machine. It holds no truth.

    `rows` are their row numbers in the table that they came from.
    """

    table: Table
    rows: np.ndarray
    offsets: np.ndarray
    flagged: np.ndarray
    episode: np.ndarray
    features: list[str]
    recipe: Recipe | None

    @classmethod
    def from_arrays(cls, x: np.ndarray, features: list[str], offsets: np.ndarray, flagged: np.ndarray) -> "Dataset":
        """Makes a dataset of independent bags. `x` is (rows, features), and `flagged` has an entry for each bag."""
        table = Table(dict(zip(features, x.T, strict=True)))
        episode = number_episodes(flagged, follows_previous(table, offsets))
        return cls(table, np.arange(len(x)), offsets, flagged, episode, features, recipe=None)

    @property
    def flagged_rows(self) -> np.ndarray:
        return np.repeat(self.flagged, np.diff(self.offsets))

    @property
    def answer(self) -> np.ndarray:
        """For each bag, the number of the stretch that a person has called a fault or healthy, or -1.

        A long healthy stretch is no answer: it says nothing of any one monitor.
        """
        firsts, follows = self.offsets[:-1], follows_previous(self.table, self.offsets)
        asked, healthy = (np.logical_or.reduceat(self.table.marked(name), firsts) for name in (ASKED, HEALTHY))
        yes = number_episodes(asked & self.flagged, follows)
        no = number_episodes(healthy & ~self.flagged & self.is_series, follows)
        is_brief = np.bincount(no + 1)[no + 1] <= LONGEST_DISMISSAL
        return np.where((no >= 0) & is_brief, yes.max() + 1 + no, yes)

    @property
    def is_series(self) -> bool:
        return "start" in self.table

    @property
    def period(self) -> str | None:
        """The time that a series covers, in words."""
        if not self.is_series:
            return None
        first = show_time(self.table.instants("start").min(), self.table.zone)
        last = show_time(self.table.instants("end").max(), self.table.zone)
        return f"{first} to {last}"


def arrange(table: Table) -> Dataset:
    """Returns the table's running rows in the order of their bags. Raises if there is too little to learn from."""
    recipe = recipe_of(table)
    if recipe is None and "label" not in table:
        raise PuadError(
            f'{table.name} has no "label" column. If it holds raw readings, run `puad bag` first; '
            "otherwise add the column, with 1 for flagged rows and 0 for the rest."
        )
    features, recipe = _usable_features(table, recipe)
    usable = is_running(table)
    if (count := int(usable.sum())) < 4:
        raise PuadError(f"{table.name} has {counted(count, 'usable row')}, too few to learn from. Give it more data.")
    kept = table.select("entity", "bag", "start", "end", "label", *MARKS, "readings", *table.features, *table.peers)
    rows, offsets = in_bag_order(table, usable)
    if not np.array_equal(rows, np.arange(len(table))):  # spares a copy of a table that is in order
        kept = kept.take(rows)
    flagged = _flagged_bags(kept, offsets)
    episode = number_episodes(flagged, follows_previous(kept, offsets))
    return Dataset(kept, rows, offsets, flagged, episode, features, recipe)


def _flagged_bags(table: Table, offsets: np.ndarray) -> np.ndarray:
    label = table.marked("label")
    flagged = np.logical_or.reduceat(label, offsets[:-1])
    wholly_flagged = np.logical_and.reduceat(label, offsets[:-1])
    if mixed := int((flagged & ~wholly_flagged).sum()):
        log.info(f"{counted(mixed, 'bag')} with both labels taken as flagged: a label speaks for its whole bag.")
    return flagged


def follows_previous(table: Table, offsets: np.ndarray) -> np.ndarray:
    """Whether each bag is the next of the same machine in a series. A gap in the readings ends no fault."""
    if "start" not in table:
        return np.zeros(len(offsets) - 1, dtype=bool)
    return np.diff(Timeline.of(table).machine[offsets[:-1]], prepend=-1) == 0


def _usable_features(table: Table, recipe: Recipe | None) -> tuple[list[str], Recipe | None]:
    """Returns the features, sorted so that the order of columns changes nothing, and the recipe if it made them all."""
    features = [name for name in table.features if recipe or not np.isnan(table[name]).all()]
    if not features:
        raise PuadError(f"{table.name} has no numeric feature column. Check its delimiter and decimal mark.")
    if recipe and (foreign := sorted(set(features) - set(feature_names(recipe)))):
        log.warning(
            f"{listing(foreign, 3)} did not come from `puad bag`, so this model will score tables, not raw readings."
        )
        recipe = None
    sensors = set(sensors_of(features))
    moving = (name for name in in_turn(features) if np.fmax.reduce(table[name]) > np.fmin.reduce(table[name]))
    moves = set(sensors_of(moving))
    if not moves:
        raise PuadError(f"no feature of {table.name} ever changes, so there is nothing to learn. Check the export.")
    if still := sorted(sensors - moves):
        log.info(f"{listing(still)} never changed in training: constant, so any later movement will stand out.")
    return sorted(features), _narrowed(recipe, sensors) if recipe else None


def _narrowed(recipe: Recipe, sensors: set[str]) -> Recipe:
    """The recipe with only these sensors, and those that its off rule reads."""
    clauses = parse_rule(recipe.off) if recipe.off else []
    in_rule = {condition.sensor for clause in clauses for condition in clause}
    needed = {fold(sensor) for sensor in sensors | in_rule}
    return replace(recipe, sensors=tuple(sorted(sensor for sensor in recipe.sensors if fold(sensor) in needed)))


def data_id(table: Table) -> str:
    """Returns a name for an asset's data that stays the same as its history grows.

    It is a digest of each sensor's highest reading on the first day, which no window or bag changes. Scores and alerts
    go by their highest probability.
    """
    if "start" in table and len(table):
        days = table.instants("start") // DAY
        table = table.take(days == days.min())
    names = [name for name in table.features if Feature.named(name).statistic in ("max", "")]
    names += [name for name in ("instance_prob", "bag_prob") if name in table]
    highest = {name: np.fmax.reduce(table[name], initial=-np.inf) for name in sorted(names or table.features)}
    known = [f"{name} {value:.6g}" for name, value in highest.items() if value > -np.inf]
    return hashlib.sha256(repr(known).encode()).hexdigest()[:12]
