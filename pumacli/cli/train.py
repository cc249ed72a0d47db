"""`puad train`."""

from typing import Annotated

from pumacli.cli.parameters import Given, Options, Texts, argument
from pumacli.cli.shell import inputs_or_stdin, progress
from pumacli.commands.config import Config
from pumacli.commands.options import TrainCommand
from pumacli.core.errors import UsageError


def run(
    *, data: Annotated[Texts, argument("INPUT")] = None, given: Annotated[Given, Options(TrainCommand)], config: Config
) -> None:
    """Fit a model, and say how it did on held-out flags.

    INPUT is raw readings, what `puad bag` writes, or any table with a label column; - is standard input.
    """
    if "output" not in config.under(given):
        raise UsageError("Missing option --output. Name the model's file with -o.")
    from pumacli.commands.train import train

    train(inputs_or_stdin(data), given, config, progress)
