"""Format numbers, and the steps that bring an older file up to date."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pumacli.core.errors import PuadError

# Edits a file's parsed JSON in place, from one format to the next.
Upgrade = Callable[[dict[str, Any]], None]


@dataclass
class Format:
    """One kind of stored file. `upgrades[0]` turns format 1 into format 2, and so on. `remedy` is for a bad file."""

    kind: str
    remedy: str
    upgrades: Sequence[Upgrade]

    @property
    def number(self) -> int:
        """The format that this release writes."""
        return len(self.upgrades) + 1

    def check_number(self, number: object, name: str) -> int:
        if not isinstance(number, int) or number < 1:
            raise ValueError(f"there is no format {number}")
        if number > self.number:
            raise PuadError(f"{name} comes from a newer puad (format {number}). Upgrade puad to read it.")
        return number

    def upgrade(self, content: dict[str, Any], number: int) -> None:
        for step in self.upgrades[number - 1 :]:
            step(content)
