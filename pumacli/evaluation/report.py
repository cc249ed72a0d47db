"""The HTML report: one file, with nothing to fetch and no script."""

from collections import Counter
from collections.abc import Iterator
from html import escape

import numpy as np

from pumacli import __version__
from pumacli.clock.zones import show_time
from pumacli.errors import printable
from pumacli.evaluation import plots
from pumacli.evaluation.display import Section, sections
from pumacli.evaluation.figures import evaluate_scores, scored_bags
from pumacli.evaluation.records import Evaluation
from pumacli.evaluation.review import leading_level, top_episodes
from pumacli.io.files.atomic import Target, open_output
from pumacli.model.model import Model
from pumacli.table import Table, concat
from pumacli.training import verdict
from pumacli.windows.recipe import level_columns

MOST_MACHINES = 8
MOST_EPISODES = 5
MOST_SENSORS = 40
TRACED_SENSORS = 3
META = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; max-width: 980px; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0 } h2 { margin-top: 2rem; border-bottom: 1px solid #dde }
h3 { font-size: 1rem; margin: 1.2rem 0 .3rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums } th { color: #556; font-weight: 500 }
td, th { padding: .15rem 1.4rem .15rem 0; text-align: left; border-bottom: 1px solid #eef }
svg { width: 100%; height: auto } p { color: #556; margin: .4rem 0 }
"""


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(printable(text))}</{name}>"


def _table(section: Section) -> str:
    rows = []
    for number, row in enumerate(section.rows):
        cells = "".join(_tag("th" if number == 0 else "td", cell) for cell in row)
        rows.append(f"<tr>{cells}</tr>")
    return f"{_tag('h3', section.title)}<table>{''.join(rows)}</table>{_tag('p', ' '.join(section.notes))}"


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


def _timelines(scores: Table, threshold: float | None) -> Iterator[str]:
    level, _ = leading_level(scores)
    machines = dict(scores.machines())
    peaks = {name: np.nan_to_num(scores[level][rows]).max() for name, rows in machines.items()}
    yield _tag("h2", "Probability over time" if "start" in scores else "Probability by row")
    for name in sorted(machines, key=lambda name: -peaks[name])[:MOST_MACHINES]:
        yield plots.timeline(scores.take(machines[name]), level, threshold, name)
    if len(machines) > MOST_MACHINES:
        yield _tag("p", f"These are the {MOST_MACHINES} machines with the highest peaks, of {len(machines):,}.")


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
    times = around.instants("start")
    inside = (times >= start) & (times < end)
    columns = level_columns(features.features)

    def interest(sensor: str) -> tuple[int, float]:
        mention = f"; {named}".find(f"; {sensor} ")
        place = mention if mention >= 0 else len(named)
        return place, -_straying(around[columns[sensor]], inside)

    sensors = sorted(columns, key=interest)[:TRACED_SENSORS]
    return plots.traces(around, {sensor: columns[sensor] for sensor in sensors}, start, end)


def _episodes(episodes: Table, features: Table | None) -> Iterator[str]:
    yield _tag("h2", "Top episodes")
    machines = dict(features.machines()) if features is not None and level_columns(features.features) else {}
    for row in np.argsort(-episodes["peak_prob"], kind="stable")[:MOST_EPISODES]:
        start = int(episodes.instants("start")[row])
        end = int(episodes.instants("end")[row])
        entity = episodes["entity"][row] if "entity" in episodes else ""
        named = episodes["sensors"][row]
        span = f"{show_time(start, episodes.zone)} to {show_time(end, episodes.zone)}"
        title = f"{entity} {span}, peak {episodes['peak_prob'][row]:.3f}".strip()
        yield _tag("h3", title) + _tag("p", named)
        if features is not None and entity in machines:
            yield _traced(features.take(machines[entity]), named, start, end)
    if not len(episodes):
        yield _tag("p", "Nothing alerted.")
    elif not machines:
        note = "Scores hold no readings. For the sensors' traces, use --report on puad score or with --method."
        yield _tag("p", note)


def _curves(scores: Table) -> Iterator[str]:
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
        return
    yield _tag("h2", "Curves") + plots.curves(marked, values, positives)
    if not has_truth:
        yield _tag("p", "Without ground truth these count unflagged faults as errors, so they understate the model.")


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


def _health(scores: Table, features: Table | None) -> Iterator[str]:
    yield _tag("h2", "Data health")
    yield _table(_statuses(scores))
    if features is not None and len(features) and level_columns(features.features):
        yield _table(_sensors(features))


def _write(target: Target, title: str, parts: list[str]) -> None:
    head = f"{META}{_tag('title', title)}<style>{STYLE}</style>"
    body = "\n".join([_tag("h1", title), *parts, _tag("p", f"Made by puad {__version__}.")])
    with open_output(target) as file:
        file.write(f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'.encode())


def write_evaluation_report(target: Target, figures: Evaluation, scores: Table, features: Table | None) -> None:
    tables = [_table(section) for section in sections(figures)]
    parts = [tables.pop(0)] if figures.leaderboard else []
    with plots.styled():
        parts += _timelines(scores, _evident_threshold(scores))
        parts += [_tag("h2", "Figures"), *tables, *_curves(scores)]
        if "start" in scores:
            parts += _episodes(top_episodes(scores, unflagged_only=False, most=MOST_EPISODES), features)
    _write(target, "puad evaluation", [*parts, *_health(scores, features)])


def write_score_report(target: Target, model: Model, collected: dict[str, list[Table]]) -> None:
    scores = concat(collected["instance"]) if "instance" in collected else None
    features = concat(collected["features"]) if "features" in collected else None
    words = [f"Model: {model.training['method']}.", *verdict.sentences(model.training["verdict"])]
    parts = [_tag("p", " ".join(words))]
    if scores is None or np.isnan(scores["bag_prob"]).all():
        _write(target, "puad scores", [*parts, _tag("p", "There was nothing to score.")])
        return
    with plots.styled():
        parts += _timelines(scores, model.threshold)
        if "alert" in collected:
            parts += _episodes(concat(collected["alert"]), features)
        if "truth" in scores or ("label" in scores and (scores["label"] > 0).any()):
            parts += [_tag("h2", "Figures"), *map(_table, sections(evaluate_scores(scores))), *_curves(scores)]
    _write(target, "puad scores", [*parts, *_health(scores, features)])
