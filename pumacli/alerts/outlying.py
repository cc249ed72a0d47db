"""The detector of sensors that are plainly unlike training. It asks no score, so no log can hide them."""

from collections import defaultdict

import numpy as np

from pumacli.alerts.blame import InputCell
from pumacli.model.model import Model
from pumacli.model.scorers.dismissing import Dismissing


def outlying(model: Model, x: np.ndarray, machine: str) -> dict[int, dict[str, InputCell]]:
    """For the rows of `x` that have any: the sensors past their bounds, furthest first, each with that channel."""
    if not (bounds := model.bounds):
        return {}
    excess = np.abs(x.T[bounds.columns].T) / bounds.limits
    rows = np.flatnonzero((excess >= 1).any(axis=1))
    if isinstance(scorer := model.detector.scorer.on(machine), Dismissing):
        rows = rows[~scorer.covers(x[rows])]
    found: dict[int, dict[str, InputCell]] = defaultdict(dict)
    for row in rows.tolist():
        past = np.flatnonzero(excess[row] >= 1)
        for column in bounds.columns[past[np.argsort(-excess[row, past], kind="stable")]]:
            found[row].setdefault(model.inputs[column].sensor, InputCell(model.inputs[column], float(x[row, column])))
    return dict(found)
