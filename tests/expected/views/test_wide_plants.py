"""With many sensors, each is explained by its own group, and reasons try only the most deviant."""

import numpy as np
import pandas as pd
from plants import GRID, at, blamed, explained, rank, with_fault
from sharing import shared

import pumacli
from pumacli.expected.views.regression import LARGEST_GROUP
from pumacli.model.file import from_bytes, to_bytes

MACHINES, SENSORS_EACH = 15, 10


def wide_plant(days, first, seed):
    """Each machine's sensors follow its own load. Their names do not say which belong together."""
    rng, time = np.random.default_rng(seed), pd.date_range(at(first), periods=days * 48, freq="30min")
    loads = rng.standard_normal((len(time), MACHINES))
    values = 50 + 5 * np.tile(loads, SENSORS_EACH) + rng.normal(0, 0.3, (len(time), MACHINES * SENSORS_EACH))
    return pd.DataFrame(values.round(3), time.rename("timestamp")).add_prefix("s").reset_index()


@shared
def model():
    return from_bytes(to_bytes(pumacli.train(pumacli.bag(wide_plant(14, 0, seed=0), *GRID))), "model")


def test_sensors_that_move_together_share_a_group():
    views = model().views
    machines = [
        {int(views.basis.sources.sensors[number][1:]) % MACHINES for number in group}
        for group in views.basis.regression.groups
    ]
    assert sum(map(len, machines)) == MACHINES and max(map(len, views.basis.regression.groups)) <= LARGEST_GROUP


def test_a_fault_within_the_usual_range_is_found_and_named():
    frame = with_fault(wide_plant(4, 14, seed=1), "s123", 17, 6, 4)
    assert rank(pumacli.score(model(), frame), 17, 6) > 0.98
    assert blamed(explained(model(), frame[frame["timestamp"] >= at(16.75)], 17, 6)) == "s123 high"


def test_a_standing_fault_makes_no_other_sensor_look_wrong_and_hides_none():
    frame = with_fault(with_fault(wide_plant(3, 14, seed=1), "s123", 15, 30, 4), "s93", 15.5, 6, 4)
    named = pumacli.score(model(), frame, level="alert")["sensors"].str.findall(r"s\d+").sum()
    assert sorted(named) == ["s123", "s93"]
