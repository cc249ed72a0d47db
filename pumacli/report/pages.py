"""What each report holds, and the one file that `templates` makes of it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import msgspec
import numpy as np
from plotly.offline import get_plotlyjs

from pumacli.core.clock.zones import show_time
from pumacli.core.errors import counted
from pumacli.core.log import Warnings
from pumacli.core.table import Table, concat
from pumacli.evaluation.alerts import distinct_alerts, numbered, score_columns, with_peaks
from pumacli.evaluation.display import Section, answer, sections
from pumacli.evaluation.fault_rows import fault_rows
from pumacli.evaluation.figures import evaluate_scores
from pumacli.evaluation.logs import log_to_judge
from pumacli.evaluation.readings import SensorBands
from pumacli.evaluation.records import Backtest, Evaluation, Result
from pumacli.io.fault_logs.answers import Answer
from pumacli.ledger.ledger import Ledger
from pumacli.model.model import Model
from pumacli.report.alerts import AlertRow, PlainRow, alert_rows, listed_faults, listed_findings
from pumacli.report.coverage import TimeCoverage
from pumacli.report.curves import Curve, curves
from pumacli.report.marks import Markable, download_header, markables
from pumacli.report.origin import Origin
from pumacli.report.scorecard import SCORECARD_DAYS
from pumacli.report.templating import rendered
from pumacli.report.timelines import (
    FleetRow,
    ProbabilitySeries,
    evident_threshold,
    fleet_rows,
    series_by_machine,
    series_of_rows,
)
from pumacli.report.traces import MOST_TRACED
from pumacli.scoring.final_status import FinalStatus
from pumacli.scoring.status.rows import SILENT, StatusRow
from pumacli.windows.features.featuriser import NO_DATA

HIGHEST_ROWS = 20
NOTABLE_DEAD_SHARE = 0.05
PLOTLY_PLACE = b"<!-- plotly -->"


@dataclass
class Page:
    """The parts that a page may have. `answer` is what it says first, and `model` describes the one behind it.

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
    findings: Sequence[PlainRow] = ()
    machines: Sequence[FleetRow] = ()
    series: Sequence[ProbabilitySeries] = ()
    faults: Sequence[PlainRow] = ()
    alerts: list[AlertRow] | None = None
    highest_rows: Section | None = None
    figures: Sequence[Section] = ()
    curves: Sequence[Curve] = ()
    data_health: Sequence[Section] = ()

    def rendered(self) -> bytes:
        data = {
            "hasTimes": self.has_times,
            "threshold": self.threshold,
            "courses": self.series,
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
        return page.replace(PLOTLY_PLACE, _plotly() if self.series or self.has_readings else b"", 1)


@cache
def _plotly() -> bytes:
    """Returns plotly's script, to go in after rendering: it is most of a page, and Jinja would copy it often."""
    return f"<script>{get_plotlyjs()}</script>".encode()


@dataclass(frozen=True)
class SiteContext:
    """What a site adds to an asset's report. `link` leads to its page, and `answers` are by the alerts' ids.

    The `ledger` has the faults of the asset's scorecard, and `scores` those of the same time.
    """

    asset: str
    link: str
    answers: Mapping[str, Answer]
    ledger: Ledger
    scores: Table | None


def _add_series(page: Page, scores: Table, readings: SensorBands | None, statuses: list[StatusRow]) -> TimeCoverage:
    """Adds the timelines, the data's health and a fleet's overview. The page must have its alerts already."""
    coverage, (level, _) = TimeCoverage.of(scores, [status.entity for status in statuses]), score_columns(scores)
    page.series, page.data_health = series_by_machine(coverage, level), coverage.sections(readings)
    newest = max((status.last_reading for status in statuses), default=int(scores.instants("end").max()))
    page.read_until = show_time(newest, scores.zone)[:16]
    if len(coverage.read) > 1:
        page.machines = fleet_rows(coverage, [one.gaps for one in page.series], level, page.alerts or [], statuses)
    return coverage


def _add_rows(page: Page, scores: Table) -> None:
    """Adds the highest rows and the probabilities of a table without times."""
    scores, (level, alert) = numbered(scores), score_columns(scores)
    highest = scores.take(np.argsort(-scores[level], kind="stable")[:HIGHEST_ROWS])
    columns = {"row": [f"{row:.0f}" for row in highest["row"]], "probability": [f"{one:.3f}" for one in highest[level]]}
    for title, name in (("over the threshold", alert), ("flagged", "label"), ("truly faulty", "truth")):
        if name in scores:
            columns[title] = np.where(highest.marked(name), "yes", "").tolist()
    if "sensors" in scores:
        columns["odd features"] = list(highest["sensors"])
    page.highest_rows = Section("The highest rows", [list(columns), *map(list, zip(*columns.values(), strict=True))])
    page.has_times, page.series = False, [series_of_rows(scores)]


def _add_figures(page: Page, figures: Evaluation, scores: Table | None, readings: SensorBands | None) -> None:
    page.figures = sections(figures, lists_alerts=False)
    if figures.leaderboard:
        page.leaderboard, *page.figures = page.figures
    if scores and (scores.has_numbers("truth") or scores.has_numbers("label")):
        page.curves, page.has_truth = curves(scores, figures.words), scores.has_numbers("truth")
    if figures.ledger:
        page.faults = listed_faults(figures.ledger, fault_rows(figures.ledger, scores, readings), readings)


def evaluation_report(origin: Origin, warnings: Warnings, result: Result) -> bytes:
    """Returns the report of `eval`. A list of alerts has no scores to plot."""
    figures, scores, readings = result.figures, result.scores, result.readings
    replayed, board = figures.backtest, figures.leaderboard
    judged = replayed.method if replayed else board.first.name if board else ""
    model = f"{judged}, trained on other rows than it is judged on." if judged else "The input does not name it."
    page = Page("puad backtest" if replayed else "puad evaluation", origin, answer(figures), model, warnings)
    page.backtest, page.has_readings = replayed, readings is not None
    _add_figures(page, figures, scores, readings)
    if ledger := figures.ledger:
        if_true, if_false = ("flagged", "unflagged") if ledger.by_flags else ("true", "false")
        verdicts = np.where(ledger.matches.false, if_false, if_true).astype(object)
        alerts = with_peaks(ledger.alerts, scores).with_columns(verdict=verdicts)
        page.alerts, page.marks = alert_rows(alerts, readings, result.quotes), markables(alerts, [], {})
        page.header = download_header("entity" in alerts, is_on_a_site=False)
    if scores:
        page.threshold = evident_threshold(scores)
        if "start" in scores:
            _add_series(page, scores, readings, [])
        else:
            _add_rows(page, scores)
    return page.rendered()


def questions_report(
    origin: Origin, download: str, questions: Table, readings: SensorBands | None, quotes: Table | None
) -> bytes:
    """Returns the page of `train --ask`. `download` names the file of its answers."""
    page = Page("puad questions", origin, f"{counted(len(questions), 'question')} for you.", is_asking=True)
    page.alerts, page.has_readings = alert_rows(questions, readings, quotes, are_questions=True), readings is not None
    page.marks, page.download = markables(questions, [], {}), download
    page.header = download_header("entity" in questions, is_on_a_site=False)
    return page.rendered()


def score_report(
    origin: Origin,
    warnings: Warnings,
    model: Model,
    collected: Mapping[str, list[Table]],
    final: FinalStatus,
    site: SiteContext | None = None,
) -> bytes:
    """Returns the report of `score` or of a site's asset, from the pieces that were `collected` of each output."""

    def whole(name: str) -> Table | None:
        pieces = [piece for piece in (*collected.get(name, ()), *final.outputs.get(name, ())) if len(piece)]
        return concat(pieces) if pieces else None

    scores, listed, statuses = whole("instance"), whole("ended"), final.rows or []
    alerts = listed and distinct_alerts(listed)
    errors = [final.dead_feed, *warnings.errors] if final.dead_feed else list(warnings.errors)
    page = Page(site.asset if site else "puad scores", origin, "", _in_words(model), replace(warnings, errors=errors))
    page.threshold, page.site_link = model.threshold, site.link if site else ""
    readings = new = SensorBands.joined(collected.get("readings", []), model.counters)
    if earlier := final.outputs.get("readings"):
        readings = SensorBands.joined([new.table, *earlier] if new else earlier, model.counters)
    is_scored = scores is not None and not np.isnan(scores["bag_prob"]).all()
    if scores and is_scored and ("truth" in scores or scores.marked("label").any()):
        fault_log = log_to_judge(scores, final.marks) if final.marks else None
        _add_figures(page, evaluate_scores(scores, log=fault_log, alerts=alerts), scores, readings)
    if scores and "start" not in scores:
        over = int(scores.marked(score_columns(scores)[1]).sum())
        page.answer = f"{over:,} of {counted(len(scores), 'row')} reach the threshold."
        _add_rows(page, scores)
        return page.rendered()

    page.alerts = alert_rows(alerts, readings, whole("quotes")) if alerts else []
    page.marks, page.has_readings = markables(alerts, statuses, site.answers if site else {}), readings is not None
    is_fleet = "entity" in scores if scores else any(status.entity for status in statuses)
    page.header, page.findings = download_header(is_fleet, site is not None), listed_findings(statuses, readings)
    sentences = _what_stands(statuses) if final.rows is not None else []
    sentences += [f"{counted(len(page.alerts), 'alert')} in this time." if is_scored else "There was nothing to score."]
    if site and len(site.ledger.faults):
        count, rows = len(site.ledger.faults), fault_rows(site.ledger, site.scores, readings)
        page.faults = listed_faults(site.ledger, rows, readings)[:count]  # without those that are left out
        missed, logged = count - site.ledger.matches.caught, counted(count, "logged fault")
        sentences.append(f"It missed {missed:,} of {logged} in the last {SCORECARD_DAYS} days.")
    if model.training.verdict.is_at_chance:
        sentences.append("Its model was no better than chance on the logged faults.")
    if scores:
        coverage = _add_series(page, scores, new, statuses)
        dead = coverage.by_status[NO_DATA] / coverage.total
        if dead >= NOTABLE_DEAD_SHARE:
            sentences.append(f"{dead:.0%} of the time has no readings.")
    page.answer = " ".join(sentences)
    return page.rendered()


def _in_words(model: Model) -> str:
    verdict = model.training.verdict
    warning = [f"At training: {verdict.warning()}"] if verdict.warning() else []
    return " ".join([f"{model.training.method}.", *verdict.sentences(), *warning])


def _what_stands(statuses: list[StatusRow]) -> list[str]:
    """Returns sentences on the findings that stand, and on the machines that are silent."""
    findings = [status for status in statuses if status.stands and status.state != SILENT]
    sentences = []
    if findings:
        worst, stands = findings[0], counted(len(findings), "finding stands", "findings stand")
        words = " ".join(filter(None, [worst.sensor, worst.symptom, worst.entity and f"on {worst.entity}"]))
        sentences.append(f"{stands} now, above all {words}." if worst.needs_a_look and words else f"{stands} now.")
    if silent := [status for status in statuses if status.state == SILENT]:
        machines = counted(len(silent), "machine is", "machines are") if silent[0].entity else "The feed is"
        sentences.append(f"{machines} silent.")
    return sentences or ["Nothing stands now."]
