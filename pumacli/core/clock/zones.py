"""Time zones, on arrays of microseconds since 1970."""

import re
import time
from bisect import bisect_left
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pumacli.core.clock.durations import DAY, HOUR, MINUTE, SECOND
from pumacli.core.errors import UsageError, closest

_OFFSET = re.compile(r"(?:UTC|GMT)?\s?([+-])(\d{1,2}):?(\d\d)?", re.IGNORECASE)
_IN_TEXT = re.compile(
    r"\b[A-Z][A-Za-z]+/[A-Z][\w/+-]+|\b[CEW]ET\b"
    r"|(?i:(?<![/-])(?<!not )(?<!non )\b(?:UTC|GMT)(?: ?[+-] ?\d{1,2}(?::?\d\d)?h?(?![\w.,:]\w|\w)"
    r"|\b(?! ?[+±/-]| (?:\d{1,2}\b(?!:|[./-])|plus|minus|offset|standard|daylight|summer|[pm]\d))))"
)
_MENTION = re.compile(r"(?i:\b(UTC|GMT))|\b(Africa|America|Asia|Australia|Etc|Europe|Pacific)/")
_DASHES = str.maketrans("\u2212\u2013", "--")
CLOCK_SLACK = 26 * HOUR  # the most by which two places' clocks differ
# Only those that mean one thing everywhere: CST, IST and BST do not.
ABBREVIATIONS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2}
ABBREVIATIONS |= {"EEST": 3, "EST": -5, "EDT": -4, "MDT": -6, "PDT": -7, "JST": 9}


def fixed_offset(text: str) -> int | None:
    if text.upper() in ABBREVIATIONS:
        return ABBREVIATIONS[text.upper()] * HOUR
    if not (match := _OFFSET.fullmatch(text)):
        return None
    length = int(match[2]) * HOUR + int(match[3] or 0) * MINUTE
    if length >= DAY:
        return None
    return -length if match[1] == "-" else length


@cache
def _abbreviations(zone: str) -> dict[str, int]:
    moments = [datetime(year, month, 1, tzinfo=_rules(zone)) for year in range(1990, 2040, 5) for month in (1, 7)]
    return {(moment.tzname() or "").upper(): _offset(zone, int(moment.timestamp())) for moment in moments}


def offset_named(text: str, zone: str | None) -> int | None:
    """What an offset or an abbreviation in a stamp means. `zone` settles those that mean several things, like CST."""
    own = _abbreviations(zone) if zone else {}
    offset = own.get(text.upper(), fixed_offset(text))
    has_no_letters = own and not any(name.isalpha() for name in own)  # the database knows no SGT or BRT
    return list(own.values())[-1] if offset is None and has_no_letters and len(text) > 2 else offset


def now_on_clock(zone: str | None) -> int:
    """Returns the present instant. Without a zone, it is the time on this computer's clock."""
    return int((time.time() + (0 if zone else time.localtime().tm_gmtoff)) * SECOND)


def offset_text(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // MINUTE, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"


@cache
def zone_name(text: str) -> str:
    """The name in the form that zoneinfo and Arrow both know."""
    if minutes := re.fullmatch(r"pytz\.FixedOffset\((-?\d+)\)", text):  # as older releases of pandas store it
        return offset_text(int(minutes[1]) * MINUTE)
    if text.upper() in ("UTC", "GMT", "Z"):
        return "UTC"
    if _OFFSET.fullmatch(text) and (offset := fixed_offset(text)) is not None:
        return offset_text(offset)
    try:
        return ZoneInfo(text).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = closest(text, sorted(available_timezones()))
        raise UsageError(f'--tz "{text}" is unknown.{hint} Give a name like Europe/Berlin, or +01:00.') from None


def zone_in(text: str) -> str | None:
    """The zone that a column's name or a line above the table states."""
    text = text.translate(_DASHES)
    text = re.sub(r"\((UTC|GMT)[^)]*\) +[A-Z][a-z].*", "", text)  # Windows names a zone by its winter offset
    for match in sorted(_IN_TEXT.findall(text), key=lambda m: "/" not in m):
        try:
            return zone_name(match if "/" in match else match.replace(" ", "").rstrip("hH"))
        except UsageError:
            continue
    return None


def mentions_zone(text: str) -> bool:
    return bool(_MENTION.search(text))


@cache
def _rules(zone: str) -> tzinfo:
    return timezone(timedelta(microseconds=fixed_offset(zone) or 0)) if zone[0] in "+-" else ZoneInfo(zone)


def _offset(zone: str, second: int) -> int:
    moment = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=second)).astimezone(_rules(zone))
    return (moment.utcoffset() or timedelta()) // timedelta(microseconds=1)


@cache
def _week_rule(zone: str, week: int) -> tuple[int, int, int]:
    """The offset as a week begins, the instant at which it changes, and the offset after. It changes once at most."""
    seconds = range(week * 604_800, (week + 1) * 604_800 + 1)
    before, after = _offset(zone, seconds[0]), _offset(zone, seconds[-1])
    change = 0 if before == after else bisect_left(seconds, True, key=lambda second: _offset(zone, second) != before)
    return before, seconds[change] * SECOND, after


def day_of_week(day: np.ndarray) -> np.ndarray:
    """From 0 for Monday, of days that are counted from 1970-01-01, a Thursday."""
    return (day + 3) % 7


def offsets_at(instants: np.ndarray, zone: str | None) -> np.ndarray:
    if zone in (None, "UTC") or not len(instants):
        return np.zeros_like(instants)
    weeks, which = np.unique(instants // (7 * DAY), return_inverse=True)
    before, change, after = np.array([_week_rule(zone, int(week)) for week in weeks]).T
    return np.where(instants < change[which], before[which], after[which])


def zone_with(instants: np.ndarray, offsets: np.ndarray) -> str | None:
    """A zone whose clocks had these offsets at these instants. Over that time, any such zone is as good as another."""
    if len(set(offsets)) == 1:
        return offset_text(int(offsets[0])) if offsets[0] else "UTC"
    seconds = (instants // SECOND).tolist()
    fitting = (
        zone
        for zone in sorted(available_timezones())
        if "/" in zone and all(_offset(zone, s) == o for s, o in zip(seconds, offsets, strict=True))
    )
    return next(fitting, None)


def instants_of(wall: np.ndarray, zone: str | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The earliest and latest instant at which clocks showed `wall`, and whether they ever did.

    The two differ in autumn's repeated hour. A time that spring skips is read on the clock before the change.
    """
    early, late = wall - offsets_at(wall - DAY, zone), wall - offsets_at(wall + DAY, zone)
    early_fits, late_fits = early + offsets_at(early, zone) == wall, late + offsets_at(late, zone) == wall
    return np.where(late_fits & ~early_fits, late, early), np.where(late_fits, late, early), early_fits | late_fits


def iso_times(instants: np.ndarray, zone: str | None) -> Any:
    """ISO 8601, with the offset when the zone is known, as an Arrow array."""
    offsets = offsets_at(instants, zone)
    wall = pa.array(instants + offsets, pa.timestamp("us"))
    wall = wall if (instants % SECOND).any() else wall.cast(pa.timestamp("s"))
    text = pc.replace_substring(wall.cast(pa.string()), " ", "T")
    if zone is None:
        return text
    distinct, which = np.unique(offsets, return_inverse=True)
    suffixes = pa.array([offset_text(int(offset)) for offset in distinct], pa.string())
    return pc.binary_join_element_wise(text, suffixes.take(which), "")


def as_strings(cells: Any) -> Any:
    """Arrow cells of any type as text. Times with a zone come in UTC, as Arrow may lack the zones' rules on Windows."""
    if not getattr(cells.type, "tz", None):
        return cells.cast(pa.string())
    return pc.binary_join_element_wise(cells.cast(pa.timestamp(cells.type.unit)).cast(pa.string()), "Z", "")


def instant_of(moment: datetime, zone: str | None) -> int:
    """Returns the moment in microseconds since 1970. One without an offset is on that zone's clock."""
    instant = round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) * SECOND
    return instant if moment.tzinfo else int(instants_of(np.array([instant]), zone)[0][0])


def show_time(instant: int, zone: str | None) -> str:
    return str(iso_times(np.array([instant], dtype=np.int64), zone)[0]).replace("T", " ")
