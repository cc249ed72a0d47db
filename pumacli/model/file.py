"""The model file. Nothing in it names an import: each part's kind selects from a fixed table."""

import hashlib
import os
import sys
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from pumacli.bags import Bags
from pumacli.errors import PuadError
from pumacli.io.files.atomic import Target, open_output
from pumacli.io.files.sources import STDIN, STDIN_NAME
from pumacli.model import archive
from pumacli.model.model import Calibration, Model
from pumacli.model.scaling import Scaling
from pumacli.model.scorers.combined import Affine, Blend, LogOdds, Softened, TailScale
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.distances import Mahalanobis, Neighbours
from pumacli.model.scorers.ecod import Ecod
from pumacli.model.scorers.forest import Forest
from pumacli.model.scorers.kernel import Kernel
from pumacli.model.scorers.networks import Autoencoders, Network
from pumacli.windows.recipe import Recipe

FORMAT = 1
REMEDY = "Copy it again, or train a new one."

# These names, and the names of each class's fields, are the format.
PARTS: dict[str, type] = {
    "model": Model,
    "scaling": Scaling,
    "calibration": Calibration,
    "detector": Detector,
    "tail_scale": TailScale,
    "affine": Affine,
    "autoencoders": Autoencoders,
    "blend": Blend,
    "ecod": Ecod,
    "forest": Forest,
    "kernel": Kernel,
    "log_odds": LogOdds,
    "mahalanobis": Mahalanobis,
    "neighbours": Neighbours,
    "network": Network,
    "softened": Softened,
}
_NAMES = {kind: name for name, kind in PARTS.items()}


def _encode(value: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {"array": path}
    if isinstance(value, list):
        return [_encode(item, f"{path}.{i}", arrays) for i, item in enumerate(value)]
    if isinstance(value, Recipe):
        return {"recipe": value.to_json()}
    if isinstance(value, dict):
        return {"record": value}
    if type(value) in _NAMES:
        names = [entry.name for entry in fields(value) if entry.metadata.get("stored", True)]
        parts = {name: _encode(getattr(value, name), f"{path}.{name}", arrays) for name in names}
        return {"part": _NAMES[type(value)], "fields": parts}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: dict[str, np.ndarray], name: str) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays, name) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    if "recipe" in value:
        return Recipe.from_json(value["recipe"], name)
    if "record" in value:
        return value["record"]
    if value["part"] not in PARTS:
        raise PuadError(f"{name} holds a scorer that this release lacks. Upgrade puad to read it.")
    return PARTS[value["part"]](**{key: _decode(item, arrays, name) for key, item in value["fields"].items()})


def _check(model: Model, arrays: dict[str, np.ndarray]) -> None:
    """Scoring one row shows any array whose shape does not fit the others."""
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("it holds values that are not finite")
    probe = Bags(model.scaling(np.zeros((2, len(model.features)))), np.array([0, 2]))
    if not np.isfinite(model.probabilities(probe).bag).all():
        raise ValueError("its scores are not finite")


def to_bytes(model: Model) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    header = {"model": _encode(model, "model", arrays)}
    try:
        _check(model, arrays)
        return archive.pack("model", FORMAT, header, arrays)
    except ValueError as error:
        raise PuadError(
            f"training diverged, and no model was written: {error}. Try another --seed or method."
        ) from error


def from_bytes(content: bytes, name: str) -> Model:
    header, arrays = archive.unpack(content, name, "model", FORMAT, REMEDY)
    try:
        model = _decode(header["model"], arrays, name)
        _check(model, arrays)
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError) as error:
        raise PuadError(f"{name} is not a valid model ({error}). {REMEDY}") from error
    return replace(model, fingerprint=hashlib.sha256(content).hexdigest()[:16])


def save_model(model: Model, target: Target) -> None:
    content = to_bytes(model)
    with open_output(target) as file:
        file.write(content)


def load_model(path: str | os.PathLike[str]) -> Model:
    if str(path) == STDIN:
        return from_bytes(sys.stdin.buffer.read(), STDIN_NAME)
    if not Path(path).exists() or Path(path).is_dir():
        raise PuadError(f"{path} is no model file. Check the path, or make one with `puad train`.")
    return from_bytes(Path(path).read_bytes(), str(path))
