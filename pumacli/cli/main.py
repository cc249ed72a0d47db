"""The `puad` program."""

from collections.abc import Callable
from typing import Annotated

import typer

from pumacli import __version__
from pumacli.cli import bag, demo, evaluate, info, mark, methods, run, score, status, train
from pumacli.cli.help import HELP, Command, HelpAll, Program
from pumacli.cli.parameters import Debug, Quiet
from pumacli.cli.shell import command, invocation

# Plain help starts faster than rich's, and never reads a column name as markup.
app = typer.Typer(
    name="puad",
    cls=Program,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": [HELP, "-h"], "max_content_width": 120},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "bag": bag.run,
    "train": train.run,
    "score": score.run,
    "status": status.run,
    "run": run.run,
    "mark": mark.run,
    "eval": evaluate.run,
    "info": info.run,
    "methods": methods.run,
    "demo": demo.run,
}
for name, function in COMMANDS.items():
    app.command(name, cls=Command)(command(name, function))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"puad {__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
    quiet: Quiet = False,
    debug: Debug = False,
    help_all: HelpAll = False,
) -> None:
    """Find faults in sensor data, learning from a coarse and incomplete log."""
    invocation.quiet = quiet
    invocation.debug = debug
