"""Scores, alerts, or methods on a bag table, to figures, a review list and a report."""

from collections.abc import Sequence

from pumacli.bagging.amend import table_context
from pumacli.clock.durations import parse_duration
from pumacli.clock.intervals import Intervals
from pumacli.commands.options import BacktestCommand, CrossValidateCommand, EvalCommand
from pumacli.errors import PuadError, counted
from pumacli.evaluation.alert_lists import judge_alerts
from pumacli.evaluation.answers import with_marks_of
from pumacli.evaluation.figures import can_be_judged, evaluate_scores, no_figures
from pumacli.evaluation.logs import with_logs
from pumacli.evaluation.records import Evaluation
from pumacli.evaluation.review import LISTED, by_peak, review_alerts, review_list
from pumacli.evaluation.told import distinct_alerts
from pumacli.io.bag_tables import is_alert_list
from pumacli.io.files.atomic import check_targets
from pumacli.io.files.sources import Input
from pumacli.io.formats.writers import format_for, table_output
from pumacli.io.options import Logs
from pumacli.log import Progress, Warnings, log, muted, no_progress
from pumacli.methods.registry import DEFAULT_METHOD
from pumacli.parallel import workers
from pumacli.scoring.rows import score_batch
from pumacli.table import Table
from pumacli.training.dataset import read_tables
from pumacli.training.options import TrainOptions
from pumacli.training.peers import with_peers
from pumacli.windows.marks import Marks, rows_met


def evaluate(inputs: Sequence[Input], options: EvalCommand) -> Evaluation:
    """Judges scores or a list of alerts, and writes the files that the options name."""
    with (warnings := Warnings()).kept():
        return _evaluate(_read(inputs, options), options, warnings)


def _evaluate(table: Table, options: EvalCommand, warnings: Warnings) -> Evaluation:
    if is_alert_list(table.columns):
        return _evaluate_alerts(table, options, warnings)
    scores, logged = with_logs(table, options.logs, options.reader)
    is_scored = "bag_prob" in scores or "instance_prob" in scores
    if options.review and is_scored and not can_be_judged(scores):
        return _only_review(options, review_list(scores))
    if options.review and not is_scored and scores.recipe:
        return _only_review(options, _questions(with_peers(scores), TrainOptions()))
    if not is_scored:
        raise PuadError(
            f"{scores.name} has no instance_prob or bag_prob column. Give eval the windows, bags or alerts that "
            "`puad score` writes, or cross-validate a bag table with --method auto."
        )
    figures = evaluate_scores(scores, options.prior, logged=logged)
    _write(options, warnings, figures, scores, features=None)
    return figures


def _evaluate_alerts(alerts: Table, options: EvalCommand, warnings: Warnings) -> Evaluation:
    logs = options.logs
    if options.review and not logs.inputs:
        return _only_review(options, review_alerts(distinct_alerts(alerts)))
    if not logs.inputs:
        raise PuadError(
            f"{alerts.name} lists alerts, with nothing to judge them by. "
            "Give --truth with the true faults, or --events with flags."
        )
    are_flags = not len(logs.truth)
    if len(logs.events) and not are_flags:
        log.warning("a list of alerts is judged by one log, so --events is left out in favour of --truth.")
    lead = parse_duration(logs.options.lead, "--lead") if are_flags and logs.options.lead else 0
    marks = Marks.read(
        logs if are_flags or not len(logs.events) else Logs(truth=logs.truth, healthy=logs.healthy),
        table_context(alerts, options.reader),
    )
    faults = marks.events if are_flags else marks.truth
    faulty, healthy = (one.intervals if one else Intervals.joined() for one in (faults, marks.healthy))
    judged = judge_alerts(alerts, faulty, are_flags, lead, healthy)
    if options.review:
        asked = Intervals.joined(healthy, *([marks.events.asked] if marks.events else []))
        _write_review(options.review, review_alerts(judged.alerts.take(judged.false & ~rows_met(judged.alerts, asked))))
    if options.report:
        from pumacli.report.pages import write_alerts_report  # most runs need none of its libraries

        write_alerts_report(options.report, warnings, judged.figures, judged.alerts)
    return judged.figures


def cross_validate(
    inputs: Sequence[Input], options: CrossValidateCommand, progress: Progress = no_progress
) -> Evaluation:
    """Compares methods on a bag table, and writes the files that the options name."""
    from pumacli.evaluation import crossval  # judging scores needs none of the training code

    with (warnings := Warnings()).kept():
        table = _read(inputs, options)
        if is_alert_list(table.columns):
            raise PuadError(
                f"{table.name} lists alerts, and --method needs a bag table. Leave --method out to judge them."
            )
        table, logged = with_logs(with_peers(table), options.logs, options.reader)
        if options.review and "start" in table and not (table.has_numbers("truth") or table.marked("label").any()):
            return _only_review(options, _questions(table, options.plan.options_for(DEFAULT_METHOD)))
        with workers(options.cluster.jobs, options.cluster.scheduler, without=map) as mapper:
            result = crossval.cross_validate(table, options.plan, mapper, progress, logged)
    _write(options, warnings, result.figures, result.scores, features=table)
    return result.figures


def backtest(inputs: Sequence[Input], options: BacktestCommand, progress: Progress = no_progress) -> Evaluation:
    """Replays a bag table, and writes the files that the options name."""
    from pumacli.upkeep import findings

    length = parse_duration(options.retrain, "--retrain")
    with (warnings := Warnings()).kept():
        table, logged = with_logs(with_peers(_read(inputs, options)), options.logs, options.reader)
        with workers(options.cluster.jobs, options.cluster.scheduler, without=map) as mapper:
            result = findings.backtest(table, length, options.plan, options.scoring, mapper, progress, logged)
    _write(options, warnings, result.figures, result.scores, table, result.alerts)
    return result.figures


def _read(inputs: Sequence[Input], options: EvalCommand) -> Table:
    """The table, once the outputs are known to be writable."""
    options.logs.warn_of_unused()
    format_for(options.review)
    check_targets([options.report, options.review], [*inputs, *options.logs.inputs])
    return read_tables(inputs, options.reader)


def _write_review(target: str, episodes: Table) -> None:
    with table_output(target) as writer:
        writer.write(episodes)
    log.info(f"{target}: {counted(len(episodes), 'episode')}. Answer each with yes or no, then pass it to --events.")


def _only_review(options: EvalCommand, episodes: Table) -> Evaluation:
    """Questions need no log, though figures do."""
    assert options.review is not None
    if options.report:
        log.warning(f"{options.report} is not written: there are no scores with flags or truth to report on.")
    _write_review(options.review, episodes)
    return no_figures("there are no scores with flags or truth; give --truth or --events")


def _to_review(options: EvalCommand, scores: Table, features: Table | None) -> Table:
    """Only a series' readings show what each monitor would guess."""
    if features is not None and "start" in features and isinstance(options, CrossValidateCommand | BacktestCommand):
        return _questions(features, options.plan.options_for(DEFAULT_METHOD))
    return review_list(scores)


def _questions(table: Table, training: TrainOptions) -> Table:
    """Those that `train --ask` would choose, in the columns of a review list."""
    from pumacli.training.train import train_model  # judging scores needs none of the training code
    from pumacli.upkeep.questions import question_rows, questions_of

    with muted():
        trained = train_model(table, training)
    if trained.model.views is None:
        return review_list(with_marks_of(table, score_batch(trained.model, table).table))
    rows = by_peak(question_rows(questions_of(trained, table, LISTED), table))
    return rows.select("entity", "start", "end", "peak_prob", "sensors", "fault", "reason")


def _write(
    options: EvalCommand,
    warnings: Warnings,
    figures: Evaluation,
    scores: Table,
    features: Table | None,
    alerts: Table | None = None,
) -> None:
    if options.review:
        _write_review(options.review, _to_review(options, scores, features))
    if options.report:
        from pumacli.report.pages import write_evaluation_report  # most runs need none of its libraries

        write_evaluation_report(options.report, warnings, figures, scores, features, alerts)
