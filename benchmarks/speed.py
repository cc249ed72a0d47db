"""Each command beside its peer, as whole processes: wall time, their ratio, and peak memory.

    python -m benchmarks.speed [bag] [long] [train] [score] [help] [scale]

Inputs are simulated once and kept in --folder; `long` needs 3 GB there, and `scale` 2 GB.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

PUAD = [Path(sys.executable).with_name("puad")]
PEERS = [sys.executable, Path(__file__).resolve().with_name("peers.py")]
INPUTS = [sys.executable, Path(__file__).resolve().with_name("inputs.py")]
GRID = ["--window", "10min", "--bag", "4h"]
YEAR = 525_600


def measure(command, repeats):
    """The best wall time of some runs, and the peak megabytes. This process stays small: a child inherits its peak."""
    runs = []
    for _ in range(repeats):
        began = time.perf_counter()
        with Path("stderr.txt").open("w") as errors:
            process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command} failed:\n{Path('stderr.txt').read_text()}")
        runs.append((time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)))
    return min(seconds for seconds, _ in runs), max(peak for _, peak in runs)


def compare(title, command, peers, repeats=3):
    seconds, peak = measure(command, repeats)
    print(f"{title}: {seconds:.2f} s, {peak:.0f} MB", flush=True)
    for name, peer in peers.items():
        theirs, their_peak = measure(peer, repeats)
        print(f"    {name}: {theirs:.2f} s, {their_peak:.0f} MB; ratio {seconds / theirs:.2f}", flush=True)


def made(name, *command):
    if not Path(name).exists():
        subprocess.run(list(map(str, command)), check=True)
    return name


def readings(rows, sensors, step):
    name = f"{rows}x{sensors}.csv"
    return made(name, *INPUTS, "readings", name, rows, sensors, step)


def job(years):
    """The four commands, for so many years of minute readings from 20 sensors."""
    source, bags, model = readings(years * YEAR, 20, 60), f"{years}y.parquet", f"{years}y.puad"
    return {
        "bag": [*PUAD, "bag", source, *GRID, "--events", f"{source}.flags", "-o", bags],
        "train": [*PUAD, "train", bags, "-o", model],
        "score": [*PUAD, "score", model, source, "-o", f"{years}y-scores.csv"],
        "eval": [*PUAD, "eval", f"{years}y-scores.csv", "--truth", f"{source}.flags"],
    }


def bag():
    source = readings(3_000_000, 10, 1)
    peers = {name: [*PEERS, f"{name}_bag", source, "peer.parquet"] for name in ("pandas", "duckdb")}
    compare("bag, 3 million rows by 10", [*PUAD, "bag", source, *GRID, "-o", "bags.parquet"], peers)


def long():
    compare(
        "bag, 30 million rows by 10", [*PUAD, "bag", readings(30_000_000, 10, 1), *GRID, "-o", "bags.parquet"], {}, 1
    )


def train():
    table = made("1000.parquet", *INPUTS, "bags", "1000.parquet")
    command, peers = (
        [*PUAD, "train", table, "-o", "m.puad", "--method", "puma"],
        {"PyOD": [*PEERS, "pyod_autoencoder", table]},
    )
    compare("train puma, preset paper, 1,000 bags of 10 by 20", [*command, "--preset", "paper"], peers, 1)
    compare("train puma, the same bags", command, {}, 1)


def score():
    commands = job(1)
    made("1y.parquet", *commands["bag"])
    model, year = made("1y.puad", *commands["train"]), readings(YEAR, 20, 60)
    forest = made("forest.joblib", *PEERS, "pyod_fit", year, "forest.joblib")
    for title, source in (("day", readings(1440, 20, 60)), ("year", year)):
        peers = {"pandas + PyOD": [*PEERS, "pyod_score", forest, source, "peer.csv"]}
        compare(
            f"score, a {title} of minute readings by 20", [*PUAD, "score", model, source, "-o", "scores.csv"], peers, 2
        )


def show_help():
    compare("puad --help", [*PUAD, "--help"], {"import torch": [sys.executable, "-c", "import torch"]})


def scale():
    for (name, large), usual in zip(job(10).items(), job(1).values(), strict=True):
        compare(f"{name}, ten years", large, {"one year": usual}, 1)


PARTS = {"bag": bag, "long": long, "train": train, "score": score, "help": show_help, "scale": scale}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="default: all")
    parser.add_argument("--folder", type=Path, default=Path("build/speed"))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(options.folder)
    for part in options.parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main()
