"""The files of `train --ask`: the questions, and the page in which to answer them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from pumacli.commands.options import TrainCommand
from pumacli.core.errors import PuadError, UsageError, counted
from pumacli.core.log import log, muted
from pumacli.core.table import HEALTHY, Table, concat
from pumacli.evaluation.readings import SensorBands
from pumacli.evaluation.review import with_answer_column
from pumacli.expected.series import FEWEST_FOR_VIEWS
from pumacli.io.fault_logs.events import read_events
from pumacli.io.files.atomic import Replacements, is_stream
from pumacli.io.files.sources import Input
from pumacli.io.formats.writers import table_output
from pumacli.report.origin import Origin
from pumacli.training.core import Trained
from pumacli.training.questions import WordedQuestion, question_rows, questions_of
from pumacli.windows.bagging.amend import table_context
from pumacli.windows.marks import rows_met


def write_questions(
    files: Replacements, trained: Trained, table: Table, inputs: Sequence[Input], options: TrainCommand
) -> None:
    assert options.ask is not None
    if trained.model.views is None:
        raise UsageError(
            "--ask is for methods with expected values, such as auto, on a table with times and at least "
            f"{FEWEST_FOR_VIEWS} unflagged windows. Elsewhere, --hidden-positives lists the likeliest faults."
        )
    questions = questions_of(trained, table)
    rows = with_answer_column(question_rows(questions, table))
    _refuse_to_lose_answers(options.ask, table, options)
    with table_output(options.ask, opened_by=files.open) as writer:
        writer.write(rows.select("start", "end", "entity", "reason", "fault"))
    if options.report:
        origin = Origin.of(["train"], inputs, options, trained.model.data_id)
        with files.open(options.report) as file:
            file.write(_page(origin, options.ask, trained, questions, rows))
    where = " and ".join(filter(None, [options.ask, options.report]))
    remedy = "Answer each with yes or no, and train again with the answers as --events."
    log.info(f"{where}: {counted(len(rows), 'question')}. {remedy if len(rows) else 'All has been asked.'}")


def _refuse_to_lose_answers(target: str, table: Table, options: TrainCommand) -> None:
    if is_stream(target) or not Path(target).exists():
        return
    answered = []
    with muted(), suppress(PuadError):  # what is no log holds no answers
        earlier = read_events([target], table_context(table, options.reader))
        answered = [rows_met(table, part) for part in (earlier.intervals, earlier.dismissed)]
    if answered and (np.any(answered, axis=0) & ~table.marked("label") & ~table.marked(HEALTHY)).any():
        raise PuadError(
            f"{target} holds answers that this training was not given. Give it with --events, and --ask another name."
        )


def _page(origin: Origin, target: str, trained: Trained, questions: list[WordedQuestion], rows: Table) -> bytes:
    from pumacli.report.pages import questions_report  # most runs need none of its libraries

    readings = SensorBands.joined([question.readings for question in questions], trained.model.counters)
    quotes = [question.quote for question in questions if question.quote]
    path = Path("answers.csv" if is_stream(target) else target)
    download = path.name if path.suffix.lower() in (".csv", ".txt") else f"{path.stem}.csv"
    return questions_report(origin, download, rows, readings, concat(quotes) if quotes else None)
