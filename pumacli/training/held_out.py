"""Scores that training rows get from a model which has not seen them. Thresholds and the verdict rest on these."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pumacli.core.bags import Scores
from pumacli.core.errors import PuadError
from pumacli.core.log import muted
from pumacli.methods.task import Fit, Task

SPARED_SHARE = 0.15


def _blank(task: Task) -> Scores:
    return Scores(np.full(len(task.bags.x), np.nan), np.full(len(task.bags), np.nan))


def fit_sparing_some(task: Task, fit: Callable[[Task], Fit]) -> Fit:
    """Fits once, on all but a few unflagged bags, which then get held-out scores."""
    unflagged = np.flatnonzero(~task.flagged)
    wanted = int(np.ceil(SPARED_SHARE * len(unflagged)))
    spared = task.sample(unflagged, min(wanted, len(unflagged) - 1))
    fitted = fit(task.take(np.setdiff1d(np.arange(len(task.bags)), spared)))
    scores = fitted.detector.score(task.bags)
    rows = task.bags.rows_of(spared)
    held_out = _blank(task)
    held_out.instance[rows] = scores.instance[rows]
    held_out.bag[spared] = scores.bag[spared]
    return replace(fitted, held_out=held_out)


def fit_with_held_out(task: Task, fit: Callable[[Task], Fit]) -> Fit:
    """Fits on all bags. If that gives no held-out scores, a further fit on each half scores the other half."""
    fitted = fit(task)
    if fitted.held_out is not None:
        return fitted
    final = fitted.detector.score(task.bags)
    held_out = _blank(task)
    for is_held in (task.fold % 2 == 0, task.fold % 2 == 1):
        if not _can_hold_out(task, is_held):
            continue
        try:
            with muted():
                scores = fit(task.take(np.flatnonzero(~is_held))).detector.score(task.bags)
        except PuadError:  # too few flags in this half
            continue
        is_held_row = is_held[task.bags.row_bag]
        held_out.instance[is_held_row] = _on_scale_of(final.instance, scores.instance, is_held_row)
        held_out.bag[is_held] = _on_scale_of(final.bag, scores.bag, is_held)
    if np.isnan(held_out.bag[~task.flagged]).all():
        return fit_sparing_some(task, fit)
    return replace(fitted, held_out=held_out)


def _can_hold_out(task: Task, is_held: np.ndarray) -> bool:
    """Whether the other bags include an unflagged one, and a flagged one if the task has any."""
    others = task.flagged[~is_held]
    return bool(is_held.any() and not others.all() and others.any() == task.flagged.any())


def _on_scale_of(final: np.ndarray, half: np.ndarray, is_held: np.ndarray) -> np.ndarray:
    """Maps a half's held-out scores to the final fit's scale, by the quantiles of the rows that both were fitted on."""
    if np.isnan(final).all():
        return final[is_held]
    own, target = np.sort(half[~is_held]), np.sort(final[~is_held])
    scores = half[is_held]
    stretch = np.ptp(target) / np.ptp(own) if np.ptp(own) else 1.0
    beyond_range = scores - np.clip(scores, own[0], own[-1])
    return np.interp(scores, own, target) + stretch * beyond_range
