"""The one page of a site."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from pumacli.core.clock.stamps import NO_TIME
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import counted, listing
from pumacli.model.record import AT_CHANCE
from pumacli.report.scorecard import SCORECARD_DAYS, Scorecard
from pumacli.report.templating import rendered
from pumacli.scoring.status.forms import page_cells
from pumacli.scoring.status.rows import StatusRow


def site_page(
    site: Path, statuses: Sequence[StatusRow], cards: Sequence[Scorecard], reports: Mapping[str, Path], waiting: int
) -> bytes:
    """Returns the page, to lie beside the folders of the `reports`. `waiting` counts the undelivered notices."""
    cells = list(map(_cells, statuses))
    warnings = [f"{counted(waiting, 'notice')} could not be delivered yet."] if waiting else []
    if names := [card.asset for card in cards if card.verdict == AT_CHANCE]:
        warnings.append(f"No better than chance on the logged faults: {listing(names)}. Quiet there proves little.")
    if names := [card.asset for card in cards if card.faults_missed]:
        missed = counted(sum(card.faults_missed or 0 for card in cards), "logged fault")
        warnings.append(f"{missed} raised no alert, on {listing(names)}.")
    return rendered(
        "site.html",
        title=site.stem,
        answer=_answer(statuses),
        warnings=warnings,
        titles=[title for title in cells[0] if any(row[title] for row in cells)],
        rows=zip(statuses, cells, strict=True),
        cards=cards,
        days=SCORECARD_DAYS,
        links={name: quote(f"{report.parent.name}/{report.name}") for name, report in reports.items()},
        command=f"puad run {shlex.quote(str(site))}",
    )


def _answer(statuses: Sequence[StatusRow]) -> str:
    assets, troubled = {one.asset for one in statuses}, {one.asset for one in statuses if one.needs_a_look}
    if troubled:
        verb = "needs" if len(troubled) == 1 else "need"
        return f"{len(troubled):,} of {counted(len(assets), 'asset')} {verb} a look, above all {statuses[0].asset}."
    nothing = "Nothing needs a look" if any(one.stands for one in statuses) else "Nothing stands"
    return f"{nothing} on {counted(len(assets), 'asset')}."


def _cells(status: StatusRow) -> dict[str, str]:
    def time(instant: int | None) -> str:
        return "" if instant is None or instant == NO_TIME else show_time(instant, status.zone)[:16]

    cells = page_cells(status)
    del cells["Trend a day"]
    return cells | {"Since": time(status.since), "Read until": time(status.last_reading), "Id": status.id}
