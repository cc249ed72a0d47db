"""Pages in Chromium."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

NEEDS_A_BROWSER = [pytest.mark.browser, pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")]


@contextmanager
def opened(browser, name="report.html"):
    """A file or an address, with no marks from before. No script may fail, and nothing but pages may be fetched."""
    address, problems = name if "://" in name else Path(name).resolve().as_uri(), []
    idle, *earlier = browser.pages
    for page in earlier:
        page.close()
    idle.evaluate("localStorage.clear()")
    page = browser.new_page()
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
    page.goto(address)
    yield page
    assert problems == []


def shown(page):
    return page.locator("[data-alert]:visible")


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download marks").click()
    return pd.read_csv(download.value.path())
