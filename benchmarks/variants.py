"""Judges an idea: the paired difference that it makes to `auto` on each suite of series, with its standard error.

    python -m benchmarks.variants DATA                                         # this checkout against the release
    python -m benchmarks.variants DATA pumacli.training.calibrate.DOUBT=0.1    # the same, with one name changed
    python -m benchmarks.variants DATA no-guard no-habits --against checkout   # what parts earn; "parts" tries them all

Each side runs from a copy of its code, so the checkout may be edited meanwhile. Bag tables and figures are kept under
the hash of the code that made them: a stopped run goes on, the release is measured once, and nothing is ever stale.
"""

import argparse
import ast
import hashlib
import io
import logging
import multiprocessing
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.parts import PARTS
from benchmarks.resumable import measured

ROOT = Path(__file__).resolve().parents[1]
RELEASE, CHECKOUT = "da648ee", "checkout"
SUITES = ("plant", "machines", "planted", "field", "varied", "peers")
SHOWN = ("AP", "incident F1", "caught", "false per fault", "healthy in alert", "repeats per caught", "Brier skill")
# Sets that share their readings, their plant or their makers succeed and fail together.
SOURCES = {
    **dict.fromkeys(("server_1-6", "server_2-7", "server_3-3"), "servers"),
    **dict.fromkeys(("water_2017", "water_2018"), "waterworks"),
    **dict.fromkeys(("wind_fleet", "hot_bearing", "instruments"), "turbines"),
    **dict.fromkeys(("night_flow", "slow_leak"), "water districts"),
}
BAGGING_ROOMS = ("core", "io", "windows")
PROTOCOL = ROOT / "benchmarks" / "series.py"


def source_of(name):
    return SOURCES.get(name, name)


def digest(*paths):
    """Of these files, and of the Python files in these folders."""
    files = (file for path in paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path]))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def copy_of(revision, cache):
    """A folder that holds the package as it is in the checkout, or at a commit."""
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        fresh = Path(scratch, "code")
        if revision == CHECKOUT:
            shutil.copytree(ROOT / "pumacli", fresh / "pumacli", ignore=shutil.ignore_patterns("__pycache__"))
        else:
            packed = subprocess.check_output(["git", "archive", revision, "pumacli"], cwd=ROOT)
            with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
                archive.extractall(fresh, filter="data")
        folder = cache / digest(fresh, PROTOCOL, ROOT / "benchmarks" / "parts.py")
        return folder if folder.exists() else fresh.rename(folder)


def applied(variant):
    """Nothing, a part's name, or NAME=VALUE."""
    if not variant:
        return nullcontext()
    if variant in PARTS:
        return PARTS[variant]()
    name, _, value = variant.partition("=")
    return patch(name, ast.literal_eval(value))


def use_code(folder):
    sys.path.insert(0, str(folder))


def bag_table_path(code, case):
    """Only the rooms that make bag tables count, so that a change to a method leaves them valid."""
    rooms = [code / "pumacli" / room for room in BAGGING_ROOMS]
    makers = digest(*(rooms if all(map(Path.exists, rooms)) else [code]), PROTOCOL)
    if case["variant"].startswith(tuple(f"pumacli.{room}." for room in BAGGING_ROOMS)):
        makers += f"-{case['variant']}"
    return code.parent / "bags" / makers / "{suite}-{data}-{share}-{draw}-{dirty}.parquet".format(**case)


def measure(data, code, case):
    """In a worker, which imports the package only once `use_code` has said which."""
    from threadpoolctl import threadpool_limits

    import pumacli
    from benchmarks import series

    assert code in Path(pumacli.__file__).parents
    logging.disable()
    task, past, later, faults = series.read_set(data / case["suite"] / case["data"])
    bags = bag_table_path(code, case)
    with threadpool_limits(1), applied(case["variant"]):
        if not bags.exists():
            bags.parent.mkdir(parents=True, exist_ok=True)
            past = series.soiled(past, case["draw"]) if case["dirty"] else past
            series.bag_table(task, past, faults, case["share"], case["draw"], output=bags)
        return series.figures_of(pumacli.train(bags), later, faults)


def figures_by_set(options, code, variant):
    """Means over the draws of flags."""
    sets = [one for name in options.sets for one in sorted(options.data.glob(name if "/" in name else f"{name}/*"))]
    cases = [
        {"variant": variant, "suite": one.parent.name, "data": one.name, "share": share, "draw": draw}
        | {"dirty": options.dirty}
        for one in sets
        if source_of(one.name) not in map(source_of, options.suggested_by)
        for share in options.shares
        for draw in range(options.draws if 0 < share < 1 or options.dirty else 1)
    ]
    if not cases:
        sys.exit(f"{options.data} has none of the sets that were asked for. See benchmarks/README.md.")
    results = code / f"{hashlib.sha256(bytes(options.data.resolve())).hexdigest()[:12]}.jsonl"
    workers = {"mp_context": multiprocessing.get_context("spawn"), "initializer": use_code, "initargs": [code]}
    runs = measured(partial(measure, options.data, code), cases, results, options.jobs, **workers)
    return runs.groupby(["share", "suite", "data"], sort=False)[list(SHOWN)].mean()


def standard_error(differences):
    """Of the mean over the sets, which are the index. Those of one source count as one observation, so with only one
    source it is unknown."""
    by_source = (differences - differences.mean()).groupby(source_of).sum()
    if (sources := len(by_source)) < 2:
        return differences.mean() * np.nan
    return np.sqrt((by_source**2).sum() * sources / (sources - 1)) / len(differences)


def comparison(before, after):
    """For one share of flags: a row for each suite, and one for all sets. Both have the index (suite, data)."""
    rows = {}
    for suite in [*before.index.unique("suite"), "all"]:
        old, new = (one.droplevel("suite") if suite == "all" else one.loc[suite] for one in (before, after))
        means, gains, errors = new.mean(), (new - old).mean(), standard_error(new - old)
        rows[suite] = {name: f"{means[name]:.3f} {gains[name]:+.3f} ±{errors[name]:.3f}" for name in new}
        rows[suite]["sources"] = new.index.map(source_of).nunique()
    return pd.DataFrame(rows).T


def variant_name(text):
    if text not in (*PARTS, "parts") and not (text.startswith("pumacli.") and "=" in text):
        raise argparse.ArgumentTypeError(f"give pumacli.MODULE.NAME=VALUE, parts, or one of {', '.join(PARTS)}")
    return text


def main(words=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("variants", nargs="*", type=variant_name, help="each is tried by itself, on the checkout")
    parser.add_argument("--against", default=RELEASE, help=f"a commit, or {CHECKOUT}; default: the release")
    parser.add_argument("--sets", nargs="+", default=SUITES, help="SUITE, or SUITE/SET")
    parser.add_argument(
        "--suggested-by", nargs="+", default=(), help="leave out these sets, and others of their source"
    )
    parser.add_argument("--shares", type=float, nargs="+", default=[0.3], help="of past faults that are flagged")
    parser.add_argument("--draws", type=int, default=3, help="of the faults that are flagged")
    parser.add_argument("--dirty", action="store_true", help="add dropouts and an unsettled start to the history")
    parser.add_argument("--each", action="store_true", help="also print the difference on each set")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--cache", type=Path, default=ROOT / "build" / "variants")
    options = parser.parse_args(words)
    theirs, ours = (copy_of(revision, options.cache.resolve()) for revision in (options.against, CHECKOUT))
    before = figures_by_set(options, theirs, "")
    for variant in PARTS if "parts" in options.variants else options.variants or [""]:
        after = figures_by_set(options, ours, variant)
        for share in options.shares:
            print(f"\n{variant or CHECKOUT} against {options.against}, {share:.0%} flagged: mean, difference ±error")
            print(comparison(before.loc[share], after.loc[share]).to_string())
            if options.each:
                print((after - before).loc[share].round(3).to_string())


if __name__ == "__main__":
    main()
