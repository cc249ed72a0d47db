"""Stores what one release makes of an invented pump and a table, for tests/stored/test_stored_pump.py.

python tests/data/make_pump.py PUAD FOLDER

- A model of each main method, for the series and for the table, with its scores.
- A state that was left in the middle of a window, with an open fault, a crossed limit, a frozen sensor, a finding
  that has just been mended, and notices that wait.
- A site that was left at the same moment. Beside the pump it has a fleet that is logged on change, and an asset that
  has no model yet. Two alerts are answered, and one of its two receivers has taken none of the last notices.

PUAD is that release's command, and FOLDER must be new: what a release has stored is never written again.
"""

import lzma
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd

FIRST = pd.Timestamp("2025-01-06")  # a Monday
TRAINING_DAYS, CUT_DAY, DAYS = 15, 20.03, 24
FLAGGED_DAYS = (3.25, 7.5, 11.75)
METHODS = {
    "auto": "",
    "puma": "--set steps=100",
    "vae-pu-occ": "--set steps=120 --set hidden=32 --set classifier=32 --set cycles=2 --set tries=1",
}
SERIES = "--window 1h --bag 8h --events flags.csv --limit bearing>75"
# A receiver is known by its URL. These stay the same on any machine, since a local proxy answers for them.
CHAT, PAGER = "json://chat.invalid/plant", "json://pager.invalid/plant"
SITE = f"""\
window = "1h"
bag = "8h"
notify = ["{CHAT}", "{PAGER}"]

[assets.pump]
input = "pump.csv"
events = "flags.csv"
limit = ["bearing>75"]

[assets.tanks]
input = "tanks.csv"
entity = "tank"
hold = "3h"

[assets.mixer]
input = "mixer.csv"
"""

Puad = Callable[[str], None]


def at(day: float) -> pd.Timestamp:
    return FIRST + pd.Timedelta(days=day).round("min")


def during(day: float, hours: float) -> slice:
    return slice(at(day), at(day + hours / 24) - pd.Timedelta("1s"))


def times() -> pd.DatetimeIndex:
    return pd.date_range(FIRST, at(DAYS), freq="20min", inclusive="left", name="time")


def pump(rng: np.random.Generator) -> pd.DataFrame:
    load = 60 - 15 * np.cos(2 * np.pi * np.arange(len(times())) / 72)
    sensors = {"load": (load, 1), "power": (2 * load, 2), "bearing": (45 + load / 4, 0.4), "flow": (load + 20, 1)}
    sensors["shake"] = (np.full(len(load), 3), 0.1)
    frame = pd.DataFrame({name: rng.normal(*normal) for name, normal in sensors.items()}, index=times())
    for day in FLAGGED_DAYS:
        frame.loc[during(day, 5), "shake"] += 1
    frame.loc[during(16, 4), "flow"] -= 25
    frame.loc[during(CUT_DAY - 1.2, 4), "shake"] += 2
    frame.loc[during(CUT_DAY - 0.7, 48), "flow"] = 81.5
    frame.loc[during(CUT_DAY - 0.3, 20), "bearing"] += 22
    frame.loc[during(CUT_DAY - 0.15, 12), "power"] -= 60
    return frame.round(2).reset_index()


def tanks(rng: np.random.Generator) -> pd.DataFrame:
    """A row for each tag that has changed."""
    fleet = {
        tank: pd.DataFrame(rng.normal((50, 20), 1, (len(times()), 2)), times(), ["level", "temp"]) for tank in "AB"
    }
    fleet["B"].loc[during(CUT_DAY - 0.2, 10), "level"] -= 20
    rows = pd.concat(fleet, names=["tank"]).rename_axis(columns="tag").stack().round(1).rename("value").reset_index()
    return rows[rng.random(len(rows)) < 0.8].sort_values("time", kind="stable")


def mixer(rng: np.random.Generator) -> pd.DataFrame:
    frame = pd.DataFrame({"torque": rng.normal(12, 0.3, len(times())).round(2)}, index=times())
    return frame[at(TRAINING_DAYS - 1) :].reset_index()


def table(rng: np.random.Generator) -> pd.DataFrame:
    """Bags of four rows. Three in ten hold a row that is far out, and two of those three are flagged."""
    bag = np.arange(80).repeat(4)
    is_faulty = (bag % 10 < 3) & (np.arange(len(bag)) % 4 == 0)
    x = rng.standard_normal((len(bag), 3)) + is_faulty[:, None] * np.array([6, -6, 0])
    return pd.DataFrame(
        {"bag": bag, "label": (bag % 10 < 2).astype(int), **dict(zip("abc", x.T.round(2), strict=True))}
    )


def keep(source: Path, folder: Path) -> None:
    (folder / f"{source.name}.xz").write_bytes(lzma.compress(source.read_bytes()))


def keep_scores(source: Path, target: Path) -> None:
    pd.read_parquet(source)[["instance_prob", "bag_prob", "status"]].to_parquet(target, compression="zstd")


def write_exports(exports: dict[str, pd.DataFrame], work: Path, first_day: float, last_day: float) -> None:
    for name, rows in exports.items():
        rows[rows["time"].between(at(first_day), at(last_day), "left")].to_csv(work / f"{name}.csv", index=False)


def store_models(puad: Puad, work: Path, folder: Path) -> None:
    for method, settings in METHODS.items():
        for kind, past, later in (("series", f"pump.csv {SERIES}", "whole.csv"), ("table", "table.csv", "table.csv")):
            name = f"{method}.{kind}"
            puad(f"train {past} --method {method} {settings} --device cpu -o {name}.puad")
            puad(f"score {name}.puad {later} -o scores.parquet")
            keep(work / f"{name}.puad", folder)
            keep_scores(work / "scores.parquet", folder / f"{name}.scores.parquet")


def store_state(puad: Puad, work: Path, folder: Path, exports: dict[str, pd.DataFrame]) -> None:
    score = "score auto.series.puad pump.csv --state pump.state --level alert"
    write_exports(exports, work, TRAINING_DAYS, CUT_DAY)
    puad(f"{score} --notify {PAGER} -o {folder}/state.before.csv")
    puad(f"status pump.state -o {folder}/state.status.csv")
    for name in ("pump.state", "pump.state.notices"):
        keep(work / name, folder)
    write_exports(exports, work, CUT_DAY, DAYS)
    shutil.copy(work / "pump.state", work / "copy.state")
    puad("score auto.series.puad pump.csv --state copy.state --flush -o scores.parquet")
    keep_scores(work / "scores.parquet", folder / "state.scores.parquet")
    puad(f"{score} --flush -o {folder}/state.after.csv")


def store_site(puad: Puad, work: Path, folder: Path, exports: dict[str, pd.DataFrame]) -> None:
    (work / "site.toml").write_text(SITE)
    for days in ((0, TRAINING_DAYS), (TRAINING_DAYS, CUT_DAY)):
        write_exports(exports, work, *days)
        puad("run site.toml")
    ended = pd.read_csv(work / "site-assets/pump/alerts.csv").query(f"start >= '{at(TRAINING_DAYS).isoformat()}'")
    puad(f"mark {ended['id'].iloc[0]} no --remark rinse --config site.toml")
    puad(f"mark {ended['id'].iloc[1]} yes --config site.toml")
    puad(f"status --config site.toml -o {folder}/site.status.csv")
    for page in work.rglob("*.html"):
        page.unlink()
    with tarfile.open(folder / "site.tar.xz", "w:xz") as archive:
        for name in ("site.toml", "flags.csv", "site-assets"):
            archive.add(work / name, name)
    write_exports(exports, work, CUT_DAY, DAYS)
    puad("run site.toml")
    scores = {name: pd.read_parquet(work / "site-assets" / name / "scores") for name in ("pump", "tanks")}
    later = pd.concat(scores, names=["asset"]).reset_index("asset").query(f"end > '{at(CUT_DAY)}'")
    later[["asset", "entity", "start", "instance_prob"]].to_parquet(folder / "site.scores.parquet", index=False)


class _OnlyChatAnswers(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200 if "chat" in self.path else 503)
        self.end_headers()


@contextmanager
def proxy() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), _OnlyChatAnswers) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def main(command: str, folder: Path) -> None:
    rng = np.random.default_rng(0)
    exports = {"pump": pump(rng), "tanks": tanks(rng), "mixer": mixer(rng)}
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch, proxy() as address:
        work = Path(scratch)

        def puad(words: str) -> None:
            subprocess.run([*shlex.split(command), *words.split()], cwd=work, env={"http_proxy": address}, check=True)

        write_exports(exports, work, 0, DAYS)
        table(rng).to_csv(work / "table.csv", index=False)
        for name in (*exports, "table"):
            keep(work / f"{name}.csv", folder)
        (work / "pump.csv").rename(work / "whole.csv")
        flags = pd.DataFrame({"start": map(at, FLAGGED_DAYS), "end": (at(day + 0.25) for day in FLAGGED_DAYS)})
        flags.assign(remark="loose bolt").to_csv(work / "flags.csv", index=False)
        write_exports(exports, work, 0, TRAINING_DAYS)
        store_models(puad, work, folder)
        store_state(puad, work, folder, exports)
        store_site(puad, work, folder, exports)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).absolute())
