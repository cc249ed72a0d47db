"""What one run of `score` works with."""

from dataclasses import dataclass, replace
from functools import cached_property

from pumacli.alerts.reasons import Explainer
from pumacli.model.model import Model
from pumacli.scoring.health.summary import Health
from pumacli.scoring.options import ScoreOptions
from pumacli.scoring.resume.memory import Memory


def with_overrides(model: Model, options: ScoreOptions) -> Model:
    """The model with the thresholds and the alert policy that the options ask for."""
    bag_threshold = options.bag_threshold
    if bag_threshold is None and (options.level == "bag" or model.detector.bags_only):
        bag_threshold = options.threshold
    if options.threshold is not None:
        model = replace(model, instance=replace(model.instance, threshold=options.threshold))
    if bag_threshold is not None:
        model = replace(model, bag=replace(model.bag, threshold=bag_threshold))
    lengths = {name: length for name in ("bridge", "min_length") if (length := options.duration(name)) is not None}
    return replace(model, policy=replace(model.policy, **lengths))


@dataclass(frozen=True)
class Session:
    """`wanted` names the kinds of output that someone will use."""

    model: Model
    options: ScoreOptions
    wanted: set[str]
    memory: Memory
    health: Health

    @cached_property
    def explainer(self) -> Explainer | None:
        return self.model.explainer()
