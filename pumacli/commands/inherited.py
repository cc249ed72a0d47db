"""The options that a model has stored, for an update to take over and for `score` to go by."""

from datetime import timedelta
from typing import Any

import msgspec

from pumacli.core.options import options_of
from pumacli.io.options import ReadOptions
from pumacli.model.model import Model


def reading_options(model: Model) -> dict[str, Any]:
    stored = vars(model.recipe.reader) if model.recipe else {}
    return {
        name: value for name, value in stored.items() if name in options_of(ReadOptions) and value not in (None, ())
    }


def training_options(model: Model, method: str | None) -> dict[str, Any]:
    """Returns the options that the model was trained with. With another `method`, its settings are left out."""
    record, recipe = model.training, model.recipe
    values = {"method": record.method, "seed": record.seed} | msgspec.to_builtins(record.options)
    if record.prior_source == "given":
        values["prior"] = record.prior
    if method in (None, values["method"]):
        values |= {"preset": record.preset, "settings": record.settings}
    if recipe:
        values |= {name: timedelta(microseconds=getattr(recipe, name)) for name in ("window", "bag", "offset")}
        values |= {"off": recipe.off, "peers": recipe.peers, **reading_options(model)}
        values["angles"] = None if recipe.detects_angles else recipe.angles or ("none",)
        values["counters"] = None if recipe.counters is None else recipe.counters or ("none",)
    return {name: value for name, value in values.items() if value is not None}
