"""A model and readings to scores, alerts and a report."""

import os
from collections.abc import Sequence

from pumacli.commands.options import ScoreCommand
from pumacli.io.files.atomic import check_targets
from pumacli.io.files.sources import Input
from pumacli.model.file import load_model
from pumacli.model.model import Model
from pumacli.parallel import workers
from pumacli.scoring.job import Job, Outcome
from pumacli.scoring.resume.destinations import Destination
from pumacli.table import Table

REPORTED = ("instance", "alert", "features")


def score(
    model: Model | str | os.PathLike[str], inputs: Sequence[Input], options: ScoreCommand, collect: bool = False
) -> tuple[Outcome, list[Table]]:
    """Writes the scores. With `collect` their pieces are returned, and written only if an output is named."""
    scoring = options.scoring
    destinations = []
    if options.output is not None or not collect:
        destinations.append(Destination(scoring.level, options.output, options.format, options.append))
    if options.bags_out:
        destinations.append(Destination("bag", options.bags_out, None, options.append))
    targets = [options.output, options.bags_out, scoring.state, options.report]
    check_targets(targets, [model, *inputs, *scoring.logs.inputs])

    watched = [scoring.level] if collect else []
    if options.report:
        watched += REPORTED
    collected: dict[str, list[Table]] = {}
    job = Job(model if isinstance(model, Model) else load_model(model), scoring, destinations, watched, collected)
    with workers(options.cluster.jobs, options.cluster.scheduler) as mapper:
        outcome = job.run(inputs, mapper)
    if options.report:
        from pumacli.evaluation.report import write_score_report  # matplotlib is slow to import

        write_score_report(options.report, job.model, collected)
    return outcome, collected[scoring.level] if collect else []
