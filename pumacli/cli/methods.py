"""`puad methods`."""

from dataclasses import Field, fields
from typing import Annotated, Any

from pumacli.cli.parameters import argument
from pumacli.cli.shell import aligned, show
from pumacli.log import log
from pumacli.methods.registry import GROUPS, METHODS, Method, find_method
from pumacli.methods.settings import as_text


def run(*, name: Annotated[str | None, argument("NAME")] = None) -> None:
    """List the methods, or the settings of the method NAME."""
    if name is None:
        # Each line begins with a method's name, for scripts. So the group is a column, and the notes are no data.
        rows = [(key, title, _summary(method)) for title, group in GROUPS.items() for key, method in group.items()]
        show(aligned(rows))
        log.info("* Knows no expected values, so it misses subtle faults in a series.")
        log.info("`puad eval --method` also takes detectors from PyOD, like pyod:KNN.")
        return
    module = find_method(name).load()
    settings = [_setting_row(entry, module.PAPER) for entry in fields(module.Settings)]
    table = aligned([("--set", "default", "paper", ""), *settings]) if settings else ["It has no settings."]
    note = ["", "No published settings are known for it."] if settings and module.PAPER is None else []
    show([f"{name}: {METHODS[name].summary}", "", *table, *note])


def _summary(method: Method) -> str:
    return method.summary if method.has_views else f"{method.summary} *"


def _setting_row(entry: Field[Any], paper: object) -> tuple[str, ...]:
    meaning, choices = entry.metadata["help"], entry.metadata["choices"]
    if len(choices) > 1:
        meaning += f": {', '.join(choices)}"
    return entry.name, as_text(entry.default), as_text(getattr(paper, entry.name, "-")), meaning
