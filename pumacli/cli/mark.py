"""`puad mark`."""

from pathlib import Path
from typing import Annotated

import typer

from pumacli.cli.parameters import argument
from pumacli.commands.config import Config
from pumacli.commands.options import RunCommand
from pumacli.core.clock.durations import parse_duration
from pumacli.core.errors import PuadError, UsageError

ANSWERS = {"yes": True, "no": False}


def run(
    *,
    subject: Annotated[str, argument("ID|FILE")],
    answer: Annotated[str | None, argument("yes|no")] = None,
    remark: Annotated[str | None, typer.Option("--remark", metavar="TEXT", help="What it was.")] = None,
    snooze: Annotated[
        str | None,
        typer.Option(
            "--snooze", metavar="DURATION", help="No notices of its finding for so long, like 7d. 0 ends that."
        ),
    ] = None,
    asset: Annotated[str | None, typer.Option("--asset", metavar="NAME", help="Whose, if the id fits several.")] = None,
    config: Config,
) -> None:
    """Say whether an alert of a site was a fault. The next update learns from it.

    ID is the alert's. FILE holds the marks that a report downloads, and needs no yes or no.
    A snooze teaches the model nothing, and holds back no crossing of a limit.
    """
    from pumacli.site.assets import Site
    from pumacli.site.marks import mark_alert, snooze_alert, take_in_marks
    from pumacli.site.run import SiteRun

    site = Site.of(config)
    names = site.chosen([asset] if asset else [])
    if refused := [name for name in names if name in site.refused and (asset or name in site.assets)]:
        raise PuadError(f"{refused[0]}: {site.refused[refused[0]]}")
    assets = [site.assets[name] for name in names if name in site.assets]
    length = None if snooze is None else parse_duration(snooze, "--snooze")
    if answer is not None and answer.lower() in ANSWERS:
        marked = mark_alert(assets, subject.strip(), ANSWERS[answer.lower()], remark)
    elif answer is None and remark is None and length is None and (subject == "-" or Path(subject).exists()):
        marked = take_in_marks(assets, subject)
    elif answer is not None or remark is not None or length is None:
        raise UsageError("give an alert's id with yes or no, or with --snooze, or else a file of marks that exists.")
    if length is not None:
        marked = snooze_alert(assets, subject.strip(), length)
    SiteRun(site, [marked.name], RunCommand()).show_answers()
