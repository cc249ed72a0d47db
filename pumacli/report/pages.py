"""What each report holds."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pumacli.core.clock.zones import show_time
from pumacli.core.errors import counted
from pumacli.core.log import Warnings
from pumacli.core.table import Table, concat
from pumacli.evaluation.display import Section, answer, sections
from pumacli.evaluation.fault_rows import fault_rows
from pumacli.evaluation.figures import evaluate_scores
from pumacli.evaluation.logs import log_to_judge
from pumacli.evaluation.readings import Readings
from pumacli.evaluation.records import Evaluation, Result
from pumacli.evaluation.told import distinct_alerts, leading_level, with_peaks
from pumacli.model.model import Model
from pumacli.report.alerts import alert_rows, download_header, listed_faults, listed_findings
from pumacli.report.coverage import Coverage
from pumacli.report.curves import curves
from pumacli.report.fleet import fleet
from pumacli.report.layout import Page
from pumacli.report.origin import Origin
from pumacli.report.timelines import course_of_rows, courses, evident_threshold
from pumacli.scoring.ending import Ending
from pumacli.scoring.status.entries import SILENT, Entry
from pumacli.windows.features.featuriser import NO_DATA

HIGHEST_ROWS = 20
NOTABLE_DEAD_SHARE = 0.05


def _add_alerts(page: Page, alerts: Table | None, readings: Readings | None, quotes: Table | None) -> None:
    page.has_readings, page.alerts = readings is not None, alert_rows(alerts, readings, quotes) if alerts else []
    page.header = download_header(alerts) if alerts else ""


def _add_series(page: Page, scores: Table, readings: Readings | None, entries: list[Entry]) -> Coverage:
    """After the alerts."""
    coverage, (level, _) = Coverage.of(scores, [entry.entity for entry in entries]), leading_level(scores)
    page.courses, page.health = courses(coverage, level), coverage.sections(readings)
    newest = max((entry.last_reading for entry in entries), default=int(scores.instants("end").max()))
    page.read_until = show_time(newest, scores.zone)[:16]
    if len(coverage.read) > 1:
        page.machines = fleet(coverage, [course.gaps for course in page.courses], level, page.alerts or [], entries)
    return coverage


def _add_rows(page: Page, scores: Table) -> None:
    """For a table without times, after the figures."""
    scores = scores if "row" in scores else scores.with_columns(row=np.arange(1.0, len(scores) + 1))
    level, alert = leading_level(scores)
    highest = scores.take(np.argsort(-scores[level], kind="stable")[:HIGHEST_ROWS])
    columns = {"row": [f"{row:.0f}" for row in highest["row"]], "probability": [f"{one:.3f}" for one in highest[level]]}
    for title, name in (("over the threshold", alert), ("flagged", "label"), ("truly faulty", "truth")):
        columns |= {title: np.where(highest.marked(name), "yes", "").tolist()} if name in scores else {}
    columns |= {"odd features": list(highest["sensors"])} if "sensors" in scores else {}
    page.highest_rows = Section("The highest rows", [list(columns), *map(list, zip(*columns.values(), strict=True))])
    page.has_times, page.courses = False, [course_of_rows(scores)]
    if "bag" not in scores:  # then each row is its own bag
        page.answer, page.leaderboard = _of_rows(page.answer), page.leaderboard and _section_of_rows(page.leaderboard)
        page.figures = [_section_of_rows(one) for one in page.figures if not one.title.startswith("Bags")]
        page.curves = [
            replace(one, x_title=_of_rows(one.x_title), y_title=_of_rows(one.y_title)) for one in page.curves
        ]


def _of_rows(text: str) -> str:
    return re.sub(r"\b(?:bag|window)(s?)\b", r"row\1", text).replace("Windows", "Rows")


def _section_of_rows(section: Section) -> Section:
    """A figure of bags then stands twice, and is kept once."""
    columns = {column[0]: column for column in zip(*(map(_of_rows, row) for row in section.rows), strict=True)}
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Section(_of_rows(section.title), rows, list(map(_of_rows, section.notes)))


def _add_figures(page: Page, figures: Evaluation, scores: Table | None, readings: Readings | None) -> None:
    page.figures = sections(figures, lists_alerts=False)
    if figures.leaderboard:
        page.leaderboard, *page.figures = page.figures
    if scores and (scores.has_numbers("truth") or scores.has_numbers("label")):
        page.curves, page.has_truth = curves(scores), scores.has_numbers("truth")
    if figures.ledger:
        page.faults = listed_faults(figures.ledger, fault_rows(figures.ledger, scores, readings), readings)


def evaluation_report(origin: Origin, warnings: Warnings, result: Result) -> bytes:
    """The report of `eval`. A list of alerts has no scores to plot."""
    figures, scores, readings = result.figures, result.scores, result.readings
    judged = figures.backtest.method if figures.backtest else figures.leaderboard.best if figures.leaderboard else ""
    model = f"{judged}, trained on other rows than it is judged on." if judged else "The input does not name it."
    page = Page("puad evaluation", origin, answer(figures), model, warnings)
    _add_figures(page, figures, scores, readings)
    if ledger := figures.ledger:
        alerts = with_peaks(ledger.alerts, scores) if scores and "peak_prob" not in ledger.alerts else ledger.alerts
        words = np.array(["flagged", "unflagged"] if ledger.by_flags else ["true", "false"], dtype=object)
        _add_alerts(page, alerts.with_columns(verdict=words[ledger.matches.false * 1]), readings, result.quotes)
    if scores:
        page.threshold = evident_threshold(scores)
        _add_series(page, scores, readings, []) if "start" in scores else _add_rows(page, scores)
    return page.rendered()


def questions_report(origin: Origin, questions: Table, readings: Readings | None, quotes: Table | None) -> bytes:
    """The page of `train --ask`."""
    page = Page("puad questions", origin, f"{counted(len(questions), 'question')} for you.", is_asking=True)
    _add_alerts(page, questions, readings, quotes)
    return page.rendered()


def score_report(
    origin: Origin,
    warnings: Warnings,
    model: Model,
    collected: Mapping[str, list[Table]],
    ending: Ending,
    title: str = "puad scores",
    marks: Mapping[str, str] | None = None,
) -> bytes:
    """The report of `score`, from the pieces that it `collected` of each output. `marks` are answers, by alert id."""

    def whole(name: str) -> Table | None:
        pieces = [piece for piece in (*collected.get(name, ()), *ending.outputs.get(name, ())) if len(piece)]
        return concat(pieces) if pieces else None

    verdict, scores, listed = model.training.verdict, whole("instance"), whole("ended")
    alerts = listed and distinct_alerts(listed)
    words = [f"{model.training.method}.", *verdict.sentences()]
    words += [f"At training: {warning}"] if (warning := verdict.warning()) else []
    errors = [*filter(None, [ending.dead_feed]), *warnings.errors]
    page = Page(title, origin, "", " ".join(words), replace(warnings, errors=errors))
    page.threshold = model.threshold
    readings = new = Readings.joined(collected.get("readings", []), model.counters)
    if remembered := ending.outputs.get("readings"):
        readings = Readings.joined([new.table, *remembered] if new else remembered, model.counters)
    is_scored = scores is not None and not np.isnan(scores["bag_prob"]).all()
    if scores and is_scored and ("truth" in scores or scores.marked("label").any()):
        fault_log = log_to_judge(scores, ending.marks) if ending.marks else None
        _add_figures(page, evaluate_scores(scores, log=fault_log, alerts=alerts), scores, readings)
    if scores and "start" not in scores:
        over = int(scores.marked(leading_level(scores)[1]).sum())
        page.answer = f"{over:,} of {counted(len(scores), 'row')} reach the threshold."
        _add_rows(page, scores)
        return page.rendered()
    if alerts and marks:
        alerts = alerts.with_columns(verdict=np.array([marks.get(one, "") for one in alerts["id"]], dtype=object))
    _add_alerts(page, alerts, readings, whole("quotes"))
    sentences = [] if ending.entries is None else [_what_stands(ending.entries)]
    page.findings = None if ending.entries is None else listed_findings(ending.entries, readings)
    sentences.append(
        f"{counted(len(page.alerts or ()), 'alert')} in this time." if is_scored else "There was nothing to score."
    )
    if scores:
        coverage = _add_series(page, scores, new, ending.entries or [])
        dead = coverage.by_status[NO_DATA] / coverage.total
        sentences += [f"{dead:.0%} of the time has no readings."] * (dead >= NOTABLE_DEAD_SHARE)
    page.answer = " ".join(sentences)
    return page.rendered()


def _what_stands(entries: list[Entry]) -> str:
    findings = [entry for entry in entries if entry.stands and entry.state != SILENT]
    silent = sum(entry.state == SILENT for entry in entries)
    is_urgent = findings and findings[0].needs_a_look
    worst = " ".join(filter(None, [findings[0].sensor, findings[0].symptom])) if is_urgent else ""
    where = f" on {findings[0].entity}" if findings and findings[0].entity else ""
    stands = f"{counted(len(findings), 'finding stands', 'findings stand')} now" if findings else "Nothing stands now"
    return (
        f"{stands}{f', above all {worst}{where}' * bool(worst)}."
        + f" {counted(silent, 'machine is', 'machines are')} silent." * bool(silent)
    )
