"""Windows in which a machine lacks its peers.

The regression would impute them from the machine itself, and so expect it to read like the average machine. Any that
does not would alert. So a sensor that leans on its peers has no residual there, and the others keep theirs.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pumacli.core.table import PEERS
from pumacli.expected.views.regression import Terms
from pumacli.expected.views.signals import Sources

LEANING_SHARE = 0.1  # peers explain more than this of the variance that the machine's own sensors leave


@dataclass(frozen=True)
class PeerReliance:
    """For each sensor that leans, the `peers` of which it needs one: its own, or else any. All go by their numbers."""

    peers: dict[int, list[int]]

    @classmethod
    def of(cls, sources: Sources, terms: Terms) -> Self:
        if not sources.peers:
            return cls({})
        number = {sensor: i for i, sensor in enumerate(sources.sensors)}
        peers, slopes = [number[name] for name in sources.peers], terms.slopes @ np.eye(len(number))
        # The squared partial correlation of each sensor with all the peers' columns.
        onward = np.linalg.pinv(np.eye(len(peers)) - slopes[np.ix_(peers, peers)]) @ slopes[peers]
        share = (slopes[:, peers] * onward.T).sum(axis=1)
        leaning = (name for name, i in number.items() if share[i] > LEANING_SHARE and not name.startswith(PEERS))
        return cls({number[name]: [number[PEERS + name]] if PEERS + name in number else peers for name in leaning})

    def blank(self, residuals: np.ndarray, levels: np.ndarray) -> None:
        """Both are (sensors, windows). The residuals change in place."""
        for sensor, peers in self.peers.items():
            residuals[sensor, np.isnan(levels[peers]).all(axis=0)] = np.nan
