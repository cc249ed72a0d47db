"""Draws the manual's two pictures from the report of `puad demo`. It needs Chromium."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright
from plotly.subplots import make_subplots

DOCS = Path(__file__).parent
BLUE, GREEN, RED = "#1f5fa8", "rgba(90, 150, 90, 0.25)", "#c9302c"


def times(steps):
    return pd.to_datetime(np.cumsum(steps), unit="s")


def method_figure(data):
    alert, course = data["alerts"][1], data["courses"][0]
    trace = alert["traces"][0]
    x, values, expected, tolerance = (
        times(trace["places"]),
        *map(np.array, map(trace.get, ("values", "expected", "tolerance"))),
    )
    titles = (
        f"1. Each sensor is compared with what was expected of it. Here: {trace['sensor']}.",
        "2. The difference is measured in standard deviations.",
        "3. Monitors on all sensors, weighted by the flags, give a probability. At the threshold, an alert begins.",
    )
    figure = make_subplots(3, 1, shared_xaxes=True, subplot_titles=titles, vertical_spacing=0.11)
    figure.add_scatter(x=x, y=expected + tolerance, line_width=0, row=1, col=1)
    figure.add_scatter(x=x, y=expected - tolerance, line_width=0, fill="tonexty", fillcolor=GREEN, row=1, col=1)
    figure.add_scatter(x=x, y=values, line_color=BLUE, row=1, col=1)
    figure.add_bar(x=x, y=3 * (values - expected) / tolerance, marker_color=BLUE, row=2, col=1)
    probability = pd.Series(course["probability"], times(course["places"]))[x[0] : x[-1]]
    figure.add_scatter(x=probability.index, y=probability.tolist(), line_color=BLUE, row=3, col=1)
    figure.add_hline(data["threshold"], line={"dash": "dash", "width": 1}, row=3, col=1)
    start, end = pd.to_datetime(alert["span"], unit="s")
    figure.add_vrect(start, end, fillcolor=RED, opacity=0.12, line_width=0, row=3, col=1)
    figure.update_annotations(x=0, xanchor="left", font_size=14)
    margin = {"l": 45, "r": 10, "t": 30, "b": 40}
    return figure.update_layout(template="plotly_white", showlegend=False, width=860, height=480, margin=margin)


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        subprocess.run([sys.executable, "-m", "pumacli", "demo", "demo"], cwd=folder, check=True, capture_output=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1010})
        page.goto(Path(folder, "demo", "report.html").as_uri())
        page.screenshot(path=DOCS / "report.png")
        figure = method_figure(json.loads(page.locator("#data").text_content()))
        page = browser.new_page()
        page.set_content(figure.to_html(config={"staticPlot": True}))
        page.locator(".svg-container").screenshot(path=DOCS / "method.png")


if __name__ == "__main__":
    main()
