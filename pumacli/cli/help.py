"""`--help`, with each command's options in groups and the everyday ones first."""

from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand

# In the order in which they are shown. An option belongs to the first group that names it.
EVERYDAY = {
    "bag": "output window bag events check entity off",
    "train": "output events ask report update window bag entity method watch context",
    "score": "output level report sensitivity state explain",
    "eval": "truth events method backtest report faults-out json",
}
GROUPS = {
    "Windows and bags": "window bag offset off angles counters peers",
    "Comparing methods": "folds split label-frequency retrain review",
    "Training": (
        "prior logged-share alerts-per-week watch context tolerance limit recalibrated preset set occ seed device "
        "hidden-positives"
    ),
    "Alerts": "sensitivity threshold bag-threshold min-length bridge announce",
    "Running unattended": "append adopt flush follow max-age fail-on-alert without forget",
    "Fault logs": "events healthy exclude truth lead where all-events event-start event-end event-duration event-sheet",
    "Reading: columns": "columns drop rename entity label-column truth-column tag value good na hold",
    "Reading: times": "time time-format dayfirst tz repeated-hour",
    "Reading: files": "sheet delimiter decimal encoding header-row",
    "Output": "format bags-out json",
    "Other options": "config jobs scheduler quiet debug help",
}


def grouped(command: str, parameters: Iterable[Any]) -> dict[str, list[Any]]:
    """A command's options under their headings. One with few options has a single group."""
    left = {max(one.opts, key=len).lstrip("-"): one for one in parameters if one.param_type_name == "option"}
    if command not in EVERYDAY:
        return {"Options": list(left.values())}
    groups = {
        heading: [left.pop(name) for name in names.split() if name in left]
        for heading, names in {"Everyday options": EVERYDAY[command], **GROUPS}.items()
    }
    groups["Other options"] += left.values()
    return {heading: options for heading, options in groups.items() if options}


class GroupedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        for heading, options in grouped(self.name or "", self.get_params(ctx)).items():
            with formatter.section(heading):
                formatter.write_dl([option.get_help_record(ctx) for option in options])
