"""What the other machines of a fleet read in the same window.

It is worked out from whatever machines are at hand, and never stored. So a table that is split, joined or filtered
gives what its readings would.
"""

from collections.abc import Sequence

import numpy as np

from pumacli.core.errors import PuadError, counted
from pumacli.core.table import PEERS, Table
from pumacli.windows.features.feature import column_name
from pumacli.windows.features.featuriser import is_running

FEWEST_PEERS = 2  # of two machines that disagree, either may be at fault


def peers_column(sensor: str) -> str:
    return PEERS + sensor


def check_fleet(machines: int, source: str) -> None:
    if machines <= FEWEST_PEERS:
        raise PuadError(
            f"--peers needs {FEWEST_PEERS + 1} like machines or more, and {source} has {counted(machines, 'machine')}. "
            "Give the readings of the whole fleet, with --entity for the column that names them, or leave --peers out."
        )


def median_of_others(start: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns each row's median over the other rows with its `start` and a value; NaN where those are too few.

    Of two middle values it takes the one nearer to the row's own. In a fleet of three their mean would carry half of
    one machine's fault over to the others.
    """
    order = np.lexsort((values, start))  # NaN comes last in each window
    start, own = start[order], values[order]
    _, first, window = np.unique(start, return_index=True, return_inverse=True)
    first, has_value = first[window], ~np.isnan(own)
    others = np.bincount(window, has_value).astype(np.int64)[window] - has_value
    rows = np.flatnonzero(others >= FEWEST_PEERS)
    middles = (first[rows] + rank for rank in ((others[rows] - 1) // 2, others[rows] // 2))
    lower, upper = (own[middle + (middle >= rows)] for middle in middles)  # stepping over the row itself
    medians = np.full(len(values), np.nan)
    medians[order[rows]] = np.where(own[rows] > (lower + upper) / 2, upper, lower)
    return medians


def peers_in(table: Table, sensors: Sequence[str]) -> dict[str, np.ndarray]:
    """Returns a peers' column for each of these sensors that has a mean. A machine that is off is nobody's peer."""
    if "start" not in table:
        return {}
    start, running = table.instants("start"), is_running(table)
    return {
        peers_column(sensor): median_of_others(start, np.where(running, table[name], np.nan))
        for sensor in sensors
        if (name := column_name(sensor, "mean")) in table
    }
