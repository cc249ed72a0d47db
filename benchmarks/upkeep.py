"""Four ways to keep a model, over the later part of each set, with a simulated operator who marks the alerts.

    python -m benchmarks.upkeep DATA [--ways never blindly update marks] [--draws 0 1]

Results are added to --results as they come, and a run that was stopped goes on from there.
"""

import argparse
import logging
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

import pumacli
from benchmarks.resumable import measured
from benchmarks.series import answered, drawn_log, incident_figures, meets, read_set, with_machine
from pumacli.core.table import concat
from pumacli.evaluation.backtest import PiecewiseScorer
from pumacli.io.options import Logs, ReadOptions
from pumacli.scoring.options import ScoreOptions
from pumacli.training.dataset import read_tables
from pumacli.training.options import TrainOptions
from pumacli.training.train import train_model
from pumacli.training.upkeep.update import update
from pumacli.windows.bagging.amend import amended

PERIODS = {  # the waterworks have only six weeks after their split
    "planted/night_flow": "28D",
    "planted/slow_leak": "28D",
    "planted/hot_bearing": "28D",
    "planted/instruments": "28D",
    "machines/river_sondes": "28D",
    "plant/water_2017": "7D",
    "plant/water_2018": "7D",
}
WAYS = ("never", "blindly", "update", "marks")
LOGGED_SHARE, ANSWER_DELAY = 0.3, pd.Timedelta("1D")


def as_frame(pieces):
    if not pieces:
        return pd.DataFrame({"entity": [], "start": pd.to_datetime([]), "end": pd.to_datetime([])})
    return concat(pieces).to_arrow().to_pandas()


def answers(alerts, faults, now):
    """A truthful yes or no for each alert whose row was written a day ago or more."""
    return answered(alerts[alerts["end"] + ANSWER_DELAY <= now].filter(["entity", "start", "end"]), faults)


def run(data, case):
    logging.disable()
    task, past, later, faults = read_set(data / case["data"])
    log, faults = drawn_log(faults, task, LOGGED_SHARE, case["draw"]), with_machine(faults)
    entity = "entity" if "entity" in past else None
    table = read_tables([pumacli.bag(pd.concat([past, later]), task["window"], task["bag"], entity=entity, events=log)])
    period = pd.Timedelta(PERIODS[case["data"]])
    times = pd.date_range(task["split"], later["timestamp"].max() + period, freq=period)
    instants, options, replaced = times.as_unit("us").asi8.tolist(), TrainOptions(), 0
    with threadpool_limits(1):
        cron = PiecewiseScorer(table, ScoreOptions(), wanted=["instance", "alert"], read_until=instants[0])
        for number, now in enumerate(times[:-1]):
            known = table.take(table.instants("start") < instants[number])
            if case["way"] == "marks" and len(marks := answers(as_frame(cron.written["alert"]), faults, now)):
                known = amended(known, Logs(events=[marks]), ReadOptions())
            if not number or case["way"] == "blindly":
                model = train_model(known, options).model
            elif case["way"] != "never" and (trained := update(model, known, options).trained):
                model, replaced = trained.model, replaced + 1
            cron.score(model, until=instants[number + 1])
    scores, alerts = (with_machine(as_frame(cron.written[level])) for level in ("instance", "alert"))
    scores = scores[scores["status"] != "no_data"]
    figures = incident_figures(scores, faults, alerts)
    return figures | {"false": int((~meets(alerts, faults)).sum()), "replaced": replaced / (len(times) - 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--sets", nargs="+", choices=PERIODS, default=PERIODS)
    parser.add_argument("--draws", type=int, nargs="+", default=[0], help="of the faults that the first log has")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--results", type=Path, default=Path("build/upkeep.jsonl"))
    options = parser.parse_args()
    cases = [
        {"way": way, "data": name, "draw": draw}
        for draw, way, name in product(options.draws, options.ways, options.sets)
    ]
    frame = measured(partial(run, options.data), cases, options.results, options.jobs)
    by_set = frame.drop(columns="draw").groupby(["way", "data"], sort=False).mean()
    print(by_set.round(2).to_string(), by_set.groupby("way", sort=False).mean().round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
