"""Steps of a context sensor, such as a set point, which explain a change in the others."""

import bottleneck
import numpy as np

from pumacli.expected.views.basis import Observed
from pumacli.expected.views.views import Views

STEP_SCATTERS = 8
SETTLING_WINDOWS = 6  # for which the others may lag behind


def context_stepped(views: Views, observed: Observed, window: int, bag: int, beyond_training: bool) -> bool:
    """Returns whether a context sensor jumped to a new level at about this window, and kept it for the bag after."""
    context = np.delete(observed.held(observed.levels), views.judged, axis=0)
    first, settling = max(window - 2 * bag, 0), max(window - SETTLING_WINDOWS, 0)
    before, after = context[:, first:settling], context[:, window : window + bag]
    if not before.size or not after.size:
        return False
    (old, old_scatter), (new, new_scatter) = _level_and_scatter(before), _level_and_scatter(after)
    jump = bottleneck.nanmax(np.abs(np.diff(context[:, settling : window + 2])), axis=1)
    step = np.abs(new - old)
    is_step = (step > STEP_SCATTERS * np.maximum(old_scatter, new_scatter)) & (3 * jump >= step)
    if beyond_training:
        terms = views.basis.terms
        lowest, highest = np.delete(terms.lowest, views.judged), np.delete(terms.highest, views.judged)
        is_step &= (np.minimum(old, new) < lowest - step / 4) | (np.maximum(old, new) > highest + step / 4)
    return bool(is_step.any())


def _level_and_scatter(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    level = bottleneck.nanmedian(values, axis=1)
    return level, bottleneck.nanmedian(np.abs(values - level[:, None]), axis=1)
