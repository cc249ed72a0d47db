"""`puad methods`."""

import sys
from collections.abc import Iterator
from typing import Annotated

from pumacli.cli.parameters import argument
from pumacli.cli.shell import show
from pumacli.core.log import log
from pumacli.core.options import Option, options_of
from pumacli.core.text import GAP, aligned, as_text, terminal_width, wrapped
from pumacli.methods.registry import GROUPS, METHODS, Method, find_method

NO_VIEWS = "Knows no expected values, so it misses subtle faults in a series."


def run(*, name: Annotated[str | None, argument("NAME")] = None) -> None:
    """List the methods, or the settings of the method NAME."""
    if name is None and (width := terminal_width(sys.stdout)):
        show(_overview(width))
        return
    if name is None:
        # Each line begins with a method's name, for scripts. So the group is a column, and the notes are no data.
        rows = [(key, title, _summary(method)) for title, group in GROUPS.items() for key, method in group.items()]
        show(aligned(rows))
        log.info(f"* {NO_VIEWS}")
        log.info("`puad eval --method` also takes detectors from PyOD, like pyod:KNN.")
        return
    module = find_method(name).load()
    defaults: type = type(module.DEFAULTS)
    settings = [_setting_row(setting, module.PAPER) for setting in options_of(defaults).values()]
    table = aligned([("--set", "default", "paper", ""), *settings]) if settings else ["It has no settings."]
    note = ["", "No published settings are known for it."] if settings and module.PAPER is None else []
    caveat = [] if METHODS[name].has_views else [NO_VIEWS]
    show([f"{name}: {METHODS[name].summary}", *caveat, "", *table, *note])


def _overview(width: int) -> Iterator[str]:
    """Yields the list for a person: the few methods to choose from, and the others by name alone."""
    (_, first), *others = GROUPS.items()
    yield "Consider these first:"
    for line in aligned([(name, method.summary) for name, method in first.items()]):
        yield from wrapped(line, width, GAP)
    yield from ("", "To compare with:")
    for title, group in others:
        yield from wrapped(f"{title}: {', '.join(group)}", width, GAP)
    yield ""
    yield from wrapped(
        "`puad methods NAME` describes one, and lists its settings. "
        "`puad eval --method` compares them on your data, and also takes detectors from PyOD, like pyod:KNN.",
        width,
        hanging="",
    )


def _summary(method: Method) -> str:
    return method.summary if method.has_views else f"{method.summary} *"


def _setting_row(setting: Option, paper: object) -> tuple[str, ...]:
    meaning = f"{setting.help}: {', '.join(setting.choices)}" if len(setting.choices) > 1 else setting.help
    return setting.name, as_text(setting.default), as_text(getattr(paper, setting.name, "-")), meaning
