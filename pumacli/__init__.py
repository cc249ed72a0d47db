"""Positive-unlabeled anomaly scoring for sensor data. The names in `__all__` are the public Python API."""

from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"
__all__ = [
    "DeadFeedError",
    "Model",
    "PUClassifier",
    "PuadError",
    "backtest",
    "bag",
    "check",
    "cross_validate",
    "evaluate",
    "load_model",
    "plot",
    "save_model",
    "score",
    "status",
    "train",
]

if TYPE_CHECKING:
    from pumacli.api.estimator import PUClassifier
    from pumacli.api.functions import (
        DeadFeedError,
        Model,
        PuadError,
        backtest,
        bag,
        check,
        cross_validate,
        evaluate,
        load_model,
        plot,
        save_model,
        score,
        status,
        train,
    )


def __dir__() -> list[str]:
    return [*__all__, *(name for name in globals() if name.startswith("__"))]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "PUClassifier":  # apart, since the other names need no scikit-learn until they train
        from pumacli.api.estimator import PUClassifier

        return PUClassifier
    from pumacli.api import functions

    return getattr(functions, name)
