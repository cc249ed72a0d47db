"""Scores that training rows get from a model which has not seen them. Thresholds and the verdict rest on these."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pumacli.bags import Scores
from pumacli.errors import PuadError
from pumacli.log import muted
from pumacli.methods.task import Fit, Task

SPARED_SHARE = 0.15


def _blank(task: Task) -> Scores:
    return Scores(np.full(len(task.bags.x), np.nan), np.full(len(task.bags), np.nan))


def fit_sparing_some(task: Task, fit: Callable[[Task], Fit]) -> Fit:
    """One fit, on all but a few unflagged bags."""
    unflagged = np.flatnonzero(~task.flagged)
    spared = task.sample(unflagged, min(int(np.ceil(SPARED_SHARE * len(unflagged))), len(unflagged) - 1))
    fitted = fit(task.take(np.setdiff1d(np.arange(len(task.bags)), spared)))
    held_out, scores = _blank(task), fitted.detector.score(task.bags)
    rows = task.bags.rows_of(spared)
    held_out.instance[rows], held_out.bag[spared] = scores.instance[rows], scores.bag[spared]
    return replace(fitted, held_out=held_out)


def fit_with_held_out(task: Task, fit: Callable[[Task], Fit]) -> Fit:
    """A method that holds nothing out itself is fitted again on each half of the bags, to score the other half."""
    fitted = fit(task)
    if fitted.held_out is not None:
        return fitted
    held_out, final = _blank(task), fitted.detector.score(task.bags)
    for is_held in (task.fold % 2 == 0, task.fold % 2 == 1):
        if not is_held.any() or task.flagged[~is_held].all() or task.flagged[~is_held].any() != task.flagged.any():
            continue
        try:
            with muted():
                scores = fit(task.take(np.flatnonzero(~is_held))).detector.score(task.bags)
        except PuadError:  # too few flags in this half
            continue
        for level, mask in (("instance", is_held[task.bags.row_bag]), ("bag", is_held)):
            getattr(held_out, level)[mask] = _on_scale_of(getattr(final, level), getattr(scores, level), mask)
    if np.isnan(held_out.bag[~task.flagged]).all():
        return fit_sparing_some(task, fit)
    return replace(fitted, held_out=held_out)


def _on_scale_of(final: np.ndarray, half: np.ndarray, is_held: np.ndarray) -> np.ndarray:
    """Two fits have two scales. They are matched, quantile by quantile, on the rows that both were trained on."""
    if np.isnan(final).all():
        return final[is_held]
    own, target, scores = np.sort(half[~is_held]), np.sort(final[~is_held]), half[is_held]
    stretch = np.ptp(target) / np.ptp(own) if np.ptp(own) else 1.0
    return np.interp(scores, own, target) + stretch * (scores - np.clip(scores, own[0], own[-1]))
