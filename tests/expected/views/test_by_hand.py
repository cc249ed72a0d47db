"""Each view on a few windows, with what training would have learned written out, so that the answers can be worked out.

A temperature is 60 at a load of 50, and rises by 1 for each 5 of load. It strays from that line by 0.5.
"""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from pumacli.core.clock.durations import HOUR
from pumacli.core.table import Table, as_times
from pumacli.expected.views.basis import Basis
from pumacli.expected.views.calendar import Calendar
from pumacli.expected.views.fixed import FixedLevel, FixedSpread
from pumacli.expected.views.hour import DailyProfile, Hour
from pumacli.expected.views.jitter import Jitter
from pumacli.expected.views.norms import Norm
from pumacli.expected.views.recent import Recent
from pumacli.expected.views.registry import view_classes
from pumacli.expected.views.regression import Regression, Terms
from pumacli.expected.views.residual import Residual
from pumacli.expected.views.signals import Sources
from pumacli.expected.views.stuck import Stuck
from pumacli.expected.views.swing import Swing
from pumacli.expected.views.view import Comparison

WINDOW, TEMP = 12 * HOUR, 1
DEGREE = 0.5  # on the basis's scale


def norm(centre=0.0, spread=1.0, cold_spread=0.0):
    """For the one machine, and for any other."""
    return Norm(*(np.full((2, 2), value, dtype=float) for value in (centre, spread, cold_spread)))


# A bag of one window gives baselines of 16. They begin to count after 4 windows, and have taken over after 8.
BASIS = Basis(
    sources=Sources(
        ["load", "temp"], ["load__mean", "temp__mean"], True, counters=[], angles=[], window=WINDOW, has_std=False
    ),
    machines=["pump"],
    bag=1,
    max_silence=np.zeros(2, dtype=np.int64),
    scale=norm(centre=[50, 60], spread=[10, 1 / DEGREE]),
    calendar=None,
    terms=Terms(np.full(2, -9), np.full(2, 9), knots=np.empty((0, 2)), lags=[], slopes=np.zeros((2, 2))),
    regression=Regression(np.zeros(2), np.eye(2), weights=np.array([[0.0, 1], [1, 0]]), intercept=np.zeros(2)),
    residual=norm(spread=0.5 * DEGREE),
    knows_machines=True,
)


def compared(view, temp, load=50, width=0, basis=BASIS, machine="pump"):
    """What the view makes of the temperature. `width` is its range in each window."""
    temp, load, width = np.broadcast_arrays(*(np.array(values, dtype=float) for values in (temp, load, width)))
    columns = {"temp__mean": temp, "temp__min": temp - width / 2, "temp__max": temp + width / 2}
    columns |= dict.fromkeys(["load__mean", "load__min", "load__max"], load)
    table = Table({"start": as_times(WINDOW * np.arange(len(temp))), **columns})
    observed = basis.observe(basis.sources.read(table, view.history(basis), basis.max_silence), machine)
    return Comparison(*(np.broadcast_to(part, observed.levels.shape)[TEMP] for part in view.compare(observed)))


def assert_is(values, expected):
    assert_allclose(values, expected, atol=1e-9)


def test_residual_expects_what_the_load_implies():
    found = compared(Residual(), temp=[60, 63.5, 57], load=[50, 60, 40])
    assert_is(found.expected, [60, 62, 58])
    assert_is(found.spread, 0.5)
    assert_is(found.deviation, [0, 3, -2])


def test_residual_discounts_what_is_always_far_out():
    """10.8 deviations are 16 times the usual 0.675, and 16 ** 0.75 is 8."""
    found = compared(Residual(), temp=[65.4] * 10)
    assert_is(found.deviation[[4, 6, 8]], [10.8, 10.8 / np.sqrt(8), 10.8 / 8])
    assert_is(found.expected, 60)


RECENT = Recent(norm(spread=0.3 * DEGREE, cold_spread=0.4 * DEGREE))


def test_recent_comes_to_expect_an_offset_and_narrows_its_band():
    found = compared(RECENT, temp=[63.5] * 9 + [64.1], load=60)
    assert_is(found.expected[[4, 6, 8, 9]], [62, 62.75, 63.5, 63.5])
    assert_is(found.spread[[4, 6, 8]], [np.hypot(0.3, 0.4), np.hypot(0.3, 0.2), 0.3])
    assert_is(found.deviation[[4, 8, 9]], [1.5 / 0.5, 0, 0.6 / 0.3])


def test_recent_takes_a_return_to_the_level_of_training_for_a_repair():
    found = compared(RECENT, temp=[65] * 10 + [60])
    assert_is(found.expected[-2:], [65, 60])
    assert_is(found.deviation[-2:], 0)


def test_recent_goes_by_a_new_machines_own_past_sooner():
    assert_is(compared(RECENT, temp=[61] * 5, machine="new").expected, [60, 60.25, 60.5, 60.75, 61])


def test_hour_expects_the_usual_level_at_that_time_and_then_what_that_time_has_lately_added():
    """Nights are 58 give or take 0.5, and days 64 give or take 1. Two of the four days of its baseline are enough."""
    calendar = Calendar(zone=None, parts=2, harmonics=1, knows_weekends=False, days=4)
    level, spread = np.tile([-2 * DEGREE, 4 * DEGREE], (2, 2, 2)), np.tile([0.5, 1], (2, 2, 1))
    found = compared(Hour(DailyProfile(calendar, level, spread), norm(spread=DEGREE)), temp=[59, 64, 59, 64, 59, 67])
    assert_is(found.expected, [58, 64, 58, 64, 59, 64])
    assert_is(found.spread, [0.5, 1] * 3)
    assert_is(found.deviation, [2, 0, 2, 0, 0, 3])


def test_jitter_counts_doublings_of_the_movement_that_no_trend_explains():
    """The usual 2 and its floor of 1 make 3. Movements of 5 and 11 double that, and double it again."""
    in_training, doubling = norm(centre=np.log(1.5)), norm(spread=np.log(2))
    view = Jitter(has_range=np.array([True, True]), usual=np.full(2, 2.0), in_training=in_training, norm=doubling)
    found = compared(view, temp=[60, 60, 60, 60, 69], width=[2, 2, 5, 11, 11])
    assert_is(found.deviation, [np.nan, 0, 1, 2, 0])
    assert_is(found.expected[1:], 2)
    assert_is(found.spread[1:], 3 * np.log(2))


def test_swing_adds_the_range_of_a_window_to_its_change():
    found = compared(Swing(norm(centre=3, spread=0.5)), temp=[60, 61, 57, 57], width=[3, 2, 2, 1])
    assert_is(found.deviation, [0, 0, (2 + 4 - 3) / 0.5, (1 - 3) / 0.5])
    assert_is(found.expected, 3)
    assert_is(found.spread, 0.5)


def test_stuck_counts_from_a_third_of_the_limit_and_reaches_four_at_it():
    temp, basis = [61] * 7 + [62], replace(BASIS, bag=8)
    runs = np.array([0, 0, 3, 4, 5, 6, 7, 0])
    assert_is(compared(Stuck(limits=np.array([6, 6])), temp, basis=basis).deviation, 4 * runs / 6)
    assert_is(compared(Stuck(limits=np.array([6, 0])), temp, basis=basis).deviation, 0)


def test_stuck_allows_more_to_a_sensor_that_has_lately_rested():
    """Until a bag before the last window, its runs were 1, 2, 0, 0 and 0 long. 30 times their mean is 18."""
    temp, width = [61] * 2 + [62] * 11, [0] * 2 + [1] * 5 + [0] * 6
    found = compared(Stuck(limits=np.array([6, 6])), temp, width=width, basis=replace(BASIS, bag=8))
    assert_is(found.deviation[-1], 4 * 6 / (6 + 18))


def test_the_fixed_level_follows_neither_the_load_nor_the_past():
    view = FixedLevel(centre=np.array([[50.0], [60]]), spread=np.array([[10.0], [2]]))
    found = compared(view, temp=[60] + [66] * 20, load=[50] + [80] * 20)
    assert_is(found.deviation[[0, 1, -1]], 3 * np.arcsinh([0, 1, 1]))


def test_the_fixed_spread_goes_by_the_logarithm():
    ones = np.ones((2, 1))
    view = FixedSpread(centre=0 * ones, spread=ones, has_std=np.zeros(2, dtype=bool), usual=2 * ones)
    assert_is(compared(view, temp=[60, 60], width=[1.8, 3.8]).deviation, 3 * np.arcsinh([0, np.log(2) / 3]))


def test_the_words_of_every_view_hold_for_a_lone_sensor():
    assert not [view.name for view in view_classes() if "sensors" in view.against]
