"""Everything needed to turn raw readings into the same features again."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from pumacli.clock.durations import format_duration, parse_duration
from pumacli.clock.zones import zone_name
from pumacli.errors import PuadError, UsageError
from pumacli.io.options import Conventions, ReadOptions
from pumacli.windows.grid import Grid
from pumacli.windows.off import parse_rule

FORMAT = 1
BASE = ("mean", "std", "min", "max")
LEVELS = ("mean", "min", "max")  # those that move with a sensor's level
STATISTICS = (*BASE, "change", *(f"{name}_rel" for name in (*BASE, "change")))
MOST_WINDOWS_IN_A_BAG = 100_000


@dataclass(frozen=True)
class Recipe:
    """Lengths are in microseconds. `units` has those that the export wrote into its cells."""

    window: int
    bag: int
    offset: int = 0
    sensors: tuple[str, ...] = ()
    units: dict[str, str] = field(default_factory=dict)
    off: str | None = None
    reader: ReadOptions = field(default_factory=ReadOptions)
    habits: Conventions = field(default_factory=Conventions)  # named as in stored recipes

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
        if self.off is not None:
            parse_rule(self.off)

    @classmethod
    def from_flags(
        cls, window: str, bag: str | int, offset: str | None, off: str | None, reader: ReadOptions
    ) -> "Recipe":
        length = parse_duration(window, "--window")
        bag_length = int(bag) * length if str(bag).strip().isdecimal() else parse_duration(str(bag), "--bag")
        shift = parse_duration(offset.lstrip("+-"), "--offset") * (-1 if offset[0] == "-" else 1) if offset else 0
        return cls(length, bag_length, shift, off=off, reader=replace(reader, tz=reader.tz and zone_name(reader.tz)))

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
    def history(self) -> int:
        """How many windows back the relative features look: two bags' length."""
        return 2 * self.bag // self.window

    @property
    def features(self) -> list[str]:
        return [f"{sensor}__{statistic}" for sensor in self.sensors for statistic in STATISTICS]

    def grid_text(self) -> str:
        moved = f", offset {'-' if self.offset < 0 else ''}{format_duration(abs(self.offset))}" if self.offset else ""
        zone = f", {self.reader.tz}" if self.reader.tz else ""
        return f"{format_duration(self.window)} windows in {format_duration(self.bag)} bags{moved}{zone}"

    def to_json(self) -> str:
        fields = {"format": FORMAT, **asdict(self)}
        for part in ("reader", "habits"):
            fields[part] = {name: value for name, value in fields[part].items() if value not in (None, ())}
        return json.dumps(fields, ensure_ascii=False, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str, source: str) -> "Recipe":
        try:
            fields: dict[str, Any] = json.loads(text)
            if fields.pop("format") > FORMAT:
                raise PuadError(f"{source} comes from a newer puad. Upgrade puad to read it.")
            reader: dict[str, Any] = {
                name: tuple(v) if isinstance(v, list) else v for name, v in fields["reader"].items()
            }
            parts: dict[str, Any] = {
                "sensors": tuple(fields["sensors"]),
                "reader": ReadOptions(**reader),
                "habits": Conventions(**fields["habits"]),
            }
            return cls(**fields | parts)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise PuadError(f"{source} has a damaged recipe. Bag the readings again, or remove that column.") from error


def split_feature(name: str) -> tuple[str, str]:
    """The sensor and the statistic. A feature made elsewhere is its own sensor."""
    sensor, _, statistic = name.rpartition("__")
    return (sensor, statistic) if sensor and statistic in STATISTICS else (name, "")


def level_columns(features: Iterable[str]) -> dict[str, str]:
    """For each sensor, the feature that shows its level."""
    return {split_feature(name)[0]: name for name in features if split_feature(name)[1] in ("mean", "")}
