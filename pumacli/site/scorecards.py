"""A site's scorecards, with the notices that wait."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import msgspec

from pumacli.core.errors import PuadError
from pumacli.report.scorecard import Scorecard
from pumacli.scoring.notices.outbox import Outbox
from pumacli.site.assets import TROUBLES, Asset, Site


def stored_scorecard(asset: Asset) -> Scorecard:
    """Returns the scorecard of the asset's last report. The next run makes a lost or damaged one again."""
    try:
        return msgspec.json.decode(asset.scorecard.read_bytes(), type=Scorecard)
    except (OSError, msgspec.DecodeError, UnicodeError):
        return Scorecard(asset.name, faults_logged=None, faults_missed=None)


def scorecards(site: Site, card_of: Callable[[Asset], Scorecard]) -> list[Scorecard]:
    """Returns each asset's scorecard. One whose table is at fault has the one that it last stored."""
    waiting, cards = _waiting(site), []
    for name, asset in site.assets.items():
        card = stored_scorecard(asset) if name in site.refused else card_of(asset)
        cards.append(msgspec.structs.replace(card, asset=name, notices_waiting=waiting[name]))
    return cards


def _waiting(site: Site) -> Counter[str]:
    """Counts each asset's waiting notices. An outbox that cannot be read is for `run` to tell of."""
    counts: Counter[str] = Counter()
    for name, asset in site.assets.items():
        with suppress(PuadError, OSError):
            counts[name] += len(Outbox.beside(asset.state).waiting)
    with suppress(PuadError, OSError):
        counts.update(notice.asset for notice in Outbox(site.folder / TROUBLES).waiting)
    return counts
