"""What can be asked of `score`."""

from dataclasses import dataclass, field
from pathlib import Path

from pumacli.clock.durations import parse_duration
from pumacli.errors import UsageError
from pumacli.io.options import ReadOptions
from pumacli.windows.marks import Logs

LEVELS = ("instance", "bag", "alert")


@dataclass(frozen=True)
class ScoreOptions:
    """Each field is the command-line flag of the same name. `reader` overrides what the model has stored."""

    level: str = "instance"
    threshold: float | None = None
    bag_threshold: float | None = None
    explain: bool = False
    min_length: str | None = None
    bridge: str | None = None
    announce: str = "end"
    max_age: str | None = None
    state: Path | None = None
    flush: bool = False
    adopt: bool = False
    follow: bool = False
    logs: Logs = field(default_factory=Logs)
    reader: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        for flag, value, allowed in (("--level", self.level, LEVELS), ("--announce", self.announce, ("start", "end"))):
            if value not in allowed:
                raise UsageError(f'{flag} "{value}" is not one of {", ".join(allowed)}.')
        if not all(0 <= threshold <= 1 for threshold in (self.threshold, self.bag_threshold) if threshold is not None):
            raise UsageError("a threshold is a probability. Give one between 0 and 1.")
        if self.adopt and not self.state:
            raise UsageError("--adopt takes over a state file. Name it with --state.")
        for name in ("min_length", "bridge", "max_age"):
            self.duration(name)

    def duration(self, name: str) -> int | None:
        text = getattr(self, name)
        return None if text is None else parse_duration(text, "--" + name.replace("_", "-"))

    @property
    def continues(self) -> bool:
        """Whether more readings may come, so that what is unfinished must be kept."""
        return self.state is not None or self.follow
