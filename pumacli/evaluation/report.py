"""The HTML reports, which `templates` lays out. Each is one file, with nothing to fetch and no script."""

from collections import Counter
from dataclasses import dataclass

import jinja2
import numpy as np

from pumacli import __version__
from pumacli.clock.zones import show_time
from pumacli.errors import printable
from pumacli.evaluation import plots
from pumacli.evaluation.display import Section, sections
from pumacli.evaluation.figures import evaluate_scores, scored_bags
from pumacli.evaluation.records import Evaluation
from pumacli.evaluation.review import leading_level, top_episodes
from pumacli.evaluation.told import distinct_alerts
from pumacli.features.feature import level_columns
from pumacli.io.files.atomic import Target, open_output
from pumacli.model.model import Model
from pumacli.table import Table, concat

MOST_MACHINES = 8
MOST_EPISODES = 5
MOST_SENSORS = 40
TRACED_SENSORS = 3
ALERT_DETAILS = ("reason", "severity", "ended", "similar")


@dataclass(frozen=True)
class Timelines:
    """Plots, here and below, are SVG. `machines` also counts those that have none."""

    plots: list[str]
    machines: int
    has_times: bool


@dataclass(frozen=True)
class Episode:
    title: str
    sensors: str
    details: dict[str, str]
    plot: str


@dataclass(frozen=True)
class Episodes:
    top: list[Episode]
    has_readings: bool


@dataclass(frozen=True)
class Curves:
    plot: str
    has_truth: bool


def _evident_threshold(scores: Table) -> float | None:
    """The lowest probability that alerts. Folds have thresholds of their own, and then no one line is right."""
    level, alert = leading_level(scores)
    if alert not in scores:
        return None
    alerting = scores[alert] > 0
    if not alerting.any():
        return None
    lowest = scores[level][alerting].min()
    return None if (scores[level][~alerting] > lowest).any() else float(lowest)


def _timelines(scores: Table, threshold: float | None) -> Timelines:
    level, _ = leading_level(scores)
    machines = dict(scores.machines())
    peaks = {name: np.nan_to_num(scores[level][rows]).max() for name, rows in machines.items()}
    highest = sorted(machines, key=lambda name: -peaks[name])[:MOST_MACHINES]
    drawn = [plots.timeline(scores.take(machines[name]), level, threshold, name) for name in highest]
    return Timelines(drawn, machines=len(machines), has_times="start" in scores)


def _surroundings(features: Table, start: int, end: int) -> Table:
    """An episode with three times its length on either side, or 24 windows if that is more."""
    times = features.instants("start")
    window = int(np.median(np.diff(times[:1000], append=0)))
    margin = max(3 * (end - start), 24 * window)
    return features.take((times >= start - margin) & (times < end + margin))


def _straying(values: np.ndarray, inside: np.ndarray) -> float:
    """How many standard deviations the values `inside` get from the mean of all."""
    known = ~np.isnan(values)
    if not (known & inside).any():
        return 0.0
    farthest = np.abs(values[known & inside] - values[known].mean()).max()
    return farthest / (values[known].std() or 1)


def _traced(features: Table, named: str, start: int, end: int) -> str:
    """The sensors that the episode names, and then those that stray most from their surroundings."""
    around = _surroundings(features, start, end)
    if not len(around):
        return ""
    times = around.instants("start")
    inside = (times >= start) & (times < end)
    columns = level_columns(features.features)

    def interest(sensor: str) -> tuple[int, float]:
        mention = f"; {named}".find(f"; {sensor} ")
        place = mention if mention >= 0 else len(named)
        return place, -_straying(around[columns[sensor]], inside)

    sensors = sorted(columns, key=interest)[:TRACED_SENSORS]
    return plots.traces(around, {sensor: columns[sensor] for sensor in sensors}, start, end)


def _rows_to_show(episodes: Table) -> np.ndarray:
    """The highest peaks, and then the longest of the alerts that have none, such as those of missing readings."""
    peaks = episodes["peak_prob"]
    highest = np.argsort(-peaks, kind="stable")
    longest = np.argsort(episodes.instants("start") - episodes.instants("end"), kind="stable")
    with_peak, without = highest[~np.isnan(peaks[highest])], longest[np.isnan(peaks[longest])]
    return np.concatenate([with_peak[:MOST_EPISODES], without[:MOST_EPISODES]])


def _episodes(episodes: Table, features: Table | None) -> Episodes:
    machines = dict(features.machines()) if features is not None and level_columns(features.features) else {}
    top = []
    for row in _rows_to_show(episodes):
        start = int(episodes.instants("start")[row])
        end = int(episodes.instants("end")[row])
        entity = episodes["entity"][row] if "entity" in episodes else ""
        named = episodes["sensors"][row]
        span = f"{show_time(start, episodes.zone)} to {show_time(end, episodes.zone)}"
        title = f"{entity} {span}".strip()
        if "kind" in episodes and episodes["kind"][row] not in ("", "fault"):
            title += f", {episodes['kind'][row].replace('_', ' ')}"
        if not np.isnan(peak := episodes["peak_prob"][row]):
            title += f", peak {peak:.3f}"
        details = {name: episodes[name][row] for name in ALERT_DETAILS if name in episodes and episodes[name][row]}
        plot = ""
        if features is not None and entity in machines:
            plot = _traced(features.take(machines[entity]), named, start, end)
        top.append(Episode(title, named, details, plot))
    return Episodes(top, has_readings=bool(machines))


def _curves(scores: Table) -> Curves | None:
    """Of rows where both truth and scores speak of rows, and otherwise of bags."""
    rows, offsets = scored_bags(scores)
    level, _ = leading_level(rows)
    has_truth = rows.has_numbers("truth")
    if has_truth and level == "instance_prob":
        positives = "faulty rows"
        marked = rows["truth"] > 0
        values = rows[level]
    else:
        positives = "faulty bags" if has_truth else "flagged bags"
        marked = np.fmax.reduceat(rows["truth" if has_truth else "label"], offsets[:-1]) > 0
        values = np.fmax.reduceat(rows["bag_prob" if "bag_prob" in rows else level], offsets[:-1])
    if marked.all() or not marked.any():
        return None
    return Curves(plots.curves(marked, values, positives), has_truth)


def _statuses(scores: Table) -> Section:
    counts = Counter(scores["status"]) if "status" in scores else Counter({"scored": len(scores)})
    rows = [[status, f"{count:,}", f"{count / len(scores):.1%}"] for status, count in counts.most_common()]
    return Section("Rows by status", [["status", "rows", "share"], *rows])


def _sensors(features: Table) -> Section:
    """Those with the most missing come first."""
    levels = {sensor: features[column] for sensor, column in level_columns(features.features).items()}
    missing = {sensor: np.isnan(values).mean() for sensor, values in levels.items()}
    rows = [["sensor", "missing", "lowest mean", "highest mean"]]
    for sensor in sorted(missing, key=lambda sensor: -missing[sensor])[:MOST_SENSORS]:
        lowest, highest = np.fmin.reduce(levels[sensor]), np.fmax.reduce(levels[sensor])
        rows.append([sensor, f"{missing[sensor]:.1%}", f"{lowest:.5g}", f"{highest:.5g}"])
    return Section("Sensors", rows)


def _health(scores: Table, features: Table | None) -> list[Section]:
    if features is not None and len(features) and level_columns(features.features):
        return [_statuses(scores), _sensors(features)]
    return [_statuses(scores)]


def _without_controls(value: object) -> object:
    """Escaping leaves control characters in users' names."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


def _page(template: str, **parts: object) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pumacli.evaluation"),
        autoescape=True,
        finalize=_without_controls,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(version=__version__, **parts).encode()


def _write(target: Target, template: str, **parts: object) -> None:
    with open_output(target) as file:
        file.write(_page(template, **parts))


def write_evaluation_report(
    target: Target, figures: Evaluation, scores: Table, features: Table | None, alerts: Table | None = None
) -> None:
    """The report of `eval`. Its episodes are `alerts`, or else the top scores. `features` give them traces."""
    tables = sections(figures)
    parts: dict[str, object] = {"leaderboard": tables.pop(0)} if figures.leaderboard else {}
    with plots.styled():
        parts["timelines"] = _timelines(scores, _evident_threshold(scores))
        parts["curves"] = _curves(scores)
        if "start" in scores:
            parts["episodes"] = _episodes(alerts or top_episodes(scores, False, MOST_EPISODES), features)
    _write(target, "evaluation.html", figures=tables, health=_health(scores, features), **parts)


def write_alerts_report(target: Target, figures: Evaluation, alerts: Table) -> None:
    """The report of `eval` on a list of alerts, which has no scores to plot."""
    _write(target, "alerts.html", figures=sections(figures), episodes=_episodes(alerts, features=None))


def score_report(model: Model, collected: dict[str, list[Table]]) -> bytes:
    """The report of `score`, from the pieces that it `collected` at each level."""
    scores = concat(collected["instance"]) if "instance" in collected else None
    features = concat(collected["features"]) if "features" in collected else None
    words = [f"Model: {model.training.method}.", *model.training.verdict.sentences()]
    if scores is None or np.isnan(scores["bag_prob"]).all():
        return _page("scores.html", words=words)
    with plots.styled():
        parts: dict[str, object] = {"timelines": _timelines(scores, model.threshold)}
        if "alert" in collected:
            parts["episodes"] = _episodes(distinct_alerts(concat(collected["alert"])), features)
        if "truth" in scores or ("label" in scores and (scores["label"] > 0).any()):
            parts["figures"] = sections(evaluate_scores(scores))
            parts["curves"] = _curves(scores)
    return _page("scores.html", words=words, health=_health(scores, features), **parts)
