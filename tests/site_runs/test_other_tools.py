"""The manual's recipes, with Prometheus's own checker and a real database."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from plants import GRID, TRAINING_DAYS, at, with_fault
from sites import fan, pump, run
from support import ROOT, puad, shell, write

pytestmark = pytest.mark.server

MANUAL = (ROOT / "docs" / "cron.md").read_text("utf-8")
INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)


def block(language, words):
    [found] = [one for one in re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL) if words in one]
    return found


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool, which comes with Prometheus")
def test_prometheus_takes_any_name():
    sensor, machine = 'say "hot"\\ twice', 'C:\\new\n"line"'
    past = fan(TRAINING_DAYS, 0, 3)
    rising = with_fault(fan(6), "shake", TRAINING_DAYS, 200, lambda shake: shake + 1 + shake.index / 400)
    tables = f"[assets.fan]\ninput = 'fan'\nentity = 'unit'\nlimit = ['flow>900', '{sensor}>9']\n[assets.'a\"\\']"
    write("site.toml", f'window = "{GRID[0]}"\nbag = "{GRID[1]}"\n{tables}')
    for number, readings in enumerate([past, rising]):
        write(f"fan/{number}.csv", readings.rename(columns={"shake": sensor}).assign(unit=machine))
        run(status=1)
    line = block("cron", ".prom").split(maxsplit=5)[5]
    assert shell(re.sub(r"[~/]\S*/", "", line)).returncode == 0
    metrics = Path("puad.prom").read_text("utf-8")
    checked = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")
    labels = r'{asset="fan",entity="C:\\new\n\"line\"",sensor="say \"hot\"\\ twice",kind='
    assert f"puad_finding_time_to_limit_seconds{labels}" in metrics
    assert r'puad_failed{asset="a\"\\",entity=""} 1' in metrics


@pytest.fixture
def psql(monkeypatch):
    if INITDB is None or not shutil.which("psql"):
        pytest.skip("needs a PostgreSQL server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root

    def server(program, *words):
        command = [Path(INITDB).with_name(program), "-D", "data", *words]
        subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

    def ask(query, rows=None):
        command = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-c", query]
        return subprocess.run(command, input=rows, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()

    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        server("initdb", "--auth=trust", "--username=postgres", "--no-sync")
        server("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F -c timezone=UTC")
        for name, value in {"PGHOST": "127.0.0.1", "PGPORT": str(port), "PGUSER": "postgres"}.items():
            monkeypatch.setenv(name, value)
        try:
            yield ask
        finally:
            server("pg_ctl", "stop", "-m", "immediate")


def test_the_recipe_for_postgresql(psql):
    def insert(readings):
        psql(r"\copy readings FROM pstdin CSV HEADER", readings.to_csv(index=False))

    psql("CREATE TABLE readings (time timestamptz, load real, bearing real, vibration real)")
    psql(block("sql", "CREATE TABLE"))
    insert(pump(TRAINING_DAYS, 0, 0))
    assert (
        shell("psql -X --csv -c 'TABLE readings' | puad train - --window 30min --bag 4h -o pump.puad").returncode == 0
    )
    recipe, new = block("sh", "psql"), with_fault(pump(2), "bearing", TRAINING_DAYS + 1.2, 3, 10)
    assert shell(recipe).returncode == 0
    psql("UPDATE readings SET bearing = 999 WHERE time < (SELECT max(start) FROM scores)")  # they are not read again

    insert(new[:100])
    psql("ALTER TABLE scores ADD CONSTRAINT refuses CHECK (false) NOT VALID")
    assert shell(recipe).returncode != 0 and Path("unsent.jsonl").exists()
    psql("ALTER TABLE scores DROP CONSTRAINT refuses")
    insert(new[100:])
    done = shell(recipe)
    assert done.returncode == 0 and "bearing high" in done.stderr and "other values" not in done.stderr
    assert not Path("unsent.jsonl").exists() and psql("SELECT count(*) FROM scores") == str(
        (TRAINING_DAYS + 2) * 48 - 1
    )
    write("whole.csv", pd.concat([pump(TRAINING_DAYS, 0, 0), new]))
    whole = puad("score", "pump.puad", "whole.csv").frame["instance_prob"][:-1]
    stored = psql("SELECT instance_prob FROM scores ORDER BY start").split()
    assert list(map(float, stored)) == pytest.approx(list(whole), rel=1e-4)
    assert psql(f"SELECT bool_or(alert = 1) FROM scores WHERE start > '{at(TRAINING_DAYS + 1.2)}'") == "t"
