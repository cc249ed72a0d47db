"""A method that judges single windows, joined with monitors on the views."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pumacli.expected.series import Series, TrainingRows
from pumacli.expected.views.views import fit_views
from pumacli.methods.monitors.choice import Choice, choose
from pumacli.methods.monitors.guard import GROSS, PLAIN, fit_guard
from pumacli.methods.monitors.panel import Panel
from pumacli.methods.shared.members import Member, blend, on_tail_scales
from pumacli.methods.task import Fit, Task
from pumacli.model.scorers.combined import Either, FirstColumns, either
from pumacli.model.scorers.detector import Detector

NOVELTY_SHARE = 0.25  # the weight of the features of single windows, beside that of their views
LASTING_SHARE = 0.2  # without flags: the weight of averages, beside that of single windows


@dataclass(frozen=True)
class Monitoring:
    """A task with its views. `novelty` judges single windows by their features, and needs no flags."""

    task: Task
    series: Series
    panel: Panel
    novelty: Member

    @classmethod
    def of(cls, task: Task, novelty: Member) -> "Monitoring":
        assert task.series is not None
        rows = TrainingRows(~task.flagged_rows, task.ordinary_rows, task.fold[task.bags.row_bag])
        views, channels = fit_views(task.series, rows)
        return cls(task, task.series, Panel(views, channels, first_column=task.bags.x.shape[1]), novelty)

    def on_features(self, member: Member) -> Member:
        """For a member that was fitted before there were views."""
        return replace(member, scorer=FirstColumns(member.scorer, self.panel.first_column))

    @cached_property
    def without_flags(self) -> Member:
        return _without_flags(self.task, self.series, self.panel, self._sudden)

    def fit_without_flags(self) -> Fit:
        """The flags only say what is not normal."""
        return self._as_fit(self.without_flags, PLAIN)

    def fit_with_flags(self, member: Member) -> Fit:
        always_alerts = GROSS if self.task.flagged.any() else PLAIN
        return replace(self._as_fit(member, always_alerts), baseline=self.fit_without_flags())

    def choice(self) -> Choice:
        """Without a log to say how long faults last, the monitors compete with all of the score that needs none."""
        general = self._sudden if self.task.logged.any() else self.without_flags
        return choose(self.task, self.panel, general, self.series.watched)

    @cached_property
    def _sudden(self) -> Member:
        members = [self.on_features(self.novelty), self.panel.member(self.panel.everyone(1))]
        return blend(self.task, members, np.array([NOVELTY_SHARE, 1 - NOVELTY_SHARE]))

    def _as_fit(self, member: Member, always_alerts: tuple[float, float]) -> Fit:
        channels = self.panel.channels
        return Fit(
            Detector(member.scorer),
            member.scores(self.task),
            views=self.panel.views,
            guard=fit_guard(self.task, self.panel, *always_alerts),
            deviations=channels.reshape(-1, channels.shape[-1]).T,
        )


def _without_flags(task: Task, series: Series, panel: Panel, sudden: Member) -> Member:
    """High for a sudden fault or a lasting one on any sensor. What `--watch` names counts for three times as much."""
    lengths = panel.lengths[1:3]
    lasting = blend(task, [panel.member(panel.everyone(length)) for length in lengths], np.ones(len(lengths)))
    members, weights = [sudden, replace(lasting, run_length=lengths[0])], np.array([1 - LASTING_SHARE, LASTING_SHARE])
    scales, held_out = on_tail_scales(task, members)
    scorer = Either([member.scorer for member in members], scales, weights)
    anything = Member(scorer, either(held_out, weights), has_steep_tail=True)
    if not series.watched:
        return anything
    watched = [panel.member(panel.of_names(series.watched, length)) for length in panel.lengths[:3]]
    return blend(task, [anything, *watched], np.ones(1 + len(watched)))
