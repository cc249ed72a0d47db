"""`puad run`."""

from typing import Annotated

import typer

from pumacli.cli.parameters import Debug, Given, Options, Texts, argument
from pumacli.cli.shell import ALERT_BEGAN, DEAD_FEED, exit_if_any, show
from pumacli.commands.config import Config
from pumacli.commands.options import RunCommand
from pumacli.core.errors import PuadError
from pumacli.core.log import log
from pumacli.core.options import build


def run(
    *,
    site: Annotated[str, argument("SITE")],
    assets: Annotated[Texts, argument("ASSET")] = None,
    given: Annotated[Given, Options(RunCommand)],
    config: Config,
    check: Annotated[bool, typer.Option("--check", help="Only try the file, and send a test notice.")] = False,
    fail_on_alert: Annotated[bool, typer.Option("--fail-on-alert", help="Exit with 3 when an alert begins.")] = False,
    debug: Debug = False,
) -> None:
    """Train, score, update and report on each asset of a site.

    SITE is a TOML file with a table like [assets.pump1] for each asset. Without an ASSET, all are run.
    """
    from pumacli.site.assets import PAGE, Site

    own = Site.of(config, given)
    names = own.chosen(assets or [])
    if check:
        from pumacli.site.check import check as try_site

        passed, failures = try_site(own, names)
        if passed:
            show(passed)
        exit_if_any(failures, PuadError.exit_code)
        return
    from pumacli.site.run import SiteRun

    outcome = SiteRun(own, names, build(RunCommand, config.under(given)), debug).run()
    log.info(f"{'Nothing new was read. ' if outcome.is_idle else ''}The site's page is {own.folder / PAGE}.")
    exit_if_any([*outcome.failures, *outcome.stale], PuadError.exit_code if outcome.failures else DEAD_FEED)
    if outcome.is_idle:
        raise typer.Exit(DEAD_FEED)
    if fail_on_alert and outcome.alerts:
        raise typer.Exit(ALERT_BEGAN)
