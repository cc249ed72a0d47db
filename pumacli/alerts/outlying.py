"""The detector of sensors that are plainly unlike training. It asks no score, so no log can hide them."""

import numpy as np

from pumacli.alerts.blame import InputCell
from pumacli.model.model import Model
from pumacli.model.scorers.dismissing import Dismissing


def outlying(model: Model, x: np.ndarray, machine: str) -> dict[int, dict[str, InputCell]]:
    """Returns, for the rows that have any, the sensors past their bounds with that input, furthest first."""
    if not (bounds := model.bounds):
        return {}
    excess = np.abs(x.T[bounds.columns].T) / bounds.limits
    rows = np.flatnonzero((excess >= 1).any(axis=1))
    if isinstance(scorer := model.detector.scorer.on(machine), Dismissing):
        rows = rows[~scorer.covers(x[rows])]
    found: dict[int, dict[str, InputCell]] = {row: {} for row in rows.tolist()}
    which, past = np.nonzero(excess[rows] >= 1)
    order = np.argsort(-excess[rows[which], past], kind="stable")
    rows, columns = rows[which[order]], bounds.columns[past[order]]
    for row, column, deviation in zip(rows.tolist(), columns.tolist(), x[rows, columns].tolist(), strict=True):
        if (feature := model.inputs[column]).sensor not in found[row]:
            found[row][feature.sensor] = InputCell(feature, deviation)
    return found
