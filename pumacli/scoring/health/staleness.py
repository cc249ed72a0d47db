"""Readings that are too old."""

from pumacli.clock.durations import format_duration
from pumacli.clock.zones import CLOCK_SLACK, now_on_clock, show_time
from pumacli.errors import listing


def staleness(newest: dict[str, int], zone: str | None, max_age: int | None) -> str | None:
    """A complaint about the machines whose newest reading is too old."""
    if max_age is None:
        return None
    now = now_on_clock(zone)
    if (latest := max(newest.values(), default=now)) > now + CLOCK_SLACK:
        return f"a reading is dated {show_time(latest, zone)}, in the future, so the data's age is unknown. Mend it."
    if not (stale := {entity: time for entity, time in newest.items() if now - time > max_age}):
        return None
    whose, oldest = f" of {listing(stale)}" if any(stale) else "", min(stale.values())
    return (
        f"stale data: the newest reading{whose} is from {show_time(oldest, zone)}, {format_duration(now - oldest)} "
        f"ago, and --max-age allows {format_duration(max_age)}. "
        f"Check the feed{', or give --forget for a machine that is retired' if whose else ''}."
    )
