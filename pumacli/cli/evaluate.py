"""`puad eval`."""

import sys
from typing import Annotated

import typer

from pumacli.cli.parameters import Given, Json, Options, Texts, argument
from pumacli.cli.shell import inputs_or_stdin, progress, show, show_json
from pumacli.commands.config import Config
from pumacli.commands.options import BacktestCommand, CrossValidateCommand, EvalCommand
from pumacli.core.errors import printable
from pumacli.core.text import fitted, terminal_width


def run(
    *,
    data: Annotated[Texts, argument("INPUT")] = None,
    given: Annotated[Given, Options(CrossValidateCommand, BacktestCommand)],
    config: Config,
    backtest: Annotated[bool, typer.Option("--backtest", help="Replay history as `run` would have.")] = False,
    as_json: Json = False,
) -> None:
    """Judge scores, compare methods, or replay history.

    INPUT is readings, which are cross-validated, or the windows, bags or alerts of `puad score`.
    With --method or --backtest it may be a bag table; - is standard input.
    """
    from pumacli.commands.evaluate import evaluate
    from pumacli.evaluation.display import answer, sections

    has_methods = "methods" in config.own | given  # one at the top of the file is meant for `train`
    command = BacktestCommand if backtest else CrossValidateCommand if has_methods else EvalCommand
    figures = evaluate(inputs_or_stdin(data), config.under(given), given, command, progress)
    if as_json:
        show_json(figures.as_dict())
        return
    if figures.verdict:
        show([answer(figures), ""])
    width = terminal_width(sys.stdout)
    for part in sections(figures):
        show([part.title, *fitted([list(map(printable, row)) for row in part.rows], width), *part.notes, ""])
