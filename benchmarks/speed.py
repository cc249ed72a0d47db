"""Each command beside its peer, as whole processes: wall time, their ratio, and peak memory.

    python -m benchmarks.speed [bag] [long] [train] [score] [help] [scale] [fleet] [wide] [earlier]

`score` reads water_2018 in --data. The other inputs are simulated once and kept in --folder;
`long` needs 3 GB there, and `scale` and `fleet` 2 GB each.
`earlier` runs another release beside this one. Give it a folder with that release's package:

    git archive COMMIT pumacli | tar -x -C FOLDER
    python -m benchmarks.speed earlier --earlier FOLDER
"""

import argparse
import compileall
import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from statistics import median

PUAD = [Path(sys.executable).with_name("puad")]
PEERS = [sys.executable, Path(__file__).resolve().with_name("peers.py")]
INPUTS = [sys.executable, Path(__file__).resolve().with_name("inputs.py")]
GRID = ["--window", "10min", "--bag", "4h"]
YEAR, WEEK = 525_600, 10_080
OPTIONS = argparse.Namespace()


def measure(command):
    """Wall seconds and peak megabytes. This process stays small: a child inherits its peak."""
    began = time.perf_counter()
    with Path("stderr.txt").open("w") as errors:
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{Path('stderr.txt').read_text()}")
    return time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def compare(title, command, peers, rounds=5):
    """The commands take turns, so that a busy spell slows them alike. Times and ratios are medians over the rounds."""
    mine, *others = zip(*([measure(one) for one in (command, *peers.values())] for _ in range(rounds)), strict=True)

    def summary(runs):
        return f"{median(seconds for seconds, _ in runs):.2f} s, {max(peak for _, peak in runs):.0f} MB"

    print(f"{title}: {summary(mine)}", flush=True)
    for name, theirs in zip(peers, others, strict=True):
        ratios = [own[0] / other[0] for own, other in zip(mine, theirs, strict=True)]
        spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" if rounds > 1 else ""
        print(f"    {name}: {summary(theirs)}; ratio {median(ratios):.2f}{spread}", flush=True)


def made(name, *command):
    if not Path(name).exists():
        subprocess.run(list(map(str, command)), check=True)
    return name


def readings(rows, sensors, step):
    name = f"{rows}x{sensors}.csv"
    return made(name, *INPUTS, "readings", name, rows, sensors, step)


def commands(name, source, *flags, puad=PUAD):
    """Every command on these readings, in an order in which each finds its input."""
    bags, model, scores, log = f"{name}.parquet", f"{name}.puad", f"{name}-scores.csv", f"{source}.flags"
    return {
        "bag": [*puad, "bag", source, *GRID, *flags, "--events", log, "-o", bags],
        "train": [*puad, "train", bags, "-o", model],
        "score": [*puad, "score", model, source, "-o", scores],
        "score --level sensor": [*puad, "score", model, source, "--level", "sensor", "-o", "scores.parquet"],
        "score --level alert": [*puad, "score", model, source, "--level", "alert", "-o", "scores.csv"],
        "score a bag table": [*puad, "score", model, bags, "-o", "scores.csv"],
        "eval": [*puad, "eval", scores, "--truth", log],
        "eval --method": [*puad, "eval", bags, "--method", "novelty", "--truth", log],
    }


def years(count, prefix="", puad=PUAD):
    return commands(f"{prefix}{count}y", readings(count * YEAR, 20, 60), puad=puad)


def machines(count):
    source = made(f"{count}-machines.csv", *INPUTS, "fleet", f"{count}-machines.csv", count, WEEK, 20)
    steps = commands(f"{count}m", source, "--entity", "machine")
    return steps | {
        "train --peers": [*PUAD, "train", f"{count}m.parquet", "--peers", "-o", f"{count}p.puad"],
        "score with peers": [*PUAD, "score", f"{count}p.puad", source, "-o", "scores.csv"],
    }


def sensors(count, prefix="", puad=PUAD):
    source = made(f"{count}-wide.csv", *INPUTS, "wide", f"{count}-wide.csv", count)
    steps = commands(f"{prefix}{count}-wide", source, puad=puad)
    return {name: steps[name] for name in ("bag", "train", "score --level alert")}


def side_by_side(title, steps, other_title, others, rounds=1):
    """Each of the steps that --only leaves, beside the same one of the `others`."""
    for name, step in steps.items():
        if not OPTIONS.only or name in OPTIONS.only:
            compare(f"{name}, {title}", step, {other_title: others[name]}, rounds)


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
    compare("train puma, preset paper, 1,000 bags of 10 by 20", [*command, "--preset", "paper"], peers, 3)
    compare("train puma, the same bags", command, {}, 3)


def score():
    if not OPTIONS.data:
        return
    made("water-year.csv", *INPUTS, "waterworks", OPTIONS.data / "plant" / "water_2018")
    model, forest = "water.puad", made("water.joblib", *PEERS, "pyod_fit", "water-history.csv", "water.joblib")
    measure([*PUAD, "train", "water-history.csv", *GRID, "--events", "water-log.csv", "-o", model])
    for source in ("water-day.csv", "water-year.csv"):
        peers = {"pandas + PyOD": [*PEERS, "pyod_score", forest, source, "peer.csv"]}
        compare(f"score, {source}", [*PUAD, "score", model, source, "-o", "scores.csv"], peers)
    # Each round starts from a copy of the same state.
    Path("history.state").unlink(missing_ok=True)
    measure([*PUAD, "score", model, "water-history.csv", "--state", "history.state", "-o", "scores.csv"])
    command = f"cp history.state day.state && {PUAD[0]} score {model} water-day.csv --state day.state -o scores.csv"
    peers = {"pandas + PyOD": [*PEERS, "pyod_score", forest, "water-day.csv", "peer.csv"]}
    compare("score, that day with its history in --state", ["sh", "-c", command], peers)


def show_help():
    compare("puad --help", [*PUAD, "--help"], {"import torch": [sys.executable, "-c", "import torch"]})


def scale():
    side_by_side("ten years", years(10), "one year", years(1))


def fleet():
    side_by_side("a week of 520 machines", machines(520), "52 machines", machines(52))


def wide():
    side_by_side("a week of 2,000 sensors", sensors(2000), "200 sensors", sensors(200))


def earlier():
    if not OPTIONS.earlier:
        return
    compileall.compile_dir(OPTIONS.earlier, quiet=1)
    other = {"prefix": "earlier-", "puad": ["env", f"PYTHONPATH={OPTIONS.earlier}", *PUAD]}
    year = {name: step for name, step in years(1).items() if name in ("bag", "train", "score")}
    side_by_side("a year", year, "earlier", years(1, **other), rounds=3)
    side_by_side("a week of 2,000 sensors", sensors(2000), "earlier", sensors(2000, **other))
    print(f"model of 2,000 sensors: {Path('2000-wide.puad').stat().st_size / 2**20:.0f} MB")


PARTS = {"bag": bag, "long": long, "train": train, "score": score, "help": show_help, "scale": scale}
PARTS |= {"fleet": fleet, "wide": wide, "earlier": earlier}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="default: all")
    parser.add_argument("--folder", type=Path, default=Path("build/speed"))
    parser.add_argument("--data", type=lambda path: Path(path).resolve(), help="the folder of benchmark data")
    parser.add_argument("--earlier", type=lambda path: Path(path).resolve(), help="holds another release's pumacli")
    parser.add_argument("--only", nargs="+", metavar="STEP", help='such as "train"; the steps before must have run')
    parser.parse_args(namespace=OPTIONS)
    # The peers were compiled when they were installed. A checkout is not, where PYTHONDONTWRITEBYTECODE is set.
    compileall.compile_dir(Path(find_spec("pumacli").origin).parent, quiet=1)
    OPTIONS.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(OPTIONS.folder)
    for part in OPTIONS.parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main()
