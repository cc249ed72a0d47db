"""Outside estimators on the leaderboard."""

import pytest
from plants import history
from pyod.models.knn import KNN
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import planted_bags, puad, refusal, write

import pumacli


def areas(figures):
    return {entry["method"]: entry["instance"]["roc_auc"]["mean"] for entry in figures["leaderboard"]}


def test_pyod_detectors_by_name():
    run = puad("eval", write("t.csv", planted_bags()), "--method", "iforest,pyod:KNN,pyod:ecod", "--folds", 2, "--json")
    assert areas(run.json).keys() == {"iforest", "pyod:KNN", "pyod:ecod"} and min(areas(run.json).values()) > 0.9


def test_each_kind_of_estimator_is_scored_the_right_way_up():
    forest = IsolationForest(n_estimators=20)
    rivals = [forest, KNN(), make_pipeline(StandardScaler(), KNN()), LogisticRegression(), LogisticRegression(C=0.1)]
    rivals += [RandomForestClassifier(20, min_samples_leaf=5), pumacli.PUClassifier("puma", settings={"steps": 50})]
    found = areas(pumacli.cross_validate(planted_bags(), ["novelty", *rivals], folds=2))
    assert len(found) == 8 and min(found.values()) > 0.85, found
    assert not hasattr(forest, "estimators_") and forest.random_state is None


def test_a_mapping_names_them_and_the_seed_holds():
    first, second = (pumacli.cross_validate(planted_bags(), {"mine": IsolationForest(n_estimators=5)}) for _ in "ab")
    assert list(areas(first)) == ["mine"] and areas(first) == areas(second)


@pytest.mark.parametrize("wrong", [IsolationForest, StandardScaler(), LocalOutlierFactor(), 3])
def test_what_is_no_estimator_is_refused(wrong):
    with pytest.raises(pumacli.PuadError, match=r"estimators|no scores"):
        pumacli.cross_validate(planted_bags(), [wrong])


def test_what_cannot_take_a_rival_says_so():
    history().to_parquet("bags.parquet")
    assert "cannot be stored" in refusal(
        "eval", "bags.parquet", "--backtest", "--retrain", "4d", "--method", "pyod:KNN", status=2
    )
    assert '"occ"' in refusal("eval", "bags.parquet", "--method", "auto", "--occ", "pyod:LOF", status=2)
