"""Scores, alerts, or methods on readings or a bag table, to figures, a review list and a report."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from typing import Any

from pumacli.commands.options import BacktestCommand, ComparingCommand, CrossValidateCommand, EvalCommand
from pumacli.commands.training_input import are_readings, bagged, table_reading
from pumacli.core.clock.intervals import Intervals
from pumacli.core.errors import PuadError, counted
from pumacli.core.log import Progress, Warnings, log, muted, no_progress, said_once
from pumacli.core.options import build, options_of, warn_of_ignored, warn_of_no_effect
from pumacli.core.parallel import workers
from pumacli.core.table import ASKED, Table
from pumacli.evaluation.fault_rows import fault_rows, faulty_rows
from pumacli.evaluation.figures import can_be_judged, evaluate_scores, no_figures
from pumacli.evaluation.incidents import judge_alerts
from pumacli.evaluation.logs import as_fault_log, with_logs, with_marks_of
from pumacli.evaluation.records import Evaluation, Result
from pumacli.evaluation.review import MOST_TO_REVIEW, review_alerts, review_list, with_answer_column
from pumacli.io.bag_tables import is_alert_list
from pumacli.io.files.atomic import check_targets, open_output
from pumacli.io.files.sources import Input, Source, open_sources
from pumacli.io.formats.writers import format_for, table_output
from pumacli.io.options import Logs
from pumacli.ledger.faults import FaultLog
from pumacli.methods.registry import DEFAULT_METHOD
from pumacli.model.scored import score_batch
from pumacli.report.origin import Origin
from pumacli.training.dataset import data_id, read_tables
from pumacli.training.options import TrainOptions
from pumacli.training.peers import with_peers
from pumacli.windows.bagging.amend import read_marks
from pumacli.windows.marks import rows_met


def evaluate(
    inputs: Sequence[Input],
    values: Mapping[str, Any],
    given: Mapping[str, Any],
    command: type[EvalCommand] = EvalCommand,
    progress: Progress = no_progress,
    methods: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Does what the `command` stands for, but cross-validates where that has no scores to judge, only readings.

    `values` has all the options, and `given` those that were typed. `methods` may have estimators, by name.
    """
    asked = build(ComparingCommand, values)
    for target in (asked.review, asked.faults_out):
        format_for(target)
    check_targets([asked.report, asked.review, asked.faults_out], [*inputs, *asked.logs.inputs])
    warnings = Warnings()
    with warnings.kept(), open_sources(inputs) as sources:
        windowing = replace(asked.windowing, window=next(iter(asked.window), None))
        has_readings = are_readings(sources, windowing, asked.reader, asked.logs)
        options = build(CrossValidateCommand if has_readings and command is EvalCommand else command, values)
        _warn_of_unused(given, options)
        if isinstance(options, CrossValidateCommand | BacktestCommand):
            if methods is not None:
                options = replace(options, plan=options.plan.with_methods(methods))
            tables, fault_log = _bagged(sources, options) if has_readings else _bag_table(sources, options, given)
            table, result = tables[0], _compare(tables, fault_log, options, progress)
        else:
            table = read_tables(sources, options.reader)
            result = _judge_alerts(table, options) if is_alert_list(table.columns) else _judge_scores(table, options)
        if result is None:  # there was only a review, which needs no log
            warn_of_no_effect(options, ["report", "faults_out"], "without scores and a log to judge them by")
            return no_figures("there are no scores with flags or truth; give --truth or --events")
        if options.faults_out:
            _write_faults(options.faults_out, result)
        if options.report:
            from pumacli.report.pages import evaluation_report  # most runs need none of its libraries

            words = ["eval", "--backtest"] if result.figures.backtest else ["eval"]
            page = evaluation_report(Origin.of(words, inputs, options, data_id(table)), warnings, result)
            with open_output(options.report) as file:
                file.write(page)
    return result.figures


def _warn_of_unused(given: Mapping[str, Any], options: EvalCommand) -> None:
    options.logs.warn_of_unused()
    command: type = type(options)
    conditions = {BacktestCommand: "with --backtest", CrossValidateCommand: "without --backtest"}
    when = conditions.get(command, "on scores, without --method or --backtest")
    warn_of_ignored(given, (CrossValidateCommand, BacktestCommand), options_of(command), when)


def _judge_scores(table: Table, options: EvalCommand) -> Result | None:
    """Evaluates the scores, and writes any review. Returns None if there was only a review to write."""
    scores, fault_log = with_logs(table, options.logs, options.reader)
    if "bag_prob" in scores or "instance_prob" in scores:
        is_review_alone = options.review and not can_be_judged(scores)
        result = None if is_review_alone else Result(evaluate_scores(scores, options.prior, log=fault_log), scores)
        if options.review:
            _write_review(options.review, review_list(scores))
        return result
    if not (options.review and scores.recipe):
        raise PuadError(
            f"{scores.name} has no instance_prob or bag_prob column. Give eval readings, or the windows, bags or "
            "alerts that `puad score` writes, or cross-validate a bag table with --method auto."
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


def _bagged(sources: Sequence[Source], options: ComparingCommand) -> tuple[list[Table], FaultLog]:
    """A bag table of the readings for each window and bag, and the log to judge them by."""
    with ExitStack() as stack, said_once():  # the logs are read for each table, and may be pipes
        names = ("events", "truth", "exclude", "healthy")
        opened: dict[str, Any] = {one: stack.enter_context(open_sources(getattr(options.logs, one))) for one in names}
        logs, grids = replace(options.logs, **opened), product(options.window or [None], options.bag or [None])
        windowings = (replace(options.windowing, window=window, bag=bag) for window, bag in dict.fromkeys(grids))
        tables = [bagged(sources, windowing, options.reader, logs) for windowing in windowings]
        with muted():
            marks = read_marks(tables[0], logs, options.reader)
    return tables, as_fault_log(marks.truth if tables[0].has_numbers("truth") else marks.events)


def _bag_table(
    sources: Sequence[Source], options: ComparingCommand, given: Mapping[str, Any]
) -> tuple[list[Table], FaultLog]:
    reader = table_reading(sources[0], options.reader, given)
    table = read_tables(sources, reader)
    if is_alert_list(table.columns):
        raise PuadError(f"{table.name} lists alerts, and --method needs a bag table. Leave --method out to judge them.")
    table, fault_log = with_logs(table, options.logs, reader, options.windowing.off)
    return [with_peers(table, is_asked=options.windowing.peers)], fault_log


def _compare(
    tables: list[Table], fault_log: FaultLog, options: CrossValidateCommand | BacktestCommand, progress: Progress
) -> Result | None:
    """Cross-validates or replays, and writes any review. Returns None if there was only a review to write."""
    from pumacli.evaluation.backtest import backtest  # judging scores needs none of the training code
    from pumacli.evaluation.crossval import cross_validate

    table, plan, result = tables[0], options.plan, None
    if (table.marked(ASKED) & table.marked("label")).any() and not table.has_numbers("truth"):
        log.warning("some flags are answers to a model's own alerts or questions, so figures that count them flatter.")
    is_series = "start" in table
    keeps_readings = is_series and options.shows_sensors
    with workers(options.cluster.jobs, options.cluster.scheduler, without=map) as mapper:
        if isinstance(options, BacktestCommand):
            schedule = replace(options.schedule, min_history=options.schedule.min_history or options.schedule.retrain)
            result = backtest(tables, schedule, plan, options.scoring, fault_log, keeps_readings, mapper, progress)
        elif not (options.review and is_series) or table.has_numbers("truth") or table.marked("label").any():
            result = cross_validate(tables, plan, fault_log, keeps_readings, mapper, progress)
    if options.review and is_series:
        _write_review(options.review, _questions(table, plan.options_for(DEFAULT_METHOD)))
    elif options.review and result and result.scores:
        _write_review(options.review, review_list(result.scores))
    return result


def _write_faults(target: str, result: Result) -> None:
    ledger, scores = result.figures.ledger, result.scores
    rows = None
    if ledger:
        rows = fault_rows(ledger, scores, result.readings)
    elif scores:
        rows = faulty_rows(scores)
    if rows is None:
        raise PuadError("--faults-out needs alerts, and these scores have no alert or alert_id column. Add one.")
    with table_output(target) as writer:
        writer.write(rows)


def _write_review(target: str, stretches: Table) -> None:
    with table_output(target) as writer:
        writer.write(stretches)
    listed = counted(len(stretches), "stretch", "stretches")
    log.info(f"{target}: {listed}. Answer each with yes or no, then pass it to --events.")


def _questions(table: Table, training: TrainOptions) -> Table:
    """Returns the questions that `train --ask` would choose, in the columns of a review list."""
    from pumacli.training.questions import question_rows, questions_of
    from pumacli.training.train import train_model  # judging scores needs none of the training code

    with muted():
        trained = train_model(table, training)
    if trained.model.views is None:
        return review_list(with_marks_of(table, score_batch(trained.model, table).table))
    rows = with_answer_column(
        question_rows(questions_of(trained, table, MOST_TO_REVIEW), table).highest_first("peak_prob")
    )
    return rows.select("entity", "start", "end", "peak_prob", "sensors", "fault", "reason")
