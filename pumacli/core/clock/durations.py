"""Lengths of time. Everywhere in puad, instants and durations are whole microseconds."""

import re
from itertools import pairwise

from pumacli.core.errors import UsageError

SECOND = 1_000_000
MINUTE, HOUR, DAY, WEEK = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND, 604_800 * SECOND
LONGEST = 36_500 * DAY

_SPELLINGS = {
    WEEK: "w wk week weeks",
    DAY: "d day days tage",
    HOUR: "h hr hrs hour hours std stunden",
    MINUTE: "min m mins minute minutes minuten",
    SECOND: "s sec secs second seconds sekunden",
    1000: "ms",
}
UNITS = {word: length for length, words in _SPELLINGS.items() for word in words.split()}
_PART = r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*"


def read_duration(text: str) -> int | None:
    """Parses a text like `90s`, `1.5 hours` or `1h30min`. Returns None for anything else."""
    text = text.strip().lower()
    if text == "0":
        return 0
    parts = re.findall(_PART, text)
    if not re.fullmatch(f"({_PART})+", text) or any(unit not in UNITS for _, unit in parts):
        return None
    length = sum(float(number) * UNITS[unit] for number, unit in parts)
    return round(length) if length <= LONGEST else None


def parse_duration(text: str, flag: str) -> int:
    length = read_duration(text)
    if length is None:
        raise UsageError(f'{flag} "{text}" is not a duration. Write it like 30s, 10min, 4h, 1d or 1w.')
    return length


def in_words(length: int) -> str:
    """Writes a length for a person, like "14 h 30 min": in the largest unit that fits, and the next."""
    units = [(DAY, "d"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s")]
    for (unit, name), (smaller, smaller_name) in pairwise(units):
        whole, rest = divmod(round(length / smaller), unit // smaller)
        if length >= unit:
            return f"{whole:,} {name} {rest} {smaller_name}" if rest else f"{whole:,} {name}"
    return f"{length / SECOND:.3g} s"


def duration_in_words(text: str) -> str:
    """`in_words`, for what `format_duration` wrote."""
    length = read_duration(text)
    return text if length is None else in_words(length)


def format_duration(length: int) -> str:
    """Writes a length as an option: in the largest unit that divides it, or rounded in the largest that fits twice."""
    names = {unit: words.split()[0] for unit, words in _SPELLINGS.items()}
    for unit, name in names.items():
        if length >= unit and length % unit == 0 and length // unit < 1000:
            return f"{length // unit}{name}"
    unit = next((unit for unit in names if length >= 2 * unit), SECOND)
    return f"{length / unit:.3g}{names[unit]}"
