"""What a model says of its own training. The field names are those of the file, and of `puad info --json`."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from pumacli.core.errors import counted

NOTICEABLE = 0.01
CHANCE_DEVIATION = 12**-0.5  # of one episode's rank, which by chance is uniform
FEWEST_TO_TELL = 3
USEFUL, UNTESTED, AT_CHANCE = "useful", "untested", "at chance"


class OperatingPoint(Struct, frozen=True, forbid_unknown_fields=True):
    """What one sensitivity gave on held-out data."""

    found: int
    alert_share: float
    alerts_per_week: float | None


class Verdict(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How the model did on data that it had not seen. Without flagged `episodes`, only its alert rate is known.

    `rank` is the share of unflagged bags that flagged ones outscored, and `unflagged_share` the share that alerted.
    `rank_if_learned` is there if what the flags taught did not rank them, and was therefore left out.
    `logged_share` is the share of faults that the threshold takes the log to hold.
    `confirmed` and `dismissed` count the answers, which take no part in the figures above. `doubted` is the monitor
    that the latter speak most against.
    """

    episodes: int
    unit: str
    alert_share: float
    alerts_per_week: float | None
    found: int | None = None
    rank: float | None = None
    rank_without_flags: float | None = None
    beats_chance: bool | None = None
    unflagged_share: float | None = None
    rank_if_learned: float | None = None
    learned: str | None = None
    sensitivities: dict[str, OperatingPoint] | None = None
    logged_share: float | None = None
    confirmed: int = 0
    dismissed: int = 0
    doubted: str | None = None

    @property
    def _margin(self) -> float:
        """The least difference in rank that means something. With few episodes, luck makes large ones."""
        return NOTICEABLE + CHANCE_DEVIATION / 2 / self.episodes**0.5

    @property
    def is_at_chance(self) -> bool:
        """Whether there were enough episodes to show that it beats chance, and they did not."""
        return self.episodes >= FEWEST_TO_TELL and not self.beats_chance

    @property
    def word(self) -> str:
        if self.is_at_chance:
            return AT_CHANCE
        return USEFUL if self.beats_chance else UNTESTED

    @property
    def flags_show_nothing(self) -> bool:
        """Whether flagged bags ranked about as chance would have it, with learning from the flags and without."""
        return self.is_at_chance and max(self.rank or 0, self.rank_without_flags or 0) < 0.5 + self._margin

    @property
    def flags_did_not_help(self) -> bool:
        """Whether learning from the flags ranked held-out episodes clearly lower, or left them at chance."""
        if self.rank is None or self.rank_without_flags is None:
            return False
        return self.flags_show_nothing or self.rank < self.rank_without_flags - self._margin

    def _ranking(self, rank: float) -> str:
        if self.rank_if_learned is not None:
            return (
                f"The flags did not help: flagged bags outranked {self.rank_if_learned:.0%} of the others, against "
                f"{rank:.0%} without learning from them. So the model does not lean on them."
            )
        ranked = f"flagged bags outranked {rank:.0%} of the others"
        if self.rank_without_flags is None:
            return f"The {ranked}; chance gives 50%."
        if self.flags_did_not_help:
            effect = "did not help"
        else:
            effect = "helped" if self.beats_chance and rank > self.rank_without_flags + NOTICEABLE else "changed little"
        if effect == "helped" and self.episodes < FEWEST_TO_TELL:
            effect = "may have helped, but are too few to tell"
        return f"The flags {effect}: {ranked}, against {self.rank_without_flags:.0%} without learning from them."

    def sentences(self) -> list[str]:
        rate = f"alerting on {self.alert_share:.1%} of {self.unit}s"
        if self.alerts_per_week is not None:
            rate += f" (about {self.alerts_per_week:,.1f} alerts a week for each machine)"
        if self.rank is None:
            lack = (
                "Answers to its own questions and alerts are no test"
                if self.confirmed
                else "No flagged episode was held out"
            )
            tested = [f"{lack}, so the model is untested. On held-out data it was {rate}."]
        else:
            found = f"Held out, it found {self.found} of {counted(self.episodes, 'flagged episode')}, {rate}."
            tested = [found, self._ranking(self.rank)]
        return [*tested, *self._what_it_learned()]

    def _what_it_learned(self) -> Iterator[str]:
        if answers := self.confirmed + self.dismissed:
            stretches = counted(answers, "answered stretch", "answered stretches")
            yield f"It learned from {stretches}: {self.confirmed:,} yes and {self.dismissed:,} no."
        if self.learned:
            yield f"It watches chiefly: {self.learned}."
        if self.doubted:
            yield f"The answers speak most against: {self.doubted}."

    def warning(self) -> str | None:
        if not self.episodes or self.beats_chance:
            return None
        if self.episodes < FEWEST_TO_TELL and (self.rank or 0) > 0.5:
            return (
                f"{counted(self.episodes, 'flagged episode')} cannot show that this model is better than chance. "
                "Flag more faults, and train again."
            )
        luck = ""
        if self.found and self.unflagged_share is not None:
            luck = (
                f"It found {self.found}, but {self.unflagged_share:.0%} of unflagged bags alert too, "
                "and the flagged ones as a whole rank hardly above them. "
            )
        return (
            f"on held-out flags this model is no better than chance. {luck}"
            "Check that the log's times are right, that these sensors can show those faults, "
            "and try --lead or a longer --bag."
        )


class StoredOptions(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The options that `train` was given, for an update to take over.

    `method` is there if another one stood in for it. `retired` has the sensors that updates have left out.
    """

    method: str | None = None
    alerts_per_week: float | None = None
    logged_share: float | None = None
    watch: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    recalibrated: tuple[str, ...] = ()
    tolerance: tuple[str, ...] = ()
    limit: tuple[str, ...] = ()
    retired: tuple[str, ...] = ()


class Mark(Struct, frozen=True, array_like=True):
    """A stretch that was logged, answered with yes, or marked healthy. Its times are instants."""

    entity: str
    start: int
    end: int
    kind: Literal["logged", "yes", "healthy"]


class KeptOut(Struct, frozen=True, array_like=True):
    """A finding that stood unanswered when an update was trained, which learned nothing from the instant `since`."""

    entity: str
    sensor: str
    since: int


class SetAside(Struct, frozen=True):
    """An unflagged stretch that taught nothing of what is normal, with the `sensor` that was furthest out in it."""

    entity: str
    start: str
    end: str
    sensor: str
    windows: int

    def __str__(self) -> str:
        return f"{self.start} to {self.end}{f' on {self.entity}' if self.entity else ''} ({self.sensor})"


class TrainingRecord(Struct, frozen=True, forbid_unknown_fields=True):
    """`readings` is how many a window usually held, from few to many. `settings` and `details` are the method's own.

    `options` has the further ones that `train` was given, for an update to take over. By the latest `marks`, an
    update tells whether it was given them again. `set_aside` has the longest stretches first. By `data_id`, a page
    knows whose marks it keeps.
    """

    puad: str
    method: str
    preset: str | None
    settings: dict[str, Any]
    seed: int
    period: str | None
    readings: tuple[int, int] | None
    instances: int
    bags: int
    flagged_bags: int
    episodes: int
    prior: float
    prior_source: str
    bag_prior: float
    verdict: Verdict
    details: dict[str, Any]
    healthy_windows: int = 0
    options: StoredOptions = StoredOptions()
    marks: tuple[Mark, ...] = ()
    set_aside: tuple[SetAside, ...] = ()
    standing: tuple[KeptOut, ...] = ()
    data_id: str = ""

    @property
    def unit(self) -> str:
        """What a person calls one of its `instances`."""
        return "window" if self.period else "row"
