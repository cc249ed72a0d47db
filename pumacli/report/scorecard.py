"""Whether to believe an asset's alerts: one row of `puad info --config`, and of the site's page."""

import msgspec

from pumacli.model.record import UNTESTED

SCORECARD_DAYS = 90


class Scorecard(msgspec.Struct):
    """`trained` is the end of the readings that its model has learned from. None stands for what is not known."""

    asset: str
    trained: str | None = None
    verdict: str = UNTESTED
    alerts: int = 0
    confirmed: int = 0
    dismissed: int = 0
    unanswered: int = 0
    faults_logged: int | None = 0
    faults_missed: int | None = 0
    time_in_alert: float | None = None
    notices_waiting: int = 0

    def cells(self) -> dict[str, str]:
        """Returns the fields as people read them, by the names of the columns."""
        cells = {name: "-" if value is None else str(value) for name, value in msgspec.structs.asdict(self).items()}
        cells["trained"] = self.trained[:16].replace("T", " ") if self.trained else "-"
        return cells | {"time_in_alert": "-" if self.time_in_alert is None else f"{self.time_in_alert:.1%}"}
