"""What `train` can be asked for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

from pumacli.core.errors import PuadError, UsageError
from pumacli.core.options import option
from pumacli.methods.registry import DEFAULT_METHOD, METHODS, Method, find_method
from pumacli.methods.settings import with_changes

prior_option = partial(option, None, "The share of windows that are faulty. Default: estimated.", "P", percent=True)


def check_prior(prior: float | None) -> None:
    if prior is not None and not 0 < prior < 1:
        raise PuadError(f"--prior {prior:g} is impossible: it is a share of the windows. Give one between 0 and 1.")


def setting_names(*methods: str) -> set[str]:
    """Returns the names of these methods' settings. A name that is none of our methods has none."""
    return {entry.name for method in methods if method in METHODS for entry in fields(METHODS[method].load().DEFAULTS)}


def _parse_settings(given: Iterable[str | Mapping[str, object]]) -> dict[str, object]:
    """One mapping, from assignments like `pooling=max` and from other mappings. The last value wins."""
    settings: dict[str, object] = {}
    for part in given:
        if isinstance(part, Mapping):
            settings.update(part)
        elif "=" in part:
            name, _, value = part.partition("=")
            settings[name.strip()] = value.strip()
        else:
            raise UsageError(f'--set "{part}" gives no value. Write it like --set pooling=max.')
    return settings


@dataclass(frozen=True)
class TrainOptions:
    method: str = option(DEFAULT_METHOD, "`puad methods` lists them. Default: auto.", "NAME", offers=METHODS)
    preset: str | None = option(None, "paper: the published settings, with no calibration.", "NAME")
    prior: float | None = prior_option()
    seed: int = option(0, "The same seed gives the same model. Default: 0.", "N")
    device: str = option("auto", "auto, cpu, cuda or mps. Default: auto.", "NAME")
    alerts_per_week: float | None = option(None, "Set the threshold by this rate, for each machine.", "N")
    logged_share: float | None = option(
        None, "The share of faults that the log holds. Default: estimated.", "P", percent=True
    )
    watch: tuple[str, ...] = option((), 'Sensors known to matter, like "bearing*:high,flow".', "NAMES", commas=True)
    context: tuple[str, ...] = option((), "Sensors that explain the others, and never alert.", "NAMES", commas=True)
    tolerance: tuple[str, ...] = option(
        (), 'A smaller departure from the expected is no matter, like "temp=3,flow=5%".', "SENSOR=SIZE", commas=True
    )
    limit: tuple[str, ...] = option((), 'An engineering limit that always alerts, like "temp>85".', "RULE")
    recalibrated: tuple[str, ...] = option(
        (), "A sensor with a new normal from then on. In a fleet, add @MACHINE.", "SENSOR=DATE", commas=True
    )
    settings: Mapping[str, object] = option(
        {},
        "Change a setting; `puad methods NAME` lists them.",
        "NAME=VALUE",
        spellings=("--set",),
        parse=_parse_settings,
    )
    occ: str | None = option(None, "For vae-pu-occ: ecod, a3, iforest (default), ocsvm or pyod:NAME.", "NAME")
    stands_in_for: str | None = None  # the method that was asked for, where it lacks flags
    rival: Method | None = None  # an outside estimator, which `method` then only names
    retired: tuple[str, ...] = ()  # sensors that updates have left out, and that options may still name
    unanswered_alerts: int = 0  # whose time an update has taken out of the table

    def __post_init__(self) -> None:
        if self.rival is None:
            find_method(self.method)
        if self.preset not in (None, "paper"):
            raise UsageError(f'--preset "{self.preset}" is unknown. The only preset is paper.')
        check_prior(self.prior)
        if self.alerts_per_week is not None and not self.alerts_per_week > 0:
            raise UsageError("--alerts-per-week must be above 0.")
        if self.logged_share is not None and not 0 < self.logged_share <= 1:
            raise UsageError(
                f"--logged-share {self.logged_share:g} is no share. Give one like 0.3 or 30%, or 1 for a whole log."
            )
        if self.seed < 0:
            raise UsageError("--seed cannot be negative.")

    @property
    def as_in_paper(self) -> bool:
        return self.preset == "paper"

    @property
    def chosen(self) -> Method:
        return self.rival or find_method(self.method)

    def method_settings(self) -> Any:
        """The method's settings: its defaults or its paper's, with the changes asked for."""
        if self.as_in_paper and not self.chosen.is_published:
            raise UsageError(
                f"{self.method} comes from no paper. Leave out --preset, or choose a --method such as puma."
            )
        module = self.chosen.load()
        changes = {**self.settings, "occ": self.occ} if self.occ else self.settings
        return with_changes((self.as_in_paper and module.PAPER) or module.DEFAULTS, changes, self.method)
