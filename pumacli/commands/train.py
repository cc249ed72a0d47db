"""Bag tables to a model."""

from collections.abc import Sequence

from pumacli.bagging.amend import amended
from pumacli.commands.options import TrainCommand
from pumacli.errors import counted
from pumacli.io.files.atomic import check_targets
from pumacli.io.files.sources import Input
from pumacli.io.formats.writers import format_for, table_output
from pumacli.log import Progress, log, no_progress
from pumacli.model.file import save_model
from pumacli.model.model import Model
from pumacli.training.dataset import read_tables
from pumacli.training.train import hidden_positives, train_model


def train(inputs: Sequence[Input], options: TrainCommand, progress: Progress = no_progress) -> Model:
    """Fits a model, and writes the files that the options name."""
    format_for(options.hidden_positives)
    check_targets([options.output, options.hidden_positives], [*inputs, *options.logs.inputs])
    table = amended(read_tables(inputs, options.reader), options.logs, options.reader, options.off)
    trained = train_model(table, options.training, progress)
    found = hidden_positives(trained) if options.hidden_positives else None  # it may refuse, so before any writing
    if options.output is not None:
        save_model(trained.model, options.output)
    if found is not None:
        with table_output(options.hidden_positives) as writer:
            writer.write(found)
        log.info(f"{options.hidden_positives}: {counted(len(found), 'unlabeled row')} that may be missed faults.")
    return trained.model
