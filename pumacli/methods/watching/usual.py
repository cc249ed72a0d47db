"""Robust centres and spreads of the views, machine by machine. Values are (sensors, rows), with NaN for none."""

import bottleneck
import numpy as np

from pumacli.model.views.calendar import Calendar
from pumacli.model.views.usual import Usual

BORROWED_ROWS = 50  # a machine with little history takes its spread from the fleet
SAMPLED_ROWS = 20_000
FEWEST_FOR_A_PART = 4
NORMAL_QUANTILES = {0.9: 1.645, 0.995: 2.8}  # of the size of a standard normal value


def quantile(values: np.ndarray, share: float) -> np.ndarray:
    """For each sensor; NaN for one with no value. Far quicker than NumPy's `nanquantile`."""
    ordered = np.sort(values[:, :: values.shape[1] // SAMPLED_ROWS + 1], axis=1)
    places = np.round(share * np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)).astype(np.int64)
    return ordered[np.arange(len(values)), places]


def centre_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Faults in up to a tenth of the rows hardly move either. A sensor that mostly rests still has a spread."""
    centre = bottleneck.nanmedian(values, axis=1)
    sizes = np.abs(values - centre[:, None])
    return centre, np.fmax(quantile(sizes, 0.9) / NORMAL_QUANTILES[0.9], 0.6 * bottleneck.nanmean(sizes, axis=1))


def fit_usual(values: np.ndarray, machines: list[np.ndarray], least: np.ndarray | float, widened: bool = True) -> Usual:
    """`machines` has the rows to learn from. The fleet's spread also covers how far apart its machines lie.

    A sensor whose readings are mostly calm and sometimes wild, like rain, has its spread `widened` to match.
    """
    centres, spreads = np.stack([centre_and_spread(values[:, rows]) for rows in machines], axis=1)
    fleet_centre = np.nan_to_num(bottleneck.nanmedian(centres, axis=0))
    fleet_spread = np.nan_to_num(bottleneck.nanmedian(spreads, axis=0))
    between = np.nan_to_num(bottleneck.nanstd(centres, axis=0))
    own_rows = np.array([len(rows) for rows in machines])[:, None]
    blended = (own_rows * spreads + BORROWED_ROWS * fleet_spread) / (own_rows + BORROWED_ROWS)
    centres = np.vstack([np.where(np.isnan(centres), fleet_centre, centres), fleet_centre])
    spreads = np.vstack([np.where(np.isnan(blended), fleet_spread, blended), np.hypot(fleet_spread, between)])
    usual = Usual(centres, np.maximum(spreads, least), np.zeros_like(spreads))
    if not widened:
        return usual
    sizes = np.abs(np.hstack([usual.standardised(values[:, rows], row) for row, rows in enumerate(machines)]))
    widening = np.fmax(quantile(sizes, 0.995) / NORMAL_QUANTILES[0.995], 1)
    return Usual(centres, usual.spread * widening, usual.cold_spread)


def with_cold_spread(warm: Usual, cold: Usual) -> Usual:
    """`cold` is what is usual for the same view when no recent past is taken off."""
    return Usual(warm.centre, warm.spread, np.sqrt(np.maximum(cold.spread**2 - warm.spread**2, 0)))


def usual_by_part(values: np.ndarray, start: np.ndarray, machines: list[np.ndarray], calendar: Calendar) -> np.ndarray:
    """(machines + 1, sensors, parts of the week): the median; the fleet's where a machine has too few rows."""
    part = calendar.part_of_week(start)
    medians = _by_part(values, part, 2 * calendar.parts, machines, bottleneck.nanmedian)
    if np.isnan(medians).any():  # a short history has few weekends, so any day stands in
        any_day = _by_part(values, part % calendar.parts, calendar.parts, machines, bottleneck.nanmedian)
        medians = np.where(np.isnan(medians), np.tile(any_day, 2), medians)
    return np.nan_to_num(medians)


def spread_by_part(values: np.ndarray, start: np.ndarray, machines: list[np.ndarray], calendar: Calendar) -> np.ndarray:
    """(machines + 1, sensors, parts of the day), about 1 on average. `values` are in standard deviations."""
    part = calendar.part_of_week(start) % calendar.parts
    sizes = _by_part(1.25 * np.minimum(np.abs(values), 3), part, calendar.parts, machines, bottleneck.nanmean)
    return np.sqrt(0.1 + 0.9 * np.nan_to_num(sizes, nan=1) ** 2)


def _by_part(
    values: np.ndarray, part: np.ndarray, parts: int, machines: list[np.ndarray], summary: np.ufunc
) -> np.ndarray:
    found = np.full((len(machines) + 1, len(values), parts), np.nan)
    for row, rows in enumerate([*machines, np.concatenate(machines)]):
        for number in np.flatnonzero(np.bincount(part[rows]) >= FEWEST_FOR_A_PART):
            found[row, :, number] = summary(values[:, rows[part[rows] == number]], axis=1)
    return np.where(np.isnan(found), found[-1], found)
