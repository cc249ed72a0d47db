"""A site's pages, as files and from a server: their links, and their marks beside the stored answers."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
from browsing import NEEDS_A_BROWSER, downloaded, opened, shown
from plants import at, with_fault
from playwright.sync_api import expect
from sites import FAN, copy_trained_site, fan, run, standing
from support import puad, write

pytestmark = NEEDS_A_BROWSER


@pytest.fixture(params=["file", "server"])
def base(request):
    """The address of a site's folder. Its fan had two brief faults, and has a third that goes on."""
    copy_trained_site()
    write("fan/2.csv", readings()[lambda rows: rows["timestamp"] < at(18)])
    run(status=(0, 4))
    if request.param == "file":
        yield Path("site-assets").resolve().as_uri()
        return
    handler = partial(SimpleHTTPRequestHandler, directory=Path("site-assets").resolve())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def readings():
    frame = with_fault(with_fault(fan(5), "shake", 14.5, 2, 3), "shake", 16, 2, 3)
    return with_fault(frame, "flow", 17.7, 100, 30)


def mark_of(entry):
    return entry.get_by_label("Mark", exact=True)


def take_in(page):
    downloaded(page).to_csv("download.csv", index=False)
    puad("mark", "download.csv", "--config", "site.toml")
    return pd.read_csv(FAN / "marks.csv", parse_dates=["end"], index_col="id")


def test_links_lead_from_the_site_to_an_alerts_plot_and_back(browser, base):
    [going_on], (oldest, _) = standing(status=(0, 4))["id"].dropna(), pd.read_csv(FAN / "alerts.csv")["id"]
    with opened(browser, f"{base}/index.html") as page:
        page.get_by_role("link", name=going_on).click()
        expect(page.locator(":target .js-plotly-plot").first).to_be_in_viewport()
        expect(shown(page).first).to_contain_text(going_on)
        page.get_by_label("Filter").fill(going_on)
        expect(shown(page)).to_have_count(1)
        page.goto(f"{base}/fan/report.html#{oldest}")
        expect(page.locator(":target figcaption").first).to_contain_text("shake")
        page.goto(f"{base}/fan/report.html#20200101T000000-00000000")
        expect(page.locator("#not-here")).to_be_visible()
        page.get_by_role("link", name="All assets").click()
        expect(page.locator("#scorecards")).to_contain_text("untested")


def test_the_page_shows_the_stored_answers_and_no_download_undoes_a_later_one(browser, base):
    first, second = pd.read_csv(FAN / "alerts.csv")["id"]
    puad("mark", first, "yes", "--remark", "loose", "--config", "site.toml")
    with opened(browser, f"{base}/fan/report.html") as page:
        expect(page.locator("#count")).to_contain_text("1 marked")
        page.locator("#which").select_option("yes")
        expect(shown(page).get_by_label("Remark")).to_have_value("loose")
        page.locator("#which").select_option("any")
        mark_of(page.locator(f"[id='{second}']")).select_option("yes")
        expect(page.locator("#waiting")).to_contain_text("1 mark not yet downloaded")
        puad("mark", first, "no", "--config", "site.toml")
        assert take_in(page)["fault"].to_dict() == {first: "no", second: "yes"}

        puad("mark", second, "no", "--config", "site.toml")
        page.reload()
        expect(mark_of(page.locator(f"[id='{second}']"))).to_have_value("no")
        mark_of(page.locator(f"[id='{second}']")).select_option("yes")
        assert take_in(page)["fault"].to_dict() == {first: "no", second: "yes"}


def test_what_stands_is_marked_as_far_as_the_latest_page_shows(browser, base):
    with opened(browser, f"{base}/fan/report.html") as page:
        mark_of(page.locator("#findings")).select_option("yes")
        expect(mark_of(shown(page).first)).to_have_value("yes")
        write("fan/3.csv", readings())
        run(status=(0, 4))
        page.reload()
        assert take_in(page)["end"].tolist() == [readings()["timestamp"].max()]
        assert standing(status=(0, 4)).query("sensor == 'flow'")["answer"].tolist() == ["yes"]
