import gc
import os
import shutil
import tempfile

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already run side by side

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from sharing import FOLDER_VARIABLE, shared_files
from sites import Hook, copy_trained_site
from support import CLEAN, SAMPLE, puad, pump_readings, write

from pumacli.__main__ import keep_freed_memory

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=15, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        os.environ[FOLDER_VARIABLE] = folder = tempfile.mkdtemp(prefix="puad-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder))


def pytest_collection_finish():
    """As `puad` does when it starts. The libraries' objects live for good, and need not be searched for garbage."""
    gc.freeze()
    gc.set_threshold(200_000)
    keep_freed_memory()
    os.fsync = lambda _: None  # no test outlives a power cut, so none need wait for the disk


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@shared_files
def pump_files(folder):
    logs = "--events", SAMPLE / "flags.csv", "--truth", SAMPLE / "faults.csv"
    grid = "--window", "30min", "--bag", "4h", "--offset", "6h"
    puad("bag", SAMPLE / "history.csv.gz", *grid, *logs, "-o", folder / "bags.parquet")
    puad("train", folder / "bags.parquet", "-o", folder / "pump.puad")


@shared_files
def hour_files(folder):
    pump_readings(3000, start="2025-03-01").to_csv(folder / "past.csv", index=False)
    puad("bag", folder / "past.csv", "--window", "5min", "--bag", "15min", "-o", folder / "bags.csv")
    puad("train", folder / "bags.csv", "-o", folder / "hour.puad")


@pytest.fixture(scope="session")
def pump_bags():
    return pump_files() / "bags.parquet"


@pytest.fixture(scope="session")
def pump_model():
    return pump_files() / "pump.puad"


@pytest.fixture(scope="session")
def hour_model():
    """For the hour in data/exports: its three sensors, in five-minute windows."""
    return hour_files() / "hour.puad"


@pytest.fixture
def site(in_scratch_folder):
    copy_trained_site()


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Hook() as server:
        yield server
        server.shutdown()


@pytest.fixture
def clean():
    return pd.read_csv(CLEAN, parse_dates=["timestamp"])


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """In a zone unlike the plant's. The pages share a process, which an idle one keeps, so plotly is compiled once."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--process-per-site"])
        context = chromium.new_context(timezone_id="Asia/Tokyo")
        context.new_page().goto(write(tmp_path_factory.mktemp("browser") / "idle.html", "").as_uri())
        yield context
