"""`puad train`."""

from typing import Annotated

from pumacli.cli import flags
from pumacli.cli.flags import Text, Texts, argument, flag
from pumacli.cli.shell import inputs_or_stdin, progress
from pumacli.errors import counted
from pumacli.log import log
from pumacli.methods.registry import DEFAULT_METHOD, METHODS


def run(
    *,
    tables: Annotated[Texts, argument("TABLE")] = None,
    output: Annotated[str, flag("The model file.", "--output", "-o", metavar="FILE")],
    method: Annotated[
        str, flag("`puad methods` lists them. Default: auto.", metavar="NAME", offers=METHODS)
    ] = DEFAULT_METHOD,
    preset: flags.Preset = None,
    prior: flags.Prior = None,
    alerts_per_week: Annotated[
        float | None, flag("Set the threshold by this rate, for each machine.", metavar="N")
    ] = None,
    off: flags.Off = None,
    exclude: flags.Exclude = None,
    occ: Annotated[Text, flag("For vae-pu-occ: ecod, a3, iforest (default) or ocsvm.", metavar="NAME")] = None,
    settings: flags.Settings = None,
    hidden_positives: Annotated[
        Text, flag("Write the unlabeled rows that look like missed faults.", metavar="FILE")
    ] = None,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    reader: flags.TableReading,
) -> None:
    """Fit a model to a bag table, and say how it did on held-out flags.

    TABLE is what `puad bag` writes, or any table with a label column; - is standard input.
    """
    from pumacli.bagging.amend import amended
    from pumacli.io.files.atomic import check_targets
    from pumacli.io.formats.writers import format_for, table_output
    from pumacli.model.file import save_model
    from pumacli.training import train
    from pumacli.training.dataset import read_tables
    from pumacli.windows.marks import Logs

    changes = flags.settings_from(settings) | ({"occ": occ} if occ else {})
    options = train.TrainOptions(method, preset, prior, seed, device, alerts_per_week, changes)
    inputs = inputs_or_stdin(tables)
    format_for(hidden_positives)
    check_targets([output, hidden_positives], [*inputs, *(exclude or [])])
    table = amended(read_tables(inputs, reader), Logs(exclude=exclude or []), off, reader.dayfirst)
    trained = train.train_model(table, options, progress)
    found = train.hidden_positives(trained) if hidden_positives else None
    save_model(trained.model, output)
    if found is not None:
        with table_output(hidden_positives) as writer:
            writer.write(found)
        log.info(f"{hidden_positives}: {counted(len(found), 'unlabeled row')} that may be missed faults.")
