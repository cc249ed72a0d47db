"""How the leaderboard ranks methods on a series."""

import re

import numpy as np
import pandas as pd
import pytest
from support import puad

from pumacli.evaluation.leaderboard import ranked, summarise
from pumacli.evaluation.outcomes import Contender, TrialOutcome
from pumacli.evaluation.records import Criterion
from pumacli.ledger.faults import FaultLog
from pumacli.training.dataset import read_tables

MARKS = ("0011000110", "0000000000")


def entry(name, alerts, column="truth", knows=1.0, ids=()):
    """Two folds of ten days, the second without a fault. With `knows` at 1 the probabilities are perfect."""
    outcomes = []
    for first, marks, alert in zip(["2025-01-01", "2025-02-01"], MARKS, alerts, strict=True):
        start = pd.date_range(first, periods=10, freq="1D")
        marked = np.array(list(map(int, marks)))
        columns = {column: marked, "instance_prob": knows * marked, "alert": list(map(int, alert))}
        columns |= {"alert_id": [one and f"{one} {first}" for one in ids]} if ids else {}
        scores = read_tables([pd.DataFrame({"start": start, "end": start + start.freq, **columns})])
        outcomes.append(TrialOutcome({"instance": [scores]}))
    return summarise(Contender(name, name), outcomes, FaultLog())


@pytest.mark.parametrize(("column", "score"), [("truth", 7 / 19), ("label", 1 / 2 * 1 / 3 * 7 / 8)])
def test_counts_are_pooled_over_folds(column, score):
    # Precision is 1/3 * 14/16 = 7/24, and recall 1/2.
    pooled = entry("m", ("0010000000", "1000100000"), column).incidents
    assert (pooled.faults, pooled.caught, pooled.false_alarms, pooled.alerts) == (2, 1, 2, 3)
    assert (pooled.quiet_share, pooled.score) == pytest.approx((7 / 8, score))


def test_told_alerts_are_what_is_pooled():
    pooled = entry("m", ("0" * 10, "0" * 10), ids=["x", "", "", "x", *[""] * 6]).incidents
    assert (pooled.caught, pooled.false_alarms, pooled.quiet_share) == pytest.approx((1, 1, 10 / 16))


@pytest.mark.parametrize("column", ["truth", "label"])
def test_incidents_rank_first_and_bags_break_ties(column):
    entries = [
        entry("endless", ("1" * 10, "1" * 10), column),
        entry("noisy", ("0010000100", "1001001001"), column),
        entry("blunt", ("0010000100", "0" * 10), column, knows=0.0),
        entry("sharp", ("0010000100", "0" * 10), column),
    ]
    board = ranked(entries, Criterion(has_truth=column == "truth", by_incidents=True))
    assert [one.method for one in board] == ["sharp", "blunt", "noisy", "endless"]
    assert [board[0].incidents.score, board[-1].incidents.score] == [1, 0]


@pytest.mark.parametrize(
    ("dropped", "ranked_by", "header"),
    [
        ([], "incident F1, then bag roc_auc", "incident F1 +faults caught +false alarms +bag AUC"),
        (["truth"], "flagged incident score, then pu flag_auc", "incident score +flags met +unflagged alerts"),
    ],
)
def test_the_leaderboard_shows_what_it_ranks_by(pump_bags, dropped, ranked_by, header):
    pd.read_parquet(pump_bags)[:1200].drop(columns=dropped).to_parquet("t.parquet")
    command = "eval", "t.parquet", "--method", "ecod", "--folds", 2
    figures = puad(*command, "--json").json
    pooled = figures["leaderboard"][0]["incidents"]
    text = puad(*command).out
    assert figures["ranked_by"] == ranked_by and re.search(header, text)
    assert re.search(
        rf"ecod +{pooled['score']:.3f} +{pooled['caught']} of {pooled['faults']} +{pooled['false_alarms']} ", text
    )
