"""A monitor against its definition."""

import numpy as np
import pytest

from pumacli.model.scorers.monitor import Monitor


@pytest.mark.parametrize("sensors", [2, 3, 4, 5, 21])
@pytest.mark.parametrize("rows", [1, 900])
def test_its_score_is_the_root_mean_square_of_the_three_leading_sensors(sensors, rows):
    rng = np.random.default_rng(0)
    x, directions = rng.standard_normal((rows, 2, sensors)).round(1), rng.integers(-1, 2, sensors)
    leading = np.sort(np.where(directions == 0, np.abs(x), directions * x))[..., -3:].clip(0)
    monitor = Monitor(np.arange(2 * sensors).reshape(2, sensors), directions)
    np.testing.assert_allclose(monitor.score(x.reshape(rows, -1)), np.sqrt((leading**2).mean(axis=2)).mean(axis=1))
