"""Tags that an export calls by another name than the model does."""

from collections.abc import Iterable

from pumacli.core.errors import UsageError
from pumacli.io.vocabulary import fold


class Renames:
    """Maps names in a file to names in the model, from texts like `FT101=flow`. Of two for a tag, the later counts."""

    def __init__(self, given: Iterable[str]) -> None:
        self.in_model: dict[str, str] = {}
        self.in_file: list[str] = []
        for text in given:
            in_file, _, in_model = (part.strip() for part in text.rpartition("="))
            if not in_file or not in_model:
                raise UsageError(f'--rename "{text}" needs both names. Write it like --rename FT101=flow.')
            self.in_model[fold(in_file)] = in_model
            self.in_file.append(in_file)

    def __call__(self, name: str) -> str:
        return self.in_model.get(fold(name), name)

    def names_in_file(self, sensors: Iterable[str]) -> tuple[str, ...]:
        """Returns every name that a file may have for one of these sensors."""
        sensors = list(sensors)
        wanted = set(map(fold, sensors))
        return tuple(name for name in (*sensors, *self.in_file) if fold(self(name)) in wanted)
