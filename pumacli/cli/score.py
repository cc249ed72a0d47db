"""`puad score`."""

from typing import Annotated

import typer

from pumacli.cli.parameters import Given, Options, Texts, argument
from pumacli.cli.shell import ALERT_BEGAN, DEAD_FEED, exit_if_any, inputs_or_stdin
from pumacli.commands.config import Config
from pumacli.commands.options import ScoreCommand


def run(
    *,
    model: Annotated[str, argument("MODEL")],
    data: Annotated[Texts, argument("INPUT")] = None,
    given: Annotated[Given, Options(ScoreCommand, without=("columns",))],  # the model names its sensors
    config: Config,
    fail_on_alert: Annotated[bool, typer.Option("--fail-on-alert", help="Exit with 3 when an alert begins.")] = False,
) -> None:
    """Give windows and bags a probability, or list the alerts.

    MODEL is what `puad train` writes. INPUT is raw readings or bag tables, and - is standard input.
    """
    from pumacli.commands.score import score

    outcome, _ = score(model, inputs_or_stdin(data), given, config, must_finish=fail_on_alert)
    if outcome.dead_feed:
        exit_if_any([outcome.dead_feed], DEAD_FEED)
    if fail_on_alert and outcome.alerts:
        raise typer.Exit(ALERT_BEGAN)
