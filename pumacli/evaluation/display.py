"""Figures as titled tables of text, for the terminal and the report alike."""

from dataclasses import dataclass, field
from typing import Any

from pumacli.core.clock.durations import SECOND, duration_in_words, in_words
from pumacli.core.errors import counted
from pumacli.evaluation.records import (
    Backtest,
    Defined,
    Evaluation,
    FlagFigures,
    IncidentFigures,
    Leaderboard,
    LevelFigures,
    MarkFigures,
    Pooled,
    Spread,
    Undefined,
)

LISTED_STARTS = 3
LEVEL_NAMES = {
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "f1": "F1",
    "precision": "precision",
    "recall": "recall",
    "best_f1_optimistic": "best F1 (optimistic)",
}
EVENT_NAMES = {
    "recall": "share of faults caught",
    "precision": "precision",
    "f1": "F1",
    "false_alarms_per_week": "false alarms a week",
    "median_delay_seconds": "median delay",
    "median_warning_seconds": "median warning",
}
PU_NAMES = {
    "flag_recall": "flagged bags that alert",
    "alert_share": "all bags that alert",
    "recall_squared_over_share": "recall squared over share",
    "flag_auc": "AUC of flags",
    "corrected_auc": "AUC, corrected for the prior",
}
TRUTH_COLUMNS = {
    ("bag", "roc_auc"): "bag AUC",
    ("instance", "roc_auc"): "window AUC",
    ("instance", "average_precision"): "window AP",
    ("instance", "f1"): "window F1",
}
PU_COLUMNS = {("pu", name): label for name, label in PU_NAMES.items() if name != "corrected_auc"}
SERIES_PU_COLUMNS = {("pu", name): PU_NAMES[name] for name in ("alert_share", "flag_auc")}
TOLD_COLUMNS = ("entity", "start", "end", "kind", "severity", "sensors")
TRUTH_INCIDENT_COLUMNS = ["incident F1", "faults caught", "false alarms"]
PU_INCIDENT_COLUMNS = ["incident score", "flags met", "unflagged alerts"]
TRUTH_RANKING = [
    "Ranked by incident F1, whose precision is multiplied by the share of healthy time not in alert,",
    "and then by bag AUC.",
]
PU_RANKING = [
    "Ranked by incident score: the share of flagged episodes met, times flags met per alert, times the share",
    "of unflagged time not in alert; and then by AUC of flags. An unflagged alert may be a real fault.",
]


@dataclass(frozen=True)
class Section:
    title: str
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)


def _number(value: float | None, name: str = "") -> str:
    if value is None:
        return "-"
    if not name.endswith("_seconds"):
        return f"{value:.3f}"
    return in_words(round(value) * SECOND) if value else "0"


def _section(title: str, part: Defined, names: dict[str, str], *notes: str) -> Section:
    rows = [["", "value", "95% interval", "chance"]]
    for name, label in names.items():
        interval = part.interval.get(name)
        span = " to ".join(_number(end, name) for end in interval) if interval else "-"
        rows.append([label, _number(getattr(part, name), name), span, _number(part.chance.get(name), name)])
    if part.reason:
        notes = (*notes, f"Undefined where blank: {part.reason}.")
    return Section(title, rows, list(notes))


def _mean_and_sd(spread: Spread) -> str:
    mean = _number(spread.mean)
    return mean if spread.sd is None else f"{mean} \u00b1{spread.sd:.2f}"


def _pooled(incidents: Pooled | None) -> list[str]:
    if incidents is None:
        return ["-", "-", "-"]
    return [_number(incidents.score), f"{incidents.caught:,} of {incidents.faults:,}", f"{incidents.false_alarms:,}"]


def _lead(board: Leaderboard) -> str:
    rivals = f", but within noise of {', '.join(board.within_noise)}" if board.within_noise else ""
    return f"{board.best} leads{rivals}"


def _leaderboard(board: Leaderboard) -> Section:
    has_truth, by_incidents = board.ranked_by.has_truth, board.ranked_by.by_incidents
    columns = TRUTH_COLUMNS if has_truth else SERIES_PU_COLUMNS if by_incidents else PU_COLUMNS
    incident_columns = (TRUTH_INCIDENT_COLUMNS if has_truth else PU_INCIDENT_COLUMNS) if by_incidents else []
    rows = [["method", "labelled", *incident_columns, *columns.values(), "fit seconds", "folds"]]
    for entry in board.entries:
        share = f"{entry.label_frequency:.0%}" if entry.label_frequency else ""
        pooled = _pooled(entry.incidents) if by_incidents else []
        spreads = [_mean_and_sd(entry.spread(part, name)) for part, name in columns]
        seconds = f"{entry.fit_seconds:.1f}" if entry.folds else "failed"
        rows.append([entry.method, share, *pooled, *spreads, seconds, str(entry.folds)])
    best = next(entry for entry in reversed(board.entries) if entry.method == board.best)
    chances = [_number(best.spread(part, name).chance) for part, name in columns]
    rows.append(["chance", "", *[""] * len(incident_columns), *chances, "", ""])
    if not board.entries[0].label_frequency:
        rows = [[method, *rest] for method, _labelled, *rest in rows]
    notes = [f"Mean and standard deviation over folds. Chance, and the figures below, are for {board.best}."]
    if board.within_noise:
        notes.insert(0, f"{_lead(board)}.")
    if by_incidents:
        notes += ["Incidents are summed over folds instead.", *(TRUTH_RANKING if has_truth else PU_RANKING)]
    return Section(f"Leaderboard: {counted(board.folds, 'fold')}, {board.split}", rows, notes)


def _level(noun: str, part: LevelFigures) -> Section:
    return _section(f"{noun}: {part.count:,}, {part.positives:,} faulty", part, LEVEL_NAMES)


def _incidents(part: IncidentFigures) -> Section:
    title = f"Incidents: {part.caught:,} of {counted(part.faults, 'fault')} caught,"
    title += f" {counted(part.false_alarms, 'false alarm')} among {counted(part.alerts, 'alert')}"
    if part.time_in_alert is not None:  # an alarm that never ends catches every fault, and is never false
        title += f", in alert {part.time_in_alert:.1%} of the time"
    notes = ["Chance is the same alerts, slid along in time."] * (part.time_in_alert is not None)
    notes += filter(None, [part.assumes])
    if part.false_alerts:
        notes.append(f"False alarms began at {_some_starts(part.false_alerts)}.")
    for why in dict.fromkeys(fault["why"] for fault in part.left_out):
        own = [fault for fault in part.left_out if fault["why"] == why]
        notes.append(f"Left out: {counted(len(own), 'fault')} {why} ({_some_starts(own)}).")
    return _section(title, part, EVENT_NAMES, *notes)


def _some_starts(rows: list[dict[str, Any]]) -> str:
    starts = [row["start"] + (f" on {row['entity']}" if row.get("entity") else "") for row in rows[:LISTED_STARTS]]
    return ", ".join(starts) + (f" and {len(rows) - len(starts):,} more" if rows[LISTED_STARTS:] else "")


def _flags(part: FlagFigures | Undefined) -> Section:
    if isinstance(part, Undefined):
        return Section("No figures", [], [f"There is no ground truth, and {part.reason}."])
    lines = (
        "Unflagged bags may be faulty too, so these are no precision or true AUC. Flagged bags should alert",
        "more often than all bags; recall squared over that share ranks models as F1 would. The corrected AUC",
        f"takes {part.bag_prior:.0%} of bags to be faulty. They flatter a model that has seen these flags.",
    )
    return _section(f"Against {counted(part.flagged_bags, 'flagged bag')}", part, PU_NAMES, *lines)


def _marks(part: MarkFigures) -> Section:
    counts = [[name, f"{getattr(part, name):,}"] for name in ("confirmed", "dismissed", "unanswered")]
    note = "Precision is the confirmed share of the alerts that were answered."
    return Section("Alerts by their marks", [["", "value"], *counts, ["precision", _number(part.precision)]], [note])


def _backtest(part: Backtest, lists_alerts: bool) -> list[Section]:
    shown = [name for name in TOLD_COLUMNS if part.alerts and name in part.alerts[0]]
    alerts = [shown, *([str(alert[name]) for name in shown] for alert in part.alerts)] if part.alerts else []
    every = duration_in_words(part.retrain)
    title = f"With {part.method}, updated every {every}, you would have had {counted(len(part.alerts), 'alert')}"
    updates = [[one["time"], "replaced" if one["replaced"] else "kept", one["reason"]] for one in part.updates]
    return [
        Section(title, alerts if lists_alerts else []),
        *([Section("Updates", [["time", "model", "why"], *updates])] if updates else []),
    ]


def answer(figures: Evaluation) -> str:
    """What a reader wants to know first."""
    board, ledger, level, flags = figures.leaderboard, figures.ledger, figures.instance, figures.pu
    sentences = [f"{_lead(board)}."] if board and len({entry.method for entry in board.entries}) > 1 else []
    if ledger:
        found, alerts = ledger.matches, counted(len(ledger.alerts), "alert")
        faults = counted(len(ledger.faults), "flagged fault" if ledger.by_flags else "fault")
        rest = "on unflagged time" if ledger.by_flags else "false"
        sentences.append(f"Caught {found.caught:,} of {faults}, with {found.false_alarms:,} of {alerts} {rest}.")
    elif isinstance(level := level if isinstance(level, LevelFigures) else figures.bag, LevelFigures):
        ranking = f"ROC AUC is {_number(level.roc_auc)}, and average precision {_number(level.average_precision)}"
        sentences.append(f"{ranking}, where chance gets {_number(level.chance['average_precision'])}.")
    elif isinstance(flags, FlagFigures):
        sentences.append(f"Flagged bags outscore the others with an AUC of {_number(flags.flag_auc)}; chance gets 0.5.")
    return " ".join(sentences) or "There are neither flags nor true faults to judge by."


def sections(figures: Evaluation, lists_alerts: bool = True) -> list[Section]:
    """A table for each part that has figures. A leaderboard comes first."""
    found = [_leaderboard(figures.leaderboard)] if figures.leaderboard else []
    found += _backtest(figures.backtest, lists_alerts) if figures.backtest else []
    found += [_marks(figures.marks)] if figures.marks else []
    for noun, level in (("Windows", figures.instance), ("Bags", figures.bag)):
        if isinstance(level, LevelFigures):
            found.append(_level(noun, level))
    if isinstance(event := figures.flagged_event or figures.event, IncidentFigures):
        found.append(_incidents(event))
    if figures.pu:
        found.append(_flags(figures.pu))
    return found
