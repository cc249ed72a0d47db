"""Readings that are too old."""

from pumacli.core.clock.durations import in_words
from pumacli.core.clock.zones import CLOCK_SLACK, now_on_clock, show_time
from pumacli.core.errors import counted

MOST_NAMED = 3


def staleness(newest: dict[str, int], zone: str | None, max_age: int | None) -> str | None:
    """A complaint about the machines whose newest reading is too old."""
    if max_age is None:
        return None
    now = now_on_clock(zone)
    if (latest := max(newest.values(), default=now)) > now + CLOCK_SLACK:
        return f"a reading is dated {show_time(latest, zone)}, in the future, so the data's age is unknown. Mend it."
    if not (stale := {entity: time for entity, time in newest.items() if now - time > max_age}):
        return None
    oldest = sorted(stale, key=stale.__getitem__)[:MOST_NAMED]
    ages = "; that ".join(_age(entity, stale[entity], now, zone) for entity in oldest)
    more = f" It is too old on {counted(rest, 'more machine')}." if (rest := len(stale) - len(oldest)) else ""
    return (
        f"stale data: the newest reading {ages}, and --max-age allows {in_words(max_age)}.{more} "
        f"Check the feed{', or give --forget for a machine that is retired' if any(stale) else ''}."
    )


def _age(entity: str, time: int, now: int, zone: str | None) -> str:
    whose = f'of "{entity}" ' if entity else ""
    return f"{whose}is from {show_time(time, zone)}, {in_words(now - time)} ago"
