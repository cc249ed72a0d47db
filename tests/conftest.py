import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already run side by side

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from sites import Hook, copy_trained_site
from support import CLEAN, SAMPLE, puad, pump_readings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def pump_bags(tmp_path_factory):
    path = tmp_path_factory.mktemp("pump") / "bags.parquet"
    logs = ["--events", SAMPLE / "flags.csv", "--truth", SAMPLE / "faults.csv"]
    puad("bag", SAMPLE / "history.csv.gz", "--window", "30min", "--bag", "4h", "--offset", "6h", *logs, "-o", path)
    return path


@pytest.fixture(scope="session")
def pump_model(pump_bags):
    path = pump_bags.with_name("pump.puad")
    puad("train", pump_bags, "-o", path)
    return path


@pytest.fixture(scope="session")
def hour_model(tmp_path_factory):
    """For the hour in data/exports: its three sensors, in five-minute windows."""
    folder = tmp_path_factory.mktemp("hour")
    pump_readings(3000, start="2025-03-01").to_csv(folder / "past.csv", index=False)
    puad("bag", folder / "past.csv", "--window", "5min", "--bag", "15min", "-o", folder / "bags.csv")
    puad("train", folder / "bags.csv", "-o", folder / "hour.puad")
    return folder / "hour.puad"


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
