"""What each report holds. `templates` lays it out."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import msgspec
import numpy as np
from plotly.offline import get_plotlyjs

from pumacli import __version__
from pumacli.errors import printable
from pumacli.evaluation.display import Section, sections
from pumacli.evaluation.figures import evaluate_scores
from pumacli.evaluation.records import Evaluation
from pumacli.evaluation.review import top_episodes
from pumacli.evaluation.told import distinct_alerts
from pumacli.features.feature import level_columns
from pumacli.io.files.atomic import Target, open_output
from pumacli.log import Warnings
from pumacli.model.model import Model
from pumacli.report.alerts import MOST_TRACED, alert_rows, download_header, fleet, told_in
from pumacli.report.curves import Curve, curves
from pumacli.report.timelines import courses, evident_threshold
from pumacli.report.traces import Sensors
from pumacli.table import Table, concat

MOST_SENSORS = 40


def _statuses(scores: Table) -> Section:
    counts = Counter(scores["status"]) if "status" in scores else Counter({"scored": len(scores)})
    rows = [[status, f"{count:,}", f"{count / len(scores):.1%}"] for status, count in counts.most_common()]
    return Section("Rows by status", [["status", "rows", "share"], *rows])


def _sensors(features: Table) -> Section:
    """Those with the most missing come first."""
    levels = {sensor: features[column] for sensor, column in level_columns(features.features).items()}
    missing = {sensor: np.isnan(values).mean() for sensor, values in levels.items()}
    rows = [["sensor", "missing", "lowest mean", "highest mean"]]
    for sensor in sorted(missing, key=lambda sensor: -missing[sensor])[:MOST_SENSORS]:
        lowest, highest = np.fmin.reduce(levels[sensor]), np.fmax.reduce(levels[sensor])
        rows.append([sensor, f"{missing[sensor]:.1%}", f"{lowest:.5g}", f"{highest:.5g}"])
    return Section("Sensors", rows)


def _health(scores: Table, features: Table | None) -> list[Section]:
    if features is not None and len(features) and level_columns(features.features):
        return [_statuses(scores), _sensors(features)]
    return [_statuses(scores)]


def _without_controls(value: object) -> object:
    """Escaping leaves control characters in users' names."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


def _page(
    title: str,
    warnings: Warnings,
    scores: Table | None = None,
    threshold: float | None = None,
    alerts: Table | None = None,
    sensors: Sensors | None = None,
    drawn_curves: Sequence[Curve] = (),
    is_asking: bool = False,
    **parts: object,
) -> bytes:
    rows = alert_rows(alerts, sensors) if alerts else []
    has_times = scores is not None and "start" in scores
    is_fleet = scores is not None and has_times and "entity" in scores and len(set(scores["entity"])) > 1
    plant = sorted(level_columns(sensors.levels.features)) if sensors else []
    data = {
        "hasTimes": has_times or bool(rows),
        "threshold": threshold,
        "courses": courses(scores if has_times else scores.select(*scores.columns.keys() - {"entity"}))
        if scores
        else [],
        "alerts": [{name: getattr(row, name) for name in ("machine", "span", "key", "csv", "traces")} for row in rows],
        "isAsking": is_asking,
        "curves": drawn_curves,
        "header": download_header(alerts) if alerts else "",
        # A browser keeps the marks of all local files together, so those of different plants are told apart.
        "plant": hashlib.sha256(repr(plant).encode()).hexdigest()[:12],
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_without_controls,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("page.html").render(
        title=title,
        version=__version__,
        warnings=warnings,
        data=msgspec.to_builtins(data),
        plotly=get_plotlyjs() if scores or sensors else "",
        rows=None if alerts is None else rows,
        machines=fleet(scores, rows) if scores and is_fleet else [],
        has_readings=sensors is not None,
        most_traced=MOST_TRACED,
        **parts,
    )
    return page.encode()


def _sensors_in(levels: Table | None, bands: Table | None = None, counters: Sequence[str] = ()) -> Sensors | None:
    has_readings = levels and "start" in levels and level_columns(levels.features)
    return Sensors(levels, bands or Table({}), counters) if levels and has_readings else None


def write_evaluation_report(
    target: Target,
    warnings: Warnings,
    figures: Evaluation,
    scores: Table,
    features: Table | None,
    alerts: Table | None = None,
) -> None:
    """The report of `eval`. Without `alerts`, it lists those that the scores tell of, or else their top episodes."""
    tables = sections(figures)
    parts: dict[str, Any] = {"leaderboard": tables.pop(0)} if figures.leaderboard else {}
    if alerts is None and "start" in scores:
        alerts = told_in(scores) if "alert_id" in scores else None
        if not alerts:
            alerts, parts["alerts_title"] = top_episodes(scores, unasked_only=False), "Top episodes"
    page = _page(
        "puad evaluation",
        warnings,
        scores,
        evident_threshold(scores),
        alerts,
        _sensors_in(features),
        curves(scores),
        figures=tables,
        has_truth=scores.has_numbers("truth"),
        health=_health(scores, features),
        **parts,
    )
    with open_output(target) as file:
        file.write(page)


def write_alerts_report(target: Target, warnings: Warnings, figures: Evaluation, alerts: Table) -> None:
    """The report of `eval` on a list of alerts, which has no scores to plot."""
    with open_output(target) as file:
        file.write(_page("puad evaluation", warnings, alerts=alerts, figures=sections(figures)))


def questions_report(questions: Table, around: Sequence[tuple[Table, Table]], counters: Sequence[str]) -> bytes:
    """The page of `train --ask`. `around` has the sensors' levels and their bands, for each question."""
    sensors = None
    if around:
        levels, bands = map(concat, zip(*around, strict=True))
        rows = np.concatenate(
            [own[np.unique(levels["start"][own], return_index=True)[1]] for _, own in levels.machines()]
        )
        sensors = Sensors(levels, bands, counters).of(rows)
    asked = questions.select("entity", "start", "end", "sensors", "reason")
    return _page("puad questions", Warnings(), alerts=asked, sensors=sensors, is_asking=True)


def score_report(model: Model, collected: Mapping[str, list[Table]], warnings: Warnings) -> bytes:
    """The report of `score`, from the pieces that it `collected` of each output."""
    tables = {name: concat(pieces) for name, pieces in collected.items()}
    scores, features, verdict = tables.get("instance"), tables.get("features"), model.training.verdict
    words = [f"Model: {model.training.method}.", *verdict.sentences()]
    if warning := verdict.warning():
        words.append(f"At training: {warning}")
    alerts = distinct_alerts(tables["alert"]) if tables.get("alert") else None
    if scores is None or np.isnan(scores["bag_prob"]).all():
        health = _health(scores, features=None) if scores else ()
        return _page(
            "puad scores", warnings, alerts=alerts, words=[*words, "There was nothing to score."], health=health
        )
    is_judged = "truth" in scores or scores.marked("label").any()
    return _page(
        "puad scores",
        warnings,
        scores,
        model.threshold,
        (alerts or Table({})) if "start" in scores else None,
        _sensors_in(features, tables.get("bands"), model.routines.counters if model.routines else ()),
        curves(scores) if is_judged else (),
        words=words,
        figures=sections(evaluate_scores(scores)) if is_judged else (),
        has_truth=scores.has_numbers("truth"),
        health=_health(scores, features),
    )
