"""What a model file holds. A file selects from `parts`, and names no import."""

from dataclasses import fields
from typing import Any, NamedTuple

from pumacli.core.stored import upgrades
from pumacli.core.stored.versions import Format
from pumacli.expected.sensors.habits import Habit
from pumacli.expected.sensors.occasions import Onset, Timer
from pumacli.expected.sensors.recalibrated import Recalibration
from pumacli.expected.sensors.routines import Routines
from pumacli.expected.sensors.steady import Steady
from pumacli.expected.views.basis import Basis
from pumacli.expected.views.calendar import Calendar
from pumacli.expected.views.hour import DailyProfile
from pumacli.expected.views.loads import Load
from pumacli.expected.views.norms import Norm
from pumacli.expected.views.references import Accepted
from pumacli.expected.views.registry import view_classes
from pumacli.expected.views.regression import Blocks, GroupedRegression, Regression, Terms
from pumacli.expected.views.signals import Sources
from pumacli.expected.views.views import Views
from pumacli.model.logged_faults import LoggedFaults
from pumacli.model.model import Calibration, Model
from pumacli.model.policy import AlertPolicy, Holding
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
from pumacli.model.scorers.dismissing import Dismissing
from pumacli.model.scorers.distances import Mahalanobis, Neighbours
from pumacli.model.scorers.ecod import Ecod
from pumacli.model.scorers.forest import Forest
from pumacli.model.scorers.guarded import Guarded
from pumacli.model.scorers.kernel import Kernel
from pumacli.model.scorers.monitor import Monitor
from pumacli.model.scorers.networks import Autoencoders, Network


class Part(NamedTuple):
    """A class, and the names of the fields that are stored, with spaces between them.

    One like `levels=scale` is stored under the first name, and has the second in the class.
    """

    build: type
    fields: str

    @property
    def attributes(self) -> dict[str, str]:
        """By their stored names."""
        return {field.partition("=")[0]: field.rpartition("=")[2] for field in self.fields.split()}


PARTS = {
    "model": Part(
        Model,
        "features recipe scaling detector instance bag flat_limits training policy routines recalibrations "
        "lookback=views logged_faults accepted",
    ),
    "scaling": Part(Scaling, "machines centre scale baseline softness examples"),
    "calibration": Part(Calibration, "scale slope intercept threshold low_sensitivity high_sensitivity"),
    "alert_policy": Part(AlertPolicy, "bridge min_length holding window lists_conditions"),
    "holding": Part(Holding, "logits rarities memory"),
    "logged_faults": Part(LoggedFaults, "descriptions patterns"),
    "accepted": Part(Accepted, "machines low high"),
    "detector": Part(Detector, "scorer pooling bags_only"),
    "tail_scale": Part(TailScale, "knots levels=rarities spread rise"),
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
    "chosen": Part(Chosen, "inner columns"),
    "monitor": Part(Monitor, "columns directions"),
    "guarded": Part(Guarded, "inner columns limits floor"),
    "dismissing": Part(Dismissing, "inner columns low high ceiling"),
    "recalibration": Part(Recalibration, "sensor machine start end settled gain offset"),
    "routines": Part(Routines, "sensors counters angles patience=max_silence steady window warm_up habits"),
    "habit": Part(Habit, "machine occasion first sensors lengths low high"),
    "timer": Part(Timer, "period zone"),
    "onset": Part(Onset, "rest length sensor cut is_over"),
    "steady": Part(Steady, "sensors machines value dead_band"),
    "views": Part(Views, "basis members judged average_centre average_spread"),
    "basis": Part(
        Basis,
        "sources machines bag patience=max_silence levels=scale calendar terms regression residual "
        "knows_machines loads",
    ),
    "load": Part(Load, "leaders offsets gains usual known followers slopes bends memory"),
    "sources": Part(Sources, "sensors columns has_extremes counters angles window has_std"),
    "usual": Part(Norm, "centre spread cold_spread"),
    "terms": Part(Terms, "lowest highest knots lags slopes waits"),
    "regression": Part(Regression, "mean precision weights intercept"),
    "blocks": Part(Blocks, "groups matrices"),
    "grouped_regression": Part(GroupedRegression, "groups regressions"),
    "daily_profile": Part(DailyProfile, "calendar level spread"),
    "calendar": Part(Calendar, "zone parts harmonics knows_weekends days"),
}


def parts() -> dict[str, Part]:
    """With one for each view, which stores all its fields."""
    views: list[Any] = view_classes()
    return PARTS | {f"{view.name}_view": Part(view, " ".join(field.name for field in fields(view))) for view in views}


MODEL = Format("model", "Copy it again, or train a new one.", [upgrades.model_to_2, upgrades.model_to_3])
