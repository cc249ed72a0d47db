import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import QUICK, planted_bags

import pumacli
from pumacli import PUClassifier

TABLE, TEST, FEATURES = planted_bags(), planted_bags(60, seed=1), list("abcd")


@parametrize_with_checks([PUClassifier("rf", settings={"trees": 5})])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["auto", "nnpu", "lsdd"])
def test_it_is_the_same_model_as_train_gives(method):
    table = TABLE.drop(columns="bag").rename(columns={name: f"x{number}" for number, name in enumerate(FEATURES)})
    model = pumacli.train(table, method, device="cpu", **QUICK.get(method, {}))
    estimator = PUClassifier(method, settings=QUICK.get(method), device="cpu").fit(TABLE[FEATURES], TABLE["label"])
    expected = pumacli.score(model, table)[model.detector.probability_column]
    np.testing.assert_allclose(estimator.predict_proba(TABLE[FEATURES])[:, 1], expected, rtol=1e-5)
    assert estimator.threshold_ == model.threshold


def test_bags_in_a_pipeline_and_a_search():
    pipeline = make_pipeline(StandardScaler(), PUClassifier())
    search = GridSearchCV(pipeline, {"puclassifier__method": ["puma", "iforest"]}, scoring="roc_auc", cv=GroupKFold(2))
    search.fit(TABLE[FEATURES], TABLE["label"], groups=TABLE["bag"], puclassifier__bags=TABLE["bag"])
    assert search.best_estimator_[-1].model_.training.bags == TABLE["bag"].nunique()
    assert roc_auc_score(TEST["truth"], search.decision_function(TEST[FEATURES])) > 0.95


def test_without_flags_and_with_gaps():
    x = TABLE[FEATURES].mask(np.eye(len(TABLE), 4, dtype=bool))
    estimator = PUClassifier().fit(x, np.zeros(len(x), dtype=int))
    assert roc_auc_score(TEST["truth"], estimator.predict_proba(TEST[FEATURES])[:, 1]) > 0.9


@pytest.mark.parametrize(("parameters", "words"), [({"method": "pumma"}, '"puma"'), ({"prior": 2}, "impossible")])
def test_wrong_parameters_are_value_errors(parameters, words):
    with pytest.raises(ValueError, match=words):
        PUClassifier(**parameters).fit(TABLE[FEATURES], TABLE["label"])
