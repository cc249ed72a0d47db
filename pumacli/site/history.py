"""The statistics of all of an asset's windows, which outlive its exports."""

from dataclasses import replace
from functools import partial

import numpy as np

from pumacli.core.table import Table, padded
from pumacli.io.readings.layout import selects
from pumacli.site.assets import Asset
from pumacli.site.weeks import Weeks
from pumacli.training.peers import with_peers
from pumacli.windows.bagging.amend import completed, marked, read_marks
from pumacli.windows.features.feature import feature_names
from pumacli.windows.marks import entries_met
from pumacli.windows.recipe import Recipe
from pumacli.windows.recipe_format import recipe_of, recipe_to_json
from pumacli.windows.remarks import remarks_of, with_remarks


def is_wanted(asset: Asset, sensor: str) -> bool:
    """The history keeps a sensor that the options have come to leave out, in case they take it in again."""
    reader = asset.options.reader
    return selects(reader.columns or ("*",), sensor) and not selects(reader.drop, sensor)


def _fuller(old: Table, new: Table) -> Table:
    """An export may begin in the middle of a window, or hold only some of the sensors."""
    is_fuller = new["readings"] >= old["readings"]

    def best(name: str) -> np.ndarray:
        takes_new = np.isnan(old[name]) | (is_fuller & ~np.isnan(new[name]))
        return np.where(takes_new, new[name], old[name])

    return new.with_columns(**{name: best(name) for name in ("readings", "label", *new.features)})


class History(Weeks):
    """Each file is a bag table without the relative features. All have the same recipe and columns."""

    def __init__(self, asset: Asset) -> None:
        super().__init__(asset.folder / "history")

    def recipe(self) -> Recipe | None:
        files = self.files()
        return recipe_of(self.read_file(files[-1])) if files else None

    def ends_before(self, recipe: Recipe, time: int) -> dict[str, int] | None:
        """Each machine's last window, if the week of this time's window has been removed."""
        if self.files(int(recipe.window_grid.floor(np.array([time]))[0])) or not (table := self.read()):
            return None
        return {machine: int(table.instants("start")[rows[-1]]) for machine, rows in table.machines()}

    def take_in(self, table: Table, overwrites: bool) -> np.ndarray:
        """Returns a mask of the rows that were news. The table has all sensors that were ever read."""
        files = self.files()
        if files and self.read_file(files[-1]).recipe != table.recipe:
            for path in files:  # the last one last, so that a killed run begins again
                week = padded([table.take(slice(0)), self.read_file(path)])[1]
                self.write_file(path, replace(week, recipe=table.recipe))
        return (self.add if overwrites else partial(self.add, combine=_fuller))(table)


def training_table(asset: Asset, windows: Table) -> Table:
    """The bag table that `train` would make of the readings behind these `windows`, with the asset's logs."""
    stored, cutting = recipe_of(windows), asset.options.cutting
    assert stored is not None
    sensors = tuple(sensor for sensor in stored.sensors if is_wanted(asset, sensor))
    recipe = replace(stored, sensors=sensors, off=cutting.off, peers=cutting.peers)
    windows = windows.select("entity", "start", "label", "readings", *feature_names(recipe))
    table = completed(replace(windows, recipe=recipe_to_json(recipe)))
    marks = read_marks(table, asset.logs(), asset.options.reader)
    table = marked(table, marks)
    if marks.events and (recipe := recipe_of(table) or recipe):
        starts = {machine: table.instants("start")[rows] for machine, rows in table.machines()}
        remarks = remarks_of(marks.events, entries_met(marks.events, starts, recipe.bag_grid))
        table = replace(table, recipe=recipe_to_json(with_remarks(recipe, remarks)))
    return with_peers(table)
