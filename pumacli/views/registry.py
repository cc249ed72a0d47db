"""Every view. A new model takes each that its history can teach, and a stored one keeps its own."""

from pkgutil import resolve_name

from pumacli.views.view import View

VIEWS = [
    "pumacli.views.residual:Residual",
    "pumacli.views.recent:Recent",
    "pumacli.views.hour:Hour",
    "pumacli.views.jitter:Jitter",
    "pumacli.views.swing:Swing",
    "pumacli.views.stuck:Stuck",
    "pumacli.views.fixed:FixedLevel",
    "pumacli.views.fixed:FixedSpread",
]


def view_classes() -> list[type[View]]:
    return [resolve_name(path) for path in VIEWS]
