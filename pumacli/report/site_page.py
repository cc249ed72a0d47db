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
from pumacli.scoring.status.entries import StatusRow
from pumacli.scoring.status.forms import rounded


def site_page(
    site: Path, entries: Sequence[StatusRow], cards: Sequence[Scorecard], reports: Mapping[str, Path], waiting: int
) -> bytes:
    """It lies beside the folders that hold the `reports`. `waiting` counts the notices that have not arrived."""
    cells = list(map(_cells, entries))
    warnings = [f"{counted(waiting, 'notice')} could not be delivered yet."] if waiting else []
    if names := [card.asset for card in cards if card.verdict == AT_CHANCE]:
        warnings.append(f"No better than chance on the logged faults: {listing(names)}. Quiet there proves little.")
    if names := [card.asset for card in cards if card.faults_missed]:
        missed = counted(sum(card.faults_missed or 0 for card in cards), "logged fault")
        warnings.append(f"{missed} raised no alert, on {listing(names)}.")
    return rendered(
        "site.html",
        title=site.stem,
        answer=_answer(entries),
        warnings=warnings,
        titles=[title for title in cells[0] if any(row[title] for row in cells)],
        rows=zip(entries, cells, strict=True),
        cards=cards,
        days=SCORECARD_DAYS,
        links={name: quote(f"{report.parent.name}/{report.name}") for name, report in reports.items()},
        command=f"puad run {shlex.quote(str(site))}",
    )


def _answer(entries: Sequence[StatusRow]) -> str:
    assets, troubled = {one.asset for one in entries}, {one.asset for one in entries if one.needs_a_look}
    if troubled:
        verb = "needs" if len(troubled) == 1 else "need"
        return f"{len(troubled):,} of {counted(len(assets), 'asset')} {verb} a look, above all {entries[0].asset}."
    nothing = "Nothing needs a look" if any(one.stands for one in entries) else "Nothing stands"
    return f"{nothing} on {counted(len(assets), 'asset')}."


def _cells(entry: StatusRow) -> dict[str, str]:
    def time(instant: int | None) -> str:
        return "" if instant is None or instant == NO_TIME else show_time(instant, entry.zone)[:16]

    return {
        "Machine": entry.entity,
        "State": entry.state,
        "Severity": entry.severity,
        "Finding": f"{entry.sensor} {entry.symptom}".strip(),
        "Answer": entry.answer,
        "Reading": rounded(entry.reading, 5),
        "Expected": rounded(entry.expected, 5),
        "Days to limit": rounded(entry.days_to_limit, 2),
        "Since": time(entry.since),
        "Read until": time(entry.last_reading),
        "Id": entry.id,
    }
