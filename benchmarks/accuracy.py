"""The accuracy figures of docs/accuracy.md.

    python -m benchmarks.accuracy DATA plant machines planted field [--shares 0 0.3 1] [--draws 3] [--method auto]
    python -m benchmarks.accuracy DATA tabular --shares 0.1 0.5 --draws 1

Results are added to --results as they come, and a run that was stopped goes on from there. Remove that file after
changing the code. benchmarks/README.md says where to get the data.
"""

import argparse
import logging
from functools import partial
from itertools import product
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import series
from benchmarks.papers import run_on_bags
from benchmarks.resumable import measured

SUITES = ("plant", "machines", "planted", "field", "varied", "peers", "tabular")


def measure(folder, case):
    """A draw is one choice of the faults that are flagged; in a table it is a fold too."""
    logging.disable()
    method, *settings = case["method"].split()
    options = {"method": method, "settings": settings}
    with threadpool_limits(1):
        if method == "peer":
            return series.measure_peer(folder / case["suite"] / case["data"])
        if method == "trees":
            return series.measure_trees(folder / case["suite"] / case["data"], case["share"], case["draw"])
        if case["suite"] == "tabular":
            return run_on_bags(folder, case["data"], case["share"], case["draw"], preset=None, **options)
        source = folder / case["suite"] / case["data"]
        return series.measure(source, case["share"], case["draw"], rounds=case["rounds"], **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--only", nargs="+", help="sets by name")
    parser.add_argument("--shares", type=float, nargs="+", default=[0.3], help="of past faults that are flagged")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--ask", type=int, default=0, help="rounds of `train --ask`, answered truthfully")
    parser.add_argument("--method", default="auto", help='with any settings, like "vae-pu-occ generate=no"')
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--results", type=Path, default=Path("build/accuracy.jsonl"))
    options = parser.parse_args()
    cases = [
        {
            "method": options.method,
            "suite": suite,
            "data": path.stem,
            "share": share,
            "draw": draw,
            "rounds": options.ask,
        }
        for suite, share, draw in product(options.suites, options.shares, range(options.draws))
        for path in sorted((options.data / suite).iterdir())
        if (not options.only or path.stem in options.only) and (share not in (0, 1) or options.ask or not draw)
    ]
    frame = measured(partial(measure, options.data), cases, options.results, options.jobs).drop(
        columns=["method", "draw", "rounds"]
    )
    by_set = frame.groupby(["share", "suite", "data"]).mean()
    print(by_set.round(3).to_string(), by_set.groupby(["share", "suite"]).mean().round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
