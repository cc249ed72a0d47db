"""A method that judges single windows, joined with monitors on the views."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pumacli.methods.shared.members import Member, blend, on_tail_scales
from pumacli.methods.task import Fit, Guard, Series, Task
from pumacli.methods.watching.choice import choose
from pumacli.methods.watching.fit_views import fit_views
from pumacli.methods.watching.monitors import Panel
from pumacli.methods.watching.usual import quantile
from pumacli.model.scorers.combined import Either, FirstColumns, either
from pumacli.model.scorers.detector import Detector

# The weight of the method for single windows, beside that of the views of single windows.
NOVELTY_SHARE, LEARNED_SHARE = 0.25, 0.6
LASTING_SHARE = 0.2  # without flags: the weight of averages, beside that of single windows
# What always alerts, as (standard deviations of a view, share of the sensor's own spread). Sensors that track each
# other closely can be 15 deviations out and hardly differ. Without flags to say what matters, less is enough.
GROSS, PLAIN = (15, 0.5), (7, 0.0)
GROSS_FACTORS = (2, 10)  # times what one unflagged window in 1,000 reaches; the wilder the sensor, the more


@dataclass(frozen=True)
class Watching:
    """A task with its views. `novelty` judges single windows by their features, and needs no flags."""

    task: Task
    series: Series
    panel: Panel
    novelty: Member

    @classmethod
    def of(cls, task: Task, novelty: Member) -> "Watching":
        assert task.series is not None
        views, channels = fit_views(task, task.series)
        return cls(task, task.series, Panel(views, channels, first_column=task.bags.x.shape[1]), novelty)

    def on_features(self, member: Member) -> Member:
        """For a member that was fitted before there were views."""
        return replace(member, scorer=FirstColumns(member.scorer, self.panel.first_column))

    @cached_property
    def without_flags(self) -> Member:
        return _without_flags(self.task, self.series, self.panel, self._beside_views(self.novelty, NOVELTY_SHARE))

    def fit_without_flags(self) -> Fit:
        """The flags only say what is not normal."""
        return self._as_fit(self.without_flags, PLAIN)

    def fit_with_flags(self, member: Member) -> Fit:
        return replace(self._as_fit(member, GROSS), baseline=self.fit_without_flags())

    def fit_by_choice(self, learned: Member) -> Fit:
        """The flags choose among the monitors and `learned`, which judges single windows by their features."""
        choice = choose(self.task, self.panel, self._beside_views(learned, LEARNED_SHARE), self.series.watched)
        return replace(self.fit_with_flags(choice.member), learned=choice.summary, details={"monitors": choice.weights})

    def _beside_views(self, member: Member, share: float) -> Member:
        members = [self.on_features(member), self.panel.member(self.panel.everyone(1))]
        return blend(self.task, members, np.array([share, 1 - share]))

    def _as_fit(self, member: Member, always_alerts: tuple[float, float]) -> Fit:
        channels = self.panel.channels
        return Fit(
            Detector(member.scorer),
            member.scores(self.task),
            lookback=self.panel.views,
            guard=_guard(self.task, self.panel, *always_alerts),
            deviations=channels.reshape(-1, channels.shape[-1]).T,
        )


def _without_flags(task: Task, series: Series, panel: Panel, sudden: Member) -> Member:
    """High for a sudden fault or a lasting one on any sensor. What `--watch` names counts for three times as much."""
    lengths = panel.lengths[1:3]
    lasting = blend(task, [panel.member(panel.everyone(length)) for length in lengths], np.ones(len(lengths)))
    members, weights = [sudden, replace(lasting, run_length=lengths[0])], np.array([1 - LASTING_SHARE, LASTING_SHARE])
    scales, held_out = on_tail_scales(task, members)
    scorer = Either([member.scorer for member in members], scales, weights)
    anything = Member(scorer, either(held_out, weights), is_unbroken=True)
    if not series.watched:
        return anything
    watched = [panel.member(panel.of_names(series.watched, length)) for length in panel.lengths[:3]]
    return blend(task, [anything, *watched], np.ones(1 + len(watched)))


def _guard(task: Task, panel: Panel, least_deviations: float, least_share: float) -> Guard:
    """What lies so far beyond anything in training that it alerts, whatever was flagged."""
    views, sensors = panel.views, len(panel.views.sensors)
    columns, limits = [], []
    for number, (view, length) in enumerate(views.channels):
        if view not in ("recent", "hour", "jitter", "swing") or length > views.bag:
            continue
        sizes = np.abs(panel.channels[number][:, task.ordinary_rows])
        rare = quantile(sizes, 0.999)
        limit = rare * np.clip((rare / np.maximum(quantile(sizes, 0.99), 1e-3)) ** 2, *GROSS_FACTORS)
        if usual := {"recent": views.recent, "hour": views.hour}.get(view):
            one_deviation = np.median(usual.spread[:-1], axis=0)[views.judged] * views.average_spread[number]
            limit = np.maximum(limit, least_share / one_deviation)
        columns.append(panel.first_column + number * sensors + np.arange(sensors))
        limits.append(np.maximum(limit, least_deviations))
    return Guard(np.concatenate(columns), np.concatenate(limits))
