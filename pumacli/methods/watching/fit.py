"""A method that judges single windows, joined with monitors on the views."""

from dataclasses import replace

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


def with_views(task: Task, series: Series, novelty: Member, learned: Member | None = None) -> Fit:
    """`learned` is a blend that has learned from the flags. Without one, the flags only say what is not normal."""
    views, channels = fit_views(task, series)
    width = task.bags.x.shape[1]
    panel = Panel(views, channels, first_column=width)

    def beside_views(member: Member, share: float) -> Member:
        member = replace(member, scorer=FirstColumns(member.scorer, width))
        return blend(task, [member, panel.member(panel.everyone(1))], np.array([share, 1 - share]))

    def as_fit(member: Member, always_alerts: tuple[float, float]) -> Fit:
        return Fit(
            Detector(member.scorer),
            member.scores(task),
            lookback=views,
            guard=_guard(task, panel, *always_alerts),
            deviations=channels.reshape(-1, channels.shape[-1]).T,
        )

    without_flags = as_fit(_without_flags(task, series, panel, beside_views(novelty, NOVELTY_SHARE)), PLAIN)
    if learned is None:
        return without_flags
    choice = choose(task, panel, beside_views(learned, LEARNED_SHARE), series.watched)
    return replace(
        as_fit(choice.member, GROSS),
        baseline=without_flags,
        learned=choice.summary,
        details={"monitors": choice.weights},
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
