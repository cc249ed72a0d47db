"""Stores what one release's `puad run` keeps of an invented fan, for tests/stored/test_stored_site.py.

python tests/data/make_site.py PUAD FOLDER

The site is left in the middle of a window, with a mark, an open alert, and two notices that no receiver has taken.
"""

import shlex
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

SITE = 'window = "1h"\nbag = "8h"\nnotify = "$HOOK"\n[assets.fan]\ninput = "now.csv"\n'
TRAINED, STORED, LAST = 14 * 72, 17 * 72 + 1, 19 * 72  # rows


def invent() -> pd.DataFrame:
    noise = np.random.default_rng(0).standard_normal((2, LAST))
    time = pd.date_range("2025-01-06", periods=LAST, freq="20min")
    readings = pd.DataFrame({"time": time, "air": (90 + noise[0]).round(1), "shake": (2 + noise[1] / 10).round(2)})
    readings.loc[TRAINED + 36 : TRAINED + 44, "air"] -= 20
    readings.loc[STORED - 10 : STORED + 10, "shake"] += 3
    return readings


def main(puad: str, folder: Path) -> None:
    readings = invent()
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        site, fan = Path(scratch), Path(scratch) / "site-assets" / "fan"

        def run(rows: slice) -> None:
            readings[rows].to_csv(site / "now.csv", index=False)
            subprocess.run([*shlex.split(puad), "run", "site.toml", "-q"], cwd=site, env={}, check=False)

        (site / "site.toml").write_text(SITE)
        run(slice(TRAINED))
        run(slice(TRAINED, STORED))
        mark = ["mark", pd.read_csv(fan / "alerts.csv")["id"].iloc[-1], "yes", "--config", "site.toml"]
        subprocess.run([*shlex.split(puad), *mark], cwd=site, check=True)
        for page in site.rglob("*.html"):
            page.unlink()
        with tarfile.open(folder / "site.tar.xz", "w:xz") as archive:
            for name in ("site.toml", "site-assets"):
                archive.add(site / name, name)
        run(slice(STORED, LAST))
        readings[STORED:].to_csv(folder / "next.csv", index=False)
        pd.read_parquet(fan / "scores")[TRAINED // 3 :].to_csv(folder / "scores.csv", index=False)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
