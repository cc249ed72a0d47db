"""An asset's alerts, and the answers that people give to them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pumacli.core.clock.durations import in_words
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import PuadError, UsageError, counted, listing
from pumacli.core.log import log, muted
from pumacli.core.table import ALERT_TEXT_COLUMNS, Table, as_times, concat
from pumacli.evaluation.alerts import distinct_alerts
from pumacli.io.bag_tables import TableReader
from pumacli.io.fault_logs.answers import LONG_AGO, MARKED, Answer, read_answers
from pumacli.io.fault_logs.events import LogContext
from pumacli.io.files.sources import open_sources
from pumacli.io.formats.tables import open_table
from pumacli.io.formats.writers import table_output
from pumacli.io.options import ReadOptions
from pumacli.scoring.commit.destinations import waiting_file
from pumacli.scoring.state import State
from pumacli.scoring.state_file import locked, peek_state
from pumacli.site.answers import Answers
from pumacli.site.assets import Asset
from pumacli.site.progress import AssetProgress

LOCK_PATIENCE_SECONDS = 10
LISTED_COLUMNS = ("entity", "start", "end", "peak_prob", "sensors", *ALERT_TEXT_COLUMNS)


def told_alerts(asset: Asset, zone: str | None, latest: Sequence[Table] = ()) -> Table | None:
    """Returns the alerts that have ended: those in the asset's file, and the `latest`, which are not there yet."""
    paths = [path for path in (asset.alerts, waiting_file(asset.alerts)) if path.exists()]
    with open_sources(paths) as sources, muted():
        stored = [TableReader(open_table(source, ReadOptions()), ReadOptions()).read() for source in sources]
    pieces = [piece.select(*LISTED_COLUMNS) for piece in (*stored, *latest) if len(piece)]
    return distinct_alerts(replace(concat(pieces), zone=zone)) if pieces else None


class _KnownAlert(NamedTuple):
    """An alert as it is known now, with no answer yet."""

    answer: Answer
    is_open: bool


def _state(asset: Asset) -> State:
    return peek_state(asset.state) if asset.state.exists() else State()


def _known_alerts(asset: Asset) -> Iterator[_KnownAlert]:
    if alerts := told_alerts(asset, None):
        entities = alerts.columns.get("entity", [""] * len(alerts))
        spans = zip(alerts.instants("start").tolist(), alerts.instants("end").tolist(), strict=True)
        for entity, span, alert_id in zip(entities, spans, alerts["id"], strict=True):
            yield _KnownAlert(Answer(entity, *span, alert_id), is_open=False)
    state = _state(asset)
    for alert in state.open_alerts:
        yield _KnownAlert(Answer(alert.entity, alert.start, alert.end, state.told_id(alert.id)), is_open=True)


def _the_one(candidates: Sequence[Asset], what: str) -> Asset:
    """Returns the only candidate, and raises if there are several."""
    # An id says when an alert began, so a common cause gives several assets the same.
    if candidates[1:]:
        raise UsageError(f"{what} fits {listing(one.name for one in candidates)}. Say which with --asset.")
    return candidates[0]


def _with_id(assets: Sequence[Asset], alert_id: str) -> tuple[Asset, _KnownAlert]:
    found = {asset.name: one for asset in assets for one in _known_alerts(asset) if one.answer.id == alert_id}
    if not found:
        raise PuadError(
            f'no alert of {listing(one.name for one in assets)} has the id "{alert_id}". '
            "Copy it from its notice, from alerts.csv, or from `puad status --format csv`."
        )
    asset = _the_one([one for one in assets if one.name in found], f'the id "{alert_id}"')
    return asset, found[asset.name]


def snooze_alert(assets: Sequence[Asset], alert_id: str, length: int) -> Asset:
    """Snoozes an alert's finding for `length`, and returns the asset that has it."""
    asset, _ = _with_id(assets, alert_id)
    with locked(asset.marks, LOCK_PATIENCE_SECONDS):
        Answers(asset, _state(asset).newest).note([alert_id], snooze=length)
    done = f"snoozed for {in_words(length)}, unless it crosses a limit" if length else "not snoozed"
    log.info(f"{asset.name}: the finding of {alert_id} is {done}.")
    return asset


def mark_alert(assets: Sequence[Asset], alert_id: str, is_fault: bool, remark: str | None) -> Asset:
    """Stores a yes or a no for an alert, and returns the asset that has it."""
    asset, (answer, is_open) = _with_id(assets, alert_id)
    # A browser's clock may have been ahead, and what is typed now is the latest answer all the same.
    now = max([_as_marked(time.time()), *(one.marked for one in stored_marks(asset) if one.id == alert_id)])
    _add(asset, [answer._replace(is_fault=is_fault, remark=remark or "", marked=now)])
    first, last = (show_time(time, _context(asset).zone) for time in (answer.start, answer.end))
    where = f" on {answer.entity}" if answer.entity else ""
    log.info(f"{asset.name}: marked {first} to {last}{where} as {'a' if is_fault else 'no'} fault.")
    if is_open:
        log.info("The alert goes on. To answer for the time to come too, mark it again later.")
    return asset


def take_in_marks(assets: Sequence[Asset], file: str) -> Asset:
    """Stores the answers in a report's download, and returns their asset: the one that has all of their alerts."""
    with open_sources([file]) as sources:
        if assets[1:]:
            with muted():
                ids = {one.id for one in read_answers(sources[0], LogContext())}
            assets = [asset for asset in assets if ids <= {one.answer.id for one in _known_alerts(asset)}]
        if not assets:
            raise UsageError(f"the ids in {file} do not tell whose answers it holds. Name the asset with --asset.")
        asset = _the_one(assets, file)
        answers, saved = read_answers(sources[0], _context(asset)), _as_marked(sources[0].path.stat().st_mtime)
    known = {one.answer.id: one.answer for one in _known_alerts(asset)}
    # A spreadsheet may have rounded the times, and an alert is known by its start.
    answers = [one._replace(start=known.get(one.id, one).start, marked=one.marked or saved) for one in answers]
    changed = _add(asset, answers)
    log.info(f"{asset.name}: took {counted(len(answers), 'answer')} from {file}, {changed:,} of them new or changed.")
    return asset


def _as_marked(seconds: float) -> str:
    return f"{np.datetime64(round(seconds * 1000), 'ms')}Z"


def _context(asset: Asset) -> LogContext:
    reader = asset.options.reader
    return LogContext(AssetProgress.of(asset).zone, "entity" if reader.entity else None, reader.dayfirst)


def _add(asset: Asset, answers: Sequence[Answer]) -> int:
    """Stores the answers, and returns how many made a difference. Of two to one alert, the later holds."""
    asset.folder.mkdir(parents=True, exist_ok=True)
    context = _context(asset)
    with locked(asset.marks, LOCK_PATIENCE_SECONDS):
        before = {(one.start, one.entity): one for one in _stored(asset.marks, context)}
        after, taken = dict(before), []
        for answer in answers:
            key = answer.start, answer.entity
            earlier = before.get(key, answer)
            if answer.marked < earlier.marked:
                if answer.is_fault != earlier.is_fault:
                    log.warning(f"{answer.id} keeps its {earlier.word}, which was given after this {answer.word}.")
                continue
            if earlier.is_fault == answer.is_fault:
                answer = answer._replace(end=max(answer.end, earlier.end), remark=answer.remark or earlier.remark)
            after[key] = answer
            taken.append(answer.id)
        _write(asset.marks, [after[key] for key in sorted(after)], context)
        Answers(asset, _state(asset).newest).note(filter(None, taken))
    return sum(key not in before or one != before[key]._replace(marked=one.marked) for key, one in after.items())


def stored_marks(asset: Asset) -> list[Answer]:
    """Returns the asset's marks, for showing; none if they cannot be read, which the next update tells of."""
    try:
        return _stored(asset.marks, _context(asset)) if asset.marks.exists() else []
    except PuadError:
        return []


def _stored(path: Path, context: LogContext) -> list[Answer]:
    if not path.exists():
        return []
    with open_sources([path]) as [source], muted():
        return [one._replace(marked=one.marked or LONG_AGO) for one in read_answers(source, context, may_be_empty=True)]


def _write(path: Path, answers: Sequence[Answer], context: LogContext) -> None:
    entity, start, end, alert_id, _, remark, marked = zip(*answers, strict=True)
    columns = {"entity": np.array(entity, dtype=object)} if context.entity else {}
    columns |= {"start": as_times(np.array(start)), "end": as_times(np.array(end))}
    words = {"id": alert_id, "fault": [one.word for one in answers], "remark": remark, MARKED: marked}
    columns |= {name: np.array(cells, dtype=object) for name, cells in words.items()}
    with table_output(path) as writer:
        writer.write(Table(columns, context.zone))
