"""What `train` can be asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pumacli.errors import UsageError
from pumacli.methods.registry import DEFAULT_METHOD, find_method
from pumacli.methods.settings import with_changes
from pumacli.training.priors import check_prior


@dataclass(frozen=True)
class TrainOptions:
    method: str = DEFAULT_METHOD
    preset: str | None = None
    prior: float | None = None
    seed: int = 0
    device: str = "auto"
    alerts_per_week: float | None = None
    settings: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        find_method(self.method)
        if self.preset not in (None, "paper"):
            raise UsageError(f'--preset "{self.preset}" is unknown. The only preset is paper.')
        check_prior(self.prior)
        if self.alerts_per_week is not None and not self.alerts_per_week > 0:
            raise UsageError("--alerts-per-week must be above 0.")
        if self.seed < 0:
            raise UsageError("--seed cannot be negative.")

    @property
    def as_in_paper(self) -> bool:
        return self.preset == "paper"

    def settings_for(self, method: str) -> Any:
        """That method's `Settings`: its defaults or its paper's, with the changes asked for."""
        module = find_method(method).load()
        if self.as_in_paper and module.PAPER is None:
            raise UsageError(f"{method} comes from no paper. Leave out --preset, or choose a --method such as puma.")
        return with_changes(module.PAPER if self.as_in_paper else module.Settings(), self.settings, method)
