"""`train --ask`: the stretches whose answers would teach most, each with the sensor that raises the question."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.table import ASKED, HEALTHY
from pumacli.expected.views.view import View
from pumacli.methods.monitors.choice import weigh_monitors
from pumacli.methods.monitors.panel import Candidate, Panel
from pumacli.methods.monitors.questions import choose_questions
from pumacli.training.core import Trained
from pumacli.training.dataset import follows_previous

QUESTIONS = 10


@dataclass(frozen=True)
class Suspicion:
    """`rows` are one bag's, in the dataset. `sensor` is to blame, in the `direction` of this `view`."""

    rows: np.ndarray
    sensor: str
    view: View
    direction: int


def suspicions(trained: Trained, most: int = QUESTIONS) -> list[Suspicion]:
    """For a model with views. The most telling comes first."""
    task, panel, peaks = trained.task, Panel.of(trained.task), list[np.ndarray]()
    assert task.series is not None
    candidates, posterior = weigh_monitors(task, panel, peaks)
    table, offsets = task.series.table, task.bags.offsets
    is_known = task.flagged | np.logical_or.reduceat(table.marked(ASKED) | table.marked(HEALTHY), offsets[:-1])
    follows = follows_previous(table, offsets)
    questions = choose_questions(np.vstack(peaks), posterior.belief(), task.flagged, is_known, follows, most)
    return [_suspicion(panel, candidates[guess], np.arange(*offsets[bag : bag + 2])) for bag, guess in questions]


def _suspicion(panel: Panel, candidate: Candidate, rows: np.ndarray) -> Suspicion:
    """By the largest deviation among those that the candidate reads."""
    numbers, directions = panel.channels_of(candidate), np.array(candidate.directions)[:, None]
    values = panel.channels[..., rows][numbers][:, list(candidate.sensors)]
    peak = np.unravel_index(np.where(directions == 0, np.abs(values), directions * values).argmax(), values.shape)
    sensor, view = panel.views.sensors[candidate.sensors[peak[1]]], panel.views.channels[numbers[peak[0]]].view
    return Suspicion(rows, sensor, view, 1 if values[peak] >= 0 else -1)
