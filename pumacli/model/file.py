"""Reading and writing the model file. What it holds is in `schema`."""

import hashlib
import json
import os
import sys
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from pumacli.core.bags import Bags
from pumacli.core.errors import PuadError, require
from pumacli.core.stored.archive import Archive, pack, unpack
from pumacli.core.table import Table, as_times
from pumacli.io.files.atomic import Target, open_output
from pumacli.io.files.sources import STDIN, STDIN_NAME, is_path
from pumacli.model.model import Model
from pumacli.model.record import TrainingRecord
from pumacli.model.schema import MODEL, PARTS, parts, stored_fields
from pumacli.windows.features.feature import feature_names
from pumacli.windows.recipe import Recipe
from pumacli.windows.recipe_format import recipe_from_json, recipe_to_json


def _encode(value: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    """Returns a value as JSON's types. Its arrays are put into `arrays`, each under its `path`."""
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {"array": path}
    if isinstance(value, list):
        return [_encode(item, f"{path}.{i}", arrays) for i, item in enumerate(value)]
    if isinstance(value, Recipe):
        return {"recipe": recipe_to_json(value)}
    if isinstance(value, TrainingRecord):
        return {"record": msgspec.to_builtins(value)}
    if is_dataclass(value):
        names = {part: name for name, part in parts().items()}
        fields = {key: _encode(getattr(value, key), f"{path}.{key}", arrays) for key in stored_fields(type(value))}
        return {"part": names[type(value)], "fields": fields}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: dict[str, np.ndarray], name: str) -> Any:
    """Undoes `_encode`. `name` names the file in errors."""
    if isinstance(value, list):
        return [_decode(item, arrays, name) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    if "recipe" in value:
        return recipe_from_json(value["recipe"], name)
    if "record" in value:
        return msgspec.convert(value["record"], TrainingRecord)
    part = PARTS.get(value["part"]) or parts().get(value["part"])  # the second is slower, and adds the views
    if part is None:
        raise PuadError(f"{name} holds a scorer or a view that this release lacks. Upgrade puad to read it.")
    require(set(value["fields"]) == set(stored_fields(part)), f"its {value['part']} has the wrong fields")
    return part(**{field: _decode(item, arrays, name) for field, item in value["fields"].items()})


def _check(model: Model, arrays: dict[str, np.ndarray]) -> None:
    """Raises ValueError if the model's arrays or scores are not finite, or its parts do not fit each other."""
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("it holds values that are not finite")
    # Scoring two rows of zeros shows any array whose shape does not fit the others.
    columns = feature_names(model.recipe) if model.recipe else []
    zeros = {name: np.zeros(2) for name in (*columns, *model.columns)}
    starts = np.arange(3) * (model.recipe.window if model.recipe else 1)
    table = Table({"start": as_times(starts[:-1]), "end": as_times(starts[1:]), **zeros})
    probe = Bags(model.scorer_inputs(table).x, np.array([0, 2]))
    if not np.isfinite(model.probabilities(probe).bag).all():
        raise ValueError("its scores are not finite")


def to_bytes(model: Model) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    header = {"model": _encode(model, "model", arrays)}
    try:
        _check(model, arrays)
        json.dumps(header, allow_nan=False)  # refuses a number that is not finite
        return pack(MODEL.kind, Archive(MODEL.number, header, arrays))
    except ValueError as error:
        raise PuadError(
            f"training diverged, and no model was written: {error}. Try another --seed or method."
        ) from error


def from_bytes(content: bytes, name: str) -> Model:
    archive = unpack(content, name, MODEL)
    try:
        MODEL.upgrade(archive.header, archive.format)
        model = _decode(archive.header["model"], archive.arrays, name)
        _check(model, archive.arrays)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, msgspec.ValidationError) as error:
        raise PuadError(f"{name} is not a valid model ({error}). {MODEL.remedy}") from error
    return replace(model, fingerprint=hashlib.sha256(content).hexdigest()[:16], format=archive.format)


def save_model(model: Model, target: Target) -> None:
    """Write a model to a file, which is replaced only once the new one is whole."""
    if not isinstance(model, Model):
        raise PuadError(f"expected a model, as `train` returns it, but got {type(model).__name__}.")
    content = to_bytes(model)
    with open_output(target) as file:
        file.write(content)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that this release, or any earlier one, has written.

    Raises:
        PuadError: It is missing, damaged, or from a newer release.
    """
    if not is_path(path):
        raise PuadError(f"expected a model or the path of one, but got {type(path).__name__}.")
    if str(path) == STDIN:
        return from_bytes(sys.stdin.buffer.read(), STDIN_NAME)
    if not Path(path).exists() or Path(path).is_dir():
        raise PuadError(f"{path} is no model file. Check the path, or make one with `puad train`.")
    return from_bytes(Path(path).read_bytes(), str(path))
