"""Which sensors make a row score high. It asks only for scores, so it serves every method."""

import numpy as np

from pumacli.model.model import Model
from pumacli.windows.recipe import split_feature

MOST_NAMED, LEAST_SHARE = 3, 0.1
ROWS_AT_ONCE = 4096


class Explainer:
    def __init__(self, model: Model) -> None:
        sensors, statistics = zip(*map(split_feature, model.features), strict=True)
        self.scorer, self.sensors = model.detector.scorer, list(dict.fromkeys(sensors))
        self.belongs = np.array(sensors) == np.array(self.sensors)[:, None]
        self.level = self.belongs & ~np.char.startswith(statistics, "std") & ~np.char.startswith(statistics, "change")
        self.spread = self.belongs & np.char.startswith(statistics, "std")

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """(rows, sensors), from scaled rows, where 0 is a feature's usual value.

        A sensor's part is what the score loses when it alone is usual, plus what it gains when it alone is not.
        """
        parts = np.zeros((len(x), len(self.sensors)))
        usual = self.scorer.score(np.zeros((1, x.shape[1])))[0]
        step = max(ROWS_AT_ONCE // len(self.sensors), 1)
        for start in range(0, len(x), step):
            rows = x[start : start + step]
            alone = (rows[:, None] * self.belongs).reshape(-1, x.shape[1])
            without = (rows[:, None] * ~self.belongs).reshape(-1, x.shape[1])
            loss = self.scorer.score(rows)[:, None] - self.scorer.score(without).reshape(len(rows), -1)
            gain = self.scorer.score(alone).reshape(len(rows), -1) - usual
            parts[start : start + step] = np.maximum(loss, 0) + np.maximum(gain, 0)
        return parts

    def _sentence(self, parts: np.ndarray, x: np.ndarray) -> str:
        """Like `flow low 62%; pressure erratic 21%`."""
        parts = parts**2  # every sensor adds a little; squaring lets the leading ones show
        parts = parts if parts.any() else self.belongs @ x**2 + 1e-12
        shares = parts / parts.sum()
        named: list[str] = []
        for sensor in np.argsort(-shares, kind="stable")[:MOST_NAMED]:
            if named and shares[sensor] < LEAST_SHARE:
                break
            level, spread = (
                x[mask[sensor]].mean() if mask[sensor].any() else 0.0 for mask in (self.level, self.spread)
            )
            direction = "high" if level > 0 else "low"
            if abs(spread) > 3 * abs(level):
                direction = "erratic" if spread > 0 else "flat"
            named.append(f"{self.sensors[sensor]} {direction} {shares[sensor]:.0%}")
        return "; ".join(named)

    def each(self, x: np.ndarray) -> list[str]:
        return [self._sentence(parts, row) for parts, row in zip(self.contributions(x), x, strict=True)]

    def together(self, x: np.ndarray) -> str:
        return self._sentence(self.contributions(x).sum(axis=0), x.mean(axis=0))
