"""What a model file holds, and the steps that upgrade older files. A file selects from PARTS, and names no import."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from pumacli.alerts.policy import AlertPolicy, Holding
from pumacli.alerts.signs import LoggedFaults
from pumacli.model.model import Calibration, Model
from pumacli.model.recalibration import Recalibration
from pumacli.model.routines import Routines
from pumacli.model.scaling import Scaling
from pumacli.model.scorers.combined import Affine, Blend, Either, FirstColumns, LogOdds, OnTails, Softened, TailScale
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.dismissed import Dismissing
from pumacli.model.scorers.distances import Mahalanobis, Neighbours
from pumacli.model.scorers.ecod import Ecod
from pumacli.model.scorers.forest import Forest
from pumacli.model.scorers.kernel import Kernel
from pumacli.model.scorers.monitors import Guarded, Monitor
from pumacli.model.scorers.networks import Autoencoders, Network
from pumacli.model.views.calendar import Calendar
from pumacli.model.views.regression import Blocks, GroupedRegression, Regression, Terms
from pumacli.model.views.signals import Sources
from pumacli.model.views.usual import DailyProfile, Usual
from pumacli.model.views.views import Views
from pumacli.stored.versions import Format


class Part(NamedTuple):
    """A class, and the names of the fields that are stored, with spaces between them."""

    build: type
    fields: str


PARTS = {
    "model": Part(
        Model,
        "features recipe scaling detector instance bag flat_limits training policy routines recalibrations "
        "lookback logged_faults",
    ),
    "scaling": Part(Scaling, "machines centre scale baseline softness examples"),
    "calibration": Part(Calibration, "scale slope intercept threshold low_sensitivity high_sensitivity"),
    "alert_policy": Part(AlertPolicy, "bridge min_length holding window lists_conditions"),
    "holding": Part(Holding, "logits rarities memory"),
    "logged_faults": Part(LoggedFaults, "descriptions patterns"),
    "detector": Part(Detector, "scorer pooling bags_only"),
    "tail_scale": Part(TailScale, "knots levels spread rise"),
    "affine": Part(Affine, "inner slope intercept"),
    "autoencoders": Part(Autoencoders, "weights biases slope intercept leak squared"),
    "blend": Part(Blend, "members scales weights"),
    "ecod": Part(Ecod, "columns"),
    "forest": Part(Forest, "roots children feature threshold value"),
    "kernel": Part(Kernel, "kind centres weights bias gamma degree"),
    "log_odds": Part(LogOdds, "inner"),
    "mahalanobis": Part(Mahalanobis, "centre axes variances floor"),
    "neighbours": Part(Neighbours, "points count"),
    "network": Part(Network, "weights biases leak"),
    "softened": Part(Softened, "inner"),
    "either": Part(Either, "members scales weights"),
    "on_tails": Part(OnTails, "members scales inner"),
    "first_columns": Part(FirstColumns, "inner count"),
    "monitor": Part(Monitor, "columns directions"),
    "guarded": Part(Guarded, "inner columns limits floor"),
    "dismissing": Part(Dismissing, "inner columns low high ceiling"),
    "recalibration": Part(Recalibration, "sensor machine start end settled gain offset"),
    "routines": Part(Routines, "sensors counters angles patience steady dead_band window warm_up"),
    "views": Part(
        Views,
        "sources judged machines bag patience levels terms regression profile has_range usual_jitter flat_limits "
        "residual recent hour jitter_level jitter swing average_centre average_spread",
    ),
    "sources": Part(Sources, "sensors columns has_extremes counters angles window"),
    "usual": Part(Usual, "centre spread cold_spread"),
    "terms": Part(Terms, "lowest highest knots lags slopes"),
    "regression": Part(Regression, "mean precision weights intercept"),
    "blocks": Part(Blocks, "groups matrices"),
    "grouped_regression": Part(GroupedRegression, "groups regressions"),
    "daily_profile": Part(DailyProfile, "calendar level spread"),
    "calendar": Part(Calendar, "zone parts harmonics knows_weekends days"),
}


def _parts(value: Any, name: str) -> Iterator[dict[str, Any]]:
    """The fields of every part of this name, at any depth."""
    if isinstance(value, dict) and value.get("part") == name:
        yield value["fields"]
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _parts(inner, name)


def _upgrade_to_2(header: dict[str, Any]) -> None:
    for scale in _parts(header, "tail_scale"):
        scale["rise"] = 2.0
    model = header["model"]["fields"]
    model["scaling"]["fields"].setdefault("examples", None)
    record = model["training"]["record"]
    record.setdefault("readings", None)
    if record["method"] == "novelty" and not record["flagged_bags"]:  # most likely it stood in for auto
        record["options"] = {"method": "auto"}
    window = json.loads(model["recipe"]["recipe"])["window"] if model["recipe"] else 0
    policy = {"bridge": window, "min_length": 0, "holding": None, "window": window, "lists_conditions": False}
    model["policy"] = {"part": "alert_policy", "fields": policy}
    model.update(routines=None, recalibrations=[], lookback=None, logged_faults=None)
    for level in (model["instance"]["fields"], model["bag"]["fields"]):
        for name, odds in (("low_sensitivity", 3), ("high_sensitivity", 1 / 3)):
            level[name] = odds * level["threshold"] / (odds * level["threshold"] + 1 - level["threshold"])


MODEL = Format("model", "Copy it again, or train a new one.", [_upgrade_to_2])
