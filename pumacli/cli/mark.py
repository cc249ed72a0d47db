"""`puad mark`."""

from pathlib import Path
from typing import Annotated

import typer

from pumacli.cli.parameters import argument
from pumacli.commands.config import Config
from pumacli.core.errors import PuadError, UsageError

ANSWERS = {"yes": True, "no": False}


def run(
    *,
    subject: Annotated[str, argument("ID|FILE")],
    answer: Annotated[str | None, argument("yes|no")] = None,
    remark: Annotated[str | None, typer.Option("--remark", metavar="TEXT", help="What it was.")] = None,
    asset: Annotated[str | None, typer.Option("--asset", metavar="NAME", help="Whose, if the id fits several.")] = None,
    config: Config,
) -> None:
    """Say whether an alert of a site was a fault. The next update learns from it.

    ID is the alert's. FILE holds the marks that a report downloads, and needs no yes or no.
    """
    from pumacli.site.assets import Site
    from pumacli.site.marks import mark_alert, take_in_marks

    site = Site.of(config)
    names = site.chosen([asset] if asset else [])
    if refused := [name for name in names if name in site.refused and (asset or name in site.assets)]:
        raise PuadError(f"{refused[0]}: {site.refused[refused[0]]}")
    assets = [site.assets[name] for name in names if name in site.assets]
    if answer is not None and answer.lower() in ANSWERS:
        mark_alert(assets, subject.strip(), ANSWERS[answer.lower()], remark)
    elif answer is None and remark is None and (subject == "-" or Path(subject).exists()):
        take_in_marks(assets, subject)
    else:
        raise UsageError("give an alert's id with yes or no, or else a file of marks that exists.")
