"""The report as an engineer works in it."""

from pathlib import Path

import pandas as pd
import pytest
from browsing import NEEDS_A_BROWSER, downloaded, opened, shown
from plants import at, log_of, model_of, plant, with_fault
from playwright.sync_api import expect
from support import GRID, planted_bags, puad, pump_readings, says, write

import pumacli

pytestmark = NEEDS_A_BROWSER


def faulty_week():
    frame = with_fault(plant(7), "bearing", 15, 4, 10)
    return with_fault(with_fault(frame, "flow", 17.5, 2, 40), "bearing", 19, 6, 20)


def test_zoom_filter_mark_reload_download_and_train(browser):
    alerts = pumacli.score(model_of(), faulty_week(), level="alert", report="report.html")
    with opened(browser) as page:
        expect(shown(page)).to_have_count(3)
        expect(page.locator("#shown-range")).to_have_text("2025-02-17 00:00 to 2025-02-24 00:00")
        box = page.locator("#timeline .nsewdrag").bounding_box()
        for share, press in ((3 / 7, page.mouse.down), (4 / 7, page.mouse.up)):
            page.mouse.move(box["x"] + share * box["width"], box["y"] + 50, steps=4)
            press()
        expect(page.locator("#shown-range")).not_to_contain_text("2025-02-17")
        ends = pd.to_datetime(page.locator("#shown-range").inner_text().split(" to "))
        assert abs(ends - pd.DatetimeIndex([at(17), at(18)])).max() < pd.Timedelta("1h")
        page.get_by_label("this stretch of time only").check()
        expect(shown(page)).to_contain_text(["flow high"])
        expect(shown(page)).to_have_count(1)
        page.get_by_role("button", name="Show all").click()

        page.get_by_label("Filter").fill("BEARING high")
        expect(shown(page)).to_have_count(2)
        for _ in range(2):
            page.get_by_role("button", name="Length").click()
        shown(page).first.get_by_label("Mark", exact=True).select_option("fault")
        shown(page).first.get_by_label("Remark").fill('=worn, "badly" ü')
        shown(page).last.get_by_label("Mark", exact=True).select_option("nothing")

        page.reload()
        expect(page.locator("#count")).to_contain_text("2 marked")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download marks").click()
        download.value.save_as("marks.csv")

    marks = pd.read_csv("marks.csv")
    assert marks[["id", "fault"]].to_numpy().tolist() == [[alerts["id"][0], "no"], [alerts["id"][2], "yes"]]
    readings = write("readings.csv", pd.concat([plant(14, first=0, seed=0), faulty_week()]))
    puad("train", readings, "--window", "30min", "--bag", "4h", "--events", "marks.csv", "-o", "marked.puad")
    model = pumacli.load_model("marked.puad")
    assert model.training.episodes == 1 and model.training.healthy_windows >= 8
    assert model.logged_faults.descriptions[0].endswith('=worn, "badly" ü')


def test_answer_a_round_of_questions_download_and_train(browser):
    readings = write("readings.csv", with_fault(plant(14, first=0, seed=0), "bearing", 6.5, 2, 10))
    train = "train", readings, "--window", "30min", "--bag", "4h", "-o", "m.puad"
    puad(*train, "--ask", "first.csv", "--report", "report.html")
    first = pd.read_csv("first.csv", parse_dates=["start"]).sort_values("start", ignore_index=True)
    answers = ["yes" if start == at(6.5) else "no" for start in first["start"]]
    answers[answers.index("no")] = ""
    with opened(browser) as page:
        expect(shown(page)).to_have_count(10)
        for question, reason, answer in zip(shown(page).all(), first["reason"], answers, strict=True):
            expect(question).to_contain_text(reason)
            expect(question.locator("figcaption").first).to_contain_text(reason.split()[0])
            expect(question.locator(".js-plotly-plot").first).to_be_visible()
            expect(question.locator(".xaxislayer-above").first).to_contain_text("2025")
            expect(question.locator(".js-plotly-plot").nth(2)).to_be_visible()
            expect(question.locator(":checked")).to_have_count(0)
            question.get_by_label(answer.title() + "," if answer else "I cannot tell").check()
        shown(page).nth(answers.index("yes")).get_by_label("Remark").fill("dry bearing")
        page.keyboard.press("Enter")
        page.reload()
        expect(page.locator("#count")).to_have_text("10 of 10 answered")
        expect(shown(page).nth(answers.index("")).get_by_label("I cannot tell")).to_be_checked()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download answers").click()
        assert download.value.suggested_filename == "first.csv"
        download.value.save_as("answers.csv")

    assert says(puad(*train, "--events", "answers.csv", "--ask", "second.csv").err, "1 yes", "8 no")
    assert not pd.read_csv("second.csv", parse_dates=["start"])["start"].isin(first["start"]).any()
    assert pumacli.load_model("m.puad").logged_faults.descriptions[0].endswith("dry bearing")


def test_it_works_by_keyboard_and_prints(browser):
    pumacli.score(model_of(), faulty_week(), report="report.html")
    with opened(browser) as page:

        def tab_to(selector):
            for _ in range(40):
                page.keyboard.press("Tab")
                if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                    return
            pytest.fail(f"{selector} cannot be reached")

        tab_to("[data-move='Zoom in']")
        page.keyboard.press("Enter")
        expect(page.locator("#shown-range")).to_have_text("2025-02-18 18:00 to 2025-02-22 06:00")
        tab_to("[data-alert='2'] .open")
        page.keyboard.press("Enter")
        expect(shown(page).last.locator("figcaption").first).to_contain_text("bearing: mean, against")
        tab_to("[aria-label=Mark]")
        page.keyboard.press("n")
        page.keyboard.press("Tab")
        page.keyboard.type("cleaning")
        expect(page.locator("#count")).to_contain_text("1 marked")
        page.emulate_media(media="print")
        expect(page.get_by_text("cleaning")).to_be_visible()
        expect(page.get_by_role("button", name="Download marks")).to_be_hidden()


def test_a_fleet_has_an_overview_and_its_names_stay_text(browser):
    name = "<img src=x onerror=alert(1)>, <b>2"
    fleet = pd.concat([plant(7).assign(unit="calm"), faulty_week().assign(unit=name)])
    pumacli.score(model_of(), fleet, entity="unit", report="report.html")
    with opened(browser) as page:
        expect(page.locator("#fleet .machine")).to_have_text([name, "calm"])
        page.get_by_role("button", name="calm").click()
        expect(shown(page)).to_have_count(0)
        page.locator("#machine").select_option(label=name)
        expect(shown(page)).to_have_count(3)
        shown(page).first.get_by_label("Mark", exact=True).select_option("fault")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download marks").click()
        assert pd.read_csv(download.value.path())["entity"].tolist() == [name] and not page.locator("img").count()


def test_the_reports_of_eval(browser):
    name = "<img src=x> $a_b$"
    frame = pump_readings(1600).rename(columns={"flow": name}).assign(fault=lambda f: f.index % 400 >= 390)
    frame.loc[frame["fault"], name] -= 80
    marks = "--label-column", "flag", "--truth-column", "fault"
    puad("bag", write("r.csv", frame.assign(flag=frame["fault"])), *GRID, *marks, "-o", "b.csv")
    puad("eval", "b.csv", "--method", "novelty,ecod", "--folds", 2, "--report", "report.html")
    with opened(browser) as page:
        for words in ("Leaderboard", "true fault", "Calibration", "Data health", f"{name}: mean, against"):
            expect(page.locator("body")).to_contain_text(words)
        expect(page.locator("#curves .js-plotly-plot")).to_have_count(3)
    puad("eval", write("t.csv", planted_bags()), "--method", "ecod", "--folds", 2, "--report", "rows.html")
    with opened(browser, "rows.html") as page:
        expect(page.locator("#shown-range")).to_have_text("1 to 640")


def standing_fault():
    """Two runs under a state. The bearing has been hot since the first, whose report is replaced by the second's."""
    frame = with_fault(plant(4), "bearing", 16.5, 100, 10)
    for until in (17, 17.5):
        pumacli.score(model_of(), frame[frame["timestamp"] < at(until)], state="pump.state", report="report.html")
    return frame[frame["timestamp"] < at(17.5)]


def test_a_running_fault_comes_first_with_its_past_and_can_be_marked(browser):
    frame = standing_fault()
    [finding] = pumacli.status("pump.state").itertuples()
    with opened(browser) as page:
        expect(page.locator("#answer")).to_contain_text("1 finding stands now, above all bearing high")
        expect(page.locator("#findings")).to_contain_text(f"{finding.expected:.5g}")
        expect(page.locator("#findings .js-plotly-plot")).to_be_visible()
        expect(shown(page)).to_contain_text(["open"])
        assert pd.Timestamp(page.evaluate("document.querySelector('#alerts .js-plotly-plot').data[2].x[0]")) < at(16.5)
        shown(page).get_by_label("Mark", exact=True).select_option("fault")
        assert downloaded(page)["id"].tolist() == [finding.id]
    before = Path("report.html").read_bytes()
    pumacli.save_model(model_of(), "m.puad")
    puad(
        "score",
        "m.puad",
        write("r.csv", frame),
        "--state",
        "pump.state",
        "--adopt",
        "--report",
        "report.html",
        status=4,
    )
    assert Path("report.html").read_bytes() == before


def test_marks_add_up_over_weeks_and_tabs_and_stay_with_their_asset(browser):
    """All models have one path. The later one has seen more of a's history, and b is a like machine."""
    weeks = {"a": faulty_week(), "b": faulty_week(), "later": with_fault(plant(7, first=21), "flow", 24, 2, 40)}
    for name, frame in weeks.items():
        history = plant(21, first=0, seed=0)[: None if name == "later" else 14 * 144]
        history = history.assign(load=history["load"] + 0.1) if name == "b" else history
        pumacli.train(history, window="30min", bag="4h", output="m.puad")
        pumacli.score("m.puad", frame, report=f"{name}.html")
    with opened(browser, "a.html") as page:

        def tab(name):
            other = page.context.new_page()
            other.goto(Path(name).resolve().as_uri())
            return other

        twin, later, other_asset = tab("a.html"), tab("later.html"), tab("b.html")
        for where, number, mark in (
            (page, 0, "fault"),
            (twin, 1, "nothing"),
            (later, 0, "fault"),
            (other_asset, 0, "nothing"),
        ):
            shown(where).nth(number).get_by_label("Mark", exact=True).select_option(mark)
        expect(page.locator("#count")).to_contain_text("2 marked")
        assert downloaded(page)["fault"].tolist() == ["no", "yes", "yes"]
        assert downloaded(other_asset)["fault"].tolist() == ["no"]


def test_a_severity_is_selected_and_a_bar_opens_its_alert(browser):
    alerts = pumacli.score(model_of(), faulty_week(), level="alert", report="report.html")
    with opened(browser) as page:
        page.locator("#severity").select_option(alerts["severity"][0])
        expect(shown(page)).to_have_count(count := int((alerts["severity"] == alerts["severity"][0]).sum()))
        assert count < len(alerts)
        page.locator("#severity").select_option("any")
        first = page.locator("[data-alert] .open").last
        expect(first).to_have_attribute("aria-expanded", "false")
        box = page.locator("#timeline .nsewdrag").bounding_box()
        page.mouse.click(box["x"] + box["width"] * (1 + 2 / 24) / 7, box["y"] + box["height"] * 0.08 / 1.1)
        expect(first).to_have_attribute("aria-expanded", "true")


def test_a_page_without_alerts_offers_the_marks_of_earlier_ones(browser):
    pumacli.score(model_of(), faulty_week(), report="report.html")
    with opened(browser) as page:
        shown(page).first.get_by_label("Mark", exact=True).select_option("fault")
        pumacli.score(model_of(), plant(2, first=21), report="report.html")
        page.reload()
        expect(page.locator("#waiting")).to_contain_text("1 from other pages")
        assert downloaded(page)["fault"].tolist() == ["yes"]


def test_a_backtest_marks_its_updates_tells_flagged_from_unflagged_and_fits_a_phone(browser):
    readings = pd.concat([plant(14, first=0, seed=0), faulty_week()])
    pumacli.backtest(readings, window="30min", bag="4h", retrain="8d", events=log_of([15], 4), report="report.html")
    with opened(browser) as page:
        expect(page.locator("#timeline .legend")).to_contain_text("update")
        page.get_by_label("Filter").fill("flagged")
        expect(shown(page).locator(".verdict")).to_have_text(["flagged"])
        page.set_viewport_size({"width": 390, "height": 800})
        page.reload()
        cut_off = "cells => cells.filter(cell => cell.getBoundingClientRect().right > 390).length"
        assert page.locator("td").evaluate_all(cut_off) == 0


def test_reasons_keep_their_width_on_a_phone_and_on_paper(browser):
    standing_fault()
    with opened(browser) as page:
        for width, media in ((390, "screen"), (700, "print")):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(media=media)
            page.reload()
            assert page.locator("#alerts .wide").bounding_box()["width"] > 0.8 * width
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_an_outage_breaks_the_line(browser):
    frame = with_fault(plant(10), "bearing", 20.2, 4, 10)
    pumacli.score(model_of(), frame[~frame["timestamp"].between(at(15), at(20), "left")], report="report.html")
    with opened(browser) as page:
        line = page.evaluate("document.getElementById('timeline').data.at(-1)")
        assert [pd.Timestamp(x) for x, y in zip(line["x"], line["y"], strict=True) if y is None] == [at(15)]
        expect(page.locator("#timeline")).to_contain_text("no data")
