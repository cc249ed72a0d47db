"""The rows of `--level alert`, as a table on a terminal."""

from typing import IO

import numpy as np

from pumacli.core.clock.durations import in_words
from pumacli.core.clock.zones import iso_times
from pumacli.core.errors import printable
from pumacli.core.table import Table, concat
from pumacli.core.text import fitted

GIVES_WAY = ("similar", "reason", "id", "ended", "kind", "peak_prob", "sensors")


class AlertList:
    """Stands in for a `TableWriter`. It writes once it has all pieces, since they decide which columns fit."""

    def __init__(self, file: IO[bytes], width: int) -> None:
        self.file, self.width = file, width
        self.pieces: list[Table] = []

    def write(self, alerts: Table) -> None:
        if len(alerts):
            self.pieces.append(alerts)

    def close(self) -> None:
        if self.pieces:
            lines = fitted(_rows(concat(self.pieces)), self.width, GIVES_WAY)
            self.file.write("".join(f"{line}\n" for line in lines).encode())


def _rows(alerts: Table) -> list[tuple[str, ...]]:
    """With a length in place of the end and the count of windows, and without the columns that are empty."""
    start, end = alerts.instants("start"), alerts.instants("end")
    times = iso_times(start, alerts.zone).to_pylist()
    columns = {
        "entity": list(alerts["entity"]) if "entity" in alerts else [],
        "start": [time[:19].replace("T", " ").removesuffix(":00") for time in times],
        "length": [in_words(length) for length in (end - start).tolist()],
        "severity": list(alerts["severity"]),
        "peak_prob": ["" if np.isnan(peak) else f"{peak:.2f}" for peak in alerts["peak_prob"]],
        **{name: list(alerts[name]) for name in ("sensors", "reason", "similar", "kind", "ended", "id")},
    }
    return list(zip(*([name, *map(printable, cells)] for name, cells in columns.items() if any(cells)), strict=True))
