"""PyOD's detectors, by name. PyOD takes seconds to import, so that happens only when one is asked for."""

import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib import import_module
from importlib.resources import files
from typing import Any

import numpy as np
from sklearn.base import clone

from pumacli.errors import PuadError, UsageError, closest
from pumacli.methods.registry import PYOD_PREFIX


def _modules() -> dict[str, str]:
    """The module of each detector. PyOD exports no list, and importing them all would need all its extras."""
    sources = sorted((entry for entry in files("pyod.models").iterdir() if entry.name.endswith(".py")), key=str)
    return {
        name: f"pyod.models.{source.name.removesuffix('.py')}"
        for source in sources
        for name in re.findall(r"^class (?!Base)([A-Z]\w*)\(Base\w*Detector\)", source.read_text("utf-8"), re.MULTILINE)
    }


def named(text: str) -> Any:
    """A detector with its default settings, for a text like "pyod:LOF" in any case."""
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


def fitted(detector: Any, x: np.ndarray, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    """The scoring function of a copy that is fitted on `x`. Higher means more anomalous."""
    detector = seeded(clone(detector), seed)
    try:
        with redirect_stdout(sys.stderr):  # some print their progress, and standard output is for data
            detector.fit(x.astype(np.float64))
    except (TypeError, ValueError, np.linalg.LinAlgError) as error:
        raise PuadError(f"PyOD's {type(detector).__name__} failed ({error}). Choose another detector.") from error
    return lambda rows: detector.decision_function(rows.astype(np.float64))
