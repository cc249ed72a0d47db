"""Sensors that look like weather or set points, and so might be given as `--context`.

One that is wrongly suggested would no longer be judged, so a name must say so. Readings alone cannot: a valve, a mode
and a count of errors also hold a few values and step between them.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pumacli.core.options import as_argument
from pumacli.core.table import Table
from pumacli.io.vocabulary import matches_any, plain
from pumacli.windows.features.feature import column_name, level_columns

WEATHER, SET_POINT = "weather", "set points"
HELD_SHARE = 0.9  # of a set point's readings, at least so many repeat the one before


def _any_of(phrases: str) -> re.Pattern[str]:
    """Returns a pattern that matches these whole words, anywhere in a name. A space is optional."""
    return re.compile(rf"\b(?:{phrases.replace(' ', ' ?')})\b")


_OUTSIDE = "(ambient|amb|outdoors?|outside|environment(al)?|aussen)( air)?"
_CLIMATE = "(t|tem|temp|temperature?|(rel |relative )?humidity|hum|rh|pressure|dew point|(wet|dry) bulb)"
WEATHER_WORDS = _any_of(
    f"{_OUTSIDE} {_CLIMATE}|{_CLIMATE} {_OUTSIDE}|^{_OUTSIDE}$|oat|weather|barometric|atmospheric pressure"
    "|wind (speed|spd|velocity|gusts?|dir|direction|geschwindigkeit|richtung)|^wind$"
    "|rain( fall)?|precip(itation)?|niederschlag|snow (fall|depth)|cloud cover"
    "|irradiance|irradiation|insolation|(solar|global) radiation|ghi|dni"
)
SET_POINT_WORDS = _any_of("set (points?|pt|pnt|value)|stpt|soll( wert)?|consigne")
# These may as well be a compressor's air, a static pressure or a town's demand, so they need a second sign.
MAYBE_WEATHER_WORDS = _any_of(f"^(air {_CLIMATE}|(rel |relative )?humidity|dew point)$")
MAYBE_SET_POINT_WORDS = _any_of("sp|target|demand|ref|reference")
# Like "motor ambient temp" and "rain water tank": these tell of the plant, whatever else is in the name.
EQUIPMENT_WORDS = _any_of(
    "bearing|winding|motor|gear( box)?|oil|coil|fan|damper|valve|pump|tank|water|cabinet|enclosure|heater|battery|wall"
)
# Like "set point error": what is worked out from one may well show a fault.
DERIVED_WORDS = _any_of("err(or)?|dev(iation)?|diff(erence)?|delta|minus|above|over|rise|actual|pv|alarm|fault|status")


class ContextSuggestion(NamedTuple):
    """`kind` is `WEATHER` or `SET_POINT`, and `why` is for people."""

    kind: str
    why: str


def likely_context(sensors: Sequence[str], held_share: Callable[[str], float]) -> dict[str, ContextSuggestion]:
    """Returns the sensors whose names suggest weather or a set point.

    `held_share` gives the share of a sensor's readings, or windows, that exactly repeat the one before.
    """
    names = {sensor: _words(sensor) for sensor in sensors}
    names = {sensor: words for sensor, words in names.items() if not DERIVED_WORDS.search(words)}
    outdoors = {sensor for sensor, words in names.items() if not EQUIPMENT_WORDS.search(words)}
    has_weather = any(WEATHER_WORDS.search(names[sensor]) for sensor in outdoors)
    found = {}
    for sensor, words in names.items():
        if said := SET_POINT_WORDS.search(words):
            found[sensor] = ContextSuggestion(SET_POINT, f'its name has "{said[0]}"')
        elif (said := MAYBE_SET_POINT_WORDS.search(words)) and held_share(sensor) >= HELD_SHARE:
            found[sensor] = ContextSuggestion(SET_POINT, f'its name has "{said[0]}", and it holds exact values')
        elif sensor in outdoors and (said := WEATHER_WORDS.search(words)):
            found[sensor] = ContextSuggestion(WEATHER, f'its name has "{said[0]}"')
        elif has_weather and (said := MAYBE_WEATHER_WORDS.search(words)):
            found[sensor] = ContextSuggestion(WEATHER, f'its name is "{said[0]}", and other weather is logged')
    return found


def _words(name: str) -> str:
    """Returns the words of a name: `AHU1.OATemp2 [degC]` gives `ahu oa temp`."""
    return plain(re.sub(r"\d+|(?<=[A-Z])(?=[A-Z][a-z])", " ", name))


def held_share_in(table: Table, sensor: str) -> float:
    """Returns the share of a sensor's windows that repeat the one before. Each machine's must be in time order."""
    if not (level := level_columns(table.features).get(sensor)):
        return 0.0
    low, high = (table.columns.get(column_name(sensor, end), table[level]) for end in ("min", "max"))
    low, high = low[~np.isnan(low)], high[~np.isnan(low)]
    return float(((low[1:] == high[:-1]) & (high[1:] == low[:-1])).sum() / max(len(low) - 1, 1))


def context_advice(
    found: dict[str, ContextSuggestion],
    sensors: Sequence[str],
    context: Sequence[str] = (),
    watched: Sequence[str] = (),
) -> str | None:
    """Returns a line that ends with the option to paste, with the `context` already given. None if nothing is new."""
    judged = [sensor for sensor in sensors if not matches_any(tuple(context), sensor)]
    wanted = [sensor for sensor in judged if sensor in found and sensor not in watched]
    others = [sensor for sensor in judged if sensor not in wanted]
    # A pattern ignores case, and has no escape for * or ?. So it may take in a second sensor.
    patterns = {sensor: re.sub(r"[*\x00-\x1f\x7f-\x9f]", "?", " ".join(sensor.split())) for sensor in wanted}
    wanted = [sensor for sensor in wanted if not any(matches_any((patterns[sensor],), other) for other in others)]
    if not (wanted and others):
        return None
    kinds = dict.fromkeys(found[sensor].kind for sensor in wanted)
    names = as_argument([*context, *(patterns[sensor] for sensor in wanted)])
    return (
        f"Some sensors look like {' or '.join(kinds)}. "
        f"So that they explain the others and never alert, train with --context {names}"
    )
