"""The likeliest episodes, for a person to look at."""

from dataclasses import replace

import numpy as np

from pumacli.bags import run_offsets
from pumacli.evaluation.figures import scored_bags
from pumacli.evaluation.incidents import Timeline
from pumacli.io.table import Table, texts

LISTED = 20
NOTABLE_QUANTILE = 0.98


def leading_level(scores: Table) -> tuple[str, str]:
    """The probability and alert columns to go by."""
    has_instances = "instance_prob" in scores and not np.isnan(scores["instance_prob"]).all()
    return ("instance_prob", "alert") if has_instances else ("bag_prob", "bag_alert")


def top_episodes(scores: Table, unflagged_only: bool, most: int = LISTED) -> Table:
    """Stretches of alerting or top-scoring windows, highest first. Without times, single rows."""
    rows, _ = scored_bags(scores)
    level, alert = leading_level(rows)
    probability = rows[level]
    eligible = ~(rows["label"] > 0) if unflagged_only and "label" in rows else np.ones(len(rows), dtype=bool)
    notable = probability >= np.quantile(probability[eligible], NOTABLE_QUANTILE) if eligible.any() else eligible
    marked = eligible & (notable | (alert in rows and rows[alert] > 0))
    if "start" in rows:
        members, episode = Timeline.of(rows).runs(marked, bridged_windows=1)
    else:
        members, episode = np.flatnonzero(marked), np.arange(marked.sum())
    offsets = run_offsets(episode)
    peaks = members[np.lexsort((-probability[members], episode))[offsets[:-1]]]
    columns = (
        rows.select("entity", *(("start", "end") if "start" in rows else ("bag", "row")))
        .take(members[offsets[:-1]])
        .columns
    )
    columns |= {"end": rows["end"][members[offsets[1:] - 1]]} if "start" in rows else {}
    columns |= {
        "peak_prob": probability[peaks],
        "sensors": rows["sensors"][peaks] if "sensors" in rows else texts("", len(peaks)),
    }
    return replace(rows, columns=columns, recipe=None).take(np.argsort(-probability[peaks], kind="stable")[:most])


def review_list(scores: Table) -> Table:
    """Its empty `fault` column is for yes or no. As a fault log, it then flags the rows marked yes."""
    numbered = scores if "row" in scores else scores.with_columns(row=np.arange(1.0, len(scores) + 1))
    episodes = top_episodes(numbered, unflagged_only=True)
    return episodes.with_columns(fault=texts("", len(episodes)))
