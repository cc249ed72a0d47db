"""Options in a TOML file: keys at the top for any command that has them, and a section for each command or asset."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from pumacli.commands.options import (
    AssetOptions,
    BacktestCommand,
    BagCommand,
    CrossValidateCommand,
    RunCommand,
    ScoreCommand,
    SiteOptions,
    StatusCommand,
    TrainCommand,
)
from pumacli.core.errors import PuadError, UsageError, closest
from pumacli.core.options import Option, as_list, options_of, split_names
from pumacli.io.options import EventOptions

COMMANDS: dict[str, tuple[type, ...]] = {
    "bag": (BagCommand,),
    "train": (TrainCommand,),
    "score": (ScoreCommand,),
    "status": (StatusCommand,),
    "run": (RunCommand, SiteOptions, AssetOptions),
    "mark": (),
    "eval": (CrossValidateCommand, BacktestCommand),
    "info": (),
    "methods": (),
    "demo": (),
}
# What only a shell needs, by command.
SWITCHES = {
    "bag": ("check", "json"),
    "score": ("fail_on_alert",),
    "status": ("fail_on_alert",),
    "run": ("fail_on_alert",),
    "eval": ("backtest", "json"),
    "info": ("json",),
}
CUMULATIVE = ("rename", "recalibrated")  # these are a plant's history, so each source adds to it
ASSETS = "assets"
NONE = "none"  # among those, it withdraws the ones before
BACKSLASHES = r"Put a path with backslashes in single quotes, like 'C:\plant\new'."

Values = dict[str, Any]


@cache
def _spellings(*classes: type) -> dict[str, Option]:
    """Returns the options of these dataclasses, by each way to spell them."""
    keys: dict[str, Option] = {}
    for name, option in (item for cls in classes for item in options_of(cls).items()):
        keys |= dict.fromkeys([name, option.spelling.split("/")[0].lstrip("-").replace("-", "_")], option)
    return keys


def _keys(command: str) -> dict[str, Option]:
    switches = (*SWITCHES.get(command, ()), "quiet", "debug")
    return {name: Option(False, "", name=name, annotation=bool) for name in switches} | _spellings(*COMMANDS[command])


@dataclass(frozen=True)
class Config:
    """One command's values, by the names of its options: those at the top of the file, and those of its section.

    A site file has `assets`, each with its table as it was written, and values that are `for_assets`.
    """

    general: Values = field(default_factory=dict)
    own: Values = field(default_factory=dict)
    path: Path | None = None
    assets: Values = field(default_factory=dict)
    for_assets: Values = field(default_factory=dict)

    @classmethod
    def read(cls, path: str | os.PathLike[str] | None, command: str) -> "Config":
        """Reads one command's values. It checks every section, so that a slip does not wait for that command's run."""
        if path is None:
            return cls()
        try:
            content = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except FileNotFoundError:
            raise PuadError(f"{path} does not exist. Check the path.") from None
        except RecursionError:
            raise UsageError(
                f"{path} nests lists or tables too deep. No option takes more than a plain list."
            ) from None
        except ValueError as error:
            is_of_escapes = re.search(r"\\|hex value|Unicode scalar", str(error))
            usual = 'Write lines like window = "10min", with text in quotes.'
            raise UsageError(
                f"{path} is not TOML in UTF-8 ({error}). {BACKSLASHES if is_of_escapes else usual}"
            ) from None
        if not isinstance(assets := content.pop(ASSETS, {}), dict):
            raise UsageError(f"{path}: give each asset a table with its name, like [assets.pump1].")
        sections = {name: content.pop(name) for name in COMMANDS if isinstance(content.get(name), dict)}
        own = {name: _values(section, _keys(name), f"{path}, [{name}]") for name, section in sections.items()}
        _values(content, {key: option for name in COMMANDS for key, option in _keys(name).items()}, str(path))

        def general(name: str) -> Values:
            keys = _keys(name)
            return _values({key: one for key, one in content.items() if _spelled(key, one)[0] in keys}, keys, str(path))

        layers = [general("run"), *(own.get(name, {}) for name in ("bag", "train", "score", "run"))]
        for_assets = {name: value for layer in layers for name, value in layer.items()}
        return cls(general(command), own.get(command, {}), Path(path), assets, for_assets)

    def of_asset(self, name: str) -> "Config":
        where = f"{self.path}, [assets.{name}]"
        if not isinstance(table := self.assets[name], dict):
            raise UsageError(f"{where} is no table. Write that heading, with the asset's keys under it.")
        return Config(self.for_assets, _values(table, _spellings(AssetOptions), where))

    def under(self, given: Mapping[str, Any], stored: Mapping[str, Any] | None = None) -> Values:
        """Merges values: what was given wins over the section, that over what is `stored`, and that over the top."""
        given = {name: value for name, value in given.items() if value is not None}
        layers = [dict(self.general), stored or {}, self.own, given]
        values = {name: value for layer in layers for name, value in layer.items()}
        for name in values.keys() & CUMULATIVE:
            texts = [text for layer in layers for text in _texts(layer.get(name) or ())]
            latest_first = takewhile(lambda text: text != NONE, reversed(texts))
            values[name] = tuple(dict.fromkeys(latest_first))[::-1]  # one that is repeated has its last place
        if "events" not in values and "truth" not in values:  # how to read the log is then meant for other commands
            unused = options_of(EventOptions).keys() - self.own.keys() - given.keys()
            values = {name: value for name, value in values.items() if name not in unused}
        return values


def _texts(given: Any) -> Iterable[str]:
    return split_names([given]) if isinstance(given, str) else given


def _spelled(key: str, value: Any) -> tuple[str, Any]:
    key = key.lstrip("-").replace("-", "_")
    return ("dayfirst", not value) if key == "monthfirst" and isinstance(value, bool) else (key, value)


def _values(entries: Mapping[str, Any], keys: Mapping[str, Option], where: str) -> Values:
    values = {}
    for key, value in (_spelled(*entry) for entry in entries.items()):
        if key not in keys:
            raise UsageError(f'{where}: there is no option "{key}".{closest(key, [*keys, *COMMANDS, ASSETS])}')
        if any(re.search(r".[\b\t\n\f\r]", text) for text in as_list(value) if isinstance(text, str)):
            raise UsageError(f"{where}: a backslash in {key} has turned a letter into a control code. {BACKSLASHES}")
        try:
            values[keys[key].name] = keys[key].value_of(value)
        except UsageError as error:
            raise UsageError(f"{where}: {error}") from None
    return values
