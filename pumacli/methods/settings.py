"""A method's settings: a frozen dataclass whose fields `--set name=value` can change."""

import math
from collections.abc import Mapping
from dataclasses import Field, field, fields, replace
from typing import Any

from pumacli.core.errors import UsageError, closest
from pumacli.core.text import as_text

TRUTH_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def setting(default: Any, help: str, choices: tuple[str, ...] = (), least: float = 0, below: float = math.inf) -> Any:
    return field(default=default, metadata={"help": help, "choices": choices, "least": least, "below": below})


def components_setting() -> Any:
    return setting(48, "principal components that wider tables are reduced to; 0 keeps every column")


def with_changes(settings: Any, changes: Mapping[str, object], method: str) -> Any:
    known = {entry.name: entry for entry in fields(settings)}
    for typed_name, value in changes.items():
        name = typed_name.replace("-", "_")
        if name not in known:
            raise UsageError(
                f'{method} has no setting "{typed_name}".{closest(name, known)} `puad methods {method}` lists them.'
            )
        settings = replace(settings, **{name: _parse(known[name], as_text(value))})
    return settings


def _parse(entry: Field[Any], text: str) -> object:
    kind: Any = type(entry.default)
    least, below = entry.metadata["least"], entry.metadata["below"]
    if kind in (str, bool):
        allowed = TRUTH_WORDS if kind is bool else {choice: choice for choice in entry.metadata["choices"]}
        if "pyod:NAME" in allowed and text.startswith("pyod:"):
            return text
        if text not in allowed:
            raise UsageError(f'{entry.name} cannot be "{text}". Use one of {", ".join(allowed)}.')
        return allowed[text]
    try:
        numbers = [int(part) for part in text.split(",")] if kind is tuple else [kind(text)]
    except ValueError:
        numbers = [math.nan]
    if not all(least <= number < below for number in numbers):
        what = {tuple: "whole numbers", int: "a whole number", float: "a number"}[kind]
        limit = f" and below {below}" if below < math.inf else ""
        raise UsageError(f'{entry.name} cannot be "{text}". Give {what} of at least {least}{limit}.')
    return tuple(numbers) if kind is tuple else numbers[0]
