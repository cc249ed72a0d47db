"""The report's figures, as SVG whose text stays text."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from pumacli.alerts.timeline import Timeline
from pumacli.clock.zones import offsets_at
from pumacli.errors import printable
from pumacli.evaluation.metrics import Ranking
from pumacli.table import Table, as_times

POINTS = 1500
MOST_SPANS = 400
UNBRIDGED_ROWS = 50_000  # in a longer table, shaded spans that lie close together are merged
BLUE, AMBER, RED, GREY = "#1f5fa8", "#f0b429", "#c9302c", "#777777"
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "puad",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "date.converter": "concise",
    "legend.frameon": False,
}


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        yield


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    document = text.getvalue()
    return document[document.index("<svg") :]


def _local(instants: np.ndarray, zone: str | None) -> np.ndarray:
    return as_times(instants + offsets_at(instants, zone))


def _shade(
    axes: Axes, table: Table, column: str, label: str, colour: str, band: tuple[float, float], alpha: float
) -> None:
    """Marks the times at which `column` is set. `band` is the bottom and the height, as shares of the axes."""
    if column not in table:
        return
    time = Timeline.of(table)
    bridged = len(table) // MOST_SPANS if len(table) > UNBRIDGED_ROWS else 0
    runs = time.runs(table[column] > 0, bridged * time.usual_length)
    starts = _local(time.start[[rows[0] for rows in runs]], table.zone)
    ends = _local(time.end[[rows[-1] for rows in runs]], table.zone)
    spans = list(zip(starts, ends - starts, strict=True))[:MOST_SPANS]
    if spans:
        transform = axes.get_xaxis_transform()
        axes.broken_barh(spans, band, transform=transform, color=colour, alpha=alpha, linewidth=0.8, label=label)


def timeline(table: Table, level: str, threshold: float | None, title: str) -> str:
    """One machine's scores in time order. Where points are merged the highest is drawn, so that no peak is lost."""
    figure = Figure(figsize=(10, 2.4), layout="constrained")
    axes = figure.subplots()
    firsts = np.arange(0, len(table), len(table) // POINTS + 1)
    along = _local(table.instants("start")[firsts], table.zone) if "start" in table else firsts + 1
    axes.plot(along, np.fmax.reduceat(table[level], firsts), color=BLUE, linewidth=0.8, label="probability", zorder=3)
    if "start" in table:
        _shade(axes, table, "label", "flagged", AMBER, band=(0, 1), alpha=0.35)
        _shade(axes, table, "truth", "true fault", RED, band=(0.96, 0.04), alpha=1.0)
    if threshold is not None:
        axes.axhline(threshold, color=GREY, linestyle="--", linewidth=0.8, label="threshold")
    axes.set(ylim=(0, 1.07), xlabel="" if "start" in table else "row")
    axes.margins(x=0.005)
    axes.set_title(printable(title), loc="left")
    axes.legend(ncols=4, loc="lower right", bbox_to_anchor=(1, 0.98))
    return _svg(figure)


def traces(table: Table, columns: dict[str, str], start: int, end: int) -> str:
    """`columns` maps each sensor to its column in one machine's `table`. The episode is shaded."""
    figure = Figure(figsize=(10, 1.7), layout="constrained")
    table = table.take(slice(None, None, len(table) // POINTS + 1))
    panels = figure.subplots(1, len(columns), squeeze=False)[0]
    for axes, (sensor, column) in zip(panels, columns.items(), strict=True):
        axes.plot(_local(table.instants("start"), table.zone), table[column], color=BLUE, linewidth=1)
        axes.axvspan(*_local(np.array([start, end]), table.zone), color=RED, alpha=0.15, linewidth=0)
        ticks = AutoDateLocator(minticks=2, maxticks=5)
        axes.xaxis.set(major_locator=ticks, major_formatter=ConciseDateFormatter(ticks, show_offset=False))
        axes.set_title(printable(sensor)[:48], loc="left")
    return _svg(figure)


def _thresholds_to_draw(count: int) -> np.ndarray:
    """Some of 1 to `count`: dense among the highest scores, where the curves move most."""
    places = np.concatenate([np.geomspace(1, count, 400), np.linspace(1, count, 200)])
    return np.unique(places.round().astype(int))


def _reliability(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean probability and the share of positives, in each tenth of the scale that has any rows."""
    bins = (scores * 10).astype(int).clip(0, 9)
    sizes = np.bincount(bins)
    filled = sizes > 0
    return np.bincount(bins, scores)[filled] / sizes[filled], np.bincount(bins, truth)[filled] / sizes[filled]


def curves(truth: np.ndarray, scores: np.ndarray, positives: str) -> str:
    figure = Figure(figsize=(10, 3), layout="constrained")
    recall_axes, roc_axes, calibration_axes = figure.subplots(1, 3)
    true, false = Ranking.of(truth, scores).counts()
    kept = _thresholds_to_draw(len(true) - 1)
    recall_axes.plot(true[kept] / true[-1], true[kept] / (true + false)[kept], color=BLUE, drawstyle="steps-pre")
    recall_axes.set(title="Precision and recall", xlabel=f"share of {positives} found", ylabel="precision")
    roc_axes.plot(np.append(0, false[kept]) / false[-1], np.append(0, true[kept]) / true[-1], color=BLUE)
    roc_axes.set(title="ROC", xlabel="share of the others that alert", ylabel=f"share of {positives} found")
    calibration_axes.plot(*_reliability(truth, scores), "o-", color=BLUE, markersize=4)
    calibration_axes.set(title="Calibration", xlabel="probability given", ylabel=f"share of {positives}")
    for axes, reference, label in (
        (recall_axes, [truth.mean()] * 2, "chance"),
        (roc_axes, [0, 1], "chance"),
        (calibration_axes, [0, 1], "perfect"),
    ):
        axes.plot([0, 1], reference, color=GREY, linestyle="--", linewidth=0.8, label=label)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.legend()
    return _svg(figure)
