"""Scores, alerts and expected values as one plotly figure."""

import html
from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

BLUE, GREEN, GREY, RED, BAND = "#1f5fa8", "#4a7d4a", "#777777", "#c9302c", "rgba(90, 150, 90, 0.22)"
ROW_HEIGHT = 190


def figure_of(
    scores: pd.DataFrame, alerts: pd.DataFrame, expected: pd.DataFrame, sensors: Sequence[str], threshold: float
) -> go.Figure:
    """Returns the figure of one machine. The frames are the levels window, alert and sensor of `score`."""
    machine = f" of {html.escape(scores['entity'].iloc[0])}" if "entity" in scores else ""
    titles = [f"probability{machine}", *map(html.escape, sensors)]  # plotly reads tags in any text
    figure = make_subplots(len(titles), 1, shared_xaxes=True, subplot_titles=titles, vertical_spacing=0.3 / len(titles))
    level = "instance_prob" if scores["instance_prob"].notna().any() else "bag_prob"
    figure.add_scatter(x=scores["start"], y=scores[level], name="probability", line_color=BLUE, row=1, col=1)
    figure.add_hline(threshold, line={"color": GREY, "dash": "dash", "width": 1}, row=1, col=1)
    for row, sensor in enumerate(sensors, start=2):
        # The scores have a row for each gap, at which the lines then break.
        own = scores[["start"]].merge(expected[expected["sensor"] == sensor], how="left", on="start")
        lines: dict[str, dict[str, object]] = {
            "high": {"line_width": 0},
            "low": {"line_width": 0, "fill": "tonexty", "fillcolor": BAND},
            "expected": {"line": {"color": GREEN, "dash": "dot", "width": 1}},
            "reading": {"line": {"color": BLUE, "width": 1.3}},
        }
        for name, style in lines.items():
            figure.add_scatter(x=own["start"], y=own[name], name=name, mode="lines", row=row, col=1, **style)
    shade = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "fillcolor": RED, "opacity": 0.15, "line_width": 0}
    spans = [go.layout.Shape(x0=alert.start, x1=alert.end, name=alert.id, **shade) for alert in alerts.itertuples()]
    figure.layout.shapes += tuple(spans)
    return figure.update_layout(
        height=ROW_HEIGHT * len(titles) + 80, showlegend=False, hovermode="x unified", template="simple_white"
    )
