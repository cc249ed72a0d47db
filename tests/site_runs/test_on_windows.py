"""What Windows does otherwise. Elsewhere, a spreadsheet's hold on a file is imitated."""

import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path, PureWindowsPath
from unittest.mock import patch

import pandas as pd
import pytest
from plants import TRAINING_DAYS
from sites import FAN, Hook, copy_trained_site, pump, run, shaking_fan, write_site
from support import CLEAN, GRID, PUAD, bagged, puad, pump_readings, refusal, says, write

from pumacli.io.files.arrivals import arrivals
from pumacli.site.due import _name_of


@contextmanager
def in_a_spreadsheet(held):
    """Others may read it, but not write or replace it."""
    if sys.platform == "win32":
        import _winapi

        handle = _winapi.CreateFile(str(held), _winapi.GENERIC_READ, 1, 0, _winapi.OPEN_EXISTING, 0, 0)
        yield
        _winapi.CloseHandle(handle)
        return
    real_open = Path.open

    def refusing(path, mode="r", *others, **options):
        if path.resolve() == held.resolve() and mode not in ("r", "rb"):
            raise PermissionError(13, "Permission denied", str(path))
        return real_open(path, mode, *others, **options)

    with patch.object(Path, "open", refusing):
        yield


def test_an_open_list_of_alerts_stops_no_notice_and_gets_its_rows_later():
    copy_trained_site()
    hook, alerts = Hook(), FAN / "alerts.csv"
    write_site(f'notify = "{hook.url}"')
    before = alerts.read_bytes()
    with in_a_spreadsheet(alerts):
        for day in (0, 2):
            write(f"pump/{day + 2}.csv", pump(2, TRAINING_DAYS + day))
            write(f"fan/{day + 2}.csv", shaking_fan(2, TRAINING_DAYS + day, hours=3))
            assert says(run().err, "alerts.csv", "open")
        card = puad("info", "--config", "site.toml", "--json").json[1]
    assert alerts.read_bytes() == before and hook.count("shake") >= 2
    run(status=4)
    rows = pd.read_csv(alerts)
    assert len(rows) == card["alerts"] >= 2 and rows["id"].is_unique and not list(FAN.glob("*.waiting"))


def test_an_open_output_does_not_hold_up_a_state():
    copy_trained_site()
    words = "score", FAN / "model.puad", "day.csv", "--state", "s.state", "-o", write("scores.csv", "old\n")
    write("day.csv", shaking_fan(hours=3))
    with in_a_spreadsheet(Path("scores.csv")):
        assert says(puad(*words).err, "scores.csv.waiting")
    assert len(pd.read_csv("scores.csv.waiting")) and Path("scores.csv").read_text("utf-8") == "old\n"
    write("day.csv", shaking_fan(first=TRAINING_DAYS + 1, hours=3))
    puad(*words)
    assert len(pd.read_csv("scores.csv")) and not Path("scores.csv.waiting").exists()


@pytest.mark.parametrize("export", [r"E:\exports\a.csv", r"\\historian\exports\a.csv"])
def test_an_export_on_another_drive_is_known_by_its_whole_path(export):
    assert _name_of(PureWindowsPath(export), PureWindowsPath(r"C:\site")) == export


def test_wildcards_that_no_shell_has_expanded():
    frame = pump_readings(60)
    names = [write("line [2]/a.csv", frame[:30]), write("line [2]/b.csv", frame[30:])]
    write("line [2]/~$a.csv", "the lock of a spreadsheet")
    assert bagged("line [2]/*.csv").equals(bagged(*names))
    assert "also an input" in refusal("bag", "line [2]/*.csv", *GRID, "-o", names[0])
    assert "does not exist" in refusal("bag", "*.tsv", *GRID)


@pytest.mark.parametrize("path", [r"C:\Users\a.csv", r"D:\exports\a.csv", r"C:\new\tags.csv"])
def test_backslashes_in_double_quotes_get_their_remedy(path):
    write("c.toml", f'events = "{path}"')
    assert "single quotes" in refusal("bag", CLEAN, *GRID, "--config", "c.toml", status=2)


def test_a_followed_file_can_be_rotated():
    with closing(arrivals(write("live.csv", "1\n"))) as pieces:
        assert next(filter(None, pieces)) == b"1\n"
        Path("live.csv").rename("live.1")
        write("live.csv", "2\n3\n")
        deadline = time.monotonic() + 20
        assert next(piece for piece in pieces if piece or time.monotonic() > deadline) == b"2\n3\n"


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*PUAD, "bag", CLEAN, *GRID, "-q"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.stderr == b"" and done.returncode != 1
