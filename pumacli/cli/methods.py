"""`puad methods`."""

from dataclasses import Field, fields
from typing import Annotated, Any

from pumacli.cli.flags import argument
from pumacli.cli.shell import aligned, show
from pumacli.methods.registry import METHODS, find_method
from pumacli.methods.settings import as_text


def run(*, name: Annotated[str | None, argument("NAME")] = None) -> None:
    """List the methods, or the settings of the method NAME."""
    if name is None:
        show(aligned([(name, method.summary) for name, method in METHODS.items()]))
        return
    module = find_method(name).load()
    rows = [_setting_row(entry, module.PAPER) for entry in fields(module.Settings)]
    table = aligned([("--set", "default", "paper", ""), *rows]) if rows else ["It has no settings."]
    show([f"{name}: {METHODS[name].summary}", "", *table])


def _setting_row(entry: Field[Any], paper: object) -> tuple[str, ...]:
    meaning, choices = entry.metadata["help"], entry.metadata["choices"]
    if len(choices) > 1:
        meaning += f": {', '.join(choices)}"
    return entry.name, as_text(entry.default), as_text(getattr(paper, entry.name)), meaning
