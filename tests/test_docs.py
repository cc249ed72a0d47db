"""The manual's examples are run as they stand: the README's in a real shell, and the guides in this process."""

import os
import re
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sharing import shared_files
from support import ROOT, SAMPLE, puad, shell, typed, write

import pumacli
from pumacli.commands.simulated import write_sample_data


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@shared_files
def short_demo(folder):
    """The demo's folder, with only the last sixteen days of its history."""
    shutil.copytree(SAMPLE, folder, dirs_exist_ok=True)
    history = pd.read_csv(SAMPLE / "history.csv.gz")
    history[history["timestamp"] >= "2025-02-15"].to_csv(folder / "history.csv.gz", index=False)


@pytest.fixture
def demo(in_scratch_folder):
    shutil.copytree(short_demo(), Path.cwd(), dirs_exist_ok=True)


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


def test_the_readme_shows_the_alerts_that_its_steps_give_without_torch_and_none_is_a_close_call():
    [steps] = [block for block in blocks("README.md", "sh") if block.startswith("puad")]
    write("bare/torch.py", "raise ModuleNotFoundError(name='torch')")
    needs_torch = "puad train bags.parquet -o m.puad --method nnpu"
    done = shell(f"{steps}{needs_torch}", env=os.environ | {"PYTHONPATH": str(Path("bare").resolve())})
    assert done.returncode == 1 and "pip install torch" in done.stderr.splitlines()[-1], done.stderr
    alert = re.compile(r"^(\d\S+[ T]\d\d:\d\d).*? ([a-z]+ [a-z]+) \d+%", re.MULTILINE)
    shown = alert.findall(blocks("README.md", "text")[0])
    assert len(shown) == 3
    for (start, cause), (found, its_cause) in zip(shown, alert.findall(done.stdout)[-3:], strict=True):
        # The window in which a fault sets in may lie on either side of the threshold.
        assert cause == its_cause and abs(pd.Timestamp(start) - pd.Timestamp(found)) <= pd.Timedelta("10min")
    assert Path("puad-demo/report.html").exists()
    model = pumacli.load_model("puad-demo/pump.puad")
    peaks = pumacli.score(model, "puad-demo/week.csv", level="alert")["peak_prob"]
    assert len(peaks) == 3 and peaks.min() > 1.5 * model.threshold


def steps_of(*pages):
    return "".join(block for page in pages for block in blocks(f"docs/{page}.md", "sh"))


def test_the_tutorial(demo):
    write("marks.csv", blocks("docs/year.md", "csv")[0])
    done = typed(steps_of("tutorial").removeprefix("puad demo && cd puad-demo\n"))
    assert re.search(r"found \d+ of \d+ flagged", done.err) and re.search(r"pressure low: .* expected", done.out)
    assert Path("pump.previous.puad").exists()


def test_the_guides(demo):
    done = typed(steps_of("your-data", "evaluation", "detection"))
    assert all(words in done.out for words in ("suggested: --window", "Leaderboard", '"average_precision"'))
    assert "you would have had" in done.out and Path("backtest.html").exists() and len(pd.read_csv("caught.csv"))


def test_the_guide_for_python(demo):
    names = {}
    exec("".join(blocks("docs/python.md", "python")), names)
    assert names["figures"]["instance"]["roc_auc"] > 0.7 and len(names["board"]) == 2
    assert len(names["figure"].data[0].y) == len(names["scores"])
    assert len(names["probabilities"]) == len(names["bags"]) and len(names["rivals"]["leaderboard"]) == 3


def test_the_guide_for_no_log(demo):
    log = pd.read_csv("flags.csv", parse_dates=["start", "end"])
    for number, step in enumerate(blocks("docs/no-log.md", "sh"), 1):
        said = typed(step.strip()).err
        if Path(name := f"round{number}.csv").exists():
            asked = pd.read_csv(name, parse_dates=["start", "end"])
            met = [((log["start"] < row.end) & (log["end"] > row.start)).any() for row in asked.itertuples()]
            write(name, asked.assign(fault=["yes" if is_fault else "no" for is_fault in met]))
    assert "20 answered" in said and Path("round2.html").exists()


def test_a_year_with_a_model(demo):
    write("puad.toml", blocks("docs/year.md", "toml")[0])
    write("marks.csv", blocks("docs/year.md", "csv")[0])
    done = typed(steps_of("year"))
    assert len(pd.read_csv("alerts.csv")) and Path("pump.previous.puad").exists()
    assert "Alerts by their marks" in done.out


def test_the_site_and_its_line_in_cron(hook, monkeypatch):
    """The readings end just now. Their last hours hold a gross fault."""
    monkeypatch.setenv("PUAD_NOTIFY", hook.url)
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("plant").mkdir()
    monkeypatch.chdir("plant")
    history, week = (pd.read_csv(SAMPLE / name, parse_dates=["timestamp"]) for name in ("history.csv.gz", "week.csv"))
    readings, flags = (
        pd.concat([history[-10_000:], week]),
        pd.read_csv(SAMPLE / "flags.csv", parse_dates=["start", "end"]),
    )
    shift = pd.Timestamp.now().floor("10min") - week["timestamp"].max()
    readings["timestamp"] += shift
    readings.iloc[-30:, readings.columns.get_loc("temperature")] = 90
    Path("exports").mkdir()
    write("logs/pump.csv", flags.assign(start=flags["start"] + shift, end=flags["end"] + shift))
    write("exports/fan/all.csv", readings[["timestamp", "speed", "current"]])
    write("site.toml", blocks("docs/cron.md", "toml")[0])
    line = blocks("docs/cron.md", "cron")[0].splitlines()[1].split(maxsplit=5)[5]
    write("exports/pump/now.csv", readings[:-40])
    puad("run", "site.toml")
    write("exports/pump/now.csv", readings[-40:])
    assert shell(line, check=True).stderr == ""
    assert hook.count("limit temperature>85 crossed") == 1 and "temperature>85" in Path("puad.log").read_text()


def test_the_demos_site():
    write_sample_data(Path("demo"))
    shutil.copy(short_demo() / "history.csv.gz", "demo")
    assert "fan: alert" in puad("run", "demo/site.toml", "-q").err
    status = puad("status", "--config", "demo/site.toml").frame
    assert (status["asset"][0], status["sensor"][0], set(status["asset"])) == ("fan", "shake", {"fan", "pump"})


def closing_status(page):
    """Runs the page's commands, of which the last is `puad status`. Gives what the others did, and its rows."""
    *steps, status = blocks(page, "sh")[0].splitlines()
    return typed("\n".join(steps)), typed(status).frame


def test_the_guide_for_wear():
    shutil.copytree(SAMPLE, Path.cwd(), dirs_exist_ok=True)  # the guide quotes what the whole history gives
    _, status = closing_status("docs/wear.md")
    said = re.search(
        r"about (\d+) against (\d+) expected, the departure grows by about (\d+) a day, "
        r"and the limit is about (\d+) days",
        " ".join((ROOT / "docs" / "wear.md").read_text().split()),
    )
    [row] = status.query("sensor == 'temperature'").itertuples()
    assert (row.state, row.symptom) == ("standing", "high") and "2025-03-05" < row.since < "2025-03-07"
    found = [row.reading, row.expected, row.trend_per_day, row.days_to_limit]
    assert found == pytest.approx([int(number) for number in said.groups()], abs=0.9)


def test_the_guide_for_a_fleet():
    exec(blocks("docs/fleet.md", "python")[0], {})
    done, status = closing_status("docs/fleet.md")
    assert "watts low" in done.out and Path("fleet.html").exists()
    assert status["entity"][0] == "D" and list(status["state"]) == ["alert", "ok", "ok", "ok", "ok"]
    without = typed(blocks("docs/fleet.md", "sh")[0].replace("--peers", "").replace("fleet.state", "alone.state"))
    assert "train with --peers" in without.err and "watts low" not in without.out
