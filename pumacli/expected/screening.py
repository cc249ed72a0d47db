"""Finds the unflagged windows that are unlike the rest of a history. They are likely faults, and teach no normal."""

import bottleneck
import numpy as np

from pumacli.core.numeric import NORMAL_QUANTILES, quantile
from pumacli.expected.series import Series, TrainingRows
from pumacli.expected.views.basis import LEAST_RESIDUAL, Past, fit_basis
from pumacli.expected.views.swing import LEAST_SPREAD

OUTLYING = 7  # standard deviations
STOPPED = 0.2  # of a sensor's usual reading
MOST_SET_ASIDE = 0.2  # of the unflagged windows. What fills more is a second way of running


def screen(series: Series, unflagged: np.ndarray) -> np.ndarray:
    """A mask of the windows to set aside: those in which a sensor is far out, and the gaps of up to a bag between.

    The regression here has seen every window, so a regime in which the sensors keep to each other is not out. A
    shutdown would pass for one, so levels count too, where a third of the sensors have fallen to about nothing.
    """
    past = fit_basis(series, TrainingRows(unflagged, unflagged, fold=np.zeros(len(unflagged))))
    eighths, swings = series.eighths(unflagged), past.joined(lambda one: one.signals.swing / one.unit)
    swings = np.maximum(swings - bottleneck.nanmedian(swings[:, unflagged], axis=1)[:, None], 0)
    is_out = _is_outlying(np.abs(past.joined(lambda one: one.residuals)), eighths, LEAST_RESIDUAL)
    is_out |= _is_outlying(swings, eighths, LEAST_SPREAD)
    readings = np.abs(past.joined(lambda one: one.signals.level))
    is_stopped = readings < STOPPED * bottleneck.nanmedian(readings[:, unflagged], axis=1)[:, None]
    is_out |= (is_stopped.mean(axis=0) >= 1 / 3) & _is_outlying(np.abs(past.levels), eighths, LEAST_SPREAD)
    return _without_regimes(past, is_out, candidates=unflagged & ~series.healthy)


def _is_outlying(sizes: np.ndarray, eighths: list[np.ndarray], least: float) -> np.ndarray:
    """Of (sensors, rows). The spread is the typical eighth's, so only what recurs throughout the history widens it."""
    spreads = [
        np.fmax.reduce([quantile(sizes[:, rows], share) / normal for share, normal in NORMAL_QUANTILES.items()])
        for rows in eighths
    ]
    return sizes > OUTLYING * np.fmax(bottleneck.nanmedian(spreads, axis=0), least)[:, None]


def _without_regimes(past: Past, is_out: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Takes the sensors' stretches in turn, the briefest first, for as long as they leave enough to learn from."""
    series, stretches = past.series, []
    for sensor, own in zip(past.basis.sources.sensors, is_out & candidates, strict=True):
        if own.any() and sensor not in series.context:
            stretches.append(series.timeline.bridged(own, past.basis.bag * series.window) & candidates)
    set_aside = np.zeros(len(candidates), dtype=bool)
    for rows in sorted(stretches, key=np.count_nonzero):
        if (set_aside | rows).sum() <= MOST_SET_ASIDE * past.training.normal.sum():
            set_aside |= rows
    return set_aside
