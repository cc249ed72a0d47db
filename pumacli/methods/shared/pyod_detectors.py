"""PyOD's detectors, by name. PyOD takes seconds to import, so that happens only when one is asked for."""

import io
import random
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from importlib import import_module
from importlib.resources import files
from typing import Any

import numpy as np
from sklearn.base import clone

from pumacli.core.errors import PuadError, UsageError, closest
from pumacli.methods.registry import PYOD_PREFIX

PROBE_ROWS, PROBE_FEATURES = 40, 3


def _modules() -> dict[str, str]:
    """Returns the module of each detector. PyOD exports no list, and importing them all would need all its extras."""
    sources = sorted((entry for entry in files("pyod.models").iterdir() if entry.name.endswith(".py")), key=str)
    return {
        name: f"pyod.models.{source.name.removesuffix('.py')}"
        for source in sources
        for name in re.findall(r"^class (?!Base)([A-Z]\w*)\(Base\w*Detector\)", source.read_text("utf-8"), re.MULTILINE)
    }


def named(text: str) -> Any:
    """Returns a detector with its default settings, for a text like "pyod:LOF" in any case."""
    modules, asked = _modules(), text[len(PYOD_PREFIX) :]
    name = next((name for name in modules if name.lower() == asked.lower()), None)
    if name is None:
        hint = closest(asked.upper(), modules)
        raise UsageError(f'PyOD has no detector "{asked}".{hint} Give a class name from its manual, like pyod:LOF.')
    try:
        return getattr(import_module(modules[name]), name)()
    except ImportError as error:
        raise UsageError(f"PyOD's {name} needs a package that is missing ({error}). Install it.") from error
    except (TypeError, ValueError) as error:
        raise UsageError(f"PyOD's {name} does not work with its defaults ({error}). Choose another.") from error


def seeded(estimator: Any, seed: int) -> Any:
    """Sets every `random_state` in it that is still open."""
    given = estimator.get_params()
    unset = [name for name, value in given.items() if name.endswith("random_state") and value is None]
    return estimator.set_params(**dict.fromkeys(unset, seed))


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """Seeds the global generators for a while. Some detectors draw from them, with or without a `random_state`."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):  # a detector that needs it has imported it
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.manual_seed(seed)
        yield


def fitted(detector: Any, x: np.ndarray, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    """Returns the scoring function of a copy that is fitted on `x`. Higher means more anomalous."""

    def run(step: Callable[[], Any]) -> Any:
        try:
            with _global_seed(seed), redirect_stdout(sys.stderr):  # some print progress, and stdout is for data
                return step()
        except (TypeError, ValueError, NotImplementedError, np.linalg.LinAlgError) as error:
            raise PuadError(f"PyOD's {type(detector).__name__} failed ({error}). Choose another detector.") from error

    def fit_copy() -> Any:
        copy = seeded(clone(detector), seed)
        copy.fit(x.astype(np.float64))  # not all of them return themselves
        return copy

    trained = run(fit_copy)
    return lambda rows: run(lambda: trained.decision_function(rows.astype(np.float64)))


def require_learning(detector: Any) -> None:
    """Refuses a detector that scores the same rows alike after fits on two different clouds."""
    near, far = np.random.default_rng(0).standard_normal((2, PROBE_ROWS, PROBE_FEATURES))
    clouds = near, 2 * far + 3
    try:
        with redirect_stderr(io.StringIO()), warnings.catch_warnings(action="ignore"):
            first, second = (fitted(detector, cloud, seed=0)(np.vstack(clouds)) for cloud in clouds)
    except Exception:  # it may need rows of another shape, and the real fit reports any other fault
        return
    if np.array_equal(first, second) and np.ptp(first) > 0:  # constant scores show only that the clouds are too small
        raise UsageError(
            f"PyOD's {type(detector).__name__} ignores the rows that it was fitted on, and only compares new rows "
            "with each other. Choose a detector that learns, like pyod:KNN or pyod:LOF."
        )
