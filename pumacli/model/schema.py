"""What a model file holds. A file selects from `parts`, and names no import."""

from dataclasses import fields

from pumacli.core.stored import upgrades
from pumacli.core.stored.versions import Format
from pumacli.expected.sensors.dropouts import Dropout
from pumacli.expected.sensors.habits import Habit, Onset, Timer
from pumacli.expected.sensors.limits import SignsOfRunning
from pumacli.expected.sensors.preprocessor import Preprocessor
from pumacli.expected.sensors.recalibrated import Recalibration
from pumacli.expected.sensors.steady import Steady
from pumacli.expected.views.basis import Basis
from pumacli.expected.views.calendar import Calendar
from pumacli.expected.views.hour import DailyProfile
from pumacli.expected.views.loads import Load
from pumacli.expected.views.modes import Modes
from pumacli.expected.views.norms import Norm
from pumacli.expected.views.references import Accepted
from pumacli.expected.views.registry import view_classes
from pumacli.expected.views.regression import Blocks, GroupedRegression, Regression, Terms
from pumacli.expected.views.signals import Sources
from pumacli.expected.views.views import Views
from pumacli.model.logged_faults import LoggedFaults
from pumacli.model.model import Calibration, Model
from pumacli.model.policy import AlertPolicy, Hysteresis
from pumacli.model.scaling import Scaling
from pumacli.model.scorers.combined import (
    Affine,
    Blend,
    Chosen,
    Either,
    FirstColumns,
    LogOdds,
    OnTails,
    Softened,
    TailScale,
)
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.discriminant import Discriminant
from pumacli.model.scorers.dismissing import Dismissing
from pumacli.model.scorers.distances import Mahalanobis, Neighbours
from pumacli.model.scorers.ecod import Ecod
from pumacli.model.scorers.forest import Forest
from pumacli.model.scorers.guarded import Bounds, Guarded
from pumacli.model.scorers.kernel import Kernel
from pumacli.model.scorers.monitor import Monitor
from pumacli.model.scorers.networks import Autoencoders, Network

PARTS: dict[str, type] = {
    "model": Model,
    "scaling": Scaling,
    "calibration": Calibration,
    "alert_policy": AlertPolicy,
    "holding": Hysteresis,
    "logged_faults": LoggedFaults,
    "accepted": Accepted,
    "signs_of_running": SignsOfRunning,
    "detector": Detector,
    "tail_scale": TailScale,
    "affine": Affine,
    "autoencoders": Autoencoders,
    "blend": Blend,
    "discriminant": Discriminant,
    "ecod": Ecod,
    "forest": Forest,
    "kernel": Kernel,
    "log_odds": LogOdds,
    "mahalanobis": Mahalanobis,
    "neighbours": Neighbours,
    "network": Network,
    "softened": Softened,
    "either": Either,
    "on_tails": OnTails,
    "first_columns": FirstColumns,
    "chosen": Chosen,
    "monitor": Monitor,
    "bounds": Bounds,
    "guarded": Guarded,
    "dismissing": Dismissing,
    "recalibration": Recalibration,
    "routines": Preprocessor,
    "dropout": Dropout,
    "habit": Habit,
    "timer": Timer,
    "onset": Onset,
    "steady": Steady,
    "views": Views,
    "basis": Basis,
    "load": Load,
    "modes": Modes,
    "sources": Sources,
    "usual": Norm,
    "terms": Terms,
    "regression": Regression,
    "blocks": Blocks,
    "grouped_regression": GroupedRegression,
    "daily_profile": DailyProfile,
    "calendar": Calendar,
}


UNSTORED = ("fingerprint", "format", "retired")  # of a `Model`: they belong to its file, or to one run


def parts() -> dict[str, type]:
    """Returns every class that a file may hold, by its stored name: `PARTS`, and one for each view."""
    return PARTS | {f"{view.name}_view": view for view in view_classes()}


def stored_fields(part: type) -> list[str]:
    return [field.name for field in fields(part) if not (part is Model and field.name in UNSTORED)]


MODEL = Format("model", "Copy it again, or train a new one.", upgrades.MODEL_STEPS)
