"""`puad score`."""

from pathlib import Path
from typing import Annotated

import typer

from pumacli.cli import flags
from pumacli.cli.flags import Text, Texts, argument, flag
from pumacli.cli.shell import inputs_or_stdin, tell
from pumacli.errors import UsageError

ALERT, DEAD_FEED = 3, 4


def run(
    *,
    model: Annotated[str, argument("MODEL")],
    data: Annotated[Texts, argument("INPUT")] = None,
    level: Annotated[
        str,
        flag("A row for each instance (default), bag or alert.", metavar="LEVEL", offers=("instance", "bag", "alert")),
    ] = "instance",
    output: Annotated[Text, flag("The scores. Default: standard output.", "--output", "-o", metavar="FILE")] = None,
    form: flags.Format = None,
    bags_out: Annotated[Text, flag("Also write a row for each bag.", metavar="FILE")] = None,
    explain: Annotated[bool, flag("Name the leading sensors on each alerting row.", "--explain")] = False,
    threshold: Annotated[float | None, flag("Alert from this probability, at the chosen level.", metavar="P")] = None,
    bag_threshold: Annotated[float | None, flag("The same for bag_alert.", metavar="P")] = None,
    min_length: Annotated[Text, flag("The shortest episode that counts.", metavar="DURATION")] = None,
    bridge: Annotated[Text, flag("The longest gap within an episode. Default: a window.", metavar="DURATION")] = None,
    fail_on_alert: Annotated[bool, flag("Exit with 3 when an episode begins.", "--fail-on-alert")] = False,
    max_age: Annotated[Text, flag("Exit with 4 if the newest reading is older.", metavar="DURATION")] = None,
    state: Annotated[Text, flag("Score only what is new since the last run with this file.", metavar="FILE")] = None,
    announce: Annotated[str, flag("Write an episode's row at its end (default) or start.", metavar="WHEN")] = "end",
    flush: Annotated[bool, flag("With --state: finish the last window, bag and episode.", "--flush")] = False,
    adopt: Annotated[bool, flag("With --state: take over from the model before retraining.", "--adopt")] = False,
    append: Annotated[bool, flag("Add to the output files instead of replacing them.", "--append")] = False,
    follow: Annotated[bool, flag("Score a pipe or a growing file as each window closes.", "--follow")] = False,
    exclude: flags.Exclude = None,
    events: flags.Events = None,
    truth: flags.Truth = None,
    log_options: flags.LogReading,
    report: flags.Report = None,
    reader: flags.Reader,
    jobs: flags.Jobs = 1,
    scheduler: flags.Scheduler = None,
) -> None:
    """Give windows and bags a probability, or list the alerts.

    MODEL is what `puad train` writes. INPUT is raw readings or bag tables, and - is standard input.
    """
    from pumacli.io.files.atomic import check_targets
    from pumacli.model.file import load_model
    from pumacli.parallel import workers
    from pumacli.scoring.job import Job
    from pumacli.scoring.options import ScoreOptions
    from pumacli.scoring.resume.destinations import Destination
    from pumacli.table import Table
    from pumacli.windows.marks import Logs

    if append and not (output or bags_out):
        raise UsageError("--append adds to a file. Name it with -o.")
    if report and follow:
        raise UsageError("--report needs an end to the readings, so it cannot go with --follow.")
    logs = Logs(events or [], truth or [], exclude or [], log_options)
    options = ScoreOptions(
        level=level,
        threshold=threshold,
        bag_threshold=bag_threshold,
        explain=explain,
        min_length=min_length,
        bridge=bridge,
        announce=announce,
        max_age=max_age,
        state=Path(state) if state else None,
        flush=flush,
        adopt=adopt,
        follow=follow,
        logs=logs,
        reader=reader,
    )
    inputs = inputs_or_stdin(data)
    destinations = [Destination(level, output, form, append)]
    if bags_out:
        destinations.append(Destination("bag", bags_out, None, append))
    check_targets([output, bags_out, state, report], [model, *inputs, *logs.inputs])
    collected: dict[str, list[Table]] = {}
    job = Job(load_model(model), options, destinations, ("instance", "alert", "features") if report else (), collected)
    with workers(jobs, scheduler) as mapper:
        outcome = job.run(inputs, mapper)
    if report:
        from pumacli.evaluation.report import write_score_report

        write_score_report(report, job.model, collected)
    if outcome.dead_feed:
        tell(f"puad: {outcome.dead_feed}")
        raise typer.Exit(DEAD_FEED)
    if fail_on_alert and outcome.alerts:
        raise typer.Exit(ALERT)
