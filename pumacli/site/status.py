"""What stands on a site: what its states tell, and the assets that have failed or have no model yet."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pumacli.commands.config import Config
from pumacli.commands.options import StatusCommand
from pumacli.commands.status import Status, reported, status_of_states
from pumacli.core.clock.stamps import NO_TIME
from pumacli.core.clock.zones import now_on_clock
from pumacli.core.errors import PuadError
from pumacli.core.options import build
from pumacli.io.files.sources import Input
from pumacli.scoring.resume.schema import StoredState
from pumacli.scoring.resume.state import peek_state
from pumacli.scoring.status.entries import FAILED, LEARNING, SILENT, Entry, entries_of, worst_first
from pumacli.site.assets import Site
from pumacli.site.progress import Intake, Progress

SETTINGS = "settings"


def status(states: Sequence[Input], given: Mapping[str, Any], config: Config, collect: bool = False) -> Status:
    """`puad status`, of these states or else of the site that `config` describes."""
    options = build(StatusCommand, config.under(given))
    if states or not config.assets:
        return status_of_states(states, options, collect)
    site = Site.of(config, {**config.own, **given})
    return reported(site_entries(site), max_ages(site), options, collect)


def max_ages(site: Site) -> dict[str, int | None]:
    return {name: asset.options.scoring.duration("max_age") for name, asset in site.assets.items()}


def site_entries(site: Site, unsaved: dict[str, str] | None = None) -> list[Entry]:
    """A failure's `kind` is the step that failed. `unsaved` are those that no asset's folder could take."""
    states: dict[str, StoredState] = {}
    entries: list[Entry] = []
    ages = max_ages(site)
    for name in site.names:
        intake, failures = Intake(), {SETTINGS: site.refused.get(name), "files": (unsaved or {}).get(name)}
        try:
            if asset := site.assets.get(name):
                if asset.state.exists():
                    states[name] = peek_state(asset.state)
                progress = Progress.of(asset)
                intake, failures = progress.intake, failures | progress.failures
        except PuadError as error:
            failures["files"] = str(error)
        blank = Entry(name, last_reading=max(intake.newest.values(), default=NO_TIME), zone=intake.zone)
        failed = blank._replace(state=FAILED, severity="high", weight=np.inf)
        own = {text: failed._replace(kind=step, symptom=text) for step, text in failures.items() if text}
        entries += own.values() or ([] if name in states else _without_model(blank, ages[name]))
    return worst_first([*entries, *entries_of(states, ages)])


def _without_model(blank: Entry, max_age: int | None) -> Iterator[Entry]:
    if max_age and blank.last_reading != NO_TIME and now_on_clock(blank.zone) - blank.last_reading > max_age:
        yield blank._replace(state=SILENT, since=blank.last_reading, severity="medium", weight=np.inf)
    else:
        yield blank._replace(state=LEARNING, symptom="no model yet", weight=np.inf)
