"""Which sensors of a fleet are held against their peers, and the advice to do so."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from pumacli.core.clock.durations import DAY
from pumacli.core.clock.zones import day_of_week, offsets_at
from pumacli.core.errors import PuadError, listing
from pumacli.core.table import Table, factorize
from pumacli.expected.sensors.preprocessor import Preprocessor
from pumacli.windows.features.feature import column_name
from pumacli.windows.features.peers import FEWEST_PEERS, check_fleet, peers_column, peers_in
from pumacli.windows.recipe import Recipe
from pumacli.windows.recipe_format import recipe_of, recipe_to_json

TOGETHER = 0.7  # a correlation: the other machines then explain half of what the time of day leaves
COPIED = 0.9999  # one weather station, written beside every machine's readings


def with_peers(table: Table, is_asked: bool = False) -> Table:
    """The table with its peers' columns, if its recipe or the user asks for them.

    They are added before any rows are split off, so that each part keeps its peers.
    """
    recipe = recipe_of(table)
    if not (is_asked or (recipe and recipe.peers)):
        return table
    if recipe is None:
        raise PuadError(f"--peers travels in the recipe, and {table.name} has none. Give it the raw readings.")
    check_fleet(sum(1 for _ in table.machines()), table.name)
    table = replace(table, recipe=recipe_to_json(replace(recipe, peers=True)))
    return table.with_columns(**peers_in(table, recipe.sensors))


def comparable_sensors(preprocessor: Preprocessor, context: Collection[str]) -> list[str]:
    """Returns the judged sensors that have a level in every window: no counters, angles or slow sensors."""
    unfit = {*context, *preprocessor.counters, *preprocessor.angles}
    silences = zip(preprocessor.sensors, preprocessor.max_silence, strict=True)
    return [sensor for sensor, max_silence in silences if sensor not in unfit and not max_silence]


def explaining_peers(table: Table, preprocessor: Preprocessor, context: Collection[str]) -> dict[str, np.ndarray]:
    """Returns the peers' columns of the comparable sensors, where they hold numbers."""
    names = map(peers_column, comparable_sensors(preprocessor, context))
    return {name: table[name] for name in names if table.has_numbers(name)}


def peers_advice(table: Table, recipe: Recipe, sensors: Sequence[str]) -> str | None:
    """Returns the advice to use --peers, for a fleet without it whose machines move together in these sensors."""
    if recipe.peers or "entity" not in table:
        return None
    start = table.instants("start")
    day, time = np.divmod(start + offsets_at(start, recipe.reader.tz), DAY)
    part_of_week = 2 * (time // recipe.window) + (day_of_week(day) >= 5)
    slot = factorize(factorize(table["entity"])[1] * (part_of_week.max() + 1) + part_of_week)[1]
    window = factorize(start)[1]
    correlation = {one: _peer_correlation(table[column_name(one, "mean")], slot, window) for one in sensors}
    together = [sensor for sensor in sensors if TOGETHER < correlation[sensor] < COPIED]
    if not together:
        return None
    return (
        f"The machines move together in {listing(together, 3)}, beyond what the time of day explains. "
        "So that each is judged against the others at the same moment, train with --peers"
    )


def _peer_correlation(values: np.ndarray, slot: np.ndarray, window: np.ndarray) -> float:
    """Returns the correlation of a row's residual with the mean residual of the other rows of its `window`.

    Residuals are from the mean of the same `slot`: one machine at one time of a working day or a weekend.
    """
    has_value = ~np.isnan(values)
    values, slot, window = values[has_value], slot[has_value], window[has_value]
    own = values - np.bincount(slot, values)[slot] / np.bincount(slot)[slot]
    count = np.bincount(window)[window] - 1
    has_peers = count >= FEWEST_PEERS
    others = (np.bincount(window, own)[window] - own)[has_peers] / count[has_peers]
    own = own[has_peers]
    if not len(own) or np.allclose(own, 0, atol=1e-9 * np.abs(values).max()) or not others.any():
        return 0.0
    return float(own @ others / np.sqrt((own @ own) * (others @ others)))
