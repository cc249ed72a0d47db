"""Whether to believe an asset: its scorecard, on the site's page and in `info`, and its missed faults."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from plants import GRID, at, log_of, with_fault
from sites import FAN, PUMP, Hook, copy_trained_site, fan, pump, run, shaking_fan, standing, write_site
from support import puad, refusal, says, write


def cards():
    return {card["asset"]: card for card in puad("info", "--config", "site.toml", "--json").json}


def on_the_page(asset):
    table = Path("site-assets/index.html").read_text("utf-8").split('id="scorecards"')[1]
    row = next(row for row in table.split("<tbody>") if f">{asset}<" in row)
    return {title: re.sub("<.*?>", "", cell) for title, cell in re.findall(r'data-title="(.*?)".*?>(.*?)</td>', row)}


def data_of(report):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', report.read_text("utf-8"))[1])


# For each: whether it shows in the readings and in the log, and its hours.
EVENTS = st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(2, 20)), min_size=2, max_size=4)


@settings(max_examples=2, phases=[Phase.generate])
@given(EVENTS)
def test_the_scorecard_eval_on_its_scores_and_a_backtest_agree(events):
    """The first model's week is calm, since a backtest does not judge it."""
    for folder in ("site-assets", "pump"):
        shutil.rmtree(folder, ignore_errors=True)
    frame, log = pump(21, first=0, seed=0), log_of([], 0)
    for number, (shows, is_logged, hours) in enumerate([(True, True, 5), (False, True, 3), (True, False, 4), *events]):
        day = 7.3 + 1.8 * number
        frame = with_fault(frame, ["bearing", "vibration"][number % 2], day, hours, 10 * shows)
        log = pd.concat([log, log_of([day], hours)]) if is_logged else log
    keys = f'window = "{GRID[0]}"\nbag = "{GRID[1]}"\nmin_history = "7d"\nretrain = "7d"\n'
    write("site.toml", f'{keys}[assets.pump]\ninput = "pump"\nevents = "log.csv"')
    for day in (7, 14, 21):
        write("log.csv", log[log["end"] <= at(day)])
        write(f"pump/{day}.csv", frame[frame["timestamp"].between(at(day - 7), at(day), "left")])
        run()

    card, events = cards()["pump"], ("--events", "log.csv", "--json")
    counted = card["faults_logged"], card["faults_missed"], card["alerts"], card["alerts"] - card["confirmed"]
    assert counted[0] == len(log) and min(counted) > 0
    for command in ([PUMP / "scores"], [PUMP / "history", "--backtest", "--retrain", "7d"]):
        event = puad("eval", *command, *events).json["flagged_event"]
        assert counted == (event["faults"], event["faults"] - event["caught"], event["alerts"], event["false_alarms"])


@pytest.fixture
def site():
    copy_trained_site()


def test_it_counts_answers_and_missed_faults_wherever_it_is_shown(site):
    frame = fan(6)
    for day in (15, 16.5, 18):
        frame = with_fault(frame, "shake", day, 2, 3)
    write("fan/2.csv", with_fault(frame, "flow", 19, 5, 1))
    write("log.csv", log_of([19], 5))
    write_site(fan='events = "log.csv"')
    run(status=4)  # for the pump, which has fallen silent
    alerts = pd.read_csv(FAN / "alerts.csv", parse_dates=["start", "end"])
    first, second, _ = alerts["id"]
    share = (alerts["end"] - alerts["start"]).sum() / pd.Timedelta("20D")
    puad("mark", first, "yes", "--config", "site.toml")
    puad("mark", second, "no", "--config", "site.toml")

    counts = {"alerts": 3, "confirmed": 1, "dismissed": 1, "unanswered": 1, "faults_logged": 1, "faults_missed": 1}
    card, shown = cards()["fan"], on_the_page("fan")
    assert card.items() >= (counts | {"verdict": "untested", "notices_waiting": 0}).items()
    assert card["time_in_alert"] == pytest.approx(share, rel=0.01)
    assert {name: int(shown[name.replace("_", " ").capitalize()]) for name in counts} == counts
    assert says(puad("info", "--config", "site.toml").out, "fan", "untested", f"{share:.1%}")
    [missed] = data_of(FAN / "report.html")["faults"]
    assert "missed 1 of 1 logged fault" in (FAN / "report.html").read_text("utf-8")
    assert missed["traces"][0]["sensor"] == "flow" and any(missed["traces"][0]["expected"])


def test_an_answer_counts_for_its_own_alert_and_not_for_one_beside_it(site):
    write("fan/2.csv", with_fault(with_fault(fan(2), "shake", 14.2, 20, 3), "flow", 14.7, 2, 40))
    write("pump/2.csv", pump(2))
    run()
    brief, _ = pd.read_csv(FAN / "alerts.csv")["id"]
    puad("mark", brief, "no", "--config", "site.toml")
    assert cards()["fan"].items() >= {"confirmed": 0, "dismissed": 1, "unanswered": 1}.items()


def test_a_new_entry_of_the_log_counts_without_new_readings_and_an_old_one_has_its_plot(site):
    write("log.csv", "start,end\n")
    write_site('retrain = "100d"', fan='events = "log.csv"')
    write("fan/2.csv", fan(50))
    write("pump/2.csv", pump(50))
    run()
    write("log.csv", log_of([16], 5))
    run(status=4)
    assert on_the_page("fan")["Faults missed"] == "1" and data_of(FAN / "report.html")["faults"][0]["traces"]
    write("log.csv", "when,what\nsoon,bad\n")
    assert "cannot be counted" in run(status=4).err and cards()["fan"]["faults_missed"] is None


def test_a_notice_links_to_its_alert_and_says_if_its_model_is_at_chance():
    hook, top = Hook(), 'url = "https://plant.example.com/puad/"\nevents = "log.csv"'
    write("log.csv", log_of([1.1 + 2.3 * number for number in range(12)], 2))
    write("site.toml", f'window = "{GRID[0]}"\nbag = "{GRID[1]}"\n{top}\n[assets."fan 1"]\ninput = "fan"')
    write("fan/1.csv", fan(28, first=0))
    run("--notify", hook.url)
    hook.is_down = True
    write("fan/2.csv", shaking_fan(first=28))
    run("--notify", hook.url, status=(0, 1))
    assert cards()["fan 1"].items() >= {"verdict": "at chance", "notices_waiting": 1}.items()
    assert on_the_page("fan 1").items() >= {"Verdict": "at chance", "Notices waiting": "1"}.items()
    hook.is_down = False
    run("--notify", hook.url, status=4)
    [alert_id] = standing()["id"]
    link = f"https://plant.example.com/puad/fan%201/report.html#{alert_id}"
    assert says(hook.messages[-1]["message"], "no better than chance", link)


def test_an_ended_alert_keeps_its_ring_in_later_reports(site):
    write("fan/2.csv", with_fault(fan(1), "shake", 14.2, 2, 3))
    run()
    write("fan/3.csv", fan(1, first=15))
    run(status=(0, 4))
    [alert] = data_of(FAN / "report.html")["alerts"]
    assert alert["traces"][0]["quoted"]


def test_a_failed_asset_is_not_also_listed_as_ok(site):
    write("fan/2.csv", "not,an\nexport,at all\n")
    run(status=1)
    assert standing().query("asset == 'fan'")["state"].tolist() == ["failed"]


def test_info_needs_a_model_or_a_site_and_knows_an_asset_that_has_not_run():
    write_site()
    assert "--config" in refusal("info", status=2)
    assert cards()["fan"].items() >= {"trained": None, "verdict": "untested", "alerts": 0}.items()
    write_site('url = "plant.example.com"')
    assert "https://" in refusal("run", "site.toml", status=2)


def test_a_late_file_lengthens_an_alert_that_has_its_row(site):
    write_site(fan='events = "log.csv"')
    write("log.csv", log_of([15.2], 2))
    days = with_fault(fan(4, 14), "shake", 14.9, 16, 3)
    for day in (14, 16, 17, 15):
        write(f"fan/{day}.csv", days[days["timestamp"].between(at(day), at(day + 1), "left")])
        run("fan")
    assert pd.Timestamp(pd.read_csv(FAN / "alerts.csv")["end"].iloc[-1]) <= at(15)
    judged = puad("eval", FAN / "scores", "--truth", "log.csv", "--json").json["event"]
    assert (cards()["fan"]["faults_missed"], judged["caught"]) == (0, 1)


def test_the_log_confirms_a_limit_before_there_is_a_model():
    keys = f'window = "{GRID[0]}"\nbag = "{GRID[1]}"\nlimit = "load>200"\nevents = "log.csv"\n'
    write("site.toml", f'{keys}[assets.pump]\ninput = "pump"')
    write("log.csv", log_of([1.5], 2))
    write("pump/1.csv", with_fault(pump(3, first=0), "load", 1.5, 2, 300))
    run()
    assert (cards()["pump"]["confirmed"], cards()["pump"]["faults_missed"]) == (1, 0)
