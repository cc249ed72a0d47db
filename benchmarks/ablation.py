"""What each part of `auto` earns: the change in ranking and probabilities when it alone is turned off.

    python -m benchmarks.ablation DATA plant machines planted field/battery_fleet [--parts guard habits] [--share 0.3]

A run that was stopped goes on from --results. Remove that file after changing the code.
"""

import argparse
import logging
from functools import partial
from pathlib import Path
from unittest.mock import patch

from threadpoolctl import threadpool_limits

from benchmarks import series
from benchmarks.resumable import measured
from pumacli.expected.views.views import Views
from pumacli.methods.auto.blend import SERIES_PRIOR


def silenced(*names):
    fill = Views.fill

    def unless_named(views, channels, view, *arguments):
        fill(views, channels, view, *arguments)
        channels *= view.name not in names

    return patch.object(Views, "fill", unless_named)


PARTS = {
    **{f"{name} view": silenced(name) for name in ("residual", "recent", "hour", "jitter", "swing", "stuck")},
    "fixed views": silenced("level", "spread"),
    **{name: patch.dict(SERIES_PRIOR, {name: 1e-3}) for name in SERIES_PRIOR},
    "weighing": patch("pumacli.methods.monitors.weighing.MIXTURE_GAIN", 0),
    "going without flags": patch("pumacli.model.record.Verdict.flags_did_not_help", False),
    "turnover": patch("pumacli.core.timeline.Timeline.has_turnover", False),
    "habits": patch("pumacli.expected.sensors.routines.fit_habits", lambda *_: []),
    "record loads": patch("pumacli.expected.views.basis.fit_loads", lambda *_: []),
    "guard": patch("pumacli.methods.monitors.monitoring.fit_guard", lambda *_: None),
    "doubt": patch("pumacli.training.calibrate.DOUBT", 0),
}
NOTHING = "nothing"


def measure(data, case):
    logging.disable()
    with threadpool_limits(1), PARTS.get(case["without"], patch.dict({})):
        return series.measure(data / case["suite"] / case["data"], case["share"], draw=0, with_alerts=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="+", help="SUITE, or SUITE/SET")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--share", type=float, default=0.3, help="of past faults that are flagged")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--results", type=Path, default=Path("build/ablation.jsonl"))
    options = parser.parse_args()
    folders = [one for name in options.sets for one in sorted(options.data.glob(name if "/" in name else f"{name}/*"))]
    cases = [
        {"without": part, "suite": folder.parent.name, "data": folder.name, "share": options.share}
        for part in (NOTHING, *options.parts)
        for folder in folders
    ]
    frame = measured(partial(measure, options.data), cases, options.results, options.jobs)
    means = frame.pivot_table(["AP", "Brier skill"], "without", "suite", sort=False)
    print(means.loc[[NOTHING]].round(3).to_string(), (means - means.loc[NOTHING]).round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
