"""A method's settings: a frozen dataclass whose fields `--set name=value` can change."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pumacli.core.errors import UsageError, closest
from pumacli.core.options import option, options_of
from pumacli.core.text import as_text


def setting(default: Any, help: str, choices: tuple[str, ...] = (), least: float = 0, below: float = math.inf) -> Any:
    return option(default, help, choices=choices, least=least, below=below)


def components_setting() -> Any:
    return setting(48, "principal components that wider tables are reduced to; 0 keeps every column")


def with_changes(settings: Any, changes: Mapping[str, object], method: str) -> Any:
    """Returns the settings with these changes. Raises if the method lacks one, or its value is not allowed."""
    cls: type = type(settings)
    known = options_of(cls)
    for typed_name, value in changes.items():
        name = typed_name.replace("-", "_")
        if name not in known:
            raise UsageError(
                f'{method} has no setting "{typed_name}".{closest(name, known)} `puad methods {method}` lists them.'
            )
        settings = replace(settings, **{name: known[name].setting_of(as_text(value))})
    return settings
