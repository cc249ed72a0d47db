"""When a model is first trained, and when it is updated. `run` and a backtest both go by this."""

from dataclasses import dataclass

from pumacli.core.clock.durations import parse_duration
from pumacli.core.options import option

# Two weeks hold each day of the week twice.
MIN_HISTORY, RETRAIN = "14d", "28d"


@dataclass(frozen=True)
class Schedule:
    min_history: str | None = option(None, "How much history the first model waits for. Default: 14d.", "DURATION")
    retrain: str | None = option(None, "The time between updates. Default: 28d.", "DURATION")

    def __post_init__(self) -> None:
        _ = self.first_wait, self.period  # so that a slip is refused at once

    @property
    def first_wait(self) -> int:
        return parse_duration(self.min_history or MIN_HISTORY, "--min-history")

    @property
    def period(self) -> int:
        return parse_duration(self.retrain or RETRAIN, "--retrain")
