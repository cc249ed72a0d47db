"""How an option is declared: as a dataclass field, from which the command line's and Python's are both derived.

`puad --help` imports every dataclass of options, so their modules import neither NumPy nor Arrow.
"""

import csv
import io
import math
import os
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from datetime import timedelta, tzinfo
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from pumacli.core.errors import UsageError
from pumacli.core.log import log

T = TypeVar("T")
NUMBER_KINDS: dict[type, type] = {int: Integral, float: Real}
NUMBER_WORDS = {int: "a whole number", float: "a number", tuple: "whole numbers"}
TRUTH_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Option:
    """One option, or a method's setting. Its field supplies `annotation`, and `name` unless that is given."""

    default: Any
    help: str
    metavar: str | None = None
    name: str = ""  # the keyword in Python, and with dashes the command line's
    spellings: tuple[str, ...] = ()  # where the command line spells it otherwise
    offers: Collection[str] = ()  # what the shell completes
    commas: bool = False  # whether one text may hold several values
    percent: bool = False  # whether 50% may stand for 0.5
    least: float | None = None  # on the command line, and for a method's setting
    below: float = math.inf  # for a method's setting
    choices: tuple[str, ...] = ()  # for a method's setting that is a text
    is_secret: bool = False  # and so never shown again
    parse: Callable[[Any], Any] | None = None  # the last step from what was given to the field's value
    annotation: Any = None

    @property
    def kind(self) -> type:
        """The type without its `| None`. Whatever holds several values is a `list`."""
        kind = get_args(self.annotation)[0] if isinstance(self.annotation, UnionType) else self.annotation
        return list if get_origin(kind) in (tuple, Sequence, Mapping) else kind

    @property
    def spelling(self) -> str:
        return self.spellings[0] if self.spellings else "--" + self.name.replace("_", "-")

    def value_of(self, given: Any) -> Any:
        """The field's value, for what was typed or passed."""
        value = given
        if any("\0" in str(item) for item in as_list(given) if isinstance(item, str | os.PathLike)):
            raise UsageError(f"{self.name} holds a NUL character, which no name or path can. Remove it.")
        if self.kind is list:
            items = split_names([given]) if self.commas and isinstance(given, str) else as_list(given)
            value = tuple(map(_as_text, items) if get_args(self.annotation) == (str, ...) else items)
        elif self.kind in (str, Path):
            if not isinstance(given, str | Real | timedelta | tzinfo | os.PathLike):
                raise UsageError(f"{self.name} takes a text, but got {type(given).__name__}.")
            value = self.kind(_as_text(given))
        elif self.kind is bool and isinstance(given, str):
            raise UsageError(f"{self.name} takes true or false, but got {given!r:.40}.")
        elif self.percent and isinstance(given, str):
            value = self._share(given.strip())
        elif self.kind in NUMBER_KINDS and not isinstance(given, NUMBER_KINDS[self.kind]):
            raise UsageError(f"{self.name} takes {NUMBER_WORDS[self.kind]}, but got {given!r:.40}.")
        return self.parse(value) if self.parse else value

    def setting_of(self, text: str) -> object:
        """Returns the text as a value of the default's type. Raises if it is none of the choices, or out of range."""
        kind: Any = type(self.default)
        if kind in (str, bool):
            allowed = TRUTH_WORDS if kind is bool else {choice: choice for choice in self.choices}
            if "pyod:NAME" in allowed and text.startswith("pyod:"):
                return text
            if text not in allowed:
                raise UsageError(f'{self.name} cannot be "{text}". Use one of {", ".join(allowed)}.')
            return allowed[text]
        try:
            numbers = [int(part) for part in text.split(",")] if kind is tuple else [kind(text)]
        except ValueError:
            numbers = [math.nan]
        least = self.least or 0
        if not all(least <= number < self.below for number in numbers):
            limits = f"at least {least}" + (f" and below {self.below}" if self.below < math.inf else "")
            raise UsageError(f'{self.name} cannot be "{text}". Give {NUMBER_WORDS[kind]} of {limits}.')
        return tuple(numbers) if kind is tuple else numbers[0]

    def _share(self, text: str) -> float:
        try:
            return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            raise UsageError(f"{self.spelling} takes a number like 0.3 or 30%, but got {text!r:.40}.") from None


def option(default: Any, help: str, metavar: str | None = None, **details: Any) -> Any:
    """A field that users can set. `details` are further fields of `Option`."""
    metadata = {"option": Option(default, help, metavar, **details)}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def group(cls: type, only: Collection[str] = (), without: Collection[str] = ()) -> Any:
    """A field that holds another dataclass of options. Users set those directly, by their own names."""
    names = [name for name in only or options_of(cls) if name not in without]
    return field(default_factory=cls, metadata={"group": cls, "names": names})


def _declared(entry: Field[Any]) -> Option | None:
    """Returns the field's option, with its name and type filled in. None if users cannot set the field."""
    declared = entry.metadata.get("option")
    return declared and replace(declared, name=declared.name or entry.name, annotation=entry.type)


@cache
def options_of(cls: type) -> Mapping[str, Option]:
    """The options of a dataclass and of its groups, by name."""
    found: dict[str, Option] = {}
    for entry in fields(cls):
        if "group" in entry.metadata:
            members = options_of(entry.metadata["group"])
            found |= {name: members[name] for name in entry.metadata["names"]}
        elif declared := _declared(entry):
            found[declared.name] = declared
    return found


def build(cls: type[T], given: Mapping[str, Any]) -> T:
    """The dataclass, from values by the names of its options. One that is absent or None keeps its default."""
    values = {}
    for entry in fields(cls):  # type: ignore[arg-type]
        declared = _declared(entry)
        if "group" in entry.metadata:
            members = {name: given.get(name) for name in entry.metadata["names"]}
            values[entry.name] = build(entry.metadata["group"], members)
        elif declared and given.get(declared.name) is not None:
            values[entry.name] = declared.value_of(given[declared.name])
    return cls(**values)


def warn_of_no_effect(options: Any, names: Collection[str], when: str) -> None:
    """Tells the user of those among the named fields that were set. `when` completes "has no effect"."""
    for entry in fields(options):
        declared = _declared(entry)
        if entry.name in names and declared and getattr(options, entry.name) != declared.default:
            log.warning(f"{declared.spelling} has no effect {when}.")


def warn_of_ignored(given: Mapping[str, Any], classes: Iterable[type], used: Collection[str], when: str) -> None:
    """Warns of each option of these dataclasses that was given, but is not `used`. `when` completes "has no effect"."""
    options = {name: declared for cls in classes for name, declared in options_of(cls).items()}
    for name, declared in options.items():
        if given.get(name) is not None and name not in used:
            log.warning(f"{declared.spelling} has no effect {when}.")


def as_typed(options: Any) -> list[str]:
    """Returns the words of a command line that would set these options, without any secret."""
    words = []
    for entry in fields(options):
        value, declared = getattr(options, entry.name), _declared(entry)
        if "group" in entry.metadata:
            words += as_typed(value)
        elif declared and not declared.is_secret:
            words += _typed_words(declared, value)
    return words


def _typed_words(declared: Option, value: Any) -> list[str]:
    is_set = len(value) if isinstance(value, tuple) else value != declared.default
    if not is_set:
        return []
    flags = declared.spelling.split("/")  # a switch may have a second spelling, which turns it off
    if isinstance(value, bool):
        return [flags[0] if value else flags[-1]]
    values = [f"{name}={one}" for name, one in value.items()] if isinstance(value, Mapping) else as_list(value)
    return [word for one in values for word in (flags[0], as_word(one))]


def as_word(value: object) -> str:
    """Returns the value as a word for a shell. Whatever is no text or number is named by its type."""
    return shlex.quote(_as_text(value)) if isinstance(value, str | Real | os.PathLike) else f"<{type(value).__name__}>"


def as_argument(names: Iterable[str]) -> str:
    """What to type in a shell, for `split_names` to give these."""
    row = io.StringIO()
    csv.writer(row, lineterminator="").writerow(names)
    return shlex.quote(row.getvalue())


def split_names(values: Iterable[str]) -> tuple[str, ...]:
    """Splits each value at its commas, into one list of names. A name with a comma in it is quoted, as in CSV."""
    return tuple(name.strip() for row in csv.reader(values) for name in row if name.strip())


def as_list(given: Any) -> list[Any]:
    """One value or several, as a list."""
    return list(given) if isinstance(given, list | tuple) else [given]


def _as_text(value: object) -> str:
    """A length of time, a zone or a path, as the command line would give it."""
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
