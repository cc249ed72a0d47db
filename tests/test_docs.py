"""The manual's examples are run as they stand, on the sample data."""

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


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(script, status=0, **variables):
    done = shell(script, env=os.environ | {"HOME": str(Path.cwd().parent), **variables})
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture(autouse=True)
def plant(in_scratch_folder, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLE, Path.cwd() / "plant"))


def test_the_command_reference_is_current():
    generator = runpy.run_path(ROOT / "docs" / "make_commands.py")
    assert generator["page"]().split() == generator["PAGE"].read_text().split(), "run python docs/make_commands.py"


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_readme_leads_to_an_explained_alert():
    [steps] = [block for block in blocks("README.md", "sh") if block.startswith("puad")]
    assert re.search(r"vibration \w+ \d+%", run(steps).stdout)
    assert Path("puad-demo/report.html").exists()


def test_the_guides():
    done = run(
        "".join(
            blocks("docs/your-data.md", "sh") + blocks("docs/evaluation.md", "sh") + blocks("docs/detection.md", "sh")
        )
    )
    assert all(words in done.stdout for words in ("suggested: --window", "Leaderboard", '"average_precision"'))
    names = {}
    exec(blocks("docs/python.md", "python")[0], names)
    assert names["figures"]["instance"]["roc_auc"] > 0.7 and len(names["board"]) == 2


@pytest.fixture
def live_plant(plant):
    """A model, and a week that ends just now."""
    bags = puad("bag", "history.csv.gz", "--window", "10min", "--bag", "8h", "--offset", "6h").out
    puad("train", "-o", "pump.puad", stdin=bags)
    week = pd.read_csv("week.csv", parse_dates=["timestamp"])
    week["timestamp"] += pd.Timestamp.now().floor("10min") - week["timestamp"].max()
    write("week.csv", week[:-20])
    return week


def test_the_crontab_lines_and_the_timer(live_plant):
    scoring, retraining = (block.split(maxsplit=5)[5] for block in blocks("docs/cron.md", "cron"))
    assert "warning: alert" in run(scoring).stderr
    before = Path("pump.puad").read_bytes()
    run(retraining)
    write("week.csv", live_plant[:-10])
    assert run(scoring).stderr == "" and Path("pump.puad").read_bytes() != before
    write("week.csv", live_plant)
    run(re.search("ExecStart=(.*)", blocks("docs/cron.md", "ini")[0])[1])
    assert pd.read_csv("scores.csv", parse_dates=["start"])["start"].diff()[1:].eq(pd.Timedelta("10min")).all()
    assert len(pd.read_csv("scores.csv")) == 1008


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_alerts_reach_mail_and_a_webhook(live_plant):
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    received, (by_mail, by_curl) = [], blocks("docs/cron.md", "sh")
    mail = run('mail() { echo "$@"; cat; }\n' + by_mail, RECIPIENT="root").stdout
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            run(by_curl, WEBHOOK=f"http://127.0.0.1:{server.server_port}/", no_proxy="127.0.0.1")
        finally:
            server.shutdown()
    assert mail.startswith("-s Pump alert root\n") and received
    assert all(alert["sensors"] in mail for alert in received)
