"""The score of a series that needs no flags: how unlike the past is this window?"""

from dataclasses import replace

import numpy as np

from pumacli.methods.monitors.panel import Panel
from pumacli.methods.shared.members import Member, blend, on_tail_scales
from pumacli.methods.shared.trees import isolation
from pumacli.methods.task import Task
from pumacli.model.scorers.combined import Either
from pumacli.windows.statistics import Kind

RARE_STATE_SHARE = 0.35  # in a single window: the weight of levels that training seldom saw, beside the views
LASTING_SHARE = 0.2  # the weight of averages, beside that of single windows


def without_flags(task: Task) -> Member:
    """Returns a member that is high for a sudden or a lasting fault on any sensor.

    What `--watch` names counts for three times as much.
    """
    assert task.series is not None
    panel, watched = Panel.of(task), task.series.watched
    lengths = panel.lengths[:3]
    single, *averages = (panel.member(panel.everyone(length)) for length in lengths)
    rare_state = isolation(task, panel.columns_of(Kind.FIXED))
    sudden = blend(task, [single, rare_state], np.array([1 - RARE_STATE_SHARE, RARE_STATE_SHARE]))
    lasting = replace(blend(task, averages, np.ones(len(averages))), run_length=lengths[1])
    scales, rarities = on_tail_scales(task, [sudden, lasting])
    either = Either([sudden.scorer, lasting.scorer], scales, np.array([1 - LASTING_SHARE, LASTING_SHARE]))
    anything = Member(either, either.of_rarities(rarities), has_steep_tail=True)
    if not watched:
        return anything
    named = [panel.member(panel.of_names(watched, length)) for length in lengths]
    return blend(task, [anything, *named], np.ones(1 + len(named)))
