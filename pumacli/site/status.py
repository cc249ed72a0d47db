"""What stands on a site: what its states tell, and the assets that have failed or have no model yet."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pumacli.commands.config import Config
from pumacli.commands.options import StatusCommand
from pumacli.commands.status import Status, status_of_states, write_status
from pumacli.core.clock.stamps import NO_TIME
from pumacli.core.errors import PuadError
from pumacli.core.options import build
from pumacli.core.timeline import NEVER
from pumacli.io.files.sources import Input
from pumacli.scoring.dead_feed import DeadFeed, dead_feeds
from pumacli.scoring.state import State
from pumacli.scoring.state_file import peek_state
from pumacli.scoring.status.rows import FAILED, LEARNING, StatusRow, status_rows, worst_first
from pumacli.site.answers import Answers
from pumacli.site.assets import Site
from pumacli.site.progress import AssetProgress

SETTINGS = "settings"


def status(states: Sequence[Input], given: Mapping[str, Any], config: Config, collect: bool = False) -> Status:
    """Returns `puad status` of these states, or else of the site that `config` describes."""
    options = build(StatusCommand, config.under(given))
    if states or not config.assets:
        return status_of_states(states, options, collect)
    site = Site.of(config, {**config.own, **given})
    return write_status(*site_status(site), options, collect)


def site_status(site: Site, unsaved: Mapping[str, str] | None = None) -> tuple[list[StatusRow], list[DeadFeed]]:
    """Returns the site's rows, worst first, and its dead feeds.

    A failure's `kind` is the step that failed. `unsaved` has the failures that no asset's folder could take.
    """
    states: dict[str, State] = {}
    rows: list[StatusRow] = []
    for name in site.names:
        progress, failures = AssetProgress(), {SETTINGS: site.refused.get(name), "files": (unsaved or {}).get(name)}
        try:
            if asset := site.assets.get(name):
                if asset.state.exists():
                    states[name] = peek_state(asset.state)
                progress = AssetProgress.of(asset)
        except PuadError as error:
            failures["files"] = str(error)
        newest = progress.newest if progress.newest > NEVER else NO_TIME
        blank = StatusRow(
            name, state=LEARNING, symptom="no model yet", last_reading=newest, zone=progress.zone, weight=np.inf
        )
        failed = blank._replace(state=FAILED, severity="high")
        own = {
            text: failed._replace(kind=step, symptom=text)
            for step, text in (failures | progress.failures).items()
            if text
        }
        rows += own.values()
        if not own and not (name in states and states[name].machines):
            rows.append(blank)
    dead = dead_feeds(states, {name: site.assets[name].options.scoring.duration("max_age") for name in states})
    answers = {name: Answers(site.assets[name], state.newest) for name, state in states.items()}
    failed_assets = {one.asset for one in rows if one.state == FAILED}
    told = (one for one in status_rows(states, dead) if one.stands or one.asset not in failed_assets)
    rows += [answers[one.asset].with_answer(one) for one in told]
    return worst_first(rows), dead
