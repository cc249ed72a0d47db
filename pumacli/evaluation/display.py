"""Figures as titled tables of text, for the terminal and the report alike."""

from dataclasses import dataclass, field
from typing import Any

from pumacli.clock.durations import SECOND, format_duration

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
    "false_alarms_per_week": "false alarms a week",
    "median_delay_seconds": "median delay",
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
    ("instance", "roc_auc"): "instance AUC",
    ("instance", "average_precision"): "instance AP",
    ("instance", "f1"): "instance F1",
    ("event", "recall"): "faults caught",
}
PU_COLUMNS = {("pu", name): label for name, label in PU_NAMES.items() if name != "corrected_auc"}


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
    return format_duration(round(value) * SECOND) if value else "0"


def _section(title: str, part: dict[str, Any], names: dict[str, str], *notes: str) -> Section:
    rows = [["", "value", "95% interval", "chance"]]
    for name, label in names.items():
        interval = part["interval"].get(name)
        span = " to ".join(_number(end, name) for end in interval) if interval else "-"
        rows.append([label, _number(part[name], name), span, _number(part["chance"].get(name), name)])
    if part["reason"]:
        notes = (*notes, f"Undefined where blank: {part['reason']}.")
    return Section(title, rows, list(notes))


def _mean_and_sd(figure: dict[str, Any]) -> str:
    mean = _number(figure["mean"])
    return mean if figure["sd"] is None else f"{mean} \u00b1{figure['sd']:.2f}"


def _leaderboard(figures: dict[str, Any]) -> Section:
    entries = figures["leaderboard"]
    columns = TRUTH_COLUMNS if figures["ranked_by"].startswith("bag") else PU_COLUMNS
    rows = [["method", "labelled", *columns.values(), "fit seconds", "folds"]]
    for entry in entries:
        share = f"{entry['label_frequency']:.0%}" if entry["label_frequency"] else ""
        spreads = [_mean_and_sd(entry[part][name]) for part, name in columns]
        seconds = f"{entry['fit_seconds']:.1f}" if entry["folds"] else "failed"
        rows.append([entry["method"], share, *spreads, seconds, str(entry["folds"])])
    best = next(entry for entry in reversed(entries) if entry["method"] == figures["best"])
    chances = [_number(best[part][name]["chance"]) for part, name in columns]
    rows.append(["chance", "", *chances, "", ""])
    if not entries[0]["label_frequency"]:
        rows = [[method, *rest] for method, _labelled, *rest in rows]
    notes = [f"Mean and standard deviation over folds. Chance, and the figures below, are for {figures['best']}."]
    return Section(f"Leaderboard: {figures['folds']} folds, {figures['split']}", rows, notes)


def _level(level: str, part: dict[str, Any]) -> Section:
    return _section(f"{level.title()}s: {part['count']:,}, {part['positives']:,} faulty", part, LEVEL_NAMES)


def _incidents(part: dict[str, Any]) -> Section:
    title = f"Incidents: {part['caught']:,} of {part['faults']:,} faults caught, {part['false_alarms']:,} false alarms"
    # An alarm that never ends catches every fault, and is never false.
    title += f", in alert {part['time_in_alert'] or 0:.1%} of the time"
    return _section(title, part, EVENT_NAMES, "Chance is the same alerts, slid along in time.")


def _flags(part: dict[str, Any]) -> Section:
    if "flagged_bags" not in part:
        return Section("No figures", [], [f"There is no ground truth, and {part['reason']}."])
    lines = (
        "Unflagged bags may be faulty too, so these are no precision or true AUC. Flagged bags should alert",
        "more often than all bags; recall squared over that share ranks models as F1 would. The corrected AUC",
        f"takes {part['bag_prior']:.0%} of bags to be faulty. All flatter a model trained on these same flags.",
    )
    return _section(f"Against {part['flagged_bags']:,} flagged bags", part, PU_NAMES, *lines)


def sections(figures: dict[str, Any]) -> list[Section]:
    found = [_leaderboard(figures)] if "leaderboard" in figures else []
    for level in ("instance", "bag"):
        if "count" in figures[level]:
            found.append(_level(level, figures[level]))
    if "faults" in figures["event"]:
        found.append(_incidents(figures["event"]))
    if "pu" in figures:
        found.append(_flags(figures["pu"]))
    return found
