"""Typer's parameters: those derived from the dataclasses of options, and those that only a shell needs."""

from collections.abc import Collection, Mapping
from inspect import Parameter
from typing import Annotated, Any

import typer

from pumacli.core.options import Option, options_of, split_names

Texts = list[str] | None
Given = dict[str, Any]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only warnings and errors.")]
ConfigFile = Annotated[str | None, typer.Option("--config", metavar="FILE", help="Take options from this TOML file.")]
Debug = Annotated[bool, typer.Option("--debug", help="Show a traceback on errors.")]


def argument(metavar: str) -> Any:
    """A positional argument. The command's docstring describes it: each release of Typer lists them in its own way."""
    return typer.Argument(metavar=metavar, hidden=True)


class Options:
    """Annotates a parameter that stands for a dataclass's options. It receives what was given, ready for `build`."""

    def __init__(self, *classes: type, without: Collection[str] = ()) -> None:
        options = {name: option for cls in classes for name, option in options_of(cls).items()}
        self.options = [option for name, option in options.items() if name not in without]

    def parameters(self) -> list[Parameter]:
        return [_parameter(option) for option in self.options]

    def given(self, typed: Mapping[str, Any]) -> Given:
        """The values of the options that were typed."""
        return {
            option.name: split_names(value) if option.commas else value
            for option in self.options
            if (value := typed[option.name]) is not None
        }


def _parameter(option: Option) -> Parameter:
    """Returns Typer's parameter for an option. Its default is None, which leaves the real one to the dataclass."""
    declared = typer.Option(
        *option.spellings or [option.spelling],
        help=option.help,
        metavar=option.metavar,
        min=option.least,
        show_default=False,
        autocompletion=(lambda: list(option.offers)) if option.offers else None,
    )
    kind: Any = str
    if option.kind is list:
        kind = list[str]
    elif option.kind in (bool, int, float) and not option.percent:  # Typer parses these
        kind = option.kind
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, declared])
