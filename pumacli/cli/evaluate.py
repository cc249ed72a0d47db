"""`puad eval`."""

from typing import Annotated

from pumacli.cli import flags
from pumacli.cli.flags import Text, Texts, argument, flag
from pumacli.cli.shell import aligned, inputs_or_stdin, progress, show, show_json
from pumacli.errors import PuadError, UsageError, counted
from pumacli.io.options import split_names
from pumacli.log import log
from pumacli.methods.registry import METHODS


def run(
    *,
    data: Annotated[Texts, argument("INPUT")] = None,
    truth: flags.Truth = None,
    events: Annotated[Texts, flag("A log of flagged periods, where there is no truth.", metavar="FILE")] = None,
    as_json: flags.Json = False,
    report: flags.Report = None,
    review: Annotated[Text, flag("Write the likeliest unflagged episodes, to be marked.", metavar="FILE")] = None,
    prior: flags.Prior = None,
    method: Annotated[
        Texts, flag("Cross-validate these methods, like auto,puma,iforest.", metavar="NAMES", offers=METHODS)
    ] = None,
    folds: Annotated[int | None, flag("Default: 4.", metavar="N")] = None,
    split: Annotated[str, flag("time, stratified or machine. Default: time for a series.", metavar="HOW")] = "auto",
    label_frequency: Annotated[
        Texts, flag("Train on only these shares of the faults, like 0.1,0.5.", metavar="SHARES")
    ] = None,
    preset: flags.Preset = None,
    settings: flags.Settings = None,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    log_options: flags.LogReading,
    reader: flags.TableReading,
    jobs: flags.Jobs = 1,
    scheduler: flags.Scheduler = None,
) -> None:
    """Judge scores by faults or flags, or cross-validate methods.

    INPUT is what `puad score` writes, or with --method a bag table; - is standard input.
    """
    from pumacli.bagging.amend import amended
    from pumacli.evaluation import display
    from pumacli.evaluation.figures import evaluate_scores
    from pumacli.evaluation.review import review_list
    from pumacli.io.files.atomic import check_targets
    from pumacli.io.formats.writers import format_for, table_output
    from pumacli.training.dataset import read_tables
    from pumacli.windows.marks import Logs

    inputs, logs = inputs_or_stdin(data), Logs(events or [], truth or [], options=log_options)
    format_for(review)
    check_targets([report, review], [*inputs, *logs.inputs])
    table = amended(read_tables(inputs, reader), logs, dayfirst=reader.dayfirst)
    if method:
        from pumacli.evaluation import crossval
        from pumacli.parallel import workers
        from pumacli.training.options import TrainOptions

        options = TrainOptions(
            preset=preset, prior=prior, seed=seed, device=device, settings=flags.settings_from(settings)
        )
        shares = [_share(text) for text in split_names(label_frequency)]
        plan = crossval.Plan(split_names(method), crossval.FOLDS if folds is None else folds, split, shares, options)
        with workers(jobs, scheduler, without=map) as mapper:
            result = crossval.cross_validate(table, plan, mapper, progress)
        figures, scores = result.figures, result.scores
    elif "bag_prob" in table or "instance_prob" in table:
        figures, scores = evaluate_scores(table, prior), table
    else:
        raise PuadError(
            f"{table.name} has no instance_prob or bag_prob column. Give eval the windows or bags that "
            "`puad score` writes, not its alerts, or cross-validate a bag table with --method auto."
        )

    if review:
        episodes = review_list(scores)
        with table_output(review) as writer:
            writer.write(episodes)
        log.info(f'{review}: {counted(len(episodes), "episode")}. Mark real faults "yes", then pass it to --events.')
    if report:
        from pumacli.evaluation.report import write_evaluation_report

        write_evaluation_report(report, figures, scores, table if method else None)
    if as_json:
        show_json(figures)
    else:
        show(line for part in display.sections(figures) for line in (part.title, *aligned(part.rows), *part.notes, ""))


def _share(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UsageError(f'--label-frequency "{text}" is not a share. Write it like 0.1,0.5.') from None
