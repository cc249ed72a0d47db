"""Figures as titled tables of text, for the terminal and the report alike."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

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
    UnitNames,
)
from pumacli.model.record import AT_CHANCE, UNTESTED, USEFUL

T = TypeVar("T")
LISTED_STARTS, LISTED_ROWS = 3, 20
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
    "flag_recall": "flagged {bag}s that alert",
    "alert_share": "all {bag}s that alert",
    "recall_squared_over_share": "recall squared over share",
    "flag_auc": "AUC of flags",
    "corrected_auc": "AUC, corrected for the prior",
}
TRUTH_COLUMNS = {
    ("bag", "roc_auc"): "{bag} AUC",
    ("instance", "roc_auc"): "{instance} AUC",
    ("instance", "average_precision"): "{instance} AP",
    ("instance", "f1"): "{instance} F1",
}
PU_COLUMNS = {("pu", name): label for name, label in PU_NAMES.items() if name != "corrected_auc"}
SERIES_PU_COLUMNS = {("pu", name): PU_NAMES[name] for name in ("alert_share", "flag_auc")}
ALERT_COLUMNS = ("entity", "start", "end", "kind", "severity", "sensors")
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
VERDICTS = {
    USEFUL: "{name} beats chance on data that it had not seen.",
    UNTESTED: "Too few faults were held out to tell whether {name} beats chance.",
    AT_CHANCE: "{name} is no better than chance on data that it had not seen.",
}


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


def _worded(names: dict[T, str], words: UnitNames) -> dict[T, str]:
    """Fills the words into the labels. Where each row is its own bag, a label that would stand twice is kept once."""
    keys = {label.format(**words._asdict()): key for key, label in names.items()}
    return {key: label for label, key in keys.items()}


def _leaderboard(board: Leaderboard, words: UnitNames) -> Section:
    has_truth, by_incidents = board.ranked_by.has_truth, board.ranked_by.by_incidents
    pu_columns = SERIES_PU_COLUMNS if by_incidents else PU_COLUMNS
    columns = _worded(TRUTH_COLUMNS if has_truth else pu_columns, words)
    incident_columns = (TRUTH_INCIDENT_COLUMNS if has_truth else PU_INCIDENT_COLUMNS) if by_incidents else []
    rows = [["method", "labelled", *incident_columns, *columns.values(), "fit seconds", "folds", "verdict"]]
    for entry in board.entries:
        share = f"{entry.label_frequency:.0%}" if entry.label_frequency else ""
        pooled = _pooled(entry.incidents) if by_incidents else []
        spreads = [_mean_and_sd(entry.spread(part, name)) for part, name in columns]
        seconds = f"{entry.fit_seconds:.1f}" if entry.folds else "failed"
        rows.append([entry.name, share, *pooled, *spreads, seconds, str(entry.folds), entry.verdict])
    chances = [_number(board.first.spread(part, name).chance) for part, name in columns]
    rows.append(["chance", "", *[""] * len(incident_columns), *chances, "", "", ""])
    if not board.entries[0].label_frequency:
        rows = [[method, *rest] for method, _labelled, *rest in rows]
    notes = [f"Mean and standard deviation over folds. Chance, and the figures below, are for {board.first.name}."]
    if by_incidents:
        notes += ["Incidents are counted over all folds.", *(TRUTH_RANKING if has_truth else PU_RANKING)]
    return Section(f"Leaderboard: {counted(board.folds, 'fold')}, {board.split}", rows, notes)


def _level(noun: str, part: LevelFigures) -> Section:
    return _section(f"{noun.capitalize()}s: {part.count:,}, {part.positives:,} faulty", part, LEVEL_NAMES)


def _missed(rows: list[dict[str, Any]]) -> Section:
    cells = [[str(one["row"]), _number(one["peak_prob"])] for one in rows[:LISTED_ROWS]]
    notes = ["Rows count from 1, below the header."]
    if len(rows) > LISTED_ROWS:
        notes.append(f"{len(rows) - LISTED_ROWS:,} more are in --faults-out.")
    return Section(f"Missed: {counted(len(rows), 'faulty row')}", [["row", "probability"], *cells], notes)


def _incidents(part: IncidentFigures) -> Section:
    title = f"Incidents: {part.caught:,} of {counted(part.faults, 'fault')} caught,"
    title += f" {counted(part.false_alarms, 'false alarm')} among {counted(part.alerts, 'alert')}"
    notes = []
    if part.time_in_alert is not None:  # an alarm that never ends catches every fault, and is never false
        title += f", in alert {part.time_in_alert:.1%} of the time"
        notes.append("Chance is the same alerts, slid along in time.")
    if part.assumes:
        notes.append(part.assumes)
    if part.false_alerts:
        notes.append(f"False alarms began at {_some_starts(part.false_alerts)}.")
    for why in dict.fromkeys(fault["why"] for fault in part.left_out):
        own = [fault for fault in part.left_out if fault["why"] == why]
        notes.append(f"Left out: {counted(len(own), 'fault')} {why} ({_some_starts(own)}).")
    return _section(title, part, EVENT_NAMES, *notes)


def _some_starts(rows: list[dict[str, Any]]) -> str:
    starts = [row["start"] + (f" on {row['entity']}" if row.get("entity") else "") for row in rows[:LISTED_STARTS]]
    return ", ".join(starts) + (f" and {len(rows) - len(starts):,} more" if rows[LISTED_STARTS:] else "")


def _flags(part: FlagFigures | Undefined, words: UnitNames) -> Section:
    if isinstance(part, Undefined):
        return Section("No figures", [], [f"There is no ground truth, and {part.reason}."])
    bags = f"{words.bag}s"
    lines = (
        f"Unflagged {bags} may be faulty too, so these are no precision or true AUC. Flagged {bags} should alert",
        f"more often than all {bags}; recall squared over that share ranks models as F1 would. The corrected AUC",
        f"takes {part.bag_prior:.0%} of {bags} to be faulty. They flatter a model that has seen these flags.",
    )
    title = f"Against {counted(part.flagged_bags, f'flagged {words.bag}')}"
    return _section(title, part, _worded(PU_NAMES, words), *lines)


def _marks(part: MarkFigures) -> Section:
    counts = [[name, f"{getattr(part, name):,}"] for name in ("confirmed", "dismissed", "unanswered")]
    note = "Precision is the confirmed share of the alerts that were answered."
    return Section("Alerts by their marks", [["", "value"], *counts, ["precision", _number(part.precision)]], [note])


def _backtest(part: Backtest, lists_alerts: bool) -> list[Section]:
    shown = [name for name in ALERT_COLUMNS if part.alerts and name in part.alerts[0]]
    alerts = [shown, *([str(alert[name]) for name in shown] for alert in part.alerts)] if part.alerts else []
    first, every = duration_in_words(part.min_history), duration_in_words(part.retrain)
    title = f"With {part.method}, trained after {first} and updated every {every}, "
    title += f"you would have had {counted(len(part.alerts), 'alert')}"
    updates = [[one["time"], "replaced" if one["replaced"] else "kept", one["reason"]] for one in part.updates]
    return [
        Section(title, alerts if lists_alerts else []),
        *([Section("Updates", [["time", "model", "why"], *updates])] if updates else []),
    ]


def _verdict(figures: Evaluation) -> list[str]:
    board = figures.leaderboard
    if board and len({entry.name for entry in board.entries}) > 1:
        if board.best is None:
            return ["Nothing beats chance, so there is no leader.", f"The rest is about {board.first.name}."]
        rivals = f", but within noise of {', '.join(board.within_noise)}" if board.within_noise else ""
        return [f"{board.best} leads{rivals}.", VERDICTS[board.first.verdict].format(name=board.best)]
    name = board.first.name if board else figures.backtest.method if figures.backtest else ""
    return [VERDICTS[figures.verdict].format(name=name)] if figures.verdict else []


def answer(figures: Evaluation) -> str:
    """Returns the verdict and the main figure, in a sentence or two."""
    ledger, flags, sentences = figures.ledger, figures.pu, _verdict(figures)
    level = figures.instance if isinstance(figures.instance, LevelFigures) else figures.bag
    if ledger:
        found, alerts = ledger.matches, counted(len(ledger.alerts), "alert")
        faults = counted(len(ledger.faults), "flagged fault" if ledger.by_flags else "fault")
        rest = "on unflagged time" if ledger.by_flags else "false"
        sentences.append(f"Caught {found.caught:,} of {faults}, with {found.false_alarms:,} of {alerts} {rest}.")
    elif isinstance(level, LevelFigures):
        ranking = f"ROC AUC is {_number(level.roc_auc)}, and average precision {_number(level.average_precision)}"
        sentences.append(f"{ranking}, where chance gets {_number(level.chance['average_precision'])}.")
    elif isinstance(flags, FlagFigures):
        outscore = f"outscore the others with an AUC of {_number(flags.flag_auc)}"
        sentences.append(f"Flagged {figures.words.bag}s {outscore}; chance gets 0.5.")
    return " ".join(sentences) or "There are neither flags nor true faults to judge by."


def sections(figures: Evaluation, lists_alerts: bool = True) -> list[Section]:
    """A table for each part that has figures. A leaderboard comes first."""
    words = figures.words
    found = [_leaderboard(figures.leaderboard, words)] if figures.leaderboard else []
    found += _backtest(figures.backtest, lists_alerts) if figures.backtest else []
    found += [_marks(figures.marks)] if figures.marks else []
    levels = ((words.instance, figures.instance), (words.bag, figures.bag))
    found += {noun: _level(noun, level) for noun, level in levels if isinstance(level, LevelFigures)}.values()
    found += [_missed(figures.missed_rows)] if figures.missed_rows else []
    found += [_incidents(figures.incidents)] if figures.incidents else []
    found += [_flags(figures.pu, words)] if figures.pu else []
    return found
