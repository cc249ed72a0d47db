"""Finds the unflagged windows that are unlike the rest of a history. They are likely faults, and teach no normal."""

import bottleneck
import numpy as np

from pumacli.core.numeric import NORMAL_QUANTILES, quantile
from pumacli.expected.series import Series, TrainingRows
from pumacli.expected.views.basis import LEAST_RESIDUAL, TrainingWindows, fit_basis
from pumacli.expected.views.swing import LEAST_SPREAD

OUTLYING = 7  # standard deviations
LASTING = 3  # windows. What is briefer is a spike
RARE_SPIKE = 2  # times the highest of the typical eighth. Lower ones are the plant's habit, and must not alert later
STOPPED = 0.2  # of a sensor's usual reading
MOST_SET_ASIDE = 0.2  # of the unflagged windows. What fills more is a second way of running


def screen(series: Series, unflagged: np.ndarray) -> np.ndarray:
    """Returns a mask of the windows to set aside: those in which a sensor is far out, and up to a bag between those.

    The regression here has seen every window, so a regime in which the sensors keep to each other is not out. A
    shutdown would pass for one, so levels count too, where a third of the sensors have fallen to about nothing.
    """
    past = fit_basis(series, TrainingRows(unflagged, unflagged, fold=np.zeros(len(unflagged))))
    eighths, swings = series.eighths(unflagged), past.joined(lambda one: one.signals.swing / one.unit)
    swings = np.maximum(swings - bottleneck.nanmedian(swings[:, unflagged], axis=1)[:, None], 0)
    excess = np.fmax(
        _excess(np.abs(past.joined(lambda one: one.residuals)), eighths, LEAST_RESIDUAL),
        _excess(swings, eighths, LEAST_SPREAD),
    )
    readings = np.abs(past.joined(lambda one: one.signals.level))
    is_stopped = readings < STOPPED * bottleneck.nanmedian(readings[:, unflagged], axis=1)[:, None]
    is_shutdown = is_stopped.mean(axis=0) >= 1 / 3
    excess = np.fmax(excess, np.where(is_shutdown, _excess(np.abs(past.levels), eighths, LEAST_SPREAD), 0))
    candidates, is_judged = unflagged & ~series.healthy, ~np.isin(past.basis.sources.sensors, series.context)
    excess = np.where(candidates, np.nan_to_num(excess[is_judged]), 0)
    rare = RARE_SPIKE * np.median([excess[:, rows].max() for rows in eighths])
    stretches = [_outlying_stretches(past, own, rare) & candidates for own in excess]
    return _without_regimes(stretches, room=MOST_SET_ASIDE * unflagged.sum())


def _excess(sizes: np.ndarray, eighths: list[np.ndarray], least: float) -> np.ndarray:
    """Returns `sizes`, (sensors, rows), as multiples of what is outlying.

    The spread is the typical eighth's, so only what recurs throughout the history widens it.
    """
    spreads = []
    for rows in eighths:
        estimates = [quantile(sizes[:, rows], share) / normal for share, normal in NORMAL_QUANTILES.items()]
        spreads.append(np.fmax.reduce(estimates))
    return sizes / (OUTLYING * np.fmax(bottleneck.nanmedian(spreads, axis=0), least)[:, None])


def _outlying_stretches(past: TrainingWindows, excess: np.ndarray, rare: float) -> np.ndarray:
    """Returns a mask of one sensor's outlying stretches that last, or that pass the excess of a `rare` spike."""
    is_inside = np.zeros(len(excess), dtype=bool)
    for rows in past.series.timeline.runs(excess > 1, gap=past.basis.bag * past.series.window):
        is_inside[rows[0] : rows[-1] + 1] = len(rows) >= LASTING or excess[rows].max() > rare
    return is_inside


def _without_regimes(stretches: list[np.ndarray], room: float) -> np.ndarray:
    """Joins the sensors' masks, the briefest first, for as long as they fit in `room` windows."""
    set_aside = np.zeros_like(stretches[0])
    for rows in sorted(stretches, key=np.count_nonzero):
        if (set_aside | rows).sum() <= room:
            set_aside |= rows
    return set_aside
