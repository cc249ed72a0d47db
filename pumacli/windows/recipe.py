"""Everything needed to turn raw readings into the same features again."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pumacli.core.clock.durations import format_duration, parse_duration
from pumacli.core.clock.zones import zone_name
from pumacli.core.errors import PuadError, UsageError
from pumacli.io import vocabulary
from pumacli.io.options import Conventions, ReadOptions
from pumacli.io.vocabulary import matches_any
from pumacli.windows.grid import Grid
from pumacli.windows.off import parse_rule
from pumacli.windows.statistics import STATISTICS

HISTORY_BAGS = 2
MOST_WINDOWS_IN_A_BAG = 100_000


class Remark(NamedTuple):
    """One entry of a fault log, with any remark as its `text`.

    An `entity` of "" means every machine, and `end` may be `OPEN_END`.
    """

    entity: str
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Recipe:
    """Lengths are in microseconds. `units` has those that the export wrote into its cells.

    Each sensor gets a feature for each of `statistics`. The relative ones look `history` windows back.
    Until the `sensors` are known, `angles` and `counters` are patterns.
    """

    window: int
    bag: int
    offset: int = 0
    sensors: tuple[str, ...] = ()
    units: dict[str, str] = field(default_factory=dict)
    off: str | None = None
    reader: ReadOptions = field(default_factory=ReadOptions)
    habits: Conventions = field(default_factory=Conventions)  # named as in stored recipes
    statistics: tuple[str, ...] = field(default_factory=lambda: tuple(STATISTICS))
    history: int = 0  # 0 takes the default
    angles: tuple[str, ...] = ()
    detects_angles: bool = True
    counters: tuple[str, ...] | None = None  # None leaves them to be detected
    remarks: tuple[Remark, ...] = ()
    peers: bool = False  # whether each machine is judged against the others

    def __post_init__(self) -> None:
        if self.window <= 0 or self.bag <= 0:
            raise UsageError("--window and --bag must be longer than nothing.")
        window, bag = format_duration(self.window), format_duration(self.bag)
        if self.window > self.bag:
            raise PuadError(
                f"the window ({window}) is longer than the bag ({bag}). Shorten --window or lengthen --bag."
            )
        if self.bag > MOST_WINDOWS_IN_A_BAG * self.window:
            raise PuadError(
                f"a bag of {bag} holds over {MOST_WINDOWS_IN_A_BAG:,} windows of {window}. Lengthen --window."
            )
        if not self.history:
            object.__setattr__(self, "history", HISTORY_BAGS * self.bag // self.window)
        if self.off is not None:
            parse_rule(self.off)

    @classmethod
    def from_flags(
        cls, window: str, bag: str | int, offset: str | None, off: str | None, reader: ReadOptions
    ) -> "Recipe":
        length = parse_duration(window, "--window")
        bag_length = int(bag) * length if str(bag).strip().isdecimal() else parse_duration(str(bag), "--bag")
        shift = parse_duration(offset.lstrip("+-"), "--offset") if offset else 0
        if offset and offset.startswith("-"):
            shift = -shift
        reader = replace(reader, tz=reader.tz and zone_name(reader.tz))
        return cls(length, bag_length, offset=shift, off=off, reader=reader)

    @property
    def window_grid(self) -> Grid:
        return Grid(self.window, self.offset, self.reader.tz)

    @property
    def bag_grid(self) -> Grid:
        return Grid(self.bag, self.offset, self.reader.tz)

    @property
    def hold(self) -> int:
        return parse_duration(self.reader.hold, "--hold") if self.reader.hold else 0

    @property
    def lacks_relative_features(self) -> bool:
        """Whether it has none, as in a site's history, to save space. They can be made from the others."""
        return not any(STATISTICS[name].is_relative for name in self.statistics)

    def may_be_angle(self, sensor: str) -> bool:
        if self.sensors:
            return sensor in self.angles
        return matches_any(self.angles, sensor) or (self.detects_angles and vocabulary.is_direction(sensor))

    def grid_text(self) -> str:
        moved = f", offset {'-' if self.offset < 0 else ''}{format_duration(abs(self.offset))}" if self.offset else ""
        zone = f", {self.reader.tz}" if self.reader.tz else ""
        return f"{format_duration(self.window)} windows in {format_duration(self.bag)} bags{moved}{zone}"
