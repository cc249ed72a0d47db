"""What a model and its policy mean for findings."""

from collections.abc import Iterator

import numpy as np

from pumacli.alerts.episodes import Episode
from pumacli.alerts.findings import MachineCondition, Pace
from pumacli.alerts.reasons import explainer_of
from pumacli.alerts.signs import Signs
from pumacli.core.timeline import counted_pause
from pumacli.model.model import Model

DRIFT_BAGS, FEWEST_DRIFTED_WINDOWS = 4, 24
SECOND_ALERT_STEP = 1.0  # in rarity


def drifting_windows(bag: int) -> int:
    return max(DRIFT_BAGS * bag, FEWEST_DRIFTED_WINDOWS)


class Rules:
    """Without `has_findings`, an alert is just a run of windows at the threshold, and only drift makes a finding."""

    def __init__(self, model: Model) -> None:
        policy = self.policy = model.policy
        self.model, self.signs, self.explainer = model, Signs(model.inputs), explainer_of(model)
        self.has_findings = bool(policy.holding and self.explainer)
        self.hold_level = policy.hold_level(model.threshold)
        # Beside an open alert, a second one must be clearly likelier than the first. A bounded score may never be.
        self.second_level = policy.stepped(model.threshold, SECOND_ALERT_STEP) if model.views else model.threshold
        window = policy.window or 1
        bag = model.views.basis.bag if model.views else model.recipe.bag // model.recipe.window if model.recipe else 1
        drifting, clearing = drifting_windows(bag), max(policy.bridge // window, 1)
        self.pace = Pace(
            bag, clearing if self.has_findings else bag, drifting, policy.longest_pause // window // 2 or drifting
        )

    def suspects(self, x: np.ndarray) -> list[str]:
        return self.explainer.suspects(x) if self.explainer else []

    def reach(self, condition: MachineCondition, time: int | None) -> Iterator[Episode]:
        """Ends the alerts that a pause until `time` ends. None says that no more windows will come."""
        pause = 0 if time is None else counted_pause(time - condition.seen_until, self.policy.longest_pause)
        for episode in list(condition.episodes):
            if time is None or (pause > 0 and episode.quiet + pause > self.policy.bridge):
                condition.close(episode)
                yield from [episode] * episode.announced
