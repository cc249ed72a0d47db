"""`puad train`."""

from typing import Annotated

from pumacli.cli.flags import Flags, Given, Texts, argument
from pumacli.cli.shell import inputs_or_stdin, progress
from pumacli.commands.options import TrainCommand
from pumacli.options import build


def run(*, tables: Annotated[Texts, argument("TABLE")] = None, given: Annotated[Given, Flags(TrainCommand)]) -> None:
    """Fit a model to a bag table, and say how it did on held-out flags.

    TABLE is what `puad bag` writes, or any table with a label column; - is standard input.
    """
    from pumacli.commands.train import train

    options = build(TrainCommand, given)
    train(inputs_or_stdin(tables), options, progress)
