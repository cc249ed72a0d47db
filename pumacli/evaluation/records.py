"""What `eval` finds. The fields' names and order are those of `eval --json`."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from pumacli.core.table import Table
from pumacli.evaluation.metrics import Figures
from pumacli.evaluation.readings import SensorBands
from pumacli.ledger.ledger import Ledger
from pumacli.model.record import AT_CHANCE

ConfidenceIntervals = dict[str, list[float] | None]
LEVEL_FIGURES = ("roc_auc", "average_precision", "f1", "precision", "recall")


@dataclass(frozen=True)
class Undefined:
    """Stands in for a part that cannot be computed at all. Its `names` are null in JSON."""

    names: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class LevelFigures:
    """The figures of instances or of bags, against the truth. `reason` says why some are None."""

    roc_auc: float | None
    average_precision: float | None
    best_f1_optimistic: float | None
    f1: float | None
    precision: float | None
    recall: float | None
    count: int
    positives: int
    chance: Figures
    interval: ConfidenceIntervals
    reason: str | None


@dataclass(frozen=True)
class IncidentFigures:
    """The figures of whole faults and alerts. `assumes` says what was taken for granted, as the input does not tell."""

    faults: int
    caught: int
    false_alarms: int
    alerts: int
    recall: float | None
    precision: float | None
    f1: float | None
    median_delay_seconds: float | None
    median_warning_seconds: float | None
    false_alarms_per_week: float | None
    chance: Figures
    time_in_alert: float | None
    interval: ConfidenceIntervals
    reason: str | None
    assumes: str | None = None
    false_alerts: list[dict[str, Any]] = field(default_factory=list)
    left_out: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class FlagFigures:
    """The figures of bags, against their flags."""

    flag_recall: float | None
    alert_share: float | None
    recall_squared_over_share: float | None
    flag_auc: float | None
    corrected_auc: float | None
    flagged_bags: int
    bag_prior: float
    chance: Figures
    interval: ConfidenceIntervals
    reason: str | None


@dataclass(frozen=True)
class MarkFigures:
    """Counts of alerts: those that meet a flag, those that meet only healthy time, and the rest."""

    confirmed: int
    dismissed: int
    unanswered: int
    precision: float | None


Defined = LevelFigures | IncidentFigures | FlagFigures


@dataclass(frozen=True)
class Spread:
    """One figure over the folds in which it is defined."""

    mean: float | None
    sd: float | None
    chance: float | None


@dataclass(frozen=True)
class Pooled:
    """Incidents over all folds. Without truth, flagged episodes stand in for faults.

    `quiet_share` is the share of the time outside them that was not in alert, and `score` is what ranks.
    """

    score: float | None
    faults: int
    caught: int
    false_alarms: int
    alerts: int
    quiet_share: float | None


@dataclass(frozen=True)
class LeaderboardRow:
    """One line of a leaderboard. `folds` counts those on which the method could be trained.

    Its `name` is the method's, with the `window` and `bag_length` where several are compared.
    """

    name: str
    method: str
    window: str | None
    bag_length: str | None
    label_frequency: float | None
    folds: int
    failures: list[str]
    instance: dict[str, Spread]
    bag: dict[str, Spread]
    event: dict[str, Spread]
    pu: dict[str, Spread]
    fit_seconds: float | None
    incidents: Pooled | None
    verdict: str

    def spread(self, part: str, name: str) -> Spread:
        return getattr(self, part)[name]


@dataclass(frozen=True)
class Criterion:
    """What a leaderboard is ranked by: a series by its incidents first, and any table by a figure of its bags."""

    has_truth: bool
    by_incidents: bool

    @property
    def bag_figure(self) -> tuple[str, str]:
        """A part and one of its figures."""
        return ("bag", "roc_auc") if self.has_truth else ("pu", "flag_auc")

    def __str__(self) -> str:
        figure = " ".join(self.bag_figure)
        if not self.by_incidents:
            return figure
        return f"{'incident F1' if self.has_truth else 'flagged incident score'}, then {figure}"


@dataclass(frozen=True)
class Leaderboard:
    """The ranked entries. The figures of the `first` are given in full. Those `within_noise` cannot be told from it."""

    split: str
    folds: int
    ranked_by: Criterion
    entries: list[LeaderboardRow]
    first: LeaderboardRow
    within_noise: list[str]

    @property
    def best(self) -> str | None:
        """The name of the first entry, or None where nothing beats chance."""
        return None if self.first.verdict == AT_CHANCE else self.first.name


@dataclass(frozen=True)
class Backtest:
    """What cron would have told, and how each update would have gone."""

    method: str
    min_history: str
    retrain: str
    alerts: list[dict[str, Any]]
    updates: list[dict[str, Any]]


class UnitNames(NamedTuple):
    """What people call a table's instances and its bags. Without a column of bags, each row is its own."""

    instance: str = "window"
    bag: str = "bag"

    @classmethod
    def of(cls, scores: Table) -> "UnitNames":
        return cls() if "start" in scores else cls("row", "bag" if "bag" in scores else "row")


@dataclass(frozen=True)
class Evaluation:
    """All the figures of one table of scores. After a cross-validation, those are the first entry's.

    Without truth, `flagged_event` has the incidents, with the flags in place of the faults. A `verdict` needs
    scores that are known to be held out.
    """

    instance: LevelFigures | Undefined
    bag: LevelFigures | Undefined
    event: IncidentFigures | Undefined
    pu: FlagFigures | Undefined | None
    unscored_rows: int
    leaderboard: Leaderboard | None = None
    marks: MarkFigures | None = None
    backtest: Backtest | None = None
    flagged_event: IncidentFigures | None = None
    missed_rows: list[dict[str, Any]] | None = None
    verdict: str | None = None
    ledger: Ledger | None = None  # of a series: against the truth, or else the flags
    words: UnitNames = field(default_factory=UnitNames)

    @property
    def incidents(self) -> IncidentFigures | None:
        """The figures of incidents against the truth, or else against the flags."""
        return self.event if isinstance(self.event, IncidentFigures) else self.flagged_event

    def as_dict(self) -> dict[str, Any]:
        """What `eval --json` prints, and the Python API returns."""
        result: dict[str, Any] = {"verdict": self.verdict} if self.verdict else {}
        if board := self.leaderboard:
            result |= {
                "split": board.split,
                "folds": board.folds,
                "ranked_by": str(board.ranked_by),
                "leaderboard": [asdict(entry) for entry in board.entries],
                "best": board.best,
                "within_noise": board.within_noise,
            }
        for name, part in (("instance", self.instance), ("bag", self.bag), ("event", self.event), ("pu", self.pu)):
            if isinstance(part, Undefined):
                result[name] = dict.fromkeys(part.names) | {"reason": part.reason}
            elif part is not None:
                result[name] = asdict(part)
        further = {"marks": self.marks, "backtest": self.backtest, "flagged_event": self.flagged_event}
        result |= {"unscored_rows": self.unscored_rows} | {name: asdict(one) for name, one in further.items() if one}
        return result if self.missed_rows is None else result | {"missed_rows": self.missed_rows}


@dataclass(frozen=True)
class Result:
    """The figures, and what lies behind them. After a cross-validation the `scores` are the leading method's, each from
    the fold that held its row out. A list of alerts has none. Alerts may come with their `quotes`.
    """

    figures: Evaluation
    scores: Table | None = None
    readings: SensorBands | None = None
    quotes: Table | None = None
