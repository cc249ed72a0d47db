"""The alert policy of a series, and how many alerts its thresholds allow among the held-out windows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pumacli.alerts.thresholds import AlertRuns
from pumacli.core.clock.durations import WEEK
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import PuadError
from pumacli.core.log import log
from pumacli.core.numeric import log_odds
from pumacli.core.scratch import in_turn
from pumacli.expected.series import Series
from pumacli.methods.task import Task
from pumacli.model.logged_faults import LoggedFaults, pattern
from pumacli.model.policy import AlertPolicy, Hysteresis
from pumacli.model.scorers.combined import TailScale
from pumacli.training.options import TrainOptions
from pumacli.windows.recipe import Recipe
from pumacli.windows.trailing import LONGEST_BAG, time_scale

MEMORY_BAGS = 24
BAGS_FOR_AN_ALERT = 20  # without flags; and there are no more alerts than training had clear deviations
FEWEST_ALERTS = 0.3  # in a stretch as long as training, where that had no clear deviation
BRIDGES_BETWEEN_ALERTS = 4  # where alerts are expected often, the bridge is short enough that they do not merge
SENSITIVITY_STEP = 1.0  # in rarity
STRONGEST_WINDOWS, MOST_LOGGED_FAULTS = 5, 200


@dataclass(frozen=True)
class AlertThresholds:
    """The thresholds of a series: a rarity for each sensitivity, and the alerts that any rarity would give."""

    runs: AlertRuns
    hysteresis: Hysteresis
    thresholds: dict[str, float]
    logged_share: float | None


@dataclass(frozen=True)
class _Flags:
    """What a log says of the `runs`. `episode` has the number of each window's flagged episode, or -1.

    `healthy` is a mask of the windows known to be sound. `left_out` counts unanswered alerts that are not among them.
    """

    runs: AlertRuns
    episode: np.ndarray
    healthy: np.ndarray
    left_out: int

    @cached_property
    def peaks(self) -> np.ndarray:
        """The highest rarity of each flagged episode."""
        numbers = np.unique(self.episode[self.episode >= 0])
        return np.array([self.runs.rarity[self.episode == number].max() for number in numbers])

    @cached_property
    def _known_before(self) -> np.ndarray:
        """For each window, how many earlier ones are flagged or healthy."""
        return np.concatenate([[0], np.cumsum((self.episode >= 0) | self.healthy)])

    def unknown(self, runs: np.ndarray) -> int:
        """Counts the runs that meet neither a flag nor healthy time, with the alerts that were left out."""
        known = self._known_before
        return int((known[runs[:, 1] + 1] == known[runs[:, 0]]).sum()) + self.left_out

    def threshold_of_a_whole_log(self) -> float:
        """Returns the lowest threshold with no unknown run, plus a margin that loses no flagged episode found there."""
        quiet = min(threshold for threshold, runs in self.runs.tried.items() if not self.unknown(runs))
        return float(self.peaks[self.peaks >= quiet].min(initial=quiet - np.log(FEWEST_ALERTS)))


def choose_alerts(
    task: Task,
    series: Series,
    rows: np.ndarray,
    probability: np.ndarray,
    is_clear: np.ndarray,
    options: TrainOptions,
    logged_share: float | None,
) -> AlertThresholds:
    """Returns the alert policy and thresholds, chosen on the held-out `rows`.

    Each row has a `probability`, and `is_clear` if some sensor is far out in it. `logged_share` is None where the model
    ranks the flags as chance would. It then stays quiet but for gross faults.
    """
    timeline, episode = series.timeline.take(rows), task.episode[task.bags.row_bag[rows]]
    scale = TailScale.fit(log_odds(probability[episode < 0]))
    hysteresis = Hysteresis(scale.knots, scale.rarities, MEMORY_BAGS * time_scale(series.bag))
    weeks, per_week = timeline.weeks.sum(), options.alerts_per_week
    episodes = len(np.unique(episode[episode >= 0])) if logged_share else 0
    bridge = min(series.bag, LONGEST_BAG) * series.window
    expected_alerts = per_week * weeks if per_week else episodes / (logged_share or 1)
    if expected_alerts:
        bridge = min(bridge, int(weeks * WEEK / expected_alerts / BRIDGES_BETWEEN_ALERTS))
    policy = AlertPolicy(bridge, hysteresis=hysteresis, window=series.window)
    rarity, is_clear = hysteresis.rarity(probability), is_clear.copy()
    # What was set aside is one likely fault, however often its score comes and goes.
    for stretch in timeline.stretches(~task.normal_rows[rows] & (episode < 0)):
        rarity[stretch], is_clear[stretch] = rarity[stretch].max(), True
    runs = AlertRuns(policy, timeline, rarity)
    flags = _Flags(runs, episode, series.healthy[rows], series.unanswered)

    def less_left_out(alerts: float) -> float:
        return max(alerts - flags.left_out, min(alerts, 1))

    if per_week:
        if not weeks:
            raise PuadError("the table's rows end where they start, so it has no weeks. Mend or remove its end column.")
        if per_week * weeks < 1:
            log.warning(f"the held-out data cover {weeks:.2g} weeks, too few to measure so low an alert rate.")
        normal = runs.threshold_for(less_left_out(per_week * weeks))
    elif logged_share is None:
        normal = runs.threshold_for(FEWEST_ALERTS)
    else:
        usual = less_left_out(len(rows) / series.bag / BAGS_FOR_AN_ALERT)
        budget = max(min(len(policy.runs(timeline, is_clear)), usual), FEWEST_ALERTS)
        is_whole = False
        if episodes:
            is_whole = logged_share == 1 and bool(task.views and task.logged.any()) and not flags.left_out
            # A few answers may show that faults are common, but hardly that they are rare.
            budget = max(less_left_out(episodes / logged_share), 0 if task.logged.any() else budget)
        normal = flags.threshold_of_a_whole_log() if is_whole else runs.threshold_for(budget)
        if not task.views:  # a score like a forest's may never pass its highest in training
            normal = min(normal, float(runs.rarity.max()))
    steps = {"low": SENSITIVITY_STEP, "normal": 0, "high": -min(SENSITIVITY_STEP, normal / 2)}
    thresholds = {name: normal + step for name, step in steps.items()}
    return AlertThresholds(runs, hysteresis, thresholds, logged_share if episodes and not per_week else None)


def logged_faults(task: Task, recipe: Recipe | None, scores: np.ndarray) -> LoggedFaults | None:
    """Returns the latest flagged episodes, each with a description and the pattern of its strongest windows."""
    assert task.series is not None
    table, timeline = task.series.table, task.series.timeline
    episodes = [task.bags.rows_of(np.flatnonzero(task.episode == number)) for number in range(task.episode.max() + 1)]
    descriptions, patterns = [], []
    for rows in in_turn(sorted(episodes, key=lambda rows: -timeline.start[rows[0]])[:MOST_LOGGED_FAULTS]):
        strongest = rows[np.argsort(-scores[rows], kind="stable")[:STRONGEST_WINDOWS]]
        found = pattern(task.bags.x[strongest])
        if not found.any():
            continue
        entity = table.entity_at(rows[0])
        start, end, peak = int(timeline.start[rows[0]]), int(timeline.end[rows[-1]]), timeline.start[strongest[0]]
        entries = [
            entry
            for entry in (recipe.remarks if recipe else ())
            if entry.entity in ("", entity) and entry.start < end and entry.end > start
        ]
        entry = min(entries, key=lambda one: (not one.text, max(one.start - peak, peak - one.end)), default=None)
        when = show_time(entry.start if entry else start, table.zone) + (f" on {entity}" if entity else "")
        descriptions.append(f"{when}: {entry.text}" if entry and entry.text else when)
        patterns.append(found)
    return LoggedFaults(descriptions, np.array(patterns, dtype=np.float32)) if descriptions else None
