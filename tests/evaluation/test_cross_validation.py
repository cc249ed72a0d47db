"""Splits, and the leaderboard."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from plants import GRID, log_of, plant, with_fault
from support import planted_bags, puad, says, write

import pumacli
from pumacli.evaluation.splits import make_splits
from pumacli.training.dataset import arrange, read_tables


@pytest.mark.parametrize("how", ["time", "stratified"])
def test_splits_keep_episodes_whole(pump_bags, how):
    data = arrange(read_tables([pump_bags]))
    splits = make_splits(data, how, 4, np.random.default_rng(0))
    assert len(splits) == 4 and sum(test.astype(int) for _, test in splits).max() == 1
    for train, test in splits:
        assert data.flagged[train].any() and not (set(data.episode[train]) & set(data.episode[test])) - {-1}
        assert how != "time" or np.flatnonzero(train).max() < np.flatnonzero(test).min()


def test_split_by_machine():
    table = planted_bags().assign(entity=lambda t: (t["bag"] % 3).astype(str))
    data = arrange(read_tables([table]))
    machine = data.table["entity"][data.offsets[:-1]]
    splits = make_splits(data, "machine", 4, np.random.default_rng(0))
    assert sorted(sorted(set(machine[test])) for _, test in splits) == [["0"], ["1"], ["2"]]


def test_leaderboard_hides_labels_and_survives_a_failing_method():
    write("t.csv", planted_bags())
    flags = "--method", "ecod,nnpu", "--label-frequency", "0.01,0.5", "--folds", 2, "--set", "steps=60"
    run = puad("eval", "t.csv", *flags, "--json")
    board = {(entry["label_frequency"], entry["method"]): entry for entry in run.json["leaderboard"]}
    assert board[0.01, "nnpu"]["folds"] == 0 and says(run.err, "nnpu", "failed", "2 of 2")
    assert board[0.5, "nnpu"]["instance"]["roc_auc"]["mean"] > 0.9 and board[0.5, "nnpu"]["fit_seconds"] > 0
    assert board[0.01, "ecod"]["bag"]["roc_auc"] == board[0.5, "ecod"]["bag"]["roc_auc"]
    assert re.search(r"nnpu +1% .*failed", puad("eval", "t.csv", *flags).out)


def test_a_fleet_that_is_never_free_of_flags_still_splits_in_time():
    hours = np.tile(np.arange(48), 4)
    machine = np.repeat(np.arange(4), 48)
    start = pd.Timestamp("2025-03-18") + pd.to_timedelta(hours, "h")
    label = (hours - 2 * machine) % 8 < 3
    table = pd.DataFrame(
        {"entity": machine, "start": start, "end": start + pd.Timedelta("1h"), "label": label, "a": hours}
    )
    data = arrange(read_tables([table]))
    splits = make_splits(data, "time", 4, np.random.default_rng(0))
    assert len(splits) == 4
    for train, test in splits:
        assert not (set(data.episode[train]) & set(data.episode[test])) - {-1}
        assert hours[train].max() < hours[test & ~label].min()


def test_an_empty_truth_column_is_no_truth():
    flags = "--method", "ecod", "--folds", 2, "--json", "--report", "r.html"
    figures = puad("eval", write("t.csv", planted_bags().assign(truth=np.nan)), *flags).json
    assert figures["ranked_by"] == "pu flag_auc" and "Curves" in Path("r.html").read_text()


def test_a_repeated_label_frequency_counts_once():
    board = pumacli.cross_validate(planted_bags(), ["ecod"], folds=2, label_frequency=[0.5, 0.5])["leaderboard"]
    assert [entry["folds"] for entry in board] == [2]


DAYS = [2, 5, 9, 11.5, 14, 17, 19.5]


def export(size):
    frame = plant(21, first=0, seed=0)
    for day in DAYS:
        frame = with_fault(frame, "vibration", day, 3, size)
    return write("export.csv", frame), "--events", write("log.csv", log_of(DAYS, 3))


def test_an_export_and_its_log_get_a_verdict_in_one_command():
    assert says(puad("eval", *export(1), "--folds", 2).out.splitlines()[0], "auto beats chance", "5 of 5")
    grid = "--window", GRID[0], "--bag", GRID[1]
    piped = puad("eval", "--events", "log.csv", *grid, "--json", stdin=Path("export.csv").read_text()).json
    puad("bag", "export.csv", "--events", "log.csv", *grid, "-o", "bags.parquet")
    through_files = puad("eval", "bags.parquet", "--events", "log.csv", "--method", "auto", "--json").json
    assert piped["flagged_event"] == through_files["flagged_event"] and piped["verdict"] == "useful"


def test_windows_and_bags_are_compared_as_methods_are():
    figures = pumacli.evaluate(export(1)[0], events="log.csv", window=["30min", "1h"], bag="4h,8h", folds=2)
    grids = {(entry["window"], entry["bag_length"]) for entry in figures["leaderboard"]}
    assert grids == {("30min", "4h"), ("30min", "8h"), ("1h", "4h"), ("1h", "8h")}
    assert figures["best"] == figures["leaderboard"][0]["name"] and " in " in figures["best"]
    assert figures["leaderboard"][0]["incidents"]["faults"] == figures["flagged_event"]["faults"]


def test_where_nothing_beats_chance_nothing_leads():
    command = "eval", *export(0), "--method", "novelty,ecod,iforest", "--window", GRID[0], "--bag", GRID[1]
    figures, said = puad(*command, "--json").json, puad(*command).out
    assert (figures["best"], figures["within_noise"], figures["verdict"]) == (None, [], "at chance")
    assert said.startswith("Nothing beats chance") and "leads" not in said
