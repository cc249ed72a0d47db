"""Timestamps: what a cell looks like, and whole columns parsed in one format."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pumacli.core.clock.durations import DAY, HOUR, MINUTE, SECOND
from pumacli.core.clock.zones import offset_named

NO_TIME = np.iinfo(np.int64).min
EXCEL_1970 = 25_569
SERIAL_DAYS = {"excel": EXCEL_1970, "excel1904": 24_107}  # until 1970, by the date system of the workbook
SERIAL_NOISE = 0.005  # in seconds
WRAPPING = " \t\r\n\"'=\u202f\xa0"  # quotation marks that were written into the cell, as in ="..."
EPOCH_UNITS = {"s": SECOND, "ms": 1000, "us": 1, "ns": 0.001}
TEXT_ORDERS = ("ymd", "dmy", "mdy")

_MONTH_NAMES = (
    "jan jän ene|feb fév fev|mar mär mrz mrt|apr avr abr|may mai mei mag|jun juin giu|jul juil lug|aug aoû aou ago"
    "|sep set|oct okt ott out|nov|dec dez déc dic"
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES.split("|"), 1) for name in names.split()}

# These are given to both Python and Arrow, so they keep to the syntax that both know.
_NAME = "[a-zäéû]{3,9}"
_CLOCK = r"(?P<hour>\d{1,2})[:.h-]?(?P<minute>\d\d)(?:[:.-]?(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?"
_AFTER_DATE = (
    rf"(?:(?:T|_|,? +(?:at |- |@ )?|,){_CLOCK} *(?P<half>[ap]\.?m\.?)?(?: uhr)?"
    r" *(?P<zone>(?:utc|gmt)? ?[+-]\d{1,2}(?::?\d\d)?|[a-z]{1,5})?(?: utc| ?[\[(][\w/ ]+[\])])?)?$"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +|(?:mo|di|mi|do|fr|sa|so)\.?,? +)?"
STAMP = (
    rf"(?i)^{_WEEKDAY}(?P<a>\d{{4}}|\d{{1,2}}|{_NAME})(?:st|nd|rd|th)?(?P<mark>[-/. 年]) ?"
    rf"(?P<b>\d{{1,2}}|{_NAME})(?:st|nd|rd|th)?[-/.,月 ] ?(?P<c>\d{{4}}|\d{{1,2}})日?{_AFTER_DATE}"
)
COMPACT = rf"(?i)^(?P<a>(?:19|20)\d\d)(?P<b>[01]\d)(?P<c>[0-3]\d){_AFTER_DATE.replace('(?:T|', '(?:|T|', 1)}"
_STAMP, _COMPACT = re.compile(STAMP, re.ASCII), re.compile(COMPACT, re.ASCII)
_CLOCK_ONLY = re.compile(
    r"(?i)\d{1,2}:\d\d(:\d\d([.,:]\d+)?( ?[+-]\d\d:?\d\d)?)? *([ap]\.?m\.?)? ?(uhr|z|utc|gmt|[a-z]{1,2}[sd]?[tz])?"
)


def match_stamp(cell: str) -> re.Match[str] | None:
    """Matches a date, with or without a time, that no one could take for a number."""
    cell = cell.strip(WRAPPING)
    match = _STAMP.match(cell.replace("\u202f", " ").replace("\xa0", " ").replace("\u2212", "-"))
    if not match:
        return None if cell.isdigit() or "." in cell[:9] else _COMPACT.match(cell)
    named = [part for part in (match["a"], match["b"]) if not part.isdigit()]
    return match if all(map(month_number, named)) and len(named) < 2 else None


def is_compact(cell: str) -> bool:
    """Whether it is a stamp without separators. Ten digits before 1990 are more likely the seconds since 1970."""
    return (len(cell) in (8, 12, 14) or (len(cell) == 10 and cell >= "1990")) and bool(_COMPACT.match(cell))


def is_clock(cell: str) -> bool:
    return bool(_CLOCK_ONLY.fullmatch(cell.replace("\u202f", " ")))


def month_number(name: str) -> int:
    return MONTHS.get(name.lower()[:4]) or MONTHS.get(name.lower()[:3], 0)


@dataclass(frozen=True)
class Stamps:
    """Parsed `times`: UTC where `aware`, else as the clock showed them, and NO_TIME where a cell does not parse."""

    times: np.ndarray
    aware: np.ndarray


def parse_stamps(column: Any, form: str, zone: str | None = None) -> Stamps:
    """Parses a column. `form` is one of TEXT_ORDERS, EPOCH_UNITS or SERIAL_DAYS, `compact`, or a strptime pattern.

    `zone` only says what abbreviations like CST mean.
    """
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return _from_arrow(column)
    if form in EPOCH_UNITS or form in SERIAL_DAYS:
        return _from_numbers(column, form)
    column = column.cast(pa.string())
    if "%" in form:
        return _from_pattern(column, form)
    if form == "ymd" and len(column):
        has_offset = re.search(r":\d\d.*(Z|[+-]\d\d:?(\d\d)?)$", column[0].as_py() or "")
        try:
            return _from_arrow(column.cast(pa.timestamp("us", "UTC" if has_offset else None)))
        except pa.ArrowInvalid:
            pass
    return _from_parts(column, form, zone)


def _from_arrow(column: Any) -> Stamps:
    zone = getattr(column.type, "tz", None)
    times = column.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
    return Stamps(np.asarray(times.fill_null(NO_TIME) if times.null_count else times), np.full(len(column), bool(zone)))


def _from_serials(days: np.ndarray, form: str) -> np.ndarray:
    """Converts a workbook's serial days to microseconds.

    A serial often falls just before the minute, so a fraction of a second counts only if its digits bear it out.
    """
    seconds = (days - SERIAL_DAYS[form]) * 86_400
    doubt = np.full(len(days), SERIAL_NOISE)
    for digits in (7, 6, 5):
        doubt[np.round(days, digits) == days] = 86_400 / 10**digits
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(seconds - np.round(seconds)) <= doubt, np.round(seconds), np.round(seconds, 3)) * SECOND


def _from_numbers(column: Any, form: str) -> Stamps:
    if pa.types.is_string(column.type):
        text = pc.replace_substring(pc.utf8_trim(column, WRAPPING), ",", ".")
        column = pc.if_else(pc.match_substring_regex(text, r"^-?\d+(\.\d*)?([eE]\+?\d+)?$"), text, None)
    numbers = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    micros = _from_serials(numbers, form) if form in SERIAL_DAYS else numbers * EPOCH_UNITS[form]
    valid = np.abs(micros) < 2**62
    times = np.where(valid, np.round(np.where(valid, micros, 0)).astype(np.int64), NO_TIME)
    return Stamps(times, np.full(len(times), form not in SERIAL_DAYS))


def _from_pattern(column: Any, pattern: str) -> Stamps:
    times, aware = np.full(len(column), NO_TIME), np.zeros(len(column), dtype=bool)
    for row, cell in enumerate(column.to_pylist()):
        try:
            moment = datetime.strptime((cell or "").strip(), pattern)
        except (ValueError, re.error):
            continue
        aware[row] = moment.tzinfo is not None
        since = moment - datetime(1970, 1, 1, tzinfo=UTC if aware[row] else None)
        times[row] = since // timedelta(microseconds=1)
    return Stamps(times, aware)


def stamp_parts(column: Any, pattern: str = STAMP) -> Any:
    text = pc.replace_substring_regex(pc.utf8_trim(column, WRAPPING), "[\u202f\xa0]", " ")
    return pc.extract_regex(pc.replace_substring(text, "\u2212", "-"), pattern)


def part_values(parts: Any, name: str, meaning: Any) -> np.ndarray:
    """Returns the `meaning` of the named part of each stamp. It is asked only once for each distinct spelling."""
    coded = pc.dictionary_encode(pc.struct_field(parts, name).fill_null(""))
    return np.array([meaning(text) for text in coded.dictionary.to_pylist()], dtype=np.int64)[np.asarray(coded.indices)]


def ordinal_dates(years: Any, days: Any) -> Any:
    """Years and days of the year, both as text, to dates as text. Where either is no such number, it is passed on."""
    parts = pc.extract_regex(pc.binary_join_element_wise(years, days, " "), r"^(?P<year>\d{4}) (?P<day>\d{1,3})$")
    year, day = (part_values(parts, name, lambda text: int(text or 0)) for name in ("year", "day"))
    first = (year - 1970).astype("datetime64[Y]")
    dates = first.astype("datetime64[D]") + (day - 1)
    return pc.if_else(pa.array(dates.astype("datetime64[Y]") == first), pa.array(dates.astype(str)), years)


def _year(text: str) -> int:
    if not text.isdigit() or len(text) not in (2, 4):
        return -1
    return int(text) if len(text) == 4 else int(text) + (2000 if int(text) < 70 else 1900)


def small_number(text: str) -> int:
    return int(text) if text.isdigit() and len(text) <= 2 else 0


def _zone_offset(text: str, zone: str | None) -> int:
    offset = offset_named(text, zone) if text else 0
    return DAY if offset is None else offset


def _from_parts(column: Any, form: str, zone: str | None) -> Stamps:
    parts = stamp_parts(column, COMPACT if form == "compact" else STAMP)
    field = dict(zip("ymd" if form == "compact" else form, "abc", strict=True))
    year, day = part_values(parts, field["y"], _year), part_values(parts, field["d"], small_number)
    month = part_values(parts, field["m"], lambda text: small_number(text) or month_number(text))
    hour, minute, second = (part_values(parts, name, small_number) for name in ("hour", "minute", "second"))
    half = part_values(parts, "half", lambda text: {"": 0, "a": 1, "p": 2}[text[:1].lower()])
    offset = part_values(parts, "zone", lambda text: _zone_offset(text, zone))

    months = (year - 1970) * 12 + month - 1
    first, following = (
        m.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64) for m in (months, months + 1)
    )
    clock = np.where(half > 0, hour % 12 + 12 * (half - 1), hour) * HOUR + minute * MINUTE + second * SECOND
    clock += part_values(parts, "fraction", lambda text: int(text[:6].ljust(6, "0")))
    valid = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first) & (offset < DAY)
    valid &= (clock <= DAY) & (minute < 60) & (second <= 60) & ((half == 0) | (hour <= 12))
    times = np.where(valid, (first + day - 1) * DAY + clock - offset, NO_TIME)
    return Stamps(times, part_values(parts, "zone", bool) > 0)
