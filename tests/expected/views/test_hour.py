"""What is usual for each part of the week."""

import numpy as np

from pumacli.core.clock.durations import HOUR
from pumacli.expected.views.calendar import Calendar
from pumacli.expected.views.hour import usual_by_part


def test_with_too_few_weekends_any_day_stands_in():
    hours = np.arange(7 * 24)
    calendar = Calendar(zone=None, parts=24, harmonics=1, knows_weekends=True, days=0)
    levels = usual_by_part(1.0 * (hours % 24)[None], hours * HOUR, [hours], calendar)
    assert list(levels[0, 0]) == 2 * list(range(24))
