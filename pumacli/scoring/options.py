"""What can be asked of `score`."""

from dataclasses import dataclass
from pathlib import Path

from pumacli.core.clock.durations import parse_duration
from pumacli.core.errors import UsageError
from pumacli.core.options import group, option, warn_of_no_effect
from pumacli.io.options import Logs, ReadOptions

LEVELS = ("window", "bag", "alert", "sensor")
SENSITIVITIES = ("low", "normal", "high")


def _level(name: str) -> str:
    """Returns the level's name in the code. People say "window" where columns and JSON say "instance"."""
    if name not in (*LEVELS, "instance"):
        raise UsageError(f'--level "{name}" is not one of {", ".join(LEVELS)}.')
    return "instance" if name == "window" else name


@dataclass(frozen=True)
class ScoreOptions:
    """How to score. `reader` overrides what the model has stored."""

    level: str = option(
        "instance", "A row for each window (default), bag, alert or sensor.", "LEVEL", offers=LEVELS, parse=_level
    )
    threshold: float | None = option(None, "Alert from this probability, at the chosen level.", "P")
    bag_threshold: float | None = option(None, "The same for bag_alert.", "P")
    sensitivity: str = option(
        "normal", "low, normal (default) or high: fewer or more alerts.", "LEVEL", offers=SENSITIVITIES
    )
    explain: bool = option(False, "Say on each row what raised its score, however little.")
    keep: tuple[str, ...] = option((), "Pass these columns of a table on to its scores.", "COLUMNS", commas=True)
    min_length: str | None = option(None, "The shortest alert that counts.", "DURATION")
    bridge: str | None = option(None, "The longest gap within an alert. Default: the model's.", "DURATION")
    announce: str = option("end", "Write an alert's row at its end (default) or start.", "WHEN")
    max_age: str | None = option(None, "Exit with 4 if the newest reading is older.", "DURATION")
    state: Path | None = option(None, "Score only what is new since the last run with this file.", "FILE")
    flush: bool = option(False, "With --state: finish the last window, bag and alert.")
    adopt: bool = option(False, "With --state: take over from the model before retraining.")
    without: tuple[str, ...] = option((), "Go on without these retired sensors.", "SENSORS", commas=True)
    forget: tuple[str, ...] = option((), "Stop waiting for these retired machines.", "MACHINES", commas=True)
    follow: bool = option(False, "Score a pipe or a growing file as each window closes.")
    logs: Logs = group(Logs, without=("healthy",))
    reader: ReadOptions = group(ReadOptions)

    def __post_init__(self) -> None:
        choices = {"announce": ("start", "end"), "sensitivity": SENSITIVITIES}
        for name, allowed in choices.items():
            flag, value = f"--{name}", getattr(self, name)
            if value not in allowed:
                raise UsageError(f'{flag} "{value}" is not one of {", ".join(allowed)}.')
        if not all(0 <= threshold <= 1 for threshold in (self.threshold, self.bag_threshold) if threshold is not None):
            raise UsageError("a threshold is a probability. Give one between 0 and 1.")
        if self.sensitivity != "normal" and self.threshold is not None:
            raise UsageError("--sensitivity and --threshold both set the threshold. Give one of them.")
        if self.adopt and not self.state:
            raise UsageError("--adopt takes over a state file. Name it with --state.")
        for name in ("min_length", "bridge", "max_age"):
            self.duration(name)

    def warn_of_unused(self) -> None:
        self.logs.warn_of_unused()
        if not self.continues:
            warn_of_no_effect(self, ["flush"], "without --state")
        if not self.state and not self.max_age:
            warn_of_no_effect(self, ["forget"], "without --state or --max-age")
        if self.level != "alert":
            warn_of_no_effect(self, ["announce"], "without --level alert")
        if self.level != "instance":
            warn_of_no_effect(self, ["keep"], f"with --level {self.level}")
        if self.level in ("bag", "sensor"):
            warn_of_no_effect(self, ["explain"], f"with --level {self.level}")

    def duration(self, name: str) -> int | None:
        text = getattr(self, name)
        return None if text is None else parse_duration(text, "--" + name.replace("_", "-"))

    @property
    def continues(self) -> bool:
        """Whether more readings may come, so that what is unfinished must be kept."""
        return self.state is not None or self.follow
