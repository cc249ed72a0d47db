"""`puad eval`."""

import sys
from typing import Annotated

import typer

from pumacli.cli.parameters import Given, Json, Options, Texts, argument
from pumacli.cli.shell import inputs_or_stdin, progress, show, show_json
from pumacli.commands.config import Config
from pumacli.commands.options import BacktestCommand, CrossValidateCommand, EvalCommand
from pumacli.core.errors import printable
from pumacli.core.log import log
from pumacli.core.options import build, options_of
from pumacli.core.text import fitted, terminal_width
from pumacli.methods.registry import DEFAULT_METHOD


def run(
    *,
    data: Annotated[Texts, argument("INPUT")] = None,
    given: Annotated[Given, Options(CrossValidateCommand, BacktestCommand)],
    config: Config,
    backtest: Annotated[bool, typer.Option("--backtest", help="Replay a bag table as cron would have run it.")] = False,
    as_json: Json = False,
) -> None:
    """Judge scores, compare methods, or replay history.

    INPUT is the windows, bags or alerts of `puad score`, or with --method or --backtest a bag table;
    - is standard input.
    """
    from pumacli.commands import evaluate
    from pumacli.evaluation.display import sections

    inputs, values = inputs_or_stdin(data), config.under(given)
    if backtest:
        _warn_of_unused(given, BacktestCommand, "with --backtest")
        figures = evaluate.backtest(inputs, build(BacktestCommand, {"methods": DEFAULT_METHOD} | values), progress)
    elif "methods" in config.own | given:  # one at the top of the file is meant for `train`
        _warn_of_unused(given, CrossValidateCommand, "without --backtest")
        figures = evaluate.cross_validate(inputs, build(CrossValidateCommand, values), progress)
    else:
        _warn_of_unused(given, EvalCommand, "without --method or --backtest")
        figures = evaluate.evaluate(inputs, build(EvalCommand, values))
    if as_json:
        show_json(figures.as_dict())
    else:
        width = terminal_width(sys.stdout)
        for part in sections(figures):
            show([part.title, *fitted([list(map(printable, row)) for row in part.rows], width), *part.notes, ""])


def _warn_of_unused(given: Given, command: type, when: str) -> None:
    for name, option in {**options_of(CrossValidateCommand), **options_of(BacktestCommand)}.items():
        if name in given and name not in options_of(command):
            log.warning(f"{option.spelling} has no effect {when}.")
