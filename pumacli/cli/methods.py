"""`puad methods`."""

from dataclasses import fields
from typing import Annotated

from pumacli.cli.flags import Text, argument
from pumacli.cli.shell import aligned, show
from pumacli.methods.registry import METHODS, find_method
from pumacli.methods.settings import as_text


def run(*, name: Annotated[Text, argument("A method, to list its settings.", "[NAME]")] = None) -> None:
    """List the methods, or the settings of one."""
    if name is None:
        show(aligned([(name, method.summary) for name, method in METHODS.items()]))
        return
    module = find_method(name).load()
    rows = [
        (
            entry.name,
            as_text(entry.default),
            as_text(getattr(module.PAPER, entry.name)),
            entry.metadata["help"] + choices,
        )
        for entry in fields(module.Settings)
        for choices in [f": {', '.join(entry.metadata['choices'])}" * (len(entry.metadata["choices"]) > 1)]
    ]
    table = aligned([("--set", "default", "paper", ""), *rows]) if rows else ["It has no settings."]
    show([f"{name}: {METHODS[name].summary}", "", *table])
