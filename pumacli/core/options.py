"""How an option is declared: as a dataclass field, from which the command line's and Python's are both derived.

`puad --help` imports every dataclass of options, so their modules import neither NumPy nor Arrow.
"""

import csv
import io
import os
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import timedelta, tzinfo
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

from pumacli.core.errors import UsageError
from pumacli.core.log import log

T = TypeVar("T")
NUMBER_KINDS: dict[type, type] = {int: Integral, float: Real}


@dataclass(frozen=True)
class Option:
    """The field supplies `annotation`, and `name` unless it is given."""

    default: Any
    help: str
    metavar: str | None = None
    name: str = ""  # the keyword in Python, and with dashes the command line's
    spellings: tuple[str, ...] = ()  # where the command line spells it otherwise
    offers: Collection[str] = ()  # what the shell completes
    commas: bool = False  # whether one text may hold several values
    percent: bool = False  # whether 50% may stand for 0.5
    least: int | None = None  # on the command line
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
            raise UsageError(
                f"{self.name} takes {'a whole' if self.kind is int else 'a'} number, but got {given!r:.40}."
            )
        return self.parse(value) if self.parse else value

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


@cache
def options_of(cls: type) -> Mapping[str, Option]:
    """The options of a dataclass and of its groups, by name."""
    found: dict[str, Option] = {}
    for entry in fields(cls):
        if "group" in entry.metadata:
            members = options_of(entry.metadata["group"])
            found |= {name: members[name] for name in entry.metadata["names"]}
        elif declared := entry.metadata.get("option"):
            name = declared.name or entry.name
            found[name] = replace(declared, name=name, annotation=entry.type)
    return found


def build(cls: type[T], given: Mapping[str, Any]) -> T:
    """The dataclass, from values by the names of its options. One that is absent or None keeps its default."""
    values, known = {}, options_of(cast(type, cls))
    for entry in fields(cls):  # type: ignore[arg-type]
        if "group" in entry.metadata:
            members = {name: given.get(name) for name in entry.metadata["names"]}
            values[entry.name] = build(entry.metadata["group"], members)
        elif declared := entry.metadata.get("option"):
            value = given.get(declared.name or entry.name)
            if value is not None:
                values[entry.name] = known[declared.name or entry.name].value_of(value)
    return cls(**values)


def warn_of_no_effect(options: Any, names: Collection[str], when: str) -> None:
    """Tells the user of those among the named fields that were set. `when` completes "has no effect"."""
    for entry in fields(options):
        declared = entry.metadata.get("option")
        if entry.name in names and declared and getattr(options, entry.name) != declared.default:
            log.warning(f"{replace(declared, name=declared.name or entry.name).spelling} has no effect {when}.")


def as_typed(options: Any) -> list[str]:
    """The words of a command line that would set these."""
    words = []
    for entry in fields(options):
        value, declared = getattr(options, entry.name), entry.metadata.get("option")
        if "group" in entry.metadata:
            words += as_typed(value)
        elif declared and declared.is_secret:
            continue
        elif declared and (len(value) if isinstance(value, tuple) else value != declared.default):
            flag = replace(declared, name=declared.name or entry.name).spelling.split("/")[-(value is False)]
            values = [f"{name}={one}" for name, one in value.items()] if isinstance(value, Mapping) else as_list(value)
            words += [flag] if isinstance(value, bool) else [word for one in values for word in (flag, as_word(one))]
    return words


def as_word(value: object) -> str:
    """Whatever is no text or number is named by its type."""
    return shlex.quote(_as_text(value)) if isinstance(value, str | Real | os.PathLike) else f"<{type(value).__name__}>"


def as_argument(names: Iterable[str]) -> str:
    """What to type in a shell, for `split_names` to give these."""
    row = io.StringIO()
    csv.writer(row, lineterminator="").writerow(names)
    return shlex.quote(row.getvalue())


def split_names(values: Iterable[str]) -> tuple[str, ...]:
    """An option may be repeated, or hold a list with commas. A name with a comma in it is quoted, as in CSV."""
    return tuple(name.strip() for row in csv.reader(values) for name in row if name.strip())


def as_list(given: Any) -> list[Any]:
    """One value or several, as a list."""
    return list(given) if isinstance(given, list | tuple) else [given]


def _as_text(value: object) -> str:
    """A length of time, a zone or a path, as the command line would give it."""
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
