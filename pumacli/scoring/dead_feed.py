"""Which feeds are dead. Notices, `status`, exit statuses and reports all ask here."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pumacli.core.clock.durations import in_words
from pumacli.core.clock.zones import CLOCK_SLACK, now_on_clock, show_time
from pumacli.core.errors import counted
from pumacli.core.timeline import NEVER
from pumacli.scoring.state import State

MOST_NAMED = 3
MaxAges = Mapping[str, int | None]  # by asset


class DeadFeed(NamedTuple):
    """A silent machine. One that `had_left` before its first run is no news, and `fails` a run only by `max_age`."""

    asset: str
    entity: str
    complaint: str
    had_left: bool
    fails: bool


def dead_feeds(states: Mapping[str, State], max_ages: MaxAges) -> list[DeadFeed]:
    """Returns the dead feeds of the `states`, which are by asset."""
    # Another asset's readings tell the time too, but for its zone and its own runs.
    newest = max((state.newest for state in states.values()), default=NEVER) - CLOCK_SLACK
    began = max((state.first_newest for state in states.values()), default=NEVER) - CLOCK_SLACK
    return [
        feed
        for asset, state in states.items()
        for feed in _dead_of(asset, state, max_ages[asset], max(state.newest, newest), max(state.first_newest, began))
    ]


def _dead_of(asset: str, state: State, max_age: int | None, others_newest: int, began: int) -> Iterator[DeadFeed]:
    """Yields one asset's dead feeds."""
    # Old exports may be played back, so without `max_age` the readings' times are not held against the clock.
    now = now_on_clock(state.zone)
    for entity, machine in state.reporting.items():
        newest, deliveries = machine.recent.newest, machine.deliveries
        patience = deliveries.patience(state.bag)
        silence = min(max(others_newest, deliveries.blank_until), now) - newest
        if deliveries.last_at > NEVER:
            slack = 0 if deliveries.has_rhythm else CLOCK_SLACK  # until then, the exports may turn out to be daily
            silence = max(silence, now_on_clock("UTC") - deliveries.last_at - slack)
        if max_age is None and silence > patience:
            why = f"and none has followed within {in_words(patience)}"
        elif max_age is not None and now - newest > max_age:
            why = f"{in_words(now - newest)} ago, and --max-age allows {in_words(max_age)}"
        elif max_age is not None and newest > now + CLOCK_SLACK:
            why = "in the future, so its age is unknown"
        else:
            continue
        whose, remedy = (f' of "{entity}"', ", or give --forget if the machine is retired") if entity else ("", "")
        complaint = f"dead feed, with stale data: the newest reading{whose} is from {show_time(newest, state.zone)}"
        had_left = deliveries.count <= 1 and began - newest > patience
        yield DeadFeed(asset, entity, f"{complaint}, {why}. Check it{remedy}.", had_left, bool(max_age) or not had_left)


def complaints(dead: Sequence[DeadFeed], names_assets: bool) -> list[str]:
    """Returns a line for each of the first few feeds that fail a run, and one that counts the rest."""
    lines = [f"{feed.asset}: {feed.complaint}" if names_assets else feed.complaint for feed in dead if feed.fails]
    more = [f"The same on {counted(len(lines) - MOST_NAMED, 'more machine')}."] if lines[MOST_NAMED:] else []
    return lines[:MOST_NAMED] + more
