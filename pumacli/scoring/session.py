"""What one run of `score` works with."""

from collections.abc import Collection
from dataclasses import replace

from pumacli.alerts.described import Describer
from pumacli.alerts.engine import Engine
from pumacli.core.errors import UsageError, closest
from pumacli.core.log import log
from pumacli.io.vocabulary import matches_any
from pumacli.model.model import Model
from pumacli.scoring.announcer import Announcer
from pumacli.scoring.options import ScoreOptions
from pumacli.scoring.state import State
from pumacli.scoring.summary import RunSummary
from pumacli.windows.marks import Marks


def with_overrides(model: Model, options: ScoreOptions) -> Model:
    """Returns the model with the thresholds, the alert policy and the sensors that the options ask for."""
    bag_threshold = options.bag_threshold
    if bag_threshold is None and (options.level == "bag" or model.detector.bags_only):
        bag_threshold = options.threshold
    given = {"instance": options.threshold, "bag": bag_threshold}
    sensitivity = options.sensitivity
    thresholds = {"instance": model.instance.at(sensitivity), "bag": model.bag.at(sensitivity)}
    thresholds |= {name: threshold for name, threshold in given.items() if threshold is not None}
    policy, bridge = model.policy, options.duration("bridge")
    # Both options speak of windows at the threshold, so with either one nothing else holds an alert.
    if bridge is not None:
        policy = policy.plain(bridge)
    elif policy.hysteresis and given["bag" if model.detector.bags_only else "instance"] is not None:
        policy = policy.plain(bridge=policy.window)
    return replace(
        model,
        instance=replace(model.instance, threshold=thresholds["instance"]),
        bag=replace(model.bag, threshold=thresholds["bag"]),
        policy=replace(policy, min_length=options.duration("min_length") or 0),
        retired=tuple(sensor for sensor in model.sensors if matches_any(options.without, sensor)),
    )


def check_retired(model: Model, patterns: tuple[str, ...]) -> None:
    """Raises if --without leaves no sensor, and notes each of its patterns that matches none."""
    # An update drops a retired sensor while the crontab still names it, so that is worth no warning.
    for pattern in patterns:
        if not any(matches_any((pattern,), sensor) for sensor in model.sensors):
            log.info(f'--without "{pattern}" matches no sensor of this model.{closest(pattern, model.sensors)}')
    if len(model.retired) == len(model.sensors):
        raise UsageError("--without leaves no sensor to score. Name fewer.")


class Session:
    """`wanted` names the kinds of output that someone will use. `marks` are the logs, once a feed has read them."""

    def __init__(self, model: Model, options: ScoreOptions, wanted: Collection[str], state: State) -> None:
        self.model, self.options, self.wanted, self.state = model, options, wanted, state
        check_retired(model, options.without)
        self.engine, self.summary = Engine(model), RunSummary(model)
        state.belong_to(model)
        self.announcer = Announcer(state, options.announce)
        self.marks: Marks | None = None

    @property
    def describer(self) -> Describer:
        return Describer(self.model, self.state.zone, self.state.told_as)
