"""Scores, alerts, or methods on a bag table, to figures, a review list and a report."""

from collections.abc import Sequence

from pumacli.commands.options import BacktestCommand, CrossValidateCommand, EvalCommand
from pumacli.core.clock.durations import parse_duration
from pumacli.core.clock.intervals import Intervals
from pumacli.core.errors import PuadError, UsageError, counted
from pumacli.core.log import Progress, Warnings, log, muted, no_progress
from pumacli.core.options import warn_of_no_effect
from pumacli.core.parallel import workers
from pumacli.core.table import ASKED, Table
from pumacli.evaluation.alert_lists import judge_alerts
from pumacli.evaluation.answers import with_marks_of
from pumacli.evaluation.fault_rows import fault_rows
from pumacli.evaluation.faults import FaultLog
from pumacli.evaluation.figures import can_be_judged, evaluate_scores, no_figures
from pumacli.evaluation.logs import as_fault_log, with_logs
from pumacli.evaluation.records import Evaluation, Result
from pumacli.evaluation.review import LISTED, by_peak, review_alerts, review_list
from pumacli.io.bag_tables import is_alert_list
from pumacli.io.files.atomic import check_targets, open_output
from pumacli.io.files.sources import Input
from pumacli.io.formats.writers import format_for, table_output
from pumacli.io.options import Logs
from pumacli.methods.registry import DEFAULT_METHOD
from pumacli.model.scored import score_batch
from pumacli.report.origin import Origin
from pumacli.training.dataset import read_tables
from pumacli.training.options import TrainOptions
from pumacli.training.peers import with_peers
from pumacli.windows.bagging.amend import read_marks
from pumacli.windows.marks import rows_met


def evaluate(inputs: Sequence[Input], options: EvalCommand) -> Evaluation:
    """Judges scores or a list of alerts, and writes the files that the options name."""
    with (warnings := Warnings()).kept():
        table = _read(inputs, options)
        result = _judge_alerts(table, options) if is_alert_list(table.columns) else _judge_scores(table, options)
        return _written(result, ["eval"], inputs, options, warnings)


def _judge_scores(table: Table, options: EvalCommand) -> Result | None:
    """None if there was only a review to write."""
    scores, fault_log = with_logs(table, options.logs, options.reader)
    if "bag_prob" in scores or "instance_prob" in scores:
        is_review_alone = options.review and not can_be_judged(scores)
        result = None if is_review_alone else Result(evaluate_scores(scores, options.prior, log=fault_log), scores)
        if options.review:
            _write_review(options.review, review_list(scores))
        return result
    if not (options.review and scores.recipe):
        raise PuadError(
            f"{scores.name} has no instance_prob or bag_prob column. Give eval the windows, bags or alerts that "
            "`puad score` writes, or cross-validate a bag table with --method auto."
        )
    _write_review(options.review, _questions(with_peers(scores), TrainOptions()))
    return None


def _judge_alerts(alerts: Table, options: EvalCommand) -> Result | None:
    logs = options.logs
    if not (logs.inputs or options.review):
        raise PuadError(
            f"{alerts.name} lists alerts, with nothing to judge them by. "
            "Give --truth with the true faults, or --events with flags."
        )
    if len(logs.events) and len(logs.truth):
        log.warning("a list of alerts is judged by one log, so --events is left out in favour of --truth.")
        logs = Logs(truth=logs.truth, healthy=logs.healthy)
    marks = read_marks(alerts, logs, options.reader)
    healthy = marks.healthy.intervals if marks.healthy else Intervals.joined()
    figures = judge_alerts(alerts, as_fault_log(marks.truth or marks.events), marks.truth is None, healthy)
    if options.review and (ledger := figures.ledger):
        is_asked = rows_met(ledger.alerts, Intervals.joined(healthy, *([marks.events.asked] if marks.events else [])))
        _write_review(options.review, review_alerts(ledger.alerts.take(ledger.matches.false & ~is_asked)))
    return Result(figures) if logs.inputs else None


def cross_validate(
    inputs: Sequence[Input], options: CrossValidateCommand, progress: Progress = no_progress
) -> Evaluation:
    """Compares methods on a bag table, and writes the files that the options name."""
    from pumacli.evaluation import crossval  # judging scores needs none of the training code

    with (warnings := Warnings()).kept():
        table, fault_log = _bag_table(inputs, options)
        is_series, result = "start" in table, None
        if not (options.review and is_series) or table.has_numbers("truth") or table.marked("label").any():
            with workers(options.cluster.jobs, options.cluster.scheduler, without=map) as mapper:
                keeps_readings = is_series and options.shows_sensors
                result = crossval.cross_validate(table, options.plan, fault_log, keeps_readings, mapper, progress)
        if options.review and is_series:
            _write_review(options.review, _questions(table, options.plan.options_for(DEFAULT_METHOD)))
        elif options.review and result and result.scores:
            _write_review(options.review, review_list(result.scores))
        return _written(result, ["eval"], inputs, options, warnings)


def backtest(inputs: Sequence[Input], options: BacktestCommand, progress: Progress = no_progress) -> Evaluation:
    """Replays a bag table, and writes the files that the options name."""
    from pumacli.evaluation import backtest_findings

    length, plan = parse_duration(options.retrain, "--retrain"), options.plan
    with (warnings := Warnings()).kept():
        table, fault_log = _bag_table(inputs, options)
        with workers(options.cluster.jobs, options.cluster.scheduler, without=map) as mapper:
            result = backtest_findings.backtest(
                table, length, plan, options.scoring, fault_log, options.shows_sensors, mapper, progress
            )
        if options.review:
            _write_review(options.review, _questions(table, plan.options_for(DEFAULT_METHOD)))
        return _written(result, ["eval", "--backtest"], inputs, options, warnings)


def _read(inputs: Sequence[Input], options: EvalCommand) -> Table:
    """The table, once the outputs are known to be writable."""
    options.logs.warn_of_unused()
    for target in (options.review, options.faults_out):
        format_for(target)
    check_targets([options.report, options.review, options.faults_out], [*inputs, *options.logs.inputs])
    table = read_tables(inputs, options.reader)
    if options.faults_out and "start" not in table:
        raise UsageError(f"--faults-out lists stretches of time, and {table.name} has no times. Leave it out.")
    return table


def _bag_table(inputs: Sequence[Input], options: EvalCommand) -> tuple[Table, FaultLog]:
    table = _read(inputs, options)
    if is_alert_list(table.columns):
        raise PuadError(f"{table.name} lists alerts, and --method needs a bag table. Leave --method out to judge them.")
    table, fault_log = with_logs(with_peers(table), options.logs, options.reader)
    if (table.marked(ASKED) & table.marked("label")).any() and not table.has_numbers("truth"):
        log.warning("some flags are answers to a model's own alerts or questions, so figures that count them flatter.")
    return table, fault_log


def _write_review(target: str, episodes: Table) -> None:
    with table_output(target) as writer:
        writer.write(episodes)
    log.info(f"{target}: {counted(len(episodes), 'episode')}. Answer each with yes or no, then pass it to --events.")


def _questions(table: Table, training: TrainOptions) -> Table:
    """Those that `train --ask` would choose, in the columns of a review list."""
    from pumacli.training.train import train_model  # judging scores needs none of the training code
    from pumacli.training.upkeep.questions import question_rows, questions_of

    with muted():
        trained = train_model(table, training)
    if trained.model.views is None:
        return review_list(with_marks_of(table, score_batch(trained.model, table).table))
    rows = by_peak(question_rows(questions_of(trained, table, LISTED), table))
    return rows.select("entity", "start", "end", "peak_prob", "sensors", "fault", "reason")


def _written(
    result: Result | None, command: list[str], inputs: Sequence[Input], options: EvalCommand, warnings: Warnings
) -> Evaluation:
    """Without a `result` there was only a review, which needs no log."""
    if result is None:
        warn_of_no_effect(options, ["report", "faults_out"], "without scores and a log to judge them by")
        return no_figures("there are no scores with flags or truth; give --truth or --events")
    if options.faults_out:
        if (ledger := result.figures.ledger) is None:
            raise PuadError("--faults-out needs alerts, and these scores have no alert or alert_id column. Add one.")
        with table_output(options.faults_out) as writer:
            writer.write(fault_rows(ledger, result.scores, result.readings))
    if options.report:
        from pumacli.report.pages import evaluation_report  # most runs need none of its libraries

        page = evaluation_report(Origin.of(command, inputs, options, [*inputs, options.report]), warnings, result)
        with open_output(options.report) as file:
            file.write(page)
    return result.figures
