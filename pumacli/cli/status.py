"""`puad status`."""

from typing import Annotated

import typer

from pumacli.cli.parameters import Given, Options, Texts, argument
from pumacli.cli.shell import ALERT_BEGAN, DEAD_FEED, exit_if_any
from pumacli.commands.config import Config
from pumacli.commands.options import StatusCommand


def run(
    *,
    states: Annotated[Texts, argument("STATE")] = None,
    given: Annotated[Given, Options(StatusCommand)],
    config: Config,
    fail_on_alert: Annotated[bool, typer.Option("--fail-on-alert", help="Exit with 3 while anything stands.")] = False,
) -> None:
    """List what is wrong now, worst first.

    STATE is what `puad score --state` keeps. Without one, --config names a site. Nothing is changed.
    """
    from pumacli.site.status import status

    entries, stale = status(states or [], given, config)
    exit_if_any(stale, DEAD_FEED)
    if fail_on_alert and any(entry.needs_a_look for entry in entries):
        raise typer.Exit(ALERT_BEGAN)
