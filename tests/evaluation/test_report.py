"""The HTML report and the review list."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from support import GRID, SAMPLE, puad, pump_readings, write


def test_a_marked_review_list_is_a_fault_log(pump_bags):
    table = pd.read_parquet(pump_bags)
    table.drop(columns="truth").to_parquet("blind.parquet")
    assert (
        "AUC of flags"
        in puad("eval", "blind.parquet", "--method", "novelty", "--folds", 2, "--review", "review.csv").out
    )
    review = pd.read_csv("review.csv", parse_dates=["start", "end"])
    inside = [table[(table["start"] >= row.start) & (table["start"] < row.end)] for row in review.itertuples()]
    assert review["peak_prob"].is_monotonic_decreasing and not any(rows["label"].any() for rows in inside)
    assert inside[0]["truth"].any()
    write("review.csv", review.assign(fault=["yes", "no"] + [""] * (len(review) - 2)))
    logs = "--events", SAMPLE / "flags.csv", "--events", "review.csv"
    again = puad("bag", SAMPLE / "history.csv.gz", "--window", "30min", "--bag", "4h", "--offset", "6h", *logs).frame
    assert set(table["bag"][again["label"] != table["label"]]) == set(inside[0]["bag"])


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_in_a_browser(tmp_path):
    name = "<img src=x onerror=document.write(1)> $a_b$"
    frame = pump_readings(4000).rename(columns={"flow": name}).assign(fault=lambda f: f.index % 400 >= 390)
    frame.loc[frame["fault"], name] -= 80
    puad(
        "bag",
        write("r.csv", frame.assign(flag=frame["fault"])),
        *GRID,
        "--label-column",
        "flag",
        "--truth-column",
        "fault",
        "-o",
        "b.csv",
    )
    puad("eval", "b.csv", "--method", "novelty,ecod", "--folds", 2, "--report", "report.html")
    assert not re.search(r'(src|href)="(?!#)', Path("report.html").read_text())
    quiet = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    quiet += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    quiet += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", "--headless", *quiet, "--dump-dom", (tmp_path / "report.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "<img" not in page and "&lt;img src=x onerror=document.write(1)&gt; $a_b$</text>" in page
    assert page.count("<svg") == 7
    assert all(
        words in page
        for words in ("Leaderboard", "true fault", "flagged", "Calibration", "Top episodes", "Data health")
    )


def test_a_year_fits_in_a_small_report(hour_model):
    pump_readings(105_120, step="5min").to_parquet("year.parquet")
    puad("score", hour_model, "year.parquet", "-o", "s.parquet", "--report", "report.html", "--threshold", 0.5)
    assert Path("report.html").stat().st_size < 2**20 and "threshold" in Path("report.html").read_text()


def test_names_stay_text(hour_model):
    name = "<b>a&b\x1b"
    readings = pump_readings(300).assign(pump=name)
    readings.loc[100:120, "flow"] += 200
    puad("score", hour_model, write("r.csv", readings), "--entity", "pump", "--report", "report.html")
    page = Path("report.html").read_text()
    assert "<h3>&lt;b&gt;a&amp;b\\x1b 2025" in page and "<b>" not in page and "\x1b" not in page
