"""The parts that a page may have, and the one file that `templates` makes of them."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import msgspec
from plotly.offline import get_plotlyjs

from pumacli.core.log import Warnings
from pumacli.evaluation.display import Section
from pumacli.evaluation.records import Backtest
from pumacli.report.alerts import Listed, Row
from pumacli.report.curves import Curve
from pumacli.report.fleet import FleetRow
from pumacli.report.marks import Markable
from pumacli.report.origin import Origin
from pumacli.report.templating import rendered
from pumacli.report.timelines import ProbabilitySeries
from pumacli.report.traces import MOST_TRACED

PLOTLY_PLACE = b"<!-- plotly -->"


@dataclass
class Page:
    """`answer` is what it says first, and `model` describes the one behind it.

    `alerts` is None where there can be none. `header` begins the `download` of its `marks`.
    """

    title: str
    origin: Origin
    answer: str
    model: str = ""
    warnings: Warnings = field(default_factory=Warnings)
    is_asking: bool = False
    has_times: bool = True
    has_truth: bool = False
    has_readings: bool = False
    threshold: float | None = None
    header: str = ""
    download: str = "marks.csv"
    marks: Mapping[str, Markable] = field(default_factory=dict)
    site_link: str = ""
    backtest: Backtest | None = None
    read_until: str = ""
    leaderboard: Section | None = None
    findings: Sequence[Listed] = ()
    machines: Sequence[FleetRow] = ()
    courses: Sequence[ProbabilitySeries] = ()
    faults: Sequence[Listed] = ()
    alerts: list[Row] | None = None
    highest_rows: Section | None = None
    figures: Sequence[Section] = ()
    curves: Sequence[Curve] = ()
    health: Sequence[Section] = ()

    def rendered(self) -> bytes:
        data = {
            "hasTimes": self.has_times,
            "threshold": self.threshold,
            "courses": self.courses,
            "alerts": [row.plot for row in self.alerts or ()],
            "faults": [row.plot for row in self.faults],
            "findings": [row.plot for row in self.findings],
            "curves": self.curves,
            "header": self.header,
            "download": self.download,
            "marks": self.marks,
            "dataId": self.origin.data_id,
            "isOnASite": bool(self.site_link),
            "made": round(time.time() * 1000),
            "updates": self.backtest.updates if self.backtest else [],
        }
        page = rendered("page.html", **vars(self), data=msgspec.to_builtins(data), most_traced=MOST_TRACED)
        return page.replace(PLOTLY_PLACE, _plotly() if self.courses or self.has_readings else b"", 1)


@cache
def _plotly() -> bytes:
    """It is most of a page, and the template would copy it several times."""
    return f"<script>{get_plotlyjs()}</script>".encode()
