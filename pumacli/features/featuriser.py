"""Windows to rows of the bag table. A row depends on its window and the recipe's history before it, and no more."""

from dataclasses import dataclass

import numpy as np

from pumacli.features.angles import shortest_turn
from pumacli.features.feature import column_name
from pumacli.features.trailing import past_medians
from pumacli.table import STATUSES, Table, as_times, texts
from pumacli.windows.off import off_rows
from pumacli.windows.recipe import STATISTICS, Recipe
from pumacli.windows.recipe_format import recipe_to_json
from pumacli.windows.tally import Windows

OK, WARMUP, PARTIAL, FROZEN, MISSING_SENSOR, OFF, NO_DATA = STATUSES
FROZEN_WINDOWS, LONGEST_FLAT = 3, 256


def is_running(table: Table) -> np.ndarray:
    """A mask of the rows that are neither time off nor a gap."""
    return ~np.isin(table["status"], [OFF, NO_DATA]) if "status" in table else np.ones(len(table), dtype=bool)


def flat_runs(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """For how many windows in a row, up to and including each, a sensor has shown one value."""
    flat, index = low == high, np.arange(low.shape[-1])
    continues = np.zeros_like(flat)
    continues[..., 1:] = flat[..., 1:] & flat[..., :-1] & (low[..., 1:] == low[..., :-1])
    return np.where(flat, index + 1 - np.maximum.accumulate(np.where(continues, 0, index), axis=-1), 0)


@dataclass(frozen=True)
class Featuriser:
    """`marks` are the label columns to write, and `fleet` says whether to write `entity`.

    The status takes no notice of `retired` sensors.
    """

    recipe: Recipe
    zone: str | None
    fleet: bool
    marks: tuple[str, ...] = ("label",)
    retired: tuple[str, ...] = ()

    def table(self, entity: str, windows: Windows, skip: int = 0) -> Table:
        """The first `skip` windows are only history."""
        recipe, start = self.recipe, windows.start
        end, off = recipe.window_grid.end(start), windows.excluded
        if recipe.off:
            off = off | off_rows(recipe.off, recipe.sensors, *windows.stats[2:])
        missed = -(-(start[1:] - end[:-1]) // recipe.window)
        position = np.concatenate([[0], np.cumsum(np.minimum(missed, recipe.history) + 1)]).astype(np.int64)

        stats = np.where(off, np.nan, windows.stats)
        change = np.full_like(stats[0], np.nan)
        change[:, 1:] = np.where(missed == 0, np.diff(stats[0]), np.nan)
        angles = [i for i, sensor in enumerate(recipe.sensors) if sensor in recipe.angles]
        change[angles] = shortest_turn(change[angles])
        statistics = dict(zip(STATISTICS, [*windows.stats, change], strict=False))
        for name, own in zip(STATISTICS[len(statistics) :], [*stats, change], strict=True):
            if name in recipe.statistics:
                statistics[name] = own - past_medians(own, position, recipe.history)

        columns = {"entity": texts(entity, len(start))} if self.fleet else {}
        columns |= {"bag": as_times(recipe.bag_grid.floor(start)), "start": as_times(start), "end": as_times(end)}
        columns |= {mark: getattr(windows, mark).astype(np.float64) for mark in self.marks}
        columns |= {"readings": windows.readings.astype(np.float64), "status": self._status(windows, position, off)}
        for i, sensor in enumerate(recipe.sensors):
            columns |= {column_name(sensor, name): statistics[name][i] for name in recipe.statistics}
        return Table(columns, self.zone, recipe_to_json(recipe)).take(slice(skip, None))

    def _status(self, windows: Windows, position: np.ndarray, off: np.ndarray) -> np.ndarray:
        history = self.recipe.history
        earliest, running = np.searchsorted(position, position - history), np.concatenate([[0], np.cumsum(~off)])
        seen, seen_running = np.arange(len(windows)) - earliest, running[:-1] - running[earliest]
        usual = past_medians(np.where(off, np.nan, windows.readings)[None], position, history)[0]
        readings = windows.readings
        stats = windows.stats[:, ~np.isin(self.recipe.sensors, self.retired)] if self.retired else windows.stats
        # One sensor may rest on a value. When all do, for many readings, it is the feed that has stopped.
        still = flat_runs(*stats[2:]).min(axis=0)
        frozen = (still >= FROZEN_WINDOWS) & (np.minimum(still, history) * readings * stats.shape[1] >= 24)
        status = texts(OK, len(windows))
        # Time off is known time, or a machine that seldom runs would never be done warming up.
        status[(seen < history // 2) | (seen_running == 0)] = WARMUP
        status[(readings < usual / 2) & (not self.recipe.hold)] = PARTIAL
        status[frozen] = FROZEN
        status[np.isnan(stats[0]).any(axis=0)] = MISSING_SENSOR
        status[off] = OFF
        return status
