"""A model and readings to scores, alerts and a report."""

import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pumacli.commands.config import Config
from pumacli.commands.inherited import reading_options
from pumacli.commands.options import ScoreCommand
from pumacli.core.log import Warnings
from pumacli.core.options import as_word, build
from pumacli.core.parallel import workers
from pumacli.core.table import Table
from pumacli.io.files.atomic import Target, check_targets
from pumacli.io.files.sources import Input
from pumacli.model.file import load_model
from pumacli.model.model import Model
from pumacli.report.origin import Origin
from pumacli.scoring.announcer import REPORTED
from pumacli.scoring.commit.destinations import Destination
from pumacli.scoring.final_status import FinalStatus
from pumacli.scoring.job import Job, ScoreOutcome
from pumacli.scoring.notices.notifier import Notifier
from pumacli.scoring.session import with_overrides


def _report(
    origin: Origin,
    state: Path | None,
    warnings: Warnings,
    model: Model,
    collected: dict[str, list[Table]],
    ending: FinalStatus,
) -> bytes:
    from pumacli.report.pages import score_report  # most runs need none of its libraries

    if state:  # like machines may share a model, but not a state
        origin = replace(origin, data_id=f"{ending.data_id} {zlib.crc32(bytes(state.resolve())):08x}")
    return score_report(origin, warnings, model, collected, ending)


def score(
    model: Model | str | os.PathLike[str],
    inputs: Sequence[Input],
    given: Mapping[str, Any],
    config: Config,
    collect: bool = False,
    must_finish: bool = False,
) -> tuple[ScoreOutcome, list[Table]]:
    """Writes the scores. With `collect` their pieces are returned, and written only if an output is named.

    With `must_finish`, it goes on to the end even if the reader of its output leaves.
    """
    options = build(ScoreCommand, config.under(given))
    scoring = options.scoring
    destinations = []
    if options.output is not None or not collect:
        destinations.append(Destination(scoring.level, options.output, options.format, options.append))
    if options.bags_out:
        destinations.append(Destination("bag", options.bags_out, None, options.append))
    targets = [options.output, options.bags_out, scoring.state, options.report]
    check_targets(targets, [model, *inputs, *scoring.logs.inputs])

    named = model
    model = model if isinstance(model, Model) else load_model(model)
    # None leaves it to the model.
    scoring = build(ScoreCommand, config.under(given, stored=dict.fromkeys(reading_options(model)))).scoring
    to_collect = [scoring.level] if collect else []
    if options.report:
        to_collect += REPORTED
    collected: dict[str, list[Table]] = {}
    attachments: dict[Target, Callable[[FinalStatus], bytes]] = {}
    warnings = Warnings()
    if options.report:
        origin = Origin.of(["score", as_word(named)], inputs, options, model.data_id)
        attachments[options.report] = partial(
            _report, origin, scoring.state, warnings, with_overrides(model, scoring), collected
        )
    with warnings.kept() if options.report else nullcontext():
        options.scoring.warn_of_unused()
        asset = Path(scoring.state or ("model" if isinstance(named, Model) else named)).stem
        notifier = Notifier(asset, options.notify, scoring.state)
        job = Job(model, scoring, notifier, destinations, to_collect, collected, attachments, must_finish)
        with workers(options.cluster.jobs, options.cluster.scheduler) as mapper:
            outcome = job.run(inputs, mapper)
    return outcome, collected[scoring.level] if collect else []
