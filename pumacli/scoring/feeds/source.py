"""Where the windows that are to be scored come from."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from pumacli.windows.tally import Windows


class WindowSource(Protocol):
    """A `Tally` of readings, or what stands in for one."""

    newest: dict[str, int]

    @property
    def machines(self) -> list[str]: ...
    def open_window(self, entity: str) -> np.ndarray: ...
    def starts(self, entity: str) -> np.ndarray: ...
    def windows(self, entity: str, sensors: Sequence[str], angles: Sequence[str]) -> Iterator[Windows]: ...
