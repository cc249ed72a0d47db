"""What a cross-validation can be asked for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pumacli.core.errors import UsageError
from pumacli.core.options import group, option
from pumacli.methods.registry import DEFAULT_METHOD, METHODS, PYOD_PREFIX, find_method
from pumacli.training.options import TrainOptions, setting_names


def _parse_shares(given: Iterable[str | float]) -> tuple[float, ...]:
    shares = []
    for share in given:
        try:
            shares.append(float(share) if isinstance(share, str) else share)
        except ValueError:
            raise UsageError(f'--label-frequency "{share}" is not a share. Write it like 0.1,0.5.') from None
    return tuple(shares)


@dataclass(frozen=True)
class ComparisonPlan:
    """Which methods to compare, on which splits, and how to train them."""

    methods: tuple[str, ...] = option(
        (DEFAULT_METHOD,),
        "Cross-validate or replay these methods, like auto,puma,pyod:KNN.",
        "NAMES",
        spellings=("--method",),
        offers=METHODS,
        commas=True,
    )
    folds: int = option(4, "Default: 4.", "N")
    split: str = option("auto", "time, stratified or machine. Default: time for a series.", "HOW")
    label_frequency: Sequence[float] = option(
        (), "Train on only these shares of the faults, like 0.1,0.5.", "SHARES", commas=True, parse=_parse_shares
    )
    options: TrainOptions = group(TrainOptions, without=("method", "recalibrated"))
    estimators: Mapping[str, Any] = field(default_factory=dict)  # for those of `methods` that the caller supplies

    def __post_init__(self) -> None:
        if not self.methods:
            raise UsageError("--method names no method. Write it like auto,puma.")
        for method in self.methods:
            if not self._is_rival(method):
                find_method(method)
        known = setting_names(*self.methods)
        asked = [name.replace("-", "_") for name in self.options.settings]
        if self.options.occ:
            asked.append("occ")
        if unknown := [name for name in asked if name not in known]:
            raise UsageError(f'none of these methods has a setting "{unknown[0]}". `puad methods NAME` lists them.')
        if not all(0 < share <= 1 for share in self.label_frequency):
            raise UsageError("--label-frequency takes shares above 0, up to 1.")

    def with_methods(self, methods: Mapping[str, Any]) -> "ComparisonPlan":
        """Returns the plan for these methods. Each is one of ours under its own name, or an estimator."""
        estimators = {name: method for name, method in methods.items() if not isinstance(method, str)}
        return replace(self, methods=tuple(methods), estimators=estimators)

    def _is_rival(self, method: str) -> bool:
        return method in self.estimators or method.lower().startswith(PYOD_PREFIX)

    def options_for(self, method: str) -> TrainOptions:
        """Returns one method's options: the settings that it has, and the preset if it comes from a paper."""
        if self._is_rival(method):
            from pumacli.methods.external import ExternalMethod  # --help imports no scikit-learn

            rival = ExternalMethod.of(self.estimators.get(method, method))
            return replace(self.options, method=method, rival=rival, settings={}, preset=None, occ=None)
        own = setting_names(method)
        settings = {name: value for name, value in self.options.settings.items() if name.replace("-", "_") in own}
        preset = self.options.preset if find_method(method).is_published else None
        occ = self.options.occ if "occ" in own else None
        return replace(self.options, method=method, settings=settings, preset=preset, occ=occ)
