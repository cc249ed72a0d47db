"""The manual's examples are run as they stand, on the sample data."""

import io
import json
import os
import re
import runpy
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, SAMPLE, puad, shell, write

import pumacli


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run(script, status=0, **variables):
    done = shell(script, env=os.environ | {"HOME": str(Path.cwd().parent), **variables})
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture(autouse=True)
def plant(in_scratch_folder, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLE, Path.cwd() / "plant"))


def test_the_references_are_current():
    for path, parts in runpy.run_path(ROOT / "docs" / "make_reference.py")["pages"]().items():
        assert " ".join(parts).split() == path.read_text().split(), "run python docs/make_reference.py"


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)


def test_the_index_names_every_page():
    index = ROOT / "docs" / "README.md"
    assert not [
        page.name for page in ROOT.glob("docs/*.md") if page != index and f"({page.name})" not in index.read_text()
    ]


def test_the_readme_shows_the_alerts_that_its_steps_give_and_none_is_a_close_call():
    [steps] = [block for block in blocks("README.md", "sh") if block.startswith("puad")]
    alert = re.compile(r"^(\d\S+)[ T](\d\d:\d\d).*? ([a-z]+ [a-z]+) \d+%", re.MULTILINE)
    shown = alert.findall(blocks("README.md", "text")[0])
    assert len(shown) == 3 and alert.findall(run(steps).stdout)[-3:] == shown
    assert Path("puad-demo/report.html").exists()
    model = pumacli.load_model("puad-demo/pump.puad")
    peaks = pumacli.score(model, "week.csv", level="alert")["peak_prob"]
    assert len(peaks) == 3 and peaks.min() > 1.5 * model.threshold


def test_the_tutorial():
    *steps, update = blocks("docs/tutorial.md", "sh")
    write("marks.csv", blocks("docs/year.md", "csv")[0])
    done = run("".join([*steps, "cp ../marks.csv .\n", update]))
    assert re.search(r"found \d+ of 10 flagged", done.stderr) and re.search(r"pressure low: .* expected", done.stdout)
    assert Path("puad-demo/pump.previous.puad").exists()


def test_the_guides():
    done = run(
        "".join(
            blocks("docs/your-data.md", "sh") + blocks("docs/evaluation.md", "sh") + blocks("docs/detection.md", "sh")
        )
    )
    assert all(words in done.stdout for words in ("suggested: --window", "Leaderboard", '"average_precision"'))
    assert "you would have had" in done.stdout and Path("backtest.html").exists() and len(pd.read_csv("caught.csv"))
    names = {}
    exec("".join(blocks("docs/python.md", "python")), names)
    assert names["figures"]["instance"]["roc_auc"] > 0.7 and len(names["board"]) == 2
    assert len(names["probabilities"]) == len(names["bags"]) and len(names["rivals"]["leaderboard"]) == 3


def test_the_guide_for_no_log():
    log = pd.read_csv("flags.csv", parse_dates=["start", "end"])
    for number, step in enumerate(blocks("docs/no-log.md", "sh"), 1):
        said = run(step).stderr
        if Path(name := f"round{number}.csv").exists():
            asked = pd.read_csv(name, parse_dates=["start", "end"])
            met = [((log["start"] < row.end) & (log["end"] > row.start)).any() for row in asked.itertuples()]
            write(name, asked.assign(fault=["yes" if is_fault else "no" for is_fault in met]))
    assert "It learned from 20 answered stretches" in said and Path("round2.html").exists()


def test_a_year_with_a_model():
    write("puad.toml", blocks("docs/year.md", "toml")[0])
    write("marks.csv", blocks("docs/year.md", "csv")[0])
    done = run("".join(blocks("docs/year.md", "sh")))
    assert len(pd.read_csv("alerts.csv")) and Path("pump.previous.puad").exists()
    assert "Alerts by their marks" in done.stdout


@pytest.fixture
def live_plant(plant):
    """A model, and a week that ends just now. Each half has a gross fault, so no test depends on the time of day."""
    history, week = (pd.read_csv(name, parse_dates=["timestamp"]) for name in ("history.csv.gz", "week.csv"))
    shift = pd.Timestamp.now().floor("10min") - week["timestamp"].max()
    flags = pd.read_csv("flags.csv", parse_dates=["start", "end"])
    write("flags.csv", flags.assign(start=flags["start"] + shift, end=flags["end"] + shift))
    history.assign(timestamp=history["timestamp"] + shift).to_csv("history.csv.gz", index=False)
    puad("train", "history.csv.gz", "--window", "10min", "--bag", "8h", "--offset", "6h", "-o", "pump.puad")
    week["timestamp"] += shift
    for first, sensor in ((300, "pressure"), (4400, "vibration")):
        week.loc[first : first + 15, sensor] += 20
    write("week.csv", week[:-20])
    return week


def across_a_retraining(week, job):
    """Runs the job on half of the week, retrains as the manual says, and runs it on the rest."""
    write("week.csv", week[: len(week) // 2])
    first, model = job(), Path("pump.puad").read_bytes()
    write("marks.csv", "start,end,fault\n")
    run(blocks("docs/cron.md", "cron")[1].split(maxsplit=5)[5])
    assert Path("pump.puad").read_bytes() != model
    write("week.csv", week)
    return first, job()


def assert_each_window_once(path):
    starts = pd.read_csv(path, parse_dates=["start"])["start"]
    assert starts.diff()[1:].eq(pd.Timedelta("10min")).all() and len(starts) == 1008


def test_the_crontab_line(live_plant):
    line = blocks("docs/cron.md", "cron")[0].split(maxsplit=5)[5]
    statuses = iter([4, 0])  # half a week ago is too old
    for done in across_a_retraining(live_plant, lambda: run(line, next(statuses))):
        assert "warning: alert" in done.stderr
    assert_each_window_once("scores.csv")


def test_the_timer_needs_no_search_path(live_plant):
    installed = Path.cwd().parent / ".local/bin/puad"
    installed.parent.mkdir(parents=True)
    installed.symlink_to(run("command -v puad").stdout.strip())
    line = re.search("ExecStart=(.*)", blocks("docs/cron.md", "ini")[0])[1].replace("%h", "$HOME")
    statuses = iter([4, 3])
    across_a_retraining(live_plant, lambda: run(f"PATH= {line}", next(statuses)))
    assert_each_window_once("timer.csv")


def test_alerts_reach_mail(live_plant):
    script = 'mail() { echo "$@"; cat; }\n' + blocks("docs/cron.md", "sh")[0]
    before, after = across_a_retraining(live_plant, lambda: run(script, RECIPIENT="root").stdout.splitlines())
    assert before[0] == after[0] == "-s Pump alert root"
    assert before[2:] and after[2:] and not set(before[2:]) & set(after[2:])


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_alerts_reach_a_webhook(live_plant):
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    def job():
        run(blocks("docs/cron.md", "sh")[1], WEBHOOK=f"http://127.0.0.1:{server.server_port}/", no_proxy="127.0.0.1")
        return len(received)

    received = []
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            before, in_all = across_a_retraining(live_plant, job)
        finally:
            server.shutdown()
    assert 0 < before < in_all == len({alert["id"] for alert in received})


def closing_status(page):
    """Runs the page's commands, of which the last is `puad status`. Gives what the others did, and its rows."""
    *steps, status = blocks(page, "sh")[0].splitlines()
    return run("\n".join(steps)), pd.read_csv(io.StringIO(run(status).stdout))


def test_the_guide_for_wear():
    _, status = closing_status("docs/wear.md")
    said = re.search(
        r"about (\d+) against (\d+) expected, the gap grows by about (\d+) a day, and the limit is about (\d+) days",
        " ".join((ROOT / "docs" / "wear.md").read_text().split()),
    )
    [row] = status.query("sensor == 'temperature'").itertuples()
    assert (row.state, row.symptom) == ("standing", "high") and "2025-03-05" < row.since < "2025-03-07"
    found = [row.reading, row.expected, row.trend_per_day, row.days_to_limit]
    assert found == pytest.approx([int(number) for number in said.groups()], abs=0.9)


def test_the_guide_for_a_fleet():
    exec(blocks("docs/fleet.md", "python")[0], {})
    done, status = closing_status("docs/fleet.md")
    assert "watts low" in done.stdout and Path("fleet.html").exists()
    assert status["entity"][0] == "D" and list(status["state"]) == ["alert", "ok", "ok", "ok", "ok"]
    without = run(blocks("docs/fleet.md", "sh")[0].replace("--peers", "").replace("fleet.state", "alone.state"))
    assert "train with --peers" in without.stderr and "watts low" not in without.stdout
