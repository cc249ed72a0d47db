"""What the engineer says of the sensors: which to watch, and which only explain the others."""

from collections.abc import Sequence

from pumacli.core.errors import PuadError, UsageError, listing
from pumacli.io.readings.layout import sensors_matching
from pumacli.io.vocabulary import matches_any

DIRECTIONS = {"high": 1, "low": -1}


def context_sensors(patterns: Sequence[str], sensors: Sequence[str]) -> list[str]:
    context = sorted({sensor for pattern in patterns for sensor in sensors_matching(pattern, sensors, "--context")})
    if len(context) == len(sensors):
        raise PuadError("--context names every sensor, so none could alert. Leave out those that are to be judged.")
    return context


def watched_sensors(entries: Sequence[str], sensors: Sequence[str], context: Sequence[str]) -> dict[str, int]:
    """Returns each sensor that an entry like `bearing*:high` names, with 1 for high, -1 for low, or 0 for either."""
    watched: dict[str, int] = {}
    for entry in entries:
        name, _, ending = entry.rpartition(":")  # tags hold colons too
        is_whole_name, has_name = (any(matches_any((one,), sensor) for sensor in sensors) for one in (entry, name))
        may_have_direction = name and (has_name or not is_whole_name)
        direction = DIRECTIONS.get(ending.strip().lower(), 0) if may_have_direction else 0
        if has_name and not (direction or is_whole_name):
            raise UsageError(f'--watch "{entry}": "{ending}" is no direction. Write {name}:high, {name}:low or {name}.')
        for sensor in sensors_matching(name if direction else entry, sensors, "--watch"):
            watched[sensor] = direction if watched.get(sensor, direction) == direction else 0
    if both := sorted(set(watched) & set(context)):
        raise UsageError(f"--watch and --context both name {listing(both)}. Context never alerts, so choose one.")
    return dict(sorted(watched.items()))
