"""The HTML report: one file, with nothing to fetch and no script."""

from collections import Counter
from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np

from pumacli import __version__
from pumacli.errors import printable
from pumacli.evaluation import plots
from pumacli.evaluation.display import Section, sections
from pumacli.evaluation.figures import evaluate_scores, scored_bags
from pumacli.evaluation.review import leading_level, top_episodes
from pumacli.io.output import Target, open_output
from pumacli.io.table import Table, concat
from pumacli.io.zones import show_time
from pumacli.model.model import Model
from pumacli.training import verdict
from pumacli.windows.recipe import level_columns

MOST_MACHINES, MOST_EPISODES, TRACED_SENSORS, MOST_SENSORS = 8, 5, 3, 40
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
    rows = (
        "<tr>" + "".join(_tag("td" if i else "th", cell) for cell in row) + "</tr>"
        for i, row in enumerate(section.rows)
    )
    return f"{_tag('h3', section.title)}<table>{''.join(rows)}</table>{_tag('p', ' '.join(section.notes))}"


def _timelines(scores: Table, threshold: float | None) -> Iterator[str]:
    level, alert = leading_level(scores)
    if threshold is None and alert in scores and (alerting := scores[alert] > 0).any():
        lowest = scores[level][alerting].min()
        # Folds have thresholds of their own, and then no one line is right.
        threshold = None if (scores[level][~alerting] > lowest).any() else float(lowest)
    machines = sorted(scores.machines(), key=lambda machine: -np.nan_to_num(scores[level][machine[1]]).max())
    yield _tag("h2", "Probability over time" if "start" in scores else "Probability by row")
    for name, rows in machines[:MOST_MACHINES]:
        yield plots.timeline(scores.take(rows), level, threshold, name)
    if len(machines) > MOST_MACHINES:
        yield _tag("p", f"These are the {MOST_MACHINES} machines with the highest peaks, of {len(machines):,}.")


def _traced(features: Table, named: str, start: int, end: int) -> str:
    """The sensors that the episode names, and then those that stray most from their surroundings."""
    margin, times = (
        max(3 * (end - start), 24 * int(np.median(np.diff(features.instants("start")[:1000], append=0)))),
        features.instants("start"),
    )
    around = features.take((times >= start - margin) & (times < end + margin))
    inside, columns = (
        (around.instants("start") >= start) & (around.instants("start") < end),
        level_columns(features.features),
    )

    def interest(sensor: str) -> tuple[int, float]:
        values = around[columns[sensor]]
        known = ~np.isnan(values)
        strays = (
            np.abs(values[known & inside] - values[known].mean()).max() / (values[known].std() or 1)
            if (known & inside).any()
            else 0
        )
        place = f"; {named}".find(f"; {sensor} ")
        return place if place >= 0 else len(named), -strays

    return plots.traces(
        around, {sensor: columns[sensor] for sensor in sorted(columns, key=interest)[:TRACED_SENSORS]}, start, end
    )


def _episodes(episodes: Table, features: Table | None) -> Iterator[str]:
    yield _tag("h2", "Top episodes")
    machines = dict(features.machines()) if features is not None and level_columns(features.features) else {}
    for row in np.argsort(-episodes["peak_prob"], kind="stable")[:MOST_EPISODES]:
        start, end = (int(episodes.instants(name)[row]) for name in ("start", "end"))
        entity, named = episodes["entity"][row] if "entity" in episodes else "", episodes["sensors"][row]
        span = f"{show_time(start, episodes.zone)} to {show_time(end, episodes.zone)}"
        yield _tag("h3", f"{entity} {span}, peak {episodes['peak_prob'][row]:.3f}".strip()) + _tag("p", named)
        if features is not None and entity in machines:
            yield _traced(features.take(machines[entity]), named, start, end)
    if not len(episodes):
        yield _tag("p", "Nothing alerted.")
    elif not machines:
        yield _tag(
            "p", "Scores hold no readings. For the sensors' traces, use --report on puad score or with --method."
        )


def _curves(scores: Table) -> Iterator[str]:
    rows, offsets = scored_bags(scores)
    level, _ = leading_level(rows)
    if "truth" in rows and level == "instance_prob":
        marked, values, what = rows["truth"] > 0, rows[level], "faulty rows"
    else:
        column, what = ("truth", "faulty bags") if "truth" in rows else ("label", "flagged bags")
        marked, values = (
            np.fmax.reduceat(rows[name], offsets[:-1]) for name in (column, "bag_prob" if "bag_prob" in rows else level)
        )
    if 0 < (marked > 0).sum() < len(marked):
        yield _tag("h2", "Curves") + plots.curves(marked > 0, values, what)
        if what == "flagged bags":
            yield _tag(
                "p", "Without ground truth these count unflagged faults as errors, so they understate the model."
            )


def _health(scores: Table, features: Table | None) -> Iterator[str]:
    yield _tag("h2", "Data health")
    counts = Counter(scores["status"]) if "status" in scores else Counter({"scored": len(scores)})
    rows = [[status, f"{count:,}", f"{count / len(scores):.1%}"] for status, count in counts.most_common()]
    yield _table(Section("Rows by status", [["status", "rows", "share"], *rows]))
    if features is not None and len(features) and (columns := level_columns(features.features)):
        missing = {sensor: np.isnan(features[column]).mean() for sensor, column in columns.items()}
        rows = [
            [
                sensor,
                f"{missing[sensor]:.1%}",
                *(f"{end.reduce(features[columns[sensor]]):.5g}" for end in (np.fmin, np.fmax)),
            ]
            for sensor in sorted(missing, key=lambda sensor: -missing[sensor])[:MOST_SENSORS]
        ]
        yield _table(Section("Sensors", [["sensor", "missing", "lowest mean", "highest mean"], *rows]))


def _write(target: Target, title: str, parts: list[str]) -> None:
    head = f"{META}{_tag('title', title)}<style>{STYLE}</style>"
    body = "\n".join([_tag("h1", title), *parts, _tag("p", f"Made by puad {__version__}.")])
    with open_output(target) as file:
        file.write(f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'.encode())


def write_evaluation_report(target: Target, figures: dict[str, Any], scores: Table, features: Table | None) -> None:
    tables = [_table(section) for section in sections(figures)]
    board = int("leaderboard" in figures)
    with plots.styled():
        parts = [*tables[:board], *_timelines(scores, None), _tag("h2", "Figures"), *tables[board:], *_curves(scores)]
        if "start" in scores:
            parts += _episodes(top_episodes(scores, unflagged_only=False, most=MOST_EPISODES), features)
    _write(target, "puad evaluation", [*parts, *_health(scores, features)])


def write_score_report(target: Target, model: Model, collected: dict[str, list[Table]]) -> None:
    scores, episodes, features = (
        concat(collected[name]) if name in collected else None for name in ("instance", "alert", "features")
    )
    words = [f"Model: {model.training['method']}.", *verdict.sentences(model.training["verdict"])]
    parts = [_tag("p", " ".join(words))]
    if scores is None or np.isnan(scores["bag_prob"]).all():
        _write(target, "puad scores", [*parts, _tag("p", "There was nothing to score.")])
        return
    with plots.styled():
        parts += _timelines(scores, (model.bag if model.detector.bags_only else model.instance).threshold)
        parts += _episodes(episodes, features) if episodes is not None else []
        if "truth" in scores or ("label" in scores and (scores["label"] > 0).any()):
            parts += [_tag("h2", "Figures"), *map(_table, sections(evaluate_scores(scores))), *_curves(scores)]
    _write(target, "puad scores", [*parts, *_health(scores, features)])
