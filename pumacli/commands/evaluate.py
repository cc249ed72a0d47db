"""Scores, or methods on a bag table, to figures, a review list and a report."""

from collections.abc import Sequence

from pumacli.bagging.amend import amended
from pumacli.commands.options import CrossValidateCommand, EvalCommand
from pumacli.errors import PuadError, counted
from pumacli.evaluation.figures import evaluate_scores
from pumacli.evaluation.records import Evaluation
from pumacli.evaluation.review import review_list
from pumacli.io.files.atomic import check_targets
from pumacli.io.files.sources import Input
from pumacli.io.formats.writers import format_for, table_output
from pumacli.log import Progress, log, no_progress
from pumacli.parallel import workers
from pumacli.table import Table
from pumacli.training.dataset import read_tables


def evaluate(inputs: Sequence[Input], options: EvalCommand) -> Evaluation:
    """Judges scores, and writes the files that the options name."""
    scores = _read(inputs, options)
    if "bag_prob" not in scores and "instance_prob" not in scores:
        raise PuadError(
            f"{scores.name} has no instance_prob or bag_prob column. Give eval the windows or bags that "
            "`puad score` writes, not its alerts, or cross-validate a bag table with --method auto."
        )
    figures = evaluate_scores(scores, options.prior)
    _write(options, figures, scores, features=None)
    return figures


def cross_validate(
    inputs: Sequence[Input], options: CrossValidateCommand, progress: Progress = no_progress
) -> Evaluation:
    """Compares methods on a bag table, and writes the files that the options name."""
    from pumacli.evaluation import crossval  # judging scores needs none of the training code

    table = _read(inputs, options)
    with workers(options.cluster.jobs, options.cluster.scheduler, without=map) as mapper:
        result = crossval.cross_validate(table, options.plan, mapper, progress)
    _write(options, result.figures, result.scores, features=table)
    return result.figures


def _read(inputs: Sequence[Input], options: EvalCommand) -> Table:
    """The table with its logs laid over it, once the outputs are known to be writable."""
    format_for(options.review)
    check_targets([options.report, options.review], [*inputs, *options.logs.inputs])
    return amended(read_tables(inputs, options.reader), options.logs, dayfirst=options.reader.dayfirst)


def _write(options: EvalCommand, figures: Evaluation, scores: Table, features: Table | None) -> None:
    if options.review:
        episodes = review_list(scores)
        with table_output(options.review) as writer:
            writer.write(episodes)
        listed = counted(len(episodes), "episode")
        log.info(f'{options.review}: {listed}. Mark real faults "yes", then pass it to --events.')
    if options.report:
        from pumacli.evaluation.report import write_evaluation_report  # matplotlib is slow to import

        write_evaluation_report(options.report, figures, scores, features)
