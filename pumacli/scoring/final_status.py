"""How things stand when a run of `score` ends, for its report."""

from dataclasses import dataclass, field, replace

from pumacli.alerts.alert import OPEN
from pumacli.alerts.described import Describer
from pumacli.core.table import Table, as_times, texts
from pumacli.scoring.state import State
from pumacli.scoring.status.rows import StatusRow
from pumacli.windows.features.feature import column_name
from pumacli.windows.marks import Marks
from pumacli.windows.recipe import Recipe


@dataclass(frozen=True)
class FinalStatus:
    """`dead_feed` says what is wrong with the feed, and `marks` are the logs. The rest needs a state.

    `rows` are those of `puad status`. `outputs` has the open alerts, named as those that ended are, and the
    readings that the state holds of the machines on which something stands.
    """

    dead_feed: str | None = None
    marks: Marks | None = None
    rows: list[StatusRow] | None = None
    outputs: dict[str, list[Table]] = field(default_factory=dict)
    data_id: str = ""

    def with_state(self, rows: list[StatusRow], state: State, describer: Describer) -> "FinalStatus":
        """Returns a copy with the `rows` of `puad status`, and with what the state holds."""
        troubled = dict.fromkeys(row.entity for row in rows if row.stands)
        alerts, recipe = state.open_alerts, describer.model and describer.model.recipe
        assert recipe
        outputs = {
            "ended": [describer.rows(alerts, state.is_fleet).with_columns(ended=texts(OPEN, len(alerts)))],
            "quotes": [describer.quotes(alerts)],
            "readings": [_remembered(state, entity, recipe) for entity in troubled],
        }
        return replace(self, rows=rows, outputs=outputs, data_id=state.data_id)


def _remembered(state: State, entity: str, recipe: Recipe) -> Table:
    """Returns the means of the windows that the state holds of a machine."""
    windows = state.machines[entity].windows
    columns = {"entity": texts(entity, len(windows))} if state.is_fleet else {}
    columns |= {"start": as_times(windows.start), "end": as_times(recipe.window_grid.end(windows.start))}
    means = {column_name(sensor, "mean"): own for sensor, own in zip(recipe.sensors, windows["mean"], strict=True)}
    return Table(columns | means, state.zone)
