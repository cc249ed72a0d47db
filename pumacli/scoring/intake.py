"""The one way in for readings that go on from earlier ones: a delivery is laid over them, and gives the windows."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pumacli.core.clock.durations import DAY
from pumacli.core.clock.zones import now_on_clock, show_time
from pumacli.core.errors import PuadError, counted
from pumacli.core.log import log
from pumacli.core.timeline import NEVER
from pumacli.io.readings.bad_timestamps import NO_LIMIT, BadTimestampFilter
from pumacli.io.readings.chunks import Chunk
from pumacli.io.readings.stream import Readings
from pumacli.scoring.state import State
from pumacli.windows.crossings import Crossings
from pumacli.windows.recent import Merge, RecentReadings
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import Tally, Windows

MOST_KEPT_CELLS = 2**20  # of all machines' recent readings together


class Intake:
    """One delivery. `read` leaves the `state` as it is, and `take` then moves each machine of `merges` on.

    `changed_from` has, for each machine with news, the start of its first window that is new, changed or gone.
    """

    def __init__(self, state: State, recipe: Recipe, crossings: Crossings) -> None:
        self.state, self.recipe, self.crossings = state, recipe, crossings
        self.merges: dict[str, Merge] = {}
        self.kept: dict[str, RecentReadings] = {}
        self.changed_from: dict[str, int] = {}
        self.has_news = False

    def read(
        self,
        readings: Readings,
        chunks: Callable[[], Iterable[Chunk]],
        tally: Tally,
        real_time: int | None,
        is_last: bool,
    ) -> None:
        """Fills the `tally`. `real_time` is any that is known to be right. Unless it `is_last`, a lone row waits."""
        newest = {name: one.recent.newest for name, one in self.state.machines.items() if one.recent.newest > NEVER}
        lone_leap = NO_LIMIT if is_last else max(self.recipe.bag, DAY)
        known_time = max(newest.values(), default=real_time)
        time_filter = BadTimestampFilter(2 * self.recipe.window, newest, known_time, lone_leap)

        def merged() -> Iterator[Chunk]:
            readings.summary.read_until = dict(newest)
            return self._merged(chunks(), lambda: now_on_clock(readings.zone or self.state.zone))

        readings.consume(
            lambda ordered: tally.fill(self.crossings.noting(ordered)), time_filter, merged, sort=bool(newest)
        )
        if newest and readings.summary.files and (readings.zone is None) != (self.state.zone is None):
            raise PuadError(
                f"{readings.summary.files[0].file} and the readings before it differ in having a time zone. "
                "Export them alike, or give --tz."
            )
        readings.summary.repeats.merged += sum(merge.repeats.total() for merge in self.merges.values())
        readings.report_repeats(overlap_is_usual=True)
        self._warn_of_replaced_values(newest)
        for entity, merge in self.merges.items():
            if merge.wrong_from is not None:
                first = show_time(merge.wrong_from, readings.zone)
                log.warning(f"left out the readings from {first} on, in the future, since their clock has gone back.")
            believed = tally.newest.get(entity, newest.get(entity, NEVER))
            # Rows that leap ahead wait for those that would bear them out, until a later delivery goes on before them.
            too_late = NO_LIMIT
            if believed > newest.get(entity, NEVER):
                too_late = max(time_filter.too_late.get(entity, NO_LIMIT), merge.delivered.last + 1)
            self.kept[entity] = merge.kept(believed, (time_filter.earliest, too_late), self._most_cells)

    @property
    def _most_cells(self) -> int:
        return MOST_KEPT_CELLS // len(self.state.machines.keys() | self.merges.keys())

    def _merged(self, chunks: Iterable[Chunk], now: Callable[[], int]) -> Iterator[Chunk]:
        """Yields the delivered chunks, each laid over its machine's recent readings."""

        def merge_of(entity: str) -> Merge:
            machine = self.state.machines.get(entity)
            return Merge(entity, machine.recent if machine else RecentReadings(), self.recipe.window_grid)

        self.merges = {
            entity: merge_of(entity) for entity, one in self.state.machines.items() if one.lacks_last_windows
        }
        for merge in self.merges.values():
            merge.first = merge.exact_from
        for chunk in chunks:
            if chunk.entity not in self.merges:
                self.merges[chunk.entity] = merge_of(chunk.entity)
            yield from self.merges[chunk.entity].add(chunk, self._most_cells)
        for merge in self.merges.values():
            yield from merge.rest(now())

    def _warn_of_replaced_values(self, newest: dict[str, int]) -> None:
        """Warns of readings that came again with other values."""
        # Not in the newest window, since a historian may export its last mean before that is complete.
        times = np.zeros(0, dtype=np.int64)
        for entity, merge in self.merges.items():
            own = np.concatenate([times[:0], *merge.differing])
            is_past = own < self.recipe.window_grid.start_of(newest[entity]) if entity in newest else slice(None)
            times = np.union1d(times, own[is_past])
        if len(times):
            clocks = "" if self.state.zone else " If the clocks went back then, begin anew with --tz."
            log.warning(
                f"the readings of {counted(len(times), 'time')} came again with other values, which replace the "
                f"earlier ones; the first is {show_time(times[0], self.state.zone)}. "
                f"If they are another machine's, give --entity.{clocks}"
            )

    def take(self, entity: str, changed: np.ndarray, starts: np.ndarray) -> None:
        """Moves a machine on, by the `starts` of all windows that were made, and of those that `changed`."""
        machine, merge = self.state.machine(entity), self.merges.get(entity)
        self.has_news |= bool(len(changed)) or self.kept[entity].last_row > machine.recent.last_row
        grid = self.recipe.window_grid
        awaited_from, machine.recent = grid.start_of(machine.recent.newest), self.kept[entity]
        if merge and merge.wrong_from is not None:  # the true windows of that time are yet to come out
            machine.written = machine.written[:, machine.written[0] < grid.start_of(merge.wrong_from)]
            machine.bags_until = min(machine.bags_until, self.recipe.bag_grid.start_of(machine.recent.newest))
        if merge and merge.delivered.file_starts:
            machine.deliveries.blank_until = merge.delivered.last_blank
            if self.recipe.hold:
                machine.deliveries.note_files(map(grid.start_of, merge.delivered.file_starts.values()))
        if len(changed):
            self.changed_from[entity], machine.is_retired = int(changed[0]), False
            machine.changed = np.union1d(machine.changed, changed[changed < machine.scored_until])
            machine.deliveries.note(starts[starts >= changed[0]], awaited_from)

    def revise(self, entity: str, known: Windows, made: Windows, overwrites: bool = False) -> Windows:
        """Takes the windows that were `made`, and returns the `known` ones with their changes."""
        windows, changed = self.merges[entity].revised(known, made, overwrites)
        self.take(entity, changed, windows.start)
        return windows

    @property
    def absent(self) -> set[str]:
        """The state's sensors of which the delivery had no column, and no row."""
        delivered = (sensors for merge in self.merges.values() for sensors in merge.delivered.file_sensors.values())
        return set(self.state.sensors).difference(*delivered)

    def finish(self) -> None:
        self.state.bag = self.recipe.bag
        if self.state.first_newest == NEVER:
            self.state.first_newest = self.state.newest
