"""Departures in words, and the reasons for single rows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pumacli.alerts.blame import Blame
from pumacli.alerts.departures import Departure
from pumacli.alerts.measure import Measure
from pumacli.core.clock.durations import in_words
from pumacli.core.clock.zones import show_time
from pumacli.core.table import as_slice, texts
from pumacli.model.model import Model
from pumacli.model.scored import Scored

MOST_NAMED, LEAST_SHARE = 3, 0.1
FEWEST_DIGITS, MOST_DIGITS = 3, 9


class Reason(NamedTuple):
    """The two columns: like `flow low 62%; pressure erratic 21%`, and like `flow low: 31.0 against 50.2 expected`."""

    sensors: str = ""
    reason: str = ""

    @classmethod
    def of(
        cls,
        parts: Mapping[str, float],
        departures: Mapping[str, Departure],
        model: Model,
        zone: str | None,
        dated: bool,
    ) -> "Reason":
        """Names the sensors with the largest `parts`."""
        shares = leading_shares(parts)
        return cls(
            "; ".join(f"{sensor} {departures[sensor].word} {share:.0%}" for sensor, share in shares.items()),
            "; ".join(
                in_numbers(sensor, departures[sensor], model, show_time(departures[sensor].time, zone) if dated else "")
                for sensor in shares
            ),
        )


def leading_shares(parts: Mapping[str, float]) -> dict[str, float]:
    """Returns the shares of the few largest parts, among themselves."""
    ranked = sorted(parts, key=lambda sensor: -parts[sensor])[:MOST_NAMED]
    shares = {sensor: parts[sensor] / sum(parts[one] for one in ranked) for sensor in ranked}
    return {sensor: share for sensor, share in shares.items() if share >= LEAST_SHARE}


def in_numbers(sensor: str, departure: Departure, model: Model, when: str) -> str:
    """Returns text like `temp high: 66.5 against 61.2 expected at 2025-03-04 10:00:00, on average over 16 hours`."""
    reading, expected = (
        _told_apart(departure.reading, departure.expected)
        if np.isfinite(departure.reading - departure.expected)
        else ("", "")
    )
    if reading == expected:
        return f"{sensor} {departure.word}"
    if not departure.side:
        reading = f"moves {reading} in a window"
    elif sensor in model.counters:
        reading = f"{reading} a window"
    average = f", on average over {in_words(departure.span * model.policy.window)}" if departure.span > 1 else ""
    if average and model.preprocessor and any(sensor in habit.sensors for habit in model.preprocessor.habits):
        average += " outside its routine"
    return f"{sensor} {departure.word}: {reading} against {expected} expected{f' at {when}' if when else ''}{average}"


def _told_apart(value: float, expected: float) -> tuple[str, str]:
    """Formats both with three digits of the larger, or as many more as it takes to show the difference."""
    size = np.floor(np.log10(max(abs(value), abs(expected)) or 1))
    difference = np.floor(np.log10(abs(value - expected) or 10**size))
    decimals = int(max(min(max(FEWEST_DIGITS - 1 - size, -difference), MOST_DIGITS - 1 - size), 0))
    return f"{value:z.{decimals}f}", f"{expected:z.{decimals}f}"


def explained(blame: Blame | None, scored: Scored, wanted: np.ndarray | bool = True) -> dict[str, np.ndarray]:
    """Returns the fields of `Reason` for each `wanted` row. One under the threshold names only its leading sensor."""
    columns = {name: texts("", len(scored.table)) for name in Reason._fields}
    is_scored = ~np.isnan(scored.table["instance_prob"])
    for machine, rows in scored.table.machines():
        rows = rows[is_scored[rows]]
        if not (blame and len(chosen := np.flatnonzero((wanted & is_scored)[rows]))):
            continue
        own, blamer = scored.take(as_slice(rows)), blame.on(machine)
        measure = Measure.of(blame.model, own, machine)
        for row, suspects in zip(chosen.tolist(), blamer.suspects(own.x[chosen]), strict=True):
            parts = {one.sensor: one.weight for one in (suspects if own.table["alert"][row] else suspects[:1])}
            departures = {
                one: measure.blamed(one, row, blamer.channel(one, own.x[row]))[1] for one in leading_shares(parts)
            }
            columns["sensors"][rows[row]], columns["reason"][rows[row]] = Reason.of(
                parts, departures, blame.model, None, False
            )
    return columns
