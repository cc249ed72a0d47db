"""Every view. A new model takes each that its history can teach, and a stored one keeps its own."""

from pkgutil import resolve_name

from pumacli.expected.views.view import View

VIEWS = [
    "pumacli.expected.views.residual:Residual",
    "pumacli.expected.views.recent:Recent",
    "pumacli.expected.views.hour:Hour",
    "pumacli.expected.views.jitter:Jitter",
    "pumacli.expected.views.swing:Swing",
    "pumacli.expected.views.stuck:Stuck",
    "pumacli.expected.views.fixed:FixedLevel",
    "pumacli.expected.views.fixed:FixedSpread",
]


def view_classes() -> list[type[View]]:
    return [resolve_name(path) for path in VIEWS]
