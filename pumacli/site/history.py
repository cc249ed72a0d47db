"""The statistics of all of an asset's windows, which outlive its exports."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pumacli.core.clock.intervals import OPEN_END, Intervals
from pumacli.core.log import log
from pumacli.core.table import Table, concat, padded
from pumacli.core.timeline import NEVER
from pumacli.expected.sensors.limits import rule_fits
from pumacli.io.vocabulary import matches_any
from pumacli.site.assets import Asset
from pumacli.site.weeks import Weeks
from pumacli.training.options import TrainOptions
from pumacli.training.peers import with_peers
from pumacli.windows.bagging.amend import completed, marked, read_marks, windows_of
from pumacli.windows.features.feature import feature_names, sensors_of
from pumacli.windows.features.featuriser import Featuriser
from pumacli.windows.marks import entries_met
from pumacli.windows.recipe import Recipe
from pumacli.windows.recipe_format import recipe_of, recipe_to_json
from pumacli.windows.remarks import remarks_of, with_remarks
from pumacli.windows.tally import Windows


def is_wanted(asset: Asset, sensor: str) -> bool:
    """Returns whether the options select this sensor. The history keeps one that they drop, in case it returns."""
    reader = asset.options.reader
    return matches_any(reader.columns or ("*",), sensor) and not matches_any(reader.drop, sensor)


class History(Weeks):
    """An asset's windows. Each file is a bag table without the relative features, with one recipe and columns."""

    def __init__(self, asset: Asset) -> None:
        super().__init__(asset.folder / "history")

    def recipe(self) -> Recipe | None:
        files = self.files()
        return recipe_of(self.read_file(files[-1])) if files else None

    def windows(self, recipe: Recipe, since: int = NEVER) -> dict[str, Windows]:
        """Returns each machine's windows, with the sensors of this recipe."""
        table = self.read(since)
        stored = recipe_of(table) if table else None
        if table is None or stored is None:
            return {}
        own = {entity: windows_of(table, stored, rows) for entity, rows in table.machines()}
        return {entity: windows.for_sensors(recipe.sensors, own=stored.sensors) for entity, windows in own.items()}

    def take_in(
        self, windows: Mapping[str, Windows], since: Mapping[str, int], recipe: Recipe, zone: str | None
    ) -> None:
        """Replaces all that each machine has from its time in `since` on with its `windows`."""
        featuriser = Featuriser(recipe, zone, fleet=bool(recipe.reader.entity))
        pieces = [featuriser.table("", Windows.blank(len(recipe.sensors), 1)).take(slice(0))]
        for entity, first in since.items():
            own = windows[entity].take(windows[entity].start >= first)
            if len(own):
                pieces.append(featuriser.table(entity, own))
        table = concat(pieces)
        table = replace(table, columns={name: column for name, column in table.columns.items() if name != "status"})
        files = self.files()
        if files and self.read_file(files[-1]).recipe != table.recipe:
            for path in files:
                _, week = padded([table.take(slice(0)), self.read_file(path)])
                self.changed[path] = replace(week, recipe=table.recipe)
        if since:
            firsts = np.array(list(since.values()))
            self.put(table, Intervals(firsts, np.full(len(since), OPEN_END), np.array(list(since), dtype=object)))


def training_table(asset: Asset, windows: Table) -> Table:
    """Returns the bag table that `train` would make of the readings behind these `windows` and the asset's logs."""
    stored, windowing = recipe_of(windows), asset.options.windowing
    assert stored is not None
    sensors = tuple(sensor for sensor in stored.sensors if is_wanted(asset, sensor))
    recipe = replace(stored, sensors=sensors, off=windowing.off, peers=windowing.peers)
    windows = windows.select("entity", "start", "label", "readings", *feature_names(recipe))
    table = completed(replace(windows, recipe=recipe_to_json(recipe)))
    marks = read_marks(table, asset.logs(), asset.options.reader)
    table = marked(table, marks)
    if marks.events:
        recipe = recipe_of(table) or recipe
        starts = {machine: table.instants("start")[rows] for machine, rows in table.machines()}
        remarks = remarks_of(marks.events, entries_met(marks.events, starts, recipe.bag_grid))
        table = replace(table, recipe=recipe_to_json(with_remarks(recipe, remarks)))
    return with_peers(table)


def training_options(asset: Asset, table: Table) -> TrainOptions:
    """Returns the asset's options, without the site's limits on sensors that it lacks."""
    options, sensors = asset.options.training, sensors_of(table.features)
    unfit = [rule for rule in asset.site_limits if not rule_fits(rule, sensors)]
    for rule in unfit:
        log.warning(f'the limit "{rule}" names a sensor that this asset lacks, and is not watched here.')
    return replace(options, limit=tuple(rule for rule in options.limit if rule not in unfit))
