"""How things stand when a run of `score` ends, for its report."""

from dataclasses import dataclass, field, replace

from pumacli.alerts.described import Describer
from pumacli.alerts.episodes import OPEN
from pumacli.core.table import Table, as_times, texts
from pumacli.scoring.resume.memory import Memory
from pumacli.scoring.status.entries import Entry
from pumacli.windows.features.feature import column_name
from pumacli.windows.marks import Marks


@dataclass(frozen=True)
class Ending:
    """`dead_feed` says what is wrong with the feed, and `marks` are the logs. The rest needs a state.

    `entries` are those of `puad status`. `outputs` has the open alerts, named as those that ended are, and the
    readings that the state holds of the machines on which something stands.
    """

    dead_feed: str | None = None
    marks: Marks | None = None
    entries: list[Entry] | None = None
    outputs: dict[str, list[Table]] = field(default_factory=dict)

    def with_state(self, entries: list[Entry], memory: Memory) -> "Ending":
        fleet = any(memory.machines)
        describer, alerts = Describer(memory.alerting, memory.zone), memory.open_alerts
        troubled = dict.fromkeys(entry.entity for entry in entries if entry.stands)
        outputs = {
            "ended": [describer.rows(alerts, fleet).with_columns(ended=texts(OPEN, len(alerts)))],
            "quotes": [describer.quotes(alerts)],
            "readings": [_remembered(memory, entity, fleet) for entity in troubled],
        }
        return replace(self, entries=entries, outputs=outputs)


def _remembered(memory: Memory, entity: str, fleet: bool) -> Table:
    recipe, tail = memory.alerting.model.recipe, memory.machines[entity].tail
    assert recipe is not None
    columns = {"entity": texts(entity, len(tail))} if fleet else {}
    columns |= {"start": as_times(tail.start), "end": as_times(recipe.window_grid.end(tail.start))}
    means = {column_name(sensor, "mean"): own for sensor, own in zip(recipe.sensors, tail["mean"], strict=True)}
    return Table(columns | means, memory.zone)
