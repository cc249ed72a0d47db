"""Which sensors make a row score high. It asks only for scores, so it serves every method."""

from collections.abc import Callable, Sequence

import numpy as np

from pumacli.features.feature import Feature, Kind

MOST_NAMED, LEAST_SHARE = 3, 0.1
ROWS_AT_ONCE = 4096


class Explainer:
    """`features` describe the columns of the rows that `score` takes."""

    def __init__(self, features: Sequence[Feature], score: Callable[[np.ndarray], np.ndarray]) -> None:
        self.score = score
        self.sensors = list(dict.fromkeys(feature.sensor for feature in features))
        self.belongs = np.array([feature.sensor for feature in features]) == np.array(self.sensors)[:, None]
        self.level = self.belongs & [feature.kind is Kind.LEVEL for feature in features]
        self.spread = self.belongs & [feature.kind is Kind.SPREAD for feature in features]

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """(rows, sensors), from scaled rows, where 0 is a feature's usual value.

        A sensor's part is what the score loses when it alone is usual, plus what it gains when it alone is not.
        """
        parts = np.zeros((len(x), len(self.sensors)))
        usual = self.score(np.zeros((1, x.shape[1])))[0]
        step = max(ROWS_AT_ONCE // len(self.sensors), 1)
        for start in range(0, len(x), step):
            rows = x[start : start + step]
            alone = (rows[:, None] * self.belongs).reshape(-1, x.shape[1])
            without = (rows[:, None] * ~self.belongs).reshape(-1, x.shape[1])
            loss = self.score(rows)[:, None] - self.score(without).reshape(len(rows), -1)
            gain = self.score(alone).reshape(len(rows), -1) - usual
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
