"""Any of the methods as a scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from pumacli.core.bags import Bags
from pumacli.core.errors import PuadError
from pumacli.core.numeric import logit
from pumacli.core.options import build
from pumacli.core.table import Table
from pumacli.methods.registry import DEFAULT_METHOD
from pumacli.training.options import TrainOptions
from pumacli.training.train import train_model


class PUClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that learns from flagged and unlabeled rows, or bags of rows.

    Args:
        method: One that `puad methods` lists.
        prior: The share of rows that are positive. By default it is estimated.
        preset: "paper" for the published settings.
        settings: The method's own, like `{"steps": 100}`.
        device: "auto", "cpu", "cuda" or "mps".
        random_state: The seed.

    Attributes:
        classes_: The label of unlabeled rows, and then that of flagged ones.
        model_: The trained `Model`. Its features are called x0, x1 and so on.
        threshold_: The probability at which `puad score` would alert. `predict` cuts at 0.5, as in scikit-learn.
    """

    def __init__(
        self,
        method: str = DEFAULT_METHOD,
        *,
        prior: float | None = None,
        preset: str | None = None,
        settings: Mapping[str, object] | None = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.method = method
        self.prior = prior
        self.preset = preset
        self.settings = settings
        self.device = device
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, bags: ArrayLike | None = None) -> Self:
        """Train on these rows.

        Args:
            X: Features, with NaN for what is missing.
            y: The higher of its two values marks the flagged rows. All zeros, or all false, flags none.
            bags: Each row's bag. One flagged row flags its whole bag. By default each row is a bag of its own.

        Raises:
            ValueError: The data or the parameters cannot be trained with.
        """
        x, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=2)
        self.classes_ = _classes(y)
        table = self._table(x).with_columns(label=(y == self.classes_[1]).astype(np.float64))
        if bags is not None:
            check_consistent_length(x, bags)
            numbers = np.unique(column_or_1d(bags), return_inverse=True)[1]
            table = table.with_columns(bag=numbers.astype(str).astype(object))
        seed = self.random_state
        seed = seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31 - 1)
        try:
            self.model_ = train_model(table, build(TrainOptions, self.get_params() | {"seed": seed})).model
        except PuadError as error:
            raise ValueError(str(error)) from error
        self.threshold_ = self.model_.threshold
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(rows, 2): the probabilities of being negative and positive. A method for bags takes each row for a bag."""
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        inputs = self.model_.scorer_inputs(self._table(x)).x
        scores = self.model_.probabilities(Bags(inputs, np.arange(len(x) + 1)))
        positive = scores.bag if self.model_.detector.bags_only else scores.instance
        return np.column_stack([1 - positive, positive])

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The log-odds that each row is positive."""
        return logit(self.predict_proba(X)[:, 1])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likelier class of each row."""
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(int)]

    def _table(self, x: np.ndarray) -> Table:
        return Table({f"x{number}": column for number, column in enumerate(x.T)}, name="X")


def _classes(y: Any) -> np.ndarray:
    check_classification_targets(y)
    if (kind := type_of_target(y, input_name="y")) != "binary":
        raise ValueError(f"Only binary classification is supported. The type of the target is {kind}.")
    classes = np.unique(y)
    if len(classes) == 2:
        return classes
    if y.dtype.kind in "biuf" and not y.any():
        return np.array([0, 1], dtype=y.dtype)
    raise ValueError(f"y has only one class, {classes[0]}. Give 1 for flagged rows and 0 for the rest.")
