"""`puad eval`."""

from typing import Annotated

from pumacli.cli.flags import Flags, Given, Json, Texts, argument
from pumacli.cli.shell import aligned, inputs_or_stdin, progress, show, show_json
from pumacli.commands.options import CrossValidateCommand, EvalCommand
from pumacli.log import log
from pumacli.options import build, options_of


def run(
    *,
    data: Annotated[Texts, argument("INPUT")] = None,
    given: Annotated[Given, Flags(CrossValidateCommand)],
    as_json: Json = False,
) -> None:
    """Judge scores by faults or flags, or cross-validate methods.

    INPUT is what `puad score` writes at any level, or with --method a bag table; - is standard input.
    """
    from pumacli.commands.evaluate import cross_validate, evaluate
    from pumacli.evaluation.display import sections

    inputs = inputs_or_stdin(data)
    if "methods" in given:
        figures = cross_validate(inputs, build(CrossValidateCommand, given), progress)
    else:
        for name, option in options_of(CrossValidateCommand).items():
            if name in given and name not in options_of(EvalCommand):
                log.warning(f"{option.flag} has no effect without --method.")
        figures = evaluate(inputs, build(EvalCommand, given))
    if as_json:
        show_json(figures.as_dict())
    else:
        show(line for part in sections(figures) for line in (part.title, *aligned(part.rows), *part.notes, ""))
