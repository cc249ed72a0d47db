"""The alert policy and the thresholds of a series, chosen by replaying held-out windows."""

from dataclasses import dataclass

import numpy as np

from pumacli.alerts.findings import FAR_DEVIATIONS, SILENT_BAGS
from pumacli.alerts.thresholds import Replay, cut_at_share
from pumacli.core.bags import run_offsets
from pumacli.core.clock.durations import WEEK
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import PuadError
from pumacli.core.log import log
from pumacli.core.numeric import log_odds
from pumacli.core.scratch import in_turn
from pumacli.expected.series import Series
from pumacli.methods.task import Task
from pumacli.model.logged_faults import LoggedFaults, pattern
from pumacli.model.policy import AlertPolicy, Holding
from pumacli.model.scorers.combined import TailScale
from pumacli.model.scorers.pooling import max_pool
from pumacli.training.options import TrainOptions
from pumacli.training.priors import USUAL_LABEL_FREQUENCY
from pumacli.windows.recipe import Recipe
from pumacli.windows.trailing import LONGEST_BAG, time_scale

MEMORY_BAGS = 24
BAGS_FOR_AN_ALERT = 20  # the budget without flags
CLEAR_DEVIATIONS = 5.5  # without flags, there are no more alerts than training had stretches so far out
FEWEST_ALERTS = 0.3  # in a stretch as long as training, where that had no clear deviation
BRIDGES_BETWEEN_ALERTS = 4  # where alerts are expected often, the bridge is short enough that they do not merge
SENSITIVITY_STEP = 1.0  # in rarity
STRONGEST_WINDOWS, MOST_LOGGED_FAULTS = 5, 200


@dataclass(frozen=True)
class Alerts:
    """`thresholds` has a rarity for each sensitivity."""

    replay: Replay
    holding: Holding
    thresholds: dict[str, float]
    logged_share: float | None


def choose_alerts(
    task: Task,
    series: Series,
    rows: np.ndarray,
    probability: np.ndarray,
    leader: np.ndarray,
    sizes: np.ndarray,
    options: TrainOptions,
    trusts_flags: bool,
    follows_deviations: bool,
) -> Alerts:
    """`rows` are those that were held out. Each has a `probability`, and a `leader`: the sensor with the largest of all
    deviations, which are the `sizes`. A score `follows_deviations` if a gross one is sure to raise it.
    """
    timeline, episode = series.timeline.take(rows), task.episode[task.bags.row_bag[rows]]
    scale = TailScale.fit(log_odds(probability[episode < 0]))
    holding = Holding(scale.knots, scale.rarities, MEMORY_BAGS * time_scale(series.bag))
    weeks, episodes = timeline.weeks.sum(), len(np.unique(episode[episode >= 0])) * trusts_flags
    per_week, logged_share = options.alerts_per_week, options.logged_share
    bridge = min(series.bag, LONGEST_BAG) * series.window
    if expected := per_week * weeks if per_week else episodes / USUAL_LABEL_FREQUENCY:
        bridge = min(bridge, int(weeks * WEEK / expected / BRIDGES_BETWEEN_ALERTS))
    policy = AlertPolicy(bridge, holding=holding, window=series.window)
    rarity, is_clear = holding.rarity(probability), sizes >= CLEAR_DEVIATIONS
    replay = Replay(
        policy,
        timeline,
        rarity,
        episode,
        series.healthy[rows],
        series.unanswered,
        leader,
        sizes >= FAR_DEVIATIONS,
        SILENT_BAGS * series.bag * series.window,
    )
    if per_week:
        if not weeks:
            raise PuadError("the table's rows end where they start, so it has no weeks. Mend or remove its end column.")
        if per_week * weeks < 1:
            log.warning(f"the held-out data cover {weeks:.2g} weeks, too few to measure so low an alert rate.")
        normal = replay.threshold_to_tell(replay.share_of(per_week * weeks))
    elif not episodes:
        clear = len(policy.episodes(timeline, is_clear))
        budget = replay.share_of(len(rows) / series.bag / BAGS_FOR_AN_ALERT)
        normal = replay.threshold_for(max(min(clear, budget), FEWEST_ALERTS))
    elif not task.logged.any():  # a few answers may show that faults are common, but hardly that they are rare
        bag_offsets = run_offsets(task.bags.row_bag[rows])
        share = min(max_pool(is_clear, bag_offsets).mean(), 1 / BAGS_FOR_AN_ALERT)
        by_answers = replay.threshold_for_flags(logged_share or replay.logged_share())
        normal = min(by_answers, cut_at_share(max_pool(rarity, bag_offsets), share))
    elif logged_share in (None, 1) and follows_deviations and replay.only_flags_have(is_clear):
        logged_share, normal = 1.0, replay.threshold_for_unknown(FEWEST_ALERTS)
    else:
        logged_share = logged_share or replay.logged_share()
        normal = replay.threshold_for_flags(logged_share)
    if not per_week and not follows_deviations:  # a score like a forest's may never pass its highest in training
        normal = min(normal, float(rarity.max()))
    steps = {"low": SENSITIVITY_STEP, "normal": 0, "high": -min(SENSITIVITY_STEP, normal / 2)}
    return Alerts(
        replay,
        holding,
        {name: normal + step for name, step in steps.items()},
        logged_share if episodes and not per_week else None,
    )


def logged_faults(task: Task, recipe: Recipe | None, scores: np.ndarray, deviations: np.ndarray) -> LoggedFaults | None:
    """The latest flagged episodes, each by its strongest windows. `deviations` is (rows, columns of a pattern)."""
    assert task.series is not None
    table, timeline = task.series.table, task.series.timeline
    episodes = [task.bags.rows_of(np.flatnonzero(task.episode == number)) for number in range(task.episode.max() + 1)]
    descriptions, patterns = [], []
    for rows in in_turn(sorted(episodes, key=lambda rows: -timeline.start[rows[0]])[:MOST_LOGGED_FAULTS]):
        strongest = rows[np.argsort(-scores[rows], kind="stable")[:STRONGEST_WINDOWS]]
        if not (found := pattern(deviations[strongest])).any():
            continue
        entity = table["entity"][rows[0]] if "entity" in table else ""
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
