"""The parts of `auto` that `benchmarks.variants` can turn off, each as a patch that is applied while it measures."""

from contextlib import contextmanager
from functools import partial
from pkgutil import resolve_name
from unittest.mock import patch


@contextmanager
def silenced(*names):
    views = resolve_name("pumacli.expected.views.views:Views")
    fill = views.fill

    def unless_named(self, channels, view, *arguments):
        fill(self, channels, view, *arguments)
        channels *= view.name not in names

    with patch.object(views, "fill", unless_named):
        yield


def without_member(name):
    priors = resolve_name("pumacli.methods.auto.blend:SERIES_PRIOR")
    return patch.dict(priors, {name: priors[name] / 1000})


VIEWS = ("residual", "recent", "hour", "jitter", "swing", "stuck")
MEMBERS = ("monitors", "culprit trees", "fixed trees", "discriminant")
PARTS = {
    **{f"no-{name}-view": partial(silenced, name) for name in VIEWS},
    "no-fixed-views": partial(silenced, "level", "spread"),
    **{f"no-{name.replace(' ', '-')}": partial(without_member, name) for name in MEMBERS},
    "no-weighing": partial(patch, "pumacli.methods.monitors.weighing.TRUST_IN_MEMBERS", 0),
    "no-going-without-flags": partial(patch, "pumacli.model.record.Verdict.flags_show_nothing", False),
    "no-turnover": partial(patch, "pumacli.core.timeline.Timeline.has_turnover", False),
    "no-habits": partial(patch, "pumacli.expected.sensors.preprocessor.fit_habits", lambda *_: []),
    "no-record-loads": partial(patch, "pumacli.expected.views.basis.fit_loads", lambda *_: []),
    "no-bounds": partial(patch, "pumacli.training.core.fit_bounds", lambda *_: (None, None)),
    "no-screening": partial(patch, "pumacli.expected.screening.MOST_SET_ASIDE", 0),
    "no-dropouts": partial(patch, "pumacli.expected.sensors.preprocessor.fit_dropouts", lambda *_: []),
    "no-modes": partial(patch, "pumacli.expected.views.basis.fit_modes", lambda *_: None),
    "no-doubt": partial(patch, "pumacli.training.calibrate.DOUBT", 0),
}
