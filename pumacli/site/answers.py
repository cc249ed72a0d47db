"""What people have said of an asset's findings: yes, no, or not now."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import msgspec

from pumacli.core.clock.durations import SECOND
from pumacli.core.log import log
from pumacli.core.timeline import NEVER
from pumacli.io.files.atomic import open_output
from pumacli.scoring.status.rows import NO, SNOOZED, StatusRow
from pumacli.site.assets import Asset

FILE = "answered.json"


class Answered(msgspec.Struct):
    """When an alert was answered or snoozed: the readings reached `read_until`, and the `clock` showed this time."""

    read_until: int = NEVER
    clock: int = 0
    snooze: int = 0


@dataclass
class Answers:
    """An asset's answers. Its marks have each yes and no; a file beside them has their times and the snoozes.

    Its readings reach to `newest`.
    """

    asset: Asset
    newest: int

    @cached_property
    def _answered(self) -> dict[str, Answered]:
        path = self.asset.folder / FILE
        try:
            return msgspec.json.decode(path.read_bytes(), type=dict[str, Answered]) if path.exists() else {}
        except (msgspec.DecodeError, UnicodeError):
            log.warning(f"{path} is damaged, which ends the asset's snoozes. Remove it, or snooze them again.")
            return {}

    @cached_property
    def _words(self) -> dict[str, str]:
        if not self.asset.marks.exists():
            return {}
        from pumacli.site.marks import stored_marks  # a run with nothing to do loads no reader

        return {one.id: one.word for one in stored_marks(self.asset)}

    @cached_property
    def _now(self) -> Answered:
        return Answered(self.newest, int(time.time() * SECOND))

    def note(self, alert_ids: Iterable[str], snooze: int = 0) -> None:
        """Records that these alerts are answered now. Call it with the marks locked."""
        self._answered.update(dict.fromkeys(alert_ids, msgspec.structs.replace(self._now, snooze=snooze)))
        with open_output(self.asset.folder / FILE) as file:
            file.write(msgspec.json.encode(self._answered))

    def is_snoozed(self, alert_ids: Iterable[str], since: int = NEVER) -> bool:
        """Returns whether the last answer to a finding's alerts is a snooze that holds, given after `since`.

        A snooze ends by the clock or by the readings.
        """
        answered = [self._answered[one] for one in alert_ids if one in self._answered]
        last = max(answered, key=lambda one: one.clock, default=Answered())
        passed = max(self._now.read_until - last.read_until, self._now.clock - last.clock)
        return since < last.read_until and passed < last.snooze

    def with_answer(self, row: StatusRow) -> StatusRow:
        """Returns the row with its `answer` filled in.

        An answer is for the findings that stood when it was given. A no lapses when they have got worse since.
        """
        since = row.since or NEVER
        if self.is_snoozed(row.alerts, since):
            return row._replace(answer=SNOOZED)
        for alert_id in reversed(row.alerts):
            if alert_id not in self._words:
                continue
            word, when = self._words[alert_id], self._answered.get(alert_id)
            if when is None:  # its mark was written by hand, or by an earlier release
                return row._replace(answer=word) if word != NO or alert_id == row.alerts[-1] else row
            must_follow = row.told_at if word == NO else since
            if must_follow < when.read_until:
                return row._replace(answer=word)
        return row
